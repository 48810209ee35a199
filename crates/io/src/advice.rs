//! What messages point to, without knowing how the caller's interface spells it.

use std::fmt;

/// An option that settles what an error or a note is about. Most are fields of the options for
/// reading; a program adds its own flag for it to the message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setting {
    /// What stands between cells.
    Separator,
    /// That the first row is a header.
    Header,
    /// That the first row is data.
    NoHeader,
    /// How many lines stand above the table.
    Skip,
    /// The encoding of the text.
    Encoding,
    /// The decimal mark.
    Decimal,
    /// The order of day, month and year.
    Dates,
    /// The index of a LIBSVM file's first feature.
    IndexBase,
    /// The target column.
    Target,
    /// The file with an array's labels.
    Labels,
    /// The column of strings to learn from.
    Text,
    /// Columns that are features, whatever they look like.
    Keep,
    /// Columns that are categories.
    Categorical,
    /// Columns that are not features.
    Ignore,
    /// That the target is classes.
    Classification,
    /// That the target is a quantity.
    Regression,
    /// That columns are not standardised in training.
    NoScaling,
    /// How a tied vote between classes is settled.
    Ties,
}

/// Something that was guessed, filled in or left out, for people to read.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// What happened.
    pub text: String,
    /// The option that changes it, if there is one.
    pub setting: Option<Setting>,
}

impl Note {
    pub(crate) fn advising(text: impl Into<String>, setting: Setting) -> Self {
        Self { text: text.into(), setting: Some(setting) }
    }
}

impl From<String> for Note {
    fn from(text: String) -> Self {
        Self { text, setting: None }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
