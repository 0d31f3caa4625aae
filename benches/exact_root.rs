//! Times the exact root of a spec by itself, without reading the tables or the rest of `analyze`.
//!
//!     exact_root SPEC

use std::time::Instant;

use fedsa::spec::Draft;
use fedsa::{Access, Job, Study};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let path = std::env::args().nth(1).ok_or_else(|| anyhow::anyhow!("give a spec"))?;
    let study = Study::new(&Job::new(Draft::load(path.as_ref())?.resolve()?, Access::AllFiles)?)?;
    let start = Instant::now();
    let root = fedsa::analysis::exact_root(&study.pooled(), None)?;
    let seconds = start.elapsed().as_secs_f64();
    println!("{}", serde_json::json!({ "seconds": seconds, "sum": root.theta.iter().sum::<f64>() }));
    Ok(())
}
