//! Joining a coordinator.

use std::path::PathBuf;

use fedsa::common::Site;
use fedsa::network::{self, Invite, Ticket};
use fedsa::problems::table_fault;
use fedsa::{Sharing, TableSite, TableSource};
use pyo3::prelude::*;

use crate::code;
use crate::convert::{Table, raised};
use crate::options::Options;

/// Takes part in a run as one agent, until it ends or a signal handler raises.
///
/// `ticket` is an invite's path or a name for plaintext. `adapt` gives the adapter for the agent's name, or `None` for
/// an agent with at most a `table` and its own `start`.
#[pyfunction]
pub fn join(
    py: Python,
    ticket: (Option<PathBuf>, String),
    coordinator: Option<&str>,
    adapt: &Bound<PyAny>,
    tables: (Option<PyRef<Table>>, Option<PyRef<Table>>),
    share_values: Vec<String>,
    options: &Options,
) -> PyResult<()> {
    let address = |given: &str| network::dialled(given, ticket.0.is_none()).map_err(raised);
    let ticket = match (&ticket.0, coordinator) {
        (Some(invite), coordinator) => {
            let ticket = Ticket::from(Invite::read(invite).map_err(raised)?);
            Ticket { address: coordinator.map(address).transpose()?.unwrap_or(ticket.address), ..ticket }
        }
        (None, given) => Ticket { address: address(given.unwrap_or_default())?, name: ticket.1, credential: None },
    };
    let adapter = adapt.call1((&ticket.name,))?;
    let site: Box<dyn Site> = if adapter.is_none() {
        let [table, start] = [tables.0, tables.1].map(|table| table.map(|table| table.0.clone()));
        table.iter().try_for_each(|table| table.check().map_err(table_fault)).map_err(raised)?;
        let source = table.map(|input| TableSource { input, part: None });
        let site = TableSite::new(ticket.name.clone(), source, Sharing::Columns(share_values));
        Box::new(start.into_iter().fold(site, TableSite::starting))
    } else {
        code::site(&adapter)?.1
    };
    let mut signal = None;
    let mut interrupted = || {
        signal = Python::attach(|py| py.check_signals()).err();
        signal.is_some()
    };
    let parting = py.detach(|| network::join(vec![(ticket, site)], options.network.patience, &mut interrupted));
    signal.map_or(parting.map(drop).map_err(raised), Err)
}
