//! Reads a JSON document against a table of its fields.
//!
//! serde would stop at the first problem. This reports them all, accepts what `coworld`'s own
//! types accept (`"5"` for 5, `null` for an absent field), and spells the defaults out.

use sandlot_base::json::{JsonPath, Object};
use sandlot_base::{json, text};
use serde_json::Value;

use crate::problem::Problems;

pub enum Shape {
    /// A string, and a test that says what it must be if it is not.
    Text(fn(&str) -> Result<(), &'static str>),
    OneOf(&'static [&'static str]),
    Integer(i64, i64),
    /// The number 1, in no other spelling.
    One,
    /// An object whose inside is not ours to judge.
    FreeForm,
    /// An object with any keys, and these values.
    Map(&'static Shape),
    /// At least this many items.
    List(&'static Shape, usize),
    /// Fields in groups, so that shapes can share some.
    Record(&'static [&'static [Field]]),
    /// One of several records, told apart by their content.
    Either(fn(&Value) -> &'static Shape),
}

pub struct Field(pub &'static str, pub &'static Shape, pub Presence);

pub enum Presence {
    Required,
    /// May be absent or `null`.
    Optional,
    /// May be absent, and is then this JSON.
    Default(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnknownFields {
    Refuse,
    Drop,
}

pub struct Reader<'a> {
    pub unknown: UnknownFields,
    pub problems: &'a mut Problems,
}

impl Reader<'_> {
    /// `value` in its normal form. What is wrong is reported, and becomes `null`.
    pub fn read(&mut self, shape: &Shape, value: &Value, path: &JsonPath) -> Value {
        let expected = match (shape, value) {
            (Shape::Text(test), Value::String(text)) => match test(text) {
                Ok(()) => return value.clone(),
                Err(expected) => expected.to_owned(),
            },
            (Shape::Text(_), Value::Number(_) | Value::Bool(_)) => "a string, in quotes".to_owned(),
            (Shape::Text(_), _) => "a string".to_owned(),
            (Shape::OneOf(words), _) if words.iter().any(|word| value == word) => {
                return value.clone();
            }
            (Shape::OneOf([word]), _) => format!("\"{word}\""),
            (Shape::OneOf(words), _) => {
                format!("one of {}", text::list(words.iter().map(json::compact)))
            }
            (&Shape::Integer(low, high), _) => match integer(value) {
                Some(number) if (low..=high).contains(&number) => return number.into(),
                _ if high == i64::MAX => format!("a whole number, {low} or more"),
                _ => format!("a whole number from {low} to {high}"),
            },
            (Shape::One, _) if value.as_u64() == Some(1) => return value.clone(),
            (Shape::One, _) => "1".to_owned(),
            (Shape::FreeForm, Value::Object(_)) => return value.clone(),
            (Shape::Map(inner), Value::Object(fields)) => {
                let read = |(key, value): (&String, _)| {
                    (key.clone(), self.read(inner, value, &path.join(&**key)))
                };
                return Value::Object(fields.iter().map(read).collect());
            }
            (&Shape::List(inner, fewest), Value::Array(items)) => {
                if items.len() < fewest {
                    let needs = text::count(fewest, "item");
                    self.problems.add(
                        path.clone(),
                        format!("needs at least {needs}, has {}", items.len()),
                    );
                }
                let read = |(index, item): (usize, _)| self.read(inner, item, &path.join(index));
                return items.iter().enumerate().map(read).collect();
            }
            (Shape::List(..), _) => "an array".to_owned(),
            (Shape::Record(groups), Value::Object(given)) => {
                return self.record(groups, given, path);
            }
            (Shape::Either(choose), _) => return self.read(choose(value), value, path),
            (Shape::FreeForm | Shape::Map(_) | Shape::Record(_), _) => "an object".to_owned(),
        };
        self.problems.add(
            path.clone(),
            format!("must be {expected}, not {}", json::brief(value)),
        );
        Value::Null
    }

    fn record(&mut self, groups: &[&[Field]], given: &Object, path: &JsonPath) -> Value {
        let fields = || groups.iter().copied().flatten();
        // A name with a hyphen may also be written with an underscore.
        let spelling = |name: &str| {
            given
                .get_key_value(name)
                .or_else(|| given.get_key_value(&name.replace('-', "_")))
        };
        let is_known =
            |key: &String| fields().any(|f| spelling(f.0).is_some_and(|(k, _)| k == key));
        let mut misspelt = Vec::new();
        for key in given.keys().filter(|key| !is_known(key)) {
            let absent = fields()
                .map(|field| field.0)
                .filter(|name| spelling(name).is_none());
            let guess = if self.problems.is_full() {
                None
            } else {
                text::closest(key, absent)
            };
            misspelt.extend(guess.map(|name| (name, key)));
            if self.unknown == UnknownFields::Refuse {
                let fix = match guess {
                    Some(name) => format!("did you mean `{name}`?"),
                    None => format!("the fields here are {}", text::list(fields().map(|f| f.0))),
                };
                self.problems
                    .add(path.join(&**key), format!("unknown field; {fix}"));
            }
        }
        let mut record = Object::new();
        for Field(name, shape, presence) in fields() {
            let value = match (spelling(name), presence) {
                (None | Some((_, Value::Null)), Presence::Optional) => continue,
                (Some((key, value)), _) => self.read(shape, value, &path.join(&**key)),
                (None, Presence::Default(default)) => {
                    serde_json::from_str(default).unwrap_or_default()
                }
                (None, Presence::Required) => {
                    match (
                        misspelt.iter().find(|(meant, _)| meant == name),
                        self.unknown,
                    ) {
                        (Some(_), UnknownFields::Refuse) => {}
                        (Some((_, key)), _) => {
                            self.problems.add(
                                path.join(&***key),
                                format!("did you mean `{name}`, which is required?"),
                            );
                        }
                        (None, _) => self.problems.add(path.join(*name), "is required"),
                    }
                    continue;
                }
            };
            record.insert((*name).to_owned(), value);
        }
        Value::Object(record)
    }
}

fn integer(value: &Value) -> Option<i64> {
    let whole = |number: f64| (number.fract() == 0.0).then_some(number as i64);
    match value {
        Value::Number(number) => number.as_i64().or_else(|| whole(number.as_f64()?)),
        Value::String(digits) => {
            let digits = digits.trim();
            let (number, fraction) = digits.split_once('.').unwrap_or((digits, "0"));
            number
                .parse()
                .ok()
                .filter(|_| !fraction.is_empty() && fraction.bytes().all(|b| b == b'0'))
        }
        Value::Bool(flag) => Some(i64::from(*flag)),
        _ => None,
    }
}
