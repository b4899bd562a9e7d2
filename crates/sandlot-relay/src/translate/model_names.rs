//! Games name Anthropic's models as OpenRouter does, or as Bedrock does.

use crate::Api;

/// The upstream's name for a model that a program asked for, and that the user did not replace.
pub fn model_name(asked: &str, api: Api) -> String {
    match (api, from_bedrock(asked)) {
        (Api::Anthropic, Some(name)) => name.to_owned(),
        (Api::OpenAi, Some(name)) => as_on_openrouter(name),
        (Api::Anthropic, None) if let Some(name) = asked.strip_prefix("anthropic/") => {
            name.replace('.', "-")
        }
        (_, None) => asked.to_owned(),
    }
}

/// Anthropic's own name, from an id such as `us.anthropic.claude-haiku-4-5-20251001-v1:0`.
fn from_bedrock(id: &str) -> Option<&str> {
    let (_, name) = id.split_once("anthropic.")?;
    Some(name.rsplit_once("-v").map_or(name, |(name, _)| name))
}

/// It has no date, and a dot inside its version.
fn as_on_openrouter(name: &str) -> String {
    let is_a_number = |part: &str| part.parse::<u32>().is_ok();
    let mut slug = String::new();
    for part in name
        .split('-')
        .filter(|part| !(is_a_number(part) && part.len() == 8))
    {
        if is_a_number(part) && slug.ends_with(|last: char| last.is_ascii_digit()) {
            slug.push('.');
        } else if !slug.is_empty() {
            slug.push('-');
        }
        slug += part;
    }
    format!("anthropic/{slug}")
}
