//! Agents and probes that are not the `fedsa` command: a stock gRPC client, and the library with a site of one's own.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use fedsa::network::{self, Invite, Launch, NetworkOptions, Parting, Patience};
use fedsa::{RunOptions, Sharing, TableSite};
use fedsa_agent::participant::Participant;
use fedsa_common::{Brief, Description, Evaluation, Fault, Prepared, Routine, Site, Verdict};
use fedsa_proto::link::{HELLO, PROTOCOL};
use fedsa_proto::wire::Hello;
use fedsa_proto::wire::coordinator_client::CoordinatorClient;
use fedsa_proto::{Incoming, Outgoing, Reply, Request};
use prost::Message;
use tonic::metadata::MetadataValue;
use tonic::transport::{Channel, Endpoint};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;

use super::{Federation, Running, invite, jobs};

async fn channel(address: &str) -> Channel {
    Endpoint::from_shared(format!("http://{address}")).unwrap().connect().await.unwrap()
}

fn site(name: &str) -> TableSite {
    TableSite::new(name.into(), None, Sharing::Everything)
}

/// Takes part as `site-0`, with its uploads tampered with, and gives the reason why it was turned away.
async fn misbehave(address: &str, protocol: u32, tamper: fn(&mut Vec<f64>)) -> String {
    let (replies, outgoing) = Outgoing::<Reply>::channel();
    let mut call = tonic::Request::new(outgoing);
    let hello = Hello { protocol, name: "site-0".into(), token: String::new(), instance: 1 };
    call.metadata_mut().insert_bin(HELLO, MetadataValue::from_bytes(&hello.encode_to_vec()));
    let mut requests = match CoordinatorClient::new(channel(address).await).join(call).await {
        Ok(frames) => Incoming::<Request>::new(frames.into_inner(), Arc::new(AtomicUsize::new(usize::MAX))),
        Err(status) => return status.message().into(),
    };
    let mut participant = Participant::new(hello.name, Box::new(site("site-0")));
    loop {
        let mut reply = match requests.next().await.unwrap().unwrap().0 {
            Request::Refuse(reason) => return reason,
            request => participant.handle(request).reply.unwrap(),
        };
        if let Reply::Uploaded { upload, .. } = &mut reply {
            tamper(&mut Arc::make_mut(upload).values);
        }
        replies.send(reply).await.unwrap();
    }
}

#[tokio::test]
async fn bad_uploads_and_other_versions_are_refused_by_name() {
    let federation = Federation::new("");
    let (coordinator, address) = (federation.coordinator(&["--insecure"]), &federation.relay.address);
    let agent =
        |name| Running::start(&federation.sandbox, &["agent", "--insecure", "--coordinator", address, "--name", name]);
    let mut agents = vec![agent("site-1"), agent("site-2")];
    assert!(misbehave(address, PROTOCOL + 1, |_| {}).await.contains("protocol version 2"));
    assert!(misbehave(address, PROTOCOL, |values| values[1] = f64::NAN).await.contains("not finite"));
    assert!(misbehave(address, PROTOCOL, |values| values.push(0.0)).await.contains("wrong length"));
    assert!(misbehave(address, PROTOCOL, |values| values.resize(1 << 20, 0.0)).await.contains("too large"));
    coordinator.hear("agent site-0: its upload for round 0 was refused");
    agents.push(agent("site-0"));
    federation.finish_exactly(coordinator, agents);
}

#[tokio::test]
async fn the_health_port_serves_health_and_reflection_but_no_agent() {
    let federation = Federation::new("");
    let coordinator = federation.coordinator(&["--health", "127.0.0.1:0"]);
    let address = coordinator.hear("health checks are served on");
    for service in ["", "fedsa.v1.Coordinator"] {
        let answer =
            HealthClient::new(channel(&address).await).check(HealthCheckRequest { service: service.into() }).await;
        assert_eq!(answer.unwrap().into_inner().status(), ServingStatus::Serving);
    }
    let question = ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::ListServices(String::new())),
    };
    let answers =
        ServerReflectionClient::new(channel(&address).await).server_reflection_info(tokio_stream::once(question)).await;
    assert!(format!("{:?}", answers.unwrap().into_inner().message().await).contains("fedsa.v1.Coordinator"));
    let agent = ["agent", "--insecure", "--coordinator", &address, "--name", "site-0"];
    federation.sandbox.run(&agent).expect(1).says(&["no fedsa coordinator"]);
}

/// A site whose own code keeps its thread for longer than a link may be silent.
struct Slow(TableSite);

impl Site for Slow {
    fn describe(&mut self, brief: &Brief) -> Result<Description, Fault> {
        self.0.describe(brief)
    }

    fn prepare(&mut self, routine: &Routine, layout: &[u8]) -> Result<Prepared, Fault> {
        std::thread::sleep(Duration::from_secs(6));
        self.0.prepare(routine, layout)
    }

    fn evaluate(&mut self, verdict: &Verdict) -> Result<Evaluation, Fault> {
        self.0.evaluate(verdict)
    }
}

#[test]
fn long_work_in_a_library_agent_is_not_taken_for_death() {
    let federation = Federation::new("");
    let coordinator = federation.coordinator(&["--link-timeout", "4s"]);
    let agents = vec![federation.agent(1, &[]), federation.agent(2, &[])];
    let ticket = Invite::read(&federation.sandbox.path(&invite(0))).unwrap().into();
    let patience = Patience { silence: Duration::from_secs(4), ..Patience::default() };
    assert_eq!(
        network::join(vec![(ticket, Box::new(Slow(site("site-0"))))], patience, &mut || false),
        Ok(Parting::Finished)
    );
    assert!(!coordinator.log().contains("lost the link"), "{}", coordinator.log());
    federation.finish_exactly(coordinator, agents);
}

#[test]
fn a_library_agent_can_be_cancelled() {
    let federation = Federation::new("");
    let ticket = Invite::read(&federation.sandbox.path(&invite(0))).unwrap().into();
    let parting = network::join(vec![(ticket, Box::new(site("site-0")))], Patience::default(), &mut || true);
    assert_eq!(parting, Ok(Parting::Interrupted));
}

#[test]
fn the_library_runs_tables_in_memory_beside_a_site_of_its_own() {
    let job = jobs::job(&format!("rounds = 20\n{}", jobs::REGRESSION));
    let own = TableSite::new("site-1".into(), job.table_source("site-1").cloned(), Sharing::Everything);
    let (options, network) = (RunOptions::default(), NetworkOptions::default());
    let launch = Launch { command: vec![env!("CARGO_BIN_EXE_fedsa").into()], processes: None };
    let sites = [("site-1".to_owned(), Box::new(own) as Box<dyn Site>)].into();
    let outcome = network::run_with_sites(&job, &options, &network, &launch, sites).unwrap();
    assert_eq!(outcome.result.digest, fedsa::simulate(&job, &options, None).unwrap().result.digest);
    let status = network.status.lock().unwrap();
    assert!(status.round == 20 && status.agents.iter().all(|agent| agent.latency.is_some()), "{status:?}");
}
