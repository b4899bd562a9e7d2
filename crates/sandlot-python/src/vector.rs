//! Many games, stepped together without the GIL.

use std::sync::Mutex;

use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use sandlot_core::Slot;
use sandlot_train::{Autoreset, Stepped};

use crate::table::Game;
use crate::{inside, invalid, reraised};

type Rows<'py, T> = Bound<'py, PyArray2<T>>;
type Column<'py, T> = Bound<'py, PyArray1<T>>;

/// The fields of [`Stepped`], in their order.
type Step<'py> = (
    Rows<'py, f32>,
    Rows<'py, i8>,
    Column<'py, f32>,
    Column<'py, bool>,
    Column<'py, bool>,
    Rows<'py, f64>,
    Rows<'py, f32>,
);

/// Games of one config, each with one learner.
#[pyclass(module = "sandlot._native")]
pub struct Vector(Mutex<sandlot_train::Vector>);

#[pymethods]
impl Vector {
    /// `slots` has the learner's slot in each game.
    #[new]
    fn new(
        game: &Game,
        slots: Vec<Slot>,
        opponent: Bound<PyAny>,
        autoreset: &str,
        threads: usize,
    ) -> PyResult<Self> {
        let autoreset = match autoreset {
            "NextStep" => Autoreset::NextStep,
            "SameStep" => Autoreset::SameStep,
            "Disabled" => Autoreset::Disabled,
            other => return Err(invalid(format!("there is no autoreset mode {other:?}"))),
        };
        let seated = |slot| Ok((game.table(Some((slot, opponent.clone())))?, slot));
        let tables = slots.into_iter().map(seated).collect::<PyResult<_>>()?;
        let vector = sandlot_train::Vector::new(tables, autoreset, threads).map_err(invalid)?;
        Ok(Self(Mutex::new(vector)))
    }

    /// Resets the games that are `chosen`. One with no seed goes on from its previous seed.
    fn reset<'py>(
        &mut self,
        py: Python<'py>,
        seeds: Vec<Option<u64>>,
        chosen: Vec<bool>,
    ) -> PyResult<(Rows<'py, f32>, Rows<'py, i8>)> {
        let vector = inside(&mut self.0);
        let seed_of = |row: usize| {
            seeds
                .get(row)
                .copied()
                .filter(|_| chosen.get(row) == Some(&true))
        };
        let stepped = py.detach(|| vector.reset(seed_of)).map_err(reraised)?;
        let (observations, masks, ..) = to_numpy(py, stepped)?;
        Ok((observations, masks))
    }

    /// `actions` has the games' actions one after another.
    fn step<'py>(
        &mut self,
        py: Python<'py>,
        actions: PyReadonlyArray1<i64>,
    ) -> PyResult<Step<'py>> {
        let vector = inside(&mut self.0);
        if let Some(obstacle) = vector.obstacle() {
            return Err(PyRuntimeError::new_err(obstacle));
        }
        let choices = vector
            .layout()
            .check(actions.as_slice()?)
            .map_err(invalid)?;
        let stepped = py.detach(|| vector.step(&choices)).map_err(reraised)?;
        to_numpy(py, stepped)
    }

    /// The seed of each game's episode.
    fn seeds(&mut self) -> Vec<u64> {
        inside(&mut self.0).tables().map(|it| it.seed()).collect()
    }

    /// The play-by-play of each game's episode.
    fn narrate(&mut self) -> Vec<String> {
        let tables = inside(&mut self.0).tables();
        tables.map(|table| table.narrate()).collect()
    }
}

/// The arrays take over the memory, so nothing is copied.
fn to_numpy(py: Python<'_>, stepped: Stepped) -> PyResult<Step<'_>> {
    fn rows<T: Element>(py: Python<'_>, games: usize, values: Vec<T>) -> PyResult<Rows<'_, T>> {
        let shape = [games, values.len() / games];
        values.into_pyarray(py).reshape(shape)
    }
    let games = stepped.rewards.len();
    Ok((
        rows(py, games, stepped.observations)?,
        rows(py, games, stepped.masks)?,
        stepped.rewards.into_pyarray(py),
        stepped.ended.into_pyarray(py),
        stepped.illegal.into_pyarray(py),
        rows(py, games, stepped.scores)?,
        rows(py, games, stepped.final_observations)?,
    ))
}
