//! Many episodes on one connection for each slot, on a pretend clock.

#[path = "../examples/tic_tac_toe/rules.rs"]
mod rules;

use std::time::Duration;

use rules::TicTacToe;
use sandlot_core::referee::shared::{Begin, Breach, Report, SharedReferee};
use sandlot_core::referee::{Config, Rulebook};
use serde_json::{Value, json};

const DEADLINE: Duration = Duration::from_secs(5);

fn with_episodes(count: u64) -> SharedReferee<TicTacToe> {
    let config = Config::read(json!({"players": [{"name": "X"}, {"name": "O"}]})).unwrap();
    let mut referee = SharedReferee::new(&Rulebook::compiled(), config, None);
    (1..=count).for_each(|episode| {
        referee.begin(Begin {
            episode,
            seed: episode,
        })
    });
    referee
}

/// Plays all episodes with players that take `time` for each ask. Gives the largest frame.
fn play(referee: &mut SharedReferee<TicTacToe>, time: Duration) -> usize {
    let (mut now, mut largest) = (Duration::ZERO, 0);
    while let Some((slot, frame)) = referee.poll_frame(now) {
        let frame: Value = serde_json::from_str(&frame).unwrap();
        let messages = frame["messages"].as_array().unwrap();
        let reply = |message: &Value| json!({"type": "action", "action": {"square": message["legal"]["square"][0]}});
        let answer = json!({"replies": Vec::from_iter(messages.iter().map(reply))});
        now += time * messages.len() as u32;
        largest = largest.max(messages.len());
        referee
            .handle_answer(now, slot, answer.to_string().as_bytes())
            .unwrap();
    }
    largest
}

#[test]
fn a_slower_player_gets_smaller_frames_and_misses_nothing() {
    for (milliseconds, expected) in [(0, 256), (10, 32), (200, 2), (4999, 1)] {
        let mut referee = with_episodes(600);
        assert_eq!(
            play(&mut referee, Duration::from_millis(milliseconds)),
            expected
        );
        let ended =
            std::iter::from_fn(|| referee.poll_report()).filter_map(|report| match report {
                Report::Ended(ended) => Some(ended.files.results),
                _ => None,
            });
        let is_sound = |results: &String| results.matches(r#""timeout":0"#).count() == 2;
        assert_eq!(ended.filter(is_sound).count(), 600);
    }
}

#[test]
fn a_late_frame_ends_the_sharing_and_plays_no_fallback() {
    let mut referee = with_episodes(1);
    referee.poll_frame(Duration::ZERO).unwrap();
    assert_eq!(referee.poll_deadline(), Some(DEADLINE));
    assert_eq!(
        referee.handle_timeout(DEADLINE - Duration::from_nanos(1)),
        Ok(())
    );
    let answer = br#"{"replies": [{"type": "action", "action": {"square": 0}}]}"#;
    let what = "did not answer a frame within 5 s".to_owned();
    assert_eq!(
        referee.handle_answer(DEADLINE, 0, answer),
        Err(Breach { slot: 0, what })
    );
    assert!(referee.poll_frame(DEADLINE).is_none());
}

#[test]
fn an_answer_that_alone_would_have_needed_the_clock_ends_the_sharing() {
    let long = format!(r#"{{"replies": ["{}"]}}"#, "x".repeat(64 << 10));
    let talkative = format!(
        r#"{{"replies": [{{}}], "logs": {{"1": "{}"}}}}"#,
        "x".repeat(2 << 20)
    );
    for (slot, answer, complaint) in [
        (0, "[", "sent no list"),
        (0, r#"{"replies": []}"#, "sent 0 `replies` for 1"),
        (0, r#"{"replies": [null]}"#, "without a reply"),
        (
            0,
            r#"{"replies": [{"type": "action", "action": {}, "ask_id": 9}]}"#,
            "without a reply",
        ),
        (0, &long, "a reply of more than"),
        (0, &talkative, "printed more than"),
        (1, r#"{"replies": []}"#, "while nothing was asked"),
    ] {
        let mut referee = with_episodes(1);
        referee.poll_frame(Duration::ZERO).unwrap();
        let breach = referee
            .handle_answer(Duration::ZERO, slot, answer.as_bytes())
            .unwrap_err();
        assert!(
            breach.slot == slot && breach.what.contains(complaint),
            "{breach:?}"
        );
    }
}

#[test]
fn the_messages_of_the_first_version_are_still_read() {
    let mut lines = include_str!("../../../tests/data/sharing-1/messages.jsonl").lines();
    let begin: Begin = serde_json::from_str(lines.next().unwrap()).unwrap();
    assert_eq!((begin.episode, begin.seed), (1, 7));
    let reports: Vec<Report> = lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(matches!(
        reports[..],
        [Report::Room(2), Report::Ended(_), Report::Breach(_)]
    ));
}
