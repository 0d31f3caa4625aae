//! Sorted sets of labels.

use std::cmp::Ordering;
use std::fmt::{self, Write};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Distinct labels in order: numerically if all are integers, else bytewise. A label's code is its position.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Labels {
    text: String,
    ends: Vec<usize>,
    order: Order,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Order {
    /// Exactly 0, 1, 2, …, so that each label is its own code.
    #[default]
    Counting,
    Integers,
    Bytes,
}

impl Labels {
    /// Sorts labels and removes repeats. They are taken as they are: see [`canonical_label`](crate::canonical_label).
    pub fn new(labels: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut unsorted = Self::default();
        for label in labels {
            unsorted.push(label.as_ref());
        }
        Self::sorting(unsorted.iter().collect())
    }

    /// Every label of any of the sets.
    pub fn union(sets: &[&Labels]) -> Self {
        match sets.iter().max_by_key(|set| set.len()) {
            None => Self::default(),
            Some(&largest) => {
                let covered = |set: &Labels| set.both_count(largest) || set == largest;
                let others: Vec<_> = sets.iter().filter(|set| !covered(set)).collect();
                others
                    .into_iter()
                    .fold(largest.clone(), |all, set| Self::sorting(all.iter().chain(set.iter()).collect()))
            }
        }
    }

    /// The labels `0` to `n − 1`.
    pub fn range(n: usize) -> Self {
        Self::of_ascending(0..n as u32)
    }

    /// The number of labels.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there is no label.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The label with this code.
    ///
    /// # Panics
    /// If `code` is not below [`Labels::len`].
    pub fn get(&self, code: u32) -> &str {
        let code = code as usize;
        &self.text[code.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[code]]
    }

    /// The labels in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + DoubleEndedIterator + Clone {
        (0..self.len() as u32).map(|code| self.get(code))
    }

    /// The code of a label, which must be spelt exactly as it is here.
    pub fn find(&self, label: &str) -> Option<u32> {
        if self.order != Order::Bytes && !is_integer(label) {
            return None;
        }
        let (mut low, mut high) = (0, self.len() as u32);
        if self.order == Order::Counting {
            return label.parse().ok().filter(|&code| code < high);
        }
        while low < high {
            let middle = low + (high - low) / 2;
            match self.compare(self.get(middle), label) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Some(middle),
                Ordering::Greater => high = middle,
            }
        }
        None
    }

    /// For each label here, its code in `other`.
    pub fn positions_in(&self, other: &Labels) -> Vec<Option<u32>> {
        if self.both_count(other) {
            return (0..self.len()).map(|code| (code < other.len()).then_some(code as u32)).collect();
        }
        let same_order = (self.order == Order::Bytes) == (other.order == Order::Bytes);
        if !same_order || self.len() < other.len() / 16 {
            return self.iter().map(|label| other.find(label)).collect();
        }
        let mut theirs = other.iter().zip(0..).peekable();
        self.iter()
            .map(|label| {
                while theirs.next_if(|(their, _)| self.compare(their, label).is_lt()).is_some() {}
                theirs.next_if(|&(their, _)| their == label).map(|(_, code)| code)
            })
            .collect()
    }

    /// The labels of integers that are distinct and ascending already.
    pub(crate) fn of_ascending(integers: impl IntoIterator<Item = u32>) -> Self {
        let mut labels = Self::default();
        for integer in integers {
            if integer as usize != labels.len() {
                labels.order = Order::Integers;
            }
            write!(labels.text, "{integer}").expect("a String accepts any text");
            labels.ends.push(labels.text.len());
        }
        labels
    }

    fn sorting(mut list: Vec<&str>) -> Self {
        let order = if list.iter().all(|label| is_integer(label)) { Order::Integers } else { Order::Bytes };
        let mut labels = Self { order, ..Self::default() };
        // The stable sort merges runs that are in order already in linear time.
        list.sort_by(|a, b| labels.compare(a, b));
        list.dedup();
        let spans_range = |last: &&str| list[0] == "0" && last.parse() == Ok(list.len() - 1);
        if order == Order::Integers && list.last().is_none_or(spans_range) {
            labels.order = Order::Counting;
        }
        list.into_iter().for_each(|label| labels.push(label));
        labels
    }

    fn push(&mut self, label: &str) {
        self.text.push_str(label);
        self.ends.push(self.text.len());
    }

    fn both_count(&self, other: &Labels) -> bool {
        self.order == Order::Counting && other.order == Order::Counting
    }

    /// Integers are compared as text, so that they may have any length.
    fn compare(&self, a: &str, b: &str) -> Ordering {
        if self.order == Order::Bytes {
            return a.cmp(b);
        }
        match (a.starts_with('-'), b.starts_with('-')) {
            (false, false) => (a.len(), a).cmp(&(b.len(), b)),
            (true, true) => (b.len(), b).cmp(&(a.len(), a)),
            (a_is_negative, b_is_negative) => b_is_negative.cmp(&a_is_negative),
        }
    }
}

/// Whether this is an integer in its one canonical spelling.
fn is_integer(label: &str) -> bool {
    let digits = label.strip_prefix('-').unwrap_or(label).as_bytes();
    label == "0" || matches!(digits, [b'1'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit))
}

impl fmt::Debug for Labels {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<String>::deserialize(deserializer).map(Self::new)
    }
}
