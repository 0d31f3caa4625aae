//! Vector kernels that give the same bits on every instruction set.
//!
//! A sum keeps eight partial sums and folds them by halves, and nothing is fused, so the width of the registers never
//! shows in a result.

use std::ops::{Add, Mul, Sub};
use std::sync::LazyLock;

pub use pulp::{Arch, Simd, WithSimd};

use crate::BLOCK;

/// The instruction sets that this processor has, by name, from the narrowest to the widest.
pub fn levels() -> Vec<(&'static str, Arch)> {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let wider = [
        pulp::x86::V3::try_new().map(|simd| ("avx2", Arch::V3(simd))),
        pulp::x86::V4::try_new().map(|simd| ("avx512", Arch::V4(simd))),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let wider = [Some(("native", Arch::new()))];
    std::iter::once(("scalar", Arch::Scalar)).chain(wider.into_iter().flatten()).collect()
}

/// The level that `FEDSA_SIMD` names if this processor has it, else the widest.
pub fn arch() -> Arch {
    static CHOSEN: LazyLock<Arch> = LazyLock::new(|| {
        let wanted = std::env::var("FEDSA_SIMD").unwrap_or_default();
        levels().into_iter().find(|(name, _)| *name == wanted).map_or_else(Arch::new, |(_, arch)| arch)
    });
    *CHOSEN
}

/// One register of numbers, with ordinary arithmetic.
#[derive(Clone, Copy)]
pub struct Lanes<S: Simd>(S, S::f64s);

macro_rules! lanewise {
    ($($Trait:ident $method:ident $instruction:ident),*) => {$(
        impl<S: Simd> $Trait for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$instruction(self.1, other.1))
            }
        }
        impl<S: Simd> $Trait<f64> for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, number: f64) -> Self {
                Self(self.0, self.0.$instruction(self.1, self.0.splat_f64s(number)))
            }
        }
    )*};
}
lanewise!(Add add add_f64s, Sub sub sub_f64s, Mul mul mul_f64s);

/// Loops over padded rows of one length, for one instruction set.
pub trait Kernel: Copy {
    /// The instruction set.
    type Simd: Simd;

    /// Whether the rows' length is fixed at compile time.
    const IS_UNROLLED: bool;

    /// Proof that the processor has it.
    fn simd(self) -> Self::Simd;

    /// The length of a padded row.
    fn stride(self) -> usize;

    /// Row `index` of padded rows that stand end to end.
    fn row(self, rows: &[f64], index: usize) -> &[f64];

    /// Row `index` of padded rows that stand end to end.
    #[inline(always)]
    fn row_mut(self, rows: &mut [f64], index: usize) -> &mut [f64] {
        &mut rows[index * self.stride()..(index + 1) * self.stride()]
    }

    /// `Σ_j term(rows[0][j], rows[1][j], …)`.
    #[inline(always)]
    fn sum<const N: usize>(self, rows: [&[f64]; N], term: impl Fn([Lanes<Self::Simd>; N]) -> Lanes<Self::Simd>) -> f64 {
        self.sums([rows], term)[0]
    }

    /// Several such sums, interleaved so that each one's additions fill the others' waits.
    #[inline(always)]
    fn sums<const N: usize, const SUMS: usize>(
        self,
        rows: [[&[f64]; N]; SUMS],
        term: impl Fn([Lanes<Self::Simd>; N]) -> Lanes<Self::Simd>,
    ) -> [f64; SUMS] {
        let (simd, per_block) = (self.simd(), BLOCK / Self::Simd::F64_LANES);
        let mut inputs: [[Registers<Self::Simd>; N]; SUMS] = [[&[]; N]; SUMS];
        for sum in 0..SUMS {
            inputs[sum] = registers(self, rows[sum]);
        }
        // Adding to −0 changes nothing, so the compiler drops the first addition.
        let mut partials = [[Lanes(simd, simd.splat_f64s(-0.0)); BLOCK]; SUMS];
        for block in 0..self.stride() / BLOCK {
            for (partial, rows) in partials.iter_mut().zip(&inputs) {
                for (register, partial) in partial[..per_block].iter_mut().enumerate() {
                    *partial = *partial + term(load(simd, rows, block * per_block + register));
                }
            }
        }
        let mut totals = [0.0; SUMS];
        for (total, partial) in totals.iter_mut().zip(&mut partials) {
            for half in [4, 2, 1] {
                if half < per_block {
                    for register in 0..half {
                        partial[register] = partial[register] + partial[register + half];
                    }
                }
            }
            *total = simd.reduce_sum_f64s(partial[0].1);
        }
        totals
    }

