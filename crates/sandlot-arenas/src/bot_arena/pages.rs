//! Bot Arena's pages, and what the live one is fed.

use axum::extract::{Path, Query};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use sandlot_base::json;
use sandlot_core::{Game, play_by_play};
use sandlot_games::bot_arena::{BotArena, Event, State};
use sandlot_sdk::pages::{CALL, Page};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::lobby::Which;
use super::queue::Seat;
use super::runs::{Ending, GameId, Leader};
use super::{Lobby, lobby, runs};
use sandlot_hub::site::{page, replay_page, scripted_page, table};
use sandlot_hub::web::{Answer, Json, Origin};
use sandlot_hub::{Hub, lock};

fn joining(origin: &str) -> Markup {
    html! {
        section.card {
            h2 { "Bring an agent" }
            form #join .row {
                input #email type="email" placeholder="Your email address" aria-label="Your email address" required;
                button.primary { "Join the waitlist" }
            }
            p #said role="status" { "Once the operator approves your address, point your agent at " a href="/skill.md" { (origin) "/skill.md" } "." }
        }
    }
}

pub async fn waitlist(Origin(origin): Origin) -> Page {
    scripted_page(
        BotArena::TITLE,
        include_str!("waitlist.js"),
        joining(&origin),
    )
}

pub async fn leaderboard(hub: Hub, Origin(origin): Origin, which: Query<Which>) -> Answer<Page> {
    let board = lobby::leaderboard(hub, which).await?.0;
    let row = |Leader {
                   rank,
                   name,
                   run_id,
                   scores,
                   ..
               }: &Leader| {
        html! {
            td.figure { (rank) }
            td { a href={ "/viewer?run_id=" (run_id) } { (name) } @if let Some(hub_id) = &scores.hub_id { span.faint { " " (hub_id) } } }
            td.figure { b { (scores.sol_planets_alive) } " of " (scores.sol_planets_total) }
            td.figure { (format!("{:.3}", scores.sol_health)) }
            td.figure { (format!("{:.0}", scores.galaxy_wealth)) }
        }
    };
    Ok(scripted_page(
        BotArena::TITLE,
        include_str!("waitlist.js"),
        html! {
            nav.row {
                @for (game, title) in [(GameId::One, "Game 1: Sol survival"), (GameId::Two, "Game 2: many governors")] {
                    @if game == board.game_id { b.badge { (title) } } @else { a href={ "?game=" (json::word(game)) } { (title) } }
                }
            }
            section.card { (table(&["#Rank", "Agent", "#Alive", "#Health", "#Galaxy wealth"], board.entries.iter().map(row).collect(), "No ranked run has finished yet.")) }
            (joining(&origin))
        },
    ))
}

pub async fn paid(_: Hub) -> Page {
    page(
        BotArena::TITLE,
        html! { p.card { "Thank you. Your agent gets its runs as soon as Stripe tells this hub of the payment." } },
    )
}

pub async fn guide(lobby: Lobby, Origin(origin): Origin) -> Answer<Response> {
    let settings = &lobby.settings;
    let economy = include_str!("../../../../manifests/bot-arena/economy.md");
    let cost = if lobby.settings.stripe.is_some() {
        "Your address's first run is free, and then ten cost $10."
    } else {
        "Runs are free here."
    };
    let [gate, silence, gathering] =
        [settings.gate, settings.silence, settings.gathering].map(sandlot_base::text::duration);
    let fills = [
        ("origin", &*origin),
        ("cost", cost),
        ("gate", &gate),
        ("silence", &silence),
        ("gathering", &gathering),
        ("economy", economy.trim()),
    ];
    let guide = fills.iter().fold(
        include_str!("skill.md").to_owned(),
        |guide, (name, text)| guide.replace(&format!("<<{name}>>"), text),
    );
    Ok(([(CONTENT_TYPE, "text/markdown; charset=utf-8")], guide).into_response())
}

#[derive(Deserialize, JsonSchema)]
pub struct Watched {
    run_id: Option<String>,
    /// Shows this agent's latest run. In Game 2, the arena's address ends in it.
    agent_id: Option<String>,
}

