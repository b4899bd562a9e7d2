//! The order of an episode: start the programs, probe the game, and watch it to its end.

use std::net::SocketAddr;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{OptionFuture, join_all, pending, try_join_all};
use sandlot_base::text;
use sandlot_core::Slot;
use sandlot_relay::Handler;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::probes;
use super::probes::{Flaw, Viewer};
use super::programs::EpisodePrograms;
use super::watching::Observer;
use crate::episode::blame::{Cause, NORMAL_HEAD_START, Observation, Presence};
use crate::episode::{ErrorType, Event, Failure, Phase};
use crate::plan::{Extent, Launch, Occupant};
use crate::runtime::{Ending, LaunchError, Running};

pub enum Halt {
    Failed(Cause),
    /// The run is stopping. This episode is nobody's loss.
    CutOff,
}

impl<Reason: Into<Cause>> From<Reason> for Halt {
    fn from(reason: Reason) -> Self {
        Self::Failed(reason.into())
    }
}

pub struct EpisodeDriver<'a> {
    pub programs: EpisodePrograms<'a>,
    pub observer: Observer,
    drills: JoinSet<()>,
    pub feed: JoinSet<Vec<u8>>,
    /// What was found by trying wrong tokens.
    pub token_flaws: Vec<String>,
}

enum Opened {
    /// With no viewer if the game was not probed.
    Playing(Option<Box<Viewer>>),
    FinishedAlready,
}

impl<'a> EpisodeDriver<'a> {
    pub fn new(programs: EpisodePrograms<'a>) -> Self {
        Self {
            observer: Observer::new(&programs),
            programs,
            drills: JoinSet::new(),
            feed: JoinSet::new(),
            token_flaws: Vec::new(),
        }
    }

    pub fn enter(&mut self, phase: Phase) {
        self.observer
            .see(&self.programs, Observation::Entered(phase));
    }

    /// Plays until there is nothing left to wait for, and says whether it was cut off before that.
    /// `relay` answers its programs' calls to language models.
    pub async fn play(&mut self, relay: Option<Handler>) -> Result<(), CutOff> {
        let observation = match self.open(relay).await {
            Ok(Opened::Playing(viewer)) => {
                return self.observer.watch(&self.programs, viewer).await;
            }
            Ok(Opened::FinishedAlready) => Observation::GameEnded(Ending::Status(0)),
            Err(Halt::Failed(cause)) => Observation::Failed(cause),
            Err(Halt::CutOff) => return Err(CutOff),
        };
        self.observer.see(&self.programs, observation);
        Ok(())
    }

    /// Starts everything for many episodes. Such a game has no pages or spectators to probe.
    pub async fn open_shared(&mut self) -> Result<Option<SocketAddr>, Halt> {
        let Some(address) = self.start_the_game().await? else {
            return Ok(None);
        };
        self.start_the_players(address).await?;
        Ok(Some(address))
    }

    /// Starts everything.
    async fn open(&mut self, relay: Option<Handler>) -> Result<Opened, Halt> {
        if let Some(handler) = relay {
            self.programs
                .serve_the_relay(handler)
                .await
                .map_err(Failure::of_host)?;
        }
        self.programs
            .serve_transfers()
            .await
            .map_err(Failure::of_host)?;
        let options = self.programs.plan.options;
        let Some(address) = self.start_the_game().await? else {
            return self.finished_unseen("answered /healthz");
        };
        self.enter(Phase::Probes);
        let mut viewer = None;
        if options.is_for_people {
            self.announce(address);
        } else {
            match self.unless_stopped(self.probe(address)).await? {
                Ok(opened) => viewer = Some(Box::new(opened)),
                Err(flaw) => {
                    self.unless_stopped(judge_flaw(&self.programs, flaw))
                        .await??;
                    return self.finished_unseen("answered the probes");
                }
            }
        }
        if options.records_spectator_feed
            && let Ok(socket) = probes::open(address, "global").await
        {
            self.feed.spawn(probes::record(socket));
        }
        if options.tries_wrong_tokens {
            let has_asks = self.programs.plan.source.profile.speaks_ask_protocol;
            let flaws = super::tokens::flaws(address, &self.programs.tokens, has_asks);
            self.token_flaws = self.unless_stopped(flaws).await?;
        }
        if options.starts_players() {
            self.start_the_players(address).await?;
        }
        Ok(Opened::Playing(viewer))
    }

    /// Also starts the players that come before the game, or beside it. Gives the game's address, or
    /// `None` if it exited 0 before we saw it.
    async fn start_the_game(&mut self) -> Result<Option<SocketAddr>, Halt> {
        let with_players = self.programs.plan.options.starts_players();
        self.enter(Phase::PlayerStartUp);
        self.launch(false, |launch| with_players && launch.startup.is_some())
            .await?;
        self.await_warm_players().await?;
        self.enter(Phase::GameStartUp);
        self.launch(true, |launch| with_players && launch.waits_for_game)
            .await?;
        self.await_health(self.programs.game.as_ref(), Cause::GameEnded)
            .await
    }

