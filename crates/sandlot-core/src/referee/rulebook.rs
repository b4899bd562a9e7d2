//! A game before any episode: its facts, its schemas, and the reading of its configs.

use std::sync::Arc;

use sandlot_base::json;
use serde_json::Value;

use super::{Config, Results};
use crate::{About, Game, Object};

/// The config fields that the referee reads. All others are the game's.
pub const SHARED_FIELDS: [&str; 6] = [
    "tokens",
    "players",
    "action_timeout_seconds",
    "player_connect_timeout_seconds",
    "startup_grace_seconds",
    "seed",
];

/// All that is known of a game before an episode of it begins.
pub struct Rulebook<G: Game> {
    /// Its facts.
    pub about: Arc<About>,
    /// `None` where [`Game::Settings`] describes and reads the game's own fields.
    untyped: Option<Untyped<G>>,
}

/// The settings of rules that are in another language.
pub(crate) struct Untyped<G: Game> {
    pub schema: Object,
    pub read: Arc<dyn Fn(Object) -> G::Settings + Send + Sync>,
}

// A derive would ask for `G: Clone`.
impl<G: Game> Clone for Rulebook<G> {
    fn clone(&self) -> Self {
        let untyped = self.untyped.as_ref().map(|untyped| Untyped {
            schema: untyped.schema.clone(),
            read: untyped.read.clone(),
        });
        Self {
            about: self.about.clone(),
            untyped,
        }
    }
}

impl<G: Game> Rulebook<G> {
    /// For rules that are written in Rust.
    pub fn compiled() -> Self {
        Self {
            about: Arc::new(About::of::<G>()),
            untyped: None,
        }
    }

    pub(crate) fn untyped(about: About, settings: Untyped<G>) -> Self {
        Self {
            about: Arc::new(about),
            untyped: Some(settings),
        }
    }

    /// Whether the rules run elsewhere, behind a link.
    pub(super) fn are_linked(&self) -> bool {
        self.untyped.is_some()
    }

    /// Reads a config. Only a server needs its tokens; see [`Config::check_tokens`].
    pub fn config(&self, mut value: Value) -> Result<Config<G>, String> {
        json::whole_floats_to_integers(&mut value);
        let mut settings = None;
        if let (Some(untyped), Value::Object(fields)) = (&self.untyped, &mut value) {
            let is_shared = |(key, _): &(String, Value)| SHARED_FIELDS.contains(&key.as_str());
            let own;
            (*fields, own) = std::mem::take(fields).into_iter().partition(is_shared);
            let timeout = fields.entry("action_timeout_seconds");
            timeout.or_insert(self.about.action_timeout_seconds.into());
            settings = Some((untyped.read)(own));
        }
        let mut config: Config<G> = json::typed(&value)?;
        config.about = self.about.clone();
        if let Some(settings) = settings {
            config.settings = settings;
        }
        config.check().map(|()| config)
    }

    /// The config schema and the results schema, as a manifest has them.
    pub fn schemas(&self) -> [Value; 2] {
        let drop_rust_details =
            schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| {
                schema.remove("format");
                schema.remove("writeOnly");
            });
        // Self-contained, since `coworld` follows no `$ref` when it looks for `tokens`.
        let mut generator = schemars::generate::SchemaSettings::draft2020_12()
            .with(|settings| settings.inline_subschemas = true)
            .with_transform(drop_rust_details)
            .into_generator();
        let mut config = generator.root_schema_for::<Config<G>>().to_value();
        let [fewest, most] = self.about.slots;
        for list in ["tokens", "players"] {
            config["properties"][list]["minItems"] = fewest.into();
            config["properties"][list]["maxItems"] = most.into();
        }
        config["required"] = json::value(&["tokens", "players"]);
        if let Some(untyped) = &self.untyped {
            let timeout = self.about.action_timeout_seconds;
            config["properties"]["action_timeout_seconds"]["default"] = timeout.into();
            add_schema(&mut config, untyped.schema.clone());
        }
        [config, generator.root_schema_for::<Results<G>>().to_value()]
    }
}

/// Adds a game's own schema to that of the shared fields.
fn add_schema(shared: &mut Value, own: Object) {
    for (keyword, value) in own {
        match (&mut shared[&keyword], value) {
            (Value::Object(known), Value::Object(more)) => known.extend(more),
            (Value::Array(known), Value::Array(more)) => known.extend(more),
            (known, value) => *known = value,
        }
    }
}
