//! Any registered estimator, with its parameters given by name.

use mercer_models::kernels::{Data, Matrix, Sample, Shape};
use mercer_models::preprocess::ColumnScale;
use mercer_models::selection::{Folds, Grid, Metric, Split, search};
use mercer_models::{Centers, ClassWeights, Dataset, FittedPipeline, KernelPerceptron, Value};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyString, PyTuple};

use crate::arrays::{Indices, Problem, Rows};
use crate::error::{Failure, Result, guarded};
use crate::kernel::Kernel;
use crate::model::Model;
use crate::runner::{Length, Runner};

#[pyclass(frozen, module = "mercer._native")]
pub struct Estimator {
    inner: Box<dyn mercer_models::Estimator>,
    is_precomputed: bool,
    runner: Runner,
}

/// A parameter's value. None is `all`, a tuple holds the rows of given centers, and a dict has class weights.
fn value(given: &Bound<'_, PyAny>) -> Result<Value> {
    Ok(if given.is_none() {
        Value::Word("all".into())
    } else if given.is_instance_of::<PyBool>() {
        Value::Flag(given.extract()?)
    } else if given.is_instance_of::<PyString>() {
        Value::Word(given.extract()?)
    } else if given.is_instance_of::<PyTuple>() {
        Centers::Given(given.get_item(0)?.extract::<Rows<'_>>()?.to_owned()).into()
    } else if given.is_instance_of::<PyDict>() {
        ClassWeights::Given(given.extract()?).into()
    } else if let Ok(items) = given.cast::<PyList>() {
        Value::List(items.iter().map(|item| value(&item)).collect::<Result<_>>()?)
    } else {
        Value::Number(given.extract()?)
    })
}

fn length_of_fit(data: Data<'_>) -> Length {
    let values = match (data, data.shape()) {
        (Data::Sparse(rows), _) => rows.parts().2.len(),
        (_, Shape::Numbers(width)) => data.len() * width,
        (_, Shape::Text) => return Length::Long,
    };
    if data.len() <= 300 && values <= 250_000 { Length::Narrow } else { Length::Long }
}

/// In one fold: the score if there is one, and the seconds of fitting and of scoring.
type Trial = (Option<f64>, f64, f64);

#[pymethods]
impl Estimator {
    /// Without a kernel, it takes a precomputed matrix.
    #[new]
    #[pyo3(signature = (name, kernel, settings, *, seed = 0, cache = None, iterations = None))]
    fn new(
        name: &str,
        kernel: Option<&Kernel>,
        settings: &Bound<'_, PyDict>,
        seed: u64,
        cache: Option<usize>,
        iterations: Option<u64>,
    ) -> Result<Self> {
        guarded(|| {
            let default = mercer_models::estimator(name)?;
            let is_precomputed = kernel.is_none() && default.kernel().is_some();
            let mut all = Vec::from_iter(kernel.map(|kernel| ("kernel".to_owned(), kernel.0.clone().into())));
            for (key, given) in settings {
                all.push((key.extract()?, value(&given)?));
            }
            let inner = default.with_all(all)?;
            Ok(Self { inner, is_precomputed, runner: Runner { seed, cache, iterations } })
        })
    }

    fn fit(&self, py: Python<'_>, rows: Rows<'_>, problem: &Problem) -> Result<Model> {
        let data = rows.data_or_gram(self.is_precomputed)?;
        self.runner.run(py, length_of_fit(data), |context| {
            Ok(Model::plain(self.inner.fit_model(&problem.on(data)?, context)?))
        })
    }

    /// Fits on targets of mean 0 and variance 1. Unlike a pipeline, it takes those moments without
    /// the weights, which for a Gaussian process are noise levels.
    fn fit_standardized(&self, py: Python<'_>, rows: Rows<'_>, problem: &Problem) -> Result<Model> {
        let data = rows.data_or_gram(self.is_precomputed)?;
        self.runner.run(py, length_of_fit(data), |context| {
            let dataset = problem.on(data)?;
            let values = dataset.values()?;
            let scales: Vec<_> =
                Sample::new(Data::F64(values), None).moments().into_iter().map(ColumnScale::standard).collect();
            let scaled = Matrix::from_fn(values.nrows(), values.ncols(), |i, j| scales[j].apply(values[(i, j)]));
            let model = self.inner.fit_model(&Dataset::new(data, &scaled)?.weighted(dataset.weights())?, context)?;
            Ok(Model::plain(Box::new(FittedPipeline::new(Vec::new(), scales, model)?)))
        })
    }

    /// A perceptron that has seen nothing.
    fn start(&self, py: Python<'_>, classes: Vec<String>, sample: Rows<'_>) -> Result<Model> {
        let perceptron: &KernelPerceptron = self.inner.downcast().ok_or_else(|| Failure::value("not a perceptron"))?;
        let data = sample.data();
        self.runner
            .run(py, Length::Brief, |context| Ok(Model::plain(Box::new(perceptron.start(classes, data, context)?))))
    }

    /// For each of the values of one parameter, whether its fits converged, and its trial in each split.
    fn search(
        &self,
        rows: Rows<'_>,
        problem: &Problem,
        axis: (String, Vec<f64>),
        splits: Vec<(Indices, Indices)>,
        metric: &str,
        py: Python<'_>,
    ) -> Result<Vec<(bool, Vec<Trial>)>> {
        let splits = splits.into_iter().map(|(train, test)| Split { train: train.0, test: test.0 });
        let (folds, grid) = (Folds::explicit(splits.collect()), Grid::default().axis(&axis.0, axis.1));
        let data = rows.data_or_gram(self.is_precomputed)?;
        self.runner.run(py, Length::Long, |context| {
            let found = search(&*self.inner, &grid, &problem.on(data)?, &folds, metric.parse::<Metric>()?, context)?;
            let outcomes = found.candidates.iter().map(|candidate| {
                let trials = candidate.scores.iter().zip(&candidate.times);
                let trials = trials.map(|(&score, times)| (score, times.0.as_secs_f64(), times.1.as_secs_f64()));
                (candidate.converged, trials.collect())
            });
            Ok(outcomes.collect())
        })
    }
}
