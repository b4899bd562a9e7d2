//! The `docker` runtime.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::docker::*;
use crate::support::*;

pub fn run_flags(steps: &str) -> String {
    format!("scripted player {steps}")
        .split(' ')
        .map(|word| format!(" --run {word}"))
        .collect()
}

pub fn inspect(name: &str) -> Value {
    serde_json::from_str::<Value>(&docker(&format!("inspect {name}"))).unwrap()[0].take()
}

/// Starts an episode that never ends, and waits until its three containers run.
fn hanging_episode(sandbox: &Sandbox) -> Started {
    let mut run = sandbox.start(&format!(
        "run-episode game.json {SCRIPTED} {} --follow -o hanging --secret-env KEY=sk-0123456789",
        run_flags("say=up hang")
    ));
    run.line_with("[slot 0] up");
    run.line_with("[slot 1] up");
    run
}

pub fn nothing_is_left_of(pid: u32) {
    assert_eq!(
        [owned_by(pid, "container"), owned_by(pid, "network")],
        [[""; 0]; 2]
    );
}

#[test]
#[ignore = "needs Docker"]
fn containers_write_the_same_bytes_as_function_calls() {
    let sandbox = Sandbox::with_engine();
    sandbox.run("build bottom-of-the-ninth").exits(0);
    let run = sandbox.start("run-episode dist/coworld_manifest.json --variant default --seed 5 -n 3 --verify-replay -o a --json");
    let pid = run.id();
    assert_eq!(run.finish().exits(0).json()["runtime"], "docker");
    nothing_is_left_of(pid);
    sandbox.run("run-episode bottom-of-the-ninth --variant default --seed 5 -n 3 --runtime embedded -o b").exits(0);
    for file in [
        "episode-0001/replay",
        "episode-0003/replay",
        "episode-0003/results.json",
    ] {
        assert_eq!(
            sandbox.read(&format!("a/{file}")),
            sandbox.read(&format!("b/{file}"))
        );
    }
    let beside = sandbox
        .run(&format!(
            "run-episode . {} heuristic --json",
            player("play")
        ))
        .exits(0)
        .json();
    assert_eq!(
        json!([beside["runtime"], beside["fallbacks"]]),
        json!(["docker", [0, 0]])
    );
}

#[test]
#[ignore = "needs Docker"]
fn a_player_is_confined_and_cannot_reach_another_episode() {
    let sandbox = Sandbox::with_contained_game(&[]);
    let other = hanging_episode(&sandbox);
    let containers: Vec<_> = owned_by(other.id(), "container")
        .iter()
        .map(|name| inspect(name))
        .collect();
    assert_eq!(containers.len(), 3);
    for container in &containers {
        let limits = ["NanoCpus", "Memory", "MemorySwap", "PidsLimit"]
            .map(|key| container["HostConfig"][key].clone());
        assert_eq!(limits, [1_000_000_000, 1 << 30, 1 << 30, 1024]);
        assert!(
            !json!([
                container["Name"],
                container["Args"],
                container["Config"]["Labels"]
            ])
            .to_string()
            .contains("sk-0123")
        );
    }
    let game = containers
        .iter()
        .find(|container| container["Name"].as_str().unwrap().contains("game"))
        .unwrap();
    assert!(!game.to_string().contains("sk-0123"));
    let network = game["NetworkSettings"]["Networks"]
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap();
    let address = format!("{}:8080", network["IPAddress"].as_str().unwrap());
    std::net::TcpStream::connect(&address).expect("the other game is up");

    sandbox
        .run(&format!(
            "run-episode game.json {SCRIPTED} {} --seed 987",
            run_flags(&format!("report reach={address} play"))
        ))
        .exits(0);
    let reports = [0, 1].map(|slot| {
        let log = sandbox.read(&format!("results/logs/policy_agent_{slot}.log"));
        assert!(log.ends_with(": false\n"), "{log}");
        serde_json::from_str::<Value>(log.lines().next().unwrap()).unwrap()
    });
    assert_ne!(reports[0]["network"], reports[1]["network"]);
    const NET_RAW: u64 = 1 << 13;
    assert_eq!(
        u64::from_str_radix(reports[0]["capabilities"].as_str().unwrap(), 16).unwrap() & NET_RAW,
        0
    );
    assert_eq!(
        json!([
            reports[0]["no_new_privileges"],
            reports[0]["sees_workspace"]
        ]),
        json!(["1", false])
    );
    let mut names: Vec<_> = reports[0]["env"]
        .as_object()
        .unwrap()
        .keys()
        .filter(|name| name.starts_with("CO"))
        .collect();
    names.sort();
    assert_eq!(
        names,
        [
            "COGAMES_ENGINE_WS_URL",
            "COWORLD_PLAYER_ARTIFACT_UPLOAD_URL",
            "COWORLD_PLAYER_WS_URL"
        ]
    );
}

