//! The one table reader of fedsa: CSV and TSV files, as spreadsheets, pandas and R write them, become typed columns.
//!
//! It knows file forms and column names, and nothing of what the numbers mean.
//!
//! ```
//! use fedsa_tables::{Input, read_start};
//!
//! let input = Input::bytes("start.csv".into(), "State;Probability\n10;0,25\n9;75%\n".into());
//! let start = read_start(&input)?;
//! assert_eq!(start.states.iter().collect::<Vec<_>>(), ["9", "10"]);
//! assert_eq!((start.state, start.probability), (vec![1, 0], vec![0.25, 0.75]));
//! # Ok::<(), fedsa_tables::TableError>(())
//! ```

mod blocks;
mod canonical;
mod cells;
mod chunk;
mod data;
mod decision;
mod dictionary;
mod error;
mod grid;
mod header;
mod input;
mod labels;
mod layout;
mod lines;
mod load;
mod number;
mod schema;
mod text;
mod totals;

pub use canonical::canonical_label;
pub use data::{DataOptions, DataTable, LabelColumn, Missing, Target, read_data};
pub use decision::{
    FeatureTable, LogTable, MdpTable, PolicyTable, StartTable, StateTable, read_features, read_log, read_mdp,
    read_policy, read_start, read_states,
};
pub use error::{Result, TableError};
pub use grid::Part;
pub use header::ReadOptions;
pub use input::{Column, Input};
pub use labels::Labels;
pub use lines::Lines;
pub use text::{column_key, spreadsheet_text};

/// The code of an empty category under [`Missing::Keep`].
pub const MISSING: u32 = u32::MAX;
/// The longest row that is read, in bytes.
pub const MAX_ROW_BYTES: usize = 16 << 20;
/// The most columns that a table may have.
pub const MAX_COLUMNS: usize = 100_000;
/// The most rows that a table may have.
pub const MAX_ROWS: usize = 1_000_000_000;
/// The most that is read from a pipe, which unlike a file is held in memory.
pub const MAX_PIPED_BYTES: u64 = 1 << 30;
