//! A number that a user has picked from a game's results.

use sandlot_core::Slot;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MOST_FIELDS_LISTED: usize = 30;
const DEEPEST_FIELD_LISTED: usize = 4;

/// What one episode's results have in a field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Metric {
    /// A number for each slot.
    BySlot(Vec<f64>),
    /// One number for the whole episode.
    Shared(f64),
    /// Neither.
    Missing {
        /// The fields that would have done.
        numbers: Vec<String>,
    },
}

impl Metric {
    /// `field` is a path with dots, such as `count.pitches` or `line_score.0.8`. A key that follows a
    /// list with an entry for each slot is looked up in each entry, as in `fallbacks.timeout`.
    pub fn read(results: &Value, field: &str, slots: usize) -> Self {
        Self::find(results, field, slots).unwrap_or_else(|| {
            let mut numbers = Vec::new();
            list_fields(results, "", DEEPEST_FIELD_LISTED, &mut numbers);
            numbers.retain(|field| Self::find(results, field, slots).is_some());
            numbers.truncate(MOST_FIELDS_LISTED);
            Self::Missing { numbers }
        })
    }

    fn find(value: &Value, path: &str, slots: usize) -> Option<Self> {
        if let Some(inner) = value.get(path) {
            return Self::find(inner, "", slots);
        }
        let (key, rest) = path.split_once('.').unwrap_or((path, ""));
        match (value, key.parse::<usize>()) {
            (Value::Object(fields), _) if !path.is_empty() => {
                Self::find(fields.get(key)?, rest, slots)
            }
            (Value::Array(items), Ok(index)) => Self::find(items.get(index)?, rest, slots),
            (Value::Array(items), _) if items.len() == slots => {
                let of_a_slot = |item| match Self::find(item, path, slots)? {
                    Self::Shared(number) => Some(number),
                    _ => None,
                };
                let numbers: Option<_> = items.iter().map(of_a_slot).collect();
                numbers.map(Self::BySlot)
            }
            (Value::Bool(flag), _) if path.is_empty() => Some(Self::Shared(f64::from(*flag))),
            _ if path.is_empty() => value.as_f64().map(Self::Shared),
            _ => None,
        }
    }

    /// The number of a side that held these slots, which is their mean.
    pub fn of_slots(&self, slots: impl Iterator<Item = Slot>) -> Option<f64> {
        match self {
            Self::BySlot(numbers) => {
                let own: Option<Vec<_>> = slots.map(|slot| numbers.get(slot).copied()).collect();
                own.map(|own| own.iter().sum::<f64>() / own.len() as f64)
            }
            Self::Shared(number) => Some(*number),
            Self::Missing { .. } => None,
        }
    }
}

fn list_fields(value: &Value, path: &str, depth: usize, found: &mut Vec<String>) {
    let fields = value.get(0).unwrap_or(value).as_object();
    for (key, inner) in fields.into_iter().flatten().filter(|_| depth > 0) {
        found.push(format!("{path}{key}"));
        list_fields(inner, &format!("{path}{key}."), depth - 1, found);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Metric::{self, BySlot, Missing, Shared};

    #[test]
    fn a_path_finds_a_number_or_one_for_each_slot() {
        let results = json!({
            "scores": [1, 2.5], "end": "walk", "won": true, "a.b": 4, "count": {"pitches": 7},
            "seats": [{"gold": 3, "name": "x"}, {"gold": 5}], "turns": [[1, 2], [3, 4]], "three": [1, 2, 3],
        });
        let read = |field| Metric::read(&results, field, 2);
        assert_eq!(read("scores"), BySlot(vec![1.0, 2.5]));
        assert_eq!(read("seats.gold"), BySlot(vec![3.0, 5.0]));
        assert_eq!(read("count.pitches"), Shared(7.0));
        assert_eq!(read("three.2"), Shared(3.0));
        assert_eq!(read("a.b"), Shared(4.0));
        assert_eq!(read("won"), Shared(1.0));
        let numbers = ["scores", "won", "a.b", "count.pitches", "seats.gold"];
        let missing = Missing {
            numbers: numbers.map(str::to_owned).into(),
        };
        for field in [
            "",
            "end",
            "count",
            "three",
            "turns",
            "seats.name",
            "scores.2",
            "won.x",
        ] {
            assert_eq!(read(field), missing, "{field}");
        }
    }
}
