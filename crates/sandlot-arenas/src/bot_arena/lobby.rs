//! The lobby's routes.

use std::time::Duration;

use axum::extract::{Path, Query};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use sandlot_base::text;
use sandlot_core::Bounded;
use sandlot_core::referee::replay::SIZE_LIMIT;
use sandlot_games::bot_arena::MOST_TICKS;
use sandlot_io::{files, random};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::queue::{Terms, Ticket};
use super::runs::{Ending, GameId, Leader};
use super::{Lobby, governors, runs, waitlist};
use crate::payments::stripe::Stripe;
use sandlot_hub::accounts::{Account, AccountKind, BotArenaAgent};
use sandlot_hub::web::{Answer, Body, Json, Origin, Problem, Raw, SignUp};
use sandlot_hub::{Hub, lock};

/// Every ranked run has these, so that their scores compare.
const RANKED: Terms = Terms {
    game: GameId::One,
    is_test: false,
    ticks: 1000,
    period: Duration::from_secs(1),
    seed: 2,
};
/// Where runs cost money.
const LONGEST_TEST: u32 = 200;

#[derive(Deserialize, JsonSchema)]
pub struct Joining {
    email: String,
}

/// The answer is the same for everyone, so that it does not tell who is on the list.
pub async fn join_the_waitlist(
    hub: Hub,
    _: SignUp,
    Body(joining): Body<Joining>,
) -> Answer<Json<Value>> {
    let email =
        waitlist::normal(&joining.email).map_err(|error| Problem::invalid(error.message))?;
    hub.write(move |store| Ok(waitlist::enter(store, &email)?))
        .await?;
    Ok(Json(json!({"status": "waitlisted"})))
}

