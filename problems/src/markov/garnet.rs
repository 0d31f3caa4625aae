//! Random MDPs (Archibald, McKinnon and Thomas's Garnets), blended from a shared one and an agent's own.

use fedsa_common::{Stream, below, keyed_stream, shuffle, uniform};
use fedsa_spec::Garnet;
use fedsa_tables::Labels;

use super::{Mdp, Outcome};

/// Draws one Garnet's choices in order.
struct Generator {
    stream: Stream,
    /// Each state's successor on one cycle through all states. Action 0 may follow it, so no chain gets trapped.
    tour: Vec<u32>,
    /// A permutation of the states, whose front is shuffled to pick successors.
    pool: Vec<u32>,
    cuts: Vec<f64>,
}

impl Generator {
    fn new(garnet: &Garnet, path: &[&str]) -> Self {
        let mut stream = keyed_stream(garnet.seed, path);
        let pool: Vec<u32> = (0..garnet.states).collect();
        let mut tour = pool.clone();
        // Sattolo's shuffle gives a single cycle.
        (1..tour.len()).rev().for_each(|last| tour.swap(last, below(&mut stream, last)));
        Self { stream, tour, pool, cuts: Vec::new() }
    }

    /// Appends the next choice's successors, scaled by `share`, and gives its reward times `share`.
    fn draw(&mut self, state: u32, action: u32, branching: usize, share: f64, into: &mut Vec<(u32, f64)>) -> f64 {
        shuffle(&mut self.stream, &mut self.pool, branching);
        self.cuts.clear();
        self.cuts.extend((1..branching).map(|_| uniform(&mut self.stream)).chain([0.0, 1.0]));
        self.cuts.sort_unstable_by(f64::total_cmp);
        let (first, onward) = (into.len(), self.tour[state as usize]);
        into.extend(self.pool.iter().zip(self.cuts.windows(2)).map(|(&next, cut)| (next, share * (cut[1] - cut[0]))));
        if action == 0 && !self.pool[..branching].contains(&onward) {
            into[first].0 = onward;
        }
        share * uniform(&mut self.stream)
    }
}

impl Mdp {
    /// The named agent's Garnet. Rewards are uniform on [0, 1] and blend as the transitions do.
    pub fn garnet(garnet: &Garnet, agent: &str) -> Self {
        let parts = [(1.0 - garnet.heterogeneity, &["garnet"][..]), (garnet.heterogeneity, &["garnet", agent])];
        let mut parts: Vec<_> = parts
            .into_iter()
            .filter(|part| part.0 > 0.0)
            .map(|(share, path)| (share, Generator::new(garnet, path)))
            .collect();
        let labels = |count: u32| Labels::range(count as usize);
        let mut mdp = Self::new("garnet".into(), labels(garnet.states), labels(garnet.actions));
        let mut successors = Vec::new();
        for state in 0..garnet.states {
            for action in 0..garnet.actions {
                successors.clear();
                let mut reward = 0.0;
                for (share, generator) in &mut parts {
                    reward += generator.draw(state, action, garnet.branching as usize, *share, &mut successors);
                }
                successors.iter_mut().for_each(|(_, probability)| *probability *= 1.0 - garnet.stay);
                successors.push((state, garnet.stay));
                successors.sort_by_key(|&(next, _)| next);
                let merged = successors.chunk_by(|a, b| a.0 == b.0).map(|same| Outcome {
                    next: same[0].0,
                    terminal: false,
                    probability: same.iter().map(|part| part.1).sum(),
                    reward,
                });
                mdp.push_choice(state, action, merged);
            }
        }
        mdp
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::markov::Chain;

    const SPARSE: Garnet = Garnet { states: 40, actions: 1, branching: 1, heterogeneity: 0.0, seed: 0, stay: 0.0 };

    #[test]
    fn every_garnet_is_a_proper_chain_without_a_trap() {
        for seed in 0..30 {
            let (heterogeneity, stay) = (f64::from(seed % 3) / 2.0, f64::from(seed % 2) / 2.0);
            let garnet = Garnet { seed: seed.into(), branching: 1 + seed % 4, heterogeneity, stay, ..SPARSE };
            let chain = Chain::uniform(Mdp::garnet(&garnet, "a"), &[]).unwrap();
            for choice in 0..chain.mdp.choice_count() {
                let sum: f64 = chain.mdp.outcomes(choice).iter().map(|outcome| outcome.probability).sum();
                assert!((sum - 1.0).abs() < 1e-12);
            }
        }
    }

    #[test]
    fn agents_differ_only_by_heterogeneity() {
        let first = |heterogeneity, agent| Mdp::garnet(&Garnet { heterogeneity, ..SPARSE }, agent).outcomes(0).to_vec();
        assert_eq!(first(0.0, "a"), first(0.0, "b"));
        assert_ne!(first(0.2, "a"), first(0.2, "b"));
    }
}
