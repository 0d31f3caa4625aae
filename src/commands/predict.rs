//! `fedsa predict`.

use std::io::{BufWriter, stdout};
use std::path::PathBuf;

use fedsa_tables::Input;

use crate::Model;

/// Apply a result to new rows or states, as CSV on stdout
#[derive(clap::Args)]
pub struct Args {
    /// The folder of a run that has ended
    run_dir: PathBuf,
    /// A table with the columns that a regression used, or with a `state` column
    file: PathBuf,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<u8> {
        let model = Model::load(&self.run_dir)?;
        model.predict(&Input::path(self.file))?.write_csv(BufWriter::with_capacity(1 << 16, stdout().lock()))?;
        Ok(0)
    }
}
