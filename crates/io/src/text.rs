//! Numbers and users' text on their way out.

use std::borrow::Cow;
use std::fmt;

/// Prints the shortest text that reads back as the same number, with an exponent if it is very
/// large or small.
#[derive(Debug, Clone, Copy)]
pub struct Number(pub f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0.0 || (1e-5..1e16).contains(&self.0.abs()) {
            write!(f, "{}", self.0)
        } else {
            write!(f, "{:e}", self.0)
        }
    }
}

/// The text with escapes for the characters that would steer a terminal or reorder its line.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |letter: char| letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    text.chars()
        .map(|letter| if steers(letter) { letter.escape_default().to_string() } else { letter.into() })
        .collect()
}
