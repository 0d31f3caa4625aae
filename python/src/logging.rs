//! The library's log, passed on to Python's logger `fedsa`.

use std::fmt::Debug;

use pyo3::prelude::*;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;

struct Forward;

impl<S: Subscriber> tracing_subscriber::Layer<S> for Forward {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "message" {
                message = format!("{value:?}");
            }
        });
        let method = match *event.metadata().level() {
            Level::ERROR => "error",
            Level::WARN => "warning",
            _ => "info",
        };
        Python::try_attach(|py| {
            let logger = py.import("logging").and_then(|logging| logging.call_method1("getLogger", ("fedsa",)));
            if let Err(error) = logger.and_then(|logger| logger.call_method1(method, (message,))) {
                error.write_unraisable(py, None);
            }
        });
    }
}

/// Starts passing it on. The command line logs by itself, so this is not done on import.
#[pyfunction]
pub fn forward_logs() {
    tracing_subscriber::registry().with(Forward).with(Targets::new().with_target("fedsa", Level::INFO)).try_init().ok();
}
