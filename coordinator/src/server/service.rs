//! The gRPC services: `Join`, which checks who is calling before it reads anything, health and reflection.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use fedsa_common::Fault;
use fedsa_proto::link::{HELLO, LARGEST_FRAME, PROTOCOL};
use fedsa_proto::wire::coordinator_server::{Coordinator, CoordinatorServer};
use fedsa_proto::wire::{self, AgentFrame, CoordinatorFrame, Hello};
use fedsa_proto::{Incoming, Outgoing, Reply, Request, Unread, printable};
use prost::Message;
use tokio::sync::mpsc;
use tokio::task::AbortHandle;
use tokio_stream::StreamExt;
use tonic::codegen::BoxStream;
use tonic::service::Routes;
use tonic::{Response, Status, Streaming};
use tonic_health::ServingStatus;
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::{HealthReporter, HealthService};

use super::listener::{Caller, Voucher};
use crate::credentials::Federation;
use crate::session::{Event, Link};

/// The largest request for health or reflection.
const LARGEST_QUESTION: usize = 4 << 10;
/// Strangers cannot fill the log faster than this.
const WARNING_INTERVAL: Duration = Duration::from_millis(200);

/// What the network tells the thread that runs the session.
pub(super) enum Arrival {
    Stream { link: Link, instance: u64, outlet: Outlet },
    Event(Event, Option<Unread>),
}

/// The session's end of one stream. Dropping it ends the stream, after what was sent.
pub(super) struct Outlet {
    pub requests: mpsc::Sender<Request>,
    pub reply_limit: Arc<AtomicUsize>,
    reader: AbortHandle,
    _voucher: Option<Voucher>,
}

impl Drop for Outlet {
    fn drop(&mut self) {
        self.reader.abort();
    }
}

/// Lets agents in.
pub(super) struct Gate {
    names: Vec<String>,
    federation: Option<Federation>,
    arrivals: mpsc::UnboundedSender<Arrival>,
    serial: AtomicU64,
    last_warning: Mutex<Option<Instant>>,
}

impl Gate {
    pub fn routes(
        names: Vec<String>,
        federation: Option<Federation>,
        arrivals: mpsc::UnboundedSender<Arrival>,
    ) -> CoordinatorServer<Self> {
        let gate = Self { names, federation, arrivals, serial: AtomicU64::new(0), last_warning: Mutex::new(None) };
        CoordinatorServer::new(gate).max_decoding_message_size(LARGEST_FRAME)
    }

    fn identify(&self, hello: &Hello) -> Result<usize, Status> {
        if hello.protocol != PROTOCOL {
            return Err(Status::failed_precondition(format!(
                "it speaks protocol version {} and the coordinator version {PROTOCOL}; run the same release of fedsa \
                 on both",
                hello.protocol
            )));
        }
        match (self.names.binary_search(&hello.name), &self.federation) {
            (Ok(agent), None) => Ok(agent),
            (Ok(agent), Some(federation)) if federation.admits(&hello.name, &hello.token) => Ok(agent),
            (Err(_), None) => Err(Status::unauthenticated("the job has no agent of this name; check --name")),
            // One answer for both, so that a stranger cannot learn the names.
            (_, Some(_)) => Err(Status::unauthenticated(
                "its invite has been replaced, was made for another name, or is for an agent that this job does not \
                 have; get the current one from the coordinator",
            )),
        }
    }

    fn warn(&self, caller: Option<&Arc<Caller>>, name: &str, refusal: &Status) {
        let mut last = self.last_warning.lock().unwrap_or_else(PoisonError::into_inner);
        if last.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            *last = Some(Instant::now());
            let from = caller.map(|caller| format!(" from {}", caller.address)).unwrap_or_default();
            let name: String = name.chars().take(100).collect();
            tracing::warn!("refused agent {}{from}: {}", printable(&name), refusal.message());
        }
    }
}

#[tonic::async_trait]
impl Coordinator for Gate {
    type JoinStream = BoxStream<CoordinatorFrame>;

    async fn join(&self, call: tonic::Request<Streaming<AgentFrame>>) -> Result<Response<Self::JoinStream>, Status> {
        let caller = call.extensions().get::<Arc<Caller>>().cloned();
        let hello = call.metadata().get_bin(HELLO).and_then(|hello| Hello::decode(hello.to_bytes().ok()?).ok());
        let hello = hello.ok_or_else(|| Status::unauthenticated(format!("the call has no Hello in {HELLO}")))?;
        let agent = self.identify(&hello).inspect_err(|refusal| self.warn(caller.as_ref(), &hello.name, refusal))?;

        let link = Link { agent, serial: self.serial.fetch_add(1, Ordering::Relaxed) };
        let (requests, outgoing) = Outgoing::channel();
        let reply_limit = Arc::new(AtomicUsize::new(0));
        // The runtime has one thread, so the reader cannot report before the stream is announced.
        let reader =
            tokio::spawn(read(Incoming::new(call.into_inner(), Arc::clone(&reply_limit)), link, self.arrivals.clone()));
        let outlet =
            Outlet { requests, reply_limit, reader: reader.abort_handle(), _voucher: caller.map(Voucher::new) };
        let announced = self.arrivals.send(Arrival::Stream { link, instance: hello.instance, outlet });
        announced.map_err(|_| Status::unavailable("the coordinator is stopping"))?;
        Ok(Response::new(Box::pin(outgoing.map(Ok))))
    }
}

async fn read(mut replies: Incoming<Reply>, link: Link, arrivals: mpsc::UnboundedSender<Arrival>) {
    let last = loop {
        match replies.next().await {
            Ok(Ok((reply, unread))) => drop(arrivals.send(Arrival::Event(Event::Replied(link, reply), Some(unread)))),
            Ok(Err(why)) => break Event::Garbled(link, why),
            Err(_) => break Event::Left(link),
        }
    };
    arrivals.send(Arrival::Event(last, None)).ok();
}

/// All that a TLS port says in plaintext.
pub(super) fn refuse_plaintext() -> Routes {
    struct Closed;

    #[tonic::async_trait]
    impl Coordinator for Closed {
        type JoinStream = BoxStream<CoordinatorFrame>;

        async fn join(&self, _: tonic::Request<Streaming<AgentFrame>>) -> Result<Response<Self::JoinStream>, Status> {
            Err(Status::failed_precondition(
                "it came in plaintext and the coordinator serves only TLS; use --invite FILE in place of --insecure",
            ))
        }
    }

    Routes::new(CoordinatorServer::new(Closed))
}

/// The standard health and reflection services.
pub(super) async fn probes() -> Result<Routes, Fault> {
    let reporter = HealthReporter::new();
    reporter.set_service_status(wire::coordinator_server::SERVICE_NAME, ServingStatus::Serving).await;
    let health = HealthServer::new(HealthService::from_health_reporter(reporter));
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(wire::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    // Many clients still ask for the older version only.
    let (current, older) = (reflection().build_v1(), reflection().build_v1alpha());
    Ok(Routes::new(health.max_decoding_message_size(LARGEST_QUESTION))
        .add_service(current.map_err(Fault::failed)?.max_decoding_message_size(LARGEST_QUESTION))
        .add_service(older.map_err(Fault::failed)?.max_decoding_message_size(LARGEST_QUESTION)))
}
