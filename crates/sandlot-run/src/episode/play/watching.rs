//! Connects a [`Watch`] to real programs: it reports what they do, and does what the watch says.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::{FusedFuture, OptionFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use sandlot_base::text;
use sandlot_core::Slot;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval_at};

use super::artifacts::Outputs;
use super::clock::Clock;
use super::driver::{CutOff, judge_flaw};
use super::probes;
use super::probes::Viewer;
use super::programs::EpisodePrograms;
use crate::episode::blame::{
    Action, Cause, Evidence, Finish, Observation, Presence, Room, SLOW_TO_CONNECT, Terms, Watch,
    Who,
};
use crate::episode::{ErrorType, Failure, Phase, Record};
use crate::plan::{CONNECT_TIMEOUT, Launch, Occupant, Plan};
use crate::runtime::measure::Processes;
use crate::runtime::{Program, Running, measure};

const FILE_POLL: Duration = Duration::from_millis(100);
/// For a game-hosted game, which only its files end, and for a certification, which must not miss one.
const QUICK_FILE_POLL: Duration = Duration::from_millis(10);
const NO_ROOM: u64 = 1 << 20;
const LITTLE_ROOM: u64 = 256 << 20;

pub struct Observer {
    pub watch: Watch,
    pub clock: Clock,
    outputs: Outputs,
    stand_ins: JoinSet<()>,
    memory_kills_before: u64,
    /// When the last player to do so was seen to connect.
    last_arrival: Duration,
}

impl Observer {
    pub fn new(programs: &EpisodePrograms) -> Self {
        Self {
            watch: Watch::new(terms(programs.plan)),
            clock: Clock::start(),
            outputs: Outputs::in_folder(programs.workspace()),
            stand_ins: JoinSet::new(),
            memory_kills_before: measure::memory_kills(),
            last_arrival: Duration::ZERO,
        }
    }

    pub fn see(&mut self, programs: &EpisodePrograms, observation: Observation) {
        self.take_sightings(programs);
        self.watch.handle(self.clock.now(), observation);
        self.act(programs);
    }

    pub fn look_at_files(&mut self, programs: &EpisodePrograms) {
        let is_open = |path: &Path| {
            programs
                .game
                .as_ref()
                .is_some_and(|game| game.holds_open(path))
        };
        let spoke = programs
            .output_reader
            .has_heard_a_player
            .swap(false, Relaxed)
            .then_some(Observation::PlayersSpoke);
        for observation in spoke.into_iter().chain(self.outputs.look(is_open)) {
            self.see(programs, observation);
        }
    }

    pub fn take_sightings(&mut self, programs: &EpisodePrograms) {
        for (slot, presence) in programs.output_reader.take_sightings() {
            if presence >= Presence::Connected
                && self.watch.presence(slot) < Some(Presence::Connected)
            {
                self.last_arrival = self.clock.now();
            }
            self.watch
                .handle(self.clock.now(), Observation::Seen(slot, presence));
        }
    }

