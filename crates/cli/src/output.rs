//! Where results go: standard output, or a file that is replaced whole.

use std::borrow::Cow;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use mercer_io::{AtomicFile, Input, printable};
use mercer_models::Model;
use same_file::Handle;

use crate::console;
use crate::error::{Result, refuse};
use crate::figure::{Figure, Format};

/// The temporary files that a signal must remove.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every unfinished file. No new one can be started while the result is held.
pub fn remove_unfinished() -> impl Sized {
    let mut paths = unfinished();
    paths.drain(..).for_each(|path| _ = std::fs::remove_file(path));
    paths
}

/// Whether a path is a pipe, a terminal or the like.
fn is_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

/// Whether a path is another name for standard output, such as a link to `/dev/stdout`.
#[cfg(unix)]
fn is_standard_output(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let both = path.metadata().ok().zip(Handle::stdout().ok());
    both.is_some_and(|(file, stdout)| (file.dev(), file.ino()) == (stdout.dev(), stdout.ino()))
}

#[cfg(not(unix))]
fn is_standard_output(_: &Path) -> bool {
    false
}

/// A place for a result. Make it before the work, so that a bad path costs no time.
#[derive(Debug)]
pub struct Destination {
    path: Option<PathBuf>,
}

impl Destination {
    /// Standard output.
    pub const STANDARD: Self = Self { path: None };

    /// The file at `path`, or standard output for `None` or `-`. It must be writable and must not
    /// be one of `inputs` under any name.
    pub fn new<'a>(path: Option<&Path>, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let Some(path) = path.filter(|path| !["-", "/dev/stdout"].map(Path::new).contains(path)) else {
            return Ok(Self::STANDARD);
        };
        // Opening a pipe to compare it would block, or end its stream.
        let handle = |path: &Path| match path == Path::new("-") {
            true => Handle::stdin().ok(),
            false => path.is_file().then(|| Handle::from_path(path).ok())?,
        };
        if let Some(output) = handle(path)
            && inputs.into_iter().any(|input| handle(input).as_ref() == Some(&output))
        {
            return refuse(format!("{} is also an input, which would be lost; choose another output", path.display()));
        }
        if is_standard_output(path) {
            return Ok(Self::STANDARD);
        }
        let destination = Self { path: Some(path.into()) };
        if !is_device(path) {
            destination.open()?;
        }
        Ok(destination)
    }

    fn open(&self) -> Result<Output> {
        let Some(path) = &self.path else { return Ok(Output::Standard(BufWriter::new(io::stdout()))) };
        // Opening a pipe waits for its reader, which must not hold up a signal.
        if is_device(path) {
            return Ok(Output::File(AtomicFile::create(path)?));
        }
        let mut paths = unfinished();
        let file = AtomicFile::create(path)?;
        paths.extend(file.temporary_path().map(Path::to_path_buf));
        Ok(Output::File(file))
    }

    fn is_terminal(&self) -> bool {
        self.path.is_none() && io::stdout().is_terminal()
    }

    /// A user's text as it may be written here.
    pub fn safe<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.is_terminal() { printable(text) } else { text.into() }
    }

    /// Lends the stream to `write`. A file takes its place only if that succeeds.
    pub fn write(&self, write: impl FnOnce(&mut Output) -> Result<()>) -> Result<()> {
        console::clear_progress();
        let mut output = self.open()?;
        write(&mut output)?;
        match output {
            Output::Standard(mut stream) => Ok(stream.flush()?),
            Output::File(file) => {
                // A signal waits until the file is in place.
                let _no_clean_up = file.temporary_path().map(|_| unfinished());
                Ok(file.commit()?)
            }
        }
    }

    /// Saves a model, and says whether standard output is still free for a report.
    pub fn save(&self, model: &dyn Model, input: &Input) -> Result<bool> {
        if self.is_terminal() {
            return refuse("a model is not text; give -o a file, or redirect the output");
        }
        let bytes = mercer_io::to_bytes(model, input)?;
        self.write(|out| Ok(out.write_all(&bytes)?)).map(|()| self.path.is_some())
    }
}

/// A file for a figure, in the format that its name asks for.
#[derive(Debug)]
pub struct Picture(Destination, Format);

impl Picture {
    /// Like [`Destination::new`].
    pub fn new<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        match Format::of(path) {
            Some(format) => Ok(Self(Destination::new(Some(path), inputs)?, format)),
            None => refuse(format!("{} names no kind of picture; end it in .svg or .png", path.display())),
        }
    }

    pub fn save(&self, figure: &Figure) -> Result<()> {
        let bytes = figure.draw(self.1)?;
        self.0.write(|out| Ok(out.write_all(&bytes)?))
    }
}

/// An open [`Destination`].
#[derive(Debug)]
pub enum Output {
    Standard(BufWriter<Stdout>),
    File(AtomicFile),
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Standard(stream) => stream.write(bytes),
            Self::File(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Standard(stream) => stream.flush(),
            Self::File(file) => file.flush(),
        }
    }
}
