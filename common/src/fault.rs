//! The one error that crosses between agents, coordinator and command line.

use std::fmt::Display;

/// What went wrong, as far as the exit status and a run's status tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The spec, a table or a flag must change.
    BadInput,
    /// The iterates grew without bound.
    Diverged,
    /// Anything else that ends a run: lost agents, a refusal, a full disk, user code.
    Failed,
}

/// An error in two wordings: one for the site where it happened, one that may leave that site.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    message: String,
    redacted: Option<String>,
}

impl Fault {
    /// A fault whose message quotes nothing from a site's table.
    pub fn new(kind: FaultKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), redacted: None }
    }

    /// Shorthand for [`FaultKind::BadInput`].
    pub fn bad_input(message: impl Display) -> Self {
        Self::new(FaultKind::BadInput, message)
    }

    /// Shorthand for [`FaultKind::Failed`].
    pub fn failed(message: impl Display) -> Self {
        Self::new(FaultKind::Failed, message)
    }

    /// Gives the wording to send elsewhere, for a message that quotes a table.
    #[must_use]
    pub fn redacted_as(self, redacted: impl Display) -> Self {
        Self { redacted: Some(redacted.to_string()), ..self }
    }

    /// Names the agent that the fault belongs to, unless it does already.
    #[must_use]
    pub fn at_agent(self, name: &str) -> Self {
        let prefix = format!("agent {name}: ");
        let named = |text: String| if text.starts_with(&prefix) { text } else { prefix.clone() + &text };
        Self { kind: self.kind, message: named(self.message), redacted: self.redacted.map(named) }
    }

    /// The only wording that an agent may send.
    pub fn shareable(&self) -> &str {
        self.redacted.as_deref().unwrap_or(&self.message)
    }
}
