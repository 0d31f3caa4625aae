//! The three views of a run, and the wording that they share.

mod figures;
mod metrics;
mod page;
mod summary;
mod tables;
#[cfg(test)]
mod tests;

pub use metrics::metrics;
pub use page::{REFRESH_SECONDS, run_page};
pub use summary::summary;

use crate::format::counted;
use crate::text::clip;
use crate::{RunResult, RunView};

const NOT_EXACT: &str = "A deadline or state in user code shaped this run, so repeating it may give another answer.";

/// The job in a few words each: its kind, method, size and seed.
fn description(view: &RunView) -> Vec<String> {
    let result = view.result;
    let agents = result.agents.len().max(view.live.map_or(0, |live| live.agents.len()));
    let sizes =
        [(agents as u64, "agent"), (result.theta.len() as u64, "coordinate"), (result.local_steps, "local step")];
    let words = [&result.kind, &result.method].into_iter().filter(|word| !word.is_empty()).map(|word| clip(word, 20));
    let sizes = sizes.into_iter().filter(|&(size, _)| size > 0).map(|(size, noun)| counted(size, noun));
    words.chain(sizes).chain([format!("seed {}", result.seed)]).collect()
}

/// Whether the iterates had settled, and if not what budget to try.
fn settling(result: &RunResult) -> Option<String> {
    Some(match (result.settled?, result.suggested_rounds) {
        (true, _) => "settled".to_owned(),
        (false, None) => "not settled".to_owned(),
        (false, Some(rounds)) => format!("not settled: try {}", counted(rounds, "round")),
    })
}

/// The result's notes, and one on the coordinates that were never sampled.
fn notes(result: &RunResult) -> Vec<String> {
    const NAMED: usize = 8;
    let unvisited = (!result.unvisited.is_empty()).then(|| {
        let names: Vec<String> = result.unvisited.iter().take(NAMED).map(|name| clip(name, 30)).collect();
        let more = if result.unvisited.len() > NAMED { ", …" } else { "" };
        format!("No agent visited {}: {}{more}", counted(result.unvisited.len() as u64, "coordinate"), names.join(", "))
    });
    unvisited.into_iter().chain(result.notes.iter().cloned()).collect()
}

/// `amount` per second of the run, once any time has passed.
fn rate(amount: u64, result: &RunResult) -> Option<f64> {
    (result.seconds > 0.0).then(|| amount as f64 / result.seconds)
}
