use std::collections::HashMap;

use sandlot_core::referee::Config;
use sandlot_core::referee::embedded::Seated;
use sandlot_core::review::{Review, Tally};
use sandlot_core::{Decision, Dice, Game, Odds, Policy, Slot};
use serde_json::json;

use super::model::{KINDS, kind_of};
use super::*;
use crate::ninth::{
    APPROACHES, AWAY, Action, Ask, BottomOfTheNinth, HOME, PITCH_TYPES, SHIFTS, Settings,
};

fn limits(innings: u8, max_pa_per_half: u8, max_pitches_per_pa: u8) -> Limits {
    Limits {
        innings,
        max_pa_per_half,
        max_pitches_per_pa,
    }
}

fn first_position(limits: Limits) -> BottomOfTheNinth {
    let settings: Settings = sandlot_base::json::typed(&json!(limits)).unwrap();
    BottomOfTheNinth::new(&settings, 2, 0, &mut Vec::new())
}

#[test]
fn the_values_are_those_of_an_independent_calculation() {
    for (innings, value) in [(9, 0.5669208084), (2, 0.7253090275)] {
        let found = Solution::of(limits(innings, 12, 10)).value();
        assert!((found - value).abs() < 1e-10, "{innings} innings: {found}");
    }
}

#[test]
fn a_best_response_gains_nothing_from_the_equilibrium_and_much_from_anything_else() {
    for limits in [limits(2, 12, 10), limits(3, 1, 1), limits(2, 5, 30)] {
        for slot in [HOME, AWAY] {
            let gain = Solution::of(limits).gain_of_a_best_response(slot);
            assert!(gain.abs() < 1e-11, "{limits:?}, slot {slot}: {gain}");
        }
    }
    let mut habits = json!(Habits::default());
    habits["swings"][0][0] = json!(0.0);
    let overconfident =
        Solution::against(limits(2, 5, 6), sandlot_base::json::typed(&habits).unwrap());
    assert!(overconfident.gain_of_a_best_response(HOME) > 0.001);
}

/// Gives the chance of each action, or `None` for a slot that plays its best.
type MixOf<'a> = dyn Fn(Slot, &State, &[Action]) -> Option<Vec<f64>> + 'a;

/// Sums over the rules themselves, with all 27 pitches and none of the solver's graphs.
struct Tree<'a> {
    mix: &'a MixOf<'a>,
    known: HashMap<String, f64>,
}

fn actions(ask: Ask) -> Vec<Action> {
    let setups = |approach| [false, true].map(|steal| Action::PaSetupBatting { approach, steal });
    let pitches = |pitch_type| (1..=9).map(move |zone| Action::Pitch { pitch_type, zone });
    match ask {
        Ask::PaSetupFielding => SHIFTS.map(|shift| Action::PaSetupFielding { shift }).into(),
        Ask::PaSetupBatting => APPROACHES.into_iter().flat_map(setups).collect(),
        Ask::Pitch => PITCH_TYPES.into_iter().flat_map(pitches).collect(),
        Ask::Swing => [false, true].map(|swing| Action::Swing { swing }).into(),
    }
}

fn after(game: &BottomOfTheNinth, action: Action) -> BottomOfTheNinth {
    let mut game = game.clone();
    game.apply(action, &mut Vec::new());
    game
}

impl Tree<'_> {
    fn value(&mut self, game: &BottomOfTheNinth) -> f64 {
        let mut odds = Odds::default();
        game.odds(&mut odds);
        if odds.probabilities().next().is_some() {
            let rolled = odds.probabilities().map(|(roll, chance)| {
                let mut game = game.clone();
                game.roll(roll, &mut Vec::new());
                chance * self.value(&game)
            });
            return rolled.sum();
        }
        let Some((slot, ask)) = game.next_ask() else {
            return f64::from(game.outcome().winner == HOME);
        };
        let key = format!("{:?}", game.state());
        if let Some(&value) = self.known.get(&key) {
            return value;
        }
        let value = match ask {
            Ask::Pitch => self.pitch(game, slot),
            _ => {
                let values =
                    Vec::from_iter(actions(ask).iter().map(|&it| self.value(&after(game, it))));
                self.choose(slot, game, ask, &values)
            }
        };
        self.known.insert(key, value);
        value
    }

    /// Neither side sees the other's choice, so the one with a mix is summed over first.
    fn pitch(&mut self, game: &BottomOfTheNinth, pitcher: Slot) -> f64 {
        let mut rows = Vec::new();
        for pitch in actions(Ask::Pitch) {
            let swung = |swing| self.value(&after(&after(game, pitch), Action::Swing { swing }));
            rows.push([false, true].map(swung));
        }
        if (self.mix)(pitcher, &game.state(), &actions(Ask::Pitch)).is_some() {
            let column = |it: usize| Vec::from_iter(rows.iter().map(|row| row[it]));
            let values = [0, 1].map(|it| self.choose(pitcher, game, Ask::Pitch, &column(it)));
            return self.choose(1 - pitcher, game, Ask::Swing, &values);
        }
        let values = rows
            .iter()
            .map(|row| self.choose(1 - pitcher, game, Ask::Swing, row));
        self.choose(pitcher, game, Ask::Pitch, &values.collect::<Vec<_>>())
    }

    fn choose(&self, slot: Slot, game: &BottomOfTheNinth, ask: Ask, values: &[f64]) -> f64 {
        let values = values.iter().copied();
        match (self.mix)(slot, &game.state(), &actions(ask)) {
            Some(mix) => values.zip(mix).map(|(value, chance)| value * chance).sum(),
            None if slot == HOME => values.fold(0.0, f64::max),
            None => values.fold(1.0, f64::min),
        }
    }
}

