//! Uploads and leaderboards, at two sizes of a league's history.

use futures_util::future::join_all;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Hub, block_on, quantile, timed, token};
use crate::measure::{Bench, verdict};

const CLIENTS: usize = 50;
const ENTRANTS: u32 = 40;

/// Writes a league's records straight into the store: playing them would take days.
pub fn record(store: &rusqlite::Connection, episodes: u32) {
    let script = format!(
        r#"BEGIN;
        INSERT INTO games (id, name, version, origin, manifest) VALUES ('cow_bottom-of-the-ninth', 'bottom-of-the-ninth', '', 'bundled', '');
        INSERT INTO jobs (id, kind, game) VALUES (1, 'round', 'cow_bottom-of-the-ninth');
        INSERT INTO leagues (id, name, game, game_id, terms) VALUES ('l', 'l', 'bottom-of-the-ninth', 'cow_bottom-of-the-ninth',
            '{{"settings":[],"pairs":1,"entries":1,"timeout_seconds":60,"allows_internet":false,"team":[]}}');
        CREATE TEMP TABLE numbers AS WITH RECURSIVE up(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM up LIMIT {episodes}) SELECT n FROM up;
        INSERT INTO policies (id, owner, name, version, created_at) SELECT 'p' || n, 1, 'old', n, '' FROM numbers LIMIT {ENTRANTS};
        INSERT INTO entrants (league, policy, label, status) SELECT 'l', id, id, 'active' FROM policies;
        INSERT INTO pairings (one, other, is_due) SELECT a.id, b.id, 0 FROM entrants a, entrants b WHERE a.id > b.id;
        CREATE TEMP TABLE size AS SELECT count(*) AS pairings FROM pairings;
        INSERT INTO episodes (id, job, number, status, seats) SELECT n + 1, 1, n + 1, 'completed', '[]' FROM numbers;
        INSERT INTO league_episodes (turn, id, one, other, pair, side, outcome)
            SELECT n + 1, n + 1, one, other, n / 2 / pairings + 1, n % 2, json_object('sides', json_array(n % 2, 1 - n % 2), 'half_points', 2 * (abs(random()) % (one + other) < one))
            FROM numbers, size JOIN pairings ON pairings.rowid = n / 2 % pairings + 1;
        INSERT INTO episode_files SELECT id, 'replay', randomblob(3000) FROM episodes;
        UPDATE pairings SET (played, pentanomial) = (
            SELECT count(*), json_array(sum(points = 0), 0, sum(points = 2), 0, sum(points = 4)) FROM (
                SELECT sum(outcome ->> 'half_points') AS points FROM league_episodes WHERE (one, other) = (pairings.one, pairings.other) GROUP BY pair));
        COMMIT;"#
    );
    store.execute_batch(&script).unwrap();
}

async fn client(hub: &Hub, token: &str, number: usize) {
    for round in 0..10 {
        let content = format!("{number} {round} ").repeat(20_000);
        let hash: String = Sha256::digest(&content)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let file = json!({"name": "bot", "content_hash": hash, "size_bytes": content.len()});
        let address = hub
            .call(
                token,
                "/observatory/stats/policies/files/upload",
                Some(file.clone()),
            )
            .await;
        hub.http
            .put(address["upload_url"].as_str().unwrap())
            .body(content)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
        assert_eq!(
            hub.call(
                token,
                "/observatory/stats/policies/files/complete",
                Some(file)
            )
            .await["version"],
            round + 1
        );
        for path in [
            "/leagues/l",
            "/api/leagues/l",
            &format!("/policies/versions/p{round}"),
            &format!("/api/episodes/{}", 1 + 97 * number),
        ] {
            hub.call(token, path, None).await;
        }
    }
}

pub fn run(bench: &Bench) {
    let hubs = [10_000, 100_000].map(|episodes| {
        let home = format!("home-{episodes}");
        let tokens: Vec<_> = (0..CLIENTS)
            .map(|number| token(bench, &home, number))
            .collect();
        let store = rusqlite::Connection::open(bench.path(&home).join("store.sqlite")).unwrap();
        record(&store, episodes);
        (Hub::start(bench, &home, ""), store, tokens, episodes)
    });
    block_on(async {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..200 {
            for ((hub, store, _, episodes), times) in hubs.iter().zip(&mut times) {
                // As after a new pair, so that the leaderboard is worked out afresh.
                store
                    .execute("UPDATE leagues SET revision = revision + 1", [])
                    .unwrap();
                let (board, time) = timed(hub.call("", "/api/leagues/l", None)).await;
                assert_eq!(board["episodes"], *episodes);
                times.push(time);
            }
        }
        for (hub, _, tokens, episodes) in &hubs {
            let (_, time) = timed(join_all(
                tokens
                    .iter()
                    .enumerate()
                    .map(|(number, token)| client(hub, token, number)),
            ))
            .await;
            println!(
                "  at {episodes} episodes: {CLIENTS} clients made 500 uploads and 2,000 reads in {time:.0} ms, with no error"
            );
        }
        let ([few, many], [small, large]) = (
            times.map(|mut times| quantile(&mut times, 0.5)),
            [0, 1].map(|size| hubs[size].0.peak_memory()),
        );
        println!(
            "  leaderboard: {few:.2} and {many:.2} ms; peak memory: {small:.1} and {large:.1} MiB"
        );
        verdict("leaderboard at 100,000 / at 10,000", many / few, ..=2.0);
        verdict("memory at 100,000 / at 10,000", large / small, ..=2.0);
    });
}
