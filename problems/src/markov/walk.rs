//! Sampling along a chain from flat tables: one random word and one cache line per step.
//!
//! Sampling is bound by memory, not arithmetic. So a slot holds all that a step needs, and each step picks and
//! prefetches the next one's slot, which then arrives while other agents take their turns.

use std::hint::cold_path;
use std::sync::Arc;

use fedsa_common::{Dice, Fault, Sample};
use fedsa_spec::Sampling;
use prefetch_index::prefetch_index;

use super::alias::{Builder, throw};
use super::{AliasTable, Chain, Outcome};
use crate::refusal::ensure_fit;
use crate::sparse::Budget;

/// How an operator wants a chain's steps written in its samples.
pub struct Coding<'a> {
    /// [`Sample::row`] for each choice.
    pub rows: &'a [u32],
    /// [`Sample::next`] on arriving in each state.
    pub arrivals: &'a [u32],
    /// [`Sample::next`] when the episode ends.
    pub end: u32,
}

/// Where a state's slots are.
#[derive(Clone, Copy, Debug)]
struct Span {
    first: u32,
    count: u32,
}

/// One column of a state's alias table, with both of its steps spelled out.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Slot {
    samples: [Sample; 2],
    /// The span that each step leads to. A count of 0 means that `first` is a state to look up, or [`FRESH_START`].
    first: [u32; 2],
    count: [u16; 2],
    threshold: u32,
}

const FRESH_START: u32 = u32::MAX;

/// A position on a chain. Clones share the tables.
#[derive(Clone, Debug)]
pub struct Walk {
    /// The next step's slot, or [`FRESH_START`] before the first, and its height in that slot.
    slot: u32,
    height: u32,
    slots: Arc<[Slot]>,
    spans: Arc<[Span]>,
    start: AliasTable<Span>,
}

impl Walk {
    /// A walk that has not begun.
    pub fn new(chain: &Chain, coding: &Coding, sampling: Sampling) -> Result<Self, Fault> {
        let mut total = 0;
        let span = |state: u32| {
            let count = if chain.reachable[state as usize] { chain.steps(state).count() as u32 } else { 0 };
            total += count;
            Span { first: total - count, count }
        };
        let spans: Arc<[Span]> = chain.mdp.all_states().map(span).collect();
        let step = |(choice, outcome, probability): (usize, &Outcome, f64)| {
            let (terminal, to) = (outcome.terminal, spans[outcome.next as usize]);
            let next = if terminal { coding.end } else { coding.arrivals[outcome.next as usize] };
            let sample =
                Sample { row: coding.rows[choice], next, target: outcome.reward, terminal, ends_trace: terminal };
            let (first, count) = match u16::try_from(to.count) {
                _ if terminal || sampling == Sampling::Iid => (FRESH_START, 0),
                Ok(count) => (to.first, count),
                Err(_) => (outcome.next, 0),
            };
            (sample, first, count, probability)
        };
        let mut slots: Arc<[Slot]> = std::iter::repeat_n(Slot::default(), total as usize).collect();
        let (mut unwritten, mut builder, mut steps) =
            (Arc::make_mut(&mut slots).iter_mut(), Builder::default(), Vec::new());
        for state in chain.visited() {
            steps.clear();
            chain.steps(state).for_each(|possible| steps.push(step(possible)));
            let columns = builder.columns(steps.iter().map(|step| step.3));
            for ((column, own), slot) in columns.iter().zip(&steps).zip(&mut unwritten) {
                let (alias, threshold) = (&steps[column.alias as usize], column.threshold);
                *slot = Slot { samples: [own.0, alias.0], first: [own.1, alias.1], count: [own.2, alias.2], threshold };
            }
        }
        let start = match sampling {
            Sampling::Markov => chain.start.clone(),
            Sampling::Iid => {
                let law = chain.stationary(&Budget::new(None)).map_err(|_| {
                    let origin = &chain.mdp.origin;
                    Fault::bad_input(format!(
                        "{origin}: the chain mixes too slowly to find its stationary law; use sampling = \"markov\""
                    ))
                })?;
                chain.visited().map(|state| (state, law[state as usize])).collect()
            }
        };
        let start: Vec<_> =
            start.into_iter().map(|(state, probability)| (spans[state as usize], probability)).collect();
        Ok(Self { slot: FRESH_START, height: 0, slots, spans, start: AliasTable::new(&start) })
    }

    /// Takes one step.
    #[inline(always)]
    pub fn step(&mut self, mut dice: Dice) -> &Sample {
        let mut word = dice.roll();
        let slot = match self.slots.get(self.slot as usize) {
            Some(slot) => slot,
            None => {
                cold_path();
                (self.slot, self.height) = self.aim(self.start.pick(word), dice.roll());
                word = dice.roll();
                &self.slots[self.slot as usize]
            }
        };
        let side = usize::from(self.height >= slot.threshold);
        (self.slot, self.height) = match (slot.first[side], slot.count[side]) {
            (first, count @ 1..) => self.aim(Span { first, count: count.into() }, word),
            (FRESH_START, 0) => {
                cold_path();
                self.aim(self.start.pick(word), dice.roll())
            }
            (state, 0) => {
                cold_path();
                self.aim(self.spans[state as usize], word)
            }
        };
        &slot.samples[side]
    }

    #[inline(always)]
    fn aim(&self, span: Span, word: u64) -> (u32, u32) {
        let (column, height) = throw(span.count, word);
        prefetch_index(&self.slots, (span.first + column) as usize);
        (span.first + column, height)
    }

    /// The size of its slots.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.slots)
    }

    /// Where it stands.
    pub fn position(&self) -> u64 {
        u64::from(self.slot) << 32 | u64::from(self.height)
    }

    /// Returns to what [`Self::position`] gave.
    pub fn move_to(&mut self, position: u64) -> Result<(), Fault> {
        (self.slot, self.height) = ((position >> 32) as u32, position as u32);
        ensure_fit(self.slot == FRESH_START || (self.slot as usize) < self.slots.len())
    }
}
