//! A table's cells as text, by column: the step that pages and terminals share.

use crate::text::clip;
use crate::{Cell, format};

pub(crate) struct Column {
    pub header: String,
    pub cells: Vec<String>,
    /// It holds no text, so it is aligned on the right.
    pub numeric: bool,
}

/// Writes out every cell. Text is made printable and cut to `text_width`; a short row ends in empty cells.
pub(crate) fn columns(headers: &[impl AsRef<str>], rows: &[Vec<Cell>], text_width: usize) -> Vec<Column> {
    let column = |index: usize, header: &str| {
        let cells = || rows.iter().map(|row| row.get(index).unwrap_or(&Cell::Empty));
        let numbers: Vec<f64> = cells().filter_map(Cell::number).collect();
        let write_number = format::for_column(&numbers);
        let write = |cell: &Cell| match cell {
            Cell::Text(text) => clip(text, text_width),
            Cell::Number(number) => write_number(*number),
            Cell::Empty => String::new(),
        };
        Column {
            header: clip(header, text_width),
            cells: cells().map(write).collect(),
            numeric: !cells().any(|cell| matches!(cell, Cell::Text(_))),
        }
    };
    headers.iter().enumerate().map(|(index, header)| column(index, header.as_ref())).collect()
}

/// Says how much of a table is left out, if any is: `120 more rows and 1 more column`.
pub(crate) fn left_out(rows: usize, columns: usize) -> Option<String> {
    let parts = [(rows, "more row"), (columns, "more column")].into_iter().filter(|&(number, _)| number > 0);
    let parts: Vec<String> = parts.map(|(number, noun)| format::counted(number as u64, noun)).collect();
    (!parts.is_empty()).then(|| parts.join(" and "))
}
