//! Who may see and do what: every route, for a stranger, a user, the owner and the operator.

use regex::Regex;

use super::*;
use crate::hub::digest;

const TABLE: &str = include_str!("access.txt");
/// The arenas have accounts, and tests, of their own.
const ARENAS: &str =
    "^/(api/atbat|atbat|mcp|api/galaxy|arena|wargames|leaderboard|waitlist|viewer/?$|skill.md)";

/// A hub on which Ada has one of everything, and the values of the table's variables.
fn adas_things() -> (Team, Vec<(&'static str, String)>) {
    let team = Team::new("");
    team.play_a_league();
    let ada = &team.ada;
    team.write_a_game(ada);
    team.sandbox.make_game_hosted();
    let public_image = text(&team.get(ada, "container_images")[0]["id"]);
    let public_game = team.upload_the_game(ada, "");
    team.hub
        .raw(
            ada,
            &format!("PUT {V2}/coworlds/secrets/hide-and-guess/map"),
            "m",
        )
        .is(200);
    let (unsubmitted, entrant) = (
        team.upload_a_policy(ada, "unsubmitted"),
        team.upload_a_policy(ada, "entrant"),
    );
    let private_image = text(&team.get(ada, "container_images")[0]["id"]);
    team.admit(ada, "entrant");
    let patch = format!(
        r#"--visibility private --image game={private_image} --patch '{{"game": {{"name": "hidden"}}}}'"#
    );
    let private_game = team.upload_the_game(ada, &patch);
    let [open, private] = [false, true]
        .map(|is_private| team.play(ada, with(house_request(1), json!({"private": is_private}))));
    // Ada's policy sat in slot 0 of each episode, and left all of its files.
    team.set(&format!(
        r#"UPDATE episodes SET seats = json_set(seats, '$[0].owner', 1, '$[0].policy', '{entrant}'),
            files = json_patch(files, '{{"policy_artifact_0.zip": 0, "llm_calls_0.jsonl": 0}}') WHERE outcome IS NOT NULL;
        INSERT INTO episode_files SELECT episode, value, gzip
            FROM episode_files, json_each('["policy_artifact_0.zip", "llm_calls_0.jsonl"]') WHERE name = 'logs/game.log';"#
    ));
    let number = |request: &Value| text(&request["episodes"][0]["id"]).replace("ereq_", "");
    let variables = vec![
        ("$V2", V2.to_owned()),
        ("$PUBLIC_GAME", public_game),
        ("$PRIVATE_GAME", private_game),
        ("$PUBLIC_IMAGE", public_image),
        ("$PRIVATE_IMAGE", private_image),
        ("$FILE", digest(b"123")),
        ("$UNSUBMITTED", unsubmitted),
        ("$ENTRANT", entrant),
        ("$OPEN_REQUEST", text(&open["id"])),
        ("$PRIVATE_REQUEST", text(&private["id"])),
        ("$OPEN_UUID", text(&open["episodes"][0]["episode_id"])),
        ("$PRIVATE_UUID", text(&private["episodes"][0]["episode_id"])),
        ("$OPEN", number(&open)),
        ("$PRIVATE", number(&private)),
    ];
    (team, variables)
}

#[test]
fn every_route_answers_each_kind_of_caller_as_the_table_says() {
    let (team, variables) = adas_things();
    let operator = text(
        &team
            .sandbox
            .run("admin token create olga --operator --json")
            .json()["token"],
    );
    // Each caller gets a copy of the hub, since some routes remove things.
    let callers = ["", &team.bob, &team.ada, &operator].map(|token| {
        let copy = Sandbox::new();
        team.sandbox
            .run(&format!("admin backup {}", copy.path("home").display()))
            .exits(0);
        (copy.serve("--rate-limit 0"), copy, token)
    });
    let (mut tried, mut wrong) = (Vec::new(), Vec::new());
    for row in TABLE
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let filled = variables.iter().fold(row.to_owned(), |row, (name, value)| {
            row.replace(name, value)
        });
        let words: Vec<_> = filled.splitn(7, ' ').collect();
        let (call, body) = (
            words[4..6].join(" "),
            words.get(6).copied().unwrap_or_default(),
        );
        let statuses = callers
            .each_ref()
            .map(|(hub, _, token)| hub.raw(token, &call, body).status.to_string());
        if statuses != words[..4] {
            wrong.push(format!("{row}\n{}", statuses.join(" ")));
        }
        tried.push(call.split('?').next().unwrap().to_owned());
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));

    let (arenas, parameter) = (Regex::new(ARENAS).unwrap(), Regex::new(r"\{\w+\}").unwrap());
    let mut missing = Vec::new();
    for (path, methods) in team.hub.get("", "/openapi.json").is(200)["paths"]
        .as_object()
        .unwrap()
    {
        for method in methods
            .as_object()
            .unwrap()
            .keys()
            .filter(|_| !arenas.is_match(path))
        {
            let route = Regex::new(&format!(
                "^{} {}$",
                method.to_uppercase(),
                parameter.replace_all(path, "[^/]+")
            ))
            .unwrap();
            missing.extend(
                (!tried.iter().any(|call| route.is_match(call))).then(|| route.to_string()),
            );
        }
    }
    assert!(missing.is_empty(), "access.txt has no row for {missing:#?}");
}

#[test]
fn lists_leave_out_what_their_reader_may_not_see() {
    let (team, variables) = adas_things();
    let value = |name: &str| {
        &variables
            .iter()
            .find(|(known, _)| *known == name)
            .unwrap()
            .1
    };
    let (open, private) = (value("$OPEN"), value("$PRIVATE"));
    let own = team.ask(
        &team.ada,
        with(
            request(NINTH, &["entrant", "random"], 1),
            json!({"private": true}),
        ),
    );
    for (route, sign) in [
        ("coworlds/summaries".to_owned(), &**value("$PRIVATE_GAME")),
        ("container_images".to_owned(), value("$PUBLIC_IMAGE")),
        (
            "experience-requests?mine=false".to_owned(),
            value("$OPEN_REQUEST"),
        ),
        (format!("episode-requests?ids=ereq_{private}"), "completed"),
        (
            format!("episode-requests/download-manifest?ids=ereq_{private}"),
            "results.json",
        ),
        (
            format!("episode-requests/download-manifest?ids=ereq_{open}"),
            "policy_a",
        ),
        (
            format!("episode-requests/download-manifest?ids=ereq_{open}&include=llm_calls"),
            "calls",
        ),
        (
            format!("episode-requests/ereq_{open}/policy-artifacts"),
            "has_log",
        ),
        (
            format!("policy-versions/{}/episode-requests", value("$ENTRANT")),
            &own,
        ),
    ] {
        let shows_it = |token: &str| team.get(token, &route).to_string().contains(sign);
        assert_eq!(
            [shows_it(&team.ada), shows_it(&team.bob)],
            [true, false],
            "{route}"
        );
    }
}
