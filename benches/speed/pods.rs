//! How many episodes a second the sandlot that runs a batch can take from Kubernetes.

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::containers::NINE;
use crate::measure::{Bench, memory_of, sandlot, verdict};
use crate::pretend_cluster::PretendCluster;

/// Together they could play 50,000 episodes a second.
const PODS: usize = 1000;
const TIME_FOR_AN_EPISODE: Duration = Duration::from_millis(20);

/// The pretend pods share the machine with the runner.
pub fn run(bench: &Bench) {
    bench.sandlot(&format!("{NINE} -o one"));
    let cluster = PretendCluster::start(&bench.path("one"), PODS, TIME_FOR_AN_EPISODE);
    std::fs::write(bench.path("kubeconfig"), &cluster.kubeconfig).unwrap();
    for (keep, episodes) in [("failed", 200_000.0), ("all", 20_000.0)] {
        let flags = format!("--runtime kubernetes --map-image sandlot=s:1 -j {PODS} --json");
        let line = format!(
            "{NINE} {flags} -n {episodes} --keep {keep} -o {}",
            bench.new_folder()
        );
        let mut command = bench.command(sandlot(), &line);
        command
            .env("KUBECONFIG", "kubeconfig")
            .stdout(Stdio::piped());
        let (began, mut child) = (Instant::now(), command.spawn().unwrap());
        let (mut busy, mut memory) = (0.0, 0.0);
        while child.try_wait().unwrap().is_none() {
            busy = main_thread_seconds(child.id()).unwrap_or(busy);
            memory = memory_of(child.id()).unwrap_or(memory);
            std::thread::sleep(Duration::from_millis(20));
        }
        let rate = episodes / began.elapsed().as_secs_f64();
        let summary: Value =
            serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(summary["completed"], episodes);
        let micros = 1e6 * busy / episodes;
        println!(
            "  --keep {keep}: the thread that talks to the pods takes {micros:.0} µs for each; peak {memory:.0} MiB"
        );
        verdict(
            &format!("episodes a second with --keep {keep}"),
            rate,
            10_000.0..,
        );
    }
}

fn main_thread_seconds(process: u32) -> Option<f64> {
    let times = std::fs::read_to_string(format!("/proc/{process}/schedstat")).ok()?;
    Some(times.split(' ').next()?.parse::<f64>().ok()? / 1e9)
}
