//! A run's coordinates and agents as tables.

use std::collections::{BTreeSet, HashMap};

use crate::{AgentResult, AnswerTable, Cell, LiveAgent, RunResult, RunView};

/// Scores in the order that reads best; any others follow by name.
const KNOWN_SCORES: [&str; 9] =
    ["return", "optimal_return", "loss", "accuracy", "r2", "holdout_loss", "holdout_accuracy", "holdout_r2", "rows"];
/// More than any page or terminal shows, so that user code cannot make the table huge.
const MOST_SCORES: usize = 64;

/// A table built by column, without the columns that would be empty.
fn from_columns(title: &str, total_rows: usize, mut columns: Vec<(String, Vec<Cell>)>) -> AnswerTable {
    columns.retain(|(_, cells)| cells.iter().any(|cell| *cell != Cell::Empty));
    let mut rows = vec![Vec::new(); columns.first().map_or(0, |(_, cells)| cells.len())];
    let mut headers = Vec::new();
    for (header, cells) in columns {
        headers.push(header);
        rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
    }
    AnswerTable { title: title.to_owned(), columns: headers, rows, total_rows }
}

/// The first `limit` coordinates of θ, beside the exact values and intervals where there are any.
pub(super) fn coordinates(result: &RunResult, limit: usize) -> AnswerTable {
    let column = |header: &str, cell: &dyn Fn(usize) -> Cell| {
        (header.to_owned(), (0..result.theta.len().min(limit)).map(cell).collect())
    };
    let exact = |index: usize| result.theta_star.as_ref()?.get(index).copied();
    let end = |index: usize, side: usize| Some(result.interval.as_ref()?.get(index)?[side]);
    let columns = vec![
        column("name", &|index| result.names.get(index).cloned().unwrap_or_else(|| index.to_string()).into()),
        column("learned", &|index| result.theta[index].into()),
        column("exact", &|index| exact(index).into()),
        column("difference", &|index| exact(index).map(|exact| result.theta[index] - exact).into()),
        column("95% low", &|index| end(index, 0).into()),
        column("95% high", &|index| end(index, 1).into()),
    ];
    from_columns("Coordinates", result.theta.len(), columns)
}

/// Whether [`coordinates`] shows something that `answer` does not.
pub(super) fn coordinates_add_to(answer: &AnswerTable, result: &RunResult) -> bool {
    let has = |word: &str| answer.columns.iter().any(|column| column.contains(word));
    (result.theta_star.is_some() && !has("exact")) || (result.interval.is_some() && !has("low"))
}

/// An agent as the result and the live state know it; early in a run, only one of them may.
#[derive(Clone, Copy)]
struct Agent<'a> {
    name: &'a str,
    result: Option<&'a AgentResult>,
    live: Option<&'a LiveAgent>,
}

/// Every agent, with those that a live round lacks first.
fn roster<'a>(view: &RunView<'a>) -> Vec<Agent<'a>> {
    let live = view.live.map_or(&[][..], |live| &live.agents);
    let mut unmatched: HashMap<&str, &LiveAgent> = live.iter().map(|agent| (agent.name.as_str(), agent)).collect();
    let known = view.result.agents.iter();
    let mut agents: Vec<Agent> = known
        .map(|agent| Agent { name: &agent.name, result: Some(agent), live: unmatched.remove(agent.name.as_str()) })
        .collect();
    let only_live = live.iter().filter(|agent| unmatched.contains_key(agent.name.as_str()));
    agents.extend(only_live.map(|agent| Agent { name: &agent.name, result: None, live: Some(agent) }));
    agents.sort_by_key(|agent| agent.live.map(|live| (live.connected, !live.holding_up)));
    agents
}

fn score_names(agents: &[AgentResult]) -> Vec<&str> {
    let names: BTreeSet<&str> = agents.iter().flat_map(|agent| agent.scores.keys()).map(String::as_str).collect();
    let known = KNOWN_SCORES.into_iter().filter(|name| names.contains(name));
    known.chain(names.iter().copied().filter(|name| !KNOWN_SCORES.contains(name))).take(MOST_SCORES).collect()
}

fn score_header(name: &str) -> String {
    if KNOWN_SCORES.contains(&name) { name.replace('_', " ").replace("r2", "R²") } else { name.to_owned() }
}

fn state(agent: &LiveAgent) -> &'static str {
    match (agent.connected, agent.holding_up) {
        (false, _) => "not connected",
        (true, true) => "holding up",
        (true, false) => "connected",
    }
}

/// Which columns a table of agents has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    /// The scores, and the rounds counted if some agent missed any.
    Scores,
    Everything,
}

/// A row for every agent.
pub(super) fn agents(view: &RunView, detail: Detail) -> AnswerTable {
    let agents = roster(view);
    let column = |header: &str, cell: &dyn Fn(&Agent) -> Cell| (header.to_owned(), agents.iter().map(cell).collect());
    let numbers = |header: &str, number: &dyn Fn(&AgentResult) -> Option<f64>| {
        column(header, &|agent| agent.result.and_then(number).into())
    };
    let mut columns = vec![
        column("agent", &|agent| agent.name.into()),
        column("state", &|agent| agent.live.map_or(Cell::Empty, |live| state(live).into())),
    ];
    for name in score_names(&view.result.agents) {
        columns.push(numbers(&score_header(name), &|agent| agent.scores.get(name).copied()));
    }
    if detail == Detail::Everything || view.result.agents.iter().any(|agent| agent.rounds_counted < view.result.rounds)
    {
        columns.push(numbers("rounds counted", &|agent| Some(agent.rounds_counted as f64)));
    }
    if detail == Detail::Everything {
        columns.extend([
            numbers("weight", &|agent| Some(agent.weight)),
            numbers("drift", &|agent| agent.drift),
            numbers("latency (ms)", &|agent| agent.latency_seconds.map(|seconds| seconds * 1e3)),
        ]);
    }
    from_columns("Agents", agents.len(), columns)
}

/// The lowest, the median and the highest of each column of numbers: many agents at a glance.
pub(super) fn spread(agents: &AnswerTable) -> AnswerTable {
    let header = format!("of {}", crate::format::counted(agents.total_rows as u64, "agent"));
    let mut columns = vec![(header, ["lowest", "median", "highest"].map(Cell::from).to_vec())];
    for (index, header) in agents.columns.iter().enumerate() {
        let mut sorted: Vec<f64> = agents.rows.iter().filter_map(|row| row[index].number()).collect();
        sorted.sort_by(f64::total_cmp);
        if let (Some(&lowest), Some(&highest)) = (sorted.first(), sorted.last()) {
            let median = sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]);
            columns.push((header.clone(), [lowest, median, highest].map(Cell::from).to_vec()));
        }
    }
    from_columns(&agents.title, 3, columns)
}
