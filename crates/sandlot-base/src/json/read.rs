//! Reading JSON, with errors that say where the mistake is.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result};

/// Parses a whole document. `name` is what the user knows it by.
pub fn parse<'a, T: serde::Deserialize<'a>>(name: &str, source: &'a str) -> Result<T> {
    serde_json::from_str(source).map_err(|error| explain(&error, name, source))
}

/// serde_json keeps its error codes private, so this has to read its text. The tests below pin
/// each piece of text that it relies on.
fn explain(error: &serde_json::Error, name: &str, source: &str) -> Error {
    let with_place = error.to_string();
    let mistake = match with_place.rsplit_once(" at line ") {
        Some((mistake, _place)) => mistake,
        None => &with_place,
    };
    let hint = if source.trim().is_empty() {
        "the file is empty"
    } else if error.is_eof() {
        "the file ends too early: is it cut short, or a bracket missing?"
    } else if mistake == "trailing comma" {
        "remove the comma after the last item"
    } else if mistake == "recursion limit exceeded" {
        "values may be nested 127 deep at most"
    } else if error.is_data() {
        "correct the value there"
    } else {
        "correct the JSON there; it allows no comments, and only double quotes"
    };
    let place = format!("{name}:{}:{}", error.line(), error.column());
    Error::input(format!("{place}: {mistake}")).hint(hint)
}

/// Reads `value` as a `T`, or says which field is wrong.
pub fn typed<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().iter().len() {
        0 => error.inner().to_string(),
        _ => format!("{}: {}", error.path(), error.inner()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_syntax_error_names_its_place() {
        let error = parse::<Value>("m.json", "{\n \"a\": 1,\n}").unwrap_err();
        assert_eq!(error.message, "m.json:3:1: trailing comma");
    }

    #[test]
    fn each_mistake_gets_its_hint_and_names_its_place_once() {
        for (source, message, hint) in [
            (" ", "f:1:1: EOF while parsing a value", "the file is empty"),
            (
                "[1",
                "f:1:2: EOF while parsing a list",
                "the file ends too early",
            ),
            ("[1,]", "f:1:4: trailing comma", "remove the comma"),
            ("['a']", "f:1:2: expected value", "correct the JSON there"),
            (
                r#"[" at line "]"#,
                r#"f:1:12: invalid type: string " at line ", expected u8"#,
                "correct the value there",
            ),
        ] {
            let error = parse::<Vec<u8>>("f", source).unwrap_err();
            assert_eq!(error.message, message);
            assert!(error.hint.unwrap().starts_with(hint), "{source}");
        }
    }

    #[test]
    fn the_hint_about_nesting_gives_the_real_limit() {
        let nested = |depth| parse::<Value>("f", &("[".repeat(depth) + &"]".repeat(depth)));
        assert!(nested(127).is_ok());
        let error = nested(128).unwrap_err();
        assert_eq!(error.message, "f:1:128: recursion limit exceeded");
        assert_eq!(error.hint.unwrap(), "values may be nested 127 deep at most");
    }
}
