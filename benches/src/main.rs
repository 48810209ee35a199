//! Mercer's side of a benchmark. `compare/run.py` writes a job into a folder, this program does it
//! and writes its results there, and the script judges them beside the peers'.

mod exchange;
mod timing;

use std::error::Error;
use std::hint::black_box;
use std::path::PathBuf;

use acme_kernels as _;
use exchange::{Exchange, single};
use mercer_models::gram::Gram;
use mercer_models::kernels::{AnyKernel, Data, Matrix, OwnedData};
use mercer_models::selection::{self, Folds, Grid, Metric, Split};
use mercer_models::{Context, Estimator, GaussianProcessModel, OwnedDataset, PcaModel, Predictions, Task};
use serde::Deserialize;
use timing::Timings;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Deserialize)]
struct Job {
    kind: String,
    repeat_for: f64,
    model: String,
    settings: Vec<(String, String)>,
    grid: Vec<(String, Vec<f64>)>,
}

fn main() -> Result<()> {
    let exchange = Exchange(PathBuf::from(std::env::args().nth(1).ok_or("run this through `cargo xtask bench`")?));
    let job: Job = exchange.json("job")?;
    let mut timings = Timings { repeat_for: job.repeat_for, ..Timings::default() };
    match job.kind.as_str() {
        "gram" => gram(&job, &exchange, &mut timings)?,
        "row" => one_row(&job, &exchange, &mut timings)?,
        "libsvm" | "csv" => read(&job, &exchange, &mut timings)?,
        "search" => search(&job, &exchange, &mut timings)?,
        "mmd" | "hsic" => hypothesis(&job, &exchange, &mut timings)?,
        _ => fit(&job, &exchange, &mut timings)?,
    }
    println!("{}", serde_json::to_string(&timings)?);
    Ok(())
}

impl Job {
    fn training(&self, exchange: &Exchange) -> Result<(Box<dyn Estimator>, OwnedDataset)> {
        let mut estimator = mercer_models::estimator(&self.model)?;
        for (name, value) in &self.settings {
            estimator = estimator.with(name, value.as_str())?;
        }
        let targets = exchange.numbers::<f64>("y")?;
        let labels: Vec<i64> = targets.iter().map(|&label| label as i64).collect();
        let classes = (estimator.task() == Task::Classification).then(|| mercer_models::Classes::of(&labels).0);
        let values = (estimator.task() == Task::Regression).then(|| Matrix::column(targets));
        Ok((estimator, OwnedDataset { data: exchange.rows("x")?, classes, values, weights: None }))
    }
}

fn fit(job: &Job, exchange: &Exchange, timings: &mut Timings) -> Result<()> {
    let ((estimator, training), test, context) = (job.training(exchange)?, exchange.rows("xt")?, Context::default());
    let model = timings.time("fit", || estimator.fit_model(&training.view()?, &context))?;
    if let Some(test) = single(&test) {
        timings.time("predict f32", || model.predictions(test.view(), &context))?;
    }
    let predicted = match timings.time("predict f64", || model.predictions(test.view(), &context))? {
        Predictions::Classes(classes) => classes.into_iter().map(|class| class as f64).collect(),
        Predictions::Values(values) => values.into_values(),
    };
    exchange.write("predicted", &predicted)?;
    exchange.write("support", &model.support().iter().map(|&row| row as f64).collect::<Vec<_>>())?;
    exchange.write("coefficients", model.structure().coefficients().values())?;
    exchange.write("eigenvalues", model.downcast::<PcaModel>().map_or(&[], |model| &model.eigenvalues))?;
    exchange
        .write("likelihood", model.downcast::<GaussianProcessModel>().map(|model| model.log_likelihood).as_slice())?;
    timings.note = model.report().to_string();
    Ok(())
}

