//! One agent's MDP or log in the shared numbering.

use std::sync::Arc;

use fedsa_common::{Fault, Sample};
use fedsa_spec::Sampling;
use fedsa_tables::{Labels, LogTable};

use super::explorer::{Choices, Dynamics, Explorer};
use super::local::Source;
use super::steered::Pilot;
use super::trajectory::Trajectory;
use super::{EntryIndex, FeatureRows, LocalDecision, Menu, Vocabulary};
use crate::markov::{Chain, Coding, Walk};
use crate::refusal::{ensure_fit, misfit};

/// A TD or Q-learning problem that is ready to train.
#[derive(Debug)]
pub struct DecisionTask {
    pub discount: f64,
    pub lambda: f64,
    /// The vocabulary's rows, and so the number of the row that is worth zero.
    pub rows: u32,
    /// `None` for a table of values.
    pub features: Option<FeatureRows>,
    /// Under Q-learning, the rows on offer after each arrival. Under TD, `None`: an arrival is itself a row.
    pub menu: Option<Menu>,
    pub experience: Experience,
    /// ε and the pilot that follows it, in place of the chain's own uniform policy.
    pub(super) greedy: Option<(f64, Explorer<Dynamics>)>,
    pub(crate) largest_sample: f64,
}

/// Where an agent's transitions come from.
#[derive(Debug)]
pub enum Experience {
    Model(Box<ModelledExperience>),
    /// One pass over a log. Its last sample ends the trace.
    Log(Arc<[Sample]>),
}

/// A chain, and how its steps appear in samples.
#[derive(Debug)]
pub struct ModelledExperience {
    pub chain: Chain,
    pub sampling: Sampling,
    /// The row of each of the MDP's choices.
    pub rows: Vec<u32>,
    /// [`Sample::next`] on arriving in each of the MDP's states.
    pub arrivals: Vec<u32>,
    /// [`Sample::next`] after a terminal transition.
    pub end: u32,
    pub(crate) walk: Walk,
}

/// An agent's own state and action numbers in the shared numbering.
struct Translation<'a> {
    index: &'a EntryIndex<'a>,
    states: Vec<u32>,
    actions: Vec<Option<u32>>,
}

impl<'a> Translation<'a> {
    fn new(states: &Labels, actions: &Labels, vocabulary: &Vocabulary, index: &'a EntryIndex) -> Result<Self, Fault> {
        let states = states.positions_in(&vocabulary.states).into_iter().collect::<Option<_>>().ok_or_else(misfit)?;
        Ok(Self { index, states, actions: actions.positions_in(&vocabulary.actions) })
    }

    fn row(&self, state: u32, action: u32) -> Result<u32, Fault> {
        self.index.row(self.states[state as usize], self.actions[action as usize]).ok_or_else(misfit)
    }

    /// Under Q-learning an arrival is the agent's own state, since its menu is its own.
    fn arrivals(&self, control: bool) -> Vec<u32> {
        if control { (0..self.states.len() as u32).collect() } else { self.states.clone() }
    }
}

impl DecisionTask {
    pub(crate) fn new(
        local: LocalDecision,
        vocabulary: &Vocabulary,
        index: &EntryIndex,
        features: Option<FeatureRows>,
    ) -> Result<Self, Fault> {
        ensure_fit(local.control == vocabulary.control && features.is_none() == vocabulary.features.is_empty())?;
        let (experience, menu) = match local.source {
            Source::Chain(chain) => modelled(chain, local.sampling, vocabulary, index)?,
            Source::Log(log) => logged(&log, vocabulary, index)?,
        };
        let (discount, lambda, rows) = (local.discount, local.lambda, vocabulary.rows() as u32);
        let greedy = match (local.epsilon, &experience) {
            (Some(epsilon), Experience::Model(model)) => {
                Some((epsilon, Explorer::new(Dynamics::new(&model.chain), Choices::new(model), Some(epsilon))))
            }
            _ => None,
        };
        let mut task = Self { discount, lambda, rows, features, menu, experience, greedy, largest_sample: 1.0 };
        if let (Some(features), Some(source)) = (&task.features, &local.features) {
            task.largest_sample = 0.0;
            for row in task.valued_rows() {
                if !features.known[row as usize] {
                    let (state, action) = vocabulary.labels(row);
                    return Err(source.lacks(state, action));
                }
                let squares = features.matrix.row(row as usize).iter().map(|x| x * x);
                task.largest_sample = task.largest_sample.max(squares.sum());
            }
        }
        Ok(task)
    }

