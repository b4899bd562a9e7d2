//! The AT-BAT arena: the same referee as everywhere, over plain HTTP.

mod house;
mod pages;
mod queue;
mod routes;
mod table;
mod view;

use std::collections::HashMap;
use std::sync::Mutex;

use sandlot_base::error::Result;
use sandlot_run::store::Store;
use table::LiveAtBat;
use view::View;

use crate::payments::x402;
use crate::payments::x402::X402Client;
use crate::web::{Answer, Api, Problem};
use crate::{Hub, lock};

pub struct Settings {
    pub pitch_seconds: f64,
    /// How many house games may run at once.
    pub house_games: usize,
    /// Without it, play is free.
    pub x402: Option<x402::Settings>,
}

pub(super) struct AtBatState {
    pub house: house::House,
    till: Option<X402Client>,
    live: Mutex<HashMap<String, LiveAtBat>>,
    queue: tokio::sync::Mutex<queue::Queue>,
}

impl AtBatState {
    /// Voids what was cut off when the hub last ended, and gives its credits back.
    pub async fn open(
        store: &Store,
        games: sandlot_run::registry::Registry,
        settings: &Settings,
    ) -> Result<Self> {
        store.change(|| {
            let cut_off: Vec<View> = store.all("SELECT view AS view_json FROM at_bats WHERE is_live", [])?;
            cut_off.into_iter().try_for_each(|view| {
                let refund = "UPDATE accounts SET credits = credits + 1 FROM at_bats WHERE at_bats.id = ? AND is_paid AND accounts.id IN (pitcher, batter)";
                store.run(refund, [&view.match_id])?;
                view.cut_off().store_as_final(store, None)
            })
        })?;
        let till = match &settings.x402 {
            Some(settings) => Some(X402Client::open(settings).await?),
            None => None,
        };
        Ok(Self {
            house: house::House::new(games, settings.house_games),
            till,
            live: Mutex::default(),
            queue: Default::default(),
        })
    }

    fn table(&self, id: &str) -> Option<LiveAtBat> {
        lock(&self.live).get(id).cloned()
    }
}

/// An at-bat as everyone may see it, live or finished.
async fn spectate(hub: &Hub, id: String) -> Answer<View> {
    if let Some(table) = hub.ballpark.table(&id) {
        return Ok(table.view());
    }
    let query = "SELECT view AS view_json FROM at_bats WHERE id = ?";
    hub.read(move |store| {
        store
            .one(query, [id])?
            .ok_or_else(|| Problem::unknown("match").code("unknown_match"))
    })
    .await
}

pub(super) fn routes(api: Api) -> Api {
    let api =
        routes::under(api, "/api/atbat").described_at("/wargames/wargames-openapi.json", "AT-BAT");
    routes::under(api, "/wargames/api/atbat")
        .get("/atbat", "AT-BAT's lobby, as a page", pages::lobby)
        .get(
            "/atbat/{id}",
            "An at-bat as a page: to play in, to watch, or as a replay",
            pages::at_bat,
        )
}
