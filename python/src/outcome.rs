//! What a run leaves behind.

use std::mem::take;
use std::path::{PathBuf, absolute};
use std::sync::OnceLock;

use fedsa::problems::{Field, Layout};
use fedsa::{Fault, Model};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::convert::{Table, array, json, pooled, raised};

/// The long vectors stand apart from the rest of the result, so that they never pass through JSON.
#[pyclass(frozen, module = "fedsa._native")]
pub struct Outcome {
    rest: fedsa::Outcome,
    names: Vec<String>,
    vectors: [Option<Vec<f64>>; 3],
    /// That of a reprinted run, once it is needed.
    loaded: OnceLock<Result<Model, Fault>>,
}

impl Outcome {
    pub fn new(mut rest: fedsa::Outcome) -> Self {
        // The model is read later, when the working directory may have changed.
        rest.folder = rest.folder.map(|folder| absolute(&folder).unwrap_or(folder));
        let result = &mut rest.result;
        let vectors =
            [Some(take(&mut result.theta)), result.theta_star.take(), result.interval.take().map(Vec::into_flattened)];
        Self { names: take(&mut result.names), vectors, rest, loaded: OnceLock::new() }
    }

    fn model(&self) -> Result<&Model, Fault> {
        match (&self.rest.model, &self.rest.folder) {
            (Some(model), _) => Ok(model),
            (None, Some(folder)) => self.loaded.get_or_init(|| Model::load(folder)).as_ref().map_err(Fault::clone),
            (None, None) => {
                Err(Fault::bad_input(format!("the run has no answer, as its status is {}", self.rest.result.status)))
            }
        }
    }
}

#[pymethods]
impl Outcome {
    #[staticmethod]
    fn load(py: Python, folder: PathBuf) -> PyResult<Self> {
        py.detach(|| fedsa::Outcome::load(&folder)).map(Self::new).map_err(raised)
    }

    /// The fields of `result.json` and the history as JSON, then the summary and the report.
    fn texts(&self) -> PyResult<(String, &str, &str)> {
        let fedsa::Outcome { result, history, summary, report, .. } = &self.rest;
        Ok((json(&(result, history)).map_err(raised)?, summary, report))
    }

    /// `theta`, `theta_star` and `interval`.
    fn vectors<'py>(&self, py: Python<'py>) -> Vec<Option<Bound<'py, PyAny>>> {
        self.vectors.iter().map(|vector| vector.as_ref().map(|vector| array(py, vector))).collect()
    }

    fn names(&self) -> &[String] {
        &self.names
    }

    #[getter]
    fn folder(&self) -> Option<PathBuf> {
        self.rest.folder.clone()
    }

    #[getter]
    fn reprinted(&self) -> bool {
        self.rest.reprinted
    }

    /// Whether the model takes observations of a Box, in place of states.
    #[getter]
    fn observes_points(&self) -> PyResult<bool> {
        Ok(matches!(self.model().map_err(raised)?.layout(), Layout::Fourier(_)))
    }

    /// Named columns: an array with NaN for an empty cell, or a list of labels.
    fn predict<'py>(&self, py: Python<'py>, table: &Table) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
        let columns = pooled(py, 1, || {
            let predictions = self.model()?.predict(&table.0)?;
            let mut columns = vec![(Vec::new(), Vec::new()); predictions.columns.len()];
            for row in predictions.rows {
                for ((numbers, labels), field) in columns.iter_mut().zip(row) {
                    match field {
                        Field::Number(number) => numbers.push(number),
                        Field::Text(label) => {
                            numbers.push(f64::NAN);
                            labels.push(label);
                        }
                    }
                }
            }
            Ok(predictions.columns.into_iter().zip(columns))
        })?;
        let convert = |(name, (numbers, labels)): (String, (Vec<f64>, Vec<String>))| {
            let is_text = labels.iter().any(|label| !label.is_empty());
            Ok((name, if is_text { PyList::new(py, labels)?.into_any() } else { array(py, &numbers) }))
        };
        columns.map(convert).collect()
    }
}
