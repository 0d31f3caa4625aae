//! Errors that say where, why and what to do, with and without the table's content.

use std::fmt;

/// The result of reading a table.
pub type Result<T, E = TableError> = std::result::Result<T, E>;

/// A table that cannot be read. It displays as `FILE:LINE: cause; remedy`, and may quote a cell.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}: {}", self.place(), self.message.full)]
pub struct TableError {
    file: String,
    line: Option<u64>,
    message: Message,
}

impl TableError {
    /// The same message with nothing that was read from the file, not even a header, so that it may leave the site.
    pub fn redacted(&self) -> String {
        format!("{}: {}", self.place(), self.message.redacted)
    }

    /// The name of the input.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line at fault, unless the fault is the whole file's.
    pub fn line(&self) -> Option<u64> {
        self.line
    }

    fn place(&self) -> String {
        self.line.map_or_else(|| self.file.clone(), |line| format!("{}:{line}", self.file))
    }
}

/// A cause and a remedy, built piece by piece so that the file's content cannot reach the redacted form.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Message {
    full: String,
    redacted: String,
}

impl Message {
    /// Starts with text that holds nothing from the file.
    pub fn new(text: impl fmt::Display) -> Self {
        Self::default().say(text)
    }

    /// Adds text that holds nothing from the file.
    pub fn say(self, text: impl fmt::Display) -> Self {
        self.private(&text, &text)
    }

    /// Adds text from the file, and what stands for it in the redacted form.
    pub fn private(mut self, text: impl fmt::Display, instead: impl fmt::Display) -> Self {
        self.full += &text.to_string();
        self.redacted += &instead.to_string();
        self
    }

    pub fn cell(self, cell: impl AsRef<[u8]>) -> Self {
        self.private(quote(&String::from_utf8_lossy(cell.as_ref())), "a value")
    }

    pub fn then(self, other: &Message) -> Self {
        self.private(&other.full, &other.redacted)
    }

    pub fn at(self, file: &str, line: u64) -> TableError {
        TableError { file: file.to_owned(), line: Some(line), message: self }
    }

    pub fn about(self, file: &str) -> TableError {
        TableError { file: file.to_owned(), line: None, message: self }
    }
}

/// Quotes text for a terminal: short, and with control characters spelt out.
pub(crate) fn quote(text: &str) -> String {
    const SHOWN: usize = 60;
    let shown: String = text.chars().take(SHOWN).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}

pub(crate) fn unreadable(error: &std::io::Error) -> Message {
    Message::new(format_args!("cannot read the file: {error}; check its path and permissions"))
}

pub(crate) const NOT_UTF8: &str = " is not UTF-8 text; save the file as \"CSV UTF-8\"";
