//! An MDP under a policy, restarting after each episode.

use std::sync::OnceLock;

use fedsa_common::Fault;
use fedsa_spec::{AgentSettings, Start, normalise};
use fedsa_tables::{PolicyTable, StartTable, canonical_label};

use super::{Mdp, Outcome};
use crate::SharedFiles;
use crate::refusal::refusal;

/// A chain that keeps returning to every state that it can reach.
#[derive(Debug)]
pub struct Chain {
    pub mdp: Mdp,
    /// Each choice's probability in its state.
    pub policy: Vec<f64>,
    /// Where episodes begin: non-terminal states, with probabilities that sum to 1.
    pub start: Vec<(u32, f64)>,
    /// The share of the user's `start` that these hold. The rest are episodes that end before they begin.
    pub live_start: f64,
    /// Whether the chain ever acts in each state.
    pub reachable: Vec<bool>,
    pub(super) law: OnceLock<Vec<f64>>,
}

impl Chain {
    /// The chain that an agent's settings make of its MDP.
    pub fn new(mdp: Mdp, settings: &AgentSettings, files: &SharedFiles) -> Result<Self, Fault> {
        let start = match &settings.start {
            Start::Uniform => everywhere(&mdp),
            Start::States(labels) => {
                labels.iter().filter_map(|label| Some((mdp.states.find(&canonical_label(label))?, 1.0))).collect()
            }
            Start::File(name) => start_from_table(&mdp, &*files.start(name)?)?,
        };
        let Some(name) = &settings.policy else { return Self::assemble(uniform_policy(&mdp), start, mdp)?.untrapped() };
        let table = files.policy(name)?;
        let (policy, gaps) = policy_from_table(&mdp, &table)?;
        let chain = Self::assemble(policy, start, mdp)?;
        let met = chain.visited().find_map(|state| Some((state, gaps[state as usize]?)));
        match met {
            Some((state, gap)) => Err(gap.fault(&chain.mdp, state, &table)),
            None => chain.untrapped(),
        }
    }

    /// The chain that acts uniformly and starts in one of `start`, or anywhere if that is empty.
    pub fn uniform(mdp: Mdp, start: &[usize]) -> Result<Self, Fault> {
        let listed = start.iter().map(|&state| (state as u32, 1.0));
        let start = if start.is_empty() { everywhere(&mdp) } else { listed.collect() };
        Self::assemble(uniform_policy(&mdp), start, mdp)?.untrapped()
    }

    fn assemble(policy: Vec<f64>, mut start: Vec<(u32, f64)>, mdp: Mdp) -> Result<Self, Fault> {
        start.sort_by_key(|&(state, _)| state);
        let mass = |start: &[(u32, f64)]| start.iter().map(|(_, probability)| probability).sum::<f64>();
        let given = mass(&start);
        start.retain(|&(state, probability)| probability > 0.0 && !mdp.is_terminal(state));
        if start.is_empty() {
            return Err(Fault::bad_input(format!(
                "{}: no episode can begin, as every start state is terminal or absent from this table; set `start` to \
                 a state that has actions",
                mdp.origin
            )));
        }
        let live = mass(&start);
        start.iter_mut().for_each(|(_, probability)| *probability /= live);
        let mut chain =
            Self { mdp, policy, start, live_start: live / given, reachable: Vec::new(), law: OnceLock::new() };
        chain.reachable = chain.reached_from(chain.restart());
        chain.reachable.pop();
        Ok(chain)
    }

    /// The states in which the chain acts.
    pub fn visited(&self) -> impl Iterator<Item = u32> + Clone {
        self.mdp.all_states().filter(|&state| self.reachable[state as usize])
    }

    /// A state's possible steps: the choice, the outcome, and the probability of the two together.
    #[inline]
    pub fn steps(&self, state: u32) -> impl Iterator<Item = (usize, &Outcome, f64)> {
        self.mdp.choices(state).filter(|&choice| self.policy[choice] > 0.0).flat_map(move |choice| {
            self.mdp
                .outcomes(choice)
                .iter()
                .map(move |outcome| (choice, outcome, self.policy[choice] * outcome.probability))
        })
    }

    /// Whether episodes end.
    pub fn is_episodic(&self) -> bool {
        self.visited().any(|state| self.steps(state).any(|(_, outcome, _)| outcome.terminal))
    }

    /// One node past the states stands for the moment between episodes.
    fn restart(&self) -> u32 {
        self.mdp.states.len() as u32
    }

    fn for_successors(&self, node: u32, mut visit: impl FnMut(u32)) {
        if node == self.restart() {
            self.start.iter().for_each(|&(state, _)| visit(state));
        } else {
            self.steps(node).for_each(|(_, to, _)| visit(if to.terminal { self.restart() } else { to.next }));
        }
    }

    fn reached_from(&self, origin: u32) -> Vec<bool> {
        let mut reached = vec![false; self.restart() as usize + 1];
        self.spread(origin, &mut reached);
        reached
    }

    /// Marks what `origin` leads to, without passing through nodes that are marked already.
    fn spread(&self, origin: u32, reached: &mut [bool]) {
        // Breadth first, so that the memory reads of many nodes overlap.
        let (mut queue, mut done) = (vec![origin], 0);
        reached[origin as usize] = true;
        while let Some(&node) = queue.get(done) {
            self.for_successors(node, |next| {
                if !std::mem::replace(&mut reached[next as usize], true) {
                    queue.push(next);
                }
            });
            done += 1;
        }
    }

