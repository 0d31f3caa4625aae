//! Finds the delimiter and the header from the shape of a file's first rows.
//!
//! The wanted column names play no part. A coordinator chooses those, and could otherwise have a row of data taken for
//! the header by naming one of its cells.

use std::collections::HashSet;
use std::io::Read;

use memchr::{memchr, memchr2_iter, memrchr2};

use crate::blocks::{read_more, row_too_long};
use crate::cells::{Cell, Cells, TextCells};
use crate::error::{Message, Result};
use crate::number::is_number;
use crate::{MAX_COLUMNS, MAX_ROW_BYTES};

/// In order of preference: a comma may also be a decimal mark, or part of a name.
const DELIMITERS: [u8; 4] = *b"\t;|,";
const SAMPLE_ROWS: usize = 100;

pub(crate) struct Layout {
    pub delimiter: u8,
    /// The header's cells, after an empty one where R left out the name of its row names.
    pub names: Vec<String>,
    pub header_line: u64,
    /// The text below the header that has been read already, and its first line.
    pub body: Vec<u8>,
    pub body_line: u64,
}

/// What a row that is neither blank nor a comment looks like.
#[derive(Clone, Copy)]
struct Shape<'a> {
    start: TextCells<'a>,
    /// The comment just above, which is where numpy puts the header.
    comment: Option<TextCells<'a>>,
    cells: usize,
    filled: usize,
    numbers: usize,
    starts_empty: bool,
}

impl Layout {
    pub fn read(reader: &mut impl Read, file: &str) -> Result<Self> {
        let (head, whole_lines) = read_head(reader).map_err(|message| message.about(file))?;
        let text = &head[..whole_lines];
        let declared = declared_delimiter(text);
        let candidates = declared.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let readings = candidates.iter().map(|&delimiter| {
            let mut cells = TextCells::new(text, delimiter);
            if declared.is_some() {
                cells.skip_line();
            }
            let shapes = sample(cells, SAMPLE_ROWS);
            let (width, header) = find_header(&shapes)?;
            let agreeing = shapes.iter().filter(|shape| shape.cells > 1 && shape.cells.abs_diff(width) <= 1).count();
            // With one column, no delimiter is in sight, and a comma is assumed.
            let rank = if width > 1 { (1, header.numbers == 0, agreeing) } else { (0, delimiter == b',', 0) };
            Some((rank, delimiter, header))
        });
        // A file of bare delimiters is empty, though under another delimiter it seems to hold text.
        let readings: Vec<_> = readings.collect::<Option<_>>().unwrap_or_default();
        let Some((_, delimiter, header)) = readings.into_iter().rev().max_by_key(|&(rank, ..)| rank) else {
            return Err(empty().about(file));
        };

        let mut cursor = header.start;
        let header_line = cursor.lines() + 1;
        let cells = cursor.rest().map_err(|quote| Message::from(quote).at(file, header_line))?;
        let mut names: Vec<String> = cells.iter().map(|cell| String::from_utf8_lossy(&cell.text).into()).collect();
        if is_data(&cells, sample(cursor, 1).first().map(|below| below.numbers)) {
            let message = "the first row holds numbers, not column names; add a header row that names each column";
            return Err(Message::new(message).at(file, header_line));
        }
        if let Some(name) = names[0].strip_prefix('#').filter(|name| !cells[0].quoted && !name.starts_with(" of ")) {
            names[0] = name.to_owned();
        }
        if has_row_names(cursor, names.len()) {
            names.insert(0, String::new());
        }
        let body = head[whole_lines - cursor.unread().len()..].to_vec();
        Ok(Self { delimiter, names, header_line, body, body_line: cursor.lines() + 1 })
    }
}

pub(crate) fn empty() -> Message {
    Message::new("the table is empty; it needs a header and at least one row")
}

/// Reads enough for a sample, and says how much of that is whole lines.
fn read_head(reader: &mut impl Read) -> Result<(Vec<u8>, usize), Message> {
    let mut head = Vec::new();
    loop {
        let more = read_more(reader, &mut head)?;
        refuse_other_formats(&head)?;
        if !more {
            let length = head.len();
            return Ok((head, length));
        }
        if head.len() > MAX_ROW_BYTES || memchr2_iter(b'\n', b'\r', &head).nth(2 * SAMPLE_ROWS).is_some() {
            let last = memrchr2(b'\n', b'\r', &head[..head.len() - 1]).ok_or_else(row_too_long)?;
            return Ok((head, last + 1));
        }
    }
}

