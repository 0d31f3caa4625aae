//! The policy, start and feature files that agents share, each parsed once.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use fedsa_common::Fault;
use fedsa_spec::{AgentSettings, Features, Start};
use fedsa_tables::{Input, PolicyTable, StartTable, read_policy, read_start};

use crate::decision::FeatureFile;
use crate::table_fault;

type Parsed<T> = OnceLock<Result<Arc<T>, Fault>>;

struct File {
    input: Input,
    policy: Parsed<PolicyTable>,
    start: Parsed<StartTable>,
    features: Parsed<FeatureFile>,
}

/// Shared files by the names that the settings use. A name is only ever a key here, never a path to open.
#[derive(Default)]
pub struct SharedFiles(BTreeMap<String, File>);

impl SharedFiles {
    /// Holds the given files.
    pub fn new(files: impl IntoIterator<Item = (String, Input)>) -> Self {
        let mut all = Self::default();
        files.into_iter().for_each(|(name, input)| all.insert(name, input));
        all
    }

    /// Holds one more.
    pub fn insert(&mut self, name: String, input: Input) {
        self.0.insert(name, File { input, policy: Parsed::new(), start: Parsed::new(), features: Parsed::new() });
    }

    /// The shared files that an agent's settings name.
    pub fn named_by(settings: &AgentSettings) -> impl Iterator<Item = &str> {
        let features = if let Features::File(name) = &settings.features { Some(name) } else { None };
        let start = if let Start::File(name) = &settings.start { Some(name) } else { None };
        [settings.policy.as_ref(), features, start].into_iter().flatten().map(String::as_str)
    }

    fn file(&self, name: &str) -> Result<&File, Fault> {
        self.0.get(name).ok_or_else(|| Fault::failed(format!("the shared file {name:?} was not supplied")))
    }

    pub(crate) fn policy(&self, name: &str) -> Result<Arc<PolicyTable>, Fault> {
        let file = self.file(name)?;
        file.policy.get_or_init(|| read_policy(&file.input).map(Arc::new).map_err(table_fault)).clone()
    }

    pub(crate) fn start(&self, name: &str) -> Result<Arc<StartTable>, Fault> {
        let file = self.file(name)?;
        file.start.get_or_init(|| read_start(&file.input).map(Arc::new).map_err(table_fault)).clone()
    }

    pub(crate) fn features(&self, name: &str, with_actions: bool) -> Result<Arc<FeatureFile>, Fault> {
        let file = self.file(name)?;
        file.features.get_or_init(|| FeatureFile::read(&file.input, with_actions).map(Arc::new)).clone()
    }
}
