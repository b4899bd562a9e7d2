use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sandlot_relay::*;
use serde_json::json;

use crate::support::*;

async fn set_up() -> (Arc<Scripted>, tempfile::TempDir, PathBuf) {
    let (upstream, folder) = (Scripted::start().await, tempfile::tempdir().unwrap());
    *upstream.cost.lock().unwrap() = Some(0.5);
    let file = folder.path().join("new/calls.jsonl");
    (upstream, folder, file)
}

fn replaying(file: &Path) -> Arc<Relay> {
    let settings = Settings {
        replay: Some(file.into()),
        ..Settings::default()
    };
    Relay::open(settings).unwrap().into()
}

/// All that a program can see of its calls in an episode on this seed.
async fn play(relay: &Arc<Relay>, seed: u64, prompts: &[&str]) -> Vec<String> {
    let table =
        Table::open_with(relay, |it| (it.number, it.seed) = (seed, Some(seed.into()))).await;
    let mut seen = Vec::new();
    for prompt in prompts {
        let answer = table.slots[0].say(prompt).await;
        let headers =
            ["x-softmax-llm-call-id", "x-coworld-spend-usd"].map(|name| answer.header(name));
        seen.push(format!("{} {headers:?} {}", answer.status, answer.body));
    }
    seen
}

#[tokio::test]
async fn each_episode_gets_its_own_answers_and_refusals_again_in_any_order() {
    let (upstream, _folder, file) = set_up().await;
    let relay = upstream.relay(|it| {
        (it.record, it.model, it.limits.slot) =
            (Some(file.clone()), Some("mine".into()), usd("1.5"))
    });
    let prompts = ["same", "same", "other", "past the limit"];
    let recorded = [
        play(&relay, 1, &prompts).await,
        play(&relay, 2, &prompts).await,
    ];
    assert!(recorded[1][3].starts_with("429"));

    let relay = replaying(&file);
    assert_eq!(play(&relay, 2, &prompts).await, recorded[1]);
    assert_eq!(play(&relay, 1, &prompts).await, recorded[0]);
    let usage = relay.usage();
    assert_eq!(
        (upstream.count(), usage.replayed_calls, usage.cost_usd),
        (6, 8, Usd::ZERO)
    );
    assert_eq!(relay.recorded_seeds(), [(1, 1), (2, 2)].into());
}

#[tokio::test]
async fn a_cache_pays_only_for_new_calls_and_writes_each_once() {
    let (upstream, _folder, file) = set_up().await;
    let cache = |model: &str| {
        upstream.relay(|it| {
            (it.record, it.replay, it.model) =
                (Some(file.clone()), Some(file.clone()), Some(model.into()))
        })
    };
    let first = play(&cache("one"), 1, &["a", "b"]).await;
    let second = play(&cache("one"), 1, &["a", "b", "a"]).await;
    assert_eq!((&second[..2], upstream.count()), (&first[..], 3));
    assert_eq!(read_calls(&file).unwrap().len(), 3);

    assert_eq!(play(&cache("one"), 2, &["a"]).await[0], first[0]);
    assert_ne!(play(&cache("another"), 1, &["a"]).await[0], first[0]);
    assert_eq!(upstream.count(), 4);
}

#[tokio::test]
async fn a_failure_that_another_attempt_mended_is_replayed_before_its_answer() {
    let (upstream, _folder, file) = set_up().await;
    upstream.answer_next(503, json!({}));
    let recorded = play(
        &upstream.relay(|it| it.record = Some(file.clone())),
        1,
        &["a", "a"],
    )
    .await;
    assert_eq!(play(&replaying(&file), 1, &["a", "a"]).await, recorded);
    let cache = upstream.relay(|it| it.replay = Some(file.clone()));
    assert_eq!(play(&cache, 1, &["a", "a"]).await, recorded);
    assert_eq!(upstream.count(), 2);
}

