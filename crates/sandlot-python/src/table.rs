//! One game for learners.

use std::sync::{Arc, Mutex};

use pyo3::exceptions::PyRuntimeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use sandlot_core::Slot;
use sandlot_train::{Function, Opponent, Raised, Reward, Setup, Trainable};

use crate::arrays::{Buffers, Observed, choices};
use crate::{inside, invalid, reraised};

type Observation<'py> = Bound<'py, numpy::PyArray1<f32>>;

/// A bundled game with its config, and how its tables pay.
#[pyclass(frozen, module = "sandlot._native")]
pub struct Game {
    rules: &'static dyn Trainable,
    setup: Setup,
}

#[pymethods]
impl Game {
    #[new]
    fn new(name: &str, config: &str, shaped: bool, narrates: bool) -> PyResult<Self> {
        let reward = if shaped {
            Reward::Shaped
        } else {
            Reward::Outcome
        };
        Ok(Self {
            rules: sandlot_train::bundled(name).map_err(invalid)?,
            setup: Setup {
                config: serde_json::from_str(config).map_err(invalid)?,
                against: None,
                reward,
                narrates,
            },
        })
    }
}

impl Game {
    /// `against` has the learner's slot, and the name of a policy or what makes a function's seat.
    pub fn table(
        &self,
        against: Option<(Slot, Bound<PyAny>)>,
    ) -> PyResult<Box<dyn sandlot_train::Table>> {
        let setup = Setup {
            against: against.map(|(slot, given)| (slot, opponent(given))),
            ..self.setup.clone()
        };
        self.rules.table(&setup).map_err(invalid)
    }
}

fn opponent(given: Bound<PyAny>) -> Opponent {
    if let Ok(name) = given.extract() {
        return Opponent::Policy(name);
    }
    let new_seat = given.unbind();
    Opponent::Function(Arc::new(move || -> Result<Function, Raised> {
        let seat = Python::attach(|py| new_seat.call0(py))?;
        Ok(Box::new(move |frame| {
            Ok(Python::attach(|py| {
                seat.call1(py, (frame,))?.extract::<String>(py)
            })?)
        }))
    }))
}

/// One game, episode after episode.
#[pyclass(module = "sandlot._native")]
pub struct Table {
    table: Mutex<Box<dyn sandlot_train::Table>>,
    buffers: Buffers,
}

impl Table {
    /// The table, if an episode has been started and `slot` is one of its slots.
    fn started(&mut self, slot: Slot) -> PyResult<&mut dyn sandlot_train::Table> {
        let table = inside(&mut self.table);
        if slot >= table.slots() {
            Err(invalid(format!("there is no slot {slot}")))
        } else if !table.is_ready() {
            Err(PyRuntimeError::new_err("call reset() first"))
        } else {
            Ok(&mut **table)
        }
    }
}

#[pymethods]
impl Table {
    #[new]
    fn new(game: &Game, against: Option<(Slot, Bound<PyAny>)>) -> PyResult<Self> {
        let table = game.table(against)?;
        Ok(Self {
            buffers: Buffers::new(table.layout()),
            table: Mutex::new(table),
        })
    }

    /// Gives the seed that is played.
    fn reset(&mut self, seed: Option<u64>) -> PyResult<u64> {
        let table = inside(&mut self.table);
        table.reset(seed).map_err(reraised)?;
        Ok(table.seed())
    }

    /// The slots that have yet to decide in this turn. With none, the episode is over.
    fn asked(&mut self) -> PyResult<Vec<Slot>> {
        let table = self.started(0)?;
        let slots = 0..table.slots();
        Ok(slots.filter(|&slot| table.is_asked(slot)).collect())
    }

    fn observe<'py>(&mut self, py: Python<'py>, slot: Slot) -> PyResult<Observed<'py>> {
        self.started(slot)?;
        inside(&mut self.table).observe(slot, self.buffers.arrays());
        Ok(self.buffers.copies(py))
    }

    /// The action as one number for each head, or an exception that says what is wrong with it.
    fn check(&mut self, action: &Bound<PyAny>) -> PyResult<Vec<usize>> {
        choices(inside(&mut self.table).layout(), action)
    }

    /// Says whether the action was legal.
    fn decide(&mut self, slot: Slot, action: &Bound<PyAny>) -> PyResult<bool> {
        let table = self.started(slot)?;
        if table.is_over() {
            return Err(PyRuntimeError::new_err("the episode is over; call reset()"));
        }
        let choices = choices(table.layout(), action)?;
        table.decide(slot, &choices).map_err(reraised)
    }

    fn take_reward(&mut self, slot: Slot) -> PyResult<f32> {
        Ok(self.started(slot)?.take_reward(slot))
    }

    fn scores(&mut self) -> Option<Vec<f64>> {
        inside(&mut self.table).scores()
    }

    fn narrate(&mut self) -> PyResult<String> {
        Ok(self.started(0)?.narrate())
    }

    /// The whole of Gymnasium's `step` in one call, since the calls would cost more than the game.
    fn step<'py>(
        &mut self,
        py: Python<'py>,
        slot: Slot,
        action: &Bound<PyAny>,
    ) -> PyResult<(Observation<'py>, f32, bool, bool, Bound<'py, PyDict>)> {
        let is_legal = self.decide(slot, action)?;
        let (observation, mask) = self.observe(py, slot)?;
        let info = PyDict::new(py);
        info.set_item(intern!(py, "action_mask"), mask)?;
        info.set_item(intern!(py, "illegal_action"), !is_legal)?;
        let scores = self.scores();
        if let Some(scores) = &scores {
            info.set_item(intern!(py, "scores"), scores)?;
        }
        let reward = self.take_reward(slot)?;
        Ok((observation, reward, scores.is_some(), false, info))
    }
}
