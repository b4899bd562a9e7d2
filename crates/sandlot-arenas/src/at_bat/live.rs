//! One live at-bat: a task that owns its referee. A commit exists nowhere else until it is revealed.

use std::time::{Duration, SystemTime};

use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_base::json::Object;
use sandlot_core::referee::frames::{Answer as Commit, Frame};
use sandlot_core::referee::{Config, Referee, replay};
use sandlot_core::{Slot, play_by_play};
use sandlot_games::at_bat::AtBat;
use sandlot_io::random;
use serde_json::json;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::house::HouseSeats;
use super::view::{Seat, Status, View};
use super::{Arena, tables};
use sandlot_hub::web::{Answer, Problem};
use sandlot_hub::{Hub, lock};

#[derive(Clone)]
pub struct LiveAtBat {
    throws: mpsc::Sender<Throw>,
    /// With the open pitch's deadline.
    view: watch::Receiver<(View, Option<Instant>)>,
}

struct Throw {
    slot: Slot,
    /// The pitch that it is meant for, if the seat says so.
    pitch_number: Option<u64>,
    action: Object,
    /// Is told which pitch it counted for.
    done: oneshot::Sender<Answer<u8>>,
}

pub fn over() -> Problem {
    Problem::new(409, "this at-bat is over").code("match_over")
}

impl LiveAtBat {
    pub fn view(&self) -> View {
        let (view, due) = self.view.borrow().clone();
        View {
            seconds_left: due
                .map(|due| due.saturating_duration_since(Instant::now()).as_millis() as f64 / 1e3),
            ..view
        }
    }

    pub async fn throw(&self, slot: Slot, pitch_number: Option<u64>, action: Object) -> Answer<u8> {
        let (done, answer) = oneshot::channel();
        self.throws
            .send(Throw {
                slot,
                pitch_number,
                action,
                done,
            })
            .await
            .map_err(|_| over())?;
        answer.await.map_err(|_| over())?
    }
}

/// An at-bat that is about to begin.
pub struct NewAtBat {
    config: Config<AtBat>,
    seed: u64,
    pub view: View,
}

impl NewAtBat {
    pub fn new(arena: &Arena, seats: [Seat; 2]) -> Result<Self> {
        let players = seats.each_ref().map(|seat| json!({"name": seat.name}));
        let config = json!({"players": players, "action_timeout_seconds": arena.pitch_seconds});
        let config = Config::read(config).map_err(Error::input)?;
        Ok(Self {
            config,
            seed: random::seed()?,
            view: View {
                match_id: random::uuid()?,
                seats: seats.into(),
                ..View::default()
            },
        })
    }

    pub fn begin(self, arena: &Arena, house: impl FnOnce(&LiveAtBat) -> Option<HouseSeats>) {
        let id = self.view.match_id.clone();
        let mut referee = Referee::new(&self.config, self.seed);
        for slot in 0..2 {
            referee.handle_connect(Duration::ZERO, slot);
        }
        let (throws, inbox) = mpsc::channel(4);
        let (public, view) = watch::channel(Default::default());
        let live = LiveAtBat { throws, view };
        let task = RefereeTask {
            hub: arena.hub.clone(),
            house: house(&live),
            at_bat: self,
            referee,
            opened: Instant::now(),
            public,
        };
        task.publish(task.view());
        lock(&arena.live).insert(id.clone(), live);
        let arena = arena.clone();
        tokio::spawn(async move {
            arena.hub.stop.run_until_cancelled(task.run(inbox)).await;
            lock(&arena.live).remove(&id);
        });
    }
}

struct RefereeTask {
    hub: Hub,
    at_bat: NewAtBat,
    referee: Referee<AtBat>,
    opened: Instant,
    public: watch::Sender<(View, Option<Instant>)>,
    house: Option<HouseSeats>,
}

impl RefereeTask {
    async fn run(mut self, mut inbox: mpsc::Receiver<Throw>) {
        let mut last = None;
        while let Some(due) = self.referee.poll_deadline() {
            while let Some(asked) = self.referee.poll_ask() {
                if let Some(house) = &self.house {
                    house.ask(
                        asked.slot,
                        json::value(&Frame::observation(asked, self.opened.elapsed())),
                    );
                }
            }
            self.publish(self.view());
            // Only now, so that whoever has its answer also sees what came of it.
            last.take()
                .map(|(done, answer)| oneshot::Sender::send(done, answer));
            tokio::select! {
                biased;
                () = sleep_until(self.opened + due) => self.referee.handle_timeout(self.opened.elapsed()),
                Some(Throw { slot, pitch_number, action, done }) = inbox.recv() => {
                    last = Some((done, self.hear(slot, pitch_number, action)));
                }
            }
        }
        drop(inbox);
        // Nobody learns of the end before it is stored, since a crash would make it void.
        loop {
            let stored = self.store().await;
            if stored.is_ok() {
                self.publish(self.view());
            }
            last.take()
                .map(|(done, answer)| done.send(stored.clone().and(answer)));
            match stored {
                Ok(()) => return,
                Err(problem) => self.hub.log(
                    "at_bat_unstored",
                    json!({"match": self.at_bat.view.match_id, "error": problem.to_string()}),
                ),
            }
            sleep(Duration::from_secs(5)).await;
        }
    }

    fn hear(&mut self, slot: Slot, meant_for: Option<u64>, action: Object) -> Answer<u8> {
        let now = self.opened.elapsed();
        let pitch = self.referee.public_view().pitch_number;
        let ask = self.referee.open_ask(slot).ok_or_else(|| {
            Problem::new(409, "you have committed to this pitch already").code("already_committed")
        })?;
        if meant_for.is_some_and(|meant| meant != u64::from(pitch))
            || self.referee.poll_deadline().is_some_and(|due| due <= now)
        {
            return Err(Problem::new(409, "that pitch is not open").code("pitch_not_open"));
        }
        let commit = Commit::bare(action).check(self.referee.game(), slot, ask);
        // A seat is asked once for each pitch, so the pitch's number is the ask's id.
        self.referee
            .handle_reply(now, slot, Some(pitch.into()), |_, _, _| commit.clone());
        commit
            .map(|_| pitch)
            .map_err(|invalid| Problem::new(400, invalid.detail).code("illegal_choice"))
    }

    fn view(&self) -> View {
        let (result, due) = (
            self.referee.results().map(|results| results.outcome),
            self.referee.poll_deadline(),
        );
        let deadline = due.map(|due| SystemTime::now() + due.saturating_sub(self.opened.elapsed()));
        View {
            status: if result.is_some() {
                Status::Finished
            } else {
                Status::Live
            },
            state: self.referee.public_view(),
            committed: [0, 1]
                .map(|slot| result.is_none() && self.referee.open_ask(slot).is_none())
                .into(),
            deadline: deadline
                .map(|deadline| humantime::format_rfc3339_seconds(deadline).to_string()),
            lines: play_by_play::<AtBat>(self.referee.events(), &[]),
            result,
            ..self.at_bat.view.clone()
        }
    }

    fn publish(&self, view: View) {
        self.public.send_replace((
            view,
            self.referee.poll_deadline().map(|due| self.opened + due),
        ));
    }

    async fn store(&self) -> Answer<()> {
        let (view, replay) = (
            self.view(),
            self.referee.results().map(|results| {
                replay::write(&self.at_bat.config, self.referee.decisions(), &results)
            }),
        );
        self.hub
            .write(move |store| Ok(tables::finish(store, &view, replay.as_deref())?))
            .await
    }
}
