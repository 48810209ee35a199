//! Which format a file is in.

use std::io::Read;

use crate::{Error, Result, Source, model_file};

/// The formats of data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Rows of cells with any separator.
    Csv,
    /// Weka's table with a schema, dense or sparse.
    Arff,
    /// Sequences, each under a line that starts `>`.
    Fasta,
    /// `label index:value ...`
    Libsvm,
    /// One NumPy array.
    Npy,
}

impl Format {
    /// Whether it has named columns, and so is read as a [`TableFile`](crate::table::TableFile).
    pub fn is_table(self) -> bool {
        matches!(self, Self::Csv | Self::Arff | Self::Fasta)
    }

    /// The error for a format whose reader is not built in, or is not the one that was asked.
    pub(crate) fn unreadable(self) -> Error {
        let feature = format!("{self:?}").to_lowercase();
        Error::Format(format!("this needs the reader of mercer-io's feature `{feature}`"))
    }
}

/// How files that are not read start, what they are, and what to do about them.
const FOREIGN: [(&[u8], &str, &str); 19] = [
    (model_file::MAGIC, "a Mercer model, not data", "check the order of the arguments"),
    (b"PK\x03\x04", "a workbook, or a zip or .npz archive", "save the sheet as CSV, or unzip the archive"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook", "save the sheet as CSV"),
    (b"PAR1\x15", "a Parquet file", AS_CSV),
    (b"ARROW1\0", "an Arrow or Feather file", AS_CSV),
    (b"\x89HDF", "an HDF5 file", AS_CSV),
    (b"MATLAB ", "a MATLAB file", AS_CSV),
    (b"SQLite format", "an SQLite database", AS_CSV),
    (b"$FL2", "an SPSS file", AS_CSV),
    (b"<stata_dta>", "a Stata file", AS_CSV),
    (b"RDX", "an R data file", AS_CSV),
    (b"X\n\0\0", "an R data file", AS_CSV),
    (b"\x80\x04\x95", "a Python pickle", AS_CSV),
    (b"\x80\x05\x95", "a Python pickle", AS_CSV),
    (b"%PDF-", "a PDF document", AS_CSV),
    (b"%%MatrixMarket", "a Matrix Market file", "save the matrix in the LIBSVM format"),
    (b"BZh91AY", "compressed by bzip2", UNPACK),
    (b"\xfd7zXZ", "compressed by xz", UNPACK),
    (b"\x28\xb5\x2f\xfd", "compressed by zstd", UNPACK),
];
const AS_CSV: &str = "save the table as CSV";
const UNPACK: &str = "unpack it, or use gzip";

impl Source {
    /// The format, from the contents. One that is not read is an error that names it.
    pub fn format(&self) -> Result<Format> {
        self.naming(|| {
            let foreign = |what, remedy| Error::Format(format!("this is {what}; {remedy}"));
            let mut start = Vec::new();
            self.bytes()?.take(16).read_to_end(&mut start)?;
            // `RDX` alone may well start a column's name.
            let is_binary = start.contains(&0);
            let matches = |magic: &[u8]| start.starts_with(magic) && (magic != b"RDX" || is_binary);
            if let Some((_, what, remedy)) = FOREIGN.iter().find(|known| matches(known.0)) {
                return Err(foreign(*what, *remedy));
            }
            if start.starts_with(b"\x93NUMPY") {
                return Ok(Format::Npy);
            }
            start.clear();
            self.text()?.take(1 << 16).read_to_end(&mut start)?;
            of_text(&String::from_utf8_lossy(&start)).map_err(|(what, remedy)| foreign(what, remedy))
        })
    }
}

/// The format of text that starts so, or what it is instead and the remedy.
fn of_text(text: &str) -> Result<Format, (&'static str, &'static str)> {
    let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty());
    let starts_with = |line: &str, word: &str| line.get(..word.len()).is_some_and(|own| own.eq_ignore_ascii_case(word));
    let Some(first) = lines().find(|line| !line.starts_with(['%', ';', '#'])) else {
        // Only ARFF files have so long a comment.
        return Ok(if text.len() >= 1 << 16 && text.starts_with('%') { Format::Arff } else { Format::Csv });
    };
    let is_declaration = |line: &str| {
        ["@relation ", "@relation\t", "@attribute ", "@attribute\t"].iter().any(|word| starts_with(line, word))
    };
    if lines().take(1000).any(is_declaration)
        && (first.starts_with('@') || lines().any(|line| starts_with(line, "@data")))
    {
        return Ok(Format::Arff);
    }
    let is_sequence = |line: &str| line.chars().all(|letter| letter.is_ascii_alphabetic() || " *-.".contains(letter));
    if first.starts_with('>') && lines().find(|line| !line.starts_with(['>', ';', '#'])).is_some_and(is_sequence) {
        return Ok(Format::Fasta);
    }
    let packed: String = text.chars().filter(|letter| !letter.is_whitespace()).take(3).collect();
    if ["{\"", "[{", "[["].iter().any(|start| packed.starts_with(start)) {
        return Err(("JSON", AS_CSV));
    }
    if ["<?xml", "<!doctype", "<html", "<table"].iter().any(|start| starts_with(first, start)) {
        return Err(("XML or a web page", AS_CSV));
    }
    if first.starts_with('@') && lines().nth(2).is_some_and(|line| line.starts_with('+')) {
        return Err(("FASTQ", "convert it to FASTA"));
    }
    if starts_with(first, "@problemname") {
        return Err(("a .ts file of time series", AS_CSV));
    }
    Ok(if resembles_libsvm(text) { Format::Libsvm } else { Format::Csv })
}

/// Whether the top of a file looks like LIBSVM data rather than a table.
fn resembles_libsvm(text: &str) -> bool {
    // A decimal comma is a mistake in such a file, and no sign of a table.
    let is_value = |value: &str| {
        !value.contains([',', ';', '|', ':'])
            || value.replacen(',', ".", 1).parse::<f64>().is_ok() && !value.ends_with(',')
    };
    let is_item = |token: &str| {
        let is_index = |index: &str| index == "qid" || index.parse::<i128>().is_ok();
        token.split_once(':').is_some_and(|(index, value)| is_index(index) && is_value(value))
    };
    // Not a date before its time of day, nor cells of a table.
    let is_label = |token: &str| {
        token.split(',').all(|part| part.parse::<f64>().is_ok())
            || token.chars().all(char::is_alphabetic)
            || is_item(token)
    };
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    let starts: Vec<_> = lines.filter_map(|mut tokens| tokens.next().zip(tokens.next())).take(50).collect();
    // In a table of one number and one time, the times are under a name.
    let is_headed =
        starts.first().is_some_and(|start| !is_item(start.1) && text.lines().take(2).all(|line| line.contains('\t')));
    // `Mon 12:30,5` under `when,count` is a table, though each row could be a label and an item.
    let has_names = text.lines().next().is_some_and(|line| {
        line.contains(',')
            && !line.contains([':', '#'])
            && !line.split(',').all(|cell| cell.trim().parse::<f64>().is_ok())
    });
    let is_row = |start: &&(&str, &str)| is_label(start.0) && is_item(start.1) && !(has_names && start.1.contains(','));
    !is_headed && 2 * starts.iter().filter(is_row).count() > starts.len()
}
