//! What goes to stdout.

use std::fmt::Display;
use std::io::{BufWriter, Write, stdout};

use fedsa_report::Status;
use fedsa_report::text::printable;
use serde::Serialize;

use super::signals::Signals;
use crate::Outcome;

pub fn print(text: impl Display) -> anyhow::Result<()> {
    Ok(write!(stdout().lock(), "{text}")?)
}

pub fn print_json(document: &impl Serialize) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, stdout().lock());
    serde_json::to_writer_pretty(&mut out, document).map_err(std::io::Error::from)?;
    writeln!(out)?;
    Ok(out.flush()?)
}

/// Prints how a run ended, and gives the exit status.
pub fn finish(outcome: &Outcome, json: bool, signals: &Signals) -> anyhow::Result<u8> {
    let folder = outcome.folder.as_ref().map(|folder| printable(&folder.display().to_string())).unwrap_or_default();
    if outcome.reprinted {
        tracing::warn!(
            "this job has already ended, so its result is reprinted from {folder}; choose another --out to run it again"
        );
    }
    let (status, message) = (outcome.result.status, outcome.result.message.as_deref().unwrap_or_default());
    if !status.is_success() {
        tracing::error!("{status}: {}", printable(message));
    }
    if json {
        print_json(&outcome.result)?;
    } else {
        print(format_args!("{}\n\nFiles are in {folder}; open report.html there.\n", outcome.summary.trim_end()))?;
    }
    Ok(match status {
        Status::Interrupted => signals.exit_status().unwrap_or(1),
        _ => u8::from(!status.is_success()),
    })
}
