//! A game's page: its rules, its variants, its leagues and its versions.

use axum::extract::Path;
use maud::html;
use sandlot_base::json;
use sandlot_sdk::pages::Page;
use serde_json::Value;

use super::tables::{self, Release};
use crate::accounts::Caller;
use crate::links::Link;
use crate::observatory::Params;
use crate::site::{markdown, page, table};
use crate::web::{Answer, Origin};
use crate::{Hub, leagues};

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub async fn game(
    hub: Hub,
    caller: Caller,
    Origin(origin): Origin,
    params: Params,
    Path(id): Path<String>,
) -> Answer<Page> {
    let has_a_key = hub.links.opens(Link::GamePage(&id), params.text("key"));
    let read = hub.read(move |store| {
        let game = match tables::find(store, &id)? {
            Some(game) if has_a_key => game,
            found => caller.sees(found)?,
        };
        Ok((
            tables::versions(store, &game.name)?,
            leagues::all(store)?,
            game,
        ))
    });
    let (mut versions, mut leagues, game) = read.await?;
    versions.retain(|it| it.is_public || it.id == game.id);
    leagues.retain(|league| versions.iter().any(|it| it.id == league.game_id));
    let document = game.document();
    let (about, docs) = (&document["game"], &document["game"]["docs"]);
    let doc = |doc: &Value| match text(&doc["type"]) {
        "text" => markdown(text(&doc["value"])),
        _ => html! { p { "At " code { (text(&doc["value"])) } } },
    };
    let version = |it: &Release| {
        html! {
            td {
                @if it.id == game.id { b { (it.version) } } @else { a href={ "/games/" (it.id) } { (it.version) } }
                @if it.is_canonical { span.faint { " (canonical)" } }
            }
            td { (json::word(it.state)) }
            td { (it.created_at.get(..10).unwrap_or_default()) }
        }
    };
    let variant =
        |it: &Value| html! { td { code { (text(&it["id"])) } } td { (text(&it["description"])) } };
    let variants = document["variants"].as_array().into_iter().flatten();
    Ok(page(
        &format!("{} {}", game.name, game.version),
        html! {
            p { (text(&about["description"])) }
            p.faint {
                "By " (text(&about["owner"])) ". " code { (game.id) }
                @for league in &leagues { ". League: " a href={ "/leagues/" (league.id) } { (league.name) } }
            }
            @if game.is_public && game.owner.is_some() {
                section.card { h2 { "To play it" } pre { "sandlot download " (game.id) " --server " (origin) "\nsandlot run-episode " (game.id) } }
            }
            section.card { h2 { "Versions" } (table(&["Version", "State", "Added"], versions.iter().map(version).collect(), "")) }
            section.card { h2 { "Variants" } (table(&["Id", "What it is"], variants.map(variant).collect(), "None.")) }
            section.card.prose { h2 { "Rules" } (doc(&docs["readme"])) }
            @for part in docs["pages"].as_array().into_iter().flatten() {
                details.card.prose { summary { (text(&part["title"])) } (doc(&part["content"])) }
            }
        },
    ))
}
