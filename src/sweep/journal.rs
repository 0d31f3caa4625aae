//! Ended cells on disk: a file for each shard, a line of JSON for each cell. A line that a kill cut short is ignored.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use fedsa_common::Fault;

use super::Shard;
use super::cell::Record;
use super::grid::Grid;
use crate::folder::unwritable;

const FOLDER: &str = "journal";
/// A power cut loses at most the cells of this long. A kill loses none.
const SYNC_EVERY: Duration = Duration::from_secs(5);

/// The file that this process appends to, and holds the lock of.
pub(super) struct Journal {
    path: PathBuf,
    file: File,
    synced: Mutex<Instant>,
}

impl Journal {
    pub fn open(folder: &Path, grid: &Grid, shard: Option<Shard>) -> Result<Self, Fault> {
        let part = shard.map_or("all".into(), |Shard { index, count }| format!("{index}-of-{count}"));
        let path = folder.join(FOLDER).join(format!("{}-{part}.jsonl", grid.id));
        let opened = fs::create_dir_all(folder.join(FOLDER))
            .and_then(|()| File::options().read(true).append(true).create(true).open(&path));
        let mut file = opened.map_err(|error| unwritable(&path, error))?;
        // Some cluster file systems have no locks. The lock only spares work, so their error is no reason to stop.
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(Fault::failed(format!(
                "another process is running these cells in {}; wait for it, or choose another --out",
                folder.display()
            )));
        }
        // Ends a line that was cut short.
        file.write_all(b"\n").map_err(|error| unwritable(&path, error))?;
        Ok(Self { path, file, synced: Mutex::new(Instant::now()) })
    }

    pub fn append(&self, record: &Record) -> Result<(), Fault> {
        let mut line = serde_json::to_vec(record).map_err(Fault::failed)?;
        line.push(b'\n');
        let mut synced = self.synced.lock().unwrap_or_else(PoisonError::into_inner);
        (&self.file).write_all(&line).map_err(|error| unwritable(&self.path, error))?;
        if synced.elapsed() < SYNC_EVERY {
            return Ok(());
        }
        *synced = Instant::now();
        drop(synced);
        self.sync()
    }

    pub fn sync(&self) -> Result<(), Fault> {
        self.file.sync_data().map_err(|error| unwritable(&self.path, error))
    }

    /// Into how many shards the sweep in `folder` was cut, if it was.
    pub fn shard_count(folder: &Path) -> Option<usize> {
        let count =
            |path: &PathBuf| path.file_stem()?.to_str()?.rsplit_once("-of-")?.1.parse().ok().filter(|&count| count > 0);
        files(folder).ok()?.iter().find_map(count)
    }
}

fn files(folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    fs::read_dir(folder.join(FOLDER))?.map(|entry| Ok(entry?.path())).collect()
}

fn unreadable(path: &Path, error: io::Error) -> Fault {
    Fault::failed(format!("cannot read {}: {error}", path.display()))
}

#[derive(Clone, Copy)]
struct Line {
    file: u32,
    length: u32,
    offset: u64,
}

/// Where each ended cell's line is, so that records need not stay in memory.
pub(super) struct Index {
    /// Each with the bytes read so far.
    files: Vec<(PathBuf, u64)>,
    lines: Vec<Option<Line>>,
    /// The names of the scores in any record.
    pub scores: BTreeSet<String>,
}

impl Index {
    pub fn read(folder: &Path, grid: &Grid) -> Result<Self, Fault> {
        let mut index = Self { files: Vec::new(), lines: vec![None; grid.cells()], scores: BTreeSet::new() };
        index.refresh(folder, grid).map(|()| index)
    }

    /// Takes in the lines that were written since.
    pub fn refresh(&mut self, folder: &Path, grid: &Grid) -> Result<(), Fault> {
        let mut found = files(folder).map_err(|error| unreadable(&folder.join(FOLDER), error))?;
        found.retain(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&grid.id)));
        self.files.iter().for_each(|(known, _)| drop(found.take(known)));
        self.files.extend(found.into_iter().map(|path| (path, 0)));
        (0..self.files.len())
            .try_for_each(|file| self.scan(file).map_err(|error| unreadable(&self.files[file].0, error)))
    }

    fn scan(&mut self, file: usize) -> io::Result<()> {
        let (path, offset) = &mut self.files[file];
        let (mut reader, mut text) = (BufReader::with_capacity(1 << 16, File::open(path)?), Vec::new());
        reader.seek(SeekFrom::Start(*offset))?;
        while reader.read_until(b'\n', &mut text)? > 0 && text.ends_with(b"\n") {
            if let Ok(record) = serde_json::from_slice::<Record>(&text)
                && let Some(line) = self.lines.get_mut(record.cell)
            {
                line.get_or_insert(Line { file: file as u32, length: text.len() as u32, offset: *offset });
                self.scores.extend(record.scores.into_keys());
            }
            *offset += text.len() as u64;
            text.clear();
        }
        Ok(())
    }

    pub fn has(&self, cell: usize) -> bool {
        self.lines[cell].is_some()
    }

    pub fn missing(&self) -> impl Iterator<Item = usize> {
        (0..self.lines.len()).filter(|&cell| !self.has(cell))
    }

    pub fn record(&self, cell: usize) -> Result<Record, Fault> {
        let line = self.lines[cell]
            .ok_or_else(|| Fault::failed(format!("cell {cell} left the journal; run the sweep again")))?;
        let path = &self.files[line.file as usize].0;
        // Opened each time, as there may be more shards than a process may have open files.
        let read = || {
            let (mut file, mut text) = (File::open(path)?, vec![0; line.length as usize]);
            file.seek(SeekFrom::Start(line.offset))?;
            file.read_exact(&mut text)?;
            Ok(serde_json::from_slice(&text)?)
        };
        read().map_err(|error| unreadable(path, error))
    }
}
