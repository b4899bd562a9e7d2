//! The requests that show whether a game keeps the container contract. They use no proxy.

use std::io;
use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use sandlot_base::text;
use sandlot_core::Slot;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Take};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::WebSocketStream;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Error as SocketError, Message};

use crate::episode::Failure;
use crate::episode::blame::Cause;

/// A WebSocket to a game.
pub type Socket = WebSocketStream<TcpStream>;
/// The `/global` socket, and its first message if that has come.
pub type Viewer = (Socket, Option<Message>);

const ANSWER: Duration = Duration::from_secs(5);
const HEALTH_ANSWER: Duration = Duration::from_secs(1);
const REFUSAL: Duration = Duration::from_secs(2);
/// How long a socket gets to send its first message.
pub const FIRST_MESSAGE: Duration = Duration::from_secs(10);

/// Why a probe failed.
pub enum Flaw {
    /// Nobody answered, which is no flaw in a game that has finished.
    Unanswered(String),
    /// No answer came within this time.
    Slow(String, Duration),
    /// It answered, and wrongly.
    Wrong(String),
}

impl Flaw {
    /// The flaw in words.
    pub fn into_message(self) -> String {
        let (Self::Unanswered(message) | Self::Slow(message, _) | Self::Wrong(message)) = self;
        message
    }

    pub(super) fn into_cause(self, failure: impl Fn(String) -> Failure) -> Cause {
        match self {
            Self::Slow(message, limit) => Cause::NoAnswer(failure(message).into(), limit),
            other => failure(other.into_message()).into(),
        }
    }
}

pub(crate) fn player_query(slot: Slot, token: &str) -> String {
    format!("player?slot={slot}&token={token}")
}

/// Tries until `done`, soon at first and then less often, so that waiting costs about a
/// sixteenth of what is waited for.
pub async fn poll<Done: Future<Output = bool>>(done: impl Fn() -> Done) {
    let began = Instant::now();
    while !done().await {
        sleep((began.elapsed() / 16).min(Duration::from_millis(50))).await;
    }
}

async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// The reply to a request, up to a limit.
async fn get(address: SocketAddr, path: &str) -> io::Result<Take<TcpStream>> {
    let mut stream = connect(address).await?;
    let path: String = path.chars().filter(char::is_ascii_graphic).collect();
    let request = format!(
        "GET {path} HTTP/1.1\r\nHost: {address}\r\nAccept: */*\r\nConnection: close\r\n\r\n"
    );
    stream.write_all(request.as_bytes()).await?;
    Ok(stream.take(1 << 24))
}

/// As much of a page, with its headers, as comes in time.
pub async fn content(address: SocketAddr, path: &str) -> Vec<u8> {
    let mut content = Vec::new();
    let read = async { tokio::io::copy(&mut get(address, path).await?, &mut content).await };
    let _ = timeout(ANSWER, read).await;
    content
}

async fn status(address: SocketAddr, path: &str) -> io::Result<u16> {
    let (mut reply, mut line) = (BufReader::new(get(address, path).await?), String::new());
    (&mut reply).take(256).read_line(&mut line).await?;
    // Hanging up on an unread page makes some servers log a failure, or have one.
    tokio::spawn(timeout(HEALTH_ANSWER, async move {
        tokio::io::copy(&mut reply, &mut tokio::io::sink()).await
    }));
    let status = line
        .strip_prefix("HTTP/")
        .and_then(|line| line.split_whitespace().nth(1)?.parse().ok());
    status.ok_or_else(|| io::Error::other("the connection closed with no HTTP reply"))
}

/// Whether `path` answers 200 now.
pub async fn is_healthy(address: SocketAddr, path: &str) -> bool {
    matches!(
        timeout(HEALTH_ANSWER, status(address, path)).await,
        Ok(Ok(200))
    )
}

/// Fails unless `path` answers with an accepted status.
pub async fn page(address: SocketAddr, path: &str, accepted: Range<u16>) -> Result<(), Flaw> {
    let request = format!("GET {}", path.split('?').next().unwrap_or(path));
    match timeout(ANSWER, status(address, path)).await {
        Ok(Ok(status)) if accepted.contains(&status) => Ok(()),
        Ok(Ok(status)) => Err(Flaw::Wrong(format!(
            "{request} gave status {status}, and must give a page"
        ))),
        Ok(Err(error)) => Err(Flaw::Unanswered(format!("{request} failed: {error}"))),
        Err(_) => Err(Flaw::Slow(
            format!("{request} got no answer within {}", text::duration(ANSWER)),
            ANSWER,
        )),
    }
}

async fn handshake(address: SocketAddr, path: &str) -> Result<Result<Socket, SocketError>, Flaw> {
    let name = path.split('?').next().unwrap_or(path);
    let open = async {
        let stream = connect(address)
            .await
            .map_err(|error| Flaw::Unanswered(format!("/{name} cannot be reached: {error}")))?;
        let config = WebSocketConfig::default()
            .read_buffer_size(4096)
            .max_frame_size(Some(64 << 20));
        let opened = tokio_tungstenite::client_async_with_config(
            format!("ws://{address}/{path}"),
            stream,
            Some(config),
        );
        Ok(opened.await.map(|(socket, _)| socket))
    };
    let late = |_| {
        Flaw::Slow(
            format!(
                "the WebSocket /{name} did not open within {}",
                text::duration(ANSWER)
            ),
            ANSWER,
        )
    };
    timeout(ANSWER, open).await.map_err(late)?
}

