//! The order of an episode: start, probe, watch, and say who ended it if it ends badly.

use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::{join_all, pending};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tungstenite::Message;

use super::probes::{self, Flaw, Socket};
use super::stage::Stage;
use crate::catalog;
use crate::episode::plan::{Launch, Occupant, Purpose};
use crate::episode::{ErrorType, Event, Failure, Phase, names};
use crate::games::Slot;
use crate::runtime::{Ending, LaunchError, Running};
use crate::util::error::Error;
use crate::util::text;

/// How long a game that is not on the ask protocol gets to finish once a player has died.
const AFTER_A_CRASH: Duration = Duration::from_secs(10);
/// Such a game may start only when all slots are connected at once, so a stand-in stays a while.
const STAND_IN_STAY: Duration = Duration::from_secs(2);
/// A player that exits 0 this shortly before its game was simply done.
const NORMAL_HEAD_START: Duration = Duration::from_secs(2);
const SLOW_TO_CONNECT: Duration = Duration::from_secs(10);

pub enum Halt {
    Failed(Box<Failure>),
    /// The run is stopping. This episode is nobody's loss.
    CutOff,
    /// Someone else took the port that was picked for the game.
    PortTaken,
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

pub struct Director<'a> {
    pub stage: Stage<'a>,
    /// Each phase and when it began; the last is the current one.
    phases: Vec<(Phase, Instant)>,
    /// The first player to die while the game was alive.
    crash: Option<Failure>,
    drills: JoinSet<()>,
    pub feed: JoinSet<Vec<u8>>,
}

/// The `/global` socket, and its first message if that has come.
type Viewer = (Socket, Option<Message>);

enum Opened {
    /// With no viewer if the game was not probed.
    Playing(Option<Box<Viewer>>),
    FinishedAlready,
}

impl<'a> Director<'a> {
    pub fn new(stage: Stage<'a>) -> Self {
        Self {
            stage,
            phases: Vec::new(),
            crash: None,
            drills: JoinSet::new(),
            feed: JoinSet::new(),
        }
    }

    pub fn phase(&self) -> Phase {
        self.phases.last().map_or(Phase::SetUp, |&(phase, _)| phase)
    }

    pub fn enter(&mut self, phase: Phase) {
        self.phases.push((phase, Instant::now()));
    }

    pub async fn play(&mut self) -> Result<(), Halt> {
        let played = match self.open().await {
            Ok(Opened::Playing(viewer)) => self.watch(viewer).await,
            Ok(Opened::FinishedAlready) => Ok(()),
            Err(halt) => Err(halt),
        };
        match played {
            Ok(()) => self.await_players().await,
            Err(Halt::Failed(_)) if self.port_was_taken() => Err(Halt::PortTaken),
            halted => halted,
        }
    }

    /// Starts everything.
    async fn open(&mut self) -> Result<Opened, Halt> {
        let purpose = self.stage.plan.options.purpose;
        let with_players = purpose != Purpose::Probes;
        self.enter(Phase::PlayerStartUp);
        self.launch(false, |launch| with_players && launch.startup.is_some()).await?;
        self.await_warm_players().await?;
        self.enter(Phase::GameStartUp);
        self.launch(true, |launch| with_players && launch.waits_for_game).await?;
        let Some(address) =
            self.await_health(self.stage.game.as_ref(), ErrorType::GameUnhealthy).await?
        else {
            return Ok(Opened::FinishedAlready);
        };
        let viewer = if purpose == Purpose::Show {
            self.announce(address);
            None
        } else {
            self.enter(Phase::Probes);
            match self.unless_stopped(self.probe(address)).await? {
                Ok(viewer) => Some(Box::new(viewer)),
                Err(flaw) => return self.judge_flaw(flaw).await.map(|()| Opened::FinishedAlready),
            }
        };
        if purpose == Purpose::Watched
            && let Ok(socket) = probes::open(address, "global").await
        {
            self.feed.spawn(probes::record(socket));
        }
        if with_players {
            self.enter(Phase::Play);
            self.open_the_slots(address);
            self.stage.release_players().map_err(Failure::of_host)?;
            self.launch(false, |_| true).await?;
        }
        Ok(Opened::Playing(viewer))
    }

