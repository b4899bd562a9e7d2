//! `build`.

use std::path::PathBuf;

use clap::Args;
use sandlot_base::error::Result;
use sandlot_base::text::printable;
use sandlot_io::files;
use sandlot_manifest::{BUILT_FILE, TEMPLATE_FILE};
use sandlot_run::build::{Input, build, compose};

use super::{Exit, signals, terminal};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  sandlot build --project my-game --version 0.1.0\n  sandlot build bottom-of-the-ninth"
)]
pub struct Build {
    /// A bundled game to build, with no checkout, in place of a project
    #[arg(conflicts_with_all = ["compose", "template"])]
    game: Option<String>,
    /// The game's version, in PEP 440 form [default for a bundled game: sandlot's own]
    #[arg(long, required_unless_present = "game")]
    version: Option<String>,
    /// The folder that the other paths start from
    #[arg(long, value_name = "DIR", default_value = ".")]
    project: PathBuf,
    /// [default: compose.yaml, compose.yml, docker-compose.yml or docker-compose.yaml]
    #[arg(long, value_name = "FILE")]
    compose: Option<PathBuf>,
    #[arg(long, value_name = "FILE", default_value = TEMPLATE_FILE)]
    template: PathBuf,
    #[arg(long, value_name = "FILE", default_value = BUILT_FILE)]
    output: PathBuf,
}

impl Build {
    pub async fn run(self) -> Result<Exit> {
        let (template, compose) = match self
            .game
            .as_deref()
            .map(|name| sandlot_bundled::REGISTRY.require(name))
            .transpose()?
        {
            Some(game) => (game.input(game.template), game.input(game.compose)),
            None => {
                let read = |path: PathBuf| {
                    Input::read(&path).map_err(|error| match path.exists() {
                        true => error,
                        false => error.hint("name the game's folder with --project, or this file with --compose or --template"),
                    })
                };
                let named = self.compose.map(|name| self.project.join(name));
                let compose = read(named.unwrap_or_else(|| compose::find_in(&self.project)))?;
                (read(self.project.join(&self.template))?, compose)
            }
        };
        let version = self.version.as_deref().unwrap_or(env!("CARGO_PKG_VERSION"));
        let output = files::absolute(&self.project.join(&self.output))?;
        let (stop, progress) = (signals::stop_token()?, |text: String| {
            terminal::talk(&terminal::note(&text))
        });
        let binary = super::installation()?.binary;
        match stop
            .run_until_cancelled(build(
                &template, &compose, version, &output, &binary, &progress,
            ))
            .await
        {
            Some(built) if !stop.is_cancelled() => built?,
            _ => return Ok(Exit::Interrupted),
        }
        terminal::data(&format!(
            "Built Coworld manifest: {}\n",
            printable(&output.to_string_lossy())
        ));
        Ok(Exit::Success)
    }
}
