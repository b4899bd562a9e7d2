//! Passes a player's connections on to its game unchanged, to see whether the player got in.
//!
//! Someone else's game does not say who has joined. Without this, a player that never connected
//! would look like one that lost.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sandlot_core::Slot;
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::io::InspectReader;
use tokio_util::task::AbortOnDropHandle;

use super::output::OutputReader;
use crate::episode::blame::Presence;

const LONGEST_LINE: u64 = 16 << 10;
/// With more than this open at once, a player waits, so that it cannot use up our descriptors.
const MOST_CONNECTIONS: usize = 16;
const FIRST_CONTROL_OPCODE: u8 = 8;

/// Dropping it closes its port and its connections.
pub struct Forwarder {
    pub address: SocketAddr,
    _task: AbortOnDropHandle<()>,
}

struct Route {
    game: SocketAddr,
    slot: Slot,
    /// How the request line of a player with the right slot and token starts.
    valid_request: String,
    output_reader: Arc<OutputReader>,
}

impl Forwarder {
    pub async fn open(
        game: SocketAddr,
        slot: Slot,
        join_query: &str,
        output_reader: Arc<OutputReader>,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        output_reader.see(slot, Presence::NeverConnected);
        let route = Route {
            game,
            slot,
            valid_request: format!("GET /{join_query} "),
            output_reader,
        };
        let task = tokio::spawn(Arc::new(route).serve(listener));
        Ok(Self {
            address,
            _task: AbortOnDropHandle::new(task),
        })
    }
}

impl Route {
    async fn serve(self: Arc<Self>, listener: TcpListener) {
        let mut connections = JoinSet::new();
        while let Ok((player, _)) = listener.accept().await {
            // Once the game is gone this port closes too, so the player finds what it would have.
            let Ok(game) = TcpStream::connect(self.game).await else {
                break;
            };
            connections.spawn(self.clone().forward(player, game));
            while connections.try_join_next().is_some() {}
            if connections.len() >= MOST_CONNECTIONS {
                connections.join_next().await;
            }
        }
        drop(listener);
        connections.join_all().await;
    }

    /// Each direction closes by itself, as it would on a direct connection.
    async fn forward(self: Arc<Self>, player: TcpStream, game: TcpStream) -> io::Result<()> {
        player
            .set_nodelay(true)
            .and_then(|()| game.set_nodelay(true))?;
        let ((from_player, to_player), (from_game, mut to_game)) =
            (player.into_split(), game.into_split());
        let mut from_player = BufReader::new(from_player);
        let request = pass_line(&mut from_player, &mut to_game).await?;
        let is_a_join = memchr::memmem::find(&request, b"/player").is_some();
        let up = async {
            let (mut from, mut to) = (from_player, to_game);
            if is_a_join {
                while pass_line(&mut from, &mut to).await?.len() > "\r\n".len() {}
                if has_a_message(&mut from, &mut to).await? {
                    self.output_reader.see(self.slot, Presence::Spoke);
                }
            }
            let note = |_: &[u8]| self.output_reader.has_heard_a_player.store(true, Relaxed);
            tokio::io::copy(&mut InspectReader::new(from, note), &mut to).await
        };
        let down = async {
            let (mut from, mut to) = (BufReader::new(from_game), to_player);
            let status_line = pass_line(&mut from, &mut to).await?;
            let is_valid = request.starts_with(self.valid_request.as_bytes());
            match status_line.split(|&byte| byte == b' ').nth(1) {
                Some(b"101") if is_a_join => self.output_reader.see(self.slot, Presence::Silent),
                Some(b"401" | b"403" | b"404" | [b'5', _, _]) if is_valid => {
                    self.output_reader.see(self.slot, Presence::Refused);
                }
                _ => {}
            }
            tokio::io::copy_buf(&mut from, &mut to).await
        };
        let (up, down) = tokio::join!(up, down);
        up.and(down).map(drop)
    }
}

async fn pass_line(
    from: &mut (impl AsyncBufRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    from.take(LONGEST_LINE).read_until(b'\n', &mut line).await?;
    to.write_all(&line).await.map(|()| line)
}

/// Passes pings, pongs and closes on until a frame of a message comes, or the connection ends.
async fn has_a_message(
    from: &mut (impl AsyncBufRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
) -> io::Result<bool> {
    loop {
        match from.fill_buf().await?.first() {
            None => return Ok(false),
            Some(first) if first & 0x0f < FIRST_CONTROL_OPCODE => return Ok(true),
            Some(_) => {}
        }
        // A client's control frame has two bytes of header, four of mask, and its payload.
        let mut frame = vec![0; 2];
        from.read_exact(&mut frame).await?;
        let rest = 4 + u64::from(frame[1] & 0x7f);
        (&mut *from).take(rest).read_to_end(&mut frame).await?;
        to.write_all(&frame).await?;
    }
}
