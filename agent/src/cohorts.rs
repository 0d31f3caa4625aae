//! The local-step loop, compiled here for each built-in operator.

use fedsa_common::{Cohort, Operator, Routine};
use fedsa_problems::{OperatorUser, Task};

use crate::learner;

/// A cohort at round 0 for the named agents, each with its task.
pub fn for_tasks(routine: &Routine, names: &[String], tasks: &[Task]) -> Box<dyn Cohort> {
    Task::with_operators(tasks, Enrolment { routine, names })
}

struct Enrolment<'a> {
    routine: &'a Routine,
    names: &'a [String],
}

impl OperatorUser for Enrolment<'_> {
    type Output = Box<dyn Cohort>;

    fn take<O: Operator>(self, operators: Vec<O>) -> Self::Output {
        learner::cohort(self.routine, self.names.iter().cloned().zip(operators).collect())
    }
}
