//! Random Fourier features.

use std::f64::consts::TAU;

use mercer_gram::Scratch;
use mercer_kernels::engine::map_values;
use mercer_kernels::{AnyKernel, Data, Formula, Matrix, OwnedData, Real, Row, RowBuf, Shape, Spectrum};
use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};
use serde::{Deserialize, Serialize};

use super::{afford_features, bind, preprocessor};
use crate::core::error::consistent;
use crate::toolkit::design::Design;
use crate::toolkit::parameters;
use crate::{Context, Dataset, Error, Preprocessor, Result, Transform};

parameters! {
    /// Random Fourier features, sqrt(2 / D) cos(w · x + b) (Rahimi and Recht, 2007), for a kernel
    /// that has a [spectrum](mercer_kernels::Kernel::spectrum): `rbf`, `laplacian`, `exponential` or `matern`.
    #[doc(alias("RBFSampler", "RFF", "random kitchen sinks"))]
    FourierFeatures {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// The number of features, D.
        components: usize = 100 => super::COMPONENTS,
    }
}

preprocessor!(FourierFeatures);

impl FourierFeatures {
    /// Draws the frequencies.
    pub fn fit(&self, dataset: &Dataset<'_>, context: &Context) -> Result<FourierMap> {
        let ((kernel, width), mut rng) = (bind(&self.kernel, self.components, dataset)?, context.rng(0));
        let refusal = || {
            let name = kernel.typetag_name();
            Error::Unsupported(format!(
                "`{name}` has no random Fourier features; use rbf, laplacian, exponential or matern, or a Nystroem map"
            ))
        };
        let spectrum = kernel.spectrum().ok_or_else(refusal)?;
        afford_features(width, self.components, context)?;
        let mut frequencies = Matrix::zeros(width, self.components);
        for feature in 0..self.components {
            let stretch = match spectrum {
                Spectrum::Normal { scale } | Spectrum::Cauchy { scale } => scale,
                Spectrum::Student { scale, freedom } => {
                    scale * (freedom / rng.sample(ChiSquared::new(freedom).map_err(|_| refusal())?)).sqrt()
                }
            };
            for column in 0..width {
                let is_cauchy = matches!(spectrum, Spectrum::Cauchy { .. });
                frequencies[(column, feature)] =
                    stretch * if is_cauchy { (TAU * rng.random::<f64>()).tan() } else { rng.sample(StandardNormal) };
            }
        }
        Ok(FourierMap { frequencies, phases: (0..self.components).map(|_| TAU * rng.random::<f64>()).collect() })
    }
}

/// A fitted [`FourierFeatures`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FourierMap {
    /// A row for each input column, and a column for each feature.
    pub frequencies: Matrix,
    /// Each feature's phase.
    #[serde(with = "mercer_kernels::data::raw")]
    pub phases: Vec<f64>,
}

#[derive(Clone)]
struct Cosine {
    amplitude: f64,
}

impl Formula for Cosine {
    #[inline(always)]
    fn at<T: Real>(&self, angle: T) -> T {
        angle.cos() * self.amplitude
    }
}

impl FourierMap {
    /// Turns rows of products w · x into features.
    fn finish(&self, angles: &mut [f64], compute: &mercer_gram::Compute) {
        for row in angles.chunks_mut(self.phases.len()) {
            row.iter_mut().zip(&self.phases).for_each(|(angle, phase)| *angle += phase);
        }
        map_values(&Cosine { amplitude: (2.0 / self.phases.len() as f64).sqrt() }, compute.arch(), angles);
    }
}

#[typetag::serde(name = "fourier")]
impl Transform for FourierMap {
    fn shapes(&self) -> (Shape, Shape) {
        (Shape::Numbers(self.frequencies.nrows()), Shape::Numbers(self.phases.len()))
    }

    fn apply(&self, data: Data<'_>, context: &Context) -> Result<OwnedData> {
        self.shapes().0.require(data.shape())?;
        afford_features(data.len(), self.phases.len(), context)?;
        let mut features = Design::of_rows(data, &context.compute)?.times(self.frequencies.view())?;
        let work = 20.0 * features.values().len() as f64;
        context.compute.map(work, features.values_mut().chunks_mut(64 * self.phases.len()), |angles| {
            self.finish(angles, &context.compute)
        });
        Ok(OwnedData::F64(features))
    }

    fn apply_row(&self, row: Row<'_>, _: &mut Scratch, out: &mut RowBuf) -> Result<()> {
        row.require_finite(0)?;
        out.start(self.phases.len(), false);
        for (column, value) in row.entries() {
            out.values_mut()
                .iter_mut()
                .zip(self.frequencies.row(column))
                .for_each(|(angle, frequency)| *angle += value * frequency);
        }
        self.finish(out.values_mut(), &Default::default());
        Ok(())
    }

    fn check(&self) -> Result<()> {
        consistent(self.frequencies.ncols() == self.phases.len() && !self.phases.is_empty(), "one phase a frequency")
    }

    fn describe(&self) -> String {
        format!("{} random Fourier features", self.phases.len())
    }
}
