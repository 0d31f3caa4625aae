//! Recognises a last row that sums up the others, which would otherwise be learned from as one huge sample.

use crate::cells::Cell;
use crate::error::Message;
use crate::grid::Columns;
use crate::text::is_one_of;

pub(crate) fn totals_row() -> Message {
    Message::new("this looks like a row of totals, not of data; delete it")
}

/// Whether a row starts with a word such as "Total".
pub(crate) fn is_total(row: &[Cell]) -> bool {
    const WORDS: [&str; 10] =
        ["total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "all", "mean", "average"];
    let first = row.iter().map(|cell| &*cell.text).find(|text| !text.is_empty()).unwrap_or_default();
    is_one_of(first.strip_suffix(b":").unwrap_or(first), &WORDS)
}

/// Whether the last row holds some column's sum or mean, to the few digits that a spreadsheet may show.
pub(crate) fn some_column_sums_up(columns: &Columns) -> bool {
    tallies(columns)
        .any(|tally| tally.last_is(tally.sum, 1e-3) || (tally.terms >= 5 && tally.last_is(tally.mean, 1e-3)))
}

/// Whether the last row holds the sum of every column, which is no accident even without a word such as "Total".
pub(crate) fn every_column_sums_up(columns: &Columns) -> bool {
    let mut telling = 0;
    let all = tallies(columns).all(|tally| {
        let is_sum = tally.last_is(tally.sum, 1e-9);
        telling += usize::from(is_sum && tally.terms >= 5);
        is_sum || tally.last.is_nan() || (tally.last == 0.0 && tally.sum == 0.0)
    });
    all && telling >= 2
}

struct Tally {
    last: f64,
    sum: f64,
    mean: f64,
    /// How many of the earlier rows add something to the sum.
    terms: usize,
}

impl Tally {
    fn of(values: &[f64], stride: usize, earlier_rows: usize) -> Self {
        let (mut sum, mut count, mut terms) = (0.0, 0.0, 0);
        for &value in values.iter().step_by(stride).take(earlier_rows).filter(|value| !value.is_nan()) {
            sum += value;
            count += 1.0;
            terms += usize::from(value != 0.0);
        }
        // In a constant column, every row is the mean.
        let last = values[earlier_rows * stride];
        Self { last, sum, mean: if last == values[0] { f64::NAN } else { sum / count }, terms }
    }

    fn last_is(&self, value: f64, tolerance: f64) -> bool {
        self.terms >= 2 && (self.last - value).abs() < tolerance * value.abs()
    }
}

fn tallies(columns: &Columns) -> impl Iterator<Item = Tally> {
    let (width, earlier_rows) = (columns.matrix.len() / columns.rows, columns.rows - 1);
    let separate = columns.numbers.iter().map(move |values| Tally::of(values, 1, earlier_rows));
    separate.chain((0..width).map(move |column| Tally::of(&columns.matrix[column..], width, earlier_rows)))
}
