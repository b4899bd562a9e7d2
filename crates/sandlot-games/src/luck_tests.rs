//! Seeded simulations of comparisons with the luck taken out. `--nocapture` shows their figures.

use std::sync::LazyLock;

use sandlot_core::referee::{Config, policy_seed};
use sandlot_core::{Decision, Dice, Game, Match, Miss, find_policy, luck};
use sandlot_stats::{Model, Pairs, Sample, Sprt, Verdict};
use serde_json::{Value, json};

use crate::at_bat::AtBat;
use crate::ninth::{BottomOfTheNinth, HOME, State};

/// One of a game's own policies, which misses the asks for which `is_late` says so.
struct Player<G: Game> {
    policy: &'static str,
    is_late: fn(&G::View, usize) -> bool,
}

fn punctual<G: Game>(policy: &'static str) -> Player<G> {
    let is_late = |_: &_, _| false;
    Player { policy, is_late }
}

/// Its time-outs follow its luck, which is what could bias a careless adjustment.
const GIVES_UP: Player<BottomOfTheNinth> = Player {
    policy: "heuristic",
    is_late: |state: &State, slot| state.scores[slot] < state.scores[1 - slot],
};

/// It plays as `heuristic` does, on the same dice, in all but a few games.
const SELDOM_LATE: Player<BottomOfTheNinth> = Player {
    policy: "heuristic",
    is_late: |state: &State, _| state.bases == [true; 3],
};

fn config<G: Game>(mut settings: Value) -> Config<G> {
    settings["players"] = json!([{"name": "One"}, {"name": "Other"}]);
    Config::read(settings).unwrap()
}

/// The state at the end, and slot 0's luck.
fn play<G: Game>(config: &Config<G>, players: [&Player<G>; 2], seed: u64) -> (G, f64) {
    let new = |slot: usize| {
        let new = find_policy::<G>(players[slot].policy).unwrap();
        new(slot, Dice::new(policy_seed(seed, slot)))
    };
    let (mut policies, mut seen) = ([new(0), new(1)], [0; 2]);
    let (mut events, mut decisions) = (Vec::new(), Vec::new());
    let mut game = Match::<G>::start(&config.settings, 2, seed, &mut events);
    while game.asks().next().is_some() {
        let first = decisions.len();
        for (slot, ask) in game.asks() {
            let view = game.view(Some(slot));
            let action = policies[slot].decide(ask, &view, &events[seen[slot]..]);
            seen[slot] = events.len();
            decisions.push(match (players[slot].is_late)(&view, slot) {
                true => game.missed(slot, ask, Miss::Timeout),
                false => Decision::answered(slot, ask, action.unwrap()),
            });
        }
        game.step(&decisions[first..], &mut events).unwrap();
    }
    let names = players.map(|player| Some(player.policy.to_owned()));
    let luck = luck::of_episode(config, seed, (&decisions, game.game()), &names);
    (game.game().clone(), luck.unwrap())
}

/// A's half points in a pair, and its luck.
type Pair = (usize, f64);

/// The episodes of each pair share their seed, and so the dice of the game and of each slot.
fn pairs_of(a: &Player<BottomOfTheNinth>, b: &Player<BottomOfTheNinth>) -> Vec<Pair> {
    let config = config(json!({"innings": 2}));
    let pair = |seed| {
        let [(first, luck), (second, of_b)] = [[a, b], [b, a]].map(|it| play(&config, it, seed));
        let wins = [
            first.outcome().winner == HOME,
            second.outcome().winner != HOME,
        ];
        (
            2 * wins.iter().filter(|&&won| won).count(),
            (luck - of_b) / 2.0,
        )
    };
    (0..6000).map(pair).collect()
}

static CONTESTS: LazyLock<[Vec<Pair>; 3]> = LazyLock::new(|| {
    [
        pairs_of(&punctual("heuristic"), &punctual("random")),
        pairs_of(&GIVES_UP, &punctual("equilibrium")),
        pairs_of(&SELDOM_LATE, &punctual("heuristic")),
    ]
});

fn tally(pairs: impl IntoIterator<Item = Pair>) -> Pairs {
    let mut tally = Pairs::default();
    for (half_points, luck) in pairs {
        tally.add(half_points, Some(luck));
    }
    tally
}

fn assert_no_bias(lucks: impl Iterator<Item = f64>) {
    let mut sample = Sample::default();
    lucks.for_each(|luck| sample.add(luck));
    let summary = sample.summary();
    assert!(summary.t.unwrap().abs() < 3.0, "{summary:?}");
}

