//! Dense matrices, stored by ndarray. Only this module uses faer, and never generically, which keeps builds short.

use std::ops::DerefMut;

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::{PartialPivLu, Solve};
use faer::{Accum, MatMut, MatRef, Par, Side};
use fedsa_common::{Matrix, SharedMatrix};
use fedsa_problems::sparse::{Sparse, Unsolved, dot};
use ndarray::{Array2, ArrayView1};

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
pub struct Dense(Array2<f64>);

const ROW_MAJOR: &str = "every constructor gives row-major order";

impl Dense {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self(Array2::zeros((rows, columns)))
    }

    pub fn identity(side: usize) -> Self {
        Self(Array2::eye(side))
    }

    /// `values` holds whole rows end to end.
    pub fn from_rows(values: Vec<f64>, columns: usize) -> Self {
        Self(Array2::from_shape_vec((values.len() / columns.max(1), columns), values).expect("the rows are whole"))
    }

    /// A square matrix with its zeros written out.
    pub fn from_sparse(sparse: &Sparse) -> Self {
        let mut dense = Self::zeros(sparse.rows(), sparse.rows());
        dense.iter_mut().enumerate().for_each(|(number, row)| sparse.add_row_to(row, 1.0, number));
        dense
    }

    /// Copies some rows of a padded matrix.
    pub fn gather(matrix: &Matrix<impl DerefMut<Target = [f64]>>, rows: &[u32]) -> Self {
        let mut values = Vec::with_capacity(rows.len() * matrix.width());
        rows.iter().for_each(|&row| values.extend_from_slice(matrix.row(row as usize)));
        Self::from_rows(values, matrix.width())
    }

    pub fn rows(&self) -> usize {
        self.0.nrows()
    }

    pub fn columns(&self) -> usize {
        self.0.ncols()
    }

    /// The rows, end to end.
    pub fn values(&self) -> &[f64] {
        self.0.as_slice().expect(ROW_MAJOR)
    }

    pub fn values_mut(&mut self) -> &mut [f64] {
        self.0.as_slice_mut().expect(ROW_MAJOR)
    }

    pub fn into_values(self) -> Vec<f64> {
        self.0.into_raw_vec_and_offset().0
    }

    pub fn row(&self, row: usize) -> &[f64] {
        self.0.row(row).to_slice().expect(ROW_MAJOR)
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        self.0.row_mut(row).into_slice().expect(ROW_MAJOR)
    }

    pub fn push_row(&mut self, row: &[f64]) {
        self.0.push_row(ArrayView1::from(row)).expect("the row is as long as the others");
    }

    pub fn iter(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values().chunks_exact(self.columns().max(1))
    }

    pub fn iter_mut(&mut self) -> std::slice::ChunksExactMut<'_, f64> {
        let columns = self.columns();
        self.values_mut().chunks_exact_mut(columns.max(1))
    }

    pub fn add_to_diagonal(&mut self, value: f64) {
        self.0.diag_mut().mapv_inplace(|entry| entry + value);
    }

    /// self += factor · other.
    pub fn add_scaled(&mut self, factor: f64, other: &Self) {
        self.0.scaled_add(factor, &other.0);
    }

    pub fn scale(&mut self, factor: f64) {
        self.0 *= factor;
    }

    pub fn transposed(&self) -> Self {
        Self(self.0.t().as_standard_layout().into_owned())
    }

    /// self · vector.
    pub fn apply(&self, vector: &[f64]) -> Vec<f64> {
        self.iter().map(|row| dot(row, vector)).collect()
    }

    /// selfᵀ · vector.
    pub fn combine(&self, vector: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.columns()];
        self.iter().zip(vector).for_each(|(row, &factor)| add_scaled(&mut sum, factor, row));
        sum
    }

    fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(self.values(), self.rows(), self.columns())
    }

    fn view_mut(&mut self) -> MatMut<'_, f64> {
        let (rows, columns) = self.0.dim();
        MatMut::from_row_major_slice_mut(self.values_mut(), rows, columns)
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
    pub fn times_padded(&self, other: &SharedMatrix) -> Self {
        let padded = MatRef::from_row_major_slice(other.padded(), other.rows(), other.stride());
        Self::product(self.view(), padded.submatrix(0, 0, self.columns(), other.width()))
    }

    /// Adds factor · blockᵀ·block, on and below the diagonal only, to the square that begins at (`corner`, `corner`).
    pub fn add_gram(&mut self, corner: usize, factor: f64, block: &Self) {
        use BlockStructure::{Rectangular, TriangularLower};
        let (square, block) =
            (self.view_mut().submatrix_mut(corner, corner, block.columns(), block.columns()), block.view());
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
        for row in 0..self.rows() {
            (0..row).for_each(|column| self.0[[column, row]] = self.0[[row, column]]);
        }
    }

    /// The eigenvalues, rising, of the symmetric matrix whose lower triangle this is.
    pub fn eigenvalues(&self) -> Result<Vec<f64>, Unsolved> {
        self.view().self_adjoint_eigenvalues(Side::Lower).map_err(|_| Unsolved::Stalled)
    }

    /// Its eigenvectors as rows, in the same order.
    pub fn eigenvectors(&self) -> Result<Self, Unsolved> {
        let eigen = self.view().self_adjoint_eigen(Side::Lower).map_err(|_| Unsolved::Stalled)?;
        Ok(Self::from_rows(eigen.U().col_iter().flat_map(|vector| vector.iter().copied()).collect(), self.columns()))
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
        let mut column = vec![0.0; self.row_scales.len()];
        column.iter_mut().zip(right.iter().zip(&self.row_scales)).for_each(|(x, (b, scale))| *x = b * scale);
        self.lu.solve_in_place(MatMut::from_column_major_slice_mut(&mut column, self.row_scales.len(), 1));
        column.truncate(right.len());
        column
    }
}
