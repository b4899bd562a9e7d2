//! One task for each WebSocket, so that no peer can hold up the room.

use std::error::Error;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, Utf8Bytes, WebSocket, close_code};
use bytes::Bytes;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use sandlot_core::Slot;
use tokio::sync::mpsc;

/// How long a peer has to take its last frames and answer the close.
pub const FAREWELL: Duration = Duration::from_millis(200);
/// Frames that a spectator may fall behind by before it is dropped.
const SPECTATOR_BACKLOG: usize = 4096;
/// More frames than any game sends to one slot, so a slot that never reads just times out.
const SEAT_BACKLOG: usize = 1 << 20;

type Sink = SplitSink<WebSocket, Message>;

pub type InputSender = mpsc::Sender<Input>;
/// Dropping it closes the socket, after the frames that it holds.
pub type Outbox = mpsc::Sender<Utf8Bytes>;

pub enum Input {
    Joined {
        slot: Slot,
        connection: u64,
        outbox: Outbox,
        wishes: Wishes,
    },
    Said {
        slot: Slot,
        connection: u64,
        message: Bytes,
    },
    Left {
        slot: Slot,
        connection: u64,
        /// It is a person's page, which may only be reloading.
        may_return: bool,
    },
    Watching {
        outbox: Outbox,
    },
    Watched,
    /// A socket of either kind has said its goodbyes.
    Closed,
}

/// What a slot asks for in the query of its address.
#[derive(Clone, Copy)]
pub struct Wishes {
    /// It is a page, so when its socket closes it may only be reloading.
    pub may_return: bool,
    /// It shows its slot's view between asks too.
    pub wants_views: bool,
    /// It can play many episodes on this connection.
    pub shares: bool,
}

pub async fn seat(socket: WebSocket, slot: Slot, wishes: Wishes, inputs: InputSender) {
    static CONNECTIONS: AtomicU64 = AtomicU64::new(0);
    let connection = CONNECTIONS.fetch_add(1, Ordering::Relaxed);
    let (outbox, frames) = mpsc::channel(SEAT_BACKLOG);
    if inputs
        .send(Input::Joined {
            slot,
            connection,
            outbox,
            wishes,
        })
        .await
        .is_ok()
    {
        let forward = async |message| {
            drop(
                inputs
                    .send(Input::Said {
                        slot,
                        connection,
                        message,
                    })
                    .await,
            )
        };
        let gone = async || {
            drop(
                inputs
                    .send(Input::Left {
                        slot,
                        connection,
                        may_return: wishes.may_return,
                    })
                    .await,
            )
        };
        pump(socket, frames, forward, gone).await;
        let _ = inputs.send(Input::Closed).await;
    }
}

pub async fn spectator(socket: WebSocket, inputs: InputSender) {
    let (outbox, frames) = mpsc::channel(SPECTATOR_BACKLOG);
    if inputs.send(Input::Watching { outbox }).await.is_ok() {
        pump(
            socket,
            frames,
            async |_| {},
            async || drop(inputs.send(Input::Watched).await),
        )
        .await;
        let _ = inputs.send(Input::Closed).await;
    }
}

/// Reads and writes at once until the peer leaves or the room drops its end of `frames`.
async fn pump<Heard: Future<Output = ()>, Gone: Future<Output = ()>>(
    socket: WebSocket,
    frames: mpsc::Receiver<Utf8Bytes>,
    heard: impl Fn(Bytes) -> Heard,
    gone: impl FnOnce() -> Gone,
) {
    let (mut sink, mut stream) = socket.split();
    let oversized = tokio::select! {
        oversized = read(&mut stream, heard) => oversized,
        () = write(&mut sink, frames) => false,
    };
    gone().await;
    let farewell = async {
        if oversized {
            close(&mut sink, close_code::SIZE).await;
            // Closing on unread data resets the connection, and the peer would miss the code.
            std::future::pending::<()>().await;
        }
        let _ = sink.close().await;
    };
    let _ = tokio::time::timeout(FAREWELL, farewell).await;
}

/// Says whether the peer was cut off for a message past the limit.
async fn read<Heard: Future<Output = ()>>(
    stream: &mut SplitStream<WebSocket>,
    heard: impl Fn(Bytes) -> Heard,
) -> bool {
    let mut work = 0;
    loop {
        match stream.next().await {
            Some(Ok(message @ (Message::Text(_) | Message::Binary(_)))) => {
                let message = message.into_data();
                work += message.len();
                heard(message).await;
            }
            Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
            Some(Ok(Message::Close(_))) | None => return false,
            Some(Err(error)) => {
                let cause = error.source().and_then(|cause| cause.downcast_ref());
                return matches!(cause, Some(tungstenite::Error::Capacity(_)));
            }
        }
        // A flood must not keep the one thread from looking at other sockets and the clock.
        work += 64;
        if work > 4096 {
            work = 0;
            tokio::task::yield_now().await;
        }
    }
}

async fn write(sink: &mut Sink, mut frames: mpsc::Receiver<Utf8Bytes>) {
    while let Some(frame) = frames.recv().await {
        if sink.send(Message::Text(frame)).await.is_err() {
            // Replies that are already here still count, so the reader says when the peer is gone.
            break;
        }
    }
    close(sink, close_code::NORMAL).await;
    tokio::time::sleep(FAREWELL).await;
}

async fn close(sink: &mut Sink, code: u16) {
    let _ = sink
        .send(Message::Close(Some(CloseFrame {
            code,
            reason: Utf8Bytes::default(),
        })))
        .await;
}
