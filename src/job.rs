//! A job: a resolved spec with the files that it reads, and the hash that names them together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use fedsa_common::{Digest, Fault, all_finite};
use fedsa_problems::{Layout, OwnTable, SharedFiles, table_fault};
use fedsa_spec::{AgentSpec, Initial, Source, Spec, check_agent_name, limits};
use fedsa_tables::Input;
use rayon::prelude::*;

use crate::outcome::digest;
use crate::site::Siblings;
use crate::{TableSource, folder};

/// Which of a spec's files a command may open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    AllFiles,
    /// Policies, start states and features, but no agent's own table: what a lone coordinator has.
    SharedFiles,
}

/// One agent's own table.
struct Own {
    source: TableSource,
    digest: Digest,
    /// A part of a split file, which had to be read to learn the agents' names.
    read_early: Mutex<Option<OwnTable>>,
}

/// Everything that fixes a run's result.
pub struct Job {
    /// With every `split_by` entry replaced by its agents.
    pub spec: Spec,
    /// The resolved spec as TOML, before any splitting.
    pub settings: String,
    /// The hash of `settings` and of every file that was read.
    pub id: String,
    /// The command that repeats the job, for its report.
    pub command: String,
    shared: BTreeMap<String, Input>,
    files: SharedFiles,
    /// By agent name.
    own: BTreeMap<String, Own>,
    /// An earlier run's answer by coordinate name, if the job starts from one.
    earlier: BTreeMap<String, f64>,
    /// Whether `id` covers the user's code.
    has_code_version: bool,
}

impl Job {
    /// Finds and digests the spec's files.
    pub fn new(spec: Spec, access: Access) -> Result<Self, Fault> {
        Self::with_tables(spec, access, &BTreeMap::new())
    }

    /// As [`Self::new`], but a path in the spec that is a key of `tables` means that table in memory.
    pub fn with_tables(mut spec: Spec, access: Access, tables: &BTreeMap<String, Input>) -> Result<Self, Fault> {
        let open = |name: &str| {
            (name.to_owned(), tables.get(name).cloned().unwrap_or_else(|| Input::path(spec.folder.join(name))))
        };
        let shared_names: BTreeSet<&str> =
            spec.agents.iter().flat_map(|agent| SharedFiles::named_by(&agent.settings)).collect();
        let own_names =
            spec.agents.iter().filter_map(|agent| agent.file.as_deref()).filter(|_| access == Access::AllFiles);
        let inputs: BTreeMap<String, Input> = shared_names.iter().copied().chain(own_names).map(open).collect();
        let shared: BTreeMap<_, _> = shared_names.iter().map(|&name| (name.to_owned(), inputs[name].clone())).collect();
        let digests = in_parallel(inputs.iter().collect(), |(name, input)| {
            Ok((name.clone(), input.digest().map_err(|error| unreadable(&spec, name, error))?))
        })?;
        let digests: BTreeMap<String, Digest> = digests.into_iter().collect();

        let (settings, earlier) = (spec.to_toml(), earlier_answer(&spec)?);
        let identity = postcard::to_stdvec(&(&settings, &digests, &earlier)).map_err(Fault::failed)?;
        let id = short_hash(blake3::Hasher::new().update(&identity));

        let mut own = BTreeMap::new();
        for entry in std::mem::take(&mut spec.agents) {
            let table =
                entry.file.as_ref().filter(|_| access == Access::AllFiles).map(|name| (&inputs[name], digests[name]));
            for (agent, table) in split(&spec, entry, table)? {
                own.extend(table.map(|table| (agent.name.clone(), table)));
                spec.agents.push(agent);
            }
        }
        spec.agents.sort_by(|a, b| a.name.cmp(&b.name));
        check_roster(&spec)?;
        let files = SharedFiles::new(shared.clone());
        Ok(Self { spec, settings, id, command: String::new(), shared, files, own, earlier, has_code_version: false })
    }

    /// Names the user's code and its data, which the hash cannot see, so that the job can be resumed and reprinted.
    pub fn set_code_version(&mut self, version: &str) {
        self.id = short_hash(blake3::Hasher::new().update(self.id.as_bytes()).update(version.as_bytes()));
        self.has_code_version = true;
    }

    /// Whether some agent runs the user's code, of which the hash knows nothing.
    pub(crate) fn has_unknown_code(&self) -> bool {
        let runs_code = |agent: &AgentSpec| matches!(agent.settings.source, Source::Env | Source::Custom);
        !self.has_code_version && self.spec.agents.iter().any(runs_code)
    }

    /// Starts θ at `values`, as `initial` does, without writing what may be millions of numbers into the settings.
    pub fn start_at(&mut self, values: Vec<f64>) -> Result<(), Fault> {
        if !all_finite(&values) {
            return Err(Fault::bad_input("`initial` holds a number that is not finite; give ordinary numbers"));
        }
        self.id = short_hash(blake3::Hasher::new().update(self.id.as_bytes()).update(digest(&values).as_bytes()));
        self.settings.insert_str(0, &format!("# `initial` was given in memory, with digest {}.\n", digest(&values)));
        self.spec.initial = Initial::Values(values);
        Ok(())
    }

    /// The agents' names, in order.
    pub fn agent_names(&self) -> Vec<String> {
        self.spec.agents.iter().map(|agent| agent.name.clone()).collect()
    }

    /// The shared files, unparsed, by the names that the spec uses.
    pub fn shared_inputs(&self) -> &BTreeMap<String, Input> {
        &self.shared
    }

    /// The shared files.
    pub fn files(&self) -> &SharedFiles {
        &self.files
    }

    /// Where the named agent's own table is, if it has one and this job may read it.
    pub fn table_source(&self, agent: &str) -> Option<&TableSource> {
        self.own.get(agent).map(|own| &own.source)
    }

