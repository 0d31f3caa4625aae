//! The root for a table of values: the fixed point of the agents' Bellman operators, blended by their visits.

use fedsa_problems::decision::{DecisionTask, Experience, Menu};
use fedsa_problems::sparse::{Budget, Filling, Patience, Solver, Unsolved, bicgstab};
use rayon::prelude::*;

use super::DecisionMean;
use super::bellman::{Bellman, endless, solver};
use super::mean::{PASSES_TO_SOLVE, pass_work};
use crate::dense::{add_scaled, largest};
use crate::flat::Flat;
use crate::mean::weighted_sum;
use crate::{NoRoot, Root};

/// The most that any visited row's mean error may be at a root, beside the largest value.
const RESIDUAL: f64 = 1e-9;

/// The root, with unvisited coordinates as in `initial`.
pub fn table_root(
    tasks: &[&DecisionTask],
    weights: &[f64],
    initial: Vec<f64>,
    budget: &Budget,
) -> Result<Root, NoRoot> {
    let pass: f64 = tasks.iter().map(|task| pass_work(task)).sum();
    budget.afford(PASSES_TO_SOLVE * pass)?;
    let means = match tasks {
        [only] => vec![DecisionMean::unweighted(only)],
        _ => tasks.par_iter().map(|task| DecisionMean::new(task, budget)).collect::<Result<_, _>>()?,
    };
    budget.spend(3.0 * pass)?;
    let (mut menus, rows) = (SharedMenus::new(tasks[0].rows), tasks[0].rows);
    let arrivals: Vec<Vec<u32>> = tasks.iter().map(|task| menus.number(task)).collect();
    let menu = tasks[0].menu.is_some().then(|| menus.finish());
    let (mut bellman, visits) = blend(&means, weights, &arrivals, &initial);
    // One MDP's actions seldom repeat a successor, but agents, logs and the actions of a policy do.
    if tasks.len() > 1 || menu.is_none() || matches!(tasks[0].experience, Experience::Log(_)) {
        bellman.steps.merge_repeats(menu.as_ref().map_or(rows, Menu::end) as usize + 1);
    }
    let (table, endless) = (Table { means, weights, visits, budget }, endless(&bellman.rewards));
    let magnitude = largest(&bellman.rewards);
    let mut theta = match menu {
        Some(menu) => {
            let values = bellman.optimum(&menu, budget)?;
            (0..rows).map(|row| bellman.value(row, &values)).collect()
        }
        None => table.evaluate(bellman, endless)?,
    };
    if largest(&theta) > endless {
        return Err(NoRoot::because("with discount = 1, some value sums the rewards of an episode that never ends"));
    }
    let unvisited: Vec<u32> = (0..rows).filter(|&row| table.visits[row as usize] == 0.0).collect();
    unvisited.iter().for_each(|&row| theta[row as usize] = initial[row as usize]);
    if largest(&table.errors(&theta, true)?) <= RESIDUAL * (largest(&theta) + magnitude) {
        Ok(Root::new(theta, unvisited, Flat::default(), magnitude))
    } else {
        Err(Unsolved::Stalled.into())
    }
}

/// The distinct menus of all agents. Agents that offer the same actions in a state share one unknown there.
struct SharedMenus<'a> {
    zero_row: u32,
    /// An agent's menu and arrival for each, and the previous one that begins with the same row.
    distinct: Vec<(&'a Menu, u32, Option<u32>)>,
    latest_by_first_row: Vec<Option<u32>>,
}

impl<'a> SharedMenus<'a> {
    fn new(zero_row: u32) -> Self {
        Self { zero_row, distinct: Vec::new(), latest_by_first_row: vec![None; zero_row as usize + 1] }
    }

    /// The shared number of each of a task's arrivals. Under TD it is empty, as they are shared already.
    fn number(&mut self, task: &'a DecisionTask) -> Vec<u32> {
        let Some(menu) = &task.menu else { return Vec::new() };
        let number = |arrival: u32| {
            let latest = &mut self.latest_by_first_row[menu.rows(arrival).next().unwrap_or(self.zero_row) as usize];
            let same = std::iter::successors(*latest, |&number| self.distinct[number as usize].2).find(|&number| {
                let (other, own, _) = self.distinct[number as usize];
                other.rows(own).eq(menu.rows(arrival))
            });
            same.unwrap_or_else(|| {
                let number = self.distinct.len() as u32;
                self.distinct.push((menu, arrival, latest.replace(number)));
                number
            })
        };
        (0..=menu.end()).map(number).collect()
    }

