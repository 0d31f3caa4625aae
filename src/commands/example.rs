//! `fedsa example`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use fedsa_common::Fault;
use include_dir::{Dir, include_dir};

use super::output;

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples");

/// List the built-in examples, or write one out to edit
#[derive(clap::Args)]
pub struct Args {
    /// The example to write
    name: Option<String>,
    /// Where to write it [default: NAME]
    dir: Option<PathBuf>,
}

/// Each example's name, the comment that opens its spec, and its files.
fn examples() -> impl Iterator<Item = (&'static str, &'static str, &'static Dir<'static>)> {
    EXAMPLES.dirs().filter_map(|example| {
        let spec = example.get_file(example.path().join("spec.toml"))?.contents_utf8()?;
        Some((example.path().to_str()?, spec.lines().next()?.trim_start_matches("# "), example))
    })
}

/// What follows the name in an experiment's command, which is a comment in its spec.
fn sweep_flags(example: &Dir<'static>) -> Option<&'static str> {
    let spec = example.get_file(example.path().join("spec.toml"))?.contents_utf8()?;
    spec.lines().find_map(|line| Some(line.strip_prefix("#   fedsa sweep ")?.split_once(' ')?.1))
}

impl Args {
    pub fn execute(self) -> anyhow::Result<u8> {
        let Some(name) = self.name else {
            let width = examples().map(|(name, ..)| name.len()).max().unwrap_or(0);
            examples().try_for_each(|(name, about, _)| output::print(format_args!("{name:width$}  {about}\n")))?;
            return Ok(0);
        };
        let Some((.., example)) = examples().find(|example| example.0 == name) else {
            let names: Vec<&str> = examples().map(|(name, ..)| name).collect();
            return Err(
                Fault::bad_input(format!("there is no example {name:?}; choose from {}", names.join(", "))).into()
            );
        };
        let folder = self.dir.unwrap_or_else(|| name.into());
        write(example, &folder)?;
        let shown = folder.display().to_string();
        let (verb, flags) = sweep_flags(example).map_or(("run", String::new()), |flags| ("sweep", format!(" {flags}")));
        let quoted = shell_words::quote(&shown);
        output::print(format_args!("Wrote {shown}. Run it with:\n  fedsa {verb} {quoted}{flags}\n")).map(|()| 0)
    }
}

fn write(example: &Dir, folder: &Path) -> anyhow::Result<()> {
    let files = || example.files().filter_map(|file| Some((folder.join(file.path().file_name()?), file.contents())));
    if let Some((path, _)) = files().find(|(path, contents)| fs::read(path).is_ok_and(|own| own != *contents)) {
        return Err(Fault::bad_input(format!(
            "{} is there already and differs; choose another folder",
            path.display()
        ))
        .into());
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    files().try_for_each(|(path, contents)| {
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))
    })
}
