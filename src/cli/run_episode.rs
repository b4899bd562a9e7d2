//! `run-episode` and `scrimmage`.

use std::sync::Arc;

use clap::Args;
use sandlot_base::error::Result;
use sandlot_run::batch::Batch;
use sandlot_run::episode::Control;
use sandlot_run::plan::{EngineCache, Plan};

use super::flags::{BatchFlags, Output, Setup, manifest_help};
use super::progress::Progress;
use super::{Exit, report, terminal};

const PLAYER_FORMS: &str = "\
A PLAYER is one of these. Give one for every slot, or one for all:
  heuristic             a player of the manifest, or a bundled policy of that game
  py:bot.py[:NAME]      a Python function, `decide` unless it is named
  \"cmd:python3 bot.py\"  a command on this machine
  bot:dev, image:bot    a container image
  policy:NAME[:vN]      an uploaded policy, with its own secrets
  drill:silent          a player that misbehaves; see `sandlot certify --help`
  external              start nothing; print the slot's address and wait

Examples:
  sandlot run-episode bottom-of-the-ninth --variant seeded-demo
  sandlot run-episode bottom-of-the-ninth py:bot.py heuristic --variant default
  sandlot run-episode bottom-of-the-ninth \"cmd:python3 bot.py\" heuristic --variant default -n 100";

#[derive(Args)]
#[command(after_help = PLAYER_FORMS)]
pub struct RunEpisode {
    #[arg(help = manifest_help())]
    manifest: String,
    /// The players, or one episode request [default: the fixture's players]
    #[arg(value_name = "PLAYER")]
    players: Vec<String>,
    /// How many episodes to play
    #[arg(long, short = 'n', value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=1 << 40))]
    episodes: u64,
    #[command(flatten)]
    batch: BatchFlags,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot scrimmage bottom-of-the-ninth bot:dev")]
pub struct Scrimmage {
    #[arg(help = manifest_help())]
    manifest: String,
    /// The player for every slot, in any form that run-episode takes
    player: String,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Args)]
struct Shared {
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    output: Output,
    /// Show the game's and the players' output as it comes
    #[arg(long)]
    follow: bool,
    /// Save each slot's frames as trace_<slot>.jsonl
    #[arg(long)]
    trace: bool,
    /// Require a replay, and check that the game can serve it
    #[arg(long, overrides_with = "no_verify_replay")]
    verify_replay: bool,
    #[arg(long, hide = true)]
    no_verify_replay: bool,
}

impl Scrimmage {
    pub async fn run(self) -> Result<Exit> {
        let Self {
            manifest,
            player,
            shared,
        } = self;
        RunEpisode {
            manifest,
            players: vec![player],
            episodes: 1,
            batch: BatchFlags::default(),
            shared,
        }
        .run()
        .await
    }
}

impl RunEpisode {
    pub async fn run(self) -> Result<Exit> {
        let Self {
            shared, episodes, ..
        } = self;
        let source = shared.setup.open(&self.manifest).await?;
        let mut spec = shared.setup.spec(&source, &self.players)?;
        spec.seeds_needed = episodes;
        spec.options.verify_replay = shared.verify_replay;
        spec.options.trace = shared.trace;
        spec.options.follow = shared.follow;
        let batch = self.batch.batch(episodes, &shared.output, &source, false)?;

        let progress = Arc::new(Progress::default());
        let control = progress.control()?;
        let plan = match Plan::new(source, spec, &EngineCache::default(), &control).await {
            _ if control.stop.is_cancelled() => return Ok(Exit::Interrupted),
            plan => plan?,
        };
        play(&plan, &batch, &progress, &control, shared.output.json).await
    }
}

/// Plays a batch, and reports on it.
pub async fn play(
    plan: &Plan,
    batch: &Batch,
    progress: &Progress,
    control: &Control,
    json: bool,
) -> Result<Exit> {
    let episodes = batch.episodes;
    terminal::talk(&report::heading(plan, episodes));
    progress.begin(episodes, batch.output.clone());
    let summary = batch.run(plan, control).await;
    progress.end();
    let summary = summary?;

    if json {
        terminal::json(&summary);
    } else {
        terminal::data(&report::summary(plan, &summary));
    }
    Ok(report::close(
        &summary.run_info,
        summary.failures_by_party.host > 0,
        summary.failed > 0,
    ))
}
