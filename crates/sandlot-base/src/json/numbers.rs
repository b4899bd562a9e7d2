//! Numbers as other languages write them: `5.0` for an integer, and `NaN`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Number, Value};

/// Replaces `NaN` and `Infinity`, which Python writes and reads as if they were JSON.
#[cfg(feature = "patterns")]
pub fn replace_non_finite<'a>(source: &'a str, with: &str) -> std::borrow::Cow<'a, str> {
    if !source.contains("NaN") && !source.contains("Infinity") {
        return source.into();
    }
    // Whole strings match too, so that a `NaN` inside one is passed over.
    let Ok(tokens) = regex::Regex::new(r#""(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#) else {
        return source.into();
    };
    tokens.replace_all(source, |token: &regex::Captures| match token.get(1) {
        Some(_non_finite) => with.to_owned(),
        None => token[0].to_owned(),
    })
}

/// Whether a whole number may have lost digits when it was read as this float.
pub fn may_be_rounded(float: f64) -> bool {
    if float.abs() < (1u64 << 53) as f64 {
        return false;
    }
    // A float prints with the fewest digits that give it back, and it keeps any 15 digits exactly.
    let significant_digits = float.to_string().trim_matches(['-', '0']).len();
    significant_digits > 15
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
            if let Some(integer) = number.as_f64().and_then(exact_integer) {
                *number = integer;
            }
        }
        Value::Array(items) => {
            for item in items {
                whole_floats_to_integers(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                whole_floats_to_integers(field);
            }
        }
        _ => {}
    }
}

fn exact_integer(float: f64) -> Option<Number> {
    if may_be_rounded(float) {
        return None;
    }
    // Printing gives the digits that were written, where a cast would give the nearest float's.
    Number::from_i128(float.to_string().parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::parse;
    use crate::text;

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
    #[cfg(feature = "patterns")]
    fn non_finite_numbers_are_replaced_only_outside_strings() {
        let source = r#"[NaN, -Infinity, "a \" NaN", Infinity]"#;
        assert_eq!(replace_non_finite(source, "0"), r#"[0, 0, "a \" NaN", 0]"#);
    }
}
