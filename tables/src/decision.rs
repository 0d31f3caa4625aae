//! The tables of decision problems: models, logs, policies, start distributions, features and lists of states.

use std::collections::BTreeMap;
use std::mem::take;

use crate::error::{Message, Result};
use crate::grid::{Grid, Part};
use crate::header::{Header, ReadOptions};
use crate::load::{Loaded, Table};
use crate::schema::{Meaning, Role, Schema};
use crate::{Input, Labels, Lines, MISSING};

const STATE: &[&str] = &["state", "idstatefrom", "idstate"];
const ACTION: &[&str] = &["action", "idaction"];
const NEXT_STATE: &[&str] = &["next_state", "idstateto"];
const PROBABILITY: &[&str] = &["probability"];
const REWARD: &[&str] = &["reward"];
const TERMINAL: &[&str] = &["terminal", "terminated", "terminals", "is_terminal", "termination", "terminations"];
const DONE: &[&str] = &["done", "dones", "is_done"];
const TRUNCATED: &[&str] =
    &["truncated", "truncation", "truncations", "is_truncated", "timeout", "timeouts", "TimeLimit.truncated"];
const EPISODE: &[&str] = &["episode", "episode_id", "episodes"];
const MODEL: &[&str] = &["idoutcome"];

/// Declares a table: a struct with the `file` and `lines` that every one has.
macro_rules! table {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq)]
        pub struct $name {
            /// The name of the input.
            pub file: String,
            /// The line of each row.
            pub lines: Lines,
            /// Every state that the table names.
            pub states: Labels,
            /// Each row's state, as a code in `states`.
            pub state: Vec<u32>,
            $($(#[$field_doc])* pub $field: $type,)*
        }
    };
}

table! {
    /// A model: one row for each outcome of taking an action in a state.
    MdpTable {
        /// Every action that the table names.
        actions: Labels,
        /// Each row's action, as a code in `actions`.
        action: Vec<u32>,
        /// Where each row leads, as a code in `states`. A terminal row that names no state stays where it is.
        next_state: Vec<u32>,
        /// Each row's probability, in [0, 1].
        probability: Vec<f64>,
        /// Each row's reward.
        reward: Vec<f64>,
        /// Whether each row ends its episode.
        terminal: Vec<bool>,
    }
}

table! {
    /// Recorded transitions, in the order they happened.
    LogTable {
        /// Every action that was taken.
        actions: Labels,
        /// The action taken at each step, as a code in `actions`.
        action: Vec<u32>,
        /// Where each step led, as a code in `states`. A terminal step that names no state stays where it is.
        next_state: Vec<u32>,
        /// The reward of each step.
        reward: Vec<f64>,
        /// Whether each step ended its episode, so that nothing follows it.
        terminal: Vec<bool>,
        /// Whether the episode was cut off after each step. Never true together with `terminal`.
        truncated: Vec<bool>,
        /// Whether the `episode` column differs from the row before. False for the first row.
        new_episode: Vec<bool>,
    }
}

table! {
    /// The probability of each action in each state.
    PolicyTable {
        /// Every action that the policy names.
        actions: Labels,
        /// The action of each row, as a code in `actions`.
        action: Vec<u32>,
        /// The probability of that action, in [0, 1].
        probability: Vec<f64>,
    }
}

table! {
    /// Where episodes start.
    StartTable {
        /// The probability of each row's state, in [0, 1].
        probability: Vec<f64>,
    }
}

table! {
    /// A vector of features for each state, or for each state and action.
    FeatureTable {
        /// Every action that the table names; empty for features of states alone.
        actions: Labels,
        /// Each row's action; empty for features of states alone.
        action: Vec<u32>,
        /// The features' names, in file order.
        names: Vec<String>,
        /// Row-major, with `names.len()` values in a row.
        values: Vec<f64>,
    }
}

table! {
    /// A list of states.
    StateTable {}
}

