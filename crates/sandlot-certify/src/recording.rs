//! What an episode left, in a form that can be stored and compared.

use sandlot_base::json::{JsonPath, Step, first_difference};
use sandlot_base::{json, text};
use sandlot_run::episode::names;
use serde_json::{Value, json};

use crate::trials::Trial;

const IGNORED: &str = "<ignored>";
/// A longer replay is stored as its hash, so that fixtures stay small.
const LONGEST_STORED: usize = 256 << 10;

/// `{"replay": …, "results": …}`. The replay is first, since it shows where two episodes part.
pub struct Recording(pub Value);

pub struct Difference {
    pub path: JsonPath,
    /// The two sides, in words.
    pub sides: [String; 2],
}

impl Recording {
    pub fn of(trial: &Trial, ignore: &[Pattern]) -> Self {
        let tokens = trial.tokens();
        let read = |bytes: Option<Vec<u8>>| {
            bytes.map_or(Value::Null, |bytes| {
                as_json(&without_tokens(bytes, &tokens))
            })
        };
        Self::new(
            read(trial.replay()),
            read(trial.file(names::RESULTS)),
            ignore,
        )
    }

    pub fn new(replay: Value, results: Value, ignore: &[Pattern]) -> Self {
        let mut both = json!({"replay": replay, "results": results});
        ignore
            .iter()
            .for_each(|pattern| blank(&mut both, &pattern.0));
        Self(both)
    }

    /// The form that a fixture holds.
    pub fn stored(mut self) -> Self {
        let replay = self.0["replay"].to_string();
        if replay.len() > LONGEST_STORED {
            self.0["replay"].sort_all_objects();
            self.0["replay"] = digest(self.0["replay"].to_string().as_bytes());
        }
        self
    }

    pub fn first_difference(&self, other: &Self) -> Option<Difference> {
        let mut path = first_difference(&self.0, &other.0)?;
        // A whole decision says more than one field of it.
        if matches!(&path.0[..], [Step::Key(file), Step::Key(list), _, ..] if file == "replay" && list == "decisions")
        {
            path.0.truncate(3);
        }
        Some(Difference::at(path, [&self.0, &other.0]))
    }
}

impl Difference {
    pub fn at(path: JsonPath, documents: [&Value; 2]) -> Self {
        let show = |document| {
            path.find_in(document)
                .map_or("nothing".to_owned(), |value| {
                    text::shorten(&value.to_string(), 200).into_owned()
                })
        };
        Self {
            sides: documents.map(show),
            path,
        }
    }
}

/// Tokens differ in every episode, and do not belong in a fixture.
fn without_tokens(mut bytes: Vec<u8>, tokens: &[String]) -> Vec<u8> {
    for token in tokens {
        let starts: Vec<_> = memchr::memmem::find_iter(&bytes, token).collect();
        starts
            .into_iter()
            .for_each(|start| bytes[start..start + token.len()].fill(b'*'));
    }
    bytes
}

/// JSON as it is, JSON lines as an array, and anything else as its hash.
fn as_json(bytes: &[u8]) -> Value {
    let parse = |text: &str| {
        let text = json::replace_non_finite(text, "null");
        let mut values = serde_json::Deserializer::from_str(&text)
            .into_iter()
            .collect::<Result<Vec<Value>, _>>()
            .ok()?;
        if values.len() == 1 {
            values.pop()
        } else {
            Some(values.into())
        }
    };
    sandlot_io::files::decode("", bytes)
        .ok()
        .and_then(|text| parse(&text))
        .unwrap_or_else(|| digest(bytes))
}

fn digest(bytes: &[u8]) -> Value {
    json!({"sha256": text::sha256_hex(bytes), "bytes": bytes.len()})
}

/// A path to ignore, such as `replay.frames[*].time`.
#[derive(Clone)]
pub struct Pattern(Vec<String>);

impl Pattern {
    pub fn parse(text: &str) -> Option<Self> {
        let parts = text
            .trim()
            .trim_start_matches('$')
            .split(['.', '[', ']', '/'])
            .filter(|part| !part.is_empty());
        let parts: Vec<_> = parts.map(str::to_owned).collect();
        ["results", "replay"]
            .contains(&parts.first()?.as_str())
            .then_some(Self(parts))
    }
}

fn blank(value: &mut Value, pattern: &[String]) {
    let Some((part, rest)) = pattern.split_first() else {
        return *value = IGNORED.into();
    };
    let matches = |name: &str| part == "*" || part == name;
    match value {
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .filter(|(index, _)| matches(&index.to_string()))
            .for_each(|(_, item)| blank(item, rest)),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(key, _)| matches(key))
            .for_each(|(_, field)| blank(field, rest)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_difference_outside_the_ignored_paths_is_found() {
        let ignore =
            ["replay.frames[*].time", "/results/at"].map(|text| Pattern::parse(text).unwrap());
        let recording = |time: u8, last: Value| {
            Recording::new(
                json!({"frames": [{"time": time, "x": 1.0}, last]}),
                json!({"at": time}),
                &ignore,
            )
        };
        assert!(
            recording(1, json!(2))
                .first_difference(&recording(9, json!(2.0)))
                .is_none()
        );
        let found = recording(1, json!({}))
            .first_difference(&recording(9, json!({"x": 3})))
            .unwrap();
        assert_eq!(
            (found.path.to_string(), found.sides),
            (
                "replay.frames[1].x".to_owned(),
                ["nothing", "3"].map(String::from)
            )
        );
    }

    #[test]
    fn any_replay_becomes_json() {
        assert_eq!(
            as_json(b"{\"a\":NaN}\n{\"a\":\"NaN\"}\n"),
            json!([{"a": null}, {"a": "NaN"}])
        );
        assert_eq!(as_json(b"\xff\x00")["bytes"], 2);
    }
}
