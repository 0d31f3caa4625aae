//! Feature vectors for states, or for states and actions.

use std::sync::Arc;

use fedsa_common::{Fault, SharedMatrix, keyed_stream, standard_normal};
use fedsa_spec::Features;
use fedsa_tables::{FeatureTable, Input, read_features};

use super::Vocabulary;
use crate::columns::match_columns;
use crate::refusal::{ensure_fit, misfit, refusal};
use crate::{SharedFiles, table_fault};

/// A features table with an index.
#[derive(Debug)]
pub struct FeatureFile {
    table: FeatureTable,
    /// (state, action, row), sorted.
    index: Vec<(u32, u32, usize)>,
}

impl FeatureFile {
    pub(crate) fn read(input: &Input, with_actions: bool) -> Result<Self, Fault> {
        let table = read_features(input, with_actions).map_err(table_fault)?;
        let key = |row: usize| (table.state[row], table.action.get(row).copied().unwrap_or(0), row);
        let mut index: Vec<_> = (0..table.state.len()).map(key).collect();
        index.sort_unstable();
        if let Some(pair) = index.windows(2).find(|pair| (pair[0].0, pair[0].1) == (pair[1].0, pair[1].1)) {
            let [first, second] = [pair[0].2, pair[1].2].map(|row| table.lines.of(row));
            return Err(refusal(|quote| {
                let state = quote.cell(table.states.get(pair[0].0));
                format!(
                    "{}:{second}: state {state} already has these features on line {first}; keep one row",
                    table.file
                )
            }));
        }
        Ok(Self { table, index })
    }

    fn find(&self, state: &str, action: Option<&str>) -> Option<&[f64]> {
        let key = (self.table.states.find(state)?, action.map_or(Some(0), |action| self.table.actions.find(action))?);
        let position = self.index.binary_search_by_key(&key, |&(state, action, _)| (state, action)).ok()?;
        let width = self.table.names.len();
        Some(&self.table.values[self.index[position].2 * width..][..width])
    }
}

/// Where features come from.
#[derive(Clone, Debug)]
pub enum FeatureSource {
    File(Arc<FeatureFile>),
    /// Points on the unit sphere, keyed by label so that agents with different states agree on those that they share.
    Random {
        count: usize,
        seed: u64,
    },
}

impl FeatureSource {
    /// `None` for a table of values.
    pub fn new(features: &Features, files: &SharedFiles, with_actions: bool) -> Result<Option<Self>, Fault> {
        Ok(match *features {
            Features::Tabular => None,
            Features::File(ref name) => Some(Self::File(files.features(name, with_actions)?)),
            Features::Random { count, seed } => Some(Self::Random { count, seed }),
            Features::Fourier { .. } => return Err(misfit()),
        })
    }

    /// A name for each feature.
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::File(file) => file.table.names.clone(),
            Self::Random { count, .. } => (0..*count).map(|feature| format!("f{feature}")).collect(),
        }
    }

    /// Writes the features of a state, or of a state and an action, in the order of [`Self::names`]. False if it has none.
    pub fn fill(&self, state: &str, action: Option<&str>, features: &mut [f64]) -> bool {
        match self {
            Self::File(file) => file.find(state, action).map(|found| features.copy_from_slice(found)).is_some(),
            Self::Random { seed, .. } => {
                let mut stream = keyed_stream(*seed, &["features", state, action.unwrap_or("")]);
                features.fill_with(|| standard_normal(&mut stream));
                let length = features.iter().map(|value| value * value).sum::<f64>().sqrt();
                features.iter_mut().for_each(|value| *value /= length);
                true
            }
        }
    }

    /// Each feature's mean square over `rows`, all of which must have features.
    pub(super) fn mean_squares<'a>(
        &self,
        rows: impl Iterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Result<Vec<f64>, Fault> {
        let file = match self {
            Self::Random { count, .. } => return Ok(vec![1.0 / *count as f64; *count]),
            Self::File(file) => file,
        };
        let (mut sums, mut count) = (vec![0.0; file.table.names.len()], 0.0);
        for (state, action) in rows {
            let features = file.find(state, action).ok_or_else(|| self.lacks(state, action))?;
            sums.iter_mut().zip(features).for_each(|(sum, value)| *sum += value * value);
            count += 1.0;
        }
        Ok(sums.into_iter().map(|sum| sum / count).collect())
    }

    pub(super) fn lacks(&self, state: &str, action: Option<&str>) -> Fault {
        let file = if let Self::File(file) = self { &file.table.file } else { "features" };
        refusal(|quote| {
            let action = action.map(|action| format!(" with action {}", quote.cell(action))).unwrap_or_default();
            format!("{file}: state {}{action} has no features; add a row for it", quote.cell(state))
        })
    }
}

/// The features of every row of a vocabulary. Clones share them.
#[derive(Clone, Debug)]
pub struct FeatureRows {
    /// One more than the vocabulary's rows; the last is zero, as is any that is not `known`.
    pub matrix: SharedMatrix,
    pub known: Arc<[bool]>,
    /// Σ φ_j²/G_j.
    pub(super) sizes: Arc<[f64]>,
}

impl FeatureRows {
    /// Columns follow the vocabulary's order, whatever the source's.
    pub fn new(source: &FeatureSource, vocabulary: &Vocabulary, scale: &[f64]) -> Result<Self, Fault> {
        let (width, rows) = (vocabulary.features.len(), vocabulary.rows());
        let columns = match_columns(&vocabulary.features, &source.names()).map_err(|_| misfit())?;
        ensure_fit(scale.len() == width && width > 0)?;
        let mut matrix = SharedMatrix::shared_zeros(rows + 1, width);
        let (mut found, mut known) = (vec![0.0; width], vec![false; rows]);
        for (row, known) in known.iter_mut().enumerate() {
            let (state, action) = vocabulary.labels(row as u32);
            *known = source.fill(state, action, &mut found);
            if *known {
                matrix.row_mut(row).iter_mut().zip(&columns).for_each(|(feature, &column)| *feature = found[column]);
            }
        }
        let sizes = matrix.iter().map(|row| row.iter().zip(scale).map(|(x, scale)| x * x / scale).sum()).collect();
        Ok(Self { matrix, known: known.into(), sizes })
    }

    /// Every row's value φᵀθ, the zero row's included.
    pub fn values(&self, theta: &[f64]) -> Vec<f64> {
        self.matrix.iter().map(|row| row.iter().zip(theta).map(|(x, theta)| x * theta).sum()).collect()
    }
}
