//! A federation's secrets: the coordinator's TLS identity and a token for each agent.
//!
//! On disk an agent's invite file is the only record of its token, so replacing or deleting that file revokes it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use fedsa_common::Fault;
use fedsa_proto::link::{self, ALPN, SERVER_NAME};
use fedsa_proto::{Address, Credential, Invite};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use tempfile::NamedTempFile;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{self, ServerConfig};

/// The coordinator's certificate and key, in PEM. Invites pin the certificate, which signs itself.
#[derive(Serialize, Deserialize)]
struct Identity {
    format: u32,
    certificate: String,
    key: String,
}

impl Identity {
    const FORMAT: u32 = 1;
    const FILE: &str = "coordinator.key";

    fn generate() -> Result<Self, Fault> {
        let made = rcgen::generate_simple_self_signed([SERVER_NAME.to_owned()]).map_err(Fault::failed)?;
        Ok(Self { format: Self::FORMAT, certificate: made.cert.pem(), key: made.signing_key.serialize_pem() })
    }

    fn read(path: &Path) -> Result<Self, Fault> {
        let text = fs::read(path).map_err(|error| unusable(path, error))?;
        let identity = serde_json::from_slice::<Self>(&text).ok();
        identity.filter(|identity| identity.format == Self::FORMAT && identity.tls().is_ok()).ok_or_else(|| {
            unusable(path, "it is damaged or from a later fedsa; restore it, or delete it and hand out new invites")
        })
    }

    fn tls(&self) -> Result<ServerConfig, Box<dyn std::error::Error>> {
        let certificate = CertificateDer::from_pem_slice(self.certificate.as_bytes())?;
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())?;
        let builder = ServerConfig::builder_with_provider(link::ciphers());
        let builder = builder.with_protocol_versions(&[&rustls::version::TLS13])?.with_no_client_auth();
        let mut config = builder.with_single_cert(vec![certificate], key)?;
        config.alpn_protocols = vec![ALPN.to_vec()];
        config.send_tls13_tickets = 0;
        Ok(config)
    }

    fn credential(&self) -> Credential {
        Credential {
            authority: self.certificate.clone(),
            token: BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()),
        }
    }
}

enum Tokens {
    InMemory(BTreeMap<String, String>),
    InFolder(PathBuf),
}

/// What a coordinator needs to prove itself and to check agents.
pub struct Federation {
    identity: Identity,
    tokens: Tokens,
}

/// Where invites should say that the coordinator is.
#[derive(Clone, Debug)]
pub enum Whereabouts {
    /// The user's choice, which every invite gets.
    Advertised(Address),
    /// Where it listens now, for the invites that have no advertised address.
    Listening(Address),
}

impl Federation {
    /// A federation for one run, of which nothing reaches the disk, with a credential for each of `names`.
    pub fn ephemeral(names: &[String]) -> Result<(Self, Vec<Credential>), Fault> {
        let identity = Identity::generate()?;
        let credentials: Vec<Credential> = names.iter().map(|_| identity.credential()).collect();
        let tokens = names.iter().cloned().zip(credentials.iter().map(|credential| credential.token.clone())).collect();
        Ok((Self { identity, tokens: Tokens::InMemory(tokens) }, credentials))
    }

    /// The federation in `folder`, created if need be. A folder that lacks nothing is not written to.
    pub fn open(folder: &Path) -> Result<Self, Fault> {
        let path = folder.join(Identity::FILE);
        if !path.try_exists().map_err(|error| unusable(folder, error))? {
            let text = serde_json::to_string_pretty(&Identity::generate()?).map_err(Fault::failed)?;
            // Of two processes that get here together, one wins and both read its file.
            let made =
                make_private_folder(folder).and_then(|()| Ok(private_file(folder, &text)?.persist_noclobber(&path)?));
            if let Some(error) = made.err().filter(|_| !path.exists()) {
                return Err(unusable(folder, error));
            }
        }
        Ok(Self { identity: Identity::read(&path)?, tokens: Tokens::InFolder(folder.to_owned()) })
    }

    /// Where the named agent's invite is kept.
    pub fn invite_path(folder: &Path, name: &str) -> PathBuf {
        folder.join(format!("{name}.invite"))
    }

    /// Sees to it that the named agent has an invite, with a new token if `replace`. Says whether its file changed.
    pub fn invite(&self, name: &str, whereabouts: &Whereabouts, replace: bool) -> Result<bool, Fault> {
        let Tokens::InFolder(folder) = &self.tokens else { return Ok(false) };
        let path = Self::invite_path(folder, name);
        let old = if replace || !path.exists() { None } else { Some(Invite::read(&path)?) };
        let old = old.filter(|old| self.issued(old, name));
        let (address, advertised) = match (whereabouts, &old) {
            (Whereabouts::Advertised(address), _) => (address.clone(), true),
            (Whereabouts::Listening(_), Some(old)) if old.advertised => (old.address.clone(), true),
            (Whereabouts::Listening(address), _) => (address.clone(), false),
        };
        if old.as_ref().is_some_and(|old| old.address == address) {
            return Ok(false);
        }
        let credential = old.map_or_else(|| self.identity.credential(), |old| old.credential);
        let invite = Invite { format: Invite::FORMAT, name: name.to_owned(), address, advertised, credential };
        let written = private_file(folder, &invite.to_json()).and_then(|file| Ok(file.persist(&path)?));
        written.map(|_| true).map_err(|error| unusable(&path, error))
    }

