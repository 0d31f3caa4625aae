//! Streams an input through the parser, some blocks at a time, into one grid.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use rayon::prelude::*;

use crate::blocks::{BLOCK_BYTES, Blocks};
use crate::cells::{FrameCells, TextCells};
use crate::chunk::{Chunk, Fault, Notation};
use crate::dictionary::Dictionary;
use crate::error::{Message, Result, TableError};
use crate::grid::{Columns, Grid};
use crate::header::Header;
use crate::input::{Column, Content};
use crate::layout::{Layout, empty};
use crate::number::Mark;
use crate::schema::{Role, Schema};
use crate::totals::{some_column_sums_up, totals_row};
use crate::{Input, MAX_ROWS};

/// An input whose header has been read.
pub(crate) struct Table<'a> {
    pub header: Header,
    input: &'a Input,
    body: Body<'a>,
}

enum Body<'a> {
    Text { layout: Layout, rest: Box<dyn Read + Send + 'a>, size: u64 },
    Frame { columns: &'a [(String, Column)], rows: usize },
}

/// A table that has been read.
pub(crate) struct Loaded {
    pub grid: Grid,
    pub schema: Schema,
}

impl<'a> Table<'a> {
    pub fn open(input: &'a Input, rename: &BTreeMap<String, String>) -> Result<Self> {
        let body = Body::open(input)?;
        let header = match &body {
            Body::Text { layout, .. } => Header::new(input.name(), layout.header_line, &layout.names, rename),
            Body::Frame { columns: [], .. } => Err(empty().about(input.name())),
            Body::Frame { columns, .. } => {
                Header::new(input.name(), 1, &columns.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>(), rename)
            }
        }?;
        Ok(Self { header, input, body })
    }

    /// Reads the rows with decimal points, and starts again with commas if the first number that tells has one.
    pub fn load(self) -> Result<Loaded> {
        let (file, schema) = (self.input.name(), self.header.schema);
        let grid = match self.body.read(file, &schema, Mark::Point) {
            Err(Stop::OtherMark(_)) => Body::open(self.input)?.read(file, &schema, Mark::Comma),
            outcome => outcome,
        };
        match grid {
            Ok(grid) => Ok(Loaded { grid, schema }),
            Err(Stop::OtherMark(error) | Stop::Error(error)) => Err(error),
        }
    }
}

enum Stop {
    OtherMark(TableError),
    Error(TableError),
}

impl<'a> Body<'a> {
    fn open(input: &'a Input) -> Result<Self> {
        Ok(match input.open()? {
            Content::Text { mut utf8, size } => {
                Body::Text { layout: Layout::read(&mut utf8, input.name())?, rest: utf8, size }
            }
            Content::Frame { columns, rows } => Body::Frame { columns, rows },
        })
    }

    fn read(self, file: &str, schema: &Schema, mark: Mark) -> Result<Grid, Stop> {
        match self {
            Body::Text { layout: Layout { delimiter, body, body_line, .. }, rest, size } => {
                let notation = Notation { mark, semicolons: delimiter == b';' };
                let parse = |block: Result<Vec<u8>, Message>| match block {
                    Ok(text) => Chunk::parse(TextCells::new(&text, delimiter), schema, notation),
                    Err(message) => Chunk::failed(schema, message),
                };
                let blocks = Blocks::new(Cursor::new(body).chain(rest), delimiter);
                Gatherer::new(file, schema, notation, body_line, size as usize / BLOCK_BYTES).run(blocks, parse)
            }
            Body::Frame { columns, rows } => {
                let notation = Notation { mark, semicolons: false };
                let step = (BLOCK_BYTES / size_of::<f64>() / columns.len()).max(64);
                let parse = |first: usize| {
                    Chunk::parse(FrameCells::new(columns, first..rows.min(first + step)), schema, notation)
                };
                Gatherer::new(file, schema, notation, 2, rows / step).run((0..rows).step_by(step), parse)
            }
        }
    }
}

/// Joins chunks in file order, so that neither the result nor the error depends on the threads.
struct Gatherer<'a> {
    file: &'a str,
    schema: &'a Schema,
    notation: Notation,
    expected_blocks: usize,
    line: u64,
    columns: Columns,
    dictionaries: Vec<Dictionary>,
    mark_is_proven: bool,
    ambiguous: Option<TableError>,
    ends_with_total: bool,
}

impl<'a> Gatherer<'a> {
    fn new(file: &'a str, schema: &'a Schema, notation: Notation, line: u64, expected_blocks: usize) -> Self {
        Self {
            file,
            schema,
            notation,
            expected_blocks,
            line,
            columns: Columns::new(schema),
            dictionaries: schema.vocabularies.iter().map(|_| Dictionary::default()).collect(),
            mark_is_proven: false,
            ambiguous: None,
            ends_with_total: false,
        }
    }

