//! From our model to LIBSVM's model file. The signs are as in [`import`](super::import()).

use std::any::Any;
use std::fmt::Display;
use std::io::Write;

use crate::table::quoted;
use mercer_models::kernels::catalogue::{Linear, Polynomial, Rbf, Sigmoid};
use mercer_models::kernels::{AnyKernel, Row, RowBuf};
use mercer_models::preprocess::{ColumnScale, Imputation};
use mercer_models::svm::{SvcModel, Ties};
use mercer_models::{Model, Readout, Structure};

use super::line::write_line;
use crate::{Error, Input, Number, Result, Setting};

fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::Inexpressible(reason.into()))
}

fn key(name: &str, values: impl IntoIterator<Item = impl Display>) -> String {
    values.into_iter().fold(name.to_string(), |line, value| line + &format!(" {value}")) + "\n"
}

/// What differs between the types of model.
struct Parts {
    kind: &'static str,
    /// What each coefficient is multiplied by.
    factor: f64,
    /// The header from `rho` on.
    keys: String,
}

/// Writes a model for `svm-predict`, or says why that would not predict the same.
///
/// LIBSVM gives a tied vote to the earliest class. A model of three or more classes that settles
/// ties by score is refused unless `accept_ties` is set.
pub fn export(out: &mut impl Write, model: &dyn Model, input: &Input, accept_ties: bool) -> Result<()> {
    if matches!(input, Input::Table(encoding) if !encoding.is_numeric()) {
        return refuse("it reads categories, dates or text; train on the output of `mercer convert`");
    }
    let structure = model.structure();
    // Imputation leaves complete rows as they are, and LIBSVM's rows are complete.
    if let Some(step) = structure.steps.iter().find(|&&step| !(step as &dyn Any).is::<Imputation>()) {
        let reason =
            format!("it has no place for the step `{}`; train without a feature map or scaling", step.describe());
        return Err(Error::Inexpressible(reason).advising(Setting::NoScaling));
    }
    let Parts { kind, factor, keys } = match structure.last.downcast() {
        Some(model) => classifier(model, accept_ties)?,
        None => single_score(&structure)?,
    };
    let (basis, coefficients) = (structure.expansion.basis(), structure.coefficients());
    let kernel = basis.kernel().map_or(Ok("precomputed\n".into()), kernel)?;
    let counts = format!("nr_class {}\ntotal_sv {}", coefficients.ncols() + 1, basis.len());
    write!(out, "svm_type {kind}\nkernel_type {kernel}{counts}\n{keys}SV\n")?;
    let mut buffer = RowBuf::default();
    for (place, values) in coefficients.iter_rows().enumerate() {
        let heads: Vec<f64> = values.iter().map(|value| factor * value + 0.0).collect();
        match (basis.rows(), input) {
            (Some(rows), Input::Libsvm { base }) => write_line(out, &heads, rows.row(place, &mut buffer), *base)?,
            (Some(rows), _) => write_line(out, &heads, rows.row(place, &mut buffer), 1)?,
            (None, Input::Serials(serials)) => {
                write_line(out, &heads, Row::Dense(&[serials[basis.columns()[place]].into()]), 0)?
            }
            (None, _) => write_line(out, &heads, Row::Dense(&[basis.columns()[place] as f64 + 1.0]), 0)?,
        }
    }
    Ok(())
}

/// The kernel's name and the lines of its parameters.
fn kernel(kernel: &AnyKernel) -> Result<String> {
    Ok(if let Some(Linear {}) = kernel.downcast() {
        "linear\n".into()
    } else if let Some(Rbf { gamma }) = kernel.downcast() {
        format!("rbf\ngamma {}\n", Number(gamma.get()))
    } else if let Some(Sigmoid { gamma, coef0 }) = kernel.downcast() {
        format!("sigmoid\ngamma {}\ncoef0 {}\n", Number(gamma.get()), Number(*coef0))
    } else if let Some(Polynomial { degree, gamma, coef0 }) = kernel.downcast() {
        format!("polynomial\ndegree {degree}\ngamma {}\ncoef0 {}\n", Number(gamma.get()), Number(*coef0))
    } else {
        return refuse(format!("its kernel is `{kernel}`, and LIBSVM has only linear, polynomial, rbf and sigmoid"));
    })
}

fn classifier(model: &SvcModel, accept_ties: bool) -> Result<Parts> {
    let label = |name: &String| match name.parse::<f64>() {
        Ok(number) if f64::from(number as i32) == number => Ok(number as i32),
        _ => refuse(format!(
            "its class {} is not a whole number; number the classes, as `mercer convert` does",
            quoted(name)
        )),
    };
    let labels = model.classes().iter().map(label).collect::<Result<Vec<_>>>()?;
    if labels.len() > 2 && model.ties() == Ties::Score && !accept_ties {
        let reason = "it settles a tied vote by score, and LIBSVM gives it to the earliest class; train with the \
                      parameter `ties` set to first, or accept that difference";
        return Err(Error::Inexpressible(reason.into()).advising(Setting::Ties));
    }
    let mut keys = key("rho", model.intercepts().iter().copied().map(Number)) + &key("label", labels);
    if let Some(sigmoids) = model.sigmoids() {
        keys += &key("probA", sigmoids.iter().map(|sigmoid| Number(-sigmoid.slope)));
        keys += &key("probB", sigmoids.iter().map(|sigmoid| Number(sigmoid.offset)));
    }
    keys += &key("nr_sv", model.expansion().groups());
    Ok(Parts { kind: "c_svc", factor: -1.0, keys })
}

fn single_score(structure: &Structure<'_>) -> Result<Parts> {
    let target = structure.target_scales.first().copied().unwrap_or(ColumnScale::NONE);
    let (kind, rho) = match (structure.readout, structure.intercepts) {
        (Readout::Regression, [offset]) => ("epsilon_svr", -target.invert(*offset)),
        (Readout::Novelty { threshold }, [offset]) => ("one_class", threshold - offset),
        _ => {
            return refuse(
                "it is neither a support vector classifier, a one-class model nor a regression on one target",
            );
        }
    };
    Ok(Parts { kind, factor: target.scale, keys: key("rho", [Number(rho)]) })
}
