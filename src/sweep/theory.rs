//! What the paper predicts for Algorithm 1 under a constant step, to draw beside what was measured.

use std::sync::OnceLock;

use fedsa_analysis::Root;
use fedsa_analysis::theory::{self, Bounds, local_sa_limit};
use fedsa_common::{Family, Plan};
use serde::{Deserialize, Serialize};

use super::cell::{Point, finite};
use crate::Study;

/// The limit may take this many multiply-adds, and so many more for each local step of one cell.
const LIMIT_WORK: (f64, f64) = (2e8, 20.0);
/// A bias this small, relative to θ*, is rounding.
const ROUNDING: f64 = 1e-10;

/// The predictions for one setting.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Theory {
    /// ‖`local_sa_limit` − θ*‖², for a linear operator.
    pub limit_squared_error: Option<f64>,
    /// Bound (18) on the mean squared error after the last round, where (10) holds.
    pub bound: Option<f64>,
}

/// Makes the predictions for one problem, and keeps what its settings share.
#[derive(Default)]
pub(super) struct Theorist(OnceLock<Option<Bounds>>);

/// The step, if `plan` is the paper's algorithm with a constant one.
fn constant_step(plan: &Plan) -> Option<f64> {
    let everyone = plan.participation.asked(plan.agents.len()) == plan.agents.len();
    plan.routine.step.filter(|step| step.decay == 0.0 && everyone).map(|step| step.alpha)
}

impl Theorist {
    /// Also gives each point its bound. Call it from outside `pool`, as it may wait for another caller.
    pub fn predict(
        &self,
        study: &Study,
        root: &Root,
        plan: &Plan,
        points: &mut [Point],
        pool: &rayon::ThreadPool,
    ) -> Theory {
        let Some(alpha) = constant_step(plan) else { return Theory::default() };
        if let Some(bounds) = self.bounds(study, plan, alpha, pool) {
            points.iter_mut().for_each(|point| point.bound = finite(bounds.constant_step(alpha, point.round)));
        }
        let last = points.last();
        let budget = (LIMIT_WORK.0 + LIMIT_WORK.1 * last.map_or(0.0, |point| point.samples as f64)) as u64;
        let is_linear = matches!(plan.geometry.family, Family::Td | Family::LeastSquares | Family::Linear);
        let limit = || local_sa_limit(&study.pooled(), root, alpha, plan.routine.local_steps, Some(budget)).ok();
        let bias = is_linear.then(|| pool.install(limit)).flatten().map(|limit| root.distance(&limit));
        let squared = |bias: f64| finite(if root.relative(bias) < ROUNDING { 0.0 } else { bias * bias });
        Theory { limit_squared_error: bias.and_then(squared), bound: last.and_then(|point| point.bound) }
    }

    /// The theorems' constants, if (10) allows this step.
    fn bounds(&self, study: &Study, plan: &Plan, alpha: f64, pool: &rayon::ThreadPool) -> Option<Bounds> {
        let (agents, local_steps) = (plan.agents.len() as f64, f64::from(plan.routine.local_steps));
        // As μ ≤ L ≤ B, μ/(8NM) is below 1/(418·N·√H) for any problem. So usual steps are spared the mixing times.
        if alpha * 418.0 * agents * local_steps.sqrt() > 1.0 {
            return None;
        }
        let shared = self.0.get_or_init(|| {
            // The same for whichever setting comes first, so that shards agree.
            let mut plan = plan.clone();
            (plan.routine.step, plan.routine.local_steps) = (None, 1);
            pool.install(|| theory::Theory::new(&study.pooled(), &plan, 1.0)).ok()?.bounds.ok()
        });
        let bounds = shared.as_ref()?.for_local_steps(plan.routine.local_steps);
        (alpha * bounds.mixing_time(alpha) <= bounds.constants.allowance()).then_some(bounds)
    }
}
