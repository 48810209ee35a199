//! Tiles against single pairs, on every path.

mod conformance;
mod engine;
mod gradient;
mod precision;
