//! An analysis on one screen.

use std::fmt::{Display, Formatter, Result};

use fedsa_report::Cell;
use fedsa_report::format::{count, counted, number, significant};
use fedsa_report::text::{clip, paragraph, table};

use super::{AgentAnalysis, Analysis, Bound, BoundVerdict, BoundsAnalysis};

const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 14;
const NAME_WIDTH: usize = 24;
/// The most rows of a table.
const ROWS: usize = 6;

impl Display for Analysis {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let (agents, coordinates) =
            (counted(self.agents.len() as u64, "agent"), counted(self.names.len() as u64, "coordinate"));
        let unvisited = if self.unvisited.is_empty() {
            String::new()
        } else {
            format!(" ({} unvisited)", count(self.unvisited.len() as u64))
        };
        let (name, steps) = (clip(&self.name, NAME_WIDTH), count(self.local_steps.into()));
        writeln!(out, "{name}: {agents}, {coordinates}{unvisited}, H = {steps}\n")?;
        writeln!(out, "{}\n{}", self.root_table(), self.agent_table())?;
        for (label, text) in self.findings() {
            paragraph(&format!("{label:LABEL_WIDTH$}"), &text, WIDTH, 3)
                .iter()
                .try_for_each(|line| writeln!(out, "{line}"))?;
        }
        Ok(())
    }
}

/// A table of the first rows, and a line on the rest.
fn head(headers: &[&str], rows: impl Iterator<Item = Vec<Cell>>, total: usize, noun: &str) -> String {
    let shown = table(headers, &rows.take(ROWS).collect::<Vec<_>>());
    if total <= ROWS {
        shown
    } else {
        format!("{shown}… {} with --json\n", counted((total - ROWS) as u64, &format!("more {noun}")))
    }
}

impl Analysis {
    fn reason(&self, field: &str) -> &str {
        self.missing.get(field).map_or("", String::as_str)
    }

    fn root_table(&self) -> String {
        let Some(root) = &self.theta_star else {
            return paragraph("θ*: ", self.reason("theta_star"), WIDTH, 3).join("\n") + "\n";
        };
        let columns: Vec<&Vec<f64>> = [root].into_iter().chain(&self.local_sa_limit).collect();
        // What is zero but for rounding would put its whole column into exponents.
        let rounding = 1e-13 * root.iter().fold(0.0, |most, value| value.abs().max(most));
        let mut unvisited = self.unvisited.iter().peekable();
        let rows = (0..root.len()).filter(|&j| unvisited.next_if_eq(&&self.names[j]).is_none()).map(|j| {
            let values =
                columns.iter().map(|column| Cell::from(if column[j].abs() < rounding { 0.0 } else { column[j] }));
            [clip(&self.names[j], NAME_WIDTH).into()].into_iter().chain(values).collect()
        });
        let headers = ["coordinate", "θ*", "Algorithm 1 settles at"];
        head(&headers[..=columns.len()], rows, root.len() - self.unvisited.len(), "coordinate")
    }

    fn agent_table(&self) -> String {
        let has_returns = self.agents.iter().any(|agent| agent.greedy_return.or(agent.optimal_return).is_some());
        let mixing = format!("τ({})", significant(self.mixing_accuracy, 2));
        let headers = ["agent", "weight", "own root off by", "μ_i", &mixing, "return", "optimum"];
        let columns = if has_returns { headers.len() } else { headers.len() - 2 };
        // Of many agents, those furthest from the others matter most.
        let mut agents: Vec<&AgentAnalysis> = self.agents.iter().collect();
        if agents.len() > ROWS {
            agents.sort_by(|a, b| b.distance.unwrap_or(0.0).total_cmp(&a.distance.unwrap_or(0.0)));
        }
        let rows = agents.iter().map(|agent| {
            let or_dash = |value: Option<f64>| value.map_or("-".into(), Cell::from);
            let mixing = agent
                .mixing_time
                .map_or(if agent.sampling == "ergodic" { "-" } else { agent.sampling }.into(), |steps| {
                    Cell::from(steps as f64)
                });
            let (name, distance) =
                (clip(&agent.name, NAME_WIDTH).into(), agent.relative_distance.map(without_rounding));
            let numbers = [Some(agent.weight), distance, agent.mu].map(or_dash);
            let returns = [agent.greedy_return, agent.optimal_return].map(or_dash);
            [name].into_iter().chain(numbers).chain([mixing]).chain(returns).take(columns).collect()
        });
        head(&headers[..columns], rows, agents.len(), "agent")
    }

