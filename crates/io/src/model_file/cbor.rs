//! Reads CBOR into types that hold trait objects.
//!
//! typetag passes an error up by printing it, several times for each level of nesting. ciborium's
//! errors print as Rust literals, so each pass would double the backslashes in the message. Here
//! ciborium only parses, and the types are read from its tree with an error that prints as it is.

use std::fmt::Display;

use ciborium::Value as Tree;
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};

use crate::printable;

/// A message may quote the file. Past twice this many characters, its middle is left out.
const KEPT_AT_EACH_END: usize = 200;

/// What is wrong with some CBOR, in one short line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fault(String);

impl Fault {
    pub fn new(message: impl Display) -> Self {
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

/// The value in some bytes.
pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Fault> {
    from_tree(ciborium::from_reader(bytes).map_err(|error| match error {
        ciborium::de::Error::RecursionLimitExceeded => Fault::new("it is nested too deeply"),
        _ => Fault::new("its body is not well formed"),
    })?)
}

pub fn from_tree<T: DeserializeOwned>(tree: Tree) -> Result<T, Fault> {
    T::deserialize(Node(tree))
}

struct Node(Tree);

impl IntoDeserializer<'_, Fault> for Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

fn entries<'de>(map: Vec<(Tree, Tree)>) -> MapDeserializer<'de, impl Iterator<Item = (Node, Node)>, Fault> {
    MapDeserializer::new(map.into_iter().map(|(key, value)| (Node(key), Node(value))))
}

impl<'de> Deserializer<'de> for Node {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.0 {
            Tree::Null => visitor.visit_unit(),
            Tree::Bool(flag) => visitor.visit_bool(flag),
            Tree::Integer(number) => match (u64::try_from(number), i64::try_from(number)) {
                (Ok(number), _) => visitor.visit_u64(number),
                (_, Ok(number)) => visitor.visit_i64(number),
                _ => visitor.visit_i128(number.into()),
            },
            Tree::Float(number) => visitor.visit_f64(number),
            Tree::Text(text) => visitor.visit_string(text),
            Tree::Bytes(bytes) => visitor.visit_byte_buf(bytes),
            Tree::Array(items) => SeqDeserializer::new(items.into_iter().map(Node)).deserialize_any(visitor),
            Tree::Map(map) => entries(map).deserialize_any(visitor),
            _ => Err(Fault::new("it holds a tagged value")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    /// A variant is its name, or a map from its name to its fields.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.0 {
            Tree::Text(name) => visitor.visit_enum(name.into_deserializer()),
            Tree::Map(map) if map.len() == 1 => visitor.visit_enum(MapAccessDeserializer::new(entries(map))),
            other => Self(other).deserialize_any(visitor),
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
