//! The rows that Q-learning maximises over after each arrival.

use std::hint::{cold_path, select_unpredictable};
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Span {
    first: u32,
    count: u32,
}

impl Span {
    #[inline(always)]
    fn positions(self) -> Range<usize> {
        self.first as usize..self.first as usize + self.count as usize
    }
}

/// For each [`fedsa_common::Sample::next`], the rows of the actions on offer. Clones share them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Menu {
    spans: Arc<[Span]>,
    /// What the spans point into, unless every arrival's rows are consecutive and the spans are the rows themselves.
    listed: Option<Arc<[u32]>>,
}

impl Menu {
    /// One list of rows per arrival. An empty list becomes `zero_row` alone, and so does one more arrival at the end.
    pub fn new(arrivals: impl Iterator<Item = impl Iterator<Item = u32>>, zero_row: u32) -> Self {
        let (mut rows, mut spans) = (vec![zero_row], Vec::new());
        let nothing = Span { first: 0, count: 1 };
        for arrival in arrivals {
            let first = rows.len() as u32;
            rows.extend(arrival);
            let count = rows.len() as u32 - first;
            spans.push(if count == 0 { nothing } else { Span { first, count } });
        }
        spans.push(nothing);
        let of = |span: &Span| &rows[span.positions()];
        if spans.iter().all(|span| of(span).is_sorted_by(|a, b| a + 1 == *b)) {
            let direct = |span: &Span| Span { first: of(span)[0], ..*span };
            return Self { spans: spans.iter().map(direct).collect(), listed: None };
        }
        Self { spans: spans.into(), listed: Some(rows.into()) }
    }

    /// The arrival after a terminal transition.
    pub fn end(&self) -> u32 {
        self.spans.len() as u32 - 1
    }

    /// The rows on offer, of which there is at least one.
    #[inline(always)]
    pub fn rows(&self, arrival: u32) -> impl Iterator<Item = u32> {
        let positions = self.spans[arrival as usize].positions();
        positions.map(|position| self.listed.as_ref().map_or(position as u32, |rows| rows[position]))
    }

    /// The row with the largest value, the first of several, and that value.
    #[inline(always)]
    pub fn best(&self, arrival: u32, mut value: impl FnMut(u32) -> f64) -> (u32, f64) {
        let mut best = (0, f64::NEG_INFINITY);
        for row in self.rows(arrival) {
            let value = value(row);
            best = select_unpredictable(value > best.1, (row, value), best);
        }
        best
    }

    /// The largest value in a table.
    #[inline(always)]
    pub fn max(&self, arrival: u32, table: &[f64]) -> f64 {
        if self.listed.is_some() {
            cold_path();
            return self.best(arrival, |row| table[row as usize]).1;
        }
        let values = &table[self.spans[arrival as usize].positions()];
        let larger = |a: f64, b: f64| select_unpredictable(b > a, b, a);
        // Four values from each end cover a usual list without a loop.
        if let length @ 4..=8 = values.len() {
            let [a, b, c, d] = std::array::from_fn(|i| larger(values[i], values[length - 4 + i]));
            return larger(larger(a, c), larger(b, d));
        }
        values.iter().fold(f64::NEG_INFINITY, |best, &value| larger(best, value))
    }
}