    async fn start_the_players(&mut self, address: SocketAddr) -> Result<(), Halt> {
        self.observer.look_at_files(&self.programs);
        self.enter(Phase::Play);
        self.open_the_slots(address);
        self.programs
            .forward_players(address)
            .await
            .map_err(Failure::of_host)?;
        self.programs.release_players().map_err(Failure::of_host)?;
        self.launch(false, |_| true).await
    }

    /// In play that race is ours to lose, but a certification must not pass what it has not seen.
    fn finished_unseen(&self, before: &str) -> Result<Opened, Halt> {
        // Players that were ready beforehand can finish a sound game ahead of the probes.
        let had_players = self.programs.players.iter().any(Option::is_some);
        let has_warm_players = had_players
            && self
                .programs
                .plan
                .launches()
                .any(|launch| launch.startup.is_some());
        let options = self.programs.plan.options;
        let must_be_seen = options.requires_probes || !options.starts_players();
        if !must_be_seen || has_warm_players {
            return Ok(Opened::FinishedAlready);
        }
        let message =
            format!("the game exited before it had {before}, so nobody could join or watch");
        let failure = Failure::of_game(ErrorType::GameContractViolation, message);
        Err(failure
            .hint("a game must serve from its start until its players and one viewer have come")
            .into())
    }

    fn announce(&self, address: SocketAddr) {
        let slots = 0..self.programs.tokens.len();
        let join_queries: &Vec<_> = &slots.map(|slot| self.programs.join_query(slot)).collect();
        self.programs.output_reader.control.emit(Event::GameOpen {
            address,
            join_queries,
        });
    }

    /// Seats the players that are no programs of ours.
    fn open_the_slots(&mut self, address: SocketAddr) {
        let ask_protocol = self.programs.plan.source.profile.speaks_ask_protocol;
        for (slot, seat) in self.programs.plan.seats.iter().enumerate() {
            let (query, output_reader) = (
                self.programs.join_query(slot),
                self.programs.output_reader.clone(),
            );
            match seat.occupant {
                Occupant::External if !self.programs.plan.options.is_for_people => {
                    let url = &format!("ws://{address}/{query}");
                    output_reader.control.emit(Event::SlotOpen { slot, url });
                }
                Occupant::Drill(drill) => {
                    output_reader.see(slot, Presence::NeverConnected);
                    let connect = async move {
                        let opened = probes::open(address, &query).await;
                        match opened {
                            Ok(_) => output_reader.see(slot, Presence::Connected),
                            Err(Flaw::Wrong(_)) => output_reader.see(slot, Presence::Refused),
                            Err(_) => {}
                        }
                        opened.ok()
                    };
                    self.drills.spawn(drill.play(connect, ask_protocol));
                }
                _ => {}
            }
        }
    }

