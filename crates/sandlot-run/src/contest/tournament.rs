//! A round robin of pairs, and the ratings that follow from it.

use sandlot_base::text;
use sandlot_core::Slot;
use sandlot_stats::{Pairs, Sample};
use serde::Serialize;

use super::behaviour::Behaviour;
use super::caveats::{Caveats, Facts, Incidents};
use super::lineup;
use super::ratings::{self, AdjustedRating};
use super::rounds::{ContestantResult, Outcome, Rounds, Variety, Voided};
use crate::batch::{FORMAT, RunInfo};
use crate::episode::Record;
use crate::plan::{Plan, Plans, Runtime, Seating};

/// The result of a round robin: `summary.json`, and what `--json` prints.
#[derive(Serialize)]
pub struct Tournament {
    /// The version of this format.
    pub format: u32,
    /// The game's name.
    pub game: String,
    /// Where the config came from, in words.
    pub config: String,
    /// Where they played.
    pub runtime: Runtime,
    /// As they were given, which is the order of the cross table.
    pub players: Vec<String>,
    /// How many count.
    pub pairs: u64,
    /// The pairs that do not.
    pub voided: Voided,
    /// Best first, by the adjusted rating where that decides.
    pub standings: Vec<Standing>,
    /// The share of the points that the row's player took from the column's.
    pub cross_table: Vec<Vec<Option<f64>>>,
    /// The same with the luck taken out, if the game has a value function.
    pub adjusted_cross_table: Option<Vec<Vec<Option<f64>>>>,
    /// Whatever weakens the standings.
    pub caveats: Caveats,
    /// The leader and the caveats, in one sentence.
    pub conclusion: String,
    /// How the batch was run.
    #[serde(flatten)]
    pub run_info: RunInfo,
    #[serde(skip)]
    pairings: Vec<([usize; 2], Pairs)>,
    /// One for each pairing.
    #[serde(skip)]
    varieties: Vec<Variety>,
    #[serde(skip)]
    incidents: Incidents,
    #[serde(skip)]
    seatings: Vec<Seating>,
    #[serde(skip)]
    rounds: Rounds,
}

/// How one player fared.
#[derive(Default, Serialize)]
pub struct Standing {
    /// From 1.
    pub rank: usize,
    /// As the user named it.
    pub player: String,
    /// Its place in `players`.
    pub index: usize,
    /// Elo above the field's mean.
    pub rating: Option<f64>,
    /// At 95%.
    pub rating_interval: Option<[f64; 2]>,
    /// Its figures with the luck taken out, if the game has a value function.
    pub adjusted: Option<AdjustedRating>,
    /// Episodes that it won.
    pub wins: u64,
    /// Episodes that it drew.
    pub draws: u64,
    /// Episodes that it lost.
    pub losses: u64,
    /// How reliably it played.
    #[serde(flatten)]
    pub behaviour: Behaviour,
}

impl Standing {
    fn deciding(&self) -> Option<ratings::Rating> {
        ratings::deciding(self.rating.zip(self.rating_interval), self.adjusted)
    }
}

fn pairings(players: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..players).flat_map(move |one| (one + 1..players).map(move |other| [one, other]))
}

/// One pair for every two players.
pub(super) fn seatings(players: usize, slots: usize, team: &[Slot]) -> Vec<Seating> {
    pairings(players)
        .flat_map(|pairing| lineup::pair(pairing, slots, team))
        .collect()
}

