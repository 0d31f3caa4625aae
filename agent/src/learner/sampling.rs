//! Sampling for a wave of agents, who take turns so that one's memory reads are under way while the others work.

use std::ops::Range;

use fedsa_common::simd::{Simd, WithSimd, arch};
use fedsa_common::{BLOCK, Dice, Draws, Operator, Sample, Stream};
use rand::Rng;

/// The most agents that are sampled together.
pub(super) const WAVE: usize = 16;
/// The most samples that are drawn ahead for one agent. They fill an odd number of cache lines, so that a wave's do not
/// evict each other.
pub(super) const STRETCH: usize = 1000;

/// Agents with their streams.
pub(super) struct Wave<'a, O> {
    pub operators: &'a mut [O],
    pub streams: &'a mut [Stream],
    /// The most that any of the operators needs.
    pub draws: Draws,
}

impl<O: Operator> Wave<'_, O> {
    /// Some of its agents.
    #[inline(always)]
    pub fn part(&mut self, agents: Range<usize>) -> Wave<'_, O> {
        Wave { operators: &mut self.operators[agents.clone()], streams: &mut self.streams[agents], draws: self.draws }
    }

    /// Draws the first word of each agent's next sample, side by side in vector registers, if that is possible.
    #[inline(always)]
    pub fn roll(&mut self, words: &mut [u64; WAVE]) -> bool {
        let is_possible = self.draws == Draws::EverySample;
        if is_possible {
            let (blocks, rest) = self.streams.as_chunks_mut::<BLOCK>();
            for (words, streams) in words.as_chunks_mut::<BLOCK>().0.iter_mut().zip(&mut *blocks) {
                for lane in 0..BLOCK {
                    words[lane] = streams[lane].next_u64();
                }
            }
            words[blocks.len() * BLOCK..].iter_mut().zip(rest).for_each(|(word, stream)| *word = stream.next_u64());
        }
        is_possible
    }

    /// Each agent's next sample.
    #[inline(always)]
    pub fn sample(&mut self, theta: &[f64], samples: &mut [Sample; WAVE]) {
        self.take_turns(
            theta,
            samples,
            #[inline(always)]
            |place, sample| *place = sample,
        );
    }

    /// Gives `keep` each agent's next sample, with that agent's place.
    #[inline(always)]
    fn take_turns<P>(&mut self, theta: &[f64], places: &mut [P], keep: impl Fn(&mut P, Sample)) {
        let mut words = [0; WAVE];
        let rolled = self.streams.len() >= BLOCK && self.roll(&mut words);
        let agents = self.operators.iter_mut().zip(&mut *self.streams).zip(places);
        // Two loops, as the compiler would repeat the test for every agent.
        if rolled {
            for (((operator, stream), place), &word) in agents.zip(&words) {
                keep(place, operator.sample(Dice::new(Some(word), stream), theta));
            }
        } else {
            for ((operator, stream), place) in agents {
                keep(place, operator.sample(Dice::new(None, stream), theta));
            }
        }
    }

    /// Draws the first `count` samples of each agent's stretch.
    #[inline(never)]
    pub fn draw(&mut self, stretches: &mut [[Sample; STRETCH]], count: usize, theta: &[f64]) {
        arch().dispatch(Drawing { wave: self.part(0..self.operators.len()), stretches, count, theta });
    }
}

struct Drawing<'a, O> {
    wave: Wave<'a, O>,
    stretches: &'a mut [[Sample; STRETCH]],
    count: usize,
    theta: &'a [f64],
}

impl<O: Operator> WithSimd for Drawing<'_, O> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, _: S) {
        for t in 0..self.count.min(STRETCH) {
            self.wave.take_turns(
                self.theta,
                self.stretches,
                #[inline(always)]
                |stretch, sample| stretch[t] = sample,
            );
        }
    }
}
