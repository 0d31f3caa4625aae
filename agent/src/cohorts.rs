//! The local-step loop, compiled here for each built-in operator.

use fedsa_common::{Cohort, Operator, Routine};
use fedsa_problems::custom::{CustomOperator, SampleOperator, Shared};
use fedsa_problems::decision::LiveTask;
use fedsa_problems::{OperatorUser, Task};

use crate::learner;

/// A cohort at round 0 for the named agents, each with its task.
pub fn for_tasks(routine: &Routine, names: &[String], tasks: &[Task]) -> Box<dyn Cohort> {
    Task::with_operators(tasks, Enrolment { routine, names })
}

/// A cohort at round 0 for one agent that steps a live environment.
pub fn for_environment(routine: &Routine, name: &str, task: &LiveTask) -> Box<dyn Cohort> {
    task.with_operator(Enrolment { routine, names: &[name.into()] })
}

/// A cohort at round 0 for one agent with an operator of the user's own.
pub fn for_operator(routine: &Routine, name: &str, code: Shared<dyn SampleOperator>) -> Box<dyn Cohort> {
    learner::cohort(routine, vec![(name.into(), CustomOperator::new(code, routine.shape.dim()))])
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
