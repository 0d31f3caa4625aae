//! What a result says in words: its status, the likely cause of a failure, and reasons to doubt an answer.

use fedsa_common::{Family, Plan};
use fedsa_coordinator::session::Ending;
use fedsa_coordinator::training::{FAR_FROM_SETTLED, Stop, Training};
use fedsa_problems::{Agreement, Layout};
use fedsa_report::format::{counted, significant};
use fedsa_report::{AgentResult, RunResult, Status};

/// Absences are pointed out once they move this much of the weight between agents.
const NOTABLE_TILT: f64 = 0.05;

pub(crate) fn pronounce(result: &mut RunResult, ending: Ending, trained: Option<(&Training, &Agreement)>) {
    (result.status, result.message) = match ending {
        Ending::Stopped(Stop::Finished) => (Status::Finished, None),
        Ending::Stopped(Stop::Converged) => (Status::Converged, None),
        Ending::Stopped(Stop::Diverged) => (Status::Diverged, trained.map(|(training, _)| divergence(training))),
        Ending::Interrupted => (Status::Interrupted, Some("stopped by a signal; the same command resumes".into())),
        Ending::Failed(fault) => (Status::Failed, Some(fault.to_string())),
    };
    let Some((training, agreement)) = trained.filter(|_| result.status.is_success()) else { return };
    if separates(result, &agreement.layout) {
        (result.status, result.message) = (Status::Failed, Some(fedsa_analysis::NoRoot::Separable.to_string()));
        return;
    }
    judge_settling(result, training.plan());
    result.warnings.extend(tilt(result));
    result.warnings.extend(unexplored(training));
}

fn divergence(training: &Training) -> String {
    let plan = training.plan();
    let step = plan.routine.step.map(|step| step.at(0, 0, plan.routine.local_steps));
    let cause = match (plan.geometry.family, step) {
        (Family::Custom, _) => "the step is too large for this operator, or the operator has no stable root".into(),
        (_, Some(step)) if step > training.safe_step() => format!(
            "the step of {} is likely too large, as only steps up to {} are safe on every sample; lower step.alpha, or \
             leave [step] out",
            significant(step, 3),
            significant(training.safe_step(), 3)
        ),
        (Family::QLearning, _) if !plan.routine.shape.tabular => {
            "Q-learning with linear features is unstable here, which a smaller step only slows; leave `features` out, \
             lower the discount, or behave closer to the greedy policy"
                .into()
        }
        (Family::QLearning | Family::Td, _) if plan.geometry.discount == Some(1.0) => {
            "with discount = 1 some policy collects reward for ever; use a discount below 1".into()
        }
        (Family::Td, _) => "TD is unstable with these features on samples that do not follow one policy's own visits, \
                            as in a cut-up log; raise lambda, or leave `features` out"
            .into(),
        _ => "the mean operator pushes θ away from its root; check the signs, and see `mu` in `fedsa analyze`".into(),
    };
    format!("θ grew without bound in round {}: {cause}", training.round())
}

/// Without a penalty, a model that gets every row right can always do better by growing.
fn separates(result: &RunResult, layout: &Layout) -> bool {
    matches!(layout, Layout::Regression(design) if design.l2 == 0.0)
        && result.agents.iter().all(|agent| agent.scores.get("accuracy") == Some(&1.0))
}

fn judge_settling(result: &mut RunResult, plan: &Plan) {
    let Some(estimate) = result.estimated_error else { return };
    let constant_step = plan.routine.step.is_some_and(|step| step.decay == 0.0);
    // A fixed budget's steps die away whether or not θ̄ has arrived, so there the exact error is the better witness.
    // Under a constant step it is not: that settles at a point of its own.
    let error = result.relative_error.filter(|_| plan.tolerance.is_none() && !constant_step).unwrap_or(estimate);
    let settled = error <= plan.tolerance.unwrap_or(FAR_FROM_SETTLED);
    result.settled = Some(settled);
    if !settled {
        // Sampling error falls as the square root of the rounds. Without a tolerance, aim well inside "far".
        let goal = plan.tolerance.unwrap_or(FAR_FROM_SETTLED / 3.0);
        let rounds = result.rounds as f64 * (error / goal).powi(2).clamp(4.0, 100.0);
        let unit = 10f64.powi(rounds.log10() as i32);
        result.suggested_rounds = Some(((rounds / unit).ceil() * unit) as u64);
    }
    if constant_step && error.max(result.relative_error.unwrap_or(0.0)) > FAR_FROM_SETTLED {
        result.warnings.push(
            "A constant step leaves noise and, with agents that differ, a bias, and more rounds remove neither. \
             Leave `method` and [step] out to remove both."
                .into(),
        );
    }
}

/// An agent counts by its weight times its rounds, so uneven absences change whose problem is solved.
fn tilt(result: &RunResult) -> Option<String> {
    let influence = |agent: &AgentResult| agent.weight * agent.rounds_counted as f64;
    let total: f64 = result.agents.iter().map(influence).sum();
    let shortfall = |agent: &&AgentResult| agent.weight - influence(agent) / total;
    let moved: f64 = result.agents.iter().map(|agent| shortfall(&agent).max(0.0)).sum();
    let rarest = result.agents.iter().min_by_key(|agent| agent.rounds_counted)?;
    let usual = total / 2.0;
    (moved > NOTABLE_TILT || (rarest.rounds_counted as f64) < usual).then(|| {
        format!(
            "Absences tilt the answer towards the agents that took part: {}% of the weight moved, and {} was counted in \
             only {} of {}.",
            significant(100.0 * moved, 2),
            rarest.name,
            rarest.rounds_counted,
            counted(result.rounds, "round")
        )
    })
}

fn unexplored(training: &Training) -> Option<String> {
    let missed = training.unreached();
    (missed > 0).then(|| {
        format!(
            "{} that an agent can reach got no visit, and the values that lead there rest on the initial ones. More \
             rounds, a wider `start` or a bolder policy would reach them.",
            counted(missed as u64, "coordinate")
        )
    })
}
