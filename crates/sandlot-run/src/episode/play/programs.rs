//! One episode's programs: what each is given, and what is taken from them at the end.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::mask::Mask;
use sandlot_base::{json, text};
use sandlot_core::Slot;
use sandlot_core::referee::report::{PACE_VARIABLE, SOCKET_VARIABLE, TRACE_VARIABLE};
use sandlot_io::files::uri_of_path;
use sandlot_io::{files, random};
use sandlot_sdk::player::START_FILE_VARIABLE;
use serde_json::json;

use super::forwarder::Forwarder;
use super::network::SOCKET_FILE;
use super::output::OutputReader;
use super::places::{Place, Places};
use super::{probes, status};
use crate::episode::files::{Scratch, create_shared, names, write_shared};
use crate::episode::{ErrorType, Failure};
use crate::plan::{Launch, Occupant, Plan, Seed};
use crate::runtime::{
    Folder, Lane, LaunchError, Log, Port, Program, ProgramRun, ReservedPort, Running, Wiring,
    measure,
};

/// The port of a game in a container.
pub const GAME_PORT: u16 = 8080;
/// Where a game in a container finds its files.
pub const GAME_FOLDER: &str = "/coworld";
/// Where a player in a container may leave files.
pub const PLAYER_FOLDER: &str = "/coworld-artifact";
const START_FILE: &str = "start";
/// A player on this machine takes about six open files of ours, and this leaves as many to spare.
const FILES_PER_SLOT: u64 = 12;
const USUAL_MOST_JOBS: u64 = 8;

