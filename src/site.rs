//! An agent whose problem is a table, a Garnet or a chain in the spec, as the network drives it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use fedsa_agent::cohorts;
use fedsa_common::{Brief, Description, Digest, Evaluation, Fault, Prepared, Routine, Site, Verdict};
use fedsa_problems::{Compiler, Layout, Local, OwnTable, SharedFiles, Task, table_fault};
use fedsa_spec::{AgentSettings, Problem, Start};
use fedsa_tables::{Input, column_key};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The JSON document in a [`Brief`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub problem: Problem,
    pub agent: AgentSettings,
}

impl Assignment {
    /// The checked settings of a brief, and its shared files.
    pub fn open(brief: &Brief) -> Result<(Self, SharedFiles), Fault> {
        let assignment: Self = from_json(&brief.settings, "the coordinator's settings")?;
        assignment.problem.check(&assignment.agent).map_err(Fault::failed)?;
        let files = brief.files.iter().map(|(name, bytes)| (name.clone(), Input::bytes(name.clone(), bytes.clone())));
        Ok((assignment, SharedFiles::new(files)))
    }
}

pub(crate) fn to_json(document: &impl Serialize) -> Result<bytes::Bytes, Fault> {
    serde_json::to_vec(document).map(Into::into).map_err(Fault::failed)
}

pub(crate) fn from_json<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T, Fault> {
    serde_json::from_slice(bytes).map_err(|error| Fault::failed(format!("cannot understand {what}: {error}")))
}

/// Where an agent's own table is.
#[derive(Clone)]
pub struct TableSource {
    pub input: Input,
    /// A column and a value, if only those rows are this agent's.
    pub part: Option<(String, String)>,
}

impl TableSource {
    pub(crate) fn read(
        &self,
        problem: &Problem,
        settings: &AgentSettings,
        siblings: &Siblings,
    ) -> Result<OwnTable, Fault> {
        let (column, label) = self.part.clone().unzip();
        let mut unclaimed = siblings.unclaimed.lock().unwrap_or_else(PoisonError::into_inner);
        if !unclaimed.contains_key(&label) {
            let parts = OwnTable::read(&self.input, problem, settings, column.as_deref())?.into_iter();
            let wanted = parts.filter(|part| part.label == label || siblings.labels.contains(&part.label));
            *unclaimed = wanted.map(|part| (part.label, part.table)).collect();
        }
        let missing = || Fault::bad_input(format!("{} no longer has this agent's rows", self.input.name()));
        unclaimed.remove(&label).ok_or_else(missing)
    }
}

/// The agents of one process that share a split file, which is then read and hashed once for them all.
#[derive(Default)]
pub(crate) struct Siblings {
    labels: BTreeSet<Option<String>>,
    unclaimed: Mutex<BTreeMap<Option<String>, OwnTable>>,
    digest: OnceLock<Result<Digest, Fault>>,
}

impl Siblings {
    pub fn new(labels: impl Iterator<Item = String>) -> Self {
        Self { labels: labels.map(Some).collect(), ..Self::default() }
    }
}

/// The `data` columns whose distinct values a site agrees to send.
#[derive(Clone, Debug)]
pub enum Sharing {
    /// Any: the coordinator is the same user, who can read the table anyway.
    Everything,
    /// Those with these headers in the site's own file.
    Columns(Vec<String>),
}

impl Sharing {
    /// The coordinator chooses `rename`, so consent is tied to the header in the site's own file.
    fn check(&self, revealed: &str, settings: &AgentSettings) -> Result<(), Fault> {
        let Self::Columns(allowed) = self else { return Ok(()) };
        let renamed = settings.rename.iter().filter(|(_, name)| column_key(name) == column_key(revealed));
        let mut headers: Vec<&str> = renamed.map(|(header, _)| header.as_str()).collect();
        if headers.is_empty() {
            headers.push(revealed);
        }
        match headers.into_iter().find(|header| !allowed.iter().any(|column| column_key(column) == column_key(header)))
        {
            None => Ok(()),
            Some(header) => Err(Fault::bad_input(format!(
                "the job needs the distinct values of column {header:?}; if this site may send them, start its agent with \
                 --share-values {header:?}"
            ))),
        }
    }
}