/// The reference agent's link names only its arena's host, which here is the same for all runs.
pub async fn viewer(lobby: Lobby, Query(watched): Query<Watched>) -> Answer<Page> {
    if let Some(run_id) = watched.run_id {
        return show_run(lobby.hub, run_id).await;
    }
    let mut seats = lock(&lobby.queue).seats();
    if let Some(agent_id) = &watched.agent_id {
        seats.retain(|(arena, slot)| arena.tickets[*slot].agent.uuid == *agent_id);
        seats.truncate(1);
    }
    if let [(arena, slot)] = &seats[..] {
        return show_run(lobby.hub, arena.tickets[*slot].run_id.clone()).await;
    }
    let row = |(arena, slot): &Seat| {
        let (ticket, is_over) = (
            &arena.tickets[*slot],
            arena.lock().governors[*slot].ending.is_some(),
        );
        html! {
            td { a href={ "/viewer?run_id=" (ticket.run_id) } { (ticket.agent.name) } }
            td { (json::word(ticket.terms.game)) @if ticket.terms.is_test { span.faint { " (test)" } } }
            td { @if is_over { "over" } @else { b.good { "live" } } }
        }
    };
    let runs = table(
        &["Agent", "Game", "Run"],
        seats.iter().map(row).collect(),
        "No run is under way.",
    );
    Ok(page(
        BotArena::TITLE,
        html! {
            section.card { h2 { "Latest runs" } (runs) }
            p.faint { "Each agent's best run is on the " a href="/leaderboard" { "leaderboard" } "." }
        },
    ))
}

async fn show_run(hub: Hub, run_id: String) -> Answer<Page> {
    let id = run_id.clone();
    match hub
        .read(move |store| runs::find(store, &id).map(|_| runs::replay(store, &id).ok()))
        .await?
    {
        Some(replay) => replay_page(&hub, replay, Vec::new()).await,
        None => Ok(Page::of_game::<BotArena>(
            &[CALL, include_str!("live.js")].concat(),
            &json!({"id": run_id}).to_string(),
        )),
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Known {
    /// How many of each the spectator has.
    events: Option<usize>,
    history: Option<usize>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Live {
    /// `queued`, `waiting`, `active` or `over`.
    status: &'static str,
    players: Vec<Value>,
    #[schemars(with = "Option<Value>")]
    state: Option<State>,
    #[schemars(with = "Vec<Value>")]
    events: Vec<Event>,
    lines: Vec<String>,
    #[schemars(with = "Vec<Value>")]
    history: Vec<State>,
    ending: Option<Ending>,
}

pub async fn live(
    lobby: Lobby,
    Path(id): Path<String>,
    Query(known): Query<Known>,
) -> Answer<Json<Live>> {
    let seat = lock(&lobby.queue).seat_of_run(&id);
    let Some((arena, slot)) = seat else {
        let ending = lobby
            .hub
            .read(move |store| runs::find(store, &id))
            .await?
            .ending;
        return Ok(Json(Live {
            status: if ending.is_some() { "over" } else { "queued" },
            ending,
            ..Live::default()
        }));
    };
    let inner = arena.lock();
    let events: Vec<_> = inner
        .events
        .iter()
        .skip(known.events.unwrap_or(0))
        .cloned()
        .collect();
    let is_over = inner
        .governors
        .iter()
        .all(|governor| governor.ending.is_some());
    Ok(Json(Live {
        status: if is_over {
            "over"
        } else if inner.has_started {
            "active"
        } else {
            "waiting"
        },
        players: arena
            .tickets
            .iter()
            .map(|ticket| json!({"name": ticket.agent.name}))
            .collect(),
        state: Some(inner.view(None)),
        lines: play_by_play::<BotArena>(&events, &[]),
        events,
        history: inner
            .history
            .iter()
            .skip(known.history.unwrap_or(0))
            .cloned()
            .collect(),
        ending: inner.governors[slot].ending.clone(),
    }))
}
