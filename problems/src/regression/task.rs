//! One site's rows, standardised.

use std::sync::Arc;

use fedsa_common::{Fault, Matrix};
use fedsa_spec::Order;
use fedsa_tables::{DataTable, MISSING, Target, column_key};
use prefetch_index::prefetch_index;

use super::{Design, LocalData};
use crate::refusal::{ensure_fit, misfit};

/// The most numbers that a site's standardised table may hold: 64 GB.
const MOST_NUMBERS: usize = 8_000_000_000;

/// What a row's prediction costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Half the squared error.
    Squared,
    /// Log loss with one output.
    Logistic,
    /// Log loss with an output per class.
    Softmax { classes: usize },
}

/// A regression that is ready to train. Clones share the rows.
#[derive(Clone, Debug)]
pub struct RegressionTask {
    pub loss: Loss,
    /// The penalty on every weight but the intercepts.
    pub l2: f64,
    /// Every row, standardised, with 1 appended.
    pub rows: Arc<Matrix>,
    /// Each row's number or class. NaN for a held-out row of a class that no site trains on.
    pub targets: Arc<[f64]>,
    pub training: Arc<[u32]>,
    pub held_out: Arc<[u32]>,
    pub order: Order,
    pub(super) sizes: Arc<[f64]>,
    pub(crate) largest_sample: f64,
}

impl RegressionTask {
    /// Asks for all that a step reads of a row.
    #[inline(always)]
    pub(super) fn prefetch(&self, row: usize) {
        self.rows.prefetch(row, self.rows.stride());
        prefetch_index(&self.targets, row);
        prefetch_index(&self.sizes, row);
    }

    pub(crate) fn new(local: LocalData, design: &Design, scale: &[f64]) -> Result<Self, Fault> {
        let LocalData { mut table, order, training, held_out, .. } = local;
        let (loss, targets) = match (std::mem::replace(&mut table.target, Target::None), design.classes.len()) {
            (Target::Numbers(values), 0) => (Loss::Squared, values.into()),
            (Target::Labels(column), classes @ 2..) => {
                let shared = column.labels.positions_in(&design.classes);
                let class = |&code: &u32| shared[code as usize].map_or(f64::NAN, f64::from);
                let loss = if classes == 2 { Loss::Logistic } else { Loss::Softmax { classes } };
                (loss, column.codes.iter().map(class).collect::<Arc<[f64]>>())
            }
            _ => return Err(misfit()),
        };
        ensure_fit(scale.len() == design.shape().width && training.iter().all(|&row| !targets[row as usize].is_nan()))?;
        let (rows, curvature) = (design.standardise(table)?, design.curvature());
        // Every column but the intercept has the same scale.
        let squares: Vec<f64> = rows.iter().map(squared_length).collect();
        let largest_sample = curvature * training.iter().map(|&row| squares[row as usize]).fold(0.0, f64::max);
        let sizes = squares.into_iter().map(|square| 1.0 + curvature * (square - 1.0) / scale[0]).collect();
        let (training, held_out) = (training.into(), held_out.into());
        Ok(Self {
            loss,
            l2: design.l2,
            rows: Arc::new(rows),
            targets,
            training,
            held_out,
            order,
            sizes,
            largest_sample,
        })
    }
}

fn squared_length(row: &[f64]) -> f64 {
    let (pairs, rest) = row.as_chunks::<4>();
    let sums = pairs.iter().fold([0.0; 4], |sums, x| std::array::from_fn(|lane| sums[lane] + x[lane] * x[lane]));
    sums.into_iter().chain(rest.iter().map(|x| x * x)).sum()
}

/// Where a site's table holds a predictor.
enum Origin<'a> {
    Numeric(usize),
    /// A column's codes, and the code of the predictor's category if this site has it.
    Category(&'a [u32], Option<u32>),
}

impl Design {
    /// A table's rows as the operator sees them, in the table's own memory. An empty cell stands at the mean.
    pub fn standardise(&self, mut table: DataTable) -> Result<Matrix, Fault> {
        let (numbers, width) = (std::mem::take(&mut table.numeric), self.predictors.len() + 1);
        if table.rows.saturating_mul(width) > MOST_NUMBERS {
            return Err(Fault::bad_input(format!(
                "{}: {} rows of {width} columns, one per category, are over the limit of {MOST_NUMBERS} numbers; leave \
                 out the columns with the most categories",
                table.file, table.rows
            )));
        }
        let numeric: foldhash::HashMap<String, usize> =
            table.numeric_names.iter().map(|name| column_key(name)).zip(0..).collect();
        let categorical: foldhash::HashMap<String, _> =
            table.categorical.iter().map(|column| (column_key(&column.name), column)).collect();
        let origin = |predictor: &super::Predictor| {
            let key = column_key(&predictor.column);
            let origin = match &predictor.category {
                None => numeric.get(&key).map(|&position| Origin::Numeric(position)),
                Some(category) => {
                    categorical.get(&key).map(|column| Origin::Category(&column.codes, column.labels.find(category)))
                }
            };
            Some((origin?, predictor.mean, predictor.inverse_deviation()))
        };
        let origins: Vec<_> = self.predictors.iter().map(origin).collect::<Option<_>>().ok_or_else(misfit)?;
        ensure_fit(numeric.len() < width)?;
        Ok(Matrix::widen(numbers, table.rows, width, |row, raw, standardised| {
            for (entry, (origin, mean, inverse)) in standardised.iter_mut().zip(&origins) {
                let value = match *origin {
                    Origin::Numeric(position) => raw[position],
                    Origin::Category(codes, _) if codes[row] == MISSING => f64::NAN,
                    Origin::Category(codes, own) => f64::from(Some(codes[row]) == own),
                };
                *entry = if value.is_nan() { 0.0 } else { (value - mean) * inverse };
            }
            standardised[width - 1] = 1.0;
        }))
    }
}