    /// The digest of the named agent's own table, as that agent would give it.
    pub fn table_digest(&self, agent: &str) -> Digest {
        self.own.get(agent).map_or_else(Digest::default, |own| own.digest)
    }

    pub(crate) fn read_table(&self, agent: &AgentSpec) -> Result<Option<OwnTable>, Fault> {
        let Some(own) = self.own.get(&agent.name) else { return Ok(None) };
        let early = own.read_early.lock().unwrap_or_else(PoisonError::into_inner).take();
        early.map_or_else(|| own.source.read(&self.spec.problem, &agent.settings, &Siblings::default()), Ok).map(Some)
    }

    /// θ̄_0 in training coordinates; empty for zeros.
    pub fn initial(&self, layout: &Layout) -> Result<Vec<f64>, Fault> {
        match &self.spec.initial {
            Initial::Zeros => Ok(Vec::new()),
            Initial::Values(values) if values.len() == layout.shape().dim() => Ok(layout.to_training(values)),
            Initial::Values(values) => Err(Fault::bad_input(format!(
                "`initial` has {} numbers, but θ has {} coordinates; give one for each of `names` in `fedsa analyze --json`",
                values.len(),
                layout.shape().dim()
            ))),
            Initial::Run(run) => {
                let found: Vec<Option<f64>> =
                    layout.names().iter().map(|name| self.earlier.get(name).copied()).collect();
                if found.iter().all(Option::is_none) {
                    return Err(Fault::bad_input(format!(
                        "the run in {run} shares no coordinate name with this problem; point `initial` at a run of the same problem"
                    )));
                }
                Ok(layout.to_training(&found.into_iter().map(|value| value.unwrap_or(0.0)).collect::<Vec<_>>()))
            }
        }
    }
}

fn short_hash(hasher: &blake3::Hasher) -> String {
    hasher.finalize().to_hex()[..12].to_owned()
}

/// Maps on all cores, and gives the first item's error rather than the soonest.
pub(crate) fn in_parallel<T: Send, U: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> Result<U, Fault> + Sync + Send,
) -> Result<Vec<U>, Fault> {
    items.into_par_iter().map(work).collect::<Vec<_>>().into_iter().collect()
}

/// Points at the line of the spec that names the file.
fn unreadable(spec: &Spec, name: &str, error: fedsa_tables::TableError) -> Fault {
    let names_it = |agent: &&AgentSpec| {
        agent.file.as_deref() == Some(name) || SharedFiles::named_by(&agent.settings).any(|shared| shared == name)
    };
    match spec.agents.iter().find(names_it) {
        Some(agent) => Fault::bad_input(format!("{}: agent {}: {error}", agent.place, agent.name)),
        None => table_fault(error),
    }
}

fn earlier_answer(spec: &Spec) -> Result<BTreeMap<String, f64>, Fault> {
    let Initial::Run(run) = &spec.initial else { return Ok(BTreeMap::new()) };
    let result = folder::read_answer(&spec.folder.join(run))
        .map_err(|fault| Fault::bad_input(format!("`initial`, which is relative to the spec: {fault}")))?;
    Ok(result.names.into_iter().zip(result.theta).collect())
}

/// An entry's agents: itself, or `NAME-VALUE` for each value of its `split_by` column.
fn split(
    spec: &Spec,
    entry: AgentSpec,
    table: Option<(&Input, Digest)>,
) -> Result<Vec<(AgentSpec, Option<Own>)>, Fault> {
    let own = |(input, digest): (&Input, Digest), part, table| Own {
        source: TableSource { input: input.clone(), part },
        digest,
        read_early: Mutex::new(table),
    };
    let Some(column) = &entry.split_by else { return Ok(vec![(entry, table.map(|table| own(table, None, None)))]) };
    let table = table.ok_or_else(|| cannot_split(&entry))?;
    let parts = OwnTable::read(table.0, &spec.problem, &entry.settings, Some(column))
        .map_err(|fault| fault.at_agent(&entry.name))?;
    let agent = |part: fedsa_tables::Part<OwnTable>| {
        let label = part.label.unwrap_or_default();
        // A name must be fit for a file name, which a value such as "A/B" is not.
        let name = format!("{}-{}", entry.name, label.replace(['/', '\\'], "_"));
        check_agent_name(&name, &entry.place).map_err(Fault::bad_input)?;
        Ok((AgentSpec { name, ..entry.clone() }, Some(own(table, Some((column.clone(), label)), Some(part.table)))))
    };
    parts.into_iter().map(agent).collect()
}

pub(crate) fn cannot_split(entry: &AgentSpec) -> Fault {
    let cause = "`split_by` needs the agents' table, which this command does not read";
    Fault::bad_input(entry.place.error(cause, "list each agent by name, or use `run` or `simulate`"))
}

/// What the spec could not check before its files were split.
fn check_roster(spec: &Spec) -> Result<(), Fault> {
    let (count, quorum, mut seen) = (spec.agents.len(), spec.participation.quorum, BTreeSet::new());
    let error = if let Some(twin) = spec.agents.iter().find(|agent| !seen.insert(agent.name.to_lowercase())) {
        twin.place.error(
            format!("`split_by` makes a second agent named `{}`", twin.name),
            "rename the entry or mend that value",
        )
    } else if count > limits::AGENTS {
        spec.agents[0].place.error(
            format!("there are {count} agents, over the limit of {}", limits::AGENTS),
            "split by a coarser column",
        )
    } else if quorum > spec.participation.asked(count) {
        spec.agents[0].place.error(format!("the quorum of {quorum} is more than the agents asked"), "lower it")
    } else {
        return Ok(());
    };
    Err(Fault::bad_input(error))
}
