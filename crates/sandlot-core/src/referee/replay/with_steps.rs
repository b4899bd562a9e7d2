//! Format 2: a replay that also holds what spectators saw, so that a viewer needs no rules.

use sandlot_base::{json, text};
use serde_json::Value;

use super::recording::{Notes, Recording, Step};
use super::simulation::{check_results, play_again};
use super::{FORMAT_WITH_STEPS, Stored};
use crate::linked::Linked;
use crate::referee::{Config, Player, Results};
use crate::{Bounded, Decision, Game, fault};

/// Larger steps are joined in pairs until they fit, which leaves room for the rest of a replay.
const STEPS_LIMIT: usize = 16 << 20;

/// The steps come from playing the episode again, so this also finds rules that do not repeat.
pub fn write<G: Game>(
    config: &Config<G>,
    decisions: &[Decision<G>],
    results: &Results<G>,
) -> String {
    let seeded = Config {
        seed: results.seed.map(Bounded),
        ..config.clone()
    };
    let decisions = json::typed(&fault::value("an action", &decisions));
    let mut stored = Stored {
        format: FORMAT_WITH_STEPS,
        game: config.about.name.clone(),
        title: Some(config.about.title.clone()),
        rules_version: config.about.rules_version,
        config: json::value(&seeded),
        decisions: decisions.unwrap_or_else(|why| fault::raise(format!("the decisions{why}"))),
        results: fault::value("the outcome", results),
        steps: Vec::new(),
        sha256: String::new(),
    };
    let again = play_again(&seeded, &stored, &Notes::default())
        .and_then(|(recording, _)| check_results(&stored, &recording.results).map(|()| recording));
    let recording = again.unwrap_or_else(|why| {
        fault::raise(format!(
            "the same seed and moves played differently a second time, so chance comes from elsewhere than the seed, or state outlives its episode: {why}"
        ))
    });
    stored.steps = within_the_limit(recording.steps);
    stored.sha256 = digest(&stored);
    lay_out(&stored)
}

fn within_the_limit<G: Game>(mut steps: Vec<Step<G>>) -> Vec<Value> {
    let size = |steps: &[Step<G>]| -> usize {
        let sizes = steps
            .iter()
            .map(|step| fault::compact("a view", step).len());
        sizes.sum()
    };
    while size(&steps) > STEPS_LIMIT && steps.len() > 1 {
        let mut rest = steps.into_iter();
        steps = Vec::new();
        while let Some(step) = rest.next() {
            steps.push(match rest.next() {
                Some(next) => step.followed_by(next),
                None => step,
            });
        }
    }
    steps.iter().map(json::value).collect()
}

/// It does not depend on the order of keys or the spelling of numbers, which a reformatting changes.
fn digest(stored: &Stored) -> String {
    let mut content = json::value(stored);
    content["sha256"] = Value::Null;
    content.sort_all_objects();
    json::whole_floats_to_integers(&mut content);
    text::sha256_hex(content.to_string().as_bytes())
}

/// A line for each field, and for each decision and step.
fn lay_out(stored: &Stored) -> String {
    let field = |(key, value): (&String, &Value)| match value {
        Value::Array(items) => {
            let lines: Vec<_> = items.iter().map(Value::to_string).collect();
            format!("\"{key}\":[\n{}\n]", lines.join(",\n"))
        }
        other => format!("\"{key}\":{other}"),
    };
    let document = json::value(stored);
    let fields: Vec<_> = document
        .as_object()
        .into_iter()
        .flatten()
        .map(field)
        .collect();
    format!("{{{}}}\n", fields.join(",\n"))
}

impl Stored {
    pub(super) fn has_its_digest(&self) -> bool {
        digest(self) == self.sha256
    }

    /// The steps that a replay of format 2 holds. They are checked against its digest, and not
    /// against any rules.
    pub fn recording(&self, notes: &Notes) -> Result<Recording<Linked>, String> {
        if self.format != FORMAT_WITH_STEPS {
            let format = self.format;
            return Err(format!(
                "it has format {format}, and only format {FORMAT_WITH_STEPS} is shown without its rules"
            ));
        } else if !self.has_its_digest() {
            return Err(super::simulation::CHANGED.to_owned());
        }
        let read = |step: &Value| {
            let mut step = step.clone();
            json::whole_floats_to_integers(&mut step);
            json::typed(&step).map_err(|why| format!("steps: {why}"))
        };
        let mut steps: Vec<_> = self.steps.iter().map(read).collect::<Result<_, _>>()?;
        let players: Vec<Player> = json::typed(&self.config["players"])?;
        let has_a_stranger = self.decisions.iter().any(|it| it.slot >= players.len());
        if steps.is_empty() || has_a_stranger {
            return Err("the referee never writes such a replay".to_owned());
        }
        notes.place_in_steps(&self.decisions, &mut steps);
        let mut results = self.results.clone();
        json::whole_floats_to_integers(&mut results);
        Ok(Recording {
            game: self.game.clone(),
            players: notes.players(&players),
            steps,
            results: json::typed(&results).map_err(|why| format!("results: {why}"))?,
        })
    }
}
