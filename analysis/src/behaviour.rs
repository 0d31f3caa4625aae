//! When ε-greedy agents have a root that can be shown.
//!
//! The root blends the agents' problems by how often each state and action is visited, and under ε-greedy behaviour
//! those visits follow θ. They drop out only for a table of one MDP, whose root is Q* under any behaviour that explores.

use fedsa_problems::Task;
use fedsa_problems::decision::{DecisionTask, Experience, ModelledExperience};

use crate::NoRoot;

/// Whether a task's visits depend on θ, so that its chain tells nothing of its mean operator.
pub(crate) fn follows_theta(task: &Task) -> bool {
    matches!(task, Task::Decision(task) if task.epsilon().is_some())
}

/// Passes tasks whose root is that of their chains.
pub(crate) fn check_root_is_fixed(tasks: &[Task]) -> Result<(), NoRoot> {
    let Some(Task::Decision(first)) = tasks.first().filter(|task| follows_theta(task)) else { return Ok(()) };
    if first.epsilon() == Some(0.0) {
        Err(NoRoot::Moving("with epsilon = 0 some actions may never be tried"))
    } else if first.features.is_some() || !tasks.iter().all(|task| is_alike(task, first)) {
        Err(NoRoot::Moving("it depends on how often each action is taken, which under `epsilon` changes with θ"))
    } else {
        Ok(())
    }
}

fn is_alike(task: &Task, first: &DecisionTask) -> bool {
    let Task::Decision(task) = task else { return false };
    let (Experience::Model(a), Experience::Model(b)) = (&task.experience, &first.experience) else { return false };
    let same = |a: &ModelledExperience, b: &ModelledExperience| {
        let (left, right) = (&a.chain.mdp, &b.chain.mdp);
        (&a.rows, &left.states) == (&b.rows, &right.states)
            && (0..a.rows.len()).all(|choice| left.outcomes(choice) == right.outcomes(choice))
    };
    task.discount == first.discount && same(a, b)
}
