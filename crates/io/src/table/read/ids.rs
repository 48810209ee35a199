//! Telling what names rows from what describes them.

use mercer_models::Task;

use super::MAX_LEVELS;
use super::profile::Profile;

/// With fewer rows, being all different or filling a range says little about a column.
const ROWS_TO_JUDGE: usize = 20;

/// Words for what is counted or timed, whose values may well be 1, 2, 3 and so on.
const QUANTITIES: &str = "t x time timestamp date second minute hour day week month quarter year yr age period season \
                          step epoch iteration round generation cycle count size length dose";

/// Words for what a row may be one of, and for its number.
const NUMBERINGS: &str = "no nr num number serial index idx key code row record case sample obs observation item \
                          subject patient person participant customer user";

/// The words of a name in small letters: `PassengerId` and `passenger_id` have the same two.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if previous.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
        previous = letter;
    }
    spaced.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
}

fn has_word(name: &str, list: &str) -> bool {
    let is_listed = |word: &str| list.split_whitespace().any(|own| own == word || word.strip_suffix('s') == Some(own));
    words(name).iter().any(|word| is_listed(word))
}

pub(super) fn is_unnamed(name: &str) -> bool {
    name.to_lowercase().starts_with("unnamed")
}

/// Whether a column's name says that it names rows, as does the lack of one above the first.
pub(super) fn has_id_name(name: &str, place: usize) -> bool {
    let words = words(name);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    place == 0 && is_unnamed(name)
        || name.len() == 3 && name.ends_with("ID")
        || matches!(
            words[..],
            [] | ["unnamed", "0"]
                | ["id", ..]
                | [.., "id" | "uuid"]
                | ["row" | "serial" | "sr" | "sl" | "s", "no" | "nr" | "number" | "names"]
                | ["index" | "idx" | "row" | "rowid" | "rownames" | "rownumber" | "no" | "nr" | "key"]
        )
}

impl Profile {
    /// Whether at most one cell in ten repeats an earlier one.
    pub(super) fn is_nearly_unique(&self) -> bool {
        self.filled() > 1 && 10 * self.distinct() >= 9 * self.filled()
    }

    /// Whether the cells are words that are too many and too different to be levels.
    pub(super) fn has_unique_words(&self) -> bool {
        self.filled() >= ROWS_TO_JUDGE && self.is_nearly_unique()
    }

    /// Whether the cells are different strings of at least `len` words on average, most of them in
    /// small letters, as those of names and addresses are not.
    pub(super) fn has_phrases(&self, len: usize) -> bool {
        let words = &self.words;
        let are_varied = 2 * self.distinct() > self.filled() || self.distinct() > MAX_LEVELS;
        let are_long = words.tokens >= len * self.filled() && 2 * words.small_tokens >= words.tokens;
        words.count > 1 && are_varied && (are_long || words.tokens >= 8 * self.filled())
    }

    /// Whether a column of numbers numbers the rows. `name` is `None` without a header.
    ///
    /// Whole numbers that hardly ever repeat and nearly fill their range, in any order, are no
    /// measurement. They may be a time or a count, which only their name can tell; under a name that
    /// tells nothing, rising ones are taken for the x of a curve if the target is a quantity.
    pub(super) fn numbers_the_rows(&self, name: Option<&str>, place: usize, task: Task) -> bool {
        let numbers = &self.numbers;
        if numbers.has_fractions || numbers.with_unit > 0 {
            return false;
        }
        if name.is_some_and(|name| has_id_name(name, place)) {
            return self.is_nearly_unique();
        }
        let count = numbers.evidence.count;
        let is_run =
            count >= ROWS_TO_JUDGE && numbers.distinct.share() > 0.96 && numbers.range.len() < 1.6 * count as f64;
        let are_years = numbers.range.0 >= 1800.0 && numbers.range.1 <= 2100.0;
        is_run
            && match name {
                Some(name) if has_word(name, QUANTITIES) => false,
                Some(name) if has_word(name, NUMBERINGS) => true,
                Some(_) if task == Task::Regression && !numbers.has_fallen => false,
                _ => !are_years,
            }
    }
}
