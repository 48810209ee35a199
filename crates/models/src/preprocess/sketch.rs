//! The tensor sketch.

use std::sync::{Arc, OnceLock};

use mercer_gram::Scratch;
use mercer_kernels::catalogue::Polynomial;
use mercer_kernels::{AnyKernel, Auto, Data, Matrix, OwnedData, Row, RowBuf, Shape, polynomial};
use rand::RngExt;
use rustfft::num_complex::Complex;
use rustfft::{Fft, FftPlanner};
use serde::{Deserialize, Serialize};

use super::{afford_features, bind, preprocessor, require_features};
use crate::core::error::consistent;
use crate::toolkit::parameters;
use crate::{Context, Dataset, Error, Preprocessor, Result, Transform};

parameters! {
    /// The tensor sketch of a polynomial kernel (Pham and Pagh, 2013): the circular convolution of
    /// `degree` count sketches of a row.
    #[doc(alias = "PolynomialCountSketch")]
    TensorSketch {
        /// A polynomial kernel whose coef0 is not negative. The default has degree 2.
        kernel: AnyKernel = polynomial(2, Auto(None), 1.0),
        /// The number of features.
        components: usize = 100 => super::COMPONENTS,
    }
}

preprocessor!(TensorSketch);

impl TensorSketch {
    /// Draws the hash functions.
    pub fn fit(&self, dataset: &Dataset<'_>, context: &Context) -> Result<SketchMap> {
        let ((kernel, width), mut rng) = (bind(&self.kernel, self.components, dataset)?, context.rng(0));
        let Some(&Polynomial { degree, gamma, coef0 }) =
            kernel.downcast::<Polynomial>().filter(|own| own.coef0 >= 0.0 && own.degree > 0)
        else {
            return Err(Error::Unsupported(format!(
                "a tensor sketch needs a polynomial kernel of degree 1 or more with coef0 >= 0, not `{kernel}`"
            )));
        };
        afford_features(width + 1, 2 * degree as usize, context)?;
        // The constant is one more column, which always holds 1.
        let size = |column: usize| if column < width { gamma.get() } else { coef0 }.sqrt();
        let weights =
            Matrix::from_fn(
                degree as usize,
                width + 1,
                |_, column| if rng.random() { size(column) } else { -size(column) },
            );
        let buckets = weights.values().iter().map(|_| rng.random_range(0..self.components as u32)).collect();
        SketchMap::new(weights, buckets, self.components)
    }
}

/// A fitted [`TensorSketch`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SketchMap {
    /// For each count sketch, each column's signed weight and its bucket.
    weights: Matrix,
    #[serde(with = "mercer_kernels::data::raw")]
    buckets: Vec<u32>,
    components: usize,
    #[serde(skip)]
    transforms: Transforms,
}

/// The forward and the inverse Fourier transform, planned on first use.
#[derive(Clone, Default)]
struct Transforms(OnceLock<[Arc<dyn Fft<f64>>; 2]>);

impl std::fmt::Debug for Transforms {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Transforms")
    }
}

impl SketchMap {
    /// The sketch with given hash functions. `weights` and `buckets` have a row for each count
    /// sketch, with an entry for each input column and a last one for the constant.
    pub fn new(weights: Matrix, buckets: Vec<u32>, components: usize) -> Result<Self> {
        let map = Self { weights, buckets, components, transforms: Transforms::default() };
        map.check().map(|()| map)
    }

    fn write(&self, row: Row<'_>, memory: &mut RowBuf, out: &mut [f64]) {
        let len = self.components;
        let [forward, inverse] = self
            .transforms
            .0
            .get_or_init(|| [FftPlanner::new().plan_fft_forward(len), FftPlanner::new().plan_fft_inverse(len)]);
        memory.start(2 * (2 * len + forward.get_inplace_scratch_len().max(inverse.get_inplace_scratch_len())), false);
        let (product, rest) = bytemuck::cast_slice_mut::<f64, Complex<f64>>(memory.values_mut()).split_at_mut(len);
        let (sketch, scratch) = rest.split_at_mut(len);
        product.fill(Complex::from(1.0 / len as f64));
        for (weights, buckets) in self.weights.iter_rows().zip(self.buckets.chunks(self.weights.ncols())) {
            sketch.fill(Complex::ZERO);
            row.entries()
                .chain([(row.width(), 1.0)])
                .for_each(|(column, value)| sketch[buckets[column] as usize].re += weights[column] * value);
            forward.process_with_scratch(sketch, scratch);
            product.iter_mut().zip(&*sketch).for_each(|(product, value)| *product *= value);
        }
        inverse.process_with_scratch(product, scratch);
        out.iter_mut().zip(product).for_each(|(out, value)| *out = value.re);
    }
}

#[typetag::serde(name = "tensor-sketch")]
impl Transform for SketchMap {
    fn shapes(&self) -> (Shape, Shape) {
        (Shape::Numbers(self.weights.ncols() - 1), Shape::Numbers(self.components))
    }

    fn apply(&self, data: Data<'_>, context: &Context) -> Result<OwnedData> {
        self.shapes().0.require(data.shape())?;
        require_features(data).and(afford_features(data.len(), self.components, context))?;
        let (mut features, len) = (Matrix::zeros(data.len(), self.components), self.components);
        let work = 200.0 * features.values().len() as f64;
        context.compute.try_map(
            work,
            (0..).step_by(64).zip(features.values_mut().chunks_mut(64 * len)),
            |(first, outputs)| {
                let (mut buffer, mut memory) = (RowBuf::default(), RowBuf::default());
                (first..)
                    .zip(outputs.chunks_mut(len))
                    .for_each(|(row, out)| self.write(data.row(row, &mut buffer), &mut memory, out));
                Ok::<_, Error>(())
            },
        )?;
        Ok(OwnedData::F64(features))
    }

    fn apply_row(&self, row: Row<'_>, scratch: &mut Scratch, out: &mut RowBuf) -> Result<()> {
        row.require_finite(0)?;
        out.start(self.components, false);
        scratch.spare.with(|memory, _| self.write(row, memory, out.values_mut()));
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let fits = self.buckets.len() == self.weights.values().len()
            && self.buckets.iter().all(|&bucket| (bucket as usize) < self.components);
        consistent(fits && !self.buckets.is_empty() && self.components <= 1 << 22, "one bucket a weight")
    }

    fn describe(&self) -> String {
        format!("a tensor sketch of {} features", self.components)
    }
}
