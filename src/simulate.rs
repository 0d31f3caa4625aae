//! A job in one process: the same learner and the same round arithmetic as over the network, without the network.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fedsa_agent::cohorts;
use fedsa_common::{Cohort, Fault, FaultKind, Method, Order, Plan, Upload};
use fedsa_coordinator::checkpoint::{Checkpoint, CheckpointStore, CheckpointTimer, SavedAgent};
use fedsa_coordinator::session::{Ending, Phase, Status};
use fedsa_coordinator::training::Training;
use fedsa_problems::Task;

use crate::folder::{Opening, RunFolder};
use crate::monitor::Monitor;
use crate::outcome::End;
use crate::{Job, Outcome, RunOptions, Study};

/// A thread must have about this many nanoseconds of work in each round to repay handing it over.
const WORK_PER_THREAD: f64 = 20_000.0;
/// Tables larger than this in all miss the cache, and a step then waits for about so many nanoseconds.
const CACHED_BYTES: usize = 32 << 20;
const MEMORY_WAIT: f64 = 100.0;
/// How often the clock, the progress bar and the interrupt flag are attended to.
const ATTENTION: Duration = Duration::from_millis(20);

/// Agents and coordinator together.
pub struct Simulation {
    pub training: Training,
    /// Each has a thread of its own.
    cohorts: Vec<Box<dyn Cohort>>,
    uploads: Vec<Upload>,
    counted: Vec<bool>,
}

impl Simulation {
    /// Round 0, on at most `threads` threads.
    pub fn new(plan: Arc<Plan>, tasks: &[Task], threads: usize) -> Self {
        let (routine, dim) = (&plan.routine, plan.routine.shape.dim() as f64);
        let computing = match routine.method {
            _ if routine.shape.tabular => 4.0,
            Method::Newton => 3.0 + dim * dim / 16.0,
            _ => 3.0 + dim / 8.0,
        };
        let misses_cache = tasks.iter().map(Task::scattered_bytes).sum::<usize>() > CACHED_BYTES;
        let step_nanoseconds = computing + if misses_cache { MEMORY_WAIT } else { 0.0 };
        let work = plan.participation.asked(tasks.len()) as f64 * f64::from(routine.local_steps) * step_nanoseconds;
        let per_thread = tasks.len().div_ceil(((work / WORK_PER_THREAD) as usize).clamp(1, threads.max(1)));
        let groups = plan.agents.chunks(per_thread).zip(tasks.chunks(per_thread));
        let cohorts = groups.map(|(names, tasks)| cohorts::for_tasks(routine, names, tasks)).collect();
        Self::of_cohorts(plan, cohorts, tasks.iter().map(Task::largest_sample).fold(0.0, f64::max))
    }

    /// Round 0 for cohorts that hold the plan's agents in order.
    pub fn of_cohorts(plan: Arc<Plan>, cohorts: Vec<Box<dyn Cohort>>, largest_sample: f64) -> Self {
        let (uploads, counted) = (vec![Upload::default(); plan.agents.len()], vec![true; plan.agents.len()]);
        Self { training: Training::new(plan, largest_sample), cohorts, uploads, counted }
    }

    /// Runs one round. With several cohorts, call it from inside a rayon pool.
    pub fn round(&mut self) -> Result<(), Fault> {
        let order = self.training.order();
        self.counted.copy_from_slice(order.asked);
        match run_cohorts(&mut self.cohorts, &order, &mut self.uploads) {
            Ok(()) => self.training.close_round(&self.uploads, &self.counted),
            Err(fault) if fault.kind == FaultKind::Diverged => self.training.overflowed(),
            Err(fault) => return Err(fault),
        }
        Ok(())
    }

    /// The threads that a round uses.
    pub(crate) fn threads(&self) -> usize {
        self.cohorts.len()
    }

    /// Goes on with the same bits on up to `threads` threads, if its rounds are long enough to share.
    pub(crate) fn spread(&mut self, tasks: &[Task], threads: usize) -> Result<(), Fault> {
        let mut wider = Self::new(self.training.plan().clone(), tasks, threads);
        if wider.threads() > self.threads() {
            let mut states = Vec::new();
            self.for_members(|cohort, member, _| cohort.save(member).map(|state| states.push(state)))?;
            wider.for_members(|cohort, member, agent| cohort.restore(member, &states[agent]))?;
            wider.training = Training::restore(self.training.plan().clone(), &self.training.save())?;
            *self = wider;
        }
        Ok(())
    }

    fn for_members(
        &mut self,
        mut work: impl FnMut(&mut dyn Cohort, usize, usize) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut agents = 0..;
        self.cohorts.iter_mut().try_for_each(|cohort| {
            (0..cohort.members()).zip(&mut agents).try_for_each(|(member, agent)| work(&mut **cohort, member, agent))
        })
    }

    fn restore(&mut self, checkpoint: &Checkpoint) -> Result<(), Fault> {
        self.training = Training::restore(self.training.plan().clone(), &checkpoint.training)?;
        let missing = || Fault::failed("the checkpoint lacks an agent; choose another --out");
        self.for_members(|cohort, member, agent| {
            cohort.restore(member, &checkpoint.agents.get(agent).ok_or_else(missing)?.state)
        })
    }
}

