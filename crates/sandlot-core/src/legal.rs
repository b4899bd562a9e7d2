//! The finite choices of an action: told to the slot as `legal`, and checked from the same table.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use sandlot_base::{json, text};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::{Dice, Object};

/// What a slot may do. Its JSON is the `legal` of a frame.
#[derive(Clone, Debug)]
pub enum Legal {
    /// Every field of an action that has a finite set of values. Any values go together.
    Fields(Vec<Field>),
    /// Whole actions.
    Actions(Vec<Object>),
}

impl Default for Legal {
    fn default() -> Self {
        Self::Fields(Vec::new())
    }
}

/// One field of an action.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its key in the action.
    pub name: Cow<'static, str>,
    /// The values that it may have.
    pub choices: Choices,
}

/// The values that one field of an action may take.
#[derive(Clone, Debug)]
pub enum Choices {
    /// One of some fixed words.
    Words(&'static [&'static str]),
    /// From the first to the second, both included.
    Numbers(u8, u8),
    /// `false` or `true`.
    Flag,
    /// Values that depend on the state, such as the empty squares of a board.
    Values(Vec<Value>),
}

impl Legal {
    /// The choices of an action with these fields.
    pub fn of(fields: impl IntoIterator<Item = Field>) -> Self {
        Self::Fields(fields.into_iter().collect())
    }

    /// A uniform pick. It draws what [`Self::pick`] does.
    pub fn random(&self, dice: &mut Dice) -> Object {
        match self {
            Self::Actions(actions) => dice.choose(actions).cloned().unwrap_or_default(),
            Self::Fields(_) => Self::pick(&json::value(self), dice),
        }
    }

    /// A uniform pick from an observation's `legal`: one of its actions, or a value for each field.
    pub fn pick(legal: &Value, dice: &mut Dice) -> Object {
        Self::select(legal, |choices| dice.choose(choices))
    }

    /// The action that comes of letting `choose` take one item from each list in `legal`.
    pub fn select(legal: &Value, mut choose: impl FnMut(&[Value]) -> Option<&Value>) -> Object {
        if let Value::Array(actions) = legal {
            let action = choose(actions).and_then(Value::as_object);
            return action.cloned().unwrap_or_default();
        }
        let mut action = Object::new();
        for (name, choices) in legal.as_object().into_iter().flatten() {
            if let Some(choice) = choices.as_array().and_then(|choices| choose(choices)) {
                action.insert(name.clone(), choice.clone());
            }
        }
        action
    }

    /// Every key that an action may have.
    pub fn keys(&self) -> Vec<&str> {
        match self {
            Self::Fields(fields) => fields.iter().map(|field| &*field.name).collect(),
            Self::Actions(actions) => keys_of(actions).into_iter().collect(),
        }
    }

    /// The position of `answer` among `actions`. A key that none of them has is passed over.
    pub fn find(actions: &[Object], answer: &Object) -> Result<usize, String> {
        if let Some(position) = actions.iter().position(|action| action == answer) {
            return Ok(position);
        }
        let (known, mut meant) = (keys_of(actions), answer.clone());
        meant.retain(|key, _| known.contains(key.as_str()));
        let meant = with_integers(meant);
        let is_meant = |action: &Object| with_integers(action.clone()) == meant;
        actions.iter().position(is_meant).ok_or_else(|| {
            let listed = text::list(actions.iter().take(SHOWN_ACTIONS).map(json::compact));
            format!(
                "{} is not legal; it must be one of {}",
                json::brief(&json::value(answer)),
                text::shorten(&listed, 200)
            )
        })
    }
}

/// More than fit into a refusal, which is cut short anyway.
const SHOWN_ACTIONS: usize = 100;

fn keys_of(actions: &[Object]) -> BTreeSet<&str> {
    let keys = actions.iter().flat_map(Object::keys);
    keys.map(String::as_str).collect()
}

fn with_integers(action: Object) -> Value {
    let mut action = Value::Object(action);
    json::whole_floats_to_integers(&mut action);
    action
}

impl Field {
    /// A field whose name is known when the game is compiled.
    pub const fn new(name: &'static str, choices: Choices) -> Self {
        Self {
            name: Cow::Borrowed(name),
            choices,
        }
    }

