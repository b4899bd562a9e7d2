//! From what the user asked for to what will be started. Every mistake is found here, before that.

mod choice;
mod config;
mod engine_cache;
mod player_file;
mod portable;
mod resolve;
mod seating;
mod seeds;
mod stored;
mod variables;

use std::sync::Arc;
use std::time::Duration;

use choice::Choice;
pub use choice::{check_run, split_command};
pub use config::{ACTION_TIMEOUT, CONNECT_TIMEOUT};
pub use engine_cache::EngineCache;
pub use player_file::PlayerFile;
pub use portable::Portable;
use sandlot_base::error::{Error, Result};
use sandlot_base::mask::Mask;
use sandlot_base::text;
use sandlot_core::Slot;
use sandlot_core::referee::embedded::EmbeddedGame;
use sandlot_manifest::{Manifest, Runnable, Schema, Startup};
pub use seating::{Plans, Seating};
pub use seeds::{Seed, Seeds, seed_value};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use stored::Entrant;
pub use variables::{Variable, llm_variables};

use crate::drill::Drill;
use crate::engine::Engine;
use crate::episode::{Control, Scratch, Source};
use crate::runtime::{Port, Program, SupervisorFiles, Trust};

const NO_SLOT: Slot = Slot::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runtime {
    Docker,
    Process,
    Embedded,
    Kubernetes,
}

impl std::fmt::Display for Runtime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&sandlot_base::json::word(self))
    }
}

/// What the user asked for.
#[derive(Clone, Default)]
pub struct EpisodeSpec {
    /// `PLAYER` forms, player files, or one episode request.
    pub players: Vec<String>,
    pub run: Vec<String>,
    pub variant: Option<String>,
    pub settings: Vec<(String, Value)>,
    pub seed: Option<Seed>,
    /// How many seeds in a row must be valid.
    pub seeds_needed: u64,
    pub runtime: Option<Runtime>,
    pub variables: Vec<Variable>,
    /// Every secret is masked and kept from all slots, as if it had not been given.
    pub withhold_secrets: bool,
    /// Secrets of players who are not in this episode, to be masked and kept from all slots.
    pub withheld: Vec<Variable>,
    /// `run` is also for other episodes, so this one need have no image to take it.
    pub run_is_shared: bool,
    /// With this, `policy:` names one of these, and never one from the local store.
    pub entrants: Option<Arc<[Entrant]>>,
    /// The first seed comes from the system, whatever the config says, so that no policy knows it.
    pub draws_its_seed: bool,
    pub options: Options,
}

impl EpisodeSpec {
    /// The id of the player that the manifest seats in each slot of this order's config.
    pub fn bundled_players(&self, manifest: &Manifest) -> Result<Vec<String>> {
        let slots =
            config::Config::choose(manifest, self, None, &Control::quiet(&Default::default()))?
                .slots;
        match (0..slots)
            .filter_map(|slot| Some(manifest.fixture_player(slot)?.id.clone()))
            .collect::<Vec<_>>()
        {
            players if players.is_empty() => {
                Err(Error::input("this config has no slot to seat a player in"))
            }
            players => Ok(players),
        }
    }
}

/// How each episode is played.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Options {
    /// For each wait afresh.
    pub timeout: Duration,
    pub player_exit_timeout: Duration,
    pub verify_replay: bool,
    /// Each record comes with its replay.
    pub hands_over_replays: bool,
    pub trace: bool,
    pub follow: bool,
    /// How long a bundled referee pauses after each reveal.
    pub pace: Duration,
    pub purpose: Purpose,
    pub confinement: Option<Confinement>,
}

/// For episodes with strangers' code in them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Confinement {
    pub allows_internet: bool,
}

/// What an episode is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Play,
    /// People watch it or play in it, so it is reached on loopback, and not probed.
    Show,
    /// The game only serves a replay, and has no slots.
    Replay,
    /// `/global` must also answer a ping, and the replay is checked.
    Smoke,
    /// All that `/global` sends is recorded.
    Watched,
    /// It ends after the probes, and no player is started.
    Probes,
    /// The same, but it goes on to try tokens that must be refused.
    Tokens,
    /// Only the game is judged.
    Drill,
}

impl Purpose {
    /// Whether the episode is there to see the game answer the probes.
    pub fn needs_the_probes(self) -> bool {
        matches!(self, Self::Smoke | Self::Probes | Self::Tokens)
    }

    pub fn has_players(self) -> bool {
        !matches!(self, Self::Probes | Self::Tokens)
    }
}

impl Options {
    pub fn checks_the_replay(&self) -> bool {
        self.verify_replay || self.purpose == Purpose::Smoke
    }
}

impl Default for Options {
    fn default() -> Self {
        let (timeout, player_exit_timeout) = (Duration::from_secs(3600), Duration::from_secs(30));
        Self {
            timeout,
            player_exit_timeout,
            verify_replay: false,
            hands_over_replays: false,
            trace: false,
            follow: false,
            pace: Duration::ZERO,
            purpose: Purpose::Play,
            confinement: None,
        }
    }
}

