//! Each row is an episode as a list of observations with their times, and how it must be judged.

use super::Observation::*;
use super::*;
use crate::episode::ErrorType::*;
use crate::episode::{ErrorType, Party};

type Story = Vec<(f64, Observation)>;
type Blame = Option<(ErrorType, Party, Option<Slot>)>;

fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

/// Someone else's game with two of the user's players.
fn foreign() -> Terms {
    Terms {
        timeout: seconds(60.0),
        exit_timeout: seconds(30.0),
        connect_wait: None,
        finish: Finish::ExitOrFiles,
        speaks_ask_protocol: false,
        reports_connections: false,
        has_only_own_players: false,
        judges_players: true,
        is_confined: false,
        slots: 2,
    }
}

fn bundled() -> Terms {
    Terms {
        speaks_ask_protocol: true,
        reports_connections: true,
        ..foreign()
    }
}

fn waits(limit: f64) -> Terms {
    Terms {
        connect_wait: Some(seconds(limit)),
        ..foreign()
    }
}

fn exits(slot: Slot, status: i32) -> Observation {
    PlayerEnded {
        slot,
        ending: Ending::Status(status),
        game_answered: true,
    }
}

fn follows(slot: Slot, status: i32) -> Observation {
    PlayerEnded {
        slot,
        ending: Ending::Status(status),
        game_answered: false,
    }
}

fn game_exits(status: i32) -> Observation {
    GameEnded(Ending::Status(status))
}

const REPLAY: Observation = ReplayWritten { is_whole: true };

fn files(at: f64) -> Story {
    vec![(at, REPLAY), (at, ResultsWritten { are_whole: true })]
}

fn all_leave(at: f64) -> Story {
    vec![
        (at, game_exits(0)),
        (at, follows(0, 0)),
        (at, follows(1, 0)),
    ]
}

fn evidence(change: impl FnOnce(&mut Evidence)) -> Evidence {
    let mut evidence = Evidence {
        slots: vec![SlotEvidence::default(); 2],
        ..Evidence::default()
    };
    change(&mut evidence);
    evidence
}

fn nothing() -> Evidence {
    evidence(|_| {})
}

struct Ran {
    watch: Watch,
    actions: Vec<(f64, Action)>,
    ended: f64,
}

/// The game is up at 1 s and slot 0 is started then. So is slot 1, unless the story starts it.
fn run(terms: Terms, story: Story) -> Ran {
    let starts_slot_1 = story
        .iter()
        .any(|(_, seen)| matches!(seen, PlayerStarted(1)));
    let mut queue = VecDeque::from([
        (0.0, Entered(Phase::GameStartUp)),
        (1.0, Entered(Phase::Probes)),
        (1.0, Entered(Phase::Play)),
        (1.0, PlayerStarted(0)),
    ]);
    queue.extend((!starts_slot_1).then_some((1.0, PlayerStarted(1))));
    queue.extend(story);
    let mut ran = Ran {
        watch: Watch::new(terms),
        actions: Vec::new(),
        ended: 0.0,
    };
    while !ran.watch.is_over() {
        let due = ran
            .watch
            .poll_deadline()
            .map_or(f64::INFINITY, |due| due.as_secs_f64());
        let next = queue.pop_front_if(|(at, _)| *at <= due);
        ran.ended = next.as_ref().map_or(due, |&(at, _)| at);
        match next {
            Some((at, observation)) => ran.watch.handle(seconds(at), observation),
            None => ran.watch.handle_timeout(seconds(due)),
        }
        let actions = std::iter::from_fn(|| ran.watch.poll_action());
        let shown = actions.filter(|action| *action != Action::Measure);
        ran.actions.extend(shown.map(|action| (ran.ended, action)));
    }
    ran
}

impl Ran {
    fn blame(&self, evidence: &Evidence) -> Blame {
        let ruling = self.watch.ruling(evidence)?;
        Some((ruling.error_type(), ruling.party().0, ruling.party().1))
    }
}

fn check(rows: Vec<(&str, Terms, Story, Evidence, Blame)>) {
    for (name, terms, story, evidence, expected) in rows {
        assert_eq!(run(terms, story).blame(&evidence), expected, "{name}");
    }
}

const HOST: Blame = Some((PlatformError, Party::Host, None));

fn player(error_type: ErrorType, slot: Slot) -> Blame {
    Some((error_type, Party::Player, Some(slot)))
}

fn game(error_type: ErrorType) -> Blame {
    Some((error_type, Party::Game, None))
}

fn unknown(error_type: ErrorType) -> Blame {
    Some((error_type, Party::Unknown, None))
}

