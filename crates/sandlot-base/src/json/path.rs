//! Paths to the values in a JSON document, and the lines at which those stand.

use std::collections::HashMap;
use std::fmt;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::text;

/// One step from a value to a value inside it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// To the field of an object that has this name.
    Key(String),
    /// To an item of an array, counted from 0.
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
pub struct JsonPath(
    /// The steps from the top of the document.
    pub Vec<Step>,
);

impl JsonPath {
    /// The path of one step from the top of the document.
    pub fn of(step: impl Into<Step>) -> Self {
        Self(vec![step.into()])
    }

    /// This path, one step longer.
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

    /// The value at this path, if `document` has one.
    pub fn find_in<'a>(&self, document: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(document, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.get(index),
        })
    }

    /// The line in `source` of this value, or of the nearest one around it that exists.
    pub fn line_in(&self, source: &str) -> usize {
        let before = &source.as_bytes()[..self.offset_in(source)];
        memchr::memchr_iter(b'\n', before).count() + 1
    }

    /// Like [`Self::line_in`], but in bytes from the start of `source`.
    pub fn offset_in(&self, source: &str) -> usize {
        let mut here = source.trim_start();
        for step in &self.0 {
            match source_of_child(here, step) {
                Some(child) => here = child,
                None => break,
            }
        }
        // `here` is a slice of `source`, since raw values borrow what they were parsed from.
        here.as_ptr().addr() - source.as_ptr().addr()
    }
}

/// The part of the JSON text `parent` that `step` leads to.
fn source_of_child<'a>(parent: &'a str, step: &Step) -> Option<&'a str> {
    let child = match step {
        Step::Key(key) => {
            let fields: HashMap<String, &RawValue> = serde_json::from_str(parent).ok()?;
            *fields.get(key)?
        }
        Step::Index(index) => {
            let items: Vec<&RawValue> = serde_json::from_str(parent).ok()?;
            *items.get(*index)?
        }
    };
    Some(child.get())
}

impl fmt::Display for JsonPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("(top level)");
        }
        for (depth, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Key(key) if depth == 0 => f.write_str(&text::shorten(key, 60))?,
                Step::Key(key) => write!(f, ".{}", text::shorten(key, 60))?,
            }
        }
        Ok(())
    }
}

/// The first place at which two values differ. `5` and `5.0` are the same.
pub fn first_difference(one: &Value, other: &Value) -> Option<JsonPath> {
    let below = |step: Step, one: Option<&Value>, other: Option<&Value>| {
        let mut path = one
            .zip(other)
            .map_or(Some(JsonPath::default()), |(one, other)| {
                first_difference(one, other)
            })?;
        path.0.insert(0, step);
        Some(path)
    };
    match (one, other) {
        (Value::Array(one), Value::Array(other)) => (0..one.len().max(other.len()))
            .find_map(|index| below(index.into(), one.get(index), other.get(index))),
        (Value::Object(one), Value::Object(other)) => {
            let mut keys = one
                .keys()
                .chain(other.keys().filter(|key| !one.contains_key(*key)));
            keys.find_map(|key| below(key.as_str().into(), one.get(key), other.get(key)))
        }
        (Value::Number(one), Value::Number(other))
            if one.is_f64() != other.is_f64() && one.as_f64() == other.as_f64() =>
        {
            None
        }
        _ => (one != other).then(JsonPath::default),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::parse;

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
}
