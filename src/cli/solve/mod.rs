//! `solve`.

mod at_bat;
mod ninth;

use clap::Args;
use sandlot_base::error::{Error, Result};
use sandlot_bundled::REGISTRY;
use sandlot_core::Game;
use sandlot_games::at_bat::AtBat;
use sandlot_games::ninth::BottomOfTheNinth;
use sandlot_games::ninth::solver::Limits;
use sandlot_run::episode::{Control, Source};
use sandlot_run::plan::{EngineCache, EpisodeSpec, Plan, Runtime};

use super::Exit;
use super::flags::ConfigFlags;

const EXAMPLES: &str = "\
Examples:
  sandlot solve at-bat
  sandlot solve bottom-of-the-ninth --set innings=2 --verify";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("variant", |it| it.help("The variant whose config is solved [default: default]")))]
pub struct Solve {
    /// A bundled game that is small enough: bottom-of-the-ninth or at-bat
    game: String,
    #[command(flatten)]
    config: ConfigFlags,
    /// For bottom-of-the-ninth: solve it afresh, and work out what a best response gains
    #[arg(long)]
    verify: bool,
    /// Print the strategies as JSON
    #[arg(long)]
    json: bool,
}

/// A game that sandlot has an exact solution of.
#[derive(Clone, Copy)]
pub enum Solved {
    AtBat,
    BottomOfTheNinth,
}

impl Solved {
    pub fn named(game: &str) -> Result<Self> {
        match game {
            AtBat::NAME => Ok(Self::AtBat),
            BottomOfTheNinth::NAME => Ok(Self::BottomOfTheNinth),
            _ => Err(Error::input(format!("sandlot has no exact solution of {game}")).hint(
                "it has one of bottom-of-the-ninth and of at-bat; `compare` measures a policy in any game",
            )),
        }
    }
}

impl Solve {
    pub async fn run(self) -> Result<Exit> {
        let solved = Solved::named(REGISTRY.require(&self.game)?.name)?;
        // A plan checks the config as it is checked for an episode.
        let source = Source::open(&super::installation()?, None, &self.game, None).await?;
        let spec = EpisodeSpec {
            variant: self.config.variant.clone().or(source.default_variant()),
            settings: self.config.settings(&source.manifest.document)?,
            players: vec![sandlot_core::RANDOM.parse()?],
            runtime: Some(Runtime::Embedded),
            ..EpisodeSpec::default()
        };
        let control = Control::quiet(&Default::default());
        let plan = Plan::new(source.into(), spec, &EngineCache::default(), &control).await?;
        match solved {
            Solved::AtBat if self.verify => {
                Err(Error::usage("--verify is for bottom-of-the-ninth").hint("leave it out"))
            }
            Solved::AtBat => {
                at_bat::show(self.json);
                Ok(Exit::Success)
            }
            Solved::BottomOfTheNinth => {
                let limits = Limits::of_config(plan.config).map_err(Error::input)?;
                Ok(ninth::show(limits, self.verify, self.json))
            }
        }
    }
}
