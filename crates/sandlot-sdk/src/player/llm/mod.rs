//! `llm`: any game on the ask protocol, played by a chat model.

mod api;
mod prompt;
mod route;
mod schema;
mod template;

use std::time::{Duration, Instant};

use api::Model;
use prompt::Prompt;
use sandlot_base::error::Result;
use sandlot_base::json;
use serde_json::Value;
pub use template::Template;

use super::callout::{Tally, setting, time_for};
use super::{Agent, Log};

/// Its name as a player.
pub const NAME: &str = "llm";
/// The rules of a game that is not bundled, which the runner takes from its manifest.
pub const RULES_VARIABLE: &str = "SANDLOT_RULES";
/// A whole route as JSON, which is how `coworld` stores `--llm-endpoint` with its key.
pub const ROUTE_VARIABLE: &str = "COWORLD_LLM_EXTERNAL_ROUTE";
/// The model, in place of `COWORLD_LLM_MODEL`.
pub const MODEL_VARIABLE: &str = "SANDLOT_LLM_MODEL";
/// The text of a [`Template`].
pub const PROMPT_VARIABLE: &str = "SANDLOT_LLM_PROMPT";
const BACKOFF: [Duration; 2] = [Duration::from_millis(250), Duration::from_millis(1000)];

/// A policy that puts each ask to a chat model.
pub struct Llm {
    model: Result<Model, String>,
    prompt: Prompt,
    /// With `None`, a failed call misses the deadline.
    fallback: Option<Box<dyn Agent>>,
    tally: Tally,
}

impl Llm {
    /// Uses the model that the environment names, and plays `fallback` whenever that fails.
    pub fn from_environment(
        bundled_rules: Option<String>,
        fallback: Box<dyn Agent>,
        log: Log,
    ) -> Box<dyn Agent> {
        let is_off =
            |value: String| ["off", "false", "0", "no", "none"].contains(&&*value.to_lowercase());
        let fallback =
            (!setting(&["SANDLOT_LLM_FALLBACK"]).is_some_and(is_off)).then_some(fallback);
        let instead = if fallback.is_some() {
            "plays a bundled policy"
        } else {
            "lets the ask time out"
        };
        let rules = setting(&[RULES_VARIABLE]).or(bundled_rules);
        let (model, template) = match template_from_environment() {
            Ok(template) => (Model::from_environment(), template),
            Err(why) => (Err(why), Template::default()),
        };
        Box::new(Self {
            model,
            prompt: Prompt::new(rules.unwrap_or_default(), template),
            fallback,
            tally: Tally::new(NAME, instead, log),
        })
    }

    /// With no fallback and no log, or else why there is no model.
    pub fn alone(rules: String) -> Result<Self, String> {
        let (model, tally) = (Ok(Model::from_environment()?), Tally::new(NAME, "", |_| {}));
        Ok(Self {
            model,
            prompt: Prompt::new(rules, template_from_environment()?),
            fallback: None,
            tally,
        })
    }

    /// The action as JSON, or why the model gave none in time.
    pub fn ask(&mut self, observation: &Value) -> Result<String, String> {
        let model = self.model.as_mut().map_err(|why| why.clone())?;
        let deadline =
            Instant::now() + time_for(observation["timeout_seconds"].as_f64().unwrap_or(30.0));
        let question = self.prompt.question(observation);
        let left = || deadline.saturating_duration_since(Instant::now());
        let mut backoff = BACKOFF.into_iter();
        loop {
            let answer = model.complete(&question, deadline);
            model
                .warnings
                .drain(..)
                .for_each(|warning| self.tally.warn(&warning));
            let failed = match answer {
                Ok(text) => {
                    return self
                        .prompt
                        .action(&text, observation)
                        .map(|action| json::compact(&action));
                }
                Err(failed) => failed,
            };
            // Only if as much time again would be left for the call itself.
            let pause = failed
                .retry_after
                .zip(backoff.next())
                .map(|(asked, ours)| asked.max(ours));
            std::thread::sleep(
                pause
                    .filter(|&pause| pause * 2 < left())
                    .ok_or(failed.why)?,
            );
        }
    }
}

fn template_from_environment() -> Result<Template, String> {
    match setting(&[PROMPT_VARIABLE]) {
        Some(text) => Template::parse(PROMPT_VARIABLE, &text).map_err(|error| error.message),
        None => Ok(Template::default()),
    }
}

impl Agent for Llm {
    fn act(&mut self, frame: &str) -> Result<Option<String>> {
        let fallback = self
            .fallback
            .as_mut()
            .map_or(Ok(None), |fallback| fallback.act(frame))?;
        let answer = self.ask(&json::parse("the game's observation", frame)?);
        Ok(self.tally.count(answer, false).or(fallback))
    }
}
