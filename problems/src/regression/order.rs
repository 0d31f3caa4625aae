//! The order in which an agent visits its rows.

use std::sync::Arc;

use fedsa_common::{Fault, Sample, Stream, keyed_stream, shuffle};
use fedsa_spec::Order;
use rand::Rng;

use super::RegressionTask;
use crate::refusal::{decode, encode, ensure_fit};

pub(super) struct RowOrder {
    order: Order,
    /// This pass's rows.
    sequence: Vec<u32>,
    position: usize,
    /// Picks this pass's permutation, so that a checkpoint need not hold the permutation itself.
    pass_key: u64,
    training: Arc<[u32]>,
    targets: Arc<[f64]>,
}

impl RowOrder {
    pub fn new(task: &RegressionTask) -> Self {
        let (sequence, training, targets) = (task.training.to_vec(), task.training.clone(), task.targets.clone());
        Self { order: task.order, sequence, position: 0, pass_key: 0, training, targets }
    }

    #[inline(always)]
    pub fn step(&mut self, stream: &mut Stream) -> Sample {
        if self.position == 0 && self.order == Order::Shuffled {
            self.permute(stream.next_u64());
        }
        let (row, count) = (self.sequence[self.position], self.sequence.len());
        let ahead = if self.order == Order::RandomWalk {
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
        Sample { row, target: self.targets[row as usize], ..Sample::default() }
    }

    #[cold]
    fn permute(&mut self, key: u64) {
        self.pass_key = key;
        self.sequence.copy_from_slice(&self.training);
        shuffle(&mut keyed_stream(key, &[]), &mut self.sequence, self.training.len());
    }

    pub fn save(&self) -> Result<Option<Vec<u8>>, Fault> {
        encode(&(self.position, self.pass_key))
    }

    pub fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        let (position, key): (usize, u64) = decode(saved)?;
        ensure_fit(position < self.sequence.len())?;
        self.position = position;
        if self.order == Order::Shuffled {
            self.permute(key);
        }
        Ok(())
    }
}
