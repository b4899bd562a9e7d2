//! Flags that mean the same for every verb that plays episodes.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, ValueEnum};
use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_bundled::REGISTRY;
use sandlot_io::files;
use sandlot_manifest::Expected;
use sandlot_run::batch::Batch;
use sandlot_run::episode::Source;
use sandlot_run::executor::Keep;
use sandlot_run::plan::{EpisodeSpec, Options, PlayerSpec, Runtime, Seed, Variable};
use serde_json::Value;

use super::cluster::ClusterFlags;
use super::relay::RelayFlags;

pub fn manifest_help() -> String {
    let games = text::list(REGISTRY.names());
    format!(
        "A manifest file or URL, a built project's folder, rules (py:FILE, cargo:DIR, openspiel:NAME, cmd:COMMAND), or a bundled game: {games}"
    )
}

#[derive(Clone, Copy, ValueEnum)]
pub enum RuntimeFlag {
    /// docker for a manifest or an image, process for a bundled game or rules
    Auto,
    /// Containers, each with its own limits
    Docker,
    /// Child processes, with no isolation; runs the manifest's commands on this machine
    Process,
    /// Function calls, for a bundled game or rules with their own policies
    Embedded,
    /// A Job on your cluster, for run-episode, compare and tournament
    Kubernetes,
}

impl RuntimeFlag {
    pub fn chosen(self) -> Option<Runtime> {
        match self {
            Self::Auto => None,
            Self::Docker => Some(Runtime::Docker),
            Self::Process => Some(Runtime::Process),
            Self::Embedded => Some(Runtime::Embedded),
            Self::Kubernetes => Some(Runtime::Kubernetes),
        }
    }

    /// For a verb that plays no batch.
    pub fn on_this_machine(self) -> Result<Option<Runtime>> {
        match self {
            Self::Kubernetes => Err(Error::usage("this verb does not run on Kubernetes")
                .hint("use `--runtime docker`, which plays the same")),
            _ => Ok(self.chosen()),
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum KeepFlag {
    All,
    Failed,
    None,
}

impl From<KeepFlag> for Keep {
    fn from(flag: KeepFlag) -> Self {
        match flag {
            KeepFlag::All => Self::All,
            KeepFlag::Failed => Self::Failed,
            KeepFlag::None => Self::None,
        }
    }
}

// Which config of a game is meant.
#[derive(Args)]
pub struct ConfigFlags {
    /// The variant whose config is played [default: the certification fixture; in a contest, `default`]
    #[arg(long, value_name = "ID")]
    pub variant: Option<String>,
    /// Override a config value; VALUE is JSON, or else a string
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    set: Vec<(String, String)>,
}

impl ConfigFlags {
    pub fn settings(&self, manifest: &Value) -> Result<Vec<(String, Value)>> {
        read_settings(&self.set, manifest)
    }
}

// What is played, and by whom.
#[derive(Args)]
pub struct EpisodeFlags {
    #[command(flatten)]
    pub config: ConfigFlags,
    /// The first episode's seed; each later one adds 1
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seed: Option<Seed>,
    /// The command for player images; repeat it for each word
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true)]
    run: Vec<String>,
    /// A variable for the players; a bare KEY takes its value from the environment
    #[arg(long, value_name = "[SLOT:]KEY[=VALUE]")]
    env: Vec<String>,
    /// The same for a secret, which is masked in all output
    #[arg(long, value_name = "[SLOT:]KEY[=VALUE]")]
    secret_env: Vec<String>,
    /// A .env file of secrets
    #[arg(long, value_name = "[SLOT:]FILE")]
    secret_env_file: Vec<String>,
    #[command(flatten)]
    relay: RelayFlags,
}

impl EpisodeFlags {
    pub fn variables(&self) -> Result<Vec<Variable>> {
        Variable::read_all(&self.env, &self.secret_env_file, &self.secret_env)
    }

    pub fn spec(&self, manifest: &Value) -> Result<EpisodeSpec> {
        let mut spec = EpisodeSpec {
            run: self.run.clone(),
            variant: self.config.variant.clone(),
            settings: self.config.settings(manifest)?,
            seed: self.seed,
            seeds_needed: 1,
            variables: self.variables()?,
            ..EpisodeSpec::default()
        };
        self.relay.add_to(&mut spec)?;
        Ok(spec)
    }
}

// The same, and where and for how long.
#[derive(Args)]
pub struct Setup {
    #[command(flatten)]
    pub episode: EpisodeFlags,
    /// Where episodes run
    #[arg(long, value_enum, default_value = "auto")]
    pub runtime: RuntimeFlag,
    /// The limit for each wait: the game's start, and the game [default: 3600]
    #[arg(long, value_name = "SECONDS", value_parser = at_least_a_second)]
    pub timeout_seconds: Option<Duration>,
    /// How long players get to exit after the game
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = at_least_a_second)]
    player_exit_timeout_seconds: Duration,
    /// The server that holds a manifest named by its cow_ id
    #[arg(long, value_name = "URL")]
    pub server: Option<String>,
}

impl Setup {
    pub async fn open(&self, manifest: &str) -> Result<Arc<Source>> {
        Source::open(
            &super::installation()?,
            self.runtime.chosen(),
            manifest,
            super::hub::chosen_server(self.server.as_deref()).as_deref(),
        )
        .await
        .map(Arc::new)
    }

