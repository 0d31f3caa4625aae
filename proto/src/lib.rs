//! What both ends of the wire share: the gRPC protocol, its checked conversions, invites, and the event loop.

#[cfg(target_endian = "big")]
compile_error!("arrays go on the wire as they lie in memory, which must be little-endian");

mod blob;
mod framing;
mod invite;
pub mod link;
mod message;
mod parts;
mod polling;
mod reactor;
mod reply;
mod request;
#[cfg(test)]
mod tests;
mod text;

pub use framing::{Decoder, Framed, Incoming, Malformed, Outgoing, Unread};
pub use invite::{Address, Credential, Invite};
pub use message::{Broadcast, Reply, Request, Round};
pub use reactor::{Inbox, Reactor};
pub use text::{printable, spoken};

/// The messages and stubs generated from `fedsa/v1/fedsa.proto`.
pub mod wire {
    tonic::include_proto!("fedsa.v1");

    /// The encoded descriptors, for reflection.
    pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptor");
}
