//! `result.json`: what a run found, and how to repeat it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The version of `result.json` that this release writes.
pub const RESULT_FORMAT: u32 = 1;

/// How a run ended, or that it has not ended yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It did the rounds that it was given.
    Finished,
    /// It stopped once settled to the tolerance.
    Converged,
    /// The iterates blew up.
    Diverged,
    /// It could not go on: agents were lost or refused.
    Failed,
    /// A signal stopped it.
    Interrupted,
    /// Still going; only a live view has this.
    #[default]
    Running,
}

impl Status {
    /// Every status.
    pub const ALL: [Self; 6] =
        [Self::Finished, Self::Converged, Self::Diverged, Self::Failed, Self::Interrupted, Self::Running];

    /// The word that `result.json` uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Converged => "converged",
            Self::Diverged => "diverged",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
            Self::Running => "running",
        }
    }

    /// Whether the run ended with an answer.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Finished | Self::Converged)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The contents of `result.json`.
///
/// JSON has no NaN or infinity: they are written as `null`, and read back as NaN (`None` in an optional field).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunResult {
    /// [`RESULT_FORMAT`] of the release that wrote it.
    pub format: u32,
    /// How the run ended.
    pub status: Status,
    /// The cause, when the run was not a success.
    pub message: Option<String>,
    /// False if a deadline or state in user code kept the run from being repeatable.
    pub exact: bool,
    /// The spec's name.
    pub name: String,
    /// The hash of the job.
    pub job: String,
    /// The fedsa release that ran it.
    pub version: String,
    /// The kind of problem.
    pub kind: String,
    /// The training method.
    pub method: String,
    /// The sampling seed.
    pub seed: u64,
    /// Rounds done.
    pub rounds: u64,
    /// Steps that an agent takes in a round.
    pub local_steps: u64,
    /// Wall time of the rounds, without start-up.
    pub seconds: f64,
    /// Samples drawn by all agents together.
    pub samples: u64,
    /// Payload sent, both ways.
    pub bytes: u64,
    /// ‖θ − θ*‖ / ‖θ*‖, where θ* is within reach.
    pub relative_error: Option<f64>,
    /// The relative error as judged from the run alone, without θ*.
    pub estimated_error: Option<f64>,
    /// Whether the iterates had stopped moving.
    pub settled: Option<bool>,
    /// A budget that would probably be enough, when this one was not.
    pub suggested_rounds: Option<u64>,
    /// The norm of the agents' exact mean operator at the answer.
    pub residual: Option<f64>,
    /// Reasons to doubt the answer, shown prominently.
    pub warnings: Vec<String>,
    /// Remarks that need no action.
    pub notes: Vec<String>,
    /// A digest of θ's bits.
    pub digest: String,
    /// One entry per agent.
    pub agents: Vec<AgentResult>,
    /// A name for each coordinate.
    pub names: Vec<String>,
    /// The answer.
    #[serde(deserialize_with = "read_vector")]
    pub theta: Vec<f64>,
    /// The exact answer, where it is within reach.
    #[serde(default, deserialize_with = "read_optional_vector")]
    pub theta_star: Option<Vec<f64>>,
    /// `[low, high]` per coordinate, 95%, for the sampling error around θ*.
    #[serde(default, deserialize_with = "read_intervals")]
    pub interval: Option<Vec<[f64; 2]>>,
    /// Coordinates that no agent sampled.
    pub unvisited: Vec<String>,
    /// The resolved spec, as TOML.
    pub settings: String,
    /// The command that repeats the run.
    pub command: String,
}

