//! Merging the agents' states and actions into one numbering.

use std::ops::Range;

use fedsa_common::{Family, Fault, Shape};
use fedsa_spec::{AgentSpec, Problem, Start};
use fedsa_tables::{Labels, canonical_label};
use serde::{Deserialize, Serialize};

use super::{DecisionSummary, Entry};
use crate::agreement::{Terms, or_one};
use crate::columns::match_columns;

/// The labels of all agents together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vocabulary {
    /// Whether rows are states with actions (Q-learning) rather than states.
    pub control: bool,
    pub states: Labels,
    pub actions: Labels,
    /// The states, with their actions under Q-learning, in which some agent can act, in order.
    pub entries: Vec<(u32, u32)>,
    /// Empty for a table of values.
    pub features: Vec<String>,
}

impl Vocabulary {
    /// The number of rows, which is also the number of the row that is always worth zero.
    pub fn rows(&self) -> usize {
        if self.control { self.entries.len() } else { self.states.len() }
    }

    /// θ has a coordinate per feature, or else per row.
    pub fn shape(&self) -> Shape {
        let tabular = self.features.is_empty();
        Shape { outputs: 1, width: if tabular { self.rows() } else { self.features.len() }, tabular }
    }

    /// A row's state, and under Q-learning its action.
    pub fn labels(&self, row: u32) -> (&str, Option<&str>) {
        if !self.control {
            return (self.states.get(row), None);
        }
        let (state, action) = self.entries[row as usize];
        (self.states.get(state), Some(self.actions.get(action)))
    }

    /// Finds entries by state without searching them all.
    pub fn index(&self) -> EntryIndex<'_> {
        let mut first = vec![0; self.states.len() + 1];
        self.entries.iter().for_each(|&(state, _)| first[state as usize + 1] += 1);
        (1..first.len()).for_each(|state| first[state] += first[state - 1]);
        EntryIndex { vocabulary: self, first }
    }

    /// Whether a vocabulary from another process holds together.
    pub(crate) fn is_sound(&self) -> bool {
        let actions = if self.control { self.actions.len() } else { 1 };
        let in_range =
            |&(state, action): &(u32, u32)| (state as usize) < self.states.len() && (action as usize) < actions;
        self.entries.is_sorted_by(|a, b| a < b) && self.entries.iter().all(in_range)
    }
}

/// Where each state's entries stand.
pub struct EntryIndex<'a> {
    vocabulary: &'a Vocabulary,
    first: Vec<u32>,
}

impl EntryIndex<'_> {
    /// A state's entries, which under Q-learning are its rows.
    pub fn of(&self, state: u32) -> Range<u32> {
        self.first[state as usize]..self.first[state as usize + 1]
    }

    /// The row of a state and an action. TD ignores the action.
    pub fn row(&self, state: u32, action: Option<u32>) -> Option<u32> {
        if !self.vocabulary.control {
            return Some(state);
        }
        let range = self.of(state);
        let entries = &self.vocabulary.entries[range.start as usize..range.end as usize];
        Some(range.start + entries.binary_search(&(state, action?)).ok()? as u32)
    }
}

impl DecisionSummary {
    /// Whether a summary from another process holds together.
    pub(crate) fn is_sound(&self, control: bool) -> bool {
        let (states, actions) = (self.states.len(), if control { self.actions.len() } else { 1 });
        let loose = self.loose_ends.iter().try_fold(0u64, |sum, end| sum.checked_add(end.2));
        self.entries.iter().all(|entry| (entry.0 as usize) < states && (entry.1 as usize) < actions)
            && self.loose_ends.iter().all(|end| (end.0 as usize) < self.entries.len() && (end.1 as usize) < states)
            && loose.is_some_and(|loose| loose <= self.rows)
            && self.features.len() == self.feature_mean_squares.len()
    }

    /// Its entries in the pooled numbering.
    fn pooled_entries(&self, states: &Labels, actions: &Labels) -> impl Iterator<Item = Entry> {
        let (states, actions) = (self.states.positions_in(states), self.actions.positions_in(actions));
        let pooled = |positions: &[Option<u32>], own: u32| positions.get(own as usize).copied().flatten().unwrap_or(0);
        self.entries.iter().map(move |entry| Entry(pooled(&states, entry.0), pooled(&actions, entry.1), entry.2))
    }

    /// Its loose ends, each with whether some other agent acts where it leads.
    fn tied_ends(&self, vocabulary: &Vocabulary) -> impl Iterator<Item = (&(u32, u32, u64), bool)> {
        self.loose_ends.iter().map(|end| {
            let state = vocabulary.states.find(self.states.get(end.1));
            (end, vocabulary.entries.binary_search_by_key(&state, |entry| Some(entry.0)).is_ok())
        })
    }
}

