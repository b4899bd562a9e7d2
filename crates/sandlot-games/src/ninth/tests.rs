use sandlot_base::json;
use sandlot_core::{Policy, find_policy};
use serde_json::{Value, json};

use super::*;

type Ninth = BottomOfTheNinth;

#[test]
fn every_vector_comes_out_exactly() {
    let vectors = include_str!("../../../../tests/data/bottom-of-the-ninth-vectors.jsonl");
    assert_eq!(vectors.lines().count(), 17);
    for line in vectors.lines() {
        let vector: Value = serde_json::from_str(line).unwrap();
        let seed = vector["config"]["seed"].as_u64().unwrap();
        let mut events = Vec::new();
        let mut game = Ninth::start(&json::typed(&vector["config"]).unwrap(), seed, &mut events);
        for decision in vector["decisions"].as_array().unwrap() {
            let (slot, ask) = game.next_ask().unwrap();
            assert_eq!(
                json!([slot, ask]),
                json!([decision["slot"], decision["ask"]]),
                "seed {seed}"
            );
            let action = Ninth::parse(ask, decision["action"].as_object().unwrap()).unwrap();
            game.apply(action, &mut events);
        }
        assert_eq!(json::value(&events), vector["events"], "seed {seed}");
        assert_eq!(
            json::value(&game.outcome()),
            vector["results"],
            "seed {seed}"
        );
    }
}

#[test]
fn an_illegal_action_is_explained() {
    let refuse = |ask, action: Value| Ninth::parse(ask, action.as_object().unwrap()).unwrap_err();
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

#[test]
fn the_typed_random_picks_what_the_generic_one_does() {
    let (mut typed, mut generic) = (Dice::new(3), Dice::new(3));
    let state = Ninth::start(&Settings::default(), 0, &mut Vec::new()).state();
    for ask in [
        Ask::PaSetupFielding,
        Ask::PaSetupBatting,
        Ask::Pitch,
        Ask::Swing,
    ]
    .repeat(50)
    {
        let picked = Legal::pick(
            json::value(&Ninth::legal(ask)).as_object().unwrap(),
            &mut generic,
        );
        assert_eq!(
            json::value(&Ninth::random(ask, &state, &mut typed)),
            Value::Object(picked)
        );
    }
}

struct OnlyFallsBack;

impl Policy<Ninth> for OnlyFallsBack {
    fn decide(&mut self, ask: Ask, _: &State, _: &[Event]) -> Option<Action> {
        Ninth::fallback(ask)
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
        let mut game = Ninth::start(&Settings::default(), seed, &mut events);
        while let Some((slot, ask)) = game.next_ask() {
            let (policy, seen) = &mut policies[slot];
            let action = policy.decide(ask, &game.state(), &events[*seen..]).unwrap();
            *seen = events.len();
            game.apply(action, &mut events);
        }
        wins += u32::from(game.outcome().unwrap().winner == ours);
    }
    f64::from(wins) / 1000.0
}

#[test]
fn the_heuristic_clearly_beats_both_yardsticks() {
    let against_random = heuristic_wins_against(find_policy::<Ninth>("random").unwrap());
    let against_fallbacks = heuristic_wins_against(|_, _| Box::new(OnlyFallsBack));
    assert!(
        against_random > 0.9 && against_fallbacks > 0.9,
        "{against_random} {against_fallbacks}"
    );
}
