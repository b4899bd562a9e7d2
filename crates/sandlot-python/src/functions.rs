//! Episodes in which Python's functions play, refereed inside the interpreter.

use std::time::Instant;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sandlot_base::json;
use sandlot_core::Slot;
use sandlot_core::referee::functions::{Call, Conduct, Exception, Functions};
use sandlot_core::referee::report::Line;

use crate::invalid;
use crate::rules::Rules;

/// Plays the episode that `call` asks for, and gives its files and how each function did, as JSON.
///
/// `seats` has one for each slot that holds a function. Without `rules`, the game is a bundled one.
#[pyfunction]
pub fn play_episode(
    call: &str,
    seats: Vec<Option<Seat>>,
    rules: Option<&Rules>,
) -> PyResult<String> {
    let call: Call = serde_json::from_str(call).map_err(invalid)?;
    if seats.len() != call.players.len() {
        return Err(invalid("there must be one seat for each player"));
    }
    let mut functions = Seats {
        conduct: vec![Conduct::default(); seats.len()],
        seats,
        interruption: None,
    };
    let played = match rules {
        Some(rules) => call.play(&rules.book, &mut functions),
        None => {
            sandlot_train::bundled(&call.game).and_then(|game| game.play(&call, &mut functions))
        }
    };
    rules.map_or(Ok(()), Rules::raise_interruption)?;
    let mut played = played.map_err(invalid)?;
    if let Ok(played) = &mut played {
        played.conduct = functions.conduct;
    }
    match functions.interruption {
        Some(interruption) => Err(interruption),
        None => Ok(json::compact(&played)),
    }
}

#[derive(FromPyObject)]
pub struct Seat<'py> {
    /// Takes a frame, and gives the reply, or else the fields of an exception as a dict.
    #[pyo3(item(0))]
    reply: Bound<'py, PyAny>,
    #[pyo3(item(1))]
    reads_whole_frames: bool,
}

struct Seats<'py> {
    seats: Vec<Option<Seat<'py>>>,
    conduct: Vec<Conduct>,
    /// What a seat lets through, such as Ctrl-C, is no failure of its function's, and ends the run.
    interruption: Option<PyErr>,
}

impl Seats<'_> {
    fn call(&mut self, slot: Slot, frame: &str) -> PyResult<Option<String>> {
        let Some(seat) = &self.seats[slot] else {
            return Ok(None);
        };
        let began = Instant::now();
        let reply = seat.reply.call1((frame,))?;
        if !reply.is_instance_of::<PyDict>() {
            self.conduct[slot].latency.record(began.elapsed());
            return reply.extract().map(Some);
        }
        self.conduct[slot].raised = Some(Exception {
            summary: reply.get_item("summary")?.extract()?,
            traceback: reply.get_item("traceback")?.extract()?,
        });
        Ok(None)
    }
}

impl Functions for Seats<'_> {
    fn reply(&mut self, slot: Slot, frame: &str) -> Option<String> {
        if self.interruption.is_some() {
            return None;
        }
        self.call(slot, frame).unwrap_or_else(|interruption| {
            self.interruption = Some(interruption);
            None
        })
    }

    fn reads_whole_frames(&self, slot: Slot) -> bool {
        let seat = self.seats[slot].as_ref();
        seat.is_some_and(|seat| seat.reads_whole_frames)
    }

    fn hear(&mut self, line: Line) {
        match line {
            Line::Fallback(fallback) => {
                let conduct = &mut self.conduct[fallback.slot];
                conduct.first_fallback.get_or_insert(fallback);
            }
            Line::Warning { slot, message } => {
                self.conduct[slot].first_warning.get_or_insert(message);
            }
            Line::Joined { .. } | Line::Asked { .. } | Line::Waited { .. } => {}
        }
    }
}
