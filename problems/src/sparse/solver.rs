//! Choosing between iteration, which suits chains that mix or end quickly, and elimination, which suits the rest:
//! a chain mixes slowly because it has narrow passages, and those keep its factors sparse.

use std::sync::OnceLock;

use super::elimination::Factors;
use super::{Budget, Patience, Sparse, Unsolved, bicgstab, norm};

/// Up to this many states, elimination costs next to nothing.
const FEW_STATES: usize = 200;
/// With no more steps than this from each state, a chain is thin: a grid, say, rather than a tangle.
const THIN: usize = 6;
const STRETCHES: usize = 4;
/// About what elimination costs on a large grid.
const BEFORE_ELIMINATION: Patience = Patience::Forecast(200);
const LAST_RESORT: Patience = Patience::Count(20_000);
/// Totals of more steps than this drown the others in an iteration's rounding.
const LONGEST_ITERATED: f64 = 1e6;
/// The most sweeps that mend the small entries of an iterated law, and the relative change at which they stop.
const POLISH: (usize, f64) = (30, 1e-10);

/// The matrix I − P of a chain that may end.
#[derive(Debug)]
pub struct Solver {
    /// P without its diagonal.
    flows: Sparse,
    leak: Vec<f64>,
    /// 1 − P's diagonal, as a sum, which stays accurate where it is tiny.
    outflow: Vec<f64>,
    factors: OnceLock<Result<Factors, Unsolved>>,
}

/// Which of the two systems is meant: (I − P)·x = b, or its transpose.
struct Side<'a> {
    flows: &'a Sparse,
    solve: fn(&Factors, &mut [f64]),
}

impl Solver {
    /// `leak` is each state's chance of ending: what its row of `steps` lacks to sum to 1.
    pub fn new(mut steps: Sparse, leak: Vec<f64>) -> Self {
        let outflow = steps.clear_diagonal().iter().zip(&leak).map(|(onward, leak)| onward + leak).collect();
        Self { flows: steps, leak, outflow, factors: OnceLock::new() }
    }

    /// Solves x = `rewards` + P·x, starting from the guess in `x`. From every state the chain must be able to end.
    pub fn expected_totals(&self, rewards: &[f64], x: &mut [f64], budget: &Budget) -> Result<(), Unsolved> {
        let side = Side { flows: &self.flows, solve: Factors::solve };
        if self.iterate(&side, rewards, x, budget)? && norm(x) <= LONGEST_ITERATED * norm(rewards) {
            return Ok(());
        }
        let factors = self.factors(budget)?;
        x.copy_from_slice(rewards);
        budget.spend(factors.work())?;
        factors.solve(x);
        if factors.is_exact { Ok(()) } else { self.iterate_with(factors, &side, rewards, x, budget) }
    }

    /// A multiple of the stationary law of an irreducible chain that never ends.
    pub fn occupancy(&self, budget: &Budget) -> Result<Vec<f64>, Unsolved> {
        let (inflows, states) = (self.flows.transposed(), self.leak.len());
        let side = Side { flows: &inflows, solve: Factors::solve_transposed };
        let (nothing, mut law) = (vec![0.0; states], vec![1.0; states]);
        if self.iterate(&side, &nothing, &mut law, budget)? && self.polish(&inflows, &mut law, budget)? {
            return Ok(law);
        }
        let factors = self.factors(budget)?;
        if factors.is_exact {
            return Ok(factors.occupancy());
        }
        law.fill(1.0);
        self.iterate_with(factors, &side, &nothing, &mut law, budget)?;
        self.polish(&inflows, &mut law, budget)?;
        Ok(law)
    }

    fn factors(&self, budget: &Budget) -> Result<&Factors, Unsolved> {
        let factors = self.factors.get_or_init(|| Factors::new(&self.flows, &self.leak, &self.outflow, budget));
        factors.as_ref().map_err(|&why| why)
    }

    /// One Gauss–Seidel sweep, in place.
    fn sweep(&self, flows: &Sparse, right: Option<&[f64]>, x: &mut [f64], budget: &Budget) -> Result<(), Unsolved> {
        let states = x.len();
        if flows.entries() > THIN * states {
            budget.spend(flows.work())?;
            (0..states).for_each(|i| self.relax(flows, right, x, i));
            return Ok(());
        }
        // On a thin chain a state waits for its neighbour's result, so several stretches advance side by side. And news
        // travels only with the sweep, so it comes back too.
        budget.spend(2.0 * flows.work())?;
        let stretch = states.div_ceil(STRETCHES);
        for offset in (0..stretch).chain((0..stretch).rev()) {
            (offset..states).step_by(stretch).for_each(|i| self.relax(flows, right, x, i));
        }
        Ok(())
    }

    /// Balances one state's equation. The reciprocal does not wait for the sum, as a quotient would.
    #[inline(always)]
    fn relax(&self, flows: &Sparse, right: Option<&[f64]>, x: &mut [f64], i: usize) {
        x[i] = (right.map_or(0.0, |right| right[i]) + flows.dot(i, x)) * (1.0 / self.outflow[i]);
    }

    /// Seeks the fixed point of a sweep, which converges sooner than plain products do. False if elimination is the
    /// better way.
    fn iterate(&self, side: &Side, right: &[f64], x: &mut [f64], budget: &Budget) -> Result<bool, Unsolved> {
        if x.len() <= FEW_STATES || self.flows.entries() <= x.len() + 1 || self.factors.get().is_some() {
            return Ok(false);
        }
        let mut swept = vec![0.0; x.len()];
        self.sweep(side.flows, Some(right), &mut swept, budget)?;
        let mut times = |vector: &[f64], product: &mut [f64]| {
            product.copy_from_slice(vector);
            self.sweep(side.flows, None, product, budget)?;
            product.iter_mut().zip(vector).for_each(|(product, vector)| *product = vector - *product);
            Ok(())
        };
        match bicgstab(&mut times, &swept, x, BEFORE_ELIMINATION) {
            Err(Unsolved::Stalled) => Ok(false),
            result => result.map(|()| true),
        }
    }

