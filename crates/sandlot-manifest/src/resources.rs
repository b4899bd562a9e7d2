//! Kubernetes quantities, and the caps that a runnable's `resources` come to on one machine.

use sandlot_base::error::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const GIB: f64 = (1u64 << 30) as f64;
const MIB: f64 = (1u64 << 20) as f64;

/// What a manifest says of a program's processor and memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(description = "")]
pub struct Resources {
    requests: Quantities,
    limits: Quantities,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
struct Quantities {
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu: Option<u8>,
    #[serde(rename = "instance-type")]
    #[serde(skip_serializing_if = "Option::is_none")]
    instance_type: Option<String>,
}

/// What one program may use, and what it is expected to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// The most that it may use.
    pub cores: f64,
    /// The most that it may use, in bytes.
    pub memory: u64,
    /// Whether it needs one.
    pub gpu: bool,
    /// What to plan for when episodes share a machine.
    pub expected_cores: f64,
    /// The same for memory, in bytes.
    pub expected_memory: u64,
}

impl Resources {
    /// `limits`, else `requests`, else one core and 1 GiB. `whose` names the runnable in an error.
    pub fn limits(&self, whose: &str) -> Result<Limits> {
        let read = |value: &Option<String>, field: &str| {
            let Some(text) = value else { return Ok(None) };
            quantity(text)
                .filter(|&amount| amount > 0.0)
                .map(Some)
                .ok_or_else(|| {
                    Error::input(format!("{whose}: resources.{field} is `{text}`"))
                        .hint("write an amount above zero, like 500m, 2 or 1Gi")
                })
        };
        let cores = read(&self.requests.cpu, "requests.cpu")?;
        let memory = read(&self.requests.memory, "requests.memory")?;
        let most_cores = read(&self.limits.cpu, "limits.cpu")?
            .or(cores)
            .unwrap_or(1.0)
            .max(0.01);
        let most_memory = read(&self.limits.memory, "limits.memory")?
            .or(memory)
            .unwrap_or(GIB);
        Ok(Limits {
            cores: most_cores,
            memory: most_memory.max(6.0 * MIB) as u64,
            gpu: self.requests.gpu.is_some(),
            // In a game of turns the referee and two players share about one core.
            expected_cores: cores.unwrap_or(1.0 / 3.0).min(most_cores),
            expected_memory: memory.unwrap_or(256.0 * MIB).min(most_memory) as u64,
        })
    }
}

/// Reads an amount as Kubernetes writes it, such as `500m` or `2Gi`.
pub fn quantity(text: &str) -> Option<f64> {
    let text = text.trim();
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let power = |letter: &str| {
        ["K", "M", "G", "T", "P", "E"]
            .iter()
            .position(|l| *l == letter)
    };
    let factor = match &text[digits.len()..] {
        "" => 1.0,
        "n" => 1e-9,
        "u" => 1e-6,
        "m" => 1e-3,
        "k" => 1e3,
        suffix => match suffix.strip_suffix('i') {
            Some(letter) => 1024f64.powi(power(letter)? as i32 + 1),
            None => 1000f64.powi(power(suffix)? as i32 + 1),
        },
    };
    Some(digits.parse::<f64>().ok()? * factor).filter(|amount| amount.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_read_as_in_kubernetes() {
        let read = ["2", "500m", "1.5Gi", "64M", "1e3", "1ki", "lots", ""].map(quantity);
        let expected = [
            Some(2.0),
            Some(0.5),
            Some(1.5 * GIB),
            Some(64e6),
            Some(1e3),
            None,
            None,
            None,
        ];
        assert_eq!(read, expected);
    }

    #[test]
    fn a_limit_beats_a_request_which_beats_the_default() {
        let caps = |json| {
            let limits = serde_json::from_str::<Resources>(json)
                .unwrap()
                .limits("it")
                .unwrap();
            (limits.cores, limits.memory >> 20)
        };
        assert_eq!(caps("{}"), (1.0, 1024));
        assert_eq!(
            caps(r#"{"requests":{"cpu":"250m","memory":"64Mi"},"limits":{"cpu":"2"}}"#),
            (2.0, 64)
        );
    }
}
