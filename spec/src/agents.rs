//! From the `[[agents]]` entries to one [`AgentSpec`] for each agent.

use std::collections::{BTreeMap, HashMap};

use fedsa_common::Family;

use crate::check::{self, check_agent_name};
use crate::choice::{is_reinforcement, sources};
use crate::error::{Place, Result, one_of, quoted};
use crate::field::{Field, Table, check_text};
use crate::keys::Section;
use crate::node::Value;
use crate::{AgentSettings, AgentSpec, Features, Garnet, LinearChain, Problem, Source, Start, limits, normalise};

const HETEROGENEITY: f64 = 0.2;

/// Gives at least one agent. `shared` is the `[problem]` table.
pub(crate) fn read(field: Field, shared: Table, problem: &Problem) -> Result<Vec<AgentSpec>> {
    if !field.is_list() {
        return Err(field.mismatch("a list of entries", "start each agent with [[agents]], in double brackets"));
    }
    let entries = field.list(|entry| entry.table(Section::Agent, Some(problem.family())))?;
    if entries.is_empty() {
        return Err(field.node.place.error("there are no agents", "add an [[agents]] entry for each"));
    }
    let mut agents: Vec<AgentSpec> = Vec::new();
    let mut bytes = 0usize;
    for own in entries {
        let entry = Entry { own, shared };
        let agent = entry.agent(problem)?;
        if let Some(first) = agents.first() {
            entry.check_agreement(&agent, first)?;
        }
        let count = own.read("count", Field::whole)?;
        let copies = count.unwrap_or(1);
        let place = own.place_of("count");
        check::count("count", copies, limits::AGENTS).map_err(|fault| fault.at(place))?;
        bytes = bytes.saturating_add(footprint(&agent).saturating_mul(copies));
        check_totals(agents.len() + copies, bytes, place)?;
        match count {
            Some(count) => {
                let name = |index| format!("{}-{index}", agent.name);
                check_agent_name(&name(count - 1), own.place_of("name"))?;
                agents.extend((0..count).map(|index| AgentSpec { name: name(index), ..agent.clone() }));
            }
            None => agents.push(agent),
        }
    }
    check_unique(&agents)?;
    agents.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(agents)
}

/// An entry, backed by the defaults under `[problem]`.
#[derive(Clone, Copy)]
struct Entry<'a> {
    own: Table<'a>,
    shared: Table<'a>,
}

impl<'a> Entry<'a> {
    fn read<T>(self, key: &str, read: impl FnOnce(Field<'a>) -> Result<T>) -> Result<Option<T>> {
        self.own.get(key).or_else(|| self.shared.get(key)).map(read).transpose()
    }

    fn place_of(self, key: &str) -> &'a Place {
        self.own.locate(key).or_else(|| self.shared.locate(key)).unwrap_or(self.own.place)
    }

