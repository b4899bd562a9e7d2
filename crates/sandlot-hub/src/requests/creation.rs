//! The body of `xp-request create`, and the job that it comes to.

use sandlot_base::json::Object;
use sandlot_core::Dice;
use sandlot_io::random;
use sandlot_run::store::Store;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::admission::{Admission, bad};
use super::roster::{self, Entry, Pick};
use super::{MOST_EPISODES, detail};
use crate::accounts::{Account, User};
use crate::jobs::{self, NewJob, Seat, Spec};
use crate::leagues::{self, League};
use crate::observatory::REQUEST;
use crate::web::{Answer, Body, Json, Origin, Problem};
use crate::{Hub, games};

const LONGEST_LABEL: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRequest {
    coworld_id: Option<String>,
    variant_id: Option<String>,
    target: Option<Target>,
    /// One for each slot.
    roster: Vec<RosterEntry>,
    /// Ids or names of players, which narrow the pool.
    included_players: Option<Vec<String>>,
    excluded_players: Option<Vec<String>>,
    /// From 1 to 100.
    num_episodes: Option<i64>,
    game_config_overrides: Option<Object>,
    title: Option<String>,
    description: Option<String>,
    notes: Option<String>,
    /// A request with a key that you have used before is that earlier request.
    idempotency_key: Option<String>,
    private: Option<bool>,
    /// These three must be empty.
    game_config_overlay_secret: Option<Value>,
    state: Option<Value>,
    reporters: Option<Value>,
    /// These three are ignored.
    #[serde(rename = "execution_backend")]
    _backend: Option<Value>,
    #[serde(rename = "llm_routing_override")]
    _routing: Option<Value>,
    #[serde(rename = "episode_player_llm_spend_limit_usd")]
    _spend_limit: Option<Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Target {
    coworld_id: Option<String>,
    variant_id: Option<String>,
    league_id: Option<String>,
    league_name: Option<String>,
    division_id: Option<String>,
    division_name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RosterEntry {
    player: Player,
    /// With -1 or none, it moves through the slots that are not pinned.
    slot: Option<i64>,
}

/// Exactly one of these.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Player {
    policy_ref: Option<String>,
    top_n: Option<usize>,
    random: Option<bool>,
}

pub async fn create(
    hub: Hub,
    user: User,
    Origin(origin): Origin,
    Body(new): Body<NewRequest>,
) -> Answer<Json<Value>> {
    new.check()?;
    let (writer, account) = (hub.clone(), user.0.clone());
    let id = hub
        .write(move |store| new.queue(store, &writer, &account))
        .await?;
    hub.new_work.notify_one();
    detail(&hub, origin, user.into(), format!("{REQUEST}{id}")).await
}

impl Target {
    fn league(&self, store: &Store) -> Answer<Option<League>> {
        if let Some(id) = self.league_id.as_ref().or(self.division_id.as_ref()) {
            return leagues::find(store, id).map(Some);
        }
        match (&self.league_name, &self.division_name) {
            (Some(name), _) => {
                let named = leagues::all(store)?
                    .into_iter()
                    .find(|league| league.name == *name);
                named
                    .map_or_else(|| leagues::find(store, name), Ok)
                    .map(Some)
            }
            (None, Some(_)) => Err(bad("division_name needs a league")),
            (None, None) => Ok(None),
        }
    }
}

impl NewRequest {
    fn check(&self) -> Answer<()> {
        if !(1..=MOST_EPISODES).contains(&self.num_episodes.unwrap_or(1)) {
            return Err(Problem::invalid(format!(
                "num_episodes must be from 1 to {MOST_EPISODES}"
            )));
        }
        let labels = [
            &self.title,
            &self.description,
            &self.notes,
            &self.idempotency_key,
        ];
        if labels
            .into_iter()
            .flatten()
            .any(|text| text.chars().count() > LONGEST_LABEL)
        {
            let names = "title, description, notes and idempotency_key";
            return Err(Problem::invalid(format!(
                "{names} may have {LONGEST_LABEL} characters each"
            )));
        }
        let is_empty = |value: &Value| ["\"\"", "[]", "{}"].contains(&&*value.to_string());
        if ![
            &self.game_config_overlay_secret,
            &self.state,
            &self.reporters,
        ]
        .into_iter()
        .flatten()
        .all(is_empty)
        {
            return Err(bad(
                "this hub takes no game_config_overlay_secret, state or reporters",
            ));
        }
        Ok(())
    }

    fn queue(mut self, store: &Store, hub: &Hub, user: &Account) -> Answer<i64> {
        if let Some(key) = &self.idempotency_key
            && let Some(earlier) = jobs::tables::with_key(store, user.id, key)?
        {
            return Ok(earlier.id);
        }
        let target = self.target.take().unwrap_or_default();
        let league = target.league(store)?;
        let game = self
            .coworld_id
            .as_ref()
            .or(target.coworld_id.as_ref())
            .or(league.as_ref().map(|it| &it.game_id));
        let game =
            game.ok_or_else(|| bad("name a game with coworld_id, or a league with target"))?;
        let admission = Admission::to(store, hub, user, game)?;
        if let Some(league) = league
            .as_ref()
            .filter(|league| league.game_id != admission.game.id)
        {
            return Err(bad(format!(
                "the league {} plays {}, and not this version",
                league.id, league.game_id
            )));
        }

        // With a league and no variant, it is played just as the league plays it.
        let mut spec = match (self.variant_id.take().or(target.variant_id), &league) {
            (None, Some(league)) => league.terms.spec(),
            (variant, _) => Spec {
                variant: variant.or(games::usual_variant(&admission.manifest)),
                ..Spec::default()
            },
        };
        let (overrides, count) = (
            self.game_config_overrides.take().unwrap_or_default(),
            self.num_episodes.unwrap_or(1) as usize,
        );
        spec.episodes_per_seed = if overrides.contains_key("seed") {
            count as u64
        } else {
            1
        };
        spec.settings.extend(overrides);
        (spec.title, spec.description, spec.notes) = (
            self.title.take(),
            self.description.take(),
            self.notes.take(),
        );
        let spec = admission.complete(spec, self.roster.len())?;

        let roster = self.entries(&admission)?;
        let mut pool = Vec::new();
        if roster
            .iter()
            .any(|entry| matches!(entry.pick, Pick::Drawn(_)))
        {
            pool = self.pool(store, league.as_ref())?;
        }
        let lineups = roster::lineups(&roster, &pool, count, &mut Dice::new(random::seed()?));
        let job = NewJob {
            is_private: self.private.unwrap_or(false),
            idempotency_key: self.idempotency_key.as_deref(),
            ..admission.request(spec)
        };
        admission.queue(job, &lineups, count)
    }

    fn entries(&self, admission: &Admission) -> Answer<Vec<Entry>> {
        let mut entries = Vec::<Entry>::new();
        for (index, RosterEntry { player, slot }) in self.roster.iter().enumerate() {
            let pick = match (
                &player.policy_ref,
                player.top_n,
                player.random.unwrap_or(false),
            ) {
                (Some(reference), None, false) => Pick::Named(admission.seat(reference)?),
                (None, Some(best @ 1..=100), false) => Pick::Drawn(best),
                (None, None, true) => Pick::Drawn(usize::MAX),
                _ => {
                    let choices = "policy_ref, a top_n from 1 to 100, and random";
                    return Err(Problem::invalid(format!(
                        "roster[{index}].player needs exactly one of {choices}"
                    )));
                }
            };
            let slot = slot
                .filter(|&slot| slot != -1)
                .map(|slot| usize::try_from(slot).unwrap_or(usize::MAX));
            if slot.is_some_and(|it| {
                it >= self.roster.len() || entries.iter().any(|other| other.slot == slot)
            }) {
                let last = self.roster.len() - 1;
                return Err(bad(format!(
                    "roster[{index}].slot must be -1, or a slot from 0 to {last} that no other has"
                )));
            }
            entries.push(Entry { pick, slot });
        }
        Ok(entries)
    }

    fn pool(&self, store: &Store, league: Option<&League>) -> Answer<Vec<Seat>> {
        let league = league.filter(|league| !league.is_closed);
        let mut pool = leagues::champions(
            store,
            league.ok_or_else(|| bad("top_n and random need an open league in target"))?,
        )?;
        let is_among = |names: &Option<Vec<String>>, seat: &Seat| {
            let it = seat.identity();
            names
                .iter()
                .flatten()
                .any(|name| [&it.player_id, &it.player_name, &seat.label].contains(&name))
        };
        let includes_all = self.included_players.as_ref().is_none_or(Vec::is_empty);
        pool.retain(|seat| {
            (includes_all || is_among(&self.included_players, seat))
                && !is_among(&self.excluded_players, seat)
        });
        if pool.is_empty() {
            return Err(bad("the league has no player left to draw"));
        }
        Ok(pool)
    }
}
