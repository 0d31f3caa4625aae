//! A live environment with finitely many states.

use std::sync::Arc;

use fedsa_common::{Fault, Stream};
use fedsa_spec::{AgentSettings, Start};
use fedsa_tables::Labels;

use super::stepper::Stepper;
use crate::SharedFiles;
use crate::decision::FeatureSource;
use crate::decision::explorer::{Arrival, World};
use crate::markov::{Chain, Mdp, Outcome};
use crate::refusal::refusal;

const MOST_CHOICES: usize = 10_000_000;

/// A chain with the environment's states and actions, whose every step ends the episode. It stands in for the unknown
/// dynamics, so that labels, policies and features are handled as for any MDP.
///
/// It starts wherever there are a policy and features. Other states are an error only if the environment goes there.
pub(super) fn outline(
    states: &[String],
    actions: &[String],
    settings: &AgentSettings,
    files: &SharedFiles,
    control: bool,
) -> Result<Chain, Fault> {
    if !(1..=MOST_CHOICES).contains(&states.len().saturating_mul(actions.len())) {
        return Err(Fault::bad_input(format!(
            "its environment has {} states and {} actions, and their product must be 1 to {MOST_CHOICES}; give its \
             observations as a Box",
            states.len(),
            actions.len()
        )));
    }
    let mut mdp = Mdp::new("the environment".into(), Labels::new(states), Labels::new(actions));
    if (mdp.states.len(), mdp.actions.len()) != (states.len(), actions.len()) {
        return Err(Fault::bad_input("its environment has two states or actions with one label; make them differ"));
    }
    for state in mdp.all_states() {
        let end = Outcome { next: state, terminal: true, probability: 1.0, reward: 0.0 };
        (0..actions.len() as u32).for_each(|action| mdp.push_choice(state, action, std::iter::once(end)));
    }
    let policy = settings.policy.as_ref().map(|name| files.policy(name)).transpose()?;
    let features = FeatureSource::new(&settings.features, files, control)?;
    let mut scratch = vec![0.0; features.as_ref().map_or(0, |features| features.names().len())];
    let is_covered = |state: &&String| {
        policy.as_ref().is_none_or(|policy| policy.states.find(state).is_some())
            && features.as_ref().is_none_or(|features| match control {
                true => actions.iter().all(|action| features.fill(state, Some(action), &mut scratch)),
                false => features.fill(state, None, &mut scratch),
            })
    };
    let covered: Vec<String> = states.iter().filter(is_covered).cloned().collect();
    if covered.is_empty() {
        return Err(Fault::bad_input(format!(
            "`policy` or `features` covers none of its environment's states; label them as it does, such as {:?}",
            states[0]
        )));
    }
    Chain::new(mdp, &AgentSettings { start: Start::States(covered), ..settings.clone() }, files)
}

/// The environment in its outline's numbering. Clones share it.
#[derive(Clone)]
pub(super) struct Discrete {
    stepper: Stepper,
    labels: Arc<[String]>,
    /// For each observation, its state if the outline covers it.
    states: Arc<[Option<u32>]>,
    /// For each of the outline's actions, the environment's.
    actions: Arc<[usize]>,
}

impl Discrete {
    pub fn new(stepper: Stepper, labels: Vec<String>, actions: &[String], outline: &Chain) -> Self {
        let covered =
            |label: &String| outline.mdp.states.find(label).filter(|&state| outline.reachable[state as usize]);
        let mut order: Vec<usize> = (0..actions.len()).collect();
        order.sort_by_key(|&action| outline.mdp.actions.find(&actions[action]));
        Self { stepper, states: labels.iter().map(covered).collect(), labels: labels.into(), actions: order.into() }
    }

    fn state(&self) -> Result<u32, Fault> {
        let observation = self.stepper.observation[0];
        match self.states.get(observation as usize).filter(|_| observation >= 0.0 && observation.fract() == 0.0) {
            Some(Some(state)) => Ok(*state),
            Some(None) => Err(refusal(|quote| {
                let state = quote.cell(&self.labels[observation as usize]);
                format!("its environment reached state {state}, which `policy` or `features` lacks; add its rows")
            })),
            None => Err(Fault::bad_input("its environment gave an observation outside its observation space")),
        }
    }
}

impl World for Discrete {
    fn begin(&mut self, stream: &mut Stream) -> Result<u32, Fault> {
        self.stepper.reset(stream)?;
        self.state()
    }

    fn act(&mut self, _: &mut Stream, choice: usize) -> Result<Arrival, Fault> {
        let step = self.stepper.step(self.actions[choice % self.actions.len()])?;
        let state = if step.terminated { 0 } else { self.state()? };
        Ok(Arrival { state, reward: step.reward, terminal: step.terminated, truncated: step.truncated })
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.stepper.save()
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        self.stepper.restore(saved)
    }
}
