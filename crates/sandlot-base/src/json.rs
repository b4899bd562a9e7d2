//! JSON with places: errors that name a line, and paths that lead back to one.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Number, Value};

use crate::error::{Error, Result};
use crate::text;

pub type Object = Map<String, Value>;

/// Parses a whole document. `name` is what the user knows it by.
pub fn parse<T: DeserializeOwned>(name: &str, source: &str) -> Result<T> {
    serde_json::from_str(source).map_err(|error| {
        let message = error.to_string();
        let what = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(what, _)| what);
        let hint = match what {
            _ if source.trim().is_empty() => "the file is empty",
            _ if error.is_eof() => {
                "the file ends too early: is it cut short, or a bracket missing?"
            }
            "trailing comma" => "remove the comma after the last item",
            "recursion limit exceeded" => "values may be nested 127 deep at most",
            _ if error.is_data() => "correct the value there",
            _ => "correct the JSON there; it allows no comments, and only double quotes",
        };
        Error::input(format!(
            "{name}:{}:{}: {what}",
            error.line(),
            error.column()
        ))
        .hint(hint)
    })
}

/// Replaces `NaN` and `Infinity`, which Python writes and reads as if they were JSON.
pub fn replace_non_finite<'a>(source: &'a str, with: &str) -> Cow<'a, str> {
    if !source.contains("NaN") && !source.contains("Infinity") {
        return Cow::Borrowed(source);
    }
    let Ok(tokens) = regex::Regex::new(r#""(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#) else {
        return Cow::Borrowed(source);
    };
    tokens.replace_all(source, |found: &regex::Captures| {
        found.get(1).map_or(&found[0], |_| with).to_owned()
    })
}

/// Reads `value` as a `T`, or says which field is wrong.
pub fn typed<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().iter().len() {
        0 => error.inner().to_string(),
        _ => format!("{}: {}", error.path(), error.inner()),
    })
}

// Our types have string keys and derived impls, so serialising them cannot fail.

/// The name that a plain enum variant has in JSON. Empty for anything but a string.
pub fn word(variant: impl Serialize) -> String {
    value(&variant).as_str().unwrap_or_default().to_owned()
}

