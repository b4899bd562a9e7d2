//! The rules that span several fields.
//!
//! They read the document after [`super::shape`], where whatever was wrong is `null`, and pass
//! over that, so that one mistake is reported once and does not hide the others.

use std::collections::HashSet;

use sandlot_base::json::JsonPath;
use sandlot_base::{json, text};
use serde_json::{Value, json};

use crate::format::ROLES;
use crate::problem::Problems;
use crate::schema::Schema;

/// Each slot costs a token, so a count must not be able to fill the memory.
pub const MOST_SLOTS: usize = 4096;

/// Checks everything, and gives the config schema if it compiles.
pub fn check(manifest: &Value, problems: &mut Problems) -> Option<Schema> {
    let game = &manifest["game"];
    let at_game = JsonPath::of("game");
    runnable(
        &game["runnable"],
        "game",
        &at_game.join("runnable"),
        problems,
    );
    roles(manifest, problems);
    unique_ids(&manifest["player"], &JsonPath::of("player"), problems);
    unique_ids(&manifest["variants"], &JsonPath::of("variants"), problems);
    unique_ids(
        &game["achievements"],
        &at_game.join("achievements"),
        problems,
    );
    fixture_players(manifest, problems);
    task_environments(
        &game["task_environments"],
        &at_game.join("task_environments"),
        problems,
    );

    let at_schema = at_game.join("config_schema");
    let schema = Schema::compile(&game["config_schema"], &at_schema, problems);
    let bounds = game["config_schema"].as_object().and_then(|_| {
        slot_names(&game["config_schema"], &at_schema, problems);
        slot_bounds(&game["config_schema"])
            .inspect_err(|(pointer, why)| {
                problems.add(at_schema.follow(pointer, &game["config_schema"]), *why);
            })
            .ok()
    });
    if let (Some(schema), Some(bounds)) = (&schema, bounds) {
        configs(manifest, schema, bounds, problems);
    }
    schema
}

fn items(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
    list.as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .filter(|(_, item)| !item.is_null())
}

fn runnable(runnable: &Value, role: &str, path: &JsonPath, problems: &mut Problems) {
    let is_file = runnable.get("file").is_some();
    if runnable.get("startup").is_some() && (role != "player" || is_file) {
        problems.add(
            path.join("startup"),
            "is only for a player that has an image",
        );
    }
    for key in ["gpu", "instance-type"] {
        let allowed = ["game", "player"].contains(&role) && !is_file;
        if !allowed && runnable["resources"]["requests"].get(key).is_some() {
            let place = path.join("resources").join("requests").join(key);
            problems.add(place, "is only for the game, or a player that has an image");
        }
    }
}

fn roles(manifest: &Value, problems: &mut Problems) {
    let player_runtime = manifest["game"]["player_runtime"].as_str();
    for section in ROLES {
        for (index, role) in items(&manifest[section]) {
            let path = JsonPath::of(section).join(index);
            runnable(role, section, &path, problems);
            if role["type"].as_str().is_some_and(|kind| kind != section) {
                problems.add(
                    path.join("type"),
                    format!("must be \"{section}\" in this section"),
                );
            }
            let has = |key| role.get(key).is_some();
            let why = match (section, player_runtime, has("image"), has("file")) {
                (.., true, true) => "has both `image` and `file`; keep one",
                ("player", Some("game-hosted"), _, false) => {
                    "needs a `file`, as the game is game-hosted"
                }
                ("player", None | Some("game-hosted"), false, true) | (.., true, false) => continue,
                ("player", _, false, true) => "needs an `image`; a `file` is for game-hosted games",
                _ => "needs an `image`",
            };
            problems.add(path, why);
        }
    }
}

fn unique_ids(list: &Value, path: &JsonPath, problems: &mut Problems) {
    let mut seen = HashSet::new();
    for (index, item) in items(list) {
        if let Some(id) = item["id"].as_str().filter(|id| !seen.insert(*id)) {
            problems.add(
                path.join(index).join("id"),
                format!("`{id}` is used twice; ids must differ"),
            );
        }
    }
}

fn fixture_players(manifest: &Value, problems: &mut Problems) {
    let ids = items(&manifest["player"]).map(|(_, player)| player["id"].as_str());
    let Some(ids) = ids
        .collect::<Option<Vec<_>>>()
        .filter(|ids| !ids.is_empty())
    else {
        return;
    };
    let known: HashSet<_> = ids.iter().copied().collect();
    for (index, seat) in items(&manifest["certification"]["players"]) {
        let unknown = seat["player_id"].as_str().filter(|id| !known.contains(id));
        if let Some(id) = unknown.filter(|_| !problems.is_full()) {
            let path = JsonPath::of("certification")
                .join("players")
                .join(index)
                .join("player_id");
            problems.add(
                path,
                format!(
                    "no player has the id `{id}`; {}",
                    text::choose_from(id, &ids)
                ),
            );
        }
    }
}

