use futures_util::future::join_all;
use sandlot_relay::*;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn the_runs_budget_holds_under_parallel_episodes_with_any_source_of_prices() {
    for source in ["reply", "list", "setting"] {
        let upstream = Scripted::start().await;
        // Each of these makes a call cost one cent.
        match source {
            "reply" => *upstream.cost.lock().unwrap() = Some(0.01),
            "list" => {
                *upstream.models.lock().unwrap() = json!({"data": [{"id": "asked", "pricing": {"prompt": "0", "completion": "0.001"}}]})
            }
            _ => {}
        }
        let relay = upstream.relay(|it| {
            it.limits.run = usd("0.205");
            it.prices = vec![
                if source == "list" { "9,9" } else { "0,1000" }
                    .parse()
                    .unwrap(),
            ];
            it.prices.retain(|_| source != "reply");
        });
        let play = async |_| {
            let table = Table::open(&relay).await;
            join_all((0..8).map(|_| table.slots[0].say("hi"))).await;
            table.close().await.fault.map(|fault| fault.kind)
        };
        let faults = join_all((0..6).map(play)).await;
        assert_eq!(
            (upstream.count(), relay.usage().cost_usd.dollars()),
            (20, 0.2),
            "{source}"
        );
        assert!(faults.contains(&Some(FaultKind::Budget)) && relay.is_out_of_budget());
    }
}

#[tokio::test]
async fn a_call_that_could_pass_the_budget_gets_a_lower_cap_and_counts_only_if_that_was_enough() {
    let upstream = Scripted::start().await;
    let relay = upstream
        .relay(|it| (it.limits.run, it.prices) = (usd("0.5"), vec!["0,1000".parse().unwrap()]));
    let table = Table::open(&relay).await;
    let long = json!({"model": "m", "max_completion_tokens": 16_384, "messages": [{"role": "user", "content": "hi"}]});
    table.game.post(CHAT, long.clone()).await.text();
    assert_eq!(upstream.last_body()["max_tokens"], 500);

    let usage = json!({"prompt_tokens": 1, "completion_tokens": 490});
    upstream.answer_next(
        200,
        json!({"choices": [{"message": {}, "finish_reason": "length"}], "usage": usage}),
    );
    assert_eq!(
        table.game.post(CHAT, long).await.refusal(),
        (500, "platform_error")
    );
    assert_eq!(table.close().await.fault.unwrap().kind, FaultKind::Budget);
    assert_eq!(relay.usage().cost_usd.dollars(), 0.5);
}

#[tokio::test]
async fn a_cap_that_the_relay_adds_is_modest_and_its_refusal_is_not_the_callers_fault() {
    let upstream = Scripted::start().await;
    let relay = upstream
        .relay(|it| (it.limits.run, it.prices) = (usd("10"), vec!["0,1000".parse().unwrap()]));
    let table = Table::open(&relay).await;
    upstream.answer_next(400, json!({"error": "max_tokens is too large"}));
    let uncapped = json!({"model": "m", "messages": [{"role": "user", "content": "hi"}]});
    table.slots[0].post(CHAT, uncapped).await;
    assert_eq!(upstream.last_body()["max_tokens"], 4096);
    assert_eq!(table.close().await.fault.unwrap().kind, FaultKind::Budget);
}

#[tokio::test]
async fn only_the_runs_budget_makes_calls_wait_and_the_report_says_whose() {
    let upstream = Scripted::start().await;
    *upstream.cost.lock().unwrap() = Some(0.01);
    let table = Table::open(&upstream.relay(|it| it.limits.episode = usd("1"))).await;
    upstream.stop_answering();
    let calls = [0, 1].map(|slot| table.slots[slot].say_aside("hi"));
    upstream.wait_for(2).await;
    upstream.permits.add_permits(2);
    join_all(calls).await;
    assert!(table.close().await.delays.is_empty());

    let table = Table::open(&upstream.relay(|it| it.limits.run = usd("1"))).await;
    let first = table.slots[0].say_aside("hi");
    upstream.wait_for(3).await;
    let second = table.slots[1].say_aside("hi");
    tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    assert_eq!(upstream.count(), 3);
    upstream.permits.add_permits(2);
    join_all([first, second]).await;
    let delayed: Vec<_> = table.close().await.delays.into_keys().collect();
    assert_eq!(delayed, [Some(1)]);
}

