//! Random streams that give the same draws on every machine and in every release.
//!
//! Only raw words are taken from `rand`: its distributions may change between versions.

use rand::{Rng, SeedableRng};

/// One agent's, or one generated table's, source of randomness.
pub type Stream = rand_xoshiro::SplitMix64;

/// The stream for `seed` and a path of names, such as a purpose and an agent.
pub fn keyed_stream(seed: u64, path: &[&str]) -> Stream {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&seed.to_le_bytes());
    for name in path {
        hasher.update(&(name.len() as u64).to_le_bytes());
        hasher.update(name.as_bytes());
    }
    let mut key = [0; 8];
    key.copy_from_slice(&hasher.finalize().as_bytes()[..8]);
    Stream::from_seed(key)
}

/// A stream whose next word may have been drawn already, along with other agents'.
pub struct Dice<'a> {
    drawn: Option<u64>,
    stream: &'a mut Stream,
}

impl<'a> Dice<'a> {
    /// `drawn` is the word that was last taken from `stream`, if it has yet to be used.
    #[inline(always)]
    pub fn new(drawn: Option<u64>, stream: &'a mut Stream) -> Self {
        Self { drawn, stream }
    }

    /// The next word.
    #[inline(always)]
    pub fn roll(&mut self) -> u64 {
        self.drawn.take().unwrap_or_else(|| self.stream.next_u64())
    }

    /// The stream itself, which must have no word drawn.
    #[inline(always)]
    pub fn into_stream(self) -> &'a mut Stream {
        debug_assert!(self.drawn.is_none(), "a word would be lost");
        self.stream
    }
}

/// A whole number in `0..bound`.
#[inline(always)]
pub fn below(stream: &mut Stream, bound: usize) -> usize {
    ((u128::from(stream.next_u64()) * bound as u128) >> 64) as usize
}

/// A number in [0, 1).
#[inline(always)]
pub fn uniform(stream: &mut Stream) -> f64 {
    (stream.next_u64() >> 11) as f64 / (1u64 << 53) as f64
}

/// A standard normal draw, by the Box–Muller transform.
pub fn standard_normal(stream: &mut Stream) -> f64 {
    let radius = (-2.0 * libm::log(1.0 - uniform(stream))).sqrt();
    radius * libm::cos(std::f64::consts::TAU * uniform(stream))
}

/// Moves a uniform sample of `count` items, in uniform order, to the front.
pub fn shuffle<T>(stream: &mut Stream, items: &mut [T], count: usize) {
    for position in 0..count {
        items.swap(position, position + below(stream, items.len() - position));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_do_not_run_together() {
        let first = |path: &[&str]| keyed_stream(1, path).next_u64();
        assert_ne!(first(&["ab", "c"]), first(&["a", "bc"]));
    }

    #[test]
    fn normal_draws_have_unit_variance() {
        let mut stream = keyed_stream(0, &[]);
        let mean_square = (0..40_000).map(|_| standard_normal(&mut stream).powi(2)).sum::<f64>() / 40_000.0;
        assert!((mean_square - 1.0).abs() < 0.03, "{mean_square}");
    }
}
