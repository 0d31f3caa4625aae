//! Gaussian elimination in the manner of Grassmann, Taksar and Heyman: a pivot is the sum of the flows that leave its
//! state, so nothing is ever subtracted and the smallest probability is as accurate as the largest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Budget, Sparse, Unsolved};

/// What ordering costs for each entry, in multiply-adds.
const ORDERING_WORK: f64 = 60.0;
/// Elimination is exact if it takes no more multiply-adds than this, and so many more per entry.
const EXACT_WORK: (f64, f64) = (2e9, 3000.0);
/// Otherwise flows below this share of their state's outflow are dropped, which leaves a preconditioner.
const FAINT: f64 = 3e-3;
/// The last state of a closed chain has no outflow.
const LEAST_PIVOT: f64 = 1e-200;
/// Occupancies are scaled down when they pass this.
const HUGE: f64 = 1e100;

/// The triangular factors of diag(outflow) − flows, with states numbered in the order of their elimination.
#[derive(Debug)]
pub(super) struct Factors {
    pub is_exact: bool,
    order: Vec<usize>,
    /// Each state's flows into earlier states, as those were eliminated.
    back: Sparse,
    /// Each state's chances of reaching each later state first.
    onward: Sparse,
    pivots: Vec<f64>,
}

/// An order with little fill, each state's place in it, and the multiply-adds of eliminating in it.
fn minimum_degree(flows: &Sparse) -> (Vec<usize>, Vec<usize>, f64) {
    let (mut first, mut columns) = (vec![0], Vec::with_capacity(flows.entries() + flows.rows()));
    let mut row = Vec::new();
    for state in 0..flows.rows() {
        // The library's own checks expect a full diagonal and no repeats.
        row.extend(flows.row(state).map(|(next, _)| next as usize).chain([state]));
        row.sort_unstable();
        row.dedup();
        columns.append(&mut row);
        first.push(columns.len());
    }
    let ordered = amd::order(flows.rows(), &first, &columns, &amd::Control::default());
    let (order, place, info) = ordered.expect("every column is a state");
    (order, place, (info.n_mult_subs_lu + 20 * info.lnz) as f64)
}

impl Factors {
    pub fn new(flows: &Sparse, leak: &[f64], outflow: &[f64], budget: &Budget) -> Result<Self, Unsolved> {
        budget.spend(ORDERING_WORK * flows.work())?;
        let (order, place, work) = minimum_degree(flows);
        let is_exact = work <= EXACT_WORK.0 + EXACT_WORK.1 * flows.entries() as f64;
        budget.spend(if is_exact { work } else { flows.work() / FAINT })?;

        let (mut back, mut onward) = (Sparse::with_capacity(flows.entries()), Sparse::with_capacity(flows.entries()));
        let (mut pivots, mut leak_shares) = (Vec::with_capacity(order.len()), Vec::with_capacity(order.len()));
        let mut row = Row { own: 0, flows: vec![0.0; order.len()], earlier: BinaryHeap::new(), later: Vec::new() };
        // Whether a row of `onward` leads to the next state and to just where that one leads.
        let (mut nests_next, mut panel) = (Vec::with_capacity(order.len()), Vec::new());
        for (own, &state) in order.iter().enumerate() {
            let faint = if is_exact { 0.0 } else { FAINT * outflow[state] };
            // A preconditioner must leak, even where the chain does not.
            let mut lost = leak[state] + 1e-7 * faint;
            row.own = own as u32;
            flows.row(state).for_each(|(next, flow)| row.add(place[next as usize] as u32, flow));
            while let Some(Reverse(first)) = row.earlier.pop() {
                // Most of the work is in runs of nested rows, which are summed densely and scattered once.
                let first = first as usize;
                if row.flows[first] == 0.0 {
                    continue;
                }
                let last = first + nests_next[first..].iter().take_while(|&&nests| nests).count();
                panel.clear();
                panel.resize(onward.row(first).len() + 1, 0.0);
                for via in first..=last {
                    let flow = row.take(via as u32) + panel[via - first];
                    if flow > faint {
                        back.push(via as u32, flow);
                        lost += flow * leak_shares[via];
                        let sums = panel[via - first + 1..].iter_mut();
                        sums.zip(onward.parts(via).1).for_each(|(sum, chance)| *sum += flow * chance);
                    } else {
                        lost += flow;
                    }
                }
                let flows = onward.parts(last).0.iter().zip(&panel[last - first + 1..]);
                flows.for_each(|(&next, &flow)| row.add(next, flow));
            }
            back.end_row();
            let later = row.take_later();
            let pivot = later.iter().fold(lost, |sum, (_, flow)| sum + flow).max(LEAST_PIVOT);
            for (next, flow) in later {
                if flow > faint { onward.push(next, flow / pivot) } else { lost += flow }
            }
            onward.end_row();
            if let Some(nests) = nests_next.last_mut() {
                *nests = onward.parts(own - 1).0.split_first() == Some((&row.own, onward.parts(own).0));
            }
            nests_next.push(false);
            pivots.push(pivot);
            leak_shares.push(lost / pivot);
        }
        Ok(Self { is_exact, order, back, onward, pivots })
    }

