//! Files that are replaced whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::{Error, Result};

/// The longest chain of symbolic links, as in Linux.
const MAX_LINKS: usize = 40;

/// Writes beside its destination, and takes that file's place on [`AtomicFile::commit`]. If it is
/// dropped first, the destination stays as it was.
#[derive(Debug)]
pub struct AtomicFile {
    writer: BufWriter<File>,
    finish: Finish,
    destination: PathBuf,
}

/// How the bytes reach the destination.
#[derive(Debug)]
enum Finish {
    /// A device or a pipe cannot be replaced, and is written directly.
    Direct,
    Rename(TempPath),
    /// Renaming would lose the old file's owner or its other names, so it is overwritten at the end.
    Overwrite(TempPath, File),
}

impl AtomicFile {
    /// Starts a file. An old one's owner, permissions and hard links are kept, and a symbolic link
    /// is written through, even one that leads to no file yet.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::start(path.as_ref()).map_err(|error| cannot_write(path.as_ref(), &error))
    }

    fn start(path: &Path) -> io::Result<Self> {
        let destination = follow_links(path)?;
        let old = fs::metadata(&destination).ok();
        if names_descriptor(&destination) || old.as_ref().is_some_and(|old| !old.is_file()) {
            let stream = File::options().append(true).open(&destination)?;
            return Ok(Self { writer: BufWriter::new(stream), finish: Finish::Direct, destination });
        }
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
        }
        // Opened like any new file, since tempfile's own would be private to its owner.
        let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        let folder = destination.parent().unwrap_or(&destination);
        let (file, temporary) = tempfile::Builder::new().prefix(".mercer-").make_in(folder, create)?.into_parts();
        let finish = match &old {
            Some(old) if !can_stand_in(&file, old) => {
                Finish::Overwrite(temporary, File::options().write(true).open(&destination)?)
            }
            _ => Finish::Rename(temporary),
        };
        old.map(|old| file.set_permissions(old.permissions())).transpose()?;
        Ok(Self { writer: BufWriter::new(file), finish, destination })
    }

    /// Where the unfinished file lies, for a signal handler to remove.
    pub fn temporary_path(&self) -> Option<&Path> {
        match &self.finish {
            Finish::Direct => None,
            Finish::Rename(temporary) | Finish::Overwrite(temporary, _) => Some(temporary),
        }
    }

    /// Puts the finished file in place, once it has reached the disk.
    pub fn commit(self) -> Result<()> {
        let Self { writer, finish, destination } = self;
        let put_in_place = || -> io::Result<()> {
            let mut file = writer.into_inner()?;
            match finish {
                Finish::Direct => Ok(()),
                Finish::Rename(temporary) => {
                    file.sync_all()?;
                    drop(file);
                    Ok(temporary.persist(&destination)?)
                }
                Finish::Overwrite(_temporary, mut old) => {
                    file.rewind()?;
                    let length = io::copy(&mut file, &mut old)?;
                    old.set_len(length)?;
                    old.sync_all()
                }
            }
        };
        put_in_place().map_err(|error| cannot_write(&destination, &error))
    }
}

/// Gives `new` the owner of `old`, and says whether it can then take its place unnoticed.
#[cfg(unix)]
fn can_stand_in(new: &File, old: &Metadata) -> bool {
    use std::os::unix::fs::{MetadataExt, fchown};
    let has_owner = new.metadata().is_ok_and(|new| (new.uid(), new.gid()) == (old.uid(), old.gid()));
    old.nlink() == 1 && (has_owner || fchown(new, Some(old.uid()), Some(old.gid())).is_ok())
}

#[cfg(not(unix))]
fn can_stand_in(_: &File, _: &Metadata) -> bool {
    true
}

/// The absolute path that a write to `path` reaches. Unlike `canonicalize`, it needs no file at
/// the end, and stops at the name of a descriptor.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return Ok(path) };
        let names_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        if !folder.is_dir() || names_folder && !path.is_dir() {
            return Err(io::Error::new(ErrorKind::NotFound, "its folder does not exist"));
        }
        let folder = fs::canonicalize(folder)?;
        path = folder.join(name);
        match fs::read_link(&path) {
            Ok(target) if !names_descriptor(&path) => path = folder.join(target),
            _ => return Ok(path),
        }
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

fn names_descriptor(path: &Path) -> bool {
    ["/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|start| path.starts_with(start))
}

/// Whether a path stands for something that the process has open, which may lead to a file that
/// is not ours to replace or to read from its start.
pub(crate) fn is_open_stream(path: &Path) -> bool {
    follow_links(path).is_ok_and(|path| names_descriptor(&path))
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
