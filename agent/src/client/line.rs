//! Keeping the streams to one coordinator open: dialling again after any setback, but never after a refusal.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use fedsa_common::Fault;
use fedsa_proto::link::{HELLO, LARGEST_FRAME, Patience, SERVER_NAME};
use fedsa_proto::wire::Hello;
use fedsa_proto::wire::coordinator_client::CoordinatorClient;
use fedsa_proto::{Incoming, Outgoing, Reply, Request, Unread, printable, spoken};
use hyper::client::conn::http2::SendRequest;
use prost::Message;
use tokio::sync::mpsc::{Sender, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tonic::body::Body;
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};

use super::dial::{Destination, Setback};
use crate::participant::refusal;

const FIRST_BACKOFF: Duration = Duration::from_millis(10);
const LAST_BACKOFF: Duration = Duration::from_secs(1);
/// How often an agent that cannot get through says so.
const REMINDER: Duration = Duration::from_secs(30);
/// The largest request: several arrays of the largest θ.
const LARGEST_REQUEST: usize = u32::MAX as usize;

/// What the network tells the thread that does the work.
pub(super) enum Arrival {
    /// For the agent of this number, with where to put the reply.
    Request(usize, Request, Sender<Reply>, Unread),
    Failure(Fault),
}

/// The agents of this process that share a coordinator.
pub(super) struct Line {
    pub destination: Destination,
    /// Those whose part is not over, by number.
    pub agents: BTreeMap<usize, Hello>,
    pub patience: Patience,
    pub reports: UnboundedSender<Arrival>,
}

impl Line {
    pub async fn keep_up(mut self) {
        let (mut backoff, mut last_contact, mut remind_at) = (FIRST_BACKOFF, Instant::now(), Instant::now());
        let fault = loop {
            let (began, admitted) = (Instant::now(), Arc::new(AtomicBool::new(false)));
            let cause = match self.connect(&admitted).await {
                Ok(()) => return,
                Err(Setback::Final(fault)) => break fault,
                Err(Setback::Passing(cause)) => cause,
            };
            let (address, wait, now) = (&self.destination.address, spoken(self.patience.wait), Instant::now());
            if admitted.load(Ordering::Relaxed) {
                tracing::warn!("lost the coordinator at {address}: {cause}; trying again for up to {wait}");
                (last_contact, remind_at) = (now, now + REMINDER);
                if now - began > backoff {
                    backoff = FIRST_BACKOFF;
                }
            } else if now - last_contact >= self.patience.wait {
                break Fault::failed(format!(
                    "gave up after trying for {wait} to reach the coordinator at {address}: {cause}; check that it \
                     runs, and the address, or allow longer with --wait"
                ));
            } else if now >= remind_at {
                tracing::warn!("cannot reach the coordinator at {address}: {cause}; trying for up to {wait}");
                remind_at = now + REMINDER;
            }
            sleep(backoff.mul_f64(rand::random_range(0.5..1.0))).await;
            backoff = LAST_BACKOFF.min(2 * backoff);
        };
        self.reports.send(Arrival::Failure(fault)).ok();
    }

    /// One connection, until every agent's part is over or any stream breaks. Returning ends the other streams, so
    /// that no request from this connection can come after one from the next.
    async fn connect(&mut self, admitted: &Arc<AtomicBool>) -> Result<(), Setback> {
        let calls = self.destination.dial(self.patience).await?;
        let scheme = if self.destination.authority.is_some() { "https" } else { "http" };
        let origin = format!("{scheme}://{SERVER_NAME}").parse::<hyper::Uri>().expect("it is a valid URI");
        let mut streams = JoinSet::new();
        for (&agent, hello) in &self.agents {
            let (reports, admitted) = (self.reports.clone(), Arc::clone(admitted));
            streams
                .spawn(Stream { agent, hello: hello.clone(), reports, admitted }.follow(calls.clone(), origin.clone()));
        }
        while let Some(ended) = streams.join_next().await {
            self.agents.remove(&ended.map_err(|panic| Setback::Final(Fault::failed(panic)))??);
        }
        Ok(())
    }
}

/// One agent's call.
struct Stream {
    agent: usize,
    hello: Hello,
    reports: UnboundedSender<Arrival>,
    admitted: Arc<AtomicBool>,
}

impl Stream {
    /// Passes on requests until the last, and then gives the agent's number.
    async fn follow(self, mut calls: SendRequest<Body>, origin: hyper::Uri) -> Result<usize, Setback> {
        let (replies, outgoing) = Outgoing::<Reply>::channel();
        let mut call = tonic::Request::new(outgoing);
        let mut hello = MetadataValue::from_bytes(&self.hello.encode_to_vec());
        hello.set_sensitive(true);
        call.metadata_mut().insert_bin(HELLO, hello);
        let service = tower::service_fn(move |request| calls.send_request(request));
        let mut client = CoordinatorClient::with_origin(service, origin).max_decoding_message_size(LARGEST_FRAME);
        let frames = client.join(call).await.map_err(|status| self.setback(&status))?.into_inner();
        self.admitted.store(true, Ordering::Relaxed);
        tracing::info!("agent {} has joined", self.hello.name);

        let mut requests = Incoming::new(frames, Arc::new(AtomicUsize::new(LARGEST_REQUEST)));
        loop {
            let (request, unread) = requests.next().await.map_err(|status| self.setback(&status))?.map_err(|why| {
                Setback::Final(Fault::failed(format!(
                    "a message from the coordinator was refused, as {why}; use the same release of fedsa on both"
                )))
            })?;
            let is_last = matches!(request, Request::Finish(_) | Request::Refuse(_));
            if request == Request::Probe {
                // Answered here, as the agent may be deep in a round.
                replies.try_send(Reply::Alive).ok();
            } else {
                self.reports.send(Arrival::Request(self.agent, request, replies.clone(), unread)).ok();
            }
            if is_last {
                // Dropping the call now could cut off the reply.
                requests.next().await.ok();
                return Ok(self.agent);
            }
        }
    }

    fn setback(&self, status: &Status) -> Setback {
        match (status.code(), status.source()) {
            (_, Some(cause)) => Setback::caused_by(cause),
            (Code::Unauthenticated | Code::FailedPrecondition, _) => {
                Setback::Final(refusal(&self.hello.name, &printable(status.message())))
            }
            (Code::Unimplemented, _) => Setback::Final(Fault::failed(
                "the server at that address is no fedsa coordinator of this protocol version; check the port, and \
                 use the same release of fedsa on both",
            )),
            _ => Setback::Passing(printable(status.message())),
        }
    }
}