    fn issued(&self, invite: &Invite, name: &str) -> bool {
        invite.name == name && invite.credential.authority == self.identity.certificate
    }

    /// Whether `token` is that of `name`, which must be one of the job's. A folder is read anew each time, so that a
    /// replaced invite stops working at once.
    pub(crate) fn admits(&self, name: &str, token: &str) -> bool {
        let expected = match &self.tokens {
            Tokens::InMemory(tokens) => tokens.get(name).cloned(),
            Tokens::InFolder(folder) => {
                let invite = Invite::read(&Self::invite_path(folder, name)).ok();
                invite.filter(|invite| self.issued(invite, name)).map(|invite| invite.credential.token)
            }
        };
        expected.is_some_and(|expected| !token.is_empty() && bool::from(expected.as_bytes().ct_eq(token.as_bytes())))
    }

    pub(crate) fn tls(&self) -> Result<ServerConfig, Fault> {
        self.identity.tls().map_err(Fault::failed)
    }
}

fn unusable(path: &Path, why: impl Display) -> Fault {
    Fault::bad_input(format!("cannot use the credentials at {}: {why}", path.display()))
}

/// Creates the folder for its owner alone, and hides it from git. One that holds other things keeps its ways.
fn make_private_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let is_empty = fs::read_dir(folder)?.next().is_none();
    #[cfg(unix)]
    if is_empty {
        use std::os::unix::fs::PermissionsExt;
        match fs::set_permissions(folder, fs::Permissions::from_mode(0o700)) {
            // A mounted volume may belong to someone else. The files in it are private all the same.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
            other => other?,
        }
    }
    let patterns = if is_empty { "*\n".to_owned() } else { format!("\n/{}\n/*.invite\n", Identity::FILE) };
    fs::File::options().create(true).append(true).open(folder.join(".gitignore"))?.write_all(patterns.as_bytes())
}

/// A temporary file, which only its owner can read, holding `text` on disk.
fn private_file(folder: &Path, text: &str) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listening(address: &str) -> Whereabouts {
        Whereabouts::Listening(address.parse().unwrap())
    }

    fn read(folder: &Path, name: &str) -> Invite {
        Invite::read(&Federation::invite_path(folder, name)).unwrap()
    }

    #[test]
    fn a_token_proves_one_name_until_it_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let federation = Federation::open(folder.path()).unwrap();
        let invite = |name, replace| {
            federation.invite(name, &listening("hub:1"), replace).unwrap();
            read(folder.path(), name).credential.token
        };
        let (a, b) = (invite("a", false), invite("b", false));
        assert!(federation.admits("a", &a) && !federation.admits("a", &b) && !federation.admits("a", ""));
        assert_eq!(invite("a", false), a);
        let new_a = invite("a", true);
        let reopened = Federation::open(folder.path()).unwrap();
        for federation in [&federation, &reopened] {
            assert!(federation.admits("a", &new_a) && !federation.admits("a", &a) && federation.admits("b", &b));
        }
    }

    #[test]
    fn an_invite_follows_the_listener_unless_its_address_was_advertised() {
        let folder = tempfile::tempdir().unwrap();
        let federation = Federation::open(folder.path()).unwrap();
        let after = |whereabouts| {
            let changed = federation.invite("a", &whereabouts, false).unwrap();
            (changed, read(folder.path(), "a").address.to_string())
        };
        assert_eq!(after(listening("hub:1")), (true, "hub:1".into()));
        let first = read(folder.path(), "a").credential;
        assert_eq!(after(listening("hub:2")), (true, "hub:2".into()));
        assert_eq!(after(Whereabouts::Advertised("door:3".parse().unwrap())), (true, "door:3".into()));
        assert_eq!(after(listening("hub:4")), (false, "door:3".into()));
        assert_eq!(read(folder.path(), "a").credential, first);
    }

    #[test]
    #[cfg(unix)]
    fn only_the_owner_can_read_the_credentials() {
        use std::os::unix::fs::PermissionsExt;
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("new/credentials");
        Federation::open(&folder).unwrap().invite("a", &listening("hub:1"), false).unwrap();
        let mode = |name| fs::metadata(folder.join(name)).unwrap().permissions().mode() & 0o777;
        assert_eq!([".", "a.invite", Identity::FILE].map(mode), [0o700, 0o600, 0o600]);
        assert_eq!(fs::read_to_string(folder.join(".gitignore")).unwrap(), "*\n");
    }

    #[test]
    fn a_damaged_key_is_reported_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(Identity::FILE);
        fs::write(&path, "{").unwrap();
        assert!(Federation::open(folder.path()).err().unwrap().to_string().contains("damaged"));
        assert_eq!(fs::read_to_string(path).unwrap(), "{");
    }
}
