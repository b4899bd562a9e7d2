//! An episode's row, in the three lengths that `coworld` knows.

use sandlot_base::json;
use serde_json::{Value, json};

use crate::Hub;
use crate::jobs::episodes::Episode;
use crate::jobs::files::File;
use crate::jobs::{Kind, Seat};
use crate::links::Link;
use crate::observatory::{EPISODE, Params, REQUEST, ROUND, without_markup};

/// An episode's UUID is this and its number in hex, so that it leads back to the episode.
const UUID_PREFIX: &str = "00000000-0000-8000-8000-";

/// Makes rows for a caller who may see their episodes, since the links in them need no token.
pub struct Shapes {
    hub: Hub,
    pub origin: String,
}

pub fn number_in_uuid(uuid: &str) -> i64 {
    uuid.strip_prefix(UUID_PREFIX)
        .and_then(|hex| i64::from_str_radix(hex, 16).ok())
        .unwrap_or(0)
}

fn participant((slot, seat): (usize, &Seat)) -> Value {
    let mut shown = json::value(&seat.identity());
    shown["kind"] = "policy".into();
    shown["position"] = slot.into();
    shown["label"] = seat.label.clone().into();
    shown
}

/// `coworld` wants a score for each version, so one in several seats gets their mean.
fn scores_by_version(episode: &Episode) -> Vec<Value> {
    let scores = episode.outcome.iter().flat_map(|it| &it.scores).flatten();
    let mut versions = Vec::<(&Seat, f64, f64)>::new();
    for (seat, &score) in episode.seats.iter().zip(scores) {
        match versions.iter_mut().find(|(other, ..)| *other == seat) {
            Some((_, sum, count)) => (*sum, *count) = (*sum + score, *count + 1.0),
            None => versions.push((seat, score, 1.0)),
        }
    }
    let shown = |(seat, sum, count): (&Seat, f64, f64)| json!({"policy_version_id": seat.identity().policy_version_id, "score": sum / count});
    versions.into_iter().map(shown).collect()
}

impl Shapes {
    pub fn new(hub: &Hub, origin: String) -> Self {
        Self {
            hub: hub.clone(),
            origin,
        }
    }

    /// `None` if the episode has no such file, or has it no longer.
    pub fn file_url(&self, episode: &Episode, file: File) -> Option<String> {
        file.size(episode).filter(|_| episode.is_kept)?;
        let (id, name) = (episode.id, file.name());
        Some(format!(
            "{}/files/{id}/{name}?key={}",
            self.origin,
            self.hub.links.key(Link::File(id, &name))
        ))
    }

    pub fn watch_url(&self, episode: &Episode) -> String {
        format!(
            "{}/watch/{}?key={}",
            self.origin,
            episode.id,
            self.hub.links.key(Link::Watch(episode.id))
        )
    }

    /// What every length has.
    fn facts(episode: &Episode) -> Value {
        let job = |kind, prefix| (episode.kind == kind).then(|| format!("{prefix}{}", episode.job));
        json!({
            "id": format!("{EPISODE}{}", episode.id),
            "status": episode.status,
            "created_at": episode.created_at,
            "experience_request_id": job(Kind::Request, REQUEST),
            "round_id": job(Kind::Round, ROUND),
            "error_type": episode.outcome.as_ref().and_then(|it| it.error_type),
        })
    }

    fn add_results(&self, episode: &Episode, row: &mut Value) {
        let outcome = episode.outcome.clone().unwrap_or_default();
        row["participants"] = episode.seats.iter().enumerate().map(participant).collect();
        row["scores"] = scores_by_version(episode).into();
        row["scores_by_slot"] = outcome.scores.into();
        row["seed"] = json::value(&outcome.seed);
        row["error"] = outcome.error.as_deref().map(without_markup).into();
        row["replay_url"] = self.file_url(episode, File::Replay).into();
    }

    /// For `xp-request episodes` and `watch`, in the query's `view`.
    pub fn brief(&self, episode: &Episode, params: &Params) -> Value {
        let mut row = Self::facts(episode);
        row["evidence_state"] = if episode.status.has_ended() {
            "sealed"
        } else {
            "pending"
        }
        .into();
        if params.text("view") == Some("results") {
            self.add_results(episode, &mut row);
        }
        row
    }

    pub fn summary(&self, episode: &Episode) -> Value {
        let mut row = Self::facts(episode);
        row["coworld_id"] = episode.game.clone().into();
        row["policy_version_ids"] = episode
            .seats
            .iter()
            .map(|seat| seat.identity().policy_version_id)
            .collect();
        row["replay_url"] = self.file_url(episode, File::Replay).into();
        row
    }

    pub fn whole(&self, episode: &Episode) -> Value {
        let mut row = self.summary(episode);
        row["requester_user_id"] = episode.requester.as_deref().unwrap_or("the hub").into();
        row["episode_id"] = format!("{UUID_PREFIX}{:012x}", episode.id).into();
        self.add_results(episode, &mut row);
        row
    }
}
