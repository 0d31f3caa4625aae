//! From a table's rows back to the file's lines.

/// The line on which each row starts, stored as runs of consecutive lines.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lines {
    /// The first row of each run, and its line.
    runs: Vec<(usize, u64)>,
}

impl Lines {
    /// The line of a row (counted from 0), as an editor numbers it. By default, rows follow a header on line 1.
    pub fn of(&self, row: usize) -> u64 {
        let runs = &self.runs[..self.runs.partition_point(|&(first, _)| first <= row)];
        let (first, line) = runs.last().copied().unwrap_or((0, 2));
        line + (row - first) as u64
    }

    /// Records the line of a row that comes after all those recorded so far.
    pub(crate) fn push(&mut self, row: usize, line: u64) {
        if self.runs.last().is_none_or(|&(first, start)| start + (row - first) as u64 != line) {
            self.runs.push((row, line));
        }
    }

    /// Adds rows that were counted from `first_row`, on lines that were counted from `first_line`.
    pub(crate) fn append(&mut self, other: &Lines, first_row: usize, first_line: u64) {
        other.runs.iter().for_each(|&(row, line)| self.push(first_row + row, first_line + line));
    }

    pub(crate) fn select(&self, rows: &[u32]) -> Lines {
        let mut selected = Lines::default();
        rows.iter().enumerate().for_each(|(new, &old)| selected.push(new, self.of(old as usize)));
        selected
    }
}
