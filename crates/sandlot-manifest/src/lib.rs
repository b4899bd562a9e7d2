//! Manifests and episode requests: reading them as `coworld` does, and finding every mistake in one
//! with its place. It starts nothing, and knows nothing of engines, of episodes, or of which games
//! are bundled.
//!
//! They are read against a table and not by serde, which would stop at the first problem, and could
//! not accept the loose values that `coworld` does.
//!
//! ```
//! use sandlot_manifest::{Manifest, Mode, Problems};
//! use serde_json::json;
//!
//! let mut problems = Problems::default();
//! let manifest = Manifest::examine(json!({"gmae": {}}), Mode::Strict, &mut problems);
//! assert!(manifest.is_none());
//! assert!(problems.kept.iter().any(|problem| problem.path.to_string() == "gmae"));
//! ```

#![deny(missing_docs)]

mod format;
mod problem;
mod request;
mod resources;
mod rules;
mod schema;
mod shape;
mod spelling;
#[cfg(test)]
mod tests;

pub use format::{ROLES, is_version};
pub use problem::{Problem, Problems};
pub use request::Request;
pub use resources::{Limits, Resources, quantity};
pub use rules::MOST_SLOTS;
use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_base::json::{JsonPath, Object};
pub use schema::Schema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shape::{Reader, UnknownFields};
pub use spelling::Expected;

/// The name of a project's template.
pub const TEMPLATE_FILE: &str = "coworld_manifest_template.json";
/// Where a build puts the manifest, from the project's folder.
pub const BUILT_FILE: &str = "dist/coworld_manifest.json";

/// How a manifest is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// For building and certifying: unknown fields are mistakes.
    Strict,
    /// For running: unknown fields are dropped, and old shapes of the docs are mended.
    Tolerant,
}

/// A manifest that has passed every static check.
pub struct Manifest {
    /// Every known field, with the defaults spelled out.
    pub document: Value,
    /// The `game` section.
    pub game: GameSection,
    /// The `player` section.
    pub players: Vec<Role>,
    /// The configs that it offers.
    pub variants: Vec<Variant>,
    /// The `certification` section.
    pub fixture: CertificationConfig,
    config_schema: Schema,
}

/// What the runner needs of a manifest's `game`.
#[derive(Debug, Deserialize)]
pub struct GameSection {
    /// The game's name.
    pub name: String,
    /// In PEP 440 form.
    pub version: String,
    /// How the game is started.
    pub runnable: Runnable,
    player_runtime: String,
    /// Only the hosted service runs these.
    pub task_environments: Object,
    /// With it, replays are shown without starting the game.
    pub replay_viewer: Option<ReplayViewer>,
}

/// Static files that show a replay.
#[derive(Debug, Deserialize)]
pub struct ReplayViewer {
    /// Their folder, from the manifest's, or else a `sha256:` digest.
    pub bundle: String,
}

/// How a program is started.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Runnable {
    /// Empty for a player that is a file.
    pub image: String,
    /// Its command. If it is empty, the image's own.
    pub run: Vec<String>,
    /// Added to its environment.
    pub env: std::collections::BTreeMap<String, String>,
    /// Where its source is published.
    pub source_url: Option<String>,
    /// What it asks for, and its limits.
    pub resources: Resources,
    /// With it, the program is started before the game, and waited for.
    pub startup: Option<Startup>,
}

/// Where a player says that it is ready.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(description = "")]
pub struct Startup {
    /// The port that it listens on.
    #[schemars(description = "")]
    pub port: u16,
    /// It is ready once this answers 200.
    #[serde(default = "Startup::usual_path")]
    #[schemars(description = "")]
    pub path: String,
    /// How long it may take.
    #[serde(default = "Startup::longest_wait")]
    #[schemars(description = "")]
    pub timeout_seconds: u64,
}

impl Startup {
    pub(crate) fn usual_path() -> String {
        "/healthz".to_owned()
    }

    /// The most that `timeout_seconds` may be, and its default.
    pub fn longest_wait() -> u64 {
        1200
    }
}

