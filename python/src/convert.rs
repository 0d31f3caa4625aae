//! Arrays, tables, documents and errors, between the two languages.

use std::path::PathBuf;

use fedsa::tables::{Column, Input};
use fedsa::{Fault, FaultKind};
use numpy::PyArray1;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::PyList;

pyo3::import_exception!(fedsa._errors, InputError);
pyo3::import_exception!(fedsa._errors, RunError);
pyo3::import_exception!(fedsa._errors, DivergedError);

/// The exception for a fault, with the message that the command line would print.
pub fn raised(fault: Fault) -> PyErr {
    let message = fedsa::report::text::printable(&fault.to_string());
    match fault.kind {
        FaultKind::BadInput => InputError::new_err(message),
        FaultKind::Diverged => DivergedError::new_err(message),
        FaultKind::Failed => RunError::new_err(message),
    }
}

/// Does `work` without the GIL, on threads that end with it. Rayon's global threads would be missing after a fork.
pub fn pooled<T: Send>(py: Python, threads: usize, work: impl FnOnce() -> Result<T, Fault> + Send) -> PyResult<T> {
    let pool = || rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(Fault::failed);
    py.detach(|| pool()?.install(work)).map_err(raised)
}

/// For [`pooled`]: a thread for each core.
pub const EVERY_CORE: usize = 0;

/// A new NumPy array.
pub fn array<'py>(py: Python<'py>, values: &[f64]) -> Bound<'py, PyAny> {
    PyArray1::from_slice(py, values).into_any()
}

/// The numbers of an array of `float64`.
pub fn numbers(array: &Bound<PyAny>) -> PyResult<Vec<f64>> {
    PyBuffer::get(array)?.to_vec(array.py())
}

pub fn json(document: &impl serde::Serialize) -> Result<String, Fault> {
    serde_json::to_string(document).map_err(Fault::failed)
}

/// A table for the one table reader.
#[pyclass(frozen, module = "fedsa._native")]
pub struct Table(pub Input);

#[pymethods]
impl Table {
    /// Each column is an array of `float64` or a list of text, with NaN or `None` for an empty cell.
    #[new]
    fn new(name: String, columns: Vec<(String, Bound<PyAny>)>) -> PyResult<Self> {
        let column = |(name, cells): (String, Bound<PyAny>)| {
            let is_text = cells.is_instance_of::<PyList>();
            Ok((name, if is_text { Column::Text(cells.extract()?) } else { Column::Numbers(numbers(&cells)?) }))
        };
        Ok(Self(Input::columns(name, columns.into_iter().map(column).collect::<PyResult<_>>()?)))
    }

    #[staticmethod]
    fn file(path: PathBuf) -> Self {
        Self(Input::path(path))
    }
}
