//! The grid that a search takes unless it is given one.

use mercer_kernels::registry::Domain;
use mercer_kernels::{Data, Sample};

use crate::{Context, Dataset, Estimator, Grid, Result};

impl Grid {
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
        let bound = match estimator.pipeline() {
            Some(pipeline) => pipeline.prepare_for_kernel(dataset, context, bind)?,
            None => bind(dataset)?,
        };
        let setting = bound.parameters().swap_remove(place);
        let round = |value: f64| format!("{value:.1e}").parse().unwrap_or(value);
        let values = [1.0 / 16.0, 0.25, 1.0, 4.0, 16.0].map(|factor| round(factor * setting.value.unwrap_or(1.0)));
        Ok(Self::default().axis(&setting.name, values).and(own))
    }
}
