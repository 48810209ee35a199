//! Any fitted model: its answers, and its file.

use std::path::PathBuf;
use std::sync::Mutex;

use mercer_io::table::Encoding;
use mercer_io::{Input, ModelFile};
use mercer_models::kernels::{Data, Matrix, RowBuf, Shape};
use mercer_models::solvers::Stop;
use mercer_models::{Context, Machine, PerceptronModel, Predictions, Scratch};
use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::arrays::{Problem, Rows, array, index_array, rows_to_python};
use crate::error::{Failure, Result, guarded};
use crate::kernel::Kernel;
use crate::runner::{Length, Runner};

use crate::structure::Structure;

mod frame;

type Array<'py> = Bound<'py, PyArray2<f64>>;

#[pyclass(frozen, module = "mercer._native")]
pub struct Model {
    file: ModelFile,
    /// Working memory for single rows. A second thread that finds it taken goes the usual way.
    scratch: Mutex<(Scratch, RowBuf)>,
}

impl From<ModelFile> for Model {
    fn from(file: ModelFile) -> Self {
        Self { file, scratch: Mutex::default() }
    }
}

impl Model {
    pub fn plain(model: Box<dyn mercer_models::Model>) -> Self {
        ModelFile { input: Input::Plain, model }.into()
    }

    pub fn whole(&self) -> &dyn mercer_models::Model {
        &*self.file.model
    }

    /// The model at the end of any pipeline.
    pub fn last(&self) -> &dyn mercer_models::Model {
        self.whole().structure().last
    }

    fn work(&self, rows: usize) -> f64 {
        rows as f64 * self.whole().basis().map_or(1e3, |basis| basis.len() as f64 * basis.cost())
    }

    fn answer<R: Send>(
        &self,
        py: Python<'_>,
        rows: &Rows<'_>,
        job: impl FnOnce(Data<'_>, &Context) -> Result<R> + Send,
    ) -> Result<R> {
        let data = rows.data();
        Runner::default().run(py, Length::of_work(self.work(data.len())), |context| job(data, context))
    }

    /// The scores, if there is just one row and the working memory is free.
    fn one_row(&self, data: Data<'_>) -> Result<Option<Vec<f64>>> {
        let Some(Ok(mut memory)) = (data.len() == 1).then(|| self.scratch.try_lock()) else { return Ok(None) };
        let (scratch, buffer) = &mut *memory;
        let prediction = self.whole().predict_row(data.row(0, buffer), scratch)?;
        Ok(Some(prediction.scores.to_vec()))
    }

    fn raw_scores(&self, data: Data<'_>, context: &Context) -> Result<Matrix> {
        match self.one_row(data)? {
            Some(scores) => Ok(Matrix::new(1, scores.len(), scores)?),
            None => Ok(self.whole().scores(data, context)?),
        }
    }

    /// The unit of each target, in which the model at the end predicts.
    pub fn target_scales(&self) -> Vec<f64> {
        let scales = self.whole().structure().target_scales;
        (0..self.whole().score_names().len()).map(|target| scales.get(target).map_or(1.0, |own| own.scale)).collect()
    }
}

#[pymethods]
impl Model {
    /// From the bytes of a model file.
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> Result<Self> {
        py.detach(|| guarded(|| Ok(ModelFile::from_bytes(bytes)?.into())))
    }

