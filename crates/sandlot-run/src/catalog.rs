//! The table of bundled games, with all that an installed binary needs to run them.

use std::marker::PhantomData;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use sandlot_base::error::{Error, Result};
use sandlot_base::{json, text};
use sandlot_core::referee::embedded::{EmbeddedGame, Seated};
use sandlot_core::referee::replay::{Notes, Stored};
use sandlot_core::referee::{Config, replay};
use sandlot_core::{Game, RANDOM, find_policy, policy_names};
use sandlot_games::at_bat::AtBat;
use sandlot_games::bot_arena::BotArena;
use sandlot_games::ninth::BottomOfTheNinth;
use sandlot_manifest as manifest;
use sandlot_manifest::Manifest;
use sandlot_sdk::pages::Page;
use sandlot_sdk::player::{Agent, AnyGameRandom, Log, Pure, llm};
use sandlot_sdk::server;
use serde_json::Value;

use crate::{build, jev};

macro_rules! bundle {
    ($game:ty, $name:literal, $callouts:expr) => {
        Bundled {
            name: $name,
            template: include_str!(concat!(
                "../../../manifests/",
                $name,
                "/coworld_manifest_template.json"
            )),
            compose: include_str!(concat!("../../../manifests/", $name, "/compose.yaml")),
            callouts: $callouts,
            rules: &Of::<$game>(PhantomData),
        }
    };
}

pub static GAMES: &[Bundled] = &[
    bundle!(
        BottomOfTheNinth,
        "bottom-of-the-ninth",
        &[(jev::NAME, jev::Jev::from_environment)]
    ),
    bundle!(AtBat, "at-bat", &[]),
    bundle!(BotArena, "bot-arena", &[]),
];

/// Stands in a bundled manifest for the image that is made from the running binary.
pub const OWN_IMAGE: &str = "{{SANDLOT_IMAGE}}";

pub struct Bundled {
    pub name: &'static str,
    pub template: &'static str,
    pub compose: &'static str,
    pub rules: &'static dyn Rules,
    /// The game's own policies that call a service.
    callouts: &'static [(&'static str, NewCallout)],
}

type NewCallout = fn(Log) -> Box<dyn Agent>;

/// The compiled-in files below a folder of the repository: each one's path in it, and its text.
pub fn files_in(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
    FILES.iter().filter_map(move |(path, text)| {
        Some((path.strip_prefix(folder)?.strip_prefix('/')?, *text))
    })
}

/// The rules as its players are told them.
pub fn rules_text(game: &Bundled) -> String {
    manifest::rules_text(&serde_json::from_str(game.template).unwrap_or_default())
}

pub fn find(name: &str) -> Option<&'static Bundled> {
    GAMES.iter().find(|game| game.name == name)
}

pub fn names() -> Vec<&'static str> {
    GAMES.iter().map(|game| game.name).collect()
}

pub fn require(name: &str) -> Result<&'static Bundled> {
    find(name).ok_or_else(|| {
        Error::input(format!("no bundled game is called `{name}`"))
            .hint(text::choose_from(name, &names()))
    })
}

/// The bundled game whose referee this manifest runs.
pub fn bundled_game_of(manifest: &Manifest) -> Option<&'static Bundled> {
    find(manifest.game.runnable.sandlot_verb("game")?)
}

/// The policies that `sandlot player` has for a game, which need not be a bundled one.
pub fn policies(game: Option<&Bundled>) -> Vec<&'static str> {
    let pure = game.map_or_else(|| vec!["random"], |game| game.rules.pure_policies());
    let callouts = game
        .into_iter()
        .flat_map(|game| game.callouts)
        .map(|(name, _)| *name);
    pure.into_iter()
        .chain(callouts)
        .chain([llm::NAME])
        .collect()
}

/// The bundled policy `name`, for the game that a referee says it is running.
pub fn agent(game: &str, name: &str, log: Log) -> Result<Box<dyn Agent>> {
    let bundled = find(game);
    let agent = match bundled {
        _ if name == llm::NAME => {
            let fallback = agent(
                game,
                if bundled.is_some() {
                    "heuristic"
                } else {
                    "random"
                },
                log,
            )?;
            Some(llm::Llm::from_environment(
                bundled.map(rules_text),
                fallback,
                log,
            ))
        }
        Some(game) => {
            let callout = game.callouts.iter().find(|(known, _)| *known == name);
            callout
                .map(|(_, new)| new(log))
                .or_else(|| game.rules.pure_agent(name))
        }
        None => (name == "random").then(|| Box::new(AnyGameRandom::default()) as Box<dyn Agent>),
    };
    agent.ok_or_else(|| {
        Error::input(format!("`{name}` does not play {game}"))
            .hint(text::choose_from(name, &policies(bundled)))
    })
}

impl Bundled {
    /// The template with this release's version in it.
    pub fn manifest_text(&self) -> String {
        let version = concat!(
            "\"game\": {\"version\": \"",
            env!("CARGO_PKG_VERSION"),
            "\","
        );
        self.template.replacen("\"game\": {", version, 1)
    }

    pub fn input(&self, source: &str) -> build::Input {
        build::Input {
            name: self.name.to_owned(),
            source: source.to_owned(),
            folder: "/dev/null".into(),
        }
    }
}

