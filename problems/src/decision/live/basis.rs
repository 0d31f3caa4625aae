//! The Fourier basis of Konidaris, Osentoski and Thomas: cos(π·cᵀx) for whole vectors c, with x scaled into [0, 1].

use std::f64::consts::PI;

use fedsa_common::{Family, Fault, Shape};
use fedsa_spec::{AgentSpec, Features, Problem, limits};
use serde::{Deserialize, Serialize};

use super::stepper::LARGEST_REWARD;
use crate::agreement::Terms;

/// The full basis grows exponentially with the axes. Past this size, fewer axes are combined in one feature.
const MOST_COMBINED: usize = 4096;
const MOST_AXES: usize = 1024;
/// The most numbers in the feature rows of one step.
const MOST_NUMBERS: usize = 100_000_000;
/// Environments write "no bound" as infinity or as the largest single-precision number.
const WIDEST_BOUND: f64 = 1e30;

/// What an agent tells of an environment whose observations are points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoxSummary {
    /// `[low, high]`, or `None` for an axis that lacks a bound.
    pub axes: Vec<Option<[f64; 2]>>,
    /// Empty under TD.
    pub actions: Vec<String>,
}

impl BoxSummary {
    pub(super) fn new(bounds: &[[f64; 2]], actions: Vec<String>) -> Self {
        let bounded = |bounds: &[f64; 2]| bounds.iter().all(|bound| bound.abs() < WIDEST_BOUND).then_some(*bounds);
        Self { axes: bounds.iter().map(bounded).collect(), actions }
    }
}

/// The features that all agents use. θ holds the weights of each action in turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    /// With bounds that hold every agent's.
    pub space: BoxSummary,
    /// The highest frequency along an axis.
    pub order: u32,
}

impl Basis {
    /// The basis and scales for agents with these summaries.
    pub(crate) fn agree(
        problem: &Problem,
        agents: &[AgentSpec],
        summaries: &[&BoxSummary],
    ) -> Result<(Self, Terms), Fault> {
        let mut space = summaries[0].clone();
        for (agent, summary) in agents.iter().zip(summaries) {
            if summary.axes.len() != space.axes.len() || summary.actions != space.actions {
                return Err(Fault::bad_input(format!(
                    "the environments of agents {} and {} differ in their actions or in the length of an observation; \
                     all agents share one θ, so give them the same",
                    agents[0].name, agent.name
                )));
            }
            for (all, own) in space.axes.iter_mut().zip(&summary.axes) {
                *all = all.zip(*own).map(|(all, own)| [all[0].min(own[0]), all[1].max(own[1])]);
            }
        }
        let order = match agents[0].settings.features {
            Features::Fourier { order } => order,
            _ if space.axes.len() <= 3 => 7,
            _ => 3,
        };
        let basis = Self { space, order };
        if !basis.is_sound() {
            return Err(Fault::bad_input(format!(
                "an observation of {} numbers with {} actions does not fit a Fourier basis of order {order}; it takes \
                 1 to {MOST_AXES} numbers, so reduce them in a wrapper or lower `features.fourier`",
                basis.space.axes.len(),
                basis.blocks()
            )));
        }
        let terms = basis.terms(problem, agents);
        Ok((basis, terms))
    }

    fn terms(&self, problem: &Problem, agents: &[AgentSpec]) -> Terms {
        let family = if self.space.actions.is_empty() { Family::Td } else { Family::QLearning };
        let mut terms = Terms::new(family, self.shape());
        terms.set_horizon(problem, agents);
        terms.geometry.magnitude = LARGEST_REWARD;
        // Dividing each step by ‖c‖ learns the broad shape before the ripples.
        let lengths = Waves::new(self).lengths();
        terms.geometry.mean_size = lengths.iter().map(|length| 0.5 / length).sum::<f64>() + 0.5;
        terms.scale = lengths.repeat(self.blocks());
        terms
    }

    /// How many sets of weights θ holds.
    pub fn blocks(&self) -> usize {
        self.space.actions.len().max(1)
    }

    /// How many axes one feature may combine, and the features that there then are for each action.
    fn size(&self) -> (usize, usize) {
        let (axes, order) = (self.space.axes.len(), self.order as usize);
        let (mut combined, mut total, mut latest) = (0, 1, 1usize);
        while combined < axes {
            latest = latest.saturating_mul(axes - combined).saturating_mul(order) / (combined + 1);
            if combined > 0 && latest.saturating_add(total) > MOST_COMBINED {
                break;
            }
            (combined, total) = (combined + 1, latest.saturating_add(total));
        }
        (combined, total)
    }

    /// One row with every action's features.
    pub fn shape(&self) -> Shape {
        Shape::dense(self.size().1.saturating_mul(self.blocks()))
    }

    /// Whether a basis from another process or from a file is within the limits.
    pub fn is_sound(&self) -> bool {
        (1..=MOST_AXES).contains(&self.space.axes.len())
            && (1..=limits::FOURIER_ORDER).contains(&self.order)
            && self.shape().width.saturating_mul(self.blocks() + 2) <= MOST_NUMBERS
    }

    /// What users should know of it.
    pub(crate) fn note(&self) -> String {
        let (order, axes, (combined, features)) = (self.order, self.space.axes.len(), self.size());
        format!("Fourier basis of order {order}: {features} features, each of at most {combined} of the {axes} axes.")
    }

