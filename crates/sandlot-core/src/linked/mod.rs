//! Rules in another language, as a [`Game`] like any other. They answer requests, each a line of
//! JSON. `docs/reference/rules-protocol.md` is the other side's page.
//!
//! One [`Link`] plays one episode at a time, and is used again for a later one.

mod messages;
mod pool;

use std::cell::{RefCell, RefMut};
use std::ops::RangeInclusive;
use std::sync::Arc;

pub use messages::{AskName, Draw, Outcome};
use messages::{Description, Parsed, Request, Turn};
use pool::{Lease, Pool};
pub use pool::{Link, Open};
use sandlot_base::{json, text};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::fault::{self, Broken};
use crate::referee::{Rulebook, SHARED_FIELDS, Untyped};
use crate::{Decision, Game, Legal, NoChance, Object, Slot};

/// An action ends up inside views, frames and replays, whose readers take 127 levels.
const DEEPEST_ACTION: usize = 32;

/// One episode of rules that run elsewhere.
pub struct Linked {
    rules: Arc<Rules>,
    slots: usize,
    /// The requests that led to this state.
    history: Vec<Arc<str>>,
    /// A copy has none until it needs one, and then plays the history again on it.
    lease: RefCell<Option<Lease>>,
    turn: Arc<Turn>,
    draws: Vec<Draw>,
    /// The sum of what the turns have reported, if any has.
    luck: Option<f64>,
}

struct Rules {
    pool: Arc<Pool>,
    /// The optional requests that they answer.
    answers: Vec<String>,
}

/// The game's own config fields, and the rules that they are for.
#[derive(Clone, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Settings {
    #[serde(skip)]
    fields: Object,
    /// It is there in every config that [`rulebook`] reads.
    #[serde(skip)]
    rules: Option<Arc<Rules>>,
}

impl Serialize for Settings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.fields.serialize(serializer)
    }
}

impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.fields.fmt(f)
    }
}

/// Asks the rules that `open` leads to what game they are.
pub fn rulebook(open: Open) -> Result<Rulebook<Linked>, Broken> {
    let pool = Pool::new(open);
    let description: Description = pool.lease()?.call(&json::compact(&Request::Describe))?;
    let (about, schema, answers) = description.into_parts()?;
    let properties = schema.get("properties").and_then(Value::as_object);
    let mut defaults = Object::new();
    for (name, field) in properties.into_iter().flatten() {
        if SHARED_FIELDS.contains(&name.as_str()) || name == "slots" {
            return Err(format!("config_schema cannot have `{name}`, which is sandlot's").into());
        }
        defaults.extend(field.get("default").map(|it| (name.clone(), it.clone())));
    }
    let rules = Arc::new(Rules { pool, answers });
    let read = move |given: Object| Settings {
        fields: defaults.clone().into_iter().chain(given).collect(),
        rules: Some(rules.clone()),
    };
    let read = Arc::new(read);
    Ok(Rulebook::untyped(about, Untyped { schema, read }))
}

impl Clone for Linked {
    fn clone(&self) -> Self {
        Self {
            rules: self.rules.clone(),
            slots: self.slots,
            history: self.history.clone(),
            lease: RefCell::new(None),
            turn: self.turn.clone(),
            draws: self.draws.clone(),
            luck: self.luck,
        }
    }
}

impl Linked {
    /// With `forced`, the rules report their draws, and give the first ones these values.
    pub(crate) fn start(
        settings: &Settings,
        slots: usize,
        seed: u64,
        forced: Option<&[Value]>,
        events: &mut Vec<Value>,
    ) -> Self {
        let Some(rules) = settings.rules.clone() else {
            fault::raise("this config was not read by any rules".to_owned());
        };
        let mut game = Self {
            rules,
            slots,
            history: Vec::new(),
            lease: RefCell::new(None),
            turn: Arc::default(),
            draws: Vec::new(),
            luck: None,
        };
        let config = &settings.fields;
        let start = Request::Start {
            config,
            slots,
            seed,
            force: forced,
        };
        game.advance(&start, events);
        game
    }

    /// The named draws so far, if they were asked for at the start.
    pub(crate) fn draws(&self) -> &[Draw] {
        &self.draws
    }

    /// The names of the draws that `slot` must not know now.
    pub(crate) fn secrets(&self, slot: Option<Slot>) -> Vec<String> {
        let secrets = self.optional("secrets", &Request::Secrets { slot });
        secrets.unwrap_or_default()
    }

    fn advance(&mut self, request: &Request, events: &mut Vec<Value>) {
        let request: Arc<str> = json::compact(request).into();
        let mut turn: Turn = self.call(&request);
        if let Err(why) = turn.check(self.slots, self.rules.answers("parse")) {
            fault::raise(why);
        }
        self.history.push(request);
        events.extend(turn.narration.drain(..).map(Value::String));
        self.draws.append(&mut turn.draws);
        if let Some(luck) = turn.luck {
            *self.luck.get_or_insert(0.0) += luck;
        }
        self.turn = Arc::new(turn);
    }

