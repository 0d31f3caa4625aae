//! Applying a model to new rows or states.

use std::io::{self, Write};

use fedsa_common::Fault;
use fedsa_problems::decision::{Basis, FeatureSource, Vocabulary, Waves};
use fedsa_problems::regression::{Design, sigmoid, softmax};
use fedsa_problems::{Field, Layout, match_columns, table_fault};
use fedsa_tables::{DataOptions, DataTable, Input, Missing, ReadOptions, read_data, read_states};

use crate::Model;
use crate::folder::write_table;

/// A row for each row of the input, in the same order.
pub struct Predictions<'a> {
    pub columns: Vec<String>,
    /// Empty text marks a state of which the run learned nothing.
    pub rows: Box<dyn Iterator<Item = Vec<Field>> + 'a>,
}

impl Predictions<'_> {
    /// Writes them as CSV.
    pub fn write_csv(self, file: impl Write) -> io::Result<()> {
        write_table(file, &self.columns, self.rows)
    }
}

impl Model {
    /// For a regression, each row's prediction and class probabilities; else the value or best action of each
    /// `state`, or of each observation in the columns `x0`, `x1`, ….
    pub fn predict(&self, input: &Input) -> Result<Predictions<'_>, Fault> {
        match &self.layout {
            Layout::Regression(design) => self.predict_rows(design, input),
            Layout::Decision(vocabulary) => self.predict_states(vocabulary, input),
            Layout::Fourier(basis) => self.predict_observations(basis, input),
            Layout::Numbered { .. } => Err(Fault::bad_input(
                "a `linear` or `custom` run has nothing to apply; its answer is `theta` in result.json",
            )),
        }
    }

    fn predict_rows<'a>(&'a self, design: &'a Design, input: &Input) -> Result<Predictions<'a>, Fault> {
        let table = self.read_rows(design, input)?;
        warn_of_new_categories(design, &table);
        let count = table.rows;
        let (rows, theta) = (design.standardise(table)?, self.layout.to_training(&self.theta));
        let probabilities = design.classes.iter().map(|class| format!("probability_{class}"));
        let columns = std::iter::once("prediction".into()).chain(probabilities).collect();
        let predict = move |row: usize| {
            let score = |weights: &[f64]| weights.iter().zip(rows.row(row)).map(|(weight, x)| weight * x).sum::<f64>();
            let mut scores: Vec<f64> = theta.chunks_exact(rows.width()).map(score).collect();
            match design.classes.len() {
                0 => return vec![Field::Number(scores[0])],
                2 => scores = vec![sigmoid(-scores[0]), sigmoid(scores[0])],
                _ => softmax(&mut scores),
            }
            let best = first_best(scores.iter().copied().zip(design.classes.iter())).map_or("", |(_, class)| class);
            std::iter::once(Field::Text(best.into())).chain(scores.into_iter().map(Field::Number)).collect()
        };
        Ok(Predictions { columns, rows: Box::new((0..count).map(predict)) })
    }

    fn read_rows(&self, design: &Design, input: &Input) -> Result<DataTable, Fault> {
        let columns = |categorical_only: bool| {
            let wanted = design.predictors.iter().filter(|predictor| predictor.category.is_some() || !categorical_only);
            let mut columns: Vec<String> = wanted.map(|predictor| predictor.column.clone()).collect();
            columns.dedup();
            columns
        };
        // Dropping rows would put the predictions out of step with the file.
        let missing = if self.fills_empty_cells { Missing::Keep } else { Missing::Refuse };
        read_columns(input, columns(false), columns(true), missing)
    }

    fn predict_observations<'a>(&'a self, basis: &'a Basis, input: &Input) -> Result<Predictions<'a>, Fault> {
        let axes: Vec<String> = (0..basis.space.axes.len()).map(|axis| format!("x{axis}")).collect();
        let table = read_columns(input, axes.clone(), Vec::new(), Missing::Refuse)?;
        let order = match_columns(&axes, &table.numeric_names).expect("those are the columns that were read");
        let (mut waves, actions) = (Waves::new(basis), &basis.space.actions);
        let predict = move |row: usize| {
            waves.observe(&order.iter().map(|axis| table.numeric[row * order.len() + axis]).collect::<Vec<_>>());
            let values = (0..basis.blocks()).map(|block| (waves.value(&self.theta, block), actions.get(block)));
            let (value, action) = first_best(values).expect("there is at least one block");
            action.cloned().map(Field::Text).into_iter().chain([Field::Number(value)]).collect()
        };
        let columns = ["action", "value"][usize::from(actions.is_empty())..].iter().map(|&name| name.into()).collect();
        Ok(Predictions { columns, rows: Box::new((0..table.rows).map(predict)) })
    }

    fn predict_states<'a>(&'a self, vocabulary: &'a Vocabulary, input: &Input) -> Result<Predictions<'a>, Fault> {
        let table = read_states(input).map_err(table_fault)?;
        let mut valuer = Valuer::new(self, vocabulary)?;
        let index = vocabulary.index();
        let mut answers = Vec::new();
        for (code, state) in (0..).zip(table.states.iter()) {
            let known = vocabulary.states.find(state);
            let rows: Vec<(Option<u32>, Option<&str>)> = match known {
                _ if !vocabulary.control => vec![(known, None)],
                Some(state) => index.of(state).map(|row| (Some(row), vocabulary.labels(row).1)).collect(),
                None => vocabulary.actions.iter().map(|action| (None, Some(action))).collect(),
            };
            let best = first_best(
                rows.into_iter().filter_map(|(row, action)| Some((valuer.value(row, state, action)?, action))),
            );
            if best.is_none() && known.is_none() {
                let line = table.lines.of(table.state.iter().position(|&own| own == code).unwrap_or(0));
                return Err(Fault::bad_input(format!(
                    "{}:{line}: the run knows no state {state:?} and has no features for it; correct it or leave it out",
                    table.file
                )));
            }
            answers.push(best);
        }
        let columns =
            ["state", "action", "value"].into_iter().filter(|&column| vocabulary.control || column != "action");
        let rows = table.state.into_iter().map(move |code| {
            let (value, action) = answers[code as usize].unzip();
            let action = vocabulary.control.then(|| Field::Text(action.flatten().unwrap_or("").into()));
            let value = value.map_or(Field::Text(String::new()), Field::Number);
            [Some(Field::Text(table.states.get(code).into())), action, Some(value)].into_iter().flatten().collect()
        });
        Ok(Predictions { columns: columns.map(String::from).collect(), rows: Box::new(rows) })
    }
}

