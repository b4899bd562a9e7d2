//! Plays many episodes at random, and shrinks the first that shows a fault.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::moves::{Moves, Script};
use super::playout::{Depth, Stage};
use super::{Chance, refereed};
use crate::fault::{self, Fault, Trail};
use crate::referee::{Config, Rulebook};
use crate::{Dice, Game};

/// How many episodes a search plays if it has the time.
pub const EPISODES: u64 = 3000;
/// So many episodes at the start are thorough, and after those one in [`THOROUGH_SHARE`] is.
const THOROUGH_AT_FIRST: u64 = 200;
const THOROUGH_SHARE: u64 = 4;
/// One episode in so many is also played under the referee, with players that misbehave.
const REFEREED_SHARE: u64 = 50;
/// How many further seeds are tried for a shorter way to a fault.
const SEEDS_FOR_SHRINKING: u64 = 1000;

/// What a search found.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// The episodes that showed no fault.
    pub episodes: u64,
    /// How often a secret draw was changed, and the two worlds compared.
    pub redraws: u64,
    /// Whether the rules said that any draw is secret.
    pub has_secrets: bool,
    /// The names that they gave as secret, and that no draw of any episode had.
    pub never_drawn: Vec<String>,
    /// The first fault, by the shortest way that was found.
    pub fault: Option<Fault>,
    /// The variant in which that is.
    pub variant: Option<String>,
}

impl From<Fault> for Report {
    fn from(fault: Fault) -> Self {
        Self {
            fault: Some(fault),
            ..Self::default()
        }
    }
}

impl Report {
    /// What is wrong if the rules keep secrets, and one of them could not be tried.
    pub fn untried_secrets(&self) -> Option<String> {
        // In a search that was cut short, a rare draw may not have come up.
        let never_drawn = self
            .never_drawn
            .first()
            .filter(|_| self.episodes >= THOROUGH_AT_FIRST);
        if let Some(name) = never_drawn {
            return Some(format!(
                "the rules name `{name}` as secret, and no episode has a draw of that name"
            ));
        }
        (self.has_secrets && self.redraws == 0).then(|| {
            "the rules name secret draws, and none could be drawn again: each name must be that of a draw \
             with several options, and an option must print the same each time"
                .to_owned()
        })
    }
}

/// What the episodes so far have shown of the rules' secrets.
#[derive(Default)]
struct Secrets {
    named: BTreeSet<String>,
    drawn: BTreeSet<String>,
    redraws: u64,
}

/// A way to a fault.
struct Failing {
    script: Script,
    fault: Fault,
}

/// Searches each variant in turn, for as long as it `has_time`. It fails unless
///
/// - no method of the rules panics or raises, and all that they show is JSON,
/// - every legal action and every fallback is accepted, and no odd answer breaks them,
/// - each episode ends, also one in which no player answers, with a score for each slot,
/// - the same seed and moves show everyone the same again, and
/// - nobody sees a change when a draw that is secret from them is drawn again.
pub fn examine<G: Game, C: Chance<G>>(
    rules: &Rulebook<G>,
    trail: &Arc<Trail<G>>,
    has_time: &dyn Fn() -> bool,
) -> Result<Report, String> {
    let mut variants = Vec::new();
    for (name, config) in rules.about.configs()? {
        let config = rules
            .config(config)
            .map_err(|why| format!("the variant {name}: {why}"))?;
        variants.push((name, config));
    }
    let (mut report, mut secrets) = (Report::default(), Secrets::default());
    for (seed, (name, config)) in (1..=EPISODES).zip(variants.iter().cycle()) {
        let round = (seed - 1) / variants.len() as u64;
        if round > 0 && !has_time() {
            break;
        }
        let stage = Stage { config, trail };
        let is_thorough = seed <= THOROUGH_AT_FIRST || round.is_multiple_of(THOROUGH_SHARE);
        let depth = if is_thorough {
            Depth::Thorough
        } else {
            Depth::Quick
        };
        let moves = if round == 1 {
            Moves::Missed
        } else {
            at_random(seed, usize::MAX)
        };
        let fault = match stage.attempt::<C>(seed, moves, depth, &mut secrets) {
            Err(failing) => Some(stage.shrink::<C>(*failing, has_time)),
            Ok(()) => {
                let is_due = round % REFEREED_SHARE == 2;
                is_due
                    .then(|| under_the_referee(rules, config, seed, trail))
                    .flatten()
            }
        };
        if fault.is_some() {
            (report.fault, report.variant) = (fault, Some(name.clone()));
            break;
        }
        report.episodes += 1;
    }
    Ok(Report {
        redraws: secrets.redraws,
        has_secrets: !secrets.named.is_empty(),
        never_drawn: secrets.named.difference(&secrets.drawn).cloned().collect(),
        ..report
    })
}

