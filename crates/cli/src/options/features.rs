//! The value of `--features`, which becomes a step of a pipeline.

use std::str::FromStr;

use mercer_models::Pipeline;
use mercer_models::kernels::{AnyKernel, AnyMap};
use mercer_models::preprocess::{Features, FourierFeatures, Nystroem, TensorSketch};

const DEFAULT_WIDTH: usize = 500;

/// A feature map: one that is written out, or one that stands for the kernel.
#[derive(Debug, Clone)]
pub enum FeatureStep {
    Map(AnyMap),
    Exact,
    Nystroem(usize),
    Fourier(usize),
    Sketch(usize),
}

impl FromStr for FeatureStep {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, rest) = text.split_once('(').unwrap_or((text, ")"));
        let step = match name.trim() {
            "exact" if name == text => return Ok(Self::Exact),
            "nystroem" => Self::Nystroem,
            "fourier" => Self::Fourier,
            "sketch" => Self::Sketch,
            _ => {
                let others = "or give exact, nystroem(N), fourier(N) or sketch(N)";
                return text.parse().map(Self::Map).map_err(|error| format!("{error}; {others}"));
            }
        };
        let width = match rest.trim().strip_suffix(')').map(str::trim) {
            Some("") => Some(DEFAULT_WIDTH),
            width => width.and_then(|width| width.parse().ok()).filter(|&width| width > 0),
        };
        width.map(step).ok_or_else(|| format!("give the number of features, as in {}({DEFAULT_WIDTH})", name.trim()))
    }
}

impl FeatureStep {
    /// Whether `--kernel` is the step's, and not the model's.
    pub fn takes_kernel(&self) -> bool {
        !matches!(self, Self::Map(_))
    }

    /// The pipeline with this step last. Without a kernel, the step has its own default.
    pub fn add_to(&self, pipeline: Pipeline, kernel: Option<AnyKernel>) -> Pipeline {
        let polynomial = || TensorSketch::default().kernel;
        match *self {
            Self::Map(ref map) => pipeline.step(Features::new(map.clone())),
            Self::Exact => pipeline.step(Features::of_kernel(kernel.unwrap_or_else(polynomial))),
            Self::Nystroem(width) => {
                pipeline.step(Nystroem::default().kernel(kernel.unwrap_or_default()).centers(width))
            }
            Self::Fourier(width) => {
                pipeline.step(FourierFeatures::default().kernel(kernel.unwrap_or_default()).components(width))
            }
            Self::Sketch(width) => {
                pipeline.step(TensorSketch::default().kernel(kernel.unwrap_or_else(polynomial)).components(width))
            }
        }
    }
}
