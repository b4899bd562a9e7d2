//! Keeps equilibria, in this process and wherever the program says.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use sandlot_base::json;
use sandlot_core::Game;

use super::{Habits, Limits, Solution};
use crate::ninth::BottomOfTheNinth;

/// Raised whenever the solver would give other numbers, or store them differently.
const FORMAT: u32 = 1;
/// A hub may be asked for any number of configs.
const MOST_IN_MEMORY: usize = 4;

/// Somewhere to keep text between runs. This crate does no I/O, so the program provides it.
#[derive(Clone, Copy)]
pub struct Cache {
    /// Gives what was written under a name, if it is still there and unchanged.
    pub read: fn(&str) -> Option<String>,
    /// Keeps text under a name, if it can.
    pub write: fn(&str, &str),
}

/// It is filled by the first thread that needs it, and the others wait for that one.
type Entry = Arc<OnceLock<Arc<Solution>>>;

static CACHE: OnceLock<Cache> = OnceLock::new();
/// The latest to be used comes last.
static IN_MEMORY: Mutex<Vec<(Limits, Entry)>> = Mutex::new(Vec::new());

/// From now on, this process looks for equilibria in `cache`, and keeps them there.
pub fn keep_solutions_in(cache: Cache) {
    CACHE.get_or_init(|| cache);
}

pub fn equilibrium(limits: Limits) -> Arc<Solution> {
    let solve = || Arc::new(read_or_solve(limits));
    entry(limits).get_or_init(solve).clone()
}

fn entry(limits: Limits) -> Entry {
    let mut entries = IN_MEMORY.lock().unwrap_or_else(PoisonError::into_inner);
    let known = entries.iter().position(|(known, _)| *known == limits);
    let entry = known.map_or_else(Entry::default, |index| entries.remove(index).1);
    if entries.len() == MOST_IN_MEMORY {
        entries.remove(0);
    }
    entries.push((limits, entry.clone()));
    entry
}

fn read_or_solve(limits: Limits) -> Solution {
    let Some(cache) = CACHE.get() else {
        return Solution::against(limits, Habits::default());
    };
    let name = format!(
        "{}-{}-{}-{}.rules-{}.format-{FORMAT}",
        BottomOfTheNinth::NAME,
        limits.innings,
        limits.max_pa_per_half,
        limits.max_pitches_per_pa,
        BottomOfTheNinth::RULES_VERSION,
    );
    let packed = (cache.read)(&name).and_then(|text| serde_json::from_str(&text).ok());
    let stored = packed.and_then(Solution::unpack);
    stored
        .filter(|it| it.model.limits == limits)
        .unwrap_or_else(|| {
            let solution = Solution::against(limits, Habits::default());
            (cache.write)(&name, &json::compact(&solution.pack()));
            solution
        })
}
