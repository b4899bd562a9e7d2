//! The leaderboard, a record and an episode as pages. Each shows what its JSON route gives.

use axum::extract::{Path, Query};
use maud::{Markup, html};
use sandlot_base::{json, text};
use sandlot_sdk::pages::Page;
use sandlot_stats::Pentanomial;

use super::board::{Boards, Standing};
use super::episodes::{Episode, Named};
use super::record::{EPISODES_A_PAGE, Opponent, Paging, Status};
use super::tables::ratings::{self, Point};
use super::{board, episodes, record};
use crate::accounts::Caller;
use crate::episodes::watching;
use crate::site::{page, table};
use crate::web::{Answer, Origin};
use crate::{Feature, Hub};

pub fn how_to_enter(origin: &str, league: &str) -> Markup {
    html! {
        section.card {
            h2 { "To take part" }
            pre {
                "export SANDLOT_TOKEN=…   # from this hub's operator\n"
                "sandlot upload-policy my-policy:dev --name mine --server " (origin) "\n"
                "sandlot submit mine --league " (league) " --server " (origin) " --wait"
            }
        }
    }
}

fn name(Named { label, policy }: &Named) -> Markup {
    html! {
        @match policy {
            Some(id) => a href={ "/policies/versions/" (id) } { (label) },
            None => { (label) span.faint { " (house)" } }
        }
    }
}

fn percent(share: Option<f64>) -> String {
    share
        .map(|share| format!("{:.0}%", 100.0 * share))
        .unwrap_or_default()
}

pub async fn board(
    boards: Feature<Boards>,
    Origin(origin): Origin,
    id: Path<String>,
) -> Answer<Page> {
    let board = board::json(boards, id).await?.0;
    let ends = board
        .standings
        .iter()
        .flat_map(Standing::deciding)
        .flat_map(|(_, interval)| interval);
    let (low, high) = ends.fold((-1.0, 1.0), |(low, high): (f64, f64), end| {
        (low.min(end), high.max(end))
    });
    let at = |rating: f64| format!("{:.1}%", 100.0 * (rating - low) / (high - low));
    let is_adjusted = board
        .standings
        .iter()
        .flat_map(|it| it.adjusted)
        .any(|it| it.decides);
    let mut columns = vec![
        "#Rank", "Policy", "#Rating", "~", "#Plain", "#Points", "#Pairs",
    ];
    columns.retain(|&column| is_adjusted || column != "#Plain");
    let row = |standing: &Standing| {
        html! {
            td.figure { (standing.rank) }
            td { (name(&standing.entrant)) }
            @if let Some((rating, [from, to])) = standing.deciding() {
                td.figure { b { (format!("{rating:+.0}")) } span.faint { (format!(" ± {:.0}", to - rating)) } }
                td.span { svg aria-hidden="true" {
                    line.zero x1=(at(0.0)) x2=(at(0.0)) y1="-8" y2="24" {}
                    line.interval x1=(at(from)) x2=(at(to)) y1="8" y2="8" {}
                    circle cx=(at(rating)) cy="8" r="4" {}
                } }
            } @else { td.figure.faint { "unrated" } td.span {} }
            @if is_adjusted { td.figure.faint { @if let Some(plain) = standing.rating { (format!("{plain:+.0}")) } } }
            td.figure { (percent(standing.score)) }
            td.figure { (standing.pairs) }
        }
    };
    let league = &board.league;
    Ok(page(
        &league.name,
        html! {
            p.faint {
                a href={ "/games/" (league.game_id) } { (league.game) } ": " (text::count(board.episodes, "episode")) " played"
                @if board.pairs_due > 0 { ", " (2 * board.pairs_due) " to come" }
                @if league.is_closed { ". This league is closed" } ". "
                a href={ "/api/leagues/" (league.id) } { "JSON" }
            }
            section.card { (table(&columns, board.standings.iter().map(row).collect(), "Nobody has entered yet.")) }
            @if board.episodes > 0 { p { (board.conclusion) } }
            p.faint {
                "A rating is Elo above the field's mean, with its 95% interval. Where two intervals overlap much, the order between them is open. "
                @if is_adjusted { "It has the luck taken out, and the plain rating and the points have not. " }
                "Every two entrants play " (text::count(league.terms.pairs, "pair")) " of episodes, each on one seed with the sides swapped."
            }
            @if !league.is_closed { (how_to_enter(&origin, &league.id)) }
        },
    ))
}

fn scores(episode: &Episode, side: usize) -> String {
    let own = episode
        .outcome
        .scores
        .iter()
        .flatten()
        .zip(&episode.outcome.sides)
        .filter(|&(_, &seated)| seated == side);
    text::list(own.map(|(score, _)| (score * 1000.0).round() / 1000.0))
}

fn result(episode: &Episode, side: usize) -> Markup {
    html! {
        @match episode.outcome.half_points.map(|points| if side == 0 { points } else { 2 - points }) {
            Some(2) => b.good { "won" },
            Some(1) => b { "drew" },
            Some(_) => b.bad { "lost" },
            None => span.faint { "void" },
        }
    }
}

