//! Environment variables for players, and which of ours a command on this machine may inherit.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_core::Slot;
use sandlot_io::{dotenv, files};
use sandlot_sdk::player::llm;

use super::choice::Choices;
use crate::episode::Control;

/// Linux starts no program with a longer `NAME=VALUE`.
const LONGEST_VARIABLE: usize = (128 << 10) - 1;
/// All of one slot's variables. Systems allow little more for them and the arguments together.
const MOST_BYTES: usize = 1 << 20;

/// It has no `Debug`, so that it cannot be printed by accident.
#[derive(Clone)]
pub struct Variable {
    /// `None` is every slot.
    pub slot: Option<Slot>,
    /// Its name in the environment.
    pub name: String,
    /// Its value.
    pub value: String,
    /// A secret is masked in all output.
    pub secret: bool,
    /// Where it came from.
    pub given: Given,
}

#[derive(Clone)]
pub enum Given {
    Flag,
    File(String),
    /// It is stored with the slot's policy.
    Policy,
    /// It is the model that the relay uses for the slot.
    Model,
    /// It is the text of this template of a prompt.
    Prompt(String),
}

fn split_slot(word: &str) -> (Option<Slot>, &str) {
    // The sides of a comparison are its players 0 and 1.
    let number = |scope: &str| {
        ["A", "B"]
            .iter()
            .position(|side| side.eq_ignore_ascii_case(scope))
            .or_else(|| scope.parse().ok())
    };
    let scoped = word
        .split_once(':')
        .and_then(|(slot, rest)| Some((Some(number(slot)?), rest)));
    scoped.unwrap_or((None, word))
}

impl Variable {
    /// Reads `[SLOT:]KEY[=VALUE]`. A bare key takes its value from our environment.
    pub fn parse(word: &str, secret: bool) -> Result<Self> {
        let flag = if secret { "--secret-env" } else { "--env" };
        let (slot, rest) = split_slot(word);
        let (name, value) = match rest.split_once('=') {
            Some((name, value)) => (name, Some(value.to_owned())),
            None => (rest, std::env::var(rest).ok()),
        };
        // What stands in the place of a name may be the secret itself, so it is not quoted
        // unless it looks like a name.
        let is_customary = !name.contains(|c: char| c.is_ascii_lowercase());
        match value.filter(|_| dotenv::is_variable_name(name)) {
            Some(value) => Ok(Self {
                slot,
                name: name.to_owned(),
                value,
                secret,
                given: Given::Flag,
            }),
            None if dotenv::is_variable_name(name) && is_customary => Err(Error::usage(format!(
                "{flag} {name}: that variable is not set"
            ))
            .hint(format!("export it, or write {name}=VALUE"))),
            None => Err(Error::usage(format!(
                "{flag} takes KEY=VALUE, or the KEY of a variable that is set"
            ))
            .hint("a KEY holds letters, digits and `_`; put SLOT: before it for one slot only")),
        }
    }

    /// Reads the secrets in `[SLOT:]FILE`.
    fn read_file(word: &str) -> Result<Vec<Self>> {
        let (slot, path) = split_slot(word);
        let variable = |(name, value)| Self {
            slot,
            name,
            value,
            secret: true,
            given: Given::File(path.to_owned()),
        };
        Ok(dotenv::read(Path::new(path))?
            .into_iter()
            .map(variable)
            .collect())
    }

    /// The values of `--env`, `--secret-env-file` and `--secret-env`; a later one wins.
    pub fn read_all(
        plain: &[String],
        secret_files: &[String],
        secret: &[String],
    ) -> Result<Vec<Self>> {
        let mut variables = plain
            .iter()
            .map(|word| Self::parse(word, false))
            .collect::<Result<Vec<_>>>()?;
        for word in secret_files {
            variables.extend(Self::read_file(word)?);
        }
        for word in secret {
            variables.push(Self::parse(word, true)?);
        }
        Ok(variables)
    }

    /// Reads `SLOT:MODEL`. A model for all slots is the relay's own, so it gives `None`.
    pub fn model_of_a_slot(word: &str) -> Option<Self> {
        let (slot, model) = split_slot(word);
        Some(Self {
            slot: Some(slot?),
            name: sandlot_relay::variables::MODEL.to_owned(),
            value: model.to_owned(),
            secret: false,
            given: Given::Model,
        })
    }

    /// Whether it came from [`Variable::model_of_a_slot`].
    pub fn is_a_slots_model(&self) -> bool {
        matches!(self.given, Given::Model)
    }

    /// Reads and checks the template of a prompt in `[SLOT:]FILE`.
    pub fn read_prompt(word: &str) -> Result<Self> {
        let (slot, path) = split_slot(word);
        let template = files::read_text(Path::new(path))?.replace("\r\n", "\n");
        llm::Template::parse(path, &template)?;
        Ok(Self {
            slot,
            name: llm::PROMPT_VARIABLE.to_owned(),
            value: template,
            secret: false,
            given: Given::Prompt(path.to_owned()),
        })
    }

