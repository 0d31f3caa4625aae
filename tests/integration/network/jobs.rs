//! Small jobs of three agents, `site-0` to `site-2`, for the virtual world.

use std::collections::BTreeMap;
use std::time::Duration;

use fedsa::network::Patience;
use fedsa::spec::Draft;
use fedsa::tables::Input;
use fedsa::{Access, Job, JobPlanner, Sharing, TableSite};
use fedsa_common::{below, keyed_stream, standard_normal};
use fedsa_coordinator::session::{OnFault, Settings};

use super::world::Cast;

pub const TD_WITH_FEATURES: &str = r#"
    [problem]
    kind = "td"
    discount = 0.9
    lambda = 0.7
    features = { random = 4, seed = 0 }

    [[agents]]
    name = "site"
    count = 3
    garnet = { states = 12, actions = 2, branching = 3, heterogeneity = 0.5 }
"#;

pub const TABULAR_TD: &str = r#"
    [problem]
    kind = "td"
    discount = 0.9
    lambda = 0.3

    [[agents]]
    name = "site"
    count = 3
    garnet = { states = 50, actions = 2, branching = 3, heterogeneity = 0.5 }
"#;

pub const TABULAR_Q: &str = r#"
    [problem]
    kind = "q-learning"
    discount = 0.8

    [[agents]]
    name = "site"
    count = 3
    garnet = { states = 15, actions = 3, branching = 3, heterogeneity = 0.5 }
"#;

pub const REGRESSION: &str = r#"
    [problem]
    kind = "least-squares"
    target = "y"

    [[agents]]
    name = "site"
    data = "rows.csv"
    split_by = "site"
"#;

pub const TD_ON_LOGS: &str = r#"
    [problem]
    kind = "td"
    discount = 0.9
    lambda = 0.8

    [[agents]]
    name = "site"
    log = "log.csv"
    split_by = "site"
"#;

/// The files that these jobs name.
pub fn tables() -> [(&'static str, String); 2] {
    let stream = &mut keyed_stream(0, &[]);
    let (mut rows, mut log, mut state) =
        ("site,a,b,y\n".to_owned(), "site,state,action,reward,next_state,terminal\n".to_owned(), 0);
    for row in 0..120 {
        let [a, b, noise] = [(); 3].map(|()| standard_normal(stream));
        let (site, next) = (row / 40, below(stream, 5));
        rows += &format!("{site},{a},{b},{}\n", a - 2.0 * b + noise);
        log += &format!("{site},{state},0,{noise},{next},{}\n", u8::from(row % 11 == 0));
        state = next;
    }
    [("rows.csv", rows), ("log.csv", log)]
}

pub fn job(spec: &str) -> Job {
    let input = |(name, text): (&str, String)| (name.to_owned(), Input::bytes(name.into(), text.into()));
    let spec = Draft::parse(spec, "test", ".").unwrap().resolve().unwrap();
    Job::with_tables(spec, Access::AllFiles, &BTreeMap::from(tables().map(input))).unwrap()
}

pub fn cast(spec: &str) -> Cast {
    let job: &'static Job = Box::leak(Box::new(job(spec)));
    let site = |agent: usize| -> Box<dyn fedsa_common::Site> {
        let name = &job.spec.agents[agent].name;
        Box::new(TableSite::new(name.clone(), job.table_source(name).cloned(), Sharing::Everything))
    };
    let settings = Settings {
        job: job.id.clone(),
        agents: job.agent_names(),
        patience: Patience::default(),
        checkpoint_every: Duration::from_secs(1),
        on_fault: OnFault::Wait,
    };
    Cast { settings, planner: Box::new(|| Box::new(JobPlanner::new(job).unwrap())), site: Box::new(site) }
}