/// Everything about an episode but its seed and its tokens.
#[derive(Clone)]
pub struct Plan {
    pub source: Arc<Source>,
    pub runtime: Runtime,
    pub engine: Option<Engine>,
    pub game: Host,
    pub seats: Vec<Seat>,
    pub config: Value,
    /// Where the config came from, in words.
    pub config_name: String,
    pub seeds: Seeds,
    pub options: Options,
    pub results_schema: Arc<Schema>,
    pub mask: Mask,
    spec: EpisodeSpec,
}

/// What runs the game.
#[derive(Clone)]
pub enum Host {
    Launched(Launch),
    Embedded(Arc<dyn EmbeddedGame>),
}

#[derive(Clone)]
pub struct Seat {
    /// The player, as the user named it.
    pub label: String,
    pub occupant: Occupant,
}

#[derive(Clone)]
pub enum Occupant {
    Launched(Launch),
    /// Someone else will connect.
    External,
    /// It misbehaves, from inside this process.
    Drill(Drill),
    /// The game runs it.
    File(PlayerFile),
    Embedded,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub program: Program,
    pub env: Vec<(String, String)>,
    pub startup: Option<Startup>,
    pub trust: Trust,
    /// Further ports of a game.
    pub extra_ports: Vec<Port>,
    /// It waits until it is told that the game is up, so it can be started beside the game.
    pub waits_for_game: bool,
    /// It is one of sandlot's own policies, whose warnings are worth passing on.
    pub is_bundled: bool,
    /// It is sandlot in sandlot's image, and talks to nobody but its game or its players.
    pub is_self_contained: bool,
    /// Where its command came from, in words.
    pub command_origin: String,
}

impl Plan {
    pub async fn new(
        source: Arc<Source>,
        mut spec: EpisodeSpec,
        engine_cache: &EngineCache,
        control: &Control,
    ) -> Result<Self> {
        source
            .origin
            .staleness()
            .into_iter()
            .for_each(|remark| control.warn(remark));
        let manifest = &source.manifest;
        if !manifest.game.task_environments.is_empty() {
            return Err(
                Error::input(format!("{} declares task_environments", source.given))
                    .hint("those exist only on the hosted service"),
            );
        }
        if spec.options.trace && !manifest.speaks_ask_protocol() {
            return Err(
                Error::input("--trace needs a game that speaks the ask protocol").cause(
                    "players talk to the game directly, so only its referee sees their frames",
                ),
            );
        }
        let request = choice::request(&source, &spec)?;
        let mut config = config::Config::choose(manifest, &spec, request.as_ref(), control)?;
        let choices = match spec.options.purpose {
            Purpose::Replay => Vec::new(),
            _ => choice::choose(&source, &mut spec, request, config.slots)?,
        };
        if choices
            .iter()
            .any(|(_, choice)| matches!(choice, Choice::External))
        {
            config.wait_for_people(manifest, &spec, control);
        }
        let seeds = Seeds::choose(&mut config, manifest, &spec, control)?;
        variables::check(&spec.variables, &choices, control)?;
        for secret in spec
            .variables
            .iter_mut()
            .filter(|variable| variable.secret && spec.withhold_secrets)
        {
            secret.slot = Some(NO_SLOT);
        }
        spec.variables.extend(
            spec.withheld
                .iter()
                .map(|secret| secret.for_slot(Some(NO_SLOT))),
        );
        let results_schema = Arc::new(manifest.results_schema()?);

        let resolver =
            resolve::LaunchResolver::new(&source, &spec, &choices, engine_cache, control).await?;
        let (game, seats) = resolver.cast(choices, &config.value).await?;
        let (runtime, engine) = (
            resolver.runtime,
            resolver
                .engine
                .filter(|_| resolver.runtime == Runtime::Docker)
                .cloned(),
        );
        let mask = Mask::default().and(
            spec.variables
                .iter()
                .filter(|v| v.secret)
                .map(|v| &*v.value),
        );
        let seats = seats
            .into_iter()
            .map(|seat| Seat {
                label: mask.text(&seat.label),
                ..seat
            })
            .collect();
        let (config_name, config, options) = (config.name, config.value, spec.options);
        Ok(Self {
            source,
            runtime,
            engine,
            game,
            seats,
            config,
            config_name,
            seeds,
            options,
            results_schema,
            mask,
            spec,
        })
    }

    /// Another of the manifest's programs, as this plan's runtime would start it.
    pub async fn supporting(
        &self,
        runnable: &Runnable,
        engine_cache: &EngineCache,
        control: &Control,
    ) -> Result<Launch> {
        let Self {
            source,
            spec,
            runtime,
            engine,
            ..
        } = self;
        let resolver = resolve::LaunchResolver {
            source,
            spec,
            engine_cache,
            control,
            runtime: *runtime,
            engine: engine.as_ref(),
        };
        resolver.declared(runnable, None).await
    }

