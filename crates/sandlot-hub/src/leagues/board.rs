//! A league's leaderboard, from the sums of its pairings.

use std::collections::HashMap;
use std::sync::Mutex;

use axum::extract::Path;
use sandlot_run::contest::caveats::Caveats;
use sandlot_run::contest::ratings::{self, AdjustedRating, Rating};
use sandlot_run::contest::tournament;
use sandlot_run::store::Store;
use schemars::JsonSchema;
use serde::Serialize;

use super::episodes::Named;
use super::history::History;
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
    /// With the luck taken out; null unless the game has a value function.
    pub adjusted: Option<AdjustedRating>,
}

impl Standing {
    /// The rating by which it is ranked.
    pub fn deciding(&self) -> Option<Rating> {
        ratings::deciding(self.rating.zip(self.rating_interval), self.adjusted)
    }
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
    let leaders = standings.iter().map(|own| {
        (
            &*own.entrant.label,
            own.deciding().map(|(_, interval)| interval),
        )
    });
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
    let (mut pairings, mut episodes, mut pairs_due) = (Vec::new(), 0, 0);
    for pairing in tables::pairings::all_in(store, id)? {
        let Some((one, other)) = place(pairing.one).zip(place(pairing.other)) else {
            continue;
        };
        episodes += 2 * pairing.played;
        for side in [one, other] {
            rounds[side] = pairing.played.max(rounds[side]);
        }
        if pairing.is_due {
            pairs_due += u64::from(league.terms.pairs).saturating_sub(pairing.played);
        }
        pairings.push(([one, other], pairing.pairs()));
    }
    let rated = ratings::rate(active.len(), &pairings);
    let mut standings = Vec::new();
    for ((entrant, rated), rounds) in active.into_iter().zip(rated).zip(rounds) {
        let (rating, rating_interval) = rated.plain.unzip();
        standings.push(Standing {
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
            pairs: rated.pairs,
            score: rated.score,
            adjusted: rated.adjusted,
        });
    }
    standings.sort_by(|one, other| ratings::best_first(one.deciding(), other.deciding()));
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
