//! A request's page: how far it is, how each policy fares, and its episodes.

use axum::extract::Path;
use maud::{Markup, html};
use sandlot_base::{json, text};
use sandlot_sdk::pages::Page;
use sandlot_stats::Sample;

use super::MOST_EPISODES;
use crate::Hub;
use crate::accounts::Caller;
use crate::episodes::Shapes;
use crate::jobs::episodes::Episode;
use crate::jobs::files::File;
use crate::jobs::{self, Kind, Status};
use crate::links::Link;
use crate::observatory::{EPISODE, Params, REQUEST, number_in};
use crate::site::{scripted_page, table};
use crate::web::{Answer, Origin};

pub async fn request(
    hub: Hub,
    caller: Caller,
    Origin(origin): Origin,
    params: Params,
    Path(id): Path<String>,
) -> Answer<Page> {
    let (id, after) = (
        number_in(&id, REQUEST),
        params.parsed::<u32>("after")?.map_or(0, i64::from),
    );
    let key = params
        .text("key")
        .filter(|&key| hub.links.opens(Link::JobPage(id), Some(key)));
    let has_a_key = key.is_some();
    let read = hub.read(move |store| {
        let job = match jobs::tables::of_kind(store, Kind::Request, id)? {
            Some(job) if has_a_key => job,
            found => caller.sees(found)?,
        };
        Ok((
            job,
            jobs::episodes::of_job(store, id, after, MOST_EPISODES)?,
        ))
    });
    let (job, episodes) = read.await?;
    let (shapes, ended) = (
        Shapes::new(&hub, origin),
        job.episodes() - job.pending - job.running,
    );
    let counts = [
        (job.completed, "completed"),
        (job.failed, "failed"),
        (job.cancelled, "cancelled"),
        (job.running, "running"),
    ];
    let counts = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"));
    let part = |after: i64| format!("?key={}&after={after}", key.unwrap_or_default());
    let body = html! {
        p.faint {
            (job.public_id()) ", by " (job.requester.as_deref().unwrap_or_default()) ": " (job.game_name) " " (job.game_version)
            @if let Some(variant) = &job.spec.variant { ", variant " (variant) } ", " (job.created_at)
        }
        @for text in [&job.spec.description, &job.spec.notes].into_iter().flatten() { p { (text) } }
        section.card data-live[!job.status.has_ended()] {
            h2 { (json::word(job.status)) ": " (ended) " of " (text::count(job.episodes(), "episode")) }
            progress value=(ended) max=(job.episodes()) {}
            p.faint { (text::list(counts)) }
            @if let Some(error) = &job.error { p.warn { (error) } }
        }
        section.card {
            h2 { "Scores" @if job.episodes() > MOST_EPISODES as u64 { " in the episodes below" } }
            (table(&["Policy", "#Seats", "#Mean score"], mean_scores(&episodes), "None yet."))
        }
        section.card {
            h2 { "Episodes" }
            (table(&["Episode", "Players and scores", "Status"], episodes.iter().map(|it| row(&shapes, it)).collect(), "None."))
            p.ends {
                span { @if after > 0 { a href=(part((after - MOST_EPISODES).max(0))) { "Earlier" } } }
                @if ((after + MOST_EPISODES) as u64) < job.episodes() { a href=(part(after + MOST_EPISODES)) { "Later" } }
            }
        }
    };
    Ok(scripted_page(
        job.spec.title.as_ref().unwrap_or(&job.public_id()),
        include_str!("follow.js"),
        body,
    ))
}

fn scores(episode: &Episode) -> &[f64] {
    episode
        .outcome
        .as_ref()
        .and_then(|it| it.scores.as_deref())
        .unwrap_or_default()
}

fn rounded(score: f64) -> f64 {
    (score * 1000.0).round() / 1000.0
}

fn mean_scores(episodes: &[Episode]) -> Vec<Markup> {
    let mut by_label = std::collections::BTreeMap::<&str, (usize, Sample)>::new();
    for (seat, &score) in episodes
        .iter()
        .flat_map(|episode| episode.seats.iter().zip(scores(episode)))
    {
        let (count, sample) = by_label.entry(&seat.label).or_default();
        *count += 1;
        sample.add(score);
    }
    let row = |(label, (count, sample)): (&str, (usize, Sample))| {
        html! {
            td { (label) } td.figure { (count) } td.figure { (rounded(sample.mean().unwrap_or_default())) }
        }
    };
    by_label.into_iter().map(row).collect()
}

fn row(shapes: &Shapes, episode: &Episode) -> Markup {
    let has_a_replay = shapes.file_url(episode, File::Replay).is_some();
    html! {
        td { @if has_a_replay { a href=(shapes.watch_url(episode)) { (EPISODE) (episode.id) } } @else { (EPISODE) (episode.id) } }
        td.prose {
            @for (slot, seat) in episode.seats.iter().enumerate() {
                @if slot > 0 { ", " } (seat.label)
                @if let Some(&score) = scores(episode).get(slot) { "\u{a0}" b { (rounded(score)) } }
            }
            @if let Some(error) = episode.outcome.as_ref().and_then(|it| it.error.as_ref()) { div.warn { (error) } }
        }
        td.good[episode.status == Status::Completed].bad[episode.status == Status::Failed] { (json::word(episode.status)) }
    }
}
