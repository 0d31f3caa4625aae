//! Sampling along a chain from flat tables: one random word and one alias slot per step.

use std::sync::Arc;

use fedsa_common::{Fault, Sample, Stream};
use fedsa_spec::Sampling;

use super::alias::{self, Builder, Slot};
use super::{AliasTable, Chain};
use crate::refusal::ensure_fit;

/// How an operator wants a chain's steps written in its samples.
pub struct Coding<'a> {
    /// [`Sample::row`] for each choice.
    pub rows: &'a [u32],
    /// [`Sample::next`] on arriving in each state.
    pub arrivals: &'a [u32],
    /// [`Sample::next`] when the episode ends.
    pub end: u32,
}

/// A state, with where its slots are. A node without slots is the moment before a fresh start.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Node {
    first: u32,
    count: u32,
    arrival: u32,
}

#[derive(Clone, Copy, Debug)]
struct Edge {
    node: u32,
    effect: u32,
}

/// What many edges have in common, kept apart so that the slots stay small.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Effect {
    reward: f64,
    row: u32,
}

/// A position on a chain. Clones share the tables.
#[derive(Clone, Debug)]
pub struct Walk {
    at: Node,
    /// All ones, or zero under independent sampling, where every step is a fresh start.
    memory: u32,
    slots: Arc<[Slot<Edge>]>,
    nodes: Arc<[Node]>,
    effects: Arc<[Effect]>,
    start: AliasTable,
}

impl Walk {
    /// A walk that has not begun.
    pub fn new(chain: &Chain, coding: &Coding, sampling: Sampling) -> Self {
        let (end, states) = (Node { first: 0, count: 0, arrival: coding.end }, chain.mdp.states.len());
        let (mut nodes, mut effects) = (vec![end; states + 1], Vec::new());
        let (mut slots, mut builder, mut law) =
            (Vec::with_capacity(chain.mdp.outcome_count()), Builder::default(), Vec::new());
        for state in chain.visited() {
            law.clear();
            for (choice, outcome, probability) in chain.steps(state) {
                let effect = Effect { reward: outcome.reward, row: coding.rows[choice] };
                if effects.last() != Some(&effect) {
                    effects.push(effect);
                }
                let node = if outcome.terminal { states as u32 } else { outcome.next };
                law.push((Edge { node, effect: effects.len() as u32 - 1 }, probability));
            }
            let arrival = coding.arrivals[state as usize];
            nodes[state as usize] = Node { first: slots.len() as u32, count: law.len() as u32, arrival };
            builder.append(&law, &mut slots);
        }
        let (start, memory) = match sampling {
            Sampling::Markov => (AliasTable::new(&chain.start), u32::MAX),
            Sampling::Iid => {
                let law = chain.stationary();
                (AliasTable::new(&chain.visited().map(|state| (state, law[state as usize])).collect::<Vec<_>>()), 0)
            }
        };
        Self { at: end, memory, slots: slots.into(), nodes: nodes.into(), effects: effects.into(), start }
    }

    /// Takes one step.
    #[inline(always)]
    pub fn step(&mut self, stream: &mut Stream) -> Sample {
        let from = if self.at.count == 0 { self.nodes[self.start.draw(stream) as usize] } else { self.at };
        let edge = alias::draw(&self.slots, from.first, from.count, stream);
        let (to, effect) = (self.nodes[edge.node as usize], self.effects[edge.effect as usize]);
        (self.at.first, self.at.count) = (to.first, to.count & self.memory);
        let terminal = to.count == 0;
        Sample { row: effect.row, next: to.arrival, target: effect.reward, terminal, ends_trace: terminal }
    }

    /// Where it stands.
    pub fn position(&self) -> u64 {
        if self.at.count == 0 { u64::MAX } else { self.at.first.into() }
    }

    /// Returns to what [`Self::position`] gave.
    pub fn move_to(&mut self, position: u64) -> Result<(), Fault> {
        let node = self.nodes.iter().find(|node| node.count > 0 && u64::from(node.first) == position);
        ensure_fit(node.is_some() || position == u64::MAX)?;
        (self.at.first, self.at.count) = node.map_or((0, 0), |node| (node.first, node.count));
        Ok(())
    }
}
