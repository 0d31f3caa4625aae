//! Acting in a world of numbered states, ε-greedily or by a fixed policy.

use std::sync::Arc;

use fedsa_common::simd::{self, Kernel};
use fedsa_common::{Fault, Sample, Stream, uniform};
use rand::Rng;

use super::steered::{Pilot, epsilon_greedy};
use super::{FeatureRows, ModelledExperience};
use crate::markov::{AliasTable, Chain};
use crate::refusal::{decode, encode, ensure_fit};

/// What comes of an action.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub state: u32,
    pub reward: f64,
    pub terminal: bool,
    pub truncated: bool,
}

/// Where actions lead. States and choices are numbered as in the agent's MDP.
pub(super) trait World: Send {
    /// Starts an episode.
    fn begin(&mut self, stream: &mut Stream) -> Result<u32, Fault>;

    fn act(&mut self, stream: &mut Stream, choice: usize) -> Result<Arrival, Fault>;

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault>;

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault>;
}

/// Each state's choices, and how they appear in samples.
#[derive(Debug)]
pub(super) struct Choices {
    first: Vec<usize>,
    rows: Vec<u32>,
    policy: Vec<f64>,
    arrivals: Vec<u32>,
    end: u32,
}

impl Choices {
    pub fn new(model: &ModelledExperience) -> Arc<Self> {
        let (mdp, policy) = (&model.chain.mdp, model.chain.policy.clone());
        let first = mdp.all_states().map(|state| mdp.choices(state).start).chain([mdp.choice_count()]).collect();
        Arc::new(Self { first, rows: model.rows.clone(), policy, arrivals: model.arrivals.clone(), end: model.end })
    }

    fn of(&self, state: u32) -> std::ops::Range<usize> {
        self.first[state as usize]..self.first[state as usize + 1]
    }

    fn by_policy(&self, stream: &mut Stream, state: u32) -> usize {
        let (mut left, mut chosen) = (uniform(stream), self.of(state).start);
        for choice in self.of(state).filter(|&choice| self.policy[choice] > 0.0) {
            (left, chosen) = (left - self.policy[choice], choice);
            if left < 0.0 {
                break;
            }
        }
        chosen
    }
}

/// A pilot in a [`World`].
#[derive(Clone, Debug)]
pub(super) struct Explorer<W> {
    world: W,
    choices: Arc<Choices>,
    /// Without it, the fixed policy is followed.
    epsilon: Option<f64>,
    /// `None` between episodes.
    state: Option<u32>,
}

impl<W> Explorer<W> {
    pub fn new(world: W, choices: Arc<Choices>, epsilon: Option<f64>) -> Self {
        Self { world, choices, epsilon, state: None }
    }

    fn choose(&self, stream: &mut Stream, state: u32, theta: &[f64], features: Option<&FeatureRows>) -> usize {
        let Some(epsilon) = self.epsilon else { return self.choices.by_policy(stream, state) };
        let choices = self.choices.of(state);
        let rows = &self.choices.rows[choices.clone()];
        let value = |option: usize| match features {
            None => theta[rows[option] as usize],
            Some(FeatureRows { matrix, .. }) => {
                let kernel = simd::plain(matrix.width());
                kernel.dot(kernel.row(matrix.padded(), rows[option] as usize), theta)
            }
        };
        choices.start + epsilon_greedy(stream, epsilon, rows.len(), value)
    }
}

impl<W: World> Pilot for Explorer<W> {
    fn step(
        &mut self,
        stream: &mut Stream,
        theta: &[f64],
        features: Option<&mut FeatureRows>,
    ) -> Result<Sample, Fault> {
        let state = self.state.take().map_or_else(|| self.world.begin(stream), Ok)?;
        let choice = self.choose(stream, state, theta, features.as_deref());
        let Arrival { state, reward, terminal, truncated } = self.world.act(stream, choice)?;
        let ends_trace = terminal || truncated;
        self.state = (!ends_trace).then_some(state);
        let next = if terminal { self.choices.end } else { self.choices.arrivals[state as usize] };
        Ok(Sample { row: self.choices.rows[choice], next, target: reward, terminal, ends_trace })
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.world.save()?.map_or(Ok(None), |world| encode(&(self.state, world)))
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        let (state, world): (Option<u32>, Vec<u8>) = decode(saved)?;
        let has_choices = |state| (state as usize) < self.choices.arrivals.len() && !self.choices.of(state).is_empty();
        ensure_fit(state.is_none_or(has_choices))?;
        self.state = state;
        self.world.restore(&world)
    }
}

/// An MDP, sampled one choice at a time. Clones share the tables.
#[derive(Clone, Debug)]
pub(super) struct Dynamics {
    start: AliasTable,
    /// Where each choice's outcomes begin.
    first: Arc<[usize]>,
    /// Each with the probability of its choice's outcomes up to it.
    outcomes: Arc<[(f64, Arrival)]>,
}

impl Dynamics {
    pub fn new(Chain { mdp, start, .. }: &Chain) -> Self {
        let (mut first, mut outcomes) = (vec![0], Vec::with_capacity(mdp.outcome_count()));
        for choice in 0..mdp.choice_count() {
            let mut total = 0.0;
            outcomes.extend(mdp.outcomes(choice).iter().map(|to| {
                total += to.probability;
                (total, Arrival { state: to.next, reward: to.reward, terminal: to.terminal, truncated: false })
            }));
            first.push(outcomes.len());
        }
        Self { start: AliasTable::new(start), first: first.into(), outcomes: outcomes.into() }
    }
}

impl World for Dynamics {
    fn begin(&mut self, stream: &mut Stream) -> Result<u32, Fault> {
        Ok(self.start.pick(stream.next_u64()))
    }

    fn act(&mut self, stream: &mut Stream, choice: usize) -> Result<Arrival, Fault> {
        let (outcomes, draw) = (&self.outcomes[self.first[choice]..self.first[choice + 1]], uniform(stream));
        // The last outcome takes whatever rounding leaves.
        Ok(outcomes[outcomes[..outcomes.len() - 1].partition_point(|(total, _)| *total <= draw)].1)
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        Ok(Some(Vec::new()))
    }

    fn restore(&mut self, _: &[u8]) -> Result<(), Fault> {
        Ok(())
    }
}
