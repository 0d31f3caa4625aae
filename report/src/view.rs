//! What a page, the metrics and the summary are drawn from, besides the result.

use serde::{Deserialize, Serialize};

use crate::RunResult;

/// One row of `history.csv`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HistoryPoint {
    /// Rounds done.
    pub round: u64,
    /// Samples drawn so far by all agents together.
    pub samples: u64,
    /// Wall time so far.
    pub seconds: f64,
    /// How far this round moved the average.
    pub update_size: f64,
    /// The distance from θ*, where that is within reach.
    pub relative_error: Option<f64>,
}

/// The head of the answer as a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AnswerTable {
    /// `Values`, `Policy` or `Coefficients`.
    pub title: String,
    /// The headers.
    pub columns: Vec<String>,
    /// At most the first few thousand rows.
    pub rows: Vec<Vec<Cell>>,
    /// Rows in the whole table.
    pub total_rows: usize,
}

/// One cell of a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Cell {
    /// A label.
    Text(String),
    /// A number, rounded for display.
    Number(f64),
    /// No value.
    #[default]
    Empty,
}

impl Cell {
    /// The number that it holds, if it holds one.
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(_) | Self::Empty => None,
        }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<f64> for Cell {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<Option<f64>> for Cell {
    fn from(number: Option<f64>) -> Self {
        number.map_or(Self::Empty, Self::Number)
    }
}

/// The state of a run that is still going.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Live {
    /// What the coordinator is doing, in a few words.
    pub phase: String,
    /// The rounds to do, unless the run goes on until settled.
    pub budget: Option<u64>,
    /// The present pace.
    pub rounds_per_second: f64,
    /// One entry per agent, or none if they have no connections, as in a simulation.
    pub agents: Vec<LiveAgent>,
}

/// One agent of a run that is still going.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LiveAgent {
    /// The name in the spec.
    pub name: String,
    /// Whether its stream is open.
    pub connected: bool,
    /// Whether the round is waiting for it.
    pub holding_up: bool,
    /// How long the coordinator has waited for it.
    pub waiting_seconds: f64,
}

/// Everything that can be shown of a run.
#[derive(Clone, Copy, Debug)]
pub struct RunView<'a> {
    /// The result, or the result so far.
    pub result: &'a RunResult,
    /// Progress, by rising round.
    pub history: &'a [HistoryPoint],
    /// The answer in the problem's own terms; without it, θ is shown.
    pub answer: Option<&'a AnswerTable>,
    /// Present while the run is going.
    pub live: Option<&'a Live>,
}
