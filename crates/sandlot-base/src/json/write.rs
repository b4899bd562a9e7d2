//! Writing JSON.
//!
//! Our types have string keys and derived impls, so serialising them cannot fail, and these
//! functions return no error. A value that does fail comes out empty.

use serde::Serialize;
use serde_json::Value;

use crate::text;

/// The most bytes that [`readable`] keeps on one line.
const LONGEST_LINE: usize = 120;

/// The name that a plain enum variant has in JSON. Empty for anything but a string.
pub fn word(variant: impl Serialize) -> String {
    value(&variant).as_str().unwrap_or_default().to_owned()
}

/// One line, with no spaces and no final newline.
pub fn compact(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Two-space indent and a final newline.
pub fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

/// Like [`pretty`], but whatever fits on one line stays on one.
pub fn readable(value: &Value) -> String {
    lay_out(value, "") + "\n"
}

fn lay_out(value: &Value, indent: &str) -> String {
    let one_line = value.to_string();
    if one_line.len() <= LONGEST_LINE {
        return one_line;
    }
    let inner = format!("{indent}  ");
    match value {
        Value::Array(items) => {
            let line = |item| format!("{inner}{}", lay_out(item, &inner));
            let lines: Vec<_> = items.iter().map(line).collect();
            format!("[\n{}\n{indent}]", lines.join(",\n"))
        }
        Value::Object(fields) => {
            let line =
                |(key, field)| format!("{inner}{}: {}", compact(key), lay_out(field, &inner));
            let lines: Vec<_> = fields.iter().map(line).collect();
            format!("{{\n{}\n{indent}}}", lines.join(",\n"))
        }
        _ => one_line,
    }
}

/// The tree that `value` serialises to.
pub fn value(value: &impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

/// A value as it is quoted in a message: on one line, and cut short if it is long.
pub fn brief(value: &Value) -> String {
    text::shorten(&value.to_string(), 60).into_owned()
}
