//! A data frame as the input of a model that was trained on a table.

use mercer_io::table::{self, Encoding, RecordEncoder, Tally, Value};
use mercer_models::kernels::{Matrix, OwnedData, Row, Shape};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyString};

use crate::error::{Failure, Result};

/// A cell that is `None`, a flag, a string or a number. A number is never printed and parsed.
fn value<'a>(cell: &'a Bound<'_, PyAny>) -> PyResult<Value<'a>> {
    if let Ok(text) = cell.cast::<PyString>() {
        return Ok(text.to_str()?.into());
    }
    Ok(match cell.cast::<PyBool>() {
        Ok(flag) => flag.is_true().into(),
        Err(_) => cell.extract::<Option<f64>>()?.into(),
    })
}

/// The rows of these named columns, and notes on what was odd in them.
pub fn encode(
    encoding: &Encoding,
    names: &[String],
    columns: &[Vec<Bound<'_, PyAny>>],
) -> Result<(OwnedData, Vec<String>)> {
    let mut encoder = RecordEncoder::new(encoding, names)?;
    let rows = columns.iter().map(Vec::len).min().unwrap_or(0);
    let mut numbers = Vec::new();
    let mut strings = Vec::new();
    let mut tally = Tally::default();
    for row in 0..rows {
        let cell = |(field, column): (usize, _)| if encoder.reads(field) { value(column) } else { Ok(Value::Missing) };
        let values: Vec<_> =
            columns.iter().map(|column| &column[row]).enumerate().map(cell).collect::<PyResult<_>>()?;
        let record =
            encoder.encode(values).map_err(|error: table::Error| Failure::value(format!("row {row}, {error}")))?;
        record.add_to(&mut tally);
        match record.row() {
            Row::Text(text) => strings.push(text.into()),
            features => numbers.extend(features.values()),
        }
    }
    let data = match encoding.shape() {
        Shape::Numbers(width) => OwnedData::F64(Matrix::new(rows, width, numbers)?),
        Shape::Text => OwnedData::Text(strings),
    };
    Ok((data, tally.notes(names).into_iter().map(|note| note.text).collect()))
}
