//! An API server on loopback whose pods play nothing: each answers with a copy of one episode.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::routing::{any, get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

/// The first byte of an exec's message that is standard output.
const STDOUT: u8 = 1;

/// It serves until it is dropped.
pub struct PretendCluster {
    pub kubeconfig: String,
    _runtime: tokio::runtime::Runtime,
}

struct Pods {
    count: usize,
    time_for_an_episode: Duration,
    /// The lines that a worker sends for the episode.
    files: String,
    finished: String,
}

impl PretendCluster {
    /// `episode` is the output folder of a single episode.
    pub fn start(episode: &Path, count: usize, time_for_an_episode: Duration) -> Self {
        let journal = std::fs::read(episode.join("episodes.jsonl")).unwrap();
        let mut record: Value = serde_json::from_slice(&journal).unwrap();
        let names = record.as_object_mut().unwrap().remove("files").unwrap();
        record["folder"] = Value::Null;
        let file = |name: &String| {
            let base64 = BASE64_STANDARD.encode(std::fs::read(episode.join(name)).unwrap());
            line(json!({"File": {"name": name, "mode": 0o644, "base64": base64}}))
        };
        let pods = Pods {
            count,
            time_for_an_episode,
            files: names.as_object().unwrap().keys().map(file).collect(),
            finished: line(json!({"Finished": {"record": record, "replay": null}})),
        };
        let allowed = Json(json!({"spec": {}, "status": {"allowed": true}}));
        let job = Json(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {}}));
        let router = Router::new()
            .route("/apis/authorization.k8s.io/{*review}", post(allowed))
            .route("/apis/batch/{*job}", any(job))
            .route("/api/v1/namespaces/default/pods", get(watch))
            .route("/api/v1/namespaces/default/pods/{pod}/exec", any(exec))
            .with_state(Arc::new(pods));

        sandlot_io::files::allow_open_files(4 * count as u64);
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        runtime.spawn(axum::serve(listener, router).into_future());
        let kubeconfig = json!({
            "current-context": "pretend",
            "contexts": [{"name": "pretend", "context": {"cluster": "pretend"}}],
            "clusters": [{"name": "pretend", "cluster": {"server": server}}],
        });
        Self {
            kubeconfig: kubeconfig.to_string(),
            _runtime: runtime,
        }
    }
}

fn line(message: Value) -> String {
    format!("{message}\n")
}

async fn watch(State(pods): State<Arc<Pods>>) -> Body {
    let added = |number| {
        let status = json!({"containerStatuses": [{"name": "game", "state": {"running": {}}}]});
        let pod = json!({"metadata": {"name": format!("pod-{number}")}, "status": status});
        Ok::<_, Infallible>(line(json!({"type": "ADDED", "object": pod})))
    };
    Body::from_stream(stream::iter((0..pods.count).map(added)).chain(stream::pending()))
}

async fn exec(
    State(pods): State<Arc<Pods>>,
    upgrade: WebSocketUpgrade,
) -> axum::response::Response {
    let upgrade = upgrade
        .protocols(["v5.channel.k8s.io"])
        .read_buffer_size(1024);
    upgrade.on_upgrade(async move |socket| drop(work(socket, &pods).await))
}

async fn work(mut socket: WebSocket, pods: &Pods) -> Result<(), axum::Error> {
    let output = |text: &str| Message::binary([&[STDOUT], text.as_bytes()].concat());
    let hello = json!({"Hello": {"version": env!("CARGO_PKG_VERSION")}});
    socket.send(output(&line(hello))).await?;
    let (mut unread, mut episode) = (Vec::new(), output(&pods.finished));
    while let Some(message) = socket.recv().await {
        unread.extend(message?.into_data().iter().skip(1));
        while let Some(end) = memchr::memchr(b'\n', &unread) {
            let request: Value = serde_json::from_slice(&unread[..end]).unwrap();
            unread.drain(..=end);
            if request["Brief"]["keep"] == "All" {
                episode = output(&(pods.files.clone() + &pods.finished));
            } else if request["Play"].is_object() {
                tokio::time::sleep(pods.time_for_an_episode).await;
                socket.send(episode.clone()).await?;
            } else if request == "Beat" {
                socket.send(output("\"Beat\"\n")).await?;
            }
        }
    }
    Ok(())
}
