//! The names and values on one line, bare or in either kind of quotes.

use std::borrow::Cow;

/// What is left of a line.
pub(super) struct Tokens<'a>(&'a str);

impl<'a> Tokens<'a> {
    pub fn new(line: &'a str) -> Self {
        Self(line.trim())
    }

    /// Whether nothing but a comment is left.
    pub fn is_over(&self) -> bool {
        self.0.is_empty() || self.0.starts_with('%')
    }

    /// Moves past `sign`, if it comes next.
    pub fn skip(&mut self, sign: char) -> bool {
        self.0.strip_prefix(sign).map(|rest| self.0 = rest.trim_start()).is_some()
    }

    /// The next token: one in quotes, or the text before any of `stops`. A bare `?` is empty.
    pub fn next(&mut self, stops: &str) -> Result<Cow<'a, str>, String> {
        let text = self.0;
        let Some(quote) = text.chars().next().filter(|letter| matches!(letter, '\'' | '"')) else {
            let is_stop = |(place, byte): (usize, u8)| {
                stops.as_bytes().contains(&byte) || byte == b'%' && (place == 0 || text[..place].ends_with([' ', '\t']))
            };
            let (token, rest) = text.split_at(text.bytes().enumerate().position(is_stop).unwrap_or(text.len()));
            self.0 = rest.trim_start();
            return Ok(Some(token.trim_end()).filter(|&token| token != "?").unwrap_or_default().into());
        };
        let mut token = String::new();
        let mut letters = text[1..].chars();
        while let Some(letter) = letters.next() {
            token.push(match letter {
                _ if letter == quote => {
                    self.0 = letters.as_str().trim_start();
                    return Ok(token.into());
                }
                '\\' => match letters.next() {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('t') => '\t',
                    escaped => escaped.unwrap_or('\\'),
                },
                _ => letter,
            });
        }
        Err("a quote is never closed; close it, and put a backslash before a quote within text".into())
    }

    /// The tokens up to the end of the line, or up to a brace if that is among `stops`.
    pub fn list(&mut self, stops: &str) -> Result<Vec<Cow<'a, str>>, String> {
        let mut tokens = Vec::new();
        loop {
            tokens.push(self.next(stops)?);
            let is_closed = stops.contains('}') && self.0.starts_with('}');
            if !self.skip(',') && (is_closed || self.is_over()) {
                return Ok(tokens);
            }
        }
    }
}
