//! Reviews of many episodes, added up for each player.

use std::collections::BTreeMap;
use std::path::Path;

use sandlot_base::error::{Error, Result};
use sandlot_core::referee::replay::{SIZE_LIMIT, Stored};
use sandlot_core::review::{Situation, Tally};
use sandlot_io::files;
use serde::Serialize;

use super::comparison::Comparison;
use crate::batch::StoredBatch;
use crate::episode::viewing::ReplayFile;
use crate::episode::{Record, names};
use crate::registry::{BundledGame, Registry};

/// A report reviews this share of the episodes, so that it adds little to their time.
const ONE_IN: u64 = 8;
const FEWEST_IN_A_REPORT: u64 = 60;
const MOST_IN_A_REPORT: u64 = 400;

/// What `review --json` prints for a batch.
#[derive(Serialize)]
pub struct BatchReview {
    /// The game's name.
    pub game: String,
    /// How many were reviewed.
    pub episodes: u64,
    /// Those whose results do not count, or whose files were not kept.
    pub left_out: u64,
    /// In the order of their names.
    pub players: Vec<PlayerReview>,
}

/// One player's part of it. Figures are shares of a win, for each episode.
#[derive(Serialize)]
pub struct PlayerReview {
    /// As the user named it.
    pub player: String,
    /// An episode counts once for each slot that it had.
    pub episodes: u64,
    /// What it got.
    pub points: f64,
    /// What its decisions cost against the equilibrium.
    pub lost: f64,
    /// What chance gave it.
    pub luck: f64,
    /// The one that gives most away first.
    pub situations: Vec<Situation>,
}

impl PlayerReview {
    fn of(player: String, tally: &Tally) -> Self {
        Self {
            player,
            episodes: tally.lost.count,
            points: tally.points.mean,
            lost: tally.lost.mean,
            luck: tally.luck.mean,
            situations: tally.situations(),
        }
    }
}

/// The replay of an episode that counts, if it was kept.
fn replay_file(batch: &StoredBatch, record: &Record) -> Result<Option<ReplayFile>> {
    let folder = batch.folder_of(record);
    let Some(folder) = folder.filter(|_| record.counts() && record.scores.is_some()) else {
        return Ok(None);
    };
    let path = folder.join(names::REPLAY);
    let bytes = files::read(&path, SIZE_LIMIT)?;
    Ok(Some(ReplayFile::of(path.display().to_string(), bytes)))
}

/// Reviews every episode of a batch, one at a time.
pub fn of_batch(batch: &StoredBatch, games: Registry) -> Result<BatchReview> {
    let mut tallies = BTreeMap::<String, Tally>::new();
    let (mut game, mut episodes, mut left_out) = (None, 0, 0);
    for record in batch.records()? {
        let record = record?;
        let Some(file) = replay_file(batch, &record)? else {
            left_out += 1;
            continue;
        };
        let replay = file
            .as_ours(games)
            .map_err(|error| error.hint("`review` needs a bundled game that has been solved"))?;
        let review = replay.review()?;
        let mut players = batch.players(&record);
        if players.is_empty() {
            players = replay.players();
        }
        for (slot, player) in players.into_iter().enumerate() {
            tallies.entry(player).or_default().add(&review, slot);
        }
        episodes += 1;
        game = Some(replay.stored.game);
    }
    let game = game.ok_or_else(|| {
        Error::input(format!(
            "{} has no episode to review",
            batch.folder().display()
        ))
        .cause("none has both a result that counts and its files")
        .hint("play the batch with --keep all, which is the default")
    })?;
    let players = tallies.into_iter();
    Ok(BatchReview {
        game,
        episodes,
        left_out,
        players: players
            .map(|(name, it)| PlayerReview::of(name, &it))
            .collect(),
    })
}

/// A and B in the first episodes of a comparison. `None` if no replay could be reviewed.
pub fn of_comparison(comparison: &Comparison, game: &BundledGame) -> Option<[PlayerReview; 2]> {
    let batch = StoredBatch::open(Path::new(&comparison.run_info.output)).ok()?;
    let wanted = (2 * comparison.pairs / ONE_IN).clamp(FEWEST_IN_A_REPORT, MOST_IN_A_REPORT);
    let mut tallies: [Tally; 2] = Default::default();
    for record in batch.records().ok()?.flatten().take(wanted as usize) {
        let Ok(Some(file)) = replay_file(&batch, &record) else {
            continue;
        };
        let stored: Stored = serde_json::from_slice(&file.bytes).ok()?;
        let review = game.rules.review(&stored).ok()??;
        for slot in 0..review.slots.len() {
            if let Some(side) = comparison.side_in(record.episode, slot) {
                tallies[side].add(&review, slot);
            }
        }
    }
    let [a, b] = &tallies;
    let sides = [(&comparison.a, a), (&comparison.b, b)];
    let reviews = sides.map(|(side, tally)| PlayerReview::of(side.player.clone(), tally));
    reviews.iter().all(|it| it.episodes > 0).then_some(reviews)
}
