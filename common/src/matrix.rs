//! Row-major storage laid out for the vector kernels.

use prefetch_index::prefetch_index;

/// A matrix of up to this many numbers stays near the processor.
const CACHED_NUMBERS: usize = 1 << 15;
/// Past this many numbers of a row, the processor's own prefetching has caught on.
const PREFETCHED: usize = 128;

/// Rows are padded with zeros to a multiple of this many numbers: one cache line, and one AVX-512 register.
pub const BLOCK: usize = 8;

/// A matrix whose rows start on cache lines and are padded with zeros.
#[derive(Debug, Default)]
pub struct Matrix {
    buffer: Vec<f64>,
    /// Where in `buffer` the first cache line begins.
    start: usize,
    rows: usize,
    width: usize,
}

impl Matrix {
    /// A matrix of zeros.
    pub fn zeros(rows: usize, width: usize) -> Self {
        Self::around(vec![0.0; rows * width.next_multiple_of(BLOCK) + BLOCK], rows, width)
    }

    /// Copies `values`, which holds whole rows of `width` numbers.
    pub fn from_rows(values: &[f64], width: usize) -> Self {
        let mut matrix = Self::zeros(values.len() / width.max(1), width);
        matrix.fill_from(values);
        matrix
    }

    /// Rewrites `rows` packed rows as rows of `width` in the same allocation, so that a table never stands in memory
    /// twice. `convert` gets a row's number, its old numbers and the zeroed new row.
    pub fn widen(
        mut packed: Vec<f64>,
        rows: usize,
        width: usize,
        mut convert: impl FnMut(usize, &[f64], &mut [f64]),
    ) -> Self {
        let (old_width, stride) = (packed.len() / rows.max(1), width.next_multiple_of(BLOCK));
        assert!(old_width <= stride, "rows can only grow");
        packed.reserve_exact(rows * stride + BLOCK - packed.len());
        packed.resize(rows * stride + BLOCK, 0.0);
        let mut matrix = Self::around(packed, rows, width);
        let mut old = vec![0.0; old_width];
        for row in (0..rows).rev() {
            old.copy_from_slice(&matrix.buffer[row * old_width..][..old_width]);
            matrix.padded_row_mut(row).fill(0.0);
            convert(row, &old, matrix.row_mut(row));
        }
        matrix
    }

    fn around(mut buffer: Vec<f64>, rows: usize, width: usize) -> Self {
        let start = buffer.as_ptr().addr().wrapping_neg() % (BLOCK * size_of::<f64>()) / size_of::<f64>();
        buffer.truncate(start + rows * width.next_multiple_of(BLOCK));
        Self { buffer, start, rows, width }
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The length of a row without its padding.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// The length of a row with its padding.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.width.next_multiple_of(BLOCK)
    }

    /// All rows end to end, padding included.
    #[inline(always)]
    pub fn padded(&self) -> &[f64] {
        &self.buffer[self.start..]
    }

    /// All rows end to end; the padding must stay zero.
    #[inline(always)]
    pub fn padded_mut(&mut self) -> &mut [f64] {
        &mut self.buffer[self.start..]
    }

    /// One row without its padding.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.padded()[row * self.stride()..][..self.width]
    }

    /// One row without its padding.
    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        let width = self.width;
        &mut self.padded_row_mut(row)[..width]
    }

    /// One row; the padding must stay zero.
    #[inline(always)]
    pub fn padded_row_mut(&mut self, row: usize) -> &mut [f64] {
        let stride = self.stride();
        &mut self.padded_mut()[row * stride..][..stride]
    }

    /// Asks for a row to be brought into the cache, if the matrix is too large to be there already.
    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        if self.buffer.len() > CACHED_NUMBERS {
            let first = self.start + row * self.stride();
            (0..self.stride().min(PREFETCHED) / BLOCK)
                .for_each(|line| prefetch_index(&self.buffer, first + line * BLOCK));
        }
    }

    /// The rows in order, without padding.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[f64]> + Clone {
        (0..self.rows).map(|row| self.row(row))
    }

    /// Overwrites the first rows from `packed`, which has no padding.
    #[inline]
    pub fn fill_from(&mut self, packed: &[f64]) {
        let (width, stride) = (self.width, self.stride());
        if width == stride {
            self.padded_mut()[..packed.len()].copy_from_slice(packed);
        } else {
            let rows = self.padded_mut().chunks_exact_mut(stride);
            rows.zip(packed.chunks_exact(width)).for_each(|(row, values)| row[..width].copy_from_slice(values));
        }
    }
}

impl Clone for Matrix {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.rows, self.width);
        copy.padded_mut().copy_from_slice(self.padded());
        copy
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widening_keeps_every_row_and_aligns_it() {
        for (rows, old_width) in [(1, 1), (5, 7), (9, 8), (4, 0)] {
            let packed: Vec<f64> = (0..rows * old_width).map(|n| n as f64).collect();
            let matrix = Matrix::widen(packed.clone(), rows, old_width + 1, |_, old, new| {
                new[..old_width].copy_from_slice(old);
                new[old_width] = -1.0;
            });
            for (number, row) in matrix.iter().enumerate() {
                assert_eq!(row.split_last(), Some((&-1.0, &packed[number * old_width..][..old_width])));
                assert_eq!(row.as_ptr().addr() % 64, 0);
            }
            assert_eq!(matrix.padded().iter().sum::<f64>(), packed.iter().sum::<f64>() - rows as f64);
        }
    }
}
