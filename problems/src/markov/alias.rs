//! Walker's alias method: one random word picks from any finite law in constant time.

use std::sync::Arc;

use fedsa_common::Stream;
use rand::Rng;

/// One column of an alias table. Both of its items stand in it, so a draw costs a single memory read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot<T> {
    /// The first item's share of the column, out of 2³².
    threshold: u32,
    items: [T; 2],
}

/// Draws from the law in `slots[first..first + count]`.
#[inline(always)]
pub(super) fn draw<T: Copy>(slots: &[Slot<T>], first: u32, count: u32, stream: &mut Stream) -> T {
    let word = stream.next_u64();
    let slot = &slots[first as usize + (((word >> 32) * u64::from(count)) >> 32) as usize];
    slot.items[usize::from(word as u32 >= slot.threshold)]
}

/// Scratch space that is reused from one law to the next.
#[derive(Default)]
pub(super) struct Builder {
    mass: Vec<f64>,
    light: Vec<usize>,
    heavy: Vec<usize>,
}

impl Builder {
    /// Appends one slot per item. The weights need not sum to 1.
    pub fn append<T: Copy>(&mut self, law: &[(T, f64)], slots: &mut Vec<Slot<T>>) {
        let (first, Self { mass, light, heavy }) = (slots.len(), self);
        slots.extend(law.iter().map(|&(item, _)| Slot { threshold: u32::MAX, items: [item; 2] }));
        let scale = law.len() as f64 / law.iter().map(|(_, weight)| weight).sum::<f64>();
        mass.clear();
        mass.extend(law.iter().map(|(_, weight)| weight * scale));
        light.clear();
        heavy.clear();
        (0..law.len()).for_each(|column| if mass[column] < 1.0 { light.push(column) } else { heavy.push(column) });
        while let (Some(low), Some(&high)) = (light.pop(), heavy.last()) {
            let threshold = (mass[low] * (1u64 << 32) as f64) as u32;
            slots[first + low] = Slot { threshold, items: [law[low].0, law[high].0] };
            mass[high] += mass[low] - 1.0;
            if mass[high] < 1.0 {
                light.extend(heavy.pop());
            }
        }
    }
}

/// A law over numbered items.
#[derive(Clone, Debug)]
pub struct AliasTable(Arc<[Slot<u32>]>);

impl AliasTable {
    /// From items and their weights, of which there must be at least one.
    pub fn new(law: &[(u32, f64)]) -> Self {
        let mut slots = Vec::new();
        Builder::default().append(law, &mut slots);
        Self(slots.into())
    }

    /// One item.
    #[inline(always)]
    pub fn draw(&self, stream: &mut Stream) -> u32 {
        draw(&self.0, 0, self.0.len() as u32, stream)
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
            let table = AliasTable::new(&(0..).zip(weights.iter().copied()).collect::<Vec<_>>());
            let mut held = vec![0.0; weights.len()];
            for slot in table.0.iter() {
                let share = f64::from(slot.threshold) / 2f64.powi(32);
                held[slot.items[0] as usize] += share / weights.len() as f64;
                held[slot.items[1] as usize] += (1.0 - share) / weights.len() as f64;
            }
            let total: f64 = weights.iter().sum();
            for (held, weight) in held.iter().zip(&weights) {
                prop_assert!((held - weight / total).abs() < 1e-9);
            }
        }
    }
}
