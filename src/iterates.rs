//! `iterates.csv`: θ̄ every so many rounds, with no round twice however often the run goes back to a checkpoint.

use std::fs::File;
use std::io::{self, Seek};
use std::num::NonZeroU64;
use std::path::PathBuf;

use fedsa_common::Fault;
use fedsa_coordinator::training::Training;
use fedsa_problems::Layout;
use fedsa_tables::spreadsheet_text;

use crate::folder::unwritable;

pub(crate) struct Iterates {
    path: PathBuf,
    every: NonZeroU64,
    layout: Layout,
    writer: Option<csv::Writer<File>>,
}

impl Iterates {
    pub fn new(path: PathBuf, every: NonZeroU64, layout: Layout) -> Self {
        Self { path, every, layout, writer: None }
    }

    /// Keeps the first `length` bytes, which [`Self::flush`] gave when training last stood at this round.
    pub fn begin(&mut self, training: &Training, length: u64) -> Result<(), Fault> {
        self.reopen(training, length).map_err(|error| unwritable(&self.path, error))
    }

    fn reopen(&mut self, training: &Training, length: u64) -> io::Result<()> {
        self.writer = None;
        let mut file = File::options().create(true).write(true).truncate(false).open(&self.path)?;
        let length = if file.metadata()?.len() >= length { length } else { 0 };
        file.set_len(length)?;
        file.seek(io::SeekFrom::End(0))?;
        let writer = self.writer.insert(csv::WriterBuilder::new().has_headers(false).from_writer(file));
        if length == 0 {
            let names = self.layout.names();
            writer.write_field("round")?;
            writer.write_record(names.iter().map(|name| spreadsheet_text(name).into_owned()))?;
            self.write(training)?;
        }
        Ok(())
    }

    pub fn round_closed(&mut self, training: &Training) -> Result<(), Fault> {
        if training.round() % self.every != 0 {
            return Ok(());
        }
        self.write(training).map_err(|error| unwritable(&self.path, error))
    }

    fn write(&mut self, training: &Training) -> io::Result<()> {
        let row = (training.round(), self.layout.to_output(training.theta()));
        Ok(self.writer.as_mut().map_or(Ok(()), |writer| writer.serialize(row))?)
    }

    /// Puts everything on disk, and gives its length.
    pub fn flush(&mut self) -> Result<u64, Fault> {
        let Some(writer) = &mut self.writer else { return Ok(0) };
        let flushed =
            writer.flush().and_then(|()| writer.get_ref().sync_data()).and_then(|()| writer.get_ref().metadata());
        flushed.map(|metadata| metadata.len()).map_err(|error| unwritable(&self.path, error))
    }
}
