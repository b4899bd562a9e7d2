//! The games that the calling program has compiled in. This crate knows none of them by name.

use std::marker::PhantomData;
use std::path::PathBuf;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use sandlot_base::error::{Error, Result};
use sandlot_base::{json, text};
use sandlot_core::referee::embedded::{EmbeddedGame, Seated};
use sandlot_core::referee::replay::{Decided, Notes, Stored};
use sandlot_core::referee::{Config, Rulebook, replay};
use sandlot_core::review::Review;
use sandlot_core::{Game, RANDOM, policy_names};
use sandlot_sdk::pages::Page;
use sandlot_sdk::player::{Agent, AnyGameRandom, Log, Sharing, llm, pure_agent};
use sandlot_sdk::server;
use serde_json::Value;

use crate::build;

/// Stands in a bundled manifest for the image that is made from [`Installation::binary`].
pub const OWN_IMAGE: &str = "{{SANDLOT_IMAGE}}";

/// What the program that links this crate has to tell it.
#[derive(Clone)]
pub struct Installation {
    /// The games that need no build.
    pub games: Registry,
    /// The `sandlot` command. It is started as the referee or a player of those games, and as the
    /// supervisor of reused containers.
    pub binary: PathBuf,
}

/// A table of bundled games.
#[derive(Clone, Copy, Default)]
pub struct Registry {
    /// In the order in which they are listed to users.
    pub games: &'static [BundledGame],
}

/// A game whose rules are compiled in, with all that it takes to run and to certify it.
pub struct BundledGame {
    /// Its [`Game::NAME`].
    pub name: &'static str,
    /// The rules, from [`rules_of`].
    pub rules: &'static dyn Rules,
    /// The text of its manifest's template.
    pub template: &'static str,
    /// The text of its compose file.
    pub compose: &'static str,
    /// The name and the text of each of its snapshot fixtures.
    pub snapshots: &'static [(&'static str, &'static str)],
    /// The pure policy that a person plays against, and that stands in when a model fails.
    pub usual_policy: &'static str,
    /// Its own policies that call a service.
    pub callouts: &'static [Callout],
}

/// A bundled policy that calls a service.
pub struct Callout {
    /// Its name as a player.
    pub name: &'static str,
    /// Sets it up from the environment.
    pub new: fn(Log) -> Box<dyn Agent>,
    /// Whether the environment gives it a service to call.
    pub calls_out: fn() -> bool,
    /// The pure policy that it plays exactly like when it has no key.
    pub without_a_key: &'static str,
}

impl Registry {
    /// The game of this name.
    pub fn find(self, name: &str) -> Option<&'static BundledGame> {
        self.games.iter().find(|game| game.name == name)
    }

    /// The names of all games.
    pub fn names(self) -> Vec<&'static str> {
        self.games.iter().map(|game| game.name).collect()
    }

    /// The game of this name, or an error that lists the others.
    pub fn require(self, name: &str) -> Result<&'static BundledGame> {
        self.find(name).ok_or_else(|| {
            Error::input(format!("no bundled game is called `{name}`"))
                .hint(text::choose_from(name, &self.names()))
        })
    }

    /// Whether the bundled policy `name` plays many episodes in one process. One that waits for a
    /// service would gain nothing by that.
    pub fn sharing(self, name: &str) -> Sharing {
        let mut callouts = self.games.iter().filter_map(|game| game.callout(name));
        match name == llm::NAME || callouts.any(|callout| (callout.calls_out)()) {
            true => Sharing::Declined,
            false => Sharing::Accepted,
        }
    }

    /// The bundled policy `name`, for the game that a referee says it is running.
    pub fn agent(self, game: &str, name: &str, log: Log) -> Result<Box<dyn Agent>> {
        let bundled = self.find(game);
        if name == llm::NAME {
            let stand_in = bundled.map_or(RANDOM, |game| game.usual_policy);
            let stand_in = self.agent(game, stand_in, log)?;
            let rules = bundled.map(BundledGame::rules_text);
            return Ok(llm::Llm::from_environment(rules, stand_in, log));
        }
        let agent: Option<Box<dyn Agent>> = match bundled {
            Some(game) => match game.callout(name) {
                Some(callout) => Some((callout.new)(log)),
                None => game.rules.pure_agent(name),
            },
            None if name == RANDOM => Some(Box::new(AnyGameRandom::default())),
            None => None,
        };
        agent.ok_or_else(|| {
            Error::input(format!("`{name}` does not play {game}"))
                .hint(text::choose_from(name, &policies(bundled)))
        })
    }
}

/// The policies that `sandlot player` has for a bundled game, or with `None` for any other.
pub fn policies(game: Option<&BundledGame>) -> Vec<&'static str> {
    let Some(game) = game else {
        return vec![RANDOM, llm::NAME];
    };
    let mut names = game.rules.pure_policies();
    names.extend(game.callouts.iter().map(|callout| callout.name));
    names.push(llm::NAME);
    names
}

impl BundledGame {
    /// The template with this release's version in it.
    pub fn manifest_text(&self) -> String {
        let version = concat!(
            "\"game\": {\"version\": \"",
            env!("CARGO_PKG_VERSION"),
            "\","
        );
        self.template.replacen("\"game\": {", version, 1)
    }

