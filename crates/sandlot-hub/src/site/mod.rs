//! The frame of the hub's own pages, its front page and its health.

mod markdown;

use axum::response::{IntoResponse, Response};
pub(crate) use markdown::markdown;
use maud::{Markup, html};
use sandlot_run::episode::viewing::ReplayFile;
use sandlot_sdk::pages::{CALL, Page};

use crate::web::{Answer, Api, Origin, Problem};
use crate::{Feature, Hub, games, leagues};

/// What other features have added to the front page.
#[derive(Default)]
pub(crate) struct FrontPage {
    pub cards: Vec<Markup>,
}

pub(crate) fn routes() -> Api<FrontPage> {
    Api::default().get("/", "The front page", front).get(
        "/healthz",
        "Whether the hub can read its store",
        health,
    )
}

/// A page in the hub's frame.
pub fn page(title: &str, body: Markup) -> Page {
    scripted_page(title, "", body)
}

/// The same with a script, which can use the hub's helper for calls.
pub fn scripted_page(title: &str, script: &str, body: Markup) -> Page {
    let header = html! { a.home href="/" { "sandlot" } h1 { (title) } };
    Page::new(
        title,
        header,
        include_str!("site.css"),
        &[CALL, script].concat(),
        html! { main.stack { (body) } },
    )
}

/// A bundled game's replay, playing. `names` say who played in each slot.
pub async fn replay_page(hub: &Hub, bytes: Vec<u8>, names: Vec<String>) -> Answer<Page> {
    let file = ReplayFile::of("this replay".to_owned(), bytes);
    let games = hub.settings.installation.games;
    hub.compute(move || {
        file.as_ours(games)
            .and_then(|replay| replay.page(&names))
            .map_err(|error| Problem::new(404, error.to_string()))
    })
    .await
}

pub(crate) fn error_page(message: &str) -> Page {
    page("That did not work", html! { p.card { (message) } })
}

/// A table in a card, or `empty` in its place. A heading that starts with `#` is over figures, and `~` over a plot.
pub fn table(headings: &[&str], rows: Vec<Markup>, empty: &str) -> Markup {
    html! {
        @if rows.is_empty() { p.faint { (empty) } } @else {
            .scrolls { table {
                thead { tr { @for heading in headings { th.figure[heading.starts_with('#')].span[*heading == "~"] { (heading.trim_start_matches(['#', '~'])) } } } }
                tbody { @for row in rows { tr { (row) } } }
            } }
        }
    }
}

async fn health(hub: Hub) -> Answer<Response> {
    hub.read(|store| Ok(leagues::count(store)?)).await?;
    Ok("ok".into_response())
}

async fn front(front_page: Feature<FrontPage>, Origin(origin): Origin) -> Answer<Page> {
    let read = front_page
        .hub
        .read(|store| Ok((leagues::all(store)?, games::tables::public_games(store)?)));
    let (leagues, games) = read.await?;
    let game = |game: &games::tables::Release| {
        html! {
            td { a href={ "/games/" (game.id) } { (game.name) } }
            td { (game.version) }
        }
    };
    let row = |league: &leagues::League| {
        html! {
            td { a href={ "/leagues/" (league.id) } { (league.name) } @if league.is_closed { span.faint { " (closed)" } } }
            td { a href={ "/games/" (league.game_id) } { (league.game) } }
            td { code { (league.id) } }
        }
    };
    Ok(page(
        "Hub",
        html! {
               section.card {
                   h2 { "Leagues" }
                   (table(&["League", "Game", "Id"], leagues.iter().map(row).collect(), "None yet. The operator makes one with `sandlot admin league create`."))
               }
               section.card { h2 { "Games" } (table(&["Game", "Version"], games.iter().map(game).collect(), "None yet.")) }
            (leagues::how_to_enter(&origin, "LEAGUE"))
               @for card in &front_page.cards { (card) }
        p.faint { "Everything here is JSON too: " a href="/openapi.json" { "openapi.json" } "." }
           },
    ))
}
