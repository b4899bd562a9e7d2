use sandlot_base::mask::Mask;
use sandlot_relay::*;
use serde_json::json;

use crate::support::*;

const SLOT: &str = "x-coworld-player-slot";
const BEDROCK: &str = "model/us.anthropic.claude-haiku-4-5-20251001-v1%3A0";

#[tokio::test]
async fn every_chat_route_reaches_either_kind_of_upstream_with_its_key() {
    for (api, path, header, key) in [
        (
            Api::OpenAi,
            "/v1/chat/completions",
            "authorization",
            format!("Bearer {KEY}"),
        ),
        (Api::Anthropic, "/v1/messages", "x-api-key", KEY.to_owned()),
    ] {
        let upstream = Scripted::start().await;
        let table = Table::open(&Relay::open(upstream.settings(api)).unwrap().into()).await;
        let converse = json!({"messages": [{"role": "user", "content": [{"text": "hi"}]}]});
        let routes = [
            (CHAT.to_owned(), chat("hi"), "/choices/0/message/content"),
            ("v1/messages".to_owned(), chat("hi"), "/content/0/text"),
            (format!("{BEDROCK}/invoke"), chat("hi"), "/content/0/text"),
            (
                format!("{BEDROCK}/converse"),
                converse,
                "/output/message/content/0/text",
            ),
        ];
        for (number, (route, body, text)) in routes.into_iter().enumerate() {
            let answer = table.slots[1].post(&route, body).await;
            assert_eq!(
                answer.body.pointer(text),
                Some(&json!(format!("reply {number}"))),
                "{}",
                answer.body
            );
            assert_eq!(answer.header("x-softmax-llm-call-id").len(), 36);
            assert_eq!(answer.header("request-id"), answer.header("x-request-id"));
        }
        for (sent_to, headers, _) in upstream.calls.lock().unwrap().iter() {
            assert_eq!(
                (&**sent_to, headers[header].to_str().unwrap()),
                (path, &*key)
            );
        }
        let usage = table.close().await.usage.slots[1];
        assert_eq!(
            (
                usage.calls,
                usage.input_tokens,
                usage.output_tokens,
                usage.unpriced_calls
            ),
            (4, 400, 40, 4)
        );
    }
}

#[tokio::test]
async fn the_users_model_answers_under_the_name_that_was_asked_for() {
    let upstream = Scripted::start().await;
    let relay = upstream.relay(|it| it.model = Some("for-all".into()));
    let table = Table::open_with(&relay, |it| it.slots[1].model = Some("for-one".into())).await;
    for (slot, model) in [(0, "for-all"), (1, "for-one")] {
        let mut body = chat("hi");
        (body["models"], body["reasoning"]) = (json!(["dearer"]), json!({"effort": "low"}));
        assert_eq!(
            table.slots[slot].post(CHAT, body).await.body["model"],
            "asked"
        );
        let sent = upstream.last_body();
        assert_eq!(
            json!([sent["model"], sent["models"], sent["reasoning"]["effort"]]),
            json!([model, null, "low"])
        );
    }
}

#[tokio::test]
async fn the_game_may_call_for_a_slot_and_a_slot_only_for_itself() {
    let upstream = Scripted::start().await;
    *upstream.cost.lock().unwrap() = Some(0.25);
    let table = Table::open(&upstream.relay(|it| it.limits.slot = usd("2"))).await;
    for (client, slot, status) in [
        (&table.game, "1", 200),
        (&table.slots[1], "1", 200),
        (&table.slots[0], "1", 400),
        (&table.game, "2", 400),
        (&table.game, "+1", 400),
    ] {
        let answer = client
            .send(CHAT, &[(SLOT, slot)], Some(chat("hi").to_string()))
            .await;
        assert_eq!(answer.status, status, "{slot}");
    }
    assert_eq!(
        table
            .game
            .say("its own")
            .await
            .header("x-coworld-spend-limit-usd"),
        ""
    );
    let answer = table.slots[0].say("hi").await;
    assert_eq!(
        [
            answer.header("x-coworld-spend-usd"),
            answer.header("x-coworld-spend-limit-usd")
        ],
        ["0.25", "2"]
    );
    let expected = json!({
        "spend_usd": 0.5, "spend_by_slot": {"0": 0.25, "1": 0.5}, "spend_limit_usd": 2.0, "remaining_usd": 1.5,
        "rate_limited_requests": 0, "request_limit_per_minute": null, "system_one_request_limit_per_minute": null,
    });
    assert_eq!(
        table.game.send("spend", &[(SLOT, "1")], None).await.body,
        expected
    );
    assert_eq!(
        table.slots[0].send("spend", &[], None).await.body["spend_by_slot"],
        json!({"0": 0.25})
    );

    let mut stranger = table.slots[0].clone();
    stranger.endpoint.pop();
    assert_eq!(stranger.say("hi").await.status, 404);
    assert_eq!(table.close().await.usage.game.cost_usd.dollars(), 0.25);
}