fn refuse_other_formats(head: &[u8]) -> Result<(), Message> {
    const SAVE: &str = "save it as CSV";
    let is_binary = memchr(0, &head[..head.len().min(4096)]).is_some();
    let (format, remedy) = match head {
        [b'P', b'K', 3, 4, ..] => ("an Excel workbook or another zip archive", "save the sheet as CSV, or unpack it"),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("an Excel workbook", SAVE),
        [0x1f, 0x8b, ..]
        | [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [0xfd, b'7', b'z', ..]
        | [b'B', b'Z', b'h', _, b'1', b'A', ..] => ("compressed", "unpack it first"),
        [b'P', b'A', b'R', b'1', ..] if is_binary => ("Parquet", SAVE),
        _ if is_binary => ("binary, or UTF-16 without a byte-order mark", "save it as \"CSV UTF-8\""),
        [b'{', b'"' | b'\n' | b'\r', ..] | [b'[', b'{' | b'\n' | b'\r', ..] => ("JSON", SAVE),
        _ if head.starts_with(b"version https://git-lfs") => ("a Git LFS pointer", "fetch it with `git lfs pull`"),
        _ => return Ok(()),
    };
    Err(Message::new(format_args!("this file is {format}, not CSV text; {remedy}")))
}

/// The delimiter in Excel's `sep=;` line.
fn declared_delimiter(text: &[u8]) -> Option<u8> {
    let (hint, rest) = text.strip_prefix(b"\"").unwrap_or(text).split_at_checked(4)?;
    rest.first().copied().filter(|delimiter| hint.eq_ignore_ascii_case(b"sep=") && DELIMITERS.contains(delimiter))
}

fn sample(mut cursor: TextCells<'_>, rows: usize) -> Vec<Shape<'_>> {
    let (mut shapes, mut comment) = (Vec::new(), None);
    while shapes.len() < rows && cursor.next_row().is_some() {
        if cursor.unread().starts_with(b"#") || cursor.unread().starts_with(b"```") {
            comment = Some(cursor).filter(|cursor| cursor.unread()[0] == b'#');
            cursor.skip_line();
            continue;
        }
        let shape = measure(&mut cursor);
        if shape.filled > 0 {
            shapes.push(Shape { comment: comment.take(), ..shape });
        }
    }
    shapes
}

fn measure<'a>(cursor: &mut TextCells<'a>) -> Shape<'a> {
    let start = *cursor;
    let Ok(cells) = cursor.rest() else {
        // A title may use quotes as it likes.
        *cursor = start;
        cursor.skip_line();
        return Shape { start, comment: None, cells: 1, filled: 1, numbers: 0, starts_empty: false };
    };
    let mut scratch = Vec::new();
    Shape {
        start,
        comment: None,
        cells: cells.len(),
        filled: cells.iter().filter(|cell| !cell.text.is_empty()).count(),
        numbers: cells.iter().filter(|cell| is_number(&cell.text, &mut scratch)).count(),
        starts_empty: cells[0].text.is_empty(),
    }
}

/// The usual number of cells in a row, and the header: the first row that is about as full as the rows get.
fn find_header<'a>(shapes: &[Shape<'a>]) -> Option<(usize, Shape<'a>)> {
    // The later half is past any titles.
    let later = &shapes[shapes.len() / 2..];
    let frequency = |cells| later.iter().filter(|shape| shape.cells == cells).count();
    let width = later.iter().map(|shape| shape.cells).max_by_key(|&cells| (frequency(cells), cells))?;
    let is_table = |shape: &&Shape| shape.cells == width || (width > 1 && shape.cells > width && shape.numbers == 0);
    let full = shapes.iter().filter(is_table).map(|shape| shape.filled).max()?;
    let fullest = shapes.iter().find(|shape| shape.filled + usize::from(shape.starts_empty) >= full)?;
    // A full row with numbers is data, under a header that leaves some columns unnamed, or else a header with numbers.
    let header = match fullest.numbers {
        0 => *fullest,
        _ => *shapes.iter().find(|shape| 2 * shape.filled > full).unwrap_or(fullest),
    };
    let commented = header.comment.filter(|_| header.numbers > 0).map(|mut comment| measure(&mut comment));
    let commented =
        commented.filter(|comment| comment.numbers == 0 && comment.filled >= full && comment.cells == width);
    Some((width, commented.unwrap_or(header)))
}

/// Numbers can name columns too, but then they ascend or descend: pandas' 0, 1, 2, or years, or wavelengths.
fn is_data(header: &[Cell], numbers_below: Option<usize>) -> bool {
    let mut scratch = Vec::new();
    let numbers: Vec<f64> = header
        .iter()
        .filter(|cell| is_number(&cell.text, &mut scratch))
        .map(|cell| String::from_utf8_lossy(&cell.text).replace(',', ".").parse().unwrap_or(f64::NAN))
        .collect();
    if header.len() > MAX_COLUMNS || numbers.is_empty() {
        return false;
    }
    if numbers.len() == header.iter().filter(|cell| !cell.text.is_empty()).count() {
        return !numbers.iter().zip(0..).all(|(&number, index)| number == f64::from(index));
    }
    let ordered = numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b);
    let counts = numbers.len() > 1 && numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
    let is_series = counts || (ordered && numbers.len() > 4);
    (2 * numbers.len() > header.len() && !ordered) || (numbers_below == Some(numbers.len()) && !is_series)
}

/// Whether each row starts with a name for which the header has no cell, as R's `write.table` leaves it.
fn has_row_names(mut cursor: TextCells, named: usize) -> bool {
    let mut seen = HashSet::new();
    let (mut quoted, mut counting, mut last_is_used) = (true, named > 1, false);
    while seen.len() < SAMPLE_ROWS && cursor.next_row().is_some() {
        let Ok(cells) = cursor.rest() else { break };
        if cells.iter().all(|cell| cell.text.is_empty()) {
            continue;
        }
        if cells.len() != named + 1 || !seen.insert(cells[0].text.clone()) {
            return false;
        }
        quoted &= cells[0].quoted;
        counting &= *cells[0].text == *seen.len().to_string().as_bytes();
        last_is_used |= !cells[named].text.is_empty();
    }
    (quoted || counting) && last_is_used
}