    fn finish(self) -> Menu {
        Menu::new(self.distinct.iter().map(|&(menu, arrival, _)| menu.rows(arrival)), self.zero_row)
    }
}

/// The blended equations, the zero row's included, and each row's share of all visits.
fn blend(means: &[DecisionMean], weights: &[f64], arrivals: &[Vec<u32>], initial: &[f64]) -> (Bellman, Vec<f64>) {
    let rows = initial.len() + 1;
    let (mut counts, [mut visits, mut rewards, mut leak]) = (vec![0; rows], std::array::from_fn(|_| vec![0.0; rows]));
    for (mean, weight) in means.iter().zip(weights) {
        mean.for_each(|share, sample| {
            let (row, share) = (sample.row as usize, weight * share);
            counts[row] += usize::from(!sample.terminal);
            visits[row] += share;
            rewards[row] += share * sample.target;
            leak[row] += share * if sample.terminal { 1.0 } else { 1.0 - mean.task.discount };
        });
    }
    let mut steps = Filling::new(counts);
    for ((mean, weight), arrivals) in means.iter().zip(weights).zip(arrivals) {
        mean.for_each(|share, sample| {
            if !sample.terminal {
                let next = arrivals.get(sample.next as usize).copied().unwrap_or(sample.next);
                steps.put(sample.row, next, mean.task.discount * weight * share / visits[sample.row as usize]);
            }
        });
    }
    for (row, &visits) in visits.iter().enumerate() {
        let kept = initial.get(row).copied().unwrap_or(0.0);
        (rewards[row], leak[row]) =
            if visits > 0.0 { (rewards[row] / visits, leak[row] / visits) } else { (kept, 1.0) };
    }
    (Bellman { steps: steps.finish(), rewards, leak }, visits)
}

struct Table<'a> {
    means: Vec<DecisionMean<'a>>,
    weights: &'a [f64],
    visits: Vec<f64>,
    budget: &'a Budget,
}

impl Table<'_> {
    /// Σ w_i·F_i(θ) per visit, so that rare rows weigh as much as common ones.
    fn errors(&self, theta: &[f64], rewarded: bool) -> Result<Vec<f64>, Unsolved> {
        let values = self.means[0].values(theta);
        let mut errors = weighted_sum(self.weights, &|agent| {
            let mean = &self.means[agent];
            mean.pull(&values, &mean.greedy_rows(&values), rewarded, self.budget)
        })?;
        errors
            .iter_mut()
            .zip(&self.visits)
            .filter(|(_, visits)| **visits > 0.0)
            .for_each(|(sum, visits)| *sum /= visits);
        Ok(errors)
    }

    /// TD's root.
    fn evaluate(&self, Bellman { steps, rewards, leak }: Bellman, endless: f64) -> Result<Vec<f64>, Unsolved> {
        let (one_step, mut theta) = (solver(steps, leak.into_iter()), vec![0.0; rewards.len()]);
        one_step.expected_totals(&rewards, &mut theta, self.budget)?;
        theta.pop();
        if self.means.iter().any(DecisionMean::has_trace) && largest(&theta) <= endless {
            self.follow_traces(&one_step, &mut theta)?;
        }
        Ok(theta)
    }

    /// Moves TD(0)'s root to TD(λ)'s. For one MDP the inverse of TD(λ)'s matrix is λ·I + (1 − λ)·(I − γP)⁻¹, so that is
    /// the preconditioner.
    fn follow_traces(&self, one_step: &Solver, theta: &mut [f64]) -> Result<(), Unsolved> {
        let lambda = self.means[0].task.lambda;
        let preconditioned = |theta: &[f64], rewarded: bool, result: &mut [f64]| {
            let errors = [self.errors(theta, rewarded)?, vec![0.0]].concat();
            let mut totals = errors.clone();
            one_step.expected_totals(&errors, &mut totals, self.budget)?;
            result.iter_mut().zip(totals).for_each(|(result, total)| *result = (1.0 - lambda) * total);
            add_scaled(result, lambda, &errors);
            Ok(())
        };
        let (mut wanted, mut excess) = (vec![0.0; theta.len()], vec![0.0; theta.len()]);
        preconditioned(theta, true, &mut wanted)?;
        let mut times = |vector: &[f64], product: &mut [f64]| preconditioned(vector, false, product);
        // Inner solves may keep the last digit out of reach; the residual decides.
        if let Err(Unsolved::TooCostly) = bicgstab(&mut times, &wanted, &mut excess, Patience::Forecast(400)) {
            return Err(Unsolved::TooCostly);
        }
        add_scaled(theta, -1.0, &excess);
        Ok(())
    }
}
