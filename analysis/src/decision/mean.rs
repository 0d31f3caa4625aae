//! The mean operator of TD(λ) and Q-learning: F(θ) = −Φᵀ·D·(I − γλP)⁻¹·δ(θ), or its mean over one pass of a log.

use fedsa_common::Sample;
use fedsa_problems::decision::{DecisionTask, Experience, ModelledExperience};
use fedsa_problems::sparse::{Budget, Solver, Sparse, Unsolved};
use rayon::prelude::*;

use crate::dense::{Dense, add_scaled, blocked};

/// What visiting one transition takes from a budget.
const VISIT_WORK: f64 = 3.0;
/// About how many passes over an MDP it takes to solve an equation on it.
pub const PASSES_TO_SOLVE: f64 = 15.0;
/// The Jacobian's columns that one thread finds at a time.
const COLUMNS: usize = 8;

/// What one pass over a task's transitions takes from a budget.
pub fn pass_work(task: &DecisionTask) -> f64 {
    let transitions = match &task.experience {
        Experience::Model(model) => model.chain.mdp.outcome_count(),
        Experience::Log(samples) => samples.len(),
    };
    VISIT_WORK * transitions as f64 + f64::from(task.rows)
}

/// About what one product with its Jacobian takes, features aside.
pub fn pull_work(task: &DecisionTask) -> f64 {
    let solves = task.lambda > 0.0 && matches!(task.experience, Experience::Model(_));
    pass_work(task) * if solves { PASSES_TO_SOLVE / VISIT_WORK } else { 1.0 }
}

/// About the least that a task with features adds to the cost of a root.
pub fn feature_work(task: &DecisionTask) -> f64 {
    let width = task.features.as_ref().map_or(0, |features| features.matrix.width()) as f64;
    let jacobians = if task.menu.is_some() { 3.0 } else { 1.0 };
    jacobians * width * (pull_work(task) + blocked(2.0 * f64::from(task.rows) * width))
}

/// An agent's transitions, each with its long-run share of the samples.
pub struct DecisionMean<'a> {
    pub task: &'a DecisionTask,
    /// Each of an MDP's states' share. Without it every state counts as 1.
    law: Option<&'a [f64]>,
    /// I − γλP, for an MDP with a trace.
    trace: Option<Box<Solver>>,
}

impl<'a> DecisionMean<'a> {
    pub fn new(task: &'a DecisionTask, budget: &Budget) -> Result<Self, Unsolved> {
        let Experience::Model(model) = &task.experience else { return Ok(Self::unweighted(task)) };
        let trace = (task.lambda > 0.0).then(|| Box::new(fading_chain(model, task.discount * task.lambda)));
        Ok(Self { task, law: Some(model.chain.stationary(budget)?), trace })
    }

    /// An MDP without its stationary law or its trace, neither of which moves the root of one agent's table.
    pub fn unweighted(task: &'a DecisionTask) -> Self {
        Self { task, law: None, trace: None }
    }

    /// Whether a transition's error moves more than its own row.
    pub fn has_trace(&self) -> bool {
        self.trace.is_some() || (self.task.lambda > 0.0 && matches!(self.task.experience, Experience::Log(_)))
    }

    fn share(&self, state: u32) -> f64 {
        self.law.map_or(1.0, |law| law[state as usize])
    }

