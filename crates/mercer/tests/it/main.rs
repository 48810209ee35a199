//! The Rust API as a user meets it, through the facade alone.

mod input;
mod predict;
mod serving;

use std::fmt::{Debug, Display};

const PENGUINS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/data/penguins.csv");

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance), "{found:?} is not {expected:?}");
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T, impl Display>, words: &str) {
    let message = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(message.contains(words), "{message}");
}

/// Thirty rows of three columns, in three groups that take turns.
fn rows() -> Vec<[f64; 3]> {
    let row = |index: u32| {
        let (group, step) = (f64::from(index % 3), f64::from(index));
        [4.0 * group + step.sin(), 2.0 * group * group + step.cos(), (3.0 * step).sin()]
    };
    (0..30).map(row).collect()
}

/// The group of each of [`rows`], under labels whose order as text is not their own.
fn labels() -> Vec<i32> {
    (0..30).map(|index| [2, 10, -1][index % 3]).collect()
}