pub fn compact(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Two-space indent and a final newline.
pub fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

/// Like [`pretty`], but whatever fits on one line stays on one.
pub fn readable(value: &Value) -> String {
    fn lay_out(value: &Value, indent: &str) -> String {
        let (one_line, inner) = (value.to_string(), format!("{indent}  "));
        let (lines, [open, close]): (Vec<_>, _) = match value {
            _ if one_line.len() <= 120 => return one_line,
            Value::Array(items) => (
                items.iter().map(|item| lay_out(item, &inner)).collect(),
                ['[', ']'],
            ),
            Value::Object(fields) => {
                let line = |(key, field)| format!("{}: {}", compact(key), lay_out(field, &inner));
                (fields.iter().map(line).collect(), ['{', '}'])
            }
            _ => return one_line,
        };
        format!(
            "{open}\n{inner}{}\n{indent}{close}",
            lines.join(&format!(",\n{inner}"))
        )
    }
    lay_out(value, "") + "\n"
}

pub fn value(value: &impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

/// A value as it is quoted in a message.
pub fn brief(value: &Value) -> String {
    text::shorten(&value.to_string(), 60).into_owned()
}

/// Whether a whole number may have lost digits when it was read as this float.
pub fn may_be_rounded(float: f64) -> bool {
    // A float prints with the fewest digits that give it back, and any 15 digits survive being one.
    float.abs() >= (1u64 << 53) as f64 && float.to_string().trim_matches(['-', '0']).len() > 15
}

/// For `deserialize_with`: an integer, however it is spelt.
pub fn whole<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    let mut value = Value::deserialize(deserializer)?;
    whole_floats_to_integers(&mut value);
    T::deserialize(value).map_err(serde::de::Error::custom)
}

/// Rewrites `5.0` as `5` throughout, since JSON does not tell them apart and serde does.
pub fn whole_floats_to_integers(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            let exact = number.as_f64().filter(|&float| !may_be_rounded(float));
            let whole = exact.and_then(|float| float.to_string().parse().ok());
            if let Some(whole) = whole.and_then(Number::from_i128) {
                *number = whole;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(whole_floats_to_integers),
        Value::Object(fields) => fields.values_mut().for_each(whole_floats_to_integers),
        _ => {}
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Key(String),
    Index(usize),
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

/// The way to a value in a document, shown as `variants[0].game_config`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JsonPath(pub Vec<Step>);

impl JsonPath {
    pub fn of(step: impl Into<Step>) -> Self {
        Self(vec![step.into()])
    }

    pub fn join(&self, step: impl Into<Step>) -> Self {
        let mut path = self.clone();
        path.0.push(step.into());
        path
    }

    /// Continues along a JSON pointer. `value` is where it starts, and tells keys from indexes.
    pub fn follow(&self, pointer: &str, mut value: &Value) -> Self {
        let mut path = self.clone();
        for part in pointer.split('/').skip(1) {
            let key = part.replace("~1", "/").replace("~0", "~");
            if let (Value::Array(_), Ok(index)) = (value, key.parse::<usize>()) {
                value = &value[index];
                path.0.push(Step::Index(index));
            } else {
                value = &value[&key];
                path.0.push(Step::Key(key));
            }
        }
        path
    }

    pub fn find_in<'a>(&self, document: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(document, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.get(index),
        })
    }

    /// The line in `source` of this value, or of the nearest one around it that exists.
    pub fn line_in(&self, source: &str) -> usize {
        memchr::memchr_iter(b'\n', &source.as_bytes()[..self.offset_in(source)]).count() + 1
    }

    /// The same as a count of bytes.
    pub fn offset_in(&self, source: &str) -> usize {
        let mut here = source.trim_start();
        for step in &self.0 {
            let child = match step {
                Step::Key(key) => serde_json::from_str::<HashMap<String, &RawValue>>(here)
                    .ok()
                    .and_then(|fields| fields.get(key).copied()),
                Step::Index(index) => serde_json::from_str::<Vec<&RawValue>>(here)
                    .ok()
                    .and_then(|items| items.get(*index).copied()),
            };
            let Some(child) = child else { break };
            here = child.get();
        }
        here.as_ptr().addr() - source.as_ptr().addr()
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("(top level)");
        }
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(depth, step)| match step {
                Step::Index(index) => write!(f, "[{index}]"),
                Step::Key(key) if depth == 0 => f.write_str(&text::shorten(key, 60)),
                Step::Key(key) => write!(f, ".{}", text::shorten(key, 60)),
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_leads_to_its_line() {
        let source = "\n{\"a\": [\r\n1,\n{\"b\":\n2}]}";
        let document: Value = parse("f", source).unwrap();
        let path = JsonPath::default().follow("/a/1/b", &document);
        assert_eq!(
            (path.to_string(), path.line_in(source)),
            ("a[1].b".to_owned(), 5)
        );
        assert_eq!(JsonPath::of("a").join(1).join("absent").line_in(source), 4);
    }

    #[test]
    fn a_float_becomes_an_integer_only_if_it_is_surely_that_one() {
        let source = "[9.0, 1e2, -0.0, 1e19, 2.5, 9007199254740993.0, 1e20]";
        let mut numbers: Value = parse("f", source).unwrap();
        whole_floats_to_integers(&mut numbers);
        let integers = numbers
            .as_array()
            .unwrap()
            .iter()
            .filter(|number| !number.is_f64());
        assert_eq!(text::list(integers), "9, 100, 0, 10000000000000000000");
    }

    #[test]
    fn a_syntax_error_names_its_place() {
        let error = parse::<Value>("m.json", "{\n \"a\": 1,\n}").unwrap_err();
        assert_eq!(error.message, "m.json:3:1: trailing comma");
    }
}
