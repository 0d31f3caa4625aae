//! `sweep.csv` and `cells.csv`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use fedsa_tables::spreadsheet_text;
use serde_json::Value;

use super::cell::Record;
use super::grid::Grid;

const MEASURES: [&str; 6] = ["round", "samples", "bytes", "seconds", "squared_error", "relative_error"];

/// A varied value as text; empty where its key does not apply.
pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        number => number.to_string(),
    }
}

fn guarded(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| spreadsheet_text(text).into_owned())
}

pub(super) struct Tables<'a, W: Write> {
    curves: csv::Writer<W>,
    cells: csv::Writer<W>,
    grid: &'a Grid,
    scores: &'a BTreeSet<String>,
}

impl<'a, W: Write> Tables<'a, W> {
    pub fn new(curves: W, cells: W, grid: &'a Grid, scores: &'a BTreeSet<String>) -> io::Result<Self> {
        let [mut curves, mut cells] =
            [curves, cells].map(|file| csv::WriterBuilder::new().has_headers(false).from_writer(file));
        let start = ("cell", Vec::from_iter(grid.keys().map(guarded)), "seed", "status", MEASURES);
        curves.serialize((&start, scores, "final"))?;
        cells.serialize((&start, scores, "digest", "message", "command"))?;
        Ok(Self { curves, cells, grid, scores })
    }

    pub fn write(&mut self, values: &[Value], record: &Record) -> io::Result<()> {
        let values: Vec<_> = values.iter().map(|value| guarded(&plain(value))).collect();
        let start = (record.cell, &values, self.grid.locate(record.cell).1, record.status);
        let measures = |position: usize| {
            let point = record.points.get(position);
            let counts =
                [point.map(|point| point.round), point.map(|point| point.samples), point.map(|point| point.bytes)];
            (counts, point.map_or([None; 3], |point| [Some(point.seconds), point.squared_error, point.relative_error]))
        };
        let scores: Vec<Option<&f64>> = self.scores.iter().map(|name| record.scores.get(name)).collect();
        let (no_scores, last) = (vec![None::<f64>; scores.len()], record.points.len().saturating_sub(1));
        // pandas and R both read these words as booleans.
        (0..last).try_for_each(|position| self.curves.serialize((start, measures(position), &no_scores, "FALSE")))?;
        self.curves.serialize((start, measures(last), &scores, "TRUE"))?;
        let (message, command) = (record.message.as_deref().and_then(guarded), self.grid.cell_command(record.cell));
        Ok(self.cells.serialize((start, measures(last), &scores, &record.digest, message, command))?)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.curves.flush().and_then(|()| self.cells.flush())
    }
}
