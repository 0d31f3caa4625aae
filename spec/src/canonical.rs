//! A resolved spec as TOML, in the one form that a job's hash is taken from.

use std::collections::HashMap;
use std::fmt::{Display, Write};

use fedsa_common::Family;

use crate::choice::Choice;
use crate::{AgentSpec, Features, Garnet, Initial, Problem, Source, Spec, Start, check_agent_name};

impl Spec {
    /// The spec in canonical form, which parses back to an equal `Spec` given the same name and folder.
    ///
    /// Defaults are filled in, and comments, key order and the spelling of numbers leave no trace. Since jobs are
    /// named by its hash, a change to this form orphans every unfinished run.
    pub fn to_toml(&self) -> String {
        let mut out = Writer::default();
        out.key("seed", self.seed);
        out.optional("rounds", self.rounds);
        out.key("local_steps", self.local_steps);
        out.choice("method", self.method);
        match &self.initial {
            Initial::Zeros => {}
            Initial::Values(values) => out.key("initial", format_args!("{values:?}")),
            Initial::Run(folder) => out.key("initial", string(folder)),
        }
        out.optional("tolerance", self.tolerance.map(real));
        out.choice("weights", self.weights);
        if let Some(step) = &self.step {
            out.heading("[step]");
            out.key("alpha", real(step.alpha));
            out.key("decay", real(step.decay));
            out.key("offset", real(step.offset));
            out.choice("clock", step.clock);
        }
        out.heading("[participation]");
        out.key("fraction", real(self.participation.fraction));
        if let Some(deadline) = self.participation.deadline {
            out.key("deadline", string(&humantime::format_duration(deadline).to_string()));
            out.key("quorum", self.participation.quorum);
        }
        out.problem(&self.problem);
        for (name, count, agent) in entries(&self.agents) {
            out.heading("[[agents]]");
            out.key("name", string(name));
            out.optional("count", count);
            out.agent(agent, self.problem.family());
        }
        out.0
    }
}

/// Folds each run of like agents `NAME-0`, `NAME-1`, … into one entry with a count.
fn entries(agents: &[AgentSpec]) -> Vec<(&str, Option<usize>, &AgentSpec)> {
    let mut unwritten: HashMap<&str, &AgentSpec> = agents.iter().map(|agent| (agent.name.as_str(), agent)).collect();
    let mut entries = Vec::new();
    // `NAME-0` sorts before the rest of its run.
    for agent in agents {
        if unwritten.remove(agent.name.as_str()).is_none() {
            continue;
        }
        let Some(stem) = agent.name.strip_suffix("-0").filter(|stem| check_agent_name(stem, &agent.place).is_ok())
        else {
            entries.push((agent.name.as_str(), None, agent));
            continue;
        };
        let mut count = 1;
        while let Some(&next) = unwritten.get(format!("{stem}-{count}").as_str()).filter(|next| next.is_like(agent)) {
            unwritten.remove(next.name.as_str());
            count += 1;
        }
        entries.push(if count == 1 { (agent.name.as_str(), None, agent) } else { (stem, Some(count), agent) });
    }
    entries
}

#[derive(Default)]
struct Writer(String);

impl Writer {
    fn heading(&mut self, heading: &str) {
        self.0.extend(["\n", heading, "\n"]);
    }

    fn key(&mut self, key: &str, value: impl Display) {
        writeln!(self.0, "{key} = {value}").expect("a String takes any text");
    }

    fn optional(&mut self, key: &str, value: Option<impl Display>) {
        if let Some(value) = value {
            self.key(key, value);
        }
    }

    fn choice(&mut self, key: &str, choice: impl Choice) {
        self.key(key, string(choice.word()));
    }

    fn problem(&mut self, problem: &Problem) {
        self.heading("[problem]");
        self.choice("kind", problem.family());
        match problem {
            Problem::Td { lambda, sampling } => {
                self.key("lambda", real(*lambda));
                self.choice("sampling", *sampling);
            }
            Problem::QLearning { sampling, epsilon } => {
                self.optional("epsilon", epsilon.map(real));
                self.choice("sampling", *sampling);
            }
            Problem::LeastSquares(regression) | Problem::Logistic(regression) => {
                self.key("target", string(&regression.target));
                self.optional("l2", regression.l2.map(real));
                match &regression.columns {
                    Some(columns) => self.key("columns", strings(columns)),
                    None => self.key("ignore", strings(&regression.ignore)),
                }
                self.key("categorical", strings(&regression.categorical));
                self.choice("missing", regression.missing);
                self.key("holdout", real(regression.holdout));
            }
            Problem::Linear { sampling } => self.choice("sampling", *sampling),
            Problem::Custom { dim } => self.key("dim", dim),
        }
    }

    fn agent(&mut self, agent: &AgentSpec, kind: Family) {
        let settings = &agent.settings;
        self.optional(settings.source.key(), agent.file.as_deref().map(string));
        self.source(&settings.source);
        self.optional("split_by", agent.split_by.as_deref().map(string));
        if !settings.rename.is_empty() {
            let pairs = settings.rename.iter().map(|(header, name)| format!("{} = {}", string(header), string(name)));
            self.key("rename", format_args!("{{ {} }}", pairs.collect::<Vec<_>>().join(", ")));
        }
        self.optional("discount", settings.discount.map(real));
        self.optional("policy", settings.policy.as_deref().map(string));
        match &settings.features {
            Features::Tabular => {}
            Features::File(path) => self.key("features", string(path)),
            Features::Random { count, seed } => {
                self.key("features", format_args!("{{ random = {count}, seed = {seed} }}"))
            }
            Features::Fourier { order } => self.key("features", format_args!("{{ fourier = {order} }}")),
        }
        match &settings.start {
            Start::Uniform => {}
            Start::States(states) => self.key("start", strings(states)),
            Start::File(path) => self.key("start", string(path)),
        }
        if matches!(kind, Family::LeastSquares | Family::Logistic) {
            self.choice("order", settings.order);
        }
    }

    fn source(&mut self, source: &Source) {
        match source {
            Source::Garnet(Garnet { states, actions, branching, heterogeneity, seed, stay }) => self.key(
                "garnet",
                format_args!(
                    "{{ states = {states}, actions = {actions}, branching = {branching}, \
                     heterogeneity = {heterogeneity:?}, seed = {seed}, stay = {stay:?} }}"
                ),
            ),
            Source::Linear(chain) => {
                self.key("transition", format_args!("{:?}", chain.transition));
                self.key("start", format_args!("{:?}", chain.start));
                self.key("a", format_args!("{:?}", chain.a));
                self.key("b", format_args!("{:?}", chain.b));
            }
            Source::Env => self.key("env", string("live")),
            Source::Mdp | Source::Log | Source::Data | Source::Custom => {}
        }
    }
}

/// The shortest digits that read back to the same bits.
fn real(x: f64) -> String {
    format!("{x:?}")
}

/// JSON's escapes are TOML's too, but for DEL. A TOML writer would pick among four styles, and may change its mind.
fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}

fn strings(texts: &[String]) -> String {
    format!("[{}]", texts.iter().map(|text| string(text)).collect::<Vec<_>>().join(", "))
}
