//! What the local-step loop needs from a problem.

use crate::simd::Kernel;
use crate::{Dice, Fault, Matrix};

/// One step of an agent's trajectory. Each operator gives the fields its own meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    /// The coordinate, feature row, data row or chain state that was visited.
    pub row: u32,
    /// What followed it.
    pub next: u32,
    /// The reward, or the row's target.
    pub target: f64,
    /// Whether the episode ended in a terminal transition.
    pub terminal: bool,
    /// Whether the trajectory breaks after this sample, for that or any other reason.
    pub ends_trace: bool,
}

/// −F(θ; X) for one sample, without the l2 term, in whichever form is cheapest to add to θ.
pub enum Descent<'a> {
    /// `error · direction`, where θ is a single row.
    Row { error: f64, direction: &'a [f64] },
    /// `errors[c] · direction` on every row c of θ.
    Rows { errors: &'a [f64], direction: &'a [f64] },
    /// `error` on the visited coordinate of a table.
    Entry { error: f64 },
    /// `error · weight` on each listed coordinate of a table.
    Trace { error: f64, trace: &'a [(u32, f64)] },
}

/// What an operator needs in order to sample, from the most to the least that can be done ahead of the steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Draws {
    /// It ignores θ and rolls the dice for every sample, so the first word can be drawn for it.
    EverySample,
    /// It ignores θ.
    Sometimes,
    /// Each sample must be drawn just before its step, as when behaviour depends on θ.
    OnDemand,
}

/// An agent's operator F(θ; X) together with the chain that X follows.
///
/// θ arrives as padded rows end to end. A table has one more coordinate, always zero: the value after a terminal
/// transition. The loop is compiled for each implementation, so mark `sample` and `descent` `#[inline(always)]`.
pub trait Operator: Send + 'static {
    /// Whether descents are [`Descent::Entry`] or [`Descent::Trace`].
    const TABULAR: bool = false;

    /// Whether the routine may add an l2 penalty to it.
    const PENALISED: bool = false;

    /// Whether its descent starts from a score, which the loop then finds for several agents at once.
    const SCORED: bool = false;

    /// How it uses θ and its random stream.
    fn draws(&self) -> Draws;

    /// Moves the chain on by one step.
    fn sample(&mut self, dice: Dice, theta: &[f64]) -> Sample;

    /// A hint that `sample` is next. Only given where rows are long enough to repay it.
    #[inline(always)]
    fn prefetch<K: Kernel>(&self, _kernel: K, _sample: &Sample) {}

    /// If [`Self::SCORED`], the row whose product with θ is the sample's score.
    #[inline(always)]
    fn scored_row<K: Kernel>(&self, _kernel: K, _sample: &Sample) -> &[f64] {
        &[]
    }

    /// Passes scores through a function, such as a sigmoid, that is the same for all agents of a wave.
    #[inline(always)]
    fn link(&self, _scores: &mut [f64]) {}

    /// The descent at `theta`, given the linked `score` if it has one. Called once per sample, in order.
    fn descent<K: Kernel>(&mut self, kernel: K, theta: &[f64], sample: &Sample, score: f64) -> Descent<'_>;

    /// κ·Σ φ_j²/G_j, which caps the step on an outlying sample. Tables have no use for it.
    fn size(&self, _sample: &Sample) -> f64 {
        1.0
    }

    /// Adds ∂F/∂θ for the sample whose descent was just taken. Row i belongs to coordinate i; columns are laid out as θ.
    fn add_jacobian<K: Kernel>(&self, kernel: K, theta: &[f64], sample: &Sample, jacobian: &mut Matrix);

    /// The error, if any, that user code raised since the last call.
    fn take_fault(&mut self) -> Option<Fault> {
        None
    }

    /// The chain's position and the trace, or `None` if user code holds state that cannot be saved.
    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault>;

    /// Returns to what `save` gave. The bytes come from the coordinator, so they must be checked.
    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault>;
}
