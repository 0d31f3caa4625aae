//! Merging the agents' summaries into the one problem that they solve together.

use fedsa_common::{Family, Fault, Geometry, Plan, Routine, Shape};
use fedsa_spec::{AgentSpec, Problem, Source, Spec, Weights};

use crate::decision::{self, Basis, Vocabulary};
use crate::{Layout, Summary, linear, regression};

/// The numbers that a kind of problem puts into a plan.
#[derive(Clone, Debug)]
pub(crate) struct Terms {
    pub shape: Shape,
    pub scale: Vec<f64>,
    pub ridge: Vec<f64>,
    pub trace_length: f64,
    pub geometry: Geometry,
}

impl Terms {
    pub fn new(family: Family, shape: Shape) -> Self {
        let geometry = Geometry {
            family,
            active: shape.width,
            reachable: Vec::new(),
            discount: None,
            mean_size: 1.0,
            magnitude: f64::INFINITY,
            yardstick: None,
        };
        Self { shape, scale: Vec::new(), ridge: Vec::new(), trace_length: 1.0, geometry }
    }

    /// Sets the largest discount, and how long a trace lasts under it.
    pub fn set_horizon(&mut self, problem: &Problem, agents: &[AgentSpec]) {
        let discount = agents.iter().filter_map(|agent| agent.settings.discount).fold(0.0, f64::max);
        self.geometry.discount = Some(discount);
        if let Problem::Td { lambda, .. } = problem {
            self.trace_length = 1.0 / (1.0 - discount * lambda).max(0.01);
        }
    }
}

/// A column that is always zero may have any scale.
pub(crate) fn or_one(scale: f64) -> f64 {
    if scale == 0.0 { 1.0 } else { scale }
}

/// The pooled problem. It does not depend on the seed, the method or the budget, so many plans can share one.
#[derive(Clone, Debug)]
pub struct Agreement {
    pub layout: Layout,
    /// w_i in name order, summing to 1.
    pub weights: Vec<f64>,
    /// Things that users should know, such as rows that were left out.
    pub notes: Vec<String>,
    terms: Terms,
    sampled: bool,
}

impl Agreement {
    /// Merges one summary for each of the spec's agents. They may come from other processes, and are checked.
    pub fn merge(spec: &Spec, summaries: &[Summary]) -> Result<Self, Fault> {
        let (agents, equal) = (&spec.agents[..], vec![1; spec.agents.len()]);
        let sampled = !agents.iter().any(|agent| matches!(agent.settings.source, Source::Data | Source::Log));
        let weigh = |rows: &[u64]| {
            let rows = if spec.weights == Weights::Rows { rows } else { &equal };
            let total: f64 = rows.iter().map(|&rows| rows as f64).sum();
            rows.iter().map(|&rows| rows as f64 / total).collect::<Vec<_>>()
        };
        let numbered = |terms: Terms| Self {
            layout: Layout::Numbered { dim: terms.shape.dim() },
            weights: weigh(&equal),
            notes: Vec::new(),
            terms,
            sampled,
        };
        let observes_points = summaries.iter().any(|summary| matches!(summary, Summary::Box(_)));
        match &spec.problem {
            Problem::Td { .. } | Problem::QLearning { .. } if observes_points => {
                let cause = "another agent's environment observes a Box, and this agent has discrete states; all \
                             agents share one θ, so give them the same kind";
                let boxes = select_or(agents, summaries, Fault::bad_input(cause), |summary| match summary {
                    Summary::Box(summary) => Some(summary),
                    _ => None,
                })?;
                let (basis, terms) = Basis::agree(&spec.problem, agents, &boxes)?;
                Ok(Self { notes: vec![basis.note()], layout: Layout::Fourier(basis), ..numbered(terms) })
            }
            Problem::Td { .. } | Problem::QLearning { .. } => {
                let control = matches!(spec.problem, Problem::QLearning { .. });
                let summaries = select(agents, summaries, |summary| match summary {
                    Summary::Decision(summary) if summary.is_sound(control) => Some(summary),
                    _ => None,
                })?;
                let vocabulary = Vocabulary::merge(&summaries, control);
                let kept = decision::kept_rows(&summaries, &vocabulary);
                if let Some((agent, _)) = agents.iter().zip(&kept).find(|(_, kept)| **kept == 0) {
                    let cause = "every transition in its log leads to a state in which no agent ever acts; mark the ends of episodes in a `terminal` column";
                    return Err(Fault::bad_input(cause).at_agent(&agent.name));
                }
                let dropped = summaries.iter().zip(&kept).map(|(summary, kept)| summary.rows - kept);
                let notes = dropped_note(agents, dropped, "logged transitions into states in which no agent ever acts");
                let weights = weigh(&kept);
                let terms = decision::agree(&spec.problem, agents, &summaries, &vocabulary, &weights)?;
                Ok(Self { layout: Layout::Decision(vocabulary), weights, notes, terms, sampled })
            }
            Problem::LeastSquares(settings) | Problem::Logistic(settings) => {
                let summaries = select(agents, summaries, |summary| match summary {
                    Summary::Data(summary) if summary.is_sound() => Some(summary),
                    _ => None,
                })?;
                let weights = weigh(&summaries.iter().map(|summary| summary.rows).collect::<Vec<_>>());
                let (design, terms) = regression::agree(settings, spec.problem.family(), agents, &summaries, &weights)?;
                let dropped = summaries.iter().map(|summary| summary.dropped_rows);
                let mut notes = dropped_note(agents, dropped, "rows with an empty cell");
                notes.push(columns_note(summaries[0]));
                Ok(Self { layout: Layout::Regression(design), weights, notes, terms, sampled })
            }
            Problem::Linear { .. } => {
                let chains = select(agents, agents, |agent| match &agent.settings.source {
                    Source::Linear(chain) => Some(chain),
                    _ => None,
                })?;
                Ok(numbered(linear::terms(&chains, &weigh(&equal))))
            }
            Problem::Custom { dim } => {
                let cause = "weights by `rows` need its code to tell how many it has; give it `rows` above 0";
                let rows = select_or(agents, summaries, Fault::bad_input(cause), |summary| match summary {
                    _ if spec.weights == Weights::Equal => Some(1),
                    Summary::Custom { rows } => rows.filter(|&rows| rows > 0),
                    _ => None,
                })?;
                Ok(Self { weights: weigh(&rows), ..numbered(Terms::new(Family::Custom, Shape::dense(*dim))) })
            }
        }
    }

