//! Deciding what each column of a training file becomes.

use std::cmp::Reverse;

use mercer_models::Task;

use super::ids::{has_id_name, is_unnamed};
use super::labels::{Group, grouped, respellings};
use super::profile::Profile;
use super::survey::Column;
use super::{Declared, Guess, MAX_LEVELS, Survey};
use crate::table::cell::is_gap;
use crate::table::level::level_key;
use crate::table::{DateOrder, Decimal, Encoding, Error, Feature, Kind, MAX_COLUMNS, Result, listed, quoted};
use crate::{Note, Setting};

/// A string of this many words is a sentence, and not a name.
const SENTENCE_WORDS: usize = 4;

/// Why a column is no feature.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LeftOut {
    Empty,
    RowId,
    Strings,
    NoveltyDate,
    BesideText,
}

impl LeftOut {
    fn reason(self) -> (&'static str, Option<Setting>) {
        match self {
            Self::Empty => ("it is empty", None),
            Self::RowId => ("it looks like a row id", Some(Setting::Keep)),
            Self::Strings => ("it looks like a row id or free text", Some(Setting::Text)),
            Self::NoveltyDate => ("every later date would be an outlier", Some(Setting::Keep)),
            Self::BesideText => ("a string kernel sees one column of text", None),
        }
    }
}

/// A column's place, and what it becomes.
type Verdict = (usize, Result<Kind, LeftOut>);

impl Column {
    /// The levels in the order of their keys.
    fn levels(&self) -> Vec<Group<'_>> {
        let is_declared = self.declared == Some(Declared::Levels);
        let counts = self.profile.spellings.iter().map(|(cell, &count)| (&**cell, count));
        let counts = counts.filter(|entry| if is_declared { !entry.0.is_empty() } else { !is_gap(entry.0) });
        grouped(counts, if is_declared { str::to_string } else { level_key })
    }

    fn category(&self) -> Kind {
        let mut levels: Vec<_> = self.levels().into_iter().enumerate().collect();
        let has_missing = match self.declared {
            Some(Declared::Levels) => self.profile.spellings.contains_key(""),
            _ => self.profile.gaps > 0,
        };
        let is_pooled = levels.len() > MAX_LEVELS || self.profile.is_full;
        levels.sort_by_key(|level| Reverse(level.1.count));
        levels.truncate(MAX_LEVELS);
        levels.sort_by_key(|level| level.0);
        Kind::Category {
            levels: levels.iter().map(|level| level.1.spellings[0].into()).collect(),
            is_pooled,
            has_missing,
        }
    }
}

impl Survey {
    /// The encoding of a surveyed training file, and a note for each kind of guess in it.
    pub fn learn(&self, task: Task) -> Result<(Encoding, Vec<Note>)> {
        if self.rows + self.unlabelled == 0 {
            return Err(Error::NoRows("; give at least one"));
        }
        let is_empty = |&target: &usize| self.columns[target].profile.filled() == 0;
        if task.is_supervised() && self.targets.iter().any(is_empty) {
            return Err(Error::NoRows(" with a target; fill it in, or choose another column"));
        }
        let decimal = self.decimal();
        let mut verdicts: Vec<Verdict> = Vec::new();
        for place in (0..self.columns.len()).filter(|&place| !self.columns[place].is_taken) {
            let verdict =
                if self.text.is_some() { Err(LeftOut::BesideText) } else { self.feature_kind(place, task, decimal)? };
            verdicts.push((place, verdict));
        }
        if let Some(text) = self.text.map_or_else(|| self.find_text(&verdicts), |text| Ok(Some(text)))? {
            verdicts.retain(|verdict| verdict.0 != text);
            for verdict in verdicts.iter_mut().filter(|verdict| verdict.1.is_ok()) {
                verdict.1 = Err(LeftOut::BesideText);
            }
            verdicts.push((text, Ok(Kind::Text)));
        }
        // The x of a curve counts up too, and is all that there is to learn from.
        if let [only] =
            &mut verdicts.iter_mut().filter(|verdict| verdict.1 != Err(LeftOut::Empty)).collect::<Vec<_>>()[..]
            && only.1 == Err(LeftOut::RowId)
            && self.columns[only.0].holds_numbers()
        {
            only.1 = Ok(self.number(only.0, decimal)?);
        }

        let names = &self.header.names;
        let index = self.header.index();
        let mut features = Vec::new();
        for (place, kind) in &verdicts {
            if let Ok(kind) = kind {
                index.find(&names[*place])?;
                features.push(Feature { name: names[*place].clone(), kind: kind.clone() });
            }
        }
        let left_out = self.describe_left_out(&verdicts);
        if features.is_empty() {
            let why = "; if the columns were not told apart, set the separator";
            let first = left_out.iter().rev().find(|note| note.setting.is_some()).or(left_out.first());
            let (why, setting) = first.map_or((why.into(), None), |note| (format!("; {note}"), note.setting));
            let problem = format!("no column is left as a feature{why}");
            return Err(Error::Undecided(problem, setting.unwrap_or(Setting::Separator)));
        }
        let width: usize = features.iter().map(|feature| feature.kind.width()).sum();
        if width > MAX_COLUMNS {
            return Err(Error::TooWide { found: width, what: "features after one-hot encoding" });
        }
        let mut notes = self.describe(&features);
        notes.extend(left_out);
        notes.extend(self.describe_counters(&verdicts));
        let categories = verdicts.iter().filter(|verdict| matches!(verdict.1, Ok(Kind::Category { .. })));
        notes.extend(respellings(&categories.flat_map(|verdict| self.columns[verdict.0].levels()).collect::<Vec<_>>()));
        let header = self.header.clone();
        Ok((Encoding { header, features, targets: self.target_names(), decimal, notes: Vec::new() }, notes))
    }

