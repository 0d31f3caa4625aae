//! Messages about a site's table, worded once for the site and once, without its cells, for everyone else.

use std::fmt::Display;

use fedsa_common::Fault;
use fedsa_tables::TableError;
use serde::Serialize;
use serde::de::DeserializeOwned;

const MOST_LISTED: usize = 6;

/// Shows or hides what came from a table.
#[derive(Clone, Copy)]
pub(crate) struct Quote {
    shown: bool,
}

impl Quote {
    pub fn cell(self, cell: impl Display) -> String {
        if self.shown { format!("`{}`", cell.to_string().escape_debug()) } else { "(withheld)".into() }
    }

    pub fn cells(self, cells: impl ExactSizeIterator<Item = impl Display>) -> String {
        let more = cells.len().saturating_sub(MOST_LISTED);
        let listed: Vec<String> = cells.take(MOST_LISTED).map(|cell| self.cell(cell)).collect();
        listed.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
    }
}

/// Bad input whose message quotes cells, each through the [`Quote`].
pub(crate) fn refusal(message: impl Fn(Quote) -> String) -> Fault {
    Fault::bad_input(message(Quote { shown: true })).redacted_as(message(Quote { shown: false }))
}

/// A table that could not be read, as bad input.
pub fn table_fault(error: TableError) -> Fault {
    Fault::bad_input(&error).redacted_as(error.redacted())
}

/// An operator's position, for a checkpoint.
pub(crate) fn encode(position: &impl Serialize) -> Result<Option<Vec<u8>>, Fault> {
    postcard::to_stdvec(position).map(Some).map_err(Fault::failed)
}

pub(crate) fn decode<T: DeserializeOwned>(saved: &[u8]) -> Result<T, Fault> {
    postcard::from_bytes(saved).map_err(|_| misfit())
}

/// Refuses a saved position or a layout from the coordinator unless it `fits`.
pub(crate) fn ensure_fit(fits: bool) -> Result<(), Fault> {
    if fits { Ok(()) } else { Err(misfit()) }
}

pub(crate) fn misfit() -> Fault {
    Fault::failed("what the coordinator sent does not fit this agent's problem")
}
