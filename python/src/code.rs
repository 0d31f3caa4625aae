//! The user's Python code behind the library's traits. The adapters are those of `fedsa/_code.py`.

use std::collections::BTreeMap;

use fedsa::common::{
    AgentState, Brief, Cohort, Description, Evaluation, Order, Prepared, Routine, Site, Stream, Upload, Verdict,
};
use fedsa::{
    Code, Environment, Fault, LocalRound, LocalUpdate, Observations, SampleOperator, Spaces, Transition, UserCode,
    UserSite,
};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::buffer::PyBuffer;
use pyo3::call::PyCallArgs;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::convert::array;

type NamedSite = (String, Box<dyn Site>);

pub fn sites(adapters: &[Bound<PyAny>]) -> PyResult<Vec<NamedSite>> {
    adapters.iter().map(site).collect()
}

pub fn site(adapter: &Bound<PyAny>) -> PyResult<NamedSite> {
    let (name, version): (String, String) =
        (adapter.getattr("name")?.extract()?, adapter.getattr("version")?.extract()?);
    let rows = adapter.getattr("rows")?.extract()?;
    let direct = adapter.getattr_opt("direct")?.filter(|function| !function.is_none()).map(Bound::unbind);
    let python = |spaces| Adapter { object: adapter.clone().unbind(), direct, rows, spaces };
    let code = match &*adapter.getattr("kind")?.extract::<String>()? {
        "operator" => Code::operator(python(None)),
        "update" => Code::update(python(None)),
        _ => {
            let observations = match adapter.getattr("states")?.extract()? {
                Some(states) => Observations::Discrete(states),
                None => Observations::Box(adapter.getattr("bounds")?.extract()?),
            };
            Code::environment(python(Some(Spaces { observations, actions: adapter.getattr("actions")?.extract()? })))
        }
    };
    Ok((name.clone(), Box::new(Attached(UserSite::new(name, code).version(&version)))))
}

struct Adapter {
    object: Py<PyAny>,
    /// The user's function, if it takes nothing but θ.
    direct: Option<Py<PyAny>>,
    rows: Option<u64>,
    spaces: Option<Spaces>,
}

impl Adapter {
    /// An exception stays with the adapter, to be raised once the run has ended. Only its type may leave the site.
    fn call<T>(&self, call: impl for<'py> FnOnce(Python<'py>, &Bound<'py, PyAny>) -> PyResult<T>) -> Result<T, Fault> {
        Python::attach(|py| {
            let object = self.object.bind(py);
            call(py, object).map_err(|error| {
                let words = object.call_method1("failed", (error.into_value(py),)).and_then(|words| words.extract());
                let (message, redacted): (String, String) =
                    words.unwrap_or_else(|_| ("its code failed".into(), "its code failed".into()));
                Fault::failed(message).redacted_as(redacted)
            })
        })
    }

    /// Writes what the user's function makes of `theta`. `arguments` adds to θ whatever else it may want.
    fn apply<'py, A: PyCallArgs<'py>>(
        &self,
        theta: Bound<'py, PyAny>,
        arguments: impl FnOnce(Bound<'py, PyAny>) -> A,
        result: &mut [f64],
    ) -> PyResult<()> {
        let py = theta.py();
        let object = self.object.bind(py);
        let returned = match &self.direct {
            Some(function) => function.bind(py).call1((theta,))?,
            None => object.call_method1(intern!(py, "call"), arguments(theta))?,
        };
        match returned.cast::<PyArray1<f64>>().ok().and_then(|array| array.to_vec().ok()) {
            Some(numbers) if numbers.len() == result.len() => result.copy_from_slice(&numbers),
            _ => fill(result, &object.call_method1("vector", (returned, result.len()))?)?,
        }
        Ok(())
    }
}

fn fill(target: &mut [f64], array: &Bound<PyAny>) -> PyResult<()> {
    PyBuffer::get(array)?.copy_to_slice(array.py(), target)
}

impl UserCode for Adapter {
    fn begin(&mut self, seed: u64) -> Result<(), Fault> {
        self.call(|_, object| object.call_method1("begin", (seed,)).map(drop))
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.call(|_, object| object.call_method0("save")?.extract())
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Fault> {
        self.call(|py, object| object.call_method1("restore", (PyBytes::new(py, saved),)).map(drop))
    }

    fn scores(&mut self, theta: &[f64]) -> Result<BTreeMap<String, f64>, Fault> {
        self.call(|py, object| object.call_method1("scores", (array(py, theta),))?.extract())
    }

    fn rows(&self) -> Option<u64> {
        self.rows
    }
}

impl SampleOperator for Adapter {
    fn sample(&mut self, theta: &[f64], _: &mut Stream, value: &mut [f64]) -> Result<(), Fault> {
        self.call(|py, _| self.apply(array(py, theta), |theta| (theta,), value))
    }
}

impl LocalUpdate for Adapter {
    fn update(&mut self, round: LocalRound, theta: &[f64], updated: &mut [f64]) -> Result<(), Fault> {
        let LocalRound { round, local_steps, step } = round;
        self.call(|py, _| self.apply(array(py, theta), |theta| (theta, round, local_steps, step), updated))
    }
}

impl Environment for Adapter {
    fn spaces(&self) -> Spaces {
        self.spaces.clone().expect("an environment's adapter has spaces")
    }

    fn reset(&mut self, seed: Option<u64>, observation: &mut [f64]) -> Result<(), Fault> {
        self.call(|py, object| observe(observation, &object.call_method1(intern!(py, "reset"), (seed,))?))
    }

    fn step(&mut self, action: usize, observation: &mut [f64]) -> Result<Transition, Fault> {
        self.call(|py, object| {
            let (seen, reward, terminated, truncated): (Bound<PyAny>, _, _, _) =
                object.call_method1(intern!(py, "step"), (action,))?.extract()?;
            observe(observation, &seen).map(|()| Transition { reward, terminated, truncated })
        })
    }
}

/// A state comes as its position, and a point as an array.
fn observe(observation: &mut [f64], seen: &Bound<PyAny>) -> PyResult<()> {
    match observation {
        [position] if seen.is_instance_of::<pyo3::types::PyInt>() => seen.extract().map(|seen| *position = seen),
        _ => fill(observation, seen),
    }
}

/// Takes the GIL once for a whole round. Taking it for every step would mean waiting for every busy thread each time.
struct Attached<T>(T);

impl Site for Attached<UserSite> {
    fn describe(&mut self, brief: &Brief) -> Result<Description, Fault> {
        self.0.describe(brief)
    }

    fn prepare(&mut self, routine: &Routine, layout: &[u8]) -> Result<Prepared, Fault> {
        let prepared = self.0.prepare(routine, layout)?;
        Ok(Prepared { cohort: Box::new(Attached(prepared.cohort)), ..prepared })
    }

    fn evaluate(&mut self, verdict: &Verdict) -> Result<Evaluation, Fault> {
        Python::attach(|_| self.0.evaluate(verdict))
    }
}

impl Cohort for Attached<Box<dyn Cohort>> {
    fn members(&self) -> usize {
        self.0.members()
    }

    fn run(&mut self, order: &Order, uploads: &mut [Upload]) -> Result<(), Fault> {
        Python::attach(|_| self.0.run(order, uploads))
    }

    fn save(&mut self, member: usize) -> Result<AgentState, Fault> {
        self.0.save(member)
    }

    fn restore(&mut self, member: usize, state: &AgentState) -> Result<(), Fault> {
        self.0.restore(member, state)
    }
}
