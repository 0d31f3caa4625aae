//! From the labels as a file spells them to codes in a sorted set.
//!
//! While a file is read, a plain integer is its own code, and costs no hashing. Any other spelling gets a code from
//! [`SPELT`] up, and is looked at only once, at the end, when the file's decimal mark is known.

use std::borrow::Cow;

use foldhash::HashMap;
use indexmap::IndexSet;
use unicode_normalization::UnicodeNormalization;

use crate::canonical::{Kind, canonical};
use crate::error::{Message, NOT_UTF8, quote};
use crate::number::Mark;
use crate::schema::Meaning;
use crate::text::unguard;
use crate::{Labels, MISSING};

const SPELT: u32 = 1 << 31;

/// The spellings in one column of one block, repeats included.
#[derive(Default)]
pub(crate) struct Spelt {
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Spelt {
    pub fn push(&mut self, spelling: &[u8]) -> u32 {
        self.text.extend_from_slice(spelling);
        self.ends.push(self.text.len());
        SPELT + (self.ends.len() - 1) as u32
    }

    fn get(&self, code: u32) -> &[u8] {
        let index = (code - SPELT) as usize;
        &self.text[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }
}

/// The distinct spellings of one vocabulary in the whole file.
#[derive(Default)]
pub(crate) struct Dictionary {
    spellings: IndexSet<Box<[u8]>, foldhash::fast::RandomState>,
}

/// A spelling that is refused: its code, and what follows its name in the message.
pub(crate) struct Refusal {
    pub code: u32,
    pub spelling: Vec<u8>,
    pub cause: Message,
}

impl Dictionary {
    /// Turns a block's codes into the file's.
    pub fn absorb(&mut self, codes: &mut [u32], spelt: &Spelt) {
        for code in codes.iter_mut().filter(|code| (SPELT..MISSING).contains(code)) {
            let spelling = spelt.get(*code);
            let known = self.spellings.get_index_of(spelling);
            *code = SPELT + known.unwrap_or_else(|| self.spellings.insert_full(spelling.into()).0) as u32;
        }
    }

    pub fn has_comma(&self) -> bool {
        self.spellings.iter().any(|spelling| spelling.contains(&b','))
    }

    /// Sorts the labels and rewrites the columns' codes as positions among them. A refusal leaves the codes alone.
    pub fn resolve(&self, columns: &mut [Vec<u32>], mark: Mark, meaning: Meaning) -> Result<Labels, Refusal> {
        let spelt = self.canonical(mark, meaning)?;
        let integers = rank_integers(columns);
        let numbered = Labels::of_ascending(integers);
        if spelt.is_empty() {
            return Ok(numbered);
        }
        let labels = Labels::new(numbered.iter().chain(spelt.iter().map(|label| &**label)));
        let of_spelt: Vec<_> = spelt.iter().map(|label| labels.find(label)).collect();
        let of_integer = numbered.positions_in(&labels);
        for code in columns.iter_mut().flatten().filter(|code| **code != MISSING) {
            let position = if *code < SPELT { of_integer[*code as usize] } else { of_spelt[(*code - SPELT) as usize] };
            *code = position.expect("every label was added");
        }
        Ok(labels)
    }

    fn canonical(&self, mark: Mark, meaning: Meaning) -> Result<Vec<Cow<'_, str>>, Refusal> {
        let refuse = |index: usize, cause| Refusal {
            code: SPELT + index as u32,
            spelling: self.spellings[index].to_vec(),
            cause,
        };
        let texts = self.spellings.iter().enumerate().map(|(index, spelling)| {
            str::from_utf8(spelling).map(unguard).map_err(|_| refuse(index, Message::new(NOT_UTF8)))
        });
        let texts = texts.collect::<Result<Vec<_>, _>>()?;
        let among_numbers = texts.iter().all(|text| canonical(text, mark, true).0 != Kind::Text);
        let mut first_spellings = HashMap::default();
        let mut labels: Vec<Cow<str>> = Vec::with_capacity(texts.len());
        for (index, text) in texts.iter().enumerate() {
            let (kind, label) = canonical(text, mark, among_numbers);
            // Two spellings with the same key are either one label or two, and only the user knows.
            let key = match kind {
                Kind::Rounded => return Err(refuse(index, Message::new(ROUNDED))),
                Kind::Fraction if meaning == Meaning::State => return Err(refuse(index, Message::new(CONTINUOUS))),
                Kind::Fraction => Some(label.to_string()),
                Kind::Text if meaning != Meaning::Episode && texts.len() <= TYPED_BY_HAND => plain_word(&label),
                Kind::Text | Kind::Integer => None,
            };
            let first = key.map_or(index, |key| *first_spellings.entry(key).or_insert(index));
            if first != index && (kind == Kind::Fraction || labels[first] != label) {
                let cause = Message::new(" is nearly the same as ").private(quote(texts[first]), "an earlier one");
                return Err(refuse(
                    index,
                    cause.say("; spell them alike if they are one label, or else further apart"),
                ));
            }
            labels.push(label);
        }
        Ok(labels)
    }
}

/// A larger vocabulary is made by a program, where ids may differ by letter case alone.
const TYPED_BY_HAND: usize = 1000;
const CONTINUOUS: &str = " is a fraction, so the states look continuous; states are labels, so put them in bins first";
const ROUNDED: &str = " is an id that has been rounded as a float; export the column as text, with all its digits";

/// What `Left`, `left`, `LEFT` and `left.` share. Short labels (`a`, `Aa`) and mixed case (`xOx`) are often meant.
fn plain_word(label: &str) -> Option<String> {
    let word: String = label.trim_end_matches('.').nfkc().collect();
    let letters = || word.chars().filter(|letter| !matches!(letter, ' ' | '_' | '-'));
    let one_case = |part: &str| !part.chars().skip(1).any(char::is_uppercase) || !part.chars().any(char::is_lowercase);
    let is_word =
        letters().count() >= 3 && letters().all(char::is_alphabetic) && word.split([' ', '_', '-']).all(one_case);
    is_word.then(|| word.to_lowercase())
}

/// Replaces each code below [`SPELT`] by its rank among them, and returns the distinct ones in order.
pub(crate) fn rank_integers(columns: &mut [Vec<u32>]) -> Vec<u32> {
    let integers = || columns.iter().flatten().copied().filter(|&code| code < SPELT);
    let Some(largest) = integers().max() else { return Vec::new() };
    let count: usize = columns.iter().map(Vec::len).sum();
    // A table with a place for every integer is quickest, but must not outgrow the file.
    if largest as usize > 4 * count {
        let mut distinct: Vec<u32> = integers().collect();
        distinct.sort_unstable();
        distinct.dedup();
        let ranks: HashMap<u32, u32> = distinct.iter().copied().zip(0..).collect();
        recode(columns, |code| ranks[&code]);
        return distinct;
    }
    let mut present = vec![false; largest as usize + 1];
    integers().for_each(|code| present[code as usize] = true);
    let distinct: Vec<u32> = (0..=largest).filter(|&code| present[code as usize]).collect();
    if distinct.len() < present.len() {
        let mut ranks = vec![0; present.len()];
        distinct.iter().zip(0..).for_each(|(&code, rank)| ranks[code as usize] = rank);
        recode(columns, |code| ranks[code as usize]);
    }
    distinct
}

pub(crate) fn recode(columns: &mut [Vec<u32>], new: impl Fn(u32) -> u32) {
    columns.iter_mut().flatten().filter(|code| **code < SPELT).for_each(|code| *code = new(*code));
}
