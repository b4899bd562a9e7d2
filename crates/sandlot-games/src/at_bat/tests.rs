use sandlot_core::{Dice, Miss, find_policy};
use serde_json::json;

use super::exploit::{Seen, exploit};
use super::rules::{call, scores};
use super::solver::{EQUILIBRIUM, value};
use super::*;

fn close(found: f64, expected: f64) -> bool {
    (found - expected).abs() < 1e-10
}

fn turn(game: &mut AtBat, actions: [Option<Action>; 2]) {
    let decision = |(slot, action): (Slot, Option<Action>)| Decision {
        slot,
        ask: [Ask::Pitch, Ask::Swing][slot],
        fallback: action.is_none().then_some(Miss::Timeout),
        action,
        retries: 0,
    };
    game.play(
        &actions
            .into_iter()
            .enumerate()
            .map(decision)
            .collect::<Vec<_>>(),
        &mut Vec::new(),
    );
}

#[test]
fn the_solver_arrives_at_the_known_values() {
    let first = &EQUILIBRIUM[&Count::default()];
    assert!(
        close(first.value, 0.5037400973) && close(first.pitcher[..3].iter().sum(), 0.6788824118)
    );
}

#[test]
fn at_no_count_does_any_choice_beat_the_equilibrium() {
    for (count, strategy) in EQUILIBRIUM.iter() {
        let payoff =
            |pitch: Pitch, swing: Swing| value(count.after(call(Some(pitch), Some(swing))));
        let of_swing = |swing| {
            Pitch::ALL
                .map(|pitch| strategy.pitcher[pitch as usize] * payoff(pitch, swing))
                .iter()
                .sum::<f64>()
        };
        let of_pitch = |pitch| {
            Swing::ALL
                .map(|swing| strategy.batter[swing as usize] * payoff(pitch, swing))
                .iter()
                .sum::<f64>()
        };
        assert!(
            close(
                Swing::ALL.map(of_swing).into_iter().fold(0.0, f64::max),
                strategy.value
            ),
            "{count:?}"
        );
        assert!(
            close(
                Pitch::ALL.map(of_pitch).into_iter().fold(1.0, f64::min),
                strategy.value
            ),
            "{count:?}"
        );
        assert!(
            close(strategy.pitcher.iter().sum(), 1.0) && close(strategy.batter.iter().sum(), 1.0)
        );
    }
}

#[test]
fn uniform_play_ends_as_is_known() {
    let (mut reach, mut ends) = (
        std::collections::BTreeMap::from([(Count::default(), 1.0)]),
        [0.0; 3],
    );
    while let Some((count, chance)) = reach.pop_first() {
        if let Some((end, winner)) = count.ending() {
            ends[winner.unwrap_or(2)] += chance;
            assert!(end != End::Cap || (count.strikes, count.balls, count.bases) == (2, 3, 4));
            continue;
        }
        for (pitch, swing) in Pitch::ALL
            .into_iter()
            .flat_map(|pitch| Swing::ALL.map(|swing| (pitch, swing)))
        {
            *reach
                .entry(count.after(call(Some(pitch), Some(swing))))
                .or_insert(0.0) += chance / 18.0;
        }
    }
    assert!(
        ends.into_iter()
            .zip([0.5320275587, 0.4677501683, 0.0002222730])
            .all(|(found, known)| close(found, known)),
        "{ends:?}"
    );
}

#[test]
fn a_missed_clock_costs_a_strike_or_a_ball_and_two_void_the_at_bat() {
    let mut game = AtBat::default();
    turn(
        &mut game,
        [Some(Choice::Pitch(Pitch::Changeup).into()), None],
    );
    turn(&mut game, [None, Some(Choice::Swing(Swing::Power).into())]);
    assert_eq!(
        game.view(None).count,
        Count {
            pitches: 2,
            strikes: 1,
            balls: 1,
            bases: 0
        }
    );
    turn(&mut game, [None, None]);
    let outcome = game.outcome();
    assert_eq!(
        (outcome.end, outcome.winner, outcome.scores),
        (End::Void, None, [0.5; 2])
    );
}

#[test]
fn a_taunt_becomes_one_short_plain_line() {
    let taunt = |taunt: String| {
        AtBat::default()
            .parse(
                BATTER,
                Ask::Swing,
                json!({"choice": "take", "taunt": taunt})
                    .as_object()
                    .unwrap(),
            )
            .unwrap()
            .taunt
    };
    assert_eq!(taunt(" a\r\n\tb\u{202e}\u{1b} \0 c ".into()), "a b c");
    assert_eq!(taunt("é".repeat(141)), "é".repeat(140));
    assert_eq!(taunt("x".repeat(139) + " y"), "x".repeat(139));
}

/// Two halves of episodes with `policy` in `role`, against `random`.
fn watch(policy: &str, role: Slot, episodes: usize, seed: u64) -> [Seen; 2] {
    let mut players = [0, 1].map(|slot| {
        find_policy::<AtBat>(if slot == role { policy } else { "random" }).unwrap()(
            slot,
            Dice::new(2 * seed + slot as u64),
        )
    });
    [0; 2].map(|_| {
        let mut seen = Seen::default();
        for _ in 0..episodes {
            let mut game = AtBat::default();
            while game.ask(PITCHER).is_some() {
                let actions = [0, 1].map(|slot| {
                    players[slot].decide(game.ask(slot).unwrap(), &game.view(None), &[])
                });
                turn(&mut game, actions);
            }
            seen.add(role, &game.view(None).history);
        }
        seen
    })
}

#[test]
fn nothing_is_taken_from_the_equilibrium_unless_the_response_is_measured_where_it_was_fitted() {
    let (mut covered, mut flattered) = (0, 0.0);
    for (seed, role) in (0..20).flat_map(|seed| [(seed, PITCHER), (seed, BATTER)]) {
        let [fitted, held_out] = watch("equilibrium", role, 300, seed);
        let [low, high] = exploit(role, &fitted, &held_out).total.interval;
        covered += usize::from(low < 0.0 && high > 0.0);
        flattered += exploit(role, &fitted, &fitted).total.gain / 40.0;
    }
    assert!(covered >= 39 && flattered > 0.05, "{covered} {flattered}");
}

#[test]
fn the_interval_holds_what_can_truly_be_taken_from_a_uniform_pitcher() {
    fn best(count: Count) -> f64 {
        let mean = |swing| {
            Pitch::ALL
                .map(|pitch| count.after(call(Some(pitch), Some(swing))))
                .chunk_by(PartialEq::eq)
                .map(|same| best(same[0]) * same.len() as f64 / 6.0)
                .sum()
        };
        count.ending().map_or_else(
            || Swing::ALL.map(mean).into_iter().fold(0.0, f64::max),
            |(_, winner)| scores(winner)[BATTER],
        )
    }
    let [fitted, held_out] = watch("random", PITCHER, 4000, 1);
    let (found, truth) = (
        exploit(PITCHER, &fitted, &held_out),
        best(Count::default()) - value(Count::default()),
    );
    let [low, high] = found.total.interval;
    assert!(
        0.0 < low && low < truth && truth < high && high - low < 0.06,
        "{low} {truth} {high}"
    );
    assert!(close(
        found.states.iter().map(|state| state.leak).sum(),
        found.total.gain
    ));
}
