//! The finite choices of an action: told to the slot as `legal`, and checked from the same table.

use std::borrow::Cow;
use std::fmt;

use sandlot_base::{json, text};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::{Dice, Object};

/// Every field of an action that has a finite set of values.
#[derive(Clone, Debug, Default)]
pub struct Legal {
    /// The fields, in the order in which a player is told them.
    pub fields: Vec<Field>,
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
        Self {
            fields: fields.into_iter().collect(),
        }
    }

    /// A uniform pick for each field. It draws what [`Self::pick`] does.
    pub fn random(&self, dice: &mut Dice) -> Object {
        match json::value(self) {
            Value::Object(legal) => Self::pick(&legal, dice),
            _ => Object::new(),
        }
    }

    /// A uniform pick for each field of an observation's `legal`.
    pub fn pick(legal: &Object, dice: &mut Dice) -> Object {
        let mut action = Object::new();
        for (name, choices) in legal {
            if let Some(choices) = choices.as_array()
                && let Some(choice) = choices.get(dice.below(choices.len()))
            {
                action.insert(name.clone(), choice.clone());
            }
        }
        action
    }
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
        let entries = self
            .fields
            .iter()
            .map(|field| (&field.name, &field.choices));
        serializer.collect_map(entries)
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
