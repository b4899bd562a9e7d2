//! A commissioner must answer one request to schedule rounds.

use futures_util::SinkExt;
use sandlot_base::mask::Mask;
use sandlot_base::{json, text};
use sandlot_io::{files, random};
use sandlot_manifest::Role;
use sandlot_run::episode::play::{GAME_PORT, probes};
use sandlot_run::episode::{Scratch, tail};
use sandlot_run::plan::Launch;
use sandlot_run::runtime::{
    Folder, Lane, LaunchError, Log, Port, ProgramRun, ReservedPort, Running,
};
use serde_json::{Value, json};
use tungstenite::Message;

use crate::Certifier;
use crate::step::Finding;
use crate::trials::NotRun;

impl Certifier<'_> {
    pub(super) async fn probe_commissioner(&self, role: &Role) -> Result<Option<Finding>, NotRun> {
        let launch = self
            .trials
            .plan
            .supporting(&role.runnable, self.trials.engine_cache, &self.essentials)
            .await?;
        let logs = self
            .trials
            .evidence
            .kept()
            .join("commissioners")
            .join(files::safe_name(&role.id));
        files::create_dir(&logs)?;
        let logs =
            ["stdout", "stderr"].map(|stream| logs.join(format!("commissioner.{stream}.log")));
        let answered = self
            .trials
            .executor
            .in_a_lane(&self.essentials, async |lane| {
                self.run_commissioner(lane, &launch, &logs).await
            })
            .await
            .ok_or(NotRun::CutOff)??;
        Ok(answered.err().map(|why| {
            let evidence = tail(&logs[1])
                .iter()
                .map(|line| format!("  | {line}").into())
                .collect();
            Finding {
                evidence,
                ..Finding::new(format!("the commissioner {} {why}", role.id))
            }
        }))
    }

    async fn run_commissioner(
        &self,
        lane: &Lane,
        launch: &Launch,
        logs: &[std::path::PathBuf; 2],
    ) -> Result<Result<(), String>, NotRun> {
        let (scratch, reserved) = (Scratch::create(self.trials.output)?, ReservedPort::pick()?);
        let (host, port) = if launch.program.is_container() {
            ("0.0.0.0", GAME_PORT)
        } else {
            ("127.0.0.1", reserved.number)
        };
        let contract = [
            ("COGAME_HOST".to_owned(), host.to_owned()),
            ("COGAME_PORT".to_owned(), port.to_string()),
        ];
        let job = ProgramRun {
            name: format!("sandlot-commissioner-{}", random::id()?),
            program: &launch.program,
            env: launch.env.iter().cloned().chain(contract).collect(),
            folder: Folder {
                host: scratch.shared("empty")?,
                inside: "/coworld",
                read_only: true,
            },
            wiring: self.trials.plan.shared_network(),
            reusable: None,
            trust: launch.trust,
            ports: vec![Port {
                inside: port,
                loopback: None,
            }],
            stdout: Log::append_to(&logs[0])?.writer(&Mask::default(), None),
            stderr: Log::append_to(&logs[1])?.writer(&Mask::default(), None),
        };
        let running = match lane.launch(job).await {
            Ok(running) => running,
            Err(LaunchError::Program(why)) => {
                return Ok(Err(format!("could not be started: {why}")));
            }
            Err(LaunchError::Host(error)) => return Err(error.into()),
        };
        let limit = self.trials.spec.options.timeout;
        let answered = tokio::select! {
            biased;
            answered = ask(&running) => Ok(answered),
            ending = running.ended() => Ok(Err(ending.to_string())),
            () = tokio::time::sleep(limit) => Ok(Err(format!("did not answer within {}; --timeout-seconds raises the limit", text::duration(limit)))),
            () = self.essentials.stop.cancelled() => Err(NotRun::CutOff),
        };
        running.stop().await;
        answered
    }
}

async fn ask(commissioner: &Running) -> Result<(), String> {
    let Some(&address) = commissioner.addresses.first() else {
        return std::future::pending().await;
    };
    probes::poll(|| probes::is_healthy(address, "/healthz")).await;
    let mut socket = probes::open(address, "round")
        .await
        .map_err(|flaw| format!("is not reachable: {}", flaw.into_message()))?;
    let _ = socket.send(Message::text(request().to_string())).await;
    let reply = probes::next_data(&mut socket)
        .await
        .ok_or("closed /round without an answer")?;
    let reply: Value = serde_json::from_slice(&reply.into_data())
        .map_err(|error| format!("answered with what is not JSON: {error}"))?;
    let is_round =
        |round: &Value| round["division_id"].is_string() && round["round_config"].is_object();
    let rounds_fit = reply.get("rounds").is_none_or(|rounds| {
        rounds
            .as_array()
            .is_some_and(|rounds| rounds.iter().all(is_round))
    });
    if reply["type"] == "schedule_rounds_response" && rounds_fit {
        return Ok(());
    }
    Err(format!(
        "must answer with a schedule_rounds_response, each round with a division_id and a round_config, not {}",
        json::brief(&reply)
    ))
}

fn request() -> Value {
    let id = |number: u8| format!("00000000-0000-4000-8000-{number:012}");
    let member = |number: u8| {
        json!({
            "id": id(10 + number), "league_id": id(1), "division_id": id(2), "policy_version_id": id(10 + number),
            "player_id": format!("player-{number}"), "player_name": null, "preferences": {},
            "status": "competing", "substatus": null, "is_champion": true,
        })
    };
    json!({
        "type": "schedule_rounds_request",
        "league": {"id": id(1), "commissioner_key": "container", "commissioner_config": null},
        "divisions": [{"id": id(2), "name": "Certification", "level": 1, "type": "competition"}],
        "active_memberships": [member(0), member(1)],
        "recent_rounds": [],
    })
}
