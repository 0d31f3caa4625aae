//! How a run is cut into stages, each as long as all before it, and a stage into windows.

use fedsa_common::{Method, Plan};
use serde::{Deserialize, Serialize};

/// Without `rounds`, no stage begins after this many rounds ...
pub const ROUND_CAP: u64 = 1 << 23;
/// ... or after this many samples over all agents.
pub const SAMPLE_CAP: u64 = 2_000_000_000;
/// The sample cap leaves at least this many rounds, however large they are.
const LEAST_CAP: u64 = 1024;
const SHORTEST_STAGE: u64 = 16;
/// The first stage gives each coordinate about this many samples.
const SAMPLES_PER_COORDINATE: f64 = 200.0;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Stage {
    /// The round at which the steps last started afresh.
    pub origin: u64,
    pub end: u64,
    /// Whether this stage is the whole run.
    pub is_only: bool,
    pub next_milestone: u64,
}

impl Stage {
    pub fn first(plan: &Plan) -> Self {
        let wanted = SAMPLES_PER_COORDINATE * plan.geometry.active as f64 * plan.routine.trace_length;
        let shortest = ((wanted / samples_per_round(plan) as f64) as u64).clamp(SHORTEST_STAGE, ROUND_CAP / 8);
        let (end, is_only) = match (plan.rounds, plan.tolerance) {
            (None, _) => (shortest.next_power_of_two(), false),
            // Judging takes three stages.
            (Some(rounds), Some(_)) if rounds >= 4 * shortest => (halved(rounds, shortest), false),
            (Some(rounds), _) => (rounds, true),
        };
        let mut stage = Self { origin: 0, end, is_only, next_milestone: 0 };
        stage.aim_after(0);
        stage
    }

    /// The following stage, if the budget has room for one.
    pub fn next(&self, plan: &Plan) -> Option<Self> {
        let end = match plan.rounds {
            Some(rounds) => (self.end < rounds).then(|| halved(rounds, self.end + 1)),
            None => {
                let cap = (SAMPLE_CAP / samples_per_round(plan)).clamp(LEAST_CAP, ROUND_CAP);
                (self.end < cap).then_some(2 * self.end)
            }
        }?;
        let routine = &plan.routine;
        let scheduled = routine.corrects_drift() || routine.method == Method::LocalSa && routine.step.is_none();
        Some(Self { origin: if scheduled { self.end } else { 0 }, end, ..*self })
    }

    fn part(&self, numerator: u64, denominator: u64) -> u64 {
        self.origin + (u128::from(self.end - self.origin) * u128::from(numerator) / u128::from(denominator)) as u64
    }

    pub fn first_window(&self) -> u64 {
        self.part(1, 8)
    }

    pub fn tail_start(&self) -> u64 {
        self.part(1, 2)
    }

    pub fn tail_middle(&self) -> u64 {
        self.part(3, 4)
    }

    fn window_edges(&self) -> [u64; 4] {
        [self.first_window(), self.part(1, 4), self.tail_start(), self.end]
    }

    pub fn closes_window(&self, round: u64) -> bool {
        self.window_edges().contains(&round)
    }

    pub fn aim_after(&mut self, round: u64) {
        let milestones = self.window_edges().into_iter().chain([self.tail_middle()]);
        self.next_milestone = milestones.filter(|&milestone| milestone > round).min().unwrap_or(u64::MAX);
    }
}

fn samples_per_round(plan: &Plan) -> u64 {
    plan.participation.asked(plan.agents.len()) as u64 * u64::from(plan.routine.local_steps)
}

/// `rounds`, halved for as long as that leaves `least`.
fn halved(mut rounds: u64, least: u64) -> u64 {
    while rounds / 2 >= least {
        rounds /= 2;
    }
    rounds
}
