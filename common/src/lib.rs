//! What the coordinator and the agents share. Nothing here does I/O or reads a clock.

mod fault;
mod matrix;
mod message;
mod operator;
mod plan;
mod roles;
mod schedule;
mod settings;
pub mod simd;
mod stream;
pub mod text;

pub use fault::{Fault, FaultKind};
pub use matrix::{BLOCK, Matrix, SharedMatrix, all_finite, norm};
pub use message::{AgentState, Brief, Description, Digest, Evaluation, Order, Upload, Verdict};
pub use operator::{Descent, Draws, Operator, Sample};
pub use plan::{Family, Geometry, Plan, Routine, Shape};
pub use roles::{Cohort, Planner, Prepared, Site};
pub use schedule::automatic_step;
pub use settings::{Clock, Method, Participation, Step};
pub use stream::{Dice, Stream, below, keyed_stream, shuffle, standard_normal, uniform};
