//! Reads a config's values as the types that the game's schema gives them.
//!
//! To JSON Schema `1e2` is an integer, but a game in Python cannot count to the float `100.0`.
//! And `--set level=1.20` is a number or a text, depending on the field.

use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_base::json::JsonPath;
use serde_json::{Number, Value};

/// A schema may refer to itself, so the walk through its alternatives needs an end.
const MOST_ALTERNATIVES: usize = 64;

/// The schemas that may describe one place in a config.
pub struct Expected<'a> {
    root: &'a Value,
    alternatives: Vec<&'a Value>,
}

impl<'a> Expected<'a> {
    /// For a whole config. `manifest` need not be valid.
    pub fn config_of(manifest: &'a Value) -> Self {
        let root = &manifest["game"]["config_schema"];
        Self::of(root, vec![root])
    }

    fn of(root: &'a Value, mut alternatives: Vec<&'a Value>) -> Self {
        for index in 0..MOST_ALTERNATIVES {
            let Some(&schema) = alternatives.get(index) else {
                break;
            };
            let target = schema["$ref"]
                .as_str()
                .and_then(|name| root.pointer(name.strip_prefix('#')?));
            let lists = ["anyOf", "oneOf", "allOf"].map(|keyword| schema[keyword].as_array());
            alternatives.extend(lists.into_iter().flatten().flatten().chain(target));
        }
        Self { root, alternatives }
    }

    fn inside(&self, find: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        let found = self.alternatives.iter().copied().filter_map(find);
        Self::of(self.root, found.take(MOST_ALTERNATIVES).collect())
    }

    fn field(&self, key: &str) -> Self {
        self.inside(|schema| {
            schema["properties"]
                .get(key)
                .or(schema.get("additionalProperties"))
        })
    }

    fn item(&self, index: usize) -> Self {
        self.inside(|schema| schema["prefixItems"].get(index).or(schema.get("items")))
    }

    /// Whether the schema names this type, or lists a value of it.
    fn allows(&self, name: &str) -> bool {
        self.alternatives.iter().any(|schema| {
            let mut types = schema["type"]
                .as_array()
                .into_iter()
                .flatten()
                .chain(schema.get("type"));
            let values = schema["enum"]
                .as_array()
                .into_iter()
                .flatten()
                .chain(schema.get("const"));
            types.any(|known| known == name) || values.map(type_of).any(|known| known == name)
        })
    }

    /// The value of `--set key=typed`: JSON or else a text, unless the field takes only the other.
    pub fn setting(&self, key: &str, typed: &str) -> Result<Value> {
        let field = self.field(key);
        let is_numeric = field.allows("integer") || field.allows("number");
        let value = match serde_json::from_str::<Value>(typed) {
            Ok(Value::String(text)) => return Ok(text.into()),
            Ok(number @ Value::Number(_)) if is_numeric => number,
            Ok(value) if field.allows(type_of(&value)) || !field.allows("string") => value,
            Err(_) if is_numeric && !field.allows("string") => {
                number(typed.trim()).map_or_else(|| typed.into(), Value::Number)
            }
            _ => typed.into(),
        };
        let is_digits = typed
            .trim()
            .trim_start_matches(['+', '-'])
            .bytes()
            .all(|b| b.is_ascii_digit());
        if is_digits && !field.allows("number") {
            refuse_if_rounded(&value, &JsonPath::of(key))?;
        }
        Ok(value)
    }

    /// Rewrites `9.0` as `9` wherever only an integer may stand. `value` is at `path`.
    pub fn write_integers(&self, value: &mut Value, path: &JsonPath) -> Result<()> {
        match value {
            Value::Number(_) if self.allows("integer") && !self.allows("number") => {
                json::whole_floats_to_integers(value);
                refuse_if_rounded(value, path)
            }
            Value::Array(items) => items.iter_mut().enumerate().try_for_each(|(index, item)| {
                self.item(index).write_integers(item, &path.join(index))
            }),
            Value::Object(fields) => fields.iter_mut().try_for_each(|(key, field)| {
                self.field(key).write_integers(field, &path.join(&**key))
            }),
            _ => Ok(()),
        }
    }
}

/// A number that people write and JSON refuses, such as `03`, `+3` or `.5`.
fn number(typed: &str) -> Option<Number> {
    let integer = typed.parse().ok().and_then(Number::from_i128);
    integer.or_else(|| Number::from_f64(typed.parse().ok()?))
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn refuse_if_rounded(value: &Value, path: &JsonPath) -> Result<()> {
    match value.is_f64() && value.as_f64().is_some_and(json::may_be_rounded) {
        true => Err(
            Error::input(format!("the config's {path} cannot be kept exactly"))
                .hint("write it in plain digits, from -2^63 to 2^64 - 1"),
        ),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn manifest() -> Value {
        let count = json!({"$ref": "#/$defs/count"});
        json!({"game": {"config_schema": {
            "$defs": {"count": {"anyOf": [{"type": "integer"}, {"type": "null"}, count]}},
            "properties": {
                "rounds": count,
                "rate": {"type": "number"},
                "level": {"type": "string"},
                "map": {"enum": ["1", "1.10", null]},
                "either": {"type": ["string", "integer"]},
                "teams": {"items": {"additionalProperties": count}}
            }
        }}})
    }

    #[test]
    fn a_setting_is_read_as_its_field_takes_it() {
        let manifest = manifest();
        let (expected, mut table) = (Expected::config_of(&manifest), String::new());
        let settings = r#"rounds=9.0 rounds=1e2 rounds=03 rounds=+3 rounds=1e19 rounds=1e30 rounds=2.5 rounds=null
            rounds=many rounds=18446744073709551617 rounds=9007199254740993.0 rate=2.0 rate=.5 rate=inf
            level=1.20 level=true level=[1] level="a" level=18446744073709551617 map=1.10 map=null
            either=7 either=007 teams=[{"size":4.0}] other=1.0 other=007 other=18446744073709551617"#;
        for setting in settings.split_whitespace() {
            let (key, typed) = setting.split_once('=').unwrap();
            let read = expected.setting(key, typed).and_then(|value| {
                let mut config = json!({key: value});
                expected.write_integers(&mut config, &JsonPath::default())?;
                Ok(config[key].to_string())
            });
            table += &format!(
                "{setting:30} {}\n",
                read.unwrap_or_else(|error| error.message)
            );
        }
        insta::assert_snapshot!(table);
    }
}
