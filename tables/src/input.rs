//! Where a table comes from.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Message, Result, unreadable};

/// One column of a table in memory.
#[derive(Debug, Clone, PartialEq)]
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
#[derive(Clone)]
pub struct Input {
    name: Arc<str>,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Path(Arc<PathBuf>),
    Bytes(Bytes),
    Columns(Arc<Vec<(String, Column)>>),
}

/// An opened input.
pub(crate) enum Content<'a> {
    Text { utf8: Box<dyn Read + Send + 'a>, size: u64 },
    Frame { columns: &'a [(String, Column)], rows: usize },
}

impl Input {
    /// A file, which is not opened until it is read.
    pub fn path(path: PathBuf) -> Self {
        Self { name: path.display().to_string().into(), source: Source::Path(Arc::new(path)) }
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

    /// The BLAKE3 hash of a file's bytes. Columns are hashed as they are, which is far quicker than writing their CSV.
    pub fn digest(&self) -> Result<[u8; 32]> {
        let mut hasher = blake3::Hasher::new();
        match &self.source {
            Source::Path(path) => File::open(&**path).and_then(|file| hasher.update_reader(file).map(drop)),
            Source::Bytes(bytes) => hasher.write_all(bytes),
            Source::Columns(columns) => write_raw(columns, io::BufWriter::with_capacity(1 << 16, &mut hasher)),
        }
        .map_err(|error| unreadable(&error).about(&self.name))?;
        Ok(hasher.finalize().into())
    }

    /// The file's bytes, or for columns a CSV whose floats round-trip.
    pub fn to_bytes(&self) -> Result<Bytes> {
        match &self.source {
            Source::Path(path) => std::fs::read(&**path).map(Bytes::from),
            Source::Bytes(bytes) => Ok(bytes.clone()),
            Source::Columns(columns) => to_csv(columns, self.count_rows(columns)?).map(Bytes::from),
        }
        .map_err(|error| unreadable(&error).about(&self.name))
    }

    pub(crate) fn open(&self) -> Result<Content<'_>> {
        match &self.source {
            Source::Path(path) => File::open(&**path)
                .and_then(|file| Ok(decode(file.metadata()?.len(), file)))
                .map_err(|error| unreadable(&error).about(&self.name)),
            Source::Bytes(bytes) => Ok(decode(bytes.len() as u64, &bytes[..])),
            Source::Columns(columns) => Ok(Content::Frame { columns, rows: self.count_rows(columns)? }),
        }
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
