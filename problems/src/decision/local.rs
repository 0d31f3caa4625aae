//! One agent's MDP or log before the vocabulary is agreed, and what it tells of it.

use std::collections::BTreeMap;

use fedsa_common::{Fault, all_finite};
use fedsa_spec::{AgentSettings, Features, Problem, Sampling};
use fedsa_tables::{Labels, LogTable};
use serde::{Deserialize, Serialize};

use super::FeatureSource;
use crate::SharedFiles;
use crate::markov::Chain;

/// A row that an agent can act in: its state, its action (0 under TD), and whether the agent's samples ever visit it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry(pub u32, pub u32, pub bool);

/// What an agent tells of its MDP or log. It holds no probability and no reward.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DecisionSummary {
    /// The table's rows.
    pub rows: u64,
    pub states: Labels,
    /// Empty under TD.
    pub actions: Labels,
    /// In order, by positions in `states` and `actions`.
    pub entries: Vec<Entry>,
    /// A log's transitions into states in which it never acts: the entry, that state, and how many there are.
    pub loose_ends: Vec<(u32, u32, u64)>,
    /// The largest |reward|, rounded up to a power of two.
    pub reward_bound: f64,
    /// Whether any episode ends.
    pub episodic: bool,
    pub features: Vec<String>,
    pub feature_mean_squares: Vec<f64>,
}

pub(crate) enum Source {
    Chain(Chain),
    Log(LogTable),
}

pub(crate) struct LocalDecision {
    pub source: Source,
    pub control: bool,
    pub discount: f64,
    pub lambda: f64,
    pub sampling: Sampling,
    pub epsilon: Option<f64>,
    /// The setting that `features` came from.
    pub basis: Features,
    pub features: Option<FeatureSource>,
}

impl LocalDecision {
    pub fn from_chain(
        chain: Chain,
        problem: &Problem,
        settings: &AgentSettings,
        files: &SharedFiles,
    ) -> Result<Self, Fault> {
        if settings.discount == Some(1.0) && !chain.is_episodic() {
            return Err(Fault::bad_input(format!(
                "{}: with discount = 1 every episode must end, and these never do; use a discount below 1, or mark \
                 the last transitions as `terminal`",
                chain.mdp.origin
            )));
        }
        Self::new(Source::Chain(chain), problem, settings, files)
    }

    pub fn from_log(
        log: LogTable,
        problem: &Problem,
        settings: &AgentSettings,
        files: &SharedFiles,
    ) -> Result<Self, Fault> {
        Self::new(Source::Log(log), problem, settings, files)
    }

    fn new(source: Source, problem: &Problem, settings: &AgentSettings, files: &SharedFiles) -> Result<Self, Fault> {
        let (control, lambda, sampling, epsilon) = match *problem {
            Problem::Td { lambda, sampling } => (false, lambda, sampling, None),
            Problem::QLearning { sampling, epsilon } => (true, 0.0, sampling, epsilon),
            _ => return Err(crate::refusal::misfit()),
        };
        if lambda > 0.0 && sampling == Sampling::Iid {
            return Err(Fault::bad_input(
                "a trace follows a trajectory, and sampling = \"iid\" has none; set lambda = 0 or sampling = \"markov\"",
            ));
        }
        let features = FeatureSource::new(&settings.features, files, control)?;
        let discount = settings.discount.ok_or_else(crate::refusal::misfit)?;
        Ok(Self { source, control, discount, lambda, sampling, epsilon, basis: settings.features.clone(), features })
    }

    pub fn summary(&self) -> Result<DecisionSummary, Fault> {
        let (mut summary, actions) = match &self.source {
            Source::Chain(chain) => (self.chain_summary(chain), &chain.mdp.actions),
            Source::Log(log) => (self.log_summary(log), &log.actions),
        };
        if self.control {
            summary.actions = actions.clone();
        }
        if let Some(features) = &self.features {
            let needed = summary.entries.iter().filter(|Entry(state, ..)| match &self.source {
                Source::Chain(chain) => chain.reachable[*state as usize],
                Source::Log(_) => true,
            });
            let labels = |entry: &Entry| (summary.states.get(entry.0), self.control.then(|| actions.get(entry.1)));
            summary.feature_mean_squares = features.mean_squares(needed.map(labels))?;
            summary.features = features.names();
        }
        let too_large = !all_finite(&summary.feature_mean_squares) || summary.reward_bound > 1e90;
        if too_large {
            return Err(Fault::bad_input("a reward or a feature is too large to square; change its units"));
        }
        Ok(summary)
    }

    fn chain_summary(&self, chain: &Chain) -> DecisionSummary {
        let (mdp, mut entries) = (&chain.mdp, Vec::new());
        for state in mdp.all_states() {
            let (choices, reached) = (mdp.choices(state), chain.reachable[state as usize]);
            if self.control {
                entries.extend(
                    choices.map(|choice| Entry(state, mdp.action(choice), reached && chain.policy[choice] > 0.0)),
                );
            } else if !choices.is_empty() {
                entries.push(Entry(state, 0, reached));
            }
        }
        let rewards = chain.visited().flat_map(|state| mdp.outcomes_from(state)).map(|outcome| outcome.reward);
        DecisionSummary {
            rows: mdp.outcome_count() as u64,
            states: mdp.states.clone(),
            entries,
            reward_bound: reward_bound(rewards),
            episodic: chain.is_episodic(),
            ..DecisionSummary::default()
        }
    }

    fn log_summary(&self, log: &LogTable) -> DecisionSummary {
        let mut acts = vec![false; log.states.len()];
        log.state.iter().for_each(|&state| acts[state as usize] = true);
        let key = |row: usize| (log.state[row], if self.control { log.action[row] } else { 0 });
        let (mut firm, mut loose) = (foldhash::HashMap::<_, bool>::default(), BTreeMap::<_, u64>::new());
        for (row, &next) in log.next_state.iter().enumerate() {
            let is_firm = log.terminal[row] || acts[next as usize];
            *firm.entry(key(row)).or_default() |= is_firm;
            if !is_firm {
                *loose.entry((key(row), next)).or_default() += 1;
            }
        }
        let mut entries: Vec<Entry> =
            firm.into_iter().map(|((state, action), firm)| Entry(state, action, firm)).collect();
        entries.sort_unstable();
        let position = |key: (u32, u32)| entries.partition_point(|entry| (entry.0, entry.1) < key) as u32;
        DecisionSummary {
            rows: log.state.len() as u64,
            states: log.states.clone(),
            loose_ends: loose.into_iter().map(|((key, next), count)| (position(key), next, count)).collect(),
            entries,
            reward_bound: reward_bound(log.reward.iter().copied()),
            episodic: log.terminal.contains(&true),
            ..DecisionSummary::default()
        }
    }
}

/// Rounded, so that no cell of the table is sent.
fn reward_bound(rewards: impl Iterator<Item = f64>) -> f64 {
    match rewards.map(f64::abs).fold(0.0, f64::max) {
        0.0 => 0.0,
        largest => libm::exp2(libm::log2(largest).ceil()),
    }
}
