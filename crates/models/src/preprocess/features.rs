//! An explicit feature map as a step.

use mercer_gram::Scratch;
use mercer_kernels::{AnyKernel, AnyMap, Data, OwnedData, Row, RowBuf, Sample, Shape};
use serde::{Deserialize, Serialize};

use crate::core::error::consistent;
use crate::core::parameters::assign;
use crate::{Context, Dataset, Error, Parameter, Parameters, Preprocessor, Result, Transform, Value};

/// Replaces each row by its image under a map, so that a primal model can work on it.
#[derive(Debug, Clone)]
pub struct Features {
    /// The map; `None` for that of the kernel.
    map: Option<AnyMap>,
    kernel: Option<AnyKernel>,
}

impl Features {
    /// This map, such as polynomial or Gaussian basis functions.
    pub fn new(map: impl Into<AnyMap>) -> Self {
        Self { map: Some(map.into()), kernel: None }
    }

    /// The map phi with phi(x) · phi(z) = k(x, z), for a kernel that has a finite one.
    pub fn of_kernel(kernel: impl Into<AnyKernel>) -> Self {
        Self { map: None, kernel: Some(kernel.into()) }
    }
}

impl Parameters for Features {
    fn parameters(&self) -> Vec<Parameter> {
        let declare = |kernel| Parameter::new("kernel", "The kernel whose feature map it is.", None, kernel, kernel);
        self.kernel.iter().map(declare).collect()
    }

    fn assign(&mut self, name: &str, value: &Value) -> Result<bool> {
        self.kernel.as_mut().filter(|_| name == "kernel").map_or(Ok(false), |kernel| assign(kernel, name, value))
    }
}

impl Preprocessor for Features {
    fn fit_transform(&self, dataset: &Dataset<'_>, _: Option<&AnyKernel>, _: &Context) -> Result<Box<dyn Transform>> {
        let data = dataset.data();
        super::require_features(data)?;
        let sample = Sample::new(data, dataset.weights());
        let map = match &self.map {
            Some(map) => map.validate().map(|()| map.clone())?,
            None => self.kernel.clone().unwrap_or_default().bind(&sample)?.feature_map(&sample)?,
        };
        Ok(Box::new(Mapping { input: data.shape(), width: map.width(data.shape())?, map }))
    }

    fn kernel(&self) -> Option<&AnyKernel> {
        self.kernel.as_ref()
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct Mapping {
    map: AnyMap,
    input: Shape,
    width: usize,
}

#[typetag::serde(name = "features")]
impl Transform for Mapping {
    fn shapes(&self) -> (Shape, Shape) {
        (self.input, Shape::Numbers(self.width))
    }

    fn apply(&self, data: Data<'_>, context: &Context) -> Result<OwnedData> {
        if data.is_dense() {
            super::afford_features(data.len(), self.width, context)?;
        }
        self.map.transform(data).map_err(Error::from)
    }

    fn apply_row(&self, row: Row<'_>, scratch: &mut Scratch, out: &mut RowBuf) -> Result<()> {
        row.require_finite(0)?;
        self.map.apply(row, out, &mut scratch.spare);
        Ok(())
    }

    fn check(&self) -> Result<()> {
        consistent(self.map.width(self.input)? == self.width, "a feature map has its own width")
    }

    fn describe(&self) -> String {
        format!("{} features by {}", self.width, self.map.typetag_name())
    }
}