pub struct EpisodePrograms<'a> {
    pub plan: &'a Plan,
    /// The game's.
    pub launch: &'a Launch,
    lane: &'a Lane,
    pub scratch: &'a Scratch,
    pub output_reader: Arc<OutputReader>,
    id: String,
    pub tokens: Vec<String>,
    pub mask: Mask,
    places: Places,
    /// For a game that is a child process.
    pub port: Option<ReservedPort>,
    pub game: Option<Running>,
    pub players: Vec<Option<Running>>,
    forwarders: HashMap<Slot, Forwarder>,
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
            places,
            port: (!launch.program.is_container())
                .then(ReservedPort::pick)
                .transpose()?,
            game: None,
            forwarders: HashMap::new(),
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

    fn game_folder(&self) -> Folder {
        Folder {
            host: self.workspace().to_owned(),
            inside: GAME_FOLDER,
            read_only: false,
        }
    }

    fn game_uri(&self, name: &str) -> String {
        uri_of_path(&self.launch.program.sees(&self.game_folder()).join(name))
    }

    fn stage_player_files(&self) -> Result<()> {
        let declared = self
            .plan
            .source
            .manifest
            .game
            .runnable
            .env
            .get("COGAME_PLAYER_SEATS_SCHEMA");
        let schema = declared.map_or("coworld-player-seats/1", String::as_str);
        let mut seats = Vec::new();
        for (slot, seat) in self.plan.seats.iter().enumerate() {
            let Occupant::File(file) = &seat.occupant else {
                continue;
            };
            create_shared(&self.workspace().join("players"))?;
            create_shared(&self.workspace().join(format!("players/{slot}")))?;
            write_shared(
                &self.workspace().join(names::player_file(slot)),
                &file.bytes,
            )?;
            let mut seat = json!({
                "slot": slot,
                "file_uri": self.game_uri(&names::player_file(slot)),
                "content_hash": format!("sha256:{}", file.sha256),
                "size_bytes": file.bytes.len(),
                "log_uri": self.game_uri(&names::player_log(slot)),
                "artifact_uri": self.game_uri(&names::player_artifact(slot)),
            });
            if schema.ends_with("/2") {
                seat["annotations_uri"] = self.game_uri(&names::player_annotations(slot)).into();
            }
            seats.push(seat);
        }
        let seats = json!({"schema": schema, "player_status_uri": self.game_uri(names::PLAYER_STATUS), "seats": seats});
        write_shared(
            &self.workspace().join(names::PLAYER_SEATS),
            json::pretty(&seats).as_bytes(),
        )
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

    pub async fn launch_game(&self) -> Result<Running, Failure> {
        let mut env = Vec::new();
        let hosted = self.plan.source.manifest.is_game_hosted();
        let uris = [
            ("COGAME_CONFIG_URI", names::CONFIG),
            ("COGAME_RESULTS_URI", names::RESULTS),
            ("COGAME_SAVE_REPLAY_URI", names::REPLAY),
            ("COGAME_SAVE_TRAJECTORY_URI", names::TRAJECTORY),
            ("COGAME_PLAYER_FAILURE_URI", names::PLAYER_FAILURE),
        ];
        for (variable, file) in uris
            .into_iter()
            .chain(hosted.then_some(("COGAME_PLAYER_SEATS_URI", names::PLAYER_SEATS)))
        {
            env.push((variable.to_owned(), self.game_uri(file)));
        }
        env.extend(
            self.plan
                .options
                .trace
                .then(|| (TRACE_VARIABLE.to_owned(), "1".to_owned())),
        );
        let pace = Some(self.plan.options.pace).filter(|pace| !pace.is_zero());
        env.extend(pace.map(|pace| (PACE_VARIABLE.to_owned(), pace.as_secs_f64().to_string())));
        let socket = self
            .launch
            .program
            .sees(&self.game_folder())
            .join(SOCKET_FILE);
        env.extend(
            self.places
                .networks
                .has_socket()
                .then(|| (SOCKET_VARIABLE.to_owned(), socket.display().to_string())),
        );
        let (mut ports, mut published) = (Vec::new(), json::Object::new());
        for port in &self.launch.extra_ports {
            let host = match port.loopback {
                _ if !self.launch.program.is_container() => port.inside,
                Some(fixed @ 1..) => fixed,
                _ => ReservedPort::pick().map_err(Failure::of_host)?.number,
            };
            ports.push(Port {
                loopback: Some(host),
                ..*port
            });
            env.push((
                format!("COWORLD_LOCAL_PORT_{}", port.inside),
                format!("127.0.0.1:{host}"),
            ));
            published.insert(
                port.inside.to_string(),
                json!({"host": "127.0.0.1", "port": host}),
            );
        }
        env.extend((!ports.is_empty()).then(|| {
            (
                "COWORLD_LOCAL_PORTS_JSON".to_owned(),
                json::compact(&published),
            )
        }));
        let launched = self
            .launch_game_as(self.game_name(), env, self.game_folder(), ports)
            .await;
        launched.map_err(|error| match error {
            LaunchError::Program(why) => {
                Failure::of_game(ErrorType::GameUnhealthy, "the game could not be started")
                    .causes([why])
                    .causes([command_line(self.launch)])
            }
            LaunchError::Host(error) => Failure::of_host(error),
        })
    }

    /// The game in replay mode, with a copy of the episode's replay.
    pub async fn launch_replay_server(&self) -> Result<Running, LaunchError> {
        // A pod has only the one container for it.
        let (name, folder) = if self.lane.is_a_pod() {
            (self.game_name(), self.game_folder())
        } else {
            let (host, inside) = (self.scratch.shared("replay")?, "/coworld-replay");
            (
                format!("sandlot-replay-{}", self.id),
                Folder {
                    host,
                    inside,
                    read_only: true,
                },
            )
        };
        let replay = files::read(&self.scratch.kept().join(names::REPLAY), 1 << 30)?;
        write_shared(&folder.host.join(names::REPLAY), &replay)?;
        let uri = uri_of_path(&self.launch.program.sees(&folder).join(names::REPLAY));
        let env = vec![("COGAME_LOAD_REPLAY_URI".to_owned(), uri)];
        self.launch_game_as(name, env, folder, Vec::new()).await
    }

    async fn launch_game_as(
        &self,
        name: String,
        mode: Vec<(String, String)>,
        folder: Folder,
        mut ports: Vec<Port>,
    ) -> Result<Running, LaunchError> {
        let game = &self.plan.source.manifest.game;
        let inside = self.port.as_ref().map_or(GAME_PORT, |port| port.number);
        let host = if self.port.is_some() || self.lane.is_a_pod() {
            "127.0.0.1"
        } else {
            "0.0.0.0"
        };
        // A person or a command on this machine is given an address on loopback.
        ports.insert(
            0,
            Port {
                inside,
                loopback: self.plan.is_used_from_here().then_some(0),
            },
        );
        let digest = game
            .runnable
            .image
            .split_once('@')
            .map(|(_, digest)| ("COWORLD_GAME_IMAGE_DIGEST", digest.to_owned()));
        let contract = [
            ("COGAME_HOST", host.to_owned()),
            ("COGAME_PORT", inside.to_string()),
            ("COWORLD_EPISODE_ID", random::uuid()?),
            ("COWORLD_GAME_NAME", game.name.clone()),
            ("COWORLD_GAME_VERSION", game.version.clone()),
            (
                "COWORLD_SOURCE_REVISION",
                game.runnable.source_revision().to_owned(),
            ),
        ];
        let contract = contract
            .into_iter()
            .chain(digest)
            .map(|(name, value)| (name.to_owned(), value));
        let log = |name| Log::append_to(&self.scratch.kept().join(name));
        let job = ProgramRun {
            name: name.clone(),
            program: &self.launch.program,
            env: merged(self.launch.env.iter().cloned().chain(contract).chain(mode)),
            folder,
            wiring: self.places.networks.game,
            trust: self.launch.trust,
            reusable: self
                .places
                .game
                .reusable
                .as_ref()
                .filter(|reusable| reusable.name == name),
            ports,
            stdout: log(names::GAME_STDOUT)?
                .writer(&self.mask, Some(self.output_reader.game_reader(true))),
            stderr: log(names::GAME_STDERR)?
                .writer(&self.mask, Some(self.output_reader.game_reader(false))),
        };
        self.lane.launch(job).await
    }

    pub async fn launch_player(&self, slot: Slot, launch: &Launch) -> Result<Running, Failure> {
        self.try_player(slot, launch)
            .await
            .map_err(|error| match error {
                LaunchError::Program(why) => self
                    .player_failure(slot, "could not be started")
                    .causes([why]),
                LaunchError::Host(error) => Failure::of_host(error),
            })
    }

    async fn try_player(&self, slot: Slot, launch: &Launch) -> Result<Running, LaunchError> {
        let (program, place) = (&launch.program, self.place(slot)?);
        let address = self
            .forwarders
            .get(&slot)
            .map(|forwarder| forwarder.address)
            .or(self.address());
        let (host, port) = match address.filter(|_| !program.is_container()) {
            Some(address) => (address.ip().to_string(), address.port()),
            None if self.lane.is_a_pod() => ("127.0.0.1".to_owned(), GAME_PORT),
            None => (self.game_name(), GAME_PORT),
        };
        let folder = Folder {
            host: place.folder.clone(),
            inside: PLAYER_FOLDER,
            read_only: false,
        };
        let url = format!("ws://{host}:{port}/{}", self.join_query(slot));
        let no_proxy = no_proxy(launch, &host);
        let contract = [
            ("COWORLD_PLAYER_WS_URL", url.clone()),
            ("COGAMES_ENGINE_WS_URL", url),
            (
                "COWORLD_PLAYER_ARTIFACT_UPLOAD_URL",
                uri_of_path(&program.sees(&folder).join(names::player_artifact(slot))),
            ),
            ("no_proxy", no_proxy.clone()),
            ("NO_PROXY", no_proxy),
        ];
        let gate = launch.startup.as_ref().map(|_| {
            (
                "COWORLD_PLAYER_START_URL",
                format!("http://{host}:{port}/healthz"),
            )
        });
        let start_file = program.sees(&folder).join(START_FILE).display().to_string();
        let start_file = launch
            .waits_for_game
            .then_some((START_FILE_VARIABLE, start_file));
        let contract = contract
            .into_iter()
            .chain(gate)
            .chain(start_file)
            .map(|(name, value)| (name.to_owned(), value));
        let log = Log::append_to(&self.scratch.kept().join(names::player_log(slot)))?;
        let reader = Some(self.output_reader.player_reader(slot, launch.is_bundled));
        let writer = move || log.writer(&self.mask, reader.clone());
        let job = ProgramRun {
            name: place.name.clone(),
            program,
            env: merged(launch.env.iter().cloned().chain(contract)),
            folder,
            wiring: self.places.networks.players[slot],
            trust: launch.trust,
            reusable: place.reusable.as_ref(),
            ports: launch
                .startup
                .iter()
                .map(|startup| Port {
                    inside: startup.port,
                    loopback: None,
                })
                .collect(),
            stdout: writer(),
            stderr: writer(),
        };
        drop(writer);
        self.lane.launch(job).await
    }

    fn place(&self, slot: Slot) -> Result<&Place> {
        self.places.players[slot]
            .as_ref()
            .ok_or_else(|| Error::input(format!("slot {slot} has no program")))
    }

    /// Has the players that will run on this machine reach someone else's game through us.
    pub async fn forward_players(&mut self, game: SocketAddr) -> Result<()> {
        // It is better not to know who connected than to keep a player from connecting.
        let needed = FILES_PER_SLOT * self.players.len() as u64;
        let has_room = files::allow_open_files(needed * USUAL_MOST_JOBS) >= needed;
        if !has_room || self.plan.source.profile.reports_connections {
            return Ok(());
        }
        for (slot, seat) in self.plan.seats.iter().enumerate() {
            let runs_here = seat
                .launch()
                .is_some_and(|launch| !launch.program.is_container());
            if runs_here && self.players[slot].is_none() {
                let opened = Forwarder::open(
                    game,
                    slot,
                    &self.join_query(slot),
                    self.output_reader.clone(),
                )
                .await;
                let failed = |error| {
                    Error::machine("cannot open a port")
                        .cause(error)
                        .hint("lower --jobs")
                };
                self.forwarders.insert(slot, opened.map_err(failed)?);
            }
        }
        Ok(())
    }

    /// Tells the players that were started beside the game that it is up.
    pub fn release_players(&self) -> Result<()> {
        let waits = |&slot: &Slot| {
            self.plan.seats[slot]
                .launch()
                .is_some_and(|launch| launch.waits_for_game)
        };
        (0..self.players.len()).filter(waits).try_for_each(|slot| {
            let path = self.place(slot)?.folder.join(START_FILE);
            if self.places.networks.players[slot] == Wiring::None {
                return std::fs::hard_link(self.workspace().join(SOCKET_FILE), &path)
                    .at("write", &path);
            }
            // Never through a link that the player has put there.
            std::fs::File::create_new(&path)
                .map(drop)
                .or_else(|error| {
                    if path.symlink_metadata().is_ok() {
                        Ok(())
                    } else {
                        Err(error)
                    }
                })
                .at("write", &path)
        })
    }

    /// A `player_error` that says what was run, if the user did not type that.
    pub fn player_failure(&self, slot: Slot, what: impl std::fmt::Display) -> Failure {
        let failure = Failure::of_player(
            ErrorType::PlayerError,
            slot,
            format!("{} {what}", self.plan.describe(slot)),
        );
        match self.plan.seats[slot]
            .launch()
            .filter(|launch| launch.program.is_container())
        {
            Some(launch) => failure
                .causes([command_line(launch)])
                .causes(self.own_command(slot, launch)),
            None => failure,
        }
    }

    /// How to run the user's image with its own command, where the manifest's took its place.
    fn own_command(&self, slot: Slot, launch: &Launch) -> Option<String> {
        let Program::Container { image, .. } = &launch.program else {
            return None;
        };
        // The command of an image that the game shares starts the game.
        let is_the_games = matches!(&self.launch.program, Program::Container { image: game, .. } if game.id == image.id);
        let is_the_users = !image.is_ours && !is_the_games && !self.plan.is_the_manifests(slot);
        let has_another = !image.command.is_empty() && image.command != launch.program.command();
        let flags = text::shell_line(image.command.iter().flat_map(|word| ["--run", word]));
        (is_the_users && has_another)
            .then(|| format!("for the image's own command, give a player image with: {flags}"))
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

/// The player's own list of hosts that need no proxy, with the game added.
fn no_proxy(launch: &Launch, game: &str) -> String {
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
    match given.or(inherited).unwrap_or_default() {
        "" => game.to_owned(),
        "*" => "*".to_owned(),
        list => format!("{list},{game}"),
    }
}

fn command_line(launch: &Launch) -> String {
    let command = text::shell_line(launch.program.command());
    format!("its command is `{command}`, from {}", launch.command_origin)
}
