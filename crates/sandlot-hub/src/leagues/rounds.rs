//! Turns what a league has yet to do into jobs, and makes their results count. A round holds one
//! pair for each pairing that is due: two episodes on one seed, with the sides swapped.

use sandlot_base::error::{Error, Result};
use sandlot_run::contest::{Behaviour, ContestantResult, lineup};
use sandlot_run::episode::{Party, Record};
use sandlot_run::plan::Seating;
use sandlot_run::store::Store;
use serde_json::json;

use super::episodes::{Fault, Outcome};
use super::{League, Status, board, find, tables};
use crate::jobs::episodes::Episode;
use crate::jobs::{self, Kind, NewJob, Seat, Spec};
use crate::web::Answer;
use crate::{Hub, games};

/// So that a newcomer to a large league does not wait long for its first round.
const MOST_PAIRS_IN_A_ROUND: i64 = 100;

/// Queues a certification for each submission that has none, and each league's next round.
pub async fn queue_what_is_due(hub: &Hub, reader: &Store) -> Answer<()> {
    for entrant in tables::entrants::unexamined(reader)? {
        hub.write(move |store| queue_certification(store, entrant))
            .await?;
    }
    let mut done = Ok(());
    for league in tables::leagues::due_for_a_round(reader)? {
        done = done.and(
            hub.write(move |store| queue_round(store, &find(store, &league)?))
                .await,
        );
    }
    done
}

fn queue_certification(store: &Store, entrant: i64) -> Answer<()> {
    let enrolled = tables::entrants::find(store, entrant)?;
    let league = find(store, &enrolled.league)?;
    let job = NewJob {
        owner: enrolled.owner,
        number: Some(entrant),
        is_private: true,
        // It is certified on the fixture, which is short.
        spec: Spec {
            variant: None,
            settings: Vec::new(),
            ..league.terms.spec()
        },
        ..NewJob::of(Kind::EntrantCertification, &league.game_id)
    };
    jobs::queue(store, &job, &[Vec::new()])?;
    Ok(())
}

/// Its entrant's seat, if that still waits to be certified.
pub fn pending_seat(store: &Store, entrant: i64) -> Result<Option<Seat>> {
    let enrolled = tables::entrants::find(store, entrant)?;
    Ok((enrolled.status == Status::Pending).then(|| enrolled.seat()))
}

fn queue_round(store: &Store, league: &League) -> Answer<()> {
    let game = games::tables::with_id(store, &league.game_id)?
        .ok_or_else(|| Error::machine("a game is missing"))?;
    let slots = league
        .terms
        .spec()
        .confined()
        .bundled_players(&game.checked()?)?
        .len();
    let team =
        lineup::team(slots, &league.terms.team)?.unwrap_or_else(|| (0..slots).step_by(2).collect());
    let mut lineups = Vec::new();
    for [one, other] in tables::pairings::due(store, &league.id, MOST_PAIRS_IN_A_ROUND)? {
        let seats = [
            tables::entrants::find(store, one)?.seat(),
            tables::entrants::find(store, other)?.seat(),
        ];
        for seating in lineup::pair([0, 1], slots, &team) {
            lineups.push(
                seating
                    .iter()
                    .flatten()
                    .map(|side| seats[side].clone())
                    .collect(),
            );
        }
    }
    let job = NewJob {
        league: Some(&league.id),
        number: Some(tables::leagues::last_round(store, &league.id)? + 1),
        spec: league.terms.spec(),
        ..NewJob::of(Kind::Round, &league.game_id)
    };
    if !lineups.is_empty() {
        jobs::queue(store, &job, &lineups)?;
    }
    Ok(())
}

/// The entrants of a pair's episodes, in their pairing's order, if they still have pairs to play.
pub fn pairing_of(store: &Store, pair: &[Episode]) -> Result<Option<[i64; 2]>> {
    let entrants = || {
        pair.iter()
            .flat_map(|episode| &episode.seats)
            .filter_map(|seat| seat.entrant)
    };
    match entrants()
        .min()
        .zip(entrants().max())
        .filter(|_| pair.len() == 2)
    {
        Some((low, high)) => tables::pairings::due_between(store, low, high),
        None => Ok(None),
    }
}

