//! One episode's decisions: from its replay if the game is bundled, else from its own trajectory.

use std::path::Path;

use sandlot_base::error::{Error, Result};
use sandlot_base::json::{self, Object};
use sandlot_core::Slot;
use sandlot_core::referee::replay::{SIZE_LIMIT, Stored};
use sandlot_io::files;
use sandlot_run::batch::StoredBatch;
use sandlot_run::episode::viewing::{OwnReplay, ReplayFile};
use sandlot_run::episode::{Record, names};
use sandlot_run::registry::Registry;
use serde_json::Value;

pub struct Episode {
    /// No other episode of any batch has it.
    pub id: String,
    pub record: Record,
    /// By slot. It is empty if the batch does not say.
    pub players: Vec<String>,
    pub decisions: Vec<Decision>,
    pub origin: Origin,
}

pub enum Origin {
    /// A bundled game's replay.
    Replay(Box<Stored>),
    /// The events of a game's own trajectory, with no envelopes around them.
    Trajectory(Vec<Object>),
}

pub struct Decision {
    /// `None` for a game whose seats are not numbers.
    pub slot: Option<Slot>,
    pub ask: Option<String>,
    /// JSON.
    pub observation: Option<String>,
    /// JSON.
    pub action: Option<String>,
    /// Why the action is a fallback, if it is.
    pub fallback: Option<String>,
}

impl Episode {
    /// `None` if its files were not kept.
    pub fn read(batch: &StoredBatch, record: Record, games: Registry) -> Result<Option<Self>> {
        let Some(folder) = batch.folder_of(&record) else {
            return Ok(None);
        };
        let trajectory = folder.join(names::TRAJECTORY);
        let (decisions, origin) = match trajectory.exists() {
            true => from_trajectory(&trajectory)?,
            false => from_replay(&folder.join(names::REPLAY), games)?,
        };
        Ok(Some(Self {
            id: format!("{}-{}", batch.id(), record.episode),
            players: batch.players(&record),
            record,
            decisions,
            origin,
        }))
    }

    pub fn player(&self, slot: Option<Slot>) -> Option<&str> {
        self.players.get(slot?).map(String::as_str)
    }

    pub fn score(&self, slot: Option<Slot>) -> Option<f64> {
        self.record.scores.as_ref()?.get(slot?).copied()
    }
}

fn from_replay(path: &Path, games: Registry) -> Result<(Vec<Decision>, Origin)> {
    let file = ReplayFile::of(path.display().to_string(), files::read(path, SIZE_LIMIT)?);
    let bundled = |replay: OwnReplay| match replay.game {
        Some(game) => Ok((game, replay)),
        None => Err(Error::input(format!(
            "{} holds only what spectators saw",
            file.name
        ))),
    };
    let (game, replay) = file.as_ours(games).and_then(bundled).map_err(|error| {
        error
            .cause(format!("there is no {} beside it", names::TRAJECTORY))
            .hint(
                "a game that is not bundled must write its decisions to COGAME_SAVE_TRAJECTORY_URI",
            )
    })?;
    let decided = game.rules.decisions(&replay.stored).map_err(|why| {
        Error::input(format!("{} is not a valid replay", file.name))
            .cause(why)
            .hint("play the batch again")
    })?;
    let decisions = decided.into_iter().map(|decided| Decision {
        slot: Some(decided.slot),
        ask: Some(decided.ask),
        observation: Some(decided.observation),
        action: decided.action,
        fallback: decided.fallback.map(|reason| reason.name().to_owned()),
    });
    Ok((decisions.collect(), Origin::Replay(Box::new(replay.stored))))
}

fn from_trajectory(path: &Path) -> Result<(Vec<Decision>, Origin)> {
    let name = path.display().to_string();
    let text = files::decode(&name, &files::read(path, SIZE_LIMIT)?)?;
    let mut events = Vec::new();
    for (index, line) in text.lines().enumerate() {
        if line.trim().is_empty() {
            continue;
        }
        let of_the_line = events_of(line).map_err(|why| {
            Error::input(format!("{name}:{}: this is no trajectory event", index + 1))
                .cause(why)
                .hint("each line is one JSON object: a decision, or an episode's summary")
        })?;
        events.extend(of_the_line);
    }
    let decisions = events.iter().filter(|it| it["event_type"] == "decision");
    Ok((
        decisions.map(decision).collect(),
        Origin::Trajectory(events),
    ))
}

/// A line is one event, or a whole episode with its `decisions`. Each event gets an `event_type`.
fn events_of(line: &str) -> Result<Vec<Object>, String> {
    let mut line: Object = serde_json::from_str(line).map_err(|error| error.to_string())?;
    if line.get("event_type").is_some_and(Value::is_string) {
        return Ok(vec![line]);
    }
    let (Some(decisions), Some(summary)) = (line.remove("decisions"), line.remove("episode"))
    else {
        return Err("it has no `event_type`".to_owned());
    };
    let mut events: Vec<Object> = json::typed(&decisions)?;
    for event in &mut events {
        event.insert("event_type".to_owned(), "decision".into());
    }
    let mut summary: Object = json::typed(&summary)?;
    summary.insert("event_type".to_owned(), "episode".into());
    events.push(summary);
    Ok(events)
}

fn decision(event: &Object) -> Decision {
    let field = |name: &str| event.get(name).filter(|value| !value.is_null());
    let word = |name: &str| field(name).and_then(Value::as_str);
    let status = word("action_status").filter(|&status| status != "accepted");
    Decision {
        slot: word("seat").and_then(|seat| seat.parse().ok()),
        ask: None,
        observation: field("observation").map(Value::to_string),
        action: field("executed_action").map(Value::to_string),
        fallback: status.map(|status| word("fallback_origin").unwrap_or(status).to_owned()),
    }
}
