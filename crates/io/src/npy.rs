//! NumPy's `.npy` arrays of one or two dimensions.
//!
//! The header is read here, since the crates for it parse Python with a library that needs a C compiler.

use std::io::{self, ErrorKind, Read};

use half::f16;
use mercer_models::gram::Compute;
use mercer_models::kernels::Matrix;
use mercer_models::kernels::engine::zeroed;

use crate::table::quoted;
use crate::{Error, Result, Source};

/// NumPy's own limit on a header.
const MAX_HEADER: usize = 10_000;

/// The most bytes of one string.
const MAX_WORD: usize = 4096;

/// Reads floats, integers or booleans as a matrix. One dimension becomes one column.
pub fn read(source: &Source, compute: &Compute) -> Result<Matrix> {
    source.naming(|| {
        let array = Array::open(source, compute)?;
        let Array { rows, columns, is_fortran, .. } = array;
        // Its memory is touched as the values come, so a false shape costs nothing.
        let mut values = zeroed(rows * columns);
        macro_rules! widen {
            ($type:ty, $widen:expr) => {
                array.for_each(|place, bytes| {
                    let place = if is_fortran { place % rows * columns + place / rows } else { place };
                    values[place] = $widen(<$type>::from_le_bytes(std::array::from_fn(|byte| bytes[byte])));
                })?
            };
        }
        match (array.kind, array.size) {
            ('f', 8) => widen!(f64, f64::from),
            ('f', 4) => widen!(f32, f64::from),
            ('f', 2) => widen!(f16, f64::from),
            ('i', 8) => widen!(i64, |value| value as f64),
            ('i', 4) => widen!(i32, f64::from),
            ('i', 2) => widen!(i16, f64::from),
            ('i', 1) => widen!(i8, f64::from),
            ('u', 8) => widen!(u64, |value| value as f64),
            ('u', 4) => widen!(u32, f64::from),
            ('u', 2) => widen!(u16, f64::from),
            ('u' | 'b', 1) => widen!(u8, f64::from),
            _ => {
                return Err(Error::Format(format!(
                    "the array holds {}, not plain numbers; convert it with astype(float), or one column of labels \
                     with astype(str)",
                    quoted(&array.descr)
                )));
            }
        }
        Ok(Matrix::new(rows, columns, values)?)
    })
}

/// Reads one column of strings, such as the names of classes, or of 64-bit integers, which floats
/// might not tell apart; `None` if the array is anything else.
pub fn read_words(source: &Source, compute: &Compute) -> Result<Option<Vec<String>>> {
    source.naming(|| {
        let array = Array::open(source, compute)?;
        let word: fn(&[u8]) -> Option<String> = match (array.kind, array.size, array.columns) {
            ('i', 8, 1) => |bytes| Some(i64::from_le_bytes(bytes.try_into().ok()?).to_string()),
            ('u', 8, 1) => |bytes| Some(u64::from_le_bytes(bytes.try_into().ok()?).to_string()),
            ('S', 1..=MAX_WORD, 1) => |bytes| String::from_utf8(bytes.into()).ok(),
            ('U', 1..=MAX_WORD, 1) => {
                |bytes| bytes.as_chunks().0.iter().map(|&letter| char::from_u32(u32::from_le_bytes(letter))).collect()
            }
            _ => return Ok(None),
        };
        let rows = array.rows;
        compute.afford((array.size + 48) as f64 * rows as f64, || format!("{rows} labels"), "use fewer rows")?;
        let mut words = Vec::new();
        array.for_each(|_, bytes| words.push(word(bytes).map(|word| word.trim_end_matches('\0').into())))?;
        let not_text = || Error::Format("a string is not Unicode; save the labels with astype(str)".into());
        words.into_iter().collect::<Option<_>>().map(Some).ok_or_else(not_text)
    })
}

/// A file after its header.
struct Array {
    bytes: Box<dyn Read>,
    /// The type as NumPy writes it, its letter, and the bytes of one value.
    descr: String,
    kind: char,
    size: usize,
    is_fortran: bool,
    rows: usize,
    columns: usize,
}

fn malformed() -> Error {
    Error::Format("the header is damaged or cut short; save the array again with numpy.save".into())
}

