//! Loads a model file whose length and checksum are put right, and uses whatever loads.

#![no_main]

use ciborium::Value;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use mercer_io::ModelFile;

const MAGIC_AND_VERSION: &[u8] = b"\x89MERCER\n\x01\0\0\0";

/// An input is laid out as a model file, so that real ones serve as seeds.
fn body(file: &[u8]) -> &[u8] {
    file.get(MAGIC_AND_VERSION.len() + 8..file.len().saturating_sub(4)).unwrap_or_default()
}

fn sealed(body: &[u8]) -> Vec<u8> {
    let mut file = [MAGIC_AND_VERSION, &(body.len() as u64).to_le_bytes(), body].concat();
    file.extend(crc32fast::hash(&file).to_le_bytes());
    file
}

fuzz_target!(|bytes: &[u8]| {
    match ModelFile::from_bytes(&sealed(body(bytes))) {
        Ok(file) => mercer_fuzz::exercise(&file),
        Err(error) => mercer_fuzz::assert_brief(&error),
    }
});

// Most changes to bytes only break the CBOR, so three in four change a node of its tree instead.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = Random(seed.into());
    let changed = (random.below(4) > 0).then(|| with_changed_node(body(&data[..size]), &mut random)).flatten();
    match changed.map(|body| sealed(&body)).filter(|file| file.len() <= max_size) {
        Some(file) => {
            data[..file.len()].copy_from_slice(&file);
            file.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});

/// A linear congruential generator.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, values: &[T]) -> T {
        values[self.below(values.len())]
    }
}

fn with_changed_node(body: &[u8], random: &mut Random) -> Option<Vec<u8>> {
    let mut tree: Value = ciborium::from_reader(body).ok()?;
    change(&mut tree, random);
    let mut changed = Vec::new();
    ciborium::into_writer(&tree, &mut changed).ok()?;
    Some(changed)
}

/// Walks down at random, and gives the node where it stops an awkward value.
fn change(node: &mut Value, random: &mut Random) {
    const SIZES: [u64; 9] = [0, 1, 2, 63, 1 << 16, 1 << 24, u32::MAX as u64, 1 << 40, u64::MAX];
    const NUMBERS: [f64; 7] = [0.0, -1.0, 5e-324, 1e20, f64::MAX, f64::INFINITY, f64::NAN];
    match node {
        _ if random.below(50) == 0 => *node = Value::Null,
        Value::Map(entries) if !entries.is_empty() => {
            let place = random.below(entries.len());
            match random.below(30) {
                0 => _ = entries.remove(place),
                // A matrix stays whole only if its sizes and its values change together.
                1..4 if entries.iter().any(|entry| entry.1.is_bytes()) => {
                    for (_, value) in entries {
                        match value {
                            Value::Bytes(bytes) => bytes.clear(),
                            _ => *value = if random.below(2) == 0 { 0 } else { random.pick(&SIZES) }.into(),
                        }
                    }
                }
                _ => change(&mut entries[place].1, random),
            }
        }
        Value::Array(items) if !items.is_empty() => {
            let place = random.below(items.len());
            match random.below(6) {
                0 => items.truncate(place),
                1 => items.push(items[place].clone()),
                _ => change(&mut items[place], random),
            }
        }
        Value::Bytes(bytes) if bytes.len() >= 8 => {
            let start = 8 * random.below(bytes.len() / 8);
            let word = [random.pick(&SIZES), random.pick(&NUMBERS).to_bits()];
            bytes[start..start + 8].copy_from_slice(&random.pick(&word).to_le_bytes());
        }
        Value::Float(number) => *number = random.pick(&NUMBERS),
        Value::Bool(flag) => *flag = !*flag,
        Value::Text(text) => text.clear(),
        _ => *node = random.pick(&SIZES).into(),
    }
}