    fn announce(&self, address: SocketAddr) {
        let slots = 0..self.stage.tokens.len();
        let join_queries: &Vec<_> = &slots.map(|slot| self.stage.join_query(slot)).collect();
        self.stage.witness.control.emit(Event::GameOpen { address, join_queries });
    }

    /// Seats the players that are no programs of ours.
    fn open_the_slots(&mut self, address: SocketAddr) {
        let ask_protocol = self.stage.plan.source.manifest.speaks_ask_protocol();
        for (slot, seat) in self.stage.plan.seats.iter().enumerate() {
            let query = self.stage.join_query(slot);
            match seat.occupant {
                Occupant::External if self.stage.plan.options.purpose != Purpose::Show => {
                    self.stage
                        .witness
                        .control
                        .emit(Event::SlotOpen { slot, url: &format!("ws://{address}/{query}") });
                }
                Occupant::Drill(drill) => {
                    let connect = async move { probes::open(address, &query).await.ok() };
                    self.drills.spawn(drill.play(connect, ask_protocol));
                }
                _ => {}
            }
        }
    }

    /// Starts, all at once, the game if asked and the chosen players that are not running yet.
    async fn launch(
        &mut self,
        with_game: bool,
        chosen: impl Fn(&Launch) -> bool,
    ) -> Result<(), Halt> {
        let stage = &self.stage;
        if stage.witness.control.stop.is_cancelled() {
            return Err(Halt::CutOff);
        }
        let seats =
            stage.plan.seats.iter().enumerate().filter(|&(slot, _)| stage.players[slot].is_none());
        let players = seats.filter_map(|(slot, seat)| {
            let launch = seat.launch().filter(|launch| chosen(launch))?;
            Some(stage.launch_player(slot, launch).map(move |launched| (slot, launched)))
        });
        let game = futures_util::future::OptionFuture::from(with_game.then(|| stage.launch_game()));
        let (game, players) = tokio::join!(game, join_all(players));
        let mut failure = game.and_then(|game| game.map(|game| self.stage.game = Some(game)).err());
        for (slot, launched) in players {
            failure =
                failure.or(launched.map(|player| self.stage.players[slot] = Some(player)).err());
        }
        failure.map_or(Ok(()), |failure| Err(failure.into()))
    }

    async fn await_warm_players(&self) -> Result<(), Halt> {
        let stage = &self.stage;
        let ready = async |slot: Slot| {
            let startup =
                stage.plan.seats[slot].launch().and_then(|launch| launch.startup.as_ref());
            let Some((player, startup)) = stage.players[slot].as_ref().zip(startup) else {
                return Ok(());
            };
            let limit = Duration::from_secs(startup.timeout_seconds);
            tokio::select! {
                () = healthy(player, &startup.path) => Ok(()),
                ending = player.ended() => Err(self.player_ended(slot, &ending)),
                () = sleep(limit) => Err(stage
                    .player_failure(slot, format!("did not answer {} within {}", startup.path, text::duration(limit)))
                    .hint("its startup.timeout_seconds sets that limit")),
            }
        };
        let all = futures_util::future::try_join_all((0..stage.players.len()).map(ready));
        Ok(self.unless_stopped(all).await?.map(drop)?)
    }

    /// The server's address, or `None` if it exited 0 before we saw it.
    async fn await_health(
        &self,
        server: Option<&Running>,
        error_type: ErrorType,
    ) -> Result<Option<SocketAddr>, Halt> {
        let Some(server) = server else { return Ok(None) };
        let wait = async {
            tokio::select! {
                () = healthy(server, "/healthz") => Ok(server.addresses.first().copied()),
                ending = server.ended() => game_ended(&ending, error_type).map(|()| None),
                () = sleep(self.stage.plan.options.timeout) => {
                    Err(self.overdue(Failure::of_game(error_type, "the game did not answer /healthz with 200")))
                }
            }
        };
        Ok(self.unless_stopped(wait).await??)
    }

    async fn probe(&self, address: SocketAddr) -> Result<Viewer, Flaw> {
        let has_slots =
            !self.stage.plan.source.manifest.is_game_hosted() && !self.stage.tokens.is_empty();
        let as_a_player = async {
            if has_slots {
                let page = format!("/client/{}", self.stage.join_query(0));
                tokio::try_join!(
                    probes::page(address, &page, 200..300),
                    probes::refuses_a_bad_token(address)
                )?;
            }
            Ok(())
        };
        let page = probes::page(address, "/client/global", 200..300);
        let viewer = async {
            let mut socket = probes::open(address, "global").await?;
            let pings = matches!(self.stage.plan.options.purpose, Purpose::Smoke | Purpose::Probes);
            let early = if pings { probes::ping(&mut socket).await? } else { None };
            Ok((socket, early))
        };
        Ok(tokio::try_join!(as_a_player, page, viewer)?.2)
    }