    /// A state of some closed class: the last root of a search along reversed steps.
    fn recurrent_state(&self) -> u32 {
        let nodes = || self.visited().chain([self.restart()]);
        let mut first = vec![0usize; self.restart() as usize + 2];
        nodes().for_each(|node| self.for_successors(node, |next| first[next as usize] += 1));
        (1..first.len()).for_each(|node| first[node] += first[node - 1]);
        let mut sources = vec![0; first[first.len() - 1]];
        for node in nodes() {
            self.for_successors(node, |next| {
                first[next as usize] -= 1;
                sources[first[next as usize]] = node;
            });
        }
        let (mut seen, mut queue, mut done, mut last_root) = (vec![false; first.len()], Vec::new(), 0, 0);
        for root in self.visited() {
            if !std::mem::replace(&mut seen[root as usize], true) {
                last_root = root;
                queue.push(root);
            }
            while let Some(&node) = queue.get(done) {
                let sources = &sources[first[node as usize]..first[node as usize + 1]];
                queue.extend(sources.iter().filter(|&&source| !std::mem::replace(&mut seen[source as usize], true)));
                done += 1;
            }
        }
        last_root
    }

    /// States that are left behind for good are visited only finitely often, so nothing can be learned of them.
    fn untrapped(self) -> Result<Self, Fault> {
        let inside = self.reached_from(self.recurrent_state());
        let (trap, lost): (Vec<u32>, Vec<u32>) = self.visited().partition(|&state| inside[state as usize]);
        if lost.is_empty() {
            return Ok(self);
        }
        Err(refusal(|quote| {
            let list = |states: &[u32]| quote.cells(states.iter().map(|&state| self.mdp.states.get(state)));
            format!(
                "{}: the chain gets trapped in state {} and never returns to state {}, which cannot be learned from so \
                 few visits; mark the rows that enter the trap as `terminal`, give it a way out, or set `start` inside it",
                self.mdp.origin,
                list(&trap),
                list(&lost)
            )
        }))
    }
}

fn everywhere(mdp: &Mdp) -> Vec<(u32, f64)> {
    mdp.all_states().filter(|&state| !mdp.is_terminal(state)).map(|state| (state, 1.0)).collect()
}

fn uniform_policy(mdp: &Mdp) -> Vec<f64> {
    let counts = mdp.all_states().map(|state| mdp.choices(state).len());
    counts.flat_map(|count| std::iter::repeat_n(1.0 / count as f64, count)).collect()
}

/// States that this agent does not know are passed over, so that agents with different states can share the file.
fn start_from_table(mdp: &Mdp, table: &StartTable) -> Result<Vec<(u32, f64)>, Fault> {
    let mut probabilities = table.probability.clone();
    normalise(&mut probabilities).map_err(|sum| {
        let place = format!("{}:{}", table.file, table.lines.of(0));
        refusal(|quote| {
            format!("{place}: the start probabilities sum to {}; make them sum to 1", quote.cell(sum as f32))
        })
    })?;
    let own = table.states.positions_in(&mdp.states);
    Ok(table.state.iter().zip(probabilities).filter_map(|(&state, p)| Some((own[state as usize]?, p))).collect())
}

/// Why a policy says nothing usable about a state. It only matters if the chain gets there.
#[derive(Clone, Copy)]
enum Gap {
    NoRows,
    UnknownAction { row: usize },
}

impl Gap {
    fn fault(self, mdp: &Mdp, state: u32, table: &PolicyTable) -> Fault {
        refusal(|quote| {
            let (file, origin, state) = (&table.file, &mdp.origin, quote.cell(mdp.states.get(state)));
            match self {
                Self::NoRows => format!("{file}: no row says what to do in state {state} of {origin}; add its actions"),
                Self::UnknownAction { row } => format!(
                    "{file}:{}: state {state} has no action {} in {origin}; correct it, or give this agent its own `policy`",
                    table.lines.of(row),
                    quote.cell(table.actions.get(table.action[row]))
                ),
            }
        })
    }
}

fn policy_from_table(mdp: &Mdp, table: &PolicyTable) -> Result<(Vec<f64>, Vec<Option<Gap>>), Fault> {
    let (own_state, own_action) = (table.states.positions_in(&mdp.states), table.actions.positions_in(&mdp.actions));
    let (mut policy, mut gaps) = (vec![0.0; mdp.choice_count()], vec![Some(Gap::NoRows); mdp.states.len()]);
    let mut rows: Vec<usize> = (0..table.state.len()).collect();
    rows.sort_by_key(|&row| (table.state[row], table.action[row]));
    let mut probabilities = Vec::new();
    for rows in rows.chunk_by(|&a, &b| table.state[a] == table.state[b]) {
        let Some(state) = own_state[table.state[rows[0]] as usize] else { continue };
        probabilities.clear();
        probabilities.extend(rows.iter().map(|&row| table.probability[row]));
        match normalise(&mut probabilities) {
            Err(0.0) => continue,
            Err(sum) => {
                return Err(refusal(|quote| {
                    let (state, sum) = (quote.cell(mdp.states.get(state)), quote.cell(sum as f32));
                    let place = format!("{}:{}", table.file, table.lines.of(rows[0]));
                    format!("{place}: the probabilities of state {state} sum to {sum}; make its rows sum to 1")
                }));
            }
            Ok(()) => gaps[state as usize] = None,
        }
        for (&row, &probability) in rows.iter().zip(&probabilities).filter(|(_, probability)| **probability > 0.0) {
            match own_action[table.action[row] as usize].and_then(|action| mdp.choice(state, action)) {
                Some(choice) => policy[choice] += probability,
                None => gaps[state as usize] = Some(Gap::UnknownAction { row }),
            }
        }
    }
    Ok((policy, gaps))
}
