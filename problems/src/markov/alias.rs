//! Walker's alias method: one random word picks from any finite law in constant time.

use std::sync::Arc;

/// One column of an alias table: a draw that lands in it gives the column's own item, or else its alias.
#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    /// The own item's share of the column, out of 2³².
    pub threshold: u32,
    pub alias: u32,
}

/// Where a draw lands: one of `count` columns, and a height to compare with its threshold.
#[inline(always)]
pub(super) fn throw(count: u32, word: u64) -> (u32, u32) {
    ((((word >> 32) * u64::from(count)) >> 32) as u32, word as u32)
}

/// Scratch space that is reused from one law to the next.
#[derive(Default)]
pub(super) struct Builder {
    columns: Vec<Column>,
    mass: Vec<f64>,
    light: Vec<u32>,
    heavy: Vec<u32>,
}

impl Builder {
    /// One column per weight. The weights need not sum to 1.
    pub fn columns(&mut self, weights: impl Iterator<Item = f64>) -> &[Column] {
        let Self { columns, mass, light, heavy } = self;
        mass.clear();
        mass.extend(weights);
        let scale = mass.len() as f64 / mass.iter().sum::<f64>();
        columns.clear();
        light.clear();
        heavy.clear();
        for (item, mass) in (0..).zip(mass.iter_mut()) {
            *mass *= scale;
            columns.push(Column { threshold: u32::MAX, alias: item });
            if *mass < 1.0 { light.push(item) } else { heavy.push(item) }
        }
        while let (Some(low), Some(&high)) = (light.pop(), heavy.last()) {
            let share = mass[low as usize];
            columns[low as usize] = Column { threshold: (share * (1u64 << 32) as f64) as u32, alias: high };
            mass[high as usize] += share - 1.0;
            if mass[high as usize] < 1.0 {
                light.extend(heavy.pop());
            }
        }
        columns
    }
}

/// A law over items. Clones share it.
#[derive(Clone, Debug)]
pub struct AliasTable<T = u32>(Arc<[(u32, [T; 2])]>);

impl<T: Copy> AliasTable<T> {
    /// From items and their weights, of which there must be at least one.
    pub fn new(law: &[(T, f64)]) -> Self {
        let mut builder = Builder::default();
        let columns = builder.columns(law.iter().map(|&(_, weight)| weight)).iter().zip(law);
        Self(columns.map(|(column, own)| (column.threshold, [own.0, law[column.alias as usize].0])).collect())
    }

    /// The item that a random word picks.
    #[inline(always)]
    pub fn pick(&self, word: u64) -> T {
        let (column, height) = throw(self.0.len() as u32, word);
        let (threshold, items) = &self.0[column as usize];
        items[usize::from(height >= *threshold)]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn slots_hold_each_items_probability(weights in prop::collection::vec(1e-6..1.0f64, 1..30)) {
            let table = AliasTable::new(&(0u32..).zip(weights.iter().copied()).collect::<Vec<_>>());
            let mut held = vec![0.0; weights.len()];
            for &(threshold, items) in table.0.iter() {
                let share = f64::from(threshold) / 2f64.powi(32);
                held[items[0] as usize] += share / weights.len() as f64;
                held[items[1] as usize] += (1.0 - share) / weights.len() as f64;
            }
            let total: f64 = weights.iter().sum();
            for (held, weight) in held.iter().zip(&weights) {
                prop_assert!((held - weight / total).abs() < 1e-9);
            }
        }
    }
}
