//! `bridge`.

use std::io::{BufRead, Read, Write};
use std::sync::Arc;

use clap::Args;
use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_core::RANDOM;
use sandlot_run::episode::{Control, Source};
use sandlot_run::plan::{EngineCache, EpisodeSpec, Plan, PlayerSpec, Runtime};
use sandlot_run::registry::BundledGame;
use sandlot_train::{Bridge as Session, BridgeSetup};
use serde_json::Value;

use super::Exit;
use super::flags::{read_settings, setting};

const LONGEST_REQUEST: u64 = 1 << 20;

const MORE: &str = "\
It reads one JSON request on each line, and writes one reply: reset, encode, teacher and step.

Examples:
  sandlot bridge bottom-of-the-ninth
  sandlot bridge bot-arena game-2 --teacher tuned";

#[derive(Args)]
#[command(after_help = MORE)]
pub struct Bridge {
    /// A bundled game, or a manifest of one
    game: String,
    /// The variant whose config is played [default: default]
    variant: Option<String>,
    #[arg(long = "variant", hide = true, conflicts_with = "variant")]
    variant_flag: Option<String>,
    /// Override a config value; VALUE is JSON, or else a string
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    set: Vec<(String, String)>,
    /// The pure policy that answers `teacher` [default: heuristic]
    #[arg(long, value_name = "POLICY")]
    teacher: Option<String>,
}

impl Bridge {
    pub async fn run(self) -> Result<Exit> {
        let source = Source::open(&super::installation()?, None, &self.game, None).await?;
        let spec = EpisodeSpec {
            variant: self.variant.or(self.variant_flag),
            settings: read_settings(&self.set, &source.manifest.document)?,
            ..EpisodeSpec::default()
        };
        let game = bundled(&source)?;
        let config = config_for_training(source.into(), spec).await?;
        let setup = BridgeSetup {
            config,
            teacher: self.teacher.unwrap_or(game.usual_policy.to_owned()),
            rules: game.rules_text(),
        };
        let session = sandlot_train::bundled(game.name).and_then(|game| game.bridge(setup));
        serve(&mut *session.map_err(Error::input)?)
    }
}

/// The bundled game that `source` plays.
pub fn bundled(source: &Source) -> Result<&'static BundledGame> {
    source.profile.bundled.ok_or_else(|| {
        Error::input(format!("{} is not a bundled game", source.given))
            .cause("training steps a game's rules directly, and sandlot has only those of its own")
            .hint("if the game ships a JSONL bridge, use sandlot.env(\"bridge:COMMAND\") in Python")
    })
}

/// The config that `spec` gives a game whose rules are at hand.
pub async fn config_for_training(source: Arc<Source>, spec: EpisodeSpec) -> Result<Value> {
    let spec = EpisodeSpec {
        players: vec![PlayerSpec::named(RANDOM)],
        variant: spec.variant.or(source.default_variant()),
        runtime: Some(Runtime::Embedded),
        ..spec
    };
    let control = Control::quiet(&Default::default());
    let plan = Plan::new(source, spec, &EngineCache::default(), &control).await?;
    Ok(plan.config)
}

fn serve(session: &mut dyn Session) -> Result<Exit> {
    let (mut input, mut output) = (std::io::stdin().lock(), std::io::stdout().lock());
    for number in 1u64.. {
        let wrong = |why: String| {
            Error::input(format!("line {number} of the input: {why}")).hint(
                "send one JSON object on each line, first {\"kind\":\"reset\",\"seed\":\"1\"}",
            )
        };
        let mut line = String::new();
        let read = input.by_ref().take(LONGEST_REQUEST).read_line(&mut line);
        match read.map_err(|error| wrong(error.to_string()))? as u64 {
            0 => break,
            LONGEST_REQUEST => {
                let limit = text::bytes(LONGEST_REQUEST);
                return Err(wrong(format!("a request must have less than {limit}")));
            }
            _ => {}
        }
        let request = line.trim_start_matches('\u{feff}').trim();
        if request.is_empty() {
            continue;
        }
        let reply = session.reply(request).map_err(wrong)?.to_string() + "\n";
        // A trainer that has stopped reading is done with us.
        if output.write_all(reply.as_bytes()).is_err() {
            break;
        }
    }
    Ok(Exit::Success)
}
