//! A whole problem in one process: every agent's task, and the exact root where that is affordable.

use fedsa_analysis::{NoRoot, Pooled, Root, exact_root};
use fedsa_common::{Evaluation, Fault, Plan, Verdict};
use fedsa_problems::decision::FeatureRows;
use fedsa_problems::{Agreement, Compiler, Local, Task};
use fedsa_spec::Spec;
use rayon::prelude::*;

use crate::Job;
use crate::job::in_parallel;

/// Any run may spend this many multiply-adds on its exact root: a fraction of a second.
const FREE_WORK: f64 = 1e9;
/// A run without `rounds` is taken to draw about this many samples per coordinate.
const SAMPLES_TO_SETTLE: f64 = 1e4;

/// The tasks of a job. They do not depend on its seed, method or budget, so many runs can share them.
pub struct Study {
    pub agreement: Agreement,
    /// In name order.
    pub tasks: Vec<Task>,
    /// θ̄_0 in training coordinates; empty for zeros.
    pub initial: Vec<f64>,
}

impl Study {
    /// Reads and checks every table of a job that may read them.
    pub fn new(job: &Job) -> Result<Self, Fault> {
        let spec = &job.spec;
        let described = in_parallel(spec.agents.iter().collect(), |agent| {
            let describe = || {
                let local =
                    Local::new(&agent.name, &spec.problem, &agent.settings, job.read_table(agent)?, job.files())?;
                Ok((local.summary()?, local))
            };
            describe().map_err(|fault: Fault| fault.at_agent(&agent.name))
        })?;
        let (summaries, locals): (Vec<_>, Vec<_>) = described.into_iter().unzip();
        let agreement = Agreement::merge(spec, &summaries)?;
        drop(summaries);
        let compiler = Compiler::new(&agreement.layout, agreement.scale())?;
        let tasks = in_parallel(spec.agents.iter().zip(locals).collect(), |(agent, local)| {
            compiler.compile(local).map_err(|fault| fault.at_agent(&agent.name))
        })?;
        let initial = job.initial(&agreement.layout)?;
        Ok(Self { agreement, tasks, initial })
    }

    /// The plan for a spec that differs from the job's at most in how it is trained.
    pub fn plan(&self, spec: &Spec) -> Result<Plan, Fault> {
        self.agreement.plan(spec, self.initial.clone())
    }

    /// The problem as the analysis sees it.
    pub fn pooled(&self) -> Pooled<'_> {
        Pooled { agreement: &self.agreement, tasks: &self.tasks, initial: &self.initial }
    }

    /// θ*, unless it would cost more than following `plan` does.
    pub fn root_within(&self, plan: &Plan) -> Result<Root, NoRoot> {
        let (shape, per_round) = (plan.routine.shape, plan.agents.len() as f64 * f64::from(plan.routine.local_steps));
        let samples = plan.rounds.map_or(SAMPLES_TO_SETTLE * shape.dim() as f64, |rounds| rounds as f64 * per_round);
        let per_sample = 20.0 + if shape.tabular { 0.0 } else { 3.0 * shape.dim() as f64 };
        exact_root(&self.pooled(), Some((samples * per_sample).max(FREE_WORK) as u64))
    }

    /// Each agent's scores.
    pub fn evaluate(&self, verdict: &Verdict) -> Vec<Evaluation> {
        self.tasks.par_iter().map(|task| fedsa_analysis::evaluate(task, verdict)).collect()
    }

    /// The first agent's features, which give the values in the answer table.
    pub(crate) fn features(&self) -> Option<&FeatureRows> {
        if let Task::Decision(task) = &self.tasks[0] { task.features.as_ref() } else { None }
    }
}
