//! Starts the game, with the files and the variables that the contract promises it.

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_core::referee::report::{
    ASKS_VARIABLE, PACE_VARIABLE, SOCKET_VARIABLE, TRACE_VARIABLE,
};
use sandlot_core::referee::shared;
use sandlot_io::files::uri_of_path;
use sandlot_io::{files, random};
use sandlot_sdk::program::messages::CHECK_VARIABLE;
use serde_json::json;

use super::{EpisodePrograms, GAME_FOLDER, GAME_PORT, command_line, merged, no_proxy};
use crate::episode::files::{create_shared, names, write_shared};
use crate::episode::play::luck;
use crate::episode::play::network::SOCKET_FILE;
use crate::episode::{ErrorType, Failure};
use crate::plan::Occupant;
use crate::runtime::{
    Folder, LaunchError, Log, Port, ProgramRun, ReservedPort, Running, Trust, limit_folder,
};

impl EpisodePrograms<'_> {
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
        if let Some(relay) = self.endpoints.get(&None) {
            env.extend(no_proxy(self.launch, &relay.host));
            env.extend(self.relay_variables(None));
        }
        if let Some(transfers) = self
            .transfers
            .as_ref()
            .filter(|it| !it.game_variables.is_empty())
        {
            env.extend(no_proxy(self.launch, &transfers.host));
            env.extend(transfers.game_variables.clone());
        }
        if self.plan.source.profile.has_our_referee() && self.plan.uses_the_relay() {
            env.push((ASKS_VARIABLE.to_owned(), "1".to_owned()));
        }
        env.extend(luck::variable(self.plan));
        let token = self.sharing_token.clone();
        env.extend(token.map(|token| (shared::TOKEN_VARIABLE.to_owned(), token)));
        let search = self.plan.options.examines_the_rules;
        env.extend(search.map(|time| (CHECK_VARIABLE.to_owned(), time.as_secs_f64().to_string())));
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
        let shared = job.folder.host.clone();
        let running = self.lane.launch(job).await?;
        if self.launch.trust == Trust::StrangersGame {
            limit_folder(
                &running,
                shared,
                self.scratch.kept().join(names::GAME_STDERR),
            );
        }
        Ok(running)
    }

    pub(super) fn stage_player_files(&self) -> Result<()> {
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
}
