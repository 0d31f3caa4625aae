//! Problems that the user's own code supplies: an operator, a whole round's update, or a live environment.

mod operator;
mod update;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fedsa_common::Fault;

use crate::decision::Environment;
pub use operator::{CustomOperator, SampleOperator};
pub use update::{LocalRound, LocalUpdate, UpdateCohort};

/// The optional hooks of any user code. `impl UserCode for Mine {}` takes none of them.
pub trait UserCode: Send + 'static {
    /// Called once before the first round, with a seed made from the spec's seed and the agent's name.
    fn begin(&mut self, _seed: u64) -> Result<(), Fault> {
        Ok(())
    }

    /// All state that carries over from one round to the next; no bytes if there is none. The coordinator stores it.
    ///
    /// `None` means that the state cannot be saved, and the result then says that the run was not exact.
    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        Ok(None)
    }

    /// Returns to what [`Self::save`] gave. The bytes come from the coordinator, so they must be checked.
    fn restore(&mut self, _saved: &[u8]) -> Result<(), Fault> {
        Ok(())
    }

    /// Named numbers, such as a loss, that tell how the final answer does at this site.
    fn scores(&mut self, _theta: &[f64]) -> Result<BTreeMap<String, f64>, Fault> {
        Ok(BTreeMap::new())
    }

    /// How much data the site has, for `weights = "rows"`.
    fn rows(&self) -> Option<u64> {
        None
    }
}

/// User code as the local-step loop and the site that scores the answer both hold it.
pub type Shared<T> = Arc<Mutex<T>>;

pub(crate) fn lock<T: ?Sized>(code: &Shared<T>) -> MutexGuard<'_, T> {
    code.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One agent's code, of any kind.
pub enum Code {
    /// One sample's F(θ), for kind `custom`.
    Operator(Shared<dyn SampleOperator>),
    /// A whole round's local update, for kind `custom`.
    Update(Shared<dyn LocalUpdate>),
    /// A live environment, for kinds `td` and `q-learning`.
    Environment(Shared<dyn Environment>),
}

impl Code {
    /// Wraps one sample's operator.
    pub fn operator(operator: impl SampleOperator) -> Self {
        Self::Operator(Arc::new(Mutex::new(operator)))
    }

    /// Wraps a whole round's update.
    pub fn update(update: impl LocalUpdate) -> Self {
        Self::Update(Arc::new(Mutex::new(update)))
    }

    /// Wraps a live environment.
    pub fn environment(environment: impl Environment) -> Self {
        Self::Environment(Arc::new(Mutex::new(environment)))
    }

    /// Calls its hooks.
    pub fn hooks<T>(&self, call: impl FnOnce(&mut dyn UserCode) -> T) -> T {
        match self {
            Self::Operator(code) => call(&mut *lock(code)),
            Self::Update(code) => call(&mut *lock(code)),
            Self::Environment(code) => call(&mut *lock(code)),
        }
    }
}
