//! What a fedsa run shows of itself. Data in, text out: nothing here does I/O.

mod result;
mod view;

pub use result::{AgentResult, RESULT_FORMAT, RunResult, Status};
pub use view::{AnswerTable, Cell, HistoryPoint, Live, LiveAgent, RunView};
