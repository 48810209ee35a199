//! The Nystroem feature map.

use faer::{Mat, MatRef};
use mercer_gram::{Basis, Expansion, Scratch};
use mercer_kernels::{AnyKernel, Data, Matrix, OwnedData, Row, RowBuf, Shape};
use mercer_solvers::dense::{eigenpairs, product};
use serde::{Deserialize, Serialize};

use super::preprocessor;
use crate::core::error::consistent;
use crate::toolkit::centers::Landmarks;
use crate::toolkit::coordinates::Coordinates;
use crate::toolkit::parameters;
use crate::{Centers, Context, Dataset, Preprocessor, Result, Transform};

parameters! {
    /// Features whose dot products approximate any positive semi-definite kernel, and equal it
    /// wherever one row is a center: K ≈ K_nm K_mm⁻¹ K_mn (Williams and Seeger, 2001).
    #[doc(alias("Nyström", "Nystrom", "landmarks"))]
    Nystroem {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// The centers, one for each feature. The default is 100 uniform ones.
        centers: Centers = Centers::Uniform(100),
    }
}

impl Nystroem {
    /// Chooses the centers.
    pub fn fit(&self, dataset: &Dataset<'_>, context: &Context) -> Result<NystroemMap> {
        self.fit_padded(true, dataset, context)
    }

    /// A center that depends on the others adds no feature, or one of zeros if `is_padded`.
    pub(crate) fn fit_padded(&self, is_padded: bool, dataset: &Dataset<'_>, context: &Context) -> Result<NystroemMap> {
        let landmarks = Landmarks::choose(&self.kernel, &self.centers, dataset, context)?;
        let count = landmarks.basis.len();
        let scale = landmarks.gram.norm_max().sqrt();
        if let Some(explicit @ Coordinates::Explicit { dual: Some(dual), .. }) =
            &Coordinates::explicit(&landmarks, 0, false, context)?
        {
            let width = if is_padded { count } else { dual.ncols() };
            let expansion = explicit.expansion(landmarks.basis, Mat::identity(dual.ncols(), width).as_ref(), scale)?;
            return Ok(NystroemMap { expansion, rows: landmarks.rows });
        }
        let whitener = context.solving((count as f64).powi(3), |resources| landmarks.whitener(1e-12, resources.par))?;
        // In the order of their pivots the centers' coefficients are a triangle, which halves the work.
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_cached_key(|&center| whitener.row(center).iter().take_while(|&&value| value == 0.0).count());
        let width = if is_padded { count } else { whitener.ncols() };
        let padded =
            Matrix::from_fn(count, width, |i, j| if j < whitener.ncols() { whitener[(order[i], j)] } else { 0.0 });
        let expansion = Expansion::new(landmarks.basis.select(&order)?, padded, scale)?;
        Ok(NystroemMap {
            expansion,
            rows: order.iter().filter_map(|&center| landmarks.rows.get(center).copied()).collect(),
        })
    }
}

preprocessor!(Nystroem);

/// A fitted [`Nystroem`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NystroemMap {
    /// The centers, and the matrix that turns kernel values against them into features.
    pub expansion: Expansion,
    /// Which training rows the centers are; none if they were given.
    pub rows: Vec<usize>,
}

impl NystroemMap {
    /// The map k(x, centers) K^(-1/2), where `gram` is the centers' own matrix K. These are
    /// scikit-learn's features: a rotation of those of [`Nystroem::fit`], which takes less time.
    pub fn symmetric(basis: Basis, gram: MatRef<'_, f64>, context: &Context) -> Result<Self> {
        let count = basis.len();
        consistent(count > 0 && gram.shape() == (count, count), "one kernel value a pair of centers")?;
        context.compute.afford(
            48.0 * (count as f64).powi(2),
            || format!("a map on {count} centers"),
            "use fewer centers",
        )?;
        let (values, vectors) = eigenpairs(gram)?;
        // A direction whose eigenvalue is lost in rounding would add only noise.
        let least = 1e-14 * values[0].abs().max(values[count - 1].abs());
        let factors: Vec<f64> =
            values.iter().map(|value| if value.abs() > least { value.abs().sqrt() / value } else { 0.0 }).collect();
        let scaled = Mat::from_fn(count, count, |i, j| vectors[(i, j)] * factors[j]);
        let root = context
            .solving((count as f64).powi(3), |resources| product(scaled.as_ref(), vectors.transpose(), resources.par));
        Ok(Self { expansion: Expansion::new(basis, root.as_ref().into(), gram.norm_max().sqrt())?, rows: Vec::new() })
    }
}

#[typetag::serde(name = "nystroem")]
impl Transform for NystroemMap {
    fn shapes(&self) -> (Shape, Shape) {
        (self.expansion.basis().shape(), Shape::Numbers(self.expansion.outputs()))
    }

    fn apply(&self, data: Data<'_>, context: &Context) -> Result<OwnedData> {
        super::afford_features(data.len(), self.expansion.outputs(), context)?;
        Ok(OwnedData::F64(self.expansion.evaluate(data, &context.compute)?))
    }

    fn apply_row(&self, row: Row<'_>, scratch: &mut Scratch, out: &mut RowBuf) -> Result<()> {
        Ok(self.expansion.evaluate_row(row, scratch, |features| out.fill(features.iter().copied()))?)
    }

    fn widen(&mut self, width: usize) -> Result<()> {
        Ok(self.expansion.widen(width)?)
    }

    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn describe(&self) -> String {
        let kernel = self.expansion.basis().kernel().map_or("a precomputed kernel".into(), ToString::to_string);
        format!("{} Nystroem features of {kernel}", self.expansion.outputs())
    }
}