    /// Such as "slot 1 (cmd:python3 bot.py)".
    pub fn describe(&self, slot: Slot) -> String {
        let seat = &self.seats[slot];
        match seat.launch().map(|launch| &launch.program) {
            Some(Program::Container { image, .. }) if !seat.label.ends_with(&image.name) => {
                format!("slot {slot} ({}, image {})", seat.label, image.name)
            }
            _ => format!("slot {slot} ({})", seat.label),
        }
    }

    pub fn labels(&self) -> Vec<String> {
        self.seats.iter().map(|seat| seat.label.clone()).collect()
    }

    /// Whether a person or a command on this machine needs the game's address on loopback.
    pub fn is_used_from_here(&self) -> bool {
        matches!(self.options.purpose, Purpose::Show | Purpose::Replay)
            || self.seats.iter().any(|seat| {
                matches!(seat.occupant, Occupant::External)
                    || seat
                        .launch()
                        .is_some_and(|launch| !launch.program.is_container())
            })
    }

    /// What it takes to reuse this plan's containers, if it has any and that can be done.
    pub async fn supervisor(
        &self,
        scratch: &Scratch,
        control: &Control,
    ) -> Result<Option<Arc<SupervisorFiles>>> {
        let Some(engine) = &self.engine else {
            return Ok(None);
        };
        let images = self.launches().filter_map(|launch| match &launch.program {
            Program::Container { image, .. } => Some(&**image),
            Program::Host { .. } => None,
        });
        let kit =
            SupervisorFiles::pack(engine, &images.collect::<Vec<_>>(), &scratch.beside("")).await?;
        if kit.is_none() {
            control.note(format!("there is no sandlot for {} here, so every episode gets fresh containers; building a bundled game makes one", engine.platform));
        }
        Ok(kit.map(Arc::new))
    }

    /// What the user gave for the players' environments.
    pub fn variables(&self) -> &[Variable] {
        &self.spec.variables
    }

    pub fn has_secrets(&self) -> bool {
        self.spec.variables.iter().any(|variable| variable.secret)
    }

    /// A field of the config that is a time, or else its default in the schema.
    pub fn seconds(&self, field: &str) -> Option<Duration> {
        let declared = || self.source.manifest.config_field(field)?["default"].as_f64();
        self.config[field]
            .as_f64()
            .or_else(declared)
            .map(sandlot_core::referee::seconds)
    }

    /// Whether a slot holds one of the manifest's own players.
    pub fn is_the_manifests(&self, slot: Slot) -> bool {
        self.source
            .manifest
            .player(&self.seats[slot].label)
            .is_some()
    }

    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        let game = match &self.game {
            Host::Launched(launch) => Some(launch),
            Host::Embedded(_) => None,
        };
        game.into_iter()
            .chain(self.seats.iter().filter_map(Seat::launch))
    }

    /// The command that plays one episode of this plan again. Secrets appear by name only.
    pub fn repeat_command(&self, seed: Option<Seed>) -> String {
        let Self { spec, options, .. } = self;
        let usual = Options::default();
        let mut words = vec![
            "sandlot".to_owned(),
            "run-episode".to_owned(),
            self.source.given.clone(),
        ];
        words.extend(spec.players.iter().cloned());
        let mut flag = |name: &str, value: String| words.extend([format!("--{name}"), value]);
        let has_an_image = self
            .launches()
            .any(|launch| launch.command_origin == "--run");
        spec.run
            .iter()
            .filter(|_| has_an_image)
            .for_each(|word| flag("run", word.clone()));
        spec.variant
            .iter()
            .for_each(|id| flag("variant", id.clone()));
        spec.settings
            .iter()
            .for_each(|(key, value)| flag("set", format!("{key}={value}")));
        // One episode is easier to look into on this machine, and plays the same there.
        let here = |runtime| {
            if runtime == Runtime::Kubernetes {
                Runtime::Docker
            } else {
                runtime
            }
        };
        spec.runtime
            .iter()
            .for_each(|&runtime| flag("runtime", here(runtime).to_string()));
        let given = spec
            .variables
            .iter()
            .filter(|variable| variable.slot != Some(NO_SLOT));
        let mut variables: Vec<_> = given.filter_map(Variable::as_flag).collect();
        variables.dedup();
        variables
            .into_iter()
            .for_each(|(name, value)| flag(name, value));
        if options.timeout != usual.timeout {
            flag("timeout-seconds", options.timeout.as_secs_f64().to_string());
        }
        if options.player_exit_timeout != usual.player_exit_timeout {
            flag(
                "player-exit-timeout-seconds",
                options.player_exit_timeout.as_secs_f64().to_string(),
            );
        }
        seed.iter().for_each(|seed| flag("seed", seed.to_string()));
        words.extend(
            options
                .checks_the_replay()
                .then(|| "--verify-replay".to_owned()),
        );
        self.mask.text(&text::shell_line(words))
    }
}

impl Seat {
    pub fn launch(&self) -> Option<&Launch> {
        match &self.occupant {
            Occupant::Launched(launch) => Some(launch),
            _ => None,
        }
    }
}
