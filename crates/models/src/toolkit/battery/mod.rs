//! Invariants that any estimator should keep, driven by its declared parameters.
//!
//! ```
//! // In your crate's tests, with the `battery` feature on:
//! use mercer_models::toolkit::battery::Battery;
//!
//! let battery = Battery::new(mercer_models::KernelRidge::default());
//! battery.run().unwrap();
//! ```
//!
//! The estimator is tried as it is, in a standardising pipeline, and with centers and probabilities if it
//! has those parameters. The data are tame, or have an outlier, an offset, columns of very different
//! sizes or a rare class. Runs are seeded.

mod cases;
mod invariances;
mod robustness;
mod soundness;

use crate::core::{Error, Estimator, Result};
pub use cases::Rows;
use cases::{Case, Variant};

/// A property of an estimator.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Invariant {
    /// A fit reports that it converged.
    Convergence,
    /// A saved and reloaded model gives the same bits.
    Reloading,
    /// A row gets the same scores alone and in any batch.
    Batches,
    /// A label agrees with the scores, and with the probabilities where those come with it.
    Labels,
    /// The methods of large inputs give the answer of those of small ones.
    LargeInputs,
    /// The number of threads changes no bit.
    Threads,
    /// The order of the rows does not matter.
    RowOrder,
    /// A weight of k is k copies.
    Weights,
    /// A weight of 0 is no row.
    ZeroWeight,
    /// Sparse rows give the model of dense ones.
    Storage,
    /// `f32` rows give nearly the model of `f64` ones.
    SinglePrecision,
    /// Strings and composed kernels give the model of their Gram matrix.
    InputKinds,
    /// A constant column changes nothing.
    ConstantColumn,
    /// Nor does a large offset in every column.
    Offset,
    /// Nor, in a standardising pipeline, do the columns' units.
    Units,
    /// One wild row leaves a kernel model much as it was.
    Outlier,
    /// Centers lose no class that the exact model finds.
    RareClass,
    /// Degenerate data give finite scores, or a clear error.
    DegenerateData,
    /// Rows that are not finite, or of the wrong shape, are refused by place.
    BadInput,
    /// Changing this parameter changes the fit, or is an error.
    Parameter(&'static str),
}

/// How far a case is from keeping an invariant; `None` where that does not apply.
type Gap = Result<Option<f64>>;

/// An invariant, the gap that it allows, and how that is measured.
type Check = (Invariant, f64, fn(&Case) -> Gap);

/// These hold on any data.
const ON_ALL_ROWS: [Check; 6] = [
    (Invariant::Convergence, 0.0, soundness::convergence),
    (Invariant::Reloading, 0.0, soundness::reloading),
    (Invariant::Batches, 1e-10, soundness::batches),
    (Invariant::Labels, 0.0, soundness::labels),
    (Invariant::LargeInputs, 1e-6, soundness::large_inputs),
    (Invariant::Threads, 0.0, soundness::threads),
];

/// These start from tame data.
const ON_TAME_ROWS: [Check; 13] = [
    (Invariant::RowOrder, 1e-6, invariances::row_order),
    (Invariant::Weights, 1e-6, invariances::weights),
    (Invariant::ZeroWeight, 1e-6, invariances::zero_weight),
    (Invariant::Storage, 1e-6, invariances::storage),
    (Invariant::SinglePrecision, 1e-4, invariances::single_precision),
    (Invariant::InputKinds, 1e-6, invariances::input_kinds),
    (Invariant::ConstantColumn, 1e-6, invariances::constant_column),
    (Invariant::Offset, 1e-5, robustness::offset),
    (Invariant::Units, 1e-6, robustness::units),
    (Invariant::Outlier, 0.1, robustness::outlier),
    (Invariant::RareClass, 0.0, robustness::rare_class),
    (Invariant::DegenerateData, 0.0, robustness::degenerate_data),
    (Invariant::BadInput, 0.0, robustness::bad_input),
];

/// The tests of one estimator.
#[derive(Debug)]
pub struct Battery {
    estimator: Box<dyn Estimator>,
    exemptions: Vec<(Invariant, Option<Rows>, &'static str)>,
    accuracy: f64,
}

impl Battery {
    /// The tests of `estimator`. If it has a `tolerance`, that is tightened.
    pub fn new(estimator: impl Into<Box<dyn Estimator>>) -> Self {
        Self { estimator: estimator.into(), exemptions: Vec::new(), accuracy: 0.0 }
    }

    /// Says why an invariant does not hold. It is then a failure if it does.
    #[must_use]
    pub fn exempt(mut self, invariant: Invariant, reason: &'static str) -> Self {
        self.exemptions.push((invariant, None, reason));
        self
    }

    /// The same on one kind of rows alone.
    #[must_use]
    pub fn exempt_on(mut self, rows: Rows, invariant: Invariant, reason: &'static str) -> Self {
        self.exemptions.push((invariant, Some(rows), reason));
        self
    }

    /// For a solver without a tolerance to tighten: how far the scores of two fits of one problem may differ.
    #[must_use]
    pub fn accuracy(self, accuracy: f64) -> Self {
        Self { accuracy, ..self }
    }

    /// Runs every test. The error has a line for each that failed.
    pub fn run(&self) -> Result<(), String> {
        let mut broken = self.broken().map_err(|error| format!("{}: {error}", self.estimator.name()))?;
        let mut lines = Vec::new();
        for &(invariant, rows, reason) in &self.exemptions {
            let before = broken.len();
            broken.retain(|own| own.0 != invariant || rows.is_some_and(|rows| rows != own.1));
            if broken.len() == before {
                lines.push(format!("{invariant:?} holds, though \"{reason}\""));
            }
        }
        lines.extend(broken.iter().map(|(invariant, rows, how)| format!("{invariant:?} on {rows:?} rows {how}")));
        let lines: Vec<String> = lines.iter().map(|line| format!("{}: {line}", self.estimator.name())).collect();
        if lines.is_empty() { Ok(()) } else { Err(lines.join("\n")) }
    }

    /// Each invariant that some case breaks, on which rows, and how.
    fn broken(&self) -> Result<Vec<(Invariant, Rows, String)>> {
        let mut broken = Vec::new();
        for variant in Variant::ALL {
            let Some(estimator) = variant.of(&*self.estimator)? else { continue };
            let runs = Rows::HOSTILE.map(|rows| (rows, &ON_ALL_ROWS[..]));
            for (rows, checks) in [(Rows::Tame, &ON_ALL_ROWS[..]), (Rows::Tame, &ON_TAME_ROWS)].into_iter().chain(runs)
            {
                let case = Case::new(estimator.clone(), variant, rows);
                // A rare class rules out a large nu, and to say so is right.
                if rows == Rows::RareClass && matches!(case.model(), Err(Error::InfeasibleNu { .. })) {
                    continue;
                }
                for &(invariant, allowed, measure) in checks {
                    let allowed = if allowed > 1e-9 { allowed.max(self.accuracy) } else { allowed };
                    match measure(&case) {
                        Ok(gap) if gap.is_none_or(|gap| gap <= allowed) => {}
                        Ok(gap) => {
                            broken.push((invariant, rows, format!("is off by {:e} ({variant:?})", gap.unwrap_or(0.0))))
                        }
                        Err(error) => broken.push((invariant, rows, format!("fails ({variant:?}): {error}"))),
                    }
                }
            }
        }
        for parameter in self.estimator.parameters() {
            if !soundness::takes_effect(&*self.estimator, &parameter)? {
                broken.push((Invariant::Parameter(parameter.name), Rows::Tame, "changes nothing".into()));
            }
        }
        Ok(broken)
    }
}
