//! The folder through which arrays pass to and from the script, as raw bytes.

use std::fs;
use std::path::PathBuf;

use mercer_models::kernels::{Matrix, OwnedData, SparseMatrix};
use serde::de::DeserializeOwned;

use crate::Result;

pub struct Exchange(pub PathBuf);

impl Exchange {
    pub fn text(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.0.join(name))?)
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        Ok(serde_json::from_str(&self.text(name)?)?)
    }

    pub fn numbers<T: bytemuck::Pod>(&self, name: &str) -> Result<Vec<T>> {
        Ok(bytemuck::pod_collect_to_vec(&fs::read(self.0.join(name))?))
    }

    pub fn rows(&self, name: &str) -> Result<OwnedData> {
        let (storage, rows, width): (String, usize, usize) = self.json(&format!("{name}.shape"))?;
        let part = |part: &str| format!("{name}.{part}");
        Ok(match storage.as_str() {
            "dense" => OwnedData::F64(Matrix::new(rows, width, self.numbers(name)?)?),
            "sparse" => {
                let (starts, indices) = (self.numbers(&part("starts"))?, self.numbers(&part("indices"))?);
                OwnedData::Sparse(SparseMatrix::from_parts(width, starts, indices, self.numbers(name)?)?)
            }
            _ => OwnedData::Text(self.json(name)?),
        })
    }

    pub fn write(&self, name: &str, values: &[f64]) -> Result<()> {
        Ok(fs::write(self.0.join(name), bytemuck::cast_slice(values))?)
    }
}

/// Dense rows in single precision.
pub fn single(rows: &OwnedData) -> Option<OwnedData> {
    let OwnedData::F64(rows) = rows else { return None };
    Some(OwnedData::F32(Matrix::from_fn(rows.nrows(), rows.ncols(), |i, j| rows[(i, j)] as f32)))
}