#[test]
fn the_rules_themselves_give_a_best_response_nothing() {
    let limits = limits(2, 2, 3);
    let solution = Solution::of(limits);
    for responder in [HOME, AWAY] {
        let mix = |slot, state: &State, actions: &[Action]| {
            if slot == responder {
                return None;
            }
            let choices = solution.grade(state, actions[0]).unwrap().choices;
            let choice_of = |action: &Action| match *action {
                Action::PaSetupFielding { shift } => shift as usize,
                Action::PaSetupBatting { approach, steal } => {
                    (approach as usize + 3 * usize::from(steal)) % choices.len()
                }
                Action::Pitch { pitch_type, zone } => kind_of(pitch_type, zone),
                Action::Swing { swing } => swing.into(),
            };
            let chosen: Vec<_> = actions.iter().map(choice_of).collect();
            let alike = |choice| chosen.iter().filter(|&&it| it == choice).count() as f64;
            Some(
                chosen
                    .iter()
                    .map(|&it| choices[it].chance / alike(it))
                    .collect(),
            )
        };
        let known = HashMap::new();
        let value = Tree { mix: &mix, known }.value(&first_position(limits));
        assert!(
            (value - solution.value()).abs() < 1e-12,
            "{responder}: {value}"
        );
    }
}

#[test]
fn the_model_gives_random_play_the_value_of_an_independent_calculation() {
    let model = Model::new(limits(9, 12, 10));
    let mut uniform = [0.0; KINDS];
    for (pitch_type, zone) in PITCH_TYPES
        .into_iter()
        .flat_map(|it| (1..=9).map(move |z| (it, z)))
    {
        uniform[kind_of(pitch_type, zone)] += 1.0 / 27.0;
    }
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    // Random play ignores the score, so each ending has one chance for each approach.
    let chances = APPROACHES.map(|approach| {
        [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(|endings| {
            let mut appearance = Appearance::unsolved(&model, approach);
            appearance.fold(&model, endings, |_, payoffs, _| {
                mean(&payoffs.against(&uniform))
            })
        })
    });
    let half = |_, ends: &[f64]| {
        let mut values = [&vec![0.0; model.batters.len()], ends].concat();
        for batter in (0..model.batters.len()).rev() {
            values[batter] = mean(&SHIFTS.map(|shift| {
                mean(&half::setups(&model, &values, batter, |batter| {
                    let endings = half::endings(&model, &values, batter, shift);
                    chances.map(|it| (0..3).map(|end| it[end] * endings[end]).sum())
                }))
            }));
        }
        values[0]
    };
    let value = Starts::fold(&model, |_, ends| ends[0], half).value();
    assert!((value - 0.5653803308).abs() < 1e-10, "{value}");
}

#[test]
fn no_choice_beats_the_mixes_of_any_matrix() {
    let mut dice = Dice::new(1);
    for round in 0..20_000 {
        // Few distinct numbers give many ties.
        let sides = [2, 4, 1000][round % 3];
        let [take, swing] = [(); 2].map(|()| [(); KINDS].map(|()| dice.below(sides) as f64));
        let payoffs = Payoffs { take, swing };
        let strategy = payoffs.equilibrium([dice.below(KINDS), dice.below(KINDS)]);
        let best_for_the_batter =
            half::highest(&payoffs.against(&payoffs.pitch_mix(strategy.support)));
        for value in [best_for_the_batter, payoffs.best_kind(strategy.swing).1] {
            assert!((value - strategy.value).abs() < 1e-9, "{take:?} {swing:?}");
        }
    }
}

#[test]
fn a_stored_solution_is_the_same_and_a_damaged_one_is_refused() {
    let solution = Solution::of(limits(2, 3, 4));
    let text = sandlot_base::json::compact(&solution.pack());
    let unpack = |text: &str| Solution::unpack(serde_json::from_str(text).unwrap());
    assert_eq!(unpack(&text).unwrap().starts.0, solution.starts.0);
    for innings in [0, 3, 200] {
        assert!(
            unpack(&text.replace("\"innings\":2", &format!("\"innings\":{innings}"))).is_none()
        );
    }
}

#[test]
fn no_value_depends_on_what_was_asked_before() {
    let solved = Solution::against(limits(2, 12, 10), Habits::default());
    let stored = Solution::unpack(solved.pack()).unwrap();
    let mut state = solved.model.limits.first_state();
    (state.inning, state.scores) = (2, [8, 0]);
    let [one, other] = [&solved, &stored].map(|it| it.position(&state).unwrap().half);
    let batters = 0..solved.model.batters.len();
    let forwards = Vec::from_iter(batters.clone().map(|it| one.setups(it, Shift::Pull)));
    for batter in batters.rev() {
        assert_eq!(other.setups(batter, Shift::Pull), forwards[batter]);
    }
}

#[test]
fn the_equilibrium_gives_no_answer_to_a_state_that_no_game_has() {
    let first = limits(2, 3, 4).first_state();
    let changes: [fn(&mut State); 6] = [
        |state| state.innings = 200,
        |state| state.inning = 0,
        |state| state.inning = 3,
        |state| state.outs = 3,
        |state| state.scores = [60_000, 0],
        |state| state.bases = [true; 3],
    ];
    for change in changes {
        let mut state = first;
        change(&mut state);
        let action = Solved::equilibrium(Dice::new(1)).decide(Ask::PaSetupFielding, &state, &[]);
        assert_eq!(action, None, "{state:?}");
    }
}

type Episode = (Config<BottomOfTheNinth>, Vec<Decision<BottomOfTheNinth>>);

fn play(players: [&str; 2], seed: u64) -> Episode {
    let config = json!({"players": [{"name": "Home"}, {"name": "Away"}], "innings": 2});
    let config = Config::read(config).unwrap();
    let referee = Seated::new(config.clone(), &players).unwrap().referee(seed);
    (config, referee.decisions().to_vec())
}

fn review(players: [&str; 2], seed: u64) -> Review {
    let (config, decisions) = play(players, seed);
    Review::of(&config, seed, &decisions).unwrap()
}

#[test]
fn a_result_is_its_start_less_mistakes_plus_luck_and_guessing() {
    for seed in 0..30 {
        let review = review(["equilibrium", "random"], seed);
        let [home, away] = &review.slots;
        assert_eq!((home.lost, home.worst.len()), (0.0, 0));
        assert!(away.lost > 0.0 && away.worst.is_sorted_by(|a, b| a.cost >= b.cost));
        assert!((home.expected - 0.7253090275).abs() < 1e-9);
        assert!(home.points == 0.0 || home.points == 1.0);
        let changes: f64 = review.decisions.iter().map(|it| it.change).sum();
        assert!((home.expected + changes + home.luck - home.points).abs() < 1e-9);
        // A choice that the other side sees changes the value by just what it costs.
        for it in review
            .decisions
            .iter()
            .filter(|it| it.grade.replies.is_empty())
        {
            assert!((sandlot_core::review::gain_of(it.slot, it.change) + it.cost).abs() < 2e-9);
        }
    }
}

#[test]
fn a_tally_names_the_habits_of_random_and_none_of_the_equilibrium() {
    let mut tallies: [Tally; 2] = Default::default();
    for seed in 0..400 {
        let review = review(["equilibrium", "random"], seed);
        (0..2).for_each(|slot| tallies[slot].add(&review, slot));
    }
    let [sound, careless] = tallies.map(|tally| tally.situations());
    assert!(
        sound
            .iter()
            .all(|it| it.weight() == 0.0 && it.habit.is_none())
    );
    let is_the_one =
        |it: &&sandlot_core::review::Situation| it.role == BATTING && it.situation == "a 1-2 count";
    let found = careless.iter().find(is_the_one).unwrap();
    assert_eq!(found.habit.as_deref(), Some("swings too seldom"));
    assert!(found.exposure.unwrap() > found.cost);
}
