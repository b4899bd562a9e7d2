//! `compare` on a hub.

use super::*;

const FIGURES: [&str; 7] = [
    "design",
    "pairs",
    "pentanomial",
    "margin",
    "finding",
    "llr",
    "conclusion",
];

/// Gives what the hub's run printed, having checked it against the same run here.
fn compare(team: &Team, game: &str, flags: &str) -> Value {
    let flags = format!("{flags} --seed 5 --json");
    let there = team
        .run(
            &team.ada,
            &format!("compare {game} policy:heuristic policy:random {flags}"),
        )
        .exits(0)
        .json();
    let here = team
        .sandbox
        .run(&format!(
            "compare {game} heuristic random --runtime embedded {flags}"
        ))
        .exits(0)
        .json();
    assert_eq!(
        FIGURES.map(|key| &there[key]),
        FIGURES.map(|key| &here[key])
    );
    there
}

#[test]
fn pairs_and_blocks_give_the_figures_that_they_give_here() {
    let team = Team::new("--jobs 3");
    assert_eq!(
        compare(&team, "bottom-of-the-ninth", "--pairs 20 --set innings=2")["pairs"],
        20
    );
    assert_eq!(
        compare(&team, "at-bat", "--blocks 6 --opponent random")["design"],
        "score"
    );
    team.hub
        .get(&team.bob, &format!("{V2}/experience-requests/xreq_1"))
        .is(404);
}

#[test]
fn a_sequential_test_that_has_decided_cancels_the_rest() {
    let team = Team::new("");
    let comparison = compare(&team, "bottom-of-the-ninth", "--sprt 0,150 --set innings=2");
    assert_ne!(comparison["verdict"], "undecided");
    assert!(
        team.ended(&team.ada, "xreq_1")["cancelled_count"]
            .as_u64()
            .unwrap()
            > 0
    );
}

#[test]
fn what_only_this_machine_has_is_refused() {
    let team = Team::new("");
    let compare = |rest: &str| {
        team.run(
            &team.ada,
            &format!("compare at-bat policy:heuristic {rest}"),
        )
    };
    compare("'cmd:python3 bot.py'")
        .exits(2)
        .says("a hub cannot play cmd:");
    compare("random --env A=b")
        .exits(2)
        .says("cannot have --env");
    compare("policy:mine:v9")
        .exits(1)
        .says("is no version of yours");
    compare("random --pairs 20000")
        .exits(1)
        .says("ask for fewer");
}
