//! The guesses: each column's type, which columns are row ids, and whether a target is a quantity.

use super::profile::Profile;
use super::survey::Column;
use super::{Encoding, Error, Feature, Guess, Kind, MAX_COLUMNS, MAX_LEVELS, Result, Survey, listed, quoted};
use mercer_models::Task;

/// With fewer rows, being all different or counting up says little about a column.
const ROWS_TO_JUDGE: usize = 20;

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

impl Survey {
    /// Whether the target calls for regression rather than classification.
    pub fn target_is_quantity(&self) -> bool {
        let [target] = self.targets[..] else { return !self.targets.is_empty() };
        let Column { profile, is_categorical, is_numeric, .. } = &self.columns[target];
        let has_many_amounts = profile.with_unit > 0 && profile.distinct_values > 20;
        *is_numeric
            || !is_categorical
                && profile.is_numeric()
                && (has_many_amounts || looks_like_quantity(profile.distinct_numbers(), profile.filled()))
    }

    /// The feature that a column becomes, or why it becomes none.
    fn judge(&self, place: usize, task: Task) -> Result<Result<Kind, &'static str>> {
        let (name, column) = (&self.header.names[place], &self.columns[place]);
        let (profile, is_wanted) = (&column.profile, column.is_kept || column.is_numeric || column.is_categorical);
        Ok(if profile.filled() == 0 && !is_wanted && (self.roles.guess != Guess::Nothing || is_unnamed(name)) {
            Err("it is empty")
        } else if self.roles.guess == Guess::Nothing {
            Ok(Kind::Number { unit: String::new() })
        } else if column.is_categorical {
            Ok(category(profile))
        } else if profile.is_dates() {
            if task == Task::Novelty && !is_wanted {
                return Ok(Err("every later date would be an outlier; --keep keeps it"));
            }
            let order = self.date_order(place, None)?;
            let (first, last) = profile.spans[order.map_or(0, |order| order as usize)].unwrap_or_default();
            Ok(Kind::Date { order, first, last })
        } else if !is_wanted && self.roles.guess == Guess::TypesAndIds && self.is_row_id(place) {
            Err("it looks like a row id; --keep keeps it, and --text reads it as strings")
        } else if column.is_numeric || profile.is_numeric() || profile.filled() == 0 {
            Ok(Kind::Number { unit: profile.usual_unit().into() })
        } else {
            Ok(category(profile))
        })
    }

    fn is_row_id(&self, place: usize) -> bool {
        let (name, profile) = (&self.header.names[place], &self.columns[place].profile);
        let has_id_name =
            (is_id_name(name) || place == 0 && is_unnamed(name)) && profile.filled() > 1 && profile.is_nearly_unique();
        if !profile.is_numeric() {
            return has_id_name || profile.filled() >= ROWS_TO_JUDGE && profile.is_nearly_unique();
        }
        // The x of a curve counts up too, and is all that there is to learn from.
        let is_other =
            |(other, column): (usize, &Column)| other != place && !column.is_taken && column.profile.filled() > 0;
        (has_id_name && !profile.has_fractions || profile.filled() >= ROWS_TO_JUDGE && profile.counts_up())
            && self.columns.iter().enumerate().any(is_other)
    }
}

fn is_unnamed(name: &str) -> bool {
    name.to_lowercase().starts_with("unnamed")
}

fn is_id_name(name: &str) -> bool {
    let lower = name.to_lowercase();
    let words: Vec<&str> =
        lower.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let ends_in_id = name.ends_with("Id")
        || name.strip_suffix("ID").is_some_and(|stem| stem.len() == 1 || stem.ends_with(char::is_lowercase));
    ends_in_id
        || matches!(
            words[..],
            [] | ["unnamed", "0"] | ["id", ..] | [.., "id" | "uuid"] | ["row", "no" | "number" | "names"]
        )
        || matches!(words[..], ["index" | "idx" | "row" | "rowid" | "rownames" | "rownumber" | "no" | "key"])
}

fn category(profile: &Profile) -> Kind {
    let mut levels: Vec<_> = profile.levels().into_iter().collect();
    let is_pooled = levels.len() > MAX_LEVELS;
    levels.sort_by_key(|level| std::cmp::Reverse(level.1.count));
    levels.truncate(MAX_LEVELS);
    levels.sort_by(|a, b| a.0.cmp(&b.0));
    Kind::Category { levels: levels.iter().map(|level| level.1.spellings[0].into()).collect(), is_pooled }
}

