//! `fedsa analyze`.

use super::flags::SpecArgs;
use super::output;
use crate::Access;

/// Show the exact root, the paper's assumptions and bounds, and the bias of a constant step
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecArgs,
    /// Allow so many times the usual work before a quantity is left out as too costly
    #[arg(long, value_name = "TIMES", default_value_t = 1.0, value_parser = effort)]
    effort: f64,
}

fn effort(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|effort| *effort > 0.0).ok_or("it must be a number above 0")
}

impl Args {
    pub fn execute(self) -> anyhow::Result<u8> {
        let analysis = crate::analyze(&self.spec.job("analyze", Access::AllFiles)?, self.effort)?;
        if self.spec.json { output::print_json(&analysis) } else { output::print(&analysis) }.map(|()| 0)
    }
}