    /// The columns that [`Survey::learn`] leaves out because they number or name the rows, unless
    /// there is no other.
    pub fn row_ids(&self, task: Task) -> Vec<String> {
        let decimal = self.decimal();
        let places = (0..self.columns.len()).filter(|&place| !self.columns[place].is_taken && self.text.is_none());
        let is_id = |&place: &usize| self.feature_kind(place, task, decimal) == Ok(Err(LeftOut::RowId));
        let (ids, others): (Vec<usize>, Vec<usize>) = places.partition(is_id);
        ids.into_iter().filter(|_| !others.is_empty()).map(|place| self.header.names[place].clone()).collect()
    }

    fn number(&self, place: usize, file: Option<Decimal>) -> Result<Kind> {
        let unit = self.columns[place].profile.numbers.usual_unit().0;
        let unit = if self.roles.guess == Guess::Nothing { "" } else { unit };
        Ok(Kind::Number { unit: unit.into(), decimal: self.decimal_of(place, file, None)? })
    }

    /// The feature that a column becomes by itself, or why it becomes none.
    fn feature_kind(&self, place: usize, task: Task, decimal: Option<Decimal>) -> Result<Result<Kind, LeftOut>> {
        let name = &self.header.names[place];
        let column = &self.columns[place];
        let profile = &column.profile;
        let is_wanted = column.is_kept || column.is_numeric || column.is_categorical;
        let may_be_id = !is_wanted && self.roles.guess == Guess::TypesAndIds;
        let is_numbering = || profile.numbers_the_rows(self.header.is_named.then_some(name), place, task);
        let is_empty = profile.filled() == 0;
        Ok(if is_empty && !is_wanted && (self.roles.guess != Guess::Nothing || is_unnamed(name)) {
            Err(LeftOut::Empty)
        } else if self.roles.guess == Guess::Nothing {
            Ok(self.number(place, decimal)?)
        } else if column.is_categorical || column.holds_ticks() && self.roles.guess == Guess::TypesAndIds {
            Ok(column.category())
        } else if column.holds_dates() {
            if task == Task::Novelty && !is_wanted {
                return Ok(Err(LeftOut::NoveltyDate));
            }
            let orders @ [order, dotted_order] = self.date_orders(place, None)?;
            let usual = orders[usize::from(profile.dates.is_dotted())].unwrap_or(DateOrder::DayFirst);
            let range = profile.dates.ranges[usual as usize];
            Ok(Kind::Date { order, dotted_order, first: range.0, last: range.1 })
        } else if column.holds_numbers() || is_empty {
            if may_be_id && is_numbering() { Err(LeftOut::RowId) } else { Ok(self.number(place, decimal)?) }
        } else if may_be_id && has_id_name(name, place) && profile.is_nearly_unique() && !profile.has_phrases(2) {
            Err(LeftOut::RowId)
        } else if may_be_id && (profile.has_unique_words() || self.holds_sentences(column)) {
            Err(LeftOut::Strings)
        } else {
            Ok(column.category())
        })
    }

    fn holds_sentences(&self, column: &Column) -> bool {
        column.declared != Some(Declared::Levels) && column.profile.has_phrases(SENTENCE_WORDS)
    }

