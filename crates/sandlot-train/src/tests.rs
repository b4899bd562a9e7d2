use std::sync::Arc;

use sandlot_core::referee::functions::{Call, Called, Functions};
use sandlot_core::referee::report::Line;
use sandlot_core::{Dice, Slot};
use serde_json::{Value, json};

use crate::*;

const NINTH: &str = "bottom-of-the-ninth";

type Observed = (Vec<f32>, Vec<i8>);

fn config(game: &str) -> Value {
    let mut config = json!({"players": [{"name": "A"}, {"name": "B"}]});
    match game {
        NINTH => config["innings"] = 3.into(),
        "bot-arena" => config["ticks"] = 100.into(),
        _ => {}
    }
    config
}

fn table(game: &str, learner: Option<Slot>, reward: Reward) -> Box<dyn Table> {
    let setup = Setup {
        config: config(game),
        against: learner.map(|slot| (slot, Opponent::Policy("heuristic".into()))),
        reward,
        narrates: true,
    };
    bundled(game).unwrap().table(&setup).unwrap()
}

/// The arrays start out wrong, so that a number which is never written shows.
fn filled(layout: &Layout, fill: impl FnOnce(Arrays)) -> Observed {
    let mut observation = vec![f32::NAN; layout.features.len()];
    let mut mask = vec![7; layout.mask_width()];
    fill(Arrays {
        observation: &mut observation,
        mask: &mut mask,
    });
    (observation, mask)
}

fn observed(table: &dyn Table, slot: Slot) -> Observed {
    filled(table.layout(), |arrays| table.observe(slot, arrays))
}

/// For each head, its legal choices.
fn legal(layout: &Layout, mask: &[i8]) -> Vec<Vec<usize>> {
    let mut mask = mask.iter();
    let of_a_head = |head: &Head| {
        let flags = (0..head.choices.len()).zip(&mut mask);
        flags
            .filter(|&(_, &flag)| flag == 1)
            .map(|it| it.0)
            .collect()
    };
    layout.heads.iter().map(of_a_head).collect()
}

fn pick(layout: &Layout, mask: &[i8], dice: &mut Dice) -> Vec<usize> {
    let one = |choices: Vec<usize>| choices[dice.below(choices.len())];
    legal(layout, mask).into_iter().map(one).collect()
}

/// Plays a slot with random legal choices, and gives all that it observed.
fn play_out(table: &mut dyn Table, slot: Slot, seed: u64) -> (Vec<Observed>, f32) {
    let (mut dice, mut seen, mut earned) = (Dice::new(seed), Vec::new(), 0.0);
    table.reset(Some(seed)).unwrap();
    while !table.is_over() {
        let (observation, mask) = observed(table, slot);
        let choices = pick(table.layout(), &mask, &mut dice);
        assert!(table.decide(slot, &choices).unwrap());
        earned += table.take_reward(slot);
        seen.push((observation, mask));
    }
    (seen, earned)
}

/// A player that has only its frames.
struct Live {
    layout: Arc<Layout>,
    encoder: Box<dyn Encoder>,
    dice: Dice,
    seen: Vec<Observed>,
}

