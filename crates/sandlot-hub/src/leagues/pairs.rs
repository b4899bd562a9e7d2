//! One pair of a league: two episodes on one seed with the sides swapped, stored together or not at all.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};

use sandlot_base::error::{Error, Result};
use sandlot_core::referee::replay;
use sandlot_io::files;
use sandlot_run::contest::{Behaviour, ContestantResult, lineup};
use sandlot_run::engine::Engine;
use sandlot_run::episode::{Party, Record, Scratch, Source, names};
use sandlot_run::executor::{self, Executor, Retry, Work};
use sandlot_run::plan::{EpisodeSpec, Plans, Seating, Seed};
use serde_json::json;

use super::episodes::{Fault, Outcome};
use super::tables::episodes::{Files, add_pair};
use super::worker::Worker;
use crate::lock;
use crate::web::Answer;

/// The end of each log that is kept for its owner.
const LOG_KEPT: usize = 64 << 10;
/// The start of each slot's calls to models that is kept for its owner.
const CALLS_KEPT: u64 = 4 << 20;

struct Pair {
    plans: Plans,
    seed: Option<Seed>,
    /// In the order of the plans, since one job plays both.
    finished: Mutex<Vec<(Record, Files)>>,
}

impl Work for Pair {
    fn plans(&self) -> &Plans {
        &self.plans
    }

    fn count(&self) -> u64 {
        2
    }

    fn seed_of(&self, _: u64) -> Option<Seed> {
        self.seed
    }

    fn keep_files(&self, record: &mut Record, scratch: &Scratch) -> Result<()> {
        let files = files_to_keep(record, scratch, self.plans.first().seats.len());
        lock(&self.finished).push((record.clone(), files));
        Ok(())
    }
}

impl Worker<'_> {
    pub async fn play_pair(&self, engine: &Engine, ids: [i64; 2]) -> Answer<()> {
        let [(one, league), (other, _)] = [self.enrolled(ids[0])?, self.enrolled(ids[1])?];
        let (players, entrants): (_, Vec<_>) = [
            self.player(engine, &one, &league).await?,
            self.player(engine, &other, &league).await?,
        ]
        .into_iter()
        .unzip();
        let spec = EpisodeSpec {
            players,
            entrants: Some(entrants.into_iter().flatten().collect()),
            llm: self.hub.settings.llm.clone(),
            ..league.terms.ranked()
        };
        let source = Arc::new(Source::read(
            &league.manifest(&self.store, &self.hub.settings.installation)?,
        )?);
        let slots = spec.bundled_players(&source.manifest)?.len();
        let team = lineup::team(slots, &league.terms.team)?
            .unwrap_or_else(|| (0..slots).step_by(2).collect());
        let seatings = lineup::pair([0, 1], slots, &team);
        let plans = lineup::plans(&source, &spec, &[], &seatings, &self.control).await?;

        let seed = plans.first().seeds.fixed();
        let pair = Pair {
            plans,
            seed,
            finished: Mutex::default(),
        };
        // A pair that the host fails stays due in the store, and so is played again later.
        let settings = executor::Settings::local(1, Retry::NEVER);
        let executor = Executor::open(pair.plans.samples(), settings).await?;
        let played = executor
            .play_all(&pair, &self.folder, &self.control, &|_| Ok(()))
            .await;
        executor.close().await;
        played?;

        let (records, kept): (Vec<_>, Vec<_>) = lock(&pair.finished).drain(..).unzip();
        if records.len() < 2 {
            // The hub is stopping.
            return Ok(());
        }
        for record in &records {
            match record.failure.as_deref() {
                Some(failure) if failure.party == Party::Host => {
                    return Err(Error::machine(&failure.message)
                        .causes(&failure.causes)
                        .into());
                }
                Some(failure) if failure.party != Party::Player => {
                    self.hub.log("game_fault", json!({"league": league.id, "error": failure.message, "log": failure.log_tail}));
                }
                _ => {}
            }
        }
        let points = half_points(&seatings, &records);
        let outcomes = (0..2).map(|side| Outcome {
            seed: seed.and_then(|seed| seed.try_into().ok()),
            sides: seatings[side].iter().flatten().collect(),
            scores: records[side].scores.clone(),
            fallbacks: records[side]
                .fallbacks
                .as_ref()
                .map(|slots| slots.iter().map(|slot| slot.total()).collect()),
            fault: records[side].failure.as_deref().map(Fault::of),
            half_points: points.map(|points| points[side]),
            hardly_played: (0..2)
                .filter(|&entrant| {
                    Behaviour::of(&records[side], seatings[side].slots_of(entrant)).hardly_played
                        > 0
                })
                .collect(),
            replay_digest: records[side].replay_digest.clone(),
        });
        let episodes = outcomes.zip(kept).collect();
        self.hub
            .write(move |store| Ok(add_pair(store, ids, league.terms.pairs, episodes)?))
            .await?;
        self.hub.log("pair", json!({"league": one.league, "one": one.label, "other": other.label, "half_points": points}));
        Ok(())
    }
}

/// The first contestant's, in each episode. `None` if the pair is void.
fn half_points(seatings: &[Seating; 2], records: &[Record]) -> Option<[usize; 2]> {
    if seatings[0].slots() > 1 {
        let points = |side: usize| {
            Some(ContestantResult::of(0, &seatings[side], &records[side])?.half_points)
        };
        return Some([points(0)?, points(1)?]);
    }
    // In a game for one, each has played the seed alone, and the higher score wins.
    let score = |record: &Record| match &record.scores {
        Some(scores) if record.counts() => scores.first().copied(),
        _ => (record.party() == Some(Party::Player)).then_some(f64::NEG_INFINITY),
    };
    let (one, other) = (score(&records[0])?, score(&records[1])?);
    Some([usize::from(one >= other) + usize::from(one > other); 2])
}

fn files_to_keep(record: &Record, scratch: &Scratch, slots: usize) -> Files {
    let read = |name: &str| files::read(&scratch.kept().join(name), replay::SIZE_LIMIT).ok();
    let mut kept = Files::new();
    for slot in 0..slots {
        let name = names::player_log(slot);
        let mut log = read(&name).unwrap_or_default();
        log.drain(..log.len().saturating_sub(LOG_KEPT));
        if let Some(failure) = &record.failure
            && failure.slot == Some(slot)
        {
            log.extend(format!("\n[sandlot: {}]\n", failure.message).bytes());
        }
        kept.push((name, files::gzip(&log)));
        let name = names::calls(Some(slot));
        if let Some(calls) = first_lines(&scratch.kept().join(&name), CALLS_KEPT) {
            kept.push((name, files::gzip(&calls)));
        }
    }
    if let Some(replay) = read(names::REPLAY) {
        kept.push((names::REPLAY.to_owned(), files::gzip(&replay)));
    }
    kept
}

/// As many whole lines of a file as fit into `limit` bytes.
fn first_lines(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .ok()?
        .take(limit)
        .read_to_end(&mut bytes)
        .ok()?;
    bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n')? + 1);
    Some(bytes)
}
