//! What to ask of an agent next.

use std::sync::Arc;

use fedsa_common::Order;
use fedsa_proto::link::LARGEST_DOCUMENT;
use fedsa_proto::{Broadcast, Request, Round};

use super::seat::{Pending, Stage};
use super::{Action, Host, Phase, Session};

/// θ̄ in its two forms, each copied at most once for all who get it.
#[derive(Default)]
struct Broadcasts {
    whole: Option<Arc<Broadcast>>,
    changes: Option<Arc<Broadcast>>,
}

impl Broadcasts {
    fn of(&mut self, order: &Order, holds_previous: bool) -> Arc<Broadcast> {
        let shared = match order.changed.filter(|changed| holds_previous && changed.len() < order.theta.len() / 2) {
            Some(changed) => self.changes.get_or_insert_with(|| {
                // As listed, they would tell each agent where each of the others has been.
                let mut changed = changed.to_vec();
                changed.sort();
                let pick = |all: &[f64]| changed.iter().filter_map(|&index| all.get(index as usize).copied()).collect();
                let (theta, coordinate_steps) = (pick(order.theta), pick(order.coordinate_steps));
                Arc::new(Broadcast { changed: Some(changed), theta, coordinate_steps })
            }),
            None => self.whole.get_or_insert_with(|| {
                let (theta, coordinate_steps) = (order.theta.to_vec(), order.coordinate_steps.to_vec());
                Arc::new(Broadcast { changed: None, theta, coordinate_steps })
            }),
        };
        Arc::clone(shared)
    }
}

impl Session {
    pub(super) fn ask(&mut self, host: &dyn Host, agent: usize) {
        self.ask_with(host, agent, &mut Broadcasts::default());
    }

    pub(super) fn ask_all(&mut self, host: &dyn Host) {
        let mut broadcasts = Broadcasts::default();
        (0..self.seats.len()).for_each(|agent| self.ask_with(host, agent, &mut broadcasts));
    }

    fn ask_with(&mut self, host: &dyn Host, agent: usize, broadcasts: &mut Broadcasts) {
        if let Some(link) = self.seats[agent].link
            && self.seats[agent].pending.is_none()
            && let Some((pending, request)) = self.next_request(host, agent, broadcasts)
        {
            self.seats[agent].pending = Some(pending);
            self.actions.push(Action::Send(link, request));
        }
    }

    fn next_request(&self, host: &dyn Host, agent: usize, broadcasts: &mut Broadcasts) -> Option<(Pending, Request)> {
        let (seat, epoch) = (&self.seats[agent], self.epoch);
        Some(match (seat.stage, self.phase) {
            (_, Phase::Ended) => return None,
            (Stage::New, _) => (Pending::Describe, Request::Describe(host.brief(agent))),
            (Stage::Described, _) => {
                let agreement = self.agreement.as_ref()?;
                (Pending::Prepare, Request::Prepare(Arc::clone(&agreement.routine), agreement.layout.clone()))
            }
            (_, Phase::Describing | Phase::Preparing | Phase::Writing | Phase::Loading) => return None,
            (Stage::Prepared, _) => (Pending::Restore { epoch }, Request::Restore(seat.state.clone())),
            (Stage::InStep, _) if !seat.is_awaited() => return None,
            (Stage::InStep, Phase::Training) => {
                let order = self.run.as_ref()?.training.order().for_agents(agent..agent + 1);
                let Order { round, step, wants_jacobian, .. } = order;
                let broadcast = broadcasts.of(&order, seat.holds_round.is_some_and(|held| held + 1 == round));
                let correction = order.corrections.to_vec();
                let request = Request::Round(Round { epoch, round, step, broadcast, correction, wants_jacobian });
                (Pending::Round { epoch, round, sent: self.now }, request)
            }
            (Stage::InStep, Phase::Saving) => (Pending::Save { epoch }, Request::Save),
            (Stage::InStep, Phase::Evaluating) => (Pending::Evaluate, Request::Evaluate(self.verdict.clone()?)),
        })
    }

    /// The most bytes that the chunks of this agent's next reply may hold.
    pub fn reply_limit(&self, agent: usize) -> usize {
        let routine = self.agreement.as_ref().map(|agreement| &agreement.routine);
        // A value, an index and a count for each coordinate; a trace takes no more.
        let vector = 16 * routine.map_or(0, |routine| routine.shape.dim());
        match self.seats[agent].pending {
            None | Some(Pending::Restore { .. }) => 0,
            Some(Pending::Describe | Pending::Prepare | Pending::Save { .. }) => LARGEST_DOCUMENT + vector,
            Some(Pending::Round { .. } | Pending::Evaluate) => {
                let newton = routine.filter(|routine| routine.method == fedsa_common::Method::Newton);
                vector + newton.map_or(0, |routine| 8 * routine.shape.dim().pow(2))
            }
        }
    }
}
