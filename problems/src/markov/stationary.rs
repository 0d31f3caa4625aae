//! The share of time that a chain spends in each state.

use super::Chain;
use crate::sparse::{Budget, Solver, Sparse, Unsolved};

/// A visited state's share is at least this, so that its product with a probability is still a number.
const RAREST: f64 = 1e-250;

impl Chain {
    /// The stationary law, with the same bits on every machine. It is found once.
    pub fn stationary(&self, budget: &Budget) -> Result<&[f64], Unsolved> {
        if let Some(law) = self.law.get() {
            return Ok(law);
        }
        budget.spend(8.0 * self.mdp.outcome_count() as f64)?;
        let mut steps = self.restarting_steps();
        steps.merge_repeats(steps.rows());
        let leak = vec![0.0; steps.rows()];
        let occupancy = Solver::new(steps, leak).occupancy(budget)?;
        let total: f64 = occupancy.iter().zip(self.visited()).map(|(share, _)| share).sum();
        let mut law = vec![0.0; self.mdp.states.len()];
        self.visited().zip(occupancy).for_each(|(state, share)| law[state as usize] = (share / total).max(RAREST));
        Ok(self.law.get_or_init(|| law))
    }

    /// The transition matrix of the visited states, in order. If episodes end, a last row stands for the moment
    /// between two of them, which keeps the matrix sparse however many states they may start in.
    pub fn restarting_steps(&self) -> Sparse {
        let (mut place, mut restart) = (vec![0; self.mdp.states.len()], 0);
        for state in self.visited() {
            place[state as usize] = restart;
            restart += 1;
        }
        let (mut steps, mut ends) = (Sparse::with_capacity(self.mdp.outcome_count() + self.start.len()), false);
        for state in self.visited() {
            steps.push_row(self.steps(state).map(|(_, to, probability)| {
                ends |= to.terminal;
                (if to.terminal { restart } else { place[to.next as usize] }, probability)
            }));
        }
        if ends {
            steps.push_row(self.start.iter().map(|&(state, probability)| (place[state as usize], probability)));
        }
        steps
    }
}
