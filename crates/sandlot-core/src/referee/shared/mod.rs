//! Many episodes of one config at once, with one connection for each slot.
//!
//! Each episode has a [`Referee`] of its own, whose clock stands still. So no time-out is ever
//! played here. Whatever would need one ends the sharing with a [`Breach`], and the runner then
//! plays the open episodes one by one.

mod channel;
mod frame_size;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use channel::{Answered, Channel, Message};
pub use frame_size::MOST_ASKS;
use sandlot_base::{json, text};
use serde::{Deserialize, Serialize};

use super::embedded::NOW;
use super::frames::{Answer, Frame, REPLY_LIMIT};
use super::report::{Finished, Line, Listener};
use super::{Config, Referee, Reply, Results, Rulebook, seconds};
use crate::{Game, Slot, fault};

/// Set to `1` for a player whose game can share its process among episodes.
pub const OFFER_VARIABLE: &str = "SANDLOT_SHARING";
/// What a player adds to the query of its address to accept that.
pub const ACCEPTANCE: &str = "shares";
/// Makes a referee play the episodes that its runner sends. The runner joins with this token, as the
/// slot after the last.
pub const TOKEN_VARIABLE: &str = "SANDLOT_SHARING_TOKEN";
/// The most that a slot may send in answer to one frame.
pub const ANSWER_LIMIT: usize = MOST_ASKS * REPLY_LIMIT;
/// The most that is held of one program's output for one episode.
const LOG_LIMIT: usize = 1 << 20;

/// The runner's one message: an episode to play.
#[derive(Serialize, Deserialize)]
pub struct Begin {
    /// What the players know it by.
    pub episode: u64,
    /// Its seed.
    pub seed: u64,
}

/// The referee's messages to the runner. A game is built with one release and run by later ones, so
/// each may gain fields and never loses any.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// From now on, this many episodes may be open. It is 0 until all slots have joined.
    Room(usize),
    /// An episode is over.
    Ended(Box<Ended>),
    /// The last message.
    Breach(Breach),
}

/// An episode that is over.
#[derive(Serialize, Deserialize)]
pub struct Ended {
    /// As in its [`Begin`].
    pub episode: u64,
    /// What a referee would have written for it alone.
    pub files: Finished,
    /// What it would have printed.
    pub game_log: String,
    /// By slot, what the player says it printed for this episode.
    pub player_logs: Vec<String>,
}

/// Why the sharing cannot go on.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breach {
    /// Whose doing it is.
    pub slot: Slot,
    /// Words that can follow the player's name.
    pub what: String,
}

/// Referees the episodes. Like a [`Referee`], it is told what happened and when.
///
/// After each call, drain [`Self::poll_frame`] and [`Self::poll_report`], and call
/// [`Self::handle_timeout`] no later than [`Self::poll_deadline`].
pub struct SharedReferee<G: Game> {
    config: Config<G>,
    waiting_for_all: Config<G>,
    luck_of: Option<Vec<Option<String>>>,
    most_open: usize,
    episodes: BTreeMap<u64, Episode<G>>,
    channels: Vec<Channel>,
    reported_room: usize,
    ended: VecDeque<Ended>,
}

struct Episode<G: Game> {
    referee: Referee<G>,
    listener: Listener,
    game_log: String,
    player_logs: Vec<String>,
    /// The slots that have yet to confirm its last message. A player may print as it gets that.
    unconfirmed: usize,
}

impl<G: Game> SharedReferee<G> {
    /// With `luck_of`, which names the game's own policies by slot, each episode's luck is reported.
    pub fn new(
        rules: &Rulebook<G>,
        config: Config<G>,
        luck_of: Option<Vec<Option<String>>>,
    ) -> Self {
        let (deadline, grace) = (config.action_timeout_seconds, config.startup_grace_seconds);
        let channel = |_| Channel::new(seconds(deadline), seconds(grace));
        Self {
            waiting_for_all: config.waiting_for_all(),
            luck_of,
            // Each open episode of such rules would take a process of its own.
            most_open: if rules.are_linked() { 1 } else { MOST_ASKS },
            episodes: BTreeMap::new(),
            channels: (0..config.slots()).map(channel).collect(),
            reported_room: 0,
            ended: VecDeque::new(),
            config,
        }
    }

    /// Opens an episode.
    pub fn begin(&mut self, Begin { episode: id, seed }: Begin) {
        let slots = self.channels.len();
        let mut episode = Episode {
            referee: Referee::new(&self.waiting_for_all, seed),
            listener: Listener::new(slots),
            game_log: String::new(),
            player_logs: vec![String::new(); slots],
            unconfirmed: slots,
        };
        for slot in 0..slots {
            episode.referee.handle_connect(NOW, slot);
            episode.listener.slots[slot].connections = 1;
        }
        episode.queue_messages(id, &mut self.channels);
        self.episodes.insert(id, episode);
    }

