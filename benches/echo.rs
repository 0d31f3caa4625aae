//! A bare tonic star: plaintext, no checks and no work. It shows what gRPC itself allows on this machine.
//!
//!     echo AGENTS ROUNDS

use std::process::Command;
use std::time::Instant;

use fedsa_proto::wire::coordinator_client::CoordinatorClient;
use fedsa_proto::wire::coordinator_server::{Coordinator, CoordinatorServer};
use fedsa_proto::wire::{AgentFrame, Chunk, CoordinatorFrame, agent_frame, coordinator_frame};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic::{Request, Response, Status, Streaming};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Sixteen numbers.
static THETA: [u8; 128] = [0; 128];

type Orders = mpsc::Sender<Result<CoordinatorFrame, Status>>;

struct Hub(mpsc::UnboundedSender<(Orders, Streaming<AgentFrame>)>);

#[tonic::async_trait]
impl Coordinator for Hub {
    type JoinStream = ReceiverStream<Result<CoordinatorFrame, Status>>;

    async fn join(&self, request: Request<Streaming<AgentFrame>>) -> Result<Response<Self::JoinStream>, Status> {
        let (orders, stream) = mpsc::channel(2);
        self.0.send((orders, request.into_inner())).map_err(|_| Status::unavailable("over"))?;
        Ok(Response::new(stream.into()))
    }
}

async fn serve(agents: usize, rounds: u32) -> anyhow::Result<()> {
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse()?)?.with_nodelay(Some(true));
    let (address, (hub, mut arrivals)) = (format!("http://{}", incoming.local_addr()?), mpsc::unbounded_channel());
    tokio::spawn(Server::builder().serve_with_incoming(CoordinatorServer::new(Hub(hub)), incoming));
    let (mut children, mut streams) = (Vec::new(), Vec::new());
    for _ in 0..agents {
        children.push(Command::new(std::env::current_exe()?).arg(&address).spawn()?);
        streams.extend(arrivals.recv().await);
    }
    let start = Instant::now();
    for _ in 0..rounds {
        for (orders, _) in &streams {
            let chunk = Chunk { data: THETA[..].into(), ..Chunk::default() };
            orders.send(Ok(CoordinatorFrame { body: Some(coordinator_frame::Body::Chunk(chunk)) })).await?;
        }
        for (_, uploads) in &mut streams {
            uploads.message().await?;
        }
    }
    println!("{}", serde_json::json!({ "rounds_per_s": f64::from(rounds) / start.elapsed().as_secs_f64() }));
    Ok(children.iter_mut().try_for_each(|child| child.kill().and_then(|()| child.wait().map(drop)))?)
}

async fn answer(address: String) -> anyhow::Result<()> {
    let (uploads, stream) = mpsc::channel(2);
    let mut client = CoordinatorClient::new(Endpoint::from_shared(address)?.connect().await?);
    let mut orders = client.join(ReceiverStream::new(stream)).await?.into_inner();
    while let Some(CoordinatorFrame { body: Some(coordinator_frame::Body::Chunk(chunk)) }) = orders.message().await? {
        uploads.send(AgentFrame { body: Some(agent_frame::Body::Chunk(chunk)) }).await?;
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    // Spawned, since waking the future that the runtime blocks on costs a system call.
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [agents, rounds] => tokio::spawn(serve(agents.parse()?, rounds.parse()?)).await?,
        [address] => tokio::spawn(answer(address.clone())).await?,
        _ => anyhow::bail!("give the numbers of agents and of rounds"),
    }
}
