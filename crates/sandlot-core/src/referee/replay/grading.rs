//! A replay's luck, and its review.

use super::Stored;
use super::simulation::{check_decision, check_versions};
use crate::referee::{Config, Rulebook};
use crate::review::Review;
use crate::{Decision, Game, Match};

/// The luck of slot 0's side, if the game has a value function. `policies` names, by slot, those of
/// the game's own policies that played.
pub fn luck<G: Game>(replay: &Stored, policies: &[Option<String>]) -> Result<Option<f64>, String> {
    let read = Checked::<G>::read(replay)?;
    let played = (&read.decisions[..], read.end.game());
    Ok(crate::luck::of_episode(
        &read.config,
        read.seed,
        played,
        policies,
    ))
}

/// Its decisions beside the equilibrium, if the game has been solved.
pub fn review<G: Game>(replay: &Stored) -> Result<Option<Review>, String> {
    let read = Checked::<G>::read(replay)?;
    Ok(Review::of(&read.config, read.seed, &read.decisions))
}

/// A replay whose decisions are legal and end the game. This takes a fraction of the time that
/// [`simulate`](super::simulate) does, since it makes no steps and checks no digest.
struct Checked<G: Game> {
    config: Config<G>,
    seed: u64,
    decisions: Vec<Decision<G>>,
    end: Match<G>,
}

impl<G: Game> Checked<G> {
    fn read(replay: &Stored) -> Result<Self, String> {
        let rules = Rulebook::<G>::compiled();
        check_versions::<G>(&rules.about, replay)?;
        let config = rules.config(replay.config.clone())?;
        let seed = config.seed.ok_or("its config has no seed")?.0;
        let mut events = Vec::new();
        let mut game = Match::<G>::start(&config.settings, config.slots(), seed, &mut events);
        let mut decisions = Vec::with_capacity(replay.decisions.len());
        while game.asks().next().is_some() {
            let first = decisions.len();
            for (slot, ask) in game.asks() {
                let stored = replay.decisions.get(decisions.len());
                let stored = stored.ok_or("it ends before the game does")?;
                decisions.push(check_decision(game.game(), stored, slot, ask)?);
            }
            game.step_unchecked(&decisions[first..], &mut events);
        }
        Ok(Self {
            config,
            seed,
            decisions,
            end: game,
        })
    }
}