    /// A game that has finished need not answer: that race is ours to lose, not the game's.
    async fn judge_flaw(&self, flaw: Flaw) -> Result<(), Halt> {
        let message = match (flaw, &self.stage.game) {
            (Flaw::Unanswered(message), Some(game)) => {
                match self.unless_stopped(timeout(NORMAL_HEAD_START, game.ended())).await? {
                    Ok(ending) => return Ok(game_ended(&ending, ErrorType::GameUnhealthy)?),
                    Err(_) => message,
                }
            }
            (flaw, _) => flaw.into_message(),
        };
        let failure = Failure::of_game(ErrorType::GameContractViolation, message);
        Err(failure.hint("every game must serve /healthz, /client/player, /client/global, /player and /global").into())
    }

    /// Waits for the game to finish, and deals with players that go before it does.
    async fn watch(&mut self, viewer: Option<Box<Viewer>>) -> Result<(), Halt> {
        let stage = &self.stage;
        let (Some(game), Some(address)) = (&stage.game, stage.address()) else {
            return Ok(());
        };
        let (options, manifest) = (stage.plan.options, &stage.plan.source.manifest);
        let began = Instant::now();
        // Only now, since a game may have nothing to show until its players have joined.
        let greeting = async {
            let Some((mut viewer, early)) = viewer.map(|viewer| *viewer) else { return Ok(()) };
            let first = probes::first_message(
                &mut viewer,
                early,
                "/global",
                options.timeout.min(probes::FIRST_MESSAGE),
            )
            .await;
            probes::hang_up(viewer);
            first.map(drop)
        };
        let mut greeting = std::pin::pin!(greeting.fuse());
        let mut game_over = std::pin::pin!(self.game_over(game));
        let mut roll_call = std::pin::pin!(sleep(SLOW_TO_CONNECT).fuse());
        let players = stage.players.iter().enumerate();
        let mut departures: FuturesUnordered<_> = players
            .filter_map(|(slot, player)| Some(departure(slot, player.as_ref()?, address)))
            .collect();
        let (mut deadline, mut stand_ins, mut crash) =
            (began + options.timeout, JoinSet::new(), None);
        let outcome = loop {
            tokio::select! {
                biased;
                () = stage.witness.control.stop.cancelled() => return Err(Halt::CutOff),
                Some((slot, ending, game_outlived_it)) = departures.next() => {
                    let ask_protocol = manifest.speaks_ask_protocol();
                    if let Ending::Lost(_) = ending {
                        return Err(self.player_ended(slot, &ending).into());
                    } else if !game_outlived_it {
                        continue;
                    }
                    let after = if ending.is_success() { "before the game was over" } else { "during the game" };
                    stage.witness.trouble(slot, &format!("{} {ending} {after}", stage.plan.describe(slot)));
                    if ask_protocol || !ending.is_success() {
                        let stay = if ask_protocol { Duration::ZERO } else { STAND_IN_STAY };
                        stand_ins.spawn(probes::stand_in(address, stage.join_query(slot), stay));
                    }
                    if !ending.is_success() && crash.is_none() {
                        crash = Some(self.player_ended(slot, &ending));
                        deadline = if ask_protocol { deadline } else { deadline.min(Instant::now() + AFTER_A_CRASH) };
                    }
                }
                greeted = &mut greeting => {
                    if let Err(flaw) = greeted && crash.is_none() {
                        self.judge_flaw(flaw).await?;
                    }
                    if options.purpose == Purpose::Probes {
                        break Ok(());
                    }
                }
                ending = &mut game_over => break game_ended(&ending, ErrorType::GameUnhealthy),
                () = &mut roll_call => self.name_the_absent(),
                () = sleep_until(deadline) => break Err(self.timed_out()),
            }
        };
        match (outcome, crash) {
            (Err(failure), Some(crash)) if failure.error_type != ErrorType::PlatformError => {
                let sequel = match failure.error_type {
                    ErrorType::EpisodeTimeout => {
                        "the game did not finish without it, and was stopped".to_owned()
                    }
                    _ => format!("after that, {}", failure.message),
                };
                Err(crash.causes([sequel]).into())
            }
            (outcome, crash) => {
                drop((greeting, game_over, departures));
                self.crash = crash;
                Ok(outcome?)
            }
        }
    }

