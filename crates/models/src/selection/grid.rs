//! The candidates of a search.

use mercer_kernels::registry::Domain;
use mercer_kernels::{Data, Sample};

use crate::{Context, Dataset, Estimator, Pipeline, Result, Value};

/// Values to try for some parameters; every combination is a candidate.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Grid {
    /// Each parameter's name and values. The last axis varies fastest.
    pub axes: Vec<(String, Vec<Value>)>,
}

impl Grid {
    /// Adds a parameter of the estimator or of its kernel, or replaces its values.
    pub fn axis<V: Into<Value>>(mut self, name: &str, values: impl IntoIterator<Item = V>) -> Self {
        self.axes.retain(|axis| !axis.0.eq_ignore_ascii_case(name));
        self.axes.push((name.into(), values.into_iter().map(Into::into).collect()));
        self
    }

    /// These axes, then those of `other`, which replace any of the same name.
    pub fn and(self, other: Self) -> Self {
        other.axes.into_iter().fold(self, |grid, (name, values)| grid.axis(&name, values))
    }

    pub(crate) fn class_weights() -> Self {
        Self::default().axis("class_weights", ["none", "balanced"])
    }

    /// A sensible grid for these data: the kernel's first automatic parameter from a sixteenth to
    /// sixteen times its automatic value, and the estimator's [own values](Estimator::grid).
    pub fn suited_to(estimator: &dyn Estimator, dataset: &Dataset<'_>, context: &Context) -> Result<Self> {
        let mut own = estimator.grid(dataset);
        // Balancing classes that are already of a size would only repeat each fit.
        if let Ok(grouped) = dataset.grouped(&Default::default()) {
            let totals = grouped.members.iter().map(|rows| rows.iter().map(|&row| grouped.weights[row]).sum::<f64>());
            if totals.clone().fold(0.0, f64::max) < 1.25 * totals.fold(f64::INFINITY, f64::min) {
                own.axes.retain(|axis| axis.0 != "class_weights");
            }
        }
        let Some(kernel) = estimator.kernel().filter(|_| !matches!(dataset.data(), Data::Precomputed(_))) else {
            return Ok(own);
        };
        let Some(place) = kernel
            .parameters()
            .iter()
            .position(|setting| setting.value.is_none() && setting.domain == Domain::Positive)
        else {
            return Ok(own);
        };
        let bind = |input: &Dataset<'_>| {
            Ok(input.data().require_finite().and_then(|()| kernel.bind(&Sample::new(input.data(), input.weights())))?)
        };
        let bound = match estimator.downcast::<Pipeline>() {
            Some(pipeline) => pipeline.prepare_for_kernel(dataset, context, bind)?,
            None => bind(dataset)?,
        };
        let setting = bound.parameters().swap_remove(place);
        let round = |value: f64| format!("{value:.1e}").parse().unwrap_or(value);
        let values = [1.0 / 16.0, 0.25, 1.0, 4.0, 16.0].map(|factor| round(factor * setting.value.unwrap_or(1.0)));
        Ok(Self::default().axis(&setting.name, values).and(own))
    }

    /// The number of candidates, or `usize::MAX` if there are more.
    pub fn size(&self) -> usize {
        self.axes.iter().fold(1, |size, axis| axis.1.len().saturating_mul(size))
    }

    /// Every combination, as (name, value) for each axis.
    pub fn candidates(&self) -> Vec<Vec<(String, Value)>> {
        self.axes.iter().fold(vec![Vec::new()], |heads, (name, values)| {
            let extend = |head: &Vec<_>| {
                values
                    .iter()
                    .map(|value| [head.clone(), vec![(name.clone(), value.clone())]].concat())
                    .collect::<Vec<_>>()
            };
            heads.iter().flat_map(extend).collect()
        })
    }
}
