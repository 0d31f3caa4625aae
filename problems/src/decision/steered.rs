//! TD and Q-learning on samples that cannot be drawn ahead: the usual operators, fed by a pilot who sees θ.

use fedsa_common::simd::Kernel;
use fedsa_common::{Descent, Dice, Draws, Fault, Matrix, Operator, Sample, Stream, below, uniform};

use super::{DecisionTask, FeatureQ, FeatureRows, FeatureTd, TableQ, TableTd};
use crate::OperatorUser;
use crate::refusal::{decode, encode};

/// Chooses and takes each step.
pub(crate) trait Pilot: Send {
    /// The next sample. `features` are those that the operator will read for it.
    fn step(&mut self, stream: &mut Stream, theta: &[f64], features: Option<&mut FeatureRows>)
    -> Result<Sample, Fault>;

    /// Its position, or `None` if user code holds state that cannot be saved.
    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault>;

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault>;
}

/// Any of `count` options with chance `epsilon`; otherwise the best, with ties broken at random.
pub(super) fn epsilon_greedy(stream: &mut Stream, epsilon: f64, count: usize, value: impl Fn(usize) -> f64) -> usize {
    if uniform(stream) < epsilon {
        return below(stream, count);
    }
    let (mut chosen, mut best, mut ties) = (0, f64::NEG_INFINITY, 0);
    for option in 0..count {
        let value = value(option);
        if value > best {
            (chosen, best, ties) = (option, value, 1);
        } else if value == best {
            ties += 1;
            chosen = if below(stream, ties) == 0 { option } else { chosen };
        }
    }
    chosen
}

/// Hands `user` one operator for each task and its pilot. The tasks must be at least one, and of one layout.
pub(crate) fn with_pilots<U: OperatorUser>(crew: Vec<(&DecisionTask, Box<dyn Pilot>)>, user: U) -> U::Output {
    fn steer<O>(
        crew: Vec<(&DecisionTask, Box<dyn Pilot>)>,
        features: fn(&mut O) -> Option<&mut FeatureRows>,
        operator: impl Fn(&DecisionTask) -> Option<O>,
    ) -> Vec<Steered<O>> {
        let operator = |task| operator(task).expect("tasks of one layout are of one kind");
        crew.into_iter()
            .map(|(task, pilot)| Steered { operator: operator(task), features, pilot, fault: None })
            .collect()
    }
    match (crew[0].0.menu.is_some(), crew[0].0.features.is_some()) {
        (false, false) => user.take(steer(crew, |_| None, |task| Some(TableTd::new(task)))),
        (true, false) => user.take(steer(crew, |_| None, |task| Some(TableQ::new(task, task.menu.as_ref()?)))),
        (false, true) => user.take(steer(
            crew,
            |td: &mut FeatureTd| Some(&mut td.features),
            |task| Some(FeatureTd::new(task, task.features.as_ref()?)),
        )),
        (true, true) => user.take(steer(
            crew,
            |q: &mut FeatureQ| Some(&mut q.features),
            |task| Some(FeatureQ::new(task, task.menu.as_ref()?, task.features.as_ref()?)),
        )),
    }
}

/// An operator whose own trajectory is never stepped.
struct Steered<O> {
    operator: O,
    features: fn(&mut O) -> Option<&mut FeatureRows>,
    pilot: Box<dyn Pilot>,
    fault: Option<Fault>,
}

impl<O: Operator> Operator for Steered<O> {
    const TABULAR: bool = O::TABULAR;

    fn draws(&self) -> Draws {
        Draws::OnDemand
    }

    fn sample(&mut self, dice: Dice, theta: &[f64]) -> Sample {
        if self.fault.is_none() {
            match self.pilot.step(dice.into_stream(), theta, (self.features)(&mut self.operator)) {
                Ok(sample) => return sample,
                Err(fault) => self.fault = Some(fault),
            }
        }
        // The round is lost, and only has to end.
        Sample::default()
    }

    #[inline(always)]
    fn descent<K: Kernel>(&mut self, kernel: K, theta: &[f64], sample: &Sample, score: f64) -> Descent<'_> {
        self.operator.descent(kernel, theta, sample, score)
    }

    #[inline(always)]
    fn size(&self, sample: &Sample) -> f64 {
        self.operator.size(sample)
    }

    #[inline(always)]
    fn add_jacobian<K: Kernel>(&self, kernel: K, theta: &[f64], sample: &Sample, jacobian: &mut Matrix) {
        self.operator.add_jacobian(kernel, theta, sample, jacobian);
    }

    fn take_fault(&mut self) -> Option<Fault> {
        self.fault.take()
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.pilot.save()?.zip(self.operator.save()?).map_or(Ok(None), |both| encode(&both))
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        let (position, trace): (Vec<u8>, Vec<u8>) = decode(saved)?;
        self.operator.restore(&trace)?;
        self.pilot.restore(&position)
    }
}

#[cfg(test)]
mod tests {
    use fedsa_common::keyed_stream;

    use super::*;

    #[test]
    fn ties_share_the_greedy_choices_and_every_option_is_explored() {
        let (mut stream, mut counts) = (keyed_stream(0, &[]), [0.0; 4]);
        for _ in 0..40_000 {
            counts[epsilon_greedy(&mut stream, 0.2, 4, |option| [1.0, 3.0, -2.0, 3.0][option])] += 1.0 / 40_000.0;
        }
        for (share, expected) in counts.into_iter().zip([0.05f64, 0.45, 0.05, 0.45]) {
            assert!((share - expected).abs() < 0.01, "{counts:?}");
        }
    }
}
