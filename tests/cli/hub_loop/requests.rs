//! Asking for episodes, watching them, and downloading their files.

use serde_json::{Value, json};

use super::*;
use crate::support::http::send;

fn labels(episode: &Value) -> Vec<String> {
    episode["participants"]
        .as_array()
        .unwrap()
        .iter()
        .map(|seat| text(&seat["label"]))
        .collect()
}

fn seeds(request: &Value) -> std::collections::HashSet<u64> {
    request["episodes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["seed"].as_u64().unwrap())
        .collect()
}

#[test]
fn a_request_is_played_with_its_seats_rotating_and_its_files_are_the_games_own() {
    let team = Team::new("");
    let body = with(
        house_request(3),
        json!({"game_config_overrides": {"innings": 2}}),
    );
    team.sandbox
        .write("request.json", format!("\u{feff}{body:#}\r\n"));
    team.run(
        &team.ada,
        "xp-request create request.json --title 'a [/b] c'",
    )
    .exits(0)
    .says("Request: xreq_1");
    team.run(&team.ada, "xp-request watch xreq_1 --view results")
        .exits(0)
        .says("ereq_2  completed  random, heuristic")
        .says("3 completed");

    let request = team.ended(&team.ada, "xreq_1");
    assert_eq!(
        (&request["status"], &request["title"]),
        (&json!("completed"), &json!("a [ /b] c"))
    );
    assert_eq!(labels(&request["episodes"][2]), ["heuristic", "random"]);
    assert_eq!(seeds(&request).len(), 3);
    team.run(&team.ada, "xp-request download xreq_1 -d out")
        .exits(0)
        .says("9 files");
    let receipts = team.sandbox.lines("out/manifest.jsonl");
    assert_eq!(
        (&receipts[0]["path"], &receipts[0]["state"]),
        (&json!("ereq_1/results.json"), &json!("completed"))
    );

    let seed = &request["episodes"][0]["seed"];
    let line = "run-episode bottom-of-the-ninth heuristic random --variant default --set innings=2 -o here";
    team.sandbox.run(&format!("{line} --seed {seed}")).exits(0);
    assert_eq!(
        team.sandbox.read("out/ereq_1/replay"),
        team.sandbox.read("here/replay")
    );
    assert_eq!(
        team.run(&team.ada, "episode-results ereq_1").stdout,
        team.sandbox.read("here/results.json")
    );
    assert_eq!(
        request["episodes"][0]["scores_by_slot"][0].as_f64(),
        team.sandbox.json("here/results.json")["scores"][0].as_f64()
    );
    team.run(&team.ada, "xp-request download xreq_1 xreq_9 -d out")
        .exits(2)
        .says("has no xreq_9");
    team.run(&team.ada, "xp-request watch xreq_9").exits(2);
}

#[test]
fn an_overridden_seed_is_every_episodes_and_a_repeated_key_is_the_first_request() {
    let team = Team::new("");
    let body = with(
        house_request(3),
        json!({"game_config_overrides": {"seed": 7}, "idempotency_key": "k", "notes": null}),
    );
    assert_eq!(seeds(&team.play(&team.ada, body.clone())), [7].into());
    assert_eq!(
        [team.ask(&team.ada, body.clone()), team.ask(&team.bob, body)],
        ["xreq_1", "xreq_2"]
    );
}

#[test]
fn a_wrong_request_is_refused_with_its_reason_and_stores_nothing() {
    let team = Team::new("");
    let private = team.upload_a_policy(&team.bob, "secretive");
    let seat = |player: Value, slot: i64| json!({"player": player, "slot": slot});
    let random = json!({"policy_ref": "random"});
    let roster = |first: Value| json!({"roster": [first, seat(random.clone(), 1)]});
    for (fields, status, reason) in [
        (json!({"episodes": 2}), 422, "unknown field `episodes`"),
        (json!({"num_episodes": 101}), 422, "from 1 to 100"),
        (json!({"notes": "n".repeat(1001)}), 422, "1000 characters"),
        (json!({"coworld_id": "cow_none"}), 404, "no such game"),
        (json!({"coworld_id": null}), 400, "name a game"),
        (json!({"variant_id": "none"}), 400, "has no variant `none`"),
        (json!({"state": {"a": 1}}), 400, "takes no"),
        (
            json!({"game_config_overrides": {"innings": "many"}}),
            400,
            "innings",
        ),
        (
            json!({"game_config_overrides": {"a": ["secret://x"]}}),
            400,
            "secret://",
        ),
        (
            json!({"roster": [seat(random.clone(), -1)]}),
            400,
            "has 2 slots",
        ),
        (json!({"roster": []}), 400, "has 2 slots"),
        (roster(seat(random.clone(), 1)), 400, "that no other has"),
        (roster(seat(random.clone(), 2)), 400, "from 0 to 1"),
        (
            roster(seat(json!({"top_n": 3, "random": true}), 0)),
            422,
            "exactly one",
        ),
        (
            roster(seat(json!({"top_n": 3}), 0)),
            400,
            "need an open league",
        ),
        (
            roster(seat(json!({"policy_ref": private}), 0)),
            400,
            "is not in play",
        ),
        (
            roster(seat(json!({"policy_ref": "bob/secretive:v1"}), 0)),
            400,
            "is not in play",
        ),
        (
            roster(seat(json!({"policy_ref": "cmd:touch x"}), 0)),
            400,
            "is not in play",
        ),
    ] {
        let detail = text(
            &team
                .try_to_ask(&team.ada, with(house_request(1), fields))
                .is(status)["detail"],
        );
        assert!(detail.contains(reason), "{detail}");
    }
    assert_eq!(team.number("SELECT count(*) FROM jobs"), 0);
}

#[test]
fn the_pool_is_a_leagues_champions_and_an_entrant_can_be_named() {
    let team = Team::new("");
    team.play_a_league();
    for _ in 0..2 {
        team.upload_a_policy(&team.bob, "rival");
        team.admit(&team.bob, "rival");
    }
    let opponents = |player: Value, fields: Value| {
        let roster = json!([{"player": {"policy_ref": "random"}, "slot": 0}, {"player": player}]);
        let body = with(
            json!({"target": {"league_id": "league_spring"}, "roster": roster, "num_episodes": 100}),
            fields,
        );
        let request = team.try_to_ask(&team.ada, body).is(200);
        let drawn = request["episodes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| labels(it).remove(1));
        Vec::from_iter(drawn.collect::<std::collections::BTreeSet<_>>())
    };
    let (anyone, best) = (
        json!({"random": true}),
        text(&team.hub.get("", "/api/leagues/spring").is(200)["standings"][0]["label"]),
    );
    assert_eq!(
        opponents(anyone.clone(), json!({})),
        ["bob/rival:v2", "heuristic", "random"]
    );
    assert_eq!(opponents(json!({"top_n": 1}), json!({})), [best]);
    let narrowed =
        json!({"included_players": ["ply_bob", "random"], "excluded_players": ["random"]});
    assert_eq!(opponents(anyone, narrowed), ["bob/rival:v2"]);
    assert_eq!(
        opponents(json!({"policy_ref": "rival:v1"}), json!({})),
        ["bob/rival:v1"]
    );
}

#[test]
fn a_watcher_is_held_until_something_changes_and_a_cancelled_request_ends() {
    let team = Team::new("");
    team.upload_a_policy(&team.ada, "mine");
    // With no engine, its episodes wait for ever.
    let id = team.ask(&team.ada, request(NINTH, &["mine", "random"], 3));
    team.run(&team.ada, &format!("xp-request watch {id} --timeout 1"))
        .exits(3);
    team.run(&team.ada, &format!("xp-request download {id}"))
        .exits(2)
        .says("still to come");

    let changes = |query: String| {
        team.get(
            &team.ada,
            &format!("episode-requests/changes?ids={id}&{query}"),
        )
    };
    let first = changes("limit=2".into());
    assert_eq!(
        (
            &first["phase"],
            &first["has_more"],
            &first["batches"][0]["episode_count"]
        ),
        (&json!("snapshot"), &json!(true), &json!(3))
    );
    let mut cursor = text(&first["next_cursor"]);
    std::thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut cancelled = 0;
            while cancelled < 3 {
                let page = changes(format!("wait_seconds=25.0&cursor={cursor}"));
                let entries = page["entries"].as_array().unwrap();
                assert!(!entries.is_empty(), "it was not held");
                cancelled += entries
                    .iter()
                    .filter(|it| it["episode"]["status"] == "cancelled")
                    .count();
                cursor = text(&page["next_cursor"]);
            }
        });
        // One may be running just now, and then waits again.
        wait_until("the cancellation", || {
            (team
                .run(&team.ada, &format!("xp-request cancel {id} --json"))
                .json()["status"]
                == "cancelled")
                .then_some(())
        });
        watcher.join().unwrap();
    });
    team.run(&team.ada, &format!("xp-request watch {id}"))
        .exits(2)
        .says("3 cancelled");
    team.hub
        .get(
            &team.ada,
            &format!("{V2}/episode-requests/changes?ids={id}&cursor=x"),
        )
        .is(410);
}