    /// Visits every transition that can happen, with its share.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(f64, &Sample)) {
        match &self.task.experience {
            Experience::Model(model) => {
                for state in model.chain.visited() {
                    let share = self.share(state);
                    for_steps(model, state, |probability, sample| visit(share * probability, sample));
                }
            }
            Experience::Log(samples) => samples.iter().for_each(|sample| visit(1.0 / samples.len() as f64, sample)),
        }
    }

    /// The row that each arrival bootstraps from, given every row's value.
    pub fn greedy_rows(&self, values: &[f64]) -> Vec<u32> {
        match &self.task.menu {
            Some(menu) => (0..=menu.end()).map(|arrival| menu.best(arrival, |row| values[row as usize]).0).collect(),
            None => (0..=self.task.rows).collect(),
        }
    }

    /// Every row's value under θ, the zero row's included.
    pub fn values(&self, theta: &[f64]) -> Vec<f64> {
        self.task.features.as_ref().map_or_else(|| [theta, &[0.0]].concat(), |features| features.values(theta))
    }

    /// F as a table would have it: minus the mean of δ·z, for each row. Without rewards it is linear in `values`.
    pub fn pull(&self, values: &[f64], greedy: &[u32], rewarded: bool, budget: &Budget) -> Result<Vec<f64>, Unsolved> {
        budget.spend(pass_work(self.task))?;
        let (discount, paid) = (self.task.discount, f64::from(rewarded));
        let ahead: Vec<f64> = greedy.iter().map(|&row| discount * values[row as usize]).collect();
        let excess = |step: &Sample| values[step.row as usize] - paid * step.target - ahead[step.next as usize];
        let mut pull = vec![0.0; values.len()];
        match (&self.task.experience, &self.trace) {
            (Experience::Log(samples), _) => {
                // Read backwards, a trace becomes a running sum of the errors to come.
                let (fading, share, mut to_come) = (discount * self.task.lambda, 1.0 / samples.len() as f64, 0.0);
                for sample in samples.iter().rev() {
                    to_come = excess(sample) + if sample.ends_trace { 0.0 } else { fading * to_come };
                    pull[sample.row as usize] += share * to_come;
                }
            }
            (Experience::Model(model), Some(trace)) => {
                let mut now = vec![0.0; model.arrivals.len()];
                for state in model.chain.visited() {
                    for_steps(model, state, |probability, sample| now[state as usize] += probability * excess(sample));
                }
                let mut to_come = now.clone();
                trace.expected_totals(&now, &mut to_come, budget)?;
                for state in model.chain.visited() {
                    pull[model.arrivals[state as usize] as usize] = self.share(state) * to_come[state as usize];
                }
            }
            (Experience::Model(_), None) => {
                // A row's transitions come together, and their sum is quicker in a register.
                let (mut row, mut sum) = (0, 0.0);
                self.for_each(|share, sample| {
                    if sample.row != row {
                        pull[std::mem::replace(&mut row, sample.row) as usize] += std::mem::take(&mut sum);
                    }
                    sum += share * excess(sample);
                });
                pull[row as usize] += sum;
            }
        }
        pull.pop();
        Ok(pull)
    }

    /// F(θ).
    pub fn value(&self, theta: &[f64], budget: &Budget) -> Result<Vec<f64>, Unsolved> {
        let values = self.values(theta);
        let pull = self.pull(&values, &self.greedy_rows(&values), true, budget)?;
        let Some(features) = &self.task.features else { return Ok(pull) };
        let mut value = vec![0.0; theta.len()];
        features.matrix.iter().zip(pull).for_each(|(row, pull)| add_scaled(&mut value, pull, row));
        Ok(value)
    }

    /// ∂F/∂θ for a task with features, a column at a time.
    pub fn feature_jacobian(&self, theta: &[f64], budget: &Budget) -> Result<Dense, Unsolved> {
        let (features, greedy) = (self.features(), self.greedy_rows(&self.values(theta)));
        let (rows, width) = (self.task.rows as usize, theta.len());
        budget.spend(blocked(rows as f64 * (width * width) as f64))?;
        let columns_from = |first: usize| {
            let mut columns = Dense::zeros(COLUMNS.min(width - first), rows + 1);
            for (number, row) in features.iter().enumerate() {
                columns.iter_mut().zip(&row[first..]).for_each(|(column, &value)| column[number] = value);
            }
            let pulls = columns.iter().map(|column| self.pull(column, &greedy, false, budget));
            Ok(Dense::from_rows(pulls.collect::<Result<Vec<_>, _>>()?.concat(), rows)
                .times_padded(features)
                .into_values())
        };
        let blocks = (0..width).into_par_iter().step_by(COLUMNS).map(columns_from);
        Ok(Dense::from_rows(blocks.collect::<Result<Vec<_>, Unsolved>>()?.concat(), width).transposed())
    }

    /// The lower triangle of Σ φφᵀ over the rows that it visits, however rarely.
    pub fn visited_gram(&self, budget: &Budget) -> Result<Dense, Unsolved> {
        let (features, mut visited) = (self.features(), vec![false; self.task.rows as usize]);
        self.for_each(|_, sample| visited[sample.row as usize] = true);
        let rows: Vec<u32> = (0..self.task.rows).filter(|&row| visited[row as usize]).collect();
        let mut gram = Dense::zeros(features.width(), features.width());
        budget.spend(blocked(rows.len() as f64 * gram.values().len() as f64))?;
        rows.chunks(512).for_each(|rows| gram.add_gram(0, 1.0, &Dense::gather(features, rows)));
        Ok(gram)
    }

    fn features(&self) -> &fedsa_common::SharedMatrix {
        &self.task.features.as_ref().expect("a table has a solver of its own").matrix
    }
}

/// Visits a state's steps as samples, with their probabilities.
#[inline(always)]
fn for_steps(model: &ModelledExperience, state: u32, mut visit: impl FnMut(f64, &Sample)) {
    // Plain loops: through `Chain::steps`, what `visit` captures would be reloaded for every outcome.
    let (mdp, arrivals) = (&model.chain.mdp, &model.arrivals[..]);
    for choice in mdp.choices(state) {
        let (row, chosen) = (model.rows[choice], model.chain.policy[choice]);
        for to in if chosen > 0.0 { mdp.outcomes(choice) } else { &[] } {
            let (terminal, next) = (to.terminal, if to.terminal { model.end } else { arrivals[to.next as usize] });
            visit(chosen * to.probability, &Sample { row, next, target: to.reward, terminal, ends_trace: terminal });
        }
    }
}

/// The chain that a trace follows: it survives each step with the chance `fading`, and no terminal one.
fn fading_chain(model: &ModelledExperience, fading: f64) -> Solver {
    let chain = &model.chain;
    let (mut steps, mut leak) = (Sparse::with_capacity(chain.mdp.outcome_count()), vec![1.0; chain.reachable.len()]);
    for (state, leak) in chain.mdp.all_states().zip(&mut leak) {
        if chain.reachable[state as usize] {
            *leak = 1.0 - fading;
            chain.steps(state).for_each(|(_, to, probability)| {
                if to.terminal { *leak += fading * probability } else { steps.push(to.next, fading * probability) }
            });
        }
        steps.end_row();
    }
    Solver::new(steps, leak)
}
