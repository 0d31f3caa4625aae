//! `--shard I/N`.

use std::collections::BTreeSet;
use std::str::FromStr;

/// One of N shares of a sweep: the cells whose number leaves remainder I.
///
/// N/N is the same share as 0/N, so schedulers may count from 0 or from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub(super) index: usize,
    pub(super) count: usize,
}

impl Shard {
    pub(super) fn holds(self, cell: usize) -> bool {
        cell % self.count == self.index
    }

    /// Names the shards, of `count`, that hold the missing cells.
    pub(super) fn advice(count: usize, missing: impl Iterator<Item = usize>) -> String {
        const NAMED: usize = 12;
        let late: BTreeSet<usize> = missing.map(|cell| cell % count).collect();
        let named: Vec<String> = late.iter().take(NAMED).map(|index| format!("{index}/{count}")).collect();
        let more = if late.len() > NAMED { ", …" } else { "" };
        format!("finish --shard {}{more} and merge again", named.join(", "))
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        match numbers {
            Some::<(usize, usize)>((index, count)) if count > 0 && index <= count => {
                Ok(Self { index: index % count, count })
            }
            _ => Err("write it as I/N, with I from 0 to N − 1 or from 1 to N"),
        }
    }
}