    /// The rules as its players are told them.
    pub fn rules_text(&self) -> String {
        sandlot_manifest::rules_text(&serde_json::from_str(self.template).unwrap_or_default())
    }

    /// Its template or its compose file, as an input of a build.
    pub fn input(&self, source: &str) -> build::Input {
        build::Input {
            name: self.name.to_owned(),
            source: source.to_owned(),
            folder: "/dev/null".into(),
        }
    }

    pub(crate) fn callout(&self, name: &str) -> Option<&Callout> {
        self.callouts.iter().find(|callout| callout.name == name)
    }
}

/// A [`Game`] with its types erased, for code that learns the game's name at run time.
pub trait Rules: Sync {
    /// Serves it on the container contract.
    fn serve(&self, log: server::Log) -> LocalBoxFuture<'static, Result<server::Ending>>;
    /// Its [`Game::RULES_VERSION`].
    fn version(&self) -> u32;
    /// The names of its policies that need nothing but the game.
    fn pure_policies(&self) -> Vec<&'static str>;
    /// One of those, ready for a connection.
    fn pure_agent(&self, name: &str) -> Option<Box<dyn Agent>>;
    /// Seats those policies, by slot, for the embedded runtime.
    fn embed(
        &self,
        config: Value,
        policies: &[&str],
        with_luck: bool,
    ) -> Result<Box<dyn EmbeddedGame>, String>;
    /// Works out its value function for a config, which may take long the first time.
    fn prepare_to_evaluate(&self, config: Value);
    /// The luck of slot 0's side in a replay. `policies` names its own policies, by slot.
    fn luck(&self, replay: &Stored, policies: &[Option<String>]) -> Result<Option<f64>, String>;
    /// Grades a replay's decisions, if the game has been solved.
    fn review(&self, replay: &Stored) -> Result<Option<Review>, String>;
    /// Plays a replay again, and fails unless it gives its own results.
    fn verify(&self, replay: &Stored) -> Result<(), String>;
    /// Verifies a replay, and gives its decisions.
    fn decisions(&self, replay: &Stored) -> Result<Vec<Decided>, String>;
    /// Verifies a replay, and gives its play-by-play.
    fn replay_text(&self, replay: &Stored, notes: &Notes) -> Result<Vec<String>, String>;
    /// Verifies a replay, and gives a page that shows it.
    fn replay_page(&self, replay: &Stored, notes: &Notes) -> Result<Page, String>;
    /// The results as a few lines for a terminal, if they are this game's.
    fn scoreboard(&self, results: &Value) -> Option<String>;
}

/// The [`Rules`] of `G`.
pub const fn rules_of<G: Game>() -> &'static dyn Rules {
    &Of::<G>(PhantomData)
}

struct Of<G>(PhantomData<fn() -> G>);

impl<G: Game> Rules for Of<G> {
    fn serve(&self, log: server::Log) -> LocalBoxFuture<'static, Result<server::Ending>> {
        server::serve::<G>(Rulebook::compiled(), Default::default(), log).boxed_local()
    }

    fn version(&self) -> u32 {
        G::RULES_VERSION
    }

    fn pure_policies(&self) -> Vec<&'static str> {
        policy_names::<G>()
    }

    fn pure_agent(&self, name: &str) -> Option<Box<dyn Agent>> {
        pure_agent::<G>(name)
    }

    fn embed(
        &self,
        config: Value,
        policies: &[&str],
        with_luck: bool,
    ) -> Result<Box<dyn EmbeddedGame>, String> {
        let seated = Seated::<G>::new(Config::read(config)?, policies)?;
        Ok(Box::new(seated.measuring_luck(with_luck)))
    }

    fn prepare_to_evaluate(&self, config: Value) {
        if let Ok(config) = Config::<G>::read(config) {
            G::evaluator(&config.settings);
        }
    }

    fn luck(&self, replay: &Stored, policies: &[Option<String>]) -> Result<Option<f64>, String> {
        replay::luck::<G>(replay, policies)
    }

    fn review(&self, replay: &Stored) -> Result<Option<Review>, String> {
        replay::review::<G>(replay)
    }

    fn verify(&self, replay: &Stored) -> Result<(), String> {
        replay::simulate::<G>(replay).map(drop)
    }

    fn decisions(&self, replay: &Stored) -> Result<Vec<Decided>, String> {
        replay::decisions::<G>(replay)
    }

    fn replay_text(&self, replay: &Stored, notes: &Notes) -> Result<Vec<String>, String> {
        Ok(replay::simulate_with::<G>(&Rulebook::compiled(), replay, notes)?.in_words())
    }

    fn replay_page(&self, replay: &Stored, notes: &Notes) -> Result<Page, String> {
        let recording = replay::simulate_with::<G>(&Rulebook::compiled(), replay, notes)?;
        let config = Config::<G>::read(replay.config.clone())?;
        let is_quick = G::is_quick_to_evaluate(&config.settings);
        let review = if is_quick { self.review(replay)? } else { None };
        Ok(match review {
            Some(review) => Page::reviewed_replay(&recording, &review),
            None => Page::replay::<G>(G::TITLE, &json::compact(&recording)),
        })
    }

    fn scoreboard(&self, results: &Value) -> Option<String> {
        Some(G::scoreboard(&json::typed(results).ok()?))
    }
}
