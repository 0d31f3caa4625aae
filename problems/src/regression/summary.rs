//! One site's rows before the columns are agreed, and what it tells of them.

use fedsa_common::Fault;
use fedsa_spec::{Order, Regression};
use fedsa_tables::{DataTable, LabelColumn, Labels, MISSING, Target, column_key};
use serde::{Deserialize, Serialize};

use super::Moments;
use crate::refusal::misfit;

/// More distinct values than this make a column an identifier or a measurement, not a category.
const MOST_LABELS: usize = 10_000;

/// How a column's values are spread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spread {
    Numbers(Moments),
    /// Its distinct values, and how many rows have each.
    Labels {
        values: Labels,
        counts: Vec<u64>,
    },
}

/// What a site tells of one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnSummary {
    pub name: String,
    pub spread: Spread,
}

/// What a site tells of its table. Held-out rows leave no mark on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataSummary {
    /// The rows to train on.
    pub rows: u64,
    /// The rows left out for an empty cell.
    pub dropped_rows: u64,
    pub columns: Vec<ColumnSummary>,
    pub target: ColumnSummary,
}

impl DataSummary {
    /// The columns whose distinct values it lists.
    pub fn revealed_columns(&self) -> impl Iterator<Item = &str> {
        let all = self.columns.iter().chain([&self.target]);
        all.filter(|column| matches!(column.spread, Spread::Labels { .. })).map(|column| column.name.as_str())
    }

    /// Whether a summary from another process holds together.
    pub(crate) fn is_sound(&self) -> bool {
        self.rows > 0 && self.columns.iter().chain([&self.target]).all(|column| column.spread.is_sound())
    }
}

impl Spread {
    fn is_sound(&self) -> bool {
        match self {
            Self::Numbers(moments) => moments.is_sound(),
            Self::Labels { values, counts } => values.len() == counts.len() && values.len() <= MOST_LABELS,
        }
    }
}

pub(crate) struct LocalData {
    pub table: DataTable,
    pub order: Order,
    pub training: Vec<u32>,
    pub held_out: Vec<u32>,
    target: String,
}

impl LocalData {
    pub fn new(table: DataTable, regression: &Regression, order: Order) -> Result<Self, Fault> {
        if let Target::Labels(column) = &table.target {
            let is_fraction =
                |label: &str| label.parse::<f64>().is_ok_and(|number| number.is_finite() && number.fract() != 0.0);
            if let Some(row) = column
                .labels
                .iter()
                .position(is_fraction)
                .and_then(|code| column.codes.iter().position(|&own| own as usize == code))
            {
                return Err(Fault::bad_input(format!(
                    "{}:{}: the target {:?} holds a fraction, not a class; use kind = \"least-squares\" for a quantity",
                    table.file,
                    table.lines.of(row),
                    regression.target
                )));
            }
        }
        // Multiples of the golden ratio spread evenly, yet never fall in step with a file that cycles through classes.
        let share = (regression.holdout * 2f64.powi(64)) as u64;
        let is_training = |&row: &u32| (u64::from(row) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >= share;
        let (training, held_out): (Vec<u32>, _) = (0..table.rows as u32).partition(is_training);
        if training.is_empty() {
            return Err(Fault::bad_input(format!(
                "{}: no row is left to train on; add rows or lower `holdout`",
                table.file
            )));
        }
        Ok(Self { table, order, training, held_out, target: regression.target.clone() })
    }

    pub fn summary(&self) -> Result<DataSummary, Fault> {
        let (table, width) = (&self.table, self.table.numeric_names.len());
        let moments = Moments::of_columns(self.training_rows(&table.numeric, width), width);
        let numeric = table.numeric_names.iter().zip(moments).map(|(name, moments)| (name, Spread::Numbers(moments)));
        let categorical = table.categorical.iter().map(|column| (&column.name, self.count_labels(column)));
        let mut spreads: foldhash::HashMap<String, Spread> =
            numeric.chain(categorical).map(|(name, spread)| (column_key(name), spread)).collect();
        let column = |name: &String| self.checked(name, spreads.remove(&column_key(name)).ok_or_else(misfit)?);
        let columns = table.column_order.iter().map(column).collect::<Result<_, _>>()?;
        let target = match &table.target {
            Target::Numbers(values) => Spread::Numbers(Moments::of_columns(self.training_rows(values, 1), 1)[0]),
            Target::Labels(column) => self.count_labels(column),
            Target::None => return Err(misfit()),
        };
        let (rows, dropped_rows) = (self.training.len() as u64, table.dropped_rows as u64);
        Ok(DataSummary { rows, dropped_rows, columns, target: self.checked(&self.target, target)? })
    }

    fn training_rows<'a>(&'a self, values: &'a [f64], width: usize) -> impl Iterator<Item = &'a [f64]> + Clone {
        self.training.iter().map(move |&row| &values[row as usize * width..][..width])
    }

    fn count_labels(&self, column: &LabelColumn) -> Spread {
        let mut counts = vec![0; column.labels.len()];
        let codes = self.training.iter().map(|&row| column.codes[row as usize]);
        codes.filter(|&code| code != MISSING).for_each(|code| counts[code as usize] += 1);
        // Leaving labels out can turn a text order into a numeric one, so each count is found again by its label.
        let values =
            Labels::new(column.labels.iter().zip(&counts).filter(|(_, count)| **count > 0).map(|(label, _)| label));
        let own = values.positions_in(&column.labels).into_iter().flatten();
        Spread::Labels { counts: own.map(|code| counts[code as usize]).collect(), values }
    }

    fn checked(&self, name: &str, spread: Spread) -> Result<ColumnSummary, Fault> {
        let cause = match spread {
            _ if spread.is_sound() => return Ok(ColumnSummary { name: name.into(), spread }),
            Spread::Numbers(_) => "holds numbers too large to square; change its units".into(),
            Spread::Labels { .. } => format!(
                "has over {MOST_LABELS} distinct values, too many for classes or categories; treat it as numbers or leave it out"
            ),
        };
        Err(Fault::bad_input(format!("{}: column {name:?} {cause}", self.table.file)))
    }
}
