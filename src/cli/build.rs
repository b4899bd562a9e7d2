//! `build`.

use std::path::PathBuf;

use clap::Args;
use sandlot_base::error::Result;
use sandlot_base::text::printable;
use sandlot_io::files;
use sandlot_manifest::{BUILT_FILE, TEMPLATE_FILE};
use sandlot_run::build::{Input, build, build_rules, compose};
use sandlot_run::rules::{Project, RulesSpec};

use super::{Exit, signals, terminal};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  sandlot build --project my-game --version 0.1.0\n  sandlot build bottom-of-the-ninth"
)]
pub struct Build {
    /// In place of a project: a bundled game, which needs no checkout, or rules such as py:nim.py
    #[arg(conflicts_with_all = ["compose", "template"])]
    game: Option<String>,
    /// The game's version, in PEP 440 form [default with GAME: sandlot's own]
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
        let version = self.version.as_deref().unwrap_or(env!("CARGO_PKG_VERSION"));
        let output = files::absolute(&self.project.join(&self.output))?;
        let (stop, progress) = (signals::stop_token()?, |text: String| {
            terminal::talk(&terminal::note(&text))
        });
        let installation = super::installation()?;
        let building = async {
            if let Some(project) = self.rules()? {
                return build_rules(&project, (version, &output), &installation, &progress).await;
            }
            let (template, compose) = self.inputs()?;
            build(
                &template,
                &compose,
                version,
                &output,
                &installation.binary,
                &progress,
            )
            .await
        };
        match stop.run_until_cancelled(building).await {
            Some(built) if !stop.is_cancelled() => built?,
            _ => return Ok(Exit::Interrupted),
        }
        terminal::data(&format!(
            "Built Coworld manifest: {}\n",
            printable(&output.to_string_lossy())
        ));
        Ok(Exit::Success)
    }

    /// The game, if it is only rules.
    fn rules(&self) -> Result<Option<Project>> {
        if let Some(given) = &self.game {
            let in_the_project = |rules| Project {
                folder: self.project.clone(),
                ..Project::of(rules)
            };
            return Ok(RulesSpec::parse(given)?.map(in_the_project));
        }
        let has_no_template = !self.project.join(&self.template).exists();
        let is_only_rules = has_no_template && Project::is_in(&self.project);
        is_only_rules
            .then(|| Project::read(&self.project))
            .transpose()
    }

    /// The template and the compose file.
    fn inputs(&self) -> Result<(Input, Input)> {
        if let Some(name) = &self.game {
            let game = sandlot_bundled::REGISTRY.require(name)?;
            return Ok((game.input(game.template), game.input(game.compose)));
        }
        let read = |path: PathBuf| {
            Input::read(&path).map_err(|error| match path.exists() {
                true => error,
                false => error.hint("name the game's folder with --project, or this file with --compose or --template"),
            })
        };
        let named = self.compose.as_ref().map(|name| self.project.join(name));
        let compose = read(named.unwrap_or_else(|| compose::find_in(&self.project)))?;
        Ok((read(self.project.join(&self.template))?, compose))
    }
}
