//! Shortens a game's waits for a drill, as far as its schema allows.

use std::time::Duration;

use sandlot_run::drill::Drill;
use sandlot_run::plan::{ACTION_TIMEOUT, CONNECT_TIMEOUT, Plan};
use serde_json::Value;

/// Tried in turn when a game's schema refuses a shorter one.
const TIMEOUTS: [f64; 9] = [0.002, 0.02, 0.1, 0.25, 1.0, 2.0, 5.0, 10.0, 30.0];
/// A game that waits longer than this for each answer can be slow without being stuck.
const LONGEST_HURRIED_ASK: f64 = 1.0;
/// A field is taken for a deadline if its name has one word from each of these.
const WHAT_IS_TIMED: [&str; 10] = [
    "act", "action", "ask", "decision", "move", "reply", "response", "round", "step", "turn",
];
const WORDS_FOR_TIME: [&str; 7] = ["deadline", "ms", "s", "sec", "seconds", "secs", "timeout"];

pub struct ShortDeadlines {
    pub settings: Vec<(String, Value)>,
    /// The setting that this drill needs, if the game is not known to have a short one.
    pub lacks: Option<&'static str>,
}

impl ShortDeadlines {
    /// `start_up` is how long the smoke episode's programs took to come up, unless they are ours.
    pub fn for_drill(plan: &Plan, drill: Drill, start_up: Option<Duration>) -> Self {
        let (manifest, limit) = (&plan.source.manifest, plan.options.timeout.as_secs_f64());
        // No verdict rests on a reply being in time, so a busy machine cannot change one.
        let ask = match drill {
            _ if !plan.source.profile.speaks_ask_protocol => 0.1,
            Drill::Silent | Drill::Deaf | Drill::Flood => 0.002,
            Drill::Late => 0.1,
            _ => 1.0,
        };
        let connect = match (drill, start_up) {
            (Drill::Absent, None) => 0.25,
            (Drill::Absent, Some(start_up)) => (3.0 * start_up.as_secs_f64())
                .ceil()
                .max(2.0)
                .min(limit / 3.0),
            // This wait ends when all are there, but some games go back to it when a player leaves.
            _ => limit / 2.0,
        };
        let mut settings = Vec::new();
        let mut shorten = |field: &str, wanted: f64| {
            let shorter = shortened(plan, field, wanted);
            let effective = shorter
                .as_ref()
                .and_then(Value::as_f64)
                .or(current(plan, field));
            settings.extend(shorter.map(|value| (field.to_owned(), value)));
            effective.filter(|_| manifest.config_field(field).is_some())
        };
        // A game may read these two without declaring them.
        let has_a_short_wait =
            shorten(CONNECT_TIMEOUT, connect).is_some_and(|wait| wait <= limit / 2.0);
        let has_short_asks =
            shorten(ACTION_TIMEOUT, ask).is_some_and(|wait| wait <= LONGEST_HURRIED_ASK);
        if manifest.config_field(ACTION_TIMEOUT).is_none() {
            for (field, per_second) in manifest
                .config_field_names()
                .filter_map(|name| Some((name, deadline_unit(name)?)))
            {
                shorten(field, ask * per_second);
            }
        }
        let lacks = match () {
            () if drill == Drill::Absent && !has_a_short_wait => Some(CONNECT_TIMEOUT),
            () if !has_short_asks => Some(ACTION_TIMEOUT),
            () => None,
        };
        Self { settings, lacks }
    }

    /// Only what keeps an absent player from using up the episode's whole time.
    pub fn least(plan: &Plan) -> Vec<(String, Value)> {
        let wait = shortened(
            plan,
            CONNECT_TIMEOUT,
            plan.options.timeout.as_secs_f64() / 2.0,
        );
        wait.map(|wait| (CONNECT_TIMEOUT.to_owned(), wait))
            .into_iter()
            .collect()
    }
}

/// For a name such as `round_seconds` or `turn_timeout_ms`, how many of its units make a second.
fn deadline_unit(name: &str) -> Option<f64> {
    let has_any = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
    (has_any(&WHAT_IS_TIMED) && has_any(&WORDS_FOR_TIME))
        .then(|| if has_any(&["ms"]) { 1000.0 } else { 1.0 })
}

fn current(plan: &Plan, field: &str) -> Option<f64> {
    plan.config[field]
        .as_f64()
        .or_else(|| plan.source.manifest.config_field(field)?["default"].as_f64())
}

/// The least value from `wanted` on that the schema takes for `field`, if that is shorter than now.
fn shortened(plan: &Plan, field: &str, wanted: f64) -> Option<Value> {
    let manifest = &plan.source.manifest;
    let least = manifest
        .config_field(field)
        .and_then(|schema| schema["minimum"].as_f64());
    let candidates = [wanted].into_iter().chain(least).chain(TIMEOUTS);
    let range = wanted..current(plan, field).unwrap_or(f64::INFINITY);
    let as_json = |value: f64| {
        if value.fract() == 0.0 {
            Value::from(value as u64)
        } else {
            value.into()
        }
    };
    let fits = |value: &Value| {
        let mut config = plan.config.clone();
        config[field] = value.clone();
        manifest
            .config_problems(&config, plan.seats.len() as u64)
            .is_empty()
    };
    candidates
        .filter(|candidate| range.contains(candidate))
        .map(as_json)
        .find(fits)
}
