//! A problem that many cells share: built once, and dropped after its last cell.

use std::collections::BTreeSet;

use fedsa_analysis::{NoRoot, Root, exact_root};
use fedsa_common::{Digest, Fault, Plan};
use fedsa_problems::table_fault;

use super::Sweep;
use super::grid::{Grid, Setting};
use super::theory::Theorist;
use crate::{Access, Job, Study};

/// A sweep is about errors, so any problem may spend this many multiply-adds on its root: some seconds.
const LEAST_BUDGET: f64 = 5e10;
/// About the multiply-adds that take as long as one local step.
const WORK_PER_STEP: f64 = 50.0;

/// A problem that waits for its turn.
#[derive(Default)]
pub(super) struct Recipe {
    /// The number of each of its settings, with the cost of one cell.
    pub settings: Vec<(usize, f64)>,
    /// The digest of its files when they were checked.
    pub files: Digest,
    pub built: Option<Box<Built>>,
}

pub(super) struct Built {
    pub study: Study,
    pub job_id: String,
    pub files: Digest,
    agents: Vec<String>,
}

/// A problem that cells can run on.
pub(super) struct Solved {
    pub built: Built,
    pub root: Result<Root, NoRoot>,
    pub theorist: Theorist,
}

impl Recipe {
    pub fn add(&mut self, setting: usize, cost: f64) {
        // Most problems of a large sweep have one setting.
        self.settings.reserve_exact(usize::from(self.settings.is_empty()));
        self.settings.push((setting, cost));
    }

    pub fn solve(self, request: &Sweep, grid: &Grid) -> Result<Solved, Fault> {
        let built = match self.built {
            Some(built) => *built,
            None => Built::new(request, grid, grid.settings[self.settings[0].0])?,
        };
        if built.files != self.files {
            return Err(Fault::failed("a table changed during the sweep; put it back to resume, or start a new sweep"));
        }
        // It counts the cells of every shard, so that all shards reach the same verdict.
        let work = self.settings.iter().map(|(_, cost)| cost).sum::<f64>() * grid.seeds.len() as f64 * WORK_PER_STEP;
        let root = exact_root(&built.study.pooled(), Some(work.max(LEAST_BUDGET) as u64));
        Ok(Solved { built, root, theorist: Theorist::default() })
    }
}

impl Built {
    pub fn new(request: &Sweep, grid: &Grid, setting: Setting) -> Result<Self, Fault> {
        let spec = grid.resolve(&request.draft, setting)?;
        let build = || {
            let job = Job::with_tables(spec, Access::AllFiles, &request.tables)?;
            let (study, agents) = (Study::new(&job)?, job.agent_names());
            let shared = job.shared_inputs().values().map(|input| input.digest().map_err(table_fault));
            let digests: BTreeSet<Digest> =
                agents.iter().map(|agent| Ok(job.table_digest(agent))).chain(shared).collect::<Result<_, _>>()?;
            let files = blake3::hash(Vec::from_iter(digests).as_flattened()).into();
            Ok(Self { study, job_id: job.id, files, agents })
        };
        build().map_err(|fault| grid.blame(setting, fault))
    }

    /// The plan of a setting that has this problem, with the spec's seed.
    pub fn plan(&self, request: &Sweep, grid: &Grid, setting: Setting) -> Result<Plan, Fault> {
        let plan =
            self.study.plan(&grid.resolve(&request.draft, setting)?).map_err(|fault| grid.blame(setting, fault))?;
        // The spec's own names are those before `split_by`.
        Ok(Plan { agents: self.agents.clone(), ..plan })
    }
}
