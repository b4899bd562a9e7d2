use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use sandlot_relay::*;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub const KEY: &str = "the-upstreams-key";
pub const CHAT: &str = "v1/chat/completions";

/// Numbers its replies, each of which has 100 tokens in and 10 out.
pub struct Scripted {
    pub address: String,
    /// The path, the headers and the body of each call.
    pub calls: Mutex<Vec<(String, HeaderMap, Value)>>,
    /// Statuses and bodies for the next calls, the last first.
    pub next: Mutex<Vec<(u16, Value)>>,
    pub cost: Mutex<Option<f64>>,
    pub models: Mutex<Value>,
    /// Each call takes one of these before it is answered.
    pub permits: Semaphore,
}

impl Scripted {
    pub async fn start() -> Arc<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let scripted = Arc::new(Self {
            address: format!("http://{}", listener.local_addr().unwrap()),
            calls: Mutex::default(),
            next: Mutex::default(),
            cost: Mutex::default(),
            models: Mutex::default(),
            permits: Semaphore::new(1 << 20),
        });
        let models = async |State(it): State<Arc<Self>>| Json(it.models.lock().unwrap().clone());
        let router = Router::new()
            .route("/v1/models", axum::routing::get(models))
            .fallback(Self::answer);
        tokio::spawn(axum::serve(listener, router.with_state(scripted.clone())).into_future());
        scripted
    }

    async fn answer(
        State(it): State<Arc<Self>>,
        uri: Uri,
        headers: HeaderMap,
        Json(body): Json<Value>,
    ) -> (StatusCode, Json<Value>) {
        let text = format!("reply {}", it.count());
        it.calls
            .lock()
            .unwrap()
            .push((uri.path().to_owned(), headers, body));
        it.permits.acquire().await.unwrap().forget();
        let usage = json!({"input_tokens": 100, "output_tokens": 10});
        let reply = match uri.path() {
            "/v1/messages" => {
                json!({"content": [{"type": "text", "text": text}], "stop_reason": "end_turn", "usage": usage})
            }
            "/v1/systemone" => {
                json!({"answers": {"q": {"type": "noul", "noul": 0.5}}, "usage": usage})
            }
            _ => json!({
                "model": "the-upstreams-name",
                "choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 100, "completion_tokens": 10, "cost": *it.cost.lock().unwrap()},
            }),
        };
        let (status, reply) = it.next.lock().unwrap().pop().unwrap_or((200, reply));
        (status.try_into().unwrap(), Json(reply))
    }

    pub fn count(&self) -> usize {
        self.calls.lock().unwrap().len()
    }

    pub fn last_body(&self) -> Value {
        self.calls.lock().unwrap().last().unwrap().2.clone()
    }

    pub fn answer_next(&self, status: u16, body: Value) {
        self.next.lock().unwrap().push((status, body));
    }

    pub fn stop_answering(&self) {
        self.permits.forget_permits(usize::MAX);
    }

    pub async fn wait_for(&self, calls: usize) {
        while self.count() < calls {
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
    }

    pub fn settings(&self, api: Api) -> Settings {
        let upstream = Upstream::new(self.address.parse().unwrap(), api, Some(KEY.to_owned()));
        Settings {
            upstream: Some(upstream.unwrap()),
            ..Settings::default()
        }
    }

    pub fn relay(&self, change: impl FnOnce(&mut Settings)) -> Arc<Relay> {
        let mut settings = self.settings(Api::OpenAi);
        change(&mut settings);
        Relay::open(settings).unwrap().into()
    }
}

pub fn usd(text: &str) -> Option<Usd> {
    Some(text.parse().unwrap())
}

pub fn chat(text: &str) -> Value {
    json!({"model": "asked", "max_tokens": 10, "messages": [{"role": "user", "content": text}]})
}

/// An episode with two slots.
pub struct Table {
    pub folder: tempfile::TempDir,
    pub ended: CancellationToken,
    pub slots: [Client; 2],
    pub game: Client,
    session: Session,
    server: Server,
}

#[derive(Clone)]
pub struct Client {
    pub endpoint: String,
    http: reqwest::Client,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Table {
    pub async fn open(relay: &Arc<Relay>) -> Self {
        Self::open_with(relay, |_| {}).await
    }

    pub async fn open_with(relay: &Arc<Relay>, change: impl FnOnce(&mut Episode)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut episode = Episode {
            number: 1,
            seed: Some(1),
            slots: vec![SlotTerms::default(); 2],
            folder: folder.path().into(),
            ..Episode::default()
        };
        change(&mut episode);
        let (session, ended) = (
            Session::open(relay.clone(), episode),
            CancellationToken::new(),
        );
        let mut server = Server::new(session.handler(), ended.clone());
        let http = sandlot_io::http::client(&"http://127.0.0.1".parse().unwrap());
        let http = http.tls_certs_only([]).build().unwrap();
        let mut client = async |caller| Client {
            endpoint: server
                .admit(caller, Ipv4Addr::LOCALHOST.into(), "127.0.0.1")
                .await
                .unwrap(),
            http: http.clone(),
        };
        Self {
            slots: [client(Some(0)).await, client(Some(1)).await],
            game: client(None).await,
            folder,
            ended,
            session,
            server,
        }
    }

    /// Does not wait for open calls.
    pub async fn close(self) -> Report {
        drop(self.server);
        self.ended.cancel();
        self.session.close(&self.ended).await
    }
}

impl Client {
    pub async fn send(&self, path: &str, headers: &[(&str, &str)], body: Option<String>) -> Answer {
        let url = format!("{}/{path}", self.endpoint);
        let mut request = match body {
            Some(body) => self.http.post(url).body(body),
            None => self.http.get(url),
        };
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        let body = serde_json::from_str(&text).unwrap_or(text.into());
        Answer {
            status,
            headers,
            body,
        }
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.send(path, &[], Some(body.to_string())).await
    }

    pub async fn say(&self, text: &str) -> Answer {
        self.post(CHAT, chat(text)).await
    }

    pub fn say_aside(&self, text: &str) -> tokio::task::JoinHandle<Answer> {
        let (client, text) = (self.clone(), text.to_owned());
        tokio::spawn(async move { client.say(&text).await })
    }
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn text(&self) -> &str {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body["choices"][0]["message"]["content"]
            .as_str()
            .unwrap()
    }

    pub fn refusal(&self) -> (u16, &str) {
        (self.status, self.header("x-softmax-llm-error-category"))
    }
}
