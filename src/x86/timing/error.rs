//! What can be wrong with a timing table or a row of one.

use crate::prose::{did_you_mean, listed, nearest};

/// A table that does not exist, or a row that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TimingError {
    #[error("{0}")]
    Table(String),
    #[error("timing row `{row}`: {problem}")]
    Row { row: String, problem: String },
}

/// More would bury the message.
const MOST_LISTED: usize = 24;

/// Says that `name` is unknown, and suggests the nearest of `known`, or else lists them.
pub fn unknown<S: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let known: Vec<&str> = known.iter().map(S::as_ref).collect();
    match nearest(name, &known) {
        Some(near) => format!("unknown {what} `{name}`; {}", did_you_mean(near)),
        None if known.len() <= MOST_LISTED => {
            format!("unknown {what} `{name}`; use {}.", listed(&known, "or"))
        }
        None => format!("unknown {what} `{name}`."),
    }
}

/// The meaning of `name` among `words`.
pub fn choose<T: Copy>(what: &str, name: &str, words: &[(&str, T)]) -> Result<T, String> {
    let found = words.iter().find(|(word, _)| *word == name).map(|&(_, meaning)| meaning);
    found.ok_or_else(|| unknown(what, name, words.iter().map(|(word, _)| word)))
}

pub fn number(text: &str, range: std::ops::RangeInclusive<u16>) -> Result<u16, String> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("`{text}` must be a whole number from {} to {}", range.start(), range.end()))
}
