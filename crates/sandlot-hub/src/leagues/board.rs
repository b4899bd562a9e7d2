//! A league's leaderboard, from the sums of its pairings.

use std::collections::HashMap;
use std::sync::Mutex;

use axum::extract::Path;
use sandlot_run::contest::caveats::Caveats;
use sandlot_run::contest::tournament;
use sandlot_run::store::Store;
use sandlot_stats as stats;
use sandlot_stats::Pentanomial;
use schemars::JsonSchema;
use serde::Serialize;

use super::episodes::Named;
use super::history::History;
use super::tables::pairings::Pairing;
use super::{League, find, tables};
use crate::jobs::Seat;
use crate::web::{Answer, Json};
use crate::{Feature, lock};

#[derive(Default)]
pub struct Boards {
    /// The latest of each league, with the revision that it is of.
    latest: Mutex<HashMap<String, (i64, Board)>>,
    histories: Mutex<HashMap<String, History>>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Board {
    pub league: League,
    /// Best first.
    pub standings: Vec<Standing>,
    /// Among these entrants, those of void pairs included.
    pub episodes: u64,
    pub pairs_due: u64,
    /// Whatever weakens the order of the standings, the gravest first.
    pub caveats: Caveats,
    /// The leader and the caveats, in one sentence.
    pub conclusion: String,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Standing {
    pub rank: usize,
    /// The entrant's.
    #[serde(skip)]
    pub id: i64,
    #[serde(skip)]
    pub is_champion: bool,
    /// The most pairs that it has played against any one rival.
    #[serde(skip)]
    pub rounds: u64,
    #[serde(flatten)]
    pub entrant: Named,
    /// Elo above the field's mean; null before its first pair.
    pub rating: Option<f64>,
    /// At 95%.
    pub rating_interval: Option<[f64; 2]>,
    pub pairs: u64,
    /// Its share of the points.
    pub score: Option<f64>,
}

pub async fn json(boards: Feature<Boards>, Path(id): Path<String>) -> Answer<Json<Board>> {
    let hub = boards.hub.clone();
    hub.read(move |store| {
        let id = find(store, &id)?.id;
        let revision = tables::leagues::revision(store, &id)?;
        if let Some((_, board)) = lock(&boards.latest)
            .get(&id)
            .filter(|(cached, _)| *cached == revision)
        {
            return Ok(Json(board.clone()));
        }
        let board = compute(store, &id, &boards)?;
        lock(&boards.latest).insert(id, (revision, board.clone()));
        Ok(Json(board))
    })
    .await
}

fn compute(store: &Store, id: &str, boards: &Boards) -> Answer<Board> {
    let league = find(store, id)?;
    let Rated {
        standings,
        episodes,
        pairs_due,
    } = rate(store, &league)?;
    let caveats = {
        let mut histories = lock(&boards.histories);
        let history = histories.entry(league.id.clone()).or_default();
        history.catch_up(store, &league.id)?;
        let mut entrants: Vec<_> = standings
            .iter()
            .map(|it| (it.id, &*it.entrant.label))
            .collect();
        entrants.sort();
        history.caveats(&entrants)
    };
    let leaders = standings
        .iter()
        .map(|own| (&*own.entrant.label, own.rating_interval));
    let conclusion = tournament::conclusion(leaders, &caveats);
    Ok(Board {
        league,
        standings,
        episodes,
        pairs_due,
        caveats,
        conclusion,
    })
}

/// The version that plays for each player, best first.
pub fn champions(store: &Store, league: &League) -> Answer<Vec<Seat>> {
    let mut seats = Vec::new();
    for standing in rate(store, league)?
        .standings
        .iter()
        .filter(|it| it.is_champion)
    {
        seats.push(Seat {
            entrant: None,
            ..tables::entrants::find(store, standing.id)?.seat()
        });
    }
    Ok(seats)
}

/// The part of a [`Board`] that needs no episode to be read.
pub struct Rated {
    pub standings: Vec<Standing>,
    episodes: u64,
    pairs_due: u64,
}

pub fn rate(store: &Store, league: &League) -> Answer<Rated> {
    let id = &league.id;
    let active = tables::entrants::active_in(store, id)?;
    let mut rounds = vec![0; active.len()];
    let place = |id| active.binary_search_by_key(&id, |entrant| entrant.id).ok();
    let (mut pairings, mut totals) = (Vec::new(), vec![Pentanomial::default(); active.len()]);
    let (mut episodes, mut pairs_due) = (0, 0);
    for Pairing {
        one,
        other,
        pentanomial,
        played,
        is_due,
    } in tables::pairings::all_in(store, id)?
    {
        let Some((one, other)) = place(one).zip(place(other)) else {
            continue;
        };
        for (cell, count) in pentanomial.0.into_iter().enumerate() {
            totals[one].0[cell] += count;
            totals[other].0[4 - cell] += count;
        }
        episodes += 2 * played;
        for side in [one, other] {
            rounds[side] = played.max(rounds[side]);
        }
        pairs_due += u64::from(is_due) * u64::from(league.terms.pairs).saturating_sub(played);
        pairings.push(([one, other], pentanomial));
    }
    let rated = active
        .into_iter()
        .zip(stats::ratings(totals.len(), &pairings))
        .zip(totals.into_iter().zip(rounds));
    let mut standings: Vec<_> = rated
        .map(|((entrant, (rating, error)), (total, rounds))| {
            let rating = Some(rating).filter(|_| total.pairs() > 0);
            let rating_interval = rating.map(|rating| [rating - error, rating + error]);
            Standing {
                rank: 0,
                id: entrant.id,
                is_champion: entrant.is_champion,
                rounds,
                entrant: Named {
                    label: entrant.label,
                    policy: entrant.policy,
                },
                rating,
                rating_interval,
                pairs: total.pairs(),
                score: total.estimate().score,
            }
        })
        .collect();
    standings.sort_by(|one, other| {
        other
            .rating
            .unwrap_or(f64::MIN)
            .total_cmp(&one.rating.unwrap_or(f64::MIN))
    });
    standings
        .iter_mut()
        .zip(1..)
        .for_each(|(standing, rank)| standing.rank = rank);
    Ok(Rated {
        standings,
        episodes,
        pairs_due,
    })
}