/// Reads a model, or with `split_by` one for each value of that column.
pub fn read_mdp(input: &Input, options: &ReadOptions) -> Result<Vec<Part<MdpTable>>> {
    let mut table = Table::open(input, &options.rename)?;
    let header = &mut table.header;
    let columns = Transitions::find(header, options)?;
    let probability = probabilities(header)?;
    let model = unused_labels(header, MODEL, Meaning::Category)?;
    columns.read(input, table, |mut grid, steps| {
        if let Some((_, models)) = model.map(|slot| grid.take_labels(slot))
            && let Some(row) = models.iter().position(|&model| model != models[0])
        {
            let message = "the file holds several models in its \"idoutcome\" column; set split_by = \"idoutcome\" to \
                           make an agent of each, or keep the rows of one";
            return Err(Message::new(message).at(input.name(), steps.lines.of(row)));
        }
        let LogTable { file, lines, states, state, actions, action, next_state, reward, terminal, .. } = steps;
        let probability = grid.take_numbers(probability);
        Ok(MdpTable { file, lines, states, state, actions, action, next_state, probability, reward, terminal })
    })
}

/// Reads recorded transitions, or with `split_by` one log for each value of that column.
pub fn read_log(input: &Input, options: &ReadOptions) -> Result<Vec<Part<LogTable>>> {
    let mut table = Table::open(input, &options.rename)?;
    let columns = Transitions::find(&mut table.header, options)?;
    let episode = unused_labels(&mut table.header, EPISODE, Meaning::Episode)?;
    columns.read(input, table, |grid, mut log| {
        log.new_episode = vec![false; log.state.len()];
        if let Some(episodes) = episode.map(|slot| &grid.columns.codes[slot]) {
            (1..episodes.len()).for_each(|row| log.new_episode[row] = episodes[row] != episodes[row - 1]);
        }
        Ok(log)
    })
}

/// Reads a policy.
pub fn read_policy(input: &Input) -> Result<PolicyTable> {
    let (StateTable { file, lines, states, state }, mut grid, (action, probability)) =
        read_by_state(input, |header| Ok((actions(header)?, probabilities(header)?)))?;
    let (actions, action) = grid.take_labels(action);
    Ok(PolicyTable { file, lines, states, state, actions, action, probability: grid.take_numbers(probability) })
}

/// Reads a start distribution.
pub fn read_start(input: &Input) -> Result<StartTable> {
    let (StateTable { file, lines, states, state }, mut grid, probability) = read_by_state(input, probabilities)?;
    Ok(StartTable { file, lines, states, state, probability: grid.take_numbers(probability) })
}

/// Reads features: every column but `state` and, `with_actions`, `action`.
pub fn read_features(input: &Input, with_actions: bool) -> Result<FeatureTable> {
    let (StateTable { file, lines, states, state }, mut grid, (action, names)) = read_by_state(input, |header| {
        let action = with_actions.then(|| actions(header)).transpose()?;
        if !with_actions && header.known(ACTION)?.is_some() {
            let message = "there is a column \"action\", but this problem has features of states alone; delete it";
            return Err(header.error(Message::new(message)));
        }
        header.schema.remedies.text = "every other column is a feature, so write a number or delete the column";
        let features = header.unused();
        if features.is_empty() {
            return Err(header.error(Message::new("there is no feature; add a column for each")));
        }
        let names = features.into_iter().map(|column| {
            header.check_name(column)?;
            header.matrix(column)?;
            Ok(header.name(column).to_owned())
        });
        Ok((action, names.collect::<Result<_>>()?))
    })?;
    let (actions, action) = action.map(|slot| grid.take_labels(slot)).unwrap_or_default();
    Ok(FeatureTable { file, lines, states, state, actions, action, names, values: grid.columns.matrix })
}

/// Reads the `state` column of any table.
pub fn read_states(input: &Input) -> Result<StateTable> {
    read_by_state(input, |_| Ok(())).map(|(states, ..)| states)
}

/// Reads the `state` column, and whichever others `find` asks for.
fn read_by_state<T>(input: &Input, find: impl FnOnce(&mut Header) -> Result<T>) -> Result<(StateTable, Grid, T)> {
    let mut table = Table::open(input, &BTreeMap::new())?;
    let state = states(&mut table.header)?;
    let found = find(&mut table.header)?;
    let mut grid = table.load()?.grid;
    let (states, state) = grid.take_labels(state);
    Ok((StateTable { file: input.name().to_owned(), lines: take(&mut grid.columns.lines), states, state }, grid, found))
}

fn states(header: &mut Header) -> Result<usize> {
    header.required(STATE).and_then(|column| header.labels(column, Meaning::State))
}

fn actions(header: &mut Header) -> Result<usize> {
    header.required(ACTION).and_then(|column| header.labels(column, Meaning::Category))
}

fn probabilities(header: &mut Header) -> Result<usize> {
    header.required(PROBABILITY).and_then(|column| header.numbers(column, Role::Probabilities))
}

