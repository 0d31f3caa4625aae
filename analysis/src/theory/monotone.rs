//! μ of Assumption 3: the least eigenvalue of a Jacobian's symmetric part.

use fedsa_common::{keyed_stream, standard_normal};
use fedsa_problems::sparse::{Budget, Sparse, Unsolved, dot, norm};

use super::Known;
use super::jacobian::{Jacobians, Linearised};
use crate::dense::{Dense, add_scaled, largest, spectral};

/// An eigenvalue below this share of the largest is zero but for rounding.
const ROUNDING: f64 = 1e-14;
/// Lanczos's estimate is looked at after so many steps, and is taken once it has moved by less than `SETTLED`.
const REVIEWS: [usize; 9] = [20, 40, 70, 110, 170, 260, 400, 600, 900];
const SETTLED: f64 = 1e-3;

impl Linearised<'_> {
    /// μ of the mean operator.
    pub fn mean_modulus(&self, budget: &Budget) -> Known<f64> {
        self.modulus(0, self.weights, budget)
    }

    /// μ_i.
    pub fn own_modulus(&self, agent: usize, budget: &Budget) -> Known<f64> {
        self.modulus(agent, &[1.0], budget)
    }

    /// For a weighted sum of the agents from `first` on.
    fn modulus(&self, first: usize, weights: &[f64], budget: &Budget) -> Known<f64> {
        let agents = first..first + weights.len();
        Ok(match &self.jacobians {
            Jacobians::Dense(jacobians) => {
                let side = jacobians[0].rows();
                budget.spend(spectral(side))?;
                let mut sum = Dense::zeros(side, side);
                jacobians[agents].iter().zip(weights).for_each(|(part, weight)| sum.add_scaled(weight / 2.0, part));
                sum.add_scaled(1.0, &sum.transposed());
                least(&sum.eigenvalues()?)
            }
            Jacobians::Sparse(jacobians) => lanczos(&jacobians[agents], weights, budget)?,
        })
    }
}

fn least(rising: &[f64]) -> f64 {
    if rising[0].abs() > ROUNDING * largest(rising) { rising[0] } else { 0.0 }
}

/// Lanczos's method, which needs no orthogonalisation for an extreme eigenvalue alone.
fn lanczos(parts: &[Sparse], weights: &[f64], budget: &Budget) -> Result<f64, Unsolved> {
    let (side, work) = (parts[0].rows(), 2.0 * parts.iter().map(Sparse::work).sum::<f64>());
    budget.afford(work * REVIEWS[1] as f64)?;
    // The weakest direction is most often near the constant one.
    let mut stream = keyed_stream(0, &[]);
    let mut next: Vec<f64> = (0..side).map(|_| 1.0 + standard_normal(&mut stream)).collect();
    let (mut current, mut diagonal, mut beside) = (vec![0.0; side], Vec::new(), Vec::new());
    let mut estimate = f64::INFINITY;
    for review in REVIEWS {
        let mut is_exact = false;
        while diagonal.len() < review && !is_exact {
            budget.spend(work)?;
            let length = norm(&next);
            // `next` becomes the current vector, and the old one starts the new `next`.
            for (next, current) in next.iter_mut().zip(&mut current) {
                (*current, *next) = (*next / length, -length * *current);
            }
            for (part, weight) in parts.iter().zip(weights) {
                for row in 0..side {
                    next[row] += weight / 2.0 * part.dot(row, &current);
                    part.add_row_to(&mut next, weight / 2.0 * current[row], row);
                }
            }
            let along = dot(&next, &current);
            add_scaled(&mut next, -along, &current);
            diagonal.push(along);
            beside.push(length);
            is_exact = norm(&next) <= ROUNDING * largest(&diagonal);
        }
        let mut tridiagonal = Dense::zeros(diagonal.len(), diagonal.len());
        for (j, row) in tridiagonal.iter_mut().enumerate() {
            row[j.saturating_sub(1)] = beside[j];
            row[j] = diagonal[j];
        }
        budget.spend(spectral(diagonal.len()))?;
        let earlier = std::mem::replace(&mut estimate, least(&tridiagonal.eigenvalues()?));
        if is_exact || (earlier - estimate).abs() <= SETTLED * estimate.abs() {
            return Ok(estimate);
        }
    }
    Err(Unsolved::Stalled)
}
