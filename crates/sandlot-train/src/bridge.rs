//! The JSONL bridge that many game repositories offer to trainers: a line in, and a line out. The
//! caller plays every slot, one decision at a time.

use std::sync::Arc;

use sandlot_base::json::Object;
use sandlot_base::{json, seed};
use sandlot_core::referee::{Config, policy_seed};
use sandlot_core::{Dice, NewPolicy, Policy, Slot};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::play::Play;
use crate::{Arrays, Encoding, Layout, opponent};

/// One game's end of the bridge.
pub trait Bridge {
    /// The reply to one request. An error ends the session, as the protocol has it.
    fn reply(&mut self, request: &str) -> Result<Value, String>;
}

/// How a [`Bridge`] is set up.
pub struct BridgeSetup {
    /// The game's config.
    pub config: Value,
    /// The pure policy that answers `teacher`.
    pub teacher: String,
    /// The rules in words, for a language model.
    pub rules: String,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Request {
    Reset { seed: Seed, players: Option<usize> },
    Encode,
    Teacher,
    Step { decision_id: u64, response: String },
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a string, or a whole number from 0")]
enum Seed {
    Text(String),
    Number(u64),
}

impl Seed {
    /// Digits play the episode that `--seed` does, and any other text is hashed.
    fn number(self) -> u64 {
        match self {
            Self::Number(number) => number,
            Self::Text(text) => text
                .parse()
                .unwrap_or_else(|_| seed::derived(&[b"sandlot bridge", text.as_bytes()])),
        }
    }
}

pub(crate) struct BridgeOf<G: Encoding> {
    config: Config<G>,
    layout: Arc<Layout>,
    new_teacher: NewPolicy<G>,
    rules: String,
    episode: Option<Episode<G>>,
}

struct Episode<G: Encoding> {
    play: Play<G>,
    decision_id: u64,
    /// By slot.
    teachers: Vec<Box<dyn Policy<G>>>,
    /// The teacher's answer to the open decision. A teacher learns from each ask, so it is
    /// consulted once for every decision, whether or not the caller wants to know.
    advice: Option<G::Action>,
}

impl<G: Encoding> Episode<G> {
    fn open(&self) -> Result<(Slot, G::Ask), String> {
        let open = self.play.asks().next();
        open.ok_or_else(|| "the episode is over; send `reset`".to_owned())
    }

    fn consult_the_teacher(&mut self) {
        self.advice = self.open().ok().and_then(|(slot, ask)| {
            let view = self.play.game.view(Some(slot));
            self.teachers[slot].decide(ask, &view, self.play.news(slot))
        });
    }
}

impl<G: Encoding> BridgeOf<G> {
    pub fn new(setup: BridgeSetup, layout: Arc<Layout>) -> Result<Self, String> {
        Ok(Self {
            config: Config::read(setup.config)?,
            layout,
            new_teacher: opponent::policy(&setup.teacher)?,
            rules: setup.rules,
            episode: None,
        })
    }

    fn episode(&self) -> Result<&Episode<G>, String> {
        let episode = self.episode.as_ref();
        episode.ok_or_else(|| "the first request must be `reset`".to_owned())
    }

    fn reset(&mut self, seed: u64, players: Option<usize>) -> Result<Value, String> {
        let slots = self.config.slots();
        if let Some(players) = players.filter(|&players| players != slots) {
            return Err(format!("players must be {slots}, not {players}"));
        }
        let teacher = |slot| (self.new_teacher)(slot, Dice::new(policy_seed(seed, slot)));
        let episode = self.episode.insert(Episode {
            play: Play::start(&self.config, seed, false),
            decision_id: 0,
            teachers: (0..slots).map(teacher).collect(),
            advice: None,
        });
        episode.consult_the_teacher();
        self.observation()
    }

    fn observation(&self) -> Result<Value, String> {
        let episode = self.episode()?;
        if let Some(outcome) = episode.play.outcome() {
            let scores = G::scores(&outcome);
            let by_slot = |figure: &dyn Fn(Slot) -> f64| -> Value {
                let slots = 0..scores.len();
                slots.map(|slot| (slot.to_string(), figure(slot))).collect()
            };
            return Ok(json!({
                "kind": "terminal",
                "scores": by_slot(&|slot| scores[slot]),
                "utilities": by_slot(&|slot| G::utility(&outcome, slot)),
            }));
        }
        let (slot, ask) = episode.open()?;
        let game = episode.play.game.game();
        let legal = json::value(&game.legal(slot, ask));
        let view = json!({
            "ask": ask,
            "legal": legal,
            "state": game.view(Some(slot)),
            "events": episode.play.news(slot),
        });
        let prompt =
            format!("You are in slot {slot}. Reply with the action alone, as JSON.\n{view}");
        Ok(json!({
            "kind": "decision",
            "game": G::NAME,
            "decision_id": episode.decision_id,
            "seat": slot,
            "engine_seat": slot,
            "turn": episode.play.ask_id(slot) - 1,
            "semantic_view": view,
            "messages": [
                {"role": "system", "content": self.rules},
                {"role": "user", "content": prompt},
            ],
            "inbox": [],
            "speech_messages": [],
            "action_schema": game.action_schema(slot, ask).unwrap_or_else(|| schema_of(&legal)),
            "typed_question": null,
        }))
    }

    fn encode(&self) -> Result<Value, String> {
        let episode = self.episode()?;
        let (slot, ask) = episode.open()?;
        let mut values = vec![0.0; self.layout.features.len()];
        let mut mask = vec![0; self.layout.mask_width()];
        let arrays = Arrays {
            observation: &mut values,
            mask: &mut mask,
        };
        episode.play.observe(slot, &self.layout, arrays);
        let mut reply = json!({"decision_id": episode.decision_id, "values": values});
        if self.layout.heads.len() == 1 {
            let view = episode.play.game.view(Some(slot));
            let action = |choice| json::value(&G::action(ask, &view, &[choice]));
            reply["actions"] = (0..mask.len()).map(action).collect();
            return Ok(reply);
        }
        let mut is_legal = mask.iter().map(|&flag| flag == 1);
        let heads = self.layout.heads.iter().map(|head| {
            let choices = head.choices.iter().zip(&mut is_legal);
            let choices: Vec<_> = choices.map(|(name, is)| is.then_some(name)).collect();
            json!({"name": head.name, "choices": choices})
        });
        reply["action_heads"] = heads.collect();
        Ok(reply)
    }

    /// The teacher's move, as the nearest of those that `encode` offers.
    fn teach(&self) -> Result<Value, String> {
        let episode = self.episode()?;
        let (slot, ask) = episode.open()?;
        let view = episode.play.game.view(Some(slot));
        let advice = episode.advice.as_ref().ok_or("the teacher has no move")?;
        let choices = G::choices(&view, advice);
        let response: Value = match &self.layout.heads[..] {
            [_] => json::value(&G::action(ask, &view, &choices)),
            heads => (heads.iter().zip(choices))
                .map(|(head, choice)| (head.name.clone(), head.choices[choice].clone()))
                .collect(),
        };
        Ok(json!({"response": response.to_string()}))
    }

    fn step(&mut self, decision_id: u64, response: &str) -> Result<Value, String> {
        let episode = self.episode()?;
        let (slot, ask) = episode.open()?;
        let action = match episode.decision_id {
            open if open == decision_id => self.read(&episode.play, slot, ask, response),
            open => Err(format!("decision_id must be {open}, not {decision_id}")),
        };
        let action = match action {
            Ok(action) => action,
            Err(reason) => {
                let observation = self.observation()?;
                return Ok(
                    json!({"kind": "rejected", "reason": reason, "observation": observation}),
                );
            }
        };
        let played = json::value(&action);
        if let Some(episode) = &mut self.episode {
            episode.play.decide(slot, Ok(action));
            episode.decision_id += 1;
            episode.consult_the_teacher();
        }
        Ok(json!({"kind": "accepted", "action": played, "observation": self.observation()?}))
    }

    /// A response is an action of the game's, or a choice for each of several heads.
    fn read(
        &self,
        play: &Play<G>,
        slot: Slot,
        ask: G::Ask,
        response: &str,
    ) -> Result<G::Action, String> {
        let response: Object = serde_json::from_str(response)
            .map_err(|error| format!("the response is not a JSON object: {error}"))?;
        let heads = &self.layout.heads;
        if heads.len() == 1 || !heads.iter().any(|head| response.contains_key(&head.name)) {
            return play.game.game().parse(slot, ask, &response);
        }
        let mut choices = Vec::new();
        for head in heads {
            let given = response.get(&head.name).and_then(Value::as_str);
            let choice = head.choices.iter().position(|it| Some(&**it) == given);
            choices.push(choice.ok_or_else(|| {
                format!("{} must be one of {}", head.name, head.choices.join(", "))
            })?);
        }
        G::action(ask, &play.game.view(Some(slot)), &choices)
            .ok_or_else(|| "a choice is one that `encode` gives as null".to_owned())
    }
}

/// The JSON Schema of an action whose fields are those of `legal`.
fn schema_of(legal: &Value) -> Value {
    let fields = legal.as_object().into_iter().flatten();
    let properties: Object = fields
        .map(|(name, choices)| (name.clone(), json!({"enum": choices})))
        .collect();
    let required: Vec<_> = properties.keys().collect();
    json!({"type": "object", "required": required, "properties": properties})
}

impl<G: Encoding> Bridge for BridgeOf<G> {
    fn reply(&mut self, request: &str) -> Result<Value, String> {
        match serde_json::from_str(request).map_err(|error| error.to_string())? {
            Request::Reset { seed, players } => self.reset(seed.number(), players),
            Request::Encode => self.encode(),
            Request::Teacher => self.teach(),
            Request::Step {
                decision_id,
                response,
            } => self.step(decision_id, &response),
        }
    }
}
