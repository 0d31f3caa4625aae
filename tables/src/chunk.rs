//! Parses one block of rows into typed columns.

use crate::MISSING;
use crate::cells::{Cell, Cells};
use crate::dictionary::Spelt;
use crate::error::Message;
use crate::grid::Columns;
use crate::number::{Mark, is_number, ratio, respell};
use crate::schema::{Field, Role, Schema};
use crate::text::{column_key, is_missing_label, is_missing_number, is_one_of, is_spreadsheet_error, unguard};
use crate::totals::{is_total, totals_row};

/// How a file writes its numbers.
#[derive(Clone, Copy)]
pub(crate) struct Notation {
    pub mark: Mark,
    /// Semicolons come from places that write a thousand as `1.000`, so there a point alone proves nothing.
    pub semicolons: bool,
}

/// Why a row was not read.
pub(crate) enum Fault {
    /// A number has the other decimal mark, which is no fault if the whole file does.
    OtherMark(Message),
    Bad(Message),
}

/// The rows of one block, up to its first fault. Lines count from the start of the block.
pub(crate) struct Chunk {
    pub columns: Columns,
    /// The labels that are not plain integers, in the order of their codes.
    pub spelt: Vec<Spelt>,
    pub lines: u64,
    pub fault: Option<(u64, Fault)>,
    /// Whether some number can be read under this mark only.
    pub proves_mark: bool,
    /// The first number that has another value under the other mark.
    pub ambiguous: Option<(u64, Message)>,
    /// Whether the last row starts with a word such as "Total".
    pub ends_with_total: bool,
}

struct Parser<'s> {
    schema: &'s Schema,
    notation: Notation,
    chunk: Chunk,
    line: u64,
    scratch: Vec<u8>,
}

impl Chunk {
    pub fn parse<'a>(mut cells: impl Cells<'a>, schema: &Schema, notation: Notation) -> Self {
        let mut parser = Parser { schema, notation, chunk: Chunk::empty(schema), line: 0, scratch: Vec::new() };
        let mut last_row = None;
        while let Some(line) = cells.next_row() {
            let start = cells;
            if start.is_comment() {
                let Err(message) = check_comment(&mut cells, schema) else { continue };
                parser.chunk.fault = Some((line, Fault::Bad(message)));
                break;
            }
            parser.line = line;
            let outcome = parser.row(&mut cells);
            // A row with a number in its place is a row of data. Any other gets a second look.
            if !matches!(outcome, Ok(true)) {
                cells = start;
                let row = cells.rest();
                if row.as_ref().is_ok_and(|row| parser.is_filler(row, outcome.is_err())) {
                    parser.forget_row();
                    continue;
                }
                if let Err(fault) = outcome {
                    parser.forget_row();
                    parser.chunk.fault = Some((line, row.ok().and_then(|row| parser.explain(&row)).unwrap_or(fault)));
                    break;
                }
            }
            let columns = &mut parser.chunk.columns;
            columns.lines.push(columns.rows, line);
            columns.rows += 1;
            last_row = Some(start);
        }
        parser.chunk.lines = cells.lines();
        parser.chunk.ends_with_total = last_row.and_then(|mut row| row.rest().ok()).is_some_and(|row| is_total(&row));
        parser.chunk
    }

    pub fn failed(schema: &Schema, message: Message) -> Self {
        Self { fault: Some((0, Fault::Bad(message))), ..Self::empty(schema) }
    }

    fn empty(schema: &Schema) -> Self {
        Self {
            columns: Columns::new(schema),
            spelt: schema.label_columns.iter().map(|_| Spelt::default()).collect(),
            lines: 0,
            fault: None,
            proves_mark: false,
            ambiguous: None,
            ends_with_total: false,
        }
    }
}

