//! Agents that run the user's own code, and simulating a job that has some.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use fedsa_agent::cohorts;
use fedsa_common::{
    AgentState, Brief, Cohort, Description, Digest, Evaluation, Fault, Order, Planner, Prepared, Routine, Site, Stream,
    Upload, Verdict, below, keyed_stream,
};
use fedsa_coordinator::session::Ending;
use fedsa_problems::custom::{Code, UpdateCohort};
use fedsa_problems::decision::{LiveProblem, LiveTask};
use fedsa_problems::{Layout, Summary};
use fedsa_spec::{Problem, Source};

use crate::folder::{Opening, RunFolder};
use crate::monitor::Monitor;
use crate::outcome::End;
use crate::simulate::{Run, thread_pool};
use crate::site::{Assignment, from_json, to_json};
use crate::{Job, JobPlanner, Outcome, RunOptions, Sharing, Simulation, TableSite};

/// One agent's own operator, update or environment, for [`simulate_with`] or for joining a coordinator.
pub struct UserSite {
    name: String,
    code: Code,
    digest: Digest,
    brief: Brief,
    /// What the code saved before round 0, once it has begun.
    first_state: Option<Option<Vec<u8>>>,
    /// With the stream that its answer is tried on.
    live: Option<(LiveTask, Stream)>,
}

impl UserSite {
    /// The agent with this name in the spec.
    pub fn new(name: impl Into<String>, code: Code) -> Self {
        let (digest, brief) = Default::default();
        Self { name: name.into(), code, digest, brief, first_state: None, live: None }
    }

    /// Names the code and its data. A coordinator refuses to go on with a run that another version began.
    #[must_use]
    pub fn version(self, version: &str) -> Self {
        Self { digest: blake3::hash(version.as_bytes()).into(), ..self }
    }

    fn open(&self) -> Result<(Problem, Option<LiveProblem>), Fault> {
        let (Assignment { problem, agent }, files) = Assignment::open(&self.brief)?;
        let live = match (&self.code, &agent.source) {
            (Code::Environment(code), Source::Env) => Some(LiveProblem::new(code.clone(), &problem, &agent, &files)?),
            (Code::Operator(_) | Code::Update(_), Source::Custom) => None,
            (code, source) => {
                let given = if matches!(code, Code::Environment(_)) { "an environment" } else { "an operator" };
                let (kind, key) = (problem.kind(), source.key());
                return Err(Fault::bad_input(format!(
                    "it was given {given}, but the job is of kind `{kind}` and has `{key}` for it; make the two agree"
                )));
            }
        };
        Ok((problem, live))
    }

    /// Brings the code to round 0, as far as its hooks allow.
    fn rewind(&mut self, routine: &Routine) -> Result<(), Fault> {
        match &self.first_state {
            Some(Some(state)) => self.code.hooks(|code| code.restore(state)),
            Some(None) => Ok(()),
            None => {
                let seed = below(&mut keyed_stream(routine.seed, &["code", &self.name]), u32::MAX as usize) as u64;
                self.first_state = Some(self.code.hooks(|code| code.begin(seed).and_then(|()| code.save()))?);
                Ok(())
            }
        }
    }
}

impl From<UserSite> for (String, Box<dyn Site>) {
    fn from(site: UserSite) -> Self {
        (site.name.clone(), Box::new(site))
    }
}

impl Site for UserSite {
    fn describe(&mut self, brief: &Brief) -> Result<Description, Fault> {
        (self.brief, self.live) = (brief.clone(), None);
        let summary = match self.open()?.1 {
            Some(live) => live.summary()?,
            None => Summary::Custom { rows: self.code.hooks(|code| code.rows()) },
        };
        Ok(Description { summary: to_json(&summary)?, digest: self.digest })
    }

    fn prepare(&mut self, routine: &Routine, layout: &[u8]) -> Result<Prepared, Fault> {
        routine.check()?;
        let ((problem, live), layout) = (self.open()?, from_json::<Layout>(layout, "the coordinator's layout")?);
        let fits_custom = routine.method == fedsa_common::Method::LocalSa && matches!(layout, Layout::Numbered { .. });
        if layout.shape() != routine.shape || matches!(problem, Problem::Custom { .. }) && !fits_custom {
            return Err(Fault::failed("the coordinator's plan and layout disagree"));
        }
        self.rewind(routine)?;
        let cohort = match (&self.code, live) {
            (_, Some(live)) => {
                let trial = keyed_stream(routine.seed, &["trial", &self.name]);
                let (task, _) = self.live.insert((live.compile(&layout, &routine.scale)?, trial));
                let cohort = cohorts::for_environment(routine, &self.name, task);
                return Ok(Prepared { cohort, largest_sample: task.largest_sample() });
            }
            (Code::Update(code), _) => Box::new(UpdateCohort::new(routine, &self.name, code.clone())),
            (Code::Operator(code), _) if routine.step.is_some() => {
                cohorts::for_operator(routine, &self.name, code.clone())
            }
            _ => {
                return Err(Fault::bad_input(
                    "nothing tells how large a step its operator can take; give the spec a `step`, as in `step.alpha = 0.1`",
                ));
            }
        };
        Ok(Prepared { cohort, largest_sample: 1.0 })
    }

    fn evaluate(&mut self, verdict: &Verdict) -> Result<Evaluation, Fault> {
        let tried = self.live.as_ref().map(|(task, trial)| task.scores(verdict, &mut trial.clone()));
        let mut scores = tried.transpose()?.unwrap_or_default();
        scores.extend(self.code.hooks(|code| code.scores(&verdict.theta))?);
        Ok(Evaluation { scores, mean_operator: Vec::new() })
    }
}

