//! The answer as a table for people: values, a policy or coefficients.

use crate::Layout;
use crate::decision::{FeatureRows, Vocabulary};

/// One cell of an answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Field {
    Text(String),
    Number(f64),
}

/// A table whose rows are made as they are read, since there may be millions.
pub struct Answer<'a> {
    /// `Values`, `Policy` or `Coefficients`. In lower case it names the file.
    pub title: &'static str,
    pub columns: Vec<&'static str>,
    pub rows: Box<dyn Iterator<Item = Vec<Field>> + 'a>,
}

impl Layout {
    /// The table for `theta`, in output units, beside `exact` if that is known. `features` are the rows' features, if any.
    pub fn answer<'a>(
        &'a self,
        theta: &[f64],
        exact: Option<&[f64]>,
        unvisited: &[u32],
        features: Option<&FeatureRows>,
    ) -> Answer<'a> {
        let Self::Decision(vocabulary) = self else {
            let names: Box<dyn Iterator<Item = String>> = match *self {
                Self::Numbered { dim } => Box::new((0..dim).map(|coordinate| coordinate.to_string())),
                _ => Box::new(self.names().into_iter()),
            };
            return listing(
                "Coefficients",
                ["name", "coefficient"],
                names.map(Some),
                theta.to_vec(),
                exact.map(Vec::from),
            );
        };
        let values = |theta: &[f64]| features.map_or_else(|| theta.to_vec(), |features| features.values(theta));
        let mut known = features.map_or_else(|| vec![true; vocabulary.rows()], |features| features.known.to_vec());
        unvisited.iter().for_each(|&row| known[row as usize] = false);
        if vocabulary.control {
            return policy(vocabulary, known, values(theta), exact.map(values));
        }
        let states = vocabulary.states.iter().zip(known).map(|(state, known)| known.then(|| state.into()));
        listing("Values", ["state", "value"], states, values(theta), exact.map(values))
    }
}

/// A row for each name that is there.
fn listing<'a>(
    title: &'static str,
    columns: [&'static str; 2],
    names: impl Iterator<Item = Option<String>> + 'a,
    values: Vec<f64>,
    exact: Option<Vec<f64>>,
) -> Answer<'a> {
    let columns = columns.into_iter().chain(exact.is_some().then_some("exact")).collect();
    let rows = names.enumerate().filter_map(move |(row, name)| {
        let exact = exact.as_ref().map(|exact| Field::Number(exact[row]));
        Some([Field::Text(name?), Field::Number(values[row])].into_iter().chain(exact).collect())
    });
    Answer { title, columns, rows: Box::new(rows) }
}

/// The best known action in each state. With its `probability` of 1, the table can itself serve as a `policy`.
fn policy(vocabulary: &Vocabulary, known: Vec<bool>, values: Vec<f64>, exact: Option<Vec<f64>>) -> Answer<'_> {
    let mut columns = vec!["state", "action", "probability", "value"];
    columns.extend(exact.iter().flat_map(|_| ["exact_action", "exact_value"]));
    let index = vocabulary.index();
    let rows = (0..vocabulary.states.len() as u32).filter_map(move |state| {
        let best = |values: &[f64]| {
            let rows = index.of(state).filter(|&row| known[row as usize]);
            let row = rows.reduce(|best, row| if values[row as usize] > values[best as usize] { row } else { best })?;
            Some([Field::Text(vocabulary.labels(row).1?.into()), Field::Number(values[row as usize])])
        };
        let [action, value] = best(&values)?;
        let learned = [Field::Text(vocabulary.states.get(state).into()), action, Field::Number(1.0), value];
        Some(learned.into_iter().chain(exact.as_deref().and_then(best).into_iter().flatten()).collect())
    });
    Answer { title: "Policy", columns, rows: Box::new(rows) }
}
