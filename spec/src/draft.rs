//! A spec before it is checked.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Place, SpecError};
use crate::node::Node;
use crate::{Spec, limits, overrides, resolve, syntax};

/// The file that a folder stands for.
const FILE_NAME: &str = "spec.toml";
/// What a spec is called when nothing names it.
const UNNAMED: &str = "spec";

/// A spec as it was written: well-formed, but not yet checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    /// Becomes [`Spec::name`].
    pub name: String,
    /// Becomes [`Spec::folder`].
    pub folder: PathBuf,
    root: Node,
}

impl Draft {
    /// Reads a TOML file, or a folder's `spec.toml`.
    pub fn load(path: &Path) -> Result<Self, SpecError> {
        let path = if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() };
        let file = path.to_string_lossy();
        let bytes = read_bounded(&path).map_err(|error| {
            let remedy = format!("give the path of a TOML spec, or of a folder that holds a {FILE_NAME}");
            Place::Document(file.as_ref().into()).error(format!("cannot read the spec: {error}"), remedy)
        })?;
        syntax::check_size(bytes.len(), &file)?;
        let root = syntax::document(&encoding_rs::UTF_8.decode(&bytes).0, &file)?;

        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let name = if path.ends_with(FILE_NAME) {
            folder.canonicalize().ok().and_then(|folder| folder.file_name().map(ToOwned::to_owned))
        } else {
            path.file_stem().map(ToOwned::to_owned)
        };
        let name = name.map_or(UNNAMED.into(), |name| name.to_string_lossy().into_owned());
        Ok(Self { name, folder: folder.to_owned(), root })
    }

    /// Reads TOML text. Messages use `name` in place of a file's path.
    pub fn parse(text: &str, name: &str, folder: impl Into<PathBuf>) -> Result<Self, SpecError> {
        Ok(Self { name: name.into(), folder: folder.into(), root: syntax::document(text, name)? })
    }

    /// Takes a spec that was built in memory, such as a Python dict. A null means that its key is left out.
    pub fn from_json(value: serde_json::Value, folder: impl Into<PathBuf>) -> Result<Self, SpecError> {
        let place = Place::Document(UNNAMED.into());
        if !value.is_object() {
            return Err(place.error("the spec is not a table of keys", "give a dict with `problem` and `agents`"));
        }
        Ok(Self { name: UNNAMED.into(), folder: folder.into(), root: Node::from_json(value, place, 0)? })
    }

    /// Applies `--set KEY=VALUE`. The value is TOML or else a bare string; an empty one removes the key.
    ///
    /// `agents.NAME.key` and `agents.0.key` reach one entry; `agents.*.key` and `agents.key` reach them all.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), SpecError> {
        overrides::apply(&mut self.root, key.trim(), value.trim())
    }

    /// Checks the spec and fills in its defaults. It opens no file.
    pub fn resolve(&self) -> Result<Spec, SpecError> {
        resolve::spec(&self.root, self.name.clone(), self.folder.clone())
    }
}

/// Reads at most one byte past the limit.
fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limits::SPEC_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
