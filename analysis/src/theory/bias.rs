//! Where Algorithm 1 settles under a constant step.
//!
//! From θ* − e, an agent's H steps move θ by −(α·S·F(θ*) − α·S·A·e), with S = Σ_{t<H} (I − αA)^t. At the limit these
//! moves average to zero.

use fedsa_problems::sparse::{Budget, Patience, Sparse, bicgstab};

use super::jacobian::{Jacobians, Linearised};
use super::{Known, Missing};
use crate::dense::{Dense, add_scaled, cubic, largest};
use crate::mean::{Sum, weighted_sum};
use crate::{Pooled, Root};

/// A round's matrix is squared this often to see whether it grows.
const SQUARINGS: usize = 40;
/// Growth that no passing transient explains.
const UNBOUNDED: f64 = 1e30;
/// About the fewest products that the sparse solution needs.
const USUAL_PRODUCTS: f64 = 40.0;

/// The θ at which Algorithm 1 settles with the step `alpha`: exact for a linear operator without noise or with
/// independent samples, and to first order about θ* for any other.
pub fn local_sa_limit(
    pooled: &Pooled,
    root: &Root,
    alpha: f64,
    local_steps: u32,
    budget: Option<u64>,
) -> Known<Vec<f64>> {
    let budget = Budget::new(budget);
    Linearised::new(pooled, root, &budget)?.limit(alpha, local_steps, &budget)
}

fn unstable() -> Missing {
    Missing::because("Algorithm 1 diverges under this step")
}

/// α·S·A and α·S·F(θ*) for some number of steps.
#[derive(Clone)]
struct Steps {
    slope: Dense,
    shift: Vec<f64>,
}

impl Sum for Steps {
    fn parts(&mut self) -> impl Iterator<Item = &mut [f64]> {
        [self.slope.values_mut(), &mut self.shift].into_iter()
    }
}

impl Steps {
    /// These steps and then `later`. The identity is never added in, which would round away rarely visited rows.
    fn then(&self, later: &Self) -> Self {
        let mut both = Self { slope: later.slope.times(&self.slope), shift: later.slope.apply(&self.shift) };
        for (index, part) in both.parts().enumerate() {
            let [first, second] =
                [self, later].map(|steps| if index == 0 { steps.slope.values() } else { &steps.shift });
            part.iter_mut().zip(first.iter().zip(second)).for_each(|(product, (a, b))| *product = a + b - *product);
        }
        both
    }

    fn repeated(self, times: u32) -> Self {
        (0..times.ilog2()).rev().fold(self.clone(), |so_far, bit| {
            let doubled = so_far.then(&so_far);
            if times >> bit & 1 == 1 { doubled.then(&self) } else { doubled }
        })
    }
}

impl Linearised<'_> {
    pub fn limit(&self, alpha: f64, local_steps: u32, budget: &Budget) -> Known<Vec<f64>> {
        let offset = match &self.jacobians {
            Jacobians::Dense(jacobians) => self.dense_offset(jacobians, alpha, local_steps, budget)?,
            Jacobians::Sparse(jacobians) => self.sparse_offset(jacobians, alpha, local_steps, budget)?,
        };
        let never = || Missing::because("Algorithm 1 never settles under this step");
        largest(&offset).is_finite().then(|| self.root_less(&offset)).ok_or_else(never)
    }

    fn dense_offset(&self, jacobians: &[Dense], alpha: f64, local_steps: u32, budget: &Budget) -> Known<Vec<f64>> {
        let products = jacobians.len() * (local_steps.ilog2() + local_steps.count_ones()) as usize + SQUARINGS;
        budget.spend(products as f64 * cubic(jacobians[0].rows()))?;
        let round = weighted_sum(self.weights, &|agent| {
            let mut step = Steps { slope: jacobians[agent].clone(), shift: self.values[agent].clone() };
            step.parts().flatten().for_each(|value| *value *= alpha);
            Ok(step.repeated(local_steps))
        })?;
        let mut power = round.slope.clone();
        power.scale(-1.0);
        power.add_to_diagonal(1.0);
        for _ in 0..SQUARINGS {
            match largest(power.values()) * power.rows() as f64 {
                ..1.0 => break,
                ..UNBOUNDED => power = power.times(&power),
                _ => return Err(unstable()),
            }
        }
        Ok(round.slope.factor().solve(&round.shift))
    }

    /// For a table without traces, whose steps are contractions as long as none overshoots.
    fn sparse_offset(&self, jacobians: &[Sparse], alpha: f64, local_steps: u32, budget: &Budget) -> Known<Vec<f64>> {
        let (side, steps) = (jacobians[0].rows(), f64::from(local_steps));
        budget.afford(USUAL_PRODUCTS * steps * jacobians.iter().map(Sparse::work).sum::<f64>())?;
        let mut rates = vec![0.0; side];
        for (jacobian, weight) in jacobians.iter().zip(self.weights) {
            for (row, rate) in rates.iter_mut().enumerate() {
                let own = alpha * jacobian.row(row).find(|entry| entry.0 as usize == row).map_or(0.0, |entry| entry.1);
                if own > 1.0 {
                    return Err(Missing::because("this step overshoots, and Algorithm 1 may diverge"));
                }
                *rate += weight * (steps * own).min(1.0);
            }
        }
        // Σ w·α·S·pull, with each row in units of its own rate.
        let round = |pull: &(dyn Fn(usize) -> Vec<f64> + Sync), result: &mut [f64]| {
            let moved = weighted_sum(self.weights, &|agent| {
                let (jacobian, pull, mut moved) = (&jacobians[agent], pull(agent), vec![0.0; side]);
                budget.spend(steps * jacobian.work())?;
                for _ in 0..local_steps {
                    let step: Vec<f64> = (0..side).map(|row| pull[row] - jacobian.dot(row, &moved)).collect();
                    add_scaled(&mut moved, alpha, &step);
                }
                Ok(moved)
            })?;
            result.iter_mut().zip(moved.iter().zip(&rates)).for_each(|(result, (moved, rate))| *result = moved / rate);
            Ok(())
        };
        let (mut shift, mut offset) = (vec![0.0; side], vec![0.0; side]);
        round(&|agent| self.values[agent].clone(), &mut shift)?;
        let mut times = |e: &[f64], product: &mut [f64]| {
            round(&|agent| (0..side).map(|row| jacobians[agent].dot(row, e)).collect(), product)
        };
        bicgstab(&mut times, &shift, &mut offset, Patience::Count(2000))?;
        Ok(offset)
    }
}
