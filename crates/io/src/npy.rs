//! NumPy's `.npy` arrays of one or two dimensions.

use std::io::{self, BufReader, Cursor, ErrorKind, Read};

use mercer_models::gram::Compute;
use mercer_models::kernels::Matrix;
use mercer_models::kernels::data::zeroed;
use npyz::half::f16;
use npyz::{NpyFile, Order};

use crate::{Error, Result, Source};

/// NumPy's own limit on a header.
const MAX_HEADER: usize = 10_000;

/// The most bytes of one string.
const MAX_WORD: usize = 4096;

/// Reads floats, integers or booleans as a matrix. One dimension becomes one column.
pub fn read(source: &Source, compute: &Compute) -> Result<Matrix> {
    source.naming(|| {
        let (file, rows, columns) = open(source, compute)?;
        let (order, values) = (file.order(), values(file, rows * columns)?);
        Ok(match order {
            Order::C => Matrix::new(rows, columns, values)?,
            Order::Fortran => Matrix::from_fn(rows, columns, |row, column| values[column * rows + row]),
        })
    })
}

/// Reads one column of strings, such as the names of classes; `None` if the array is anything else.
pub fn read_words(source: &Source, compute: &Compute) -> Result<Option<Vec<String>>> {
    source.naming(|| {
        let (file, _, columns) = open(source, compute)?;
        // npyz allocates the length that the header claims for each.
        let is_short = file.dtype().num_bytes().is_some_and(|bytes| (1..=MAX_WORD).contains(&bytes));
        let words = file.data::<String>().ok().filter(|_| columns == 1 && is_short);
        words.map(|words| words.map(|word| word.map_err(unreadable)).collect()).transpose()
    })
}

/// The file after its header, with its numbers of rows and columns.
fn open(source: &Source, compute: &Compute) -> Result<(NpyFile<impl Read>, usize, usize)> {
    let (mut bytes, mut start) = (source.bytes()?, Vec::new());
    bytes.by_ref().take(MAX_HEADER as u64 + 12).read_to_end(&mut start)?;
    screen(&start)?;
    let file = NpyFile::new(BufReader::new(Cursor::new(start).chain(bytes))).map_err(|_| malformed())?;
    let (rows, columns) = match *file.shape() {
        [rows] => (rows, 1),
        [rows, columns] => (rows, columns),
        ref shape => {
            return Err(Error::Format(format!("the array has shape {shape:?}; reshape it to rows and columns")));
        }
    };
    if rows == 0 || columns == 0 {
        return Err(Error::Format("the array is empty; give rows of data".into()));
    }
    let what = || format!("an array of {rows} x {columns}");
    compute.afford(8.0 * rows as f64 * columns as f64, what, "use fewer rows")?;
    Ok((file, rows as usize, columns as usize))
}

fn malformed() -> Error {
    Error::Format("the header is damaged or cut short; save the array again with numpy.save".into())
}

fn unreadable(error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::UnexpectedEof => {
            Error::Format("the array has fewer values than its shape says; save it again".into())
        }
        _ => error.into(),
    }
}

/// Refuses the headers that npyz would trust too far: it allocates the length that they claim,
/// takes exponential time over nested brackets, and multiplies dimensions unchecked.
fn screen(start: &[u8]) -> Result<()> {
    let header = match start {
        [_, _, _, _, _, _, 1, _, a, b, rest @ ..] => rest.get(..u16::from_le_bytes([*a, *b]).into()),
        [_, _, _, _, _, _, _, _, a, b, c, d, rest @ ..] => rest.get(..u32::from_le_bytes([*a, *b, *c, *d]) as usize),
        _ => None,
    };
    if header.is_some_and(|header| header.contains(&b'[')) {
        let problem = "the array holds records or dates; save plain numbers, or write the table as CSV";
        return Err(Error::Format(problem.into()));
    }
    let count = |header: &[u8], is_counted: fn(&u8) -> bool| header.iter().filter(|byte| is_counted(byte)).count();
    let is_plain = |header: &&[u8]| {
        let shape = header.split(|byte| b"()".contains(byte)).nth(1).unwrap_or_default();
        count(header, |byte| b"({".contains(byte)) == 2
            && count(shape, u8::is_ascii_digit) <= 18
            && count(shape, u8::is_ascii_alphabetic) == count(shape, |&byte| byte == b'L')
    };
    header.filter(is_plain).map(drop).ok_or_else(malformed)
}

/// All `count` values. Their memory is touched as they come, so a false shape costs nothing.
fn values(mut file: NpyFile<impl Read>, count: usize) -> Result<Vec<f64>> {
    macro_rules! try_types {
        ($($type:ty => $widen:expr),*) => {$(
            file = match file.try_data::<$type>() {
                Ok(values) => {
                    let mut all = zeroed(count);
                    for (to, value) in all.iter_mut().zip(values) {
                        *to = value.map($widen).map_err(unreadable)?;
                    }
                    return Ok(all);
                }
                Err(file) => file,
            };
        )*};
    }
    try_types!(
        f64 => f64::from, f32 => f64::from, f16 => f64::from, bool => f64::from,
        i8 => f64::from, i16 => f64::from, i32 => f64::from, i64 => |value| value as f64,
        u8 => f64::from, u16 => f64::from, u32 => f64::from, u64 => |value| value as f64
    );
    Err(Error::Format(format!(
        "the array holds {}, not plain numbers; convert it with astype(float), or one column of labels with astype(str)",
        file.dtype().descr()
    )))
}
