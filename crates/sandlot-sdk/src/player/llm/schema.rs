//! A game's `action_schema`, in the form in which it can be sent to a model.

use sandlot_base::json::Object;
use serde_json::{Value, json};

/// As deep as OpenAI allows. It also ends a schema that refers to itself, which Anthropic refuses.
const DEEPEST: usize = 10;
const MOST_NODES: usize = 1000;
/// A range of no more whole numbers than this is sent as a list, since its bounds cannot be.
const LONGEST_RANGE: i64 = 32;
const THOUGHTS: [&str; 5] = [
    "reasoning",
    "thinking",
    "thought",
    "scratchpad",
    "step_by_step",
];

/// `schema` with only the keywords that every provider takes; `None` if those cannot describe its
/// actions. The model still reads the whole of it in the prompt.
pub fn enforceable(schema: &Value) -> Option<Value> {
    let reduced = Reducer {
        root: schema,
        nodes_left: MOST_NODES,
    }
    .reduce(schema, 0)?;
    (reduced["type"] == "object").then_some(reduced)
}

/// Whether no property is optional, which OpenAI's strict mode demands. For an [`enforceable`] schema.
pub fn requires_all(schema: &Value) -> bool {
    let properties = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(Object::values);
    let alternatives = schema["anyOf"].as_array().into_iter().flatten();
    properties.clone().count() == schema["required"].as_array().map_or(0, Vec::len)
        && properties
            .chain(alternatives)
            .chain(schema.get("items"))
            .all(requires_all)
}

struct Reducer<'a> {
    root: &'a Value,
    nodes_left: usize,
}

impl Reducer<'_> {
    fn reduce(&mut self, node: &Value, depth: usize) -> Option<Value> {
        self.nodes_left = self
            .nodes_left
            .checked_sub(1)
            .filter(|_| depth <= DEEPEST)?;
        let mut reduced = if let Some(reference) = node["$ref"].as_str() {
            self.reduce(self.root.pointer(reference.strip_prefix('#')?)?, depth + 1)?
        } else if let Some(choices) = choices(node) {
            any_of(by_type(&choices)?)?
        } else if let Some(kinds) = types(node) {
            any_of(
                kinds
                    .iter()
                    .map(|kind| self.of_type(kind, node, depth))
                    .collect::<Option<_>>()?,
            )?
        } else {
            let only_part = node.get("allOf").filter(|parts| parts.get(1).is_none());
            let alternatives = node
                .get("anyOf")
                .or(node.get("oneOf"))
                .or(only_part)?
                .as_array()?;
            any_of(
                alternatives
                    .iter()
                    .map(|one| self.reduce(one, depth + 1))
                    .collect::<Option<_>>()?,
            )?
        };
        if let Some(description) = node["description"].as_str() {
            reduced["description"] = description.into();
        }
        Some(reduced)
    }

    fn of_type(&mut self, kind: &str, node: &Value, depth: usize) -> Option<Value> {
        match kind {
            "object" => self.object(node, depth),
            "array" => {
                Some(json!({"type": kind, "items": self.reduce(&node["items"], depth + 1)?}))
            }
            "string" | "number" | "integer" | "boolean" | "null" => Some(json!({"type": kind})),
            _ => None,
        }
    }

    /// Providers take only closed objects, and closing one would forbid keys that it describes elsewhere.
    fn object(&mut self, node: &Value, depth: usize) -> Option<Value> {
        let has_more_keys = node["additionalProperties"].is_object()
            || ["patternProperties", "allOf", "anyOf", "oneOf", "if"]
                .iter()
                .any(|keyword| node.get(keyword).is_some());
        let mut properties = Object::new();
        for (name, field) in node["properties"].as_object().filter(|_| !has_more_keys)? {
            properties.insert(name.clone(), self.reduce(field, depth + 1)?);
        }
        let listed = node["required"].as_array().map_or(&[][..], Vec::as_slice);
        let required: Vec<_> = properties
            .keys()
            .filter(|name| listed.iter().any(|listed| listed == *name))
            .collect();
        Some(
            json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false}),
        )
    }
}

