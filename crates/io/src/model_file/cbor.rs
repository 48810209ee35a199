//! Reads CBOR into types that hold trait objects.
//!
//! typetag passes an error up by printing it, several times for each level of nesting. ciborium's
//! errors print as Rust literals, so each pass would double the backslashes in the message, and ten
//! nested pipelines would hang. Its deserializer is private and cannot be given another error type,
//! and its tree takes ten times the memory of a model with many classes. So this one walks the
//! items that ciborium writes (RFC 8949, section 3), with an error that prints as it is.

use std::fmt::Display;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use crate::printable;

/// A message may quote the file. Past twice this many characters, its middle is left out.
const KEPT_AT_EACH_END: usize = 200;

/// What is wrong with some CBOR, in one short line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fault(String);

impl Fault {
    pub(super) fn new(message: impl Display) -> Self {
        let letters: Vec<char> = printable(&message.to_string()).chars().collect();
        if letters.len() <= 2 * KEPT_AT_EACH_END + 1 {
            return Self(letters.into_iter().collect());
        }
        let head = &letters[..KEPT_AT_EACH_END];
        let tail = &letters[letters.len() - KEPT_AT_EACH_END..];
        Self(head.iter().chain(&['…']).chain(tail).collect())
    }
}

impl de::Error for Fault {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }

    fn unknown_variant(name: &str, _: &'static [&'static str]) -> Self {
        Self::new(format!("`{name}` is unknown; it needs a newer Mercer, or the crate that defines it linked in"))
    }
}

fn malformed() -> Fault {
    Fault::new("its body is not well formed")
}

/// The value that fills some bytes.
pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Fault> {
    let mut reader = Reader { rest: bytes, depth: 0 };
    let value = T::deserialize(&mut reader)?;
    if reader.rest.is_empty() { Ok(value) } else { Err(malformed()) }
}

const MAX_DEPTH: usize = 256;

// The major types, in the top three bits of an item's first byte.
const UNSIGNED: u8 = 0;
const NEGATIVE: u8 = 1;
const BYTES: u8 = 2;
const TEXT: u8 = 3;
const ARRAY: u8 = 4;
const MAP: u8 = 5;

// Items that are one byte.
const FALSE: u8 = 0xf4;
const TRUE: u8 = 0xf5;
const NULL: u8 = 0xf6;
const BREAK: u8 = 0xff;

struct Reader<'de> {
    rest: &'de [u8],
    depth: usize,
}

impl<'de> Reader<'de> {
    fn take(&mut self, count: u64) -> Result<&'de [u8], Fault> {
        usize::try_from(count).ok().and_then(|count| self.rest.split_off(..count)).ok_or_else(malformed)
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    /// An item's major type, and its value or length. A collection without a length ends with `BREAK`.
    fn head(&mut self) -> Result<(u8, Option<u64>), Fault> {
        let first = self.take(1)?[0];
        let argument = match first & 31 {
            small @ ..24 => Some(small.into()),
            size @ 24..28 => Some(self.take(1 << (size - 24))?.iter().fold(0, |all, &byte| all << 8 | u64::from(byte))),
            31 => None,
            _ => return Err(malformed()),
        };
        Ok((first >> 5, argument))
    }

    fn text(&mut self, length: u64) -> Result<&'de str, Fault> {
        str::from_utf8(self.take(length)?).map_err(|_| malformed())
    }

    /// Lends the items of an array or a map to `visit`, which must take them all.
    fn nested<R>(
        &mut self,
        left: Option<u64>,
        visit: impl FnOnce(&mut Items<'_, 'de>) -> Result<R, Fault>,
    ) -> Result<R, Fault> {
        if self.depth == MAX_DEPTH {
            return Err(Fault::new("it is nested too deeply"));
        }
        self.depth += 1;
        let mut items = Items { reader: self, left };
        let value = visit(&mut items)?;
        if items.advance() {
            return Err(Fault::new("a list or a map has too many items"));
        }
        self.depth -= 1;
        Ok(value)
    }
}

impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.rest.first() {
            Some(&FALSE | &TRUE) => visitor.visit_bool(self.take(1)? == [TRUE]),
            Some(&NULL) => self.take(1).and_then(|_| visitor.visit_unit()),
            // A float of 16, 32 or 64 bits.
            Some(0xf9..=0xfb) => visitor
                .visit_f64(ciborium::de::from_reader_with_buffer(&mut self.rest, &mut []).map_err(|_| malformed())?),
            _ => match self.head()? {
                (UNSIGNED, Some(value)) => visitor.visit_u64(value),
                (NEGATIVE, Some(value)) => visitor.visit_i64(-1 - i64::try_from(value).map_err(|_| malformed())?),
                (BYTES, Some(length)) => visitor.visit_borrowed_bytes(self.take(length)?),
                (TEXT, Some(length)) => visitor.visit_borrowed_str(self.text(length)?),
                (ARRAY, length) => self.nested(length, |items| visitor.visit_seq(items)),
                (MAP, length) => self.nested(length, |items| visitor.visit_map(items)),
                _ => Err(malformed()),
            },
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.eat(NULL) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    /// A variant is its name, or a map from its name to its fields.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.head()? {
            (TEXT, Some(length)) => visitor.visit_enum(self.text(length)?.into_deserializer()),
            (MAP, Some(1)) => self.nested(Some(1), |items| visitor.visit_enum(MapAccessDeserializer::new(items))),
            _ => Err(Fault::new(format!("a `{name}` must be a name, or a map from one name to its fields"))),
        }
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map struct identifier ignored_any
    }
}

/// The items of an array, or the pairs of a map. It gives no hint of their number, which may be a lie.
struct Items<'r, 'de> {
    reader: &'r mut Reader<'de>,
    left: Option<u64>,
}

impl Items<'_, '_> {
    /// Counts off an item, unless there is none.
    fn advance(&mut self) -> bool {
        if self.left.is_none() && self.reader.eat(BREAK) {
            self.left = Some(0);
        }
        let has_more = self.left != Some(0);
        self.left = self.left.map(|left| left.saturating_sub(1));
        has_more
    }
}

impl<'de> de::SeqAccess<'de> for Items<'_, 'de> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        self.advance().then(|| seed.deserialize(&mut *self.reader)).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, 'de> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Fault> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        seed.deserialize(&mut *self.reader)
    }
}

#[cfg(test)]
mod tests {
    use ciborium::{Value, cbor};

    use super::from_bytes;

    #[test]
    fn it_reads_what_ciborium_writes() {
        let numbers = cbor!([0, 23, 24, 256, 65_536, u64::MAX, -1, -25, i64::MIN, 0.5, 1e10, 0.1, f64::INFINITY]);
        let value = cbor!({"é" => [true, false, null, Value::Bytes(vec![7; 300])], "" => {}, "n" => numbers.unwrap()});
        let mut bytes = Vec::new();
        ciborium::into_writer(value.as_ref().unwrap(), &mut bytes).unwrap();
        assert_eq!(from_bytes::<Value>(&bytes).unwrap(), value.unwrap());
        assert!((0..bytes.len()).all(|length| from_bytes::<Value>(&bytes[..length]).is_err()));
        // Lists without a length: [[1], 2], and one that is too long for its tuple.
        assert_eq!(from_bytes::<([u8; 1], u8)>(b"\x9f\x9f\x01\xff\x02\xff").unwrap(), ([1], 2));
        assert!(from_bytes::<(u8,)>(b"\x9f\x01\x02\xff").is_err());
    }
}
