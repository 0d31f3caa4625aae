//! Compressed sparse rows.

use std::ops::Range;

/// A matrix in compressed rows. A row's entries are in no order, and those that share a column add up.
#[derive(Clone, Debug)]
pub struct Sparse {
    first: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Sparse {
    /// A matrix without rows, with room for so many entries.
    pub fn with_capacity(entries: usize) -> Self {
        Self { first: vec![0], columns: Vec::with_capacity(entries), values: Vec::with_capacity(entries) }
    }

    /// Adds an entry to the row that is being written.
    #[inline]
    pub fn push(&mut self, column: u32, value: f64) {
        self.columns.push(column);
        self.values.push(value);
    }

    /// Finishes the row that is being written.
    #[inline]
    pub fn end_row(&mut self) {
        self.first.push(self.columns.len());
    }

    /// Appends a whole row.
    #[inline]
    pub fn push_row(&mut self, entries: impl Iterator<Item = (u32, f64)>) {
        entries.for_each(|(column, value)| self.push(column, value));
        self.end_row();
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.first.len() - 1
    }

    /// The number of entries.
    pub fn entries(&self) -> usize {
        self.values.len()
    }

    /// What a product with a vector costs.
    pub fn work(&self) -> f64 {
        // Once the vector outgrows the cache, each entry waits for memory.
        let per_entry = if self.rows() > 1 << 18 { 6 } else { 1 };
        (per_entry * self.entries() + 4 * self.rows()) as f64
    }

    #[inline]
    fn span(&self, row: usize) -> Range<usize> {
        self.first[row]..self.first[row + 1]
    }

    /// A row's columns and values.
    #[inline]
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (u32, f64)> + Clone {
        let (columns, values) = self.parts(row);
        columns.iter().copied().zip(values.iter().copied())
    }

    #[inline]
    pub(super) fn parts(&self, row: usize) -> (&[u32], &[f64]) {
        (&self.columns[self.span(row)], &self.values[self.span(row)])
    }

    /// A row times a vector.
    #[inline]
    pub fn dot(&self, row: usize, vector: &[f64]) -> f64 {
        self.row(row).fold(0.0, |sum, (column, value)| sum + value * vector[column as usize])
    }

    /// target += factor · row.
    #[inline]
    pub fn add_row_to(&self, target: &mut [f64], factor: f64, row: usize) {
        self.row(row).for_each(|(column, value)| target[column as usize] += factor * value);
    }

    /// The transpose of a square matrix.
    #[must_use]
    pub fn transposed(&self) -> Self {
        let mut counts = vec![0; self.rows()];
        self.columns.iter().for_each(|&column| counts[column as usize] += 1);
        let mut filling = Filling::new(counts);
        for row in 0..self.rows() {
            self.row(row).for_each(|(column, value)| filling.put(column, row as u32, value));
        }
        filling.finish()
    }

    /// Adds up the entries of each row that share one of the `width` columns.
    pub fn merge_repeats(&mut self, width: usize) {
        // One past where each column last stood in the merged entries.
        let (mut after, mut kept, mut begin) = (vec![0; width], 0, 0);
        for row in 0..self.rows() {
            for entry in begin..self.first[row + 1] {
                let (column, value) = (self.columns[entry], self.values[entry]);
                let after = &mut after[column as usize];
                if *after > self.first[row] {
                    self.values[*after - 1] += value;
                } else {
                    (self.columns[kept], self.values[kept]) = (column, value);
                    kept += 1;
                    *after = kept;
                }
            }
            begin = std::mem::replace(&mut self.first[row + 1], kept);
        }
        self.columns.truncate(kept);
        self.values.truncate(kept);
    }

    /// Sets the diagonal to zero, and gives the sum of what is left in each row.
    pub(super) fn clear_diagonal(&mut self) -> Vec<f64> {
        let rows = self.rows();
        let clear = |row: usize| {
            let (span, mut sum) = (self.span(row), 0.0);
            for (&column, value) in self.columns[span.clone()].iter().zip(&mut self.values[span]) {
                if column as usize == row {
                    *value = 0.0;
                }
                sum += *value;
            }
            sum
        };
        (0..rows).map(clear).collect()
    }
}

/// A matrix whose rows have known lengths, and whose entries arrive in any order.
pub struct Filling(Sparse);

impl Filling {
    /// Exactly `counts[row]` entries must be put in each row.
    pub fn new(mut counts: Vec<usize>) -> Self {
        let mut total = 0;
        counts.iter_mut().for_each(|count| total += std::mem::replace(count, total));
        // Each row's cursor begins at its start and ends at the next row's, which is where `first` wants it.
        counts.insert(0, 0);
        Self(Sparse { first: counts, columns: vec![0; total], values: vec![0.0; total] })
    }

    /// Adds one entry.
    #[inline]
    pub fn put(&mut self, row: u32, column: u32, value: f64) {
        let cursor = &mut self.0.first[row as usize + 1];
        (self.0.columns[*cursor], self.0.values[*cursor]) = (column, value);
        *cursor += 1;
    }

    /// The full matrix.
    pub fn finish(self) -> Sparse {
        self.0
    }
}
