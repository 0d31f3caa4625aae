//! A run in Prometheus's text format.

use crate::{AgentResult, LiveAgent, RunView, Status};

/// The run as Prometheus metrics (text format 0.0.4). A value that is not known has no sample.
///
/// Rounds and samples are gauges: a return to a checkpoint lowers them, which a counter would report as a restart.
pub fn metrics(view: &RunView) -> String {
    let result = view.result;
    let mut out = Gauges::default();
    // Prometheus keeps the label `job` for itself.
    let about = [
        ("name", result.name.as_str()),
        ("job_hash", &result.job),
        ("version", &result.version),
        ("kind", &result.kind),
        ("method", &result.method),
    ];
    out.family("run_info", "The job that is being run.", [(about, 1.0)]);
    let statuses = Status::ALL.map(|status| ([("status", status.as_str())], f64::from(status == result.status)));
    out.family("run_status", "1 for the run's status, 0 for the others.", statuses);
    out.single("run_exact", "1 while the run can be repeated bit for bit.", f64::from(result.exact));
    out.single("warnings", "Warnings about the run.", result.warnings.len() as f64);
    out.single("rounds", "Rounds done.", result.rounds as f64);
    out.single("samples", "Samples drawn by all agents.", result.samples as f64);
    out.single("payload_bytes", "Payload sent, both ways.", result.bytes as f64);
    out.single("elapsed_seconds", "Wall time of the rounds, without start-up.", result.seconds);
    let latest = view.history.last();
    out.single("update_size", "How far the latest round moved the average.", latest.map(|point| point.update_size));
    let error = result.relative_error.or(latest.and_then(|point| point.relative_error));
    out.single("relative_error", "Relative distance from the exact answer.", error);
    out.single("estimated_error", "Relative error as judged from the run alone.", result.estimated_error);
    out.single("residual", "Norm of the agents' mean operator at the answer.", result.residual);

    let mut per_agent = |name, help, value: fn(&AgentResult) -> Option<f64>| {
        out.family(
            name,
            help,
            result.agents.iter().filter_map(|agent| Some(([("agent", &*agent.name)], value(agent)?))),
        );
    };
    per_agent("agent_weight", "The agent's share of the average.", |agent| Some(agent.weight));
    per_agent("agent_rounds_counted", "Rounds that included the agent.", |agent| Some(agent.rounds_counted as f64));
    per_agent("agent_drift", "Distance of the agent's mean operator from the pooled one.", |agent| agent.drift);
    per_agent("agent_latency_seconds", "Time that the agent takes to answer a round.", |agent| agent.latency_seconds);
    let scores = result.agents.iter().flat_map(|agent| {
        agent.scores.iter().map(|(name, &score)| ([("agent", agent.name.as_str()), ("score", name.as_str())], score))
    });
    out.family("agent_score", "How the answer does on the agent's own problem.", scores);

    if let Some(live) = view.live {
        out.family("run_phase", "What the coordinator is doing.", [([("phase", live.phase.as_str())], 1.0)]);
        out.single("rounds_budget", "Rounds to do.", live.budget.map(|budget| budget as f64));
        out.single("rounds_per_second", "The present pace.", live.rounds_per_second);
    }
    if let Some(live) = view.live.filter(|live| !live.agents.is_empty()) {
        out.single("agents_expected", "Agents in the job.", live.agents.len() as f64);
        let connected = live.agents.iter().filter(|agent| agent.connected).count();
        out.single("agents_connected", "Agents whose stream is open.", connected as f64);
        let mut per_agent = |name, help, value: fn(&LiveAgent) -> f64| {
            out.family(name, help, live.agents.iter().map(|agent| ([("agent", &*agent.name)], value(agent))));
        };
        per_agent("agent_connected", "1 while the agent's stream is open.", |agent| agent.connected.into());
        per_agent("agent_holding_up", "1 while the round waits for the agent.", |agent| agent.holding_up.into());
        per_agent("agent_waiting_seconds", "Time spent waiting for the agent.", |agent| agent.waiting_seconds);
    }
    out.text
}

#[derive(Default)]
struct Gauges {
    text: String,
}

impl Gauges {
    fn single(&mut self, name: &str, help: &str, value: impl Into<Option<f64>>) {
        self.family(name, help, value.into().map(|value| ([], value)));
    }

    fn family<'a, const LABELS: usize>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = ([(&'a str, &'a str); LABELS], f64)>,
    ) {
        for (index, (labels, value)) in samples.into_iter().enumerate() {
            if index == 0 {
                self.text += &format!("# HELP fedsa_{name} {help}\n# TYPE fedsa_{name} gauge\n");
            }
            let labels = labels.map(|(label, text)| format!("{label}=\"{}\"", escape(text))).join(",");
            let labels = if LABELS == 0 { labels } else { format!("{{{labels}}}") };
            let value = match value {
                f64::INFINITY => "+Inf".to_owned(),
                f64::NEG_INFINITY => "-Inf".to_owned(),
                _ => format!("{value:?}").trim_end_matches(".0").to_owned(),
            };
            self.text += &format!("fedsa_{name}{labels} {value}\n");
        }
    }
}

fn escape(label: &str) -> String {
    label.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}