    pub(crate) fn for_slot(&self, slot: Option<Slot>) -> Self {
        Self {
            slot,
            ..self.clone()
        }
    }

    /// Whether it goes to this slot.
    pub fn reaches(&self, slot: Slot) -> bool {
        self.slot.is_none_or(|own| own == slot)
    }

    /// The flag that gives it again, without a secret's value.
    pub(super) fn as_flag(&self) -> Option<(&'static str, String)> {
        let scope = self.slot.map(|slot| format!("{slot}:")).unwrap_or_default();
        Some(match &self.given {
            Given::Policy => return None,
            Given::File(file) => ("secret-env-file", format!("{scope}{file}")),
            Given::Model => ("llm-model", format!("{scope}{}", self.value)),
            Given::Prompt(file) => ("llm-prompt", format!("{scope}{file}")),
            Given::Flag if self.secret => ("secret-env", format!("{scope}{}", self.name)),
            Given::Flag => ("env", format!("{scope}{}={}", self.name, self.value)),
        })
    }
}

/// What `--use-llm` passes on from our environment.
pub fn llm_variables() -> Result<Vec<Variable>> {
    let from_ours = |name, secret| {
        Variable::parse(name, secret)
            .ok()
            .filter(|found| !found.value.is_empty())
    };
    let access =
        from_ours("COWORLD_LLM_ENDPOINT", false).or_else(|| from_ours("OPENROUTER_API_KEY", true));
    let access = access.ok_or_else(|| {
        Error::input("--use-llm has no model to pass on")
            .hint("give --llm-upstream, or set COWORLD_LLM_ENDPOINT or OPENROUTER_API_KEY")
    })?;
    let enabled = Variable::parse("COWORLD_LLM_ENABLED=true", false)?;
    Ok([enabled, access]
        .into_iter()
        .chain(from_ours("COWORLD_LLM_MODEL", false))
        .collect())
}

pub fn check(variables: &[Variable], choices: &Choices, control: &Control) -> Result<()> {
    if let Some((slot, variable)) = variables
        .iter()
        .find_map(|v| Some((v.slot.filter(|&s| s >= choices.len())?, v)))
    {
        return Err(Error::input(format!(
            "{} is for slot {slot}, which this episode does not have",
            variable.name
        ))
        .hint(format!(
            "its slots are 0 to {}",
            choices.len().saturating_sub(1)
        )));
    }
    check_sizes(variables, choices.len())?;
    let players_differ = choices.iter().any(|(label, _)| *label != choices[0].0);
    if let Some(shared) = variables
        .iter()
        .find(|v| v.secret && v.slot.is_none())
        .filter(|_| players_differ)
    {
        let name = &shared.name;
        control.warn(format!("the secret {name} goes to every slot, and they hold different players; write 0:{name} to give it to slot 0 only"));
    }
    Ok(())
}

/// A player that the system refuses to start would look as if it had failed by itself.
fn check_sizes(variables: &[Variable], slots: usize) -> Result<()> {
    let size = |variable: &Variable| variable.name.len() + 1 + variable.value.len();
    let hint = "put the content in a file that the player reads, and pass that file's path";
    for variable in variables {
        let name = match &variable.given {
            Given::File(file) | Given::Prompt(file) => format!("{file}: {}", variable.name),
            _ => variable.name.clone(),
        };
        if size(variable) > LONGEST_VARIABLE {
            let size = text::bytes(size(variable) as u64);
            let message = format!("{name} has {size}, and a variable must have less than 128 KiB");
            return Err(Error::input(message).hint(hint));
        } else if variable.value.contains('\0') {
            return Err(
                Error::input(format!("{name} holds a NUL byte, which no variable can")).hint(hint),
            );
        }
    }
    let total = |slot| {
        variables
            .iter()
            .filter(|it| it.reaches(slot))
            .map(size)
            .sum::<usize>()
    };
    match (0..slots).find(|&slot| total(slot) > MOST_BYTES) {
        Some(slot) => Err(Error::input(format!(
            "the variables of slot {slot} have more than 1 MiB in all"
        ))
        .hint(hint)),
        None => Ok(()),
    }
}

/// Our environment, less our own settings and every secret that is not `slot`'s, under any name.
pub fn inherited(variables: &[Variable], slot: Option<Slot>) -> Arc<[(OsString, OsString)]> {
    let is_own = |variable: &Variable| slot.is_some_and(|slot| variable.reaches(slot));
    let withheld = |(name, value): &(OsString, OsString)| {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let holds = |secret: &Variable| {
            name == secret.name || secret.value.len() >= 8 && value.contains(&secret.value)
        };
        ["SANDLOT_", "COGAME_"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
            || variables
                .iter()
                .any(|variable| variable.secret && !is_own(variable) && holds(variable))
    };
    std::env::vars_os().filter(|pair| !withheld(pair)).collect()
}
