//! `forward`: holds a player's socket for a Python function, which gets a frame on each line and
//! replies on one.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use clap::Args;
use sandlot_base::error::{AtPath, Result};
use sandlot_core::referee::functions::Exception;
use sandlot_sdk::player::{Connection, Sharing};
use serde::Deserialize;

use super::Exit;

#[derive(Args)]
pub struct Forward {
    /// Where the function's process listens [default: it is on the standard streams]
    #[arg(requires = "function")]
    socket: Option<PathBuf>,
    function: Option<String>,
}

/// What comes in place of a reply when the function has failed.
#[derive(Deserialize)]
struct Failed {
    raised: Exception,
}

impl Forward {
    pub fn run(self) -> Result<Exit> {
        let (Some(path), Some(function)) = (self.socket, self.function) else {
            let (replies, frames) = (std::io::stdin().lock(), std::io::stdout().lock());
            return forward(Sharing::Accepted, replies, frames);
        };
        let mut socket = &UnixStream::connect(&path).at("connect to", &path)?;
        writeln!(socket, "{function}").at("write to", &path)?;
        // The caller's process is there for all episodes anyway, and a debugger should see one.
        forward(Sharing::Declined, BufReader::new(socket), socket)
    }
}

fn forward(sharing: Sharing, mut replies: impl BufRead, mut frames: impl Write) -> Result<Exit> {
    let played = Connection::from_environment(sharing)?.answer(|frame| {
        // In JSON these can only be white space.
        let line = frame.replace(['\r', '\n'], " ") + "\n";
        let mut reply = String::new();
        let sent = frames.write_all(line.as_bytes());
        if !matches!(sent.and_then(|()| replies.read_line(&mut reply)), Ok(1..)) {
            return Err(Exit::Failure);
        }
        if let Ok(Failed { raised }) = serde_json::from_str(&reply) {
            // This goes to the slot's log, as the traceback of a process would.
            let _ = write!(std::io::stderr(), "{}", raised.traceback);
            return Err(Exit::Failure);
        }
        Ok(reply.trim_end().to_owned())
    });
    Ok(played.err().unwrap_or(Exit::Success))
}
