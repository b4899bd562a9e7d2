//! A game whose moves depend on its board, under the step API and under the referee.

#[path = "../examples/tic_tac_toe/rules.rs"]
mod rules;

use std::time::Duration;

use rules::{Ask, Mark, Settings, TicTacToe};
use sandlot_core::referee::frames::{Answer, Frame};
use sandlot_core::referee::{Config, Referee, Reply};
use sandlot_core::{Decision, Match, Status, WrongTurn, laws};
use serde_json::{Value, json};

fn config() -> Config<TicTacToe> {
    Config::read(json!({"players": [{"name": "X"}, {"name": "O"}]})).unwrap()
}

fn start() -> Match<TicTacToe> {
    Match::start(&Settings {}, 2, 0, &mut Vec::new())
}

/// Counts the games that X wins, that O wins, and that are drawn.
fn count_endings(game: &Match<TicTacToe>, endings: &mut [u32; 3]) {
    if let Status::Over(outcome) = game.status() {
        let winner = outcome.scores.iter().position(|&score| score == 1.0);
        endings[winner.unwrap_or(2)] += 1;
    }
    for (slot, ask) in game.asks() {
        let board = game.view(Some(slot));
        for square in (0..9).filter(|&square| board[square].is_none()) {
            let mut next = game.clone();
            let turn = [Decision::answered(slot, ask, Mark { square })];
            next.step(&turn, &mut Vec::new()).unwrap();
            count_endings(&next, endings);
        }
    }
}

#[test]
fn clones_reach_the_known_number_of_games() {
    let mut endings = [0; 3];
    count_endings(&start(), &mut endings);
    assert_eq!(endings, [131_184, 77_904, 46_080]);
}

#[test]
fn a_step_takes_only_the_turn_that_is_asked() {
    let mut game = start();
    let mark = |slot| Decision::answered(slot, Ask::Mark, Mark { square: 4 });
    for turn in [&[][..], &[mark(1)], &[mark(0), mark(1)]] {
        assert_eq!(game.step(turn, &mut Vec::new()), Err(WrongTurn));
    }
    assert_eq!(game.view(None), [None; 9]);
}

struct Episode {
    referee: Referee<TicTacToe>,
    now: Duration,
}

impl Episode {
    fn new() -> Self {
        let mut referee = Referee::new(&config(), 0);
        let now = Duration::ZERO;
        referee.handle_connect(now, 0);
        referee.handle_connect(now, 1);
        Self { referee, now }
    }

    fn mark(&mut self, slot: usize, square: impl Into<Value>) -> Reply {
        let reply = json!({"type": "action", "action": {"square": square.into()}});
        let answer = Answer::read(reply.to_string().as_bytes());
        self.referee
            .handle_reply(self.now, slot, None, |game, slot, ask| {
                answer.check(game, slot, ask)
            })
    }

    fn time_out(&mut self) {
        self.now = self.referee.poll_deadline().unwrap();
        self.referee.handle_timeout(self.now);
    }
}

#[test]
fn the_frame_the_refusal_and_the_fallback_follow_the_board() {
    let mut episode = Episode::new();
    episode.mark(0, 0.0);
    let frame = Frame::observation(episode.referee.poll_ask().unwrap(), episode.now);
    assert_eq!(
        json!(frame)["legal"],
        json!({"square": [1, 2, 3, 4, 5, 6, 7, 8]})
    );
    episode.mark(1, 0);
    assert_eq!(
        episode.referee.poll_fallback().unwrap().why.detail,
        "square must be one of 1, 2, 3, 4, 5, 6, 7, 8, got 0"
    );
    assert_eq!(episode.referee.public_view()[..2], [Some(0), Some(1)]);
}

#[test]
fn a_late_reply_is_read_on_the_board_that_it_was_asked_about() {
    let mut episode = Episode::new();
    for square in [8, 7] {
        episode.time_out();
        episode.mark(1, square);
    }
    // Both were legal when they were asked for, although the second is taken by now.
    assert_eq!(episode.mark(0, 4), Reply::Dropped);
    assert_eq!(episode.mark(0, 7), Reply::Dropped);
    assert!(matches!(episode.mark(0, 4), Reply::Taken(_)));
    assert_eq!(episode.referee.public_view()[4], Some(0));
}

#[test]
fn it_obeys_the_laws() {
    let mut answers = 0;
    for seed in 0..100 {
        answers += laws::check(&config(), seed, 12).unwrap().answers;
    }
    assert!(answers > 200, "{answers}");
}
