//! Every row of the ask protocol, on a clock that is a number.

use std::ops::RangeInclusive;
use std::time::Duration;

use proptest::prelude::*;
use sandlot_base::json;
use sandlot_base::json::Object;
use sandlot_base::testing::seeded;
use sandlot_core::referee::embedded::{EmbeddedGame as _, Seated};
use sandlot_core::referee::frames::{Answer, Frame};
use sandlot_core::referee::{Config, Referee, Reply, replay};
use sandlot_core::{
    Choices, Decision, Dice, Field, Game, Legal, Match, Miss, NoChance, RANDOM, Slot, find_policy,
    laws,
};
use serde_json::{Value, json};

use crate::at_bat::AtBat;
use crate::bot_arena::BotArena;
use crate::ninth::BottomOfTheNinth as Ninth;

struct Table<G: Game> {
    referee: Referee<G>,
    now: Duration,
}

fn config<G: Game>(slots: usize, mut fields: Value) -> Config<G> {
    fields["players"] = json!(vec![json!({"name": "p"}); slots]);
    Config::read(fields).unwrap()
}

impl<G: Game> Table<G> {
    fn empty(slots: usize, fields: Value) -> Self {
        Self {
            referee: Referee::new(&config(slots, fields), 1),
            now: Duration::ZERO,
        }
    }

    fn seated(slots: usize, fields: Value) -> Self {
        let mut table = Self::empty(slots, fields);
        (0..slots).for_each(|slot| table.referee.handle_connect(table.now, slot));
        table
    }

    fn next_frame(&mut self) -> Value {
        let now = self.now;
        json::value(
            &self
                .referee
                .poll_ask()
                .map(|asked| Frame::observation(asked, now)),
        )
    }

    fn say(&mut self, slot: Slot, message: &str) -> Reply {
        let answer = Answer::read(message.as_bytes());
        self.referee
            .handle_reply(self.now, slot, answer.ask_id, |game, slot, ask| {
                answer.check(game, slot, ask)
            })
    }

    fn act(&mut self, slot: Slot, action: Value) -> Reply {
        self.say(
            slot,
            &json!({"type": "action", "action": action}).to_string(),
        )
    }

    fn run_out_the_clock(&mut self) {
        self.now = self.referee.poll_deadline().unwrap();
        self.referee.handle_timeout(self.now);
    }

    fn last(&self) -> Value {
        json::value(&self.referee.decisions().last())
    }
}

/// Both setups are done, and slot 0 is to pitch.
fn at_the_first_pitch() -> Table<Ninth> {
    let mut table = Table::seated(2, json!({}));
    table.next_frame();
    table.act(0, json!({"shift": "pull"}));
    table.next_frame();
    table.act(1, json!({"approach": "patient"}));
    table
}

/// Slot 0 has let its first pitch time out, and is asked for the second.
fn owing_a_pitch() -> Table<Ninth> {
    let mut table = at_the_first_pitch();
    table.run_out_the_clock();
    table.act(1, json!({"swing": false}));
    assert_eq!(table.next_frame()["ask_id"], 3);
    table
}

fn slider(zone: u8) -> Value {
    json!({"pitch_type": "slider", "zone": zone})
}

#[test]
fn an_observation_holds_all_that_a_stateless_policy_needs() {
    insta::assert_snapshot!(json::pretty(&at_the_first_pitch().next_frame()));
}

#[test]
fn silence_is_a_timeout_and_the_next_frame_says_so() {
    let mut table = at_the_first_pitch();
    table.run_out_the_clock();
    let fallback = json!({"pitch_type": "fastball", "zone": 5});
    assert_eq!(
        (&table.last()["fallback"], &table.last()["action"]),
        (&json!("timeout"), &fallback)
    );
    table.act(1, json!({"swing": false}));
    let rejected = json!({"ask_id": 2, "reason": "timeout", "detail": "no reply within 3 s"});
    assert_eq!(table.next_frame()["rejected"], rejected);
}

