//! From a document to a [`Spec`]: everything but the agents' entries.

use std::ops::Bound::{Excluded, Included};
use std::path::PathBuf;

use fedsa_common::{Family, Method, Participation, Step};

use crate::check::{self, Checked, NOT_NEGATIVE, POSITIVE, Range};
use crate::choice::Choice;
use crate::error::{Place, Result, one_of, quoted};
use crate::field::{Field, Table};
use crate::keys::Section;
use crate::node::{Node, Value};
use crate::{AgentSpec, Initial, Problem, Regression, Source, Spec, Weights, agents, limits};

const LOCAL_STEPS: u32 = 100;
const TOLERANCE: f64 = 1e-2;
const TOLERANCES: Range = Range(Excluded(0.0), Excluded(1.0), "between 0 and 1, such as 1e-3");
const FRACTIONS: Range = Range(Excluded(0.0), Included(1.0), "above 0 and at most 1");
const DECAYS: Range = Range(Included(0.0), Included(10.0), "from 0 to 10; the paper's is 1");

pub(crate) fn spec(root: &Node, name: String, folder: PathBuf) -> Result<Spec> {
    // The kind decides which keys are known, so it is read first. A mistake in it is reported after those in keys.
    let kind = root.get("problem").and_then(|problem| problem.get("kind"));
    let kind = kind.and_then(|node| Field { key: "kind", node }.choice().ok());
    let top = Field { key: "spec", node: root }.table(Section::Top, kind)?;
    let shared = top.require("problem", "a [problem] table with its `kind`")?.table(Section::Problem, kind)?;
    let problem = problem(shared)?;
    let agents = agents::read(top.require("agents", "an [[agents]] entry for each agent")?, shared, &problem)?;

    let rounds = top.read("rounds", Field::whole)?;
    let local_steps = top.read("local_steps", Field::whole)?.unwrap_or(LOCAL_STEPS);
    let tolerance = top.read("tolerance", Field::number)?;
    located(top, check::count("rounds", rounds.unwrap_or(1), limits::ROUNDS))?;
    located(top, check::count("local_steps", local_steps, limits::LOCAL_STEPS))?;
    located(top, TOLERANCES.check("tolerance", tolerance.unwrap_or(TOLERANCE)))?;
    let step = section(top, "step", Section::Step, kind)?;
    let participation = section(top, "participation", Section::Participation, kind)?;
    Ok(Spec {
        name,
        folder,
        seed: top.read("seed", Field::whole)?.unwrap_or(0),
        rounds,
        local_steps,
        method: method(top, &problem, step)?,
        step: step.map(schedule).transpose()?,
        initial: initial(top, &problem, &agents)?,
        tolerance: tolerance.or(rounds.is_none().then_some(TOLERANCE)),
        weights: weights(top, &agents)?,
        participation: participation.map(|table| who_takes_part(table, &agents)).transpose()?.unwrap_or_default(),
        problem,
        agents,
    })
}

fn located(table: Table, checked: Checked) -> Result<()> {
    checked.map_err(|fault| {
        let place = table.place_of(&fault.key);
        fault.at(place)
    })
}

/// An optional table. An empty one counts as left out.
fn section<'a>(top: Table<'a>, key: &str, section: Section, kind: Option<Family>) -> Result<Option<Table<'a>>> {
    Ok(top.read(key, |field| field.table(section, kind))?.filter(|table| !table.is_empty()))
}

fn problem(table: Table) -> Result<Problem> {
    let kinds = format!("it under [problem]: {}", one_of(Family::WORDS.iter().map(|(word, _)| *word)));
    let kind = table.require("kind", &kinds)?.choice()?;
    let sampling = table.read("sampling", Field::choice)?.unwrap_or_default();
    let problem = match kind {
        Family::Td => Problem::Td { lambda: table.read("lambda", Field::number)?.unwrap_or(0.0), sampling },
        Family::QLearning => Problem::QLearning { sampling, epsilon: table.read("epsilon", Field::number)? },
        Family::LeastSquares => Problem::LeastSquares(regression(table, Some(0.0))?),
        Family::Logistic => Problem::Logistic(regression(table, None)?),
        Family::Linear => Problem::Linear { sampling },
        Family::Custom => Problem::Custom { dim: table.require("dim", "the length of θ, as in `dim = 10`")?.whole()? },
    };
    located(table, check::problem(&problem))?;
    located(table, check::UNIT.check("discount", table.read("discount", Field::number)?.unwrap_or(0.0)))?;
    Ok(problem)
}