#[test]
#[ignore = "needs Docker"]
fn only_the_engines_record_makes_a_137_out_of_memory() {
    let sandbox = Sandbox::with_contained_game(&[]);
    sandbox.edit("game.json", |game| {
        game["player"][0]["resources"] = json!({"limits": {"memory": "32Mi"}})
    });
    let run = |steps| {
        sandbox
            .run(&format!(
                "run-episode game.json bot {SCRIPTED} {} --json",
                run_flags(steps)
            ))
            .exits(1)
    };
    assert_eq!(
        run("eat-memory=200")
            .says("ran out of memory (its limit is 32 MiB)")
            .blame(),
        json!(["player_error", "player", 1])
    );
    assert_eq!(
        sandbox.json("results/player_status.json")["players"][1]["reason"],
        "OOMKilled"
    );
    assert!(
        !run("exit=137")
            .says("exited with status 137")
            .stderr
            .contains("memory")
    );
}

#[test]
#[ignore = "needs Docker"]
fn a_player_image_runs_the_command_that_it_can() {
    let sandbox = Sandbox::with_contained_game(&[]);
    sandbox.derive_image(
        "sandlot-test-own:1",
        r#"CMD ["scripted", "player", "say=own", "play"]"#,
    );
    sandbox
        .run("scrimmage game.json sandlot-test-own:1")
        .exits(0)
        .says("`scripted player play`, from the manifest");
    sandbox
        .run("scrimmage bottom-of-the-ninth sandlot-test-own:1")
        .exits(0)
        .says("say=own play`, from the image");
    sandbox.write("image/sandlot", "");
    sandbox.derive_image(
        "sandlot-test-wheel:1",
        "COPY sandlot /bin/\nENV PATH=$PATH:/bin\nCMD [\"scripted\", \"player\", \"say=own\", \"play\"]",
    );
    sandbox
        .run("scrimmage bottom-of-the-ninth sandlot-test-wheel:1")
        .exits(0)
        .says("say=own play`, from the image");
    sandbox
        .run(&format!("scrimmage bottom-of-the-ninth {SCRIPTED}"))
        .exits(1)
        .says("`sandlot player heuristic`")
        .says("--run PROGRAM");
    let ran = sandbox
        .run("scrimmage game.json sandlot-test-own:1 --run python --json")
        .exits(1);
    assert_eq!(
        ran.says("`python`, from --run")
            .says("--run scripted --run player")
            .blame(),
        json!(["player_error", "player", 0])
    );
}

#[test]
#[ignore = "needs Docker"]
fn images_are_checked_before_anything_starts() {
    let sandbox = Sandbox::with_contained_game(&[]);
    sandbox
        .run("run-episode game.json bot absent:dev")
        .exits(1)
        .says("absent:dev of slot 1 is not on this machine");
    sandbox
        .run("run-episode game.json 127.0.0.1:1/absent")
        .exits(1)
        .says("pulling it failed");
    assert!(!sandbox.path("results").exists());

    let config =
        json!({"architecture": "s390x", "os": "linux", "config": {}, "rootfs": {"type": "layers"}});
    let index =
        json!([{"Config": "config.json", "RepoTags": ["sandlot-test-foreign:1"], "Layers": []}]);
    sandbox.write("config.json", config.to_string());
    sandbox.write("manifest.json", index.to_string());
    assert!(
        sandbox
            .command("tar", "-cf image.tar config.json manifest.json")
            .status()
            .unwrap()
            .success()
    );
    docker(&format!("load -i {}", sandbox.path("image.tar").display()));
    sandbox
        .run("run-episode game.json sandlot-test-foreign:1")
        .says("is for linux/s390x")
        .says("--platform linux/");
}

#[test]
#[ignore = "needs Docker"]
fn a_player_with_a_start_up_check_is_ready_before_the_game_starts() {
    let sandbox = Sandbox::with_contained_game(&[]);
    let with_steps = |steps: &[&str]| {
        sandbox.edit("game.json", |game| {
            game["player"][0]["startup"] = json!({"port": 9000, "timeout_seconds": 20});
            game["player"][0]["run"] = json!([&["scripted", "player"], steps].concat());
        });
        sandbox.run("run-episode game.json --json")
    };
    with_steps(&["serve=9000", "sleep=10", "play"]).exits(0);
    assert_eq!(
        with_steps(&["exit=2"]).json()["failures"][0]["phase"],
        "player start-up"
    );
}

#[test]
#[ignore = "needs Docker"]
fn a_fault_of_the_host_counts_against_nobody_and_is_played_again() {
    let sandbox = Sandbox::with_contained_game(&[]);
    sandbox.edit("game.json", |game| {
        game["player"][0]["resources"] = json!({"requests": {"gpu": 1}})
    });
    let line = "run-episode game.json -n 50 --jobs 1 --json";
    for flags in ["", "--resume"] {
        let summary = sandbox.run(&format!("{line} {flags}")).exits(3).json();
        assert_eq!(
            json!([
                summary["failures_by_party"]["host"],
                summary["scored"],
                summary["stopped"]
            ]),
            json!([3, 0, "host_failures"])
        );
    }
}

