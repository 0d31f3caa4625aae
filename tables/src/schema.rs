//! What is to be done with each column of one file.

use crate::error::Message;

/// Where a column's cells go. The numbers are positions in a [`Grid`](crate::grid::Grid)'s lists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Skip,
    /// A column without a name, which must hold nothing.
    Unnamed,
    /// The next column of the row-major matrix.
    Matrix,
    Numbers(usize),
    Probabilities(usize),
    Labels(usize),
    Flags(usize),
}

/// What labels stand for, which decides what is refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meaning {
    State,
    Category,
    /// Labels that are only compared with their neighbours.
    Episode,
}

pub(crate) struct Field {
    pub role: Role,
    /// The name as messages give it.
    pub title: Message,
    /// The name as [`column_key`](crate::column_key) gives it, before any renaming.
    pub key: String,
    pub may_be_empty: bool,
}

/// What to do about a bad cell, which depends on the kind of table.
#[derive(Clone, Copy)]
pub(crate) struct Remedies {
    pub empty: &'static str,
    pub text: &'static str,
}

pub(crate) struct Schema {
    pub fields: Vec<Field>,
    /// How many cells a row needs to reach the last named column.
    pub named: usize,
    pub matrix_width: usize,
    pub number_columns: usize,
    pub flag_columns: usize,
    /// For each label column, the position of its vocabulary.
    pub label_columns: Vec<usize>,
    /// Columns of one vocabulary, as `state` and `next_state` are, share their labels.
    pub vocabularies: Vec<Meaning>,
    pub remedies: Remedies,
}

impl Schema {
    /// How messages name the column with this role.
    pub fn title(&self, role: Role) -> Message {
        self.fields.iter().find(|field| field.role == role).map(|field| field.title.clone()).unwrap_or_default()
    }
}
