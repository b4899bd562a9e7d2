//! `daf-jev-decider`: Bottom of the Ninth, with each decision put to the Jev API.
//!
//! This client is our own, written from the API's wire format.

use std::time::Duration;

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_base::json::{Object, word};
use sandlot_core::{Dice, find_policy};
use sandlot_games::draws::Draws;
use sandlot_games::ninth;
use sandlot_games::ninth::{Action, Approach, Ask, BottomOfTheNinth, PitchType, State, odds};
use sandlot_sdk::player::callout::{Service, Tally, setting, time_for};
use sandlot_sdk::player::pure::Pure;
use sandlot_sdk::player::typed::{Observation, Seen};
use sandlot_sdk::player::{Agent, Log, typed};
use serde_json::{Value, json};

pub const NAME: &str = "daf-jev-decider";
const KEY_VARIABLES: [&str; 2] = ["JEV_API_KEY", "TYPESAFE_API_KEY"];
const RELAY_VARIABLE: &str = "COWORLD_LLM_ENDPOINT";
const LONGEST_CALL: Duration = Duration::from_millis(1200);
/// Gives the sampling a stream of its own, so that the heuristic's is as it would be alone.
const STREAM: u64 = 0x4a45_5600_0000_0000;

pub struct Jev {
    heuristic: Option<Pure<BottomOfTheNinth>>,
    /// `None` with neither a key nor a relay.
    service: Option<Result<Service, String>>,
    model: String,
    dice: Option<Dice>,
    tally: Tally,
}

impl Jev {
    pub fn calls_out() -> bool {
        setting(&KEY_VARIABLES)
            .or(setting(&[RELAY_VARIABLE]))
            .is_some()
    }

    pub fn from_environment(log: Log) -> Box<dyn Agent> {
        let base = setting(&["JEV_BASE_URL", "TYPESAFE_BASE_URL"])
            .unwrap_or_else(|| "https://api.typesafe.ai".to_owned());
        let connect = |key: String| {
            Service::new(
                &base,
                "v1/systemone",
                &[("authorization", format!("Bearer {key}"))],
                &key,
            )
        };
        let key = setting(&KEY_VARIABLES);
        let (service, usual_model) = match (key, setting(&[RELAY_VARIABLE])) {
            // A relay holds its own key, and names models as OpenRouter does.
            (None, Some(relay)) => (
                Some(Service::new(&relay, "v1/systemone", &[], "")),
                "typesafe/jev-1.13",
            ),
            (key, _) => (key.map(connect), "jev-latest"),
        };
        Box::new(Self {
            heuristic: find_policy("heuristic").map(Pure::new),
            service,
            model: setting(&["JEV_MODEL", "TYPESAFE_DEFAULT_MODEL"])
                .unwrap_or_else(|| usual_model.to_owned()),
            dice: None,
            tally: Tally::new(NAME, "plays the heuristic", log),
        })
    }

    fn ask(&mut self, observation: &Seen<BottomOfTheNinth>) -> Result<Action, String> {
        let service = self
            .service
            .as_mut()
            .ok_or("JEV_API_KEY is not set")?
            .as_mut()
            .map_err(|why| why.clone())?;
        let Observation {
            ask, state, slot, ..
        } = observation;
        let request = json!({"model": self.model, "state": situation(state, *slot), "questions": questions(*ask, state)});
        let reply = service
            .post(
                &request,
                time_for(observation.timeout_seconds).min(LONGEST_CALL),
            )
            .map_err(|failed| failed.why)?;
        let dice = self
            .dice
            .get_or_insert_with(|| Dice::new(typed::policy_seed(observation) ^ STREAM));
        decide(*ask, state, &reply["answers"], dice).ok_or_else(|| {
            format!(
                "the answer is not legal: {}",
                json::brief(&reply["answers"])
            )
        })
    }
}

impl Agent for Jev {
    fn act(&mut self, frame: &str) -> Result<Option<String>> {
        // It follows every ask, so that it is in step whenever it is needed.
        let fallback = self
            .heuristic
            .as_mut()
            .map_or(Ok(None), |heuristic| heuristic.act(frame))?;
        let answer = self.ask(&typed::read::<BottomOfTheNinth>(frame)?);
        Ok(self
            .tally
            .count(answer, self.service.is_none())
            .map(|action| json::compact(&action))
            .or(fallback))
    }
}

fn situation(state: &State, slot: usize) -> Value {
    json!({
        "game": "Baseball with no extra innings, where the home team wins a tie. A hit moves every runner as far as the batter. \
                 The batter must decide whether to swing without seeing the pitch, so both sides have to be unpredictable.",
        "we_are": format!("the {} team, and are {}", ["home", "away"][slot % 2], if state.half.batting() == slot { "batting" } else { "in the field" }),
        "inning": format!("{} of inning {} of {}", word(state.half), state.inning, state.innings),
        "our_runs": state.scores[slot % 2],
        "their_runs": state.scores[1 - slot % 2],
        "outs": state.outs,
        "balls": state.balls,
        "strikes": state.strikes,
        "runner_on_first": state.bases[0],
        "runner_on_second": state.bases[1],
        "runner_on_third": state.bases[2],
        "fielders_shift": state.shift,
        "batters_approach": state.approach,
    })
}

/// Type and zone are one question, since each question is judged without the others.
fn pitches() -> impl Iterator<Item = (String, (PitchType, u8))> {
    ninth::PITCH_TYPES.into_iter().flat_map(|kind| {
        (1..=9).map(move |zone| (format!("{}_zone_{zone}", word(kind)), (kind, zone)))
    })
}

fn can_steal(state: &State) -> bool {
    state.bases[0] && !state.bases[1]
}

