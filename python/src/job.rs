//! A spec with its tables, and each thing that can be done with it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use fedsa::network::{self, Launch, Listening, Security};
use fedsa::spec::{self, Source};
use fedsa::sweep::{Sweep, Vary};
use fedsa::tables::Input;
use fedsa::{Access, Fault};
use pyo3::prelude::*;

use crate::code;
use crate::convert::{EVERY_CORE, InputError, Table, json, numbers, pooled, raised};
use crate::options::{Options, positive};
use crate::outcome::Outcome;

/// A spec that is not yet checked.
#[pyclass(frozen, module = "fedsa._native")]
pub struct Draft {
    draft: spec::Draft,
    tables: BTreeMap<String, Input>,
    /// How the command line would name it, if it can.
    words: Option<String>,
}

#[pymethods]
impl Draft {
    /// From a file's `path`, or else from a JSON `document` whose paths may be keys of `tables`.
    #[new]
    fn new(
        path: Option<PathBuf>,
        document: &str,
        tables: BTreeMap<String, PyRef<Table>>,
        overrides: Vec<(String, String)>,
    ) -> PyResult<Self> {
        let draft = match &path {
            Some(path) => spec::Draft::load(path),
            None => {
                let unfit = |error| InputError::new_err(format!("the spec cannot be read: {error}"));
                spec::Draft::from_json(serde_json::from_str(document).map_err(unfit)?, ".")
            }
        };
        let overridden = draft
            .and_then(|mut draft| overrides.iter().try_for_each(|(key, value)| draft.set(key, value)).map(|()| draft));
        let flags = overrides.iter().flat_map(|(key, value)| ["--set".into(), format!("{key}={value}")]);
        Ok(Self {
            draft: overridden.map_err(|error| raised(Fault::bad_input(error)))?,
            tables: tables.into_iter().map(|(name, table)| (name, table.0.clone())).collect(),
            words: path.map(|path| shell_words::join([path.display().to_string()].into_iter().chain(flags))),
        })
    }

    /// The job as the command `verb` has it. Only `coordinator` leaves the agents' tables alone.
    fn job(&self, py: Python, verb: &str, initial: Option<Bound<PyAny>>, code_version: Option<&str>) -> PyResult<Job> {
        let initial = initial.as_ref().map(numbers).transpose()?;
        let (verb, access) =
            if verb == "coordinator" { ("run", Access::SharedFiles) } else { (verb, Access::AllFiles) };
        pooled(py, EVERY_CORE, || {
            let mut job =
                fedsa::Job::with_tables(self.draft.resolve().map_err(Fault::bad_input)?, access, &self.tables)?;
            initial.map_or(Ok(()), |initial| job.start_at(initial))?;
            code_version.into_iter().for_each(|version| job.set_code_version(version));
            job.command = self.words.as_ref().map(|words| format!("fedsa {verb} {words}")).unwrap_or_default();
            Ok(Job(job))
        })
    }

    /// The summary as JSON, its text, and the text of each file that `wanted` names.
    fn sweep(
        &self,
        py: Python,
        vary: Vec<(String, Vec<String>)>,
        seeds: Option<i64>,
        alone: bool,
        options: &Options,
        wanted: Vec<String>,
    ) -> PyResult<(String, String, Vec<String>)> {
        let vary = vary.into_iter().map(|(key, values)| Vary::new(&key, values)).collect();
        let (seeds, tables) = (positive("`seeds`", seeds)?, self.tables.clone());
        let mut request = Sweep { vary, seeds, alone, tables, ..Sweep::new(self.draft.clone()) };
        request.spec_words = self.words.clone().unwrap_or(request.spec_words);
        pooled(py, 1, || {
            let outcome = fedsa::sweep(&request, &options.run, options.workers)?;
            let files = wanted.iter().map(|name| outcome.read(name)).collect::<Result<_, _>>()?;
            Ok((json(&outcome.summary)?, outcome.text, files))
        })
    }
}

/// A checked spec with its files.
#[pyclass(frozen, module = "fedsa._native")]
pub struct Job(fedsa::Job);

#[pymethods]
impl Job {
    #[getter]
    fn names(&self) -> Vec<String> {
        self.0.agent_names()
    }

    /// The agents that run the user's code.
    #[getter]
    fn coded(&self) -> Vec<&str> {
        let agents = self.0.spec.agents.iter();
        agents
            .filter(|agent| matches!(agent.settings.source, Source::Env | Source::Custom))
            .map(|agent| &*agent.name)
            .collect()
    }

    /// Python code is called on this thread alone: more threads would only wait for the GIL.
    fn simulate(&self, py: Python, adapters: Vec<Bound<PyAny>>, options: &Options) -> PyResult<Outcome> {
        let sites = code::sites(&adapters)?;
        let simulate = || match sites.is_empty() {
            true => fedsa::simulate(&self.0, &options.run, options.workers),
            false => fedsa::simulate_with(&self.0, sites, &options.run, Some(NonZeroUsize::MIN)),
        };
        py.detach(simulate).map(Outcome::new).map_err(raised)
    }

    fn run(
        &self,
        py: Python,
        adapters: Vec<Bound<PyAny>>,
        options: &Options,
        command: Vec<OsString>,
    ) -> PyResult<Outcome> {
        let (sites, launch) = (code::sites(&adapters)?, Launch { command, processes: options.workers });
        let run =
            || network::run_with_sites(&self.0, &options.run, &options.network, &launch, sites.into_iter().collect());
        pooled(py, EVERY_CORE, run).map(Outcome::new)
    }

    /// Serves plaintext if there is no folder of `credentials`.
    fn coordinate(
        &self,
        py: Python,
        options: &Options,
        port: &Port,
        credentials: Option<PathBuf>,
        advertise: Option<&str>,
    ) -> PyResult<Outcome> {
        pooled(py, EVERY_CORE, || {
            let advertise = advertise.map(str::parse).transpose()?;
            let security =
                credentials.map_or(Security::Insecure, |credentials| Security::Invites { credentials, advertise });
            let port = port.bound.lock().unwrap_or_else(PoisonError::into_inner).take();
            let port = port.ok_or_else(|| Fault::failed("the port has served a run already"))?;
            network::coordinate(&self.0, &options.run, &options.network, Listening { port, health: None, security })
        })
        .map(Outcome::new)
    }

    /// The analysis as JSON and as text.
    fn analyze(&self, py: Python, effort: f64) -> PyResult<(String, String)> {
        pooled(py, EVERY_CORE, || {
            fedsa::analyze(&self.0, effort).and_then(|found| Ok((json(&found)?, found.to_string())))
        })
    }
}

/// A port that is bound, for one run.
#[pyclass(frozen, module = "fedsa._native")]
pub struct Port {
    bound: Mutex<Option<network::Port>>,
    #[pyo3(get)]
    address: String,
}

#[pymethods]
impl Port {
    #[new]
    fn new(py: Python, listen: &str) -> PyResult<Self> {
        let port = py.detach(|| network::Port::bind(listen)).map_err(raised)?;
        Ok(Self { address: port.address().to_string(), bound: Mutex::new(Some(port)) })
    }
}
