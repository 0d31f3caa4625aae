//! Typed values out of a document. Their ranges are checked elsewhere.

use std::time::Duration;

use fedsa_common::Family;

use crate::choice::Choice;
use crate::error::{Place, Result, SpecError, one_of, quoted};
use crate::keys::{Section, nearest};
use crate::limits;
use crate::node::{Entries, Node, Value};
use crate::syntax::{BACKSLASH_REMEDY, NUMBER_REMEDY, looks_like_a_number};

/// Up to here a float holds every whole number.
const EXACT_FLOATS: f64 = (1u64 << 53) as f64;

/// A value and the key that it stands under.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub key: &'a str,
    pub node: &'a Node,
}

/// A table whose keys are all known.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    entries: &'a Entries,
    pub place: &'a Place,
}

impl<'a> Table<'a> {
    pub fn is_empty(self) -> bool {
        self.entries.is_empty()
    }

    pub fn get(self, key: &str) -> Option<Field<'a>> {
        self.entries.get_key_value(key).map(|(key, node)| Field { key, node })
    }

    pub fn read<T>(self, key: &str, read: impl FnOnce(Field<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// `example` shows how to write the key.
    pub fn require(self, key: &str, example: &str) -> Result<Field<'a>> {
        self.get(key).ok_or_else(|| self.place.error(format!("`{key}` is missing"), format!("add {example}")))
    }

    /// Where a dotted key stands, or as much of it as is there.
    pub fn locate(self, key: &str) -> Option<&'a Place> {
        let mut parts = key.split('.');
        let first = self.entries.get(parts.next()?)?;
        let step = |node: &'a Node, part: &str| match &node.value {
            Value::List(items) => part.parse().ok().and_then(|index: usize| items.get(index)),
            _ => node.get(part),
        };
        Some(&parts.fold(first, |node, part| step(node, part).unwrap_or(node)).place)
    }

    pub fn place_of(self, key: &str) -> &'a Place {
        self.locate(key).unwrap_or(self.place)
    }
}

impl<'a> Field<'a> {
    /// The error for a value that is not `wanted`.
    pub fn mismatch(self, wanted: &str, remedy: impl Into<String>) -> SpecError {
        self.node.place.error(format!("{} must be {wanted}, but is {}", quoted(self.key), self.node.describe()), remedy)
    }

