//! Files that are replaced whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::{Error, Result};

/// Writes beside its destination, and takes that file's place on [`AtomicFile::commit`]. If it is
/// dropped first, the destination stays as it was.
#[derive(Debug)]
pub struct AtomicFile {
    writer: BufWriter<File>,
    /// `None` for a device or a pipe, which cannot be replaced and is written directly.
    temporary: Option<TempPath>,
    destination: PathBuf,
}

impl AtomicFile {
    /// Starts a file. An old one's permissions are kept, and a symbolic link is followed.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::start(path.as_ref()).map_err(|error| cannot_write(path.as_ref(), &error))
    }

    fn start(path: &Path) -> io::Result<Self> {
        let old = fs::metadata(path).ok();
        if is_open_stream(path) || old.as_ref().is_some_and(|old| !old.is_file()) {
            let stream = File::options().append(true).open(path)?;
            return Ok(Self { writer: BufWriter::new(stream), temporary: None, destination: path.into() });
        }
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
        }
        let destination = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = destination.parent().filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| io::Error::new(ErrorKind::NotFound, "its folder does not exist"))?;
        // Opened like any new file, since tempfile's own would be private to its owner.
        let (file, temporary) =
            tempfile::Builder::new().prefix(".mercer-").make_in(folder, |path| File::create_new(path))?.into_parts();
        old.map(|old| file.set_permissions(old.permissions())).transpose()?;
        Ok(Self { writer: BufWriter::new(file), temporary: Some(temporary), destination })
    }

    /// Where the unfinished file lies, for a signal handler to remove.
    pub fn temporary_path(&self) -> Option<&Path> {
        self.temporary.as_deref()
    }

    /// Puts the finished file in place, once it has reached the disk.
    pub fn commit(self) -> Result<()> {
        let Self { writer, temporary, destination } = self;
        let finish = || -> io::Result<()> {
            let file = writer.into_inner()?;
            let Some(temporary) = temporary else { return Ok(()) };
            file.sync_all()?;
            drop(file);
            Ok(temporary.persist(&destination)?)
        };
        finish().map_err(|error| cannot_write(&destination, &error))
    }
}

/// Whether a path stands for something that the process has open, which may lead to a file that
/// is not ours to replace or to read from its start.
pub(crate) fn is_open_stream(path: &Path) -> bool {
    ["/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|start| path.starts_with(start))
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::Io(io::Error::new(error.kind(), format!("cannot be written: {error}"))).in_file(path.display())
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
