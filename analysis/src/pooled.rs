//! The root of all agents together, or of one alone.

use fedsa_problems::sparse::Budget;
use fedsa_problems::{Agreement, Task};

use crate::{NoRoot, Root, behaviour, decision, newton, regression};

/// All agents' problems in one place.
#[derive(Clone, Copy)]
pub struct Pooled<'a> {
    pub agreement: &'a Agreement,
    /// In name order.
    pub tasks: &'a [Task],
    /// θ̄_0 in training coordinates. Empty means zeros.
    pub initial: &'a [f64],
}

impl<'a> Pooled<'a> {
    pub(crate) fn start(&self) -> Vec<f64> {
        if self.initial.is_empty() { vec![0.0; self.agreement.layout.shape().dim()] } else { self.initial.to_vec() }
    }

    fn root_of(&self, tasks: &'a [Task], weights: &[f64], budget: Option<u64>) -> Result<Root, NoRoot> {
        behaviour::check_root_is_fixed(tasks)?;
        let (budget, magnitude) = (Budget::new(budget), self.agreement.geometry().magnitude);
        match tasks.first() {
            None => Err(NoRoot::because("an operator in user code has no exact mean")),
            Some(Task::Regression(_)) => {
                let tasks =
                    tasks.iter().filter_map(|task| if let Task::Regression(task) = task { Some(task) } else { None });
                regression::root(&tasks.collect::<Vec<_>>(), weights, magnitude, &budget)
            }
            Some(Task::Decision(task)) if task.features.is_none() => {
                let tasks =
                    tasks.iter().filter_map(|task| if let Task::Decision(task) = task { Some(task) } else { None });
                decision::table_root(&tasks.collect::<Vec<_>>(), weights, self.start(), &budget)
            }
            Some(_) => newton::root(self, tasks, weights, &budget),
        }
    }
}

/// θ* with Σ w_i·F_i(θ*) = 0, checked by its residual. `budget` is about the most multiply-adds to spend.
///
/// Of several roots, a regression gets the shortest and any other problem the nearest to the initial θ.
pub fn exact_root(pooled: &Pooled, budget: Option<u64>) -> Result<Root, NoRoot> {
    pooled.root_of(pooled.tasks, &pooled.agreement.weights, budget)
}

/// The root that one agent would reach alone, in the shared coordinates.
pub fn own_root(pooled: &Pooled, agent: usize, budget: Option<u64>) -> Result<Root, NoRoot> {
    pooled.root_of(&pooled.tasks[agent..=agent], &[1.0], budget)
}
