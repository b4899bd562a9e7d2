//! Starts the players, and tells each how to reach the game.

use std::net::SocketAddr;

use futures_util::future::join_all;
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::text;
use sandlot_core::Slot;
use sandlot_core::referee::shared::OFFER_VARIABLE;
use sandlot_io::files::{self, uri_of_path};
use sandlot_sdk::player::START_FILE_VARIABLE;

use super::{EpisodePrograms, GAME_PORT, PLAYER_FOLDER, command_line, merged, no_proxy};
use crate::episode::files::names;
use crate::episode::play::forwarder::Forwarder;
use crate::episode::play::network::SOCKET_FILE;
use crate::episode::{ErrorType, Failure};
use crate::plan::Launch;
use crate::runtime::{Folder, LaunchError, Log, Port, Program, ProgramRun, Running, Wiring};

const START_FILE: &str = "start";
/// A player on this machine takes about six open files of ours, and this leaves as many to spare.
const FILES_PER_SLOT: u64 = 12;
const USUAL_MOST_JOBS: u64 = 8;

impl EpisodePrograms<'_> {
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
        self.lane.launch(self.player_run(slot, launch)?).await
    }

    /// Starts the containers of the chosen players ahead of them, where they are to run under a
    /// supervisor. If one fails, so will its player's start, which says why.
    pub async fn prepare_players(&self, chosen: impl Fn(&Launch) -> bool) {
        let prepare = async |slot: Slot| {
            let launch = self.plan.seats[slot].launch().filter(|it| chosen(it))?;
            self.place(slot).ok()?.reusable.as_ref()?;
            let job = self.player_run(slot, launch).ok()?;
            self.lane.prepare(&job).await.ok()
        };
        let unstarted = (0..self.players.len()).filter(|&slot| self.players[slot].is_none());
        join_all(unstarted.map(prepare)).await;
    }

    fn player_run<'r>(&'r self, slot: Slot, launch: &'r Launch) -> Result<ProgramRun<'r>> {
        let (program, place) = (&launch.program, self.place(slot)?);
        let address = self
            .forwarders
            .get(&slot)
            .map(|forwarder| forwarder.address)
            .or(self.address());
        // Only an engine's network leads a container's name to its address.
        let knows_names = program.is_container() && self.plan.pods().is_none();
        let (host, port) = match address.filter(|_| !knows_names) {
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
        let transfers = self.transfers.as_ref();
        let artifact_address = transfers.and_then(|it| it.artifact_addresses.get(&slot).cloned());
        let relay_host = self.endpoints.get(&Some(slot)).map(|relay| &relay.host);
        let no_proxy = match relay_host
            .or(transfers.map(|it| &it.host))
            .filter(|ours| **ours != host)
        {
            Some(ours) => no_proxy(launch, &format!("{host},{ours}")),
            None => no_proxy(launch, &host),
        };
        let contract = [
            ("COWORLD_PLAYER_WS_URL", url.clone()),
            ("COGAMES_ENGINE_WS_URL", url),
            (
                "COWORLD_PLAYER_ARTIFACT_UPLOAD_URL",
                artifact_address.unwrap_or_else(|| {
                    uri_of_path(&program.sees(&folder).join(names::player_artifact(slot)))
                }),
            ),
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
        let offer = self
            .plan
            .can_share()
            .then(|| (OFFER_VARIABLE, "1".to_owned()));
        let contract = contract
            .into_iter()
            .chain(gate)
            .chain(start_file)
            .chain(offer)
            .map(|(name, value)| (name.to_owned(), value))
            .chain(no_proxy)
            .chain(self.relay_variables(Some(slot)));
        let log = Log::append_to(&self.scratch.kept().join(names::player_log(slot)))?;
        let reader = Some(self.output_reader.player_reader(slot, launch.is_bundled));
        let writer = move || log.writer(&self.mask, reader.clone());
        Ok(ProgramRun {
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
        })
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
}
