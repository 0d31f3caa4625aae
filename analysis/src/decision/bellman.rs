//! Bellman equations: value(row) = reward(row) + Σ step(row, arrival)·max value(rows on the arrival's menu).

use fedsa_problems::decision::Menu;
use fedsa_problems::sparse::{Budget, Solver, Sparse, Unsolved};

use crate::dense::largest;

/// Every row ends with this chance, so that at γ = 1 a policy that never ends has values that are huge, not undefined.
const VANISHING_DISCOUNT: f64 = 1e-24;
/// A value of more rewards than this comes from an episode that never ends.
const ENDLESS: f64 = 1e12;
/// An action takes over only if it gains this share of the largest value, which rounding cannot give.
const LEAST_GAIN: f64 = 1e-12;
const MOST_POLICIES: usize = 2000;
/// The most sweeps of value iteration between two evaluations of a policy.
const MOST_SWEEPS: usize = 60;

/// One equation for each row.
pub struct Bellman {
    /// Discounted probabilities.
    pub steps: Sparse,
    pub rewards: Vec<f64>,
    /// What each row of `steps` lacks to sum to 1.
    pub leak: Vec<f64>,
}

/// The solver for a chain's steps, whether or not it can end.
pub fn solver(steps: Sparse, leak: impl Iterator<Item = f64>) -> Solver {
    Solver::new(steps, leak.map(|leak| leak + VANISHING_DISCOUNT).collect())
}

/// The size past which a value is endless.
pub fn endless(rewards: &[f64]) -> f64 {
    ENDLESS * largest(rewards)
}

impl Bellman {
    /// A row's value, given the value of each arrival.
    #[inline]
    pub fn value(&self, row: u32, arrivals: &[f64]) -> f64 {
        self.rewards[row as usize] + self.steps.dot(row as usize, arrivals)
    }

    /// Each arrival's value under the best policy, by policy iteration.
    pub fn optimum(&self, menu: &Menu, budget: &Budget) -> Result<Vec<f64>, Unsolved> {
        let mut policy: Vec<u32> = (0..=menu.end()).map(|arrival| menu.best(arrival, |_| 0.0).0).collect();
        let (mut values, endless) = (vec![0.0; policy.len()], endless(&self.rewards));
        for round in 0..MOST_POLICIES {
            let scale = values.iter().map(|value| f64::abs(*value)).filter(|&size| size <= endless).fold(0.0, f64::max);
            // A sweep is far cheaper than an evaluation, and carries good news a long way across a maze.
            for sweep in 0..MOST_SWEEPS.min(1 + round * round) {
                budget.spend(self.steps.work())?;
                let changed = self.improve(menu, &mut policy, &mut values, scale, (round + sweep) % 2 == 1);
                match (changed, sweep) {
                    (false, 0) if round > 0 => return Ok(values),
                    (false, _) => break,
                    (true, _) => {}
                }
            }
            self.evaluate(&policy, &mut values, budget)?;
        }
        Err(Unsolved::Stalled)
    }

    /// One sweep of value iteration, in place. A tie changes nothing, so a policy that ends never turns into a loop.
    fn improve(&self, menu: &Menu, policy: &mut [u32], values: &mut [f64], scale: f64, backwards: bool) -> bool {
        let mut changed = false;
        for position in 0..policy.len() {
            let (arrival, mut kept) = (if backwards { policy.len() - 1 - position } else { position }, 0.0);
            let (row, best) = menu.best(arrival as u32, |row| {
                let value = self.value(row, values);
                kept = if row == policy[arrival] { value } else { kept };
                value
            });
            if best - kept > LEAST_GAIN * scale.max(best.abs()) {
                (policy[arrival], kept, changed) = (row, best, true);
            }
            values[arrival] = kept;
        }
        changed
    }

    fn evaluate(&self, policy: &[u32], values: &mut [f64], budget: &Budget) -> Result<(), Unsolved> {
        let rows = || policy.iter().map(|&row| row as usize);
        let mut steps = Sparse::with_capacity(rows().map(|row| self.steps.row(row).len()).sum());
        rows().for_each(|row| steps.push_row(self.steps.row(row)));
        let rewards: Vec<f64> = rows().map(|row| self.rewards[row]).collect();
        solver(steps, rows().map(|row| self.leak[row])).expected_totals(&rewards, values, budget)
    }
}
