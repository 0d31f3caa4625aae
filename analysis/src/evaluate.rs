//! Scoring the final answer at one site.

use fedsa_common::{Evaluation, Verdict, all_finite};
use fedsa_problems::Task;
use fedsa_problems::sparse::Budget;

use crate::mean::Mean;
use crate::{greedy_return, optimal_return, regression};

/// Each part may always take this many multiply-adds: about a third of a second.
const FREE_WORK: u64 = 400_000_000;
/// Beyond that it may take this many for each of the run's samples: several times what the sample itself cost.
const WORK_PER_SAMPLE: u64 = 100;

/// F_i at the final θ, and that θ's scores. What would cost far more than the run did is left out.
pub fn evaluate(task: &Task, verdict: &Verdict) -> Evaluation {
    let (theta, limit) = (&verdict.theta[..], Some(verdict.samples.saturating_mul(WORK_PER_SAMPLE).max(FREE_WORK)));
    let mut evaluation = if let Task::Regression(task) = task {
        // One pass over the rows costs less than reading them did.
        regression::evaluate(task, theta).unwrap_or_default()
    } else {
        let budget = Budget::new(limit);
        let mean_operator = Mean::new(task, &budget).and_then(|mean| mean.value(theta, &budget)).unwrap_or_default();
        let returns = [
            ("return", greedy_return(task, theta, &verdict.unvisited, limit)),
            ("optimal_return", optimal_return(task, limit)),
        ];
        let scores = returns.into_iter().filter_map(|(name, score)| Some((name.into(), score?))).collect();
        Evaluation { scores, mean_operator }
    };
    evaluation.scores.retain(|_, score| score.is_finite());
    if crate::behaviour::follows_theta(task) || !all_finite(&evaluation.mean_operator) {
        evaluation.mean_operator.clear();
    }
    evaluation
}