/// A built-in problem at one site.
pub struct TableSite {
    name: String,
    table: Option<TableSource>,
    start: Option<Input>,
    siblings: Arc<Siblings>,
    sharing: Sharing,
    brief: Brief,
    digest: Digest,
    /// Described but not yet compiled. Compiling uses it up, so that the table stands in memory once.
    local: Option<Local>,
    /// With the hash of the layout and scale that it was compiled for.
    task: Option<(blake3::Hash, Task)>,
}

impl TableSite {
    /// The named agent. `table` is the only file that it will ever open.
    pub fn new(name: String, table: Option<TableSource>, sharing: Sharing) -> Self {
        let (siblings, brief, digest) = Default::default();
        Self { name, table, start: None, siblings, sharing, brief, digest, local: None, task: None }
    }

    /// Gives its MDP a `start` table of its own, which holds unless the job sets one.
    #[must_use]
    pub fn starting(self, start: Input) -> Self {
        Self { start: Some(start), ..self }
    }

    pub(crate) fn among(self, siblings: Arc<Siblings>) -> Self {
        Self { siblings, ..self }
    }

    fn read_digest(&self) -> Result<Digest, Fault> {
        let Some(table) = &self.table else { return Ok(Digest::default()) };
        let hash = || table.input.digest().map_err(table_fault);
        if self.siblings.labels.is_empty() { hash() } else { self.siblings.digest.get_or_init(hash).clone() }
    }

    fn load(&self) -> Result<(Local, AgentSettings), Fault> {
        let (Assignment { problem, mut agent }, mut files) = Assignment::open(&self.brief)?;
        if let (Some(start), Start::Uniform) = (&self.start, &agent.start) {
            agent.start = Start::File(start.name().into());
            files.insert(start.name().into(), start.clone());
        }
        let table = self.table.as_ref().map(|table| table.read(&problem, &agent, &self.siblings)).transpose()?;
        Ok((Local::new(&self.name, &problem, &agent, table, &files)?, agent))
    }

    fn reload(&self) -> Result<Local, Fault> {
        if self.read_digest()? != self.digest {
            return Err(Fault::failed("its table changed during the run; put it back, or start a new job"));
        }
        Ok(self.load()?.0)
    }
}

impl Site for TableSite {
    fn describe(&mut self, brief: &Brief) -> Result<Description, Fault> {
        (self.brief, self.local, self.task) = (brief.clone(), None, None);
        self.digest = self.read_digest()?;
        let (local, settings) = self.load()?;
        let summary = local.summary()?;
        summary.revealed_columns().into_iter().try_for_each(|column| self.sharing.check(column, &settings))?;
        self.local = Some(local);
        Ok(Description { summary: to_json(&summary)?, digest: self.digest })
    }

    fn prepare(&mut self, routine: &Routine, layout: &[u8]) -> Result<Prepared, Fault> {
        routine.check()?;
        let key = blake3::Hasher::new().update(layout).update(&to_json(&(routine.shape, &routine.scale))?).finalize();
        let task = match self.task.take() {
            Some((compiled_for, task)) if compiled_for == key => task,
            _ => {
                let layout: Layout = from_json(layout, "the coordinator's layout")?;
                if layout.shape() != routine.shape {
                    return Err(Fault::failed("the coordinator's plan and layout disagree"));
                }
                let local = self.local.take().map_or_else(|| self.reload(), Ok)?;
                Compiler::new(&layout, &routine.scale)?.compile(local)?
            }
        };
        let cohort = cohorts::for_tasks(routine, std::slice::from_ref(&self.name), std::slice::from_ref(&task));
        let largest_sample = task.largest_sample();
        self.task = Some((key, task));
        Ok(Prepared { cohort, largest_sample })
    }

    fn evaluate(&mut self, verdict: &Verdict) -> Result<Evaluation, Fault> {
        let (_, task) = self.task.as_ref().ok_or_else(|| Fault::failed("asked for scores before any plan"))?;
        Ok(fedsa_analysis::evaluate(task, verdict))
    }
}
