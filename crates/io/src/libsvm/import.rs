//! From LIBSVM's model file to ours.
//!
//! LIBSVM's pairwise score is positive for the first class of a pair and ours for the second, so
//! a classifier's coefficients change sign. Its order of classes is kept, since ties go by it.

use std::collections::HashMap;
use std::io::{BufRead, Read};
use std::str::FromStr;

use crate::table::quoted;
use mercer_models::gram::{Basis, Compute, Expansion};
use mercer_models::kernels::{AnyKernel, Matrix, OwnedData, SparseMatrix};
use mercer_models::solvers::Report;
use mercer_models::svm::{Sigmoid, SvcModel, Ties};
use mercer_models::{Head, MAX_CLASSES, Machine, Model};

use super::MAX_LINE_BYTES;
use super::data::read_rows;
use super::line::Rows;
use crate::{Error, Input, ModelFile, Number, Result, Source};

const KEYS: &str =
    "svm_type kernel_type degree gamma coef0 nr_class total_sv rho label probA probB prob_density_marks nr_sv";

/// Each key's line and values.
struct Keys(HashMap<String, (u64, String)>);

impl Keys {
    /// Reads up to the line `SV`, and returns how many lines that took.
    fn read(text: &mut impl BufRead) -> Result<(Self, u64)> {
        let (mut keys, mut bytes) = (HashMap::new(), Vec::new());
        for line in 1.. {
            bytes.clear();
            if text.take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            let content = String::from_utf8_lossy(bytes.trim_ascii());
            match content.split_once([' ', '\t']).unwrap_or((&content, "")) {
                ("", _) => {}
                ("SV", _) => return Ok((Self(keys), line)),
                (key, values) if KEYS.split(' ').any(|known| known == key) => {
                    _ = keys.insert(key.into(), (line, values.into()))
                }
                (key, _) => {
                    return Err(Error::on_line(
                        line,
                        format!("{} is no key of a LIBSVM model; give a file that svm-train wrote", quoted(key)),
                    ));
                }
            }
        }
        Err(Error::Format("there is no line `SV`, so this is not a whole LIBSVM model".into()))
    }

    /// Exactly `count` values.
    fn list<T: FromStr>(&self, key: &str, count: usize) -> Result<Vec<T>> {
        let (line, text) = self.0.get(key).ok_or_else(|| Error::Format(format!("the LIBSVM model has no `{key}`")))?;
        let values =
            text.split_whitespace().take(count + 1).map(|value| value.parse().ok()).collect::<Option<Vec<T>>>();
        let wrong = || Error::on_line(*line, format!("`{key}` must have {count} valid values, not {}", quoted(text)));
        values.filter(|values| values.len() == count).ok_or_else(wrong)
    }

    fn one<T: FromStr>(&self, key: &str) -> Result<T> {
        self.list(key, 1).map(|mut values| values.remove(0))
    }

    fn labels(&self, count: usize) -> Result<Vec<String>> {
        Ok(self.list("label", count)?.into_iter().map(|label| Number(label).to_string()).collect())
    }

    /// `None` for a precomputed kernel.
    fn kernel(&self) -> Result<Option<AnyKernel>> {
        let name: String = self.one("kernel_type")?;
        let parameters: &[&str] = match name.as_str() {
            "precomputed" => return Ok(None),
            "linear" => &[],
            "rbf" => &["gamma"],
            "sigmoid" => &["gamma", "coef0"],
            "polynomial" => &["degree", "gamma", "coef0"],
            _ => return Err(Error::Format(format!("{} is not a kernel of LIBSVM", quoted(&name)))),
        };
        let values = parameters.iter().map(|&key| Ok((key, self.one(key)?))).collect::<Result<Vec<_>>>()?;
        Ok(Some(name.parse::<AnyKernel>()?.with_all(&values)?))
    }
}