/// As [`simulate`](crate::simulate), with a named site, such as a [`UserSite`], for each agent that runs your code.
///
/// With one thread, every call to a site is made on the calling thread. The job's hash cannot see code, so a run's
/// folder is reprinted or resumed only after [`Job::set_code_version`].
pub fn simulate_with(
    job: &Job,
    sites: impl IntoIterator<Item = impl Into<(String, Box<dyn Site>)>>,
    options: &RunOptions,
    threads: Option<NonZeroUsize>,
) -> Result<Outcome, Fault> {
    let mut sites = all_sites(job, sites.into_iter().map(Into::into).collect())?;
    RunFolder::refuse_unknown_code(job, options)?;
    if let Some(outcome) = RunFolder::finished(job, options)? {
        return Ok(outcome);
    }
    if threads == Some(NonZeroUsize::MIN) {
        return simulate_sites(job, &mut sites, options, 1);
    }
    thread_pool(threads)?.install(|| simulate_sites(job, &mut sites, options, rayon::current_num_threads()))
}

/// A site for each agent in order: the given one, or else its table.
fn all_sites(job: &Job, mut given: BTreeMap<String, Box<dyn Site>>) -> Result<Vec<Box<dyn Site>>, Fault> {
    let table = |name: String| TableSite::new(name.clone(), job.table_source(&name).cloned(), Sharing::Everything);
    let sites = job.agent_names().into_iter().map(|name| given.remove(&name).unwrap_or_else(|| Box::new(table(name))));
    let sites = sites.collect();
    match given.into_keys().next() {
        Some(name) => Err(Fault::bad_input(format!("the spec has no agent {name:?}; add it, or leave its code out"))),
        None => Ok(sites),
    }
}

fn on_each<T>(
    job: &Job,
    sites: &mut [Box<dyn Site>],
    mut call: impl FnMut(usize, &mut dyn Site) -> Result<T, Fault>,
) -> Result<Vec<T>, Fault> {
    let calls = sites.iter_mut().zip(&job.spec.agents).enumerate();
    calls.map(|(index, (site, agent))| call(index, &mut **site).map_err(|fault| fault.at_agent(&agent.name))).collect()
}

fn simulate_sites(
    job: &Job,
    sites: &mut [Box<dyn Site>],
    options: &RunOptions,
    threads: usize,
) -> Result<Outcome, Fault> {
    let mut planner = JobPlanner::new(job)?;
    let summaries = on_each(job, sites, |agent, site| Ok(site.describe(&planner.brief(agent))?.summary))?;
    let (plan, layout) = planner.plan(&summaries)?;
    let agreement = planner.agreement().expect("there is a plan");
    let (mut largest_sample, mut exact) = (0.0f64, true);
    let mut cohorts = on_each(job, sites, |_, site| {
        let mut prepared = site.prepare(&plan.routine, &layout)?;
        largest_sample = largest_sample.max(prepared.largest_sample);
        exact &= prepared.cohort.save(0)?.complete;
        Ok(prepared.cohort)
    })?
    .into_iter();
    let per_thread = sites.len().div_ceil(threads);
    let in_turn = |_| Box::new(InTurn(cohorts.by_ref().take(per_thread).collect())) as Box<dyn Cohort>;
    let groups = (0..sites.len().div_ceil(per_thread)).map(in_turn).collect();

    let mut monitor = Monitor::new(job, options)?;
    let Opening { folder, store, checkpoint } = RunFolder::open(job, options)?;
    monitor.agreed(folder.as_ref(), agreement);
    let simulation = Simulation::of_cohorts(Arc::new(plan), groups, largest_sample);
    let mut run = Run { job, options, simulation, monitor, store, seconds: 0.0, exact };
    let scored = run.train(checkpoint).and_then(|ending| {
        let verdict = ending.has_answer().then(|| run.simulation.training.answer().verdict);
        let evaluations = verdict.map(|verdict| on_each(job, sites, |_, site| site.evaluate(&verdict)));
        Ok((ending, evaluations.transpose()?.unwrap_or_default()))
    });
    // User code that is interrupted can only fail.
    let cut_short = |fault| if options.is_interrupted() { Ending::Interrupted } else { Ending::Failed(fault) };
    let (ending, evaluations) = scored.unwrap_or_else(|fault| (cut_short(fault), Vec::new()));
    let Run { simulation, monitor, seconds, exact, .. } = run;
    let trained = Some((simulation.training, agreement));
    let end = End { ending, trained, features: None, evaluations, latencies: Vec::new(), seconds, exact };
    end.conclude(job, monitor, folder.as_ref())
}

/// Cohorts of one agent each, which share a thread.
struct InTurn(Vec<Box<dyn Cohort>>);

impl Cohort for InTurn {
    fn members(&self) -> usize {
        self.0.len()
    }

    fn run(&mut self, order: &Order, uploads: &mut [Upload]) -> Result<(), Fault> {
        let mut turns = self.0.iter_mut().zip(uploads.chunks_mut(1)).enumerate();
        turns.try_for_each(|(agent, (cohort, upload))| cohort.run(&order.for_agents(agent..agent + 1), upload))
    }

    fn save(&mut self, member: usize) -> Result<AgentState, Fault> {
        self.0[member].save(0)
    }

    fn restore(&mut self, member: usize, state: &AgentState) -> Result<(), Fault> {
        self.0[member].restore(0, state)
    }
}