    /// ε, if it behaves ε-greedily. Its chain then tells which steps are possible, but not how often they are taken.
    pub fn epsilon(&self) -> Option<f64> {
        self.greedy.as_ref().map(|(epsilon, _)| *epsilon)
    }

    /// The task with its pilot, if it behaves ε-greedily.
    pub(crate) fn piloted(&self) -> Option<(&Self, Box<dyn Pilot>)> {
        Some((self, Box::new(self.greedy.as_ref()?.1.clone())))
    }

    /// The rows whose values some sample reads.
    fn valued_rows(&self) -> Vec<u32> {
        let mut valued = vec![false; self.rows as usize + 1];
        let mut arrive = |arrival: u32| match &self.menu {
            Some(menu) => menu.rows(arrival).for_each(|row| valued[row as usize] = true),
            None => valued[arrival as usize] = true,
        };
        match &self.experience {
            Experience::Model(model) => model.chain.visited().for_each(|state| arrive(model.arrivals[state as usize])),
            Experience::Log(samples) => {
                samples.iter().for_each(|sample| arrive(sample.next));
                samples.iter().for_each(|sample| valued[sample.row as usize] = true);
            }
        }
        (0..self.rows).filter(|&row| valued[row as usize]).collect()
    }

    pub(super) fn trajectory(&self) -> Trajectory {
        match &self.experience {
            Experience::Model(model) => Trajectory::Walk(model.walk.clone()),
            Experience::Log(samples) => Trajectory::Replay { samples: samples.clone(), position: 0 },
        }
    }
}

type Compiled = Result<(Experience, Option<Menu>), Fault>;

fn modelled(chain: Chain, sampling: Sampling, vocabulary: &Vocabulary, index: &EntryIndex) -> Compiled {
    let (mdp, zero_row) = (&chain.mdp, vocabulary.rows() as u32);
    let translation = Translation::new(&mdp.states, &mdp.actions, vocabulary, index)?;
    let choices = mdp.all_states().flat_map(|state| mdp.choices(state).map(move |choice| (state, choice)));
    let rows =
        choices.map(|(state, choice)| translation.row(state, mdp.action(choice))).collect::<Result<Vec<_>, _>>()?;
    let offers = mdp.all_states().map(|state| rows[mdp.choices(state)].iter().copied());
    let menu = vocabulary.control.then(|| Menu::new(offers, zero_row));
    let (arrivals, end) = (translation.arrivals(vocabulary.control), menu.as_ref().map_or(zero_row, Menu::end));
    let walk = Walk::new(&chain, &Coding { rows: &rows, arrivals: &arrivals, end }, sampling)?;
    Ok((Experience::Model(Box::new(ModelledExperience { chain, sampling, rows, arrivals, end, walk })), menu))
}

fn logged(log: &LogTable, vocabulary: &Vocabulary, index: &EntryIndex) -> Compiled {
    let (translation, zero_row) =
        (Translation::new(&log.states, &log.actions, vocabulary, index)?, vocabulary.rows() as u32);
    let rows = log.state.iter().zip(&log.action).map(|(&state, &action)| translation.row(state, action));
    let rows = rows.collect::<Result<Vec<_>, _>>()?;
    let menu = vocabulary.control.then(|| {
        let mut taken = vec![false; vocabulary.rows()];
        rows.iter().for_each(|&row| taken[row as usize] = true);
        // Where this agent never acted, it borrows the actions that the others took.
        let offers = translation.states.iter().map(|&state| {
            let (taken, acted) = (&taken, index.of(state).any(|row| taken[row as usize]));
            index.of(state).filter(move |&row| taken[row as usize] || !acted)
        });
        Menu::new(offers, zero_row)
    });
    let (arrivals, end) = (translation.arrivals(vocabulary.control), menu.as_ref().map_or(zero_row, Menu::end));
    let is_kept =
        |line: usize| log.terminal[line] || !index.of(translation.states[log.next_state[line] as usize]).is_empty();
    let sample = |line: usize| {
        let (terminal, next, following) = (log.terminal[line], log.next_state[line], line + 1);
        let continues = log.state.get(following) == Some(&next) && !log.new_episode[following] && is_kept(following);
        Sample {
            row: rows[line],
            next: if terminal { end } else { arrivals[next as usize] },
            target: log.reward[line],
            terminal,
            ends_trace: terminal || log.truncated[line] || !continues,
        }
    };
    let samples: Arc<[Sample]> = (0..rows.len()).filter(|&line| is_kept(line)).map(sample).collect();
    ensure_fit(!samples.is_empty())?;
    Ok((Experience::Log(samples), menu))
}
