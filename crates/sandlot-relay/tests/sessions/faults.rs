use sandlot_relay::*;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_lasting_refusal_of_the_upstreams_ends_the_episode_at_once() {
    for (status, words) in [
        (401, "refuses the key"),
        (402, "has no credit"),
        (404, "does not serve the model asked"),
    ] {
        let upstream = Scripted::start().await;
        let table = Table::open(&upstream.relay(|_| {})).await;
        upstream.answer_next(
            status,
            json!({"error": {"message": format!("account 7, key {KEY}")}}),
        );
        let answer = table.slots[0].say("hi").await;
        assert_eq!(
            (answer.status, answer.header("x-should-retry")),
            (503, "false")
        );
        assert!(!answer.body.to_string().contains("account") && table.ended.is_cancelled());
        let fault = table.close().await.fault.unwrap();
        assert!(
            fault.kind == FaultKind::Host && fault.error.message.contains(words),
            "{fault:?}"
        );
        assert_eq!(
            fault.error.causes,
            [format!("status {status}: account 7, key ***")]
        );
    }
}

#[tokio::test]
async fn a_passing_failure_voids_the_episode_unless_another_attempt_is_answered() {
    let busy = json!({"error": {"message": "busy"}});
    for (status, body) in [
        (429, busy.clone()),
        (529, busy.clone()),
        (200, busy),
        (200, json!("<html>")),
    ] {
        for (next_request, is_void) in [("first", false), ("second", true)] {
            let upstream = Scripted::start().await;
            let table = Table::open(&upstream.relay(|_| {})).await;
            upstream.answer_next(status, body.clone());
            assert_ne!(table.slots[0].say("first").await.status, 200);
            let next = table.slots[0].say(next_request).await;
            assert_eq!(
                (next.status != 200, table.ended.is_cancelled()),
                (is_void, is_void)
            );
            let report = table.close().await;
            assert_eq!(
                (report.fault.is_some(), report.has_mended_failures),
                (is_void, !is_void),
                "{status} {body}"
            );
        }
    }
}

#[tokio::test]
async fn one_slots_answer_does_not_mend_anothers_failure() {
    let upstream = Scripted::start().await;
    let table = Table::open(&upstream.relay(|_| {})).await;
    upstream.answer_next(503, json!({}));
    table.slots[0].say("same").await;
    table.slots[1].say("same").await.text();
    assert!(table.close().await.fault.is_some());
}

#[tokio::test]
async fn an_upstream_that_only_fails_ends_the_episode_early() {
    let upstream = Scripted::start().await;
    let table = Table::open(&upstream.relay(|_| {})).await;
    while !table.ended.is_cancelled() {
        upstream.answer_next(500, json!({}));
        table.slots[0].say("hi").await;
    }
    assert_eq!(upstream.count(), 6);
}

#[tokio::test]
async fn what_the_caller_got_wrong_voids_nothing() {
    let upstream = Scripted::start().await;
    let table = Table::open(&upstream.relay(|_| {})).await;
    upstream.answer_next(400, json!({"error": {"message": "too long"}}));
    let answer = table.slots[0].say("hi").await;
    assert_eq!(
        (
            answer.refusal(),
            &answer.body["softmax_error"]["upstream_status"]
        ),
        ((400, "invalid_request"), &json!(400))
    );
    upstream.answer_next(404, json!({}));
    let jev = json!({"model": "jev", "state": 1, "questions": {"q": {}}});
    assert_eq!(
        table.slots[1].post("v1/systemone", jev).await.refusal(),
        (404, "model_unavailable")
    );
    let report = table.close().await;
    assert!(report.fault.is_none() && report.refusals.len() == 2);
}

#[tokio::test]
async fn an_upstream_that_has_gone_silent_voids_the_episode() {
    for (answered, open, is_void) in [(0, 1, true), (1, 2, false), (1, 3, true)] {
        let upstream = Scripted::start().await;
        let table = Table::open(&upstream.relay(|_| {})).await;
        for _ in 0..answered {
            table.slots[0].say("hi").await.text();
        }
        upstream.stop_answering();
        let calls: Vec<_> = (0..open).map(|_| table.slots[0].say_aside("hi")).collect();
        upstream.wait_for(answered + open).await;
        calls.iter().for_each(|call| call.abort());
        assert_eq!(
            table.close().await.fault.is_some(),
            is_void,
            "{answered} {open}"
        );
    }
}