    /// What one solve costs.
    pub fn work(&self) -> f64 {
        self.back.work() + self.onward.work()
    }

    fn in_order(&self, vector: &mut [f64], solve: impl FnOnce(&mut [f64])) {
        let mut ordered: Vec<f64> = self.order.iter().map(|&state| vector[state]).collect();
        solve(&mut ordered);
        self.order.iter().zip(ordered).for_each(|(&state, value)| vector[state] = value);
    }

    /// Turns each state's reward into its expected total.
    pub fn solve(&self, vector: &mut [f64]) {
        self.in_order(vector, |x| {
            (0..x.len()).for_each(|i| x[i] = (x[i] + self.back.dot(i, x)) / self.pivots[i]);
            (0..x.len()).rev().for_each(|i| x[i] += self.onward.dot(i, x));
        });
    }

    /// Turns the arrivals in each state into its expected visits, scaled down if they would overflow.
    pub fn solve_transposed(&self, vector: &mut [f64]) {
        self.in_order(vector, |x| {
            (0..x.len()).for_each(|i| self.onward.add_row_to(x, x[i], i));
            for i in (0..x.len()).rev() {
                x[i] /= self.pivots[i];
                if x[i] > HUGE {
                    let shrink = 1.0 / x[i];
                    x.iter_mut().for_each(|x| *x *= shrink);
                }
                self.back.add_row_to(x, x[i], i);
            }
        });
    }

    /// A multiple of a closed chain's stationary law: the visits that follow an arrival in the state left last.
    pub fn occupancy(&self) -> Vec<f64> {
        let mut visits = vec![0.0; self.order.len()];
        visits[self.order[self.order.len() - 1]] = LEAST_PIVOT;
        self.solve_transposed(&mut visits);
        visits
    }
}

/// One state's flows while the states before it are eliminated.
struct Row {
    own: u32,
    /// Zero wherever there is no flow.
    flows: Vec<f64>,
    earlier: BinaryHeap<Reverse<u32>>,
    later: Vec<u32>,
}

impl Row {
    #[inline]
    fn add(&mut self, next: u32, flow: f64) {
        let sum = &mut self.flows[next as usize];
        if *sum == 0.0 {
            if next < self.own { self.earlier.push(Reverse(next)) } else { self.later.push(next) }
        }
        *sum += flow;
    }

    fn take(&mut self, next: u32) -> f64 {
        std::mem::take(&mut self.flows[next as usize])
    }

    /// What is left, in order, without the flow back to the state itself.
    fn take_later(&mut self) -> Vec<(u32, f64)> {
        self.take(self.own);
        self.later.sort();
        self.later.drain(..).map(|next| (next, std::mem::take(&mut self.flows[next as usize]))).collect()
    }
}
