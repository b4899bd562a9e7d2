//! A request beside the same batch run here, and reads while many clients watch.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Hub, block_on, leagues, quantile, timed, token};
use crate::measure::{Bench, interleave, sandlot, verdict};

const V2: &str = "/observatory/v2";
const WATCHERS: usize = 200;
const USERS: usize = 20;
const LEAGUE_EPISODES: u32 = 200_000;
/// Of 100 episodes each.
const OLD_REQUESTS: usize = 8000;
const WATCHED_FOR: Duration = Duration::from_secs(30);

fn request(players: [&str; 2]) -> Value {
    let roster = players.map(|name| json!({"player": {"policy_ref": name}}));
    json!({"coworld_id": "bottom-of-the-ninth", "roster": roster, "num_episodes": 100})
}

/// The Python starter against `heuristic`, with each command's own defaults.
pub fn beside_a_batch(bench: &Bench) {
    const IMAGE: &str = "sandlot-bench-starter:1";
    bench.sandlot("init player starter");
    bench.run("docker", &format!("build -q -t {IMAGE} starter"));
    let (token, hub) = (
        token(bench, "home-request", 0),
        Hub::start(bench, "home-request", ""),
    );
    let on_the_hub = |line: &str| {
        bench.run(
            "env",
            &format!(
                "SANDLOT_TOKEN={token} {} {line} --server {}",
                sandlot(),
                hub.url
            ),
        )
    };
    on_the_hub(&format!("upload-policy {IMAGE} -n mine"));
    bench.write("request.json", &request(["mine", "heuristic"]));
    let here = || {
        let summary = bench.summary(&format!(
            "run-episode bottom-of-the-ninth {IMAGE} heuristic --variant default -n 100 --no-sharing"
        ));
        assert_eq!(summary["completed"], 100);
    };
    let there = || {
        let made: Value =
            serde_json::from_str(&on_the_hub("xp-request create request.json --json")).unwrap();
        on_the_hub(&format!("xp-request watch {}", made["id"]));
    };
    let [here, there] = interleave(
        3,
        [
            ("run-episode -n 100", &here),
            ("xp-request create and watch", &there),
        ],
    );
    verdict("request / batch", there / here, ..=1.2);
}

/// Writes ended requests straight into the store, after a league's records.
fn record(store: &rusqlite::Connection) {
    leagues::record(store, LEAGUE_EPISODES);
    let script = format!(
        r#"BEGIN;
        INSERT INTO jobs (id, kind, game, owner, completed, completed_at)
            SELECT n + 2, 'request', 'cow_bottom-of-the-ninth', n % {USERS} + 1, 100, '' FROM numbers LIMIT {OLD_REQUESTS};
        INSERT INTO episodes (job, number, status, seats, outcome, files)
            SELECT id, n + 1, 'completed',
                json_array(json_object('label', 'u0/old:v1', 'policy', 'p' || (id % 40), 'owner', 1), json_object('label', 'heuristic')),
                '{{"seed": 1, "scores": [3, 4]}}', '{{"replay": 3000, "results.json": 300}}'
            FROM jobs CROSS JOIN (SELECT n FROM numbers LIMIT 100) WHERE id > 1;
        INSERT INTO episode_files SELECT id, 'replay', randomblob(300) FROM episodes WHERE job > 1;
        INSERT INTO appearances SELECT seats ->> '$[0].policy', id FROM episodes WHERE job > 1;
        COMMIT;"#
    );
    store.execute_batch(&script).unwrap();
}

/// Follows one request after another, as `xp-request watch` does. Counts the answers.
async fn watch(hub: &Hub, token: &str, newest: &Cell<Option<u64>>, answers: &Cell<u64>) {
    while let Some(id) = newest.get() {
        let (route, mut rest) = (
            format!("{V2}/episode-requests/changes?ids=xreq_{id}"),
            String::new(),
        );
        while newest.get() == Some(id) {
            let page = hub.call(token, &format!("{route}{rest}"), None).await;
            rest = format!(
                "&wait_seconds=2&cursor={}",
                page["next_cursor"].as_str().unwrap()
            );
            answers.set(answers.get() + 1);
            let has_ended = page["batches"][0]["status"] == "completed";
            let pause = page["poll_after_seconds"].as_u64().unwrap() * 1000;
            tokio::time::sleep(Duration::from_millis(if has_ended { 500 } else { pause })).await;
        }
    }
}