impl Default for RunResult {
    /// An exact run in the current format that has done nothing yet.
    fn default() -> Self {
        Self {
            format: RESULT_FORMAT,
            status: Status::default(),
            message: None,
            exact: true,
            name: String::new(),
            job: String::new(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            kind: String::new(),
            method: String::new(),
            seed: 0,
            rounds: 0,
            local_steps: 0,
            seconds: 0.0,
            samples: 0,
            bytes: 0,
            relative_error: None,
            estimated_error: None,
            settled: None,
            suggested_rounds: None,
            residual: None,
            warnings: Vec::new(),
            notes: Vec::new(),
            digest: String::new(),
            agents: Vec::new(),
            names: Vec::new(),
            theta: Vec::new(),
            theta_star: None,
            interval: None,
            unvisited: Vec::new(),
            settings: String::new(),
            command: String::new(),
        }
    }
}

/// One agent's part in a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentResult {
    /// The name in the spec.
    pub name: String,
    /// Its share of the average.
    pub weight: f64,
    /// Rounds whose average included its update.
    pub rounds_counted: u64,
    /// ‖Fᵢ(θ) − F(θ)‖ at the answer: how far its mean operator lies from the pooled one. Known only at the end.
    pub drift: Option<f64>,
    /// How long it takes to answer a round.
    pub latency_seconds: Option<f64>,
    /// How the answer does on its own problem: `return`, `optimal_return`, `loss`, `accuracy`, `r2`, `holdout_loss`,
    /// `holdout_accuracy`, `holdout_r2`, `rows`, or any name that user code gives. They are written beside the fields
    /// above, so one that is named like a field is written as `score_NAME`.
    #[serde(flatten, serialize_with = "write_scores", deserialize_with = "read_scores")]
    pub scores: BTreeMap<String, f64>,
}

fn write_scores<S: Serializer>(scores: &BTreeMap<String, f64>, serializer: S) -> Result<S::Ok, S::Error> {
    const FIELDS: [&str; 5] = ["name", "weight", "rounds_counted", "drift", "latency_seconds"];
    serializer.collect_map(scores.iter().map(|(name, score)| {
        // Names that already have the prefix get another, so that no two keys meet.
        let clashes = FIELDS.contains(&name.trim_start_matches("score_"));
        (if clashes { format!("score_{name}") } else { name.clone() }, score)
    }))
}

fn or_nan(value: Option<f64>) -> f64 {
    value.unwrap_or(f64::NAN)
}

fn read_scores<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, f64>, D::Error> {
    let scores = BTreeMap::<String, Option<f64>>::deserialize(input)?;
    Ok(scores.into_iter().map(|(name, score)| (name, or_nan(score))).collect())
}

fn read_vector<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<f64>, D::Error> {
    Ok(read_optional_vector(input)?.unwrap_or_default())
}

fn read_optional_vector<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<f64>>, D::Error> {
    let vector = Option::<Vec<Option<f64>>>::deserialize(input)?;
    Ok(vector.map(|vector| vector.into_iter().map(or_nan).collect()))
}

fn read_intervals<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<[f64; 2]>>, D::Error> {
    let intervals = Option::<Vec<[Option<f64>; 2]>>::deserialize(input)?;
    Ok(intervals.map(|intervals| intervals.into_iter().map(|ends| ends.map(or_nan)).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_trip(result: &RunResult) -> RunResult {
        serde_json::from_str(&serde_json::to_string(result).unwrap()).unwrap()
    }

    fn scored(scores: &[(&str, f64)]) -> Vec<AgentResult> {
        let scores = scores.iter().map(|&(name, score)| (name.to_owned(), score)).collect();
        vec![AgentResult { name: "icy".into(), weight: 1.0, scores, ..Default::default() }]
    }

    #[test]
    fn a_result_round_trips_with_scores_beside_the_name() {
        let result = RunResult {
            status: Status::Converged,
            theta: vec![0.1 + 0.2, -1e-300],
            interval: Some(vec![[0.2, 0.4], [-1.0, 1.0]]),
            agents: scored(&[("return", 2.5)]),
            ..Default::default()
        };
        assert_eq!(round_trip(&result), result);
        let json = serde_json::to_value(&result).unwrap();
        assert_eq!(json["status"], "converged");
        assert_eq!(json["agents"][0]["return"], 2.5);
    }

    #[test]
    fn a_diverged_result_can_be_read_back() {
        let read = round_trip(&RunResult {
            theta: vec![f64::INFINITY, 1.0],
            interval: Some(vec![[f64::NAN, 0.0]]),
            agents: scored(&[("loss", f64::NAN)]),
            ..Default::default()
        });
        assert!(read.theta[0].is_nan() && read.interval.unwrap()[0][0].is_nan());
        assert!(read.agents[0].scores["loss"].is_nan());
    }

    #[test]
    fn a_score_cannot_overwrite_a_field() {
        let agents = scored(&[("weight", 7.0), ("score_weight", 8.0)]);
        let read = round_trip(&RunResult { agents, ..Default::default() });
        assert_eq!(read.agents, scored(&[("score_weight", 7.0), ("score_score_weight", 8.0)]));
    }
}
