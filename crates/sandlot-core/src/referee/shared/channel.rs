//! One slot's connection, which carries the messages of many episodes in frames.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use sandlot_base::{json, text};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::frame_size::FrameSize;

/// A frame takes no further message once it has this many bytes.
const FULL_FRAME: usize = 1 << 20;

/// What one episode's own connection would have carried.
pub struct Message {
    pub episode: u64,
    pub text: String,
    /// Otherwise it is the episode's last.
    pub is_an_ask: bool,
}

/// A player's answer to a frame.
#[derive(Deserialize)]
pub struct Replies<'a> {
    /// In the order of the frame's messages.
    #[serde(borrow)]
    pub replies: Vec<&'a RawValue>,
    /// What it printed meanwhile, by episode.
    #[serde(default)]
    pub logs: BTreeMap<u64, String>,
}

/// A frame, and its answer.
pub struct Answered<'a> {
    pub messages: Vec<Message>,
    pub answer: Replies<'a>,
    /// The frame's time, divided by its asks.
    pub time_for_an_ask: Duration,
}

/// It has one frame open at most.
pub struct Channel {
    unsent: VecDeque<Message>,
    /// The messages of the open frame, and when that was sent.
    open: Option<(Vec<Message>, Duration)>,
    size: FrameSize,
    deadline: Duration,
    /// It is added to the first frame's deadline.
    grace: Duration,
}

impl Channel {
    pub fn new(deadline: Duration, grace: Duration) -> Self {
        Self {
            unsent: VecDeque::new(),
            open: None,
            size: FrameSize::new(deadline),
            deadline,
            grace,
        }
    }

    pub fn push(&mut self, message: Message) {
        self.unsent.push_back(message);
    }

    pub fn size(&self) -> usize {
        self.size.get()
    }

    /// A frame has as long as one ask has alone, so each ask of a frame that is in time was in time.
    pub fn due(&self) -> Option<Duration> {
        let (_, sent) = self.open.as_ref()?;
        Some(*sent + self.deadline + self.grace)
    }

    pub fn poll_frame(&mut self, now: Duration) -> Option<String> {
        if self.open.is_some() || self.unsent.is_empty() {
            return None;
        }
        let (mut messages, mut bytes) = (Vec::new(), 0);
        while messages.len() < self.size() && bytes < FULL_FRAME {
            let Some(message) = self.unsent.pop_front() else {
                break;
            };
            bytes += message.text.len();
            messages.push(message);
        }
        let episodes: Vec<_> = messages.iter().map(|message| message.episode).collect();
        let texts: Vec<_> = messages.iter().map(|message| &*message.text).collect();
        let (episodes, texts) = (json::compact(&episodes), texts.join(","));
        self.open = Some((messages, now));
        Some(format!(
            r#"{{"type":"batch","episodes":{episodes},"messages":[{texts}]}}"#
        ))
    }

    /// Closes the open frame. An error says what the player did wrong.
    pub fn read<'a>(&mut self, now: Duration, answer: &'a [u8]) -> Result<Answered<'a>, String> {
        let (messages, sent) = self.open.take().ok_or("spoke while nothing was asked")?;
        let answer: Replies = serde_json::from_slice(answer).map_err(|why| {
            let why = text::one_line(&why.to_string(), 200);
            format!("sent no list of `replies` ({why})")
        })?;
        if answer.replies.len() != messages.len() {
            let (got, asked) = (answer.replies.len(), messages.len());
            return Err(format!("sent {got} `replies` for {asked} `messages`"));
        }
        let asks = messages.iter().filter(|it| it.is_an_ask).count() as u32;
        let time_for_an_ask = now.saturating_sub(sent) / asks.max(1);
        if asks > 0 {
            self.size.note(time_for_an_ask);
        }
        self.grace = Duration::ZERO;
        Ok(Answered {
            messages,
            answer,
            time_for_an_ask,
        })
    }
}