fn at_random(seed: u64, most: usize) -> Moves<'static> {
    Moves::Random(Box::new(Dice::new(!seed)), most)
}

fn under_the_referee<G: Game>(
    rules: &Rulebook<G>,
    config: &Config<G>,
    seed: u64,
    trail: &Arc<Trail<G>>,
) -> Option<Fault> {
    let check = || {
        refereed::check_on(rules, config, seed, 200, Some(trail.clone()))
            .unwrap_or_else(|why| fault::raise(why))
    };
    trail.guard(check).err()
}

impl<G: Game> Stage<'_, G> {
    fn attempt<C: Chance<G>>(
        &self,
        seed: u64,
        moves: Moves,
        depth: Depth,
        secrets: &mut Secrets,
    ) -> Result<(), Box<Failing>> {
        let mut script = Script::new();
        let checked = self.trail.guard(|| {
            let first = self.play::<C>((seed, &[]), moves, depth, &mut script);
            secrets
                .drawn
                .extend(first.episode.draws().iter().map(|draw| draw.name.clone()));
            if depth == Depth::Thorough {
                // The first is still held, so rules in another process are played by a second one.
                self.check_repetition(seed, &script, &first);
                secrets.redraws += self.check_secrets(seed, &script, &first) as u64;
                secrets
                    .named
                    .extend(first.moments.into_iter().flat_map(|it| it.secret_names));
            }
        });
        checked.map_err(|fault| Box::new(Failing { script, fault }))
    }

    fn shrink<C: Chance<G>>(&self, mut best: Failing, has_time: &dyn Fn() -> bool) -> Fault {
        if best.script.len() >= self.config.about.most_moves {
            return best.fault;
        }
        let try_for_shorter = |best: &mut Failing, seed, moves: Moves| {
            let found = self
                .attempt::<C>(seed, moves, Depth::Thorough, &mut Secrets::default())
                .err();
            let is_better = |found: &Failing| {
                kind(&found.fault) == kind(&best.fault)
                    && found.fault.moves.len() < best.fault.moves.len()
            };
            let better = found.filter(|found| is_better(found));
            better.map(|better| *best = *better).is_some()
        };
        let mut size = best.script.len();
        while size > 0 && has_time() {
            let mut start = 0;
            while start + size <= best.script.len() && has_time() {
                let shorter = [&best.script[..start], &best.script[start + size..]].concat();
                let seed = best.fault.seed;
                if !try_for_shorter(&mut best, seed, Moves::Loose(&shorter)) {
                    start += if size > 4 { size } else { 1 };
                }
            }
            size = if size > 4 { size / 2 } else { size - 1 };
        }
        for seed in 1..=SEEDS_FOR_SHRINKING {
            let Some(most) = best.fault.moves.len().checked_sub(1).filter(|_| has_time()) else {
                break;
            };
            try_for_shorter(&mut best, seed, at_random(seed, most));
        }
        best.fault
    }
}

/// What two faults have in common if they are the same one. The rest of a summary quotes the state.
fn kind(fault: &Fault) -> (&str, Option<&str>) {
    let words = fault.summary.split(':').next().unwrap_or_default();
    let mut places = fault.traceback.lines().map(str::trim);
    (
        words,
        places.rfind(|line| line.starts_with("File ") || line.starts_with("panicked at ")),
    )
}
