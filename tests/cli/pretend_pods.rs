//! The runner's own part of a batch on Kubernetes, with no cluster.

use std::time::Duration;

use crate::support::pretend_cluster::PretendCluster;
use crate::support::*;

#[test]
fn each_episode_from_many_pods_counts_once_and_keeps_its_files() {
    let sandbox = Sandbox::with_game(&[]).env("KUBECONFIG", "kubeconfig");
    sandbox
        .run("run-episode game.json --runtime process -o one")
        .exits(0);
    // A file of this size is written before its episode's record has come.
    sandbox.write("one/replay", "a long replay\n".repeat(30_000));
    let cluster = PretendCluster::start(&sandbox.path("one"), 8, Duration::ZERO);
    sandbox.write("kubeconfig", &cluster.kubeconfig);
    let line =
        "run-episode game.json --runtime kubernetes --map-image sandlot=s:1 -n 30 -j 8 -o out";

    sandbox.run(line).exits(0);
    let records = sandbox.lines("out/episodes.jsonl");
    assert!(
        records
            .iter()
            .map(|it| it["episode"].as_u64().unwrap())
            .eq(1..=30)
    );
    for name in ["replay", "results.json"] {
        let [kept, sent] =
            ["out/episode-0030", "one"].map(|it| sandbox.read(&format!("{it}/{name}")));
        assert!(kept == sent, "{name}");
    }

    // Only files whose recorded digests are right are replaced without a trace.
    sandbox.run(&format!("{line} --keep none")).exits(0);
    assert_eq!(
        sandbox.files("out"),
        ["batch.json", "episodes.jsonl", "summary.json"]
    );
}
