//! A live environment whose observations are points.
//!
//! The operators read features from rows, so each step's are written into a few rows that are used again: row 0 for
//! what is visited, then one for each action that may follow (one in all under TD), then the row of zeros.

use std::sync::Arc;

use fedsa_common::{Fault, Sample, SharedMatrix, Stream, below};

use super::stepper::Stepper;
use super::{Basis, Waves};
use crate::decision::steered::{Pilot, epsilon_greedy};
use crate::decision::{DecisionTask, Experience, FeatureRows, Menu};
use crate::refusal::{decode, encode, misfit};

/// The task whose rows a [`Continuous`] pilot fills.
pub(super) fn task(basis: &Basis, discount: f64, lambda: f64) -> DecisionTask {
    let (rows, width) = (basis.blocks() + 1, basis.shape().width);
    let (matrix, known, sizes) = (SharedMatrix::shared_zeros(rows + 1, width), vec![true; rows], vec![0.0; rows + 1]);
    let control = !basis.space.actions.is_empty();
    DecisionTask {
        discount,
        lambda,
        rows: rows as u32,
        features: Some(FeatureRows { matrix, known: known.into(), sizes: sizes.into() }),
        menu: control.then(|| Menu::new(std::iter::once(1..rows as u32), rows as u32)),
        // An operator needs a trajectory, though under a pilot it never moves.
        experience: Experience::Log(Arc::new([Sample::default()])),
        greedy: None,
        largest_sample: (width / basis.blocks()) as f64,
    }
}

#[derive(Clone)]
pub(super) struct Continuous {
    stepper: Stepper,
    /// Holds the features of the stepper's observation during an episode.
    waves: Waves,
    actions: usize,
    /// `None` under TD, which acts uniformly.
    pub epsilon: Option<f64>,
    scale: Arc<[f64]>,
    in_episode: bool,
}

impl Continuous {
    pub fn new(stepper: Stepper, basis: &Basis, actions: usize, epsilon: Option<f64>, scale: &[f64]) -> Self {
        Self { stepper, waves: Waves::new(basis), actions, epsilon, scale: scale.into(), in_episode: false }
    }
}

impl Pilot for Continuous {
    fn step(
        &mut self,
        stream: &mut Stream,
        theta: &[f64],
        features: Option<&mut FeatureRows>,
    ) -> Result<Sample, Fault> {
        let FeatureRows { matrix: rows, sizes, .. } = features.ok_or_else(misfit)?;
        let blocks = if self.epsilon.is_some() { self.actions } else { 1 };
        if !self.in_episode {
            self.stepper.reset(stream)?;
            self.waves.observe(&self.stepper.observation);
        }
        let action = match self.epsilon {
            Some(epsilon) => epsilon_greedy(stream, epsilon, self.actions, |action| self.waves.value(theta, action)),
            None => below(stream, self.actions),
        };
        let here = self.waves.features();
        rows.row_mut(0).fill(0.0);
        rows.row_mut(0)[action % blocks * here.len()..][..here.len()].copy_from_slice(here);
        Arc::make_mut(sizes)[0] = here.iter().zip(&*self.scale).map(|(x, scale)| x * x / scale).sum();

        let step = self.stepper.step(action)?;
        self.in_episode = !(step.terminated || step.truncated);
        if !step.terminated {
            let next = self.waves.observe(&self.stepper.observation);
            for block in 0..blocks {
                rows.row_mut(1 + block)[block * next.len()..][..next.len()].copy_from_slice(next);
            }
        }
        // The menu's arrivals are 0 and its end; TD's are the rows 1 and 2.
        let next = u32::from(self.epsilon.is_none()) + u32::from(step.terminated);
        Ok(Sample { row: 0, next, target: step.reward, terminal: step.terminated, ends_trace: !self.in_episode })
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.stepper.save()?.map_or(Ok(None), |stepper| encode(&(self.in_episode, stepper)))
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        let (in_episode, stepper): (bool, Vec<u8>) = decode(saved)?;
        self.stepper.restore(&stepper)?;
        self.in_episode = in_episode;
        self.waves.observe(&self.stepper.observation);
        Ok(())
    }
}