/// Fills `buffer`, or fails with `short` at the end of the file.
fn read_exact(bytes: &mut dyn Read, buffer: &mut [u8], short: impl FnOnce() -> Error) -> Result<()> {
    bytes
        .read_exact(buffer)
        .map_err(|error| if error.kind() == ErrorKind::UnexpectedEof { short() } else { error.into() })
}

/// The text after `'key':` in a Python dictionary.
fn entry<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    let rest = header.split_once(key)?.1.strip_prefix(['\'', '"'])?;
    Some(rest.trim_start().strip_prefix(':')?.trim_start())
}

/// The type, whether columns come first, and the shape.
fn parse_header(header: &str) -> Option<(&str, bool, Vec<u32>)> {
    let descr = entry(header, "descr")?.strip_prefix(['\'', '"'])?.split(['\'', '"']).next()?;
    let order =
        entry(header, "fortran_order").filter(|order| order.starts_with("True") || order.starts_with("False"))?;
    let (shape, _) = entry(header, "shape")?.strip_prefix('(')?.split_once(')')?;
    // Python 2 wrote an `L` after each.
    let shape = shape.trim().split_terminator(',').map(|len| len.trim().trim_end_matches('L').parse().ok());
    Some((descr, order.starts_with("True"), shape.collect::<Option<_>>()?))
}

impl Array {
    fn open(source: &Source, compute: &Compute) -> Result<Self> {
        let mut bytes = source.bytes()?;
        let mut start = [0; 8];
        read_exact(&mut bytes, &mut start, malformed)?;
        let mut len = [0; 4];
        read_exact(&mut bytes, &mut len[..if start[6] == 1 { 2 } else { 4 }], malformed)?;
        let len = u32::from_le_bytes(len) as usize;
        if !start.starts_with(b"\x93NUMPY") || len > MAX_HEADER {
            return Err(malformed());
        }
        let mut header = vec![0; len];
        read_exact(&mut bytes, &mut header, malformed)?;
        if header.contains(&b'[') {
            let problem = "the array holds records or dates; save plain numbers, or write the table as CSV";
            return Err(Error::Format(problem.into()));
        }
        let header = String::from_utf8_lossy(&header);
        let (descr, is_fortran, shape) = parse_header(&header).ok_or_else(malformed)?;
        let (rows, columns) = match shape[..] {
            [rows] => (rows as usize, 1),
            [rows, columns] => (rows as usize, columns as usize),
            _ => return Err(Error::Format(format!("the array has shape {shape:?}; reshape it to rows and columns"))),
        };
        if rows == 0 || columns == 0 {
            return Err(Error::Format("the array is empty; give rows of data".into()));
        }
        let what = || format!("an array of {rows} x {columns}");
        compute.afford(8.0 * rows as f64 * columns as f64, what, "use fewer rows")?;
        let mut code = descr.trim_start_matches(['<', '>', '|', '=']).chars();
        let kind = code.next().ok_or_else(malformed)?;
        let size = code.as_str().parse::<usize>().unwrap_or(0).saturating_mul(if kind == 'U' { 4 } else { 1 });
        Ok(Self { bytes, descr: descr.into(), kind, size, is_fortran, rows, columns })
    }

    /// Visits the place and the little-endian bytes of each value, of which there are `size`.
    fn for_each(mut self, mut visit: impl FnMut(usize, &[u8])) -> Result<()> {
        let short = || Error::Format("the array has fewer values than its shape says; save it again".into());
        let count = self.rows * self.columns;
        let step = (1 << 16) / self.size;
        let mut buffer = vec![0; step * self.size];
        for first in (0..count).step_by(step) {
            let block = &mut buffer[..step.min(count - first) * self.size];
            read_exact(&mut self.bytes, block, short)?;
            if self.descr.starts_with('>') && self.kind != 'S' {
                block.chunks_mut(if self.kind == 'U' { 4 } else { self.size }).for_each(<[u8]>::reverse);
            }
            block.chunks_exact(self.size).enumerate().for_each(|(place, bytes)| visit(first + place, bytes));
        }
        // gzip has its checksum at the very end.
        Ok(io::copy(&mut self.bytes, &mut io::sink()).map(drop)?)
    }
}
