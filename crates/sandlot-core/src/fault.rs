//! Faults in a game's rules, and how they reach whoever drives the referee.
//!
//! The methods of [`Game`] cannot fail, which keeps the referee simple and fast. A fault therefore
//! unwinds, as a panic in the rules does, and [`Trail::guard`] catches both.

use std::any::Any;
use std::backtrace::Backtrace;
use std::cell::Cell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, MutexGuard, PoisonError};

use sandlot_base::{json, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Decision, Game};

/// A longer list of moves is shown as its start and its end.
const SHOWN_MOVES: [usize; 2] = [4, 20];

const PATIENCE_FOR_A_REPLAY: u32 = 6;

/// Something that is wrong with the rules, and how to get there again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// What went wrong, in one line.
    pub summary: String,
    /// Where in the rules, as their language prints it. It may be empty.
    pub traceback: String,
    /// The episode's seed.
    pub seed: u64,
    /// Each decision up to the fault, in words.
    pub moves: Vec<String>,
}

impl Fault {
    /// What went wrong, as the first line of an error.
    pub fn headline(&self) -> String {
        format!("the rules failed: {}", self.summary)
    }

    /// The seed and the moves, a line for each.
    pub fn way_there(&self) -> Vec<String> {
        let (seed, count) = (self.seed, self.moves.len());
        let mut lines = vec![match count {
            0 => format!("with the seed {seed}, before any move"),
            _ => format!(
                "with the seed {seed}, after {}:",
                text::count(count, "move")
            ),
        }];
        let [first, last] = SHOWN_MOVES;
        for (index, played) in self.moves.iter().enumerate() {
            if index < first || count - index <= last {
                lines.push(format!("  {}. {}", index + 1, text::one_line(played, 200)));
            } else if index == first {
                lines.push("  …".to_owned());
            }
        }
        lines
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.headline())?;
        writeln!(f, "{}", self.way_there().join("\n"))?;
        f.write_str(&self.traceback)
    }
}

impl std::error::Error for Fault {}

/// A fault before its seed and its moves are known.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Broken {
    /// What went wrong, in one line.
    #[serde(rename = "fault")]
    pub summary: String,
    /// Where in the rules. It may be empty.
    #[serde(default)]
    pub traceback: String,
}

impl From<String> for Broken {
    fn from(summary: String) -> Self {
        Self {
            summary,
            traceback: String::new(),
        }
    }
}

/// Leaves the rules for the nearest [`Trail::guard`]. Unlike a panic, it prints nothing.
#[cold]
pub fn raise(broken: impl Into<Broken>) -> ! {
    panic::resume_unwind(Box::new(broken.into()))
}

/// The JSON of something that the rules made. If it has none, that is a fault.
pub fn value(what: &str, made: &impl Serialize) -> Value {
    serde_json::to_value(made).unwrap_or_else(|why| raise(format!("{what} is not JSON: {why}")))
}

/// The same as one line of text.
pub fn compact(what: &str, made: &impl Serialize) -> String {
    serde_json::to_string(made).unwrap_or_else(|why| raise(format!("{what} is not JSON: {why}")))
}

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
    static PLACE_OF_PANIC: Cell<String> = const { Cell::new(String::new()) };
}

/// From now on a guarded panic prints nothing, and its fault has a traceback. This changes the
/// whole process, so it is for a program's `main` or a test.
pub fn trace_panics() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location() {
            Some(place) if IS_GUARDED.get() => {
                let frames = frames_of_the_rules(&Backtrace::force_capture().to_string());
                PLACE_OF_PANIC.set(format!("panicked at {place}\n{frames}"));
            }
            _ => usual(info),
        }));
    });
}

/// The lines of a backtrace that are neither the standard library's nor the referee's.
fn frames_of_the_rules(backtrace: &str) -> String {
    const OTHERS: [&str; 7] = [
        "std::", "core::", "alloc::", "sandlot_", "tokio::", "_", "rust_",
    ];
    let (mut kept, mut is_kept) = (String::new(), false);
    for line in backtrace.lines().map(str::trim) {
        if let Some((_number, name)) = line.split_once(": ") {
            let path = name.trim_start_matches('<');
            is_kept = path.contains("::") && !OTHERS.iter().any(|other| path.starts_with(other));
            kept.extend(is_kept.then(|| format!("  in {name}\n")));
        } else if is_kept {
            kept += &format!("      {line}\n");
        }
    }
    kept
}

