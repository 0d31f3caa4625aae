//! Before any training: check every setting, and group the settings by the problem that they share.

use std::collections::{HashMap, HashSet};

use fedsa_common::{Fault, Method, Participation};
use fedsa_spec::{Features, Problem, Source, Spec};

use super::Sweep;
use super::grid::{Grid, Setting};
use super::problem::{Built, Recipe};
use crate::job::in_parallel;

/// How many of the problems that were built for checking stay in memory until their turn.
const KEPT: usize = 4;
/// How many settings are resolved at a time.
const BATCH: usize = 256;
/// Stands in for `rounds` when a run goes on until settled, to order the cells.
const USUAL_ROUNDS: u64 = 1000;

pub(super) struct Survey {
    pub grid: Grid,
    /// The one with the longest cell first, so that no long cell starts last.
    pub problems: Vec<Recipe>,
}

/// What is kept of a resolved setting.
struct Sighting {
    setting: Setting,
    method: Method,
    cost: f64,
    whole: blake3::Hash,
    problem: blake3::Hash,
    form: blake3::Hash,
}

/// Problems that differ only in numbers which cannot get one refused. Building one checks them all.
struct Form {
    /// The first setting of each method.
    examples: Vec<(Method, Setting)>,
    problems: Vec<usize>,
}

impl Survey {
    pub fn new(request: &Sweep) -> Result<Self, Fault> {
        let mut grid = Grid::outline(request)?;
        let mut identity = blake3::Hasher::new();
        let (mut problems, mut forms) = (Vec::<Recipe>::new(), Vec::<Form>::new());
        let (mut problem_numbers, mut form_numbers, mut stepless) = (HashMap::new(), HashMap::new(), HashSet::new());
        for start in (0..grid.combinations()).step_by(BATCH) {
            let batch = (start..grid.combinations().min(start + BATCH)).collect();
            for seen in in_parallel(batch, |combination| grid.settle(&request.draft, combination).map(Sighting::new))? {
                // Without [step], combinations that differ only there are one setting.
                if seen.setting.stepless && !stepless.insert(seen.whole) {
                    continue;
                }
                identity.update(seen.whole.as_bytes());
                let form = *form_numbers.entry(seen.form).or_insert_with(|| {
                    forms.push(Form { examples: Vec::new(), problems: Vec::new() });
                    forms.len() - 1
                });
                let form = &mut forms[form];
                if form.examples.iter().all(|example| example.0 != seen.method) {
                    form.examples.push((seen.method, seen.setting));
                }
                let problem = *problem_numbers.entry(seen.problem).or_insert_with(|| {
                    form.problems.push(problems.len());
                    problems.push(Recipe::default());
                    problems.len() - 1
                });
                problems[problem].add(grid.settings.len(), seen.cost);
                grid.settings.push(seen.setting);
            }
        }
        for (number, form) in forms.iter().enumerate() {
            let built = Built::new(request, &grid, form.examples[0].1)?;
            form.examples.iter().try_for_each(|&(_, setting)| built.plan(request, &grid, setting).map(drop))?;
            identity.update(built.job_id.as_bytes());
            form.problems.iter().for_each(|&problem| problems[problem].files = built.files);
            problems[form.problems[0]].built = (number < KEPT).then(|| Box::new(built));
        }
        identity.update(&postcard::to_stdvec(&(&grid.axes, &grid.seeds, grid.alone)).map_err(Fault::failed)?);
        grid.id = identity.finalize().to_hex()[..12].into();
        grid.first_spec = grid.resolve(&request.draft, grid.settings[0])?.to_toml();
        problems.iter_mut().for_each(|problem| problem.settings.sort_by(|a, b| b.1.total_cmp(&a.1)));
        problems.sort_by(|a, b| b.settings[0].1.total_cmp(&a.settings[0].1));
        Ok(Self { grid, problems })
    }
}

impl Sighting {
    fn new((setting, mut spec): (Setting, Spec)) -> Self {
        let hash = |spec: &Spec| blake3::hash(spec.to_toml().as_bytes());
        let (method, cost, whole) = (spec.method, cost(&spec), hash(&spec));
        forget_training(&mut spec);
        let problem = hash(&spec);
        forget_harmless_numbers(&mut spec);
        Self { setting, method, cost, whole, problem, form: hash(&spec) }
    }
}

/// About how many local steps a cell is worth.
fn cost(spec: &Spec) -> f64 {
    let per_step = if spec.method == Method::Newton { 8.0 } else { 1.0 };
    let per_round = spec.participation.asked(spec.agents.len()) as f64 * (f64::from(spec.local_steps) + 4.0);
    spec.rounds.unwrap_or(USUAL_ROUNDS) as f64 * per_round * per_step
}

/// Leaves what a [`Study`](crate::Study) depends on.
fn forget_training(spec: &mut Spec) {
    (spec.seed, spec.local_steps, spec.method) = (0, 1, Method::default());
    (spec.rounds, spec.step, spec.tolerance) = (None, None, None);
    // A job checks the quorum against its agents.
    if spec.participation.quorum == 1 {
        spec.participation = Participation::default();
    }
}

fn forget_harmless_numbers(spec: &mut Spec) {
    match &mut spec.problem {
        Problem::Td { lambda, .. } => *lambda = 0.0,
        Problem::LeastSquares(regression) | Problem::Logistic(regression) => regression.l2 = None,
        _ => {}
    }
    for agent in &mut spec.agents {
        let settings = &mut agent.settings;
        settings.discount = settings.discount.map(f64::floor);
        if let Source::Garnet(garnet) = &mut settings.source {
            (garnet.seed, garnet.heterogeneity, garnet.stay) = (0, 0.0, 0.0);
        }
        if let Features::Random { seed, .. } = &mut settings.features {
            *seed = 0;
        }
    }
    if spec.participation.quorum == 1 {
        spec.agents.dedup_by(|a, b| a.file.is_none() && a.settings == b.settings);
    }
}
