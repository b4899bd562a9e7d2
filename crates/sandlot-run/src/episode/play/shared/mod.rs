//! A game and its players that stay up for many episodes of one plan.
//!
//! Nobody is blamed here. If anything goes wrong, the open episodes are played again one by one.

mod record;

use std::time::Duration;

use futures_util::future::{join_all, select_all};
use futures_util::{FutureExt, SinkExt};
use sandlot_base::error::Result;
use sandlot_base::{json, text};
use sandlot_core::Slot;
use sandlot_core::referee::shared::{ACCEPTANCE, Begin, Breach, Ended, Report};
use sandlot_io::random;
use tokio::time::{Instant, sleep_until, timeout};
use tungstenite::Message;

use super::driver::{EpisodeDriver, Halt};
use super::output::OutputReader;
use super::programs::EpisodePrograms;
use super::{probes, status};
use crate::episode::files::tail;
use crate::episode::{Control, Scratch, names};
use crate::plan::{Launch, Plan};
use crate::runtime::{Ending, Lane, Running};
pub use record::Recorder;

/// A program that crashes closes its socket first, and prints why afterwards.
const LAST_WORDS: Duration = Duration::from_secs(1);
const LONGEST_QUOTE: usize = 200;

pub struct SharedPrograms<'a> {
    driver: EpisodeDriver<'a>,
    control: &'a Control,
    /// It is there once everything has been started.
    socket: Option<probes::Socket>,
}

/// What the referee has to say.
pub enum News {
    /// From now on, this many episodes may be open.
    Room(usize),
    Ended(Box<Ended>),
}

/// Why the programs play no more.
pub enum Halted {
    /// The run is stopping.
    CutOff,
    /// A program has ended, as these words say.
    Died(String),
    /// Something else went wrong.
    Failed(String),
}

impl<'a> SharedPrograms<'a> {
    /// Nothing is started. `scratch` gets the programs' own output.
    pub fn set(
        plan: &'a Plan,
        game: &'a Launch,
        lane: &'a Lane,
        scratch: &'a Scratch,
        control: &'a Control,
    ) -> Result<Self> {
        let output_reader = OutputReader::new(plan, 0, &Control::quiet(&control.stop));
        let mut programs = EpisodePrograms::set(plan, game, None, lane, scratch, output_reader)?;
        let token = random::token()?;
        programs.mask = programs.mask.and([&*token]);
        programs.sharing_token = Some(token);
        Ok(Self {
            driver: EpisodeDriver::new(programs),
            control,
            socket: None,
        })
    }

    /// Starts the programs, and joins the game. `folder` is where their own output will be kept,
    /// below the output folder.
    pub async fn start(&mut self, folder: &str) -> Result<Recorder, Halted> {
        let failed = || Halted::Failed("the programs could not be started".to_owned());
        let address = match self.driver.open_shared().await {
            Err(Halt::CutOff) => return Err(Halted::CutOff),
            opened => opened.ok().flatten().ok_or_else(failed)?,
        };
        let programs = &self.driver.programs;
        let token = programs.sharing_token.as_deref().unwrap_or_default();
        let query = probes::player_query(programs.players.len(), token);
        let opened = probes::open(address, &format!("{query}&{ACCEPTANCE}=1")).await;
        self.socket = Some(opened.map_err(|_| failed())?);
        Ok(Recorder {
            mask: programs.mask.clone(),
            statuses: status::files(programs.plan, &programs.players),
            shared: programs.scratch.kept(),
            shared_folder: folder.to_owned(),
        })
    }

    /// If this cannot be sent, [`Self::next`] says why.
    pub async fn begin(&mut self, begin: Begin) {
        if let Some(socket) = &mut self.socket {
            let _ = socket.send(Message::text(json::compact(&begin))).await;
        }
    }

    /// `due` is when the oldest open episode must have ended.
    pub async fn next(&mut self, due: Instant) -> Result<News, Halted> {
        let programs = &self.driver.programs;
        let heard = async { probes::next_data(self.socket.as_mut()?).await };
        let players = programs.players.iter().flatten();
        let running = players.chain(&programs.game).map(|it| it.ended().boxed());
        let message = tokio::select! {
            biased;
            () = self.control.stop.cancelled() => return Err(Halted::CutOff),
            message = heard => message,
            _ = select_all(running) => None,
            () = sleep_until(due) => return Err(Halted::Failed("an episode took too long".to_owned())),
        };
        match message.and_then(|message| serde_json::from_slice(&message.into_data()).ok()) {
            Some(Report::Room(room)) => Ok(News::Room(room)),
            Some(Report::Ended(ended)) => Ok(News::Ended(ended)),
            Some(Report::Breach(breach)) => Err(self.explain(Some(breach)).await),
            None => Err(self.explain(None).await),
        }
    }

    async fn explain(&mut self, breach: Option<Breach>) -> Halted {
        self.dismiss(LAST_WORDS).await;
        let programs = &self.driver.programs;
        let breach = breach.filter(|breach| breach.slot < programs.players.len());
        let suspects = breach
            .iter()
            .map(|it| it.slot)
            .chain(0..programs.players.len());
        let death = |slot: Slot| {
            let (who, log) = (programs.plan.describe(slot), names::player_log(slot));
            self.death(programs.players[slot].as_ref(), &who, &log)
        };
        let of_the_game = self.death(programs.game.as_ref(), "the game", names::GAME_STDERR);
        let words = of_the_game.or_else(|| suspects.filter_map(death).next());
        match (words, breach) {
            (Some(words), _) => Halted::Died(words),
            (None, Some(Breach { slot, what })) => {
                let what = text::one_line(&programs.mask.text(&what), LONGEST_QUOTE);
                Halted::Failed(format!("{} {what}", programs.plan.describe(slot)))
            }
            (None, None) => Halted::Failed("a program left too early".to_owned()),
        }
    }

    /// How a program has ended, if that was a failure.
    fn death(&self, program: Option<&Running>, who: &str, log: &str) -> Option<String> {
        let ending = Some(program?.exit()?.ending).filter(|it| !Ending::is_success(it))?;
        let last_line = tail(&self.driver.programs.scratch.kept().join(log)).pop();
        let quote = last_line.map(|line| format!(" ({})", text::one_line(&line, LONGEST_QUOTE)));
        Some(format!("{who} {ending}{}", quote.unwrap_or_default()))
    }

    /// Leaves the game, which then closes the players' sockets, and gives all so long to exit.
    pub async fn dismiss(&mut self, patience: Duration) {
        if let Some(socket) = self.socket.take() {
            probes::hang_up(socket);
        }
        let programs = &self.driver.programs;
        let running = programs.players.iter().flatten().chain(&programs.game);
        let exits = timeout(patience, join_all(running.map(Running::ended)));
        self.control.stop.run_until_cancelled(exits).await;
    }

    /// Ends whatever still runs, and takes what the programs have written.
    pub async fn stop(mut self) -> Result<()> {
        self.driver.programs.stop_and_collect().await
    }
}
