//! `--set KEY=VALUE`.

use crate::error::{Place, Result, quoted};
use crate::keys::{Section, nearest};
use crate::node::{Entries, Node, Value, check_depth};
use crate::syntax;

pub(crate) fn apply(root: &mut Node, key: &str, value: &str) -> Result<()> {
    let place = Place::Set(key.into());
    let path = split(key).ok_or_else(|| place.error("this is not a key", "write it as `rounds` or `step.alpha`"))?;
    check_depth(path.len(), &place)?;
    let value = (!value.is_empty()).then(|| syntax::value(value, &place, path.len())).transpose()?;
    let change = Change { value, place };
    match path.as_slice() {
        ["agents", first, rest @ ..] => change.in_agents(root, first, rest),
        _ => change.below(root, Some(Section::Top), &path),
    }
}

/// The parts of a dotted key. A part that holds a dot stands in quotes.
fn split(mut key: &str) -> Option<Vec<&str>> {
    let mut parts = Vec::new();
    loop {
        let (part, rest) = match key.chars().next()? {
            quote @ ('"' | '\'') => key[1..].split_once(quote)?,
            '.' => return None,
            _ => key.split_at(key.find('.').unwrap_or(key.len())),
        };
        parts.push(part);
        if rest.is_empty() {
            return Some(parts);
        }
        key = rest.strip_prefix('.')?;
    }
}

struct Change {
    /// `None` removes the key.
    value: Option<Node>,
    place: Place,
}

impl Change {
    fn below(&self, node: &mut Node, section: Option<Section>, path: &[&str]) -> Result<()> {
        let Some((&key, rest)) = path.split_first() else { return Ok(()) };
        // Resolving would never see a misspelt key that is being removed.
        if let Some(section) = section.filter(|section| !section.takes(key, None) && node.get(key).is_none()) {
            return Err(section.refuse(key, None, &self.place));
        }
        let inner = section.and_then(|section| section.child(key));
        let empty = || Node { value: Value::Table(Entries::new()), place: self.place.clone() };
        match (&mut node.value, &self.value) {
            (Value::List(items), _) => {
                let index = key.parse().ok().filter(|index| *index < items.len()).ok_or_else(|| {
                    let cause = format!("{} is no position in a list of {}", quoted(key), items.len());
                    self.place.error(cause, "count from 0, or set the whole list")
                })?;
                return self.in_list(items, index, None, rest);
            }
            (Value::Table(entries), Some(value)) if rest.is_empty() => drop(entries.insert(key.into(), value.clone())),
            (Value::Table(entries), None) if rest.is_empty() => drop(entries.remove(key)),
            (Value::Table(entries), Some(_)) => {
                self.below(entries.entry(key.into()).or_insert_with(empty), inner, rest)?
            }
            (Value::Table(entries), None) => self.below(entries.get_mut(key).unwrap_or(&mut empty()), inner, rest)?,
            // As when `features.random` takes over from a features file.
            (_, Some(_)) => {
                *node = empty();
                self.below(node, section, path)?;
            }
            (_, None) => {}
        }
        Ok(())
    }

    fn in_list(&self, items: &mut Vec<Node>, index: usize, section: Option<Section>, rest: &[&str]) -> Result<()> {
        match &self.value {
            _ if !rest.is_empty() => self.below(&mut items[index], section, rest)?,
            Some(value) => items[index] = value.clone(),
            None => drop(items.remove(index)),
        }
        Ok(())
    }

    /// `first` picks entries, or is already a key of every entry.
    fn in_agents(&self, root: &mut Node, first: &str, rest: &[&str]) -> Result<()> {
        let agents = match &mut root.value {
            Value::Table(top) => top.get_mut("agents").map(|agents| &mut agents.value),
            _ => None,
        };
        let Some(Value::List(entries)) = agents else {
            return Err(self.place.error("the spec has no [[agents]] entries", "add one first"));
        };
        if first == "*" && !rest.is_empty() {
            return self.in_every(entries, rest);
        }
        let named = entries.iter().position(|entry| name(entry) == Some(first));
        // An entry may be called `garnet` or `a`, like a key. What follows tells which is meant.
        let means_entry = match rest.first() {
            Some(next) => Section::Agent.takes(next, None),
            None => self.value.is_none() && entries.iter().all(|entry| entry.get(first).is_none()),
        };
        if Section::Agent.takes(first, None) && !(named.is_some() && means_entry) {
            return self.in_every(entries, &[&[first], rest].concat());
        }
        if let Some(index) = named.or_else(|| first.parse().ok().filter(|index| *index < entries.len())) {
            return self.in_list(entries, index, Some(Section::Agent), rest);
        }
        let remedy = match nearest(first, entries.iter().filter_map(name)) {
            Some(name) => format!("did you mean the entry {}?", quoted(name)),
            None if means_entry && !rest.is_empty() => "give an entry's name, its position from 0, or *".into(),
            None => return Err(Section::Agent.refuse(first, None, &self.place)),
        };
        Err(self.place.error(format!("no [[agents]] entry is called {}", quoted(first)), remedy))
    }

    fn in_every(&self, entries: &mut [Node], path: &[&str]) -> Result<()> {
        // A Garnet's setting must not give a second source to the entries that read a file.
        let is_garnet = |entry: &Node| entry.get("garnet").is_some();
        let only_garnets = matches!(path, ["garnet", _, ..]) && entries.iter().any(is_garnet);
        let mut reached = entries.iter_mut().filter(|entry| !only_garnets || is_garnet(entry));
        reached.try_for_each(|entry| self.below(entry, Some(Section::Agent), path))
    }
}

fn name(entry: &Node) -> Option<&str> {
    entry.get("name")?.scalar()
}
