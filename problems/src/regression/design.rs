//! The columns, scaling and classes that all sites agree on, and the way back to the columns' own units.

use fedsa_common::{Family, Fault, Shape};
use fedsa_spec::{AgentSpec, Regression};
use fedsa_tables::Labels;
use serde::{Deserialize, Serialize};

use super::{DataSummary, Moments, Spread};
use crate::agreement::Terms;
use crate::columns::match_columns;
use crate::refusal::misfit;

/// One column of the standardised design: a numeric column, or whether a categorical one has one value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Predictor {
    pub column: String,
    pub category: Option<String>,
    /// Pooled over all training rows.
    pub mean: f64,
    /// The pooled population deviation; 0 for a constant column, whose coefficient is 0.
    pub deviation: f64,
}

impl Predictor {
    /// `COLUMN` or `COLUMN=CATEGORY`.
    pub fn name(&self) -> String {
        self.category.as_ref().map_or_else(|| self.column.clone(), |category| format!("{}={category}", self.column))
    }

    pub(super) fn inverse_deviation(&self) -> f64 {
        if self.deviation > 0.0 { 1.0 / self.deviation } else { 0.0 }
    }
}

/// What each coordinate of a regression means. Each output has a weight per predictor, and then an intercept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Design {
    pub target: String,
    pub predictors: Vec<Predictor>,
    /// Empty for least squares. Of two, the later is the positive one.
    pub classes: Labels,
    pub l2: f64,
}

impl Design {
    /// One row of θ, or one per class past two.
    pub fn shape(&self) -> Shape {
        let outputs = if self.classes.len() > 2 { self.classes.len() } else { 1 };
        Shape { outputs, width: self.predictors.len() + 1, tabular: false }
    }

    /// κ, the loss's largest curvature.
    pub fn curvature(&self) -> f64 {
        if self.classes.is_empty() { 1.0 } else { 0.25 }
    }

    /// The names within one output.
    pub fn terms(&self) -> Vec<String> {
        let names: Vec<String> = self.predictors.iter().map(Predictor::name).collect();
        let intercept = if names.iter().any(|name| name == "intercept") { "(intercept)" } else { "intercept" };
        names.into_iter().chain([intercept.into()]).collect()
    }

    /// From standardised coordinates to the columns' own units; a linear map. Softmax rows come to sum to zero.
    pub(crate) fn to_output(&self, theta: &[f64]) -> Vec<f64> {
        let (Shape { outputs, width, .. }, mut output) = (self.shape(), theta.to_vec());
        for j in (0..width).filter(|_| outputs > 1) {
            let mean = theta.iter().skip(j).step_by(width).sum::<f64>() / outputs as f64;
            output.iter_mut().skip(j).step_by(width).for_each(|value| *value -= mean);
        }
        for row in output.chunks_exact_mut(width) {
            for (j, predictor) in self.predictors.iter().enumerate() {
                // Adding zero turns a constant column's −0 into 0.
                row[j] = row[j] * predictor.inverse_deviation() + 0.0;
                row[width - 1] -= row[j] * predictor.mean;
            }
        }
        output
    }

    /// The standardised θ that makes the same predictions.
    pub(crate) fn to_training(&self, output: &[f64]) -> Vec<f64> {
        let (width, mut theta) = (self.shape().width, output.to_vec());
        for row in theta.chunks_exact_mut(width) {
            for (j, predictor) in self.predictors.iter().enumerate() {
                row[width - 1] += row[j] * predictor.mean;
                row[j] *= predictor.deviation;
            }
        }
        theta
    }
}

/// A predictor's moments at each site.
struct Pooling {
    column: String,
    category: Option<String>,
    sites: Vec<Moments>,
}

fn pool(sites: &[Moments]) -> Moments {
    sites.iter().copied().fold(Moments::default(), Moments::pool)
}

fn as_numbers(spreads: &[&Spread]) -> Option<Vec<Moments>> {
    spreads.iter().map(|spread| if let Spread::Numbers(moments) = spread { Some(*moments) } else { None }).collect()
}

/// Each value that any site has, with the moments of its indicator at each site.
fn as_indicators(spreads: &[&Spread]) -> Result<(Labels, Vec<Vec<Moments>>), Fault> {
    let sites = spreads.iter().map(|spread| match spread {
        Spread::Labels { values, counts } => {
            Ok((values, counts, counts.iter().map(|&count| count as f64).sum::<f64>()))
        }
        Spread::Numbers(_) => Err(misfit()),
    });
    let sites = sites.collect::<Result<Vec<_>, _>>()?;
    let all = Labels::union(&sites.iter().map(|site| site.0).collect::<Vec<_>>());
    let indicator = |label: &str| {
        let at_site = |&(values, counts, total): &(&Labels, &Vec<u64>, f64)| {
            Moments::of_indicator(values.find(label).map_or(0.0, |code| counts[code as usize] as f64), total)
        };
        sites.iter().map(at_site).collect()
    };
    let indicators = all.iter().map(indicator).collect();
    Ok((all, indicators))
}