impl Tournament {
    pub(super) fn new(plan: &Plan, players: Vec<String>, seatings: Vec<Seating>) -> Self {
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
                .map(|(index, player)| Standing {
                    player,
                    index,
                    ..Standing::default()
                })
                .collect(),
            cross_table: Vec::new(),
            adjusted_cross_table: None,
            caveats: Caveats::default(),
            conclusion: String::new(),
            varieties: vec![Variety::default(); seatings.len() / 2],
            incidents: Incidents::default(),
            run_info: RunInfo::default(),
            pairings: pairings(players.len())
                .map(|pairing| (pairing, Pairs::default()))
                .collect(),
            players,
            seatings,
            rounds: Rounds::of(2, plan.options.measures_luck),
        }
    }

    /// Whether a pair was void, or a player failed.
    pub fn has_failures(&self) -> bool {
        self.voided.total() > 0 || self.standings.iter().any(|own| own.behaviour.failures > 0)
    }

    pub(super) fn add(&mut self, record: &Record) {
        self.rounds
            .add(record, &self.seatings[self.turn(record.episode)]);
        while let Some(pair) = self.rounds.pop() {
            self.add_pair(&pair);
        }
    }

    /// Which of the seatings an episode has.
    fn turn(&self, episode: u64) -> usize {
        Plans::turn(episode, self.seatings.len())
    }

    fn add_pair(&mut self, pair: &[Outcome]) {
        let pairing = self.turn(pair[0].episode) / 2;
        let parts = || pair.iter().flat_map(|outcome| &outcome.parts);
        pair.iter().for_each(|outcome| self.incidents.add(outcome));
        parts().for_each(|part| {
            self.standings[part.contestant]
                .behaviour
                .add(&part.behaviour)
        });
        let ([one, other], pairs) = &mut self.pairings[pairing];
        let own = parts().filter(|part| part.contestant == *one);
        let Some(results) = own.map(|part| part.result).collect::<Option<Vec<_>>>() else {
            return self.voided.add_round(pair);
        };
        self.pairs += 1;
        let (half_points, luck) = ContestantResult::of_pair(results.iter().copied());
        pairs.add(half_points, luck);
        self.varieties[pairing].add(
            pair[0].seed,
            pair.iter().map(|outcome| outcome.fingerprints),
        );
        for (player, half_points) in results
            .into_iter()
            .flat_map(|it| [(*one, it.half_points), (*other, 2 - it.half_points)])
        {
            let Standing {
                wins,
                draws,
                losses,
                ..
            } = &mut self.standings[player];
            *[losses, draws, wins][half_points] += 1;
        }
    }

    fn cross_table(&self, scores: fn(&Pairs) -> Sample) -> Vec<Vec<Option<f64>>> {
        let mut table = vec![vec![None; self.players.len()]; self.players.len()];
        for ([one, other], pairs) in &self.pairings {
            let score = scores(pairs).mean().map(|score| score.clamp(0.0, 1.0));
            (table[*one][*other], table[*other][*one]) = (score, score.map(|it| 1.0 - it));
        }
        table
    }

    pub(super) fn finish(&mut self) {
        self.cross_table = self.cross_table(|pairs| pairs.counts.sample());
        let has_luck = self.pairings.iter().any(|(_, pairs)| pairs.has_luck);
        self.adjusted_cross_table = has_luck.then(|| self.cross_table(|pairs| pairs.adjusted));
        let ratings = ratings::rate(self.players.len(), &self.pairings);
        for (standing, rated) in self.standings.iter_mut().zip(ratings) {
            standing.behaviour.finish();
            (standing.rating, standing.rating_interval) = rated.plain.unzip();
            standing.adjusted = rated.adjusted;
        }
        self.standings
            .sort_by(|one, other| ratings::best_first(one.deciding(), other.deciding()));
        self.standings
            .iter_mut()
            .zip(1..)
            .for_each(|(standing, rank)| standing.rank = rank);
        self.caveats = Caveats::of(&Facts {
            unit: "pair",
            voided: &self.voided,
            players: self
                .standings
                .iter()
                .map(|own| (&*own.player, &own.behaviour))
                .collect(),
            varieties: self.varieties.iter().collect(),
            incidents: self.incidents,
            run_info: &self.run_info,
        });
        let leaders = self
            .standings
            .iter()
            .map(|own| (&*own.player, own.deciding().map(|(_, interval)| interval)));
        self.conclusion = conclusion(leaders, &self.caveats);
    }
}

/// The last sentence of a tournament or a league, from its players and their intervals, best first.
pub fn conclusion<'a>(
    standings: impl Iterator<Item = (&'a str, Option<[f64; 2]>)>,
    caveats: &Caveats,
) -> String {
    let mut rated =
        standings.filter_map(|(name, interval)| Some((text::shorten(name, 60), interval?)));
    let verdict = match (rated.next(), rated.next()) {
        (Some((first, [low, _])), Some((second, [_, high]))) if low > high => {
            format!("The leader is {first}, clear of {second}")
        }
        (Some((first, _)), Some((second, _))) => {
            format!("The leader is {first}, though its interval overlaps that of {second}")
        }
        _ => "Nobody is rated".to_owned(),
    };
    caveats.sentence(&verdict, &verdict)
}
