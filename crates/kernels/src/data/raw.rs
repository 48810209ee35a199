//! Saves a vector of numbers as raw little-endian bytes: `#[serde(with = "raw")]`.

use bytemuck::Pod;
use serde::{Deserialize, Deserializer, Serializer, de::Error};

/// Converts between native and little-endian order, either way.
fn to_little_endian<T>(bytes: &mut [u8]) {
    if cfg!(target_endian = "big") {
        bytes.chunks_exact_mut(size_of::<T>()).for_each(<[u8]>::reverse);
    }
}

/// Writes the values as one byte string.
pub fn serialize<T: Pod, S: Serializer>(values: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    if cfg!(target_endian = "little") {
        return serializer.serialize_bytes(bytemuck::cast_slice(values));
    }
    let mut bytes = bytemuck::cast_slice(values).to_vec();
    to_little_endian::<T>(&mut bytes);
    serializer.serialize_bytes(&bytes)
}

/// Reads what [`serialize`] wrote.
pub fn deserialize<'de, T: Pod, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let mut bytes = serde_bytes::ByteBuf::deserialize(deserializer)?;
    if !bytes.len().is_multiple_of(size_of::<T>()) {
        return Err(D::Error::custom("an array ends in the middle of a number"));
    }
    to_little_endian::<T>(&mut bytes);
    let mut values = crate::engine::zeroed(bytes.len() / size_of::<T>());
    bytemuck::cast_slice_mut(&mut values).copy_from_slice(&bytes);
    Ok(values)
}
