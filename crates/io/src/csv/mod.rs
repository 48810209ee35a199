//! Delimited text as people save it. It is read as a [`TableFile`](crate::table::TableFile), and
//! written by a [`Writer`].

mod dialect;
mod header;
mod layout;
mod quotes;
mod sample;
mod write;

pub(crate) use layout::layout;
pub use write::Writer;
