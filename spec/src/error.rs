//! What is wrong with a spec, and where.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) type Result<T, E = SpecError> = std::result::Result<T, E>;

/// Where a value came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    /// A whole document, by its path or another name.
    Document(Arc<str>),
    /// A line of a file.
    Line {
        /// The path as the user gave it.
        file: Arc<str>,
        /// Counted from 1.
        line: usize,
    },
    /// The `--set` of this key.
    Set(Arc<str>),
    /// This dotted key of a spec that was built in memory.
    Key(Arc<str>),
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Document(name) => write!(f, "{}", visible(name)),
            Self::Line { file, line } => write!(f, "{}:{line}", visible(file)),
            Self::Set(key) => write!(f, "--set {}", visible(key)),
            Self::Key(key) => write!(f, "spec key {}", visible(key)),
        }
    }
}

impl Place {
    /// An error at this place.
    pub fn error(&self, cause: impl Into<String>, remedy: impl Into<String>) -> SpecError {
        SpecError { place: self.clone(), cause: cause.into(), remedy: remedy.into() }
    }
}

/// A mistake in a spec. It displays on one line, as `FILE:LINE: cause; remedy`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{place}: {}; {}", visible(.cause), visible(.remedy))]
pub struct SpecError {
    /// Where the mistake stands.
    pub place: Place,
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub remedy: String,
}

/// Whether a character does something to a terminal or a page other than show itself.
pub(crate) fn is_unprintable(c: char) -> bool {
    fedsa_common::text::is_unprintable(c) || matches!(c, '\u{200b}' | '\u{feff}')
}

fn visible(text: &str) -> String {
    text.chars().map(|c| if is_unprintable(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// The user's text in backticks, cut to a length that fits in a message.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}

/// "`a`, `b` or `c`".
pub(crate) fn one_of<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let words: Vec<String> = words.into_iter().map(quoted).collect();
    match words.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => words.concat(),
    }
}