/// A [`Game`] with its types erased, for code that learns the game's name at run time.
pub trait Rules: Sync {
    fn serve(&self, log: server::Log) -> LocalBoxFuture<'static, Result<()>>;
    fn version(&self) -> u32;
    fn pure_policies(&self) -> Vec<&'static str>;
    fn pure_agent(&self, name: &str) -> Option<Box<dyn Agent>>;
    fn embed(&self, config: Value, policies: &[&str]) -> Result<Box<dyn EmbeddedGame>, String>;
    /// Plays a replay again, and fails unless it gives its own results.
    fn verify(&self, replay: &Stored) -> Result<(), String>;
    /// These two verify it too.
    fn replay_text(&self, replay: &Stored, notes: &Notes) -> Result<Vec<String>, String>;
    fn replay_page(&self, replay: &Stored, notes: &Notes) -> Result<Page, String>;
    fn scoreboard(&self, results: &Value) -> Option<String>;
    /// The config schema and the results schema.
    #[cfg(test)]
    fn schemas(&self) -> [Value; 2];
}

struct Of<G>(PhantomData<fn() -> G>);

impl<G: Game> Rules for Of<G> {
    fn serve(&self, log: server::Log) -> LocalBoxFuture<'static, Result<()>> {
        server::serve::<G>(log).boxed_local()
    }

    fn version(&self) -> u32 {
        G::RULES_VERSION
    }

    fn pure_policies(&self) -> Vec<&'static str> {
        policy_names::<G>()
    }

    fn pure_agent(&self, name: &str) -> Option<Box<dyn Agent>> {
        match find_policy::<G>(name) {
            Some(new_policy) => Some(Box::new(Pure::new(new_policy))),
            None if name == RANDOM => Some(Box::new(AnyGameRandom::default())),
            None => None,
        }
    }

    fn embed(&self, config: Value, policies: &[&str]) -> Result<Box<dyn EmbeddedGame>, String> {
        Ok(Box::new(Seated::<G>::new(Config::read(config)?, policies)?))
    }

    fn verify(&self, replay: &Stored) -> Result<(), String> {
        replay::simulate::<G>(replay).map(drop)
    }

    fn replay_text(&self, replay: &Stored, notes: &Notes) -> Result<Vec<String>, String> {
        Ok(replay::simulate_with::<G>(replay, notes)?.in_words())
    }

    fn replay_page(&self, replay: &Stored, notes: &Notes) -> Result<Page, String> {
        let recording = replay::simulate_with::<G>(replay, notes)?;
        Ok(Page::replay::<G>(&json::compact(&recording)))
    }

    fn scoreboard(&self, results: &Value) -> Option<String> {
        Some(G::scoreboard(&json::typed(results).ok()?))
    }

    #[cfg(test)]
    fn schemas(&self) -> [Value; 2] {
        sandlot_core::referee::schemas::<G>()
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// `UPDATE_TEMPLATES=1 cargo test templates` writes what this expects.
    #[test]
    fn templates_match_the_types_and_the_docs() {
        let root = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
        let read = |path: &str| Value::from(std::fs::read_to_string(root.join(path)).unwrap());
        for game in GAMES {
            let mut template: Value = serde_json::from_str(game.template).unwrap();
            let section = &mut template["game"];
            [section["config_schema"], section["results_schema"]] = game.rules.schemas();
            section["docs"]["readme"]["value"] = read(&format!("manifests/{}/rules.md", game.name));
            section["protocols"]["player"]["value"] = read("docs/ask-protocol.md");
            section["protocols"]["global"]["value"] = read("docs/spectating.md");
            if std::env::var_os("UPDATE_TEMPLATES").is_some() {
                let path = root
                    .join("manifests")
                    .join(game.name)
                    .join(sandlot_manifest::TEMPLATE_FILE);
                std::fs::write(path, json::pretty(&template)).unwrap();
            } else {
                let fix = "run `UPDATE_TEMPLATES=1 cargo test templates`";
                assert!(
                    json::pretty(&template) == game.template,
                    "{} has drifted; {fix}",
                    game.name
                );
            }
        }
    }

    #[test]
    fn every_bundled_manifest_runs_its_own_game() {
        for game in GAMES {
            let document = serde_json::from_str(&game.manifest_text()).unwrap();
            let manifest =
                Manifest::from_value(document, game.name, "", sandlot_manifest::Mode::Strict)
                    .unwrap();
            assert_eq!(
                bundled_game_of(&manifest).map(|found| found.name),
                Some(&*manifest.game.name)
            );
            assert!(manifest.speaks_ask_protocol() && manifest.game.name == game.name);
        }
    }

    #[test]
    fn every_fixture_has_a_playthrough_and_each_fallback_has_a_fixture() {
        for game in GAMES {
            let mut reasons = Vec::new();
            for (name, text) in files_in(&format!("certification/{}", game.name)) {
                let replay: Stored =
                    json::typed(&json::parse::<Value>(name, text).unwrap()["replay"]).unwrap();
                reasons.extend(
                    replay
                        .decisions
                        .iter()
                        .filter_map(|decision| decision.fallback),
                );
                let lines = game.rules.replay_text(&replay, &Notes::default()).unwrap();
                let name = format!("{}-{}", game.name, name.trim_end_matches(".json"));
                insta::assert_snapshot!(name, lines.join("\n"));
            }
            assert!(
                sandlot_core::Miss::ALL
                    .iter()
                    .all(|reason| reasons.contains(reason)),
                "{}",
                game.name
            );
        }
    }
}