/// The rating after each round, in a band that is its interval. The dashed line is the field's mean.
fn rating_over_time(points: &[Point]) -> Markup {
    let [first, .., last] = points else {
        return html! {};
    };
    let ends = points
        .iter()
        .flat_map(|point| [point.rating - point.error, point.rating + point.error]);
    let (low, high) = ends.fold((-1.0, 1.0), |(low, high): (f64, f64), end| {
        (low.min(end), high.max(end))
    });
    let y = |rating: f64| format!("{:.1}", 100.0 * (high - rating) / (high - low));
    let at = |point: &Point, errors: f64| {
        let x = 100.0 * (point.round - first.round) as f64 / (last.round - first.round) as f64;
        format!("{x:.1},{} ", y(point.rating + errors * point.error))
    };
    let line: String = points.iter().map(|point| at(point, 0.0)).collect();
    let band: String = points
        .iter()
        .map(|point| at(point, 1.0))
        .chain(points.iter().rev().map(|point| at(point, -1.0)))
        .collect();
    let label = |point: &Point| {
        html! { span {
            b { (format!("{:+.0}", point.rating)) } (format!(" ± {:.0}", point.error))
            span.faint { " after round " (point.round) ", " (point.at.get(..10).unwrap_or_default()) }
        } }
    };
    html! {
        p.ends.faint { "Its rating after each round, with the 95% interval" }
        svg.history viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label="Its rating after each round" {
            polygon points=(band) {}
            line x1="0" x2="100" y1=(y(0.0)) y2=(y(0.0)) {}
            polyline points=(line) {}
        }
        p.ends { (label(first)) (label(last)) }
    }
}

pub async fn record(hub: Hub, id: Path<String>, paging: Query<Paging>) -> Answer<Page> {
    let record = record::json(hub.clone(), Caller(None), id, paging).await?.0;
    let mut histories = Vec::new();
    for entry in &record.entries {
        let (league, policy) = (entry.league.clone(), record.id.clone());
        histories.push(
            hub.read(move |store| Ok(ratings::history(store, &league, &policy)?))
                .await?,
        );
    }
    let opponent = |Opponent {
                        entrant,
                        pentanomial,
                    }: &Opponent| {
        let (pairs, estimate) = (
            Pentanomial(*pentanomial).pairs(),
            Pentanomial(*pentanomial).estimate(),
        );
        html! {
            td { (name(entrant)) }
            td.figure { (percent(estimate.score)) }
            td.figure { @if let Some((elo, error)) = estimate.elo.zip(estimate.elo_error) { (format!("{elo:+.0} ± {error:.0}")) } }
            td.figure { (pairs) }
        }
    };
    let episode = |episode: &Episode| {
        let side = usize::from(episode.entrants[0].policy.as_ref() != Some(&record.id));
        html! {
            td { a href={ "/episodes/" (episode.id) } { "#" (episode.id) } }
            td { (name(&episode.entrants[1 - side])) }
            td { (result(episode, side)) }
            td.figure { (text::list([scores(episode, side), scores(episode, 1 - side)].iter().filter(|own| !own.is_empty())).replace(", ", " : ")) }
        }
    };
    Ok(page(
        &record.label,
        html! {
            @for (entry, history) in record.entries.iter().zip(&histories) {
                section.card {
                    h2 { a href={ "/leagues/" (entry.league) } { (entry.league) } ": " (json::word(entry.status)) }
                    (rating_over_time(history))
                    (table(&["Against", "#Points", "#Elo", "#Pairs"], entry.opponents.iter().map(opponent).collect(), match entry.status {
                        Status::Pending => "It is waiting to be certified.",
                        Status::Rejected => "It did not pass its certification. `sandlot submit --wait` tries again, and tells its owner why.",
                        _ => "It has played no pair yet.",
                    }))
                }
            }
            section.card {
                h2 { "Episodes" }
                (table(&["Episode", "Against", "Result", "#Score"], record.episodes.iter().map(episode).collect(), "None yet."))
                @if let Some(last) = record.episodes.get(EPISODES_A_PAGE - 1) { p { a href={ "?before=" (last.id) } { "Older" } } }
            }
        },
    ))
}

pub async fn episode(hub: Hub, Origin(origin): Origin, id: Path<i64>) -> Answer<Page> {
    let episode = episodes::json(hub.clone(), id).await?.0;
    let stored = hub
        .read(move |store| episodes::stored(store, episode.id))
        .await?;
    let frame = watching::frame(
        &hub,
        &origin,
        &stored,
        &format!("/episodes/{}/viewer", episode.id),
    )
    .await?;
    let outcome = &episode.outcome;
    let row = |(slot, &side): (usize, &usize)| {
        html! {
            td.figure { (slot) }
            td { (name(&episode.entrants[side.min(1)])) }
            td { (result(&episode, side)) }
            td.figure { @if let Some(score) = outcome.scores.iter().flatten().nth(slot) { (score) } }
            td.figure { @if let Some(count) = outcome.fallbacks.iter().flatten().nth(slot) { (count) } }
        }
    };
    let replay = format!("/api/episodes/{}/replay", episode.id);
    Ok(page(
        &format!("Episode {}", episode.id),
        html! {
            p.faint {
                a href={ "/leagues/" (episode.league) } { (episode.league) } ", " (episode.created_at)
                @if let Some(seed) = outcome.seed { ", seed " (seed) } ". " a href=(replay) { "Download the replay" }
            }
            section.card {
                (table(&["#Slot", "Policy", "Result", "#Score", "#Fallbacks"], outcome.sides.iter().enumerate().map(row).collect(), ""))
                @if let Some(fault) = &outcome.fault {
                    p.warn { (fault.error_type) ": the fault of the " (json::word(fault.party)) @if let Some(slot) = fault.slot { " in slot " (slot) } }
                }
            }
            (frame)
        },
    ))
}

pub async fn viewer(hub: Hub, Path(id): Path<i64>) -> Answer<Page> {
    watching::our_viewer(
        &hub,
        hub.read(move |store| episodes::stored(store, id)).await?,
    )
    .await
}
