//! A round robin of pairs, and the ratings that follow from it.

use serde::Serialize;

use super::lineup::{self, Seating};
use super::rounds::{Behaviour, Rounds, Showing, Voided};
use crate::episode::Record;
use crate::episode::batch::{Conduct, FORMAT};
use crate::episode::plan::{Plan, Runtime};
use crate::games::Slot;
use crate::stats::{self, Pentanomial};

#[derive(Serialize)]
pub struct Tournament {
    pub format: u32,
    pub game: String,
    pub config: String,
    pub runtime: Runtime,
    /// As they were given, which is the order of the cross table.
    pub players: Vec<String>,
    pub pairs: u64,
    pub voided: Voided,
    /// Best first.
    pub standings: Vec<Standing>,
    /// The share of the points that the row's player took from the column's.
    pub cross_table: Vec<Vec<Option<f64>>>,
    #[serde(flatten)]
    pub conduct: Conduct,
    #[serde(skip)]
    pairings: Vec<([usize; 2], Pentanomial)>,
    #[serde(skip)]
    seatings: Vec<Seating>,
    #[serde(skip)]
    rounds: Rounds,
}

#[derive(Default, Serialize)]
pub struct Standing {
    pub rank: usize,
    pub player: String,
    /// Its place in `players`.
    pub index: usize,
    /// Elo above the field's mean.
    pub rating: Option<f64>,
    pub rating_interval: Option<[f64; 2]>,
    pub wins: u64,
    pub draws: u64,
    pub losses: u64,
    #[serde(flatten)]
    pub behaviour: Behaviour,
}

fn pairings(players: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..players).flat_map(move |one| (one + 1..players).map(move |other| [one, other]))
}

/// One pair for every two players.
pub fn seatings(players: usize, slots: usize, team: &[Slot]) -> Vec<Seating> {
    pairings(players).flat_map(|pairing| lineup::pair(pairing, slots, team)).collect()
}

impl Tournament {
    pub fn new(plan: &Plan, players: Vec<String>, seatings: Vec<Seating>) -> Self {
        Self {
            format: FORMAT,
            game: plan.source.manifest.game.name.clone(),
            config: plan.config_name.clone(),
            runtime: plan.runtime,
            pairs: 0,
            voided: Voided::default(),
            standings: players
                .iter()
                .cloned()
                .enumerate()
                .map(|(index, player)| Standing { player, index, ..Standing::default() })
                .collect(),
            cross_table: vec![vec![None; players.len()]; players.len()],
            conduct: Conduct::default(),
            pairings: pairings(players.len())
                .map(|pairing| (pairing, Pentanomial::default()))
                .collect(),
            players,
            seatings,
            rounds: Rounds::of(2),
        }
    }

    pub fn add(&mut self, record: &Record) {
        self.rounds.add(record);
        while let Some(pair) = self.rounds.pop() {
            let first = ((pair[0].episode - 1) % self.seatings.len() as u64) as usize;
            let (episodes, (players, counts)) =
                (self.seatings[first..].iter().zip(&pair), &mut self.pairings[first / 2]);
            for (player, (seating, record)) in
                episodes.clone().flat_map(|episode| players.map(|player| (player, episode)))
            {
                self.standings[player].behaviour.add(player, seating, record);
            }
            let points: Option<Vec<_>> = episodes
                .map(|(seating, record)| {
                    Some(Showing::of(players[0], seating, record)?.half_points)
                })
                .collect();
            let Some(points) = points else {
                self.voided.add(&pair);
                continue;
            };
            self.pairs += 1;
            counts.0[points.iter().sum::<usize>()] += 1;
            for (player, half_points) in points
                .into_iter()
                .flat_map(|points| [(players[0], points), (players[1], 2 - points)])
            {
                let Standing { wins, draws, losses, .. } = &mut self.standings[player];
                *[losses, draws, wins][half_points] += 1;
            }
        }
    }

    pub fn finish(&mut self) {
        for &([one, other], counts) in &self.pairings {
            let score = counts.estimate().score;
            (self.cross_table[one][other], self.cross_table[other][one]) =
                (score, score.map(|score| 1.0 - score));
        }
        let ratings = stats::ratings(self.players.len(), &self.pairings);
        for (standing, (rating, error)) in self.standings.iter_mut().zip(ratings) {
            standing.behaviour.finish();
            if standing.wins + standing.draws + standing.losses > 0 {
                (standing.rating, standing.rating_interval) =
                    (Some(rating), Some([rating - error, rating + error]));
            }
        }
        self.standings.sort_by(|one, other| {
            other.rating.unwrap_or(f64::MIN).total_cmp(&one.rating.unwrap_or(f64::MIN))
        });
        self.standings.iter_mut().zip(1..).for_each(|(standing, rank)| standing.rank = rank);
    }
}
