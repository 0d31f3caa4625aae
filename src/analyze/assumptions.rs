//! Whether the paper's three assumptions hold, in words.

use fedsa_analysis::theory::{AgentTheory, Recurrence, Theory};
use fedsa_report::format::{count, counted};
use serde::Serialize;

/// One of the paper's assumptions, judged.
#[derive(Clone, Debug, Serialize)]
pub struct Assumption {
    pub name: &'static str,
    /// `None` where that cannot be told.
    pub holds: Option<bool>,
    pub detail: String,
}

/// Assumptions 1, 2 and 3.
pub fn judge(theory: &Theory, names: &[String]) -> [Assumption; 3] {
    let agents: Vec<(&String, &AgentTheory)> = names.iter().zip(&theory.agents).collect();
    let verdicts = [("ergodic", ergodic(&agents)), ("Lipschitz", lipschitz(theory)), ("monotone", monotone(theory))];
    verdicts.map(|(name, (holds, detail))| Assumption { name, holds, detail })
}

fn ergodic(agents: &[(&String, &AgentTheory)]) -> (Option<bool>, String) {
    let obstacle = agents.iter().find_map(|(name, agent)| match agent.mixing.recurrence {
        Recurrence::Periodic(period) => Some(format!("the chain of {name} has period {}", count(period))),
        Recurrence::Replayed => Some(format!("{name} replays its rows in order")),
        _ => None,
    });
    if let Some(obstacle) = obstacle {
        (Some(false), format!("{obstacle}, so it never mixes; training needs only its long-run averages"))
    } else if agents.iter().any(|(_, agent)| agent.mixing.recurrence == Recurrence::Shuffled) {
        (Some(true), "taking shuffled rows as independent draws".into())
    } else {
        (Some(true), "on the states that each chain reaches".into())
    }
}

fn lipschitz(theory: &Theory) -> (Option<bool>, String) {
    match &theory.lipschitz {
        Ok(_) => (Some(true), "for every sample".into()),
        Err(why) => (None, why.to_string()),
    }
}

fn monotone(theory: &Theory) -> (Option<bool>, String) {
    let moduli = || theory.agents.iter().map(|agent| agent.mu.as_ref());
    let weak = moduli().flatten().filter(|&&mu| mu <= 0.0).count() as u64;
    let near = if theory.is_linear { "" } else { " near θ*" };
    match (&theory.mu, moduli().find_map(Result::err)) {
        (Ok(..=0.0), _) => {
            (Some(false), format!("even the mean has μ ≤ 0{near}; the theorems are silent, though a run may converge"))
        }
        (Ok(_), _) if weak > 0 => {
            let agents = counted(weak, "agent");
            (Some(false), format!("μ_i ≤ 0 at {agents}, but the mean has μ > 0{near}, which is what the proofs use"))
        }
        (Err(_), _) if weak > 0 => (Some(false), format!("μ_i ≤ 0 at {}", counted(weak, "agent"))),
        (Err(why), _) | (_, Some(why)) => (None, why.to_string()),
        _ if theory.is_linear => (Some(true), "at every agent".into()),
        _ => (None, "it holds at every agent near θ*, but the operator is not linear".into()),
    }
}