    pub fn spec(&self, source: &Source, players: &[String]) -> Result<EpisodeSpec> {
        let (timeout, player_exit_timeout) = (
            self.timeout_seconds.unwrap_or(Options::default().timeout),
            self.player_exit_timeout_seconds,
        );
        let options = Options {
            timeout,
            player_exit_timeout,
            ..Options::default()
        };
        let mut spec = self.episode.spec(&source.manifest.document)?;
        match players {
            [first, others @ ..] if is_a_request(first, source) => {
                if !others.is_empty() {
                    return Err(EpisodeSpec::request_conflict(Path::new(first)));
                }
                spec.request = Some(first.into());
            }
            _ => spec.players = PlayerSpec::parse_all(players)?,
        }
        Ok(EpisodeSpec {
            runtime: self.runtime.chosen(),
            options,
            ..spec
        })
    }
}

/// Whether a `PLAYER` is the file of an episode request. A game-hosted game's files are players.
fn is_a_request(word: &str, source: &Source) -> bool {
    if source.manifest.is_game_hosted() || word.starts_with("cmd:") {
        return false;
    }
    let path = Path::new(word);
    let holds_an_object = || {
        path.is_file() && files::read_text(path).is_ok_and(|text| text.trim_end().ends_with('}'))
    };
    files::is_json(path) || holds_an_object()
}

// Where a batch's files and figures go.
#[derive(Args)]
pub struct Output {
    /// Where the files go [default: results/ beside a manifest file, else ./coworld-results]
    #[arg(long, short, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,
    /// Which episodes keep their files
    #[arg(long, value_enum, default_value = "all")]
    keep: KeepFlag,
    /// Stop with exit code 1 when the run has had more fallbacks than this
    #[arg(long, value_name = "N")]
    pub max_fallbacks: Option<u64>,
    /// Print the summary as JSON
    #[arg(long)]
    pub json: bool,
}

// How a batch of more than one episode is run.
#[derive(Args, Default)]
pub struct BatchFlags {
    /// How many episodes to play at once [default: what the cores and the memory have room for; 4 pods]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Play only the episodes that an earlier run into the output folder did not finish
    #[arg(long)]
    pub resume: bool,
    /// Keep each container up, and start a fresh process in it for each episode
    #[arg(long, overrides_with = "no_reuse_containers")]
    reuse_containers: bool,
    /// Give each episode fresh containers
    #[arg(long)]
    no_reuse_containers: bool,
    /// Give each episode fresh processes, even if its players can play many in one
    #[arg(long)]
    no_sharing: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl BatchFlags {
    pub fn batch(
        &self,
        episodes: u64,
        output: &Output,
        source: &Source,
        usually_reuses: bool,
    ) -> Result<Batch> {
        Ok(Batch {
            episodes,
            jobs: self.jobs.map(usize::from),
            output: files::absolute(
                &output
                    .output_dir
                    .clone()
                    .unwrap_or_else(|| source.default_output()),
            )?,
            keep: output.keep.into(),
            resume: self.resume,
            reuse_containers: self.reuse_containers || usually_reuses && !self.no_reuse_containers,
            shares: !self.no_sharing && !self.no_reuse_containers,
            may_hurry: !self.reuse_containers && !self.no_reuse_containers,
            max_fallbacks: output.max_fallbacks,
            cluster: self.cluster.target(),
        })
    }
}

// For a verb that serves pages.
#[derive(Args)]
pub struct Browser {
    /// Only print the link; a browser is opened only from a terminal
    #[arg(long, overrides_with = "open_browser")]
    no_open_browser: bool,
    #[arg(long, hide = true)]
    open_browser: bool,
}

impl Browser {
    pub fn open(&self, link: &str) {
        if !self.no_open_browser {
            super::terminal::open_in_browser(link);
        }
    }
}

/// `HOST:PORT`, or a port of loopback.
pub fn listen_address(word: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = word
        .parse()
        .ok()
        .map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback
        .or_else(|| word.to_socket_addrs().ok()?.next())
        .ok_or("write it like 127.0.0.1:8080")
}

pub fn setting(word: &str) -> Result<(String, String), &'static str> {
    let (key, value) = word.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

/// What the values of `--set` mean to this game.
pub fn read_settings(typed: &[(String, String)], manifest: &Value) -> Result<Vec<(String, Value)>> {
    let expected = Expected::config_of(manifest);
    typed
        .iter()
        .map(|(key, text)| Ok((key.clone(), expected.setting(key, text)?)))
        .collect()
}

pub fn at_least_a_second(word: &str) -> Result<Duration, &'static str> {
    let seconds = word
        .trim()
        .parse()
        .ok()
        .filter(|seconds: &f64| *seconds >= 1.0);
    seconds
        .map(sandlot_core::referee::seconds)
        .ok_or("give a number of seconds, 1 or more")
}

/// A number of bytes.
pub fn size(word: &str) -> Result<u64, &'static str> {
    let bytes =
        sandlot_manifest::quantity(word.trim_end_matches('B')).filter(|&bytes| bytes >= 1.0);
    bytes
        .map(|bytes| bytes as u64)
        .ok_or("write it like 500Mi or 10Gi")
}
