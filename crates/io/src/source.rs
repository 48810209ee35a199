//! Where data come from.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::atomic::is_open_stream;
use crate::{Error, Result};

/// A data file that can be read any number of times, gzipped or not.
#[derive(Debug, Clone)]
pub struct Source {
    name: String,
    place: Place,
    encoding: Option<&'static Encoding>,
}

#[derive(Debug, Clone)]
enum Place {
    File(PathBuf),
    Memory(Arc<[u8]>),
}

impl Source {
    /// The file at `path`, or standard input for `-`. What cannot be read twice, such as a pipe,
    /// is held in memory, and is refused past `memory` bytes.
    pub fn open(path: impl AsRef<Path>, memory: usize) -> Result<Self> {
        let path = path.as_ref();
        let is_standard = path == Path::new("-");
        let name = if is_standard { "standard input".into() } else { path.display().to_string() };
        let hold = |stream: &mut dyn Read| {
            let mut bytes = Vec::new();
            if stream.take((memory as u64).saturating_add(1)).read_to_end(&mut bytes)? > memory {
                return Err(Error::Format("the stream is larger than the memory budget; save it as a file".into()));
            }
            Ok(Place::Memory(bytes.into()))
        };
        let open = || {
            let mut file = File::open(path)?;

            if file.metadata()?.is_file() && !is_open_stream(path) {
                Ok(Place::File(path.into()))
            } else {
                hold(&mut file)
            }
        };
        let place = if is_standard { hold(&mut io::stdin().lock()) } else { open() };
        Ok(Self { place: place.map_err(|error| error.in_file(&name))?, name, encoding: None })
    }

    /// A file's contents, with a name for messages.
    pub fn from_bytes(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        Self { name: name.into(), place: Place::Memory(bytes.as_ref().into()), encoding: None }
    }

    /// Reads text in this encoding, such as `windows-1252`. The default is UTF-8, or UTF-16 after
    /// a byte-order mark.
    pub fn encoding(mut self, label: &str) -> Result<Self> {
        let unknown =
            || Error::Format(format!("unknown encoding `{label}`; give one such as windows-1252 or shift_jis"));
        let encoding = Encoding::for_label(label.as_bytes()).ok_or_else(unknown)?;
        // The decoder would replace bad bytes, where the readers refuse them.
        self.encoding = Some(encoding).filter(|&encoding| encoding != encoding_rs::UTF_8);
        Ok(self)
    }

    /// Its name in messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its text goes through a decoder that was named.
    pub(crate) fn is_decoded(&self) -> bool {
        self.encoding.is_some()
    }

    /// Runs `read`, and adds this file's name to its error.
    pub(crate) fn naming<R>(&self, read: impl FnOnce() -> Result<R>) -> Result<R> {
        read().map_err(|error| error.in_file(&self.name))
    }

    /// The contents from the start, unpacked.
    pub(crate) fn bytes(&self) -> io::Result<Box<dyn Read + Send>> {
        let mut stored: Box<dyn BufRead + Send> = match &self.place {
            Place::File(path) => Box::new(BufReader::new(File::open(path)?)),
            Place::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
        };
        if !stored.fill_buf()?.starts_with(b"\x1f\x8b") {
            return Ok(Box::new(stored));
        }
        #[cfg(feature = "gzip")]
        return Ok(Box::new(Unpacked(flate2::bufread::MultiGzDecoder::new(stored))));
        #[cfg(not(feature = "gzip"))]
        Err(io::Error::other("this is compressed by gzip; unpack it, or build mercer-io with its feature `gzip`"))
    }

    /// The contents as text that is meant to be UTF-8.
    pub(crate) fn text(&self) -> io::Result<BufReader<Lines>> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(self.encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
        let lines = Lines { inner: Box::new(decoder.build(self.bytes()?)), last: b'\n' };
        Ok(BufReader::with_capacity(1 << 16, lines))
    }
}

/// A gzip stream whose errors say what they are about.
#[cfg(feature = "gzip")]
struct Unpacked(flate2::bufread::MultiGzDecoder<Box<dyn BufRead + Send>>);

#[cfg(feature = "gzip")]
impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let explain = |error: io::Error| {
            io::Error::new(
                error.kind(),
                format!("the gzip data are damaged or cut short ({error}); copy the file again"),
            )
        };
        self.0.read(buffer).map_err(explain)
    }
}

/// Text in which every line, the last included, ends in one `\n`.
pub(crate) struct Lines {
    inner: Box<dyn Read + Send>,
    last: u8,
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            let len = self.inner.read(buffer)?;
            if len == 0 {
                let has_ended = matches!(std::mem::replace(&mut self.last, b'\n'), b'\n' | b'\r');
                buffer[0] = b'\n';
                return Ok(usize::from(!has_ended));
            }
            if self.last != b'\r' && memchr::memchr(b'\r', &buffer[..len]).is_none() {
                self.last = buffer[len - 1];
                return Ok(len);
            }
            let mut kept = 0;
            for place in 0..len {
                let byte = buffer[place];
                if (std::mem::replace(&mut self.last, byte), byte) != (b'\r', b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
        Ok(0)
    }
}
