//! Embeds fedsa with an operator of its own: the median of a signal that three sensors each follow through time.
//!
//! Run it with `cargo run --example custom_operator`.

use fedsa::common::{Stream, standard_normal};
use fedsa::spec::Draft;
use fedsa::{Access, Code, Fault, Job, RunOptions, SampleOperator, UserCode, UserSite};

const SPEC: &str = r#"
    rounds = 2000
    local_steps = 20
    step = { alpha = 1.0, decay = 1.0, offset = 20, clock = "k" }
    problem = { kind = "custom", dim = 1 }
    agents = [{ name = "sensor", count = 3 }]
"#;

/// Readings that wander around `level`, each close to the one before.
struct Sensor {
    level: f64,
    deviation: f64,
}

impl SampleOperator for Sensor {
    /// F(θ; X) = 1{X ≤ θ} − ½, whose mean is zero at the median.
    fn sample(&mut self, theta: &[f64], stream: &mut Stream, value: &mut [f64]) -> Result<(), Fault> {
        self.deviation = 0.8 * self.deviation + 0.6 * standard_normal(stream);
        value[0] = f64::from(self.level + self.deviation <= theta[0]) - 0.5;
        Ok(())
    }
}

/// With these two hooks the run is exact, and gives the same bits after any crash.
impl UserCode for Sensor {
    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        Ok(Some(self.deviation.to_le_bytes().into()))
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        self.deviation = f64::from_le_bytes(saved.try_into().map_err(Fault::failed)?);
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let job = Job::new(Draft::parse(SPEC, "median", ".")?.resolve()?, Access::AllFiles)?;
    let sensors = job.agent_names().into_iter().zip([2.0, 3.0, 4.0]);
    let sites = sensors.map(|(name, level)| UserSite::new(name, Code::operator(Sensor { level, deviation: 0.0 })));
    let outcome = fedsa::simulate_with(&job, sites, &RunOptions::default(), None)?;
    println!("{}\nThe pooled median is 3, and the estimate is {:.3}.", outcome.summary, outcome.result.theta[0]);
    Ok(())
}