#[test]
fn every_list_comes_whole_through_its_cursor() {
    let team = Team::new("");
    team.play_a_league();
    let ids = [3, 2]
        .map(|episodes| text(&team.play(&team.ada, house_request(episodes))["id"]))
        .join("&ids=");
    let round = text(&team.get("", "rounds")["entries"][0]["id"]);
    for (route, key, count) in [
        ("experience-requests?".to_owned(), "id", 2),
        ("rounds?league_id=spring".to_owned(), "id", 3),
        (format!("rounds/{round}/episode-requests?"), "id", 2),
        (format!("episode-requests?ids={ids}"), "id", 5),
        (
            "episode-requests?ids=ereq_2&ids=ereq_1&ids=ereq_8".to_owned(),
            "id",
            3,
        ),
        (
            format!(
                "episode-requests/download-manifest?ids={ids}&include=results&include=replay&include=events"
            ),
            "artifact_id",
            15,
        ),
    ] {
        for limit in [1, 2, 100] {
            let (mut seen, mut cursor) = (Vec::new(), String::new());
            loop {
                let page = team.get(&team.ada, &format!("{route}&limit={limit}{cursor}"));
                seen.extend(
                    page["entries"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .map(|row| text(&row[key])),
                );
                let Some(next) = page["next_cursor"].as_str() else {
                    break;
                };
                cursor = format!("&cursor={next}");
            }
            assert_eq!(
                (
                    seen.len(),
                    std::collections::HashSet::<_>::from_iter(&seen).len()
                ),
                (count, count),
                "{route}"
            );
        }
    }
}

#[test]
fn a_link_opens_only_its_own_file_until_the_files_expire() {
    let mut team = Team::new("");
    team.play_a_league();
    let id = text(&team.play(&team.ada, with(house_request(2), json!({"private": true})))["id"]);
    let manifest = format!("episode-requests/download-manifest?ids={id}&include=replay");
    let file = team.get(&team.ada, &manifest)["entries"][0].take();
    let (url, episode) = (text(&file["url"]), text(&file["episode_request_id"]));
    let fetch = |url: &str, etag: &str| {
        send(
            "GET",
            url,
            &[("if-match", etag), ("origin", "null")],
            Vec::new(),
        )
        .unwrap()
    };
    assert_eq!(fetch(&url, &text(&file["etag"])).text.len(), file["size"]);
    fetch(&url, "\"another\"").is(412);
    fetch(&url.replace("/replay?", "/results.json?"), "*").is(403);

    team.restart("--keep-days 0");
    team.hub.process.line_with("expired");
    assert_eq!(
        team.get(&team.ada, &manifest)["entries"][0]["state"],
        "unavailable"
    );
    team.run(&team.ada, &format!("episode-results {episode}"))
        .exits(1)
        .says("have expired");
    assert!(
        team.get(&team.ada, &format!("episode-requests/{episode}"))["scores"][0]["score"]
            .is_number()
    );
    team.hub.get("", "/api/episodes/1/replay").is(200);

    team.restart("--keep-league-days 0");
    wait_until("the league's files to expire", || {
        (team.number("SELECT count(*) FROM episode_files") == 0).then_some(())
    });
    team.hub.get("", "/episodes/1").is(200);
}

#[test]
fn a_users_oldest_files_go_once_they_pass_the_quota() {
    let mut team = Team::new("");
    for token in [&team.ada, &team.bob, &team.ada] {
        team.play(token, house_request(2));
    }
    team.restart("--quota 1Ki");
    team.hub.process.line_with("expired");
    assert_eq!(
        column(
            &team.sandbox,
            "SELECT 'xreq_' || id FROM jobs WHERE file_bytes > 0 ORDER BY id"
        ),
        ["xreq_2", "xreq_3"]
    );
    // A request that has passed it keeps no more.
    team.play(&team.bob, house_request(3));
    assert_eq!(
        team.number("SELECT count(DISTINCT episode) FROM episode_files WHERE episode > 6"),
        1
    );
}

#[test]
fn a_leagues_rounds_results_and_memberships_are_shown() {
    let team = Team::new("");
    team.play_a_league();
    team.upload_a_policy(&team.ada, "mine");
    team.admit(&team.ada, "mine");
    team.run("", "leagues").exits(0).says("league_spring");
    let standings = team.run("", "results div_spring --json").exits(0).json();
    let board = team.hub.get("", "/api/leagues/spring").is(200);
    assert_eq!(
        (&standings[0]["score"], &standings[0]["rounds_played"]),
        (&board["standings"][0]["rating"], &json!(3))
    );
    team.run("", "results spring").exits(0).says("ada/mine:v1");
    let round = team.run("", "results round_2 --json").exits(0).json();
    let points =
        team.number("SELECT sum(outcome ->> 'half_points') FROM league_episodes WHERE pair = 2");
    assert_eq!(
        (
            &round["round_number"],
            round["results"][0]["score"].as_f64()
        ),
        (&json!(2), Some(points.max(4 - points) as f64 / 4.0))
    );
    team.run(&team.ada, "replays --round round_2 -o saved")
        .exits(0);
    team.sandbox
        .run("replay saved/ereq_3.replay --verify")
        .exits(0);

    team.run(&team.ada, "submissions --mine")
        .exits(0)
        .says("placed")
        .says("lpm_3");
    assert_eq!(
        team.run(&team.bob, "memberships --mine --json").json()["entries"],
        json!([])
    );
    team.run(&team.bob, "retire-membership lpm_3")
        .exits(1)
        .says("only its owner");
    team.run(&team.ada, "retire-membership lpm_3 --reason slow")
        .exits(0)
        .says("disqualified");
    let active = team
        .run(&team.ada, "memberships -l spring --active-only --json")
        .json();
    assert_eq!(active["entries"].as_array().unwrap().len(), 2);
}

#[test]
fn a_retired_rival_and_a_user_who_was_shut_out_play_no_more() {
    let mut team = Team::new("");
    team.play_a_league();
    team.upload_a_policy(&team.bob, "rival");
    team.admit(&team.bob, "rival");
    let [adas, bobs] = [&team.ada, &team.bob]
        .map(|token| team.ask(token, request(NINTH, &["rival", "random"], 9)));
    team.run(&team.bob, "retire-membership lpm_3").exits(0);
    team.sandbox.run("admin token revoke bob").exits(0);
    assert!(
        team.get(&team.ada, &format!("experience-requests/{bobs}"))["cancelled_count"].as_u64()
            > Some(0)
    );
    // This ends the pause in which the job waits for an engine.
    team.restart("");
    assert_eq!(
        team.ended(&team.ada, &adas)["error"],
        "bob/rival:v1 is no longer in play"
    );
}

#[test]
fn an_override_that_could_not_be_read_again_is_refused() {
    let team = Team::new("");
    team.write_a_game(&team.ada);
    let game = team.upload_the_game(&team.ada, "");
    team.set("UPDATE games SET state = 'certified'");
    let statuses = (120..128).map(|depth| {
        let nested = format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        let body = with(
            request(&game, &["bot", "bot"], 1),
            json!({"game_config_overrides": {"flaws": "NESTED"}}),
        );
        team.hub
            .raw(
                &team.ada,
                &format!("POST {V2}/experience-requests"),
                body.to_string().replace("\"NESTED\"", &nested),
            )
            .status
    });
    assert_eq!(
        Vec::from_iter(statuses),
        [200, 200, 200, 200, 200, 400, 422, 422]
    );
    team.try_to_ask(&team.ada, request(&game, &["bot"; 65], 1))
        .is(400);
    assert_eq!(
        team.play(&team.bob, house_request(1))["status"],
        "completed"
    );
}
