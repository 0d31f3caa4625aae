//! An MDP in compressed rows: states have choices, and choices have outcomes.

use std::ops::Range;

use fedsa_common::Fault;
use fedsa_spec::normalise;
use fedsa_tables::{Labels, MdpTable};

use crate::refusal::refusal;

/// One way in which a choice can turn out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    pub next: u32,
    /// Whether the episode ends, by the table's flag or because `next` is a terminal state.
    pub terminal: bool,
    pub probability: f64,
    pub reward: f64,
}

/// An MDP. A choice is a state with one of its actions; choices are numbered by state and then by action.
#[derive(Debug)]
pub struct Mdp {
    /// Where it came from, for messages.
    pub origin: String,
    pub states: Labels,
    pub actions: Labels,
    first_choice: Vec<usize>,
    choice_action: Vec<u32>,
    first_outcome: Vec<usize>,
    outcomes: Vec<Outcome>,
    terminal: Vec<bool>,
}

impl Mdp {
    /// An MDP without choices; add them in order with [`Self::push_choice`].
    pub(crate) fn new(origin: String, states: Labels, actions: Labels) -> Self {
        let terminal = vec![false; states.len()];
        let (first_choice, first_outcome) = (vec![0], vec![0]);
        Self {
            origin,
            states,
            actions,
            first_choice,
            choice_action: Vec::new(),
            first_outcome,
            outcomes: Vec::new(),
            terminal,
        }
    }

    pub(crate) fn push_choice(&mut self, state: u32, action: u32, outcomes: impl Iterator<Item = Outcome>) {
        self.first_choice.resize(state as usize + 2, self.choice_action.len());
        self.choice_action.push(action);
        self.first_choice[state as usize + 1] = self.choice_action.len();
        self.outcomes.extend(outcomes.filter(|outcome| outcome.probability > 0.0));
        self.first_outcome.push(self.outcomes.len());
    }

    /// Checks a table and sorts it, so that the order of its rows changes nothing.
    pub fn from_table(table: MdpTable) -> Result<Self, Fault> {
        let MdpTable { file, lines, states, actions, state, action, next_state, probability, reward, terminal, .. } =
            table;
        let mut rows: Vec<u32> = (0..state.len() as u32).collect();
        let choice = |row: &u32| (state[*row as usize], action[*row as usize]);
        rows.sort_by_key(choice);
        let mut mdp = Self::new(file, states, actions);
        mdp.outcomes.reserve_exact(rows.len());
        let mut probabilities = Vec::new();
        for rows in rows.chunk_by_mut(|a, b| choice(a) == choice(b)) {
            let ((state, action), first_row) = (choice(&rows[0]), rows[0] as usize);
            let key = |row: usize| (next_state[row], terminal[row], reward[row].to_bits(), probability[row].to_bits());
            rows.sort_unstable_by_key(|&row| key(row as usize));
            probabilities.clear();
            probabilities.extend(rows.iter().map(|&row| probability[row as usize]));
            normalise(&mut probabilities).map_err(|sum| {
                refusal(|quote| {
                    format!(
                        "{}:{}: the probabilities of state {} and action {} sum to {}; make its {} rows sum to 1, or \
                         remove them if the state lacks that action",
                        mdp.origin,
                        lines.of(first_row),
                        quote.cell(mdp.states.get(state)),
                        quote.cell(mdp.actions.get(action)),
                        quote.cell(sum as f32),
                        rows.len()
                    )
                })
            })?;
            let outcome = |(&row, &probability): (&u32, &f64)| {
                let row = row as usize;
                Outcome { next: next_state[row], terminal: terminal[row], probability, reward: reward[row] }
            };
            mdp.push_choice(state, action, rows.iter().zip(&probabilities).map(outcome));
        }
        mdp.mark_terminal_states();
        Ok(mdp)
    }

    /// A state without rows, or with only self-loops that pay nothing, ends the episode even without the flag.
    fn mark_terminal_states(&mut self) {
        self.first_choice.resize(self.states.len() + 1, self.choice_action.len());
        let is_idle = |state| self.outcomes_from(state).iter().all(|to| to.next == state && to.reward == 0.0);
        self.terminal = (0..self.states.len() as u32).map(is_idle).collect();
        self.outcomes.iter_mut().for_each(|outcome| outcome.terminal |= self.terminal[outcome.next as usize]);
    }

    /// The number of choices.
    pub fn choice_count(&self) -> usize {
        self.choice_action.len()
    }

    /// The number of outcomes, which is what one pass over the MDP costs.
    pub fn outcome_count(&self) -> usize {
        self.outcomes.len()
    }

    /// A state's choices.
    #[inline]
    pub fn choices(&self, state: u32) -> Range<usize> {
        self.first_choice[state as usize]..self.first_choice[state as usize + 1]
    }

    /// The choice of an action in a state, if the state has it.
    pub fn choice(&self, state: u32, action: u32) -> Option<usize> {
        let choices = self.choices(state);
        Some(choices.start + self.choice_action[choices].binary_search(&action).ok()?)
    }

    /// A choice's action.
    #[inline]
    pub fn action(&self, choice: usize) -> u32 {
        self.choice_action[choice]
    }

    /// A choice's outcomes, all of positive probability.
    #[inline]
    pub fn outcomes(&self, choice: usize) -> &[Outcome] {
        &self.outcomes[self.first_outcome[choice]..self.first_outcome[choice + 1]]
    }

    /// The outcomes of all of a state's choices.
    #[inline]
    pub fn outcomes_from(&self, state: u32) -> &[Outcome] {
        let choices = self.choices(state);
        &self.outcomes[self.first_outcome[choices.start]..self.first_outcome[choices.end]]
    }

    /// Whether arriving in a state ends the episode.
    #[inline]
    pub fn is_terminal(&self, state: u32) -> bool {
        self.terminal[state as usize]
    }

    /// The states' numbers.
    pub fn all_states(&self) -> Range<u32> {
        0..self.states.len() as u32
    }
}