fn task_environments(environments: &Value, path: &JsonPath, problems: &mut Problems) {
    let Some(environments) = environments.as_object() else {
        return;
    };
    if environments.len() > 2 {
        problems.add(path.clone(), "may hold at most 2 environments");
    }
    for (name, environment) in environments {
        let path = path.join(&**name);
        let plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if !plain || !(1..=64).contains(&name.len()) {
            problems.add(
                path.clone(),
                "its name must be 1 to 64 letters, digits, _ and -",
            );
        }
        let transitions = items(&environment["network_transitions"]).count();
        if transitions > 8 {
            problems.add(path.join("network_transitions"), "may hold at most 8 items");
        }
        let small = environment["memory_mib"]
            .as_u64()
            .is_some_and(|memory| memory < 1024);
        let online = environment["network"] == "public" || transitions > 0;
        if environment["isolation"] == "coding" && (small || online) {
            problems.add(
                path,
                "`coding` isolation needs no network, and 1024 MiB or more",
            );
        }
    }
}

/// The fewest and the most slots, or the place in the schema that fails to say so.
pub fn slot_bounds(schema: &Value) -> Result<(u64, u64), (&'static str, &'static str)> {
    let tokens = &schema["properties"]["tokens"];
    if !items(&schema["required"]).any(|(_, name)| name == "tokens") {
        return Err((
            "/required",
            "must list \"tokens\", which the runner fills in",
        ));
    }
    let why = match (tokens["minItems"].as_u64(), tokens["maxItems"].as_u64()) {
        _ if tokens["type"] != "array" || tokens["items"]["type"] != "string" => {
            r#"must have "type": "array" and "items": {"type": "string"}, with no $ref"#
        }
        (Some(fewest), Some(most)) if fewest <= most => return Ok((fewest, most)),
        _ if tokens["minItems"].is_f64() || tokens["maxItems"].is_f64() => {
            "must write `minItems` and `maxItems` in plain digits, as 2 and not 2.0"
        }
        _ => "must give the number of slots as whole `minItems` and `maxItems`, in that order",
    };
    Err(("/properties/tokens", why))
}

fn slot_names(schema: &Value, path: &JsonPath, problems: &mut Problems) {
    for pointer in [
        "/properties/player_names",
        "/properties/slots/items/properties/name",
    ] {
        if schema.pointer(pointer).is_some() {
            problems.add(
                path.follow(pointer, schema),
                "slots are named in `players[].name` only",
            );
        }
    }
}

/// The length of a config's `players`.
pub fn listed_players(config: &Value) -> Option<u64> {
    Some(config["players"].as_array()?.len() as u64)
}

/// A config's `num_agents`, if that is a number of slots.
pub fn counted_agents(config: &Value) -> Option<u64> {
    json::whole(&config["num_agents"])
        .ok()
        .filter(|&slots| slots > 0)
}

fn configs(manifest: &Value, schema: &Schema, bounds: (u64, u64), problems: &mut Problems) {
    for (index, variant) in items(&manifest["variants"]) {
        let config = &variant["game_config"];
        let slots = listed_players(config)
            .or(counted_agents(config))
            .unwrap_or(bounds.0);
        let path = JsonPath::of("variants").join(index).join("game_config");
        check_config(config, slots, schema, bounds, &path, problems);
    }
    let fixture = &manifest["certification"];
    let path = JsonPath::of("certification").join("game_config");
    let Some(seated) = fixture["players"]
        .as_array()
        .map(Vec::len)
        .filter(|&n| n > 0)
    else {
        return;
    };
    match fixture["game_config"]["players"].as_array().map(Vec::len) {
        Some(listed) if listed != seated => problems.add(
            path.join("players"),
            format!("has {listed} entries, but certification.players has {seated}"),
        ),
        _ => check_config(
            &fixture["game_config"],
            seated as u64,
            schema,
            bounds,
            &path,
            problems,
        ),
    }
}

/// Checks a config as the game will get it: with a token for each slot.
pub fn check_config(
    config: &Value,
    slots: u64,
    schema: &Schema,
    (fewest, most): (u64, u64),
    path: &JsonPath,
    problems: &mut Problems,
) {
    let Some(mut config) = config.as_object().cloned() else {
        return;
    };
    if config.contains_key("tokens") {
        problems.add(
            path.join("tokens"),
            "must be left out: the runner makes the tokens",
        );
    }
    if !(fewest..=most).contains(&slots) {
        let takes = if fewest == most {
            most.to_string()
        } else {
            format!("{fewest} to {most}")
        };
        let slots = text::count(slots, "slot");
        return problems.add(
            path.clone(),
            format!("makes {slots}, but the game takes {takes}"),
        );
    }
    if slots > MOST_SLOTS as u64 {
        return problems.add(
            path.clone(),
            format!("makes more slots than the limit of {MOST_SLOTS}"),
        );
    }
    let tokens: Vec<_> = (0..slots).map(|slot| format!("token-{slot}")).collect();
    config.insert("tokens".to_owned(), json!(tokens));
    schema.check(&config.into(), path, problems);
}
