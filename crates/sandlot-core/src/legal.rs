//! The finite choices of an action: told to the slot as `legal`, and checked from the same table.

use std::fmt;

use sandlot_base::json::Object;
use sandlot_base::{json, text};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::Dice;

/// The values that one field of an action may take.
#[derive(Clone, Copy, Debug)]
pub enum Choices {
    Words(&'static [&'static str]),
    /// From the first to the second, both included.
    Numbers(u8, u8),
    Flag,
}

/// One field of an action.
#[derive(Clone, Copy, Debug)]
pub struct Field(pub &'static str, pub Choices);

/// Every field of an action that has a finite set of values.
#[derive(Clone, Copy, Debug)]
pub struct Legal(pub &'static [Field]);

/// A key that has no effect, and the one that was probably meant.
#[derive(Debug)]
pub struct Misspelling {
    key: String,
    pub meant: &'static str,
}

impl Misspelling {
    pub fn find(given: &Object, known: &[&'static str]) -> Option<Self> {
        let absent = || {
            known
                .iter()
                .copied()
                .filter(|name| !given.contains_key(*name))
        };
        // A shortened or lengthened name, as `prices` for `target_prices`, is too far for a typo.
        let overlaps =
            |key: &str, name: &str| key.len() > 4 && (name.contains(key) || key.contains(name));
        given
            .keys()
            .filter(|key| !known.contains(&key.as_str()))
            .find_map(|key| {
                let meant = text::closest(key, absent());
                let meant = meant.or_else(|| absent().find(|name| overlaps(key, name)))?;
                Some(Self {
                    key: text::shorten(key, 60).into_owned(),
                    meant,
                })
            })
    }
}

impl fmt::Display for Misspelling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the key `{}` is ignored; did you mean `{}`?",
            self.key, self.meant
        )
    }
}

impl Field {
    /// The position among the choices of the value that `action` gives this field.
    pub fn read(self, action: &Object) -> Result<usize, String> {
        let Self(name, choices) = self;
        let Some(value) = action.get(name) else {
            let keys = action.keys().map(String::as_str);
            let typo = text::closest(name, keys).map(|key| format!(" (is `{key}` a misspelling?)"));
            let typo = typo.unwrap_or_default();
            return Err(format!(
                "{name} is missing{typo}; it must be {}",
                choices.in_words()
            ));
        };
        choices.position(value).ok_or_else(|| {
            format!(
                "{name} must be {}, got {}",
                choices.in_words(),
                json::brief(value)
            )
        })
    }
}

impl Choices {
    fn position(self, value: &Value) -> Option<usize> {
        match self {
            Self::Words(words) => words.iter().position(|word| value == word),
            Self::Numbers(low, high) => (low..=high).position(|n| value.as_f64() == Some(n.into())),
            Self::Flag => value.as_bool().map(usize::from),
        }
    }

    fn in_words(self) -> String {
        match self {
            Self::Words(words) => format!("one of {}", text::list(words.iter().map(json::compact))),
            Self::Numbers(low, high) => format!("a number from {low} to {high}"),
            Self::Flag => "true or false".to_owned(),
        }
    }
}

impl Legal {
    /// A uniform pick for each field of an observation's `legal`.
    pub fn pick(legal: &Object, dice: &mut Dice) -> Object {
        let mut pick = |choices: &Value| {
            let choices = choices.as_array()?;
            choices.get(dice.below(choices.len())).cloned()
        };
        legal
            .iter()
            .filter_map(|(name, choices)| Some((name.clone(), pick(choices)?)))
            .collect()
    }
}

impl Serialize for Choices {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Words(words) => serializer.collect_seq(words),
            Self::Numbers(low, high) => serializer.collect_seq(low..=high),
            Self::Flag => serializer.collect_seq([false, true]),
        }
    }
}

impl Serialize for Legal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|Field(name, choices)| (name, choices)))
    }
}
