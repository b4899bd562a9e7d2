//! From what the user asked for to what will be started. Every mistake is found here, before that.

mod choice;
mod config;
mod embedding;
mod engine_cache;
mod functions;
mod game_variables;
mod hosting;
mod llm;
mod measuring;
mod player_file;
mod player_spec;
mod portable;
mod repeat;
mod resolve;
mod seating;
mod seeds;
mod spec;
mod stored;
mod variables;

use std::sync::Arc;
use std::time::Duration;

use choice::Choice;
pub use choice::check_run;
pub use config::{ACTION_TIMEOUT, CONNECT_TIMEOUT};
pub use engine_cache::EngineCache;
pub use functions::{Caller, PythonFile};
pub use hosting::{Ceiling, Hosting};
pub use llm::LlmSpec;
pub use player_file::PlayerFile;
pub use player_spec::{CommandLine, PlayerSpec};
pub use portable::Portable;
use sandlot_base::error::{Error, Result};
use sandlot_base::mask::Mask;
use sandlot_core::Slot;
use sandlot_core::referee::embedded::EmbeddedGame;
use sandlot_manifest::{Runnable, Schema, Startup};
pub use seating::{Plans, Seating};
pub use seeds::{Seed, Seeds, seed_value};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use spec::{Confinement, EpisodeSpec, Extent, Options, Runtime};
pub use stored::Entrant;
pub use variables::{Variable, llm_variables};

use crate::drill::Drill;
use crate::engine::Engine;
use crate::episode::{Control, Scratch, Source};
use crate::runtime::cluster::PodHost;
use crate::runtime::{Port, Program, SupervisorFiles, Trust, Wiring};

const NO_SLOT: Slot = Slot::MAX;

/// Everything about an episode but its seed and its tokens.
#[derive(Clone)]
pub struct Plan {
    /// The game.
    pub source: Arc<Source>,
    /// Where it runs.
    pub runtime: Runtime,
    /// Only for [`Runtime::Docker`].
    pub engine: Option<Engine>,
    /// What runs the game.
    pub game: Host,
    /// By slot.
    pub seats: Vec<Seat>,
    /// The config, without tokens.
    pub config: Value,
    /// Where the config came from, in words.
    pub config_name: String,
    /// Which seed each episode gets.
    pub seeds: Seeds,
    /// How each is played.
    pub options: Options,
    /// What its results must satisfy.
    pub results_schema: Arc<Schema>,
    /// Hides every secret that was given.
    pub mask: Mask,
    /// In a pod, this hands calls to the relay, which stays where the batch runs.
    pub(crate) far_relay: Option<sandlot_relay::Handler>,
    spec: EpisodeSpec,
}

/// What runs the game.
#[derive(Clone)]
pub enum Host {
    /// A program that is started for each episode.
    Launched(Launch),
    /// Function calls, which also play the policies.
    Embedded(Arc<dyn EmbeddedGame>),
}

/// One slot of a plan.
#[derive(Clone)]
pub struct Seat {
    /// What seats the same player again. A stored policy has its version in it.
    pub player: PlayerSpec,
    /// The player as the user named it, with any secret masked.
    pub label: String,
    /// What plays in it.
    pub occupant: Occupant,
    /// Its name, if it is one of the game's own policies.
    pub own_policy: Option<String>,
}

/// What plays in a slot.
#[derive(Clone)]
pub enum Occupant {
    /// A program that the runner starts.
    Launched(Launch),
    /// Someone else will connect.
    External,
    /// It misbehaves, from inside this process.
    Drill(Drill),
    /// The game runs it.
    File(PlayerFile),
    /// A pure policy or a function, inside an embedded game.
    Embedded,
}

/// How one program is started.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    /// What is started.
    pub program: Program,
    /// Added to its environment. It may hold secrets.
    pub env: Vec<(String, String)>,
    /// With it, the program is started before the game, and waited for.
    pub startup: Option<Startup>,
    /// How far it is confined.
    pub trust: Trust,
    /// Further ports of a game.
    pub extra_ports: Vec<Port>,
    /// It waits until it is told that the game is up, so it can be started beside the game.
    pub waits_for_game: bool,
    /// It is one of sandlot's own policies, whose warnings are worth passing on.
    pub is_bundled: bool,
    /// It is sandlot in sandlot's image, and talks to nobody but its game or its players.
    pub is_self_contained: bool,
    /// Its program is the `sandlot` command on this machine.
    pub is_our_binary: bool,
    /// It is given an address of the relay.
    pub uses_the_relay: bool,
    /// Where its command came from.
    pub command_origin: CommandOrigin,
}

/// Who chose a program's command. It displays as words that can follow "from".
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum CommandOrigin {
    /// It is the manifest's `run` for this program.
    Manifest,
    /// It is the `run` of the manifest's player whose place this one takes.
    ReplacedPlayer,
    /// It is the image's own.
    Image,
    /// It is [`EpisodeSpec::run`].
    RunFlag,
    /// It is a [`PlayerSpec::Command`].
    CommandLine,
    /// It is stored with the policy that has this label.
    Policy(String),
    /// It starts a bundled policy.
    Sandlot,
}