#[tokio::test]
async fn a_game_that_runs_its_rules_twice_pays_once_and_gets_one_answer() {
    let upstream = Scripted::start().await;
    let relay = upstream.relay(|_| {});
    let table = Table::open_with(&relay, |it| it.game_repeats_its_calls = true).await;
    let mut replies = Vec::new();
    for client in [&table.game, &table.game, &table.slots[0], &table.slots[0]] {
        replies.push(client.say("judge").await.text().to_owned());
    }
    assert_eq!(replies, ["reply 0", "reply 0", "reply 1", "reply 2"]);
    assert_eq!(table.close().await.usage.game.calls, 1);
}

#[tokio::test]
async fn a_request_that_was_not_recorded_is_shown_beside_the_nearest() {
    let (upstream, _folder, file) = set_up().await;
    let prompt = |count: &str| {
        format!(
            "{} The count is {count}, with two outs.\nWhat do you throw?",
            "Rules. ".repeat(20)
        )
    };
    play(
        &upstream.relay(|it| it.record = Some(file.clone())),
        1,
        &["far away", &prompt("3-2"), "far off"],
    )
    .await;
    let id = &read_calls(&file).unwrap()[1].id;

    let table = Table::open(&replaying(&file)).await;
    assert_eq!(table.slots[0].say(&prompt("3-1")).await.status, 500);
    assert!(table.ended.is_cancelled());
    let error = table.close().await.fault.unwrap().error;
    insta::assert_snapshot!(
        format!("{}\n{}", error.message, error.causes.join("\n")).replace(id, "ID")
    );

    let again = play(&replaying(&file), 1, &["far off", "far off"]).await;
    assert!(
        again[1].contains("sent 2 times in this episode"),
        "{again:?}"
    );
}

#[tokio::test]
async fn an_answer_that_came_too_late_comes_too_late_again() {
    let (upstream, _folder, file) = set_up().await;
    let table = Table::open(&upstream.relay(|it| it.record = Some(file.clone()))).await;
    upstream.stop_answering();
    let call = table.slots[0].say_aside("slow");
    upstream.wait_for(1).await;
    call.abort();
    table.close().await;
    let mut calls = read_calls(&file).unwrap();
    assert!(calls[0].is_late);

    calls[0].seconds = 3600.0;
    let table = Table::open(&Relay::replaying(calls).into()).await;
    let waited = tokio::time::timeout(Duration::from_millis(100), table.slots[0].say("slow")).await;
    assert!(waited.is_err() && table.close().await.fault.is_none());
}

#[tokio::test]
async fn a_recording_survives_an_editor_and_a_kill_and_no_other_file_is_added_to() {
    let (upstream, _folder, file) = set_up().await;
    let recording = || upstream.relay(|it| it.record = Some(file.clone()));
    let first = play(&recording(), 1, &["a"]).await;
    let line = std::fs::read_to_string(&file).unwrap();
    std::fs::write(
        &file,
        format!("\u{feff}\r\n {} \r\n{}", line.trim(), &line[..90]),
    )
    .unwrap();
    let second = play(&recording(), 2, &["b"]).await;
    assert_eq!(
        [
            play(&replaying(&file), 1, &["a"]).await,
            play(&replaying(&file), 2, &["b"]).await
        ],
        [first, second]
    );

    for (content, words) in [
        (
            "\nmy notes\n".to_owned(),
            "calls.jsonl:2: this is not a recorded call",
        ),
        (
            "{\n}\n".to_owned(),
            "calls.jsonl:1: this is not a recorded call",
        ),
        (
            line.replace(r#""format":1"#, r#""format":2"#),
            "a newer sandlot",
        ),
    ] {
        std::fs::write(&file, &content).unwrap();
        let settings = Settings {
            record: Some(file.clone()),
            ..upstream.settings(Api::OpenAi)
        };
        let error = Relay::open(settings).err().unwrap();
        assert!(error.message.contains(words), "{error}");
        assert_eq!(std::fs::read_to_string(&file).unwrap(), content);
    }
}
