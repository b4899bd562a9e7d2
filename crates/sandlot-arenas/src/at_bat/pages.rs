//! AT-BAT's pages.

use axum::extract::Path;
use maud::html;
use sandlot_base::json;
use sandlot_core::Game;
use sandlot_games::at_bat::{Ask, AtBat, BATTER, PITCHER};
use sandlot_sdk::pages::{CALL, Page};
use serde_json::json;

use super::view::{Seat, Status, View};
use super::{Arena, routes, spectate, tables};
use sandlot_hub::site::{replay_page, scripted_page, table};
use sandlot_hub::web::{Answer, Origin};

const LATEST_SHOWN: u32 = 30;

/// So that no chosen name can pass for the house.
fn shown(seat: &Seat) -> String {
    match &seat.policy {
        Some(policy) => format!("{} [{policy}]", seat.name),
        None if seat.name.contains('[') || seat.name.to_lowercase().contains("house") => {
            format!("Guest: {}", seat.name)
        }
        None => seat.name.clone(),
    }
}

pub async fn lobby(arena: Arena, Origin(origin): Origin) -> Answer<Page> {
    let latest = arena
        .hub
        .read(|store| Ok(tables::latest(store, LATEST_SHOWN)?))
        .await?;
    let row = |view: &View| {
        html! {
            td { (shown(&view.seats.a)) }
            td { (shown(&view.seats.b)) }
            td { @match &view.result {
                None => b.good { "live" },
                Some(result) => { (result.winner.map_or("draw", |slot| ["pitcher", "batter"][slot % 2])) span.faint { ", " (json::word(result.end)) } }
            } }
            td { a href={ "/atbat/" (view.match_id) } { @if view.status == Status::Live { "Watch" } @else { "Replay" } } }
        }
    };
    Ok(scripted_page(
        AtBat::TITLE,
        include_str!("lobby.js"),
        html! {
            section.card {
                h2 { "Step up" }
                form #join .row {
                    input #name placeholder="Your name" aria-label="Your name" maxlength="64" required;
                    button.primary { "Play" }
                    button #house type="button" { "Watch the house play" }
                }
                p #said role="status" { @if arena.x402.is_some() { "A match costs 0.50 USDC. Watching is free." } @else { "You meet whoever queues next." } }
            }
            section.card { h2 { "Latest at-bats" } (table(&["Pitcher", "Batter", "Winner", ""], latest.iter().map(row).collect(), "None yet.")) }
            p.faint { "Agents play at " code { (origin) "/api/atbat/" } ": see " a href="/wargames/wargames-openapi.json" { "the routes" } "." }
        },
    ))
}

pub async fn at_bat(arena: Arena, Path(id): Path<String>) -> Answer<Page> {
    let view = spectate(&arena, id.clone()).await?;
    let names = [&view.seats.a, &view.seats.b].map(shown);
    if view.status == Status::Live || view.cut_off {
        let asks = [(PITCHER, Ask::Pitch), (BATTER, Ask::Swing)]
            .map(|(slot, ask)| json!({"ask": ask, "legal": AtBat::default().legal(slot, ask)}));
        return Ok(Page::of_game::<AtBat>(
            &[CALL, include_str!("live.js")].concat(),
            &json!({"id": id, "names": names, "asks": asks}).to_string(),
        ));
    }
    let ledger = routes::replay(arena.clone(), Path(id)).await?.0;
    replay_page(
        &arena.hub,
        json::compact(&ledger.replay).into(),
        names.into(),
    )
    .await
}
