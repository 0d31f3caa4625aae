//! Calling an environment, and checking what it gives back.

use fedsa_common::{Fault, Stream, below};

use super::{Environment, Transition};
use crate::custom::{Shared, lock};
use crate::refusal::{decode, encode, ensure_fit, refusal};

/// Nothing tells a live environment's rewards in advance, so divergence is judged against this limit on them.
pub(super) const LARGEST_REWARD: f64 = (1u64 << 30) as f64;

#[derive(Clone)]
pub(super) struct Stepper {
    environment: Shared<dyn Environment>,
    seeded: bool,
    /// The latest one.
    pub observation: Vec<f64>,
}

impl Stepper {
    pub fn new(environment: Shared<dyn Environment>, axes: usize) -> Self {
        Self { environment, seeded: false, observation: vec![0.0; axes] }
    }

    pub fn reset(&mut self, stream: &mut Stream) -> Result<(), Fault> {
        // Many environments take only seeds that fit a signed 32-bit number.
        let seed = (!std::mem::replace(&mut self.seeded, true)).then(|| below(stream, 1 << 31) as u64);
        lock(&self.environment).reset(seed, &mut self.observation)?;
        self.check_observation()
    }

    pub fn step(&mut self, action: usize) -> Result<Transition, Fault> {
        let transition = lock(&self.environment).step(action, &mut self.observation)?;
        if !(-LARGEST_REWARD..=LARGEST_REWARD).contains(&transition.reward) {
            return Err(refusal(|quote| {
                let reward = quote.cell(transition.reward);
                format!("its environment gave the reward {reward}; keep rewards between -2^30 and 2^30")
            }));
        }
        // What follows the end of an episode is never looked at.
        if transition.terminated { Ok(transition) } else { self.check_observation().map(|()| transition) }
    }

    fn check_observation(&self) -> Result<(), Fault> {
        match self.observation.iter().position(|value| !value.is_finite()) {
            Some(axis) => Err(Fault::bad_input(format!(
                "its environment gave an observation whose number {axis} is not finite; give ordinary numbers"
            ))),
            None => Ok(()),
        }
    }

    pub fn save(&self) -> Result<Option<Vec<u8>>, Fault> {
        lock(&self.environment).save()?.map_or(Ok(None), |own| encode(&(self.seeded, &self.observation, own)))
    }

    pub fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        let (seeded, observation, own): (bool, Vec<f64>, Vec<u8>) = decode(saved)?;
        ensure_fit(observation.len() == self.observation.len())?;
        (self.seeded, self.observation) = (seeded, observation);
        lock(&self.environment).restore(&own)
    }
}