/// The predictors, in the first agent's column order.
fn poolings(agents: &[AgentSpec], summaries: &[&DataSummary]) -> Result<Vec<Pooling>, Fault> {
    let names = |summary: &DataSummary| summary.columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>();
    let (wanted, mut positions) = (names(summaries[0]), Vec::new());
    for (agent, summary) in agents.iter().zip(summaries) {
        positions.push(match_columns(&wanted, &names(summary)).map_err(|name| {
            let (first, other) = (&agents[0].name, &agent.name);
            let (lacks, has) = if wanted.contains(&name) { (other, first) } else { (first, other) };
            Fault::bad_input(format!(
                "agent {lacks} lacks the column {name:?}, which agent {has} has; add it there, match the headers with \
                 `rename`, or leave it out with `ignore`"
            ))
        })?);
    }
    let mut poolings = Vec::new();
    for (j, column) in wanted.into_iter().enumerate() {
        let spreads: Vec<&Spread> =
            summaries.iter().zip(&positions).map(|(site, own)| &site.columns[own[j]].spread).collect();
        if let Some(sites) = as_numbers(&spreads) {
            poolings.push(Pooling { column, category: None, sites });
        } else {
            let (categories, indicators) = as_indicators(&spreads)?;
            let pooling = |(category, sites): (&str, _)| Pooling {
                column: column.clone(),
                category: Some(category.into()),
                sites,
            };
            poolings.extend(categories.iter().zip(indicators).map(pooling));
        }
    }
    Ok(poolings)
}

/// The design, shape and scales of a regression.
pub(crate) fn agree(
    regression: &Regression,
    family: Family,
    agents: &[AgentSpec],
    summaries: &[&DataSummary],
    weights: &[f64],
) -> Result<(Design, Terms), Fault> {
    let rows: f64 = summaries.iter().map(|summary| summary.rows as f64).sum();
    let targets: Vec<&Spread> = summaries.iter().map(|summary| &summary.target.spread).collect();
    let classes = if family == Family::Logistic { as_indicators(&targets)?.0 } else { Labels::default() };
    if family == Family::Logistic && classes.len() < 2 {
        let sites = if let [only] = agents {
            format!("agent {}", only.name)
        } else {
            format!("agent {} and every other", agents[0].name)
        };
        return Err(Fault::bad_input(format!(
            "the target {:?} has a single class at {sites}, so there is nothing to tell apart; check `target`, or add \
             rows of another class",
            regression.target
        )));
    }
    // The mean over sites of a standardised row's squared length, the intercept's 1 included.
    let mut mean_square = 1.0;
    let predictor = |Pooling { column, category, sites }: Pooling| {
        let pooled = pool(&sites);
        // Empty cells stand at the mean, so they count as rows without deviating.
        let predictor = Predictor { column, category, mean: pooled.mean, deviation: (pooled.squares / rows).sqrt() };
        for ((site, summary), weight) in sites.iter().zip(summaries).zip(weights) {
            let inverse = predictor.inverse_deviation();
            mean_square += weight * site.squares_about(pooled.mean) / summary.rows as f64 * inverse * inverse;
        }
        predictor
    };
    let predictors = poolings(agents, summaries)?.into_iter().map(predictor).collect();
    let design =
        Design { target: regression.target.clone(), predictors, classes, l2: regression.l2.unwrap_or(1.0 / rows) };

    let (curvature, columns) = (design.curvature(), design.predictors.len());
    let mut terms = Terms::new(family, design.shape());
    // One scale for all columns keeps training in the span of the rows, and so at the shortest of several roots.
    let per_column = |weight: f64, intercept: f64| std::iter::repeat_n(weight, columns).chain([intercept]).collect();
    terms.scale = per_column(curvature + design.l2, curvature);
    terms.ridge = if design.l2 > 0.0 { per_column(design.l2, 0.0) } else { Vec::new() };
    terms.geometry.mean_size = 1.0 + (mean_square - 1.0) * curvature / (curvature + design.l2);
    terms.geometry.magnitude = 1.0;
    if family == Family::LeastSquares {
        let target = pool(&as_numbers(&targets).ok_or_else(misfit)?);
        terms.geometry.magnitude = (target.squares_about(0.0) / rows).sqrt();
        terms.geometry.yardstick = Some((target.squares / rows).sqrt()).filter(|&deviation| deviation > 0.0);
    }
    Ok((design, terms))
}
