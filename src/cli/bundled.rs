//! `game` and `player`: what containers run, configured by the contract's variables.

use std::io::Write;

use clap::Args;
use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_bundled::REGISTRY;
use sandlot_sdk::player::{Connection, say};
use sandlot_sdk::server::Ending;

use super::Exit;

#[derive(Args)]
#[command(after_help = "Example:\n  COGAME_CONFIG_URI=file://$PWD/config.json \
    COGAME_RESULTS_URI=file://$PWD/results.json sandlot game bottom-of-the-ninth")]
pub struct Game {
    /// The bundled game
    name: String,
}

#[derive(Args)]
#[command(
    after_help = "Example:\n  COWORLD_PLAYER_WS_URL='ws://127.0.0.1:8080/player?slot=0&token=T' \
    sandlot player heuristic"
)]
pub struct Player {
    /// The bundled policy; the referee tells it which game it is playing
    name: String,
}

impl Game {
    pub async fn run(self) -> Result<Exit> {
        let serve = REGISTRY
            .require(&self.name)?
            .rules
            .serve(|line| drop(writeln!(std::io::stdout(), "{line}")));
        Ok(match serve.await? {
            Ending::Finished => Exit::Success,
            Ending::Interrupted => Exit::Interrupted,
        })
    }
}

impl Player {
    pub fn run(self) -> Result<Exit> {
        let mut known: Vec<_> = REGISTRY
            .games
            .iter()
            .flat_map(|game| sandlot_run::registry::policies(Some(game)))
            .collect();
        known.sort_unstable();
        known.dedup();
        if !known.contains(&&*self.name) {
            return Err(
                Error::input(format!("no bundled policy is called `{}`", self.name))
                    .hint(text::choose_from(&self.name, &known)),
            );
        }
        Connection::from_environment(REGISTRY.sharing(&self.name))?
            .play(|game| REGISTRY.agent(game, &self.name, say))?;
        Ok(Exit::Success)
    }
}