/// A player, or another program besides the game.
#[derive(Debug, Deserialize)]
pub struct Role {
    /// Unique in its section.
    pub id: String,
    /// For a game-hosted game: its file, from the manifest's folder, or else a digest.
    pub file: Option<String>,
    /// How it is started.
    #[serde(flatten)]
    pub runnable: Runnable,
}

/// A named config.
#[derive(Debug, Deserialize)]
pub struct Variant {
    /// What `--variant` takes.
    pub id: String,
    /// The config, without tokens.
    pub game_config: Value,
}

/// The episode that a certification plays.
#[derive(Debug, Deserialize)]
pub struct CertificationConfig {
    /// Its config, without tokens.
    pub game_config: Value,
    /// By slot.
    pub players: Vec<FixtureSeat>,
}

/// One slot of that episode.
#[derive(Debug, Deserialize)]
pub struct FixtureSeat {
    /// The id of one of the manifest's players.
    pub player_id: String,
}

impl Manifest {
    /// `value` is `source` parsed, and `name` is the file as the user knows it.
    pub fn from_value(value: Value, name: &str, source: &str, mode: Mode) -> Result<Self> {
        let mut problems = Problems::default();
        let manifest = Self::examine(value, mode, &mut problems);
        problems.into_result(name, source, "manifest")?;
        manifest.ok_or_else(|| Error::input(format!("{name} is not a valid manifest")))
    }

    /// Finds every problem, and gives the manifest if there is none.
    pub fn examine(mut value: Value, mode: Mode, problems: &mut Problems) -> Option<Self> {
        upgrade(&mut value, mode, problems);
        let unknown = if mode == Mode::Strict {
            UnknownFields::Refuse
        } else {
            UnknownFields::Drop
        };
        let document =
            Reader { unknown, problems }.read(&format::MANIFEST, &value, &JsonPath::default());
        let config_schema = rules::check(&document, problems).filter(|_| problems.total == 0)?;
        Some(Self {
            game: json::typed(&document["game"]).ok()?,
            players: json::typed(&document["player"]).ok()?,
            variants: json::typed(&document["variants"]).ok()?,
            fixture: json::typed(&document["certification"]).ok()?,
            config_schema,
            document,
        })
    }

    /// The player that has this id.
    pub fn player(&self, id: &str) -> Option<&Role> {
        self.players.iter().find(|player| player.id == id)
    }

    /// The player that the fixture puts into `slot`, going round if there are more slots.
    pub fn fixture_player(&self, slot: usize) -> Option<&Role> {
        let seats = &self.fixture.players;
        self.player(&seats.get(slot.checked_rem(seats.len())?)?.player_id)
    }

    /// Whether the game runs its players itself, from files.
    pub fn is_game_hosted(&self) -> bool {
        self.game.player_runtime == "game-hosted"
    }

    /// The schema of one config field, if the game declares it.
    pub fn config_field(&self, name: &str) -> Option<&Value> {
        self.document["game"]["config_schema"]["properties"].get(name)
    }

    /// The fields that the config's schema declares.
    pub fn config_field_names(&self) -> impl Iterator<Item = &str> {
        self.config_schema.field_names()
    }

    /// The fewest and the most slots that the game takes.
    pub fn slot_bounds(&self) -> (u64, u64) {
        rules::slot_bounds(&self.document["game"]["config_schema"]).unwrap_or_default()
    }

    /// How many slots an episode with this config has.
    pub fn slots(&self, config: &Value, is_fixture: bool) -> Option<u64> {
        let (fewest, most) = self.slot_bounds();
        let in_the_fixture = is_fixture.then_some(self.fixture.players.len() as u64);
        rules::listed_players(config)
            .or(in_the_fixture)
            .or(rules::counted_agents(config))
            .or((fewest == most).then_some(most))
    }

    /// What is wrong with a config that has no tokens yet, a line for each problem.
    pub fn config_problems(&self, config: &Value, slots: u64) -> Vec<String> {
        let (mut problems, path) = (Problems::default(), JsonPath::of("config"));
        rules::check_config(
            config,
            slots,
            &self.config_schema,
            self.slot_bounds(),
            &path,
            &mut problems,
        );
        problems.lines()
    }

