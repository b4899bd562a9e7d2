//! What a caller asks for.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sandlot_base::error::{Error, Result};
use sandlot_manifest::Manifest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::config::Config;
use super::{Caller, Entrant, Hosting, LlmSpec, PlayerSpec, Seed, Variable};
use crate::episode::Control;
use crate::runtime::cluster::PodHost;

/// Where episodes run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runtime {
    /// In containers of a local engine.
    Docker,
    /// As child processes, with no isolation.
    Process,
    /// As function calls, for a bundled game with pure policies.
    Embedded,
    /// In the pods of a Job.
    Kubernetes,
}

impl std::fmt::Display for Runtime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&sandlot_base::json::word(self))
    }
}

/// An episode as it is asked for. The default is the manifest's certification fixture.
#[derive(Clone, Default)]
pub struct EpisodeSpec {
    /// One for each slot, or one for all. With none, the manifest's own play.
    pub players: Vec<PlayerSpec>,
    /// The file of an episode request, which gives the config and the players.
    pub request: Option<PathBuf>,
    /// The command for players that are images.
    pub run: Vec<String>,
    /// The variant whose config is played.
    pub variant: Option<String>,
    /// Values that replace the config's.
    pub settings: Vec<(String, Value)>,
    /// The first episode's seed, in place of the config's.
    pub seed: Option<Seed>,
    /// How many seeds in a row must be valid.
    pub seeds_needed: u64,
    /// With `None`, the planner chooses.
    pub runtime: Option<Runtime>,
    /// For the players' environments.
    pub variables: Vec<Variable>,
    /// Every secret is masked and kept from all slots, as if it had not been given.
    pub withhold_secrets: bool,
    /// Secrets of players who are not in this episode, to be masked and kept from all slots.
    pub withheld: Vec<Variable>,
    /// `run` is also for other episodes, so this one need have no image to take it.
    pub run_is_shared: bool,
    /// With this, a [`PlayerSpec::Stored`] is one of these, and never one from the local store.
    pub entrants: Option<Arc<[Entrant]>>,
    /// Holds the functions that [`PlayerSpec::Function`] names.
    pub caller: Option<Arc<dyn Caller>>,
    /// The first seed comes from the system, whatever the config says, so that no policy knows it.
    pub draws_its_seed: bool,
    /// With it, programs can call language models.
    pub llm: Option<LlmSpec>,
    /// The field of the results that each record comes with.
    pub metric: Option<String>,
    /// Set for an episode on a hub.
    pub hosting: Option<Hosting>,
    /// How it is played.
    pub options: Options,
}

impl EpisodeSpec {
    /// The player that the manifest seats in each slot of this spec's config.
    pub fn bundled_players(&self, manifest: &Manifest) -> Result<Vec<PlayerSpec>> {
        let config = Config::choose(manifest, self, None, &Control::quiet(&Default::default()))?;
        let players: Vec<_> = (0..config.slots)
            .filter_map(|slot| manifest.fixture_player(slot))
            .map(|player| PlayerSpec::named(&player.id))
            .collect();
        if players.is_empty() {
            return Err(Error::input("this config has no slot to seat a player in"));
        }
        Ok(players)
    }

    pub(super) fn pods(&self) -> Option<&Arc<PodHost>> {
        let pods = self.hosting.as_ref()?.pods.as_ref();
        pods.filter(|_| self.runtime == Some(Runtime::Kubernetes))
    }

    pub(super) fn caller(&self) -> Result<&Arc<dyn Caller>> {
        let caller = self.caller.as_ref();
        caller.ok_or_else(|| Error::usage("a function can play only for the program that holds it"))
    }

    /// The error for an episode request that comes with something that it already gives.
    pub fn request_conflict(request: &Path) -> Error {
        let request = request.display();
        Error::usage(format!(
            "the episode request {request} already gives the config and the players"
        ))
        .hint("leave out other players, --variant and --run")
    }
}

/// How each episode is played.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Options {
    /// The limit for each wait: the game's start, and the game.
    pub timeout: Duration,
    /// How long players get to exit after the game.
    pub player_exit_timeout: Duration,
    /// The game must write a replay, and be able to serve it.
    pub verify_replay: bool,
    /// Each record comes with its replay.
    pub hands_over_replays: bool,
    /// Each record comes with its luck, if the game has a value function.
    pub measures_luck: bool,
    /// The referee saves each slot's frames.
    pub trace: bool,
    /// Each line that a program prints becomes an event.
    pub follow: bool,
    /// How long a bundled referee pauses after each reveal.
    pub pace: Duration,
    /// How far the episode goes.
    pub extent: Extent,
    /// People watch it or play in it, so it is reached on loopback, and not probed.
    pub is_for_people: bool,
    /// Its `external` slots are joined from this process, which needs no address on loopback.
    pub is_joined_by_us: bool,
    /// One reused container may serve any of our own policies that need no network.
    pub mixes_our_policies: bool,
    /// It goes as it would on a host: in fresh containers on a network, to the game's own exit,
    /// and with its replay checked.
    pub as_on_a_host: bool,
    /// The game must be seen to answer every probe, and `/global` must answer a ping.
    pub requires_probes: bool,
    /// All that `/global` sends is recorded.
    pub records_spectator_feed: bool,
    /// After the probes, tokens are tried that the game must refuse.
    pub tries_wrong_tokens: bool,
    /// A game on the SDK first searches its rules for a fault, for this long at most.
    pub examines_the_rules: Option<Duration>,
    /// A player that fails or lingers fails the episode.
    pub judges_players: bool,
    /// Set for episodes with strangers' code in them.
    pub confinement: Option<Confinement>,
}

/// How far an episode goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extent {
    /// To its results.
    Whole,
    /// It ends after the probes, and no player is started.
    ProbesOnly,
    /// The game only serves a replay, and has no slots.
    ReplayOnly,
}

/// Limits for strangers' code, beyond having no privileges.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Confinement {
    /// Whether its network has a way out.
    pub allows_internet: bool,
}

impl Options {
    pub(crate) fn checks_the_replay(&self) -> bool {
        self.verify_replay || self.as_on_a_host
    }

    pub(crate) fn starts_players(&self) -> bool {
        self.extent != Extent::ProbesOnly
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(3600),
            player_exit_timeout: Duration::from_secs(30),
            verify_replay: false,
            hands_over_replays: false,
            measures_luck: false,
            trace: false,
            follow: false,
            pace: Duration::ZERO,
            extent: Extent::Whole,
            is_for_people: false,
            is_joined_by_us: false,
            mixes_our_policies: false,
            as_on_a_host: false,
            requires_probes: false,
            records_spectator_feed: false,
            tries_wrong_tokens: false,
            examines_the_rules: None,
            judges_players: true,
            confinement: None,
        }
    }
}