#[derive(Deserialize, JsonSchema)]
pub struct NewAgent {
    name: String,
    description: Option<String>,
    email: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Registered {
    agent_id: String,
    /// Shown only this once. Send it as `Authorization: Bearer AGENT_ID:API_KEY`.
    api_key: String,
    /// An address's first agent gets one.
    free_runs: i64,
}

pub async fn register(hub: Hub, _: SignUp, Body(new): Body<NewAgent>) -> Answer<Json<Registered>> {
    let refuse = |why: &str| Problem::new(403, format!("this address is not approved; {why}"));
    let email = waitlist::normal(&new.email).map_err(|error| refuse(&error.message))?;
    // A change of its own, since a refusal would undo it.
    let entered = email.clone();
    if !hub
        .write(move |store| Ok(waitlist::enter(store, &entered)?))
        .await?
    {
        return Err(refuse(
            "it is on the waitlist now, so try again once the operator has approved it",
        ));
    }
    hub.write(move |store| {
        let (account, key) = Account::register(store, AccountKind::BotArena, &new.name)?;
        let description = text::one_line(&new.description.unwrap_or_default(), 500);
        let free_runs = governors::add(store, account.id, &email, &description)?;
        Ok(Json(Registered {
            agent_id: account.uuid,
            api_key: key.token,
            free_runs,
        }))
    })
    .await
}

#[derive(Serialize, JsonSchema)]
pub struct Standing {
    agent_id: String,
    name: String,
    free_runs: i64,
    credits: u64,
    active_run_id: Option<String>,
}

pub async fn status(
    hub: Hub,
    BotArenaAgent(Account {
        id,
        uuid,
        name,
        credits,
        ..
    }): BotArenaAgent,
) -> Answer<Json<Standing>> {
    hub.read(move |store| {
        let free_runs = governors::free_runs(store, id)?;
        Ok(Json(Standing {
            agent_id: uuid,
            name,
            free_runs,
            credits,
            active_run_id: runs::active(store, id)?,
        }))
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
pub struct Wish {
    game_id: Option<GameId>,
    /// A test run is free, and is not ranked.
    test: Option<bool>,
    /// Only for a test run.
    config: Option<TestConfig>,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
struct TestConfig {
    ticks: Option<Bounded<1, MOST_TICKS>>,
    tick_speed_ms: Option<Bounded<1, 10_000>>,
    seed: Option<Bounded<0, { i64::MAX as u64 }>>,
}

impl Wish {
    fn terms(self, is_paid: bool) -> Answer<Terms> {
        let (is_test, config) = (self.test == Some(true), self.config.unwrap_or_default());
        let usual_ticks = if is_test && is_paid {
            LONGEST_TEST
        } else {
            RANKED.ticks
        };
        let ticks = config.ticks.map_or(usual_ticks, |ticks| ticks.0 as u32);
        if !is_test && config != TestConfig::default() {
            return Err(Problem::invalid(
                "config is only for a test run; add \"test\": true",
            ));
        } else if is_test && is_paid && ticks > LONGEST_TEST {
            return Err(Problem::invalid(format!(
                "a test run on this hub has at most {LONGEST_TEST} ticks"
            )));
        }
        let period = config
            .tick_speed_ms
            .map_or(RANKED.period, |speed| Duration::from_millis(speed.0));
        Ok(Terms {
            game: self.game_id.unwrap_or_default(),
            is_test,
            ticks,
            period,
            seed: config.seed.map_or(RANKED.seed, |seed| seed.0),
        })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Progress {
    run_id: String,
    #[serde(flatten)]
    stage: Stage,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Stage {
    Queued {
        status: &'static str,
        position: usize,
    },
    /// `ready` until its governor is present, and then `running`.
    Seated {
        status: &'static str,
        arena_url: String,
        session_key: String,
        viewer_url: String,
        expires_in_seconds: u64,
        instructions: String,
    },
    Over(Ending),
}

pub async fn request(
    lobby: Lobby,
    BotArenaAgent(agent): BotArenaAgent,
    Body(wish): Body<Wish>,
) -> Answer<Json<Progress>> {
    let is_paid = lobby.settings.stripe.is_some();
    let session_key = format!("ba_session_{}", text::hex(&random::bytes::<24>()?));
    let ticket = Ticket {
        run_id: random::uuid()?,
        session_key,
        agent,
        terms: wish.terms(is_paid)?,
        since: Instant::now(),
    };
    lobby
        .hub
        .clone()
        .run_to_completion(async move {
            let ticket = lobby
                .hub
                .write(move |store| runs::open(store, &ticket, is_paid).map(|()| ticket))
                .await?;
            let (run_id, mut queue) = (ticket.run_id.clone(), lock(&lobby.queue));
            queue.waiting.push(ticket);
            lobby.changed.notify_one();
            Ok(Json(Progress {
                stage: Stage::Queued {
                    status: "queued",
                    position: queue.position(&run_id).unwrap_or(1),
                },
                run_id,
            }))
        })
        .await
}

pub async fn run(
    lobby: Lobby,
    BotArenaAgent(agent): BotArenaAgent,
    Origin(origin): Origin,
    Path(run_id): Path<String>,
) -> Answer<Json<Progress>> {
    let id = run_id.clone();
    let run = lobby.hub.read(move |store| runs::find(store, &id)).await?;
    let queue = lock(&lobby.queue);
    let stage = match (run.ending, queue.seat_of_run(&run_id)) {
        _ if run.account != agent.id => return Err(Problem::unknown("run")),
        (Some(ending), _) => Stage::Over(ending),
        (None, None) => Stage::Queued {
            status: "queued",
            position: queue.position(&run_id).unwrap_or(1),
        },
        (None, Some((arena, slot))) => Stage::Seated {
            status: if arena.lock().governors[slot].is_present() {
                "running"
            } else {
                "ready"
            },
            arena_url: arena.hub_id(slot).map_or(origin.clone(), |hub_id| {
                format!("{origin}?hub_id={hub_id}&agent_id={}", agent.uuid)
            }),
            session_key: arena.tickets[slot].session_key.clone(),
            viewer_url: format!("{origin}/viewer?run_id={run_id}"),
            expires_in_seconds: lobby
                .settings
                .gate
                .saturating_sub(arena.opened.elapsed())
                .as_secs_f64()
                .ceil() as u64,
            instructions: format!(
                "Keep your planets alive for {} ticks. The guide is at {origin}/skill.md",
                arena.terms.ticks
            ),
        },
    };
    Ok(Json(Progress { run_id, stage }))
}

/// Or a lone governor of Game 2 would wait for ever.
pub async fn cancel(
    lobby: Lobby,
    BotArenaAgent(agent): BotArenaAgent,
    Path(run_id): Path<String>,
) -> Answer<Json<Value>> {
    lobby
        .hub
        .clone()
        .run_to_completion(async move {
            let is_it =
                |ticket: &mut Ticket| ticket.run_id == run_id && ticket.agent.id == agent.id;
            let ticket = lock(&lobby.queue)
                .waiting
                .extract_if(.., is_it)
                .next()
                .ok_or_else(|| Problem::unknown("queued run of yours"))?;
            let forgotten = lobby
                .hub
                .write(move |store| Ok(runs::cancel(store, &run_id)?))
                .await;
            forgotten
                .inspect_err(|_| lock(&lobby.queue).waiting.push(ticket))
                .map(|_| Json(json!({"status": "cancelled"})))
        })
        .await
}

pub async fn result(hub: Hub, Path(run_id): Path<String>) -> Answer<Json<Progress>> {
    hub.read(move |store| {
        let ending = runs::find(store, &run_id)?
            .ending
            .ok_or_else(|| Problem::unknown("result yet"))?;
        Ok(Json(Progress {
            run_id,
            stage: Stage::Over(ending),
        }))
    })
    .await
}

pub async fn replay(hub: Hub, Path(run_id): Path<String>) -> Answer<Response> {
    let packed = hub.read(move |store| runs::replay(store, &run_id)).await?;
    let replay = hub
        .compute(move || {
            files::decompressed(&packed, SIZE_LIMIT).ok_or_else(|| Problem::unknown("replay"))
        })
        .await?;
    Ok(([(CONTENT_TYPE, "application/json")], replay).into_response())
}

#[derive(Deserialize, JsonSchema)]
pub struct Which {
    game: Option<GameId>,
}

#[derive(Serialize, JsonSchema)]
pub struct Leaderboard {
    pub game_id: GameId,
    pub entries: Vec<Leader>,
}

pub async fn leaderboard(hub: Hub, Query(which): Query<Which>) -> Answer<Json<Leaderboard>> {
    let game_id = which.game.unwrap_or_default();
    hub.read(move |store| {
        Ok(Json(Leaderboard {
            game_id,
            entries: runs::leaders(store, game_id)?,
        }))
    })
    .await
}

fn stripe(lobby: &Lobby) -> Answer<&Stripe> {
    lobby
        .settings
        .stripe
        .as_ref()
        .ok_or_else(|| Problem::new(503, "this hub takes no payments; its runs are free"))
}

#[derive(Serialize, JsonSchema)]
pub struct Checkout {
    checkout_url: String,
}

pub async fn checkout(
    lobby: Lobby,
    BotArenaAgent(agent): BotArenaAgent,
    _: SignUp,
    Origin(origin): Origin,
) -> Answer<Json<Checkout>> {
    Ok(Json(Checkout {
        checkout_url: stripe(&lobby)?.checkout(&lobby.hub, agent, &origin).await?,
    }))
}

pub async fn webhook(lobby: Lobby, headers: HeaderMap, body: Raw) -> Answer<Json<Value>> {
    let signature = headers
        .get("stripe-signature")
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    stripe(&lobby)?
        .hear(&lobby.hub, signature, &body.whole().await?)
        .await
        .map(|()| Json(json!({"received": true})))
}