    /// The position among the choices of the value that `action` gives this field.
    pub fn read(&self, action: &Object) -> Result<usize, String> {
        let Self { name, choices } = self;
        let Some(value) = action.get(&**name) else {
            let typo = match text::closest(name, action.keys().map(String::as_str)) {
                Some(key) => format!(" (is `{key}` a misspelling?)"),
                None => String::new(),
            };
            return Err(format!("{name} is missing{typo}; it must be {choices}"));
        };
        choices
            .position(value)
            .ok_or_else(|| format!("{name} must be {choices}, got {}", json::brief(value)))
    }
}

impl Choices {
    fn position(&self, value: &Value) -> Option<usize> {
        match self {
            Self::Words(words) => words.iter().position(|word| value == word),
            Self::Numbers(low, high) => {
                (*low..=*high).position(|number| value.as_f64() == Some(number.into()))
            }
            Self::Flag => value.as_bool().map(usize::from),
            Self::Values(values) => {
                let mut with_integers = value.clone();
                json::whole_floats_to_integers(&mut with_integers);
                values
                    .iter()
                    .position(|choice| choice == value || *choice == with_integers)
            }
        }
    }
}

impl fmt::Display for Choices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Words(words) => {
                write!(f, "one of {}", text::list(words.iter().map(json::compact)))
            }
            Self::Numbers(low, high) => write!(f, "a number from {low} to {high}"),
            Self::Flag => f.write_str("true or false"),
            Self::Values(values) => write!(f, "one of {}", text::shorten(&text::list(values), 200)),
        }
    }
}

impl Serialize for Choices {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Words(words) => serializer.collect_seq(*words),
            Self::Numbers(low, high) => serializer.collect_seq(*low..=*high),
            Self::Flag => serializer.collect_seq([false, true]),
            Self::Values(values) => serializer.collect_seq(values),
        }
    }
}

impl Serialize for Legal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Fields(fields) => {
                serializer.collect_map(fields.iter().map(|field| (&field.name, &field.choices)))
            }
            Self::Actions(actions) => actions.serialize(serializer),
        }
    }
}

/// A key that has no effect, and the one that was probably meant.
#[derive(Debug)]
pub struct Misspelling {
    key: String,
    /// The key that the game knows.
    pub meant: String,
}

impl Misspelling {
    /// The first unknown key of `given` that resembles a `known` key which it lacks.
    pub fn find(given: &Object, known: &[&str]) -> Option<Self> {
        let absent = known
            .iter()
            .copied()
            .filter(|name| !given.contains_key(*name));
        for key in given.keys().filter(|key| !known.contains(&key.as_str())) {
            // A shortened or lengthened name, as `prices` for `target_prices`, is too far for a typo.
            let overlaps =
                |name: &&str| key.len() > 4 && (name.contains(key) || key.contains(name));
            let meant =
                text::closest(key, absent.clone()).or_else(|| absent.clone().find(overlaps));
            if let Some(meant) = meant {
                return Some(Self {
                    key: text::shorten(key, 60).into_owned(),
                    meant: meant.to_owned(),
                });
            }
        }
        None
    }
}

impl fmt::Display for Misspelling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, meant } = self;
        write!(f, "the key `{key}` is ignored; did you mean `{meant}`?")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_is_found_among_whole_actions_as_its_author_meant_it() {
        let actions: Vec<Object> =
            json::typed(&json!([{}, {"take": 1}, {"take": 2, "from": "a"}])).unwrap();
        let find = |answer: Value| Legal::find(&actions, answer.as_object().unwrap()).ok();
        assert_eq!(find(json!({"from": "a", "take": 2})), Some(2));
        assert_eq!(find(json!({"take": 1.0, "reasoning": "why not"})), Some(1));
        assert_eq!(find(json!({"take": 2})), None);
        assert_eq!(find(json!({"take": 1, "from": "a"})), None);
    }

    #[test]
    fn a_player_picks_from_a_frame_what_the_referee_picks_from_its_list() {
        let actions = (0..7).map(|number| json::typed(&json!({"n": number})).unwrap());
        let legal = Legal::Actions(actions.collect());
        let (mut dice, mut same_dice) = (Dice::new(1), Dice::new(1));
        for _ in 0..50 {
            let from_the_frame = Legal::pick(&json::value(&legal), &mut same_dice);
            assert_eq!(legal.random(&mut dice), from_the_frame);
        }
    }
}
