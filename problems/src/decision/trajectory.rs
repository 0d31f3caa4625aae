//! Where TD and Q-learning get their transitions.

use std::sync::Arc;

use fedsa_common::{Dice, Draws, Fault, Sample};

use crate::markov::Walk;
use crate::refusal::ensure_fit;

pub(crate) enum Trajectory {
    Walk(Walk),
    /// A log in the order in which it happened, over and over.
    Replay {
        samples: Arc<[Sample]>,
        position: usize,
    },
}

impl Trajectory {
    pub fn draws(&self) -> Draws {
        if matches!(self, Self::Walk(_)) { Draws::EverySample } else { Draws::Sometimes }
    }

    #[inline(always)]
    pub fn step(&mut self, dice: Dice) -> Sample {
        *match self {
            Self::Walk(walk) => walk.step(dice),
            Self::Replay { samples, position } => {
                // It has the less to do, and so can afford the jump.
                std::hint::cold_path();
                let sample = &samples[*position];
                *position = if *position + 1 == samples.len() { 0 } else { *position + 1 };
                sample
            }
        }
    }

    pub fn position(&self) -> u64 {
        match self {
            Self::Walk(walk) => walk.position(),
            Self::Replay { position, .. } => *position as u64,
        }
    }

    pub fn move_to(&mut self, saved: u64) -> Result<(), Fault> {
        match self {
            Self::Walk(walk) => walk.move_to(saved),
            Self::Replay { samples, position } => {
                ensure_fit(saved < samples.len() as u64).map(|()| *position = saved as usize)
            }
        }
    }
}