#[test]
#[rustfmt::skip]
fn whoever_fails_first_is_at_fault() {
    let drill = || Terms { judges_players: false, ..foreign() };
    let lost = || Ending::Lost("the engine went".into());
    check(vec![
        ("all is well", foreign(), all_leave(5.0), nothing(), None),
        ("a player crashes", foreign(), vec![(2.0, exits(1, 3)), (5.0, game_exits(0)), (5.0, follows(0, 0))], nothing(), player(PlayerError, 1)),
        ("the first of two crashes", foreign(), vec![(2.0, exits(1, 3)), (3.0, exits(0, 3)), (5.0, game_exits(0))], nothing(), player(PlayerError, 1)),
        ("the game dies after a player", foreign(), vec![(2.0, exits(1, 3)), (3.0, game_exits(1))], nothing(), player(PlayerError, 1)),
        ("the game hangs after a player", foreign(), vec![(2.0, exits(1, 3))], nothing(), player(PlayerError, 1)),
        ("players follow a dying game", foreign(), vec![(2.0, follows(0, 1)), (2.0, game_exits(1)), (2.0, follows(1, 1))], nothing(), game(GameUnhealthy)),
        ("a player fails after the game", foreign(), vec![(5.0, game_exits(0)), (6.0, follows(0, 0)), (6.0, follows(1, 1))], nothing(), player(PlayerError, 1)),
        ("a player never exits", foreign(), vec![(5.0, game_exits(0)), (6.0, follows(1, 0))], nothing(), player(EpisodeInconclusive, 0)),
        ("a bad exit beats a slow one", foreign(), vec![(5.0, game_exits(0)), (6.0, follows(1, 1))], nothing(), player(PlayerError, 1)),
        ("the engine loses a player", foreign(), vec![(2.0, exits(0, 1)), (3.0, PlayerEnded { slot: 1, ending: lost(), game_answered: true })], nothing(), HOST),
        ("the engine loses the game", foreign(), vec![(2.0, exits(0, 1)), (3.0, GameEnded(lost()))], nothing(), HOST),
        ("a drill judges no player", drill(), vec![(2.0, exits(0, 1)), (5.0, game_exits(0))], nothing(), None),
        ("a drill judges the game", drill(), vec![(5.0, game_exits(1))], nothing(), game(GameUnhealthy)),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_time_out_belongs_to_whoever_was_waited_for() {
    let waited = |times: [f64; 2]| evidence(|it| (0..2).for_each(|slot| it.slots[slot].waited_for = seconds(times[slot])));
    let own = Terms { has_only_own_players: true, ..foreign() };
    let seen = |presence| vec![(1.0, Seen(0, Presence::Spoke)), (1.0, Seen(1, presence))];
    check(vec![
        ("one slow player", bundled(), vec![], waited([1.0, 20.0]), player(EpisodeTimeout, 1)),
        ("two slow players", bundled(), vec![], waited([25.0, 30.0]), unknown(EpisodeTimeout)),
        ("no slow player", bundled(), vec![], waited([19.0, 1.0]), game(EpisodeTimeout)),
        ("a player never connects", foreign(), seen(Presence::NeverConnected), nothing(), player(EpisodeTimeout, 1)),
        ("the game refuses a good token", foreign(), seen(Presence::Refused), nothing(), game(GameContractViolation)),
        ("a foreign game with the user's players", foreign(), seen(Presence::Spoke), nothing(), unknown(EpisodeTimeout)),
        ("a foreign game with its own players", own, seen(Presence::Spoke), nothing(), game(EpisodeTimeout)),
    ]);
}

#[test]
#[rustfmt::skip]
fn what_the_machine_took_is_the_hosts() {
    let dies = |status| vec![(2.0, game_exits(status)), (2.0, follows(0, 0)), (2.0, follows(1, 0))];
    let crashes = || [vec![(2.0, exits(1, 1))], all_leave(3.0)].concat();
    let disk = |room, says_so| evidence(|it| (it.room, it.game_found_no_room, it.slots[1].found_no_room) = (room, says_so, says_so));
    let frozen = |timeouts| evidence(|it| {
        it.frozen = seconds(5.0);
        it.slots.iter_mut().for_each(|slot| slot.timeouts = timeouts);
    });
    let no_memory = || evidence(|it| it.machine_ran_out_of_memory = true);
    let starved = |who, time| vec![(61.0, Starved(who, seconds(time)))];
    let confined = Terms { is_confined: true, ..foreign() };
    let slow_to_answer = || Failed(Cause::NoAnswer(Failure::of_game(GameUnhealthy, "").into(), seconds(6.0)));
    check(vec![
        ("a full disk kills the game", foreign(), dies(1), disk(Room::None, false), HOST),
        ("a full disk kills a player", foreign(), crashes(), disk(Room::None, false), HOST),
        ("a disk that was just full", foreign(), dies(1), disk(Room::Little, true), HOST),
        ("a small disk excuses nothing", foreign(), dies(1), disk(Room::Little, false), game(GameUnhealthy)),
        ("some other disk is full", foreign(), dies(1), disk(Room::Plenty, true), unknown(GameUnhealthy)),
        ("a stranger says that the disk is full", confined, crashes(), disk(Room::Little, true), player(PlayerError, 1)),
        ("a full disk that harms nobody", foreign(), all_leave(3.0), disk(Room::None, false), None),
        ("a limit on file sizes", foreign(), vec![(2.0, GameEnded(Ending::Signal(25)))], nothing(), HOST),
        ("killed while the machine had no memory", foreign(), dies(137), no_memory(), unknown(GameUnhealthy)),
        ("killed for no known reason", foreign(), dies(137), nothing(), game(GameUnhealthy)),
        ("killed at its own limit", foreign(), vec![(2.0, GameEnded(Ending::OutOfMemory(1)))], no_memory(), game(GameUnhealthy)),
        ("a pause and a time-out", bundled(), vec![], frozen(Some(0)), HOST),
        ("a pause that cost moves", bundled(), all_leave(3.0), frozen(Some(1)), HOST),
        ("a pause that may have cost moves", foreign(), all_leave(3.0), frozen(None), HOST),
        ("a pause that cost nothing", bundled(), all_leave(3.0), frozen(Some(0)), None),
        ("a starved player", bundled(), starved(Who::Player(0), 20.0), nothing(), HOST),
        ("a starved game", bundled(), starved(Who::Game, 20.0), nothing(), HOST),
        ("a slightly starved game", bundled(), starved(Who::Game, 19.0), nothing(), game(EpisodeTimeout)),
        ("a starved game misses a probe", foreign(), vec![(2.0, Starved(Who::Game, seconds(2.0))), (2.0, slow_to_answer())], nothing(), HOST),
        ("an idle game misses a probe", foreign(), vec![(2.0, Starved(Who::Player(0), seconds(9.0))), (2.0, slow_to_answer())], nothing(), game(GameUnhealthy)),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_player_that_finds_the_game_gone_is_not_simply_at_fault() {
    let late = |started: f64, over: f64, status| vec![
        (1.0, Seen(1, Presence::NeverConnected)), (started, PlayerStarted(1)),
        (over, game_exits(0)), (over, follows(0, 0)), (over + 1.0, follows(1, status)),
    ];
    let starved = [late(1.0, 3.0, 1)[..2].to_vec(), vec![(3.0, Starved(Who::Player(1), seconds(1.5)))], late(1.0, 3.0, 1)[2..].to_vec()].concat();
    let unseen = || late(1.0, 3.0, 1)[1..].to_vec();
    let refused = || evidence(|it| it.slots[1].found_no_game = true);
    let crashes = |presence| [vec![(1.0, Seen(1, presence)), (2.0, exits(1, 1))], all_leave(3.0)].concat();
    check(vec![
        ("started after the wait", waits(2.0), late(3.5, 3.5, 1), nothing(), HOST),
        ("started after the wait, and polite", waits(2.0), late(3.5, 3.5, 0), nothing(), HOST),
        ("started late in an undeclared wait", foreign(), late(2.5, 3.0, 1), nothing(), HOST),
        ("kept from the processor", waits(2.0), starved, nothing(), HOST),
        ("slow in a short wait", waits(2.0), late(1.0, 3.0, 1), nothing(), unknown(EpisodeInconclusive)),
        ("the same for a stranger", Terms { is_confined: true, ..waits(2.0) }, late(1.0, 3.0, 1), nothing(), player(PlayerError, 1)),
        ("slow in a long wait", waits(30.0), late(1.0, 31.0, 1), nothing(), player(PlayerError, 1)),
        ("the game does not wait as it says", waits(30.0), late(1.0, 3.0, 1), nothing(), game(GameContractViolation)),
        ("only its log says so", foreign(), unseen(), refused(), unknown(EpisodeInconclusive)),
        ("nothing says so", foreign(), unseen(), nothing(), player(PlayerError, 1)),
        ("it crashes before it connects", waits(2.0), crashes(Presence::NeverConnected), nothing(), player(PlayerError, 1)),
        ("it crashes on being refused", foreign(), crashes(Presence::Refused), nothing(), game(GameContractViolation)),
        ("it is refused after the wait", waits(0.5), crashes(Presence::Refused), nothing(), unknown(EpisodeInconclusive)),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_game_that_stays_up_is_stopped_once_it_is_done() {
    let leave = |at| vec![(at, exits(0, 0)), (at, exits(1, 0))];
    let hosted = || Terms { finish: Finish::Files { needs_replay: false }, ..foreign() };
    let must_exit = Terms { finish: Finish::Exit, ..foreign() };
    let results = |at, are_whole| vec![(at, ResultsWritten { are_whole })];
    let rows: Vec<(&str, Terms, Story, f64, Blame)> = vec![
        ("the players leave last", foreign(), [files(5.0), leave(6.0)].concat(), 7.0, None),
        ("the players leave first", foreign(), [leave(2.0), files(5.0)].concat(), 6.0, None),
        ("the replay is still growing", foreign(), [leave(2.0), files(5.0), vec![(5.5, REPLAY)]].concat(), 6.5, None),
        ("the players stay, and dislike the cut", foreign(), [files(5.0), vec![(15.5, follows(0, 1)), (15.5, follows(1, 1))]].concat(), 15.0, None),
        ("a player fails by itself", foreign(), [files(5.0), vec![(6.0, exits(0, 0)), (6.0, exits(1, 1))]].concat(), 7.0, player(PlayerError, 1)),
        ("a failure is declared", foreign(), [leave(2.0), vec![(5.0, FailureDeclared)]].concat(), 6.0, None),
        ("the results are half written", foreign(), [leave(2.0), vec![(5.0, REPLAY)], results(5.0, false), results(8.0, true)].concat(), 9.0, None),
        ("the replay is slow to fill", foreign(), [leave(2.0), results(5.0, true), vec![(5.0, ReplayWritten { is_whole: false }), (30.0, REPLAY)]].concat(), 31.0, None),
        ("the players go on speaking", foreign(), [files(5.0), vec![(14.0, PlayersSpoke), (25.0, follows(0, 0)), (25.0, follows(1, 0))]].concat(), 24.0, None),
        ("there is no replay", foreign(), [leave(2.0), results(5.0, true)].concat(), 61.0, None),
        ("the results are rewritten", foreign(), [files(5.0), results(5.5, true), leave(6.0)].concat(), 61.0, unknown(EpisodeTimeout)),
        ("it has to exit", must_exit, [leave(2.0), files(5.0)].concat(), 61.0, game(EpisodeTimeout)),
        ("it is game-hosted", hosted(), [leave(1.0), files(5.0)].concat(), 5.0, None),
        ("it is game-hosted, with a replay to come", hosted(), [leave(1.0), results(5.0, true)].concat(), 6.0, None),
    ];
    for (name, terms, story, stopped, expected) in rows {
        let ran = run(terms, story);
        assert_eq!(ran.actions, [(stopped, Action::StopGame)], "{name}");
        assert_eq!(ran.blame(&nothing()), expected, "{name}");
    }
}

#[test]
#[rustfmt::skip]
fn only_a_player_that_the_game_still_needs_gets_a_warning_and_a_stand_in() {
    let replaced = |at, status, stay| vec![
        (at, Action::WarnOfExit(1, Ending::Status(status))),
        (at, Action::StandIn { slot: 1, stay: seconds(stay) }),
    ];
    let ends = |at| vec![(at, game_exits(0)), (at, follows(0, 0))];
    let quits = |over| [vec![(2.0, exits(1, 0))], ends(over)].concat();
    let absent = || vec![(1.0, Seen(1, Presence::NeverConnected))];
    for (name, terms, story, expected) in [
        ("it is done with a foreign game", foreign(), quits(9.0), vec![]),
        ("it never came to a foreign game", foreign(), [absent(), quits(9.0)].concat(), replaced(4.0, 0, 2.0)),
        ("it quits the ask protocol", bundled(), quits(9.0), replaced(4.0, 0, 0.0)),
        ("it is just ahead of the game", bundled(), quits(3.0), vec![]),
        ("it leaves after the results", bundled(), [files(1.5), quits(9.0)].concat(), vec![]),
        ("it crashes", foreign(), [vec![(2.0, exits(1, 3))], ends(9.0)].concat(), replaced(2.0, 3, 2.0)),
        ("it is slow to connect", foreign(), [absent(), all_leave(20.0)].concat(), vec![(11.0, Action::WarnOfAbsence(1))]),
    ] {
        assert_eq!(run(terms, story).actions, expected, "{name}");
    }
}

#[test]
#[rustfmt::skip]
fn survivors_get_their_time_to_exit() {
    for (name, story, ended) in [
        ("after a crash", vec![(2.0, exits(1, 1)), (3.0, game_exits(0)), (8.0, follows(0, 0))], 8.0),
        ("after the game's crash", vec![(3.0, game_exits(1)), (3.0, follows(1, 0)), (8.0, follows(0, 0))], 8.0),
        ("after a game that could not go on", vec![(2.0, exits(1, 1)), (20.0, follows(0, 0))], 20.0),
        ("but no longer", vec![(2.0, exits(1, 1)), (3.0, game_exits(0))], 33.0),
        ("unless they never played", vec![(1.0, Seen(1, Presence::NeverConnected)), (62.0, follows(0, 0))], 62.0),
    ] {
        assert_eq!(run(foreign(), story).ended, ended, "{name}");
    }
}
