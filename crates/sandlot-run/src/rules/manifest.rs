//! Writes a game's manifest from what its rules say of themselves.

use sandlot_base::text;
use sandlot_core::RANDOM;
use sandlot_core::referee::report::ASK_PROTOCOL_VARIABLE;
use sandlot_manifest::Manifest;
use sandlot_sdk::program::messages::Description;
use serde_json::{Value, json};

/// Set to `1` in the `env` of a game whose program is the SDK's.
pub const SDK_VARIABLE: &str = "SANDLOT_SDK";
/// Lists such a game's own policies. A manifest's players must all play in its fixture, so a game
/// with more policies than slots cannot declare them all.
const POLICIES_VARIABLE: &str = "SANDLOT_POLICIES";
pub(crate) const IMAGE: &str = "{{GAME_IMAGE}}";

const PLAYER_PROTOCOL: &str = include_str!("../../../../docs/reference/ask-protocol.md");
const GLOBAL_PROTOCOL: &str = include_str!("../../../../docs/reference/spectating.md");
const FIXTURE_SEED: u64 = 1;

/// A template for a game that `command` serves. Its first word also starts the game's policies.
pub fn template(description: &Description, command: &[String], owner: Option<&str>) -> Value {
    let Description {
        about,
        variants,
        policies,
        ..
    } = description;
    let mut fixture = variants
        .first()
        .map(|(_, config)| config.clone())
        .filter(Value::is_object)
        .unwrap_or_default();
    fixture["seed"] = FIXTURE_SEED.into();
    let slots = fixture["players"].as_array().map_or(0, Vec::len);
    let seated = policies.iter().cycle().take(slots);
    let summary = about
        .rules
        .trim()
        .split("\n\n")
        .find(|paragraph| !paragraph.starts_with('#'));
    let summary = summary.filter(|it| !it.is_empty()).unwrap_or(&about.title);
    let readme = if about.rules.trim().is_empty() {
        &about.title
    } else {
        &about.rules
    };
    let player = |name: &String| {
        let does = match name.as_str() {
            RANDOM => "Plays any legal action.",
            _ => "One of the game's own policies.",
        };
        json!({
            "type": "player", "id": name, "name": name, "description": does,
            "image": IMAGE, "run": [command.first(), "player", name],
        })
    };
    let variant = |(id, config): &(String, Value)| {
        let description = format!("{} in the variant {id}.", about.title);
        json!({"id": id, "name": id, "description": description, "game_config": config})
    };
    json!({
        "tags": tags(&about.tags, slots),
        "game": {
            "name": about.name,
            "description": text::one_line(summary, 500),
            "owner": owner.unwrap_or(&about.name),
            "runnable": {
                "type": "game", "image": IMAGE, "run": command,
                "env": {ASK_PROTOCOL_VARIABLE: "1", SDK_VARIABLE: "1", POLICIES_VARIABLE: policies.join(",")},
            },
            "config_schema": description.config_schema,
            "results_schema": description.results_schema,
            "protocols": {
                "player": {"type": "text", "value": PLAYER_PROTOCOL},
                "global": {"type": "text", "value": GLOBAL_PROTOCOL},
            },
            "docs": {"readme": {"type": "text", "value": readme}},
        },
        "player": Vec::from_iter(policies.iter().take(slots).map(player)),
        "variants": Vec::from_iter(variants.iter().map(variant)),
        "certification": {
            "game_config": fixture,
            "players": Vec::from_iter(seated.map(|name| json!({"player_id": name}))),
        },
    })
}

/// A certification asks for three, so some that are true of any such game fill up the game's own.
fn tags(own: &[String], slots: usize) -> Vec<String> {
    let mut tags = own.to_vec();
    for tag in [
        format!("{slots}-player"),
        "ask-protocol".into(),
        "seeded".into(),
    ] {
        if tags.len() < 3 && !tags.contains(&tag) {
            tags.push(tag);
        }
    }
    tags
}

/// The own policies of a game on the SDK. The first is the one that a person plays against.
pub fn policies(manifest: &Manifest) -> Vec<&str> {
    let listed = manifest.game.runnable.env.get(POLICIES_VARIABLE);
    listed.map_or(Vec::new(), |names| names.split(',').collect())
}
