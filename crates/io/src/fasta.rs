//! FASTA, as a table with the columns `name`, `label` and `sequence`.

use std::io::BufRead;
use std::sync::Arc;

use seq_io::fasta::{Reader, Record};

use crate::table::read::pieces::{Cut, Dialect};
use crate::table::read::rows::Rows;
use crate::table::read::{Declared, Layout};
use crate::table::{Header, Options, quoted};
use crate::{Error, Result, Source};

#[derive(Debug)]
struct Fasta {
    keeps_case: bool,
}

pub(crate) fn layout(source: &Source, options: &Options) -> Result<Layout> {
    let mut text = source.text()?;
    let mut skip = 0;
    while text.fill_buf()?.first().is_some_and(|byte| b";# \t\n".contains(byte)) {
        text.skip_until(b'\n')?;
        skip += 1;
    }
    Ok(Layout {
        dialect: Arc::new(Fasta { keeps_case: options.keeps_case }),
        header: Header { separator: '>', ..Header::named(["name", "label", "sequence"]) },
        skip,
        declared: vec![Declared::Words; 3],
        notes: Vec::new(),
    })
}

/// The last field of a title: `promoter` in `s1 promoter`, `s1|promoter` or `s1 class=promoter`.
/// Of a single field, it is the last part between underscores that is no number, as in `promoter_17`.
fn label(title: &str) -> &str {
    let mut fields = title.split([' ', '\t', '|']).filter(|field| !field.is_empty());
    let only = fields.next().unwrap_or_default();
    match fields.next_back() {
        Some(last) => last.rsplit('=').next().unwrap_or(last).trim_end_matches(']'),
        None => only.rsplit('_').find(|part| !part.bytes().all(|byte| byte.is_ascii_digit())).unwrap_or(only),
    }
}

impl Dialect for Fasta {
    fn cut(&self, text: &[u8], least: usize, is_all: bool) -> Option<Cut> {
        let next = memchr::memmem::find(&text[least..], b"\n>").map(|place| least + place + 1);
        Some(Cut::of(&text[..next.or(is_all.then_some(text.len()))?]))
    }

    fn split(&self, text: String, mut line: u64) -> Result<Rows> {
        let mut reader = Reader::with_capacity(text.as_bytes(), text.len() + 8);
        let mut rows = Rows::default();
        let mut sequence = String::new();
        while let Some(record) = reader.next() {
            let record =
                record.map_err(|_| Error::on_line(line, "a record starts with `>` and its name; add that line"))?;
            let title = String::from_utf8_lossy(record.head());
            let name = title.split_whitespace().next().unwrap_or_default();
            sequence.clear();
            for part in record.seq_lines().filter(|part| !part.starts_with(b";")) {
                sequence.extend(String::from_utf8_lossy(part).split_whitespace());
            }
            if sequence.is_empty() {
                return Err(Error::on_line(
                    line,
                    format!("{} has no sequence; add it, or remove the name", quoted(name)),
                ));
            }
            // Small letters only mark repeats.
            if !self.keeps_case {
                sequence.make_ascii_uppercase();
            }
            rows.push(line, [name, label(&title), &sequence]);
            line += 1 + record.num_seq_lines() as u64;
        }
        Ok(rows)
    }
}
