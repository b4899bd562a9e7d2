use std::path::Path;

use sandlot_base::json;
use sandlot_core::referee::Rulebook;
use sandlot_core::referee::replay::{Notes, Stored};
use sandlot_core::{Game, Miss};
use sandlot_manifest::{Manifest, Mode, TEMPLATE_FILE};
use sandlot_run::profile::GameProfile;
use serde_json::Value;

use super::*;

/// A manifest has one text for its rules, so a link to the economy's page becomes that page.
fn rules_in_one_page(folder: &Path) -> String {
    let rules = std::fs::read_to_string(folder.join("rules.md")).unwrap();
    match std::fs::read_to_string(folder.join("economy.md")) {
        Ok(economy) => rules.replace("See [economy.md](economy.md).\n", &economy),
        Err(_) => rules,
    }
}

fn check_template<G: Game>() {
    let root = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    let read = |path: &str| Value::from(std::fs::read_to_string(root.join(path)).unwrap());
    let folder = root.join("manifests").join(G::NAME);
    let compiled_in = REGISTRY.find(G::NAME).unwrap().template;
    let mut template: Value = serde_json::from_str(compiled_in).unwrap();
    let section = &mut template["game"];
    [section["config_schema"], section["results_schema"]] = Rulebook::<G>::compiled().schemas();
    section["docs"]["readme"]["value"] = rules_in_one_page(&folder).into();
    section["protocols"]["player"]["value"] = read("docs/reference/ask-protocol.md");
    section["protocols"]["global"]["value"] = read("docs/reference/spectating.md");
    if std::env::var_os("UPDATE_TEMPLATES").is_some() {
        std::fs::write(folder.join(TEMPLATE_FILE), json::pretty(&template)).unwrap();
    } else {
        let fix = "run `UPDATE_TEMPLATES=1 cargo test templates`";
        assert!(
            json::pretty(&template) == compiled_in,
            "{} has drifted; {fix}",
            G::NAME
        );
    }
}

/// `UPDATE_TEMPLATES=1 cargo test templates` writes what this expects.
#[test]
fn templates_match_the_types_and_the_docs() {
    assert_eq!(
        REGISTRY.names(),
        [BottomOfTheNinth::NAME, AtBat::NAME, BotArena::NAME]
    );
    check_template::<BottomOfTheNinth>();
    check_template::<AtBat>();
    check_template::<BotArena>();
}

#[test]
fn every_bundled_manifest_runs_its_own_game() {
    for game in REGISTRY.games {
        let document = serde_json::from_str(&game.manifest_text()).unwrap();
        let manifest = Manifest::from_value(document, game.name, "", Mode::Strict).unwrap();
        let profile = GameProfile::of(&manifest, REGISTRY);
        assert_eq!(profile.bundled.map(|found| found.name), Some(game.name));
        assert!(profile.speaks_ask_protocol && manifest.game.name == game.name);
    }
}

#[test]
fn every_fixture_has_a_playthrough_and_each_fallback_has_a_fixture() {
    for game in REGISTRY.games {
        let mut reasons = Vec::new();
        for (name, text) in game.snapshots {
            let fixture: Value = json::parse(name, text).unwrap();
            let replay: Stored = json::typed(&fixture["replay"]).unwrap();
            reasons.extend(
                replay
                    .decisions
                    .iter()
                    .filter_map(|decision| decision.fallback),
            );
            let lines = game.rules.replay_text(&replay, &Notes::default()).unwrap();
            let name = format!("{}-{}", game.name, name.trim_end_matches(".json"));
            insta::assert_snapshot!(name, lines.join("\n"));
        }
        for reason in Miss::ALL {
            assert!(reasons.contains(&reason), "{}: {reason:?}", game.name);
        }
    }
}