    /// Starts, all at once, the game if asked and the chosen players that are not running yet.
    /// Beside the game, it starts the supervised containers of the players that come later.
    async fn launch(
        &mut self,
        with_game: bool,
        chosen: impl Fn(&Launch) -> bool,
    ) -> Result<(), Halt> {
        let (programs, clock) = (&self.programs, self.observer.clock);
        if programs.output_reader.control.stop.is_cancelled() {
            return Err(Halt::CutOff);
        }
        let seats = programs
            .plan
            .seats
            .iter()
            .enumerate()
            .filter(|&(slot, _)| programs.players[slot].is_none());
        let players = seats.filter_map(|(slot, seat)| {
            let launch = seat.launch().filter(|launch| chosen(launch))?;
            Some(
                programs
                    .launch_player(slot, launch)
                    .map(move |launched| (slot, clock.now(), launched)),
            )
        });
        let game = OptionFuture::from(with_game.then(|| programs.launch_game()));
        let prepares = with_game && programs.plan.options.starts_players();
        let later =
            OptionFuture::from(prepares.then(|| programs.prepare_players(|it| !chosen(it))));
        let (game, players, _) = tokio::join!(game, join_all(players), later);
        let mut failure =
            game.and_then(|game| game.map(|game| self.programs.game = Some(game)).err());
        for (slot, at, launched) in players {
            match launched {
                Ok(player) => {
                    self.programs.players[slot] = Some(player);
                    self.observer
                        .watch
                        .handle(at, Observation::PlayerStarted(slot));
                }
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        failure.map_or(Ok(()), |failure| Err(failure.into()))
    }

    async fn await_warm_players(&self) -> Result<(), Halt> {
        let programs = &self.programs;
        let ready = async |slot: Slot| {
            let startup = programs.plan.seats[slot]
                .launch()
                .and_then(|launch| launch.startup.as_ref());
            let Some((player, startup)) = programs.players[slot].as_ref().zip(startup) else {
                return Ok(());
            };
            let limit = Duration::from_secs(startup.timeout_seconds);
            tokio::select! {
                () = healthy(player, &startup.path) => Ok(()),
                ending = player.ended() => Err(Cause::PlayerEnded(slot, ending)),
                () = self.observer.clock.sleep(limit) => {
                    let what = format!("did not answer {} within {}", startup.path, text::duration(limit));
                    let failure = programs.player_failure(slot, what).hint("its startup.timeout_seconds sets that limit");
                    Err(Cause::NoAnswer(failure.into(), limit))
                }
            }
        };
        let all = try_join_all((0..programs.players.len()).map(ready));
        Ok(self.unless_stopped(all).await?.map(drop)?)
    }

    /// The server's address, or `None` if it exited 0 before we saw it.
    async fn await_health(
        &self,
        server: Option<&Running>,
        ended_badly: fn(Ending) -> Cause,
    ) -> Result<Option<SocketAddr>, Halt> {
        let Some(server) = server else {
            return Ok(None);
        };
        let limit = self.programs.plan.options.timeout;
        let error_type = match self.observer.watch.phase() {
            Phase::ReplayCheck => ErrorType::ReplayUnloadable,
            _ => ErrorType::GameUnhealthy,
        };
        let wait = async {
            tokio::select! {
                () = healthy(server, "/healthz") => Ok(server.addresses.first().copied()),
                ending = server.ended() => if ending.is_success() { Ok(None) } else { Err(ended_badly(ending)) },
                () = self.observer.clock.sleep(limit) => {
                    let message = format!("the game did not answer /healthz with 200 within {}", text::duration(limit));
                    Err(Cause::NoAnswer(Failure::of_game(error_type, message).into(), limit))
                }
            }
        };
        Ok(self.unless_stopped(wait).await??)
    }

    async fn probe(&self, address: SocketAddr) -> Result<Viewer, Flaw> {
        let has_slots = !self.programs.plan.source.manifest.is_game_hosted()
            && !self.programs.tokens.is_empty();
        let as_a_player = async {
            if has_slots {
                let page = format!("/client/{}", self.programs.join_query(0));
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
            let early = if self.programs.plan.options.requires_probes {
                probes::ping(&mut socket).await?
            } else {
                None
            };
            Ok((socket, early))
        };
        Ok(tokio::try_join!(as_a_player, page, viewer)?.2)
    }

    /// Starts the game in replay mode on the episode's replay: to probe it, or to show it until stopped.
    pub async fn serve_replay(&mut self) -> Result<(), Halt> {
        self.enter(Phase::ReplayCheck);
        let server = self
            .programs
            .launch_replay_server()
            .await
            .map_err(|error| match error {
                LaunchError::Program(why) => unloadable(why),
                LaunchError::Host(error) => Failure::of_host(error),
            })?;
        self.programs.game = Some(server);
        let checked = self.check_replay_server().await;
        if checked.is_err() {
            self.observer.measure(&self.programs);
        }
        OptionFuture::from(self.programs.game.take().map(Running::stop)).await;
        self.programs.sweep().await;
        checked
    }

    async fn check_replay_server(&self) -> Result<(), Halt> {
        let ended_badly = |ending| match ending {
            Ending::Lost(_) => Cause::GameEnded(ending),
            _ => unloadable(format!("the game {ending} in replay mode")).into(),
        };
        let address = self
            .await_health(self.programs.game.as_ref(), ended_badly)
            .await?;
        let Some((address, server)) = address.zip(self.programs.game.as_ref()) else {
            return Err(
                unloadable("the game exited instead of serving the replay".to_owned()).into(),
            );
        };
        if self.programs.plan.options.extent == Extent::ReplayOnly {
            self.announce(address);
            let ending = self.unless_stopped(server.ended()).await?;
            return if ending.is_success() {
                Ok(())
            } else {
                Err(ended_badly(ending).into())
            };
        }
        let probe = async {
            probes::page(address, "/client/replay", 200..400).await?;
            let limit = self
                .programs
                .plan
                .options
                .timeout
                .min(probes::FIRST_MESSAGE);
            let mut socket = probes::open(address, "replay").await?;
            probes::first_message(&mut socket, None, "/replay", limit).await
        };
        let probed = self.unless_stopped(probe).await?;
        probed
            .map(drop)
            .map_err(|flaw| flaw.into_cause(unloadable).into())
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        self.programs
            .output_reader
            .control
            .stop
            .run_until_cancelled(work)
            .await
            .ok_or(Halt::CutOff)
    }
}

/// The run is stopping.
pub struct CutOff;

fn unloadable(message: String) -> Failure {
    Failure::of_game(ErrorType::ReplayUnloadable, message)
}

/// A game that has finished need not answer, so this is `Ok` if it exits 0 at about that time.
pub async fn judge_flaw(programs: &EpisodePrograms<'_>, flaw: Flaw) -> Result<(), Cause> {
    if let (Flaw::Unanswered(_), Some(game)) = (&flaw, &programs.game)
        && let Ok(ending) = timeout(NORMAL_HEAD_START, game.ended()).await
    {
        return if ending.is_success() {
            Ok(())
        } else {
            Err(Cause::GameEnded(ending))
        };
    }
    Err(flaw.into_cause(|message| {
        Failure::of_game(ErrorType::GameContractViolation, message).hint(
            "every game must serve /healthz, /client/player, /client/global, /player and /global",
        )
    }))
}

async fn healthy(server: &Running, path: &str) {
    match server.addresses.first() {
        Some(&address) => probes::poll(|| probes::is_healthy(address, path)).await,
        None => pending().await,
    }
}
