//! The coordinator's side of the problem: briefs out, summaries in.

use std::collections::BTreeMap;

use bytes::Bytes;
use fedsa_common::{Brief, Fault, Plan, Planner};
use fedsa_problems::{Agreement, SharedFiles, Summary, table_fault};

use crate::Job;
use crate::site::{Assignment, from_json, to_json};

/// Plans a job from what its agents say, without opening their tables.
pub struct JobPlanner<'a> {
    job: &'a Job,
    files: BTreeMap<&'a str, Bytes>,
    agreement: Option<Agreement>,
}

impl<'a> JobPlanner<'a> {
    /// Reads the shared files.
    pub fn new(job: &'a Job) -> Result<Self, Fault> {
        let files =
            job.shared_inputs().iter().map(|(name, input)| Ok((name.as_str(), input.to_bytes().map_err(table_fault)?)));
        Ok(Self { job, files: files.collect::<Result<_, Fault>>()?, agreement: None })
    }

    /// What the agents agreed on, once they have.
    pub fn agreement(&self) -> Option<&Agreement> {
        self.agreement.as_ref()
    }
}

impl Planner for JobPlanner<'_> {
    fn brief(&self, agent: usize) -> Brief {
        let settings = &self.job.spec.agents[agent].settings;
        let assignment = Assignment { problem: self.job.spec.problem.clone(), agent: settings.clone() };
        let files = SharedFiles::named_by(settings).map(|name| (name.to_owned(), self.files[name].clone())).collect();
        Brief { settings: to_json(&assignment).expect("settings are plain data"), files }
    }

    fn plan(&mut self, summaries: &[Bytes]) -> Result<(Plan, Bytes), Fault> {
        let spec = &self.job.spec;
        let parse = |(agent, summary): (&fedsa_spec::AgentSpec, &Bytes)| {
            from_json::<Summary>(summary, "its summary").map_err(|fault| fault.at_agent(&agent.name))
        };
        let summaries = spec.agents.iter().zip(summaries).map(parse).collect::<Result<Vec<_>, _>>()?;
        let agreement = self.agreement.insert(Agreement::merge(spec, &summaries)?);
        Ok((agreement.plan(spec, self.job.initial(&agreement.layout)?)?, to_json(&agreement.layout)?))
    }
}
