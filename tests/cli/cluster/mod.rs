//! `--runtime kubernetes`, on the real cluster of `.ci/cluster`, with only the shipped Role.

mod hub;

use std::process::Command;
use std::sync::OnceLock;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::containers::run_flags;
use crate::support::docker::*;
use crate::support::upstream::Upstream;
use crate::support::*;

const SECRET: &str = "sk-0123456789";

fn rig(line: &str) -> String {
    let mut command = Command::new(format!("{ROOT}/.ci/cluster"));
    let output = command.args(shlex::split(line).unwrap()).output().unwrap();
    assert!(
        output.status.success(),
        "{line}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// A folder with the scripted game, and a namespace with an account.
struct Tenant {
    sandbox: Sandbox,
    namespace: &'static str,
}

impl Tenant {
    fn new(namespace: &'static str) -> Self {
        let tenant = Self {
            sandbox: Sandbox::with_contained_game(&[]),
            namespace,
        };
        tenant.kubectl(&format!("create namespace {namespace}"));
        tenant.kubectl(&format!("apply -f {ROOT}/deploy/kubernetes"));
        tenant.kubectl("create serviceaccount author");
        tenant.kubectl(&format!(
            "create rolebinding a --role sandlot --serviceaccount {namespace}:author"
        ));
        let mut config: Value =
            serde_json::from_str(&tenant.kubectl("config view --flatten -o json")).unwrap();
        config["users"][0]["user"] = json!({"token": tenant.kubectl("create token author")});
        tenant.sandbox.write("kubeconfig", config.to_string());
        static LOADED: OnceLock<()> = OnceLock::new();
        LOADED.get_or_init(|| {
            let doctor = tenant.start("doctor").finish().says("allows a batch");
            let own = doctor
                .stdout
                .split_whitespace()
                .find(|word| word.starts_with("sandlot:bin-"));
            rig(&format!("load {} {SCRIPTED}", own.unwrap()));
        });
        tenant
    }

    fn kubectl(&self, line: &str) -> String {
        rig(&format!(
            "run kubectl --namespace {} {line}",
            self.namespace
        ))
    }

    fn start(&self, line: &str) -> Started {
        let line = format!(
            "run env KUBECONFIG=kubeconfig {SANDLOT} {line} --namespace {}",
            self.namespace
        );
        self.sandbox
            .spawn(self.sandbox.command(format!("{ROOT}/.ci/cluster"), &line))
    }

    fn batch(&self, line: &str) -> Started {
        self.start(&format!("{line} --runtime kubernetes -o out --json"))
    }

    fn wait_for_episodes(&self, count: usize) {
        let played = || std::fs::read_to_string(self.sandbox.path("out/episodes.jsonl")).ok();
        wait_until("episodes", || {
            played().filter(|lines| lines.lines().count() >= count)
        });
    }

    fn nothing_is_left(&self) {
        let left = || self.kubectl("get jobs,pods,secrets -o name");
        wait_until("the namespace to be empty", || {
            left().is_empty().then_some(())
        });
    }

    fn each_counts_once(&self, planned: u64) {
        let lines = self.sandbox.lines("out/episodes.jsonl");
        let mut numbers: Vec<_> = lines
            .iter()
            .map(|line| line["episode"].as_u64().unwrap())
            .collect();
        numbers.sort();
        assert_eq!(numbers, (1..=planned).collect::<Vec<_>>());
    }
}

#[test]
fn what_cannot_go_to_a_cluster_is_refused_before_one_is_asked() {
    let sandbox = Sandbox::with_game(&[]).env("KUBECONFIG", "/no/kubeconfig");
    let run = |line: &str| sandbox.run(&format!("{line} --runtime kubernetes"));
    run("run-episode at-bat 'cmd:./scripted player' random")
        .exits(1)
        .says("a pod cannot reach");
    run("run-episode at-bat heurstic")
        .exits(1)
        .says("did you mean `heuristic`?");
    run("run-episode at-bat far/bot:1")
        .exits(1)
        .says("--run PROGRAM");
    run("run-episode at-bat --context none")
        .exits(1)
        .says("there is no cluster to play on");
    run("certify at-bat")
        .exits(2)
        .says("does not run on Kubernetes");
    assert!(!sandbox.path("coworld-results").exists());
}

#[test]
#[ignore = "needs a cluster"]
fn every_batch_verb_gives_the_bytes_of_the_other_runtimes() {
    let tenant = Tenant::new("bytes");
    let sandbox = &tenant.sandbox;
    for line in [
        "run-episode bot-arena heuristic -n 4 --verify-replay",
        "compare bottom-of-the-ninth heuristic random --pairs 2",
        "tournament at-bat heuristic random equilibrium --pairs 1",
    ] {
        let line = format!("{line} --seed 1 --jobs 2");
        assert_eq!(
            tenant.batch(&line).finish().exits(0).json()["runtime"],
            "kubernetes"
        );
        sandbox
            .run(&format!("{line} --runtime process -o peer"))
            .exits(0);
        assert_eq!(sandbox.files("out"), sandbox.files("peer"));
        for file in [
            "replay",
            "results.json",
            "logs/game.stderr.log",
            "logs/policy_agent_0.log",
        ] {
            let read = |folder| sandbox.read(&format!("{folder}/episode-0004/{file}"));
            assert_eq!(read("out"), read("peer"), "{line}: {file}");
        }
    }
    tenant.nothing_is_left();
}

#[test]
#[ignore = "needs a cluster"]
fn a_player_has_its_own_secret_and_nothing_else() {
    let tenant = Tenant::new("secrets");
    let players = format!("{SCRIPTED} {}", run_flags("report fork artifact play"));
    let run = tenant.batch(&format!(
        "run-episode game.json {players} -n 200 -j 1 --secret-env 0:KEY={SECRET}"
    ));
    tenant.wait_for_episodes(2);
    let get = |what| {
        serde_json::from_str::<Value>(&tenant.kubectl(&format!("get {what} -o json"))).unwrap()
    };
    let (pods, secrets) = (get("pods,jobs"), get("secrets"));
    run.signal(Signal::INT);
    run.finish().exits(130);
    tenant.nothing_is_left();

    assert_eq!(
        secrets["items"][0]["metadata"]["ownerReferences"][0]["kind"],
        "Job"
    );
    assert!(!pods.to_string().contains(SECRET) && !pods.to_string().contains("serviceaccount"));
    let report = |slot| {
        tenant
            .sandbox
            .json(&format!("out/episode-0002/logs/policy_agent_{slot}.log"))
    };
    assert_eq!(
        json!([report(0)["env"]["KEY"], report(1)["env"]["KEY"]]),
        json!(["***", null])
    );
    let seen = [
        "processes",
        "artifacts",
        "no_new_privileges",
        "sees_workspace",
    ]
    .map(|key| report(1)[key].clone());
    assert_eq!(json!(seen), json!([2, 0, "1", false]));
    assert_eq!(
        tenant
            .sandbox
            .read("out/episode-0002/policy_artifact_1.zip"),
        "zip"
    );
}

#[test]
#[ignore = "needs a cluster"]
fn a_deleted_pod_and_an_absent_api_server_cost_no_episode() {
    let tenant = Tenant::new("losses");
    let players = format!("{SCRIPTED} {}", run_flags("sleep=0.3 play"));
    let mut run = tenant.batch(&format!("run-episode game.json {players} -n 60 -j 2"));
    tenant.wait_for_episodes(4);
    tenant.kubectl("delete pods --all --wait=false");
    run.line_with("will be played again");
    tenant.wait_for_episodes(30);
    rig("away 5");
    let summary = run.finish().exits(0).says("cannot watch the pods").json();
    assert_eq!(
        json!([summary["completed"], summary["failed"]]),
        json!([60, 0])
    );
    tenant.each_counts_once(60);
    tenant.nothing_is_left();
}

#[test]
#[ignore = "needs a cluster"]
fn a_killed_run_leaves_nothing_for_long_and_is_resumed() {
    let tenant = Tenant::new("killed");
    let players = format!("{SCRIPTED} {}", run_flags("sleep=0.2 play"));
    let line = format!("run-episode game.json {players} -n 20 -j 1 --secret-env KEY={SECRET}");
    let run = tenant.batch(&format!("{line} --cluster-timeout-seconds 15"));
    tenant.wait_for_episodes(2);
    run.signal(Signal::KILL);
    run.finish();
    assert_ne!(tenant.kubectl("get jobs -o name"), "");
    tenant.nothing_is_left();
    assert_eq!(
        tenant
            .batch(&format!("{line} --resume"))
            .finish()
            .exits(0)
            .json()["completed"],
        20
    );
    tenant.each_counts_once(20);
}

#[test]
#[ignore = "needs a cluster"]
fn what_stands_in_the_way_is_named() {
    let tenant = Tenant::new("obstacles");
    let resources = |value| {
        tenant
            .sandbox
            .edit("game.json", |game| game["player"][0]["resources"] = value)
    };
    let run = |flags: &str| {
        tenant
            .batch(&format!("run-episode game.json {flags}"))
            .finish()
    };

    let elsewhere = format!("--map-image {SCRIPTED}=127.0.0.1:1/scripted:1");
    run(&elsewhere)
        .exits(1)
        .says("cannot pull the image 127.0.0.1:1/scripted:1")
        .says("docker push");

    resources(json!({"limits": {"memory": "48Mi"}}));
    let ran = run(&format!(
        "bot {SCRIPTED} {} -n 2 -j 1",
        run_flags("eat-memory=200")
    ));
    let ran = ran.exits(1).says("ran out of memory (its limit is 48 MiB)");
    assert_eq!(ran.blame(), json!(["player_error", "player", 1]));
    assert_eq!(ran.json()["failures_by_party"]["player"], 2);

    resources(json!({"requests": {"cpu": "999"}}));
    let briefly = "--cluster-timeout-seconds 5";
    run(briefly)
        .exits(3)
        .says("warning: a pod cannot be scheduled")
        .says("Insufficient cpu");

    tenant.kubectl("label namespace obstacles pod-security.kubernetes.io/enforce=restricted");
    run(briefly)
        .exits(3)
        .says("cannot create a pod")
        .says("violates PodSecurity");

    tenant.kubectl(r#"patch role sandlot --type json -p '[{"op": "remove", "path": "/rules/1"}]'"#);
    run("").exits(3).says("this account may not watch pods");
    tenant
        .start("doctor")
        .finish()
        .says("this account may not watch pods");
    tenant.nothing_is_left();
}

#[test]
#[ignore = "needs a cluster"]
fn pods_call_a_model_through_the_relay_on_this_machine_and_share_its_budget() {
    let mut tenant = Tenant::new("relay");
    tenant.sandbox = tenant.sandbox.with_the_key();
    let sandbox = &tenant.sandbox;
    let upstream = Upstream::of(
        sandbox.spawn(sandbox.command(format!("{ROOT}/.ci/cluster"), "run ./scripted upstream")),
    );
    let run = "--run scripted --run player --run report --run consult";
    let line = format!(
        "run-episode game.json {SCRIPTED} {run} --use-llm {} -n 4 -j 2",
        upstream.flag
    );
    let stopped = tenant
        .batch(&format!("{line} --llm-budget 0.255"))
        .finish()
        .exits(1)
        .json();
    assert_eq!(
        (&stopped["stopped"], sandbox.paid_calls().len()),
        (&json!("llm_budget"), 25)
    );

    let resumed = tenant
        .batch(&format!("{line} --resume"))
        .finish()
        .exits(0)
        .json();
    assert_eq!(resumed["llm"]["slots"][1]["calls"], 20);
    assert_eq!(sandbox.lines("out/episode-0004/llm_calls_0.jsonl").len(), 5);
    sandbox.assert_the_key_is_not_in("out");
    tenant.nothing_is_left();
}
