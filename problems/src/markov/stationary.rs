//! The share of time that a chain spends in each state.

use super::Chain;

impl Chain {
    /// The stationary law, by power iteration on the lazy chain, which has the same law and no period.
    pub fn stationary(&self) -> Vec<f64> {
        let mut law = vec![0.0; self.mdp.states.len()];
        self.start.iter().for_each(|&(state, probability)| law[state as usize] += probability);
        for _ in 0..1_000_000 {
            let (mut next, mut ended) = (vec![0.0; law.len()], 0.0);
            for state in self.visited() {
                for (_, outcome, probability) in self.steps(state) {
                    let flow = law[state as usize] * probability;
                    *(if outcome.terminal { &mut ended } else { &mut next[outcome.next as usize] }) += flow;
                }
            }
            self.start.iter().for_each(|&(state, probability)| next[state as usize] += ended * probability);
            let change: f64 = law.iter().zip(&next).map(|(old, new)| (new - old).abs()).sum();
            law.iter_mut().zip(next).for_each(|(old, new)| *old = (*old + new) / 2.0);
            if change < 1e-14 {
                break;
            }
        }
        law
    }
}
