//! What every model shares: the traits, their data and their context. It knows of no model family.

pub(crate) mod classes;
pub(crate) mod context;
pub(crate) mod dataset;
pub(crate) mod error;
pub(crate) mod estimator;
pub(crate) mod model;
pub(crate) mod pipeline;
pub(crate) mod settings;
mod support;
pub(crate) mod typed;
