//! What the relay adds to a call. The upstream and the caller are in this process.

use std::process::{Child, Stdio};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::post;
use axum::serve::ListenerExt;
use futures_util::future::join_all;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tokio::sync::Barrier;

use crate::hub::{block_on, quantile, timed};
use crate::measure::{Bench, memory_of, sandlot, verdict};

const ROUNDS: usize = 2000;
const AT_ONCE: usize = 256;
/// About what `llm` sends in Bottom of the Ninth.
const PROMPT_SIZE: usize = 8 << 10;
const HOLD: &str = "Hold this call.";

pub fn run(bench: &Bench) {
    block_on(async {
        let upstream = serve_an_upstream().await;
        let (mut process, relay) = start_an_episode(bench, &upstream).await;
        let http = sandlot_io::http::client(&upstream.parse().unwrap())
            .build()
            .unwrap();
        let call = async |url: String, start: &str| {
            let prompt = start.to_owned() + &"Strike one. ".repeat(PROMPT_SIZE / 12);
            let body = json!({"model": "m", "max_tokens": 100, "messages": [{"role": "user", "content": prompt}]});
            let response = http.post(url).json(&body).send().await.unwrap();
            response.error_for_status().unwrap().bytes().await.unwrap()
        };

        let contenders = [
            (
                "the upstream itself",
                format!("{upstream}/v1/chat/completions"),
            ),
            ("through the relay", format!("{relay}/v1/chat/completions")),
            ("translated from Messages", format!("{relay}/v1/messages")),
        ];
        let mut times = [const { Vec::new() }; 3];
        for round in 0..ROUNDS {
            for ((_, url), times) in contenders.iter().zip(&mut times) {
                times.push(timed(call(url.clone(), &round.to_string())).await.1);
            }
        }
        for ((name, _), times) in contenders.iter().zip(&mut times) {
            let (median, slow) = (quantile(times, 0.5), quantile(times, 0.99));
            println!("  {median:9.3} ms, or {slow:.3} ms at the 99th percentile: {name}");
        }
        let [direct, relayed, translated] = times.map(|mut times| quantile(&mut times, 0.5));
        verdict("ms that the relay adds", relayed - direct, ..1.0);
        verdict(
            "ms that it adds with a translation",
            translated - direct,
            ..1.0,
        );

        join_all((0..AT_ONCE).map(|_| call(contenders[1].1.clone(), HOLD))).await;
        let megabytes = memory_of(process.id()).unwrap() * 1.048_576;
        verdict(
            "MB at the peak, with 256 calls open at once",
            megabytes,
            ..100.0,
        );
        kill_process(Pid::from_child(&process), Signal::TERM).unwrap();
        process.wait().unwrap();
    });
}

/// It answers at once, but holds each call that asks for it until all of those have come.
async fn serve_an_upstream() -> String {
    let all_have_come = Arc::new(Barrier::new(AT_ONCE));
    let answer = async move |body: String| {
        if body.contains(HOLD) {
            all_have_come.wait().await;
        }
        let choice =
            json!({"message": {"role": "assistant", "content": "Swing."}, "finish_reason": "stop"});
        json!({"choices": [choice], "usage": {"prompt_tokens": 2000, "completion_tokens": 2}})
            .to_string()
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
    let router = Router::new().route("/v1/chat/completions", post(answer));
    tokio::spawn(axum::serve(listener, router).into_future());
    address
}

/// An episode with a budget and a recording, whose player only gives its address away.
async fn start_an_episode(bench: &Bench, upstream: &str) -> (Child, String) {
    let player =
        r#""cmd:sh -c 'printenv COWORLD_LLM_ENDPOINT > new && mv new endpoint && exec sleep 600'""#;
    let line = format!(
        "run-episode at-bat {player} random --set player_connect_timeout_seconds=600 -o {} --use-llm \
         --llm-upstream {upstream} --llm-price 1,5 --llm-budget 1000 --llm-record calls.jsonl",
        bench.new_folder()
    );
    let mut process = bench.command(sandlot(), &line);
    let mut process = process
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    loop {
        if let Ok(endpoint) = std::fs::read_to_string(bench.path("endpoint")) {
            return (process, endpoint.trim().to_owned());
        }
        assert!(process.try_wait().unwrap().is_none(), "{line}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
