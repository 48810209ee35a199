//! Nystroem ridge regression on rows that are never in memory together.
//!
//! It makes three passes, so that the order of the rows does not matter: one for the columns'
//! moments, one for the centers and the kernel's automatic parameters, and one for the sums.

use mercer_kernels::{Data, Matrix, Moments, OwnedData, Sample, Shape, Spare};

use super::sampling::{Reservoir, RowPicker, SAMPLE_ROWS, SAMPLE_VALUES};
use super::{KernelRidge, NystroemSums, RidgeClassifier};
use crate::core::error::{require, require_psd};
use crate::core::pipeline::Preparation;
use crate::preprocess::{ColumnScale, Imputation, Standardize};
use crate::toolkit::centers::{Landmarks, stratified_sample};
use crate::toolkit::moments::RunningMoments;
use crate::{
    Centers, ClassWeights, Classes, Context, Dataset, Error, Estimator, FittedPipeline, Head, MAX_CLASSES, Machine,
    Model, Parameters, Result, Target, Transform,
};

/// Takes the next chunk of a pass. Rows in its errors count from the start of that chunk.
pub type Visit<'a> = &'a mut dyn FnMut(&Dataset<'_>) -> Result<()>;

/// Fits a [`KernelRidge`] or a [`RidgeClassifier`] with centers from chunks of rows, in memory that
/// does not depend on their number.
///
/// The model is that of the same [`Pipeline`](crate::Pipeline) and seed in memory. Automatic
/// parameters that follow from the moments of dense columns, as those of the built-in kernels do,
/// are equal to rounding. Others, and the moments of a column that has outliers, are estimated from a
/// uniform sample.
///
/// ```
/// use mercer_models::ridge::StreamingRidge;
/// use mercer_models::{Context, Dataset, KernelRidge, Model, kernels::Data};
///
/// let (x, y): (Vec<f64>, Vec<f64>) = (0..1000).map(f64::from).map(|x| (x, (x / 200.0).sin())).unzip();
/// let model = StreamingRidge::new(&KernelRidge::default().centers(20).alpha(1e-6))?.fit(
///     |visit| x.chunks(64).zip(y.chunks(64)).try_for_each(|(x, y)| visit(&Dataset::new(Data::rows(x, 1)?, y)?)),
///     &Context::default(),
/// )?;
/// assert!((model.scores((&[[200.0]]).into(), &Context::default())?[(0, 0)] - 1f64.sin()).abs() < 1e-2);
/// # Ok::<(), mercer_models::Error>(())
/// ```
#[derive(Debug, Clone)]
#[doc(alias("out-of-core", "partial_fit"))]
pub struct StreamingRidge {
    ridge: KernelRidge,
    /// `None` for regression.
    class_weights: Option<ClassWeights>,
    /// Whether missing values are filled in, as by [`Impute`](crate::preprocess::Impute).
    pub impute: bool,
    /// How columns are then scaled, if they are.
    pub standardize: Option<Standardize>,
    /// Whether a regression is fitted on standardised targets.
    pub scale_target: bool,
}

impl StreamingRidge {
    /// The streaming form of `estimator`, without steps; an error if it has none.
    pub fn new(estimator: &dyn Estimator) -> Result<Self> {
        let classifier =
            estimator.downcast::<RidgeClassifier>().map(|own| (own.regression(), Some(own.class_weights.clone())));
        match classifier.or_else(|| Some((estimator.downcast::<KernelRidge>()?.clone(), None))) {
            Some((ridge, class_weights)) if matches!(ridge.centers, Centers::Uniform(_) | Centers::Given(_)) => {
                Ok(Self { ridge, class_weights, impute: false, standardize: None, scale_target: false })
            }
            _ => Err(Error::Unsupported(
                "only ridge and ridge-classifier can be fitted from a stream, and they need a number of centers".into(),
            )),
        }
    }

    /// Fits the model. Each call of `pass` must give its argument the same rows in the same order,
    /// in chunks of any size that number their classes alike.
    pub fn fit<E: From<Error>>(
        &self,
        mut pass: impl FnMut(Visit<'_>) -> Result<(), E>,
        context: &Context,
    ) -> Result<FittedPipeline, E> {
        let KernelRidge { kernel, alpha, intercept, centers, .. } = &self.ridge;
        self.ridge.validate()?;
        let mut totals = Totals::default();
        pass(&mut |chunk| {
            if totals.shape.is_none() {
                self.check(chunk.data(), context)?;
            }
            totals.add(chunk, context)
        })?;
        let plan = self.plan(totals)?;

        let wanted = if let Centers::Uniform(count) = centers { *count } else { 0 };
        let sampled = (SAMPLE_VALUES / plan.shape.width().unwrap_or(1)).clamp(100, SAMPLE_ROWS);
        let picker = |stream: u64, sizes: &[usize], count: usize| {
            RowPicker::new(stratified_sample(sizes, count, &mut context.rng(stream)))
        };
        let mut chosen = picker(1, &plan.class_sizes, wanted);
        let mut sample = picker(2, &[plan.rows], sampled);
        let (mut columns, form, mut spare) = (RunningMoments::default(), kernel.form(), Spare::default());
        plan.pass(&mut pass, context, |first, chunk, classes| {
            // Checked here, where an error can name the row of its chunk, and not later as a center.
            chunk.data().try_each_row(0..chunk.len(), |index, row| {
                row.require_finite(index).and_then(|()| form.check_domain(index, row, &mut spare))
            })?;
            columns.add(chunk.data(), chunk);
            chosen.add(first, chunk, classes).and_then(|()| sample.add(first, chunk, None))
        })?;
        let (mut rows, weights) = (sample.rows.ok_or(Error::NoWeight)?, sample.weights);
        if let OwnedData::F64(rows) = &mut rows {
            let wanted = columns
                .typical(|column| rows.view().col(column).iter().copied().zip(weights.iter().copied()).collect());
            match_moments(rows, &weights, &wanted);
        }
        let kernel = kernel.bind(&Sample::new(rows.view(), Some(&weights))).map_err(Error::from)?;
        let centers = chosen.rows.map_or(centers.clone(), Centers::Given);
        let sample = Dataset::new(&rows, Target::None)?;
        let landmarks = Landmarks::choose(&kernel, &centers, &sample, context)?;
        let mut sums = NystroemSums::on(landmarks, &sample, plan.outputs, *intercept, (plan.weight, *alpha), context)?;

        plan.pass(&mut pass, context, |_, chunk, _| sums.add(chunk, context))?;
        let solved = sums.solve(*alpha, context)?;
        let head = plan.coding.map_or(Head::Regression, |coding| Head::Classes(coding.names));
        let machine =
            Machine::new(solved.expansion().clone(), solved.offsets().into(), head, chosen.numbers, solved.report())?;
        Ok(FittedPipeline::new(plan.preparation.transforms, plan.preparation.targets, Box::new(machine))?)
    }

    /// Finds what can be found wrong before the passes are paid for.
    fn check(&self, data: Data<'_>, context: &Context) -> Result<()> {
        if let Data::Precomputed(_) = data {
            return Err(Error::Unsupported("a precomputed matrix cannot be taken in chunks; fit it whole".into()));
        }
        require_psd("a Nystroem approximation", &self.ridge.kernel, data)?;
        self.ridge.kernel.form().accept(data.shape())?;
        if let Centers::Uniform(count) = self.ridge.centers {
            require(count > 0, "centers", "at least 1", count)?;
            let width = if data.is_dense() { data.shape().width()? } else { 0 };
            let bytes = count as f64 * (48.0 * count as f64 + 8.0 * width as f64);
            context.compute.afford(bytes, || format!("a model on {count} centers"), "use fewer centers")?;
        }
        Ok(())
    }

    fn plan(&self, totals: Totals) -> Result<Plan> {
        let shape = totals.shape.ok_or(mercer_kernels::Error::Empty { what: "rows" })?;
        let (moments, kernel) = (totals.features.typical(|column| totals.reservoir.column(column)), &self.ridge.kernel);
        let mut transforms: Vec<Box<dyn Transform>> = Vec::new();
        if self.impute {
            transforms.push(Box::new(Imputation { fills: moments.iter().map(|column| column.mean).collect() }));
        }
        if let Some(standardize) = self.standardize.as_ref().filter(|_| !moments.is_empty()) {
            transforms.push(Box::new(standardize.scaling(&moments, Some(kernel))?));
        }
        transforms.retain(|transform| !transform.is_identity());
        let coding = self.class_weights.as_ref().map(|weights| OneVsRest::new(&totals, weights)).transpose()?;
        let targets = totals.targets.typical(|target| totals.reservoir.column(moments.len() + target));
        let (class_sizes, weight, outputs) = match &coding {
            Some(coding) => {
                let classes = || totals.classes.iter().zip(&coding.factors);
                let sizes = classes().map(|(class, &factor)| if factor > 0.0 { class.rows } else { 0 }).collect();
                (sizes, classes().map(|(class, factor)| class.weight * factor).sum(), coding.signs.ncols())
            }
            None if targets.is_empty() => return Err(Error::WrongTarget("numbers")),
            None => (vec![totals.rows], totals.weight, targets.len()),
        };
        let rows = class_sizes.iter().sum();
        let targets = targets.into_iter().filter(|_| self.scale_target).map(ColumnScale::standard).collect();
        Ok(Plan { preparation: Preparation { transforms, targets }, coding, shape, rows, class_sizes, weight, outputs })
    }
}

fn changed() -> Error {
    Error::Unsupported("the rows changed between chunks or passes; keep the data as they are during the fit".into())
}

/// What the first pass counts, of the rows that have weight.
#[derive(Default)]
struct Totals {
    shape: Option<Shape>,
    rows: usize,
    weight: f64,
    features: RunningMoments,
    targets: RunningMoments,
    reservoir: Reservoir,
    names: Vec<String>,
    classes: Vec<ClassTotal>,
}

#[derive(Default, Clone)]
struct ClassTotal {
    rows: usize,
    weight: f64,
}

impl Totals {
    fn add(&mut self, chunk: &Dataset<'_>, context: &Context) -> Result<()> {
        let in_use = chunk.rows_in_use();
        self.shape.get_or_insert(chunk.data().shape()).require(chunk.data().shape())?;
        self.features.add(chunk.data(), chunk);
        match chunk.target() {
            Target::Values(values) => self.targets.add(Data::F64(values), chunk),
            Target::Classes(classes) => {
                if self.rows == 0 {
                    self.names = classes.names().into();
                    self.classes = vec![ClassTotal::default(); self.names.len()];
                } else if self.names != classes.names() {
                    return Err(changed());
                }
                for &row in &in_use {
                    let class = &mut self.classes[classes.ids()[row]];
                    class.rows += 1;
                    class.weight += chunk.weight(row);
                }
            }
            Target::None => {}
        }
        self.reservoir.add(chunk, context);
        self.rows += in_use.len();
        self.weight += in_use.iter().map(|&row| chunk.weight(row)).sum::<f64>();
        Ok(())
    }
}

/// Shifts and stretches each column of a sample until it has the moments of all the rows.
///
/// A kernel's rules see rows, after any maps such as `columns` or `length_scales`, and not moments. This is
/// how each of them, a user's included, gets the value that it would get in memory.
fn match_moments(rows: &mut Matrix, weights: &[f64], wanted: &[Moments]) {
    let moments = |rows: &Matrix| Sample::new(rows.into(), Some(weights)).typical_moments();
    // A column whose rare values the sample missed has nothing to stretch.
    for (column, (found, wanted)) in moments(rows).iter().zip(wanted).enumerate() {
        if found.variance == 0.0 {
            rows[(0, column)] += wanted.variance.sqrt();
        }
    }
    for (column, (found, wanted)) in moments(rows).iter().zip(wanted).enumerate() {
        let stretch = if found.variance > 0.0 { (wanted.variance / found.variance).sqrt() } else { 0.0 };
        (0..rows.nrows())
            .for_each(|row| rows[(row, column)] = wanted.mean + stretch * (rows[(row, column)] - found.mean));
    }
}

/// The targets and the weight that stand for each class.
struct OneVsRest {
    names: Vec<String>,
    /// For each class of the data: its class weight, and a row of ±1.
    factors: Vec<f64>,
    signs: Matrix,
}

impl OneVsRest {
    fn new(totals: &Totals, class_weights: &ClassWeights) -> Result<Self> {
        if totals.names.is_empty() {
            return Err(Error::WrongTarget("class labels"));
        }
        let weights: Vec<f64> = totals.classes.iter().map(|class| class.weight).collect();
        let factors = class_weights.factors(&totals.names, &weights)?;
        let present: Vec<usize> = (0..weights.len()).filter(|&class| weights[class] * factors[class] > 0.0).collect();
        let names: Vec<String> = present.iter().map(|&class| totals.names[class].clone()).collect();
        let scored = match present.len() {
            0 => return Err(Error::NoWeight),
            1 => return Err(Error::OneClass(names[0].clone())),
            2 => &present[1..],
            classes if classes > MAX_CLASSES => return Err(Error::TooManyClasses { classes, rows: totals.rows }),
            _ => &present[..],
        };
        let sign = |class: usize, score: usize| if class == scored[score] { 1.0 } else { -1.0 };
        Ok(Self { signs: Matrix::from_fn(weights.len(), scored.len(), sign), names, factors })
    }
}

/// How a chunk becomes the rows, targets and weights that the regression sees.
struct Plan {
    preparation: Preparation,
    coding: Option<OneVsRest>,
    shape: Shape,
    /// The number of rows that have weight then.
    rows: usize,
    /// How many of them each class has, or all of them as one; and their total weight.
    class_sizes: Vec<usize>,
    weight: f64,
    outputs: usize,
}

impl Plan {
    /// Gives `work` each chunk that has weight, between the number of its first row and its classes.
    fn pass<E: From<Error>>(
        &self,
        pass: &mut impl FnMut(Visit<'_>) -> Result<(), E>,
        context: &Context,
        mut work: impl FnMut(usize, &Dataset<'_>, Option<&Classes>) -> Result<()>,
    ) -> Result<(), E> {
        let (mut first, mut done) = (0, 0);
        pass(&mut |chunk| {
            context.compute.proceed()?;
            let (targets, weights) = self.targets_and_weights(chunk)?;
            let in_use = weights.iter().filter(|&&weight| weight > 0.0).count();
            if in_use > 0 {
                self.preparation.with_input(chunk.data(), context, |data| {
                    work(first, &Dataset::new(data, &targets)?.weighted(&weights[..])?, chunk.classes().ok())
                })?;
            }
            first += chunk.len();
            done += in_use;
            context.observer().part_done("rows", done, self.rows);
            Ok(())
        })?;
        if done == self.rows { Ok(()) } else { Err(changed().into()) }
    }

    fn targets_and_weights(&self, chunk: &Dataset<'_>) -> Result<(Matrix, Vec<f64>)> {
        let Some(coding) = &self.coding else {
            let values = Some(chunk.values()?).filter(|values| values.ncols() == self.outputs).ok_or_else(changed)?;
            let scale = |target: usize| self.preparation.targets.get(target).unwrap_or(&ColumnScale::NONE);
            let targets = Matrix::from_fn(chunk.len(), self.outputs, |i, j| scale(j).apply(values[(i, j)]));
            return Ok((targets, chunk.all_weights()));
        };
        let classes = Some(chunk.classes()?).filter(|classes| classes.names().len() == coding.factors.len());
        let ids = classes.ok_or_else(changed)?.ids();
        let weights = ids.iter().enumerate().map(|(row, &class)| chunk.weight(row) * coding.factors[class]);
        Ok((Matrix::gather(coding.signs.view(), ids), weights.collect()))
    }
}