/// An optional label column, unless `split_by` has taken it.
fn unused_labels(header: &mut Header, names: &[&str], meaning: Meaning) -> Result<Option<usize>> {
    let column = header.optional(names)?.filter(|&column| !header.is_used(column));
    column.map(|column| header.labels(column, meaning)).transpose()
}

/// Where in the grid the columns are that models and logs share.
struct Transitions {
    state: usize,
    next_state: usize,
    action: usize,
    reward: usize,
    terminal: Option<usize>,
    done: Option<usize>,
    truncated: Option<usize>,
    split_by: Option<usize>,
}

impl Transitions {
    fn find(header: &mut Header, options: &ReadOptions) -> Result<Self> {
        let state = states(header)?;
        let column = header.required(NEXT_STATE)?;
        header.schema.fields[column].may_be_empty = true;
        let next_state = header.more_labels(column)?;
        let action = actions(header)?;
        let reward = header.required(REWARD).and_then(|column| header.numbers(column, Role::Numbers))?;
        let split_by = header.split_by(options)?;
        let mut flags = |names| header.optional(names)?.map(|column| header.flags(column)).transpose();
        let (terminal, done, truncated) = (flags(TERMINAL)?, flags(DONE)?, flags(TRUNCATED)?);
        Ok(Self { state, next_state, action, reward, terminal, done, truncated, split_by })
    }

    /// Reads the table, and has `finish` complete each part from the shared columns and the rest of its grid.
    fn read<T>(
        &self,
        input: &Input,
        table: Table,
        finish: impl Fn(Grid, LogTable) -> Result<T>,
    ) -> Result<Vec<Part<T>>> {
        let Loaded { mut grid, schema } = table.load()?;
        self.settle_endings(input.name(), &mut grid, &schema)?;
        let part = |Part { label, table: mut grid }: Part<Grid>| {
            let (states, state) = grid.take_labels(self.state);
            let (actions, action) = grid.take_labels(self.action);
            let [terminal, truncated] =
                [0, 1].map(|slot| grid.columns.flags[slot].iter().map(|&flag| flag == Some(true)).collect());
            let steps = LogTable {
                file: input.name().to_owned(),
                lines: take(&mut grid.columns.lines),
                next_state: grid.take_labels(self.next_state).1,
                reward: grid.take_numbers(self.reward),
                new_episode: Vec::new(),
                states,
                state,
                actions,
                action,
                terminal,
                truncated,
            };
            Ok(Part { label, table: finish(grid, steps)? })
        };
        grid.split(self.split_by).into_iter().map(part).collect()
    }

    /// Replaces the grid's flags by two, terminal and truncated, and fills in the states that terminal rows leave out.
    fn settle_endings(&self, file: &str, grid: &mut Grid, schema: &Schema) -> Result<()> {
        let columns = &mut grid.columns;
        for (slot, flags) in columns.flags.iter().enumerate() {
            // Where only the true rows are marked, the rest are false. Beside written falses, a gap is unknown.
            if let Some(row) = flags.iter().position(Option::is_none).filter(|_| flags.contains(&Some(false))) {
                let message = schema.title(Role::Flags(slot)).say(" has no value; write true or false");
                return Err(message.at(file, columns.lines.of(row)));
            }
        }
        let is = |slot: Option<usize>, row: usize| slot.is_some_and(|slot| columns.flags[slot][row] == Some(true));
        // Gym's `done` is "terminated or truncated". A truncated row that is not done shows that it is "terminated".
        let done_is_terminal = (0..columns.rows).any(|row| is(self.truncated, row) && !is(self.done, row));
        let mut endings = [Vec::with_capacity(columns.rows), Vec::with_capacity(columns.rows)];
        for row in 0..columns.rows {
            let (done, truncated) = (is(self.done, row), is(self.truncated, row));
            let terminal = match self.terminal {
                Some(_) => is(self.terminal, row),
                None => done && (done_is_terminal || !truncated),
            };
            endings[0].push(Some(terminal));
            endings[1].push(Some(!terminal && (done || truncated)));
            if columns.codes[self.next_state][row] == MISSING {
                if !terminal {
                    let message = "column \"next_state\" has no value; fill it in, or mark the row as terminal";
                    return Err(Message::new(message).at(file, columns.lines.of(row)));
                }
                columns.codes[self.next_state][row] = columns.codes[self.state][row];
            }
        }
        columns.flags = endings.into();
        Ok(())
    }
}
