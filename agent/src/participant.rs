//! An agent's side of a run as a state machine: a request in, its reply out. No I/O, no clock.

use std::sync::Arc;

use fedsa_common::{Cohort, Fault, FaultKind, Order, Routine, Site, Upload, Verdict};
use fedsa_proto::{Broadcast, Reply, Request, Round};

/// One agent: its site, and what it remembers between requests.
pub struct Participant {
    name: String,
    site: Box<dyn Site>,
    described: bool,
    trainee: Option<Trainee>,
}

/// An agent that has the plan.
struct Trainee {
    routine: Arc<Routine>,
    cohort: Box<dyn Cohort>,
    /// A table's θ̄ and steps as of the last round, to which sparse orders are applied.
    table: Broadcast,
    upload: Arc<Upload>,
    /// The epoch and round that `upload` answers.
    answered: Option<(u64, u64)>,
}

/// What comes of a request.
#[derive(Debug, PartialEq)]
pub struct Response {
    /// What to send back.
    pub reply: Option<Reply>,
    /// Set if this agent's part is over, with how it ended.
    pub ending: Option<Result<(), Fault>>,
}

impl Participant {
    /// An agent that knows nothing of the job yet.
    pub fn new(name: String, site: Box<dyn Site>) -> Self {
        Self { name, site, described: false, trainee: None }
    }

    /// Does what the coordinator asks. A request may be repeated without harm.
    pub fn handle(&mut self, request: Request) -> Response {
        let (reply, ending) = match request {
            Request::Finish(ending) => {
                let cause = |fault: Fault| Fault::failed(format!("the run ended without an answer: {fault}"));
                (Some(Reply::Farewell), Some(ending.map_err(cause)))
            }
            Request::Refuse(reason) => (None, Some(Err(refusal(&self.name, &reason)))),
            request => match self.work(request).map_err(|fault| fault.at_agent(&self.name)) {
                Ok(reply) => (Some(reply), None),
                Err(fault) => (Some(Reply::Failed(fault.clone())), Some(Err(fault))),
            },
        };
        Response { reply, ending }
    }

    fn work(&mut self, request: Request) -> Result<Reply, Fault> {
        match (request, &mut self.trainee) {
            (Request::Probe, _) => Ok(Reply::Alive),
            (Request::Describe(brief), _) => {
                (self.described, self.trainee) = (true, None);
                self.site.describe(&brief).map(Reply::Described)
            }
            (Request::Prepare(routine, layout), _) if self.described => {
                self.trainee = None;
                let mut prepared = self.site.prepare(&routine, &layout)?;
                let (largest_sample, state) = (prepared.largest_sample, prepared.cohort.save(0)?);
                let (table, upload) = Default::default();
                self.trainee = Some(Trainee { routine, cohort: prepared.cohort, table, upload, answered: None });
                Ok(Reply::Ready { largest_sample, state })
            }
            (Request::Round(order), Some(trainee)) => trainee.answer(order),
            (Request::Save, Some(trainee)) => trainee.cohort.save(0).map(Reply::Saved),
            (Request::Restore(state), Some(trainee)) => {
                trainee.answered = None;
                trainee.cohort.restore(0, &state).map(|()| Reply::Restored)
            }
            (Request::Evaluate(verdict), Some(trainee)) if trainee.fits(&verdict) => {
                self.site.evaluate(&verdict).map(|evaluation| Reply::Evaluated(Arc::new(evaluation)))
            }
            _ => Err(misfit()),
        }
    }
}

impl Trainee {
    fn answer(&mut self, order: Round) -> Result<Reply, Fault> {
        let (epoch, round) = (order.epoch, order.round);
        if self.answered != Some((epoch, round)) {
            self.run(order)?;
            self.answered = Some((epoch, round));
        }
        Ok(if self.upload.is_finite() {
            Reply::Uploaded { epoch, round, upload: Arc::clone(&self.upload) }
        } else {
            Reply::Failed(Fault::new(FaultKind::Diverged, "the local steps left the finite numbers"))
        })
    }

    fn run(&mut self, order: Round) -> Result<(), Fault> {
        if !self.can_follow(&order) {
            return Err(misfit());
        }
        let Round { round, step, broadcast, correction, wants_jacobian, .. } = order;
        let whole = if self.routine.shape.tabular {
            apply(&mut self.table, &broadcast);
            &self.table
        } else {
            &*broadcast
        };
        let order = Order {
            round,
            step,
            theta: &whole.theta,
            coordinate_steps: &whole.coordinate_steps,
            changed: broadcast.changed.as_deref(),
            corrections: &correction,
            asked: &[true],
            wants_jacobian,
        };
        // The last upload has normally left by now, and then its buffers are used again.
        let upload = Arc::make_mut(&mut self.upload);
        self.cohort.run(&order, std::slice::from_mut(upload)).map(|()| sort_entries(upload))
    }

    /// Whether an order from another process has the lengths that the learner relies on.
    fn can_follow(&self, order: &Round) -> bool {
        let (routine, Broadcast { changed, theta, coordinate_steps }) = (&self.routine, &*order.broadcast);
        let dim = routine.shape.dim();
        let given = changed.as_ref().map_or(dim, Vec::len);
        let holds_previous = || self.answered == order.round.checked_sub(1).map(|round| (order.epoch, round));
        theta.len() == given
            && coordinate_steps.len() == if routine.steps_by_coordinate() { given } else { 0 }
            && order.correction.len() == if routine.corrects_drift() { dim } else { 0 }
            && order.round < u64::MAX
            && changed.as_ref().is_none_or(|changed| {
                self.table.theta.len() == dim && holds_previous() && changed.iter().all(|&index| (index as usize) < dim)
            })
    }

    fn fits(&self, verdict: &Verdict) -> bool {
        let dim = self.routine.shape.dim();
        verdict.theta.len() == dim && verdict.unvisited.iter().all(|&index| (index as usize) < dim)
    }
}

/// The learner lists a table's coordinates as it came to them, which would spell out the agent's trajectory.
fn sort_entries(Upload { indices, visits, values, .. }: &mut Upload) {
    let mut entries: Vec<_> = (0..indices.len()).map(|n| (indices[n], visits[n], values[n])).collect();
    entries.sort_unstable_by_key(|&(index, ..)| index);
    for (n, entry) in entries.into_iter().enumerate() {
        (indices[n], visits[n], values[n]) = entry;
    }
}

fn apply(table: &mut Broadcast, news: &Broadcast) {
    for (held, new) in [(&mut table.theta, &news.theta), (&mut table.coordinate_steps, &news.coordinate_steps)] {
        match &news.changed {
            Some(changed) => changed.iter().zip(new).for_each(|(&index, &value)| held[index as usize] = value),
            None => held.clone_from(new),
        }
    }
}

fn misfit() -> Fault {
    Fault::failed("the coordinator sent a request that does not fit the run; use the same release of fedsa on both")
}

pub(crate) fn refusal(name: &str, reason: &str) -> Fault {
    Fault::failed(format!("the coordinator refused agent {name}: {reason}"))
}
