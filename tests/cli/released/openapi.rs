//! The hub's two OpenAPI documents.

use serde_json::{Value, json};

use super::assert_unchanged;
use crate::support::Sandbox;

/// A value whose JSON is longer than this is spread over several lines.
const LONGEST_LINE: usize = 160;

#[test]
fn the_hubs_documents_are_unchanged() {
    let sandbox = Sandbox::new();
    let hub = sandbox.serve("");
    for (name, path) in [
        ("hub", "/openapi.json"),
        ("at-bat", "/wargames/wargames-openapi.json"),
    ] {
        let mut document = hub.get("", path).is(200);
        assert_eq!(document["info"]["version"], env!("CARGO_PKG_VERSION"));
        document["info"]["version"] = json!("[version]");
        document.sort_all_objects();
        let mut text = String::new();
        write_outline(&mut text, 0, "document", &document);
        assert_unchanged("openapi", name, &text);
    }
}

/// Writes all of `value`, in far fewer lines than indented JSON takes.
fn write_outline(text: &mut String, depth: usize, label: &str, value: &Value) {
    let indent = "  ".repeat(depth);
    let compact = value.to_string();
    let is_long = compact.len() > LONGEST_LINE;
    match value {
        Value::Object(fields) if is_long => {
            text.push_str(&format!("{indent}{label}:\n"));
            for (key, field) in fields {
                write_outline(text, depth + 1, key, field);
            }
        }
        Value::Array(items) if is_long => {
            text.push_str(&format!("{indent}{label}:\n"));
            for (index, item) in items.iter().enumerate() {
                write_outline(text, depth + 1, &format!("[{index}]"), item);
            }
        }
        _ => text.push_str(&format!("{indent}{label}: {compact}\n")),
    }
}
