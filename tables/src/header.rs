//! Finds columns by name and gives each its role.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::MAX_COLUMNS;
use crate::error::{Message, NOT_UTF8, Result, TableError, quote};
use crate::schema::{Field, Meaning, Remedies, Role, Schema};
use crate::text::{column_key, nearest, trim, unguard};

/// How one site's table differs from the usual.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ReadOptions {
    /// From this site's headers to the names that the reader or the spec uses.
    pub rename: BTreeMap<String, String>,
    /// A column whose every value gets a table of its own.
    pub split_by: Option<String>,
}

/// A file's column names, and the schema that is being built for them.
pub(crate) struct Header {
    file: String,
    line: u64,
    /// After renaming; empty for an index or a column without a name.
    names: Vec<String>,
    columns_by_key: HashMap<String, Vec<usize>>,
    pub schema: Schema,
}

impl Header {
    pub fn new(file: &str, line: u64, cells: &[String], rename: &BTreeMap<String, String>) -> Result<Self> {
        if cells.len() > MAX_COLUMNS {
            let message =
                format_args!("there are more columns than the limit of {MAX_COLUMNS}; keep those that you use");
            return Err(Message::new(message).at(file, line));
        }
        let new_names: HashMap<_, _> = rename.iter().map(|(old, new)| (column_key(old), new)).collect();
        let first_named = cells.iter().position(|cell| !trim(cell).is_empty()).unwrap_or(0);
        let (mut names, mut fields) = (Vec::new(), Vec::new());
        let mut columns_by_key = HashMap::<_, Vec<_>>::default();
        for (column, cell) in cells.iter().enumerate() {
            let written = unguard(trim(cell));
            let key = column_key(written);
            let (name, role) = match new_names.get(&key) {
                Some(new) => (new.as_str(), Role::Skip),
                None if column < first_named || is_index_name(&key) => ("", Role::Skip),
                None if key.is_empty() || key.starts_with("unnamed:_") => ("", Role::Unnamed),
                None => (written, Role::Skip),
            };
            let position = format!("column {}", column + 1);
            let title = if name.is_empty() { position.clone() } else { format!("column {}", quote(written)) };
            if !name.is_empty() {
                columns_by_key.entry(column_key(name)).or_default().push(column);
            }
            fields.push(Field { role, title: Message::default().private(title, position), key, may_be_empty: false });
            names.push(name.to_owned());
        }
        let schema = Schema {
            fields,
            named: cells.iter().rposition(|cell| !trim(cell).is_empty()).map_or(0, |last| last + 1),
            matrix_width: 0,
            number_columns: 0,
            flag_columns: 0,
            label_columns: Vec::new(),
            vocabularies: Vec::new(),
            remedies: Remedies { empty: "fill it in, or delete the row", text: "write a number" },
        };
        let header = Self { file: file.to_owned(), line, names, columns_by_key, schema };
        // A misspelt `rename` could otherwise lose an optional column unnoticed.
        match rename.keys().find(|old| !header.schema.fields.iter().any(|field| field.key == column_key(old))) {
            Some(old) => Err(header.missing(old, "correct it under `rename`")),
            None => Ok(header),
        }
    }

    pub fn name(&self, column: usize) -> &str {
        &self.names[column]
    }

    pub fn error(&self, message: Message) -> TableError {
        message.at(&self.file, self.line)
    }

    /// The columns that have a name and no role yet.
    pub fn unused(&self) -> Vec<usize> {
        (0..self.names.len())
            .filter(|&c| !self.names[c].is_empty() && self.schema.fields[c].role == Role::Skip)
            .collect()
    }

    /// The column that the user calls `name`.
    pub fn named(&mut self, name: &str) -> Result<usize> {
        let columns = self.columns_by_key.get(&column_key(name)).cloned().unwrap_or_default();
        self.only(name, &columns)?.ok_or_else(|| self.missing(name, RENAME))
    }

    /// One of the reader's own columns, under any of its names, with or without separators between the words.
    pub fn required(&mut self, names: &[&str]) -> Result<usize> {
        self.known(names)?.ok_or_else(|| self.missing(names[0], RENAME))
    }

    /// As [`Header::required`], but only a near miss is an error: ignoring `termnal` would change the answer.
    pub fn optional(&mut self, names: &[&str]) -> Result<Option<usize>> {
        let found = self.known(names)?;
        let is_near = |&column: &usize| {
            let word = letters(&self.names[column]);
            let is_typo = |name: &&str| word.len() < 32 && strsim::osa_distance(&word, &letters(name)) == 1;
            names.iter().filter(|name| name.len() > 6).any(is_typo)
        };
        match self.unused().into_iter().find(is_near).filter(|_| found.is_none()) {
            Some(column) => Err(self.error(self.schema.fields[column].title.clone().say(format_args!(
                " is nearly {0}; call it {0} to use it, or something else to leave it out",
                quote(names[0])
            )))),
            None => Ok(found),
        }
    }