    /// Whether samples are drawn afresh. Recorded ones are reused, so an interval would be misread as a standard error.
    pub fn is_sampled(&self) -> bool {
        self.sampled
    }

    /// G_j for each column; empty for a table or a custom operator.
    pub fn scale(&self) -> &[f64] {
        &self.terms.scale
    }

    /// The kind and size of the problem.
    pub fn geometry(&self) -> &Geometry {
        &self.terms.geometry
    }

    /// The plan for `spec`'s method and budget. `initial` is in training coordinates, or empty for zeros.
    pub fn plan(&self, spec: &Spec, initial: Vec<f64>) -> Result<Plan, Fault> {
        let Terms { shape, scale, ridge, trace_length, geometry } = self.terms.clone();
        let Spec { seed, local_steps, method, step, rounds, tolerance, participation, .. } = *spec;
        let routine = Routine { seed, local_steps, method, step, shape, scale, ridge, trace_length };
        routine.check()?;
        let (agents, weights) = (spec.agents.iter().map(|agent| agent.name.clone()).collect(), self.weights.clone());
        Ok(Plan { routine, geometry, agents, weights, initial, rounds, tolerance, participation })
    }
}

fn select<'a, T, U>(agents: &[AgentSpec], items: &'a [T], pick: impl Fn(&'a T) -> Option<U>) -> Result<Vec<U>, Fault> {
    select_or(agents, items, Fault::failed("its summary does not fit the problem"), pick)
}

/// What `pick` finds in each agent's item, or `unfit` for the first in which it finds nothing.
fn select_or<'a, T, U>(
    agents: &[AgentSpec],
    items: &'a [T],
    unfit: Fault,
    pick: impl Fn(&'a T) -> Option<U>,
) -> Result<Vec<U>, Fault> {
    agents
        .iter()
        .zip(items)
        .map(|(agent, item)| pick(item).ok_or_else(|| unfit.clone().at_agent(&agent.name)))
        .collect()
}

fn listed(mut items: Vec<String>, most: usize) -> String {
    if items.len() > most {
        let more = items.len() - most;
        items.truncate(most);
        items.push(format!("and {more} more"));
    }
    items.join(", ")
}

fn dropped_note(agents: &[AgentSpec], counts: impl Iterator<Item = u64>, what: &str) -> Vec<String> {
    let sites = agents.iter().zip(counts).filter(|(_, count)| *count > 0);
    let sites: Vec<String> = sites.map(|(agent, count)| format!("{count} at {}", agent.name)).collect();
    if sites.is_empty() { Vec::new() } else { vec![format!("Left out {what}: {}.", listed(sites, 10))] }
}

fn columns_note(summary: &regression::DataSummary) -> String {
    let names = summary.columns.iter().map(|column| column.name.clone()).collect();
    format!("Columns used ({}): {}.", summary.columns.len(), listed(names, 30))
}
