//! Which config an episode gets.

use sandlot_base::error::{Error, Result};
use sandlot_base::json::JsonPath;
use sandlot_base::{json, text};
use sandlot_core::About;
use sandlot_manifest::{Expected, Manifest, Request};
use serde_json::Value;

use super::{EpisodeSpec, Extent, seed_value};
use crate::episode::Control;
use crate::profile;

/// The config field with the deadline of an ask.
pub const ACTION_TIMEOUT: &str = "action_timeout_seconds";
/// The config field with how long a game waits for its players.
pub const CONNECT_TIMEOUT: &str = "player_connect_timeout_seconds";

pub struct Config {
    pub value: Value,
    pub name: String,
    pub slots: usize,
}

impl Config {
    pub fn choose(
        manifest: &Manifest,
        spec: &EpisodeSpec,
        request: Option<&Request>,
        control: &Control,
    ) -> Result<Self> {
        let (mut value, name) = match (request, &spec.variant) {
            (Some(request), _) => (
                request.game_config.clone(),
                "the episode request".to_owned(),
            ),
            (None, None) => (
                manifest.fixture.game_config.clone(),
                "the certification fixture".to_owned(),
            ),
            (None, Some(id)) => {
                let variant = manifest
                    .variants
                    .iter()
                    .find(|variant| variant.id == *id)
                    .ok_or_else(|| {
                        let ids: Vec<_> = manifest
                            .variants
                            .iter()
                            .map(|variant| &*variant.id)
                            .collect();
                        Error::input(format!("{} has no variant `{id}`", manifest.game.name))
                            .hint(text::choose_from(id, &ids))
                    })?;
                (variant.game_config.clone(), format!("variant {id}"))
            }
        };
        for (key, setting) in &spec.settings {
            value[key] = setting.clone();
        }
        let is_on_the_sdk = profile::is_on_the_sdk(&manifest.document);
        if is_on_the_sdk {
            choose_slots(&mut value, manifest, spec)?;
        }
        if let Some(seed) = spec.seed {
            value["seed"] = seed_value(seed);
        }
        Expected::config_of(&manifest.document).write_integers(&mut value, &JsonPath::default())?;
        if let Some(seed) = value.get_mut("seed") {
            json::whole_floats_to_integers(seed);
        }
        let slots = match request {
            Some(request) => Some(request.players.len() as u64),
            None => manifest.slots(&value, spec.variant.is_none()).or_else(|| {
                // A hosted league would choose; to see whether it starts, the fewest will do.
                (spec.options.extent != Extent::Whole).then(|| manifest.slot_bounds().0)
            }),
        };
        let named = Some(spec.players.len() as u64).filter(|&count| count > 1);
        let slots = slots.or(named).ok_or_else(|| {
            Error::input(format!("{name} does not say how many slots it has"))
                .hint("give its config a `players` array or `num_agents`, for example with --set")
        })?;
        let config = Self {
            value,
            name,
            slots: slots as usize,
        };
        config.validate(manifest, &config.value)?;
        let set = spec
            .settings
            .iter()
            .map(|(key, _)| &**key)
            .filter(|&key| !is_on_the_sdk || key != "slots")
            .chain(spec.seed.map(|_| "seed"));
        for key in set.filter(|key| manifest.config_field(key).is_none()) {
            let known: Vec<_> = manifest.config_field_names().collect();
            control.warn(format!(
                "the game declares no `{key}`, and may ignore it; {}",
                text::choose_from(key, &known)
            ));
        }
        Ok(config)
    }

    pub fn validate(&self, manifest: &Manifest, value: &Value) -> Result<()> {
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
    pub fn wait_for_people(&mut self, manifest: &Manifest, spec: &EpisodeSpec, control: &Control) {
        // Someone at a debugger needs longer than someone at play. The schema may allow less.
        let per_ask = if spec.options.is_for_people {
            120.0
        } else {
            600.0
        };
        for (key, seconds) in [(ACTION_TIMEOUT, per_ask), (CONNECT_TIMEOUT, 3000.0)] {
            let is_set = spec.settings.iter().any(|(set, _)| set == key);
            let Some(field) = manifest.config_field(key).filter(|_| !is_set) else {
                continue;
            };
            let seconds = field["maximum"]
                .as_f64()
                .map_or(seconds, |most| most.min(seconds)) as u64;
            let mut patient = self.value.clone();
            patient[key] = seconds.into();
            if self.validate(manifest, &patient).is_ok() {
                control.note(format!(
                    "{key} is {seconds}, for the external slot; --set changes that"
                ));
                self.value = patient;
            }
        }
    }
}

/// A game on the SDK has as many slots as `slots` is set to. With neither that nor a variant, it has
/// one for each player that is named, if it can.
fn choose_slots(config: &mut Value, manifest: &Manifest, spec: &EpisodeSpec) -> Result<()> {
    let (fewest, most) = manifest.slot_bounds();
    let fits = |slots: &u64| (fewest..=most).contains(slots);
    let set = config
        .as_object_mut()
        .and_then(|fields| fields.shift_remove("slots"));
    let is_left_open =
        spec.variant.is_none() && spec.settings.iter().all(|(key, _)| key != "players");
    let slots = match set {
        Some(set) => Some(json::whole(&set).ok().filter(fits).ok_or_else(|| {
            Error::input(format!(
                "{} cannot have {} slots",
                manifest.game.name,
                json::brief(&set)
            ))
            .hint(format!("set slots to a number from {fewest} to {most}"))
        })?),
        None => Some(spec.players.len() as u64)
            .filter(|count| *count > 1 && is_left_open && fits(count)),
    };
    let has = config["players"]
        .as_array()
        .map(|players| players.len() as u64);
    if let Some(slots) = slots.filter(|_| slots != has) {
        config["players"] = About::players(slots as usize);
    }
    Ok(())
}