#[test]
fn luck_is_zero_on_average_and_is_most_of_the_variance() {
    for pairs in &*CONTESTS {
        assert_no_bias(pairs.iter().map(|pair| pair.1));
        let adjusted = tally(pairs.iter().copied()).adjusted().unwrap();
        assert!(adjusted.variance_ratio.unwrap() > 2.0, "{adjusted:?}");
    }
}

#[test]
fn the_draws_of_at_bats_own_policies_are_luck_too() {
    let config = config::<AtBat>(json!({}));
    let late_when_behind = Player::<AtBat> {
        policy: "heuristic",
        is_late: |state, _| state.count.strikes == 2 && state.count.balls == 0,
    };
    let [heuristic, random, equilibrium] = ["heuristic", "random", "equilibrium"].map(punctual);
    for players in [[&heuristic, &random], [&equilibrium, &late_when_behind]] {
        assert_no_bias((0..4000).map(|seed| play(&config, players, seed).1));
    }
    // With both mixes known and neither at fault, nothing but the game's value is left.
    for seed in 0..50 {
        let (end, luck) = play(&config, [&equilibrium; 2], seed);
        assert!((end.outcome().scores[1] + luck - 0.5037400973).abs() < 1e-9);
    }
}

#[test]
fn an_interval_holds_the_true_score_95_times_in_100() {
    const RUNS: usize = 2000;
    let mut dice = Dice::new(1);
    // Of policies that seldom differ, a short run sees too few pairs that say anything.
    for (pairs, length) in CONTESTS.iter().zip([30, 30, 1000]) {
        let truth = tally(pairs.iter().copied()).adjusted.mean;
        let mut covers = || {
            let run = tally((0..length).map(|_| *dice.choose(pairs).unwrap()));
            let [low, high] = run.adjusted().unwrap().interval.unwrap();
            (low..=high).contains(&truth)
        };
        let coverage = (0..RUNS).filter(|_| covers()).count() as f64 / RUNS as f64;
        println!("coverage: {coverage}");
        assert!((0.93..0.97).contains(&coverage), "{coverage}");
    }
}

/// The share of tests that end in `wrong`, and their mean length.
fn errors(sprt: Sprt, wrong: Verdict, mut draw: impl FnMut() -> Pair) -> (f64, f64) {
    const RUNS: u32 = 1000;
    let (mut errors, mut played) = (0, 0);
    for _ in 0..RUNS {
        let (mut pairs, mut verdict) = (Pairs::default(), Verdict::Undecided);
        while verdict == Verdict::Undecided {
            let (half_points, luck) = draw();
            pairs.add(half_points, Some(luck));
            verdict = sprt.verdict(sprt.llr_of_pairs(&pairs));
            played += 1;
        }
        errors += u32::from(verdict == wrong);
    }
    [errors, played]
        .map(|sum| f64::from(sum) / f64::from(RUNS))
        .into()
}

#[test]
fn the_sequential_test_errs_no_more_often_than_it_says() {
    // That is 5%, with room for two standard errors of the simulation.
    const MOST: f64 = 0.064;
    let mut dice = Dice::new(2);
    for pairs in &*CONTESTS {
        let mean = tally(pairs.iter().copied()).adjusted.mean;
        for gap in [15.0, 50.0] {
            // Equal policies: each pair is as likely to be seen from either side.
            let sprt = Sprt::new(Model::Normalized, [0.0, gap], 0.05, 0.05).unwrap();
            let (alpha, length) = errors(sprt, Verdict::H1, || {
                let (half_points, luck) = *dice.choose(pairs).unwrap();
                dice.pick([(half_points, luck), (4 - half_points, -luck)])
            });
            println!("0 against {gap}: {alpha} wrong, after {length} pairs");
            assert!(alpha <= MOST);
        }
        let elo = 400.0 * (mean / (1.0 - mean)).log10();
        for (hypotheses, wrong) in [
            ([elo, elo + 10.0], Verdict::H1),
            ([elo - 10.0, elo], Verdict::H0),
        ] {
            let sprt = Sprt::new(Model::Logistic, hypotheses, 0.05, 0.05).unwrap();
            let (share, length) = errors(sprt, wrong, || *dice.choose(pairs).unwrap());
            println!("{hypotheses:.1?}: {share} wrong, after {length} pairs");
            assert!(share <= MOST);
        }
    }
}