    /// A game-hosted game need not exit: it is done when its files are there.
    fn game_over(&self, game: &Running) -> impl Future<Output = Ending> + use<> {
        let (ended, plan, workspace) =
            (game.ended(), self.stage.plan, self.stage.workspace().to_owned());
        let (hosted, needs_replay) =
            (plan.source.manifest.is_game_hosted(), plan.options.verify_replay);
        async move {
            let has = |name| workspace.join(name).exists();
            let is_done = async || {
                has(names::PLAYER_FAILURE)
                    || has(names::RESULTS) && (!needs_replay || has(names::REPLAY))
            };
            tokio::select! {
                ending = ended => if hosted && is_done().await { Ending::Status(0) } else { ending },
                () = probes::poll(is_done), if hosted => Ending::Status(0),
            }
        }
    }

    async fn await_players(&mut self) -> Result<(), Halt> {
        let is_judged = self.stage.plan.options.purpose != Purpose::Drill;
        if let Some(crash) = self.crash.take().filter(|_| is_judged) {
            return Err(crash.into());
        }
        let limit = self.stage.plan.options.player_exit_timeout;
        let deadline = Instant::now() + limit;
        self.enter(Phase::PlayerExit);
        // A game that was over before its probes has had no players, and none is at fault.
        if !is_judged || !self.phases.iter().any(|&(phase, _)| phase == Phase::Play) {
            return Ok(());
        }
        let mut lingering = None;
        for (slot, player) in self.stage.players.iter().enumerate() {
            let Some(player) = player else { continue };
            match self.unless_stopped(tokio::time::timeout_at(deadline, player.ended())).await? {
                Ok(ending) if ending.is_success() => {}
                Ok(ending) => return Err(self.player_ended(slot, &ending).into()),
                Err(_) => lingering = lingering.or(Some(slot)),
            }
        }
        let Some(slot) = lingering else { return Ok(()) };
        let message = format!(
            "{} was still running {} after the game",
            self.stage.plan.describe(slot),
            text::duration(limit)
        );
        let failure = Failure::of_player(ErrorType::EpisodeInconclusive, slot, message);
        Err(failure.hint("a player must exit 0 once its socket closes; --player-exit-timeout-seconds sets the limit").into())
    }

    /// Starts the game in replay mode on the episode's replay: to probe it, or to show it until stopped.
    pub async fn serve_replay(&mut self) -> Result<(), Halt> {
        self.enter(Phase::ReplayCheck);
        let unloadable = |message| Failure::of_game(ErrorType::ReplayUnloadable, message);
        let server = self.stage.launch_replay_server().await.map_err(|error| match error {
            LaunchError::Program(why) => unloadable(why),
            LaunchError::Host(error) => Failure::of_host(error),
        })?;
        let check = async {
            let address = self.await_health(Some(&server), ErrorType::ReplayUnloadable).await?;
            let address = address.ok_or_else(|| {
                unloadable("the game exited instead of serving the replay".to_owned())
            })?;
            if self.stage.plan.options.purpose == Purpose::Replay {
                self.announce(address);
                let ending = self.unless_stopped(server.ended()).await?;
                return Ok(game_ended(&ending, ErrorType::ReplayUnloadable)?);
            }
            let probe = async {
                probes::page(address, "/client/replay", 200..400).await?;
                let limit = self.stage.plan.options.timeout.min(probes::FIRST_MESSAGE);
                probes::first_message(
                    &mut probes::open(address, "replay").await?,
                    None,
                    "/replay",
                    limit,
                )
                .await
            };
            let probed = self.unless_stopped(probe).await?;
            probed.map(drop).map_err(|flaw| unloadable(flaw.into_message()).into())
        };
        let checked = check.await;
        server.stop().await;
        self.stage.sweep().await;
        checked
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        self.stage.witness.control.stop.run_until_cancelled(work).await.ok_or(Halt::CutOff)
    }

