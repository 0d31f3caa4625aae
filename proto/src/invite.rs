//! Invites: all that an agent needs to find its coordinator, trust it, and prove its own name.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::str::FromStr;

use fedsa_common::Fault;
use serde::{Deserialize, Serialize};

use crate::printable;

/// Where a coordinator can be dialled: `HOST:PORT`, with an IPv6 host in brackets.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Address(String);

impl FromStr for Address {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        let refuse = |why: &str| Err(Fault::bad_input(format!("{text:?} {why}")));
        let (host, port) = text.rsplit_once(':').unwrap_or_default();
        let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let is_host = match bracketed {
            Some(host) => host.parse::<Ipv6Addr>().is_ok(),
            None => !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)),
        };
        if !is_host || !port.parse::<u16>().is_ok_and(|port| port > 0) {
            return refuse("is not HOST:PORT; write it like coordinator.example:7600, 10.0.0.5:7600 or [::1]:7600");
        }
        if bracketed.unwrap_or(host).parse::<IpAddr>().is_ok_and(|ip| ip.is_unspecified()) {
            return refuse("is an address to listen on, not one to dial; use the coordinator's host name or address");
        }
        Ok(Self(text.to_owned()))
    }
}

impl TryFrom<String> for Address {
    type Error = Fault;

    fn try_from(text: String) -> Result<Self, Fault> {
        text.parse()
    }
}

impl TryFrom<SocketAddr> for Address {
    type Error = Fault;

    fn try_from(socket: SocketAddr) -> Result<Self, Fault> {
        socket.to_string().parse()
    }
}

impl Address {
    /// As `HOST:PORT`.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The secret part of an invite.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credential {
    /// The coordinator's certificate in PEM: the only one that the agent will accept.
    pub authority: String,
    /// Proves the agent's name.
    pub token: String,
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Credential").finish_non_exhaustive()
    }
}

/// One agent's way into one federation. On disk it is a JSON document.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invite {
    /// [`Invite::FORMAT`] of the release that wrote it.
    pub format: u32,
    /// The agent's name in the spec.
    pub name: String,
    /// Where the coordinator is.
    pub address: Address,
    /// Whether a user chose the address. If not, it follows wherever the coordinator listens.
    pub advertised: bool,
    /// What makes it secret.
    #[serde(flatten)]
    pub credential: Credential,
}

impl Invite {
    /// The format that this release writes.
    pub const FORMAT: u32 = 1;
    const LARGEST: u64 = 64 << 10;

    /// Reads an invite file. No error quotes it.
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let refuse = |why| Fault::bad_input(format!("{}: {why}", path.display()));
        let mut text = Vec::new();
        File::open(path).and_then(|file| file.take(Self::LARGEST).read_to_end(&mut text)).map_err(|error| {
            refuse(format!("{error}; `fedsa coordinator` and `fedsa invite` write the invites, in --credentials"))
        })?;
        Self::parse(&text).map_err(refuse)
    }

    fn parse(text: &[u8]) -> Result<Self, String> {
        let damaged = |_| "this is not a whole fedsa invite; copy it again from the coordinator".to_owned();
        let document: serde_json::Value = serde_json::from_slice(text).map_err(damaged)?;
        if let Some(format) = document["format"].as_u64().filter(|&format| format > Self::FORMAT.into()) {
            return Err(format!("this invite has format {format}, from a later fedsa; upgrade this one"));
        }
        if let Some(Err(fault)) = document["address"].as_str().map(Address::from_str) {
            return Err(format!("its address {fault}"));
        }
        let invite: Self = serde_json::from_value(document).map_err(damaged)?;
        Ok(Self { name: printable(&invite.name), ..invite })
    }

    /// The contents of its file.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("plain data always serialises") + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = r#"{"format": 1, "name": "icy", "address": "hub:7600", "advertised": true,
        "authority": "PEM", "token": "SECRET"}"#;

    #[test]
    fn addresses_are_hosts_with_ports() {
        for good in ["hub.example:1", "10.0.0.5:7600", "[::1]:7600", "my_host:65535"] {
            assert_eq!(good.parse::<Address>().unwrap().as_str(), good);
        }
        for bad in ["hub", ":1", "hub:0", "hub:65536", "::1:7600", "[hub]:1", "http://hub:1", "a b:1", ""] {
            assert!(bad.parse::<Address>().unwrap_err().to_string().contains("HOST:PORT"), "{bad}");
        }
        for wildcard in ["0.0.0.0:7600", "[::]:7600"] {
            assert!(wildcard.parse::<Address>().unwrap_err().to_string().contains("not one to dial"));
        }
    }

    #[test]
    fn format_1_is_read_and_written_back() {
        let invite = Invite::parse(FORMAT_1.as_bytes()).unwrap();
        assert_eq!((invite.name.as_str(), invite.credential.token.as_str()), ("icy", "SECRET"));
        assert_eq!(Invite::parse(invite.to_json().as_bytes()).as_ref(), Ok(&invite));
        assert!(!format!("{invite:?}").contains("SECRET"));
    }

    #[test]
    fn a_bad_invite_is_named_but_never_quoted() {
        let error = |text: &str| Invite::parse(text.as_bytes()).unwrap_err();
        assert!(error(&FORMAT_1.replace(": 1,", ": 2,")).contains("later fedsa"));
        assert!(error(&FORMAT_1.replace("hub", "0.0.0.0")).contains("not one to dial"));
        for damaged in [&FORMAT_1[..FORMAT_1.len() - 2], &FORMAT_1.replace("true", "\"SECRET\""), "\"SECRET\""] {
            assert!(error(damaged).contains("not a whole fedsa invite") && !error(damaged).contains("SECRET"));
        }
    }
}
