//! The AT-BAT arena: the same referee as everywhere, over plain HTTP.

mod house;
mod live;
mod pages;
mod queue;
mod routes;
mod tables;
mod view;

use std::collections::HashMap;
use std::sync::Mutex;

use live::LiveAtBat;
use sandlot_base::error::Result;
use sandlot_hub::web::{Answer, Api, Problem};
use sandlot_hub::{Feature, Server, lock};
use serde_json::json;
use view::View;

use crate::payments::x402;
use crate::payments::x402::X402Client;

/// How the arena is run.
pub struct Settings {
    /// The clock of each pitch.
    pub pitch_seconds: f64,
    /// How many house games may run at once.
    pub house_games: usize,
    /// Without it, play is free.
    pub x402: Option<x402::Settings>,
}

type Arena = Feature<AtBatState>;

struct AtBatState {
    pitch_seconds: f64,
    house: house::House,
    x402: Option<X402Client>,
    live: Mutex<HashMap<String, LiveAtBat>>,
    queue: tokio::sync::Mutex<queue::Queue>,
}

pub(crate) async fn add(server: &mut Server, settings: Settings) -> Result<()> {
    server.repair(tables::void_all_live)?;
    let hub = server.hub();
    let x402 = match &settings.x402 {
        Some(settings) => Some(X402Client::open(settings).await?),
        None => None,
    };
    let house = house::House::new(hub.settings.installation.games, settings.house_games);
    hub.log(
        "house",
        json!({"plays": house.policy, "no_model_because": house.no_model_because}),
    );
    let state = AtBatState {
        pitch_seconds: settings.pitch_seconds,
        house,
        x402,
        live: Mutex::default(),
        queue: Default::default(),
    };
    server.add(Feature::new(hub, state), routes());
    Ok(())
}

fn routes() -> Api<AtBatState> {
    let api = routes::under(Api::default(), "/api/atbat")
        .described_at("/wargames/wargames-openapi.json", "AT-BAT");
    routes::under(api, "/wargames/api/atbat")
        .get("/atbat", "AT-BAT's lobby, as a page", pages::lobby)
        .get(
            "/atbat/{id}",
            "An at-bat as a page: to play in, to watch, or as a replay",
            pages::at_bat,
        )
}

impl AtBatState {
    fn find_live(&self, id: &str) -> Option<LiveAtBat> {
        lock(&self.live).get(id).cloned()
    }
}

/// An at-bat as everyone may see it, live or finished.
async fn spectate(arena: &Arena, id: String) -> Answer<View> {
    if let Some(live) = arena.find_live(&id) {
        return Ok(live.view());
    }
    let stored = arena
        .hub
        .read(move |store| Ok(tables::view(store, &id)?))
        .await?;
    stored.ok_or_else(|| Problem::unknown("match").code("unknown_match"))
}
