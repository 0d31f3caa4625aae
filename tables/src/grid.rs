//! A table's typed columns, before they get their names, and how rows are picked from them.

use std::mem::take;
use std::ops::Range;

use crate::dictionary::{rank_integers, recode};
use crate::schema::Schema;
use crate::{Labels, Lines};

/// One agent's share of a file.
#[derive(Debug, Clone, PartialEq)]
pub struct Part<T> {
    /// The value of the `split_by` column, if there is one.
    pub label: Option<String>,
    /// The rows with that value, in file order, with only the labels that they use.
    pub table: T,
}

/// Columns by [`Role`](crate::schema::Role). An empty cell is NaN, [`MISSING`](crate::MISSING) or `None`.
#[derive(Default)]
pub(crate) struct Columns {
    pub rows: usize,
    pub lines: Lines,
    pub matrix: Vec<f64>,
    pub numbers: Vec<Vec<f64>>,
    pub codes: Vec<Vec<u32>>,
    pub flags: Vec<Vec<Option<bool>>>,
}

impl Columns {
    pub fn new(schema: &Schema) -> Self {
        Self {
            numbers: vec![Vec::new(); schema.number_columns],
            codes: vec![Vec::new(); schema.label_columns.len()],
            flags: vec![Vec::new(); schema.flag_columns],
            ..Self::default()
        }
    }

    /// Removes the cells of a row that was begun and not counted.
    pub fn truncate(&mut self, matrix_width: usize) {
        self.matrix.truncate(self.rows * matrix_width);
        self.numbers.iter_mut().for_each(|column| column.truncate(self.rows));
        self.codes.iter_mut().for_each(|column| column.truncate(self.rows));
        self.flags.iter_mut().for_each(|column| column.truncate(self.rows));
    }

    /// Asks for room ahead, as a growing matrix is briefly held twice. Unused room costs address space only.
    pub fn expect_rows(&mut self, rows: usize, matrix_width: usize) {
        // The count is an estimate, so failing to get that much is no error.
        let _ = self.matrix.try_reserve_exact(matrix_room(rows, matrix_width));
        self.numbers.iter_mut().for_each(|column| drop(column.try_reserve_exact(rows)));
        self.codes.iter_mut().for_each(|column| drop(column.try_reserve_exact(rows)));
    }

    pub fn append(&mut self, other: &Columns, first_line: u64) {
        fn extend<T: Copy>(columns: &mut [Vec<T>], more: &[Vec<T>]) {
            columns.iter_mut().zip(more).for_each(|(column, more)| column.extend_from_slice(more));
        }
        self.lines.append(&other.lines, self.rows, first_line);
        self.rows += other.rows;
        self.matrix.extend_from_slice(&other.matrix);
        extend(&mut self.numbers, &other.numbers);
        extend(&mut self.codes, &other.codes);
        extend(&mut self.flags, &other.flags);
    }
}

/// The capacity that lets a caller add an intercept, pad each row to a multiple of 8 and align it, all in place.
pub(crate) fn matrix_room(rows: usize, width: usize) -> usize {
    if width == 0 { 0 } else { rows.saturating_mul((width + 1).next_multiple_of(8)).saturating_add(8) }
}

/// A whole table, with its labels resolved.
pub(crate) struct Grid {
    pub columns: Columns,
    /// For each vocabulary, its labels and the label columns that use it.
    pub vocabularies: Vec<(Labels, Range<usize>)>,
}

impl Grid {
    /// Takes a label column's codes, and its labels unless another column of the vocabulary took them.
    pub fn take_labels(&mut self, slot: usize) -> (Labels, Vec<u32>) {
        let vocabulary = self.vocabulary_of(slot);
        (take(&mut self.vocabularies[vocabulary].0), take(&mut self.columns.codes[slot]))
    }

    pub fn take_numbers(&mut self, slot: usize) -> Vec<f64> {
        take(&mut self.columns.numbers[slot])
    }

    pub fn matrix_width(&self) -> usize {
        self.columns.matrix.len() / self.columns.rows.max(1)
    }

    /// One grid for each value of a label column, or the whole if there is none.
    pub fn split(self, by: Option<usize>) -> Vec<Part<Grid>> {
        let Some(slot) = by else { return vec![Part { label: None, table: self }] };
        let labels = &self.vocabularies[self.vocabulary_of(slot)].0;
        let mut groups = vec![Vec::new(); labels.len()];
        self.columns.codes[slot].iter().zip(0..).for_each(|(&code, row)| groups[code as usize].push(row));
        let width = self.matrix_width();
        let part = |(label, rows): (&str, Vec<u32>)| {
            let mut matrix = Vec::with_capacity(matrix_room(rows.len(), width));
            rows.iter()
                .for_each(|&row| matrix.extend_from_slice(&self.columns.matrix[row as usize * width..][..width]));
            Part { label: Some(label.to_owned()), table: self.select(&rows, matrix) }
        };
        labels.iter().zip(groups).map(part).collect()
    }

    /// Keeps these rows, which ascend, without a second copy of the matrix.
    pub fn retain(&mut self, rows: &[u32]) {
        let width = self.matrix_width();
        let mut matrix = take(&mut self.columns.matrix);
        for (new, &old) in rows.iter().enumerate() {
            matrix.copy_within(old as usize * width..(old as usize + 1) * width, new * width);
        }
        matrix.truncate(rows.len() * width);
        *self = self.select(rows, matrix);
    }

    fn vocabulary_of(&self, slot: usize) -> usize {
        self.vocabularies.partition_point(|(_, slots)| slots.end <= slot)
    }

    fn select(&self, rows: &[u32], matrix: Vec<f64>) -> Grid {
        fn pick<T: Copy>(columns: &[Vec<T>], rows: &[u32]) -> Vec<Vec<T>> {
            columns.iter().map(|column| rows.iter().map(|&row| column[row as usize]).collect()).collect()
        }
        let Columns { lines, numbers, codes, flags, .. } = &self.columns;
        let mut codes = pick(codes, rows);
        let vocabularies = self.vocabularies.iter().map(|(all, slots)| {
            let columns = &mut codes[slots.clone()];
            let used = rank_integers(columns);
            let labels = Labels::new(used.iter().map(|&code| all.get(code)));
            // The order changes where only integers are left of a set that also had text.
            let positions: Vec<_> = used.iter().filter_map(|&code| labels.find(all.get(code))).collect();
            recode(columns, |rank| positions[rank as usize]);
            (labels, slots.clone())
        });
        let vocabularies = vocabularies.collect();
        let (numbers, flags) = (pick(numbers, rows), pick(flags, rows));
        Grid {
            columns: Columns { rows: rows.len(), lines: lines.select(rows), matrix, numbers, codes, flags },
            vocabularies,
        }
    }
}
