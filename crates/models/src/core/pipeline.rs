//! Preprocessing steps and an estimator, fitted and saved as one.

use std::any::Any;
use std::fmt::Debug;

use dyn_clone::DynClone;
use mercer_gram::Scratch;
use mercer_kernels::{AnyKernel, Data, Matrix, OwnedData, Row, RowBuf, Sample, Shape};
use serde::{Deserialize, Serialize};

use super::{
    ColumnScale, Context, Dataset, Estimator, Fit, Grid, Model, Parameter, Parameters, Predictions, Result, Structure,
    Summary, Task, Value,
};
use crate::core::error::{consistent, require};
use crate::core::parameters::assign;
use crate::forward_model;

/// A step that is yet to be fitted.
pub trait Preprocessor: Parameters + DynClone + Debug + Send + Sync {
    /// Learns the step from training rows. `next` is the kernel that will see its output.
    fn fit_transform(
        &self,
        dataset: &Dataset<'_>,
        next: Option<&AnyKernel>,
        context: &Context,
    ) -> Result<Box<dyn Transform>>;

    /// The kernel that the step itself applies to its input, if any.
    fn kernel(&self) -> Option<&AnyKernel> {
        None
    }
}

dyn_clone::clone_trait_object!(Preprocessor);

/// A fitted step: a function from rows to rows.
#[typetag::serde]
pub trait Transform: Any + Debug + Send + Sync {
    /// What a row of input is, and what a row of output is.
    fn shapes(&self) -> (Shape, Shape);

