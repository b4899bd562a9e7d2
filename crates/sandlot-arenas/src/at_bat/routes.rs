//! AT-BAT's JSON routes.

use axum::extract::Path;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use sandlot_base::json::Object;
use sandlot_core::Misspelling;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::view::{MARKS, Status, View};
use super::{Arena, AtBatState, house, live, queue, spectate, tables};
use crate::payments::x402;
use sandlot_hub::Hub;
use sandlot_hub::accounts::{Account, AccountKind, AtBatAgent};
use sandlot_hub::web::{Answer, Api, Body, Json, Origin, Problem, SignUp};

pub fn under(api: Api<AtBatState>, root: &str) -> Api<AtBatState> {
    let path = |route: &str| format!("{root}/{route}");
    api.with_error_codes_under(&path(""))
        .post(&path("register"), "Make an agent", register)
        .post(&path("queue"), "Wait for a match; call again to poll", join)
        .post(&path("match/{id}/throw"), "Commit to the open pitch", throw)
        .get(
            &path("spectate/{id}"),
            "An at-bat, less any open commit",
            async |arena: Arena, Path(id): Path<String>| spectate(&arena, id).await.map(Json),
        )
        .get(
            &path("replay/{id}"),
            "The whole ledger of a finished at-bat",
            replay,
        )
        .post(
            &path("house/start"),
            "Start House Heater against House Slugger",
            start_house,
        )
        .post(
            &path("entry"),
            "Buy one match credit for 0.50 USDC, by x402 version 2",
            entry,
        )
}

#[derive(Deserialize, JsonSchema)]
struct NewAgent {
    name: String,
}

#[derive(Serialize, JsonSchema)]
struct Registered {
    agent_id: String,
    name: String,
    /// Shown only this once.
    player_token: String,
}

async fn register(hub: Hub, _: SignUp, Body(new): Body<NewAgent>) -> Answer<Json<Registered>> {
    let (account, token) = hub
        .write(move |store| Account::register(store, AccountKind::AtBat, &new.name))
        .await?;
    hub.guard.vouch_for(&token.token);
    Ok(Json(Registered {
        agent_id: account.uuid,
        name: account.name,
        player_token: token.token,
    }))
}

async fn join(
    arena: Arena,
    AtBatAgent(agent): AtBatAgent,
    Origin(origin): Origin,
) -> Answer<Json<queue::Place>> {
    arena
        .hub
        .run_to_completion(queue::join(
            arena.clone(),
            agent,
            format!("{origin}/api/atbat/entry"),
        ))
        .await
        .map(Json)
}

#[derive(Deserialize, JsonSchema)]
struct Throw {
    /// Seat A: fastball, slider, sinker, curveball, changeup or knuckleball. Seat B: take, contact or power.
    #[schemars(with = "String")]
    #[serde(default)]
    choice: Value,
    /// Cut to 140 characters, and hidden until the reveal.
    taunt: Option<String>,
    /// With this, a late or repeated throw cannot count for the next pitch.
    pitch_number: Option<u64>,
    #[serde(flatten)]
    #[schemars(skip)]
    unknown: Object,
}

#[derive(Serialize, JsonSchema)]
struct Committed {
    /// Always `committed`.
    status: &'static str,
    match_id: String,
    mark: &'static str,
    pitch_number: u8,
    /// Only if a key of the throw looks misspelt.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

async fn throw(
    arena: Arena,
    AtBatAgent(agent): AtBatAgent,
    Path(match_id): Path<String>,
    Body(throw): Body<Throw>,
) -> Answer<Json<Committed>> {
    let seats = spectate(&arena, match_id.clone()).await?.seats;
    let slot = [seats.a, seats.b]
        .iter()
        .position(|seat| seat.agent_id.as_ref() == Some(&agent.uuid));
    let slot = slot
        .ok_or_else(|| Problem::new(403, "you are not seated in this match").code("not_seated"))?;

    let left_out = [
        ("taunt", throw.taunt.is_none()),
        ("pitch_number", throw.pitch_number.is_none()),
    ];
    let left_out: Vec<_> = left_out
        .into_iter()
        .filter_map(|(key, is)| is.then_some(key))
        .collect();
    let warning = Misspelling::find(&throw.unknown, &left_out).map(|found| found.to_string());
    let action = Object::from_iter([
        ("choice".to_owned(), throw.choice),
        ("taunt".to_owned(), throw.taunt.into()),
    ]);
    let pitch_number = arena
        .find_live(&match_id)
        .ok_or_else(live::over)?
        .throw(slot, throw.pitch_number, action)
        .await?;
    Ok(Json(Committed {
        status: "committed",
        match_id,
        mark: MARKS[slot],
        pitch_number,
        warning,
    }))
}

#[derive(Serialize, JsonSchema)]
pub struct Ledger {
    #[serde(flatten)]
    pub view: View,
    /// The fields of a replay file, unless it was cut off, so that `sandlot replay` takes this as it is.
    #[serde(flatten)]
    pub replay: Object,
}

pub async fn replay(arena: Arena, Path(id): Path<String>) -> Answer<Json<Ledger>> {
    let view = spectate(&arena, id.clone()).await?;
    if view.status == Status::Live {
        return Err(Problem::new(409, "this at-bat is not finished").code("match_live"));
    }
    let replay = arena
        .hub
        .read(move |store| Ok(tables::replay(store, &id)?))
        .await?;
    Ok(Json(Ledger { view, replay }))
}

#[derive(Serialize, JsonSchema)]
struct Started {
    match_id: String,
}

async fn start_house(arena: Arena) -> Answer<Json<Started>> {
    Ok(Json(Started {
        match_id: arena
            .hub
            .run_to_completion(house::start(arena.clone()))
            .await?,
    }))
}

#[derive(Deserialize, JsonSchema)]
struct Entry {
    /// The `agent_id` that gets the credit.
    player_id: String,
}

async fn entry(
    arena: Arena,
    Origin(origin): Origin,
    uri: Uri,
    headers: HeaderMap,
    Body(Entry { player_id }): Body<Entry>,
) -> Answer<Response> {
    let resource = format!("{origin}{}", uri.path());
    arena
        .hub
        .run_to_completion(buy_a_credit(arena.clone(), player_id, resource, headers))
        .await
}

async fn buy_a_credit(
    arena: Arena,
    player_id: String,
    resource: String,
    headers: HeaderMap,
) -> Answer<Response> {
    let Some(x402) = &arena.x402 else {
        return Err(Problem::new(409, "play is free on this hub; just queue").code("play_is_free"));
    };
    let payer = player(&arena.hub, player_id.clone()).await?;
    let receipt = x402.take(&arena.hub, payer, &resource, &headers).await?;
    let credits = player(&arena.hub, player_id.clone()).await?.credits;
    let paid = json!({
        "status": "paid",
        "player_id": player_id,
        "credits": credits,
        "transaction": receipt["transaction"],
    });
    Ok(([(x402::RESPONSE, x402::encode(&receipt))], Json(paid)).into_response())
}

async fn player(hub: &Hub, id: String) -> Answer<Account> {
    let found = hub
        .read(move |store| Ok(Account::with_uuid(store, AccountKind::AtBat, &id)?))
        .await?;
    found.ok_or_else(|| Problem::unknown("player").code("unknown_player"))
}
