//! Row-major storage laid out for the vector kernels.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use prefetch_index::prefetch_index;

/// A matrix of up to this many numbers stays near the processor.
const CACHED_NUMBERS: usize = 1 << 15;
/// Past this many numbers of a row, the processor's own prefetching has caught on.
const PREFETCHED: usize = 128;

/// Rows are padded with zeros to a multiple of this many numbers: one cache line, and one AVX-512 register.
pub const BLOCK: usize = 8;

/// A matrix whose rows start on cache lines and are padded with zeros.
#[derive(Clone, Debug, Default)]
pub struct Matrix<Numbers = Owned> {
    numbers: Numbers,
    rows: usize,
    width: usize,
}

/// A matrix whose clones share its numbers. A row is one pointer nearer than in an `Arc<Matrix>`.
pub type SharedMatrix = Matrix<Shared>;

/// Numbers from the first cache line of a vector on, so that any vector can be taken over.
#[derive(Debug, Default)]
pub struct Owned {
    buffer: Vec<f64>,
    start: usize,
}

/// Whole cache lines, copied when one of several owners writes.
#[derive(Clone, Debug)]
pub struct Shared(Arc<[Line]>);

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f64; BLOCK]);

impl Owned {
    /// `buffer` must be a block longer than `length`.
    fn within(mut buffer: Vec<f64>, length: usize) -> Self {
        let start = buffer.as_ptr().addr().wrapping_neg() % size_of::<Line>() / size_of::<f64>();
        buffer.truncate(start + length);
        Self { buffer, start }
    }

    fn zeros(length: usize) -> Self {
        Self::within(vec![0.0; length + BLOCK], length)
    }
}

impl Clone for Owned {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for Owned {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.buffer[self.start..]
    }
}

impl DerefMut for Owned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.buffer[self.start..]
    }
}

impl Deref for Shared {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        bytemuck::must_cast_slice(&self.0)
    }
}

impl DerefMut for Shared {
    fn deref_mut(&mut self) -> &mut [f64] {
        bytemuck::must_cast_slice_mut(Arc::make_mut(&mut self.0))
    }
}

impl SharedMatrix {
    /// A matrix of zeros.
    pub fn shared_zeros(rows: usize, width: usize) -> Self {
        let lines = std::iter::repeat_n(Line::zeroed(), rows * width.div_ceil(BLOCK));
        Self { numbers: Shared(lines.collect()), rows, width }
    }
}

impl Matrix {
    /// A matrix of zeros.
    pub fn zeros(rows: usize, width: usize) -> Self {
        Self { numbers: Owned::zeros(rows * width.next_multiple_of(BLOCK)), rows, width }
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
        let mut matrix = Self { numbers: Owned::within(packed, rows * stride), rows, width };
        let mut old = vec![0.0; old_width];
        for row in (0..rows).rev() {
            old.copy_from_slice(&matrix.numbers.buffer[row * old_width..][..old_width]);
            matrix.padded_row_mut(row).fill(0.0);
            convert(row, &old, matrix.row_mut(row));
        }
        matrix
    }
}

impl<Numbers: DerefMut<Target = [f64]>> Matrix<Numbers> {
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
        &self.numbers
    }

    /// All rows end to end; the padding must stay zero.
    #[inline(always)]
    pub fn padded_mut(&mut self) -> &mut [f64] {
        &mut self.numbers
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

    /// Asks for a row to be brought into the cache, if the matrix is too large to be there already. `stride` is its own,
    /// which a kernel may know at compile time.
    #[inline(always)]
    pub fn prefetch(&self, row: usize, stride: usize) {
        let numbers = self.padded();
        if numbers.len() > CACHED_NUMBERS {
            (0..stride.min(PREFETCHED) / BLOCK).for_each(|line| prefetch_index(numbers, row * stride + line * BLOCK));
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

/// Whether no value is infinite or NaN.
#[inline(always)]
pub fn all_finite(values: &[f64]) -> bool {
    // Times 0, any other value keeps only its sign bit. Gathering bits is faster than gathering comparisons.
    values.iter().fold(0, |bits, value| bits | (value * 0.0).to_bits()) << 1 == 0
}

/// The Euclidean length, summed in order.
pub fn norm(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(|value| value * value).sum::<f64>().sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_infinities_and_nan_are_not_finite() {
        let finite = [0.0, -0.0, 5e-324, -1.0, f64::MAX, f64::MIN];
        assert!(all_finite(&finite) && all_finite(&[]));
        for bad in [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            assert!(!all_finite(&[&finite[..], &[bad], &finite[..]].concat()), "{bad}");
        }
    }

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