fn questions(ask: Ask, state: &State) -> Value {
    let choice = |instructions: &str, criteria: Object| json!({"type": "choice", "instructions": instructions, "criteria": criteria});
    let yes_or_no = |instructions: &str| json!({"type": "noul", "instructions": instructions});
    match ask {
        Ask::PaSetupFielding => {
            let describe = |shift| {
                let [out, single, double, triple, homerun] =
                    odds::in_play(shift).map(|chance| chance / 100);
                (word(shift), format!("A ball in play is {out}% out, {single}% single, {double}% double, {triple}% triple, {homerun}% home run.").into())
            };
            json!({"shift": choice("Where should our fielders stand for this batter?", ninth::SHIFTS.into_iter().map(describe).collect())})
        }
        Ask::PaSetupBatting => {
            let effects = [
                "Fewer taken pitches are called strikes; more fouls.",
                "Neither.",
                "More taken pitches are called strikes; fewer fouls.",
            ];
            let criteria = ninth::APPROACHES
                .into_iter()
                .zip(effects)
                .map(|(approach, effect)| (word(approach), effect.into()));
            let mut questions = json!({"approach": choice("How should our batter go about this plate appearance?", criteria.collect())});
            if can_steal(state) {
                questions["steal"] = yes_or_no(
                    "Should our runner on first try to steal second? He is safe 70% of the time, and otherwise out.",
                );
            }
            questions
        }
        Ask::Pitch => {
            let describe = |(name, (kind, zone))| {
                let strike =
                    odds::called_strike(kind, zone, state.approach.unwrap_or(Approach::Balanced))
                        / 100;
                (
                    name,
                    format!(
                        "If taken, {strike}% a strike. If swung at, {}% contact.",
                        odds::contact(kind, zone) / 100
                    )
                    .into(),
                )
            };
            json!({"pitch": choice("Which pitch should we throw? Zone 5 is the center of a 3 by 3 grid.", pitches().map(describe).collect())})
        }
        Ask::Swing => {
            json!({"swing": yes_or_no("Should our batter swing at the next pitch, which he cannot see? Four balls walk him; three strikes put him out.")})
        }
    }
}

fn decide(ask: Ask, state: &State, answers: &Value, dice: &mut Dice) -> Option<Action> {
    Some(match ask {
        Ask::PaSetupFielding => Action::PaSetupFielding {
            shift: sample(
                &answers["shift"],
                ninth::SHIFTS.map(|shift| (word(shift), shift)),
                dice,
            )?,
        },
        Ask::PaSetupBatting => Action::PaSetupBatting {
            approach: sample(
                &answers["approach"],
                ninth::APPROACHES.map(|approach| (word(approach), approach)),
                dice,
            )?,
            steal: can_steal(state) && happens(&answers["steal"], dice)?,
        },
        Ask::Pitch => sample(&answers["pitch"], pitches(), dice)
            .map(|(pitch_type, zone)| Action::Pitch { pitch_type, zone })?,
        Ask::Swing => Action::Swing {
            swing: happens(&answers["swing"], dice)?,
        },
    })
}

fn happens(answer: &Value, dice: &mut Dice) -> Option<bool> {
    let chance = answer["noul"]
        .as_f64()
        .filter(|chance| (0.0..=1.0).contains(chance))?;
    Some(dice.happens((chance * 1e4).round() as i32))
}

/// Draws in the order of `options`, so the order of the answer's keys changes nothing.
fn sample<T>(
    answer: &Value,
    options: impl IntoIterator<Item = (String, T)>,
    dice: &mut Dice,
) -> Option<T> {
    let (options, given): (Vec<_>, _) = (
        options.into_iter().collect(),
        answer["probabilities"].as_object()?,
    );
    let is_option = |name: &str| options.iter().any(|(option, _)| option == name);
    let is_sound = given.iter().all(|(name, chance)| {
        is_option(name) && chance.as_f64().is_some_and(|chance| chance >= 0.0)
    });
    let weight = |name: &String| given.get(name).and_then(Value::as_f64).unwrap_or(0.0);
    let total: f64 = options.iter().map(|(name, _)| weight(name)).sum();
    if !is_sound || !total.is_normal() || !is_option(answer["choice"].as_str()?) {
        return None;
    }
    let mut left = (f64::from(dice.draw()) + 0.5) / 1e4 * total;
    let is_drawn = |(name, _): &(String, T)| {
        left -= weight(name);
        left < 0.0
    };
    options.into_iter().find(is_drawn).map(|(_, option)| option)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draws(answer: Value) -> Option<Vec<u8>> {
        let mut dice = Dice::new(1);
        (0..2000)
            .map(|_| {
                sample(
                    &answer,
                    [
                        ("a".to_owned(), 0),
                        ("b".to_owned(), 1),
                        ("c".to_owned(), 2),
                    ],
                    &mut dice,
                )
            })
            .collect()
    }

    #[test]
    fn choices_follow_the_probabilities_even_when_they_do_not_sum_to_one() {
        let drawn = draws(json!({"choice": "b", "probabilities": {"b": 0.6, "a": 0.2}})).unwrap();
        let counts = [0, 1, 2].map(|option| drawn.iter().filter(|&&drawn| drawn == option).count());
        assert!(
            (440..560).contains(&counts[0]) && counts[2] == 0,
            "{counts:?}"
        );
    }

    #[test]
    fn an_answer_outside_the_question_is_not_legal() {
        for (choice, probabilities) in [
            ("z", json!({"a": 1})),
            ("a", json!({"a": 0.5, "z": 0.5})),
            ("a", json!({"a": 2, "b": -1})),
            ("a", json!({"a": 0})),
            ("a", json!(null)),
        ] {
            assert_eq!(
                draws(json!({"choice": choice, "probabilities": probabilities})),
                None
            );
        }
    }
}
