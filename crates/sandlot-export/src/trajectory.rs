//! JSONL in `coworld`'s trajectory format, whose reader refuses any field that it does not know.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use sandlot_base::json::Object;
use sandlot_core::referee::replay::Stored;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::Writer;
use crate::episode::{Episode, Origin};

const SCHEMA_VERSION: &str = "1";
/// A replay holds only the answer that counted.
const ONLY_ATTEMPT: &str = "0";

pub struct Lines<'a>(BufWriter<&'a File>);

#[derive(Serialize)]
struct DecisionEvent<'a> {
    schema_version: &'static str,
    event_type: &'static str,
    episode_id: &'a str,
    game: &'a str,
    decision_id: String,
    decision_index: usize,
    seat: String,
    observation: Option<&'a RawValue>,
    attempts: [Attempt<'a>; 1],
    selected_attempt_id: Option<&'static str>,
    executed_action: Option<&'a RawValue>,
    action_status: &'static str,
    fallback_origin: Option<&'a str>,
    reward: Value,
    terminal: bool,
}

#[derive(Serialize)]
struct Attempt<'a> {
    attempt_id: &'static str,
    policy: &'a str,
    origin: &'static str,
    accepted: bool,
    parsed_action: Option<&'a RawValue>,
}

fn raw(json: &Option<String>) -> serde_json::Result<Option<&RawValue>> {
    json.as_deref().map(serde_json::from_str).transpose()
}

impl<'a> Lines<'a> {
    pub fn new(file: &'a File) -> Self {
        Self(BufWriter::new(file))
    }

    fn line(&mut self, event: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, event)?;
        self.0.write_all(b"\n")
    }

    fn decisions(&mut self, episode: &Episode, game: &str) -> io::Result<()> {
        let numbered = episode.decisions.iter().enumerate();
        let last_of: HashMap<_, _> = numbered.clone().map(|(at, it)| (it.slot, at)).collect();
        for (index, decision) in numbered {
            let action = raw(&decision.action)?;
            let (status, origin) = match (&decision.fallback, action) {
                (None, _) => ("accepted", "unknown"),
                (Some(_), Some(_)) => ("fallback", "fallback"),
                (Some(_), None) => ("missing", "fallback"),
            };
            self.line(&DecisionEvent {
                schema_version: SCHEMA_VERSION,
                event_type: "decision",
                episode_id: &episode.id,
                game,
                decision_id: index.to_string(),
                decision_index: index,
                seat: decision.slot.unwrap_or_default().to_string(),
                observation: raw(&decision.observation)?,
                attempts: [Attempt {
                    attempt_id: ONLY_ATTEMPT,
                    policy: episode.player(decision.slot).unwrap_or("unknown"),
                    origin,
                    accepted: action.is_some(),
                    parsed_action: action,
                }],
                selected_attempt_id: action.map(|_| ONLY_ATTEMPT),
                executed_action: action,
                action_status: status,
                fallback_origin: decision.fallback.as_deref(),
                reward: json!({"final_score": episode.score(decision.slot)}),
                terminal: last_of.get(&decision.slot) == Some(&index),
            })?;
        }
        Ok(())
    }

    fn summary(&mut self, episode: &Episode, replay: &Stored) -> io::Result<()> {
        let scores = episode.record.scores.iter().flatten().enumerate();
        let of_a_slot = |(slot, score): (usize, &f64)| {
            let outcome = json!({"policy": episode.player(Some(slot)), "score": score});
            (slot.to_string(), outcome)
        };
        self.line(&json!({
            "schema_version": SCHEMA_VERSION,
            "event_type": "episode",
            "episode_id": episode.id,
            "game": replay.game,
            "game_version": format!("rules {}", replay.rules_version),
            "seed_family": episode.record.seed.map(|seed| seed.to_string()),
            "status": "completed",
            "outcome": replay.results,
            "participant_outcomes": scores.map(of_a_slot).collect::<Object>(),
        }))
    }

    /// A game may give every episode the same id, and a reader would take them for one.
    fn pass_on(&mut self, episode: &Episode, event: &Object) -> io::Result<()> {
        let mut event = event.clone();
        if let Some(Value::String(id)) = event.get_mut("episode_id") {
            *id = format!("{}/{id}", episode.id);
        }
        self.line(&event)
    }
}

impl Writer for Lines<'_> {
    fn add(&mut self, episode: &Episode) -> io::Result<()> {
        match &episode.origin {
            Origin::Replay(replay) => {
                self.decisions(episode, &replay.game)?;
                self.summary(episode, replay)
            }
            Origin::Trajectory(events) => {
                let mut events = events.iter();
                events.try_for_each(|event| self.pass_on(episode, event))
            }
        }
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.0.flush()
    }
}
