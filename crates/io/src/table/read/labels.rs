//! Which labels are one class, and whether they are classes at all.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use mercer_models::Classes;
use unicode_normalization::UnicodeNormalization;

use crate::Note;
use crate::table::cell::{is_gap, is_missing};
use crate::table::level::level_key;
use crate::table::{listed, quoted};

/// Whether a target of `rows` rows that takes these values is a measurement rather than labels.
pub fn looks_like_quantity(mut values: Vec<f64>, rows: usize) -> bool {
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    let first = values.first().copied().unwrap_or_default();
    let are_numbered =
        (first == 0.0 || first == 1.0) && values.iter().zip(0..).all(|(&value, step)| value == first + f64::from(step));
    let seldom_repeat = values.len() > 5 && 2 * values.len() > rows;
    seldom_repeat || values.len() > if are_numbered { 100 } else { 20 }
}

/// Whether a cell is no target under any task. `None` and `NA` may prove to be classes.
#[inline]
pub(super) fn is_never_a_label(cell: &str) -> bool {
    is_gap(cell) && !matches!(cell, "None" | "NA")
}

/// What the spellings of one class have in common. A whole number may have a plus sign or a zero
/// fraction; any other digit counts, so `01` is not `1`, nor `1.10` `1.1`.
fn class_key(label: &str) -> String {
    let is_scientific = label.contains('.') && label.contains(['e', 'E']);
    if let Some(whole) = label.parse::<f64>().ok().filter(|value| is_scientific && *value == *value as i32 as f64) {
        return (whole as i32).to_string();
    }
    let (whole, fraction) = label.split_once('.').unwrap_or((label, ""));
    match whole.parse::<i128>() {
        Ok(0) if whole == "-0" && fraction.bytes().all(|digit| digit == b'0') => "0".into(),
        Ok(_) if fraction.bytes().all(|digit| digit == b'0') => whole.trim_start_matches('+').into(),
        _ => level_key(label),
    }
}

/// One level or class, with all of its spellings.
#[derive(Debug, Default)]
pub(super) struct Group<'a> {
    /// The commonest first.
    pub spellings: Vec<&'a str>,
    pub count: usize,
}

/// Spellings with their counts, grouped by `key` and in its order.
pub(super) fn grouped<'a>(counts: impl Iterator<Item = (&'a str, usize)>, key: fn(&str) -> String) -> Vec<Group<'a>> {
    let mut counts: Vec<_> = counts.collect();
    // Between equally common spellings the plainer wins: the shorter, or the one in small letters.
    counts.sort_unstable_by_key(|&(cell, count)| (Reverse(count), cell.len(), Reverse(cell)));
    let mut groups: BTreeMap<String, Group<'_>> = BTreeMap::new();
    for (cell, count) in counts {
        let group = groups.entry(key(cell)).or_default();
        group.spellings.push(cell);
        group.count += count;
    }
    groups.into_values().collect()
}

/// A line on the groups that were spelt in more than one way.
pub(super) fn respellings(groups: &[Group<'_>]) -> Option<Note> {
    let merged = groups.iter().filter(|group| group.spellings.len() > 1);
    let list = listed(merged.map(|group| format!("{} as {}", quoted(group.spellings[1]), quoted(group.spellings[0]))));
    (!list.is_empty()).then(|| format!("read {list}").into())
}

/// The classes of a column of labels.
#[derive(Debug, Clone, Default)]
pub(crate) struct ClassNames {
    /// In the order of their values if all are numbers, and otherwise of their text.
    pub names: Vec<String>,
    /// The class of each spelling. One that has none is a missing label.
    places: HashMap<String, usize>,
    pub note: Option<Note>,
}

impl ClassNames {
    /// The classes of spellings with these counts. Those that a schema has declared are each a
    /// class. One that is another spelling of one of `known` takes that name.
    pub fn new(counts: &[(&str, usize)], is_declared: bool, known: &[String]) -> Self {
        let words = || counts.iter().map(|entry| entry.0).filter(|label| !is_missing(label));
        let are_numbers = words().next().is_some() && words().all(|label| label.parse::<f64>().is_ok());
        // Skipping `NA` here would lose North America or Namibia.
        let is_region = |label: &str| {
            matches!(label, "EMEA" | "APAC")
                || label.len() == 2 && label.bytes().all(|byte| byte.is_ascii_uppercase()) && label != "NO"
        };
        let is_class = |label: &str| match label {
            "" => false,
            _ if is_declared || !is_missing(label) || known.iter().any(|name| name == label) => true,
            "NA" => words().any(is_region),
            _ => !are_numbers && !is_never_a_label(label),
        };
        let groups = grouped(
            counts.iter().copied().filter(|entry| is_class(entry.0)),
            if is_declared { str::to_string } else { class_key },
        );
        let known_keys: HashMap<String, &String> = known.iter().map(|name| (class_key(name), name)).collect();
        let name = |group: &Group<'_>| -> String {
            let label = group.spellings[0];
            let exact = || known.iter().find(|name| *name == label);
            let same_number = || Classes::find(known, label).map(|place| &known[place]);
            let found = exact().or_else(|| known_keys.get(&class_key(label)).copied()).or_else(same_number);
            // As `numpy.savetxt` writes whole numbers.
            let plain = || if are_numbers && label.contains("e+") { class_key(label) } else { label.nfc().collect() };
            found.cloned().unwrap_or_else(plain)
        };
        let of_groups: Vec<String> = groups.iter().map(name).collect();
        let mut names = of_groups.clone();
        let value = |name: &str| name.parse::<f64>().ok().filter(|_| are_numbers).unwrap_or_default();
        let order = |a: &String, b: &String| value(a).total_cmp(&value(b)).then(a.cmp(b));
        names.sort_by(order);
        names.dedup();
        let mut places = HashMap::default();
        for (group, name) in groups.iter().zip(&of_groups) {
            let place = names.partition_point(|other| order(other, name).is_lt());
            places.extend(group.spellings.iter().map(|&spelling| (spelling.into(), place)));
        }
        Self { names, places, note: respellings(&groups) }
    }

    pub fn find(&self, label: &str) -> Option<usize> {
        self.places.get(label).copied()
    }
}
