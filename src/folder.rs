//! A run's folder: whose it is, and the files in it.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use fedsa_common::Fault;
use fedsa_coordinator::checkpoint::{Checkpoint, CheckpointStore};
use fedsa_problems::{Answer, Field};
use fedsa_report::{HistoryPoint, RESULT_FORMAT, RunResult, Status};
use fedsa_tables::spreadsheet_text;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Destination, Job, Model, Outcome, RunOptions};

const CLAIM: &str = "job.json";
const RESULT: &str = "result.json";
const SUMMARY: &str = "summary.txt";
const REPORT: &str = "report.html";
const HISTORY: &str = "history.csv";
const FOLDER_FORMAT: u32 = 1;

/// Says which job a folder belongs to.
#[derive(Serialize, Deserialize)]
struct Claim {
    format: u32,
    job: String,
}

/// A folder that belongs to one job.
pub(crate) struct RunFolder(PathBuf);

/// What a run starts with. Everything is `None` for a run in memory.
#[derive(Default)]
pub(crate) struct Opening {
    pub folder: Option<RunFolder>,
    /// Holds the folder's lock.
    pub store: Option<CheckpointStore>,
    pub checkpoint: Option<Checkpoint>,
}

impl RunFolder {
    /// The job's folder if there is to be one, which need not exist yet. Refuses one that holds anything else.
    fn locate(job: &Job, options: &RunOptions) -> Result<Option<Self>, Fault> {
        let path = match &options.out {
            Destination::Memory => return Ok(None),
            Destination::ByJob => Path::new("runs").join(format!("{}-{}", job.spec.name, job.id)),
            Destination::Folder(path) => path.clone(),
        };
        let holds = match read_json::<Claim>(&path.join(CLAIM), FOLDER_FORMAT)? {
            Some(claim) if claim.job == job.id => None,
            Some(_) => Some("another job, as the spec, a --set or a file differs".to_owned()),
            None => Model::FILES
                .into_iter()
                .chain([
                    RESULT,
                    SUMMARY,
                    REPORT,
                    HISTORY,
                    "iterates.csv",
                    "values.csv",
                    "policy.csv",
                    "coefficients.csv",
                ])
                .find(|name| path.join(name).exists())
                .map(|name| format!("a {name} that is not this job's")),
        };
        match holds {
            Some(what) => Err(Fault::bad_input(format!("{} holds {what}; choose another --out", path.display()))),
            None => Ok(Some(Self(path))),
        }
    }

    /// Refuses the folder of an earlier run whose user code may have been other than this one's.
    pub fn refuse_unknown_code(job: &Job, options: &RunOptions) -> Result<(), Fault> {
        match Self::locate(job, options)?.filter(|folder| job.has_unknown_code() && folder.0.join(CLAIM).exists()) {
            Some(Self(path)) => Err(Fault::bad_input(format!(
                "{} holds an earlier run, and nothing tells whether your code was the same; choose another folder, \
                 and give a code version to a run that is to be resumed",
                path.display()
            ))),
            None => Ok(()),
        }
    }

    /// The outcome of a job that has already run to its end.
    pub fn finished(job: &Job, options: &RunOptions) -> Result<Option<Outcome>, Fault> {
        let Some(Self(path)) = Self::locate(job, options)? else { return Ok(None) };
        let result = read_json::<RunResult>(&path.join(RESULT), RESULT_FORMAT)?;
        let Some(result) = result.filter(|result| result.status.is_success() || result.status == Status::Diverged)
        else {
            return Ok(None);
        };
        if options.save_iterates.is_some() && !path.join("iterates.csv").exists() {
            let shown = path.display();
            return Err(Fault::bad_input(format!(
                "this job ended in {shown} without saving iterates; choose another --out"
            )));
        }
        Ok(Some(Outcome::reprint(path, result)))
    }

    /// Locks and claims the job's folder, and finds where the job stands.
    pub fn open(job: &Job, options: &RunOptions) -> Result<Opening, Fault> {
        let Some(folder) = Self::locate(job, options)? else { return Ok(Opening::default()) };
        let mut store = CheckpointStore::open(&folder.0)?;
        // Another job may have claimed it before the lock was ours.
        Self::locate(job, options)?;
        let checkpoint = store.load()?;
        if checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.job != job.id) {
            return Err(Fault::bad_input(format!(
                "{} holds another job's checkpoint; choose another --out",
                folder.0.display()
            )));
        }
        if checkpoint.is_some() {
            tracing::info!("resuming the unfinished job in {}", folder.0.display());
        } else {
            folder.write_json(CLAIM, &Claim { format: FOLDER_FORMAT, job: job.id.clone() })?;
        }
        Ok(Opening { folder: Some(folder), store: Some(store), checkpoint })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Writes the files that people read. `result.json` comes last, as it marks the job as ended.
    pub fn write_outcome(&self, outcome: &Outcome) -> Result<(), Fault> {
        self.write(HISTORY, |file| write_history(file, &outcome.history))?;
        self.write(SUMMARY, |file| file.write_all(outcome.summary.as_bytes()))?;
        self.write(REPORT, |file| file.write_all(outcome.report.as_bytes()))?;
        self.write(RESULT, |file| Ok(serde_json::to_writer_pretty(file, &outcome.result)?))
    }