#[test]
#[ignore = "needs Docker"]
fn no_signal_leaves_anything_behind() {
    let sandbox = Sandbox::with_contained_game(&[]);
    let volumes = docker("volume ls -q");
    for (signal, phase) in [
        (Signal::INT, "Playing"),
        (Signal::TERM, "[game] tokens"),
        (Signal::INT, "[slot 0] up"),
    ] {
        let mut run = sandbox.start(&format!(
            "run-episode game.json {SCRIPTED} {} --follow",
            run_flags("say=up hang")
        ));
        let pid = run.id();
        run.line_with(phase);
        run.signal(signal);
        run.finish().exits(130);
        nothing_is_left_of(pid);
    }
    let run = hanging_episode(&sandbox);
    let pid = run.id();
    sandbox.run("clean").exits(0);
    assert_eq!(
        owned_by(pid, "container").len(),
        3,
        "a live run is left alone"
    );
    run.signal(Signal::KILL);
    run.finish();
    sandbox.run("run-episode game.json").exits(0);
    nothing_is_left_of(pid);
    assert_eq!(docker("volume ls -q"), volumes);
}

#[test]
#[ignore = "needs Docker, and root to act as another user"]
fn output_belongs_to_the_user_whoever_the_containers_run_as() {
    const USER: u32 = 4242;
    let sandbox = Sandbox::with_contained_game(&["private-files"]);
    sandbox.derive_image("sandlot-test-user:1", "USER 1000");
    std::fs::copy(SANDLOT, sandbox.path("sandlot")).unwrap();
    std::fs::set_permissions(sandbox.path(""), PermissionsExt::from_mode(0o777)).unwrap();
    let engine_group = std::fs::metadata("/var/run/docker.sock").unwrap().gid();
    let run_as_user = |line: &str| {
        let mut command = sandbox.command(sandbox.path("sandlot"), line);
        command.uid(USER).gid(engine_group);
        sandbox.spawn(command).finish().exits(0);
        for file in sandbox.files("out") {
            assert!(
                !file.starts_with('.')
                    && sandbox.path("out").join(&file).metadata().unwrap().uid() == USER,
                "{file}"
            );
        }
    };
    run_as_user("run-episode bottom-of-the-ninth --runtime docker -o out");
    for (game_image, flags) in [SCRIPTED, "sandlot-test-user:1"]
        .into_iter()
        .flat_map(|image| [(image, ""), (image, "--reuse-containers")])
    {
        sandbox.edit("game.json", |game| {
            game["game"]["runnable"]["image"] = json!(game_image)
        });
        run_as_user(&format!(
            "run-episode game.json {SCRIPTED} {} -o out {flags}",
            run_flags("artifact play")
        ));
        assert_eq!(
            [
                sandbox.read("out/policy_artifact_1.zip"),
                sandbox.read("out/private/note")
            ],
            ["zip", "mine"]
        );
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_pure_bundled_policy_has_no_network_and_a_users_has_its_own() {
    let sandbox = Sandbox::with_engine();
    let mut run = sandbox.start(&format!(
        "run-episode bottom-of-the-ninth heuristic {} {} --follow",
        scripted_image(),
        run_flags("play=2 say=played hang")
    ));
    run.line_with("[slot 1] played");
    let mut containers = owned_by(run.id(), "container");
    containers.sort();
    let networks_of = |name: &String| {
        let template = "{{range $name, $_ := .NetworkSettings.Networks}}{{$name}}{{end}}";
        docker(&format!("inspect --format '{template}' {name}"))
    };
    let networks: Vec<_> = containers.iter().map(networks_of).collect();
    let lane = &*owned_by(run.id(), "network")[0];
    assert_eq!(networks, [lane, "none", lane]);
}

#[test]
#[ignore = "needs Docker"]
fn a_single_episode_seats_a_program_that_must_come_first_and_leaves_nothing_for_long() {
    let sandbox = Sandbox::with_engine();
    sandbox.write(
        "image/Dockerfile",
        format!(
            "FROM python:3.12-slim\nCOPY --from={} /bin/scripted /bin/\n",
            scripted_image()
        ),
    );
    let image = "sandlot-test-first:1";
    docker(&format!(
        "build -q -t {image} {}",
        sandbox.path("image").display()
    ));
    for (script, is_first) in [("echo $$", false), ("echo $$; [ $$ = 1 ] || exit 9", true)] {
        let run = sandbox.start(&format!(
            "run-episode at-bat {image} heuristic -o out --run sh --run -c --run '{script}; exec scripted player play'"
        ));
        let pid = run.id();
        run.finish().exits(0);
        assert_eq!(
            sandbox.read("out/logs/policy_agent_0.log") == "1\n",
            is_first
        );
        let left = || [owned_by(pid, "container"), owned_by(pid, "network")].concat();
        wait_until("the removal", || left().is_empty().then_some(()));
    }
}
