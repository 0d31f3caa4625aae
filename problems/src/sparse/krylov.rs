//! BiCGSTAB (van der Vorst), restarted from the true residual until that is small.

use super::Unsolved;

/// The residual at which a system counts as solved, relative to the solution.
const TOLERANCE: f64 = 1e-13;
/// Iterations between two looks at the rate of progress.
const REVIEW: usize = 12;

/// aᵀb, in an order that is the same on every machine.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// The Euclidean length.
pub fn norm(a: &[f64]) -> f64 {
    dot(a, a).sqrt()
}

/// When an iteration gives up.
#[derive(Clone, Copy, Debug)]
pub enum Patience {
    /// As soon as its rate so far would need more than so many iterations.
    Forecast(usize),
    /// After so many iterations.
    Count(usize),
}

impl Patience {
    /// `gained` and `wanted` are factors by which the residual has shrunk and must shrink.
    fn is_over(self, iterations: usize, gained: f64, wanted: f64) -> bool {
        match self {
            Self::Count(most) => iterations > most,
            Self::Forecast(most) => {
                iterations.is_multiple_of(REVIEW)
                    && iterations as f64 * libm::log(wanted) > most as f64 * libm::log(gained)
            }
        }
    }
}

/// Writes the product of a matrix with its first argument into its second.
type Product<'a> = dyn FnMut(&[f64], &mut [f64]) -> Result<(), Unsolved> + 'a;

/// Improves `x` until A·x = `right`, where A is preconditioned to be near the identity.
pub fn bicgstab(times: &mut Product, right: &[f64], x: &mut [f64], patience: Patience) -> Result<(), Unsolved> {
    // The usual shadow vector, the first residual, breaks down at once when rewards are sparse.
    let scrambled = |i: u64| (i.wrapping_mul(i + 0x5851_f42d).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11) as f64;
    let shadow: Vec<f64> = (1..=x.len() as u64).map(|i| scrambled(i) / (1u64 << 53) as f64 - 0.5).collect();
    let [mut r, mut p, mut v, mut t] = std::array::from_fn(|_| vec![0.0; x.len()]);
    let (mut iterations, mut first, mut best) = (0, 0.0, f64::INFINITY);
    loop {
        times(x, &mut r)?;
        r.iter_mut().zip(right).for_each(|(r, right)| *r = right - *r);
        let mut residual = norm(&r);
        if !residual.is_finite() {
            return Err(Unsolved::Stalled);
        } else if residual <= TOLERANCE * norm(x) {
            return Ok(());
        } else if iterations == 0 {
            first = residual;
        }
        p.copy_from_slice(&r);
        let mut rho = dot(&shadow, &r);
        loop {
            (iterations, best) = (iterations + 1, best.min(residual));
            if patience.is_over(iterations, first / best, first / (TOLERANCE * norm(x))) {
                return Err(Unsolved::Stalled);
            }
            times(&p, &mut v)?;
            let alpha = finite_or_zero(rho / dot(&shadow, &v));
            r.iter_mut().zip(&v).for_each(|(r, v)| *r -= alpha * v);
            times(&r, &mut t)?;
            let omega = finite_or_zero(dot(&t, &r) / dot(&t, &t));
            for ((x, r), (p, t)) in x.iter_mut().zip(&mut r).zip(p.iter().zip(&t)) {
                *x += alpha * p + omega * *r;
                *r -= omega * t;
            }
            let earlier = std::mem::replace(&mut rho, dot(&shadow, &r));
            let beta = rho / earlier * alpha / omega;
            residual = norm(&r);
            if residual <= 0.5 * TOLERANCE * norm(x) || !beta.is_normal() {
                break;
            }
            p.iter_mut().zip(r.iter().zip(&v)).for_each(|(p, (r, v))| *p = r + beta * (*p - omega * v));
        }
    }
}

fn finite_or_zero(value: f64) -> f64 {
    if value.is_finite() { value } else { 0.0 }
}
