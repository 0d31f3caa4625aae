//! Connections: accepting them, TLS, and keeping those without an agent few and brief.

use std::collections::VecDeque;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fedsa_common::Fault;
use fedsa_proto::link::{self, HANDSHAKE_TIMEOUT, Patience, TICK};
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::{Domain, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tonic::service::Routes;
use tower::ServiceExt;

/// The connections and streams allowed beyond one for each agent.
const SPARE_CONNECTIONS: usize = 256;
const SPARE_STREAMS: usize = 16;
/// The first byte of a TLS handshake.
const TLS_HANDSHAKE: u8 = 0x16;

/// A bound port. Callers wait in its backlog until it is served.
#[derive(Debug)]
pub struct Port {
    listener: std::net::TcpListener,
    address: SocketAddr,
}

impl Port {
    /// Binds `HOST:PORT`. Port 0 takes any free one.
    pub fn bind(address: &str) -> Result<Self, Fault> {
        let resolved = address.to_socket_addrs().map_err(|error| {
            Fault::bad_input(format!("cannot listen on {address:?}: {error}; write it like 0.0.0.0:7600 or [::]:7600"))
        })?;
        let mut last_error = io::ErrorKind::AddrNotAvailable.into();
        for candidate in resolved {
            match Self::bind_one(candidate) {
                Ok(port) => return Ok(port),
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                    return Err(Fault::failed(format!(
                        "cannot listen on {address}: it is in use; choose another port"
                    )));
                }
                Err(error) => last_error = error,
            }
        }
        Err(Fault::bad_input(format!("cannot listen on {address}: {last_error}; give an address of this machine")))
    }

    fn bind_one(address: SocketAddr) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        // A restarted coordinator must not wait for the old one's connections to time out.
        #[cfg(unix)]
        socket.set_reuse_address(true)?;
        socket.bind(&address.into())?;
        socket.listen(4096)?;
        socket.set_nonblocking(true)?;
        let listener = std::net::TcpListener::from(socket);
        Ok(Self { address: listener.local_addr()?, listener })
    }

    /// The address that it got.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Hands it to the runtime, within which this must be called.
    pub fn register(self) -> Result<TcpListener, Fault> {
        TcpListener::from_std(self.listener).map_err(Fault::failed)
    }
}

/// A connection, as the calls on it see it.
#[derive(Debug)]
pub(super) struct Caller {
    pub address: SocketAddr,
    agents: AtomicUsize,
}

impl Caller {
    fn is_stranger(&self) -> bool {
        self.agents.load(Ordering::Relaxed) == 0
    }
}

/// Keeps a connection open for as long as an agent's stream is on it.
pub(super) struct Voucher(Arc<Caller>);

impl Voucher {
    pub fn new(caller: Arc<Caller>) -> Self {
        caller.agents.fetch_add(1, Ordering::Relaxed);
        Self(caller)
    }
}

impl Drop for Voucher {
    fn drop(&mut self) {
        self.0.agents.fetch_sub(1, Ordering::Relaxed);
    }
}

/// How one port is served.
pub(super) struct Door {
    pub routes: Routes,
    pub tls: Option<TlsAcceptor>,
    pub patience: Patience,
    /// How many agents may come in by it.
    pub agents: usize,
}

impl Door {
    pub async fn serve(self, listener: TcpListener) {
        let door = Arc::new(self);
        let mut open: VecDeque<(Arc<Caller>, AbortHandle)> = VecDeque::new();
        loop {
            let (socket, address) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(10 * TICK).await;
                    continue;
                }
            };
            open.retain(|(_, task)| !task.is_finished());
            // The oldest stranger makes room, so that idle connections cannot lock agents out.
            if open.len() >= door.agents + SPARE_CONNECTIONS {
                let oldest = open.iter().position(|(caller, _)| caller.is_stranger()).and_then(|at| open.remove(at));
                let Some((_, task)) = oldest else { continue };
                task.abort();
            }
            let caller = Arc::new(Caller { address, agents: AtomicUsize::new(0) });
            let task = tokio::spawn(Arc::clone(&door).attend(socket, Arc::clone(&caller)));
            open.push_back((caller, task.abort_handle()));
        }
    }

    async fn attend(self: Arc<Self>, socket: TcpStream, caller: Arc<Caller>) {
        let outstayed = async {
            // Seen twice in a row, so that a stream that has just ended can still say why.
            let mut was_stranger = true;
            loop {
                sleep(HANDSHAKE_TIMEOUT).await;
                if std::mem::replace(&mut was_stranger, caller.is_stranger()) && caller.is_stranger() {
                    break;
                }
            }
        };
        // In a task of its own, as the connection wakes with every message and this one need not.
        let mut talk = tokio::task::JoinSet::new();
        talk.spawn(self.talk(socket, Arc::clone(&caller)));
        tokio::select! {
            ending = talk.join_next() => tracing::debug!("the connection from {} ended: {ending:?}", caller.address),
            () = outstayed => tracing::debug!("closed the connection from {}, which held no agent", caller.address),
        }
    }

    async fn talk(self: Arc<Self>, socket: TcpStream, caller: Arc<Caller>) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let mut first = [0];
        timeout(HANDSHAKE_TIMEOUT, socket.peek(&mut first)).await??;
        match &self.tls {
            Some(tls) if first == [TLS_HANDSHAKE] => {
                let stream = timeout(HANDSHAKE_TIMEOUT, tls.accept(socket)).await??;
                self.speak_grpc(stream, self.routes.clone(), caller).await
            }
            Some(_) => self.speak_grpc(socket, super::service::refuse_plaintext(), caller).await,
            None => self.speak_grpc(socket, self.routes.clone(), caller).await,
        }
    }

    async fn speak_grpc<S>(&self, stream: S, routes: Routes, caller: Arc<Caller>) -> io::Result<()>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let service = routes.map_request(move |mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(Arc::clone(&caller));
            request
        });
        let connection = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(self.patience.ping_interval())
            .keep_alive_timeout(self.patience.ping_timeout())
            .initial_stream_window_size(link::STREAM_WINDOW)
            .initial_connection_window_size(link::CONNECTION_WINDOW)
            .max_frame_size(link::LARGEST_FRAME as u32)
            .max_header_list_size(link::LARGEST_HEADERS)
            .max_concurrent_streams(u32::try_from(self.agents + SPARE_STREAMS).unwrap_or(u32::MAX))
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(service));
        connection.await.map_err(io::Error::other)
    }
}
