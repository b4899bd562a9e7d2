//! One executor for all: turns, quotas, and kills.

use std::time::Duration;

use super::*;

fn queue_many(team: &Team, token: &str, episodes: usize) {
    let lineups = json!([["heuristic", "random"]]);
    let body = json!({"game": NINTH, "variant": "default", "settings": [], "lineups": lineups, "rounds": episodes});
    team.hub.post(token, "/api/comparisons", body).is(200);
}

#[test]
fn ten_thousand_episodes_of_one_users_do_not_hold_up_anothers_ten() {
    let team = Team::new("--jobs 1");
    queue_many(&team, &team.ada, 10_000);
    assert_eq!(
        team.play(&team.bob, house_request(10))["completed_count"],
        10
    );
    // Revisions give the order in which episodes ended.
    let meanwhile = "SELECT count(*) FROM episodes, (SELECT min(revision) AS low, max(revision) AS high FROM episodes WHERE job = 2)
        WHERE job = 1 AND revision BETWEEN low AND high";
    assert!(
        team.number(meanwhile) < 1000 && team.number("SELECT pending FROM jobs WHERE id = 1") > 0
    );
}

#[test]
fn a_full_queue_refuses_its_owner_and_nobody_else() {
    let team = Team::new("--max-queued 5");
    team.upload_a_policy(&team.ada, "mine");
    team.ask(&team.ada, request(NINTH, &["mine", "mine"], 4));
    assert!(
        team.try_to_ask(&team.ada, house_request(2)).is(429)["detail"]
            .to_string()
            .contains("4 episodes waiting")
    );
    team.try_to_ask(&team.bob, house_request(6)).is(400);
    // Nor does a job that waits for the engine hold up one that needs none.
    assert_eq!(
        team.play(&team.ada, house_request(1))["status"],
        "completed"
    );
    assert_eq!(
        team.play(&team.bob, house_request(5))["status"],
        "completed"
    );
}

/// `benches/hub-kills` runs this with a hundred.
#[test]
fn kills_lose_no_episode_and_count_none_twice() {
    let kills: usize = std::env::var("KILLS").map_or(4, |kills| kills.parse().unwrap());
    let mut team = Team::new("--jobs 2");
    let league = "admin league create bottom-of-the-ninth --id spring --no-certify --house heuristic --house random";
    team.sandbox
        .run(&format!("{league} --pairs {}", kills * 5))
        .exits(0);
    let ended = "SELECT id || outcome || files FROM episodes WHERE outcome IS NOT NULL";
    let (mut seen, mut cut_off) = (std::collections::HashSet::new(), 0);
    for kill in 0..kills {
        let id = team.ask(&team.ada, house_request(60));
        wait_until("an episode", || {
            (team.get(&team.ada, &format!("experience-requests/{id}"))["completed_count"] != 0)
                .then_some(())
        });
        std::thread::sleep(Duration::from_micros(kill as u64 * 7919 % 20_000));
        seen.extend(column(&team.sandbox, ended));
        cut_off += usize::from(team.number("SELECT sum(pending + running) FROM jobs") > 0);
        team.restart("--jobs 2");
    }
    let episodes = kills as i64 * 70;
    wait_until("all episodes", || {
        (team.number("SELECT sum(completed) FROM jobs") >= episodes).then_some(())
    });
    assert!(
        seen.is_subset(&column(&team.sandbox, ended).into_iter().collect()),
        "an episode was lost, or played again"
    );
    for count in [
        "SELECT count(*) FROM episodes",
        "SELECT count(*) FROM episodes WHERE status = 'completed'",
        "SELECT count(*) FROM episode_files WHERE name = 'replay'",
        "SELECT sum(pending + running + completed + failed + cancelled) FROM jobs",
        "SELECT 7 * count(*) FROM league_episodes",
        "SELECT 14 * sum(value) FROM pairings, json_each(pentanomial)",
    ] {
        assert_eq!(team.number(count), episodes, "{count}");
    }
    println!("{kills} kills, {cut_off} with work under way; {episodes} episodes, all there once");
}
