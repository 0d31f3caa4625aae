//! Which cell is which. A sweep's folder keeps this as `sweep.json`, so that a merge needs no spec.

use std::num::NonZeroU32;

use fedsa_common::Fault;
use fedsa_spec::{Draft, Place, Spec, SpecError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::vary::MOST_SETTINGS;
use super::{FORMAT, Sweep, Vary};

const DEFAULT_SEEDS: u32 = 8;
const MOST_CELLS: usize = 10_000_000;

/// One combination of the varied values.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Setting {
    /// Its number among all combinations, the last axis changing fastest.
    pub combination: usize,
    /// Its method chooses its own steps, so `[step]` is left out.
    pub stepless: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Grid {
    pub format: u32,
    /// The hash of every setting and of every file that they read.
    pub id: String,
    pub name: String,
    pub command: String,
    pub spec_words: String,
    pub axes: Vec<Vary>,
    pub seeds: Vec<u64>,
    pub alone: bool,
    /// The first setting's resolved spec, as TOML.
    pub first_spec: String,
    pub settings: Vec<Setting>,
}

impl Grid {
    /// The checked axes and seeds, with no settings yet.
    pub fn outline(request: &Sweep) -> Result<Self, Fault> {
        request.vary.iter().try_for_each(Vary::check)?;
        let keys: Vec<&String> = request.vary.iter().flat_map(|axis| &axis.keys).collect();
        if let Some((_, key)) = keys.iter().enumerate().find(|(position, key)| keys[..*position].contains(key)) {
            return Err(Fault::bad_input(format!("--vary names `{key}` twice; list all its values in one --vary")));
        }
        let (listed, axes): (Vec<_>, Vec<_>) =
            request.vary.iter().cloned().partition(|axis| axis.keys.iter().any(|key| key == "seed"));
        let mut grid = Self {
            format: FORMAT,
            id: String::new(),
            name: request.draft.name.clone(),
            command: command(request),
            spec_words: request.spec_words.clone(),
            axes,
            seeds: Vec::new(),
            alone: request.alone,
            first_spec: String::new(),
            settings: Vec::new(),
        };
        let count = listed
            .first()
            .map_or(request.seeds.map_or(DEFAULT_SEEDS, NonZeroU32::get) as usize, |axis| axis.values.len());
        if grid.combinations() > MOST_SETTINGS || grid.combinations().saturating_mul(count) > MOST_CELLS {
            return Err(Fault::bad_input(format!(
                "a sweep takes at most {MOST_SETTINGS} settings and {MOST_CELLS} cells; use fewer values or seeds"
            )));
        }
        let first = grid.settle(&request.draft, 0)?.0;
        let seed_of = |extra: &[(&str, &str)]| Ok(grid.resolve_with(&request.draft, first, extra)?.seed);
        let seeds: Result<Vec<u64>, Fault> = match listed.first() {
            Some(axis) if axis.keys.len() > 1 || request.seeds.is_some_and(|seeds| seeds.get() > 1) => {
                Err(Fault::bad_input(
                    "--vary seed=… lists the seeds of every setting, so it goes with neither --seeds nor a tied key; \
                 for other seeds use --seeds N --set seed=FIRST",
                ))
            }
            Some(axis) => axis.values.iter().map(|value| seed_of(&[("seed", &value[0])])).collect(),
            None => {
                let start = seed_of(&[])?;
                // The last seed must be one that `simulate` takes too.
                seed_of(&[("seed", &(u128::from(start) + count as u128 - 1).to_string())])?;
                Ok((0..count as u64).map(|offset| start + offset).collect())
            }
        };
        grid.seeds = seeds?;
        Ok(grid)
    }

    /// Whether one that was read from disk can be used.
    pub fn is_sound(&self) -> bool {
        let sized = self.combinations() <= MOST_SETTINGS && (1..=MOST_CELLS).contains(&self.cells());
        sized && self.id.chars().all(|c| c.is_ascii_hexdigit()) && self.axes.iter().all(|axis| axis.check().is_ok())
    }

    pub fn combinations(&self) -> usize {
        self.axes.iter().fold(1, |product, axis| product.saturating_mul(axis.values.len()))
    }

    pub fn cells(&self) -> usize {
        self.settings.len() * self.seeds.len()
    }

    /// The numbers of a setting's cells.
    pub fn cells_of(&self, setting: usize) -> std::ops::Range<usize> {
        setting * self.seeds.len()..(setting + 1) * self.seeds.len()
    }

    /// A cell's setting and seed.
    pub fn locate(&self, cell: usize) -> (Setting, u64) {
        (self.settings[cell / self.seeds.len()], self.seeds[cell % self.seeds.len()])
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.axes.iter().flat_map(|axis| &axis.keys).map(String::as_str)
    }

    /// Where a setting lies along one axis.
    pub fn position(&self, setting: Setting, axis: usize) -> usize {
        let stride: usize = self.axes[axis + 1..].iter().map(|axis| axis.values.len()).product();
        setting.combination / stride % self.axes[axis].values.len()
    }

    /// Each varied key with its value, which is `None` where the key does not apply.
    pub fn assignments(&self, setting: Setting) -> impl Iterator<Item = (&str, Option<&str>)> {
        let pairs = self
            .axes
            .iter()
            .enumerate()
            .flat_map(move |(number, axis)| axis.keys.iter().zip(&axis.values[self.position(setting, number)]));
        pairs.map(move |(key, value)| {
            let applies = !(setting.stepless && key.split('.').next() == Some("step"));
            (key.as_str(), applies.then_some(value.as_str()))
        })
    }

    /// A value for each key as tables show it: a number, text without its quotes, or null.
    pub fn values(&self, setting: Setting) -> Vec<Value> {
        let shown = |text: &str| match text.parse() {
            Ok(toml::Value::Integer(number)) => number.into(),
            Ok(toml::Value::Float(number)) if number == f64::from(number as u32) => (number as u32).into(),
            Ok(toml::Value::Float(number)) => number.into(),
            Ok(toml::Value::String(text)) => text.into(),
            _ => text.into(),
        };
        self.assignments(setting)
            .map(|(_, value)| value.filter(|text| !text.is_empty()).map_or(Value::Null, shown))
            .collect()
    }

    fn overrides(&self, setting: Setting) -> impl Iterator<Item = (&str, &str)> {
        let varied = self.assignments(setting).filter_map(|(key, value)| Some((key, value?)));
        varied.chain(setting.stepless.then_some(("step", "")))
    }

    /// A combination's setting and spec. Where `method` is varied, `[step]` is only for the method that takes one.
    pub fn settle(&self, draft: &Draft, combination: usize) -> Result<(Setting, Spec), Fault> {
        let attempt = |stepless| {
            let setting = Setting { combination, stepless };
            self.resolve(draft, setting).map(|spec| (setting, spec))
        };
        attempt(false).or_else(|fault| {
            let varies_method = self.keys().any(|key| key == "method");
            attempt(true)
                .ok()
                .filter(|(_, spec)| varies_method && spec.method != fedsa_common::Method::LocalSa)
                .ok_or(fault)
        })
    }

    pub fn resolve(&self, draft: &Draft, setting: Setting) -> Result<Spec, Fault> {
        self.resolve_with(draft, setting, &[])
    }

    fn resolve_with(&self, draft: &Draft, setting: Setting, extra: &[(&str, &str)]) -> Result<Spec, Fault> {
        let mut draft = draft.clone();
        let applied =
            self.overrides(setting).chain(extra.iter().copied()).try_for_each(|(key, value)| draft.set(key, value));
        applied.and_then(|()| draft.resolve()).map_err(|error| {
            let place = match &error.place {
                Place::Set(key) if self.keys().any(|varied| varied == &**key) => {
                    Place::Document(format!("--vary {key}").into())
                }
                other => other.clone(),
            };
            self.blame(setting, Fault::bad_input(SpecError { place, ..error }))
        })
    }

    /// Names the setting that a fault belongs to.
    pub fn blame(&self, setting: Setting, fault: Fault) -> Fault {
        let pairs: Vec<String> = self.overrides(setting).map(|(key, value)| format!("{key}={value}")).collect();
        if pairs.is_empty() { fault } else { Fault::new(fault.kind, format!("with {}: {fault}", pairs.join(" "))) }
    }

    /// The command that repeats a cell bit for bit.
    pub fn cell_command(&self, cell: usize) -> String {
        let (setting, seed) = self.locate(cell);
        let pairs =
            self.overrides(setting).map(|(key, value)| format!("{key}={value}")).chain([format!("seed={seed}")]);
        format!(
            "fedsa simulate {} {}",
            self.spec_words,
            shell_words::join(pairs.flat_map(|pair| ["--set".into(), pair]))
        )
    }
}

/// The command that repeats a sweep.
fn command(request: &Sweep) -> String {
    let axes = request.vary.iter().flat_map(|axis| ["--vary".into(), axis.to_string()]);
    let seeds = request.seeds.into_iter().flat_map(|seeds| ["--seeds".into(), seeds.to_string()]);
    let words = shell_words::join(axes.chain(seeds).chain(request.alone.then(|| "--alone".into())));
    format!("fedsa sweep {} {words}", request.spec_words).trim_end().into()
}
