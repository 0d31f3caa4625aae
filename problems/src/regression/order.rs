//! The order in which an agent visits its rows.

use std::hint::cold_path;

use fedsa_common::{Dice, Draws, Fault, Sample, keyed_stream, shuffle};
use fedsa_spec::Order;

use super::RegressionTask;
use crate::refusal::{decode, encode, ensure_fit};

/// A few steps, since a lone agent has no neighbours' turns in which to wait.
const PREFETCH_DISTANCE: usize = 4;

pub(super) struct RowOrder {
    /// This pass's rows.
    sequence: Vec<u32>,
    position: usize,
    /// Picks this pass's permutation, so that a checkpoint need not hold the permutation itself.
    pass_key: u64,
    pub task: RegressionTask,
}

impl RowOrder {
    pub fn new(task: &RegressionTask) -> Self {
        Self { sequence: task.training.to_vec(), position: 0, pass_key: 0, task: task.clone() }
    }

    pub fn draws(&self) -> Draws {
        if self.task.order == Order::RandomWalk { Draws::EverySample } else { Draws::Sometimes }
    }

    #[inline(always)]
    pub fn step(&mut self, mut dice: Dice) -> Sample {
        let (position, count) = (self.position, self.sequence.len());
        let stride = if self.task.order == Order::RandomWalk {
            // Two bits: back, stay, stay or forward.
            let bits = (dice.roll() >> 62) as usize;
            ((bits & 1) + (bits >> 1)).wrapping_sub(1)
        } else {
            if position == 0 && self.task.order == Order::Shuffled {
                self.permute(dice.roll());
            }
            if let Some(&later) = self.sequence.get(position + PREFETCH_DISTANCE) {
                self.task.prefetch(later as usize);
            }
            1
        };
        self.position = position.wrapping_add(stride);
        if self.position >= count {
            cold_path();
            self.position = if stride == 1 { 0 } else { count - 1 };
        }
        let row = self.sequence[position];
        Sample { row, target: self.task.targets[row as usize], ..Sample::default() }
    }

    #[cold]
    fn permute(&mut self, key: u64) {
        self.pass_key = key;
        self.sequence.copy_from_slice(&self.task.training);
        shuffle(&mut keyed_stream(key, &[]), &mut self.sequence, self.task.training.len());
    }

    pub fn save(&self) -> Result<Option<Vec<u8>>, Fault> {
        encode(&(self.position, self.pass_key))
    }

    pub fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        let (position, key): (usize, u64) = decode(saved)?;
        ensure_fit(position < self.sequence.len())?;
        self.position = position;
        if self.task.order == Order::Shuffled {
            self.permute(key);
        }
        Ok(())
    }
}
