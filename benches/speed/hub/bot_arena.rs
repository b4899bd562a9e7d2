//! A hundred ranked runs at once, each with a reader on its stream.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;

use super::{Hub, block_on, quantile};
use crate::measure::{Bench, sandlot, verdict};

const RUNS: usize = 100;
const TICKS: u32 = 120;

/// How late each tick arrived, in milliseconds. The clock is taken to start when the call that
/// starts the run is sent, which is before it really does, so none is counted as earlier than it was.
async fn govern(hub: &Hub, session: &str) -> Vec<f64> {
    let mut stream = hub
        .http
        .get(format!("{}/mcp/events", hub.url))
        .bearer_auth(session)
        .send()
        .await
        .unwrap();
    let (began, mut unread, mut lateness) = (Instant::now(), Vec::new(), Vec::new());
    hub.call(
        session,
        "/mcp/tools/call",
        Some(json!({"tool": "claim_planet", "args": {"planet_id": "sol-hub"}})),
    )
    .await;
    while lateness.len() < TICKS as usize {
        unread.extend(stream.chunk().await.unwrap().unwrap());
        while let Some(end) = memchr::memmem::find(&unread, b"\n\n") {
            let tick = lateness.len() as u64 + 1;
            if unread.starts_with(br#"data: {"type":"tick_update""#) {
                assert!(
                    unread.starts_with(
                        format!(r#"data: {{"type":"tick_update","tick":{tick},"#).as_bytes()
                    ),
                    "tick {tick} was skipped"
                );
                lateness.push((began.elapsed() - Duration::from_secs(tick)).as_secs_f64() * 1e3);
            }
            unread.drain(..end + 2);
        }
    }
    lateness
}

pub fn run(bench: &Bench) {
    let home = bench.new_folder();
    let hub = Hub::start(bench, &home, "");
    assert!(
        bench
            .command(sandlot(), "admin approve a@example.org")
            .env("SANDLOT_HOME", home)
            .output()
            .unwrap()
            .status
            .success()
    );
    let idle = hub.peak_memory();
    let mut lateness = block_on(async {
        let mut sessions = Vec::new();
        for _ in 0..RUNS {
            let agent = hub
                .call(
                    "",
                    "/arena/v1/register",
                    Some(json!({"name": "n", "email": "a@example.org"})),
                )
                .await;
            let key = format!(
                "{}:{}",
                agent["agent_id"].as_str().unwrap(),
                agent["api_key"].as_str().unwrap()
            );
            let mut run = hub
                .call(&key, "/arena/v1/runs/request", Some(json!({})))
                .await;
            while run["status"] == "queued" {
                run = hub
                    .call(
                        &key,
                        &format!("/arena/v1/runs/{}", run["run_id"].as_str().unwrap()),
                        None,
                    )
                    .await;
            }
            sessions.push(run["session_key"].as_str().unwrap().to_owned());
        }
        // All start together, so that their ticks fall together: the worst case.
        join_all(sessions.iter().map(|session| govern(&hub, session)))
            .await
            .concat()
    });
    let [median, p99] = [0.5, 0.99].map(|share| quantile(&mut lateness, share));
    println!(
        "  {RUNS} runs, {TICKS} ticks each: a tick reaches its reader {median:.1} ms late at the median"
    );
    println!(
        "  memory: {idle:.1} MiB idle, and {:.2} MiB more for each run",
        (hub.peak_memory() - idle) / RUNS as f64
    );
    verdict("milliseconds late at the 99th percentile", p99, ..50.0);
}
