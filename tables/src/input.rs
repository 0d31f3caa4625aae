//! Where a table comes from.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

use crate::MAX_PIPED_BYTES;
use crate::error::{Message, Result, unreadable};

/// One column of a table in memory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Column {
    /// Numbers, with NaN for an empty cell.
    Numbers(Vec<f64>),
    /// Text, with `None` for an empty cell.
    Text(Vec<Option<String>>),
}

impl Column {
    fn len(&self) -> usize {
        match self {
            Column::Numbers(values) => values.len(),
            Column::Text(values) => values.len(),
        }
    }
}

/// A table to read: a file, a file's bytes, or columns in memory. Cloning is cheap.
///
/// It serialises for another process of this machine: a file as its path, and anything else whole.
#[derive(Clone, Serialize, Deserialize)]
pub struct Input {
    name: Arc<str>,
    source: Source,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Portable", from = "Portable")]
enum Source {
    Path(Arc<PathSource>),
    Bytes(Bytes),
    Columns(Arc<Vec<(String, Column)>>),
}

#[derive(Serialize, Deserialize)]
enum Portable {
    Path(OsString),
    Bytes(Bytes),
    Columns(Arc<Vec<(String, Column)>>),
}

impl From<Source> for Portable {
    fn from(source: Source) -> Self {
        match source {
            Source::Path(file) => match file.piped.get() {
                Some(Ok(bytes)) => Self::Bytes(bytes.clone()),
                // A path such as /dev/stdin means something else to another process.
                _ => Self::Path(file.path.canonicalize().unwrap_or_else(|_| file.path.clone()).into()),
            },
            Source::Bytes(bytes) => Self::Bytes(bytes),
            Source::Columns(columns) => Self::Columns(columns),
        }
    }
}

impl From<Portable> for Source {
    fn from(portable: Portable) -> Self {
        match portable {
            Portable::Path(path) => Input::path(path.into()).source,
            Portable::Bytes(bytes) => Self::Bytes(bytes),
            Portable::Columns(columns) => Self::Columns(columns),
        }
    }
}

struct PathSource {
    path: PathBuf,
    /// What a pipe held. It gives its bytes only once, and an input is read more often.
    piped: OnceLock<Result<Bytes, Message>>,
}

impl PathSource {
    /// A reader from the start, and the size in bytes.
    fn open(&self) -> Result<(Box<dyn Read + Send + '_>, u64), Message> {
        if self.piped.get().is_none() {
            let metadata = std::fs::metadata(&self.path).map_err(|error| unreadable(&error))?;
            if metadata.is_file() {
                return Ok((Box::new(File::open(&self.path).map_err(|error| unreadable(&error))?), metadata.len()));
            }
        }
        let bytes = self.piped.get_or_init(|| self.drain()).as_ref().map_err(Message::clone)?;
        Ok((Box::new(&bytes[..]), bytes.len() as u64))
    }

