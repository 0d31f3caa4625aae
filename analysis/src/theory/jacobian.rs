//! Every agent's operator to first order at θ*, on the directions that count in an error.

use fedsa_problems::sparse::{Budget, Filling, Sparse, Unsolved};
use rayon::prelude::*;

use super::Known;
use crate::decision::{DecisionMean, pass_work, pull_work};
use crate::dense::{Dense, cubic, spectral};
use crate::mean::Mean;
use crate::{Pooled, Root};

/// A table with more visited rows than this has a sparse Jacobian, unless a trace fills it.
const MOST_DENSE_ROWS: usize = 500;
/// What keeping one number takes from a budget, which bounds the memory.
const STORAGE_WORK: f64 = 30.0;

/// The agents' Jacobians.
pub enum Jacobians {
    Dense(Vec<Dense>),
    Sparse(Vec<Sparse>),
}

/// The directions that count.
enum Subspace {
    Whole,
    /// A table's visited rows.
    Rows(Vec<u32>),
    /// An orthonormal basis, as rows.
    Span(Dense),
}

impl Subspace {
    fn new(root: &Root, tabular: bool, budget: &Budget) -> Result<Self, Unsolved> {
        let dim = root.theta.len();
        if tabular {
            return Ok(Self::Rows((0..dim as u32).filter(|row| root.unvisited.binary_search(row).is_err()).collect()));
        } else if root.flat.is_empty() {
            return Ok(Self::Whole);
        }
        budget.spend(3.0 * spectral(dim))?;
        let projector = root.flat.projector(dim);
        let flat: f64 = projector.iter().enumerate().map(|(j, row)| row[j]).sum();
        let mut basis = projector.eigenvectors()?.into_values();
        basis.truncate((dim - flat.round() as usize) * dim);
        Ok(Self::Span(Dense::from_rows(basis, dim)))
    }

    fn restrict(&self, vector: Vec<f64>) -> Vec<f64> {
        match self {
            Self::Whole => vector,
            Self::Rows(rows) => rows.iter().map(|&row| vector[row as usize]).collect(),
            Self::Span(basis) => basis.apply(&vector),
        }
    }

    fn extend(&self, vector: &[f64], dim: usize) -> Vec<f64> {
        match self {
            Self::Whole => vector.to_vec(),
            Self::Rows(rows) => {
                let mut whole = vec![0.0; dim];
                rows.iter().zip(vector).for_each(|(&row, &value)| whole[row as usize] = value);
                whole
            }
            Self::Span(basis) => basis.combine(vector),
        }
    }
}

/// F_i(θ* + e) ≈ values\[i\] + jacobians\[i\]·e.
pub struct Linearised<'a> {
    pub weights: &'a [f64],
    pub values: Vec<Vec<f64>>,
    pub jacobians: Jacobians,
    root: &'a [f64],
    subspace: Subspace,
}

impl<'a> Linearised<'a> {
    pub fn new(pooled: &Pooled<'a>, root: &'a Root, budget: &Budget) -> Known<Self> {
        let (theta, agents) = (&root.theta[..], pooled.tasks.len() as f64);
        let subspace = Subspace::new(root, pooled.agreement.layout.shape().tabular, budget)?;
        budget.spend(STORAGE_WORK * agents * theta.len() as f64)?;
        let means = Mean::all(pooled.tasks, budget)?;
        let jacobians = if let Subspace::Rows(rows) = &subspace {
            let tables =
                means.iter().filter_map(|mean| if let Mean::Decision(mean) = mean { Some(mean) } else { None });
            table_jacobians(&tables.collect::<Vec<_>>(), theta, rows, budget)?
        } else {
            budget.spend(agents * STORAGE_WORK * (theta.len() as f64).powi(2))?;
            let restricted = |mean: &Mean| {
                let jacobian = mean.jacobian(theta, budget)?;
                let Subspace::Span(basis) = &subspace else { return Ok(jacobian) };
                budget.spend(2.0 * cubic(theta.len())).map(|()| basis.times(&jacobian).times_transposed(basis))
            };
            Jacobians::Dense(means.par_iter().map(restricted).collect::<Result<_, _>>()?)
        };
        let value = |mean: &Mean| mean.value(theta, budget).map(|value| subspace.restrict(value));
        let values: Vec<Vec<f64>> = means.par_iter().map(value).collect::<Result<_, _>>()?;
        if values[0].is_empty() {
            return Err(super::Missing::because("the operator is zero everywhere"));
        }
        Ok(Self { weights: &pooled.agreement.weights, values, jacobians, root: theta, subspace })
    }

    /// θ* − e, in all coordinates.
    pub fn root_less(&self, e: &[f64]) -> Vec<f64> {
        self.root.iter().zip(self.subspace.extend(e, self.root.len())).map(|(root, e)| root - e).collect()
    }
}

fn table_jacobians(
    means: &[&DecisionMean],
    theta: &[f64],
    rows: &[u32],
    budget: &Budget,
) -> Result<Jacobians, Unsolved> {
    let (values, side) = (means[0].values(theta), rows.len());
    let mut places = vec![None; values.len()];
    rows.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = Some(place));
    let has_trace = means.iter().any(|mean| mean.has_trace());
    let work = |mean: &&DecisionMean| if has_trace { side as f64 * pull_work(mean.task) } else { pass_work(mean.task) };
    budget.afford(means.iter().map(work).sum())?;
    let sparse = |mean: &&DecisionMean| one_step_jacobian(mean, &mean.greedy_rows(&values), &places, side);
    let storage = STORAGE_WORK * (means.len() * side) as f64 * side as f64;
    if !has_trace && (side > MOST_DENSE_ROWS || budget.afford(2.0 * storage).is_err()) {
        return Ok(Jacobians::Sparse(means.par_iter().map(sparse).collect()));
    }
    budget.spend(storage)?;
    let dense = |mean: &&DecisionMean| {
        if !has_trace {
            return Ok(Dense::from_sparse(&sparse(mean)));
        }
        let (greedy, mut columns) = (mean.greedy_rows(&values), Vec::with_capacity(side * side));
        for &column in rows {
            let mut unit = vec![0.0; values.len()];
            unit[column as usize] = 1.0;
            let pull = mean.pull(&unit, &greedy, false, budget)?;
            columns.extend(rows.iter().map(|&row| pull[row as usize]));
        }
        Ok(Dense::from_rows(columns, side).transposed())
    };
    means.par_iter().map(dense).collect::<Result<_, _>>().map(Jacobians::Dense)
}

/// D·(I − γP), where `places` numbers the visited rows.
fn one_step_jacobian(mean: &DecisionMean, greedy: &[u32], places: &[Option<u32>], side: usize) -> Sparse {
    let ends =
        |sample: &fedsa_common::Sample| places[sample.row as usize].zip(places[greedy[sample.next as usize] as usize]);
    let (mut counts, mut visits) = (vec![1; side], vec![0.0; places.len()]);
    mean.for_each(|share, sample| {
        visits[sample.row as usize] += share;
        ends(sample).into_iter().for_each(|(here, _)| counts[here as usize] += 1);
    });
    let mut filling = Filling::new(counts);
    places
        .iter()
        .zip(visits)
        .filter_map(|(place, visits)| place.zip(Some(visits)))
        .for_each(|(own, visits)| filling.put(own, own, visits));
    mean.for_each(|share, sample| {
        ends(sample).into_iter().for_each(|(here, next)| filling.put(here, next, -mean.task.discount * share));
    });
    let mut jacobian = filling.finish();
    jacobian.merge_repeats(side);
    jacobian
}
