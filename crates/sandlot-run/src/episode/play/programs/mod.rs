//! One episode's programs: where each lives, and what is taken from them at the end.

mod game;
mod players;
mod relay;
mod transfers;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use sandlot_base::error::{Error, Result};
use sandlot_base::mask::Mask;
use sandlot_base::text;
use sandlot_core::Slot;
use sandlot_io::{files, random};

use super::forwarder::Forwarder;
use super::output::OutputReader;
use super::places::{Place, Places};
use super::{probes, status};
use crate::episode::files::{Scratch, create_shared, names, write_shared};
use crate::plan::{Launch, Plan, Seed};
use crate::runtime::{Lane, Program, ReservedPort, Running, measure};

/// The port of a game in a container.
pub const GAME_PORT: u16 = 8080;
/// Where a game in a container finds its files.
pub const GAME_FOLDER: &str = "/coworld";
/// Where a player in a container may leave files.
pub const PLAYER_FOLDER: &str = "/coworld-artifact";

pub struct EpisodePrograms<'a> {
    pub plan: &'a Plan,
    /// The game's.
    pub launch: &'a Launch,
    lane: &'a Lane,
    pub scratch: &'a Scratch,
    pub output_reader: Arc<OutputReader>,
    id: String,
    pub tokens: Vec<String>,
    /// With it, the game plays the episodes that the holder of this token sends.
    pub sharing_token: Option<String>,
    pub mask: Mask,
    places: Places,
    /// For a game that is a child process.
    pub port: Option<ReservedPort>,
    pub game: Option<Running>,
    pub players: Vec<Option<Running>>,
    forwarders: HashMap<Slot, Forwarder>,
    relay_server: Option<sandlot_relay::Server>,
    endpoints: HashMap<sandlot_relay::Caller, relay::Endpoint>,
    transfers: Option<transfers::Transfers>,
    /// The free disk space when the programs had ended, before anything of theirs was removed.
    free_at_the_end: Option<u64>,
    /// The game wrote a file whose name is the runner's.
    pub took_our_status_file: bool,
}

impl<'a> EpisodePrograms<'a> {
    /// Writes what the game will read. Nothing is started.
    pub fn set(
        plan: &'a Plan,
        launch: &'a Launch,
        seed: Option<Seed>,
        lane: &'a Lane,
        scratch: &'a Scratch,
        output_reader: Arc<OutputReader>,
    ) -> Result<Self> {
        let (tokens, config) = super::config_file(plan, seed)?;
        let id = random::id()?;
        let places = Places::choose(plan, launch, &id, lane, scratch)?;
        let workspace = places.game.folder.clone();
        create_shared(&workspace.join(names::LOGS))?;
        files::create_dir(&scratch.kept().join(names::LOGS))?;
        write_shared(&workspace.join(names::CONFIG), config.as_bytes())?;
        scratch.keep_private(names::CONFIG, &config)?;
        let programs = Self {
            plan,
            launch,
            lane,
            scratch,
            output_reader,
            id,
            mask: plan.mask.and(tokens.iter().map(String::as_str)),
            players: tokens.iter().map(|_| None).collect(),
            tokens,
            sharing_token: None,
            places,
            port: (!launch.program.is_container())
                .then(ReservedPort::pick)
                .transpose()?,
            game: None,
            forwarders: HashMap::new(),
            relay_server: None,
            endpoints: HashMap::new(),
            transfers: None,
            free_at_the_end: None,
            took_our_status_file: false,
        };
        if plan.source.manifest.is_game_hosted() {
            programs.stage_player_files()?;
        }
        Ok(programs)
    }

    /// The game's shared folder.
    pub fn workspace(&self) -> &Path {
        &self.places.game.folder
    }

    /// Where we reach the game, once that is known.
    pub fn address(&self) -> Option<SocketAddr> {
        let started = self
            .game
            .as_ref()
            .and_then(|game| game.addresses.first().copied());
        started.or(self.port.as_ref().map(ReservedPort::address))
    }

