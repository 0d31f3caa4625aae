//! Tables of samples for regression and classification.

use std::collections::BTreeSet;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::error::{Message, Result};
use crate::grid::{Grid, Part, matrix_room};
use crate::header::{Header, ReadOptions};
use crate::load::Table;
use crate::schema::{Meaning, Remedies, Role};
use crate::totals::{every_column_sums_up, totals_row};
use crate::{Input, Labels, Lines, MISSING, column_key};

/// Which columns of a data table are read, and how.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DataOptions {
    /// The column to learn; `None` for rows to predict.
    pub target: Option<String>,
    /// Whether the target holds classes, not numbers.
    pub target_is_label: bool,
    /// The columns to use, beside the categorical ones. `None` is all but the target, `split_by` and an index.
    pub columns: Option<Vec<String>>,
    /// Columns to leave out. The table need not have them.
    pub ignore: Vec<String>,
    /// Columns that hold categories.
    pub categorical: Vec<String>,
    /// What an empty cell does.
    pub missing: Missing,
}

/// What happens to a row with an empty cell in a column that is used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Missing {
    /// It is an error.
    #[default]
    Refuse,
    /// The row is dropped.
    Drop,
    /// The cell becomes NaN or [`MISSING`]. A row with an empty target is dropped.
    Keep,
}

/// A column of classes or categories.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LabelColumn {
    /// The column's name.
    pub name: String,
    /// Its distinct values.
    pub labels: Labels,
    /// Each row's value, as a code in `labels`, or [`MISSING`].
    pub codes: Vec<u32>,
}

/// What is to be learned from each row.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Target {
    /// No target was asked for.
    #[default]
    None,
    /// A number for each row.
    Numbers(Vec<f64>),
    /// A class for each row.
    Labels(LabelColumn),
}

/// Samples, one in each row.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct DataTable {
    /// The name of the input.
    pub file: String,
    /// The line of each row.
    pub lines: Lines,
    /// The number of rows, which is at least 1.
    pub rows: usize,
    /// The numeric columns, in file order.
    pub numeric_names: Vec<String>,
    /// Row-major, `rows` × `numeric_names.len()`. Finite, but for the NaN of [`Missing::Keep`].
    ///
    /// Unless it is empty, it has the capacity for one more column, rows padded to a multiple of 8, and 8 more values.
    pub numeric: Vec<f64>,
    /// The categorical columns, in file order.
    pub categorical: Vec<LabelColumn>,
    /// The names of the numeric and categorical columns together, in file order.
    pub column_order: Vec<String>,
    /// The target.
    pub target: Target,
    /// How many rows were dropped for an empty cell.
    pub dropped_rows: usize,
}

/// Reads samples, or with `split_by` one table for each value of that column.
pub fn read_data(input: &Input, options: &ReadOptions, data: &DataOptions) -> Result<Vec<Part<DataTable>>> {
    let mut table = Table::open(input, &options.rename)?;
    let columns = DataColumns::find(&mut table.header, options, data)?;
    let grid = table.load()?.grid;
    if every_column_sums_up(&grid.columns) {
        return Err(totals_row().at(input.name(), grid.columns.lines.of(grid.columns.rows - 1)));
    }
    let part = |Part { label, table }| Ok(Part { label, table: columns.table(input.name(), table, data.missing)? });
    grid.split(columns.split_by).into_iter().map(part).collect()
}

/// The names of the columns that are used, and where in the grid they are.
#[derive(Default)]
struct DataColumns {
    split_by: Option<usize>,
    number_target: Option<usize>,
    label_target: Option<(String, usize)>,
    numeric: Vec<String>,
    categorical: Vec<(String, usize)>,
    order: Vec<String>,
}