    fn run<B: Send>(
        mut self,
        mut blocks: impl Iterator<Item = B> + Send,
        parse: impl Fn(B) -> Chunk + Sync,
    ) -> Result<Grid, Stop> {
        // The first block is parsed here, so that a small table starts no thread.
        blocks.next().into_iter().try_for_each(|block| self.add(parse(block)))?;
        let mut batch: Vec<B> = blocks.next().into_iter().collect();
        if !batch.is_empty() {
            let rows = self.columns.rows.saturating_mul(self.expected_blocks + 1);
            self.columns.expect_rows(rows.saturating_add(rows / 2), self.schema.matrix_width);
        }
        let mut parsed = Vec::new();
        while !(batch.is_empty() && parsed.is_empty()) {
            let batch_size = (8 * rayon::current_num_threads()).min(64);
            // While one batch is parsed, the one before is gathered and the one after is read.
            let (gathered, next) = rayon::join(
                || parsed.into_iter().try_for_each(|chunk| self.add(chunk)),
                || {
                    rayon::join(
                        || blocks.by_ref().take(batch_size).collect(),
                        || batch.into_par_iter().with_max_len(1).map(&parse).collect::<Vec<_>>(),
                    )
                },
            );
            gathered?;
            (batch, parsed) = next;
        }
        self.finish().map_err(Stop::Error)
    }

    fn add(&mut self, mut chunk: Chunk) -> Result<(), Stop> {
        self.mark_is_proven |= chunk.proves_mark;
        if let Some((line, fault)) = chunk.fault {
            return Err(match fault {
                Fault::OtherMark(message) if !self.mark_is_proven => {
                    Stop::OtherMark(message.at(self.file, self.line + line))
                }
                Fault::OtherMark(message) | Fault::Bad(message) => Stop::Error(message.at(self.file, self.line + line)),
            });
        }
        if self.columns.rows + chunk.columns.rows > MAX_ROWS {
            let message =
                Message::new(format_args!("there are more rows than the limit of {MAX_ROWS}; share them among agents"));
            return Err(Stop::Error(message.about(self.file)));
        }
        if self.ambiguous.is_none() {
            self.ambiguous = chunk.ambiguous.map(|(line, message)| message.at(self.file, self.line + line));
        }
        if chunk.columns.rows > 0 {
            self.ends_with_total = chunk.ends_with_total;
        }
        for ((codes, spelt), &vocabulary) in
            chunk.columns.codes.iter_mut().zip(&chunk.spelt).zip(&self.schema.label_columns)
        {
            self.dictionaries[vocabulary].absorb(codes, spelt);
        }
        self.columns.append(&chunk.columns, self.line);
        self.line += chunk.lines;
        Ok(())
    }

    fn finish(self) -> Result<Grid> {
        let Self { file, schema, notation, mut columns, .. } = self;
        if columns.rows == 0 {
            return Err(Message::new("there is a header but no row below it; add the rows").about(file));
        }
        if let Some(error) = self.ambiguous.filter(|_| !self.mark_is_proven) {
            return Err(error);
        }
        if self.ends_with_total && some_column_sums_up(&columns) {
            return Err(totals_row().at(file, columns.lines.of(columns.rows - 1)));
        }
        let mut vocabularies = Vec::new();
        let mut first = 0;
        let groups = schema.label_columns.chunk_by(|a, b| a == b);
        for ((dictionary, &meaning), group) in self.dictionaries.into_iter().zip(&schema.vocabularies).zip(groups) {
            let slots = first..first + group.len();
            first = slots.end;
            let comma_by_default = notation.semicolons && !self.mark_is_proven && dictionary.has_comma();
            let mark = if comma_by_default { Mark::Comma } else { notation.mark };
            let codes = &mut columns.codes[slots.clone()];
            match dictionary.resolve(codes, mark, meaning) {
                Ok(labels) => vocabularies.push((labels, slots)),
                Err(refusal) => {
                    let first_use = |(codes, slot): (&Vec<u32>, usize)| {
                        Some((codes.iter().position(|&code| code == refusal.code)?, slot))
                    };
                    let (row, slot) = codes.iter().zip(slots).filter_map(first_use).min().unwrap_or_default();
                    let message =
                        Message::default().cell(refusal.spelling).say(" in ").then(&schema.title(Role::Labels(slot)));
                    return Err(message.then(&refusal.cause).at(file, columns.lines.of(row)));
                }
            }
        }
        Ok(Grid { columns, vocabularies })
    }
}
