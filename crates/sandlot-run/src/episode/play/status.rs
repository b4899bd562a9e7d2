//! `player_status.json` and `player_containers.json`: how each player stood before clean-up.

use sandlot_base::json;
use serde_json::{Value, json};

use crate::episode::names;
use crate::plan::Plan;
use crate::runtime::{Ending, Program, Running};

pub fn files(plan: &Plan, players: &[Option<Running>]) -> [(&'static str, String); 2] {
    let (mut statuses, mut containers) = (Vec::new(), Vec::new());
    for (slot, player) in players.iter().enumerate() {
        let exit = player.as_ref().and_then(Running::exit);
        let ending = exit.as_ref().map(|exit| &exit.ending);
        let (state, reason) = match (player, ending) {
            (None, _) => ("not_started", "container_not_created"),
            (_, None) => ("running", "runner_cleanup_pending"),
            (_, Some(Ending::Lost(_))) => ("unavailable", "docker_inspect_failed"),
            (_, Some(Ending::OutOfMemory(_))) => ("exited", "OOMKilled"),
            (_, Some(_)) => ("exited", "exited"),
        };
        let exit_code = ending.and_then(Ending::code);
        let finished_at = exit
            .as_ref()
            .map(|exit| humantime::format_rfc3339_micros(exit.at).to_string());
        statuses.push(json!({"slot": slot, "state": state, "exit_code": exit_code, "reason": reason, "finished_at": finished_at}));

        let container = player
            .as_ref()
            .filter(|player| player.container_id.is_some());
        let inspection = match (
            container,
            plan.seats[slot].launch().map(|launch| &launch.program),
        ) {
            (Some(container), Some(Program::Container { image, .. })) => json!({
                "container_id": container.container_id,
                "image_id": image.id,
                "state": {
                    "status": state,
                    "running": exit.is_none(),
                    "exit_code": exit_code.unwrap_or(0),
                    "oom_killed": reason == "OOMKilled",
                    "error": "",
                    "finished_at": finished_at.as_deref().unwrap_or("0001-01-01T00:00:00Z"),
                },
            }),
            _ => Value::Null,
        };
        let name = container.map(|container| &container.name);
        containers.push(json!({"slot": slot, "container_name": name, "inspection": inspection}));
    }
    let containers = json!({"schema_version": "1", "observation": "before_runner_cleanup", "players": containers});
    [
        (
            names::PLAYER_STATUS,
            json::pretty(&json!({"schema_version": "1", "players": statuses})),
        ),
        (names::PLAYER_CONTAINERS, json::pretty(&containers)),
    ]
}
