use mercer_models::{gram, kernels};

use crate::{Setting, table};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file could not be read or written. Lines and columns count from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{file}: {error}")]
    InFile { file: String, error: Box<Self> },

    #[error("{error}")]
    Advised { error: Box<Self>, setting: Setting },

    #[error(transparent)]
    Io(#[from] std::io::Error),

    #[error(transparent)]
    Table(#[from] table::Error),

    #[error(transparent)]
    Model(#[from] mercer_models::Error),

    #[error("line {line}{}: {problem}", column.map_or(String::new(), |column| format!(", column {column}")))]
    Syntax { line: u64, column: Option<usize>, problem: String },

    #[error("{0}")]
    Format(String),

    #[error("this is not a Mercer model; give a file that Mercer saved, or convert LIBSVM's with `mercer import`")]
    NotAModel,

    #[error("the model has format version {0}, which this Mercer cannot read; use a newer Mercer")]
    Newer(u32),

    #[error("the model is cut short, at {found} of {expected} bytes; copy or save it again")]
    Truncated { found: u64, expected: u64 },

    #[error("the model was altered after it was saved; copy or save it again")]
    Altered,

    #[error("the model cannot be loaded: {0}")]
    Unloadable(String),

    #[error("the LIBSVM format cannot express this model: {0}")]
    Inexpressible(String),
}

impl Error {
    /// The same error, said of a file, unless it already names one.
    pub fn in_file(self, file: impl std::fmt::Display) -> Self {
        match self {
            Self::InFile { .. } => self,
            error => Self::InFile { file: file.to_string(), error: Box::new(error) },
        }
    }

    /// The error without the name of its file.
    pub fn kind(&self) -> &Self {
        if let Self::InFile { error, .. } | Self::Advised { error, .. } = self { error.kind() } else { self }
    }

    /// The option that would mend it, if there is one.
    pub fn setting(&self) -> Option<Setting> {
        match self {
            Self::InFile { error, .. } => error.setting(),
            Self::Advised { setting, .. } => Some(*setting),
            Self::Table(error) => error.setting(),
            _ => None,
        }
    }

    pub(crate) fn advising(self, setting: Setting) -> Self {
        Self::Advised { error: Box::new(self), setting }
    }

    pub(crate) fn on_line(line: u64, problem: impl Into<String>) -> Self {
        Self::Syntax { line, column: None, problem: problem.into() }
    }
}

impl From<kernels::Error> for Error {
    fn from(error: kernels::Error) -> Self {
        Self::Model(error.into())
    }
}

impl From<gram::Error> for Error {
    fn from(error: gram::Error) -> Self {
        Self::Model(error.into())
    }
}