    /// Transforms many rows of the input's shape.
    fn apply(&self, data: Data<'_>, context: &Context) -> Result<OwnedData>;

    /// Transforms one row of the input's shape, on the caller's thread.
    fn apply_row(&self, row: Row<'_>, scratch: &mut Scratch, out: &mut RowBuf) -> Result<()>;

    /// Whether it leaves every row as it is, so that a pipeline can drop it.
    fn is_identity(&self) -> bool {
        false
    }

    /// Lets it take sparse rows of `width` columns; see [`Model::widen`].
    fn widen(&mut self, width: usize) -> Result<()> {
        Ok(self.shapes().0.require(Shape::Numbers(width))?)
    }

    /// An error unless its parts fit together.
    fn check(&self) -> Result<()>;

    /// What it does, in a few words.
    fn describe(&self) -> String;
}

/// One row is scored by a call for each step, so their number must suit the stack.
const MAX_STEPS: usize = 64;

type Transforms = Vec<Box<dyn Transform>>;

/// Steps, then an estimator. It is itself an estimator, so cross-validation refits the steps on
/// each fold and nothing leaks from held-out rows.
#[derive(Debug, Clone)]
pub struct Pipeline {
    steps: Vec<Box<dyn Preprocessor>>,
    estimator: Box<dyn Estimator>,
    scale_target: bool,
}

impl Pipeline {
    /// A pipeline without steps.
    pub fn new(estimator: impl Into<Box<dyn Estimator>>) -> Self {
        Self { steps: Vec::new(), estimator: estimator.into(), scale_target: false }
    }

    /// Adds a step after those already there.
    pub fn step(mut self, step: impl Preprocessor + 'static) -> Self {
        self.steps.push(Box::new(step));
        self
    }

    /// Whether a regression is fitted on standardised targets. It still predicts in their units.
    pub fn scale_target(mut self, scale_target: bool) -> Self {
        self.scale_target = scale_target;
        self
    }

    /// The estimator at the end.
    pub fn estimator(&self) -> &dyn Estimator {
        &*self.estimator
    }

    /// The parameters of all that comes before the estimator.
    pub(crate) fn step_parameters(&self) -> Vec<Parameter> {
        let help = "Whether a regression is fitted on standardised targets.";
        let own = Parameter::new("scale_target", help, None, &false, &self.scale_target);
        self.steps.iter().flat_map(|step| step.parameters()).chain([own]).collect()
    }

    /// Whether anything is fitted before the estimator's kernel.
    pub(crate) fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// The first kernel from step `first` on.
    fn kernel_from(&self, first: usize) -> Option<&AnyKernel> {
        self.steps[first..].iter().find_map(|step| step.kernel()).or(self.estimator.kernel())
    }

    /// The first `count` steps fitted, and the rows that they give unless none changes them.
    fn fit_steps(
        &self,
        count: usize,
        dataset: &Dataset<'_>,
        context: &Context,
    ) -> Result<(Transforms, Option<OwnedData>)> {
        require(count <= MAX_STEPS, "the number of steps", "at most 64", count)?;
        let (mut transforms, mut current) = (Vec::new(), None::<OwnedData>);
        for (index, step) in self.steps[..count].iter().enumerate() {
            let input = dataset.with_data(current.as_ref().map_or(dataset.data(), OwnedData::view))?;
            let transform = step.fit_transform(&input, self.kernel_from(index + 1), context)?;
            if !transform.is_identity() {
                current = Some(transform.apply(input.data(), context)?);
                transforms.push(transform);
            }
        }
        Ok((transforms, current))
    }

    /// Lends `work` the rows as the pipeline's first kernel sees them.
    pub(crate) fn prepare_for_kernel<R>(
        &self,
        dataset: &Dataset<'_>,
        context: &Context,
        work: impl FnOnce(&Dataset<'_>) -> Result<R>,
    ) -> Result<R> {
        let (_, current) =
            self.fit_steps(self.steps.iter().take_while(|step| step.kernel().is_none()).count(), dataset, context)?;
        work(&dataset.with_data(current.as_ref().map_or(dataset.data(), OwnedData::view))?)
    }

    /// Fits the steps, and lends them to `finish` with the rows and targets that the estimator sees.
    pub(crate) fn prepare<R>(
        &self,
        dataset: &Dataset<'_>,
        context: &Context,
        finish: impl FnOnce(Preparation, &Dataset<'_>) -> Result<R>,
    ) -> Result<R> {
        let (transforms, current) = self.fit_steps(self.steps.len(), dataset, context)?;
        let input = dataset.with_data(current.as_ref().map_or(dataset.data(), OwnedData::view))?;
        if !(self.scale_target && self.estimator.task() == Task::Regression) {
            return finish(Preparation { transforms, targets: Vec::new() }, &input);
        }
        let values = dataset.values()?;
        let targets: Vec<_> = Sample::new(Data::F64(values), dataset.weights())
            .typical_moments()
            .into_iter()
            .map(ColumnScale::standard)
            .collect();
        let scaled = Matrix::from_fn(values.nrows(), values.ncols(), |i, j| targets[j].apply(values[(i, j)]));
        finish(Preparation { transforms, targets }, &Dataset::new(input.data(), &scaled)?.weighted(dataset.weights())?)
    }
}

impl Parameters for Pipeline {
    fn parameters(&self) -> Vec<Parameter> {
        [self.step_parameters(), self.estimator.parameters()].concat()
    }

    /// The kernel is the first one, as [`Estimator::kernel`] has it. Any other name is the last of that name.
    fn assign(&mut self, name: &str, value: &Value) -> Result<bool> {
        let steps = self.steps.iter_mut().map(|step| &mut **step as &mut dyn Parameters);
        let mut stages: Vec<&mut dyn Parameters> = steps.chain([&mut *self.estimator as &mut dyn Parameters]).collect();
        if name != "kernel" {
            stages.reverse();
        }
        for stage in stages {
            if stage.assign(name, value)? {
                return Ok(true);
            }
        }
        if name == "scale_target" { assign(&mut self.scale_target, name, value) } else { Ok(false) }
    }

    fn validate(&self) -> Result<()> {
        self.steps.iter().try_for_each(|step| step.validate())?;
        self.estimator.validate()
    }
}

impl Fit for Pipeline {
    type Model = FittedPipeline;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<FittedPipeline> {
        self.prepare(dataset, context, |preparation, input| {
            Ok(FittedPipeline { preparation, model: self.estimator.fit_model(input, context)? })
        })
    }
}

impl Estimator for Pipeline {
    fn name(&self) -> &'static str {
        self.estimator.name()
    }

    fn task(&self) -> Task {
        self.estimator.task()
    }

    fn kernel(&self) -> Option<&AnyKernel> {
        self.kernel_from(0)
    }

    fn fit_model(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Box<dyn Model>> {
        Ok(Box::new(self.fit_in(dataset, context)?))
    }

    fn refit_model(&self, dataset: &Dataset<'_>, earlier: &dyn Model, context: &Context) -> Result<Box<dyn Model>> {
        let earlier = earlier.structure().last;
        self.prepare(dataset, context, |preparation, input| {
            Ok(Box::new(FittedPipeline { preparation, model: self.estimator.refit_model(input, earlier, context)? })
                as _)
        })
    }

    fn grid(&self, dataset: &Dataset<'_>) -> Grid {
        self.estimator.grid(dataset)
    }

    fn loss(&self, truth: f64, predicted: f64) -> Option<f64> {
        self.estimator.loss(truth, predicted)
    }

    fn pipeline(&self) -> Option<&Pipeline> {
        Some(self)
    }
}

/// Lends `work` the rows after each of `steps` in turn.
pub(crate) fn transformed<'s, R>(
    steps: impl IntoIterator<Item = &'s dyn Transform>,
    data: Data<'_>,
    context: &Context,
    work: impl FnOnce(Data<'_>) -> Result<R>,
) -> Result<R> {
    let mut current = None::<OwnedData>;
    for step in steps {
        let input = current.as_ref().map_or(data, OwnedData::view);
        step.shapes().0.require(input.shape())?;
        current = Some(step.apply(input, context)?);
    }
    work(current.as_ref().map_or(data, OwnedData::view))
}

/// What a pipeline learns beside its model.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Preparation {
    pub transforms: Vec<Box<dyn Transform>>,
    /// How each target was scaled; none if they were not.
    pub targets: Vec<ColumnScale>,
}

impl Preparation {
    /// Lends the transformed rows to `work`.
    pub fn with_input<R>(
        &self,
        data: Data<'_>,
        context: &Context,
        work: impl FnOnce(Data<'_>) -> Result<R>,
    ) -> Result<R> {
        transformed(self.transforms.iter().map(|step| &**step), data, context, work)
    }

    /// Takes rows of scores back to the targets' units.
    pub fn unscale(&self, scores: &mut [f64]) {
        scores.iter_mut().zip(self.targets.iter().cycle()).for_each(|(score, target)| *score = target.invert(*score));
    }
}

/// Fitted steps, then a fitted model.
#[derive(Debug, Serialize, Deserialize)]
pub struct FittedPipeline {
    preparation: Preparation,
    model: Box<dyn Model>,
}

impl FittedPipeline {
    /// A pipeline from parts that were fitted elsewhere. `targets` may be empty.
    pub fn new(transforms: Vec<Box<dyn Transform>>, targets: Vec<ColumnScale>, model: Box<dyn Model>) -> Result<Self> {
        let pipeline = Self { preparation: Preparation { transforms, targets }, model };
        pipeline.check().map(|()| pipeline)
    }

    /// The steps that change their input.
    pub fn transforms(&self) -> &[Box<dyn Transform>] {
        &self.preparation.transforms
    }

    /// How each target was scaled; none if they were not.
    pub fn target_scales(&self) -> &[ColumnScale] {
        &self.preparation.targets
    }

    /// The model at the end.
    pub fn model(&self) -> &dyn Model {
        &*self.model
    }

    /// The deviations that `ask` gives for the transformed rows, in the targets' units.
    fn spreads(
        &self,
        data: Data<'_>,
        context: &Context,
        ask: impl FnOnce(Data<'_>) -> Result<Option<Matrix>>,
    ) -> Result<Option<Matrix>> {
        let mut deviations = self.preparation.with_input(data, context, ask)?;
        let values = deviations.iter_mut().flat_map(Matrix::values_mut);
        values.zip(self.target_scales().iter().cycle()).for_each(|(value, target)| *value *= target.scale);
        Ok(deviations)
    }

    fn score_from(&self, step: usize, row: Row<'_>, scratch: &mut Scratch, out: &mut Vec<f64>) -> Result<()> {
        let Some(transform) = self.transforms().get(step) else { return self.model.score_row(row, scratch, out) };
        transform.shapes().0.require(row.shape())?;
        let mut image = scratch.spare.take();
        let result = transform
            .apply_row(row, scratch, &mut image)
            .and_then(|()| self.score_from(step + 1, image.row(), scratch, out));
        scratch.spare.give(image);
        result
    }
}

#[typetag::serde(name = "pipeline")]
impl Model for FittedPipeline {
    forward_model!(model: answers);

    fn shape(&self) -> Shape {
        self.transforms().first().map_or(self.model.shape(), |first| first.shapes().0)
    }

    fn structure(&self) -> Structure<'_> {
        let mut structure = self.model.structure();
        structure.steps.splice(0..0, self.transforms().iter().map(|step| &**step));
        // A pipeline inside this one scales back first.
        structure
            .target_scales
            .resize(structure.target_scales.len().max(self.target_scales().len()), ColumnScale::NONE);
        for (inner, outer) in structure.target_scales.iter_mut().zip(self.target_scales()) {
            *inner = ColumnScale { shift: outer.invert(inner.shift), scale: outer.scale * inner.scale };
        }
        structure
    }

    fn widen(&mut self, width: usize) -> Result<()> {
        match self.preparation.transforms.first_mut() {
            Some(first) => first.widen(width),
            None => self.model.widen(width),
        }
    }

    fn scores(&self, data: Data<'_>, context: &Context) -> Result<Matrix> {
        let mut scores = self.preparation.with_input(data, context, |input| self.model.scores(input, context))?;
        self.preparation.unscale(scores.values_mut());
        Ok(scores)
    }

    fn score_row(&self, row: Row<'_>, scratch: &mut Scratch, out: &mut Vec<f64>) -> Result<()> {
        self.score_from(0, row, scratch, out).map(|()| self.preparation.unscale(out))
    }

    fn predictions(&self, data: Data<'_>, context: &Context) -> Result<Predictions> {
        if self.classes().is_empty() {
            return self.scores(data, context).map(Predictions::Values);
        }
        self.preparation.with_input(data, context, |input| self.model.predictions(input, context))
    }

    fn deviations(&self, data: Data<'_>, context: &Context) -> Result<Option<Matrix>> {
        self.spreads(data, context, |input| self.model.deviations(input, context))
    }

    fn latent_deviations(&self, data: Data<'_>, context: &Context) -> Result<Option<Matrix>> {
        self.spreads(data, context, |input| self.model.latent_deviations(input, context))
    }

    fn check(&self) -> Result<()> {
        consistent(self.transforms().len() <= MAX_STEPS, "a pipeline has at most 64 steps")?;
        self.model.check()?;
        let mut shape = self.model.shape();
        for transform in self.transforms().iter().rev() {
            transform.check()?;
            consistent(transform.shapes().1 == shape, "each step gives what the next takes")?;
            shape = transform.shapes().0;
        }
        let targets = self.target_scales();
        consistent(
            targets.is_empty()
                || targets.len() == self.score_names().len() && targets.iter().all(ColumnScale::is_sound),
            "one scale a target",
        )
    }

    fn details(&self) -> Summary {
        let steps = self.transforms().iter().map(|transform| ("step", transform.describe()));
        let target = (!self.target_scales().is_empty()).then(|| ("step", "standardise the target".to_string()));
        steps.chain(target).chain(self.model.details()).collect()
    }
}