    /// Whether the game died early, and someone else listens where it was to.
    fn port_was_taken(&self) -> bool {
        let (Some(port), Some(game)) = (&self.stage.port, &self.stage.game) else { return false };
        game.exit().is_some_and(|exit| !exit.ending.is_success()) && port.is_taken()
    }

    fn player_ended(&self, slot: Slot, ending: &Ending) -> Failure {
        let failure = self.stage.player_failure(slot, ending);
        match ending {
            Ending::Lost(_) => Failure::of_host(Error::machine(failure.message)),
            Ending::OutOfMemory(_) => failure.hint(
                "the manifest's resources.limits.memory for this slot's player raises the limit",
            ),
            _ => failure,
        }
    }

    /// Only our own referee says who has joined.
    fn absent(&self) -> impl Iterator<Item = Slot> {
        let stage = &self.stage;
        let is_told = stage.plan.options.purpose != Purpose::Drill
            && catalog::behind(&stage.plan.source.manifest).is_some();
        (0..stage.players.len()).filter(move |&slot| is_told && !stage.witness.has_joined(slot))
    }

    fn name_the_absent(&self) {
        for slot in self.absent().filter(|&slot| self.stage.players[slot].is_some()) {
            let (player, waited) =
                (self.stage.plan.describe(slot), text::duration(SLOW_TO_CONNECT));
            let message = format!(
                "{player} has not connected after {waited}; the game waits for player_connect_timeout_seconds"
            );
            self.stage.witness.trouble(slot, &message);
        }
    }

    /// The game's fault, unless its referee reported that it spent the time waiting for a slot.
    fn timed_out(&self) -> Failure {
        let (plan, witness) = (self.stage.plan, &self.stage.witness);
        let each = plan.action_timeout().unwrap_or_default();
        let waited =
            |slot| each.saturating_mul(witness.timeouts(slot).try_into().unwrap_or(u32::MAX));
        let slowest = (0..plan.seats.len()).max_by_key(|&slot| waited(slot));
        let slow = slowest.filter(|&slot| waited(slot) * 3 >= plan.options.timeout);
        let culprit = self.absent().next().map(|slot| (slot, "never connected".to_owned()));
        let culprit = culprit.or(slow.map(|slot| {
            (slot, format!("let {} time out", text::count(witness.timeouts(slot), "ask")))
        }));
        self.overdue(match culprit {
            Some((slot, what)) => Failure::of_player(
                ErrorType::EpisodeTimeout,
                slot,
                format!("{} {what}, so the game did not finish", plan.describe(slot)),
            ),
            None => Failure::of_game(ErrorType::EpisodeTimeout, "the game did not finish"),
        })
    }

    /// Adds the limit, where the time went, and the flag that gives more.
    fn overdue(&self, mut failure: Failure) -> Failure {
        failure.message += &format!(" within {}", text::duration(self.stage.plan.options.timeout));
        let ends = self.phases.iter().skip(1).map(|&(_, began)| began).chain([Instant::now()]);
        let spent = self
            .phases
            .iter()
            .zip(ends)
            .map(|((name, began), end)| format!("{name} {}", text::duration(end - *began)));
        failure
            .causes([format!("time spent: {}", text::list(spent))])
            .hint("--timeout-seconds raises the limit")
    }
}

async fn healthy(server: &Running, path: &str) {
    match server.addresses.first() {
        Some(&address) => probes::poll(|| probes::is_healthy(address, path)).await,
        None => pending().await,
    }
}

fn game_ended(ending: &Ending, error_type: ErrorType) -> Result<(), Failure> {
    match ending {
        Ending::Status(0) => Ok(()),
        Ending::Lost(_) => Err(Failure::of_host(Error::machine(format!("the game {ending}")))),
        _ => Err(Failure::of_game(error_type, format!("the game {ending}"))),
    }
}

/// Waits for a player to end, and says whether the game was still serving after that. If it was
/// not, the game went first, and the player only followed.
fn departure(
    slot: Slot,
    player: &Running,
    game: SocketAddr,
) -> impl Future<Output = (Slot, Ending, bool)> + use<> {
    let ended = player.ended();
    async move {
        let ending = ended.await;
        if ending.is_success() {
            sleep(NORMAL_HEAD_START).await;
        }
        (slot, ending, probes::is_healthy(game, "/healthz").await)
    }
}