/// Opens a WebSocket. `path` has no slash at its start.
pub async fn open(address: SocketAddr, path: &str) -> Result<Socket, Flaw> {
    let name = path.split('?').next().unwrap_or(path);
    handshake(address, path)
        .await?
        .map_err(|error| match error {
            SocketError::Http(reply) => Flaw::Wrong(format!(
                "the WebSocket /{name} was refused with status {}",
                reply.status().as_u16()
            )),
            error => Flaw::Unanswered(format!("the WebSocket /{name} did not open: {error}")),
        })
}

/// The next text or binary message, or `None` if the socket closes first.
pub async fn next_data(socket: &mut Socket) -> Option<Message> {
    loop {
        match socket.next().await?.ok()? {
            message @ (Message::Text(_) | Message::Binary(_)) => return Some(message),
            Message::Close(_) => return None,
            _ => {}
        }
    }
}

/// Waits for a socket's first message, unless it has come already.
pub async fn first_message(
    socket: &mut Socket,
    early: Option<Message>,
    name: &str,
    limit: Duration,
) -> Result<Message, Flaw> {
    let first = async {
        if early.is_some() {
            early
        } else {
            next_data(socket).await
        }
    };
    match timeout(limit, first).await {
        Ok(Some(message)) if !message.is_empty() => Ok(message),
        Ok(Some(_)) => Err(Flaw::Wrong(format!("the first message on {name} is empty"))),
        Ok(None) => Err(Flaw::Unanswered(format!(
            "{name} closed before its first message"
        ))),
        Err(_) => Err(Flaw::Slow(
            format!("{name} sent nothing within {}", text::duration(limit)),
            limit,
        )),
    }
}

/// Gives the first message, if one comes before the pong.
pub async fn ping(socket: &mut Socket) -> Result<Option<Message>, Flaw> {
    const PAYLOAD: &[u8] = b"coworld-certification-ping";
    let exchange = async {
        socket.send(Message::Ping(PAYLOAD.into())).await.ok()?;
        let mut first = None;
        loop {
            match socket.next().await?.ok()? {
                Message::Pong(payload) if payload == PAYLOAD => return Some(first),
                message @ (Message::Text(_) | Message::Binary(_)) => {
                    first = first.or(Some(message))
                }
                _ => {}
            }
        }
    };
    match timeout(ANSWER, exchange).await {
        Ok(answered) => answered.ok_or(Flaw::Unanswered(
            "/global closed before it answered a ping".to_owned(),
        )),
        Err(_) => Err(Flaw::Slow(
            "/global does not answer a ping; it must keep reading its socket".to_owned(),
            ANSWER,
        )),
    }
}

/// All that a socket sends until it closes, up to a limit.
pub async fn record(mut socket: Socket) -> Vec<u8> {
    let mut feed = Vec::new();
    while let Some(message) = next_data(&mut socket)
        .await
        .filter(|_| feed.len() < 64 << 20)
    {
        feed.extend(message.into_data());
    }
    feed
}

/// Says goodbye without making the episode wait for the reply.
pub fn hang_up(mut socket: Socket) {
    tokio::spawn(timeout(REFUSAL, async move {
        let _ = socket.close(None).await;
        while let Some(Ok(_)) = socket.next().await {}
    }));
}

pub(crate) async fn refuses_a_bad_token(address: SocketAddr) -> Result<(), Flaw> {
    let wrong = |what: String| {
        Err(Flaw::Wrong(format!(
            "/player {what} for a wrong token; it must refuse with 401 or 403"
        )))
    };
    match handshake(address, &player_query(0, "bad")).await? {
        Err(SocketError::Http(reply)) if ![401, 403].contains(&reply.status().as_u16()) => {
            wrong(format!("gave status {}", reply.status().as_u16()))
        }
        Err(_) => Ok(()),
        Ok(mut socket) => match timeout(REFUSAL, next_data(&mut socket)).await {
            Ok(None) => Ok(()),
            Ok(Some(_)) => wrong("opened and sent a message".to_owned()),
            Err(_) => wrong("opened and stayed open".to_owned()),
        },
    }
}

/// Whether a socket opens, and then gets a message or stays open.
pub async fn gets_in(address: SocketAddr, query: &str) -> bool {
    let Ok(mut socket) = open(address, query).await else {
        return false;
    };
    !matches!(timeout(REFUSAL, next_data(&mut socket)).await, Ok(None))
}

/// Joins as a dead player's slot and leaves after `stay`, so that the game stops waiting for it.
pub async fn stand_in(address: SocketAddr, query: String, stay: Duration) {
    if let Ok(mut socket) = open(address, &query).await {
        let _ = timeout(stay, async {
            while next_data(&mut socket).await.is_some() {}
        })
        .await;
        hang_up(socket);
    }
}