    pub fn write_answer(&self, answer: Answer) -> Result<(), Fault> {
        self.write(&format!("{}.csv", answer.title.to_lowercase()), |file| {
            write_table(file, &answer.columns, answer.rows)
        })
    }

    pub fn write_json(&self, name: &str, document: &impl Serialize) -> Result<(), Fault> {
        self.write(name, |file| Ok(serde_json::to_writer(file, document)?))
    }

    pub fn write(&self, name: &str, content: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<(), Fault> {
        write_whole(&self.0.join(name), content)
    }
}

impl Outcome {
    /// What a run that has an answer left in its folder.
    pub fn load(folder: &Path) -> Result<Self, Fault> {
        Ok(Self::reprint(folder.to_owned(), read_answer(folder)?))
    }

    fn reprint(path: PathBuf, result: RunResult) -> Self {
        let text = |name: &str| fs::read_to_string(path.join(name)).unwrap_or_default();
        let history = csv::Reader::from_reader(text(HISTORY).as_bytes()).deserialize().flatten().collect();
        let (summary, report) = (text(SUMMARY), text(REPORT));
        Self { result, history, summary, report, model: None, folder: Some(path), reprinted: true }
    }
}

/// Writes a file so that nobody ever sees a part of it.
pub(crate) fn write_whole(
    path: &Path,
    content: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<(), Fault> {
    let partial = path.with_added_extension("partial");
    let write = || {
        let mut file = BufWriter::with_capacity(1 << 16, File::create(&partial)?);
        content(&mut file)?;
        file.into_inner()?.sync_data()?;
        fs::rename(&partial, path)
    };
    write().map_err(|error| {
        fs::remove_file(&partial).ok();
        unwritable(path, error)
    })
}

pub(crate) fn unwritable(path: &Path, error: io::Error) -> Fault {
    Fault::failed(format!("cannot write {}: {error}; once that is mended, the same command resumes", path.display()))
}

fn write_history(file: impl Write, history: &[HistoryPoint]) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(file);
    history.iter().try_for_each(|point| writer.serialize(point))?;
    writer.flush()
}

/// CSV with floats that round-trip, and text that no spreadsheet takes for a formula.
pub(crate) fn write_table(
    file: impl Write,
    columns: &[impl AsRef<str>],
    rows: impl Iterator<Item = Vec<Field>>,
) -> io::Result<()> {
    let (mut writer, mut number) = (csv::Writer::from_writer(file), zmij::Buffer::new());
    writer.write_record(columns.iter().map(|column| spreadsheet_text(column.as_ref()).into_owned()))?;
    for row in rows {
        for field in &row {
            match field {
                Field::Text(text) => writer.write_field(&*spreadsheet_text(text))?,
                Field::Number(value) => writer.write_field(number.format(*value))?,
            }
        }
        writer.write_record(None::<&[u8]>)?;
    }
    writer.flush()
}

/// A versioned document, or `None` if there is no such file.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<Option<T>, Fault> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let unreadable =
        |cause: &dyn std::fmt::Display| Fault::bad_input(format!("cannot read {}: {cause}", path.display()));
    let bytes = match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        other => other.map_err(|error| unreadable(&error))?,
    };
    let damaged =
        |error| unreadable(&format!("it is damaged or not fedsa's ({error}); move it away or use another folder"));
    if serde_json::from_slice::<Version>(&bytes).map_err(damaged)?.format > newest {
        return Err(unreadable(&"a later release wrote it; upgrade fedsa"));
    }
    serde_json::from_slice(&bytes).map(Some).map_err(damaged)
}

/// The result in a run's folder, if that run has an answer.
pub(crate) fn read_answer(folder: &Path) -> Result<RunResult, Fault> {
    let shown = folder.display();
    match read_json::<RunResult>(&folder.join(RESULT), RESULT_FORMAT)? {
        None => Err(Fault::bad_input(format!("{shown} has no {RESULT}; give the folder of a run that has ended"))),
        Some(result) if result.status == Status::Diverged || result.theta.is_empty() => {
            Err(Fault::bad_input(format!("the run in {shown} has no answer, as its status is {}", result.status)))
        }
        Some(result) => Ok(result),
    }
}