impl Functions for Live {
    fn reply(&mut self, _: Slot, frame: &str) -> Option<String> {
        let arrays = filled(&self.layout, |arrays| {
            self.encoder.observe(frame, arrays).unwrap()
        });
        let choices = pick(&self.layout, &arrays.1, &mut self.dice);
        self.seen.push(arrays);
        let action = self.encoder.action(&choices).unwrap();
        Some(format!(r#"{{"type":"action","action":{action}}}"#))
    }

    fn hear(&mut self, line: Line) {
        panic!("the referee objects: {line:?}");
    }
}

fn refereed(game: &dyn Trainable, players: Vec<Called>, seed: u64) -> (Vec<f64>, Vec<Observed>) {
    let call = Call {
        game: game.name().into(),
        config: config(game.name()),
        players,
        seed,
        with_files: false,
        with_luck: false,
    };
    let mut live = Live {
        layout: game.layout(),
        encoder: game.encoder(),
        dice: Dice::new(seed),
        seen: Vec::new(),
    };
    let results = game
        .play(&call, &mut live)
        .unwrap()
        .unwrap()
        .outcome
        .to_string();
    let results: Value = serde_json::from_str(&results).unwrap();
    let scores = serde_json::from_value(results["scores"].clone()).unwrap();
    (scores, live.seen)
}

#[test]
fn a_table_and_a_refereed_episode_give_the_same_arrays_and_scores() {
    for game in BUNDLED {
        for (seed, slot) in [(1, 0), (2, 1), (3, 0), (4, 1)] {
            let mut table = table(game.name(), Some(slot), Reward::Outcome);
            let (seen, _) = play_out(&mut *table, slot, seed);
            let mut players = vec![Called::Policy("heuristic".into()); 2];
            players[slot] = Called::Function("live".into());
            assert!(refereed(game, players, seed) == (table.scores().unwrap(), seen.clone()));
            let mut numbers = seen.iter().flat_map(|(observation, _)| observation);
            assert!(numbers.all(|number| (-1.0..=1.0).contains(number)));
        }
    }
}

/// Slot 0 commits first in all three games: to a pitch, or to its orders.
#[test]
fn no_array_or_reward_shows_what_another_slot_has_committed_to() {
    for game in BUNDLED {
        let mut secrets = 0;
        for seed in 0..5 {
            let [mut played, mut dice] = [Dice::new(seed), Dice::new(seed + 100)];
            let mut history: Vec<(Slot, Vec<usize>)> = Vec::new();
            let replayed = |history: &[(Slot, Vec<usize>)]| {
                let mut table = table(game.name(), None, Reward::Shaped);
                table.reset(Some(seed)).unwrap();
                for (slot, choices) in history {
                    assert!(table.decide(*slot, choices).unwrap());
                }
                table
            };
            while history.len() < 40 && !replayed(&history).is_over() {
                let table = replayed(&history);
                let slot = usize::from(!table.is_asked(0));
                let (observation, mask) = observed(&*table, slot);
                let features = &table.layout().features;
                let pitching = features.iter().position(|name| name == "ask=pitch");
                let is_secret = pitching.map_or(slot == 0, |at| observation[at] == 1.0);
                let [real, other] = [&mut played, &mut dice].map(|dice| {
                    let choices = pick(table.layout(), &mask, dice);
                    [&history[..], &[(slot, choices)]].concat()
                });
                if is_secret && real != other {
                    secrets += 1;
                    let known = [&real, &other].map(|history| {
                        let mut table = replayed(history);
                        (observed(&*table, 1 - slot), table.take_reward(1 - slot))
                    });
                    assert!(known[0] == known[1], "{}, seed {seed}", game.name());
                }
                history = real;
            }
        }
        assert!(secrets > 10, "{} had {secrets}", game.name());
    }
}

#[test]
fn no_array_shows_the_seed_that_will_decide_the_pitches() {
    let before_any_chance = |seed| {
        let mut table = table(NINTH, None, Reward::Shaped);
        table.reset(Some(seed)).unwrap();
        for (slot, choice) in [(0, 1), (1, 4), (0, 14)] {
            assert!(table.decide(slot, &[choice]).unwrap());
        }
        [0, 1].map(|slot| observed(&*table, slot))
    };
    assert!((1..20).all(|seed| before_any_chance(seed) == before_any_chance(0)));
}

#[test]
fn an_action_is_legal_exactly_when_the_mask_allows_each_of_its_choices() {
    for game in BUNDLED {
        let (mut table, mut dice) = (table(game.name(), None, Reward::Outcome), Dice::new(1));
        let mut verdicts = [0, 0];
        table.reset(Some(1)).unwrap();
        for _ in 0..200 {
            if table.is_over() {
                table.reset(None).unwrap();
            }
            let (slot, layout) = (dice.below(2), table.layout().clone());
            let (_, mask) = observed(&*table, slot);
            let mut choices = pick(&layout, &mask, &mut dice);
            let head = dice.below(choices.len());
            choices[head] = dice.below(layout.heads[head].choices.len());
            let is_allowed = legal(&layout, &mask)[head].contains(&choices[head]);
            assert_eq!(table.decide(slot, &choices).unwrap(), is_allowed);
            verdicts[usize::from(is_allowed)] += 1;
        }
        assert!(verdicts.iter().all(|&count| count > 10), "{verdicts:?}");
    }
}

#[test]
fn an_illegal_action_plays_the_fallback() {
    let ending = |choices: &dyn Fn(&[i8]) -> usize| {
        let mut table = table(NINTH, Some(0), Reward::Outcome);
        table.reset(Some(3)).unwrap();
        while !table.is_over() {
            let choice = choices(&observed(&*table, 0).1);
            table.decide(0, &[choice]).unwrap();
        }
        table.narrate()
    };
    // A standard shift, a balanced approach, a fastball in the centre, and no swing.
    let fallback = |mask: &[i8]| [1, 6, 14, 37].into_iter().find(|&it| mask[it] == 1);
    assert_eq!(ending(&|_| 0), ending(&|mask| fallback(mask).unwrap()));
}

#[test]
fn rewards_add_up_to_the_result_and_shaping_adds_the_lead() {
    for seed in 0..10 {
        let mut plain = table(NINTH, Some(1), Reward::Outcome);
        let (_, result) = play_out(&mut *plain, 1, seed);
        let (_, shaped) = play_out(&mut *table(NINTH, Some(1), Reward::Shaped), 1, seed);
        let scores = plain.scores().unwrap();
        assert_eq!(result, if scores[1] > scores[0] { 1.0 } else { -1.0 });
        assert_eq!(shaped, result + (scores[1] - scores[0]) as f32);
    }
}

fn vector(autoreset: Autoreset, threads: usize) -> Vector {
    let one = |row: usize| (table("at-bat", Some(row % 2), Reward::Shaped), row % 2);
    let mut vector = Vector::new((0..9).map(one).collect(), autoreset, threads).unwrap();
    assert!(vector.obstacle().is_some());
    vector.reset(|row| Some(Some(row as u64))).unwrap();
    vector
}

#[test]
fn each_row_of_a_vector_is_a_table_whatever_the_threads() {
    for (autoreset, threads) in [(Autoreset::NextStep, 1), (Autoreset::SameStep, 3)] {
        let mut vector = vector(autoreset, threads);
        let mut alone = table("at-bat", Some(1), Reward::Shaped);
        alone.reset(Some(3)).unwrap();
        let (width, mut endings) = (alone.layout().features.len(), 0);
        let row = |rows: &[f32]| rows[3 * width..][..width].to_vec();
        for _ in 0..50 {
            let stepped = vector.step(&[1, 8, 1, 8, 1, 8, 1, 8, 0]).unwrap();
            if alone.is_over() {
                alone.reset(None).unwrap();
                assert_eq!((stepped.rewards[3], stepped.ended[3]), (0.0, false));
            } else {
                alone.decide(1, &[8]).unwrap();
                assert_eq!(stepped.rewards[3], alone.take_reward(1));
                assert_eq!(stepped.ended[3], alone.is_over());
            }
            if let Some(scores) = alone.scores() {
                endings += 1;
                assert_eq!(stepped.scores[6..8], scores);
                if autoreset == Autoreset::SameStep {
                    assert_eq!(row(&stepped.final_observations), observed(&*alone, 1).0);
                    alone.reset(None).unwrap();
                    assert_eq!(stepped.illegal.iter().position(|&it| it), Some(8));
                }
            }
            assert_eq!(row(&stepped.observations), observed(&*alone, 1).0);
        }
        assert!(endings > 3);
    }
}

#[test]
fn without_autoreset_a_vector_waits_for_its_ended_tables() {
    let mut vector = vector(Autoreset::Disabled, 1);
    let mut ended = vec![false];
    while !ended.contains(&true) {
        assert_eq!(vector.obstacle(), None);
        ended = vector.step(&[0; 9]).unwrap().ended;
    }
    assert!(vector.obstacle().unwrap().contains("reset_mask"));
    vector.reset(|row| ended[row].then_some(None)).unwrap();
    assert_eq!(vector.obstacle(), None);
}

#[test]
fn an_opponents_failure_is_handed_back_and_its_table_needs_a_reset() {
    let fails = || -> Result<Function, Raised> { Ok(Box::new(|_| Err("no idea".into()))) };
    let setup = Setup {
        config: config(NINTH),
        against: Some((0, Opponent::Function(Arc::new(fails)))),
        reward: Reward::Outcome,
        narrates: false,
    };
    let mut table = bundled(NINTH).unwrap().table(&setup).unwrap();
    table.reset(Some(1)).unwrap();
    assert_eq!(table.decide(0, &[1]).unwrap_err().to_string(), "no idea");
    assert!(!table.is_ready());
}

fn bridge(game: &dyn Trainable) -> impl FnMut(Value) -> Value {
    let setup = BridgeSetup {
        config: config(game.name()),
        teacher: "heuristic".into(),
        rules: "The rules.".into(),
    };
    let mut bridge = game.bridge(setup).unwrap();
    move |request| bridge.reply(&request.to_string()).unwrap()
}

#[test]
fn a_bridges_teacher_plays_what_encode_offers_and_what_the_policy_would() {
    for game in BUNDLED {
        let mut ask = bridge(game);
        let mut observation = ask(json!({"kind": "reset", "seed": "5", "players": 2}));
        let mut steps = 0;
        while observation["kind"] == "decision" {
            let (encoded, taught) = (ask(json!({"kind": "encode"})), json!({"kind": "teacher"}));
            let response = ask(taught.clone())["response"].take();
            assert_eq!(ask(taught)["response"], response);
            let action: Value = serde_json::from_str(response.as_str().unwrap()).unwrap();
            let offers = |list: &Value, one: &Value| list.as_array().unwrap().contains(one);
            match encoded["action_heads"].as_array() {
                Some(heads) => assert!(heads.iter().all(|head| {
                    offers(&head["choices"], &action[head["name"].as_str().unwrap()])
                })),
                None => assert!(offers(&encoded["actions"], &action)),
            }
            let step = json!({"kind": "step", "decision_id": steps, "response": response});
            observation = ask(step)["observation"].take();
            steps += 1;
        }
        // Bot Arena's prices are rounded to those on offer, so its episode differs.
        if game.name() != "bot-arena" {
            let (scores, _) = refereed(game, vec![Called::Policy("heuristic".into()); 2], 5);
            assert_eq!(
                observation["scores"],
                json!({"0": scores[0], "1": scores[1]})
            );
        }
        assert_eq!(observation["kind"], "terminal");
    }
}

/// A trained network depends on all of this, so it may never change.
#[test]
fn the_arrays_are_pinned() {
    let mut text = String::new();
    for game in BUNDLED {
        let layout = game.layout();
        let (seen, _) = play_out(&mut *table(game.name(), Some(1), Reward::Outcome), 1, 7);
        let (observation, _) = &seen[seen.len() * 2 / 3];
        // Bot Arena's other planets are like its first.
        let is_shown = |name: &str| !name.starts_with("planet_") || name.starts_with("planet_0.");
        text += &format!("{}: {} features\n", game.name(), observation.len());
        for (name, number) in layout.features.iter().zip(observation) {
            text.extend(is_shown(name).then(|| format!("  {name} {number:.3}\n")));
        }
        for head in layout.heads.iter().filter(|head| is_shown(&head.name)) {
            text += &format!("  {}: {}\n", head.name, head.choices.join(", "));
        }
    }
    insta::assert_snapshot!(text);
}
