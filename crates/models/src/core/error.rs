use mercer_kernels::{AnyKernel, Data};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be fitted or used. Rows count from 0.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Kernel(#[from] mercer_kernels::Error),

    #[error(transparent)]
    Gram(mercer_gram::Error),

    #[error(transparent)]
    Solver(mercer_solvers::Error),

    #[error("`{name}` must be {expected}, not {found}")]
    BadParameter { name: String, expected: String, found: String },

    #[error("`{owner}` has no parameter `{name}`; it takes {valid}")]
    UnknownParameter { owner: String, name: String, valid: String },

    #[error("unknown {kind} `{name}`; choose from {valid}")]
    Unknown { kind: &'static str, name: String, valid: String },

    #[error("there are {rows} rows but {found} {what}; give one for each row")]
    Length { what: &'static str, found: usize, rows: usize },

    #[error("the weight of row {row} is {value}; weights must be finite and not negative")]
    BadWeight { row: usize, value: f64 },

    #[error("every weight is zero; give some rows a positive weight")]
    NoWeight,

    #[error("the target of row {row} is {value}; remove the row or fill in a finite number")]
    BadTarget { row: usize, value: f64 },

    #[error("this model needs {0} as its target")]
    WrongTarget(&'static str),

    #[error("the training rows have only one class, `{0}`; give rows of two classes, or use a one-class model")]
    OneClass(String),

    #[error(
        "the target has {classes} distinct values in {rows} rows, too many to be classes; \
         if it is a quantity, use a regression model such as svr or ridge"
    )]
    TooManyClasses { classes: usize, rows: usize },

    #[error(
        "no hard margin separates `{0}` from `{1}` under this kernel; give C a finite value or use \
         a more flexible kernel"
    )]
    Inseparable(String, String),

    #[error("nu = {nu} is infeasible for the classes `{}` and `{}`; use at most {most:.4}", .pair.0, .pair.1)]
    InfeasibleNu { nu: f64, most: f64, pair: (String, String) },

    #[error(
        "at nu = {nu} the classes `{}` and `{}` overlap so much that no margin is left; raise nu \
         or use a more flexible kernel", .pair.0, .pair.1
    )]
    NoMargin { nu: f64, pair: (String, String) },

    #[error("cannot calibrate probabilities: class `{0}` has one row, so none can be held out; give it more rows")]
    TooFewToCalibrate(String),

    #[error("this model has no probabilities; train a classifier with them turned on")]
    NoProbabilities,

    #[error("the rows fall into only {found} clusters that differ under this kernel, not {wanted}; lower `clusters`")]
    TooFewClusters { wanted: usize, found: usize },

    #[error("the rows do not differ under this kernel, so there is no component; give more varied rows")]
    NoComponents,

    #[error("{model} needs a positive semi-definite kernel, which `{kernel}` is not; choose another, such as rbf")]
    Indefinite { model: &'static str, kernel: String },

    #[error("with a noise of {noise:e} the covariance is not positive definite; raise `alpha`")]
    SingularCovariance { noise: f64 },

    #[error("{0}")]
    Unsupported(String),

    #[error("the model is inconsistent: {0}")]
    Inconsistent(&'static str),

    #[error("cancelled")]
    Cancelled,
}

// Each fault has one variant, whichever layer met it.
impl From<mercer_gram::Error> for Error {
    fn from(error: mercer_gram::Error) -> Self {
        match error {
            mercer_gram::Error::Kernel(error) => Self::Kernel(error),
            mercer_gram::Error::Cancelled => Self::Cancelled,
            error => Self::Gram(error),
        }
    }
}

impl From<mercer_solvers::Error> for Error {
    fn from(error: mercer_solvers::Error) -> Self {
        match error {
            mercer_solvers::Error::Cancelled => Self::Cancelled,
            mercer_solvers::Error::Matrix(error) => match error.downcast::<mercer_gram::Error>() {
                Ok(error) => (*error).into(),
                Err(error) => error.downcast::<Self>().map_or_else(|error| Self::Solver(error.into()), |error| *error),
            },
            error => Self::Solver(error),
        }
    }
}

/// An error unless a parameter is `valid`. Write the condition so that NaN fails it.
pub fn require(valid: bool, name: &str, expected: &str, found: impl std::fmt::Display) -> Result<()> {
    if valid {
        return Ok(());
    }
    Err(Error::BadParameter { name: name.into(), expected: expected.into(), found: found.to_string() })
}

pub(crate) fn require_non_negative(name: &str, value: f64) -> Result<()> {
    require(value >= 0.0 && value.is_finite(), name, "a number from 0 up", value)
}

/// An error if `kernel` is used on these data and is marked indefinite.
pub(crate) fn require_psd(model: &'static str, kernel: &AnyKernel, data: Data<'_>) -> Result<()> {
    if matches!(data, Data::Precomputed(_)) || kernel.validate().map(|()| kernel.is_psd())? {
        return Ok(());
    }
    Err(Error::Indefinite { model, kernel: kernel.to_string() })
}

/// An error unless a loaded model's parts fit together.
pub(crate) fn consistent(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Inconsistent(otherwise)) }
}
