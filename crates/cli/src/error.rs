use std::io;

use mercer_io::{Note, Setting};
use mercer_models::{gram, kernels, solvers};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}{flag}", flag = flag(.0.setting()))]
    File(#[from] mercer_io::Error),

    #[error("{0}{flags}", flags = model_flags(.0))]
    Model(#[from] mercer_models::Error),

    #[error("the output cannot be written: {0}")]
    Output(#[from] io::Error),

    /// What the program itself finds wrong, with the remedy.
    #[error("{0}")]
    Refused(String),
}

/// The flags that would mend an error in fitting, in brackets.
fn model_flags(error: &mercer_models::Error) -> &'static str {
    match error {
        mercer_models::Error::Solver(solvers::Error::TooLarge { .. }) => " (--centers, --memory)",
        mercer_models::Error::Gram(gram::Error::OverBudget { .. }) => " (--memory)",
        _ => "",
    }
}

/// How the command line spells a setting that the library points to, in brackets.
fn flag(setting: Option<Setting>) -> String {
    let flag = match setting {
        Some(Setting::Separator) => "--separator",
        Some(Setting::Header) => "--header",
        Some(Setting::NoHeader) => "--no-header reads it as data",
        Some(Setting::Skip) => "--skip sets how many",
        Some(Setting::Encoding) => "--encoding",
        Some(Setting::Decimal) => "--decimal point or --decimal comma",
        Some(Setting::Dates) => "--dates day-first, month-first or year-first",
        Some(Setting::IndexBase) => "--index-base 0",
        Some(Setting::Target) => "--target COLUMN",
        Some(Setting::Labels) => "--labels FILE, or --target",
        Some(Setting::Text) => "--text COLUMN learns from it, --ignore leaves it out, and --keep makes it a category",
        Some(Setting::Keep) => "--keep keeps it",
        Some(Setting::Categorical) => "--categorical or --ignore",
        Some(Setting::Ignore) => "--ignore",
        Some(Setting::Classification) => "--model svc",
        Some(Setting::Regression) => "--model svr",
        Some(Setting::NoScaling) => "--no-scale",
        Some(Setting::Ties) => "train with --set ties=first, or export with --libsvm-ties",
        _ => return String::new(),
    };
    format!(" ({flag})")
}

/// Notes of the library's, each with its flag.
pub fn with_flags(notes: impl IntoIterator<Item = Note>) -> Vec<String> {
    notes.into_iter().map(|note| note.text + &flag(note.setting)).collect()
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

/// Says an error of its file.
pub trait InFile<T> {
    fn in_file(self, name: &str) -> Result<T>;
}

impl<T, E: Into<mercer_io::Error>> InFile<T> for Result<T, E> {
    fn in_file(self, name: &str) -> Result<T> {
        self.map_err(|error| error.into().in_file(name).into())
    }
}
