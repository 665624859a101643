//! The stores of `slic_rs/_stores.py`, through which `slic-io` reads Zarr that is in no folder.

use std::io;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use slic_io::{ByteRange, ZarrStore};

pub struct Store(pub Py<PyAny>);

/// Any exception is a failure. Only the store's own `None` means that a key is absent.
fn failure(error: PyErr) -> io::Error {
    io::Error::other(error.to_string())
}

impl ZarrStore for Store {
    fn get(&self, key: &str, range: Option<ByteRange>) -> io::Result<Option<Vec<u8>>> {
        let (start, stop) = match range {
            None => (None, None),
            Some(ByteRange::Within(range)) => (Some(i128::from(range.start)), Some(range.end)),
            Some(ByteRange::Last(count)) => (Some(-i128::from(count)), None),
        };
        let get = |py: Python<'_>| {
            let value: Option<Bound<'_, PyBytes>> =
                self.0.bind(py).call_method1("get", (key, start, stop))?.extract()?;
            Ok(value.map(|bytes| bytes.as_bytes().to_vec()))
        };
        Python::attach(|py| get(py).map_err(failure))
    }

    fn list(&self, group: &str) -> io::Result<Vec<String>> {
        Python::attach(|py| {
            self.0.bind(py).call_method1("names", (group,)).and_then(|names| names.extract()).map_err(failure)
        })
    }
}
