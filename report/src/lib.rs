//! What a fedsa run shows of itself. Data in, text out: nothing here does I/O.
//!
//! A [`RunView`] becomes a web page ([`run_page`]), a terminal summary ([`summary`]) or Prometheus metrics
//! ([`metrics`]). Other pages and commands are built from the same parts: [`chart`], [`page`], [`text`] and
//! [`format`](mod@format).

pub mod chart;
pub mod format;
mod grid;
pub mod page;
mod result;
mod run;
pub mod text;
mod view;

pub use result::{AgentResult, RESULT_FORMAT, RunResult, Status};
pub use run::{REFRESH_SECONDS, metrics, run_page, summary};
pub use view::{AnswerTable, Cell, HistoryPoint, Live, LiveAgent, RunView};
