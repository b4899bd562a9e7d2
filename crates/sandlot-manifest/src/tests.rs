use serde_json::{Value, json};

use crate::*;

pub fn smallest() -> Value {
    let doc = json!({"type": "text", "value": "d"});
    json!({
        "tags": ["a", "b", "c"],
        "game": {
            "name": "demo", "version": "0.1.0", "description": "d", "owner": "o",
            "runnable": {"type": "game", "image": "demo:dev"},
            "config_schema": {"type": "object", "required": ["tokens"], "properties": {
                "tokens": {"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": 2},
                "size": {"type": "integer", "maximum": 9}
            }},
            "results_schema": {},
            "protocols": {"player": doc, "global": doc},
            "docs": {"readme": doc}
        },
        "player": [{"type": "player", "id": "bot", "name": "Bot", "description": "d", "image": "bot:dev"}],
        "variants": [{"id": "default", "name": "Default", "description": "d", "game_config": {}}],
        "certification": {"game_config": {}, "players": [{"player_id": "bot"}]}
    })
}

fn problems(mode: Mode, change: impl FnOnce(&mut Value)) -> Vec<String> {
    let (mut manifest, mut problems) = (smallest(), Problems::default());
    change(&mut manifest);
    let read = Manifest::examine(manifest, mode, &mut problems);
    assert_eq!(read.is_some(), problems.total == 0);
    problems.lines()
}

#[test]
fn all_problems_come_at_once_with_their_lines() {
    let mut manifest = smallest();
    manifest["game"]["version"] = json!("1.0.0-SNAPSHOT");
    manifest["game"]["runnable"]["evn"] = json!({});
    manifest["player"][0]["resources"] = json!({"requests": {"cpu": 1}});
    manifest["variants"][0]["game_config"]["size"] = json!(10);
    manifest["certification"]["players"][0]["player_id"] = json!("bott");
    let error = Manifest::from_value(
        manifest.clone(),
        "m.json",
        &json::pretty(&manifest),
        Mode::Strict,
    )
    .err()
    .unwrap();
    insta::assert_snapshot!(error.causes.join("\n"));
}

#[test]
fn running_forgives_what_building_does_not() {
    let old_and_new = |manifest: &mut Value| {
        manifest["game"]["tomorrow"] = json!(1);
        manifest["game"]["protocols"]["player"] = json!("bare");
        manifest["game"].as_object_mut().unwrap().remove("docs");
    };
    assert_eq!(problems(Mode::Tolerant, old_and_new), [""; 0]);
    assert_eq!(problems(Mode::Strict, old_and_new).len(), 3);
    let tagged = problems(Mode::Tolerant, |manifest| {
        old_and_new(manifest);
        manifest["apiVersion"] = json!("coworld.softmax.com/v1");
    });
    assert_eq!(tagged.len(), 2, "{tagged:?}");
}

#[test]
fn versions_are_pep_440() {
    let accepted =
        |version| problems(Mode::Strict, |m| m["game"]["version"] = json!(version)).is_empty();
    assert!(["1.0.0-rc.1", "v1", "1.0.0+abc", "2!1.0.post1.dev2"].map(accepted) == [true; 4]);
    assert!(["1.0.0-SNAPSHOT", "1.0.0-alpha.beta", ""].map(accepted) == [false; 3]);
}

#[test]
fn what_coworld_coerces_is_accepted() {
    let found = problems(Mode::Strict, |manifest| {
        manifest["episode_timeout_minutes"] = json!("5");
        manifest["game"]["promo"] = Value::Null;
        manifest["player"][0]["resources"] = json!({"requests": {"instance_type": "g5.xlarge"}});
    });
    assert_eq!(found, [""; 0]);
}

#[test]
fn a_gpu_count_is_not_coerced() {
    let accepted = |gpu| {
        problems(Mode::Tolerant, |m| {
            m["player"][0]["resources"] = json!({"requests": {"gpu": gpu}})
        })
        .is_empty()
    };
    assert_eq!(
        [json!(1), json!("1"), json!(true), json!(2)].map(accepted),
        [true, false, false, false]
    );
}

#[test]
fn only_coworlds_formats_are_asserted() {
    let accepted = |format| {
        let found = problems(Mode::Strict, |manifest| {
            manifest["game"]["config_schema"]["properties"]["x"] = json!({"format": format});
            manifest["variants"][0]["game_config"]["x"] = json!("not so");
        });
        found.is_empty()
    };
    assert_eq!(
        ["date-time", "uri", "uuid", "ipv4"].map(accepted),
        [true, true, false, false]
    );
}

#[test]
fn a_remote_ref_is_refused_and_never_fetched() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let address = format!("http://{}/schema.json", server.local_addr().unwrap());
    let found = problems(Mode::Strict, |manifest| {
        manifest["game"]["config_schema"]["properties"]["size"] = json!({"$ref": address});
    });
    assert!(found[0].starts_with("game.config_schema"), "{found:?}");
    assert!(server.accept().is_err());
}

#[test]
fn an_absurd_slot_count_is_refused_without_making_its_tokens() {
    let found = problems(Mode::Strict, |manifest| {
        manifest["game"]["config_schema"]["properties"]["tokens"]["maxItems"] = json!(u64::MAX);
        manifest["variants"][0]["game_config"]["num_agents"] = json!(1u64 << 60);
    });
    assert!(found[0].ends_with("the limit of 4096"), "{found:?}");
}

#[test]
fn no_value_in_any_place_panics() {
    fn pointers(value: &Value, here: String, found: &mut Vec<String>) {
        match value {
            Value::Object(fields) => fields
                .iter()
                .for_each(|(k, v)| pointers(v, format!("{here}/{k}"), found)),
            Value::Array(items) => pointers(&items[0], format!("{here}/0"), found),
            _ => {}
        }
        found.push(here);
    }
    let mut places = Vec::new();
    pointers(&smallest(), String::new(), &mut places);
    for place in places {
        for odd in [
            json!(null),
            json!(-1),
            json!(""),
            json!([]),
            json!([null]),
            json!({}),
        ] {
            problems(Mode::Tolerant, |manifest| {
                *manifest.pointer_mut(&place).unwrap() = odd
            });
        }
    }
}
