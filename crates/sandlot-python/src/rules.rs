//! A game whose rules are in this interpreter.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use sandlot_base::json;
use sandlot_core::fault::{Broken, Trail};
use sandlot_core::linked::{self, Link, Linked};
use sandlot_core::referee::frames::{Answer, Frame};
use sandlot_core::referee::{Config, Player, Referee, Rulebook, policy_seed};
use sandlot_core::{Dice, Game, Slot, play_by_play};

use crate::{inside, invalid};

pyo3::import_exception!(sandlot._errors, RulesError);

/// Training has no clock.
const NOW: Duration = Duration::ZERO;

/// What the rules let through, such as Ctrl-C. It is no fault of theirs, and is raised as it is.
#[derive(Clone, Default)]
struct Interruption(Arc<Mutex<Option<PyErr>>>);

impl Interruption {
    fn keep(&self, error: PyErr) -> Broken {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
        "they were interrupted".to_owned().into()
    }

    fn raise(&self) -> PyResult<()> {
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        kept.map_or(Ok(()), Err)
    }
}

struct Session {
    answer: Py<PyAny>,
    interruption: Interruption,
}

impl Link for Session {
    fn exchange(&mut self, request: &str) -> Result<String, Broken> {
        let reply = Python::attach(|py| self.answer.call1(py, (request,))?.extract(py));
        reply.map_err(|error| self.interruption.keep(error))
    }
}

/// `open()` gives a function that answers the requests of the rules protocol.
#[pyclass(frozen, module = "sandlot._native")]
pub struct Rules {
    pub book: Rulebook<Linked>,
    interruption: Interruption,
}

#[pymethods]
impl Rules {
    #[new]
    fn new(open: Py<PyAny>) -> PyResult<Self> {
        let interruption = Interruption::default();
        let shared = interruption.clone();
        let open = move || -> Result<Box<dyn Link>, Broken> {
            let answer = Python::attach(|py| open.call0(py)).map_err(|error| shared.keep(error))?;
            let interruption = shared.clone();
            Ok(Box::new(Session {
                answer,
                interruption,
            }))
        };
        let book = linked::rulebook(Box::new(open));
        interruption.raise()?;
        Ok(Self {
            book: book.map_err(|broken| RulesError::new_err(broken.summary))?,
            interruption,
        })
    }

    /// The game's own fields of a config, with their defaults.
    fn settings(&self, config: &str) -> PyResult<String> {
        Ok(json::compact(&self.config(config)?.settings))
    }
}

impl Rules {
    fn config(&self, text: &str) -> PyResult<Config<Linked>> {
        let value = serde_json::from_str(text).map_err(invalid)?;
        self.book.config(value).map_err(invalid)
    }

    /// Fails with what interrupted the rules, if anything has.
    pub fn raise_interruption(&self) -> PyResult<()> {
        self.interruption.raise()
    }
}

/// One episode under the referee, whose caller answers for every slot.
#[pyclass(module = "sandlot._native")]
pub struct Episode {
    referee: Mutex<Referee<Linked>>,
    trail: Arc<Trail<Linked>>,
    interruption: Interruption,
    names: Vec<String>,
    /// By slot, those that the player `random` would have.
    dice: Vec<Dice>,
}

fn guard<T>(
    trail: &Trail<Linked>,
    interruption: &Interruption,
    work: impl FnOnce() -> T,
) -> PyResult<T> {
    let done = trail.guard(work);
    interruption.raise()?;
    done.map_err(|fault| RulesError::new_err(fault.to_string().trim_end().to_owned()))
}

impl Episode {
    fn with_referee<T>(&mut self, work: impl FnOnce(&mut Referee<Linked>) -> T) -> PyResult<T> {
        guard(&self.trail, &self.interruption, || {
            work(inside(&mut self.referee))
        })
    }

    fn check(&self, slot: Slot) -> PyResult<()> {
        match slot < self.names.len() {
            true => Ok(()),
            false => Err(invalid(format!("there is no slot {slot}"))),
        }
    }
}

#[pymethods]
impl Episode {
    #[new]
    fn new(rules: &Rules, config: &str, seed: u64) -> PyResult<Self> {
        let mut config = rules.config(config)?;
        // With a time-out of zero the game would start before the second slot sat down.
        config.player_connect_timeout_seconds = 1.0;
        let trail = Arc::<Trail<Linked>>::default();
        let start = || {
            let mut referee = Referee::on_trail(&config, seed, Some(trail.clone()));
            (0..config.slots()).for_each(|slot| referee.handle_connect(NOW, slot));
            referee
        };
        Ok(Self {
            referee: Mutex::new(guard(&trail, &rules.interruption, start)?),
            interruption: rules.interruption.clone(),
            names: Player::names(&config.players),
            dice: Vec::from_iter(
                (0..config.slots()).map(|slot| Dice::new(policy_seed(seed, slot))),
            ),
            trail,
        })
    }

    /// The asks that have been made since the last call, each with its slot.
    fn frames(&mut self) -> PyResult<Vec<(Slot, String)>> {
        self.with_referee(|referee| {
            let next = || {
                let asked = referee.poll_ask()?;
                Some((asked.slot, json::compact(&Frame::observation(asked, NOW))))
            };
            std::iter::from_fn(next).collect()
        })
    }

    /// Gives a slot's message to the referee. If the fallback is played, it says why.
    fn reply(&mut self, slot: Slot, message: &str) -> PyResult<Option<String>> {
        self.check(slot)?;
        let answer = Answer::read(message.as_bytes());
        self.with_referee(|referee| {
            referee.handle_reply(NOW, slot, None, |game, slot, ask| {
                answer.check(game, slot, ask)
            });
            referee.poll_fallback().map(|missed| missed.why.detail)
        })
    }

    /// The message that the player `random` would send for the slot's open ask.
    fn random_reply(&mut self, slot: Slot) -> PyResult<String> {
        self.check(slot)?;
        let referee = inside(&mut self.referee);
        let legal = referee
            .open_ask(slot)
            .map(|ask| referee.game().legal(slot, ask));
        let action = legal.map(|legal| legal.random(&mut self.dice[slot]));
        Ok(serde_json::json!({"type": "action", "action": action}).to_string())
    }

    fn view(&mut self, slot: Slot) -> PyResult<String> {
        self.check(slot)?;
        self.with_referee(|referee| referee.game().view(Some(slot)).to_string())
    }

    /// The seed of the episode that follows one with this seed.
    #[staticmethod]
    fn seed_after(seed: u64) -> u64 {
        sandlot_train::seed_after(seed)
    }

    /// `None` until it is over.
    fn scores(&mut self) -> Option<Vec<f64>> {
        Some(inside(&mut self.referee).results()?.outcome.scores)
    }

    fn narrate(&mut self) -> String {
        let referee = inside(&mut self.referee);
        let mut lines = play_by_play::<Linked>(referee.events(), &self.names);
        lines.extend(
            referee
                .results()
                .map(|results| Linked::scoreboard(&results.outcome)),
        );
        lines.join("\n")
    }
}