    /// `cos(2x0+1x1)` and so on, after `ACTION/` under Q-learning.
    pub fn names(&self) -> Vec<String> {
        let mut sums = vec![String::new()];
        for wave in &Waves::new(self).waves {
            let earlier = &sums[wave.parent];
            sums.push(format!(
                "{earlier}{}{}x{}",
                if earlier.is_empty() { "" } else { "+" },
                wave.frequency,
                wave.axis
            ));
        }
        let names = sums.iter().map(|sum| if sum.is_empty() { "constant".into() } else { format!("cos({sum})") });
        if self.space.actions.is_empty() {
            return names.collect();
        }
        self.space.actions.iter().flat_map(|action| names.clone().map(move |name| format!("{action}/{name}"))).collect()
    }
}

/// An earlier feature's frequencies, and one more on a later axis.
#[derive(Clone, Copy)]
struct Wave {
    parent: usize,
    axis: usize,
    frequency: usize,
}

/// Computes a basis's features. Each is one complex product away from an earlier one, so few cosines are taken.
#[derive(Clone)]
pub struct Waves {
    axes: Vec<Option<[f64; 2]>>,
    order: usize,
    /// All features but the first, which is constant.
    waves: Vec<Wave>,
    /// The sine and cosine of π·c·x for each axis and each c from 1 to the order.
    turns: Vec<(f64, f64)>,
    sines: Vec<f64>,
    cosines: Vec<f64>,
}

impl Waves {
    /// For a sound basis.
    pub fn new(basis: &Basis) -> Self {
        let (axes, order, count) = (basis.space.axes.clone(), basis.order as usize, basis.size().1);
        let (mut waves, mut parent) = (Vec::<Wave>::new(), 0);
        while waves.len() + 1 < count {
            let first_axis = if parent == 0 { 0 } else { waves[parent - 1].axis + 1 };
            for axis in first_axis..axes.len() {
                waves.extend((1..=order).map(|frequency| Wave { parent, axis, frequency }));
            }
            parent += 1;
        }
        let turns = vec![(0.0, 0.0); axes.len() * order];
        Self { axes, order, waves, turns, sines: vec![0.0; count], cosines: vec![1.0; count] }
    }

    /// ‖c‖ for each feature, and 1 for the constant.
    fn lengths(&self) -> Vec<f64> {
        let mut squares = vec![0];
        self.waves.iter().for_each(|wave| squares.push(squares[wave.parent] + wave.frequency * wave.frequency));
        squares.into_iter().map(|square| (square.max(1) as f64).sqrt()).collect()
    }

    /// Computes the features of an observation. One outside the bounds counts as on them.
    pub fn observe(&mut self, observation: &[f64]) -> &[f64] {
        for ((bounds, &x), turns) in self.axes.iter().zip(observation).zip(self.turns.chunks_exact_mut(self.order)) {
            let scaled = match *bounds {
                Some([low, high]) if high > low => ((x - low) / (high - low)).clamp(0.0, 1.0),
                Some(_) => 0.0,
                None => 0.5 + 0.5 * x / (1.0 + x.abs()),
            };
            (1..).zip(turns).for_each(|(frequency, turn)| *turn = libm::sincos(PI * f64::from(frequency) * scaled));
        }
        for (feature, wave) in (1..).zip(&self.waves) {
            let (sine, cosine) = self.turns[wave.axis * self.order + wave.frequency - 1];
            self.cosines[feature] = self.cosines[wave.parent] * cosine - self.sines[wave.parent] * sine;
            self.sines[feature] = self.sines[wave.parent] * cosine + self.cosines[wave.parent] * sine;
        }
        &self.cosines
    }

    /// The features last computed.
    pub fn features(&self) -> &[f64] {
        &self.cosines
    }

    /// The value of the last observation under one block of θ.
    pub fn value(&self, theta: &[f64], block: usize) -> f64 {
        self.cosines.iter().zip(&theta[block * self.cosines.len()..]).map(|(x, weight)| x * weight).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn basis(bounds: &[[f64; 2]], order: u32) -> Basis {
        Basis { space: BoxSummary::new(bounds, Vec::new()), order }
    }

    #[test]
    fn each_feature_is_the_cosine_that_its_name_says() {
        let basis = basis(&[[-1.0, 3.0], [0.0, f64::INFINITY], [0.0, 1.0]], 2);
        let features = Waves::new(&basis).observe(&[0.2, 3.0, 7.0]).to_vec();
        let (names, x) = (basis.names(), [0.3, 0.875, 1.0]);
        assert_eq!((names.len(), features.len(), features[0]), (27, 27, 1.0));
        for (name, feature) in names.iter().zip(features).skip(1) {
            let terms = name[4..name.len() - 1].split('+').filter_map(|term| term.split_once('x'));
            let sum: f64 = terms.map(|(c, axis)| c.parse::<f64>().unwrap() * x[axis.parse::<usize>().unwrap()]).sum();
            assert!((feature - (PI * sum).cos()).abs() < 1e-14, "{name}");
        }
    }

    #[test]
    fn many_axes_are_combined_a_few_at_a_time() {
        for (axes, size) in [(6, (6, 4096)), (8, (3, 1 + 24 + 252 + 1512)), (128, (1, 385))] {
            let basis = basis(&vec![[0.0, 1.0]; axes], 3);
            assert_eq!((basis.size(), basis.names().len()), (size, size.1));
        }
    }
}
