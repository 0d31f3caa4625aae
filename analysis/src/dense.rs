//! Dense matrices. Only this module uses faer, and nothing in it is generic, which keeps builds short.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::{PartialPivLu, Solve};
use faer::{Accum, MatMut, MatRef, Par, Side};
use fedsa_problems::sparse::{Sparse, Unsolved, dot};

/// The most rows of a square matrix: 512 MB.
const LARGEST_SIDE: usize = 8192;

/// What `count` multiply-adds of a blocked product take from a budget, whose unit is a scalar one.
pub fn blocked(count: f64) -> f64 {
    count / 16.0
}

/// What a product or a factorisation of square matrices takes from a budget.
pub fn cubic(side: usize) -> f64 {
    if side > LARGEST_SIDE { f64::INFINITY } else { blocked((side as f64).powi(3)) }
}

/// What a symmetric matrix's eigenvalues take from a budget.
pub fn spectral(side: usize) -> f64 {
    3.0 * cubic(side) + 30.0 * (side as f64).powi(2)
}

/// target += factor · vector.
pub fn add_scaled(target: &mut [f64], factor: f64, vector: &[f64]) {
    target.iter_mut().zip(vector).for_each(|(target, value)| *target += factor * value);
}

/// The largest magnitude, or NaN if there is one.
pub fn largest(values: &[f64]) -> f64 {
    values.iter().map(|value| value.abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// A matrix in row-major order.
#[derive(Clone, Debug, Default)]
pub struct Dense {
    pub rows: usize,
    pub columns: usize,
    pub values: Vec<f64>,
}

impl Dense {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, values: vec![0.0; rows * columns] }
    }

    pub fn identity(side: usize) -> Self {
        let mut identity = Self::zeros(side, side);
        identity.add_to_diagonal(1.0);
        identity
    }

    /// `values` holds whole rows end to end.
    pub fn from_rows(values: Vec<f64>, columns: usize) -> Self {
        Self { rows: values.len() / columns.max(1), columns, values }
    }

    /// A square matrix with its zeros written out.
    pub fn from_sparse(sparse: &Sparse) -> Self {
        let mut dense = Self::zeros(sparse.rows(), sparse.rows());
        dense.iter_mut().enumerate().for_each(|(number, row)| sparse.add_row_to(row, 1.0, number));
        dense
    }

    /// Copies some rows of a padded matrix.
    pub fn gather(matrix: &fedsa_common::Matrix, rows: &[u32]) -> Self {
        let mut values = Vec::with_capacity(rows.len() * matrix.width());
        rows.iter().for_each(|&row| values.extend_from_slice(matrix.row(row as usize)));
        Self::from_rows(values, matrix.width())
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns..][..self.columns]
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.columns..][..self.columns]
    }

    pub fn iter(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values.chunks_exact(self.columns.max(1))
    }

    pub fn iter_mut(&mut self) -> std::slice::ChunksExactMut<'_, f64> {
        self.values.chunks_exact_mut(self.columns.max(1))
    }

    pub fn add_to_diagonal(&mut self, value: f64) {
        self.values.iter_mut().step_by(self.columns + 1).for_each(|entry| *entry += value);
    }

    pub fn scale(&mut self, factor: f64) {
        self.values.iter_mut().for_each(|value| *value *= factor);
    }

    pub fn transposed(&self) -> Self {
        let values = (0..self.columns).flat_map(|column| self.values.iter().skip(column).step_by(self.columns));
        Self { rows: self.columns, columns: self.rows, values: values.copied().collect() }
    }

    /// self · vector.
    pub fn apply(&self, vector: &[f64]) -> Vec<f64> {
        self.iter().map(|row| dot(row, vector)).collect()
    }

    /// selfᵀ · vector.
    pub fn combine(&self, vector: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.columns];
        self.iter().zip(vector).for_each(|(row, &factor)| add_scaled(&mut sum, factor, row));
        sum
    }

    fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.values, self.rows, self.columns)
    }

    fn view_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_row_major_slice_mut(&mut self.values, self.rows, self.columns)
    }

    fn product(left: MatRef<f64>, right: MatRef<f64>) -> Self {
        let mut product = Self::zeros(left.nrows(), right.ncols());
        faer::linalg::matmul::matmul(product.view_mut(), Accum::Replace, left, right, 1.0, Par::Seq);
        product
    }

    /// self · other.
    pub fn times(&self, other: &Self) -> Self {
        Self::product(self.view(), other.view())
    }

    /// self · otherᵀ.
    pub fn times_transposed(&self, other: &Self) -> Self {
        Self::product(self.view(), other.view().transpose())
    }

    /// self times as many leading rows of a padded matrix as self has columns.
    pub fn times_padded(&self, other: &fedsa_common::Matrix) -> Self {
        let padded = MatRef::from_row_major_slice(other.padded(), other.rows(), other.stride());
        Self::product(self.view(), padded.submatrix(0, 0, self.columns, other.width()))
    }

    /// Adds factor · blockᵀ·block, on and below the diagonal only, to the square that begins at (`corner`, `corner`).
    pub fn add_gram(&mut self, corner: usize, factor: f64, block: &Self) {
        use BlockStructure::{Rectangular, TriangularLower};
        let (square, block) =
            (self.view_mut().submatrix_mut(corner, corner, block.columns, block.columns), block.view());
        let across = block.transpose();
        triangular::matmul(
            square,
            TriangularLower,
            Accum::Add,
            across,
            Rectangular,
            block,
            Rectangular,
            factor,
            Par::Seq,
        );
    }

    /// Copies what is below the diagonal above it.
    pub fn mirror(&mut self) {
        for row in 0..self.rows {
            (0..row).for_each(|column| self.values[column * self.rows + row] = self.values[row * self.rows + column]);
        }
    }

    /// The eigenvalues, rising, of the symmetric matrix whose lower triangle this is.
    pub fn eigenvalues(&self) -> Result<Vec<f64>, Unsolved> {
        self.view().self_adjoint_eigenvalues(Side::Lower).map_err(|_| Unsolved::Stalled)
    }

    /// Its eigenvectors as rows, in the same order.
    pub fn eigenvectors(&self) -> Result<Self, Unsolved> {
        let eigen = self.view().self_adjoint_eigen(Side::Lower).map_err(|_| Unsolved::Stalled)?;
        Ok(Self::from_rows(eigen.U().col_iter().flat_map(|vector| vector.iter().copied()).collect(), self.columns))
    }

    /// Factors a square matrix. If it is singular, solutions will be huge or not finite.
    pub fn factor(mut self) -> Factored {
        // Rows of rarely visited states are tiny, and would lose every contest for the pivot.
        let row_scales: Vec<f64> = self.iter().map(|row| 1.0 / largest(row)).collect();
        self.iter_mut().zip(&row_scales).for_each(|(row, scale)| row.iter_mut().for_each(|value| *value *= scale));
        Factored { lu: self.view().partial_piv_lu(), row_scales }
    }
}

/// A matrix that is ready to solve with.
pub struct Factored {
    lu: PartialPivLu<f64>,
    row_scales: Vec<f64>,
}

impl Factored {
    /// A short right-hand side is padded with zeros, and the solution is cut to its length.
    pub fn solve(&self, right: &[f64]) -> Vec<f64> {
        let mut column = Dense::zeros(self.row_scales.len(), 1);
        column.values.iter_mut().zip(right.iter().zip(&self.row_scales)).for_each(|(x, (b, scale))| *x = b * scale);
        self.lu.solve_in_place(MatMut::from_column_major_slice_mut(&mut column.values, column.rows, 1));
        column.values.truncate(right.len());
        column.values
    }
}
