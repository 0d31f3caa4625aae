//! Objective (37): what a policy earns in one agent's own MDP.

use fedsa_problems::Task;
use fedsa_problems::decision::{DecisionTask, Experience, Menu, ModelledExperience};
use fedsa_problems::markov::Chain;
use fedsa_problems::sparse::{Budget, Sparse};

use super::DecisionMean;
use super::bellman::{Bellman, endless, solver};
use super::mean::{PASSES_TO_SOLVE, pass_work};
use crate::dense::largest;

/// The greedy policy's exact discounted return from `start`. It takes the first of equal actions, and no unvisited one
/// while there is another.
///
/// `None` unless the task is Q-learning on an MDP, if it costs more than `budget` multiply-adds, or if the policy
/// collects rewards for ever.
pub fn greedy_return(task: &Task, theta: &[f64], unvisited: &[u32], budget: Option<u64>) -> Option<f64> {
    let ((task, model), budget) = (controlled(task)?, Budget::new(budget));
    let (chain, mut values) = (&model.chain, DecisionMean::unweighted(task).values(theta));
    let featureless =
        task.features.iter().flat_map(|features| (0..task.rows).filter(|&row| !features.known[row as usize]));
    featureless.chain(unvisited.iter().copied()).for_each(|row| values[row as usize] = f64::NEG_INFINITY);
    let value = |choice: usize| values[model.rows[choice] as usize];
    let greedy =
        |state| chain.mdp.choices(state).reduce(|best, other| if value(other) > value(best) { other } else { best });

    // Only the states that the policy reaches are numbered, the start states first.
    let mut reached: Vec<u32> = chain.start.iter().map(|&(state, _)| state).collect();
    let mut places = vec![None; chain.reachable.len()];
    reached.iter().zip(0..).for_each(|(&state, place)| places[state as usize] = Some(place));
    let (mut bellman, mut stakes) = (Bellman::empty(0), Vec::new());
    while let Some(&state) = reached.get(stakes.len()) {
        let choice = greedy(state)?;
        stakes.push(chain.mdp.outcomes(choice).iter().map(|to| to.probability * to.reward.abs()).sum());
        bellman.push_choice(chain, choice, task.discount, |next| {
            *places[next as usize].get_or_insert_with(|| {
                reached.push(next);
                reached.len() as u32 - 1
            })
        });
    }
    let policy = solver(bellman.steps, bellman.leak.into_iter());
    let totals = |rewards: &[f64]| {
        let mut totals = vec![0.0; rewards.len()];
        policy.expected_totals(rewards, &mut totals, &budget).ok().map(|()| totals)
    };
    // Gains and losses may cancel on a loop, so it is their sizes that show one.
    if task.discount == 1.0 && largest(&totals(&stakes)?) > endless(&stakes) {
        return None;
    }
    Some(from_start(chain, totals(&bellman.rewards)?.into_iter()))
}

/// The most that any policy earns from `start` in the task's own MDP. `None` as for [`greedy_return`].
pub fn optimal_return(task: &Task, budget: Option<u64>) -> Option<f64> {
    let ((task, model), budget) = (controlled(task)?, Budget::new(budget));
    budget.afford(PASSES_TO_SOLVE * pass_work(task)).ok()?;
    let (chain, mdp) = (&model.chain, &model.chain.mdp);
    let mut bellman = Bellman::empty(mdp.outcome_count());
    (0..mdp.choice_count()).for_each(|choice| bellman.push_choice(chain, choice, task.discount, |next| next));
    bellman.end_row(0.0, 1.0);
    let offers = mdp.all_states().map(|state| mdp.choices(state).map(|choice| choice as u32));
    let values = bellman.optimum(&Menu::new(offers, mdp.choice_count() as u32), &budget).ok()?;
    let optimum = from_start(chain, chain.start.iter().map(|&(state, _)| values[state as usize]));
    (optimum.abs() <= endless(&bellman.rewards)).then_some(optimum)
}

fn controlled(task: &Task) -> Option<(&DecisionTask, &ModelledExperience)> {
    match task {
        Task::Decision(task @ DecisionTask { menu: Some(_), experience: Experience::Model(model), .. }) => {
            Some((task, model))
        }
        _ => None,
    }
}

/// The mean of the start states' values. An episode that ends before it begins earns nothing.
fn from_start(chain: &Chain, values: impl Iterator<Item = f64>) -> f64 {
    chain.live_start * chain.start.iter().zip(values).map(|(&(_, probability), value)| probability * value).sum::<f64>()
}

impl Bellman {
    fn empty(steps: usize) -> Self {
        Self { steps: Sparse::with_capacity(steps), rewards: Vec::new(), leak: Vec::new() }
    }

    fn push_choice(&mut self, chain: &Chain, choice: usize, discount: f64, mut arrival: impl FnMut(u32) -> u32) {
        let (mut reward, mut leak) = (0.0, 1.0 - discount);
        for to in chain.mdp.outcomes(choice) {
            reward += to.probability * to.reward;
            let onward = discount * to.probability;
            if to.terminal { leak += onward } else { self.steps.push(arrival(to.next), onward) }
        }
        self.end_row(reward, leak);
    }

    fn end_row(&mut self, reward: f64, leak: f64) {
        self.steps.end_row();
        self.rewards.push(reward);
        self.leak.push(leak);
    }
}