/// Each user keeps a request going, which ten clients watch. The episodes are function calls, so
/// they end far more often than any in containers could.
pub fn watchers(bench: &Bench) {
    let home = "home-watchers";
    let tokens: Vec<_> = (0..USERS)
        .map(|number| token(bench, home, number))
        .collect();
    let store = rusqlite::Connection::open(bench.path(home).join("store.sqlite")).unwrap();
    record(&store);
    let count = || {
        store
            .query_row(
                "SELECT count(*) FROM episodes WHERE status = 'completed'",
                [],
                |row| row.get::<_, i64>(0),
            )
            .unwrap()
    };
    let (stored, hub) = (count(), Hub::start(bench, home, ""));
    let (newest, answers) = ([(); USERS].map(|()| Cell::new(Some(2))), Cell::new(0));
    let mut times = block_on(async {
        // A leaderboard reads its league's history once.
        let (_, first) = timed(hub.call("", "/api/leagues/l", None)).await;
        println!("  the first leaderboard after a start: {first:.0} ms");
        let (began, hub, tokens, newest) = (Instant::now(), &hub, &tokens, &newest);
        let ask = async |user: usize| {
            let route = format!("{V2}/experience-requests");
            while began.elapsed() < WATCHED_FOR {
                let made = hub
                    .call(
                        &tokens[user],
                        &route,
                        Some(request(["heuristic", "random"])),
                    )
                    .await;
                let id = made["id"].as_str().unwrap();
                newest[user].set(id.trim_start_matches("xreq_").parse().ok());
                while hub
                    .call(&tokens[user], &format!("{route}?limit=1"), None)
                    .await["entries"][0]["status"]
                    != "completed"
                {
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
            }
            newest[user].set(None);
        };
        let read = async {
            let mut times = Vec::new();
            for round in (0..).take_while(|_| began.elapsed() < WATCHED_FOR) {
                let (job, episode) = (
                    2 + round * 7919 % OLD_REQUESTS,
                    200_001 + round * 104_729 % 800_000,
                );
                for path in [
                    format!("{V2}/experience-requests"),
                    format!("{V2}/experience-requests/xreq_{job}"),
                    format!("{V2}/episode-requests?ids=xreq_{job}&view=results"),
                    format!("{V2}/episode-requests/changes?ids=xreq_{job}"),
                    format!(
                        "{V2}/episode-requests/download-manifest?ids=xreq_{job}&include=replay"
                    ),
                    format!("{V2}/episode-requests/ereq_{episode}"),
                    format!("{V2}/policy-versions/p{}/episode-requests", round % 40),
                    format!("{V2}/divisions/div_l/leaderboard"),
                ] {
                    times.push(timed(hub.call(&tokens[round % USERS], &path, None)).await.1);
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            }
            times
        };
        let watching = (0..WATCHERS).map(|client| {
            watch(
                hub,
                &tokens[client % USERS],
                &newest[client % USERS],
                &answers,
            )
        });
        tokio::join!(read, join_all((0..USERS).map(ask)), join_all(watching)).0
    });
    println!(
        "  {stored} episodes stored; {} more were played, and {WATCHERS} watchers got {} answers",
        count() - stored,
        answers.get()
    );
    println!(
        "  {} reads, with a median of {:.1} ms; peak memory {:.0} MiB",
        times.len(),
        quantile(&mut times, 0.5),
        hub.peak_memory()
    );
    verdict(
        "the 99th percentile of reads, in ms",
        quantile(&mut times, 0.99),
        ..50.0,
    );
}