fn types(node: &Value) -> Option<Vec<&str>> {
    match &node["type"] {
        Value::String(kind) => Some(vec![kind]),
        Value::Array(kinds) => kinds.iter().map(Value::as_str).collect(),
        _ => node.get("properties").map(|_| vec!["object"]),
    }
}

/// The values that a node allows, if they are few.
fn choices(node: &Value) -> Option<Vec<Value>> {
    let range = || {
        let (least, most) = (node["minimum"].as_i64()?, node["maximum"].as_i64()?);
        let is_short = most.checked_sub(least)? < LONGEST_RANGE && node["type"] == "integer";
        (is_short && node.get("multipleOf").is_none())
            .then(|| (least..=most).map(Value::from).collect())
    };
    let only = || node.get("const").map(|only| vec![only.clone()]);
    node["enum"]
        .as_array()
        .cloned()
        .or_else(only)
        .or_else(range)
}

/// A schema for each type that is among `choices`. `None` if one of them is a list or an object.
fn by_type(choices: &[Value]) -> Option<Vec<Value>> {
    let has_fractions = choices.iter().any(Value::is_f64);
    let mut groups = Object::new();
    for choice in choices {
        let kind = match choice {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) if has_fractions => "number",
            Value::Number(_) => "integer",
            Value::String(_) => "string",
            Value::Array(_) | Value::Object(_) => return None,
        };
        groups
            .entry(kind)
            .or_insert(json!([]))
            .as_array_mut()?
            .push(choice.clone());
    }
    Some(
        groups
            .into_iter()
            .map(|(kind, choices)| json!({"type": kind, "enum": choices}))
            .collect(),
    )
}

fn any_of(mut alternatives: Vec<Value>) -> Option<Value> {
    match alternatives.len() {
        0 | 1 => alternatives.pop(),
        _ => Some(json!({"anyOf": alternatives})),
    }
}

/// Properties that ask for the model's reasoning, which Anthropic's models may refuse to give. The
/// model is asked for an explanation instead, and the game gets that under its own name.
#[derive(Default)]
pub struct Renamed(Vec<(String, String)>);

impl Renamed {
    pub fn within(schema: &mut Value) -> Self {
        let mut renamed = Self::default();
        let text = schema.to_string();
        let numbered = (2..).map(|number| format!("explanation_{number}"));
        let names = std::iter::once("explanation".to_owned()).chain(numbered);
        renamed.rename(
            schema,
            &mut names.filter(|name| !text.contains(&format!("\"{name}\""))),
        );
        renamed
    }

    fn rename(&mut self, node: &mut Value, free_names: &mut dyn Iterator<Item = String>) {
        let properties = node["properties"].as_object().into_iter().flatten();
        let thoughts = properties.filter(|(name, field)| asks_for_thoughts(name, field));
        for old in thoughts.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            let Some(new) = free_names.next() else { return };
            let required = node
                .get_mut("required")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten();
            required
                .filter(|name| **name == old)
                .for_each(|name| *name = json!(new));
            if let Some(properties) = node["properties"].as_object_mut() {
                let mut field = properties.shift_remove(&old).unwrap_or_default();
                field["description"] = "A short explanation of the action".into();
                properties.insert(new.clone(), field);
            }
            self.0.push((new, old));
        }
        children(node).for_each(|child| self.rename(child, free_names));
    }

    pub fn restore(&self, fields: &mut Object) {
        for (new, old) in &self.0 {
            if let Some(value) = fields.shift_remove(new) {
                fields.insert(old.clone(), value);
            }
        }
        fields
            .values_mut()
            .for_each(|value| self.restore_within(value));
    }

    fn restore_within(&self, value: &mut Value) {
        match value {
            Value::Object(fields) => self.restore(fields),
            other => children(other).for_each(|item| self.restore_within(item)),
        }
    }
}

/// Free text whose name says that it is for thinking in.
fn asks_for_thoughts(name: &str, field: &Value) -> bool {
    let may_be_text = |node: &Value| {
        types(node).is_some_and(|kinds| kinds.contains(&"string")) && choices(node).is_none()
    };
    THOUGHTS
        .iter()
        .any(|word| name.to_lowercase().contains(word))
        && (may_be_text(field)
            || field["anyOf"]
                .as_array()
                .is_some_and(|any| any.iter().any(may_be_text)))
}