#[tokio::test]
async fn a_budget_without_prices_is_refused_after_one_call_at_most() {
    let upstream = Scripted::start().await;
    let table = Table::open(&upstream.relay(|it| it.limits.run = usd("5"))).await;
    let calls = join_all((0..8).map(|_| table.game.say("hi"))).await;
    assert!(calls.iter().filter(|call| call.status == 200).count() <= 1);
    assert_eq!(
        table.close().await.fault.unwrap().error.message,
        "a budget cannot be kept without prices"
    );
    assert_eq!(upstream.count(), 1);
}

#[tokio::test]
async fn the_limits_of_a_slot_and_of_an_episode_refuse_calls_and_void_nothing() {
    let upstream = Scripted::start().await;
    *upstream.cost.lock().unwrap() = Some(0.4);
    let relay = upstream.relay(|it| (it.limits.slot, it.limits.episode) = (usd("1"), usd("1.5")));
    for _episode in 0..2 {
        let table = Table::open(&relay).await;
        let mut statuses = Vec::new();
        for slot in [0, 0, 0, 0, 1, 1] {
            statuses.push(table.slots[slot].say("hi").await.status);
        }
        assert_eq!(statuses, [200, 200, 200, 429, 200, 429]);
        let refused = table.game.post("model/m/invoke", chat("hi")).await;
        assert_eq!(refused.refusal(), (429, "spend_limit"));
        assert_eq!(
            [
                refused.header("x-should-retry"),
                refused.header("x-amzn-errortype")
            ],
            ["false", "ThrottlingException"]
        );
        let report = table.close().await;
        assert!(report.fault.is_none() && report.refusals.len() == 3);
    }
}

#[tokio::test]
async fn an_owner_pays_from_their_own_budget_for_priced_models_only() {
    let upstream = Scripted::start().await;
    let relay = upstream.relay(|it| it.prices = vec!["asked=0,1000".parse().unwrap()]);
    let budget = Budget::strict(usd("0.03").unwrap(), usd("0.01").unwrap());
    let table = Table::open_with(&relay, |it| {
        it.slots[0].owners_budget = Some(budget.clone())
    })
    .await;
    let mut other = chat("hi");
    other["model"] = json!("dear");
    assert_eq!(
        table.slots[0].post(CHAT, other).await.refusal(),
        (403, "model_denied")
    );
    for refusal in [(200, ""), (200, ""), (429, "spend_limit")] {
        assert_eq!(table.slots[0].say("hi").await.refusal(), refusal);
    }
    table.slots[1].say("hi").await.text();
    assert!(table.close().await.fault.is_none());
    assert_eq!(budget.spent().dollars(), 0.03);
}

#[tokio::test]
async fn each_caller_has_its_own_rate() {
    let upstream = Scripted::start().await;
    let table = Table::open(&upstream.relay(|it| it.limits.calls_per_minute = Some(1))).await;
    let jev = json!({"model": "jev", "state": null, "questions": {"q": {}}});
    for (client, route, body, allowed) in [
        (&table.slots[0], CHAT, chat("hi"), 1),
        (&table.slots[1], "v1/messages", chat("hi"), 1),
        (&table.slots[0], "v1/systemone", jev, 4),
        (&table.game, CHAT, chat("hi"), 2),
    ] {
        for _ in 0..allowed {
            assert_eq!(client.post(route, body.clone()).await.status, 200);
        }
        let refused = client.post(route, body).await;
        assert_eq!(
            (refused.refusal(), refused.header("x-should-retry")),
            ((429, "request_rate_limit"), "true")
        );
        let [seconds, milliseconds] = ["retry-after", "retry-after-ms"]
            .map(|name| refused.header(name).parse::<u64>().unwrap());
        assert_eq!(seconds, milliseconds.div_ceil(1000));
    }
    assert_eq!(
        table.slots[0].send("spend", &[], None).await.body["rate_limited_requests"],
        2
    );
}