fn run_cohorts(cohorts: &mut [Box<dyn Cohort>], order: &Order, uploads: &mut [Upload]) -> Result<(), Fault> {
    if let [only] = cohorts {
        return only.run(order, uploads);
    }
    let (left, right) = cohorts.split_at_mut(cohorts.len() / 2);
    let (middle, end) = (left.iter().map(|cohort| cohort.members()).sum(), uploads.len());
    let (left_uploads, right_uploads) = uploads.split_at_mut(middle);
    let (left, right) = rayon::join(
        || run_cohorts(left, &order.for_agents(0..middle), left_uploads),
        || run_cohorts(right, &order.for_agents(middle..end), right_uploads),
    );
    left.and(right)
}

/// At most `threads` threads; by default, one for each core.
pub(crate) fn thread_pool(threads: Option<NonZeroUsize>) -> Result<rayon::ThreadPool, Fault> {
    let threads = threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    rayon::ThreadPoolBuilder::new().num_threads(threads.min(1024)).build().map_err(Fault::failed)
}

/// Runs a job in this process, on at most `threads` threads (by default, every core).
///
/// A run that diverges or is interrupted is still an [`Outcome`]; its status says so.
pub fn simulate(job: &Job, options: &RunOptions, threads: Option<NonZeroUsize>) -> Result<Outcome, Fault> {
    if let Some(outcome) = RunFolder::finished(job, options)? {
        return Ok(outcome);
    }
    let pool = thread_pool(threads)?;
    pool.install(|| {
        let mut monitor = Monitor::new(job, options)?;
        let study = Study::new(job)?;
        let plan = Arc::new(study.plan(&job.spec)?);
        monitor.aim_at(study.root_within(&plan))?;
        let Opening { folder, store, checkpoint } = RunFolder::open(job, options)?;
        monitor.agreed(folder.as_ref(), &study.agreement);

        let simulation = Simulation::new(plan, &study.tasks, pool.current_num_threads());
        let mut run = Run { job, options, simulation, monitor, store, seconds: 0.0, exact: true };
        let ending = run.train(checkpoint).unwrap_or_else(Ending::Failed);
        let Run { simulation: Simulation { training, .. }, monitor, seconds, exact, .. } = run;
        let evaluations = if ending.has_answer() { study.evaluate(&training.answer().verdict) } else { Vec::new() };
        let trained = Some((training, &study.agreement));
        let end =
            End { ending, trained, features: study.features(), evaluations, latencies: Vec::new(), seconds, exact };
        end.conclude(job, monitor, folder.as_ref())
    })
}

/// A simulation with what watches and saves it.
pub(crate) struct Run<'a> {
    pub job: &'a Job,
    pub options: &'a RunOptions,
    pub simulation: Simulation,
    pub monitor: Monitor,
    pub store: Option<CheckpointStore>,
    pub seconds: f64,
    pub exact: bool,
}

impl Run<'_> {
    /// Trains to the end or to an interrupt, from `checkpoint` if there is one.
    pub fn train(&mut self, checkpoint: Option<Checkpoint>) -> Result<Ending, Fault> {
        if let Some(checkpoint) = &checkpoint {
            self.simulation.restore(checkpoint)?;
            self.seconds = checkpoint.seconds;
            self.exact = checkpoint.exact && checkpoint.agents.iter().all(|agent| agent.state.complete);
        }
        self.monitor.begin(&self.simulation.training, checkpoint.map(|checkpoint| checkpoint.observer).as_deref())?;
        let (start, before) = (Instant::now(), self.seconds);
        let seconds = || before + start.elapsed().as_secs_f64();
        let (mut timer, mut batch) = (CheckpointTimer::new(Duration::ZERO, self.options.checkpoint_every), 1u64);
        loop {
            let began = start.elapsed();
            for _ in 0..batch {
                if self.simulation.training.stop().is_some() {
                    break;
                }
                self.simulation.round()?;
                self.monitor.round_closed(&self.simulation.training, seconds)?;
            }
            self.seconds = seconds();
            let interrupted = self.options.is_interrupted().then_some(Ending::Interrupted);
            if let Some(ending) = self.simulation.training.stop().map(Ending::Stopped).or(interrupted) {
                return self.save().map(|()| ending);
            }
            let now = start.elapsed();
            batch = if now - began < ATTENTION { 2 * batch } else { batch.div_ceil(2) };
            self.show();
            if timer.is_due(now) {
                self.save()?;
                timer.record(start.elapsed(), start.elapsed() - now);
            }
        }
    }

    fn show(&self) {
        let (training, seconds, exact) = (&self.simulation.training, self.seconds, self.exact);
        let status = Status { phase: Phase::Training, round: training.round(), seconds, exact, ..Status::default() };
        self.monitor.show(Some(training), &status);
    }

    fn save(&mut self) -> Result<(), Fault> {
        let Some(store) = &mut self.store else { return Ok(()) };
        let (job, mut agents) = (self.job, Vec::new());
        self.simulation.for_members(|cohort, member, agent| {
            agents.push(SavedAgent {
                state: cohort.save(member)?,
                digest: job.table_digest(&job.spec.agents[agent].name),
            });
            Ok(())
        })?;
        let (training, observer) = (self.simulation.training.save(), self.monitor.save()?);
        store.save(&Checkpoint {
            job: job.id.clone(),
            training,
            agents,
            observer,
            seconds: self.seconds,
            exact: self.exact,
        })
    }
}