impl Vocabulary {
    pub(crate) fn merge(summaries: &[&DecisionSummary], control: bool) -> Self {
        let union =
            |of: fn(&DecisionSummary) -> &Labels| Labels::union(&summaries.iter().map(|s| of(s)).collect::<Vec<_>>());
        let (states, actions) = (union(|summary| &summary.states), union(|summary| &summary.actions));
        let (mut entries, mut distinct) = (Vec::new(), 0);
        for (agent, summary) in summaries.iter().enumerate() {
            entries.extend(summary.pooled_entries(&states, &actions).map(|entry| (entry.0, entry.1)));
            // Merging as the list doubles keeps both memory and time in proportion.
            if entries.len() >= 2 * distinct || agent + 1 == summaries.len() {
                entries.sort();
                entries.dedup();
                distinct = entries.len();
            }
        }
        Self { control, states, actions, entries, features: summaries[0].features.clone() }
    }
}

/// Each agent's rows, less a log's transitions into states in which no agent ever acts.
pub(crate) fn kept_rows(summaries: &[&DecisionSummary], vocabulary: &Vocabulary) -> Vec<u64> {
    let dropped =
        |summary: &DecisionSummary| summary.tied_ends(vocabulary).filter(|end| !end.1).map(|end| end.0.2).sum::<u64>();
    summaries.iter().map(|summary| summary.rows - dropped(summary)).collect()
}

/// The rows that some agent's samples visit.
fn reachable_rows(summaries: &[&DecisionSummary], vocabulary: &Vocabulary) -> Vec<u32> {
    let (index, mut reached) = (vocabulary.index(), vec![false; vocabulary.rows()]);
    for summary in summaries {
        let mut entries: Vec<Entry> = summary.pooled_entries(&vocabulary.states, &vocabulary.actions).collect();
        summary.tied_ends(vocabulary).for_each(|(end, tied)| entries[end.0 as usize].2 |= tied);
        let rows = entries.iter().filter(|entry| entry.2).filter_map(|entry| index.row(entry.0, Some(entry.1)));
        rows.for_each(|row| reached[row as usize] = true);
    }
    (0..).zip(reached).filter(|(_, reached)| *reached).map(|(row, _)| row).collect()
}

/// The shape and scales of a TD or Q-learning problem.
pub(crate) fn agree(
    problem: &Problem,
    agents: &[AgentSpec],
    summaries: &[&DecisionSummary],
    vocabulary: &Vocabulary,
    weights: &[f64],
) -> Result<Terms, Fault> {
    check_starts(agents, vocabulary)?;
    let mut discounts = agents.iter().filter_map(|agent| agent.settings.discount);
    if discounts.all(|discount| discount == 1.0) && !summaries.iter().any(|summary| summary.episodic) {
        return Err(Fault::bad_input(
            "with discount = 1 episodes must end, and no log has a terminal transition; use a discount below 1, or add \
             a `terminal` column",
        ));
    }
    let shape = vocabulary.shape();
    let mut terms = Terms::new(if vocabulary.control { Family::QLearning } else { Family::Td }, shape);
    terms.set_horizon(problem, agents);
    terms.geometry.magnitude = summaries.iter().map(|summary| summary.reward_bound).fold(0.0, f64::max);
    if shape.tabular {
        terms.geometry.active = vocabulary.entries.len();
        terms.geometry.reachable = reachable_rows(summaries, vocabulary);
        return Ok(terms);
    }
    let mut mean_squares = vec![0.0; shape.width];
    for ((agent, summary), weight) in agents.iter().zip(summaries).zip(weights) {
        let columns = match_columns(&vocabulary.features, &summary.features).map_err(|name| {
            Fault::bad_input(format!(
                "only one of the agents {} and {} has the feature {name:?}; give every features file the same columns",
                agents[0].name, agent.name
            ))
        })?;
        mean_squares.iter_mut().zip(columns).for_each(|(sum, own)| *sum += weight * summary.feature_mean_squares[own]);
    }
    terms.geometry.mean_size = mean_squares.iter().filter(|&&square| square > 0.0).count() as f64;
    terms.scale = mean_squares.into_iter().map(or_one).collect();
    Ok(terms)
}

/// An agent passes over start states that it does not know, so a misspelt one only shows here.
fn check_starts(agents: &[AgentSpec], vocabulary: &Vocabulary) -> Result<(), Fault> {
    for agent in agents {
        let Start::States(labels) = &agent.settings.start else { continue };
        if let Some(label) = labels.iter().find(|label| vocabulary.states.find(&canonical_label(label)).is_none()) {
            let error = agent.place.error(format!("no agent has the start state `{label}`"), "correct it in `start`");
            return Err(Fault::bad_input(error));
        }
    }
    Ok(())
}
