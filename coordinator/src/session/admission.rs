//! Who holds each name: joining, leaving, rival claims and refusals.

use std::time::Duration;

use fedsa_common::Fault;
use fedsa_proto::Request;

use super::seat::{Claim, Stage};
use super::{Action, Ending, Host, Link, OnFault, Phase, Session};

/// How long the holder of a name has to show that it lives. A machine that lost power leaves its stream open.
const PROBE_TIME: Duration = Duration::from_secs(5);

impl Session {
    pub(super) fn join(&mut self, host: &dyn Host, link: Link, instance: u64) {
        let seat = &mut self.seats[link.agent];
        match (seat.link, &mut seat.claim) {
            (None, _) => self.admit(host, link, instance),
            (Some(stale), _) if seat.instance == Some(instance) => {
                self.actions.push(Action::Close(stale));
                self.deny_claim(link.agent);
                self.admit(host, link, instance);
            }
            (Some(holder), None) => {
                let granted_at = self.now + PROBE_TIME.min(self.settings.patience.silence);
                seat.claim = Some(Claim { link, instance, granted_at });
                self.actions.push(Action::Send(holder, Request::Probe));
            }
            (Some(_), Some(claim)) if claim.instance == instance => {
                self.actions.push(Action::Close(std::mem::replace(&mut claim.link, link)));
            }
            (Some(_), Some(_)) => self.refuse_as_in_use(link),
        }
    }

    fn admit(&mut self, host: &dyn Host, link: Link, instance: u64) {
        let seat = &mut self.seats[link.agent];
        if seat.instance.replace(instance) != Some(instance) {
            seat.stage = Stage::New;
        }
        (seat.link, seat.pending, seat.holds_round, seat.trouble) = (Some(link), None, None, None);
        self.excused = 0;
        match &self.settings.agents[link.agent] {
            name if self.phase == Phase::Describing => tracing::debug!("agent {name} has joined"),
            name => tracing::info!("agent {name} is back"),
        }
        self.ask(host, link.agent);
    }

    pub(super) fn leave(&mut self, host: &dyn Host, link: Link) {
        self.actions.push(Action::Close(link));
        self.seats[link.agent].claim.take_if(|claim| claim.link == link);
        if self.is_current(link) {
            tracing::warn!("lost the link to agent {}", self.settings.agents[link.agent]);
            self.vacate(host, link.agent);
        }
    }

    /// Notes that the agent has no stream, and lets in whoever else claims its name.
    fn vacate(&mut self, host: &dyn Host, agent: usize) {
        let seat = &mut self.seats[agent];
        (seat.link, seat.pending, seat.away_since) = (None, None, self.now);
        if self.phase == Phase::Describing {
            // It may have left because it was started with the wrong table.
            seat.stage = Stage::New;
            self.seats.set_awaited(agent, true);
        } else if self.phase == Phase::Saving && !self.exact {
            self.seats.set_awaited(agent, false);
        }
        if let Some(claim) = self.seats[agent].claim.take() {
            self.admit(host, claim.link, claim.instance);
        }
    }

    /// The holder of the name lives.
    pub(super) fn deny_claim(&mut self, agent: usize) {
        if let Some(claim) = self.seats[agent].claim.take() {
            self.refuse_as_in_use(claim.link);
        }
    }

    /// Hands over the names whose holders did not answer.
    pub(super) fn grant_claims(&mut self, host: &dyn Host) {
        for agent in 0..self.seats.len() {
            let seat = &self.seats[agent];
            if let Some(holder) = seat.link.filter(|_| seat.claim.is_some_and(|claim| self.now >= claim.granted_at)) {
                self.refuse_as_in_use(holder);
                self.vacate(host, agent);
            }
        }
    }

    fn refuse_as_in_use(&mut self, link: Link) {
        tracing::warn!("refused a second process that claims to be agent {}", self.settings.agents[link.agent]);
        let reason = "its name is in use by another process; stop that one, or use this agent's own invite";
        self.actions.extend([Action::Send(link, Request::Refuse(reason.into())), Action::Close(link)]);
    }

    /// Sends a connected agent away, telling it why.
    pub(super) fn refuse(&mut self, host: &mut dyn Host, agent: usize, reason: &str) -> Result<(), Fault> {
        self.actions.extend(self.seats[agent].link.map(|link| Action::Send(link, Request::Refuse(reason.into()))));
        self.dismiss(host, agent, Fault::failed(reason))
    }

    /// Forgets the process of an agent that failed.
    pub(super) fn dismiss(&mut self, host: &mut dyn Host, agent: usize, fault: Fault) -> Result<(), Fault> {
        let fault = fault.at_agent(&self.settings.agents[agent]);
        let seat = &mut self.seats[agent];
        self.actions.extend(seat.link.map(Action::Close));
        (seat.instance, seat.stage, seat.trouble) = (None, Stage::New, Some(fault.clone()));
        self.vacate(host, agent);
        if self.settings.on_fault == OnFault::Fail || self.seats.iter().all(|seat| seat.trouble.is_some()) {
            return self.abandon(host, Ending::Failed(fault));
        }
        tracing::warn!("{fault}");
        Ok(())
    }
}
