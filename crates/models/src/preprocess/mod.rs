//! Steps for a [`Pipeline`](crate::Pipeline).

mod features;
mod fourier;
mod impute;
mod nystroem;
mod scale;
mod sketch;

pub use features::Features;
pub use fourier::{FourierFeatures, FourierMap};
pub use impute::{Imputation, Impute};
pub use nystroem::{Nystroem, NystroemMap};
pub use scale::{Scaling, Standardize};
pub use sketch::{SketchMap, TensorSketch};

pub use crate::core::ColumnScale;

use mercer_kernels::{AnyKernel, Data, Sample};

use crate::{Bounds, Context, Dataset, Error, Result};

/// Implements [`Preprocessor`](crate::Preprocessor) for a step that has a `kernel` and a typed `fit`.
macro_rules! preprocessor {
    ($type:ident) => {
        impl Preprocessor for $type {
            fn fit_transform(
                &self,
                dataset: &Dataset<'_>,
                _: Option<&AnyKernel>,
                context: &Context,
            ) -> Result<Box<dyn Transform>> {
                Ok(Box::new(self.fit(dataset, context)?))
            }

            fn kernel(&self) -> Option<&AnyKernel> {
                Some(&self.kernel)
            }
        }
    };
}

use preprocessor;

const COMPONENTS: Bounds = Bounds::new(1.0, (1 << 22) as f64, "from 1 to 4,194,304");

/// For a random map of `components` features: the bound kernel, and the number of input columns.
fn bind(kernel: &AnyKernel, components: usize, dataset: &Dataset<'_>) -> Result<(AnyKernel, usize)> {
    COMPONENTS.require("components", &components)?;
    require_features(dataset.data())?;
    Ok((kernel.bind(&Sample::new(dataset.data(), dataset.weights()))?, dataset.data().shape().width()?))
}

/// An error unless the rows are finite features, and not a precomputed matrix.
fn require_features(data: Data<'_>) -> Result<()> {
    if let Data::Precomputed(_) = data {
        return Err(Error::Unsupported("this feature map needs the rows themselves, not a precomputed matrix".into()));
    }
    Ok(data.require_finite()?)
}

fn afford_features(rows: usize, width: usize, context: &Context) -> Result<()> {
    let remedy = "use fewer features, or `centers` on a ridge or logistic model, which stores none";
    Ok(context.compute.afford(
        8.0 * rows as f64 * width as f64,
        || format!("{width} features for each of {rows} rows"),
        remedy,
    )?)
}
