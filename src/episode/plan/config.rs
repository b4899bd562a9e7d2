//! Which config an episode gets, and which seeds.

use serde_json::Value;

use super::{Order, Purpose};
use crate::episode::Control;
use crate::manifest::{Manifest, Request};
use crate::util::error::{Error, Result};
use crate::util::{json, random, text};

pub const ACTION_TIMEOUT: &str = "action_timeout_seconds";
pub const CONNECT_TIMEOUT: &str = "player_connect_timeout_seconds";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seeds {
    /// Episode k, from 0, gets this plus k.
    From(i64),
    /// Each gets its own from the system, from `low` on and fewer than `span` above it.
    Drawn { low: i64, span: u64 },
    /// The game takes none.
    None,
}

impl Seeds {
    /// A seed that is the same on every run.
    pub fn fixed(self) -> Option<i64> {
        match self {
            Self::From(seed) => Some(seed),
            Self::Drawn { low, .. } => Some(low + 1),
            Self::None => None,
        }
    }

    /// `key` was drawn from the system for this batch, so a pair's two episodes agree on their
    /// seed, in whatever order and in whichever run they are played.
    pub fn nth(self, index: u64, key: &str) -> Option<i64> {
        match self {
            Self::From(first) => Some(first.saturating_add_unsigned(index)),
            Self::Drawn { low, span } => Some(low.saturating_add_unsigned(
                random::derived(&[key.as_bytes(), &index.to_le_bytes()]) % span,
            )),
            Self::None => None,
        }
    }
}

pub struct Config {
    pub value: Value,
    pub name: String,
    pub slots: usize,
}

impl Config {
    pub fn choose(
        manifest: &Manifest,
        order: &Order,
        request: Option<&Request>,
        control: &Control,
    ) -> Result<Self> {
        let (mut value, name) = match (request, &order.variant) {
            (Some(request), _) => (request.game_config.clone(), "the episode request".to_owned()),
            (None, None) => {
                (manifest.fixture.game_config.clone(), "the certification fixture".to_owned())
            }
            (None, Some(id)) => {
                let variant =
                    manifest.variants.iter().find(|variant| variant.id == *id).ok_or_else(
                        || {
                            let ids: Vec<_> =
                                manifest.variants.iter().map(|variant| &*variant.id).collect();
                            Error::input(format!("{} has no variant `{id}`", manifest.game.name))
                                .hint(text::choose_from(id, &ids))
                        },
                    )?;
                (variant.game_config.clone(), format!("variant {id}"))
            }
        };
        for (key, setting) in &order.settings {
            value[key] = setting.clone();
        }
        if let Some(seed) = order.seed {
            value["seed"] = seed.into();
        }
        if let Some(seed) = value.get_mut("seed") {
            json::whole_floats_to_integers(seed);
        }
        let slots = match request {
            Some(request) => Some(request.players.len() as u64),
            None => manifest.slots(&value, order.variant.is_none()).or_else(|| {
                // A hosted league would choose; to see whether it starts, the fewest will do.
                matches!(order.options.purpose, Purpose::Probes | Purpose::Replay)
                    .then(|| manifest.slot_bounds().0)
            }),
        };
        let slots = slots.ok_or_else(|| {
            Error::input(format!("{name} does not say how many slots it has"))
                .hint("give its config a `players` array or `num_agents`, for example with --set")
        })?;
        let config = Self { value, name, slots: slots as usize };
        config.validate(manifest, &config.value)?;
        let set = order.settings.iter().map(|(key, _)| &**key).chain(order.seed.map(|_| "seed"));
        for key in set.filter(|key| manifest.config_field(key).is_none()) {
            let known: Vec<_> = manifest.config_field_names().collect();
            control.warn(format!(
                "the game declares no `{key}`, and may ignore it; {}",
                text::choose_from(key, &known)
            ));
        }
        Ok(config)
    }

    fn validate(&self, manifest: &Manifest, value: &Value) -> Result<()> {
        match manifest.config_problems(value, self.slots as u64) {
            problems if problems.is_empty() => Ok(()),
            problems => Err(Error::input(format!(
                "this is not a config that {} accepts",
                manifest.game.name
            ))
            .causes(problems)
            .hint(format!(
                "it comes from {}, --set and --seed; game.config_schema has the ranges",
                self.name
            ))),
        }
    }

    /// Lengthens the deadlines that the game has and the user has not set.
    pub fn wait_for_people(&mut self, manifest: &Manifest, order: &Order, control: &Control) {
        // Someone at a debugger needs longer than someone at play. The schema may allow less.
        let per_ask = if order.options.purpose == Purpose::Show { 120.0 } else { 600.0 };
        for (key, seconds) in [(ACTION_TIMEOUT, per_ask), (CONNECT_TIMEOUT, 3000.0)] {
            let is_set = order.settings.iter().any(|(set, _)| set == key);
            let Some(field) = manifest.config_field(key).filter(|_| !is_set) else { continue };
            let seconds =
                field["maximum"].as_f64().map_or(seconds, |most| most.min(seconds)) as u64;
            let mut patient = self.value.clone();
            patient[key] = seconds.into();
            if self.validate(manifest, &patient).is_ok() {
                control
                    .note(format!("{key} is {seconds}, for the external slot; --set changes that"));
                self.value = patient;
            }
        }
    }

    /// Replaces the config's seed by a new one from the system.
    pub fn draw(&mut self, manifest: &Manifest, order: &Order, control: &Control) -> Result<Seeds> {
        let own = self.value.as_object_mut().and_then(|fields| fields.shift_remove("seed"));
        if let Seeds::Drawn { low, span } = self.check(manifest, order, control)? {
            // A certification also plays the next seed.
            let drawn = Seeds::Drawn { low, span: span - 1 }.nth(0, &random::token()?);
            return Ok(Seeds::From(drawn.unwrap_or(low)));
        }
        own.into_iter().for_each(|seed| self.value["seed"] = seed);
        self.check(manifest, order, control)
    }

    /// Picks the seeds, and checks that the last of them is as valid as the first.
    pub fn check(&self, manifest: &Manifest, order: &Order, control: &Control) -> Result<Seeds> {
        let with_seed = |seed: i64| {
            let mut value = self.value.clone();
            value["seed"] = seed.into();
            self.validate(manifest, &value)
        };
        if let Some(first) = self.value["seed"].as_i64() {
            let last = first.checked_add_unsigned(order.seeds_needed.saturating_sub(1));
            let hint = "each episode adds one to the seed: start from a lower --seed";
            with_seed(
                last.ok_or_else(|| Error::input("the last seed would pass 2^63").hint(hint))?,
            )
            .map_err(|error| error.hint(hint))?;
            return Ok(Seeds::From(first));
        }
        if let Some(field) = manifest.config_field("seed").filter(|_| self.value["seed"].is_null())
        {
            // A game that states no range may well keep its seed in 32 bits.
            let low = field["minimum"].as_i64().unwrap_or(0).max(0);
            let high = field["maximum"]
                .as_f64()
                .map_or(i32::MAX.into(), |most| most as i64)
                .min((1 << 53) - 1);
            if low < high
                && with_seed(low + 1).is_ok()
                && with_seed(high).is_ok()
                && with_seed(low).is_ok()
            {
                return Ok(Seeds::Drawn { low, span: (high - low + 1) as u64 });
            }
        }
        if order.seeds_needed > 1 {
            control.warn("this game takes no integer `seed`, so its episodes may all be the same");
        }
        Ok(Seeds::None)
    }
}
