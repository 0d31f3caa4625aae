//! `--http`: the report and Prometheus metrics of a run that is still going.
//!
//! The thread that trains takes a snapshot only when a request waits for one. Another thread draws and serves it.

mod board;
mod http;
mod snapshot;

use std::sync::Arc;
use std::time::{Duration, Instant};

use fedsa_common::Fault;
use fedsa_coordinator::server::Port;
use fedsa_coordinator::session::Status;
use fedsa_coordinator::training::Training;
use fedsa_problems::Agreement;
use fedsa_report::RunView;

use crate::monitor::Monitor;
use crate::{Job, Outcome};
use board::Board;
use snapshot::{Snapshot, Subject};

/// A snapshot serves every request for at least this long,
const SHORTEST_LIFE: Duration = Duration::from_millis(250);
/// and for this many times as long as it took, so that no crowd of viewers takes more than 1% from the rounds.
const LIFE_PER_COST: u32 = 100;

/// Where a run is shown while it goes on. Whoever can reach the address can read the page.
#[derive(Clone, Debug)]
pub struct Showing {
    /// `HOST:PORT`; port 0 takes any free one, which is logged.
    pub address: String,
    /// Host names to answer under, besides that in `address`, this machine's, `localhost` and any IP address.
    pub names: Vec<String>,
}

/// A page that is being served. Dropping it closes the port.
pub(crate) struct LivePage {
    subject: Subject,
    board: Arc<Board>,
    _server: http::Server,
}

impl LivePage {
    pub fn start(job: &Job, showing: &Showing) -> Result<Self, Fault> {
        let (port, subject) = (Port::bind(&showing.address)?, Subject::new(job));
        let (address, board) = (port.address(), Arc::new(Board::new(subject.starting())));
        let server = http::Server::start(port, showing, Arc::clone(&board))?;
        tracing::info!("the live page is at http://{address}/");
        Ok(Self { subject, board, _server: server })
    }

    /// From here on the page can show θ̄.
    pub fn agreed(&mut self, agreement: &Agreement) {
        self.subject.agreed(agreement);
    }

    /// Answers the requests that wait, if any do.
    pub fn attend(&self, monitor: &Monitor, training: Option<&Training>, status: &Status) {
        if self.board.is_wanted() {
            let start = Instant::now();
            let snapshot = self.subject.now(monitor, training, status);
            self.board.post(snapshot, SHORTEST_LIFE.max(LIFE_PER_COST * start.elapsed()));
        }
    }

    /// Lets a browser that has the page open fetch the final report, which it would otherwise trade for an error.
    pub fn close(self, outcome: &Outcome) {
        let view = RunView { result: &outcome.result, history: &outcome.history, answer: None, live: None };
        if outcome.result.status != fedsa_report::Status::Interrupted {
            self.board.post_last(|| Snapshot::drawn(outcome.report.clone(), fedsa_report::metrics(&view)));
        }
    }
}