    /// The schema of the results, unless none could satisfy it.
    pub fn results_schema(&self) -> Result<Schema> {
        let mut problems = Problems::default();
        results_schema(&self.document, &mut problems).ok_or_else(|| {
            Error::input("no results could satisfy this manifest").causes(problems.lines())
        })
    }
}

impl Runnable {
    /// The commit in `source_url`, else that address, else the image.
    pub fn source_revision(&self) -> &str {
        let Some(url) = &self.source_url else {
            return &self.image;
        };
        let parts: Vec<_> = url.split('/').collect();
        let pinned = parts
            .windows(2)
            .find(|pair| ["tree", "blob", "commit"].contains(&pair[0]) && is_commit(pair[1]));
        pinned.map_or(url, |pair| pair[1])
    }
}

/// What a manifest says of its game in words: its description, and the docs that it holds itself.
pub fn rules_text(manifest: &Value) -> String {
    let (game, pages) = (
        &manifest["game"],
        manifest["game"]["docs"]["pages"].as_array(),
    );
    let docs = std::iter::once(&game["docs"]["readme"])
        .chain(pages.into_iter().flatten().map(|page| &page["content"]));
    let texts = docs
        .filter(|doc| doc["type"] == "text")
        .map(|doc| &doc["value"]);
    std::iter::once(&game["description"])
        .chain(texts)
        .filter_map(Value::as_str)
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// Compiles a manifest's `results_schema`, or adds to `problems` why it cannot.
pub fn results_schema(manifest: &Value, problems: &mut Problems) -> Option<Schema> {
    Schema::compile(
        &manifest["game"]["results_schema"],
        &JsonPath::of("game").join("results_schema"),
        problems,
    )
}

/// Whether `name` is a whole git commit id.
pub fn is_commit(name: &str) -> bool {
    name.len() == 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Takes `apiVersion` out, and brings older manifests to today's shape.
fn upgrade(value: &mut Value, mode: Mode, problems: &mut Problems) {
    let Some(manifest) = value.as_object_mut() else {
        return;
    };
    let version = manifest.shift_remove("apiVersion");
    let is_v0 = match version.as_ref().map(Value::as_str) {
        None => true,
        Some(Some("coworld.softmax.com/v0")) if mode == Mode::Tolerant => true,
        Some(Some("coworld.softmax.com/v1")) => false,
        Some(_) => {
            problems.add(
                JsonPath::of("apiVersion"),
                "must be \"coworld.softmax.com/v1\", or left out",
            );
            false
        }
    };
    let Some(game) = manifest.get_mut("game").and_then(Value::as_object_mut) else {
        return;
    };
    let pages = game
        .get_mut("docs")
        .and_then(|docs| docs.get_mut("pages")?.as_array_mut());
    for page in pages.into_iter().flatten() {
        if let Some(Value::String(id)) = page.get_mut("id") {
            id.truncate(id.trim_end_matches(['\r', '\n']).len());
        }
    }
    // `coworld` refuses `2.0` slots, so only running takes it.
    let tokens = game
        .get_mut("config_schema")
        .and_then(|schema| schema.pointer_mut("/properties/tokens"));
    tokens
        .into_iter()
        .filter(|_| mode == Mode::Tolerant)
        .for_each(json::whole_floats_to_integers);
    if !is_v0 || mode == Mode::Strict {
        return;
    }
    let as_doc = |text: &Value| json!({"type": "text", "value": text});
    for name in ["player", "global"] {
        let protocol = game
            .get_mut("protocols")
            .and_then(|protocols| protocols.get_mut(name));
        if let Some(protocol) = protocol.filter(|protocol| protocol.is_string()) {
            *protocol = as_doc(protocol);
        }
    }
    let readme = as_doc(game.get("description").unwrap_or(&json!("No description.")));
    if let docs @ Value::Object(_) = game.entry("docs").or_insert(json!({}))
        && docs.get("readme").is_none()
    {
        docs["readme"] = readme;
    }
}
