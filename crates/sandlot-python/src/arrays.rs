//! Observations out to NumPy, and actions in from Python.

use numpy::PyArray1;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyBool;
use sandlot_train::Arrays;

use crate::invalid;

pub type Observed<'py> = (Bound<'py, PyArray1<f32>>, Bound<'py, PyArray1<i8>>);

/// The names and the shapes of a game's arrays.
#[pyclass(frozen, get_all, module = "sandlot._native")]
pub struct Layout {
    features: Vec<String>,
    /// For each head, its name and its choices.
    heads: Vec<(String, Vec<String>)>,
}

#[pymethods]
impl Layout {
    #[new]
    fn new(game: &str) -> PyResult<Self> {
        let layout = sandlot_train::bundled(game).map_err(invalid)?.layout();
        let heads = layout.heads.iter().cloned();
        Ok(Self {
            features: layout.features.clone(),
            heads: heads.map(|head| (head.name, head.choices)).collect(),
        })
    }
}

/// Where one slot's arrays are written before Python gets its own copies.
pub struct Buffers {
    observation: Vec<f32>,
    mask: Vec<i8>,
}

impl Buffers {
    pub fn new(layout: &sandlot_train::Layout) -> Self {
        Self {
            observation: vec![0.0; layout.features.len()],
            mask: vec![0; layout.mask_width()],
        }
    }

    pub fn arrays(&mut self) -> Arrays<'_> {
        Arrays {
            observation: &mut self.observation,
            mask: &mut self.mask,
        }
    }

    pub fn copies<'py>(&self, py: Python<'py>) -> Observed<'py> {
        (
            PyArray1::from_slice(py, &self.observation),
            PyArray1::from_slice(py, &self.mask),
        )
    }
}

/// Reads one action: a whole number, or one for each of several heads.
pub fn choices(layout: &sandlot_train::Layout, action: &Bound<PyAny>) -> PyResult<Vec<usize>> {
    let heads = layout.heads.len();
    let wrong_type = || {
        let wanted = match heads {
            1 => "a whole number".to_owned(),
            _ => format!("a sequence of {heads} whole numbers"),
        };
        let given = sandlot_base::text::one_line(&format!("{action:?}"), 80);
        PyTypeError::new_err(format!("an action must be {wanted}, not {given}"))
    };
    let number = |value: &Bound<PyAny>| match value.extract::<i64>() {
        Ok(number) if !value.is_instance_of::<PyBool>() => Ok(number),
        _ => Err(wrong_type()),
    };
    if heads == 1 {
        return layout.check(&[number(action)?]).map_err(invalid);
    }
    let given = action.len().map_err(|_| wrong_type())?;
    if given != heads {
        let why = format!("an action must have {heads} numbers, not {given}");
        return Err(invalid(why));
    }
    let numbers = (0..heads).map(|head| number(&action.get_item(head).map_err(|_| wrong_type())?));
    layout
        .check(&numbers.collect::<PyResult<Vec<_>>>()?)
        .map_err(invalid)
}