impl Encoding {
    /// Decides what each column of a surveyed training file becomes.
    pub fn learn(survey: &Survey, task: Task) -> Result<Self> {
        if survey.rows() == 0 {
            return Err(Error::NoRows("; give at least one"));
        }
        if task.is_supervised() && survey.targets.iter().any(|&target| survey.columns[target].profile.filled() == 0) {
            return Err(Error::NoRows(" with a target; fill it in, or choose another --target"));
        }
        let (names, index) = (&survey.header.names, survey.header.index());
        let (mut features, mut left_out) = (Vec::new(), Vec::new());
        features.extend(survey.text.map(|place| Feature { name: names[place].clone(), kind: Kind::Text }));
        for place in (0..names.len()).filter(|&place| !survey.columns[place].is_taken) {
            let name = names[place].clone();
            match if survey.text.is_some() {
                Err("a string kernel sees only --text")
            } else {
                survey.judge(place, task)?
            } {
                Ok(kind) => features.push(index.find(&name).map(|_| Feature { name, kind })?),
                // What a separator at the end of each line leaves.
                Err(_) if is_unnamed(&name) && survey.columns[place].profile.filled() == 0 => {}
                Err(reason) => left_out.push((name, reason.to_string())),
            }
        }
        if features.is_empty() {
            let reasons = left_out.iter().map(|(name, reason)| format!("; {} is left out, as {reason}", quoted(name)));
            let reasons: String = reasons.take(3).collect();
            let remedy = "; if the columns were not told apart, give --separator";
            return Err(Error::NoFeatures(if reasons.is_empty() { remedy.into() } else { reasons }));
        }
        let width: usize = features.iter().map(|feature| feature.kind.width()).sum();
        if width > MAX_COLUMNS {
            return Err(Error::TooWide { found: width, what: "features after one-hot encoding" });
        }
        let (header, targets) = (survey.header.clone(), survey.target_names());
        let mut encoding = Self { header, features, targets, decimal: survey.decimal(), notes: Vec::new() };
        encoding.notes = encoding.describe(&left_out);
        encoding.notes.extend(respellings(survey, &encoding, task));
        Ok(encoding)
    }

    /// A line for each kind of guess that was made.
    fn describe(&self, left_out: &[(String, String)]) -> Vec<String> {
        let line = |start: &str, item: fn(&Kind) -> Option<String>| {
            let items = self.features.iter().filter_map(|feature| Some(quoted(&feature.name) + &item(&feature.kind)?));
            Some(listed(items)).filter(|list| !list.is_empty()).map(|list| format!("{start}: {list}"))
        };
        let typed = [
            line("one-hot encoded", |kind| matches!(kind, Kind::Category { .. }).then(|| format!(" ({kind})"))),
            line("dates read as days", |kind| matches!(kind, Kind::Date { .. }).then(String::new)),
            line("read as numbers", |kind| match kind {
                Kind::Number { unit } if !unit.is_empty() => Some(format!(" (in {unit})")),
                _ => None,
            }),
        ];
        let mut left_out: Vec<_> = left_out.iter().collect();
        left_out.sort_by_key(|entry| &entry.1);
        let dropped = left_out.chunk_by(|a, b| a.1 == b.1);
        let dropped = dropped
            .map(|same| format!("left out {}: {}", listed(same.iter().map(|entry| quoted(&entry.0))), same[0].1));
        typed.into_iter().flatten().chain(dropped).collect()
    }
}

/// A line on the levels and classes that were spelled in more than one way.
fn respellings(survey: &Survey, encoding: &Encoding, task: Task) -> Option<String> {
    let index = survey.header.index();
    let categories = encoding.features.iter().filter(|feature| matches!(feature.kind, Kind::Category { .. }));
    let classes = survey.targets.iter().copied().filter(|_| task == Task::Classification);
    let columns = categories.filter_map(|feature| index.find(&feature.name).ok()).chain(classes);
    let levels = columns.flat_map(|column| survey.columns[column].profile.levels().into_values());
    let merged = levels.filter(|level| level.spellings.len() > 1);
    let list = listed(merged.map(|level| format!("{} as {}", quoted(level.spellings[1]), quoted(level.spellings[0]))));
    (!list.is_empty()).then(|| format!("read {list}"))
}
