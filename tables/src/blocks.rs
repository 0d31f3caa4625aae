//! Cuts a stream into blocks of whole rows, which can be parsed side by side.

use std::io::Read;

use memchr::{memchr, memrchr2};

use crate::MAX_ROW_BYTES;
use crate::cells::closing_quote;
use crate::error::Message;

/// Small enough that a block and its numbers stay in a core's cache.
pub(crate) const BLOCK_BYTES: usize = 256 << 10;

pub(crate) struct Blocks<R> {
    reader: R,
    delimiter: u8,
    /// The start of a row that the last block did not finish.
    carried: Vec<u8>,
    finished: bool,
}

impl<R: Read> Blocks<R> {
    pub fn new(reader: R, delimiter: u8) -> Self {
        Self { reader, delimiter, carried: Vec::new(), finished: false }
    }

    fn read_block(&mut self) -> Result<Vec<u8>, Message> {
        let mut block = std::mem::take(&mut self.carried);
        while block.len() <= MAX_ROW_BYTES {
            if !read_more(&mut self.reader, &mut block)? {
                self.finished = true;
                return Ok(block);
            }
            if let Some(end) = end_of_last_row(&block, self.delimiter) {
                self.carried = block.split_off(end);
                return Ok(block);
            }
        }
        Err(row_too_long())
    }
}

impl<R: Read> Iterator for Blocks<R> {
    type Item = Result<Vec<u8>, Message>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.finished).then(|| self.read_block().inspect_err(|_| self.finished = true))
    }
}

/// Reads a block, or doubles a longer text up to just past the limit on a row. Returns false at the end of the stream.
pub(crate) fn read_more(reader: &mut impl Read, text: &mut Vec<u8>) -> Result<bool, Message> {
    let wanted = text.len().max(BLOCK_BYTES).min(MAX_ROW_BYTES + 2 - text.len());
    text.reserve_exact(wanted);
    let read = reader.take(wanted as u64).read_to_end(text).map_err(|error| crate::error::unreadable(&error))?;
    Ok(read == wanted)
}

pub(crate) fn row_too_long() -> Message {
    Message::new(format_args!(
        "a row is longer than the limit of {} MiB; look for a quote that is never closed, or for missing line ends",
        MAX_ROW_BYTES >> 20
    ))
}

/// The position after the last line end that is not inside a quoted cell.
fn end_of_last_row(text: &[u8], delimiter: u8) -> Option<usize> {
    // A final CR may be the first half of a CRLF.
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    let (mut at, mut end) = (0, None);
    loop {
        let quote = memchr(b'"', &text[at..]).map_or(text.len(), |offset| at + offset);
        end = memrchr2(b'\n', b'\r', &text[at..quote]).map(|offset| at + offset + 1).or(end);
        if quote == text.len() {
            return end;
        }
        at = quote + 1;
        // A quote in the middle of a cell, as in 5" nail, is only a character.
        let before = text[..quote].iter().rfind(|&&byte| byte != b' ');
        if before.is_none_or(|byte| [delimiter, b'\n', b'\r'].contains(byte)) {
            let Some(length) = closing_quote(&text[at..]) else { return end };
            at += length + 1;
        }
    }
}