/// Runs `work`, in which rules are called, and gives the fault that they raise.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Broken> {
    let was_guarded = IS_GUARDED.replace(true);
    // What `work` has touched is not played on after a fault, so it need not be whole.
    let done = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(was_guarded);
    done.map_err(explain)
}

fn explain(payload: Box<dyn Any + Send>) -> Broken {
    let payload = match payload.downcast::<Broken>() {
        Ok(broken) => return *broken,
        Err(payload) => payload,
    };
    let written = payload.downcast_ref::<String>().map(String::as_str);
    let message = written.or(payload.downcast_ref::<&str>().copied());
    Broken {
        summary: format!("panic: {}", message.unwrap_or("it has no message")),
        traceback: PLACE_OF_PANIC.take(),
    }
}

/// The seed and the moves of the episode that one thread is playing. They are kept apart from the
/// referee, so that another thread can read them while the rules are stuck in a loop.
pub struct Trail<G: Game>(Mutex<Progress<G>>);

struct Progress<G: Game> {
    seed: u64,
    moves: Vec<Decision<G>>,
    /// Grows whenever work begins, and with each turn.
    steps: u64,
    /// How many times the usual limit the current work may take. It is 0 while there is none.
    patience: u32,
}

impl<G: Game> Default for Trail<G> {
    fn default() -> Self {
        Self(Mutex::new(Progress {
            seed: 0,
            moves: Vec::new(),
            steps: 0,
            patience: 0,
        }))
    }
}

impl<G: Game> Trail<G> {
    fn progress(&self) -> MutexGuard<'_, Progress<G>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An episode begins.
    pub fn begin(&self, seed: u64) {
        let mut progress = self.progress();
        progress.seed = seed;
        progress.moves.clear();
        progress.steps += 1;
    }

    /// This turn is about to be played.
    #[inline]
    pub fn add(&self, turn: &[Decision<G>]) {
        let mut progress = self.progress();
        progress.moves.extend_from_slice(turn);
        progress.steps += 1;
    }

    /// As [`catch`], with the seed and the moves. The time that `work` takes is the rules'.
    pub fn guard<T>(&self, work: impl FnOnce() -> T) -> Result<T, Fault> {
        self.guard_with(1, work)
    }

    /// The same for work that plays a whole episode again, and puts none of its turns on the trail.
    pub fn guard_replaying<T>(&self, work: impl FnOnce() -> T) -> Result<T, Fault> {
        self.guard_with(PATIENCE_FOR_A_REPLAY, work)
    }

    fn guard_with<T>(&self, patience: u32, work: impl FnOnce() -> T) -> Result<T, Fault> {
        let mark = |patience| {
            let mut progress = self.progress();
            progress.patience = patience;
            progress.steps += 1;
        };
        mark(patience);
        let done = catch(work);
        mark(0);
        done.map_err(|broken| self.fault(broken))
    }

    /// A number that stays the same only while the rules are stuck, and how many times the usual
    /// limit it may do that. `None` while they are not called.
    pub fn position(&self) -> Option<(u64, u32)> {
        let progress = self.progress();
        (progress.patience > 0).then_some((progress.steps, progress.patience))
    }

    /// A fault at this point of the episode.
    pub fn fault(&self, Broken { summary, traceback }: Broken) -> Fault {
        let progress = self.progress();
        let in_words = |decision: &Decision<G>| {
            let (slot, action) = (decision.slot, json::compact(&decision.action));
            let fallback = decision.fallback.map_or("", |_| " (the fallback)");
            format!("slot {slot}: {action}{fallback}")
        };
        Fault {
            summary,
            traceback,
            seed: progress.seed,
            moves: progress.moves.iter().map(in_words).collect(),
        }
    }
}

/// The fault of an episode that has gone past its game's most moves.
#[cold]
pub(crate) fn no_end(most_moves: usize) -> ! {
    raise(format!(
        "the game has no end: it still asks after {most_moves} moves (if it can be that long, raise its most_moves)"
    ))
}
