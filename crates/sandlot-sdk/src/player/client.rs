//! The client loop. It blocks: a player waits for one thing at a time.

use std::io::{Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use sandlot_base::error::{Error, Result};
use sandlot_core::referee::shared::{ACCEPTANCE, OFFER_VARIABLE};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{self, HandshakeError, Message, Utf8Bytes, WebSocket};

use super::seats::{Header, Seats};

const URL_VARIABLES: [&str; 2] = ["COWORLD_PLAYER_WS_URL", "COGAMES_ENGINE_WS_URL"];
/// A bundled player's container is started beside its game's, and told to wait for this file.
/// Knocking instead would cost a second whenever an address lookup came too early. If the file is
/// a Unix socket, it leads to the game, and the player needs no network.
pub const START_FILE_VARIABLE: &str = "SANDLOT_START_FILE";
const CONNECT_TIME: Duration = Duration::from_secs(5);

/// A policy as the client loop sees it.
pub trait Agent {
    /// The action for an observation, both as JSON, or `None` to stay silent.
    fn act(&mut self, observation: &str) -> Result<Option<String>>;
}

/// A player's answer to a game that offers to play many episodes on one connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Its agents have no state in common.
    Accepted,
    /// Each episode needs a process of its own.
    Declined,
}

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

/// A player's WebSocket to its game.
pub struct Connection(WebSocket<Box<dyn Stream>>);

impl Connection {
    /// Joins the game that the contract's variables name.
    pub fn from_environment(sharing: Sharing) -> Result<Self> {
        let address = URL_VARIABLES
            .iter()
            .find_map(|name| std::env::var(name).ok());
        let address = address.ok_or_else(|| {
            Error::input(format!("{} is not set", URL_VARIABLES[0])).hint(
                "a runner starts a player; to start one by hand, give `sandlot run-episode` \
                 the player `external`, which prints the address",
            )
        })?;
        let url = url::Url::parse(&address)
            .ok()
            .filter(|url| url.scheme() == "ws");
        let mut url =
            url.ok_or_else(|| Error::input(format!("{} is no ws:// address", URL_VARIABLES[0])))?;
        if sharing == Sharing::Accepted && std::env::var_os(OFFER_VARIABLE).is_some() {
            url.query_pairs_mut().append_pair(ACCEPTANCE, "1");
        }
        let start_file = std::env::var_os(START_FILE_VARIABLE).map(PathBuf::from);
        if let Some(file) = &start_file {
            let began = Instant::now();
            while !file.exists() {
                std::thread::sleep(
                    (began.elapsed() / 64)
                        .clamp(Duration::from_millis(1), Duration::from_millis(50)),
                );
            }
        }
        let socket = start_file.filter(|file| {
            file.metadata()
                .is_ok_and(|file| file.file_type().is_socket())
        });
        // The address holds the token, so only its host is shown.
        Self::join(&url, socket).map_err(|error| {
            Error::input(format!("cannot join the game at {}", url.authority())).cause(error)
        })
    }

    fn dial(url: &url::Url) -> std::io::Result<TcpStream> {
        let place = &url[url::Position::BeforeHost..url::Position::AfterHost];
        let mut stream = Err(std::io::ErrorKind::NotFound.into());
        for address in format!("{place}:{}", url.port().unwrap_or(80)).to_socket_addrs()? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIME));
        }
        let stream = stream?;
        stream.set_nodelay(true).map(|()| stream)
    }

    fn join(url: &url::Url, socket: Option<PathBuf>) -> tungstenite::Result<Self> {
        let stream: Box<dyn Stream> = match socket {
            Some(path) => Box::new(UnixStream::connect(path)?),
            None => Box::new(Self::dial(url)?),
        };
        // The read buffer is zeroed before every read, so a large one slows small frames down.
        let config = WebSocketConfig::default().read_buffer_size(4096);
        match tungstenite::client::client_with_config(url.as_str(), stream, Some(config)) {
            Ok((socket, _)) => Ok(Self(socket)),
            Err(HandshakeError::Failure(error)) => Err(error),
            Err(HandshakeError::Interrupted(_)) => Err(tungstenite::Error::ConnectionClosed),
        }
    }

    /// Answers asks until the game closes the socket. `new_agent` is called for each episode, with
    /// the game's name.
    pub fn play<'a>(
        self,
        new_agent: impl FnMut(&str) -> Result<Box<dyn Agent + 'a>>,
    ) -> Result<()> {
        let mut seats = Seats::new(new_agent);
        self.for_each_ask(&mut |header, frame| seats.reply(header, frame))
    }

    /// The same with whole messages: `reply_to` is given each frame that asks, and gives the reply.
    pub fn answer<E>(self, mut reply_to: impl FnMut(&str) -> Result<String, E>) -> Result<(), E> {
        self.for_each_ask(&mut |_, frame| reply_to(frame).map(Some))
    }

    fn for_each_ask<E>(
        mut self,
        reply_to: &mut impl FnMut(Header, &str) -> Result<Option<String>, E>,
    ) -> Result<(), E> {
        while let Some(frame) = self.next_frame() {
            if let Ok(header) = serde_json::from_str::<Header>(&frame)
                && matches!(header.kind, "observation" | "batch")
                && let Some(reply) = reply_to(header, &frame)?
            {
                // If the game has left, the next read says so.
                let _ = self.0.send(Message::text(reply));
            }
        }
        Ok(())
    }

    /// `None` when the game has gone, however it went: that is never the player's failure.
    fn next_frame(&mut self) -> Option<Utf8Bytes> {
        loop {
            match self.0.read().ok()? {
                Message::Text(frame) => return Some(frame),
                Message::Close(_) => return self.0.flush().ok().and(None),
                _ => {}
            }
        }
    }
}