impl Parser<'_> {
    /// Reads one row, and says whether it had a number.
    #[inline(always)]
    fn row<'a>(&mut self, cells: &mut impl Cells<'a>) -> Result<bool, Fault> {
        let mut has_number = false;
        for (column, field) in self.schema.fields.iter().enumerate() {
            if cells.row_ended() {
                return if column < self.schema.named { Err(self.wrong_length(column)) } else { Ok(has_number) };
            }
            match field.role {
                Role::Matrix => {
                    let value = self.number(cells, field)?;
                    has_number |= !value.is_nan();
                    self.chunk.columns.matrix.push(value);
                }
                Role::Numbers(slot) | Role::Probabilities(slot) => {
                    let mut value = self.number(cells, field)?;
                    if field.role == Role::Probabilities(slot) && !(0.0..=1.0).contains(&value) {
                        value = nearly_probability(value, field)?;
                    }
                    has_number |= !value.is_nan();
                    self.chunk.columns.numbers[slot].push(value);
                }
                Role::Labels(slot) => {
                    let code = match cells.plain_integer() {
                        Some(integer) => integer,
                        None => self.label(&next(cells)?, field, slot)?,
                    };
                    self.chunk.columns.codes[slot].push(code);
                }
                Role::Flags(slot) => self.chunk.columns.flags[slot].push(flag(&next(cells)?.text, field)?),
                Role::Skip if cells.plain_number().is_some() => {}
                Role::Skip => drop(next(cells)?),
                Role::Unnamed => {
                    let cell = next(cells)?;
                    if !is_missing_number(&cell.text) {
                        return Err(bad(
                            &cell.text,
                            field,
                            "has no column name above it; name the column, or clear it",
                        ));
                    }
                }
            }
        }
        while !cells.row_ended() {
            if !next(cells)?.text.is_empty() {
                return Err(self.wrong_length(self.schema.fields.len() + 1));
            }
        }
        Ok(has_number)
    }

    #[inline(always)]
    fn number<'a>(&mut self, cells: &mut impl Cells<'a>, field: &Field) -> Result<f64, Fault> {
        if self.notation.mark == Mark::Point
            && let Some((value, text)) = cells.plain_number()
        {
            if !self.chunk.proves_mark && text.contains(&b'.') {
                self.weigh_mark(text, field);
            }
            return Ok(value);
        }
        self.unusual_number(&next(cells)?.text, field)
    }

    #[inline(never)]
    fn unusual_number(&mut self, text: &[u8], field: &Field) -> Result<f64, Fault> {
        let mark = self.notation.mark;
        let Some(percent) = self.respell(text, mark, field) else { return self.non_number(text, field) };
        if percent && ["%", "pct", "percent"].iter().any(|unit| field.key.contains(unit)) {
            return Err(bad(text, field, "may mean hundredths or not, as the column is in percent; remove the % sign"));
        }
        let value = fast_float2::parse(&self.scratch).ok().filter(|value: &f64| value.is_finite());
        if !self.chunk.proves_mark && text.iter().any(|byte| b".,".contains(byte)) {
            self.weigh_mark(text, field);
        }
        value.ok_or_else(|| bad(text, field, "is too large for a 64-bit float; correct it, or rescale the column"))
    }

    /// Respells a number into the scratch space, and says whether it is a percentage.
    fn respell(&mut self, text: &[u8], mark: Mark, field: &Field) -> Option<bool> {
        let spelling = respell(text, mark, &mut self.scratch)?;
        // No probability is in the thousands, so 1,000 is one.
        (!spelling.grouped || !matches!(field.role, Role::Probabilities(_))).then_some(spelling.percent)
    }

    /// Notes what a number with a point or a comma says about the file's decimal mark.
    fn weigh_mark(&mut self, text: &[u8], field: &Field) {
        if self.respell(text, self.notation.mark.other(), field).is_none() {
            self.chunk.proves_mark = true;
        } else if self.chunk.ambiguous.is_none() && (self.notation.semicolons || text.contains(&b',')) {
            let cause = "may have a decimal mark or a thousands separator, and no other number tells which; \
                         save the file without thousands separators, or with another number of decimals";
            self.chunk.ambiguous = Some((self.line, describe(text, field, cause)));
        }
    }

    fn non_number(&mut self, text: &[u8], field: &Field) -> Result<f64, Fault> {
        if is_missing_number(text) {
            return self.allow_empty(text, field, "").map(|()| f64::NAN);
        }
        if is_one_of(text, &["true", "false"]) {
            return Ok(if text.len() == "true".len() { 1.0 } else { 0.0 });
        }
        if let Some(value) = ratio(text).filter(|_| matches!(field.role, Role::Probabilities(_))) {
            return Ok(value);
        }
        if self.respell(text, self.notation.mark.other(), field).is_some() {
            let cause =
                "has another decimal mark than other numbers in the file; use either points or commas throughout";
            return Err(Fault::OtherMark(describe(text, field, cause)));
        }
        Err(if is_one_of(text, &["inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"]) {
            bad(text, field, "is not finite; write a finite number, or delete the row")
        } else {
            let remedy = if field.role == Role::Matrix { self.schema.remedies.text } else { "write a number" };
            bad(text, field, &format!("is not a number; {remedy}"))
        })
    }

    fn label(&mut self, cell: &Cell, field: &Field, slot: usize) -> Result<u32, Fault> {
        if cell.text.is_empty() {
            self.allow_empty(b"", field, "").map(|()| MISSING)
        } else if !cell.quoted && is_missing_label(&cell.text) {
            self.allow_empty(&cell.text, field, " (put it in quotes if it is a label)").map(|()| MISSING)
        } else if !cell.quoted && is_spreadsheet_error(&cell.text) {
            Err(bad(&cell.text, field, "is a spreadsheet's error, not a label; repair the formula"))
        } else {
            Ok(self.chunk.spelt[slot].push(&cell.text))
        }
    }

    fn allow_empty(&self, text: &[u8], field: &Field, hint: &str) -> Result<(), Fault> {
        if field.may_be_empty {
            return Ok(());
        }
        let written = if text.is_empty() { String::new() } else { format!(", only {}{hint}", text.escape_ascii()) };
        Err(Fault::Bad(
            field.title.clone().say(" has no value").private(written, "").say("; ").say(self.schema.remedies.empty),
        ))
    }

    fn wrong_length(&self, cells: usize) -> Fault {
        let named = self.schema.named;
        Fault::Bad(if cells < named {
            Message::new(format_args!("the row has only {cells} of the header's {named} cells; complete or delete it"))
        } else {
            Message::new(format_args!(
                "the row has more cells than the header's {named}; name every column, and put quotes around a cell \
                 that holds the delimiter"
            ))
        })
    }

    /// Whether a row is blank, a comment, or the header again, as where files were joined.
    fn is_filler(&self, row: &[Cell], failed: bool) -> bool {
        let filled = row.iter().filter(|cell| !cell.text.is_empty()).count();
        let first = &*row[0].text;
        let is_remark = first.starts_with(b"# ") || (first.starts_with(b"#") && row.len() == 1);
        let is_comment = (failed && is_remark && filled < self.schema.named) || (first == b"```" && filled == 1);
        // R's header starts one column late.
        let fields = &self.schema.fields[usize::from(row.len() + 1 == self.schema.fields.len())..];
        let repeats = |(cell, field): (&Cell, &Field)| {
            let name = String::from_utf8_lossy(&cell.text);
            column_key(unguard(name.trim_start_matches('#').trim_matches('"'))) == field.key.trim_start_matches(['#'])
        };
        let is_header = || row.len() >= fields.len() && row.iter().zip(fields).all(repeats);
        filled == 0 || is_comment || is_header()
    }

    /// A better cause for a failed row than its first bad cell.
    fn explain(&self, row: &[Cell]) -> Option<Fault> {
        let length = row.iter().rposition(|cell| !cell.text.is_empty())? + 1;
        if length > self.schema.fields.len() {
            Some(self.wrong_length(length))
        } else if is_total(row) && row.iter().any(|cell| cell.text.is_empty()) {
            Some(Fault::Bad(totals_row()))
        } else {
            (row.len() < self.schema.named).then(|| self.wrong_length(row.len()))
        }
    }

    fn forget_row(&mut self) {
        self.chunk.columns.truncate(self.schema.matrix_width);
    }
}

