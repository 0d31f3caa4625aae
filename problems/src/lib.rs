//! The problems that fedsa solves, from a site's table to the operator that the local-step loop runs.
//!
//! A problem passes through four forms. An agent reads its [`OwnTable`] into a [`Local`] problem and sends a
//! [`Summary`] of it. The summaries merge into an [`Agreement`], whose [`Layout`] gives every coordinate its meaning.
//! With that layout a [`Compiler`] turns each local problem into a [`Task`], which has the operator.

mod agreement;
mod answer;
mod columns;
pub mod custom;
pub mod decision;
mod files;
mod layout;
pub mod linear;
mod local;
pub mod markov;
mod refusal;
pub mod regression;
pub mod sparse;
mod task;

pub use agreement::Agreement;
pub use answer::{Answer, Field};
pub use columns::match_columns;
pub use files::SharedFiles;
pub use layout::Layout;
pub use local::{Local, OwnTable, Summary};
pub use refusal::table_fault;
pub use task::{Compiler, OperatorUser, Task};