#[tokio::test]
async fn each_route_refuses_in_its_own_shape() {
    let upstream = Scripted::start().await;
    let table = Table::open(&upstream.relay(|_| {})).await;
    let mut shown = String::new();
    let streaming = json!({"model": "m", "stream": true}).to_string();
    for (route, body) in [
        (CHAT, &*streaming),
        ("v1/messages", r#"{"model": "m", "messages": []}"#),
        (
            "v1/systemone",
            r#"{"model": "m", "state": null, "questions": {}}"#,
        ),
        ("model/a/b/converse", &"[".repeat(200)),
        (
            CHAT,
            r#"{"model": "m", "max_tokens": -1, "messages": [{}]}"#,
        ),
        ("v1/messages", &" ".repeat(BODY_LIMIT + 1)),
        ("v1/responses", "{}"),
    ] {
        let answer = table.game.send(route, &[], Some(body.to_owned())).await;
        let body = answer
            .body
            .to_string()
            .replace(answer.header("request-id"), "ID");
        let headers = ["x-should-retry", "x-amzn-errortype"].map(|name| answer.header(name));
        shown += &format!("{route}: {} {headers:?}\n  {body}\n", answer.status);
    }
    insta::assert_snapshot!(shown);
    for health in ["healthz", "healthz/core-v1"] {
        assert_eq!(table.game.send(health, &[], None).await.body, "ok");
    }
    assert_eq!(upstream.count(), 0);
    assert!(table.close().await.fault.is_none());
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_before_it_is_sent() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let table = Table::open(&Relay::replaying(Vec::new()).into()).await;
    let (host, secret) = table.game.endpoint["http://".len()..]
        .split_once('/')
        .unwrap();
    let mut stream = tokio::net::TcpStream::connect(host).await.unwrap();
    let head =
        format!("POST /{secret}/{CHAT} HTTP/1.1\r\nHost: h\r\nContent-Length: 9000000000\r\n\r\n");
    stream.write_all(head.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
}

#[tokio::test]
async fn an_episodes_file_has_each_call_and_no_secret() {
    let upstream = Scripted::start().await;
    let relay = upstream.relay(|it| it.prices = vec!["10,100".parse().unwrap()]);
    let table = Table::open_with(&relay, |it| {
        it.mask = Mask::default().and(["a-slots-secret"])
    })
    .await;
    table.slots[1].say("I know a-slots-secret").await.text();
    assert_eq!(
        upstream.last_body()["messages"][0]["content"],
        "I know a-slots-secret"
    );
    upstream.answer_next(
        400,
        json!({"error": {"message": format!("{KEY} may not say a-slots-secret")}}),
    );
    assert_eq!(
        table.slots[1].say("again").await.body["error"]["message"],
        "*** may not say a-slots-secret"
    );

    let calls = read_calls(&table.folder.path().join("llm_calls_1.jsonl")).unwrap();
    assert_eq!(
        calls[0].prompt_in_words(),
        [("user".to_owned(), "I know ***".to_owned())]
    );
    assert_eq!(
        (&*calls[0].reply_in_words(), calls[0].cost_usd),
        ("reply 0", usd("0.002"))
    );
    assert_eq!(calls[1].reply_in_words(), "*** may not say ***");
}