    /// From the start of play until the watch has nothing left to wait for.
    pub async fn watch(
        &mut self,
        programs: &EpisodePrograms<'_>,
        viewer: Option<Box<Viewer>>,
    ) -> Result<(), CutOff> {
        let (Some(game), Some(address)) = (&programs.game, programs.address()) else {
            return Ok(());
        };
        let (plan, stop) = (programs.plan, &programs.output_reader.control.stop);
        let greeting = greet(programs, viewer);
        if !plan.options.starts_players() {
            if let Err(cause) = stop.run_until_cancelled(greeting).await.ok_or(CutOff)? {
                self.see(programs, Observation::Failed(cause));
            }
            return Ok(());
        }
        let mut greeting = std::pin::pin!(greeting.fuse());
        let mut game_over = std::pin::pin!(game.ended().fuse());
        let players = programs.players.iter().enumerate();
        let mut departures: FuturesUnordered<_> = players
            .filter_map(|(slot, player)| Some(departure(programs, slot, player.as_ref()?, address)))
            .collect();
        let period = if plan.source.manifest.is_game_hosted() || plan.options.as_on_a_host {
            QUICK_FILE_POLL
        } else {
            FILE_POLL
        };
        let mut looks = interval_at(tokio::time::Instant::now() + period, period);
        looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !self.watch.is_over() {
            let (clock, is_playing) = (self.clock, self.watch.phase() == Phase::Play);
            let due =
                OptionFuture::from(self.watch.poll_deadline().map(|due| clock.sleep_until(due)));
            tokio::select! {
                biased;
                () = stop.cancelled() => return Err(CutOff),
                Some(departure) = departures.next() => {
                    self.look_at_files(programs);
                    self.see(programs, departure);
                }
                Err(cause) = &mut greeting, if is_playing => {
                    // A game may have nothing to show because a player of its has crashed.
                    if !self.watch.has_seen_a_crash() {
                        self.see(programs, Observation::Failed(cause));
                    }
                }
                ending = &mut game_over => {
                    self.look_at_files(programs);
                    self.see(programs, Observation::GameEnded(ending));
                }
                () = programs.output_reader.has_sightings.notified() => self.take_sightings(programs),
                _ = looks.tick(), if is_playing => self.look_at_files(programs),
                Some(()) = due => {
                    self.look_at_files(programs);
                    self.watch.handle_timeout(self.clock.now());
                    self.act(programs);
                }
            }
        }
        // A certification has to have seen the spectators' feed speak, however soon the game ended.
        if plan.options.as_on_a_host
            && self.watch.game_finished()
            && !greeting.is_terminated()
            && let Err(cause) = stop.run_until_cancelled(greeting).await.ok_or(CutOff)?
        {
            self.see(programs, Observation::Failed(cause));
        }
        Ok(())
    }

    fn act(&mut self, programs: &EpisodePrograms) {
        while let Some(action) = self.watch.poll_action() {
            match action {
                Action::WarnOfExit(slot, ending) => {
                    let when = if ending.is_success() {
                        "before the game was over"
                    } else {
                        "during the game"
                    };
                    programs.output_reader.trouble(
                        slot,
                        &format!("{} {ending} {when}", programs.plan.describe(slot)),
                    );
                }
                Action::WarnOfAbsence(slot) => {
                    let (player, waited) = (
                        programs.plan.describe(slot),
                        text::duration(SLOW_TO_CONNECT),
                    );
                    let message = format!(
                        "{player} has not connected after {waited}; the game waits for {CONNECT_TIMEOUT}"
                    );
                    programs.output_reader.trouble(slot, &message);
                }
                Action::StandIn { slot, stay } => {
                    let Some(address) = programs.address() else {
                        continue;
                    };
                    self.stand_ins.spawn(probes::stand_in(
                        address,
                        programs.join_query(slot),
                        stay,
                    ));
                }
                Action::Measure => self.measure(programs),
                Action::StopGame => programs.game.iter().for_each(Running::kill),
            }
        }
    }

    /// Tells the watch how long each program that still runs has waited for a processor.
    pub fn measure(&mut self, programs: &EpisodePrograms) {
        let processes = Processes::list();
        let players = programs
            .players
            .iter()
            .zip(&programs.plan.seats)
            .enumerate();
        let players =
            players.map(|(slot, (player, seat))| (Who::Player(slot), player, seat.launch()));
        for (who, running, launch) in
            players.chain([(Who::Game, &programs.game, Some(programs.launch))])
        {
            let Some(running) = running.as_ref().filter(|running| running.exit().is_none()) else {
                continue;
            };
            let starved = running.time_starved(&processes, launch.map_or(1.0, cores));
            self.watch
                .handle(self.clock.now(), Observation::Starved(who, starved));
        }
    }

    /// `record` holds what the results say, if there are any.
    pub fn evidence(&self, programs: &EpisodePrograms, record: &Record) -> Evidence {
        let of_slot = |slot| {
            let mut evidence = programs.output_reader.evidence(slot);
            evidence.timeouts = record
                .fallbacks
                .as_ref()
                .map(|all| all[slot].timeout)
                .or(evidence.timeouts);
            evidence
        };
        Evidence {
            room: match programs.least_free_bytes() {
                Some(..NO_ROOM) => Room::None,
                Some(..LITTLE_ROOM) => Room::Little,
                _ => Room::Plenty,
            },
            frozen: self.clock.time_frozen(),
            machine_ran_out_of_memory: measure::memory_kills() > self.memory_kills_before,
            game_found_no_room: programs.output_reader.game_found_no_room(),
            slots: (0..programs.players.len()).map(of_slot).collect(),
        }
    }

