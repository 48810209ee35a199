//! The model file: a magic number, a version, a length, a CBOR body and a checksum.

pub mod cbor;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::table::Encoding;
use mercer_models::kernels::{IntoRows, Shape};
use mercer_models::{Context, Model, Predict, Predictions};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The version of the format that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// As in PNG, the first byte and the line end show a transfer that took the file for text.
pub(crate) const MAGIC: &[u8] = b"\x89MERCER\n";
const HEADER: usize = MAGIC.len() + 4 + 8;
const CHECKSUM: usize = 4;

/// How the columns of a data file become a model's input.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Input {
    /// They are its input, in order.
    #[default]
    Plain,
    /// By name, through an encoding, which also names the target.
    Table(Encoding),
    /// By LIBSVM index. A feature past the model's width was zero in every training row.
    Libsvm {
        /// The index of the first column: 0 or 1.
        base: u32,
    },
    /// Kernel values against training rows, of which the model takes those with these serial
    /// numbers, counted from 1.
    Serials(Vec<u32>),
}

/// What a model file holds. As a [`Predict`] it takes the model's own features; a
/// [`RecordPredictor`](crate::RecordPredictor) takes the columns of a table.
#[derive(Debug, Deserialize)]
pub struct ModelFile {
    /// How data files are read for it.
    pub input: Input,
    /// The model.
    pub model: Box<dyn Model>,
}

#[derive(Serialize)]
struct Borrowed<'a> {
    input: &'a Input,
    model: &'a dyn Model,
}

/// The bytes of a model file. It fails for a model that could not be loaded again.
pub fn to_bytes(model: &(impl Predict + ?Sized), input: &Input) -> Result<Vec<u8>> {
    encode(model.as_model(), input)
}

fn encode(model: &dyn Model, input: &Input) -> Result<Vec<u8>> {
    check(model, input)?;
    let mut bytes = [MAGIC, &FORMAT_VERSION.to_le_bytes(), &[0; 8]].concat();
    ciborium::into_writer(&Borrowed { input, model }, &mut bytes)
        .map_err(|error| Error::Format(format!("the model cannot be saved: {error}")))?;
    let length = (bytes.len() - HEADER) as u64;
    bytes[HEADER - 8..HEADER].copy_from_slice(&length.to_le_bytes());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Ok(bytes)
}

/// Writes a model file. If that fails, an old file at `path` stays as it was.
#[cfg(feature = "save")]
pub fn save(model: &(impl Predict + ?Sized), input: &Input, path: impl AsRef<Path>) -> Result<()> {
    let (bytes, mut file) = (to_bytes(model, input)?, crate::AtomicFile::create(&path)?);
    std::io::Write::write_all(&mut file, &bytes)
        .map_err(|error| Error::from(error).in_file(path.as_ref().display()))?;
    file.commit()
}

fn check(model: &dyn Model, input: &Input) -> Result<()> {
    model.check()?;
    if let Some(kernel) = model.basis().and_then(|basis| basis.kernel()) {
        kernel.validate()?;
    }
    let fits = match input {
        Input::Plain => true,
        Input::Table(encoding) => encoding.shape() == model.shape(),
        Input::Libsvm { base } => *base <= 1 && model.shape() != Shape::Text,
        Input::Serials(serials) => model.shape() == Shape::Numbers(serials.len()) && !serials.contains(&0),
    };
    if fits {
        Ok(())
    } else {
        Err(mercer_models::Error::Inconsistent("the columns that it reads are its input").into())
    }
}

/// The size of the whole file, from its first bytes.
fn declared_size(bytes: &[u8]) -> Result<u64> {
    if bytes.is_empty() || !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
        return Err(Error::NotAModel);
    }
    let fields = || {
        let (version, rest) = bytes.get(MAGIC.len()..)?.split_first_chunk()?;
        Some((u32::from_le_bytes(*version), u64::from_le_bytes(*rest.first_chunk()?)))
    };
    match fields() {
        None => Err(Error::Truncated { found: bytes.len() as u64, expected: (HEADER + CHECKSUM) as u64 }),
        Some((version, _)) if version > FORMAT_VERSION => Err(Error::Newer(version)),
        Some((_, length)) => Ok(length.saturating_add((HEADER + CHECKSUM) as u64)),
    }
}

impl ModelFile {
    /// Loads a model from the bytes of its file, and checks it.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (found, expected) = (bytes.len() as u64, declared_size(bytes)?);
        if found < expected {
            return Err(Error::Truncated { found, expected });
        }
        let (contents, checksum) = bytes.split_at(bytes.len() - CHECKSUM);
        if found > expected || crc32fast::hash(contents).to_le_bytes() != checksum {
            return Err(Error::Altered);
        }
        let unloadable = |fault: cbor::Fault| Error::Unloadable(fault.to_string());
        let file: Self = cbor::from_bytes(&contents[HEADER..]).map_err(unloadable)?;
        check(&*file.model, &file.input).map_err(|error| unloadable(cbor::Fault::new(error)))?;
        Ok(file)
    }

    /// Loads a model file, and checks it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let read = || {
            // The header comes first, so that a large file that is no model is not read at all.
            let (mut file, mut bytes) = (File::open(&path)?.take(HEADER as u64), Vec::new());
            file.read_to_end(&mut bytes)?;
            file.set_limit(declared_size(&bytes)?);
            file.read_to_end(&mut bytes)?;
            Self::from_bytes(&bytes)
        };
        read().map_err(|error| error.in_file(path.as_ref().display()))
    }

    /// See [`to_bytes`].
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        to_bytes(&*self.model, &self.input)
    }

    /// See [`save`].
    #[cfg(feature = "save")]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save(&*self.model, &self.input, path)
    }

    /// The encoding of a model that was trained on a table.
    pub fn encoding(&self) -> Option<&Encoding> {
        if let Input::Table(encoding) = &self.input { Some(encoding) } else { None }
    }

    pub(crate) fn require_encoding(&self) -> Result<&Encoding> {
        let unnamed = || Error::Format("the model was not trained on a table, so it takes rows of numbers".into());
        self.encoding().ok_or_else(unnamed)
    }

    /// The prediction for one record of (column name, raw value) pairs, for a model that was
    /// trained on a table.
    pub fn predict_record<'a>(&self, record: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Predictions> {
        let row = self.require_encoding()?.encode_record(record)?;
        Ok(self.model.predictions(row.view(), &Context::default())?)
    }

    /// Lets a model of LIBSVM data take rows of `width` columns, if that is more than it has.
    ///
    /// Features that training never saw cannot simply be dropped: they still add to distances.
    pub fn widen(&mut self, width: usize) -> Result<()> {
        if width > self.model.shape().width()? {
            self.model.widen(width)?;
        }
        Ok(())
    }
}

impl Predict for ModelFile {
    type Output = f64;

    fn as_model(&self) -> &dyn Model {
        &*self.model
    }

    fn predict_with<'a>(&self, rows: impl IntoRows<'a>, context: &Context) -> mercer_models::Result<Vec<f64>> {
        self.model.predict_with(rows, context)
    }
}