    /// Labelled sentences.
    fn findings(&self) -> Vec<(String, String)> {
        let mut lines = vec![("Constants".into(), self.constants())];
        for (assumption, number) in self.assumptions.iter().zip(1..) {
            let verdict = assumption.holds.map_or("unknown", |holds| if holds { "holds" } else { "fails" });
            lines.push((
                format!("Assumption {number}"),
                format!("({}) {verdict}: {}", assumption.name, assumption.detail),
            ));
        }
        match self.bounds.as_ref().zip(self.largest_step) {
            Some((bounds, largest)) => {
                let own = self.step.map(|step| format!("; the spec's is {}", short(step))).unwrap_or_default();
                lines.push(("Step (10)".into(), format!("allows α ≤ {}{own}", short(largest))));
                lines.push(("Bound (18)".into(), self.constant_bound(bounds)));
                lines.push(("Bound (31)".into(), self.decaying_bound(bounds)));
            }
            None => {
                lines.push(("Bounds".into(), format!("(10), (18) and (31) are not given: {}", self.reason("bounds"))))
            }
        }
        lines.push(("Bias".into(), self.bias()));
        lines.extend(self.left_out().map(|text| ("Left out".into(), text)));
        lines.extend(self.notes.iter().map(|note| ("Note".into(), note.clone())));
        lines
    }

    fn constants(&self) -> String {
        let values = [
            ("μ", self.mu),
            ("L", self.lipschitz),
            ("B", self.noise_bound),
            ("τ", self.mixing_time.map(|steps| steps as f64)),
        ];
        let is_estimate = self.agents.iter().any(|agent| agent.mixing_time_is_estimate);
        let written = values.map(|(symbol, value)| match (symbol, value) {
            (_, None) => format!("no {symbol}"),
            ("μ", Some(value)) if !self.linear => format!("μ = {} at θ*", number(value)),
            ("τ", Some(value)) if is_estimate => format!("τ ≈ {}", number(value)),
            (_, Some(value)) => format!("{symbol} = {}", number(value)),
        });
        written.join(", ")
    }

    fn constant_bound(&self, bounds: &BoundsAnalysis) -> String {
        let when = self.rounds.map_or("in the limit".into(), |rounds| format!("after {}", counted(rounds, "round")));
        let setting = format!("{when} at α = {}", short(bounds.constant_step.step));
        sentence(&bounds.constant_step, bounds, &setting)
            .unwrap_or_else(|| "does not apply, as the step is larger than (10) allows".into())
    }

    fn decaying_bound(&self, bounds: &BoundsAnalysis) -> String {
        let (steps, first) =
            (format!("steps of {}/(k+1)", short(bounds.decaying_step.step)), short(bounds.first_round));
        let when =
            self.rounds.map_or(format!("at round {first}"), |rounds| format!("after {}", counted(rounds, "round")));
        sentence(&bounds.decaying_step, bounds, &format!("{when} with {steps}"))
            .unwrap_or_else(|| format!("does not apply before round {first}, with {steps}"))
    }

    fn bias(&self) -> String {
        let (step, order) = (short(self.bias_step), if self.linear { "" } else { ", to first order" });
        match self.bias.map(without_rounding) {
            Some(0.0) => format!("none, under Algorithm 1 at a constant α = {step}"),
            Some(bias) => {
                format!("Algorithm 1 at a constant α = {step} leaves a relative error of {}{order}", short(bias))
            }
            None => format!("not given at a constant α = {step}: {}", self.reason("bias")),
        }
    }

    /// Why the table of agents has gaps, and how to fill those that are only a matter of work.
    fn left_out(&self) -> Option<String> {
        let gaps = [("theta_star", "own root"), ("mu", "μ_i"), ("mixing_time", "τ")].into_iter().filter_map(
            |(field, label)| {
                let mut lacking = self.agents.iter().filter(|agent| match field {
                    "theta_star" => agent.distance.is_none(),
                    "mu" => self.theta_star.is_some(),
                    _ => agent.sampling == "ergodic",
                });
                let (agent, why) = lacking.find_map(|agent| Some((agent, agent.missing.get(field)?)))?;
                Some(format!("{label} of {}: {why}", clip(&agent.name, NAME_WIDTH)))
            },
        );
        let mut gaps: Vec<String> = gaps.collect();
        let too_costly = super::Missing::TooCostly.to_string();
        let mut reasons = self.agents.iter().flat_map(|agent| agent.missing.values()).chain(self.missing.values());
        if reasons.any(|why| *why == too_costly) {
            gaps.push("--effort 10 allows ten times the work".into());
        }
        (!gaps.is_empty()).then(|| gaps.join("; "))
    }
}

/// What a bound says, if it applies.
fn sentence(bound: &Bound, bounds: &BoundsAnalysis, setting: &str) -> Option<String> {
    let (value, initial) = (short(bound.value?), short(bounds.initial_error));
    let verdict = if bound.verdict == BoundVerdict::Vacuous { "vacuous: " } else { "" };
    Some(format!("{verdict}E‖θ̄ − θ*‖² ≤ {value} {setting}; it starts at {initial}"))
}

fn short(value: f64) -> String {
    significant(value, 3)
}

fn without_rounding(relative: f64) -> f64 {
    if relative < 1e-11 { 0.0 } else { relative }
}