    fn call<T: DeserializeOwned>(&self, request: &str) -> T {
        let reply = self.lease().and_then(|mut lease| lease.call(request));
        reply.unwrap_or_else(|broken| fault::raise(broken))
    }

    fn lease(&self) -> Result<RefMut<'_, Lease>, Broken> {
        let mut held = self.lease.borrow_mut();
        let lease = match held.take() {
            Some(lease) => lease,
            None => {
                let mut lease = self.rules.pool.lease()?;
                for request in &self.history {
                    lease.call::<Turn>(request)?;
                }
                lease
            }
        };
        Ok(RefMut::map(held, |held| held.insert(lease)))
    }

    /// The field `name` of the reply to a request.
    fn field<T: DeserializeOwned>(&self, name: &str, request: &Request) -> T {
        let mut reply: Object = self.call(&json::compact(request));
        let field = reply.swap_remove(name).ok_or("it is missing".to_owned());
        let field = field.and_then(|field| T::deserialize(field).map_err(|why| why.to_string()));
        field.unwrap_or_else(|why| fault::raise(format!("the `{name}` of a reply is wrong: {why}")))
    }

    fn optional<T: DeserializeOwned>(&self, name: &str, request: &Request) -> Option<T> {
        self.rules.answers(name).then(|| self.field(name, request))
    }

    fn parse_once(&self, slot: Slot, action: &Object) -> Result<Object, String> {
        if let Some(known) = self
            .legal_actions(slot)
            .iter()
            .find(|known| *known == action)
        {
            return Ok(known.clone());
        } else if action
            .values()
            .any(|value| is_deeper(value, DEEPEST_ACTION))
        {
            return Err(format!(
                "an action may be nested {DEEPEST_ACTION} deep at most"
            ));
        }
        match self.call(&json::compact(&Request::Parse { slot, action })) {
            Parsed::Action(action) => Ok(action),
            Parsed::Illegal(why) => Err(text::one_line(&why, 300)),
        }
    }

    fn legal_actions(&self, slot: Slot) -> &[Object] {
        self.turn.of(slot).map_or(&[], |asked| &asked.legal)
    }
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    let goes_on = |inner| levels <= 1 || is_deeper(inner, levels - 1);
    match value {
        Value::Array(items) => items.iter().any(goes_on),
        Value::Object(fields) => fields.values().any(goes_on),
        _ => false,
    }
}

impl Rules {
    fn answers(&self, request: &str) -> bool {
        self.answers.iter().any(|known| known == request)
    }
}

impl Game for Linked {
    // These stand in until the rules have described themselves.
    const NAME: &'static str = "game";
    const SLOTS: RangeInclusive<usize> = 1..=1;

    type Settings = Settings;
    type Ask = AskName;
    type Action = Object;
    type View = Value;
    type Event = Value;
    type Roll = NoChance;
    type Outcome = Outcome;

    fn new(settings: &Settings, slots: usize, seed: u64, events: &mut Vec<Value>) -> Self {
        Self::start(settings, slots, seed, None, events)
    }

    fn ask(&self, slot: Slot) -> Option<AskName> {
        self.turn.of(slot).map(|asked| asked.ask)
    }

    fn view(&self, slot: Option<Slot>) -> Value {
        match slot.and_then(|slot| self.turn.of(slot)) {
            Some(asked) => asked.view.clone(),
            None => self.field("view", &Request::View { slot }),
        }
    }

    fn actions(&self, slot: Slot, _: AskName, actions: &mut Vec<Object>) {
        actions.extend_from_slice(self.legal_actions(slot));
    }

    fn legal(&self, slot: Slot, _: AskName) -> Legal {
        Legal::Actions(self.legal_actions(slot).to_vec())
    }

    fn parse(&self, slot: Slot, _: AskName, action: &Object) -> Result<Object, String> {
        let listed = self.legal_actions(slot);
        if !self.rules.answers("parse") {
            return Legal::find(listed, action).map(|position| listed[position].clone());
        }
        let parsed = self.parse_once(slot, action)?;
        // A replay stores the action and parses it again, so a player could otherwise spoil that.
        if parsed != *action && self.parse_once(slot, &parsed).as_ref() != Ok(&parsed) {
            let parsed = json::brief(&parsed.into());
            return Err(format!(
                "the rules read it as {parsed}, which their parse does not give back unchanged"
            ));
        }
        Ok(parsed)
    }

    fn fallback(&self, slot: Slot, _: AskName) -> Option<Object> {
        let asked = self.turn.of(slot)?;
        asked.fallback.as_ref().or(asked.legal.first()).cloned()
    }

    fn play(&mut self, turn: &[Decision<Self>], events: &mut Vec<Value>) {
        let actions = turn.iter().map(|it| (it.slot, &it.action)).collect();
        self.advance(&Request::Play { actions }, events);
    }

    fn own_luck(&self) -> Option<f64> {
        self.luck
    }

    fn picture(&self, slot: Option<Slot>) -> Option<String> {
        self.optional("picture", &Request::Picture { slot })?
    }

    fn outcome(&self) -> Outcome {
        Outcome {
            scores: self.turn.scores.clone().unwrap_or_default(),
            more: self.turn.results.clone(),
        }
    }
}