    /// Iterates with incomplete factors as the preconditioner.
    fn iterate_with(
        &self,
        factors: &Factors,
        side: &Side,
        right: &[f64],
        x: &mut [f64],
        budget: &Budget,
    ) -> Result<(), Unsolved> {
        let mut right = right.to_vec();
        (side.solve)(factors, &mut right);
        let mut times = |vector: &[f64], product: &mut [f64]| {
            budget.spend(side.flows.work() + factors.work())?;
            (0..vector.len()).for_each(|i| product[i] = self.outflow[i] * vector[i] - side.flows.dot(i, vector));
            (side.solve)(factors, product);
            Ok(())
        };
        bicgstab(&mut times, &right, x, LAST_RESORT)
    }

    /// Iteration leaves an error that is small only beside the largest entries. Sweeps of positive numbers mend the
    /// others; true if every entry then balances its own inflow.
    fn polish(&self, inflows: &Sparse, law: &mut [f64], budget: &Budget) -> Result<bool, Unsolved> {
        law.iter_mut().for_each(|share| *share = share.abs());
        for _ in 0..POLISH.0 {
            let before = law.to_vec();
            self.sweep(inflows, None, law, budget)?;
            if law.iter().zip(before).all(|(now, before)| (now - before).abs() < POLISH.1 * now) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use fedsa_common::{below, keyed_stream};

    use super::*;

    /// A chain whose states move to the listed ones with the listed weights, and end with the chance `leak`.
    fn chain(states: usize, leak: f64, mut moves: impl FnMut(usize) -> Vec<(usize, f64)>) -> (Sparse, Solver) {
        let mut steps = Sparse::with_capacity(0);
        for moves in (0..states).map(&mut moves) {
            let total: f64 = moves.iter().map(|step| step.1).sum();
            steps.push_row(moves.iter().map(|&(next, weight)| (next as u32, (1.0 - leak) * weight / total)));
        }
        (steps.clone(), Solver::new(steps, vec![leak; states]))
    }

    fn shapes(leak: f64) -> Vec<(&'static str, (Sparse, Solver))> {
        let mut stream = keyed_stream(0, &[]);
        let grid = |s: usize| {
            let (x, y) = (s % 40, s / 40);
            let at = |x: usize, y: usize| x.min(39) + 40 * y.min(39);
            vec![(at(x + 1, y), 3.0), (at(x.max(1) - 1, y), 1.0), (at(x, y + 1), 1.0), (at(x, y.max(1) - 1), 2.0)]
        };
        let mut random =
            |s: usize, n| vec![((s + 1) % n, 1.0), (below(&mut stream, n), 2.0), (below(&mut stream, n), 1.0)];
        let mixed = chain(2000, leak, |s| random(s, 2000));
        // Too tangled to eliminate exactly, and with a tail too long to iterate along.
        let comet = chain(9000, leak, |s| match s {
            0..5999 => random(s, 6000),
            _ => vec![((s + 1) % 9000, 1.0), (s - 1, 1.0)],
        });
        let ring = chain(3000, leak, |s| vec![((s + 1) % 3000, 1.0 + (s % 3) as f64), ((s + 2999) % 3000, 2.0)]);
        let few = chain(3, leak, |s| vec![((s + 1) % 3, 1.0), (0, 2.0)]);
        vec![("few", few), ("mixed", mixed), ("grid", chain(1600, leak, grid)), ("ring", ring), ("comet", comet)]
    }

    #[test]
    fn totals_satisfy_their_equation_on_every_shape() {
        for (name, (steps, solver)) in [0.1, 1e-6].into_iter().flat_map(shapes) {
            let rewards: Vec<f64> = (0..steps.rows()).map(|s| f64::from(s % 97 == 1)).collect();
            let mut x = vec![0.0; rewards.len()];
            solver.expected_totals(&rewards, &mut x, &Budget::new(None)).expect(name);
            let largest = x.iter().copied().fold(0.0, f64::max);
            assert!((0..x.len()).all(|s| (x[s] - rewards[s] - steps.dot(s, &x)).abs() < 1e-11 * largest), "{name}");
        }
    }

    #[test]
    fn every_occupancy_balances_its_own_inflow() {
        for (name, (steps, solver)) in shapes(0.0) {
            let (law, inflows) = (solver.occupancy(&Budget::new(None)).expect(name), steps.transposed());
            assert!((0..law.len()).all(|s| (inflows.dot(s, &law) / law[s] - 1.0).abs() < 1e-9), "{name}");
        }
    }

    #[test]
    fn a_river_keeps_the_ratios_of_its_rarest_states() {
        for states in [20, 500, 5000] {
            let (_, river) = chain(states, 0.0, |s| vec![((s + 1).min(states - 1), 1.0), (s.max(1) - 1, 3.0)]);
            let law = river.occupancy(&Budget::new(None)).unwrap();
            assert!(law[..states.min(400)].windows(2).all(|pair| (pair[0] / pair[1] - 3.0).abs() < 1e-12), "{states}");
        }
    }

    #[test]
    fn a_small_budget_is_refused() {
        let (_, (_, solver)) = shapes(0.0).swap_remove(1);
        assert_eq!(solver.occupancy(&Budget::new(Some(1000))), Err(Unsolved::TooCostly));
    }
}
