//! Says how a request that was not recorded differs from the nearest one that was.

use std::collections::HashMap;

use sandlot_base::json::{self, first_difference};
use sandlot_base::text;
use serde_json::Value;

use super::{Place, Recording};
use crate::Call;
use crate::call::tree;
use crate::question::Question;

const MOST_COMPARED: usize = 2000;
/// In characters, before and after the first that differs.
const CONTEXT: usize = 50;

impl Recording {
    /// A line for each thing that there is to say.
    pub fn explain_miss(&self, question: &Question, place: Place) -> Vec<String> {
        if self.by_key.contains_key(&question.key) {
            let times = text::count(place.occurrence + 1, "time");
            return vec![format!(
                "it was sent {times} in this episode, and recorded less often"
            )];
        }
        let Some(nearest) = self.nearest(question, place) else {
            return vec!["the recording holds no call".to_owned()];
        };
        let seed = nearest
            .seed
            .map(|seed| format!(", seed {seed}"))
            .unwrap_or_default();
        let which = format!(
            "the nearest is the call {} (episode {}{seed})",
            nearest.id, nearest.episode
        );
        let [recorded, sent] = [&nearest.request, &question.stored].map(|body| tree(body));
        let Some(path) = first_difference(&recorded, &sent) else {
            return vec![format!(
                "{which}, on the route `{}`",
                json::word(nearest.route)
            )];
        };
        let [recorded, sent] = excerpts([path.find_in(&recorded), path.find_in(&sent)]);
        vec![
            format!("{which}, which differs at {path}"),
            format!("recorded: {recorded}"),
            format!("now:      {sent}"),
        ]
    }

    /// Of the calls whose place is most like this one, that with the fewest other words.
    fn nearest(&self, question: &Question, place: Place) -> Option<&Call> {
        let best = self.calls.iter().map(|call| place.likeness(call)).max()?;
        let alike = self
            .calls
            .iter()
            .filter(|call| place.likeness(call) == best);
        let mut wanted = HashMap::<_, i64>::new();
        words(question.stored.get()).for_each(|word| *wanted.entry(word).or_default() += 1);
        alike.take(MOST_COMPARED).min_by_key(|call| {
            let mut surplus = wanted.clone();
            words(call.request.get()).for_each(|word| *surplus.entry(word).or_default() -= 1);
            surplus.values().map(|count| count.abs()).sum::<i64>()
        })
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

/// The two values around the place where they part.
fn excerpts(values: [Option<&Value>; 2]) -> [String; 2] {
    let texts = values.map(|value| match value {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => "(nothing)".to_owned(),
    });
    let pairs = texts[0].chars().zip(texts[1].chars());
    let shared = pairs.take_while(|(one, other)| one == other).count();
    let skipped = shared.saturating_sub(CONTEXT);
    texts.map(|text| {
        let rest: String = text.chars().skip(skipped).take(2 * CONTEXT + 1).collect();
        let start = if skipped > 0 { "…" } else { "" };
        format!(
            "{start}{}",
            text::shorten(&rest, 2 * CONTEXT).replace('\n', "\\n")
        )
    })
}
