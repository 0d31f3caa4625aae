//! The cells of a row, from text or from columns in memory.
//!
//! Text is split here, not by a CSV library, so that a plain number is parsed where it lies, in the one pass that also
//! finds its end.

use std::borrow::Cow;

use memchr::{memchr, memchr2_iter, memchr3};

use crate::error::Message;
use crate::input::Column;
use crate::text::trim_bytes;

/// A cell without its quotes and surrounding space.
#[derive(Default)]
pub(crate) struct Cell<'a> {
    pub text: Cow<'a, [u8]>,
    pub quoted: bool,
}

/// A quote that is not closed at the end of its cell.
pub(crate) struct BadQuote;

impl From<BadQuote> for Message {
    fn from(_: BadQuote) -> Self {
        Message::new(
            "a quote opens a cell and does not close at its end; close it, and write a quote inside it as \"\"",
        )
    }
}

/// A position in a table. The `plain_*` methods are short cuts, and take nothing when they return `None`.
pub(crate) trait Cells<'a>: Copy {
    /// Moves to the next row once this one has ended, and returns its line, counted from 0.
    fn next_row(&mut self) -> Option<u64>;
    fn row_ended(&self) -> bool;
    /// The lines that have been passed.
    fn lines(&self) -> u64;
    fn cell(&mut self) -> Result<Cell<'a>, BadQuote>;
    /// A finite number with no mark but a decimal point, and its text if it has any.
    fn plain_number(&mut self) -> Option<(f64, &'a [u8])>;
    /// An integer below 10⁹, as `12` or `12.0`.
    fn plain_integer(&mut self) -> Option<u32>;

    /// Whether the row, of which nothing is read yet, starts with an unquoted `# `.
    fn is_comment(&self) -> bool {
        false
    }

    /// The rest of the row, cut short just past the limit on columns.
    fn rest(&mut self) -> Result<Vec<Cell<'a>>, BadQuote> {
        let mut cells = Vec::new();
        while !self.row_ended() {
            let cell = self.cell()?;
            if cells.len() <= crate::MAX_COLUMNS {
                cells.push(cell);
            }
        }
        Ok(cells)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct TextCells<'a> {
    rest: &'a [u8],
    delimiter: u8,
    ended: bool,
    lines: u64,
}

impl<'a> TextCells<'a> {
    pub fn new(text: &'a [u8], delimiter: u8) -> Self {
        Self { rest: text, delimiter, ended: true, lines: 0 }
    }

    pub fn unread(&self) -> &'a [u8] {
        self.rest
    }

    /// Passes the rest of the line, whatever quotes it holds.
    pub fn skip_line(&mut self) {
        self.end_cell(memchr2_iter(b'\n', b'\r', self.rest).next().unwrap_or(self.rest.len()));
    }

    /// Passes a cell of this length and what closes it, unless the cell goes on.
    #[inline(always)]
    fn end_cell(&mut self, length: usize) -> bool {
        self.rest = match &self.rest[length..] {
            [next, rest @ ..] if *next == self.delimiter => rest,
            [b'\r', b'\n', rest @ ..] | [b'\n' | b'\r', rest @ ..] | rest @ [] => {
                self.ended = true;
                self.lines += 1;
                rest
            }
            _ => return false,
        };
        true
    }

    fn quoted_cell(&mut self, inside: &'a [u8]) -> Result<Cell<'a>, BadQuote> {
        let (raw, after) = inside.split_at(closing_quote(inside).ok_or(BadQuote)?);
        self.rest = &after[1..];
        if !self.end_cell(leading_spaces(self.rest)) {
            return Err(BadQuote);
        }
        let mut text = Cow::Borrowed(trim_bytes(raw));
        if memchr3(b'"', b'\n', b'\r', raw).is_some() {
            self.lines += memchr2_iter(b'\n', b'\r', raw).filter(|&at| !raw[at..].starts_with(b"\r\n")).count() as u64;
            let mut first_of_pair = false;
            text.to_mut().retain(|&byte| {
                first_of_pair = byte == b'"' && !first_of_pair;
                !first_of_pair
            });
        }
        Ok(Cell { text, quoted: true })
    }
}

