//! `--vary KEY=V1,V2`.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use fedsa_common::Fault;
use serde::{Deserialize, Serialize};

/// The most settings in a sweep.
pub(super) const MOST_SETTINGS: usize = 1_000_000;

/// One axis of a grid: a key and its values, or several keys that change together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vary {
    /// Dotted keys, as `--set` takes them.
    pub keys: Vec<String>,
    /// At each position a value for each key, as `--set` takes it.
    pub values: Vec<Vec<String>>,
}

impl Vary {
    /// One key and its values.
    pub fn new(key: impl Into<String>, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { keys: vec![key.into()], values: values.into_iter().map(|value| vec![value.into()]).collect() }
    }

    pub(super) fn check(&self) -> Result<(), Fault> {
        let refuse = |problem: String| Err(Fault::bad_input(format!("--vary {}: {problem}", self.keys.join(":"))));
        let mut seen = HashSet::new();
        if self.values.is_empty() || self.keys.is_empty() {
            refuse("there is nothing to vary; write it as KEY=V1,V2".into())
        } else if let Some(odd) = self.values.iter().find(|values| values.len() != self.keys.len()) {
            refuse(format!("`{}` is not one value for each key; write it as KEY:KEY=V1:W1,V2:W2", odd.join(":")))
        } else if let Some(twin) = self.values.iter().find(|values| !seen.insert(*values)) {
            refuse(format!("`{}` is listed twice; remove one, and use --seeds to repeat a setting", twin.join(":")))
        } else {
            Ok(())
        }
    }
}

impl FromStr for Vary {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (keys, list) = text.split_once('=').ok_or("write it as KEY=V1,V2")?;
        let keys: Vec<String> = split(keys, ':').into_iter().map(String::from).collect();
        let mut values = Vec::new();
        for item in split(list, ',') {
            if item.is_empty() {
                return Err("a value is empty; remove the stray comma, and write the list without spaces".into());
            } else if keys.len() > 1 {
                values.push(split(item, ':').into_iter().map(String::from).collect());
            } else if let Some((first, last)) = range(item) {
                if first > last || (last - first).saturating_add(values.len() as u64) >= MOST_SETTINGS as u64 {
                    return Err(format!("a range must rise, and hold at most {MOST_SETTINGS} values"));
                }
                values.extend((first..=last).map(|value| vec![value.to_string()]));
            } else {
                values.push(vec![item.to_owned()]);
            }
        }
        Ok(Self { keys, values })
    }
}

impl fmt::Display for Vary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items: Vec<String> = self.values.iter().map(|values| values.join(":")).collect();
        let follows = |a: &String, b: &String| {
            a.parse::<u64>().is_ok_and(|a| a.checked_add(1).is_some_and(|next| next.to_string() == *b))
        };
        let runs = items.chunk_by(follows).map(|run| match run {
            [first, _, _, .., last] => format!("{first}..{last}"),
            _ => run.join(","),
        });
        write!(f, "{}={}", self.keys.join(":"), runs.collect::<Vec<_>>().join(","))
    }
}

fn range(text: &str) -> Option<(u64, u64)> {
    let (first, last) = text.split_once("..")?;
    first.parse().ok().zip(last.parse().ok())
}

/// Splits at each `mark` outside TOML's brackets, braces and quotes.
fn split(text: &str, mark: char) -> Vec<&str> {
    let (mut depth, mut quote, mut escaped, mut previous) = (0usize, None, false, mark);
    let is_cut = |c: char| {
        match (quote, c) {
            (Some(open), _) if c == open && !escaped => quote = None,
            (Some(_), _) => {}
            // An apostrophe inside a bare word opens nothing.
            (None, '"' | '\'') if !previous.is_alphanumeric() => quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        (escaped, previous) = (quote == Some('"') && c == '\\' && !escaped, c);
        c == mark && depth == 0 && quote.is_none()
    };
    text.split(is_cut).map(str::trim).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Vec<String> {
        let vary: Vary = text.parse().unwrap();
        assert_eq!(vary.to_string().parse(), Ok(vary.clone()));
        vary.values.iter().map(|values| values.join("|")).collect()
    }

    #[test]
    fn commas_inside_lists_tables_and_quotes_do_not_split() {
        assert_eq!(values("k=[0,1], [[2],[3]]"), ["[0,1]", "[[2],[3]]"]);
        assert_eq!(values("k={random=8,seed=1},tabular"), ["{random=8,seed=1}", "tabular"]);
        assert_eq!(values(r#"k="a,\",b",'c,\',it's,C:d"#), [r#""a,\",b""#, r"'c,\'", "it's", "C:d"]);
    }

    #[test]
    fn ranges_and_tied_keys_expand() {
        assert_eq!(values("k=1..5,8,../a.csv"), ["1", "2", "3", "4", "5", "8", "../a.csv"]);
        assert_eq!(values("a:b=1:[2,3],4:"), ["1|[2,3]", "4|"]);
    }

    #[test]
    fn slips_are_refused() {
        for text in ["k", "k=", "k=1,", "k=5..1", "k=0..18446744073709551615"] {
            assert!(text.parse::<Vary>().is_err(), "{text}");
        }
        for text in ["k=1,1", "a:b=1:2,3"] {
            assert!(text.parse::<Vary>().unwrap().check().is_err(), "{text}");
        }
    }
}
