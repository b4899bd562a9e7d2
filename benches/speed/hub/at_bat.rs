//! A thousand at-bats at once.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;

use super::{Hub, block_on, quantile, timed};
use crate::measure::Bench;

const MATCHES: usize = 1000;
const PITCHES: [&str; 6] = [
    "fastball",
    "slider",
    "sinker",
    "curveball",
    "changeup",
    "knuckleball",
];
const SWINGS: [&str; 3] = ["take", "contact", "power"];

/// Plays one match with a pitch each `period`, checks its ledger, and gives each commit's time.
async fn play(
    hub: &Hub,
    number: usize,
    (tokens, id): &([String; 2], String),
    period: Duration,
) -> Vec<f64> {
    let (mut dice, mut times, mut sent) =
        (sandlot::Dice::new(number as u64), Vec::new(), Vec::new());
    tokio::time::sleep(period * number as u32 / MATCHES as u32).await;
    while hub
        .call("", &format!("/api/atbat/spectate/{id}"), None)
        .await["status"]
        == "live"
    {
        let (choices, taunt) = (
            [dice.pick(PITCHES), dice.pick(SWINGS)],
            format!("{number} {}", sent.len()),
        );
        for (token, choice) in tokens.iter().zip(choices) {
            times.push(
                timed(hub.call(
                    token,
                    &format!("/api/atbat/match/{id}/throw"),
                    Some(json!({"choice": choice, "taunt": taunt})),
                ))
                .await
                .1,
            );
        }
        sent.push(json!([choices[0], choices[1], taunt, taunt]));
        tokio::time::sleep(period).await;
    }
    let ledger = hub.call("", &format!("/api/atbat/replay/{id}"), None).await;
    let recorded = ledger["history"].as_array().unwrap().iter().map(|pitch| {
        json!([
            pitch["pitch"],
            pitch["swing"],
            pitch["pitcher_taunt"],
            pitch["batter_taunt"]
        ])
    });
    assert_eq!(recorded.collect::<Vec<_>>(), sent, "match {number}");
    times
}

pub fn run(bench: &Bench) {
    let _ = rustix::process::setrlimit(rustix::process::Resource::Nofile, {
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
        rustix::process::Rlimit {
            current: limit.maximum,
            ..limit
        }
    });
    for (pace, period) in [
        ("a pitch a second in each", Duration::from_secs(1)),
        ("as fast as the clients can", Duration::ZERO),
    ] {
        let hub = Hub::start(bench, &bench.new_folder(), "");
        block_on(async {
            let mut matches = Vec::new();
            for _ in 0..MATCHES {
                let (mut tokens, mut place) = (Vec::new(), json!(null));
                for _ in 0..2 {
                    let agent = hub
                        .call("", "/api/atbat/register", Some(json!({"name": "n"})))
                        .await;
                    tokens.push(agent["player_token"].as_str().unwrap().to_owned());
                    place = hub
                        .call(
                            &tokens[tokens.len() - 1],
                            "/api/atbat/queue",
                            Some(json!({})),
                        )
                        .await;
                }
                matches.push((
                    tokens.try_into().unwrap(),
                    place["match_id"].as_str().unwrap().to_owned(),
                ));
            }
            let (times, all) = timed(join_all(
                matches
                    .iter()
                    .enumerate()
                    .map(|(number, seated)| play(&hub, number, seated, period)),
            ))
            .await;
            let mut times = times.concat();
            let [median, p99] = [0.5, 0.99].map(|share| quantile(&mut times, share));
            println!(
                "  {MATCHES} at-bats, {pace}: {} commits in {all:.0} ms, none lost or crossed",
                times.len()
            );
            println!(
                "    a commit takes {median:.2} ms at the median and {p99:.1} ms at the 99th percentile; peak memory {:.1} MiB",
                hub.peak_memory()
            );
        });
    }
}