/// Call this within the change in which both episodes end.
pub fn count_pair(
    store: &Store,
    hub: &Hub,
    entrants: [i64; 2],
    pair: &[Episode],
    records: &[Record],
) -> Answer<()> {
    let [one, other] = [
        tables::entrants::find(store, entrants[0])?,
        tables::entrants::find(store, entrants[1])?,
    ];
    let seating = |episode: &Episode| Seating::Sides {
        contestants: [0, 1],
        is_the_firsts: episode
            .seats
            .iter()
            .map(|seat| seat.entrant == Some(one.id))
            .collect(),
    };
    let seatings: Vec<_> = pair.iter().map(seating).collect();
    let points = half_points(&seatings, records);
    let outcome = |side: usize| {
        let (record, seating) = (&records[side], &seatings[side]);
        let hardly_played =
            |&entrant: &usize| Behaviour::of(record, seating.slots_of(entrant)).hardly_played > 0;
        Outcome {
            seed: record.seed.and_then(|seed| seed.try_into().ok()),
            sides: seating.iter().flatten().collect(),
            scores: record.scores.clone(),
            fallbacks: record
                .fallbacks
                .as_ref()
                .map(|slots| slots.iter().map(|slot| slot.total()).collect()),
            fault: record.failure.as_deref().map(Fault::of),
            half_points: points.map(|points| points[side]),
            luck: ContestantResult::of(0, seating, record)
                .and_then(|result| result.luck)
                .filter(|_| points.is_some() && seating.slots() > 1),
            hardly_played: (0..2).filter(hardly_played).collect(),
            replay_digest: record.replay_digest.clone(),
        }
    };
    let league = find(store, &one.league)?;
    tables::episodes::add_pair(
        store,
        entrants,
        league.terms.pairs,
        [0, 1].map(|side| (pair[side].id, outcome(side))),
    )?;
    let round = jobs::tables::find(store, pair[0].job)?.filter(|round| round.status.has_ended());
    if let Some(number) = round.and_then(|round| round.number) {
        tables::ratings::add(store, number, &board::rate(store, &league)?.standings)?;
    }
    hub.log(
        "pair",
        json!({"league": league.id, "one": one.label, "other": other.label, "half_points": points}),
    );
    Ok(())
}

/// The first contestant's, in each episode. `None` if the pair is void.
fn half_points(seatings: &[Seating], records: &[Record]) -> Option<[usize; 2]> {
    if seatings[0].slots() > 1 {
        let points = |side: usize| {
            Some(ContestantResult::of(0, &seatings[side], &records[side])?.half_points)
        };
        return Some([points(0)?, points(1)?]);
    }
    // In a game for one, each has played the seed alone, and the higher score wins.
    let score = |record: &Record| match &record.scores {
        Some(scores) if record.counts() => scores.first().copied(),
        _ => (record.party() == Some(Party::Player)).then_some(f64::NEG_INFINITY),
    };
    let (one, other) = (score(&records[0])?, score(&records[1])?);
    Some([usize::from(one >= other) + usize::from(one > other); 2])
}

/// Moves each open league of an uploaded game to its canonical version, if it can be played there.
pub fn follow_canonical(store: &Store, name: &str) -> Result<()> {
    let Some(game) =
        games::uploaded(store, name)?.filter(|game| game.is_canonical && game.is_public)
    else {
        return Ok(());
    };
    let manifest = game.checked()?;
    for league in tables::leagues::all(store)? {
        if league.is_closed
            || league.game != game.name
            || games::uploaded(store, &league.game_id)?.is_none()
        {
            continue;
        }
        let slots = league.terms.spec().confined().bundled_players(&manifest);
        let has_its_slots = slots
            .and_then(|slots| lineup::team(slots.len(), &league.terms.team))
            .is_ok();
        let mut house = tables::entrants::active_in(store, &league.id)?
            .into_iter()
            .filter(|it| it.policy.is_none());
        if has_its_slots && house.all(|it| manifest.player(&it.label).is_some()) {
            tables::leagues::move_to(store, &league.id, &game.id)?;
        }
    }
    Ok(())
}