/// Passes a comment, unless it could as well be a row whose first cell is something like `# 12`.
fn check_comment<'a>(cells: &mut impl Cells<'a>, schema: &Schema) -> Result<(), Message> {
    let row = cells.rest()?;
    if row.len() >= schema.named && row.iter().any(|cell| is_number(&cell.text, &mut Vec::new())) {
        return Err(Message::new("this is either a comment or a row; delete it, or put its first cell in quotes"));
    }
    Ok(())
}

fn next<'a>(cells: &mut impl Cells<'a>) -> Result<Cell<'a>, Fault> {
    cells.cell().map_err(|quote| Fault::Bad(quote.into()))
}

/// Forgives the last bits of a sum or a difference of probabilities.
fn nearly_probability(value: f64, field: &Field) -> Result<f64, Fault> {
    let clamped = value.clamp(0.0, 1.0);
    if (value - clamped).abs() <= 1e-9 {
        return Ok(clamped);
    }
    let cause = "is not between 0 and 1; write a probability, as 0.25 or 25%";
    Err(bad(format!("{value:?}").as_bytes(), field, cause))
}

fn flag(text: &[u8], field: &Field) -> Result<Option<bool>, Fault> {
    if is_one_of(text, &["false", "0", "0.0", "0,0", "f", "no", "n", "falsch", "faux", "falso"]) {
        return Ok(Some(false));
    }
    if is_one_of(text, &["true", "1", "1.0", "1,0", "t", "yes", "y", "wahr", "vrai", "verdadero"]) {
        return Ok(Some(true));
    }
    if is_missing_number(text) {
        return Ok(None);
    }
    match String::from_utf8_lossy(text).replace(',', ".").parse::<f64>() {
        Ok(number) if number == 0.0 || number == 1.0 => Ok(Some(number == 1.0)),
        _ => Err(bad(text, field, "is neither true nor false; write true or false, 1 or 0, yes or no")),
    }
}

#[cold]
fn describe(text: &[u8], field: &Field, cause: &str) -> Message {
    Message::default().cell(text).say(" in ").then(&field.title).say(" ").say(cause)
}

fn bad(text: &[u8], field: &Field, cause: &str) -> Fault {
    Fault::Bad(describe(text, field, cause))
}
