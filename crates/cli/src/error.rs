use std::io;

use mercer_io::table;
use mercer_models::{gram, kernels};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] mercer_io::Error),

    #[error(transparent)]
    Model(#[from] mercer_models::Error),

    #[error("the output cannot be written: {0}")]
    Output(#[from] io::Error),

    /// What the program itself finds wrong, with the remedy.
    #[error("{0}")]
    Refused(String),
}

/// Fails with a message.
pub fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Refused(message.into()))
}

impl Error {
    /// Whether the reader of the output has had enough, as `head` does.
    pub fn is_closed_pipe(&self) -> bool {
        let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
        match self {
            Self::Output(error) => is_closed(error),
            Self::File(error) => matches!(error.kind(), mercer_io::Error::Io(error) if is_closed(error)),
            _ => false,
        }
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

/// Says a table's error of its file.
pub trait InFile<T> {
    fn in_file(self, name: &str) -> Result<T>;
}

impl<T> InFile<T> for Result<T, table::Error> {
    fn in_file(self, name: &str) -> Result<T> {
        self.map_err(|error| mercer_io::Error::from(error).in_file(name).into())
    }
}
