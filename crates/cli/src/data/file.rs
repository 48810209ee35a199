//! The flags that say how a file is written. Each overrides an inference.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use mercer_io::table::{DateOrder, Decimal, Options, Roles};
use mercer_io::{Format, ReadOptions, Source};
use mercer_models::Context;

use crate::error::Result;

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "File (inferred unless given)")]
pub struct FileOptions {
    /// The format of the data
    #[arg(long, value_parser = choice(&[("csv", Format::Csv), ("arff", Format::Arff), ("fasta", Format::Fasta), ("libsvm", Format::Libsvm), ("npy", Format::Npy)]))]
    format: Option<Format>,

    /// What stands between cells: one character, `tab` or `space`
    #[arg(long, visible_alias = "delimiter", value_name = "CHAR", value_parser = separator)]
    separator: Option<u8>,

    /// The first row names the columns
    #[arg(long, conflicts_with = "no_header")]
    header: bool,

    /// The first row is data, and columns are called 1, 2, ...
    #[arg(long)]
    no_header: bool,

    /// How many lines stand above the table
    #[arg(long, value_name = "LINES")]
    skip: Option<u64>,

    /// The decimal mark
    #[arg(long, value_name = "MARK", value_parser = choice(&[("point", Decimal::Point), ("comma", Decimal::Comma)]))]
    decimal: Option<Decimal>,

    /// How to read 01/02/03
    #[arg(long, value_name = "ORDER", value_parser = choice(&[("day-first", DateOrder::DayFirst), ("month-first", DateOrder::MonthFirst), ("year-first", DateOrder::YearFirst)]))]
    dates: Option<DateOrder>,

    /// The encoding of text that is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,

    /// The index of the first feature in a LIBSVM file
    #[arg(long, value_name = "0|1", value_parser = clap::value_parser!(u32).range(0..=1))]
    pub index_base: Option<u32>,

    /// The targets of a .npy matrix: another .npy file, or text with one a line
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
}

fn choice<T: Copy + Send + Sync>(choices: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T> {
    let find =
        |name: String| choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1).ok_or("not a choice");
    PossibleValuesParser::new(choices.iter().map(|choice| choice.0)).try_map(find)
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("give one ASCII character, `tab` or `space`"),
    }
}

impl FileOptions {
    /// A file of any format, in the encoding that was given.
    pub fn source(&self, path: &Path, context: &Context) -> Result<Source> {
        let source = Source::open(path, context.compute.memory)?;
        Ok(if let Some(label) = &self.encoding { source.encoding(label)? } else { source })
    }

    /// These flags as the library takes them, with no column in a role yet.
    pub fn read_options(&self, context: &Context) -> Result<ReadOptions> {
        let header = (self.header || self.no_header).then_some(self.header);
        Ok(ReadOptions {
            format: self.format,
            layout: Options { separator: self.separator, header, skip: self.skip, ..Options::default() },
            roles: Roles { decimal: self.decimal, dates: self.dates, ..Roles::default() },
            index_base: self.index_base,
            labels: self.labels.as_deref().map(|path| self.source(path, context)).transpose()?,
            ..ReadOptions::default()
        })
    }
}