    fn drain(&self) -> Result<Bytes, Message> {
        let mut bytes = Vec::new();
        let read = File::open(&self.path).and_then(|pipe| pipe.take(MAX_PIPED_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| unreadable(&error))? as u64 > MAX_PIPED_BYTES {
            let limit = MAX_PIPED_BYTES >> 30;
            return Err(Message::new(format_args!(
                "the pipe holds more than the limit of {limit} GiB; save it to a file"
            )));
        }
        Ok(bytes.into())
    }
}

/// An opened input.
pub(crate) enum Content<'a> {
    Text { utf8: Box<dyn Read + Send + 'a>, size: u64 },
    Frame { columns: &'a [(String, Column)], rows: usize },
}

impl Input {
    /// A file or a pipe, which is not opened until it is read.
    pub fn path(path: PathBuf) -> Self {
        Self {
            name: path.display().to_string().into(),
            source: Source::Path(Arc::new(PathSource { path, piped: OnceLock::new() })),
        }
    }

    /// The bytes of a file.
    pub fn bytes(name: String, bytes: Bytes) -> Self {
        Self { name: name.into(), source: Source::Bytes(bytes) }
    }

    /// Named columns of equal length, which read as the CSV of [`Input::to_bytes`] does.
    pub fn columns(name: String, columns: Vec<(String, Column)>) -> Self {
        Self { name: name.into(), source: Source::Columns(Arc::new(columns)) }
    }

    /// What messages call this input.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Fails if it cannot be opened.
    pub fn check(&self) -> Result<()> {
        self.open().map(drop)
    }

    /// The BLAKE3 hash of a file's bytes. Columns are hashed as they are, which is far quicker than writing their CSV.
    pub fn digest(&self) -> Result<[u8; 32]> {
        let mut hasher = blake3::Hasher::new();
        match &self.source {
            Source::Path(path) => hasher.update_reader(self.located(path.open())?.0).map(drop),
            Source::Bytes(bytes) => hasher.write_all(bytes),
            Source::Columns(columns) => write_raw(columns, io::BufWriter::with_capacity(1 << 16, &mut hasher)),
        }
        .map_err(|error| unreadable(&error).about(&self.name))?;
        Ok(hasher.finalize().into())
    }

    /// The file's bytes, or for columns a CSV whose floats round-trip.
    pub fn to_bytes(&self) -> Result<Bytes> {
        match &self.source {
            Source::Path(path) => {
                let mut bytes = Vec::new();
                self.located(path.open())?.0.read_to_end(&mut bytes).map(|_| bytes.into())
            }
            Source::Bytes(bytes) => Ok(bytes.clone()),
            Source::Columns(columns) => to_csv(columns, self.count_rows(columns)?).map(Bytes::from),
        }
        .map_err(|error| unreadable(&error).about(&self.name))
    }

    pub(crate) fn open(&self) -> Result<Content<'_>> {
        match &self.source {
            Source::Path(path) => self.located(path.open()).map(|(reader, size)| decode(size, reader)),
            Source::Bytes(bytes) => Ok(decode(bytes.len() as u64, &bytes[..])),
            Source::Columns(columns) => Ok(Content::Frame { columns, rows: self.count_rows(columns)? }),
        }
    }

    fn located<T>(&self, result: Result<T, Message>) -> Result<T> {
        result.map_err(|message| message.about(&self.name))
    }

    fn count_rows(&self, columns: &[(String, Column)]) -> Result<usize> {
        let rows = columns.first().map_or(0, |(_, column)| column.len());
        match columns.iter().position(|(_, column)| column.len() != rows) {
            None => Ok(rows),
            Some(index) => Err(Message::new(format_args!(
                "column {} is not as long as the first; give every column one value for each row",
                index + 1
            ))
            .about(&self.name)),
        }
    }
}

/// Shows the name alone, so that no log holds a table.
impl std::fmt::Debug for Input {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Input").field(&self.name).finish()
    }
}

fn decode<'a>(size: u64, bytes: impl Read + Send + 'a) -> Content<'a> {
    let utf8 = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Content::Text { utf8: Box::new(utf8), size }
}

/// Writes columns so that different tables give different bytes.
fn write_raw(columns: &[(String, Column)], mut out: impl Write) -> io::Result<()> {
    for (name, column) in columns {
        write!(out, "{}:{name}{}", name.len(), column.len())?;
        match column {
            Column::Numbers(values) => {
                out.write_all(b"n")?;
                values.iter().try_for_each(|value| out.write_all(&value.to_le_bytes()))?;
            }
            Column::Text(values) => {
                out.write_all(b"t")?;
                for text in values.iter().map(|text| text.as_deref().unwrap_or_default()) {
                    write!(out, "{}:{text}", text.len())?;
                }
            }
        }
    }
    out.flush()
}

/// Text is always quoted, which keeps the label `NA` apart from an empty cell.
fn to_csv(columns: &[(String, Column)], rows: usize) -> io::Result<Vec<u8>> {
    let mut csv = Vec::new();
    for row in std::iter::once(None).chain((0..rows).map(Some)) {
        for (index, (name, column)) in columns.iter().enumerate() {
            let text = match (row, column) {
                (None, _) => Some(name),
                (Some(row), Column::Text(values)) => values[row].as_ref(),
                (Some(row), Column::Numbers(values)) => {
                    if !values[row].is_nan() {
                        write!(csv, "{:?}", values[row])?;
                    }
                    None
                }
            };
            if let Some(text) = text {
                write!(csv, "\"{}\"", text.replace('"', "\"\""))?;
            }
            csv.push(if index + 1 == columns.len() { b'\n' } else { b',' });
        }
    }
    Ok(csv)
}