    /// `target[j] = rule(target[j], [rows[0][j], rows[1][j], …])`.
    #[inline(always)]
    fn update<const N: usize>(
        self,
        target: &mut [f64],
        rows: [&[f64]; N],
        rule: impl Fn(Lanes<Self::Simd>, [Lanes<Self::Simd>; N]) -> Lanes<Self::Simd>,
    ) {
        let (simd, rows) = (self.simd(), registers(self, rows));
        let (target, _) = Self::Simd::as_mut_simd_f64s(&mut target[..self.stride()]);
        for (index, register) in target.iter_mut().enumerate() {
            *register = rule(Lanes(simd, *register), load(simd, &rows, index)).1;
        }
    }

    /// aᵀb.
    #[inline(always)]
    fn dot(self, a: &[f64], b: &[f64]) -> f64 {
        self.sum(
            [a, b],
            #[inline(always)]
            |[a, b]| a * b,
        )
    }

    /// target += factor · row.
    #[inline(always)]
    fn add_scaled(self, target: &mut [f64], factor: f64, row: &[f64]) {
        self.update(
            target,
            [row],
            #[inline(always)]
            |target, [row]| target + row * factor,
        );
    }
}

type Registers<'a, S> = &'a [<S as Simd>::f64s];

#[inline(always)]
fn registers<K: Kernel, const N: usize>(kernel: K, rows: [&[f64]; N]) -> [Registers<'_, K::Simd>; N] {
    let mut registers: [Registers<K::Simd>; N] = [&[]; N];
    for index in 0..N {
        registers[index] = K::Simd::as_simd_f64s(&rows[index][..kernel.stride()]).0;
    }
    registers
}

#[inline(always)]
fn load<S: Simd, const N: usize>(simd: S, rows: &[Registers<S>; N], register: usize) -> [Lanes<S>; N] {
    let mut lanes = [Lanes(simd, simd.splat_f64s(0.0)); N];
    for index in 0..N {
        lanes[index].1 = rows[index][register];
    }
    lanes
}

/// The kernel for rows of `BLOCKS` blocks, which unrolls fully, or of any length if `BLOCKS` is 0.
#[derive(Clone, Copy)]
pub struct Rows<S, const BLOCKS: usize = 0> {
    simd: S,
    blocks: usize,
}

impl<S: Simd, const BLOCKS: usize> Rows<S, BLOCKS> {
    /// The kernel for rows of `width` numbers before padding.
    #[inline(always)]
    pub fn new(simd: S, width: usize) -> Self {
        Self { simd, blocks: width.div_ceil(BLOCK) }
    }
}

impl<S: Simd, const BLOCKS: usize> Kernel for Rows<S, BLOCKS> {
    type Simd = S;
    const IS_UNROLLED: bool = BLOCKS > 0;

    #[inline(always)]
    fn simd(self) -> S {
        self.simd
    }

    #[inline(always)]
    fn row(self, rows: &[f64], index: usize) -> &[f64] {
        if BLOCKS == 0 {
            return &rows[index * self.stride()..(index + 1) * self.stride()];
        }
        rows.as_chunks::<BLOCK>().0.as_chunks::<BLOCKS>().0[index].as_flattened()
    }

    #[inline(always)]
    fn stride(self) -> usize {
        // The narrowing tells the compiler that products with a row number cannot overflow.
        BLOCK * if BLOCKS == 0 { self.blocks as u32 as usize } else { BLOCKS }
    }
}

/// The kernel without vector instructions, for work outside the hot loop.
#[inline(always)]
pub fn plain(width: usize) -> impl Kernel {
    Rows::<_>::new(pulp::Scalar, width)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Matrix, keyed_stream, standard_normal};

    struct Dot<'a>(&'a Matrix);

    impl WithSimd for Dot<'_> {
        type Output = f64;

        fn with_simd<S: Simd>(self, simd: S) -> f64 {
            let kernel = Rows::<S>::new(simd, self.0.width());
            kernel.dot(kernel.row(self.0.padded(), 0), kernel.row(self.0.padded(), 1))
        }
    }

    #[test]
    fn every_level_sums_in_the_stated_order() {
        let mut stream = keyed_stream(0, &[]);
        for width in 1..70 {
            let values: Vec<f64> = (0..2 * width).map(|_| standard_normal(&mut stream)).collect();
            let mut s = [0.0; 8];
            (0..width).for_each(|j| s[j % 8] += values[j] * values[width + j]);
            let expected = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
            for (name, arch) in levels() {
                assert_eq!(arch.dispatch(Dot(&Matrix::from_rows(&values, width))), expected, "{name}, {width}");
            }
        }
    }
}
