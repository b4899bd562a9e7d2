//! Plans and plays a tournament.

use std::ops::ControlFlow;
use std::sync::Arc;

use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_core::Slot;

use super::lineup;
use super::tournament::{self, Tournament};
use crate::batch::{Batch, Schedule};
use crate::episode::{Control, Record, Source};
use crate::plan::{EpisodeSpec, Plans, Seating};

/// The pairings grow with the square of this.
const MOST_PLAYERS: usize = 64;

/// A round robin as it is asked for.
#[derive(Clone)]
pub struct TournamentSpec {
    /// What every episode has in common. Its players are the contestants, and a variable's slot is
    /// the contestant that it belongs to.
    pub episode: EpisodeSpec,
    /// How many pairs every two players play.
    pub pairs: u64,
    /// The slots of one side, in a game of two teams.
    pub team: Vec<Slot>,
}

/// A round robin in which no mistake was found, and of which nothing has been played.
pub struct PlannedTournament {
    /// One pair for every two players.
    pub plans: Plans,
    seatings: Vec<Seating>,
    players: usize,
    pairs: u64,
}

impl TournamentSpec {
    /// Finds every mistake that can be found before a program is started.
    pub async fn plan(self, source: &Arc<Source>, control: &Control) -> Result<PlannedTournament> {
        let Self {
            mut episode,
            pairs,
            team,
        } = self;
        let players = episode.players.len();
        check_contestants(&episode)?;
        let opponents = episode.bundled_players(&source.manifest)?;
        let slots = opponents.len();
        let Some(team) = lineup::team(slots, &team)? else {
            let slots = text::count(slots, "slot");
            return Err(Error::input(format!(
                "a round robin needs two sides, and this config has {slots}"
            ))
            .hint("name one side's slots with --team, or use `sandlot compare`"));
        };
        let seatings = tournament::seatings(players, slots, &team);
        episode.seeds_needed = pairs * seatings.len() as u64 / 2;
        let plans = lineup::plans(source, &episode, &opponents, &seatings, control).await?;
        Ok(PlannedTournament {
            plans,
            seatings,
            players,
            pairs,
        })
    }
}

fn check_contestants(episode: &EpisodeSpec) -> Result<()> {
    let players = episode.players.len();
    if players < 2 {
        return Err(Error::usage("a tournament needs at least 2 players"));
    }
    if players > MOST_PLAYERS {
        return Err(Error::usage(format!(
            "a tournament takes at most {MOST_PLAYERS} players, and this one has {players}"
        ))
        .hint("play it in groups, and then the best of each; or run a league on a hub"));
    }
    for variable in &episode.variables {
        if variable.secret && variable.slot.is_none() {
            let name = &variable.name;
            return Err(
                Error::usage(format!("the secret {name} would go to every player"))
                    .hint(format!("name its player, from 0: 0:{name}")),
            );
        }
    }
    Ok(())
}

impl PlannedTournament {
    /// How many episodes it plays, which is what [`Batch::episodes`] must be.
    pub fn episodes(&self) -> u64 {
        self.pairs * self.seatings.len() as u64
    }

    /// Plays it, and saves the result as the batch's summary. `reports` names the files that the
    /// caller will add to the folder.
    pub async fn play(
        &self,
        batch: &Batch,
        reports: &[&str],
        control: &Control,
    ) -> Result<Tournament> {
        let schedule = Schedule {
            plans: &self.plans,
            episodes_per_seed: 2,
            reports,
        };
        let players = lineup::labels(&self.plans, &self.seatings, self.players);
        let mut tournament = Tournament::new(self.plans.first(), players, self.seatings.clone());
        let mut tally = |record: &Record| {
            tournament.add(record);
            ControlFlow::Continue(())
        };
        tournament.run_info = batch.play(&schedule, control, &mut tally).await?;
        tournament.finish();
        tournament.run_info.save(&tournament)?;
        Ok(tournament)
    }
}
