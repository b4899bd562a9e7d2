//! What the files of a game that exited cleanly amount to.

use std::path::Path;

use sandlot_base::error::Error;
use sandlot_base::json::JsonPath;
use sandlot_base::{json, text};
use sandlot_core::referee::replay::SIZE_LIMIT;
use sandlot_io::files;
use sandlot_manifest::Problems;
use serde::Deserialize;
use serde_json::Value;

use crate::episode::{ErrorType, Failure, names};
use crate::plan::Plan;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Declared {
    message: String,
    #[serde(deserialize_with = "json::whole")]
    failed_policy_index: usize,
    kind: Option<ErrorType>,
}

/// The failure that the game put down to a player, unless it also wrote all that it had to.
pub fn declared_failure(plan: &Plan, folder: &Path) -> Option<Failure> {
    let has = |name| folder.join(name).exists();
    if !has(names::PLAYER_FAILURE)
        || has(names::RESULTS) && (!plan.options.verify_replay || has(names::REPLAY))
    {
        return None;
    }
    let violation = |why: String| {
        Failure::of_game(
            ErrorType::GameContractViolation,
            format!("the game's {} is not valid", names::PLAYER_FAILURE),
        )
        .causes([why])
    };
    let declared = files::read_text(&folder.join(names::PLAYER_FAILURE))
        .and_then(|text| json::parse(names::PLAYER_FAILURE, &text));
    let Declared {
        message,
        failed_policy_index: slot,
        kind,
    } = match declared {
        Ok(declared) => declared,
        Err(error) => return Some(violation(error.message)),
    };
    let message = text::shorten(&message, 2000);
    Some(match kind.unwrap_or(ErrorType::PlayerError) {
        _ if slot >= plan.seats.len() => {
            violation(format!("it blames slot {slot}, which does not exist"))
        }
        kind @ ErrorType::PlayerError => Failure::of_player(
            kind,
            slot,
            format!("the game blames {}: {message}", plan.describe(slot)),
        ),
        kind @ ErrorType::EpisodeInconclusive => {
            Failure::of_game(kind, format!("the game gave up: {message}"))
        }
        other => violation(format!("its kind cannot be {other}")),
    })
}

/// The results, if they are an object that satisfies the manifest's schema.
pub fn results(plan: &Plan, folder: &Path) -> Result<String, Failure> {
    let path = folder.join(names::RESULTS);
    if !path.exists() {
        return Err(Failure::of_game(
            ErrorType::ResultsMissing,
            "the game exited without writing results.json",
        )
        .hint("it must write a plain file at COGAME_RESULTS_URI before it exits"));
    }
    let source = files::read(&path, SIZE_LIMIT)
        .and_then(|bytes| files::decode(names::RESULTS, &bytes))
        .map_err(unreadable)?;
    check_results(plan, &source)
}

/// The same for the text of a results file.
pub fn check_results(plan: &Plan, source: &str) -> Result<String, Failure> {
    let results: Value =
        json::parse(names::RESULTS, &json::replace_non_finite(source, "0")).map_err(unreadable)?;
    if !results.is_object() {
        return Err(malformed(vec![format!(
            "it must be an object, not {}",
            json::brief(&results)
        )]));
    }
    let mut problems = Problems::default();
    plan.results_schema
        .check(&results, &JsonPath::of("results"), &mut problems);
    if problems.total > 0 {
        return Err(malformed(problems.lines())
            .hint("they must satisfy the manifest's game.results_schema"));
    }
    Ok(json::replace_non_finite(source, "null").into_owned())
}

fn malformed(causes: Vec<String>) -> Failure {
    let message = "the game's results.json is not valid";
    Failure::of_game(ErrorType::ResultsMalformed, message).causes(causes)
}

fn unreadable(error: Error) -> Failure {
    malformed(vec![error.to_string()])
}

pub fn require_replay(folder: &Path) -> Result<(), Failure> {
    match folder.join(names::REPLAY).exists() {
        true => Ok(()),
        false => Err(
            Failure::of_game(ErrorType::ReplayMissing, "the game wrote no replay")
                .hint("it must write one at COGAME_SAVE_REPLAY_URI"),
        ),
    }
}
