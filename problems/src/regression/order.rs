//! The order in which an agent visits its rows.

use fedsa_common::{Fault, Sample, Stream, keyed_stream, shuffle};
use fedsa_spec::Order;
use rand::Rng;

use super::RegressionTask;
use crate::refusal::{decode, encode, ensure_fit};

const PREFETCH_DISTANCE: usize = 3;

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

    #[inline(always)]
    pub fn step(&mut self, stream: &mut Stream) -> Sample {
        if self.position == 0 && self.task.order == Order::Shuffled {
            self.permute(stream.next_u64());
        }
        let (row, count) = (self.sequence[self.position], self.sequence.len());
        let ahead = if self.task.order == Order::RandomWalk {
            // Two bits: back, stay, stay or forward.
            let bits = stream.next_u64() >> 62;
            self.position + (bits & 1) as usize + (bits >> 1) as usize
        } else {
            self.position + 2
        };
        self.position = match ahead {
            0 => count - 1,
            _ if ahead > count => 0,
            _ => ahead - 1,
        };
        if self.task.order == Order::Shuffled {
            // A few steps ahead, since a lone agent has no neighbours' turns in which to wait.
            if let Some(&later) = self.sequence.get(self.position + PREFETCH_DISTANCE) {
                self.task.prefetch(later as usize);
            }
        }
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