    /// The column of strings to learn from, if the others say next to nothing. It is an error if
    /// there are both strings and features worth having, since a model sees one or the other.
    fn find_text(&self, verdicts: &[Verdict]) -> Result<Option<usize>> {
        let profile = |place: usize| &self.columns[place].profile;
        let strings = verdicts.iter().filter(|verdict| verdict.1 == Err(LeftOut::Strings)).map(|verdict| verdict.0);
        let strings: Vec<usize> = strings.filter(|&place| 5 * profile(place).filled() >= self.rows).collect();
        let Some(&longest) = strings.iter().max_by_key(|&&place| profile(place).words.bytes) else { return Ok(None) };
        let sentences: Vec<usize> =
            strings.iter().copied().filter(|&place| self.holds_sentences(&self.columns[place])).collect();

        let features = verdicts.iter().filter(|verdict| verdict.1.is_ok()).map(|verdict| profile(verdict.0));
        let varying: Vec<&Profile> = features.filter(|profile| profile.distinct() > 1 || profile.gaps > 0).collect();
        let are_nearly_empty = varying.iter().all(|profile| 10 * profile.filled() < self.rows);
        match sentences[..] {
            [] if !are_nearly_empty => Ok(None),
            [] if varying.is_empty() || profile(longest).has_phrases(2) => Ok(Some(longest)),
            [only] if are_nearly_empty => Ok(Some(only)),
            _ => {
                let name = quoted(&self.header.names[sentences.first().copied().unwrap_or(longest)]);
                let problem = format!(
                    "column {name} holds text, and a model sees either one column of text or the other columns; \
                     learn from it, or ignore it"
                );
                Err(Error::Undecided(problem, Setting::Text))
            }
        }
    }

    /// A line for each kind of feature that is not a bare number.
    fn describe(&self, features: &[Feature]) -> Vec<Note> {
        let line = |start: &str, item: &dyn Fn(&Kind) -> Option<String>| {
            let items = features.iter().filter_map(|feature| Some(quoted(&feature.name) + &item(&feature.kind)?));
            Some(listed(items)).filter(|list| !list.is_empty()).map(|list| format!("{start}: {list}").into())
        };
        let lines = [
            line("one-hot encoded", &|kind| matches!(kind, Kind::Category { .. }).then(|| format!(" ({kind})"))),
            line("dates read as days", &|kind| matches!(kind, Kind::Date { .. }).then(String::new)),
            line("read as text", &|kind| (*kind == Kind::Text && self.text.is_none()).then(String::new)),
            line("read as numbers", &|kind| match kind {
                Kind::Number { unit, .. } if !unit.is_empty() => Some(format!(" (in {unit})")),
                _ => None,
            }),
        ];
        lines.into_iter().flatten().collect()
    }

    /// A line on the features that would be row ids if the target were classes.
    fn describe_counters(&self, verdicts: &[Verdict]) -> Option<Note> {
        let is_counter = |&place: &usize| {
            let name = self.header.is_named.then_some(&*self.header.names[place]);
            !self.columns[place].is_kept
                && self.columns[place].profile.numbers_the_rows(name, place, Task::Classification)
        };
        let numbers = verdicts.iter().filter(|verdict| matches!(verdict.1, Ok(Kind::Number { .. })));
        let list =
            listed(numbers.map(|verdict| verdict.0).filter(is_counter).map(|place| quoted(&self.header.names[place])));
        let is_doubtful = !list.is_empty() && verdicts.len() > 1 && self.roles.guess == Guess::TypesAndIds;
        is_doubtful.then(|| {
            Note::advising(
                format!("kept {list}, which counts up; leave it out if it only numbers the rows"),
                Setting::Ignore,
            )
        })
    }

    /// A line for each reason to leave columns out.
    fn describe_left_out(&self, verdicts: &[Verdict]) -> Vec<Note> {
        let names = &self.header.names;
        let mut left_out: Vec<(LeftOut, &String)> =
            verdicts.iter().filter_map(|(place, kind)| Some((*kind.as_ref().err()?, &names[*place]))).collect();
        // What a separator at the end of each line leaves.
        left_out.retain(|(why, name)| !(*why == LeftOut::Empty && is_unnamed(name)));
        left_out.sort_by_key(|entry| entry.0);
        let note = |same: &[(LeftOut, &String)]| {
            let (reason, setting) = same[0].0.reason();
            Note { text: format!("left out {}: {reason}", listed(same.iter().map(|entry| quoted(entry.1)))), setting }
        };
        left_out.chunk_by(|a, b| a.0 == b.0).map(note).collect()
    }
}