    /// `slot` has sent `answer`.
    pub fn handle_answer(
        &mut self,
        now: Duration,
        slot: Slot,
        answer: &[u8],
    ) -> Result<(), Breach> {
        self.handle_timeout(now)?;
        let answered = self.channels[slot].read(now, answer);
        let taken = answered.and_then(|answered| self.take(slot, answered));
        taken.map_err(|what| Breach { slot, what })
    }

    fn take(&mut self, slot: Slot, mut answered: Answered) -> Result<(), String> {
        for (message, reply) in answered.messages.iter().zip(answered.answer.replies) {
            let id = message.episode;
            let Some(episode) = self.episodes.get_mut(&id) else {
                continue;
            };
            if let Some(printed) = answered.answer.logs.remove(&id) {
                episode.player_logs[slot].push_str(&printed);
            }
            if episode.player_logs[slot].len() > LOG_LIMIT {
                let limit = text::bytes(LOG_LIMIT as u64);
                return Err(format!("printed more than {limit} for one episode"));
            }
            if message.is_an_ask {
                episode.hear(slot, reply.get(), answered.time_for_an_ask)?;
                episode.queue_messages(id, &mut self.channels);
            } else {
                episode.unconfirmed -= 1;
                if episode.unconfirmed == 0 {
                    self.end(id);
                }
            }
        }
        Ok(())
    }

    fn end(&mut self, id: u64) {
        if let Some(episode) = self.episodes.remove(&id) {
            let (listener, luck_of) = (&episode.listener, self.luck_of.as_deref());
            self.ended.push_back(Ended {
                episode: id,
                files: Finished::of(&self.config, &episode.referee, listener, luck_of),
                game_log: episode.game_log,
                player_logs: episode.player_logs,
            });
        }
    }

    /// Time has passed.
    pub fn handle_timeout(&self, now: Duration) -> Result<(), Breach> {
        let is_late = |channel: &Channel| channel.due().is_some_and(|due| due <= now);
        let Some(slot) = self.channels.iter().position(is_late) else {
            return Ok(());
        };
        let deadline = text::duration(seconds(self.config.action_timeout_seconds));
        let what = format!("did not answer a frame within {deadline}");
        Err(Breach { slot, what })
    }

    /// `None` while no frame is open.
    pub fn poll_deadline(&self) -> Option<Duration> {
        self.channels.iter().filter_map(Channel::due).min()
    }

    /// The next frame to send, and its slot. Its clock is running.
    pub fn poll_frame(&mut self, now: Duration) -> Option<(Slot, String)> {
        let mut channels = self.channels.iter_mut().enumerate();
        channels.find_map(|(slot, channel)| Some((slot, channel.poll_frame(now)?)))
    }

    /// The next message for the runner.
    pub fn poll_report(&mut self) -> Option<Report> {
        let sizes = self.channels.iter().map(Channel::size);
        let room = sizes.fold(self.most_open, usize::min);
        if std::mem::replace(&mut self.reported_room, room) != room {
            return Some(Report::Room(room));
        }
        Some(Report::Ended(self.ended.pop_front()?.into()))
    }
}

impl<G: Game> Episode<G> {
    fn hear(&mut self, slot: Slot, reply: &str, time: Duration) -> Result<(), String> {
        if reply.len() > REPLY_LIMIT {
            let limit = text::bytes(REPLY_LIMIT as u64);
            return Err(format!("sent a reply of more than {limit}"));
        }
        let answer = Answer::read(reply.as_bytes());
        if let Some(warning) = self.listener.warning(&self.referee, slot, &answer) {
            self.log(&warning);
        }
        // Alone, each of these two would have left the ask open until its deadline.
        if reply == "null" || self.referee.handle_answer(NOW, slot, &answer) == Reply::Dropped {
            return Err("left an ask without a reply".to_owned());
        }
        self.listener.slots[slot].latency.record(time);
        Ok(())
    }

    fn log(&mut self, line: &Line) {
        if self.game_log.len() < LOG_LIMIT {
            self.game_log += &(json::compact(line) + "\n");
        }
    }

    /// Takes from the referee whatever it has to say.
    fn queue_messages(&mut self, id: u64, channels: &mut [Channel]) {
        while let Some(missed) = self.referee.poll_fallback() {
            self.log(&missed.into());
        }
        let message = |frame: &Frame<G>| Message {
            episode: id,
            text: fault::compact("a view", frame),
            is_an_ask: matches!(frame, Frame::Observation { .. }),
        };
        while let Some(asked) = self.referee.poll_ask() {
            channels[asked.slot].push(message(&Frame::observation(asked, NOW)));
        }
        if let Some(results) = &self.referee.results().map(Results::without_seed) {
            for (slot, channel) in channels.iter_mut().enumerate() {
                channel.push(message(&Frame::Final {
                    slot: Some(slot),
                    events: self.referee.unsent_events(slot),
                    results,
                }));
            }
        }
    }
}
