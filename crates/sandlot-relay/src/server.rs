//! One episode's HTTP server. No key arrives with a call, so each caller's address holds a secret.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use axum::body::{Body, HttpBody, to_bytes};
use futures_util::StreamExt;
use hyper::Method;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_io::{files, random};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{Caller, Handler, Refusal, Request, Response, Route, lock};

/// The most that a request's body may hold.
pub const BODY_LIMIT: usize = 4 << 20;
/// With this much of a caller's being read or answered, its further requests wait.
const MOST_OPEN_BYTES: usize = 8 * BODY_LIMIT;
const MOST_CONNECTIONS_OF_A_CONTAINER: usize = 1024;
const LONGEST_HEAD: usize = 64 << 10;
const TIME_TO_FINISH_SENDING: Duration = Duration::from_secs(5);
pub const SLOT_HEADER: &str = "x-coworld-player-slot";
const HEADERS_READ: [&str; 3] = [SLOT_HEADER, "anthropic-version", "anthropic-beta"];

/// Takes the calls of one episode's programs. Dropping it closes its ports and its connections.
pub struct Server {
    shared: Arc<Shared>,
    ports: HashMap<IpAddr, u16>,
    listeners: JoinSet<()>,
}

struct Shared {
    handler: Handler,
    end_of_episode: CancellationToken,
    /// By the secret in each one's address, with the bytes that it may still have open.
    callers: Mutex<HashMap<String, (Caller, Arc<Semaphore>)>>,
}

enum Target {
    Health,
    Spend,
    Model(Route, Option<String>),
}

impl Server {
    /// It cancels `end_of_episode` when a response says that the episode is void.
    pub fn new(handler: Handler, end_of_episode: CancellationToken) -> Self {
        // Each open call takes a connection from its caller and one to the upstream.
        files::allow_open_files(8 * MOST_CONNECTIONS_OF_A_CONTAINER as u64);
        Self {
            shared: Arc::new(Shared {
                handler,
                end_of_episode,
                callers: Mutex::default(),
            }),
            ports: HashMap::new(),
            listeners: JoinSet::new(),
        }
    }

    /// Gives `caller` an address of its own. It is served on `ip`, which the caller knows as `host`.
    pub async fn admit(&mut self, caller: Caller, ip: IpAddr, host: &str) -> Result<String> {
        if let Entry::Vacant(port) = self.ports.entry(ip) {
            let cannot =
                |error| Error::machine(format!("the relay cannot listen on {ip}")).cause(error);
            let listener = TcpListener::bind((ip, 0)).await.map_err(cannot)?;
            port.insert(listener.local_addr().map_err(cannot)?.port());
            self.listeners.spawn(self.shared.clone().accept(listener));
        }
        let secret = text::hex(&random::bytes::<16>()?);
        let address = format!("http://{host}:{}/{secret}", self.ports[&ip]);
        let room = Arc::new(Semaphore::new(MOST_OPEN_BYTES));
        lock(&self.shared.callers).insert(secret, (caller, room));
        Ok(address)
    }
}

impl Shared {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let mut connections = JoinSet::new();
        // Each connection holds a clone of its peer's entry, so that counts them.
        let mut peers = HashMap::<IpAddr, Arc<()>>::new();
        loop {
            let Ok((stream, peer)): std::io::Result<(_, SocketAddr)> = listener.accept().await
            else {
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            while connections.try_join_next().is_some() {}
            let place = peers.entry(peer.ip()).or_default().clone();
            if peer.ip().is_loopback()
                || Arc::strong_count(&place) <= MOST_CONNECTIONS_OF_A_CONTAINER
            {
                let served = self.clone().serve(stream);
                connections.spawn(async move { (served.await, drop(place)) });
            }
        }
    }

    async fn serve(self: Arc<Self>, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let service = service_fn(|request| async {
            let response = self.respond(request).await;
            if response.ends_the_episode {
                self.end_of_episode.cancel();
            }
            Ok::<_, Infallible>(as_http(response))
        });
        let _ = http1::Builder::new()
            .max_buf_size(LONGEST_HEAD)
            .serve_connection(TokioIo::new(stream), service)
            .await;
    }