impl std::fmt::Display for CommandOrigin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Manifest => f.write_str("the manifest"),
            Self::ReplacedPlayer => f.write_str("the manifest's player for this slot"),
            Self::Image => f.write_str("the image"),
            Self::RunFlag => f.write_str("--run"),
            Self::CommandLine => f.write_str("the command line"),
            Self::Policy(label) => write!(f, "the policy {label}"),
            Self::Sandlot => f.write_str("sandlot"),
        }
    }
}

impl Plan {
    /// Checks `spec` against the game, and finds its programs and images. Nothing is started.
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
        if spec.options.trace && !source.profile.speaks_ask_protocol {
            return Err(
                Error::input("--trace needs a game that speaks the ask protocol").cause(
                    "players talk to the game directly, so only its referee sees their frames",
                ),
            );
        }
        let request = choice::request(&source, &spec)?;
        let mut config = config::Config::choose(manifest, &spec, request.as_ref(), control)?;
        let choices = match spec.options.extent {
            Extent::ReplayOnly => Vec::new(),
            _ => choice::choose(&source, &mut spec, request, config.slots)?,
        };
        for remark in choices.iter().filter_map(choice::missing_ending) {
            control.warn(remark);
        }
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

        if spec.options.measures_luck {
            measuring::prepare(&source, &config.value, control).await;
        }
        let resolver =
            resolve::LaunchResolver::new(&source, &spec, &choices, engine_cache, control).await?;
        let (game, seats) = resolver.resolve(choices, &config.value).await?;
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
                .map(|v| &*v.value)
                .chain(spec.llm.as_ref().and_then(|llm| llm.relay.key()))
                .chain(spec.hosting.iter().flat_map(Hosting::secrets_to_mask)),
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
            far_relay: None,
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
        let mut launch = resolver.declared(runnable, None).await?;
        if let Some(hosting) = &spec.hosting {
            hosting.confine(&mut launch, Trust::Stranger);
        }
        Ok(launch)
    }

    /// A hub's terms, if it is played on one.
    pub(crate) fn hosting(&self) -> Option<&Hosting> {
        self.spec.hosting.as_ref()
    }

    /// The cluster on which each of its programs gets a pod, if they do.
    pub(crate) fn pods(&self) -> Option<&Arc<PodHost>> {
        self.spec.pods()
    }

    /// The network that its containers share.
    pub fn shared_network(&self) -> Wiring {
        match self.options.confinement {
            Some(Confinement {
                allows_internet: false,
            }) => Wiring::ClosedLane,
            _ => Wiring::Lane,
        }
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

    /// By slot, what seats the same players again.
    pub fn players(&self) -> Vec<PlayerSpec> {
        self.seats.iter().map(|seat| seat.player.clone()).collect()
    }

    /// By slot, the players as the user named them.
    pub fn labels(&self) -> Vec<String> {
        self.seats.iter().map(|seat| seat.label.clone()).collect()
    }

    /// Whether a person or a command on this machine needs the game's address on loopback.
    pub fn is_used_from_here(&self) -> bool {
        self.options.is_for_people
            || self.options.extent == Extent::ReplayOnly
            || self.seats.iter().any(|seat| {
                matches!(seat.occupant, Occupant::External) && !self.options.is_joined_by_us
                    || seat
                        .launch()
                        .is_some_and(|launch| !launch.program.is_container())
            })
    }

    /// What it takes to reuse this plan's containers, if it has any and that can be done.
    pub(crate) async fn supervisor(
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
        let supervisor = SupervisorFiles::pack(
            engine,
            &self.source.installation.binary,
            &images.collect::<Vec<_>>(),
            &scratch.beside(""),
        )
        .await?;
        if supervisor.is_none() {
            control.note(format!("there is no sandlot for {} here, so every episode gets fresh containers; building a bundled game makes one", engine.platform));
        }
        Ok(supervisor.map(Arc::new))
    }

    /// What the user gave for the players' environments.
    pub fn variables(&self) -> &[Variable] {
        &self.spec.variables
    }

    /// Whether any slot holds a function of the caller's.
    pub fn has_functions(&self) -> bool {
        let mut players = self.seats.iter().map(|seat| &seat.player);
        players.any(|player| matches!(player, PlayerSpec::Function(_)))
    }

    /// Whether its programs may play many episodes in one process, if they accept that.
    pub(crate) fn can_share(&self) -> bool {
        let options = self.options;
        // Each of these needs to know which episode a line, a frame or a call belongs to.
        let follows_episodes = options.follow || options.trace || self.uses_the_relay();
        self.source.profile.has_our_referee()
            && self.seats.iter().all(|seat| seat.launch().is_some())
            && self.hosting().is_none()
            && !follows_episodes
            && !options.checks_the_replay()
    }

    /// Whether any variable is a secret.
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

    pub(crate) fn launches(&self) -> impl Iterator<Item = &Launch> {
        let game = match &self.game {
            Host::Launched(launch) => Some(launch),
            Host::Embedded(_) => None,
        };
        game.into_iter()
            .chain(self.seats.iter().filter_map(Seat::launch))
    }
}

impl Seat {
    /// Its program, if the runner starts one for it.
    pub fn launch(&self) -> Option<&Launch> {
        match &self.occupant {
            Occupant::Launched(launch) => Some(launch),
            _ => None,
        }
    }
}