    /// How long the game took to come up, or its players to connect if that is known and longer.
    pub fn start_up(&self) -> Duration {
        let game = self
            .time_spent()
            .into_iter()
            .find(|&(phase, _)| phase == Phase::GameStartUp);
        let play = self
            .watch
            .phases()
            .iter()
            .find(|&&(phase, _)| phase == Phase::Play);
        let players = play.map(|&(_, began)| self.last_arrival.saturating_sub(began));
        game.map(|(_, took)| took).max(players).unwrap_or_default()
    }

    /// Each phase that was entered, with the time that it took.
    pub fn time_spent(&self) -> Vec<(Phase, Duration)> {
        let phases = self.watch.phases();
        let ends = phases
            .iter()
            .skip(1)
            .map(|&(_, began)| began)
            .chain([self.clock.now()]);
        phases
            .iter()
            .zip(ends)
            .map(|(&(phase, began), end)| (phase, end.saturating_sub(began)))
            .collect()
    }
}

fn terms(plan: &Plan) -> Terms {
    let (options, manifest) = (plan.options, &plan.source.manifest);
    let is_own = |slot: Slot| {
        plan.is_the_manifests(slot) || matches!(plan.seats[slot].occupant, Occupant::Drill(_))
    };
    let finish = if manifest.is_game_hosted() {
        Finish::Files {
            needs_replay: options.verify_replay,
        }
    } else if options.as_on_a_host || options.is_for_people {
        // People may still be looking at a game that is shown.
        Finish::Exit
    } else {
        Finish::ExitOrFiles
    };
    Terms {
        timeout: options.timeout,
        exit_timeout: options.player_exit_timeout,
        connect_wait: plan.seconds(CONNECT_TIMEOUT),
        finish,
        speaks_ask_protocol: plan.source.profile.speaks_ask_protocol,
        reports_connections: plan.source.profile.reports_connections,
        has_only_own_players: (0..plan.seats.len()).all(is_own),
        judges_players: options.judges_players,
        is_confined: options.confinement.is_some(),
        slots: plan.seats.len(),
    }
}

fn cores(launch: &Launch) -> f64 {
    match &launch.program {
        Program::Container { limits, .. } => limits.cores,
        Program::Host { .. } => 1.0,
    }
}

/// Waits for the first message on `/global`, which may come only once the players have joined.
async fn greet(programs: &EpisodePrograms<'_>, viewer: Option<Box<Viewer>>) -> Result<(), Cause> {
    let Some((mut socket, early)) = viewer.map(|viewer| *viewer) else {
        return Ok(());
    };
    let options = programs.plan.options;
    let limit = options.timeout.min(probes::FIRST_MESSAGE);
    let first = probes::first_message(&mut socket, early, "/global", limit).await;
    probes::hang_up(socket);
    let Err(flaw) = first else { return Ok(()) };
    judge_flaw(programs, flaw).await?;
    if options.requires_probes {
        let message = "the game exited, and /global sent nothing before that";
        let failure = Failure::of_game(ErrorType::GameContractViolation, message);
        return Err(failure
            .hint("send a snapshot as soon as /global opens")
            .into());
    }
    Ok(())
}

/// Waits for a player to end, and then sees whether its game is still serving.
async fn departure(
    programs: &EpisodePrograms<'_>,
    slot: Slot,
    player: &Running,
    game: SocketAddr,
) -> Observation {
    let ending = player.ended().await;
    // A referee that reports its connections knows better than a count of the container's connections.
    if let Some(connected) = player.exit().and_then(|exit| exit.connected)
        && !programs.plan.source.profile.reports_connections
    {
        programs.output_reader.see(
            slot,
            if connected {
                Presence::Connected
            } else {
                Presence::NeverConnected
            },
        );
    }
    let game_runs = programs
        .game
        .as_ref()
        .is_some_and(|game| game.exit().is_none());
    let game_answered =
        game_runs && (ending.is_success() || probes::is_healthy(game, "/healthz").await);
    Observation::PlayerEnded {
        slot,
        ending,
        game_answered,
    }
}