/// Reads a model that `svm-train` wrote. It then predicts what `svm-predict` does.
///
/// `base` is the index of the first feature, as in [`read`](super::read). The probability
/// estimates of regression and one-class models are not kept.
pub fn import(source: &Source, base: Option<u32>, compute: &Compute) -> Result<ModelFile> {
    source.naming(|| {
        let mut text = source.text()?;
        let (keys, lines) = Keys::read(&mut text)?;
        let (kind, classes): (String, usize) = (keys.one("svm_type")?, keys.one("nr_class")?);
        if !(1..=MAX_CLASSES).contains(&classes) {
            return Err(Error::Format(format!(
                "`nr_class` is {classes}, but a model has from 1 to {MAX_CLASSES} classes"
            )));
        }
        let mut rows = Rows::default();
        rows.line_count = lines;
        read_rows(&mut text, classes - 1, &mut rows, compute)?;
        let (found, expected) = (rows.lines.len(), keys.one::<usize>("total_sv")?);
        if found != expected {
            return Err(Error::Format(format!(
                "there are {found} support vectors, but `total_sv` is {expected}; copy the file again"
            )));
        }
        let (basis, input) = match keys.kernel()? {
            Some(kernel) => {
                let (vectors, base) = rows.take_matrix(base)?;
                (Basis::new(kernel, OwnedData::Sparse(vectors))?, Input::Libsvm { base })
            }
            None => precomputed(&rows.take_matrix(Some(0))?.0, &rows.lines)?,
        };
        let coefficients = Matrix::new(found, classes - 1, rows.heads)?;
        let head = match kind.as_str() {
            "c_svc" | "nu_svc" if classes == 1 => {
                return Ok(ModelFile { input, model: Box::new(one_label(&keys, basis)?) });
            }
            "c_svc" | "nu_svc" => {
                return Ok(ModelFile { input, model: Box::new(classifier(&keys, basis, coefficients)?) });
            }
            "epsilon_svr" | "nu_svr" => Head::Regression,
            // To LIBSVM a score of exactly 0 is an outlier.
            "one_class" => Head::Novelty { threshold: 0f64.next_up() },
            _ => return Err(Error::Format(format!("{} is not a type of LIBSVM model", quoted(&kind)))),
        };
        let rho = match keys.one::<f64>("rho")? {
            rho if rho.is_finite() || head != Head::Regression => finite_rho(rho),
            rho => {
                return Err(Error::Format(format!("`rho` is {rho}, so the model predicts no number; train it again")));
            }
        };
        let expansion = Expansion::new(basis, coefficients, 1.0)?;
        let model: Box<dyn Model> = Box::new(Machine::new(expansion, vec![-rho], head, Vec::new(), Report::EXACT)?);
        Ok(ModelFile { input, model })
    })
}

/// The basis of support vectors that are each written `0:serial`.
fn precomputed(vectors: &SparseMatrix, lines: &[u64]) -> Result<(Basis, Input)> {
    let serial = |(row, &line): (usize, &u64)| match vectors.row(row).get(0) {
        serial if serial >= 1.0 && f64::from(serial as u32) == serial => Ok(serial as u32),
        _ => Err(Error::on_line(line, "a precomputed support vector is `0:serial`, with a serial from 1 up")),
    };
    let serials = lines.iter().enumerate().map(serial).collect::<Result<_>>()?;
    Ok((Basis::precomputed((0..lines.len()).collect(), lines.len())?, Input::Serials(serials)))
}

fn classifier(keys: &Keys, basis: Basis, mut coefficients: Matrix) -> Result<SvcModel> {
    let count = coefficients.ncols() + 1;
    let pairs = count * (count - 1) / 2;
    coefficients.values_mut().iter_mut().for_each(|value| *value = -*value);
    let expansion = Expansion::grouped(basis, coefficients, keys.list("nr_sv", count)?, 1.0)?;
    let mut sigmoids = None;
    if keys.0.contains_key("probA") {
        let fits = keys.list::<f64>("probA", pairs)?.into_iter().zip(keys.list("probB", pairs)?);
        sigmoids = Some(fits.map(|(a, offset)| Sigmoid { slope: -a, offset }).collect());
    }
    let intercepts = keys.list("rho", pairs)?.into_iter().map(finite_rho).collect();
    Ok(SvcModel::new(keys.labels(count)?, expansion, intercepts, sigmoids, Ties::First)?)
}

/// The classifier of training rows that all had one label. It has no pair and no coefficient.
fn one_label(keys: &Keys, basis: Basis) -> Result<Machine> {
    let labels = keys.labels(1)?;
    let head = if keys.0.contains_key("probA") { Head::Logistic(labels) } else { Head::Classes(labels) };
    let zeros = Matrix::zeros(basis.len(), 1);
    Ok(Machine::new(Expansion::new(basis, zeros, 1.0)?, vec![0.0], head, Vec::new(), Report::EXACT)?)
}

/// A finite offset that decides as `rho` does.
///
/// With no free support vector, as under `-w1 0` or `-s 2 -n 1`, LIBSVM's is infinite or NaN. It
/// asks whether a sum exceeds `rho`, which none does of NaN. The stand-in leaves room to add up
/// the scores of all pairs.
fn finite_rho(rho: f64) -> f64 {
    const HUGE: f64 = 1e300;
    if rho.is_nan() { HUGE } else { rho.clamp(-HUGE, HUGE) }
}