#[test]
fn each_bad_reply_falls_back_at_once_under_its_own_name() {
    let deep = "[".repeat(10_000);
    for (message, reason) in [
        ("fastball", "invalid_json"),
        (&*deep, "invalid_json"),
        ("[]", "illegal_action"),
        (
            r#"{"type":"move","action":{"pitch_type":"slider","zone":1}}"#,
            "illegal_action",
        ),
        (r#"{"type":"action"}"#, "illegal_action"),
        (r#"{"type":"action","action":{"zone":1}}"#, "illegal_action"),
        (
            r#"{"type":"action","action":{"pitch_type":"slider","zone":10}}"#,
            "illegal_action",
        ),
        (
            r#"{"type":"action","action":{"pitch_type":"slider","zone":1.5}}"#,
            "illegal_action",
        ),
    ] {
        let mut table = at_the_first_pitch();
        table.say(0, message);
        assert_eq!(table.last()["fallback"], reason, "{message:.60}");
    }
}

#[test]
fn unknown_keys_and_whole_floats_are_fine() {
    let mut table = at_the_first_pitch();
    let action = r#"{"pitch_type":"slider","zone":5.0,"why":"x"}"#;
    table.say(
        0,
        &format!(r#"{{"type":"action","action":{action},"ask_id":2.0,"more":1}}"#),
    );
    assert_eq!(
        table.last(),
        json!({"slot": 0, "ask": "pitch", "action": slider(5)})
    );
}

#[test]
fn a_reply_out_of_turn_is_dropped() {
    let mut table = at_the_first_pitch();
    assert_eq!(table.act(1, json!({"swing": true})), Reply::Dropped);
    table.act(0, slider(1));
    assert_eq!(table.next_frame()["ask"], "swing");
}

#[test]
fn a_reply_at_the_deadline_is_late_even_before_the_timer_fires() {
    let mut table = at_the_first_pitch();
    table.now = table.referee.poll_deadline().unwrap();
    assert_eq!(table.act(0, slider(1)), Reply::Dropped);
    assert_eq!(table.last()["fallback"], "timeout");
}

#[test]
fn a_late_reply_pays_its_debt_and_the_next_one_counts() {
    let mut table = owing_a_pitch();
    assert_eq!(table.act(0, slider(1)), Reply::Dropped);
    table.act(0, slider(2));
    assert_eq!(table.last()["action"], slider(2));
}

#[test]
fn an_ask_id_names_the_ask_whatever_is_owed() {
    let reply = |id: u64, zone| json!({"type": "action", "action": slider(zone), "ask_id": id});
    let mut table = owing_a_pitch();
    assert_eq!(table.say(0, &reply(2, 1).to_string()), Reply::Dropped);
    assert_eq!(table.say(0, &reply(4, 1).to_string()), Reply::Dropped);
    table.act(0, slider(2));
    assert_eq!(
        table.last()["action"],
        slider(2),
        "the reply with the old id paid the debt"
    );

    let mut table = owing_a_pitch();
    table.say(0, &reply(3, 7).to_string());
    assert_eq!(table.last()["action"], slider(7));
}

#[test]
fn a_slot_that_skipped_an_ask_gets_back_in_step() {
    let mut table = Table::<Ninth>::seated(2, json!({}));
    table.run_out_the_clock();
    table.act(1, json!({"approach": "patient"}));
    table.act(0, slider(3));
    assert_eq!(table.last()["action"], slider(3));
}

#[test]
fn a_reconnect_clears_debts_and_gets_the_ask_again_with_the_time_left() {
    let mut table = owing_a_pitch();
    table.now += Duration::from_secs(2);
    table.referee.handle_connect(table.now, 0);
    let again = table.next_frame();
    assert_eq!(
        (&again["ask_id"], &again["timeout_seconds"]),
        (&json!(3), &json!(1.0))
    );
    assert_eq!(
        again["events"].as_array().unwrap().last().unwrap()["event"],
        "pitch"
    );
    table.act(0, slider(1));
    assert_eq!(table.last()["action"], slider(1));
}

#[test]
fn the_first_ask_waits_for_every_slot_but_not_for_ever() {
    let mut table = Table::<Ninth>::empty(2, json!({"player_connect_timeout_seconds": 5}));
    table.referee.handle_connect(table.now, 0);
    assert_eq!(table.next_frame(), Value::Null);
    table.run_out_the_clock();
    assert_eq!(
        (table.now.as_secs(), &table.next_frame()["slot"]),
        (5, &json!(0))
    );
    table.act(0, json!({"shift": "pull"}));
    assert_eq!(table.last()["fallback"], "disconnected");
}

#[test]
fn absent_slots_cost_no_time() {
    let mut table = Table::<Ninth>::seated(2, json!({}));
    table.referee.handle_disconnect(table.now, 0);
    table.referee.handle_disconnect(table.now, 1);
    let fallbacks = table.referee.results().unwrap().fallbacks;
    let missed = fallbacks[0].disconnected + fallbacks[1].disconnected;
    assert_eq!(missed, table.referee.decisions().len() as u64);
}

#[test]
fn startup_grace_is_for_the_first_ask_only() {
    let mut table = Table::<Ninth>::seated(2, json!({"startup_grace_seconds": 20}));
    let mut timeouts = Vec::new();
    for _ in 0..3 {
        timeouts.push(table.next_frame()["timeout_seconds"].clone());
        table.run_out_the_clock();
    }
    assert_eq!(timeouts, [23.0, 23.0, 3.0]);
}

#[test]
fn the_batter_learns_nothing_of_the_pitch_not_even_that_it_fell_back() {
    let swing_ask = |pitch: Value| {
        let mut table = at_the_first_pitch();
        table.act(0, pitch);
        (
            table.next_frame(),
            json::value(&(table.referee.public_view(), table.referee.events())),
        )
    };
    assert_eq!(swing_ask(slider(1)), swing_ask(slider(9)));
    assert_eq!(swing_ask(slider(1)), swing_ask(json!({})));
}

#[test]
fn a_config_is_checked_by_the_game_too() {
    let players = json!([{"name": "a"}, {"name": "b"}]);
    let read = |key: &str, value| Config::<Ninth>::read(json!({"players": players, key: value}));
    assert!(read("innings", json!(3.0)).is_ok());
    assert!(read("player_connect_timeout_seconds", json!(1e300)).is_ok());
    for (key, value) in [
        ("innings", 10),
        ("action_timeout_seconds", 0),
        ("seed", -1),
        ("inings", 3),
    ] {
        assert!(read(key, json!(value)).is_err(), "{key}");
    }
    assert!(
        read("tokens", json!(["a", "a"]))
            .unwrap()
            .check_tokens()
            .is_err()
    );
}

/// A game of the other shape: up to seven slots asked at once, retries, and no fallback action.
#[derive(Clone)]
struct Bids(Vec<u8>, u8);

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct NoSettings {}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Totals {
    scores: Vec<u8>,
}

#[derive(Clone, Debug, serde::Serialize)]
struct Bid {
    bid: u8,
}

const BID: Field = Field::new("bid", Choices::Numbers(0, 3));

impl Game for Bids {
    const NAME: &'static str = "bids";
    const RULES_VERSION: u32 = 1;
    const SLOTS: RangeInclusive<usize> = 1..=7;
    const ACTION_TIMEOUT_SECONDS: f64 = 90.0;
    const ATTEMPTS: u8 = 3;
    type Settings = NoSettings;
    type Ask = ();
    type Action = Bid;
    type View = Vec<u8>;
    type Event = Option<u8>;
    type Roll = NoChance;
    type Outcome = Totals;

    fn new(_: &NoSettings, slots: usize, _: u64, _: &mut Vec<Option<u8>>) -> Self {
        Self(vec![0; slots], 0)
    }
    fn ask(&self, _: Slot) -> Option<()> {
        (self.1 < 3).then_some(())
    }
    fn view(&self, _: Option<Slot>) -> Vec<u8> {
        self.0.clone()
    }
    fn legal(&self, _: Slot, (): ()) -> Legal {
        Legal::of([BID])
    }
    fn parse(&self, _: Slot, (): (), action: &Object) -> Result<Bid, String> {
        Ok(Bid {
            bid: BID.read(action)? as u8,
        })
    }
    fn fallback(&self, _: Slot, (): ()) -> Option<Bid> {
        None
    }
    fn play(&mut self, turn: &[Decision<Self>], events: &mut Vec<Option<u8>>) {
        for decision in turn {
            let bid = decision.action.as_ref().map(|action| action.bid);
            self.0[decision.slot] += bid.unwrap_or(0);
            events.push(bid);
        }
        self.1 += 1;
    }
    fn outcome(&self) -> Totals {
        Totals {
            scores: self.0.clone(),
        }
    }
    fn scoreboard(_: &Totals) -> String {
        String::new()
    }
}

#[test]
fn asks_that_are_open_together_stay_sealed_and_are_played_in_slot_order() {
    let mut table = Table::<Bids>::seated(3, json!({}));
    table.act(2, json!({"bid": 3}));
    assert_eq!(
        table.act(2, json!({"bid": 1})),
        Reply::Dropped,
        "the first commit stands"
    );
    table.act(0, json!({"bid": 1}));
    assert!(table.referee.events().is_empty() && table.referee.decisions().is_empty());
    table.run_out_the_clock();
    assert_eq!(table.referee.events(), [Some(1), None, Some(3)]);
}

#[test]
fn a_game_may_allow_further_attempts_on_the_same_clock() {
    let mut table = Table::<Bids>::seated(1, json!({}));
    table.next_frame();
    table.now = Duration::from_secs(30);
    table.act(0, json!({"bid": 9}));
    let again = table.next_frame();
    assert_eq!(
        json!([again["ask_id"], again["timeout_seconds"]]),
        json!([1, 60.0])
    );
    assert_eq!(again["rejected"]["reason"], "illegal_action");
    table.act(0, json!({"bid": 9}));
    table.act(0, json!({"bid": 9}));
    let missed = &table.referee.decisions()[0];
    assert_eq!(
        (missed.fallback, missed.retries),
        (Some(Miss::IllegalAction), 2)
    );
}

/// Checks the laws on many seeds, and that the episodes had both real answers and misses in them.
fn obeys_the_laws<G: Game>(slots: usize, fields: Value, moves: usize) {
    let config = config::<G>(slots, fields);
    let (mut answers, mut misses) = (0, 0);
    for seed in 0..32 {
        let coverage = laws::check(&config, seed, moves);
        let coverage = coverage.unwrap_or_else(|why| panic!("{}, seed {seed}: {why}", G::NAME));
        answers += coverage.answers;
        misses += coverage.misses;
    }
    assert!(
        answers >= 32 && misses > 0,
        "{}: {answers} {misses}",
        G::NAME
    );
}

#[test]
fn every_game_obeys_the_laws() {
    obeys_the_laws::<Ninth>(2, json!({}), 400);
    obeys_the_laws::<Bids>(7, json!({}), 40);
    obeys_the_laws::<BotArena>(3, json!({"ticks": 4, "ticks_per_ask": 1}), 20);
    obeys_the_laws::<AtBat>(2, json!({}), 40);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_laws_hold_for_any_length_of_game(
        (seed, moves) in (0..1_000_000u64, 0..400usize),
        (innings, batters, pitches) in (2..=9, 1..=50, 1..=30),
    ) {
        let fields = json!({
            "innings": innings,
            "max_pa_per_half": batters,
            "max_pitches_per_pa": pitches,
        });
        laws::check(&config::<Ninth>(2, fields), seed, moves).unwrap();
    }
}

#[test]
fn a_games_own_random_picks_what_a_player_that_knows_only_legal_does() {
    fn check<G: Game>() {
        let settings = config::<G>(2, json!({})).settings;
        for seed in 0..20 {
            let mut game = Match::<G>::start(&settings, 2, seed, &mut Vec::new());
            let mut own = find_policy::<G>(RANDOM).unwrap()(0, Dice::new(seed));
            let mut dice = Dice::new(seed);
            while game.asks().count() > 0 {
                let mut turn = Vec::new();
                for (slot, ask) in game.asks() {
                    let action = own.decide(ask, &game.view(Some(slot)), &[]).unwrap();
                    let picked = game.game().legal(slot, ask).random(&mut dice);
                    let picked = game.game().parse(slot, ask, &picked).unwrap();
                    assert_eq!(json::value(&action), json::value(&picked));
                    turn.push(Decision::answered(slot, ask, action));
                }
                game.step(&turn, &mut Vec::new()).unwrap();
            }
        }
    }
    check::<Ninth>();
    check::<AtBat>();
}

#[test]
fn an_altered_replay_does_not_verify() {
    let table = Seated::<Ninth>::new(config(2, json!({"innings": 2})), &["random", "random"]);
    let written = table
        .unwrap()
        .play(&[5], true)
        .remove(0)
        .unwrap()
        .files
        .unwrap()
        .replay;
    let verify = |alter: fn(&mut replay::Stored)| {
        let mut stored = serde_json::from_str(&written).unwrap();
        alter(&mut stored);
        replay::simulate::<Ninth>(&stored).err()
    };
    assert_eq!(verify(|_| {}), None);
    assert_eq!(
        verify(|r| drop(r.decisions.pop())).unwrap(),
        "it ends before the game does"
    );
    assert!(
        verify(|r| r.results["scores"][0] = json!(99))
            .unwrap()
            .contains("other results")
    );
    assert!(
        verify(|r| r.decisions[2].slot = 1)
            .unwrap()
            .starts_with("decisions[2]")
    );
    assert!(
        verify(|r| r.config["players"][0]["name"] = json!("x"))
            .unwrap()
            .contains("sha256")
    );
    assert!(verify(|r| r.rules_version = 2).unwrap().contains("rules 2"));
}

#[test]
fn a_new_game_gets_random_for_free() {
    let table = Seated::<Bids>::new(config(7, json!({})), &["random"; 7]).unwrap();
    let results = table.referee(1).results().unwrap();
    assert!(results.fallbacks.iter().all(|slot| slot.total() == 0));
    assert!(results.outcome.scores.iter().any(|&score| score > 0));
}

#[test]
fn a_misspelling_is_found_in_every_games_actions_and_other_keys_are_not_one() {
    use crate::{at_bat, bot_arena};
    fn meant<G: Game>(ask: G::Ask, action: Value, beside: &str) -> Option<String> {
        let game = G::new(&config::<G>(2, json!({})).settings, 2, 0, &mut Vec::new());
        let reply = json!({"type": "action", "action": action, beside: 1}).to_string();
        Answer::read(reply.as_bytes())
            .misspelling(&game, 1, ask)
            .map(|found| found.meant)
    }
    let swing = |action, beside| meant::<AtBat>(at_bat::Ask::Swing, action, beside);
    assert_eq!(
        swing(json!({"choice": "take", "Tuant": "ha"}), "ask_id"),
        Some("taunt".to_owned())
    );
    assert_eq!(
        swing(json!({"choice": "take"}), "askId"),
        Some("ask_id".to_owned())
    );
    assert_eq!(
        swing(
            json!({"choice": "take", "taunt": "", "taunts": 2, "why": ""}),
            "slot"
        ),
        None
    );
    assert_eq!(
        swing(json!({"choice": "bunt", "tuant": "ha"}), "ask_id"),
        None
    );
    let orders = json!({"strategies": [{"planet_id": "sol-mars", "prices": {"food": 9}}]});
    assert_eq!(
        meant::<BotArena>(bot_arena::Ask::Govern, orders, "ask_id"),
        Some("target_prices".to_owned())
    );
}
