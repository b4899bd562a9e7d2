//! The task that owns the referee: it gives it the time, and carries frames in and out.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use axum::extract::ws::Utf8Bytes;
use sandlot_base::json;
use sandlot_core::fault::{self, Fault, Trail};
use sandlot_core::referee::frames::{Answer, Frame, News};
use sandlot_core::referee::report::{Finished, Line, Listener};
use sandlot_core::referee::{Config, Referee, Reply, Results};
use sandlot_core::{Game, Miss, Slot};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::Log;
use super::sockets::{FAREWELL, Input, Outbox};
use super::trace::{Direction, Trace};
use super::waits::Waits;

pub struct Room<G: Game> {
    config: Config<G>,
    referee: Referee<G>,
    trail: Arc<Trail<G>>,
    opened: Instant,
    inbox: mpsc::Receiver<Input>,
    seats: Vec<Option<(u64, Outbox)>>,
    /// Slots that have left and may return. They count as gone once they miss a deadline.
    away: Vec<bool>,
    /// Slots that are sent their view after each turn.
    wants_views: Vec<bool>,
    /// How long the clock stands still after each reveal, for people to follow.
    pace: Duration,
    spectators: Vec<Outbox>,
    /// The first frame of a spectator (`None`) and of each slot's page, until the next turn. Without
    /// them, connecting again and again would keep the rules busy while a slot's clock runs.
    greetings: HashMap<Option<Slot>, Utf8Bytes>,
    events_broadcast: usize,
    decisions_broadcast: usize,
    open_sockets: usize,
    has_been_watched: bool,
    listener: Listener,
    waits: Waits,
    trace: Option<Trace>,
    /// Whether each ask is reported in the log.
    pub reports_asks: bool,
    /// With this the episode's luck is reported. It names the game's own policies, by slot.
    pub luck_of: Option<Vec<Option<String>>>,
    log: Log,
}

impl<G: Game> Room<G> {
    pub fn new(
        config: Config<G>,
        (referee, trail): (Referee<G>, Arc<Trail<G>>),
        inbox: mpsc::Receiver<Input>,
        trace: Option<Trace>,
        pace: Duration,
        log: Log,
    ) -> Self {
        Self {
            events_broadcast: referee.events().len(),
            decisions_broadcast: 0,
            referee,
            trail,
            wants_views: vec![false; config.slots()],
            opened: Instant::now(),
            inbox,
            seats: vec![None; config.slots()],
            away: vec![false; config.slots()],
            pace,
            spectators: Vec::new(),
            greetings: HashMap::new(),
            open_sockets: 0,
            has_been_watched: false,
            listener: Listener::new(config.slots()),
            waits: Waits::new(config.slots()),
            trace,
            reports_asks: false,
            luck_of: None,
            log,
            config,
        }
    }

    pub async fn play(&mut self) -> Result<Finished, Fault> {
        let mut timer = std::pin::pin!(sleep_until(self.opened));
        let trail = self.trail.clone();
        while let Some(due) = self.referee.poll_deadline() {
            timer
                .as_mut()
                .reset(self.opened + due.min(self.waits.next_report));
            let input = tokio::select! {
                biased;
                () = &mut timer => None,
                Some(input) = self.inbox.recv() => Some(input),
            };
            if trail.guard(|| self.take(input))? && !self.pace.is_zero() {
                sleep(self.pace).await;
                self.opened += self.pace;
            }
        }
        let luck_of = self.luck_of.as_deref();
        trail.guard_replaying(|| Finished::of(&self.config, &self.referee, &self.listener, luck_of))
    }

    /// Deals with an input, or with the time if there is none. Says whether anything became public.
    fn take(&mut self, input: Option<Input>) -> bool {
        let (now, decided) = (self.opened.elapsed(), self.referee.decisions().len());
        let owes = |slot| self.referee.open_ask(slot).is_some();
        if let Some(line) = self.waits.count(now, owes) {
            (self.log)(&json::compact(&line));
        }
        match input {
            Some(input) => self.handle(now, input),
            None => self.referee.handle_timeout(now),
        }
        self.flush(now);
        let is_news = self.broadcast();
        if self.referee.decisions().len() > decided {
            // The time that the rules take for a turn is not counted against the next ask.
            self.opened += self.opened.elapsed().saturating_sub(now);
        }
        is_news
    }

    /// Tells everyone the results, and stays until they have left and one viewer has been by.
    pub async fn leave(mut self, wait_for_a_viewer: Duration) {
        let Some(results) = self.referee.results().map(Results::without_seed) else {
            return;
        };
        let farewell_ends = Instant::now() + FAREWELL;
        loop {
            self.dismiss(&results);
            let viewer_due = (!self.has_been_watched).then_some(self.opened + wait_for_a_viewer);
            let sockets_due = (self.open_sockets > 0).then_some(farewell_ends);
            let Some(due) = viewer_due
                .max(sockets_due)
                .filter(|&due| due > Instant::now())
            else {
                return;
            };
            if let Ok(Some(input)) = timeout_at(due, self.inbox.recv()).await {
                // The files are written, so a fault in a latecomer's view changes nothing.
                let _ = fault::catch(|| self.handle(self.opened.elapsed(), input));
            }
        }
    }