fn read_columns(
    input: &Input,
    columns: Vec<String>,
    categorical: Vec<String>,
    missing: Missing,
) -> Result<DataTable, Fault> {
    let (columns, ignore) = (Some(columns), Vec::new());
    let options = DataOptions { target: None, target_is_label: false, columns, ignore, categorical, missing };
    Ok(read_data(input, &ReadOptions::default(), &options).map_err(table_fault)?.remove(0).table)
}

fn first_best<T>(scored: impl Iterator<Item = (f64, T)>) -> Option<(f64, T)> {
    scored.reduce(|best, other| if other.0 > best.0 { other } else { best })
}

fn warn_of_new_categories(design: &Design, table: &DataTable) {
    for column in &table.categorical {
        let key = fedsa_tables::column_key(&column.name);
        let own = design.predictors.iter().filter(|predictor| fedsa_tables::column_key(&predictor.column) == key);
        let known = own.filter_map(|predictor| column.labels.find(predictor.category.as_ref()?)).count();
        if known < column.labels.len() {
            let new = column.labels.len() - known;
            tracing::warn!(
                "column {:?} has {new} values that training never saw; they count as none of its categories",
                column.name
            );
        }
    }
}

/// Values from a table, or from features, which also serve states that no agent has.
enum Valuer<'a> {
    Table(&'a Model),
    Features { source: FeatureSource, weights: Vec<f64>, scratch: Vec<f64> },
}

impl<'a> Valuer<'a> {
    fn new(model: &'a Model, vocabulary: &Vocabulary) -> Result<Self, Fault> {
        let Some(source) = model.feature_source()? else { return Ok(Self::Table(model)) };
        let columns = match_columns(&source.names(), &vocabulary.features).map_err(|name| {
            Fault::bad_input(format!("the run's features and its model disagree on {name:?}; was one edited?"))
        })?;
        let weights: Vec<f64> = columns.into_iter().map(|column| model.theta[column]).collect();
        Ok(Self::Features { source, scratch: vec![0.0; weights.len()], weights })
    }

    fn value(&mut self, row: Option<u32>, state: &str, action: Option<&str>) -> Option<f64> {
        match self {
            Self::Table(model) => {
                row.filter(|row| model.unvisited.binary_search(row).is_err()).map(|row| model.theta[row as usize])
            }
            Self::Features { source, weights, scratch } => source
                .fill(state, action, scratch)
                .then(|| scratch.iter().zip(weights).map(|(x, weight)| x * *weight).sum()),
        }
    }
}