impl DataColumns {
    fn find(header: &mut Header, options: &ReadOptions, data: &DataOptions) -> Result<Self> {
        header.schema.remedies = Remedies {
            empty: match data.target {
                Some(_) => "fill it in, or set missing = \"drop\" or \"mean\"",
                None => header.schema.remedies.empty,
            },
            text: "correct it, or list the column under `categorical` or `ignore`",
        };
        let may_be_empty = data.missing != Missing::Refuse;
        let mut found = Self::default();
        if let Some(name) = &data.target {
            let column = header.named(name)?;
            header.schema.fields[column].may_be_empty = may_be_empty;
            if data.target_is_label {
                found.label_target = Some((header.name(column).to_owned(), header.labels(column, Meaning::Category)?));
            } else {
                found.number_target = Some(header.numbers(column, Role::Numbers)?);
            }
        }
        found.split_by = header.split_by(options)?;

        let ignored: HashSet<String> = data.ignore.iter().map(|name| column_key(name)).collect();
        let is_wanted = |name: &str| !ignored.contains(&column_key(name));
        let mut look_up = |names: &[String]| -> Result<BTreeSet<usize>> {
            names.iter().filter(|name| is_wanted(name)).map(|name| header.named(name)).collect()
        };
        let categorical = look_up(&data.categorical)?;
        let listed = data.columns.as_deref().map(look_up).transpose()?;
        for column in header.unused() {
            let name = header.name(column).to_owned();
            let is_listed = listed.as_ref().map_or_else(|| is_wanted(&name), |listed| listed.contains(&column));
            if categorical.contains(&column) {
                found.categorical.push((name.clone(), header.labels(column, Meaning::Category)?));
            } else if is_listed {
                header.matrix(column)?;
                found.numeric.push(name.clone());
            } else {
                continue;
            }
            header.check_name(column)?;
            header.schema.fields[column].may_be_empty = may_be_empty;
            found.order.push(name);
        }
        Ok(found)
    }

    fn table(&self, file: &str, mut grid: Grid, missing: Missing) -> Result<DataTable> {
        let all_rows = grid.columns.rows;
        if missing != Missing::Refuse {
            let kept: Vec<u32> = (0..all_rows as u32).filter(|&row| self.keeps(&grid, row as usize, missing)).collect();
            if kept.is_empty() {
                let message = "no row is left once those with an empty cell are dropped; fill in the column that is \
                               empty here, or leave it out with `ignore`";
                return Err(Message::new(message).at(file, grid.columns.lines.of(0)));
            }
            if kept.len() < all_rows {
                grid.retain(&kept);
            }
        }
        let room = matrix_room(grid.columns.rows, self.numeric.len());
        grid.columns.matrix.reserve_exact(room - grid.columns.matrix.len());
        let numbers = self.number_target.map(|slot| Target::Numbers(grid.take_numbers(slot)));
        let mut label_column = |(name, slot): &(String, usize)| {
            let (labels, codes) = grid.take_labels(*slot);
            LabelColumn { name: name.clone(), labels, codes }
        };
        Ok(DataTable {
            file: file.to_owned(),
            target: numbers
                .or(self.label_target.as_ref().map(&mut label_column).map(Target::Labels))
                .unwrap_or_default(),
            categorical: self.categorical.iter().map(label_column).collect(),
            numeric_names: self.numeric.clone(),
            column_order: self.order.clone(),
            rows: grid.columns.rows,
            dropped_rows: all_rows - grid.columns.rows,
            numeric: grid.columns.matrix,
            lines: grid.columns.lines,
        })
    }

    fn keeps(&self, grid: &Grid, row: usize, missing: Missing) -> bool {
        let (columns, width) = (&grid.columns, self.numeric.len());
        let has_label = |(_, slot): &(String, usize)| columns.codes[*slot][row] != MISSING;
        let is_complete = || {
            self.categorical.iter().all(has_label)
                && !columns.matrix[row * width..][..width].iter().any(|value| value.is_nan())
        };
        self.number_target.is_none_or(|slot| !columns.numbers[slot][row].is_nan())
            && self.label_target.iter().all(has_label)
            && (missing == Missing::Keep || is_complete())
    }
}
