//! The range, shape and size checks on a problem and an agent's settings, wherever they came from.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::Bound::{self, Excluded, Included};
use std::ops::RangeBounds;

use fedsa_common::all_finite;

use crate::choice::{is_reinforcement, sources};
use crate::error::{Place, SpecError, is_unprintable, one_of, quoted};
use crate::{AgentSettings, Features, Garnet, LinearChain, Problem, Regression, Sampling, Source, Start, limits};

/// A mistake that knows its dotted key, but not yet where that key stands.
pub(crate) struct Fault {
    pub key: String,
    cause: String,
    remedy: String,
}

pub(crate) type Checked = Result<(), Fault>;

impl Fault {
    pub fn at(self, place: &Place) -> SpecError {
        place.error(self.cause, self.remedy)
    }
}

fn fault(key: &str, cause: impl Into<String>, remedy: impl Into<String>) -> Checked {
    Err(Fault { key: key.into(), cause: cause.into(), remedy: remedy.into() })
}

/// Allowed real numbers, and how a message says so.
pub(crate) struct Range(pub Bound<f64>, pub Bound<f64>, pub &'static str);

pub(crate) const UNIT: Range = Range(Included(0.0), Included(1.0), "from 0 to 1");
const BELOW_ONE: Range = Range(Included(0.0), Excluded(1.0), "from 0 up to, but not including, 1");
pub(crate) const POSITIVE: Range = Range(Excluded(0.0), Excluded(f64::INFINITY), "above 0");
pub(crate) const NOT_NEGATIVE: Range = Range(Included(0.0), Excluded(f64::INFINITY), "of 0 or more");

impl Range {
    pub fn check(&self, key: &str, x: f64) -> Checked {
        if (self.0, self.1).contains(&x) {
            return Ok(());
        }
        fault(key, format!("`{key}` is {x:?}, which is out of range"), format!("give a number {}", self.2))
    }
}

pub(crate) fn count<T: PartialOrd + Display + From<u8>>(key: &str, n: T, most: T) -> Checked {
    if T::from(1) <= n && n <= most {
        return Ok(());
    }
    fault(key, format!("`{key}` is {n}, which is out of range"), format!("give a whole number from 1 to {most}"))
}

impl Problem {
    /// Checks the ranges, shapes and sizes of this problem and of one agent's settings, and that they fit together.
    ///
    /// A resolved [`Spec`](crate::Spec) has passed already. An agent calls this on settings from the network.
    pub fn check(&self, settings: &AgentSettings) -> Result<(), SpecError> {
        let checked = problem(self).and_then(|()| agent(self, settings));
        checked.map_err(|fault| fault.at(&Place::Document("the job's settings".into())))
    }
}

/// Checks that a name can be part of a file name and a label in a page. `place` is where the name came from.
pub fn check_agent_name(name: &str, place: &Place) -> Result<(), SpecError> {
    let cause = if name.trim().is_empty() {
        "is empty".into()
    } else if name.len() > limits::NAME_BYTES {
        format!("is longer than {} bytes", limits::NAME_BYTES)
    } else if name.contains(is_unprintable) {
        "holds a control character".into()
    } else if name.contains(['/', '\\']) {
        "holds a slash".into()
    } else if name.starts_with('.') {
        "starts with a dot".into()
    } else {
        return Ok(());
    };
    Err(place.error(format!("the agent name {} {cause}", quoted(name)), "choose one that can be a file's name"))
}

pub(crate) fn problem(problem: &Problem) -> Checked {
    match problem {
        Problem::Td { lambda, .. } => UNIT.check("lambda", *lambda),
        Problem::QLearning { epsilon: Some(_), sampling: Sampling::Iid } => {
            fault("epsilon", "ε-greedy behaviour has no fixed law to draw from", "remove `epsilon` or `sampling`")
        }
        Problem::QLearning { epsilon, .. } => epsilon.map_or(Ok(()), |epsilon| UNIT.check("epsilon", epsilon)),
        Problem::LeastSquares(settings) | Problem::Logistic(settings) => regression(settings),
        Problem::Linear { .. } => Ok(()),
        Problem::Custom { dim } => count("dim", *dim, limits::DIM),
    }
}

fn regression(settings: &Regression) -> Checked {
    let Regression { target, l2, columns, ignore, categorical, holdout, .. } = settings;
    NOT_NEGATIVE.check("l2", l2.unwrap_or(0.0))?;
    BELOW_ONE.check("holdout", *holdout)?;
    match columns {
        Some(_) if !ignore.is_empty() => fault("ignore", "both `columns` and `ignore` are given", "keep one of them"),
        Some(columns) if columns.is_empty() => fault("columns", "`columns` is empty", "remove it to use every column"),
        _ => Ok(()),
    }?;
    // Tables find their columns in any letter case.
    let listed = columns.as_deref().unwrap_or_default();
    let target = target.to_lowercase();
    for (key, names) in [("columns", listed), ("ignore", ignore), ("categorical", categorical)] {
        distinct(key, names.iter().map(|name| name.to_lowercase()))?;
        if let Some(name) = names.iter().find(|name| name.to_lowercase() == target) {
            return fault(key, format!("`{key}` lists the target, {}", quoted(name)), "take it off the list");
        }
    }
    let named: HashSet<String> = listed.iter().chain(ignore).map(|name| name.to_lowercase()).collect();
    match categorical.iter().find(|name| named.contains(&name.to_lowercase()) != columns.is_some()) {
        Some(name) => {
            let remedy = if columns.is_some() { "add it to `columns`" } else { "take it off one of the two lists" };
            fault("categorical", format!("{} is `categorical`, but is also left out", quoted(name)), remedy)
        }
        None => Ok(()),
    }
}

fn distinct(key: &str, items: impl Iterator<Item = String>) -> Checked {
    let mut seen = HashSet::new();
    match items.filter_map(|item| seen.replace(item)).next() {
        Some(item) => fault(key, format!("`{key}` has {} twice", quoted(&item)), "give it once"),
        None => Ok(()),
    }
}

pub(crate) fn agent(problem: &Problem, settings: &AgentSettings) -> Checked {
    let (kind, source) = (problem.family(), &settings.source);
    if !sources(kind).contains(&source.key()) {
        let cause = format!("kind `{}` cannot learn from `{}`", problem.kind(), source.key());
        return fault(source.key(), cause, format!("give {}", one_of(sources(kind).iter().copied())));
    }
    if !settings.rename.is_empty() && !source.has_file() {
        return fault("rename", "`rename` is for an agent's own table, and this one has none", "remove it");
    }
    distinct("rename", settings.rename.keys().map(|header| header.to_lowercase()))?;
    distinct("rename", settings.rename.values().map(|name| name.to_lowercase()))?;
    match source {
        Source::Garnet(sizes) => garnet(sizes, settings)?,
        Source::Linear(chain) => linear(chain)?,
        _ => {}
    }
    if is_reinforcement(kind) {
        return reinforcement(settings).and_then(|()| behaviour(problem, settings));
    }
    let AgentSettings { discount: None, policy: None, features: Features::Tabular, start: Start::Uniform, .. } =
        settings
    else {
        let cause = format!("kind `{}` has no discount, policy, features or start", problem.kind());
        return fault("kind", cause, "remove them");
    };
    Ok(())
}

fn reinforcement(settings: &AgentSettings) -> Checked {
    match settings.discount {
        Some(discount) => UNIT.check("discount", discount),
        None => fault("discount", "`discount` is missing", "add one under [problem], such as `discount = 0.95`"),
    }?;
    match settings.features {
        Features::Random { count: n, .. } => count("features.random", n, limits::RANDOM_FEATURES),
        Features::Fourier { order } if settings.source == Source::Env => {
            count("features.fourier", order, limits::FOURIER_ORDER)
        }
        Features::Fourier { .. } => fault(
            "features.fourier",
            "the Fourier basis needs the observations of a live `env`",
            "give a features file or `{ random = 16 }`",
        ),
        Features::Tabular | Features::File(_) => Ok(()),
    }?;
    match &settings.start {
        Start::States(states) if states.is_empty() => fault("start", "`start` is empty", "list a state, or remove it"),
        Start::States(states) => distinct("start", states.iter().cloned()),
        Start::Uniform | Start::File(_) => Ok(()),
    }
}

/// Refuses ways to steer the samples that the source cannot follow.
fn behaviour(problem: &Problem, settings: &AgentSettings) -> Checked {
    let (sampling, is_greedy) = match problem {
        Problem::Td { sampling, .. } => (*sampling, false),
        Problem::QLearning { sampling, epsilon } => (*sampling, epsilon.is_some()),
        _ => return Ok(()),
    };
    let source = settings.source.key();
    let is_log = settings.source == Source::Log;
    let is_given = is_log || settings.source == Source::Env;
    let move_it = "remove it, or give it only in the entries that have `mdp` or `garnet`";
    if is_log && settings.policy.is_some() {
        fault("policy", "`policy` cannot go with `log`, whose actions are already taken", move_it)
    } else if is_log && is_greedy {
        fault("epsilon", "`epsilon` cannot go with `log`, whose actions are already taken", "remove it")
    } else if is_greedy && settings.policy.is_some() {
        fault("policy", "`policy` and `epsilon` both say how to behave", "keep one of them")
    } else if is_given && settings.start != Start::Uniform {
        fault("start", format!("`start` cannot go with `{source}`, which starts its own episodes"), move_it)
    } else if is_given && sampling == Sampling::Iid {
        let cause = format!("`iid` sampling needs a stationary law, which `{source}` does not give");
        fault("sampling", cause, "remove `sampling`")
    } else {
        Ok(())
    }
}

fn garnet(garnet: &Garnet, settings: &AgentSettings) -> Checked {
    let most = limits::GARNET_TRANSITIONS;
    let [states, actions, branching] = [garnet.states, garnet.actions, garnet.branching].map(u64::from);
    count("garnet.states", states, most)?;
    count("garnet.actions", actions, most)?;
    count("garnet.branching", branching, states)?;
    UNIT.check("garnet.heterogeneity", garnet.heterogeneity)?;
    BELOW_ONE.check("garnet.stay", garnet.stay)?;
    if (states * actions).saturating_mul(branching) > most {
        let cause = format!("states × actions × branching is {states} × {actions} × {branching}");
        return fault("garnet.states", cause, format!("keep the product within {most}"));
    }
    if settings.discount == Some(1.0) {
        return fault("discount", "a Garnet's episodes never end, so it has no values at discount 1", "lower it");
    }
    if let Start::States(labels) = &settings.start
        && let Some(label) = labels.iter().find(|label| !label.parse().is_ok_and(|state: u64| state < states))
    {
        let cause = format!("the Garnet has no state {}", quoted(label));
        return fault("start", cause, format!("start from 0 to {}", states - 1));
    }
    Ok(())
}

fn linear(chain: &LinearChain) -> Checked {
    let (states, dim) = (chain.transition.len(), chain.dim());
    if states == 0 {
        return fault("transition", "`transition` is empty", "give a row of probabilities for each state");
    }
    for (state, row) in chain.transition.iter().enumerate() {
        let key = format!("transition.{state}");
        length(&key, row.len(), states, "one probability for each row of `transition`")?;
        row.iter().try_for_each(|&p| if p >= 0.0 { Ok(()) } else { UNIT.check(&key, p) })?;
        let sum: f64 = row.iter().sum();
        if (sum - 1.0).abs() > 1e-9 {
            let cause = format!("the probabilities out of state {state} sum to {}", sum as f32);
            return fault(&key, cause, "make them sum to 1, or give more digits if they are rounded");
        }
    }
    length("a", chain.a.len(), states, "one matrix for each row of `transition`")?;
    length("b", chain.b.len(), states, "one vector for each row of `transition`")?;
    if dim == 0 {
        return fault("b.0", "the first vector of `b` is empty", "give one number for each coordinate of θ");
    }
    for (state, (a, b)) in chain.a.iter().zip(&chain.b).enumerate() {
        vector(&format!("b.{state}"), b, dim)?;
        length(&format!("a.{state}"), a.len(), dim, "one row for each number in the first vector of `b`")?;
        a.iter().enumerate().try_for_each(|(index, row)| vector(&format!("a.{state}.{index}"), row, dim))?;
    }
    if let Some(state) = chain.start.iter().find(|&&state| state >= states) {
        return fault("start", format!("the chain has no state {state}"), format!("start from 0 to {}", states - 1));
    }
    distinct("start", chain.start.iter().map(usize::to_string))
}

fn vector(key: &str, numbers: &[f64], dim: usize) -> Checked {
    if !all_finite(numbers) {
        return fault(key, format!("`{key}` holds a number that is not finite"), "give ordinary numbers");
    }
    length(key, numbers.len(), dim, "as many numbers as the first vector of `b`")
}

pub(crate) fn length(key: &str, found: usize, wanted: usize, rule: &str) -> Checked {
    if found == wanted {
        return Ok(());
    }
    fault(key, format!("`{key}` has length {found}, not {wanted}"), format!("give {rule}"))
}
