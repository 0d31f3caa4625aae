//! An unchecked document, in which every value remembers where it came from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use toml::de::DeValue;

use crate::error::{Place, Result, quoted};
use crate::limits;

pub(crate) type Entries = BTreeMap<String, Node>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Node {
    pub value: Value,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Value {
    /// Its digits, since the key decides whether they are a count, a real number or a label.
    Number(String),
    Text(String),
    List(Vec<Node>),
    Table(Entries),
}

impl Node {
    /// `locate` turns an offset in the TOML text into a place.
    pub fn from_toml(value: DeValue, place: Place, locate: &impl Fn(usize) -> Place, depth: usize) -> Result<Self> {
        check_depth(depth, &place)?;
        let child = |value, offset| Self::from_toml(value, locate(offset), locate, depth + 1);
        let value = match value {
            DeValue::String(text) => Value::Text(text.into_owned()),
            DeValue::Integer(n) => Value::Number(
                i128::from_str_radix(n.as_str(), n.radix()).map_or_else(|_| n.to_string(), |n| n.to_string()),
            ),
            DeValue::Float(x) => Value::Number(x.as_str().to_owned()),
            // No key takes either, but a column or an agent may be called so.
            DeValue::Boolean(flag) => Value::Text(flag.to_string()),
            DeValue::Datetime(date) => Value::Text(date.to_string()),
            DeValue::Array(items) => {
                let items = items.into_iter().map(|item| (item.span().start, item.into_inner()));
                Value::List(items.map(|(offset, item)| child(item, offset)).collect::<Result<_>>()?)
            }
            DeValue::Table(table) => Value::Table(
                table
                    .into_iter()
                    .map(|(key, item)| Ok((key.get_ref().to_string(), child(item.into_inner(), key.span().start)?)))
                    .collect::<Result<_>>()?,
            ),
        };
        Ok(Self { value, place })
    }

    pub fn from_json(value: Json, place: Place, depth: usize) -> Result<Self> {
        check_depth(depth, &place)?;
        let below = |key: &str| match &place {
            Place::Key(parent) => Place::Key(format!("{parent}.{key}").into()),
            _ => Place::Key(key.into()),
        };
        let value = match value {
            Json::Null => return Err(place.error("a list has a gap (None, null or NaN)", "give every item a value")),
            Json::Bool(flag) => Value::Text(flag.to_string()),
            Json::Number(n) => Value::Number(n.to_string()),
            Json::String(text) => Value::Text(text),
            Json::Array(items) => {
                let child = |(index, item): (usize, Json)| {
                    // A path for every number of a long vector would outweigh the vector.
                    let place = if item.is_number() { place.clone() } else { below(&index.to_string()) };
                    Self::from_json(item, place, depth + 1)
                };
                Value::List(items.into_iter().enumerate().map(child).collect::<Result<_>>()?)
            }
            Json::Object(entries) => Value::Table(
                entries
                    .into_iter()
                    .filter(|(_, item)| !item.is_null())
                    .map(|(key, item)| Self::from_json(item, below(&key), depth + 1).map(|node| (key, node)))
                    .collect::<Result<_>>()?,
            ),
        };
        Ok(Self { value, place })
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.value {
            Value::Table(entries) => entries.get(key),
            _ => None,
        }
    }

    /// A number or a text as it was written.
    pub fn scalar(&self) -> Option<&str> {
        match &self.value {
            Value::Number(text) | Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The value, for a message.
    pub fn describe(&self) -> String {
        match &self.value {
            Value::Text(text) if text.is_empty() => "empty".into(),
            Value::Number(text) | Value::Text(text) => quoted(text),
            Value::List(_) => "a list".into(),
            Value::Table(_) => "a table".into(),
        }
    }
}

pub(crate) fn check_depth(depth: usize, place: &Place) -> Result<()> {
    if depth > limits::NESTING {
        let cause = format!("tables and lists nest more than {} deep", limits::NESTING);
        return Err(place.error(cause, "check the brackets and dots: no key needs more than six levels"));
    }
    Ok(())
}
