//! What both ends agree about a connection.

use std::sync::Arc;
use std::time::Duration;

use tokio_rustls::rustls::crypto::{CryptoProvider, ring};

/// The version in a Hello.
pub const PROTOCOL: u32 = 1;
/// The metadata entry that holds the Hello.
pub const HELLO: &str = "fedsa-hello-bin";
/// The name in every coordinator's certificate. Trust comes from pinning, so the host's own name never matters.
pub const SERVER_NAME: &str = "fedsa";
/// HTTP/2, as TLS names it.
pub const ALPN: &[u8] = b"h2";

/// The largest gRPC message, and the largest HTTP/2 frame.
pub const LARGEST_FRAME: usize = 1 << 20;
/// The bytes that a peer may have in flight on one stream. More would only pile up outside the cache.
pub const STREAM_WINDOW: u32 = 1 << 20;
/// The bytes that a peer may have in flight on one connection.
pub const CONNECTION_WINDOW: u32 = 16 << 20;
/// The most bytes of headers on a call.
pub const LARGEST_HEADERS: u32 = 16 << 10;
/// The largest summary, and what an agent's state may take beyond a trace.
pub const LARGEST_DOCUMENT: usize = 1 << 30;

/// How long a connection and its handshakes may take.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How often the event loops look up from their work, to notice a signal or publish their status.
pub const TICK: Duration = Duration::from_millis(100);

/// The ciphers for TLS. They are always named, as rustls panics if left to choose in a program that links two sets.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds wherever there is a C compiler")]
pub fn ciphers() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

/// How long one end bears with the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Patience {
    /// How long the other end may be away before this one gives up.
    pub wait: Duration,
    /// How long a link may be silent before it is dropped. Work on a round, however long, is not silence.
    pub silence: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self { wait: Duration::from_secs(600), silence: Duration::from_secs(20) }
    }
}

impl Patience {
    /// The quiet time after which a ping goes out.
    pub fn ping_interval(&self) -> Duration {
        self.silence / 4
    }

    /// How long its answer may take.
    pub fn ping_timeout(&self) -> Duration {
        self.silence - self.ping_interval()
    }
}