    /// Checks that a column which is used under the file's own name for it has a sound one.
    pub fn check_name(&self, column: usize) -> Result<()> {
        let title = &self.schema.fields[column].title;
        if self.names[column].contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.error(Message::new("the name of ").then(title).say(NOT_UTF8)));
        }
        match self.columns_by_key[&column_key(&self.names[column])][..] {
            [first, second, ..] => Err(self.repeated(title, first, second)),
            _ => Ok(()),
        }
    }

    /// Reads a column into the matrix, where columns stand in file order.
    pub fn matrix(&mut self, column: usize) -> Result<()> {
        self.schema.matrix_width += 1;
        self.assign(column, Role::Matrix)
    }

    /// Reads a column as [`Role::Numbers`] or [`Role::Probabilities`], and returns its place in the grid.
    pub fn numbers(&mut self, column: usize, role: fn(usize) -> Role) -> Result<usize> {
        let slot = self.schema.number_columns;
        self.schema.number_columns += 1;
        self.assign(column, role(slot)).map(|()| slot)
    }

    pub fn flags(&mut self, column: usize) -> Result<usize> {
        let slot = self.schema.flag_columns;
        self.schema.flag_columns += 1;
        self.assign(column, Role::Flags(slot)).map(|()| slot)
    }

    /// Reads a column as labels of a new vocabulary.
    pub fn labels(&mut self, column: usize, meaning: Meaning) -> Result<usize> {
        self.schema.vocabularies.push(meaning);
        self.more_labels(column)
    }

    /// Reads a column as labels of the latest vocabulary.
    pub fn more_labels(&mut self, column: usize) -> Result<usize> {
        let slot = self.schema.label_columns.len();
        self.schema.label_columns.push(self.schema.vocabularies.len() - 1);
        self.assign(column, Role::Labels(slot)).map(|()| slot)
    }

    pub fn split_by(&mut self, options: &ReadOptions) -> Result<Option<usize>> {
        let Some(name) = &options.split_by else { return Ok(None) };
        let column = self.named(name)?;
        self.labels(column, Meaning::Category).map(Some)
    }

    pub fn is_used(&self, column: usize) -> bool {
        self.schema.fields[column].role != Role::Skip
    }

    fn assign(&mut self, column: usize, role: Role) -> Result<()> {
        if self.is_used(column) {
            let title = self.schema.fields[column].title.clone();
            return Err(self.error(title.say(" is given two jobs; use another column for `split_by`")));
        }
        self.schema.fields[column].role = role;
        Ok(())
    }

    /// One of the reader's own columns, if the file has it.
    pub fn known(&mut self, names: &[&str]) -> Result<Option<usize>> {
        let wanted: Vec<_> = names.iter().map(|name| letters(name)).collect();
        let mut columns: Vec<_> =
            (0..self.names.len()).filter(|&c| wanted.contains(&letters(&self.names[c]))).collect();
        // Beside `next_state`, a column `nextstate` is some other column; beside `terminal`, `terminated` is a rival.
        if let Some(exact) = self.columns_by_key.get(names[0]) {
            columns.retain(|column| exact.contains(column) || letters(&self.names[*column]) != wanted[0]);
        }
        self.only(names[0], &columns)
    }

    /// The one column found for a name that did not come from the file, and so may stand in redacted messages.
    fn only(&mut self, name: &str, columns: &[usize]) -> Result<Option<usize>> {
        let title = Message::new(format_args!("column {}", quote(name)));
        match *columns {
            [] => Ok(None),
            [column] => {
                self.schema.fields[column].title = title;
                Ok(Some(column))
            }
            [first, second, ..] => Err(self.repeated(&title, first, second)),
        }
    }

    fn repeated(&self, title: &Message, first: usize, second: usize) -> TableError {
        let places = format_args!(" stands twice, as columns {} and {}; rename or delete one", first + 1, second + 1);
        self.error(title.clone().say(places))
    }

    fn missing(&self, name: &str, remedy: &str) -> TableError {
        const LISTED: usize = 12;
        let message = Message::new(format_args!("there is no column {}", quote(name)));
        if self.names.iter().any(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
            return self.error(message.say(", and the header").say(NOT_UTF8));
        }
        if matches!(&self.names[..], [only] if only.split_whitespace().count() > 1) {
            return self
                .error(message.say(
                    ", and the header is one cell; delete any title, and separate columns by commas, not spaces",
                ));
        }
        let unused: Vec<_> = self.unused().into_iter().map(|column| self.name(column)).collect();
        let hint = match nearest(name, unused.iter().copied()) {
            Some(nearest) => format!(" (the nearest is {})", quote(nearest)),
            None => {
                let named = self.names.iter().filter(|name| !name.is_empty());
                let listed: Vec<_> = named.clone().take(LISTED).map(|name| quote(name)).collect();
                format!(" (the header has {}{})", listed.join(", "), if named.count() > LISTED { ", …" } else { "" })
            }
        };
        self.error(message.private(hint, "").say("; ").say(remedy))
    }
}

const RENAME: &str = "correct the name or the header, or give the agent a `rename`";

/// The names that pandas and readr give to an unnamed first column when they read a table and save it again.
fn is_index_name(key: &str) -> bool {
    matches!(key, "unnamed:_0" | "...1" | "_index_level_0_") || key.starts_with("unnamed:_0.")
}

fn letters(name: &str) -> String {
    name.chars().filter(|letter| !matches!(letter, '_' | '-' | '.' | ' ')).flat_map(char::to_lowercase).collect()
}