fn search(job: &Job, exchange: &Exchange, timings: &mut Timings) -> Result<()> {
    let (estimator, training) = job.training(exchange)?;
    let splits = exchange.json::<Vec<(Vec<usize>, Vec<usize>)>>("splits")?;
    let folds = Folds::explicit(splits.into_iter().map(|(train, test)| Split { train, test }).collect());
    let grid = job.grid.iter().fold(Grid::default(), |grid, (name, values)| grid.axis(name, values.iter().copied()));
    let (dataset, context) = (training.view()?, Context::default());
    let metric = if training.classes.is_some() { Metric::Accuracy } else { Metric::R2 };
    let found = timings.time("search", || {
        let found = selection::search(&*estimator, &grid, &dataset, &folds, metric, &context)?;
        found.winner().estimator.fit_model(&dataset, &context).map(|_| found)
    })?;
    let scores = found.candidates.iter().flat_map(|candidate| &candidate.scores);
    exchange.write("predicted", &scores.map(|score| score.unwrap_or(f64::NAN)).collect::<Vec<_>>())
}

/// The two-sample test of the training rows against the test rows, or the independence test of
/// the first half of the columns against the second.
fn hypothesis(job: &Job, exchange: &Exchange, timings: &mut Timings) -> Result<()> {
    use mercer_models::hypothesis::{hsic, mmd};
    let (kernel, context): (AnyKernel, _) = (job.settings[0].1.parse()?, Context::default());
    let (OwnedData::F64(x), other) = (exchange.rows("x")?, exchange.rows("xt")?) else {
        return Err("the tests need dense rows".into());
    };
    let (left, right) = x.view().split_at_col(x.ncols() / 2);
    let outcome = timings.time("test", || match job.kind.as_str() {
        "mmd" => mmd(&kernel, (&x).into(), other.view(), 499, &context),
        _ => hsic((&kernel, left.into()), (&kernel, right.into()), 499, &context),
    })?;
    exchange.write("predicted", &[outcome.statistic])
}

fn read(job: &Job, exchange: &Exchange, timings: &mut Timings) -> Result<()> {
    use mercer_io::{Source, libsvm, read_dataset};
    let compute = Context::default().compute;
    let rows = timings.time("read", || -> Result<OwnedData> {
        let path = exchange.0.join("file");
        if job.kind == "libsvm" {
            return Ok(OwnedData::Sparse(libsvm::read(&Source::open(path, compute.memory)?, None, &compute)?.rows));
        }
        Ok(read_dataset(path, "y")?.dataset.data)
    })?;
    exchange.write("predicted", rows.view().row(rows.view().len() - 1, &mut Default::default()).values())
}

fn gram(job: &Job, exchange: &Exchange, timings: &mut Timings) -> Result<()> {
    let (kernel, compute): (AnyKernel, _) = (job.settings[0].1.parse()?, Context::default().compute);
    let rows = exchange.rows("x")?;
    let matrix = timings.time("f64", || Gram::new(&kernel, &rows, &compute)?.matrix::<f64>())?;
    exchange.write("predicted", matrix.row(1))?;
    drop(matrix);
    let rows = single(&rows).unwrap_or(rows);
    timings.time("f32", || Gram::new(&kernel, &rows, &compute)?.matrix::<f32>())?;
    Ok(())
}

/// Seconds a row, ours and then that of the ffsvm crate on the same model in LIBSVM's format.
fn one_row(job: &Job, exchange: &Exchange, timings: &mut Timings) -> Result<()> {
    use ffsvm::{DenseSVM, FeatureVector, Predict};
    let (estimator, training) = job.training(exchange)?;
    let model = estimator.fit_model(&training.view()?, &Context::default())?;
    let OwnedData::F64(test) = exchange.rows("xt")? else { return Err("one row at a time needs dense rows".into()) };
    let mut scratch = model.scratch();
    let predicted = timings.time("row", || {
        let classes =
            test.iter_rows().map(|row| Ok(model.predict_row(black_box(row), &mut scratch)?.class.unwrap_or(0) as f64));
        classes.collect::<Result<Vec<f64>>>()
    })?;
    exchange.write("predicted", &predicted)?;

    let peer = DenseSVM::try_from(exchange.text("libsvm.model")?.as_str()).map_err(|error| format!("{error:?}"))?;
    let mut features = FeatureVector::from(&peer);
    timings.time("ffsvm row", || {
        test.iter_rows().try_for_each(|row| {
            features.features().iter_mut().zip(row).for_each(|(to, &from)| *to = from as f32);
            peer.predict_value(black_box(&mut features)).map_err(|error| format!("{error:?}"))
        })
    })?;
    timings.seconds.values_mut().for_each(|seconds| *seconds /= Data::from(&test).len() as f64);
    Ok(())
}
