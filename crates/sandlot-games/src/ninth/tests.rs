use sandlot_base::json;
use sandlot_core::{Dice, Match, Miss, Policy, find_policy};
use serde_json::{Value, json};

use super::*;

type Ninth = BottomOfTheNinth;

fn new_game() -> Ninth {
    Ninth::start(&Settings::default(), &mut Vec::new())
}

#[test]
fn every_vector_comes_out_exactly() {
    let vectors = include_str!("../../../../tests/data/bottom-of-the-ninth-vectors.jsonl");
    assert_eq!(vectors.lines().count(), 17);
    for line in vectors.lines() {
        let vector: Value = serde_json::from_str(line).unwrap();
        let seed = vector["config"]["seed"].as_u64().unwrap();
        let mut events = Vec::new();
        let settings = json::typed(&vector["config"]).unwrap();
        let mut game = Match::<Ninth>::start(&settings, 2, seed, &mut events);
        for decision in vector["decisions"].as_array().unwrap() {
            let (slot, ask) = game.asks().next().unwrap();
            assert_eq!(
                json!([slot, ask]),
                json!([decision["slot"], decision["ask"]]),
                "seed {seed}"
            );
            let action = decision["action"].as_object().unwrap();
            let action = game.game().parse(slot, ask, action).unwrap();
            game.step(&[Decision::answered(slot, ask, action)], &mut events)
                .unwrap();
        }
        assert_eq!(game.asks().count(), 0, "seed {seed}");
        assert_eq!(json::value(&events), vector["events"], "seed {seed}");
        assert_eq!(
            json::value(&game.game().outcome()),
            vector["results"],
            "seed {seed}"
        );
    }
}

#[test]
fn an_illegal_action_is_explained() {
    let refuse = |ask, action: Value| {
        new_game()
            .parse(HOME, ask, action.as_object().unwrap())
            .unwrap_err()
    };
    assert_eq!(
        refuse(Ask::Pitch, json!({"pitch_type": "slider", "zone": "5"})),
        r#"zone must be a number from 1 to 9, got "5""#
    );
    assert_eq!(
        refuse(Ask::Swing, json!({"swng": true})),
        "swing is missing (is `swng` a misspelling?); it must be true or false"
    );
    assert_eq!(
        refuse(
            Ask::PaSetupBatting,
            json!({"approach": "patient", "steal": 1})
        ),
        "steal must be true or false, got 1"
    );
}

/// Adds up the probability of each way in which chance can finish what it has to decide.
fn add_up_endings(game: &Ninth, last: Option<Event>, reach: f64, endings: &mut Vec<(Event, f64)>) {
    let mut odds = Odds::default();
    game.odds(&mut odds);
    if odds.probabilities().count() == 0 {
        endings.extend(last.map(|event| (event, reach)));
    }
    for (roll, probability) in odds.probabilities() {
        let (mut next, mut events) = (game.clone(), Vec::new());
        next.roll(roll, &mut events);
        add_up_endings(&next, events.pop().or(last), reach * probability, endings);
    }
}

#[test]
fn the_listed_odds_of_a_swing_are_those_of_the_rules() {
    let mut game = new_game();
    for ask in [Ask::PaSetupFielding, Ask::PaSetupBatting, Ask::Pitch] {
        game.apply(game.fallback(HOME, ask).unwrap(), &mut Vec::new());
    }
    game.apply(Action::Swing { swing: true }, &mut Vec::new());
    let mut endings = Vec::new();
    add_up_endings(&game, None, 1.0, &mut endings);
    let total: f64 = endings.iter().map(|(_, probability)| probability).sum();
    assert!((total - 1.0).abs() < 1e-12 && endings.len() == 8);
    let home_run = Event::PaEnd {
        outcome: Play::Homerun,
        runs: 1,
    };
    let (_, probability) = endings
        .iter()
        .find(|(event, _)| *event == home_run)
        .unwrap();
    // The bat meets a fastball in the centre, the ball stays fair, and it leaves the park.
    assert!((probability - 0.9 * 0.53 * 0.05).abs() < 1e-12);
}

struct NeverAnswers;

impl Policy<Ninth> for NeverAnswers {
    fn decide(&mut self, _: Ask, _: &State, _: &[Event]) -> Option<Action> {
        None
    }
}

/// The share of nine-inning games that `heuristic` wins, over 500 seeds played from both slots.
fn heuristic_wins_against(opponent: NewPolicy<Ninth>) -> f64 {
    let heuristic = find_policy::<Ninth>("heuristic").unwrap();
    let mut wins = 0;
    for (seed, ours) in (0..500).flat_map(|seed| [(seed, HOME), (seed, AWAY)]) {
        let mut policies = [HOME, AWAY].map(|slot| {
            let new = if slot == ours { heuristic } else { opponent };
            (new(slot, Dice::new(seed + 1000 * (slot as u64 + 1))), 0)
        });
        let mut events = Vec::new();
        let mut game = Match::<Ninth>::start(&Settings::default(), 2, seed, &mut events);
        while let Some((slot, ask)) = game.game().next_ask() {
            let (policy, seen) = &mut policies[slot];
            let decision = match policy.decide(ask, &game.view(Some(slot)), &events[*seen..]) {
                Some(action) => Decision::answered(slot, ask, action),
                None => game.missed(slot, ask, Miss::Timeout),
            };
            *seen = events.len();
            game.step(&[decision], &mut events).unwrap();
        }
        wins += u32::from(game.game().outcome().winner == ours);
    }
    f64::from(wins) / 1000.0
}

#[test]
fn the_heuristic_clearly_beats_both_yardsticks() {
    let against_random = heuristic_wins_against(find_policy::<Ninth>("random").unwrap());
    let against_fallbacks = heuristic_wins_against(|_, _| Box::new(NeverAnswers));
    assert!(
        against_random > 0.9 && against_fallbacks > 0.9,
        "{against_random} {against_fallbacks}"
    );
}