fn children(value: &mut Value) -> Box<dyn Iterator<Item = &mut Value> + '_> {
    match value {
        Value::Array(items) => Box::new(items.iter_mut()),
        Value::Object(fields) => Box::new(fields.values_mut()),
        _ => Box::new(std::iter::empty()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_field(field: Value) -> Value {
        json!({"$schema": "s", "properties": {"a": field}, "required": ["a"], "$defs": {"bid": {"type": "number", "minimum": 0}}})
    }

    #[test]
    fn only_keywords_that_every_provider_takes_are_kept() {
        let (number, nothing) = (json!({"type": "number"}), json!({"type": "null"}));
        for (field, expected) in [
            (
                json!({"type": "string", "maxLength": 9, "description": "d"}),
                json!({"type": "string", "description": "d"}),
            ),
            (
                json!({"type": "integer", "minimum": 1, "maximum": 3}),
                json!({"type": "integer", "enum": [1, 2, 3]}),
            ),
            (
                json!({"type": "integer", "minimum": i64::MIN, "maximum": i64::MAX}),
                json!({"type": "integer"}),
            ),
            (
                json!({"const": "go"}),
                json!({"type": "string", "enum": ["go"]}),
            ),
            (json!({"allOf": [{"$ref": "#/$defs/bid"}]}), number.clone()),
            (
                json!({"type": ["number", "null"]}),
                json!({"anyOf": [number, nothing]}),
            ),
            (
                json!({"oneOf": [{"$ref": "#/$defs/bid"}, nothing]}),
                json!({"anyOf": [number, nothing]}),
            ),
            (
                json!({"type": "array", "items": number, "minItems": 2}),
                json!({"type": "array", "items": number}),
            ),
        ] {
            let closed = json!({"type": "object", "required": ["a"], "properties": {"a": expected}, "additionalProperties": false});
            assert_eq!(enforceable(&with_field(field)), Some(closed));
        }
    }

    #[test]
    fn a_schema_that_would_forbid_legal_actions_is_not_sent() {
        for field in [
            json!(true),
            json!({"type": "object"}),
            json!({"type": "object", "properties": {}, "additionalProperties": {"type": "number"}}),
            json!({"type": "array"}),
            json!({"enum": [[1, 2]]}),
            json!({"$ref": "#"}),
            json!({"$ref": "https://example.invalid/schema"}),
            json!({"anyOf": vec![json!({"$ref": "#/properties/a"}); 50]}),
        ] {
            assert_eq!(enforceable(&with_field(field.clone())), None, "{field}");
        }
        assert_eq!(enforceable(&json!({"type": "string"})), None);
    }

    #[test]
    fn one_optional_property_at_any_depth_rules_strict_mode_out() {
        let is_strict = |field| requires_all(&enforceable(&with_field(field)).unwrap());
        assert!(is_strict(json!({"type": "string"})));
        assert!(!is_strict(
            json!({"type": "array", "items": {"properties": {"b": {"type": "string"}}}})
        ));
    }

    #[test]
    fn the_model_is_asked_for_an_explanation_and_the_game_gets_its_reasoning() {
        let text = json!({"type": "string", "description": "Think step by step"});
        let order = json!({"required": ["reasoning"], "properties": {"reasoning": text, "explanation": {}, "thinking": {"enum": ["fast"]}}});
        let mut schema = with_field(json!({"type": "array", "items": order}));
        let renamed = Renamed::within(&mut schema);
        assert_eq!(
            schema["properties"]["a"]["items"]["required"],
            json!(["explanation_2"])
        );
        assert!(!schema.to_string().contains("reasoning") && !schema.to_string().contains("step"));

        let mut action =
            json!({"a": [{"explanation": 1, "explanation_2": "why", "thinking": "fast"}]});
        renamed.restore(action.as_object_mut().unwrap());
        assert_eq!(
            action,
            json!({"a": [{"explanation": 1, "reasoning": "why", "thinking": "fast"}]})
        );
    }
}
