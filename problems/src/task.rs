//! Turning local problems into tasks, and tasks into operators.

use std::sync::Mutex;

use fedsa_common::{Fault, Operator};
use fedsa_spec::{Features, Order};

use crate::decision::{
    DecisionTask, EntryIndex, Experience, FeatureQ, FeatureRows, FeatureSource, FeatureTd, TableQ, TableTd, Vocabulary,
    with_pilots,
};
use crate::linear::LinearTask;
use crate::local::Kind;
use crate::refusal::{ensure_fit, misfit};
use crate::regression::{Loss, RegressionTask, SingleOutput, Softmax};
use crate::{Layout, Local};

/// One agent's problem in the shared coordinates. It holds no position, so any number of runs can start from it.
#[derive(Debug)]
pub enum Task {
    Decision(DecisionTask),
    Regression(RegressionTask),
    Linear(LinearTask),
}

/// Something that is compiled once for each type of operator, such as the local-step loop.
pub trait OperatorUser {
    type Output;

    /// Takes one operator per task, each at the start of its chain.
    fn take<O: Operator>(self, operators: Vec<O>) -> Self::Output;
}

impl Task {
    /// max κ‖φ‖² over its samples.
    pub fn largest_sample(&self) -> f64 {
        match self {
            Self::Decision(task) => task.largest_sample,
            Self::Regression(task) => task.largest_sample,
            Self::Linear(task) => task.largest_sample,
        }
    }

    /// The size of the table that its steps are drawn from, if they jump about in it.
    pub fn scattered_bytes(&self) -> usize {
        match self {
            Self::Decision(DecisionTask { experience: Experience::Model(model), .. }) => model.walk.bytes(),
            Self::Regression(task) if task.order == Order::Shuffled => size_of_val(task.rows.padded()),
            _ => 0,
        }
    }

    /// Hands `user` the operators of `tasks`, which must be at least one and compiled for the same layout.
    pub fn with_operators<U: OperatorUser>(tasks: &[Self], user: U) -> U::Output {
        fn all<'a, O>(tasks: &'a [Task], operator: impl Fn(&'a Task) -> Option<O>) -> Vec<O> {
            tasks.iter().map(|task| operator(task).expect("tasks of one layout are of one kind")).collect()
        }
        fn decisions<'a, O>(tasks: &'a [Task], operator: impl Fn(&'a DecisionTask) -> Option<O>) -> Vec<O> {
            all(tasks, |task| if let Task::Decision(task) = task { operator(task) } else { None })
        }
        fn regressions<O>(tasks: &[Task], operator: impl Fn(&RegressionTask) -> O) -> Vec<O> {
            all(tasks, |task| if let Task::Regression(task) = task { Some(operator(task)) } else { None })
        }
        match &tasks[0] {
            Self::Decision(first) if first.epsilon().is_some() => {
                with_pilots(decisions(tasks, DecisionTask::piloted), user)
            }
            Self::Decision(DecisionTask { menu: None, features: None, .. }) => {
                user.take(decisions(tasks, |task| Some(TableTd::new(task))))
            }
            Self::Decision(DecisionTask { menu: None, .. }) => {
                if decisions(tasks, |task| Some(task.lambda)).iter().all(|&lambda| lambda == 0.0) {
                    user.take(decisions(tasks, |task| Some(FeatureTd::<false>::new(task, task.features.as_ref()?))))
                } else {
                    user.take(decisions(tasks, |task| Some(FeatureTd::<true>::new(task, task.features.as_ref()?))))
                }
            }
            Self::Decision(DecisionTask { menu: Some(first), features: None, .. }) => {
                // Agents mostly offer the same actions, and one copy of their menu stays in the cache.
                user.take(decisions(tasks, |task| {
                    task.menu.as_ref().map(|own| TableQ::new(task, if own == first { first } else { own }))
                }))
            }
            Self::Decision(_) => user
                .take(decisions(tasks, |task| Some(FeatureQ::new(task, task.menu.as_ref()?, task.features.as_ref()?)))),
            Self::Regression(RegressionTask { loss: Loss::Softmax { classes }, .. }) => {
                user.take(regressions(tasks, |task| Softmax::new(task, *classes)))
            }
            Self::Regression(_) => user.take(regressions(tasks, SingleOutput::new)),
            Self::Linear(_) => {
                user.take(all(tasks, |task| if let Self::Linear(task) = task { Some(task.operator()) } else { None }))
            }
        }
    }
}

/// Puts local problems into one layout. Agents with the same features come to share them.
pub struct Compiler<'a> {
    layout: &'a Layout,
    scale: &'a [f64],
    index: Option<EntryIndex<'a>>,
    features: Mutex<Vec<(Features, FeatureRows)>>,
}

impl<'a> Compiler<'a> {
    /// `scale` is the routine's. The layout may come from another process, and is checked.
    pub fn new(layout: &'a Layout, scale: &'a [f64]) -> Result<Self, Fault> {
        let vocabulary = if let Layout::Decision(vocabulary) = layout { Some(vocabulary) } else { None };
        ensure_fit(layout.is_sound())?;
        Ok(Self { layout, scale, index: vocabulary.map(Vocabulary::index), features: Mutex::default() })
    }

    /// One agent's task.
    pub fn compile(&self, local: Local) -> Result<Task, Fault> {
        match (local.0, self.layout, &self.index) {
            (Kind::Decision(local), Layout::Decision(vocabulary), Some(index)) => {
                let features =
                    local.features.as_ref().map(|source| self.feature_rows(&local.basis, source, vocabulary));
                DecisionTask::new(*local, vocabulary, index, features.transpose()?).map(Task::Decision)
            }
            (Kind::Data(local), Layout::Regression(design), _) => {
                RegressionTask::new(*local, design, self.scale).map(Task::Regression)
            }
            (Kind::Linear(problem), Layout::Numbered { .. }, _) => {
                LinearTask::new(*problem, self.scale).map(Task::Linear)
            }
            _ => Err(misfit()),
        }
    }

    fn feature_rows(
        &self,
        basis: &Features,
        source: &FeatureSource,
        vocabulary: &Vocabulary,
    ) -> Result<FeatureRows, Fault> {
        let mut built = self.features.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some((_, rows)) = built.iter().find(|(other, _)| other == basis) {
            return Ok(rows.clone());
        }
        let rows = FeatureRows::new(source, vocabulary, self.scale)?;
        built.push((basis.clone(), rows.clone()));
        Ok(rows)
    }
}
