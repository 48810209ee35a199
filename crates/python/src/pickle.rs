//! The bytes by which Python pickles what is no model file.

use crate::error::{Failure, Result, guarded};

pub fn pickled(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).map_err(Failure::value)?;
    Ok(bytes)
}

pub fn unpickled<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    guarded(|| mercer_io::cbor::from_bytes(bytes).map_err(|error| Failure::value(format!("cannot unpickle: {error}"))))
}
