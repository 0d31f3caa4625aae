//! Opening a connection: TCP, TLS pinned to the invite's authority, and HTTP/2.

use std::error::Error;
use std::io;
use std::sync::Arc;

use fedsa_common::Fault;
use fedsa_proto::link::{self, ALPN, HANDSHAKE_TIMEOUT, Patience, SERVER_NAME};
use fedsa_proto::{Address, printable};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore};
use tonic::body::Body;

/// Why an agent is not connected.
#[derive(Debug)]
pub(super) enum Setback {
    /// It may work next time.
    Passing(String),
    /// It never will.
    Final(Fault),
}

impl Setback {
    /// A passing setback, told by its first cause: the layers above only say "transport error".
    pub fn caused_by(error: &(dyn Error + 'static)) -> Self {
        let root = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
        let cause = root.to_string();
        // rustls explains an abrupt end at length, for programmers.
        Self::Passing(if cause.contains("close_notify") { "the connection was cut".into() } else { printable(&cause) })
    }
}

impl From<io::Error> for Setback {
    fn from(error: io::Error) -> Self {
        Self::caused_by(&error)
    }
}

/// A coordinator, and the certificate that it must show.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Destination {
    pub address: Address,
    pub authority: Option<String>,
}

impl Destination {
    /// A connection that lasts as long as the calls on it.
    pub async fn dial(&self, patience: Patience) -> Result<SendRequest<Body>, Setback> {
        let damaged = |_| Fault::bad_input("the invite's certificate is damaged; copy the invite again");
        let tls = self.authority.as_deref().map(pinned).transpose().map_err(damaged).map_err(Setback::Final)?;
        let socket = self.connect().await?;
        socket.set_nodelay(true)?;
        let Some(tls) = tls else { return speak_http2(socket, patience).await };
        let name = ServerName::try_from(SERVER_NAME).expect("it is a valid name");
        match timeout(HANDSHAKE_TIMEOUT.min(patience.silence), tls.connect(name, socket)).await {
            Ok(Ok(stream)) => speak_http2(stream, patience).await,
            Ok(Err(error)) => Err(self.tls_setback(error)),
            Err(_) => Err(Setback::Passing("it took the connection but did not answer".into())),
        }
    }

    /// Tries each of the host's addresses with a timeout of its own, as the first may be a dead IPv6 route.
    async fn connect(&self) -> io::Result<TcpStream> {
        let mut last_error = io::ErrorKind::AddrNotAvailable.into();
        for address in tokio::net::lookup_host(self.address.as_str()).await? {
            match timeout(HANDSHAKE_TIMEOUT / 2, TcpStream::connect(address)).await {
                Ok(Ok(socket)) => return Ok(socket),
                Ok(Err(error)) => last_error = error,
                Err(_) => last_error = io::ErrorKind::TimedOut.into(),
            }
        }
        Err(last_error)
    }

    fn tls_setback(&self, error: io::Error) -> Setback {
        let cause = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => {
                "belongs to another federation than this invite; check the address, or get an invite from that \
                 coordinator's --credentials"
            }
            Some(rustls::Error::InvalidMessage(_)) => {
                "answers in plaintext, and an invite needs TLS; start the coordinator without --insecure, or check \
                 the address"
            }
            _ => return error.into(),
        };
        Setback::Final(Fault::failed(format!("the server at {} {cause}", self.address)))
    }
}

fn pinned(authority: &str) -> Result<TlsConnector, Box<dyn Error>> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(authority.as_bytes())?)?;
    let builder = ClientConfig::builder_with_provider(link::ciphers());
    let builder = builder.with_protocol_versions(&[&rustls::version::TLS13])?;
    let mut config = builder.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![ALPN.to_vec()];
    Ok(Arc::new(config).into())
}

async fn speak_http2<S>(stream: S, patience: Patience) -> Result<SendRequest<Body>, Setback>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let handshake = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(patience.ping_interval())
        .keep_alive_timeout(patience.ping_timeout())
        .keep_alive_while_idle(true)
        .initial_stream_window_size(link::STREAM_WINDOW)
        .initial_connection_window_size(link::CONNECTION_WINDOW)
        .max_frame_size(link::LARGEST_FRAME as u32)
        .max_header_list_size(link::LARGEST_HEADERS)
        .handshake(TokioIo::new(stream));
    let (calls, connection) = handshake.await.map_err(|error| Setback::caused_by(&error))?;
    tokio::spawn(connection);
    Ok(calls)
}
