//! The requests and the replies of the rules protocol.

use std::collections::BTreeMap;
use std::fmt;

use sandlot_base::{json, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::Linked;
use crate::{About, Legal, Object, Slot};

const PROTOCOL: u32 = 1;
const OPTIONAL_REQUESTS: [&str; 3] = ["parse", "picture", "secrets"];
const OUR_RESULTS: [&str; 3] = ["scores", "seed", "fallbacks"];
const LONGEST_ASK: usize = 40;

#[derive(Serialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request<'a> {
    Describe,
    Start {
        config: &'a Object,
        slots: usize,
        seed: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        force: Option<&'a [Value]>,
    },
    Play {
        actions: BTreeMap<Slot, &'a Option<Object>>,
    },
    View {
        slot: Option<Slot>,
    },
    Picture {
        slot: Option<Slot>,
    },
    Secrets {
        slot: Option<Slot>,
    },
    Parse {
        slot: Slot,
        action: &'a Object,
    },
}

/// The reply to `describe`. A key that it does not know is more likely misspelt than new.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    protocol: u32,
    name: String,
    slots: Slots,
    title: Option<String>,
    rules: Option<String>,
    rules_version: Option<u32>,
    action_timeout_seconds: Option<f64>,
    most_moves: Option<usize>,
    tags: Option<Vec<String>>,
    variants: Option<Object>,
    config_schema: Option<Object>,
    #[serde(default)]
    answers: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a number, or a list of the fewest and the most")]
enum Slots {
    Exactly(usize),
    Between([usize; 2]),
}

impl Description {
    /// The facts, the schema of the game's own config fields, and the optional requests.
    pub fn into_parts(self) -> Result<(About, Object, Vec<String>), String> {
        if self.protocol != PROTOCOL {
            let theirs = self.protocol;
            return Err(format!(
                "they speak protocol {theirs}, and this sandlot speaks {PROTOCOL}"
            ));
        }
        let is_unknown = |name: &&String| !OPTIONAL_REQUESTS.contains(&name.as_str());
        if let Some(name) = self.answers.iter().find(is_unknown) {
            let known = text::choose_from(name, &OPTIONAL_REQUESTS);
            return Err(format!("`answers` cannot have `{name}`; {known}"));
        }
        // Rules with no schema are given whatever a config holds.
        let any_field = Object::from_iter([("additionalProperties".to_owned(), true.into())]);
        let schema = self.config_schema.unwrap_or(any_field);
        if !schema.contains_key("properties") && !schema.contains_key("additionalProperties") {
            return Err(r#"config_schema must be a JSON Schema, such as {"properties": {"size": {"type": "integer", "default": 3}}}"#.to_owned());
        }
        let usual = About::of::<Linked>();
        let about = About {
            title: self.title.unwrap_or_else(|| self.name.clone()),
            name: self.name,
            rules: self.rules.unwrap_or_default(),
            rules_version: self.rules_version.unwrap_or(usual.rules_version),
            slots: match self.slots {
                Slots::Exactly(slots) => [slots; 2],
                Slots::Between(range) => range,
            },
            action_timeout_seconds: self
                .action_timeout_seconds
                .unwrap_or(usual.action_timeout_seconds),
            most_moves: self.most_moves.unwrap_or(usual.most_moves),
            tags: self.tags.unwrap_or_default(),
            variants: self.variants.unwrap_or_default(),
        };
        Ok((about, schema, self.answers))
    }
}

/// The reply to `start` and to `play`.
#[derive(Default, Deserialize)]
pub struct Turn {
    asks: Vec<Asked>,
    #[serde(default)]
    pub narration: Vec<String>,
    #[serde(default)]
    pub draws: Vec<Draw>,
    /// What this turn's chance added to the points that slot 0 can expect.
    pub luck: Option<f64>,
    pub scores: Option<Vec<f64>>,
    #[serde(default)]
    pub results: Object,
}

#[derive(Deserialize)]
pub struct Asked {
    slot: Slot,
    pub ask: AskName,
    pub view: Value,
    pub legal: Vec<Object>,
    pub fallback: Option<Object>,
}

/// One draw of chance, as a certification sees it.
#[derive(Clone, Debug, Deserialize)]
pub struct Draw {
    /// What the rules call it.
    pub name: String,
    /// All that could have been drawn.
    pub options: Vec<Value>,
    /// What was.
    pub value: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parsed {
    Action(Object),
    Illegal(String),
}

/// A game's own part of its results.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Outcome {
    /// By slot. The highest wins.
    pub scores: Vec<f64>,
    /// Whatever else the rules report.
    #[serde(flatten)]
    pub more: Object,
}

impl Turn {
    pub fn of(&self, slot: Slot) -> Option<&Asked> {
        self.asks.iter().find(|asked| asked.slot == slot)
    }

    /// Fails unless the referee can play this. Only rules that parse may fall back on an action
    /// that they do not list.
    pub fn check(&self, slots: usize, may_parse: bool) -> Result<(), String> {
        for (index, asked) in self.asks.iter().enumerate() {
            let slot = asked.slot;
            if slot >= slots {
                return Err(format!(
                    "slot {slot} is asked, and the slots are 0 to {}",
                    slots - 1
                ));
            } else if self.asks[..index].iter().any(|other| other.slot == slot) {
                return Err(format!("slot {slot} is asked twice in one turn"));
            } else if asked.legal.is_empty() {
                return Err(format!("slot {slot} is asked, and has no legal action"));
            }
            if let Some(fallback) = asked.fallback.as_ref().filter(|_| !may_parse)
                && !asked.legal.contains(fallback)
            {
                Legal::find(&asked.legal, fallback).map_err(|why| format!("the fallback {why}"))?;
                return Err(format!(
                    "the fallback {} is not just as it is listed",
                    json::compact(fallback)
                ));
            }
        }
        let scores = self.scores.as_ref().map_or(0, Vec::len);
        if self.asks.is_empty() && scores != slots {
            let (scores, slots) = (text::count(scores, "score"), text::count(slots, "slot"));
            return Err(format!("the game ended with {scores} for {slots}"));
        }
        match OUR_RESULTS
            .iter()
            .find(|key| self.results.contains_key(**key))
        {
            Some(key) => Err(format!(
                "the results cannot have `{key}`, which sandlot writes"
            )),
            None => Ok(()),
        }
    }
}

/// The name of an ask. It is held in place, since the referee copies asks freely.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct AskName {
    bytes: [u8; LONGEST_ASK],
    length: usize,
}

impl AskName {
    fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.length]).unwrap_or_default()
    }
}

impl TryFrom<String> for AskName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let (mut bytes, length) = ([0; LONGEST_ASK], name.len());
        let place = bytes.get_mut(..length);
        let place =
            place.ok_or_else(|| format!("the name of an ask has {LONGEST_ASK} bytes at most"))?;
        place.copy_from_slice(name.as_bytes());
        Ok(Self { bytes, length })
    }
}

impl Serialize for AskName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl fmt::Debug for AskName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
