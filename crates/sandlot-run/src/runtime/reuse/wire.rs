//! What a runner and a supervisor say to each other, over the container's standard streams.

use serde::{Deserialize, Serialize};

/// One line of JSON on the supervisor's input.
#[derive(Serialize, Deserialize)]
pub enum SupervisorRequest {
    Start {
        command: Vec<String>,
        env: Vec<(String, String)>,
    },
    Kill,
}

/// The supervisor's output is frames: one of these, a length in four bytes, and that many bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Stdout,
    Stderr,
    /// JSON of a [`Report`].
    Report,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Started,
    CannotStart(String),
    /// The system refused to start the program, with this `errno`.
    Refused(i32),
    /// Nothing of the program runs any more, and all of its output has been sent.
    Ended {
        status: i32,
        out_of_memory: bool,
        /// Whether anything in the container's network made a connection meanwhile.
        #[serde(default)]
        connected: Option<bool>,
    },
}

pub const LONGEST_FRAME: usize = 64 << 10;
const HEADER: usize = 5;

pub fn frame(kind: Kind, payload: &[u8]) -> Vec<u8> {
    [
        &[kind as u8][..],
        &(payload.len() as u32).to_le_bytes(),
        payload,
    ]
    .concat()
}

/// Takes the first frame off `buffer` once it is whole. An `Err` is something that is no frame.
pub fn take_frame(buffer: &mut bytes::BytesMut) -> Result<Option<(Kind, bytes::BytesMut)>, ()> {
    let Some(&[kind, ref length @ ..]) = buffer.first_chunk::<HEADER>() else {
        return Ok(None);
    };
    let length = u32::from_le_bytes(*length) as usize;
    let kind = [Kind::Stdout, Kind::Stderr, Kind::Report]
        .get(usize::from(kind))
        .filter(|_| length <= LONGEST_FRAME)
        .ok_or(())?;
    Ok((buffer.len() >= HEADER + length)
        .then(|| (*kind, buffer.split_to(HEADER + length).split_off(HEADER))))
}
