//! A sweep's folder: whose it is, and the files in it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use fedsa_common::Fault;

use super::figures::{self, Curves};
use super::grid::Grid;
use super::journal::{Index, Journal};
use super::summary::Tally;
use super::{FORMAT, Shard, SweepSummary, page, tables};
use crate::folder::{read_json, unwritable, write_whole};

const CLAIM: &str = "sweep.json";
const CURVES: &str = "sweep.csv";
const CELLS: &str = "cells.csv";
const SUMMARY: &str = "summary.json";
const REPORT: &str = "report.html";
const FIGURES: &str = "figures";

/// Whether the folder is already this sweep's. Refuses one that holds anything else.
fn is_claimed(folder: &Path, grid: &Grid) -> Result<bool, Fault> {
    // Looked for first: a shard that starts meanwhile must not take the others' fresh outputs for a stranger's.
    let stranger =
        [CURVES, CELLS, SUMMARY, REPORT, FIGURES, "job.json"].into_iter().find(|name| folder.join(name).exists());
    let holds = match (read_json::<Grid>(&folder.join(CLAIM), FORMAT)?, stranger) {
        (Some(theirs), _) if theirs.id == grid.id => return Ok(true),
        (None, None) => return Ok(false),
        (Some(_), _) => "another sweep, as the spec, a flag or a file differs".into(),
        (None, Some(name)) => format!("a `{name}` that is not this sweep's"),
    };
    Err(Fault::bad_input(format!("{} holds {holds}; choose another --out", folder.display())))
}

/// Makes the folder this sweep's, and opens the shard's journal. Many shards may do so at once.
pub(super) fn claim(folder: &Path, grid: &Grid, shard: Option<Shard>) -> Result<Journal, Fault> {
    let claimed = is_claimed(folder, grid)?;
    let journal = Journal::open(folder, grid, shard)?;
    if !claimed {
        let own = folder.join(format!(".{}-{}", grid.id, shard.map_or(usize::MAX, |shard| shard.index)));
        write_whole(&own, |file| Ok(serde_json::to_writer(file, grid)?))?;
        fs::rename(&own, folder.join(CLAIM)).map_err(|error| unwritable(&folder.join(CLAIM), error))?;
    }
    Ok(journal)
}

/// The one sweep that all the folders hold.
pub(super) fn common_grid(folders: &[PathBuf]) -> Result<Grid, Fault> {
    let read = |folder: &PathBuf| {
        let none = || {
            Fault::bad_input(format!(
                "{} holds no sweep; name the --out folder of `fedsa sweep --shard`",
                folder.display()
            ))
        };
        read_json::<Grid>(&folder.join(CLAIM), FORMAT)?.filter(Grid::is_sound).ok_or_else(none)
    };
    let (first, others) = folders.split_first().ok_or_else(|| Fault::bad_input("name the folders to merge"))?;
    let grid = read(first)?;
    for other in others {
        if read(other)?.id != grid.id {
            return Err(Fault::bad_input(format!(
                "{} and {} hold different sweeps; give every shard the same spec, files and flags",
                first.display(),
                other.display()
            )));
        }
    }
    Ok(grid)
}

/// Writes the files that people read, in one pass over the cells, and completes the summary.
pub(super) fn write_outputs(
    folder: &Path,
    grid: &Grid,
    index: &Index,
    summary: &mut SweepSummary,
) -> Result<(), Fault> {
    let mut curves = Curves::new(grid);
    summary.settings.reserve_exact(grid.settings.len());
    write_whole(&folder.join(CURVES), |curve_file| {
        let written = write_whole(&folder.join(CELLS), |cell_file| {
            let mut tables = tables::Tables::new(curve_file, cell_file, grid, &index.scores)?;
            for (number, &setting) in grid.settings.iter().enumerate() {
                let (mut tally, values) = (Tally::default(), grid.values(setting));
                for cell in grid.cells_of(number) {
                    let record = index.record(cell).map_err(std::io::Error::other)?;
                    tables.write(&values, &record)?;
                    summary.note(&record);
                    tally.add(record);
                }
                let curve = tally.curve();
                summary.add(values, tally, &curve);
                curves.offer(number, curve);
            }
            tables.flush()
        });
        written.map_err(std::io::Error::other)
    })?;

    let drawn = figures::draw(grid, summary, &curves);
    fs::create_dir_all(folder.join(FIGURES)).map_err(|error| unwritable(&folder.join(FIGURES), error))?;
    for figure in &drawn {
        let name = format!("{FIGURES}/{}.svg", figure.name);
        fs::write(folder.join(&name), figure.chart.standalone())
            .map_err(|error| unwritable(&folder.join(&name), error))?;
        summary.figures.push(name);
    }
    write_whole(&folder.join(REPORT), |file| file.write_all(page::report(grid, summary, &drawn).as_bytes()))?;
    write_whole(&folder.join(SUMMARY), |file| Ok(serde_json::to_writer_pretty(file, summary)?))
}
