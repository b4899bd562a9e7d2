//! Arrays from the frames of a live episode.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;

use crate::arrays::{Buffers, Observed, choices};
use crate::{inside, invalid};

/// Follows one slot through one episode.
#[pyclass(module = "sandlot._native")]
pub struct Encoder {
    encoder: Mutex<Box<dyn sandlot_train::Encoder>>,
    layout: Arc<sandlot_train::Layout>,
    buffers: Buffers,
}

#[pymethods]
impl Encoder {
    #[new]
    fn new(game: &str) -> PyResult<Self> {
        let game = sandlot_train::bundled(game).map_err(invalid)?;
        let layout = game.layout();
        Ok(Self {
            encoder: Mutex::new(game.encoder()),
            buffers: Buffers::new(&layout),
            layout,
        })
    }

    fn observe<'py>(&mut self, py: Python<'py>, frame: &str) -> PyResult<Observed<'py>> {
        let observed = inside(&mut self.encoder).observe(frame, self.buffers.arrays());
        observed.map_err(invalid)?;
        Ok(self.buffers.copies(py))
    }

    fn action(&mut self, action: &Bound<PyAny>) -> PyResult<String> {
        let choices = choices(&self.layout, action)?;
        inside(&mut self.encoder).action(&choices).map_err(invalid)
    }
}