    async fn respond(&self, request: hyper::Request<Incoming>) -> Response {
        let received = SystemTime::now();
        let (head, body) = request.into_parts();
        let path = head.uri.path().trim_start_matches('/');
        let (secret, path) = path.split_once('/').unwrap_or((path, ""));
        let Some((caller, room)) = lock(&self.callers).get(secret).cloned() else {
            return refuse(
                404,
                Route::Chat,
                "put the route after all of COWORLD_LLM_ENDPOINT, which has a path",
            );
        };
        let (route, model_in_path) = match target(&head.method, path) {
            Some(Target::Health) => {
                return Response {
                    headers: Vec::new(),
                    ..Response::new(200, "ok".to_owned())
                };
            }
            Some(Target::Spend) => (None, None),
            Some(Target::Model(route, model)) => (Some(route), model),
            None => {
                let message = format!(
                    "the relay has no route {} /{}",
                    head.method,
                    text::shorten(path, 100)
                );
                return refuse(404, Route::Chat, &message);
            }
        };
        let shape = route.unwrap_or(Route::Chat);
        let size = body.size_hint().upper().unwrap_or(BODY_LIMIT as u64);
        if size > BODY_LIMIT as u64 {
            tokio::spawn(discard(body));
            return too_large(shape);
        }
        let _room = room.acquire_many(size as u32).await;
        let Ok(bytes) = to_bytes(Body::new(body), BODY_LIMIT).await else {
            return too_large(shape);
        };
        let Ok(body) = String::from_utf8(bytes.into()) else {
            return refuse(400, shape, "the body is not UTF-8");
        };
        let headers = head.headers.iter();
        let headers = headers
            .filter(|(name, _)| HEADERS_READ.contains(&name.as_str()))
            .map(|(name, value)| {
                (
                    name.to_string(),
                    String::from_utf8_lossy(value.as_bytes()).into_owned(),
                )
            });
        let request = Request {
            caller,
            route,
            model_in_path,
            headers: headers.collect(),
            body,
            received,
        };
        (self.handler)(request).await
    }
}

fn target(method: &Method, path: &str) -> Option<Target> {
    let path = path.trim_matches('/');
    let in_body = |route| Some(Target::Model(route, None));
    match (method.as_str(), path) {
        ("GET", "healthz" | "healthz/core-v1") => Some(Target::Health),
        ("GET", "spend") => Some(Target::Spend),
        ("POST", "v1/messages") => in_body(Route::Messages),
        ("POST", "v1/chat/completions") => in_body(Route::Chat),
        ("POST", "v1/systemone") => in_body(Route::SystemOne),
        ("POST", _) => {
            // boto3 escapes the slashes in a model's name, and other clients do not.
            let (model, verb) = path.strip_prefix("model/")?.rsplit_once('/')?;
            let route = match verb {
                "invoke" => Route::Invoke,
                "converse" => Route::Converse,
                _ => return None,
            };
            let model = percent_decode_str(model).decode_utf8().ok()?;
            Some(Target::Model(route, Some(model.into_owned())))
        }
        _ => None,
    }
}

/// Most clients read the response only after they have sent all, and closing on them loses it.
async fn discard(body: Incoming) {
    let mut pieces = Body::new(body).into_data_stream();
    let read_all = async { while let Some(Ok(_)) = pieces.next().await {} };
    let _ = tokio::time::timeout(TIME_TO_FINISH_SENDING, read_all).await;
}

fn too_large(route: Route) -> Response {
    let limit = text::bytes(BODY_LIMIT as u64);
    refuse(413, route, &format!("a request may hold {limit} at most"))
}

fn refuse(status: u16, route: Route, message: &str) -> Response {
    let call_id = random::uuid().unwrap_or_default();
    Refusal::invalid(message).response_with_status(status, route, &call_id)
}

fn as_http(response: Response) -> hyper::Response<Body> {
    let mut builder = hyper::Response::builder().status(response.status);
    for (name, value) in response.headers {
        builder = builder.header(name, value);
    }
    builder.body(Body::from(response.body)).unwrap_or_else(|_| {
        // A recording that was edited can hold an id that no header can.
        let mut failed = hyper::Response::default();
        *failed.status_mut() = hyper::StatusCode::INTERNAL_SERVER_ERROR;
        failed
    })
}
