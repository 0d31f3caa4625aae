//! One agent's problem as it stands at its own site.

use fedsa_common::Fault;
use fedsa_spec::{AgentSettings, Missing, Problem, Source};
use fedsa_tables::{
    DataOptions, DataTable, Input, LogTable, MdpTable, Part, ReadOptions, read_data, read_log, read_mdp,
};
use serde::{Deserialize, Serialize};

use crate::decision::{BoxSummary, DecisionSummary, LocalDecision};
use crate::linear::LinearProblem;
use crate::markov::{Chain, Mdp};
use crate::refusal::misfit;
use crate::regression::{DataSummary, LocalData};
use crate::{SharedFiles, table_fault};

/// The table that never leaves its site.
pub enum OwnTable {
    Mdp(MdpTable),
    Log(LogTable),
    Data(DataTable),
}

impl OwnTable {
    /// Reads the table that `settings` call for: one part, or one per value of the `split_by` column.
    pub fn read(
        input: &Input,
        problem: &Problem,
        settings: &AgentSettings,
        split_by: Option<&str>,
    ) -> Result<Vec<Part<Self>>, Fault> {
        fn wrap<T>(parts: Vec<Part<T>>, kind: fn(T) -> OwnTable) -> Vec<Part<OwnTable>> {
            parts.into_iter().map(|Part { label, table }| Part { label, table: kind(table) }).collect()
        }
        let options = ReadOptions { rename: settings.rename.clone(), split_by: split_by.map(String::from) };
        let parts = match (&settings.source, problem) {
            (Source::Mdp, _) => read_mdp(input, &options).map(|parts| wrap(parts, Self::Mdp)),
            (Source::Log, _) => read_log(input, &options).map(|parts| wrap(parts, Self::Log)),
            (Source::Data, Problem::LeastSquares(regression) | Problem::Logistic(regression)) => {
                let data = DataOptions {
                    target: Some(regression.target.clone()),
                    target_is_label: matches!(problem, Problem::Logistic(_)),
                    columns: regression.columns.clone(),
                    ignore: regression.ignore.clone(),
                    categorical: regression.categorical.clone(),
                    missing: match regression.missing {
                        Missing::Refuse => fedsa_tables::Missing::Refuse,
                        Missing::Drop => fedsa_tables::Missing::Drop,
                        Missing::Mean => fedsa_tables::Missing::Keep,
                    },
                };
                read_data(input, &options, &data).map(|parts| wrap(parts, Self::Data))
            }
            (source, _) => {
                let (name, key) = (input.name(), source.key());
                return Err(Fault::bad_input(format!(
                    "this agent's `{key}` reads no table, yet it was given {name}; drop --data"
                )));
            }
        };
        parts.map_err(table_fault)
    }
}

/// All that an agent tells of its problem before training.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Summary {
    Decision(DecisionSummary),
    Data(DataSummary),
    /// A live environment whose observations are points.
    Box(BoxSummary),
    /// An operator of the user's own, with the rows that it says it has.
    Custom {
        rows: Option<u64>,
    },
    /// The spec already says all there is to say.
    Nothing,
}

impl Summary {
    /// The `data` columns whose distinct values it lists, which a site must agree to share.
    pub fn revealed_columns(&self) -> Vec<&str> {
        if let Self::Data(summary) = self { summary.revealed_columns().collect() } else { Vec::new() }
    }
}

/// An agent's checked problem, still in its own labels and units.
pub struct Local(pub(crate) Kind);

pub(crate) enum Kind {
    Decision(Box<LocalDecision>),
    Data(Box<LocalData>),
    Linear(Box<LinearProblem>),
}

impl Local {
    /// The named agent's problem. `table` is needed for an `mdp`, a `log` or `data`.
    pub fn new(
        name: &str,
        problem: &Problem,
        settings: &AgentSettings,
        table: Option<OwnTable>,
        files: &SharedFiles,
    ) -> Result<Self, Fault> {
        let from_mdp = |mdp| LocalDecision::from_chain(Chain::new(mdp, settings, files)?, problem, settings, files);
        let decision = |local: LocalDecision| Kind::Decision(Box::new(local));
        Ok(Self(match (table, &settings.source, problem) {
            (Some(OwnTable::Mdp(table)), ..) => decision(from_mdp(Mdp::from_table(table)?)?),
            (Some(OwnTable::Log(log)), ..) => decision(LocalDecision::from_log(log, problem, settings, files)?),
            (Some(OwnTable::Data(table)), _, Problem::LeastSquares(regression) | Problem::Logistic(regression)) => {
                Kind::Data(Box::new(LocalData::new(table, regression, settings.order)?))
            }
            (None, Source::Garnet(garnet), _) => decision(from_mdp(Mdp::garnet(garnet, name))?),
            (None, Source::Linear(inline), Problem::Linear { sampling }) => {
                Kind::Linear(Box::new(LinearProblem::new(inline, *sampling)?))
            }
            (None, source, _) if source.has_file() => {
                return Err(Fault::bad_input(format!("it needs its own `{}` table; pass --data FILE", source.key())));
            }
            (None, Source::Env | Source::Custom, _) => {
                return Err(Fault::bad_input("it is driven by your own code, so start it from the Python or Rust API"));
            }
            _ => return Err(misfit()),
        }))
    }

    /// What it tells the coordinator.
    pub fn summary(&self) -> Result<Summary, Fault> {
        match &self.0 {
            Kind::Decision(local) => local.summary().map(Summary::Decision),
            Kind::Data(local) => local.summary().map(Summary::Data),
            Kind::Linear(_) => Ok(Summary::Nothing),
        }
    }
}
