//! A game's own JSON Schemas, compiled once and judged as `coworld` judges them.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, Validator};
use sandlot_base::json::JsonPath;
use sandlot_base::text;
use serde_json::Value;

use crate::problem::Problems;

/// The formats that `coworld` asserts. Asserting more would refuse manifests that it loads.
const ASSERTED_FORMATS: [&str; 9] = [
    "date",
    "time",
    "email",
    "idn-email",
    "idn-hostname",
    "ipv4",
    "ipv6",
    "regex",
    "uuid",
];

/// A compiled JSON Schema.
pub struct Schema {
    validator: Validator,
    field_names: Vec<String>,
}

impl Schema {
    /// Always Draft 2020-12, and no `$ref` is ever fetched. `path` is where the schema stands.
    pub fn compile(schema: &Value, path: &JsonPath, problems: &mut Problems) -> Option<Self> {
        let mut schema = schema.clone();
        schema.as_object_mut()?.shift_remove("$schema");
        let options = jsonschema::options()
            .offline()
            .with_draft(Draft::Draft202012);
        let formats = options.known_formats(Draft::Draft202012).into_iter();
        let unasserted: Vec<String> = formats
            .filter(|name| !ASSERTED_FORMATS.contains(name))
            .map(str::to_owned)
            .collect();
        let options = unasserted
            .into_iter()
            .fold(options, |options, name| {
                options.with_format(name, |_: &str| true)
            })
            .should_validate_formats(true);
        match options.build(&schema) {
            Ok(validator) => {
                let fields = schema["properties"].as_object().into_iter().flatten();
                Some(Self {
                    validator,
                    field_names: fields.map(|(name, _)| name.clone()).collect(),
                })
            }
            Err(error) => {
                let place = path.follow(error.instance_path().as_str(), &schema);
                let why = error.to_string();
                problems.add(
                    place,
                    format!("is not valid JSON Schema: {}", text::shorten(&why, 300)),
                );
                None
            }
        }
    }

    pub(crate) fn field_names(&self) -> impl Iterator<Item = &str> {
        self.field_names.iter().map(String::as_str)
    }

    /// Reports every way in which `value`, which stands at `path`, breaks the schema.
    pub fn check(&self, value: &Value, path: &JsonPath, problems: &mut Problems) {
        for error in self.validator.iter_errors(value) {
            if problems.is_full() {
                return problems.add(path.clone(), "has further problems");
            }
            let place = path.follow(error.instance_path().as_str(), value);
            match error.kind() {
                ValidationErrorKind::AdditionalProperties { unexpected } if place == *path => {
                    let known: Vec<_> = self
                        .field_names()
                        .filter(|&name| name != "tokens")
                        .collect();
                    for key in unexpected {
                        let fix = text::choose_from(key, &known);
                        problems.add(place.join(&**key), format!("unknown field; {fix}"));
                    }
                }
                _ => problems.add(place, text::shorten(&error.to_string(), 300)),
            }
        }
    }
}
