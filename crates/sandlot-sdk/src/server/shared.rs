//! Serves the episodes that the runner sends, many at once, until the runner leaves.

use std::time::Duration;

use sandlot_base::{json, text};
use sandlot_core::fault::{Fault, Trail};
use sandlot_core::referee::shared::{Breach, Report, SharedReferee};
use sandlot_core::{Game, Slot};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use super::sockets::{FAREWELL, Input, Outbox};

pub struct SharedRoom<G: Game> {
    referee: SharedReferee<G>,
    opened: Instant,
    connect_timeout: Duration,
    /// By slot, and last the runner's.
    seats: Vec<Option<Outbox>>,
    open_sockets: usize,
}

/// Why the room closes.
enum Closing {
    RunnerLeft,
    Breach(Breach),
}

impl From<Breach> for Closing {
    fn from(breach: Breach) -> Self {
        Self::Breach(breach)
    }
}

impl<G: Game> SharedRoom<G> {
    pub fn new(referee: SharedReferee<G>, slots: usize, connect_timeout: Duration) -> Self {
        Self {
            referee,
            opened: Instant::now(),
            connect_timeout,
            seats: vec![None; slots + 1],
            open_sockets: 0,
        }
    }

    /// A fault has no seed and no moves here. It gets them when its episode is played alone.
    pub async fn play(
        mut self,
        mut inbox: mpsc::Receiver<Input>,
        trail: &Trail<G>,
    ) -> Result<(), Fault> {
        let closing = loop {
            let due = match self.absent() {
                Some(_) => Some(self.connect_timeout),
                None => self.referee.poll_deadline(),
            };
            let input = match due {
                Some(due) => timeout_at(self.opened + due, inbox.recv())
                    .await
                    .ok()
                    .flatten(),
                None => inbox.recv().await,
            };
            if let Err(closing) = trail.guard_replaying(|| self.take(input))? {
                break closing;
            }
        };
        if let Closing::Breach(breach) = closing {
            self.report(&Report::Breach(breach));
        }
        self.seats.clear();
        while self.open_sockets > 0
            && let Ok(Some(input)) = timeout(FAREWELL, inbox.recv()).await
        {
            self.open_sockets -= usize::from(matches!(input, Input::Closed));
        }
        Ok(())
    }

    fn runner(&self) -> Slot {
        self.seats.len() - 1
    }

    fn absent(&self) -> Option<Slot> {
        self.seats.iter().position(Option::is_none)
    }

    /// Deals with an input, or with the time if there is none.
    fn take(&mut self, input: Option<Input>) -> Result<(), Closing> {
        let now = self.opened.elapsed();
        match (input, self.absent()) {
            (Some(input), _) => self.handle(now, input)?,
            (None, None) => self.referee.handle_timeout(now)?,
            (None, Some(slot)) => {
                let waited = text::duration(self.connect_timeout);
                return Err(self.blame(slot, format!("did not connect within {waited}")));
            }
        }
        if self.absent().is_some() {
            return Ok(());
        }
        // The time that the rules have just taken is not counted against any open frame.
        self.opened += self.opened.elapsed().saturating_sub(now);
        while let Some((slot, frame)) = self.referee.poll_frame(now) {
            self.send(slot, frame);
        }
        while let Some(report) = self.referee.poll_report() {
            self.report(&report);
        }
        Ok(())
    }

    fn handle(&mut self, now: Duration, input: Input) -> Result<(), Closing> {
        match input {
            Input::Joined {
                slot,
                outbox,
                wishes,
                ..
            } => {
                self.open_sockets += 1;
                if self.seats[slot].replace(outbox).is_some() {
                    return Err(self.blame(slot, "connected a second time"));
                } else if !wishes.shares {
                    return Err(self.blame(slot, "did not accept"));
                }
            }
            Input::Said { slot, message, .. } if slot == self.runner() => {
                let begin = serde_json::from_slice(&message).map_err(|_| Closing::RunnerLeft)?;
                self.referee.begin(begin);
            }
            Input::Said { slot, message, .. } => self.referee.handle_answer(now, slot, &message)?,
            Input::Left { slot, .. } => return Err(self.blame(slot, "closed its connection")),
            Input::Closed => self.open_sockets -= 1,
            Input::Watching { .. } | Input::Watched => {}
        }
        Ok(())
    }

    fn blame(&self, slot: Slot, what: impl Into<String>) -> Closing {
        if slot == self.runner() {
            return Closing::RunnerLeft;
        }
        let what = what.into();
        Breach { slot, what }.into()
    }

    fn report(&self, report: &Report) {
        self.send(self.runner(), json::compact(report));
    }

    fn send(&self, slot: Slot, frame: String) {
        if let Some(outbox) = &self.seats[slot] {
            let _ = outbox.try_send(frame.into());
        }
    }
}
