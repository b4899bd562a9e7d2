//! `sandlot._native`: the parts of the Python package that have to run inside the interpreter.
//! Those are the referee of an episode in which functions play, and the steps of training. All else
//! is done by the executable, so this starts no program and takes no signal.
//!
//! `python/sandlot/_native.pyi` has the types, and the package's own modules are its only callers.

mod arrays;
mod encoder;
mod functions;
mod rules;
mod table;
mod vector;

use pyo3::prelude::*;

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use crate::arrays::Layout;
    #[pymodule_export]
    use crate::encoder::Encoder;
    #[pymodule_export]
    use crate::functions::play_episode;
    #[pymodule_export]
    use crate::rules::{Episode, Rules};
    #[pymodule_export]
    use crate::table::{Game, Table};
    #[pymodule_export]
    use crate::vector::Vector;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        use sandlot_games::ninth::solver::{Cache, keep_solutions_in};
        use sandlot_io::cache::{read, write};

        keep_solutions_in(Cache { read, write });
        Ok(())
    }
}

/// A refusal of ours, as a `ValueError`.
fn invalid(why: impl ToString) -> PyErr {
    pyo3::exceptions::PyValueError::new_err(why.to_string())
}

/// The exception that an opponent raised, as it was.
fn reraised(raised: sandlot_train::Raised) -> PyErr {
    match raised.downcast() {
        Ok(error) => *error,
        Err(other) => invalid(other),
    }
}

/// What a mutex holds. Python's classes must be `Sync`, and PyO3 has already made sure that a
/// method with `&mut self` is alone, so nothing is locked.
fn inside<T>(mutex: &mut std::sync::Mutex<T>) -> &mut T {
    let held = mutex.get_mut();
    held.unwrap_or_else(std::sync::PoisonError::into_inner)
}
