//! Imports a LIBSVM model, and uses whatever comes of it.

#![no_main]

use mercer_io::{Source, libsvm};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match libsvm::import(&Source::from_bytes("input", bytes), None, &mercer_fuzz::context().compute) {
        Ok(file) => mercer_fuzz::exercise(&file),
        Err(error) => mercer_fuzz::assert_brief(&error),
    }
});