fn regression(table: Table, default_l2: Option<f64>) -> Result<Regression> {
    let names = |key| table.read(key, |field| field.one_or_more(Field::text));
    Ok(Regression {
        target: table.require("target", r#"the column to predict, as in `target = "price"`"#)?.text()?,
        l2: table.read("l2", Field::number)?.or(default_l2),
        columns: names("columns")?,
        ignore: names("ignore")?.unwrap_or_default(),
        categorical: names("categorical")?.unwrap_or_default(),
        missing: table.read("missing", Field::choice)?.unwrap_or_default(),
        holdout: table.read("holdout", Field::number)?.unwrap_or(0.0),
    })
}

fn method(top: Table, problem: &Problem, step: Option<Table>) -> Result<Method> {
    let is_custom = matches!(problem, Problem::Custom { .. });
    let method =
        top.read("method", Field::choice)?.unwrap_or(if is_custom { Method::LocalSa } else { Method::Corrected });
    let (word, place) = (method.word(), top.place_of("method"));
    match step {
        _ if method == Method::LocalSa => Ok(method),
        _ if is_custom => Err(place.error(
            format!("method `{word}` takes its steps from features, and kind `custom` has none"),
            "use `local-sa`",
        )),
        Some(step) => Err(if matches!(place, Place::Set(_)) { place } else { step.place }.error(
            format!("[step] is only for method `local-sa`, and `{word}` chooses its own steps"),
            "remove it with `--set step=`, or choose `method = \"local-sa\"`",
        )),
        None => Ok(method),
    }
}

fn schedule(table: Table) -> Result<Step> {
    let step = Step {
        alpha: table.require("alpha", "the step's size under [step], as in `alpha = 0.1`")?.number()?,
        decay: table.read("decay", Field::number)?.unwrap_or(0.0),
        offset: table.read("offset", Field::number)?.unwrap_or(1.0),
        clock: table.read("clock", Field::choice)?.unwrap_or_default(),
    };
    located(table, POSITIVE.check("alpha", step.alpha))?;
    located(table, DECAYS.check("decay", step.decay))?;
    // The first step divides by offset^decay.
    located(table, if step.decay > 0.0 { POSITIVE } else { NOT_NEGATIVE }.check("offset", step.offset))?;
    Ok(step)
}

fn initial(top: Table, problem: &Problem, agents: &[AgentSpec]) -> Result<Initial> {
    let Some(field) = top.get("initial") else { return Ok(Initial::Zeros) };
    let values = match field.node.value {
        Value::Text(_) => return Ok(field.path_unless("zeros")?.map_or(Initial::Zeros, Initial::Run)),
        Value::List(_) => field.list(Field::number)?,
        _ => Vec::new(),
    };
    if values.is_empty() {
        let remedy = "give one number for each coordinate in [brackets], or an earlier run's folder in quotes";
        return Err(field.node.place.error("`initial` lists no numbers", remedy));
    }
    // For other kinds only the tables tell the length of θ.
    let dim = match (problem, &agents[0].settings.source) {
        (Problem::Custom { dim }, _) => *dim,
        (_, Source::Linear(chain)) => chain.dim(),
        _ => values.len(),
    };
    located(top, check::length("initial", values.len(), dim, "one number for each coordinate of θ"))?;
    Ok(Initial::Values(values))
}

fn weights(top: Table, agents: &[AgentSpec]) -> Result<Weights> {
    let has_rows = |agent: &AgentSpec| matches!(agent.settings.source, Source::Data | Source::Log);
    let rowless = agents.iter().find(|agent| !has_rows(agent));
    match (top.read("weights", Field::choice)?, rowless) {
        // User code may count rows of its own.
        (Some(Weights::Rows), Some(agent)) if agent.settings.source != Source::Custom => {
            let cause = format!("weights by `rows` need `data` or `log`, and {} has neither", quoted(&agent.name));
            Err(top.place_of("weights").error(cause, "use `equal`"))
        }
        (Some(weights), _) => Ok(weights),
        (None, Some(_)) => Ok(Weights::Equal),
        (None, None) => Ok(Weights::Rows),
    }
}

fn who_takes_part(table: Table, agents: &[AgentSpec]) -> Result<Participation> {
    let fraction = table.read("fraction", Field::number)?.unwrap_or(1.0);
    let deadline = table.read("deadline", Field::duration)?;
    let quorum = table.read("quorum", Field::whole)?;
    located(table, FRACTIONS.check("fraction", fraction))?;
    if deadline.is_some_and(|deadline| deadline.is_zero() || deadline > limits::DEADLINE) {
        let remedy = format!("give a time above 0 and at most {}", humantime::format_duration(limits::DEADLINE));
        return Err(table.place_of("deadline").error("`deadline` is out of range", remedy));
    }
    if quorum.is_some() && deadline.is_none() {
        let cause = "`quorum` has no effect without a `deadline`";
        return Err(table.place_of("quorum").error(cause, "add one, such as `deadline = \"30s\"`, or remove `quorum`"));
    }
    let quorum = quorum.unwrap_or(1);
    // Only the file tells how many agents a split makes.
    let most = if agents.iter().any(|agent| agent.split_by.is_some()) { limits::AGENTS } else { agents.len() };
    located(table, check::count("quorum", quorum, most))?;
    Ok(Participation { fraction, deadline, quorum })
}
