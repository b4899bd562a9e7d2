//! The facts about a game as a value, since rules in another language have no constants to read.

use sandlot_base::json;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Game, Object};

/// What a game says of itself. The constants of [`Game`] explain each field.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct About {
    /// [`Game::NAME`].
    pub name: String,
    /// [`Game::TITLE`].
    pub title: String,
    /// [`Game::RULES`].
    pub rules: String,
    /// [`Game::RULES_VERSION`].
    pub rules_version: u32,
    /// The fewest and the most of [`Game::SLOTS`].
    pub slots: [usize; 2],
    /// [`Game::ACTION_TIMEOUT_SECONDS`].
    pub action_timeout_seconds: f64,
    /// [`Game::MOST_MOVES`].
    pub most_moves: usize,
    /// [`Game::TAGS`].
    pub tags: Vec<String>,
    /// [`Game::VARIANTS`].
    pub variants: Object,
}

/// A range of slots gets no more variants of its own than this.
const MOST_SIZES: usize = 8;

impl About {
    /// The facts in the constants of `G`.
    pub fn of<G: Game>() -> Self {
        let variant = |&(name, fields): &(&str, &str)| {
            // What is no JSON stays text, and `Self::configs` refuses it.
            let fields = serde_json::from_str(fields).unwrap_or_else(|_| fields.into());
            (name.to_owned(), fields)
        };
        Self {
            name: G::NAME.to_owned(),
            title: G::TITLE.to_owned(),
            rules: G::RULES.to_owned(),
            rules_version: G::RULES_VERSION,
            slots: [*G::SLOTS.start(), *G::SLOTS.end()],
            action_timeout_seconds: G::ACTION_TIMEOUT_SECONDS,
            most_moves: G::MOST_MOVES,
            tags: G::TAGS.iter().map(|&tag| tag.to_owned()).collect(),
            variants: G::VARIANTS.iter().map(variant).collect(),
        }
    }

    /// The name and the whole config of each variant. `default` comes first, and has the fewest
    /// slots unless it says otherwise. A range of slots gives variants such as `3-players`.
    pub fn configs(&self) -> Result<Vec<(String, Value)>, String> {
        let [fewest, most] = self.slots;
        if fewest == 0 || fewest > most || most > MOST_SLOTS {
            return Err(format!(
                "slots must be from 1 to {MOST_SLOTS}, the fewest first"
            ));
        }
        let default = self.variants.get("default").cloned();
        let default = default.unwrap_or(Object::new().into());
        let mut variants = Object::from_iter([("default".to_owned(), default.clone())]);
        for slots in (fewest..=most).take(MOST_SIZES).filter(|_| fewest < most) {
            let mut sized = default.as_object().cloned().unwrap_or_default();
            sized.insert("slots".to_owned(), slots.into());
            variants.insert(format!("{slots}-players"), sized.into());
        }
        variants.extend(self.variants.clone());
        let whole = |(name, fields): (String, Value)| match self.with_players(fields) {
            Ok(config) => Ok((name, config)),
            Err(why) => Err(format!("the variant {name}: {why}")),
        };
        variants.into_iter().map(whole).collect()
    }

    /// The `players` of a config with so many slots.
    pub fn players(slots: usize) -> Value {
        let player = |slot| serde_json::json!({"name": format!("Slot {slot}")});
        (0..slots).map(player).collect()
    }

    /// A variant says with `slots` how many players it has.
    fn with_players(&self, variant: Value) -> Result<Value, String> {
        let Value::Object(mut config) = variant else {
            return Err(format!("{} is not a JSON object", json::brief(&variant)));
        };
        let [fewest, most] = self.slots;
        let slots = config.shift_remove("slots").unwrap_or(fewest.into());
        let slots = json::typed::<usize>(&slots).ok();
        let slots = slots.filter(|slots| (fewest..=most).contains(slots));
        let slots = slots.ok_or(format!("slots must be from {fewest} to {most}"))?;
        config.insert("players".to_owned(), Self::players(slots));
        Ok(config.into())
    }
}

const MOST_SLOTS: usize = 256;