    fn handle(&mut self, now: Duration, input: Input) {
        let is_current = |seat: &Option<(u64, Outbox)>, connection| {
            seat.as_ref()
                .is_some_and(|(current, _)| *current == connection)
        };
        match input {
            Input::Joined {
                slot,
                connection,
                outbox,
                wishes,
            } => {
                self.open_sockets += 1;
                self.listener.slots[slot].connections += 1;
                if self.listener.slots[slot].connections == 1 {
                    let shares = wishes.shares;
                    (self.log)(&json::compact(&Line::Joined { slot, shares }));
                }
                self.seats[slot] = Some((connection, outbox));
                self.away[slot] = false;
                self.wants_views[slot] = wishes.wants_views && !G::EVENTS_TELL_ALL;
                self.send_view(slot);
                self.referee.handle_connect(now, slot);
            }
            Input::Said {
                slot,
                connection,
                message,
            } if is_current(&self.seats[slot], connection) => {
                self.hear(now, slot, &message);
            }
            Input::Left {
                slot,
                connection,
                may_return,
            } if is_current(&self.seats[slot], connection) => {
                self.seats[slot] = None;
                self.away[slot] = may_return;
                if !may_return {
                    self.referee.handle_disconnect(now, slot);
                }
            }
            Input::Said { .. } | Input::Left { .. } => {}
            Input::Watching { outbox } => {
                self.open_sockets += 1;
                let state = self.greetings.entry(None).or_insert_with(|| {
                    encode::<G>(&Frame::State {
                        game: &self.config.about.name,
                        players: &self.config.players,
                        news: News::since(0, &self.referee, &self.config.players),
                    })
                });
                let _ = outbox.try_send(state.clone());
                self.spectators.push(outbox);
            }
            Input::Watched => {
                self.has_been_watched = true;
                self.spectators.retain(|outbox| !outbox.is_closed());
            }
            Input::Closed => self.open_sockets -= 1,
        }
    }

    fn hear(&mut self, now: Duration, slot: Slot, message: &[u8]) {
        if let Some(trace) = &mut self.trace {
            trace.record(slot, now, Direction::FromPlayer, message);
        }
        let answer = Answer::read(message);
        if let Some(warning) = self.listener.warning(&self.referee, slot, &answer) {
            (self.log)(&json::compact(&warning));
        }
        match self.referee.handle_answer(now, slot, &answer) {
            Reply::Taken(latency) => self.listener.slots[slot].latency.record(latency),
            Reply::Dropped => self.listener.slots[slot].dropped_replies += 1,
        }
    }

    /// Sends out whatever the referee has to say.
    fn flush(&mut self, now: Duration) {
        while let Some(missed) = self.referee.poll_fallback() {
            if missed.why.reason == Miss::Timeout && self.away[missed.slot] {
                self.referee.handle_disconnect(now, missed.slot);
            }
            (self.log)(&json::compact(&Line::from(missed)));
        }
        while let Some(asked) = self.referee.poll_ask() {
            if self.reports_asks {
                (self.log)(&json::compact(&Line::Asked {
                    slot: asked.slot,
                    ask_id: asked.ask_id,
                    microseconds: UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64,
                }));
            }
            let (slot, frame) = (asked.slot, encode(&Frame::observation(asked, now)));
            self.send(slot, frame);
        }
    }

    /// Tells the spectators what has become public, and says whether anything has.
    fn broadcast(&mut self) -> bool {
        let told = std::mem::replace(&mut self.events_broadcast, self.referee.events().len());
        let decided = self.referee.decisions().len();
        let has_moved = std::mem::replace(&mut self.decisions_broadcast, decided) < decided;
        let is_news = told < self.events_broadcast || has_moved && !G::EVENTS_TELL_ALL;
        if has_moved {
            self.greetings.clear();
        }
        if is_news {
            (0..self.seats.len()).for_each(|slot| self.send_view(slot));
        }
        if is_news && !self.spectators.is_empty() {
            let news = News::since(told, &self.referee, &self.config.players);
            let frame = encode(&Frame::Events(news));
            self.spectators
                .retain(|outbox| outbox.try_send(frame.clone()).is_ok());
        }
        is_news
    }

    fn send_view(&mut self, slot: Slot) {
        if self.wants_views[slot] {
            let game = self.referee.game();
            let view = self.greetings.entry(Some(slot)).or_insert_with(|| {
                let (state, picture) = (game.view(Some(slot)), game.picture(Some(slot)));
                encode::<G>(&Frame::View { state, picture })
            });
            let view = view.clone();
            self.send(slot, view);
        }
    }

    fn send(&mut self, slot: Slot, frame: Utf8Bytes) {
        let Some((_, outbox)) = &self.seats[slot] else {
            return;
        };
        if let Some(trace) = &mut self.trace {
            trace.record(
                slot,
                self.opened.elapsed(),
                Direction::ToPlayer,
                frame.as_bytes(),
            );
        }
        let _ = outbox.try_send(frame);
    }

    /// Sends the final frame to all who are here, and closes their sockets.
    fn dismiss(&mut self, results: &Results<G>) {
        for slot in 0..self.seats.len() {
            if self.seats[slot].is_some() {
                let events = self.referee.unsent_events(slot);
                self.send(
                    slot,
                    encode(&Frame::Final {
                        slot: Some(slot),
                        events,
                        results,
                    }),
                );
                self.seats[slot] = None;
            }
        }
        for outbox in self.spectators.drain(..) {
            let _ = outbox.try_send(encode(&Frame::Final {
                slot: None,
                events: &[],
                results,
            }));
        }
    }
}

fn encode<G: Game>(frame: &Frame<G>) -> Utf8Bytes {
    fault::compact("a view", frame).into()
}