    /// The game's host name for other containers.
    fn game_name(&self) -> String {
        self.places.game.name.clone()
    }

    pub fn join_query(&self, slot: Slot) -> String {
        probes::player_query(slot, &self.tokens[slot])
    }

    fn place(&self, slot: Slot) -> Result<&Place> {
        self.places.players[slot]
            .as_ref()
            .ok_or_else(|| Error::input(format!("slot {slot} has no program")))
    }

    /// Whether any program runs in a reused container that could be replaced with a fresh one.
    pub fn is_reusing(&self) -> bool {
        !self.lane.is_a_pod() && self.places.reused().next().is_some()
    }

    /// Whether the game died early, and someone else listens where it was to.
    pub fn port_was_taken(&self) -> bool {
        let (Some(port), Some(game)) = (&self.port, &self.game) else {
            return false;
        };
        game.exit().is_some_and(|exit| !exit.ending.is_success()) && port.is_taken()
    }

    pub fn least_free_bytes(&self) -> Option<u64> {
        measure::free_bytes(&self.scratch.kept())
            .into_iter()
            .chain(self.free_at_the_end)
            .min()
    }

    /// Stops everything, and moves what the programs wrote to where only we can reach it.
    pub async fn stop_and_collect(&mut self) -> Result<()> {
        let hosted = self.plan.source.manifest.is_game_hosted();
        let statuses = (!hosted).then(|| status::files(self.plan, &self.players));
        let running = self
            .players
            .iter_mut()
            .chain([&mut self.game])
            .filter_map(Option::take);
        join_all(running.map(Running::stop)).await;
        self.relay_server = None;
        self.transfers = None;
        self.endpoints.clear();
        self.free_at_the_end = measure::free_bytes(self.workspace());
        self.took_our_status_file = !hosted && self.workspace().join(names::PLAYER_STATUS).exists();
        for (name, content) in statuses.into_iter().flatten() {
            self.scratch.keep_private(name, &self.mask.text(&content))?;
        }
        for slot in (0..self.players.len()).filter(|&slot| self.plan.seats[slot].launch().is_some())
        {
            self.scratch.adopt(
                &self.place(slot)?.folder,
                names::player_artifact(slot).as_ref(),
            )?;
        }
        self.scratch.adopt_all(self.workspace())?;
        self.sweep().await;
        Ok(())
    }

    /// Leaves nothing in the folders of reused containers, or else retires those.
    pub async fn sweep(&self) {
        if !self.places.clear() {
            self.lane.retire().await;
        }
    }
}

/// The last value of each name wins.
fn merged(pairs: impl Iterator<Item = (String, String)>) -> Vec<(String, String)> {
    pairs
        .collect::<std::collections::BTreeMap<_, _>>()
        .into_iter()
        .collect()
}

fn command_line(launch: &Launch) -> String {
    let command = text::shell_line(launch.program.command());
    format!("its command is `{command}`, from {}", launch.command_origin)
}

/// The variables with the program's own list of hosts that need no proxy, and with `hosts` added.
fn no_proxy(launch: &Launch, hosts: &str) -> [(String, String); 2] {
    let is_list = |name: &str| name.eq_ignore_ascii_case("no_proxy");
    let given = launch
        .env
        .iter()
        .rfind(|(name, _)| is_list(name))
        .map(|(_, list)| &**list);
    let inherited = match &launch.program {
        Program::Container { image, .. } => image
            .env
            .iter()
            .filter_map(|pair| pair.split_once('='))
            .find(|(name, _)| is_list(name))
            .map(|(_, list)| list),
        Program::Host { inherited, .. } => inherited
            .iter()
            .find(|(name, _)| name.to_str().is_some_and(is_list))
            .and_then(|(_, list)| list.to_str()),
    };
    let list = match given.or(inherited).unwrap_or_default() {
        "" => hosts.to_owned(),
        "*" => "*".to_owned(),
        list => format!("{list},{hosts}"),
    };
    ["no_proxy", "NO_PROXY"].map(|name| (name.to_owned(), list.clone()))
}