    fn __getnewargs__(&self, py: Python<'_>) -> Result<(Vec<u8>,)> {
        py.detach(|| guarded(|| Ok((self.file.to_bytes()?,))))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> Result<Self> {
        py.detach(|| guarded(|| Ok(ModelFile::load(path)?.into())))
    }

    /// One regression with the targets of several that were each fitted on `rows` with one kernel.
    #[staticmethod]
    fn side_by_side(py: Python<'_>, models: Vec<Py<Self>>, rows: Rows<'_>) -> Result<Self> {
        let machines: Option<Vec<&Machine>> = models.iter().map(|model| model.get().whole().downcast()).collect();
        let (machines, data) = (machines.ok_or_else(|| Failure::value("not a regression"))?, rows.data());
        Runner::default().run(py, Length::Brief, |context| {
            Ok(Self::plain(Box::new(Machine::side_by_side(&machines, data, context)?)))
        })
    }

    /// With `columns`, the names of the features and of the targets, the program reads tables by name.
    fn save(&self, py: Python<'_>, path: PathBuf, columns: Option<(Vec<String>, Vec<String>)>) -> Result<()> {
        let named = columns.map(|(features, targets)| Input::Table(Encoding::of_numbers(&features, targets)));
        py.detach(|| guarded(|| Ok(mercer_io::save(self.whole(), named.as_ref().unwrap_or(&self.file.input), path)?)))
    }

    #[getter]
    fn task(&self) -> String {
        format!("{:?}", self.whole().task()).to_lowercase()
    }

    /// The number of input columns; `None` for strings.
    #[getter]
    fn width(&self) -> Option<usize> {
        if let Shape::Numbers(width) = self.whole().shape() { Some(width) } else { None }
    }

    #[getter]
    fn classes(&self) -> Vec<String> {
        self.whole().classes().to_vec()
    }

    #[getter]
    fn has_probabilities(&self) -> bool {
        self.whole().has_probabilities()
    }

    #[getter]
    fn kernel(&self) -> Option<Kernel> {
        self.whole().basis().and_then(|basis| basis.kernel()).cloned().map(Kernel)
    }

    /// The columns that it reads by name, and whether all hold numbers.
    #[getter]
    fn columns(&self) -> Option<(Vec<String>, bool)> {
        let encoding = self.file.encoding().filter(|encoding| encoding.header().is_named)?;
        Some((encoding.features().iter().map(|feature| feature.name.clone()).collect(), encoding.is_numeric()))
    }

    /// For a model of LIBSVM's on precomputed values: the training rows that it reads, from 1.
    #[getter]
    fn serials(&self) -> Option<Vec<u32>> {
        if let Input::Serials(serials) = &self.file.input { Some(serials.clone()) } else { None }
    }

    #[getter]
    fn converged(&self) -> bool {
        self.whole().report().stop == Stop::Converged
    }

    /// Why its solver stopped, with the iterations and the gap, in words.
    #[getter]
    fn report(&self) -> String {
        self.whole().report().to_string()
    }

    fn summary(&self) -> Vec<(&'static str, String)> {
        self.whole().summary()
    }

    #[getter]
    fn structure(this: Py<Self>) -> Structure {
        Structure(this)
    }

    fn scores<'py>(&self, py: Python<'py>, rows: Rows<'_>) -> Result<Array<'py>> {
        Ok(array(py, self.answer(py, &rows, |data, context| self.raw_scores(data, context))?))
    }

    /// A score for each class, where `scores` has one for each pair.
    fn class_scores<'py>(&self, py: Python<'py>, rows: Rows<'_>) -> Result<Array<'py>> {
        let job =
            |data: Data<'_>, context: &Context| Ok(self.whole().class_scores_of(&self.raw_scores(data, context)?));
        Ok(array(py, self.answer(py, &rows, job)?))
    }

    fn probabilities<'py>(&self, py: Python<'py>, rows: Rows<'_>) -> Result<Array<'py>> {
        let job = |data: Data<'_>, context: &Context| {
            Ok(self.whole().probabilities_of(&self.raw_scores(data, context)?, context)?)
        };
        Ok(array(py, self.answer(py, &rows, job)?))
    }

    /// Each row's place in `classes`.
    fn decide<'py>(&self, py: Python<'py>, rows: Rows<'_>) -> Result<Bound<'py, PyArray1<isize>>> {
        let places = self.answer(py, &rows, |data, context| match self.one_row(data)? {
            Some(scores) if !self.whole().classes().is_empty() => Ok(vec![self.whole().decide(&scores)]),
            _ => match self.whole().predictions(data, context)? {
                Predictions::Classes(places) => Ok(places),
                Predictions::Values(_) => Err(Failure::value("this model has no classes")),
            },
        })?;
        Ok(index_array(py, &places))
    }

    /// A perceptron after one more pass over `rows`.
    fn updated(&self, py: Python<'_>, rows: Rows<'_>, problem: &Problem) -> Result<Self> {
        let perceptron: &PerceptronModel = self.whole().downcast().ok_or_else(|| Failure::value("not a perceptron"))?;
        let data = rows.data();
        Runner::default().run(
            py,
            Length::of_work(self.work(data.len()) + 1e3 * (data.len() as f64).powi(2)),
            |context| {
                let mut updated = perceptron.clone();
                updated.update(&problem.on(data)?, context)?;
                Ok(Self::plain(Box::new(updated)))
            },
        )
    }

    /// The model's input for the columns of a data frame, and notes on what was odd in them.
    fn encode<'py>(
        &self,
        py: Python<'py>,
        names: Vec<String>,
        columns: Vec<Vec<Bound<'py, PyAny>>>,
    ) -> Result<(Bound<'py, PyAny>, Vec<String>)> {
        let encoding = self.file.encoding().ok_or_else(|| Failure::value("the model was not trained on a table"))?;
        let (rows, notes) = guarded(|| frame::encode(encoding, &names, &columns))?;
        Ok((rows_to_python(py, rows.view())?, notes))
    }
}