impl<'a> Cells<'a> for TextCells<'a> {
    fn next_row(&mut self) -> Option<u64> {
        self.ended = self.rest.is_empty();
        (!self.ended).then_some(self.lines)
    }

    fn row_ended(&self) -> bool {
        self.ended
    }

    fn lines(&self) -> u64 {
        self.lines
    }

    fn is_comment(&self) -> bool {
        self.rest.starts_with(b"# ")
    }

    fn cell(&mut self) -> Result<Cell<'a>, BadQuote> {
        let rest = self.rest;
        if let [b'"', inside @ ..] = &rest[leading_spaces(rest)..] {
            return self.quoted_cell(inside);
        }
        let length = memchr3(self.delimiter, b'\n', b'\r', rest).unwrap_or(rest.len());
        self.end_cell(length);
        Ok(Cell { text: trim_bytes(&rest[..length]).into(), quoted: false })
    }

    #[inline(always)]
    fn plain_number(&mut self) -> Option<(f64, &'a [u8])> {
        let rest = self.rest;
        let (value, length) = fast_float2::parse_partial::<f64, _>(rest).ok()?;
        (value.is_finite() && self.end_cell(length)).then(|| (value, &rest[..length]))
    }

    #[inline(always)]
    fn plain_integer(&mut self) -> Option<u32> {
        let (mut value, mut length) = (0, 0);
        for digit in self.rest.iter().take(9).take_while(|byte| byte.is_ascii_digit()) {
            value = value * 10 + u32::from(digit - b'0');
            length += 1;
        }
        let canonical = length == 1 || (length > 1 && self.rest[0] != b'0');
        let ends = |cells: &mut Self| {
            cells.end_cell(length) || (cells.rest[length..].starts_with(b".0") && cells.end_cell(length + 2))
        };
        (canonical && ends(self)).then_some(value)
    }
}

fn leading_spaces(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte == b' ').count()
}

/// The position of the quote that closes a cell, in the text after the one that opened it.
pub(crate) fn closing_quote(inside: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr(b'"', &inside[at..])?;
        if inside.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// A range of rows of columns in memory.
#[derive(Clone, Copy)]
pub(crate) struct FrameCells<'a> {
    columns: &'a [(String, Column)],
    first_row: usize,
    end_row: usize,
    next_row: usize,
    column: usize,
}

impl<'a> FrameCells<'a> {
    pub fn new(columns: &'a [(String, Column)], rows: std::ops::Range<usize>) -> Self {
        Self { columns, first_row: rows.start, end_row: rows.end, next_row: rows.start, column: columns.len() }
    }

    fn number_if(&mut self, accept: impl Fn(f64) -> bool) -> Option<f64> {
        let Column::Numbers(values) = &self.columns[self.column].1 else { return None };
        let value = Some(values[self.next_row - 1]).filter(|&value| accept(value))?;
        self.column += 1;
        Some(value)
    }
}

impl<'a> Cells<'a> for FrameCells<'a> {
    fn next_row(&mut self) -> Option<u64> {
        let line = (self.next_row < self.end_row).then(|| self.lines())?;
        self.next_row += 1;
        self.column = 0;
        Some(line)
    }

    fn row_ended(&self) -> bool {
        self.column == self.columns.len()
    }

    fn lines(&self) -> u64 {
        (self.next_row - self.first_row) as u64
    }

    fn cell(&mut self) -> Result<Cell<'a>, BadQuote> {
        let row = self.next_row - 1;
        self.column += 1;
        Ok(match &self.columns[self.column - 1].1 {
            Column::Numbers(values) if values[row].is_nan() => Cell::default(),
            Column::Numbers(values) => Cell { text: format!("{:?}", values[row]).into_bytes().into(), quoted: false },
            Column::Text(values) => {
                Cell { text: trim_bytes(values[row].as_deref().unwrap_or_default().as_bytes()).into(), quoted: true }
            }
        })
    }

    fn plain_number(&mut self) -> Option<(f64, &'a [u8])> {
        self.number_if(f64::is_finite).map(|value| (value, &[][..]))
    }

    fn plain_integer(&mut self) -> Option<u32> {
        self.number_if(|value| value < 1e9 && f64::from(value as u32) == value).map(|value| value as u32)
    }
}
