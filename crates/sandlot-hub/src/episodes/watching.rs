//! Showing a replay: in our own viewer, or in the one that came with its game.

use axum::extract::Path;
use maud::{Markup, html};
use sandlot_run::profile;
use sandlot_sdk::pages::Page;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Shapes;
use super::shapes::number_in_uuid;
use crate::accounts::{Caller, User};
use crate::games::{self, Game};
use crate::jobs::episodes::{self, Episode};
use crate::jobs::files::File;
use crate::links::Link;
use crate::observatory::{EPISODE, Params};
use crate::web::{Answer, Body, Json, Origin, Problem};
use crate::{Hub, site};

#[derive(Deserialize, JsonSchema)]
pub struct Session {
    episode_id: String,
}

async fn game_of(hub: &Hub, episode: &Episode) -> Answer<Game> {
    let id = episode.game.clone();
    hub.read(move |store| {
        games::tables::with_id(store, &id)?.ok_or_else(|| Problem::unknown("game"))
    })
    .await
}

/// Whether sandlot's own referee wrote the game's replays.
fn is_ours(hub: &Hub, game: &Game) -> bool {
    hub.settings.installation.games.find(&game.name).is_some()
        || profile::is_on_the_sdk(&game.document())
}

pub async fn our_viewer(hub: &Hub, episode: Episode) -> Answer<Page> {
    let names = episode
        .seats
        .iter()
        .map(|seat| seat.label.clone())
        .collect();
    let replay = hub
        .read(move |store| File::Replay.read(store, &episode))
        .await?;
    site::replay_page(hub, replay, names).await
}

/// The replay as a part of a page. `our_viewer` is the address at which [`our_viewer`] shows it.
pub async fn frame(hub: &Hub, origin: &str, episode: &Episode, our_viewer: &str) -> Answer<Markup> {
    let Some(replay) = Shapes::new(hub, origin.to_owned()).file_url(episode, File::Replay) else {
        return Ok(
            html! { @if File::Replay.size(episode).is_some() { p.faint { "Its replay has expired." } } },
        );
    };
    let game = game_of(hub, episode).await?;
    Ok(html! {
        @if is_ours(hub, &game) {
            iframe src=(our_viewer) title="The replay" {}
        } @else if let Some(viewer) = games::viewer::address(hub, origin, &game, &replay) {
            iframe src=(viewer) sandbox="allow-scripts" title="The replay" {}
        } @else {
            section.card { h2 { "To watch it" } pre { "sandlot replay MANIFEST '" (replay) "'" } }
        }
    })
}

pub async fn page(
    hub: Hub,
    Origin(origin): Origin,
    params: Params,
    Path(id): Path<i64>,
) -> Answer<Page> {
    hub.links.require(Link::Watch(id), params.text("key"))?;
    let episode = hub
        .read(move |store| episodes::find(store, id)?.ok_or_else(|| Problem::unknown("episode")))
        .await?;
    if is_ours(&hub, &game_of(&hub, &episode).await?) {
        return our_viewer(&hub, episode).await;
    }
    Ok(site::page(
        &format!("{EPISODE}{id}"),
        frame(&hub, &origin, &episode, "").await?,
    ))
}

pub async fn session(
    hub: Hub,
    user: User,
    Origin(origin): Origin,
    Body(session): Body<Session>,
) -> Answer<Json<Value>> {
    let id = number_in_uuid(&session.episode_id);
    let episode = hub
        .read(move |store| Caller::from(user).sees(episodes::find(store, id)?))
        .await?;
    let shapes = Shapes::new(&hub, origin);
    let replay = shapes
        .file_url(&episode, File::Replay)
        .ok_or_else(|| Problem::unknown("replay"))?;
    let own_viewer = games::viewer::address(
        &hub,
        &shapes.origin,
        &game_of(&hub, &episode).await?,
        &replay,
    );
    Ok(Json(
        json!({"viewer_url": own_viewer.unwrap_or_else(|| shapes.watch_url(&episode)), "ready": true}),
    ))
}
