//! The engine's errors as exceptions, with the messages that the command prints.

use std::fmt::Display;

use pyo3::create_exception;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use serde::Serialize;

create_exception!(featgen, Error, PyException, "Why featgen stopped.");
create_exception!(
    featgen,
    ConfigError,
    Error,
    "A config has mistakes, alone or against a schema. `problems` lists them all."
);
create_exception!(
    featgen,
    BadValueError,
    Error,
    "A value stopped the work. See `feature`, `column`, `file` and `row`, which counts from 0."
);

pub fn refusal(cause: impl Display) -> PyErr {
    Error::new_err(cause.to_string())
}

pub trait OrRaise<T> {
    fn or_raise(self, py: Python) -> PyResult<T>;
}

impl<T> OrRaise<T> for featgen::Result<T> {
    fn or_raise(self, py: Python) -> PyResult<T> {
        self.or_else(|error| Err(exception(py, &error)?))
    }
}

fn exception(py: Python, error: &featgen::Error) -> PyResult<PyErr> {
    let (exception, attributes) = match error {
        featgen::Error::Config(problems) => {
            (ConfigError::new_err(error.to_string()), serde_json::json!({"problems": problems}))
        }
        featgen::Error::Value(value) => {
            (BadValueError::new_err(error.to_string()), serde_json::json!(value))
        }
        _ => return Ok(refusal(error)),
    };
    exception.value(py).setattr("__dict__", plain(py, &attributes)?)?;
    Ok(exception)
}

/// Data as Python's dicts, lists and scalars.
pub fn plain<'py>(py: Python<'py>, data: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    py.import("json")?.call_method1("loads", (serde_json::to_string(data).map_err(refusal)?,))
}
