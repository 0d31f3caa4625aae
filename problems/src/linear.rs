//! F(θ; x) = a\[x\]θ − b\[x\] along a chain written in the spec.

use std::sync::Arc;

use fedsa_common::simd::Kernel;
use fedsa_common::{Descent, Dice, Draws, Family, Fault, Matrix, Operator, Sample, Shape};
use fedsa_spec::{LinearChain, Sampling};
use fedsa_tables::Labels;

use crate::agreement::{Terms, or_one};
use crate::markov::{Chain, Coding, Mdp, Outcome, Walk};
use crate::refusal::{decode, encode, ensure_fit};

/// A chain with a matrix and a vector in each state.
#[derive(Debug)]
pub struct LinearProblem {
    pub chain: Chain,
    /// Each state's matrix.
    pub a: Vec<Matrix>,
    /// A row for each state.
    pub b: Matrix,
    pub sampling: Sampling,
}

impl LinearProblem {
    pub(crate) fn new(inline: &LinearChain, sampling: Sampling) -> Result<Self, Fault> {
        let mut mdp = Mdp::new("`transition`".into(), Labels::range(inline.transition.len()), Labels::range(1));
        for (state, row) in (0..).zip(&inline.transition) {
            let outcome = |(next, &probability)| Outcome { next, terminal: false, probability, reward: 0.0 };
            mdp.push_choice(state, 0, (0..).zip(row).map(outcome));
        }
        let matrix = |rows: &Vec<Vec<f64>>| Matrix::from_rows(&rows.concat(), inline.dim());
        let (a, b) = (inline.a.iter().map(matrix).collect(), matrix(&inline.b));
        Ok(Self { chain: Chain::uniform(mdp, &inline.start)?, a, b, sampling })
    }
}

/// Σ a_jl²/(G_j·G_l): squared, so that rotations stay stable.
fn size<'a>(rows: impl Iterator<Item = &'a [f64]>, scale: &[f64]) -> f64 {
    let row_size = |row: &[f64]| row.iter().zip(scale).map(|(a, scale)| a * a / scale).sum::<f64>();
    rows.zip(scale).map(|(row, scale)| row_size(row) / scale).sum()
}

/// The chains stand in the spec, so the coordinator needs no summary of them.
pub(crate) fn terms(chains: &[&LinearChain], weights: &[f64]) -> Terms {
    let dim = chains[0].dim();
    let mean = |of: &dyn Fn(&[Vec<f64>]) -> f64| -> f64 {
        let own = |chain: &LinearChain| chain.a.iter().map(|a| of(a)).sum::<f64>() / chain.a.len() as f64;
        chains.iter().zip(weights).map(|(chain, weight)| weight * own(chain)).sum()
    };
    let scale: Vec<f64> = (0..dim).map(|j| or_one(mean(&|a| a[j][j].abs()))).collect();
    let pull = |b: &Vec<f64>| b.iter().zip(&scale).map(|(b, scale)| b * b / scale).sum::<f64>().sqrt();
    let mut terms = Terms::new(Family::Linear, Shape::dense(dim));
    terms.geometry.magnitude = chains.iter().flat_map(|chain| &chain.b).map(pull).fold(0.0, f64::max);
    terms.geometry.mean_size = mean(&|a| size(a.iter().map(Vec::as_slice), &scale));
    Terms { scale, ..terms }
}

/// A linear problem that is ready to train.
#[derive(Clone, Debug)]
pub struct LinearTask {
    pub problem: Arc<LinearProblem>,
    pub(crate) largest_sample: f64,
    sizes: Arc<[f64]>,
    walk: Walk,
}

impl LinearTask {
    pub(crate) fn new(problem: LinearProblem, scale: &[f64]) -> Result<Self, Fault> {
        ensure_fit(scale.len() == problem.b.width())?;
        let states: Vec<u32> = problem.chain.mdp.all_states().collect();
        let walk = Walk::new(&problem.chain, &Coding { rows: &states, arrivals: &states, end: 0 }, problem.sampling)?;
        let squares = problem.a.iter().map(|a| a.padded().iter().map(|a| a * a).sum::<f64>());
        let largest_sample = squares.fold(0.0, f64::max) / (scale.iter().sum::<f64>() / scale.len() as f64);
        let sizes = problem.a.iter().map(|a| size(a.iter(), scale)).collect();
        Ok(Self { problem: Arc::new(problem), largest_sample, sizes, walk })
    }

    pub(crate) fn operator(&self) -> LinearOperator {
        LinearOperator { task: self.clone(), descent: Matrix::zeros(1, self.problem.b.width()) }
    }
}

pub(crate) struct LinearOperator {
    task: LinearTask,
    descent: Matrix,
}

impl Operator for LinearOperator {
    fn draws(&self) -> Draws {
        Draws::EverySample
    }

    #[inline(always)]
    fn sample(&mut self, dice: Dice, _: &[f64]) -> Sample {
        *self.task.walk.step(dice)
    }

    #[inline(always)]
    fn descent<K: Kernel>(&mut self, kernel: K, theta: &[f64], sample: &Sample, _: f64) -> Descent<'_> {
        let (problem, state) = (&*self.task.problem, sample.row as usize);
        let (a, b) = (problem.a[state].padded(), problem.b.row(state));
        for (j, (descent, b)) in self.descent.padded_mut().iter_mut().zip(b).enumerate() {
            *descent = b - kernel.dot(kernel.row(a, j), theta);
        }
        Descent::Row { error: 1.0, direction: self.descent.padded() }
    }

    #[inline(always)]
    fn size(&self, sample: &Sample) -> f64 {
        self.task.sizes[sample.row as usize]
    }

    #[inline(always)]
    fn add_jacobian<K: Kernel>(&self, _: K, _: &[f64], sample: &Sample, jacobian: &mut Matrix) {
        let a = self.task.problem.a[sample.row as usize].padded();
        jacobian.padded_mut().iter_mut().zip(a).for_each(|(sum, a)| *sum += a);
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        encode(&self.task.walk.position())
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        self.task.walk.move_to(decode(saved)?)
    }
}
