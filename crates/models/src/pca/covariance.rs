//! The principal axes of a design's columns.

use faer::{Mat, MatRef};
use mercer_solvers::dense::product;
use mercer_solvers::eigen::{self, Eigenpairs};
use mercer_solvers::{Centered, Report, Symmetric};

use super::{PcaModel, sign_of};
use crate::toolkit::centers::Landmarks;
use crate::toolkit::design::Design;
use crate::toolkit::sums::Sums;
use crate::toolkit::triangle::Triangle;
use crate::{Context, Dataset, Error, Machine, Result};

/// What is asked for.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub dataset: &'a Dataset<'a>,
    pub count: usize,
    pub centered: bool,
    pub tolerance: f64,
    pub context: &'a Context,
}

pub(super) struct Axes {
    pub eigenvalues: Vec<f64>,
    /// A column for each component.
    pub directions: Mat<f64>,
    /// The mean of the design's rows, or zeros if nothing is centered.
    means: Vec<f64>,
    trace: f64,
    pub report: Report,
}

impl Request<'_> {
    /// From the sums of products about `origin`. With `landmarks`, the columns are kernel values against those.
    pub fn by_sums(&self, design: &Design<'_>, landmarks: Option<&Landmarks>, origin: Vec<f64>) -> Result<Axes> {
        let Self { dataset, context, .. } = *self;
        let mut sums = Sums::new(origin, 0, context)?;
        sums.add(design, &dataset.rows_in_use(), |row| dataset.weight(row), None, context)?;
        context.solving((design.width() as f64).powi(3), |resources| {
            let (mut scatter, par) = (sums.scatter(self.centered).0, resources.par);
            // Whitening magnifies the rounding in the sums, so nearly dependent centers are left out.
            let whitener = landmarks.map(|landmarks| landmarks.whitener(1e-8, par)).transpose()?;
            if let Some(whitener) = &whitener {
                scatter =
                    product(whitener.transpose(), product(scatter.as_ref(), whitener.as_ref(), par).as_ref(), par);
            }
            let ones = vec![1.0; scatter.nrows()];
            let pairs = eigen::largest(&Centered::new(&scatter, &ones, false), self.count, self.tolerance, resources)?;
            if pairs.is_rounding_limited && whitener.is_none() {
                return self.by_qr(design, &pairs);
            }
            Ok(Axes {
                directions: whitener
                    .map_or(pairs.vectors.clone(), |whitener| product(whitener.as_ref(), pairs.vectors.as_ref(), par)),
                eigenvalues: pairs.values,
                means: (0..design.width()).map(|column| f64::from(self.centered) * sums.mean(column)).collect(),
                trace: scatter.diagonal_entries().iter().sum(),
                report: pairs.report,
            })
        })
    }

    /// From the singular values, which keep the digits of a small component beside a huge one. `known` are
    /// those that were found without them.
    pub fn by_qr(&self, design: &Design<'_>, known: &Eigenpairs) -> Result<Axes> {
        let triangle = Triangle::new(design, self.dataset, None, self.centered, self.context)?;
        let (mut eigenvalues, mut directions, rank) = triangle.principal_axes()?;
        let trace = eigenvalues.iter().sum();
        eigenvalues.truncate(rank.max(known.values.len()).min(self.count));
        directions.truncate(design.width(), eigenvalues.len());
        Ok(Axes {
            eigenvalues,
            directions,
            means: triangle.means(),
            trace,
            report: Report { iterations: known.report.iterations, ..Report::EXACT },
        })
    }

    /// The model. `machine` is given the signed directions, their offsets, and the training rows' scores.
    pub fn model(
        &self,
        design: &Design<'_>,
        mut axes: Axes,
        machine: impl FnOnce(&Axes, Vec<f64>, MatRef<'_, f64>) -> Result<Machine>,
    ) -> Result<PcaModel> {
        if axes.eigenvalues.is_empty() {
            return Err(Error::NoComponents);
        }
        let in_use = self.dataset.rows_in_use();
        let mut scores = design.times(axes.directions.as_ref())?;
        let mut offsets = Vec::new();
        for (direction, scores) in axes.directions.col_iter_mut().zip(scores.view_mut().col_iter_mut()) {
            let offset = -direction.as_ref().iter().zip(&axes.means).map(|(entry, mean)| entry * mean).sum::<f64>();
            let sign = sign_of(in_use.iter().map(|&row| scores[row] + offset));
            direction.iter_mut().for_each(|entry| *entry *= sign);
            scores.iter_mut().for_each(|score| *score = sign * (*score + offset));
            offsets.push(sign * offset);
        }
        Ok(PcaModel {
            machine: machine(&axes, offsets, scores.view())?,
            eigenvalues: axes.eigenvalues,
            negative_eigenvalue: None,
            trace: axes.trace,
            total_weight: self.dataset.all_weights().iter().sum(),
            preimage: None,
        })
    }
}