    fn agent(self, problem: &Problem) -> Result<AgentSpec> {
        let (own, kind) = (self.own, problem.family());
        let name = own.require("name", r#"one to this entry, as in `name = "north"`"#)?.text()?;
        check_agent_name(&name, own.place_of("name"))?;
        let source = self.source(kind, &name)?;
        let file = if source.has_file() { own.read(source.key(), Field::path)? } else { None };
        let split_by = own.read("split_by", Field::text)?;
        if split_by.is_some() && file.is_none() {
            let cause = "`split_by` is for an agent's own table, and this one has none";
            return Err(own.place_of("split_by").error(cause, "use `count` to make several agents"));
        }
        let settings = AgentSettings {
            source,
            discount: self.read("discount", Field::number)?,
            policy: self.read("policy", |field| field.path_unless("uniform"))?.flatten(),
            features: self.read("features", |field| features(field, kind))?.unwrap_or_default(),
            // A `linear` chain holds its own start.
            start: if is_reinforcement(kind) { self.read("start", start)? } else { None }.unwrap_or_default(),
            order: self.read("order", Field::choice)?.unwrap_or_default(),
            rename: own.read("rename", rename)?.unwrap_or_default(),
        };
        check::agent(problem, &settings).map_err(|fault| {
            let place = self.place_of(&fault.key);
            fault.at(place)
        })?;
        Ok(AgentSpec { name, settings, file, split_by, place: own.place.clone() })
    }

    fn source(self, kind: Family, name: &str) -> Result<Source> {
        let mut given = sources(kind).iter().filter_map(|key| self.own.get(key));
        let field = match (given.next(), given.next()) {
            _ if kind == Family::Custom => return Ok(Source::Custom),
            (Some(field), None) => field,
            (Some(first), Some(second)) => {
                let cause = format!("agent {} has both `{}` and `{}`", quoted(name), first.key, second.key);
                let blamed = if matches!(first.node.place, Place::Set(_)) { first } else { second };
                return Err(blamed.node.place.error(cause, "keep one, or start another entry with [[agents]]"));
            }
            (None, _) => {
                let remedy = format!("give it {}", one_of(sources(kind).iter().copied()));
                return Err(self.own.place.error(format!("agent {} has nothing to learn from", quoted(name)), remedy));
            }
        };
        Ok(match field.key {
            "mdp" => Source::Mdp,
            "log" => Source::Log,
            "data" => Source::Data,
            "garnet" => Source::Garnet(garnet(field.table(Section::Garnet, Some(kind))?)?),
            "env" => field.text().map(|_| Source::Env)?,
            _ => Source::Linear(chain(field, self.own)?),
        })
    }

    /// All agents must mean the same thing by θ.
    fn check_agreement(self, agent: &AgentSpec, first: &AgentSpec) -> Result<()> {
        let (own, other) = (coordinates(&agent.settings), coordinates(&first.settings));
        if own == other {
            return Ok(());
        }
        let cause = format!("agent {} has {own}, but {} has {other}", quoted(&agent.name), quoted(&first.name));
        let key = if matches!(agent.settings.source, Source::Linear(_)) { "b" } else { "features" };
        Err(self.place_of(key).error(cause, "all agents share one θ, so give them the same"))
    }
}

/// What an agent's θ is made of.
fn coordinates(settings: &AgentSettings) -> String {
    match (&settings.source, &settings.features) {
        (Source::Linear(chain), _) => format!("vectors of length {}", chain.dim()),
        (_, Features::Tabular) => "no features".into(),
        (_, Features::File(_)) => "features from a file".into(),
        (_, Features::Random { count, .. }) => format!("{count} random features"),
        (_, Features::Fourier { order }) => format!("Fourier features of order {order}"),
    }
}

fn garnet(table: Table) -> Result<Garnet> {
    let size = |key| table.require(key, "it, as in `garnet = { states = 100, actions = 4, branching = 5 }`")?.whole();
    Ok(Garnet {
        states: size("states")?,
        actions: size("actions")?,
        branching: size("branching")?,
        heterogeneity: table.read("heterogeneity", Field::number)?.unwrap_or(HETEROGENEITY),
        seed: table.read("seed", Field::whole)?.unwrap_or(0),
        stay: table.read("stay", Field::number)?.unwrap_or(0.0),
    })
}

fn chain(transition: Field, entry: Table) -> Result<LinearChain> {
    let matrix = |field: Field| field.list(|row| row.list(Field::number));
    let mut transition = matrix(transition)?;
    for row in &mut transition {
        // A row that rounding does not explain stays as it is, for the checks to refuse.
        let _ = normalise(row);
    }
    Ok(LinearChain {
        transition,
        start: entry.read("start", |field| field.one_or_more(Field::whole))?.unwrap_or_default(),
        a: entry.require("a", "a matrix for each state, as in `a = [[[1.0]]]`")?.list(matrix)?,
        b: matrix(entry.require("b", "a vector for each state, as in `b = [[1.0]]`")?)?,
    })
}

fn features(field: Field, kind: Family) -> Result<Features> {
    let remedy = "give a CSV's path, `{ random = 16, seed = 0 }` or `{ fourier = 5 }`";
    let table = match field.node.value {
        Value::Text(_) => return Ok(field.path_unless("tabular")?.map_or(Features::Tabular, Features::File)),
        Value::Table(_) => field.table(Section::Features, Some(kind))?,
        _ => return Err(field.mismatch("a path or a table", remedy)),
    };
    let seed = table.read("seed", Field::whole)?;
    match (table.read("random", Field::whole)?, table.read("fourier", Field::whole)?) {
        (Some(count), None) => Ok(Features::Random { count, seed: seed.unwrap_or(0) }),
        (None, Some(order)) if seed.is_none() => Ok(Features::Fourier { order }),
        _ => Err(table.place.error("`features` takes either `random`, with an optional `seed`, or `fourier`", remedy)),
    }
}

fn start(field: Field) -> Result<Start> {
    match field.node.value {
        Value::Text(_) => Ok(field.path_unless("uniform")?.map_or(Start::Uniform, Start::File)),
        Value::Table(_) => Err(field.mismatch("a list of states or a path", "put probabilities in a CSV")),
        _ => field.one_or_more(Field::label).map(Start::States),
    }
}

fn rename(field: Field) -> Result<BTreeMap<String, String>> {
    let pairs = field.entries()?.iter().map(|(header, node)| {
        check_text(header, &node.place)?;
        Ok((header.clone(), Field { key: header, node }.text()?))
    });
    pairs.collect()
}

/// Roughly the memory that one more copy of the agent takes.
fn footprint(agent: &AgentSpec) -> usize {
    let settings = &agent.settings;
    let mut texts: Vec<&String> = [&agent.file, &agent.split_by, &settings.policy].into_iter().flatten().collect();
    texts.extend(settings.rename.keys().chain(settings.rename.values()));
    if let Start::States(states) = &settings.start {
        texts.extend(states);
    }
    let mut bytes: usize = texts.iter().map(|text| size_of::<String>() + text.len()).sum();
    if let Source::Linear(chain) = &settings.source {
        let rows = chain.transition.iter().chain(chain.a.iter().flatten()).chain(&chain.b);
        bytes += rows.map(|row| size_of::<Vec<f64>>() + size_of_val(row.as_slice())).sum::<usize>();
    }
    bytes
}

fn check_totals(agents: usize, bytes: usize, place: &Place) -> Result<()> {
    if agents > limits::AGENTS {
        return Err(place.error(format!("there are more than {} agents", limits::AGENTS), "use fewer"));
    }
    if bytes > limits::SETTINGS_BYTES {
        let cause = format!("the agents' settings come to more than {} MiB", limits::SETTINGS_BYTES >> 20);
        return Err(place.error(cause, "use fewer agents, or shorter lists"));
    }
    Ok(())
}

/// Names become file names, and some file systems ignore case.
fn check_unique(agents: &[AgentSpec]) -> Result<()> {
    let mut seen = HashMap::with_capacity(agents.len());
    for agent in agents {
        if let Some(earlier) = seen.insert(agent.name.to_lowercase(), agent) {
            let cause = format!("the name {} is already taken at {}", quoted(&agent.name), earlier.place);
            return Err(agent.place.error(cause, "give each agent a name that differs in more than letter case"));
        }
    }
    Ok(())
}