    pub fn entries(self) -> Result<&'a Entries> {
        match &self.node.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.mismatch("a table", table_example(self.key))),
        }
    }

    pub fn table(self, section: Section, kind: Option<Family>) -> Result<Table<'a>> {
        let entries = self.entries()?;
        match entries.iter().find(|(key, _)| !section.takes(key, kind)) {
            Some((key, node)) => Err(section.refuse(key, kind, &node.place)),
            None => Ok(Table { entries, place: &self.node.place }),
        }
    }

    pub fn is_list(self) -> bool {
        matches!(self.node.value, Value::List(_))
    }

    pub fn list<T>(self, read: impl Fn(Self) -> Result<T>) -> Result<Vec<T>> {
        match &self.node.value {
            Value::List(items) => items.iter().map(|node| read(Self { node, ..self })).collect(),
            _ => Err(self.mismatch("a list here", "put it in [brackets]")),
        }
    }

    /// A list, whose brackets may be left out around a single item.
    pub fn one_or_more<T>(self, read: impl Fn(Self) -> Result<T>) -> Result<Vec<T>> {
        if self.is_list() { self.list(read) } else { Ok(vec![read(self)?]) }
    }

    /// Quoted digits count too: `--set` makes text of `.5`.
    pub fn number(self) -> Result<f64> {
        let written = self.node.scalar().unwrap_or_default().trim();
        match written.parse::<f64>() {
            // Adding zero makes −0 and 0 the same job.
            Ok(x) if x.is_finite() => Ok(x + 0.0),
            Ok(_) => Err(self.mismatch("a finite number", "give an ordinary number")),
            Err(_) if looks_like_a_number(written) => Err(self.mismatch("a number", NUMBER_REMEDY)),
            Err(_) => Err(self.mismatch("a number", "write a single number, such as 1 or 0.5")),
        }
    }

    /// A whole number, which may be written like `1e6`.
    pub fn whole<T: TryFrom<u64>>(self) -> Result<T> {
        let written = self.node.scalar().unwrap_or_default().trim();
        let too_large = || self.mismatch("smaller", "lower it");
        if let Ok(n) = written.parse::<u64>() {
            return T::try_from(n).map_err(|_| too_large());
        }
        let x = self.number()?;
        if written.split_once('.').is_some_and(|(head, tail)| x >= 1.0 && head.len() <= 3 && tail == "000") {
            return Err(self.mismatch("a whole number", "write it without the point, which may also mark thousands"));
        }
        if x < 0.0 || x.fract() != 0.0 {
            return Err(self.mismatch("a whole number", "give one without a sign or a fraction"));
        }
        T::try_from(x as u64).ok().filter(|_| x <= EXACT_FLOATS).ok_or_else(too_large)
    }

    pub fn text(self) -> Result<String> {
        let text = self.node.scalar().ok_or_else(|| self.mismatch("text", "write one value in \"quotes\""))?;
        if text.trim().is_empty() {
            return Err(self.node.place.error(format!("{} is empty", quoted(self.key)), "give it a value"));
        }
        check_text(text, &self.node.place)?;
        Ok(text.into())
    }

    /// A path, with `/` between its parts so that a spec from Windows is the same job everywhere.
    pub fn path(self) -> Result<String> {
        let path = self.text()?;
        if path.contains(char::is_control) {
            let cause = format!("the path {} holds a control character, as `\\` starts an escape", quoted(&path));
            return Err(self.node.place.error(cause, BACKSLASH_REMEDY));
        }
        Ok(path.replace('\\', "/"))
    }

    /// A path, or `None` for the word that spells out the key's default.
    pub fn path_unless(self, default: &str) -> Result<Option<String>> {
        Ok(Some(self.path()?).filter(|path| path != default))
    }

    /// A state's label. `3.0` is state 3, as in tables.
    pub fn label(self) -> Result<String> {
        match &self.node.value {
            Value::Number(digits) if digits.parse::<i128>().is_err() => match self.number()? {
                x if x.fract() == 0.0 && x.abs() <= EXACT_FLOATS => Ok(x.to_string()),
                _ => Err(self.mismatch("a list of states", "list whole numbers or names; probabilities go in a CSV")),
            },
            _ => self.text(),
        }
    }

    /// Ignores case, spaces and the kind of dash.
    pub fn choice<T: Choice>(self) -> Result<T> {
        let letters = |text: &'a str| text.chars().filter(|c| !"-_ ".contains(*c)).map(|c| c.to_ascii_lowercase());
        let written = self.node.scalar().unwrap_or_default();
        let words = || T::WORDS.iter().map(|(word, _)| *word);
        let found = T::WORDS.iter().find(|(word, _)| letters(word).eq(letters(written)));
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            let remedy =
                nearest(written, words()).map_or("choose one".into(), |word| format!("did you mean `{word}`?"));
            self.mismatch(&one_of(words()), remedy)
        })
    }

    /// A time with units, or a bare number of seconds.
    pub fn duration(self) -> Result<Duration> {
        let duration = match self.number() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => self.node.scalar().and_then(|text| humantime::parse_duration(text).ok()),
        };
        duration.ok_or_else(|| self.mismatch("a length of time", r#"write it like "30s", "500ms" or "2min""#))
    }
}

pub(crate) fn check_text(text: &str, place: &Place) -> Result<()> {
    if text.len() > limits::TEXT_BYTES {
        return Err(place.error(format!("{} is longer than {} bytes", quoted(text), limits::TEXT_BYTES), "shorten it"));
    }
    // Decoding left this mark for bytes that were not UTF-8. In a comment they do no harm.
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(place.error(format!("{} is not in UTF-8", quoted(text)), "save the spec in the UTF-8 encoding"));
    }
    Ok(())
}

fn table_example(key: &str) -> String {
    match key {
        "agents" => "start each agent with [[agents]], then give its `name` and its file".into(),
        "garnet" => "write `garnet = { states = 100, actions = 4, branching = 5 }`".into(),
        "rename" => r#"write `rename = { obs = "state" }`"#.into(),
        "step" => "write `alpha = …` under [step], or set `step.alpha`".into(),
        _ => format!("write its keys under one [{key}] heading"),
    }
}
