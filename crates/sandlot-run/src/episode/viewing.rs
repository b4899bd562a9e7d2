//! Opening a replay, and the viewers that need no game to be started.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use axum::Router;
use axum::extract::Path as Route;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::routing::get;
use bytes::Bytes;
use sandlot_base::error::{Error, Result};
use sandlot_base::{json, text};
use sandlot_core::linked::Linked;
use sandlot_core::referee::replay::{Notes, Recording, Stored};
use sandlot_core::referee::{Player, replay};
use sandlot_core::review::Review;
use sandlot_io::{files, http};
use sandlot_sdk::pages::Page;

use super::{Source, names, provenance};
use crate::registry::{BundledGame, Registry};
use crate::rules::RulesProgram;

/// For the replay of a game that is not ours, packed or unpacked.
const SIZE_LIMIT: u64 = 1 << 30;
/// Where a viewer bundle is given the replay.
pub const BUNDLE_REPLAY_ROUTE: &str = "/_coworld/replay";
const BUNDLE_POLICY: &str = "default-src 'self' data: blob:; base-uri 'none'; object-src 'none'; \
    script-src 'self' blob: 'unsafe-inline' 'wasm-unsafe-eval'; style-src 'self' 'unsafe-inline'";

/// A replay of any game, as bytes.
pub struct ReplayFile {
    /// What messages call it.
    pub name: String,
    /// Its content.
    pub bytes: Vec<u8>,
    /// The folder of its episode, if it is still there.
    folder: Option<PathBuf>,
}

/// A replay that sandlot's referee wrote, not yet checked.
pub struct OwnReplay {
    name: String,
    /// Its game, if that is bundled. Any other's replay holds the steps that are shown.
    pub game: Option<&'static BundledGame>,
    /// Its content.
    pub stored: Stored,
    notes: Notes,
}

impl ReplayFile {
    /// `name` is what messages call it.
    pub fn of(name: String, bytes: Vec<u8>) -> Self {
        Self {
            name,
            bytes,
            folder: None,
        }
    }

    /// `given` is a file, an episode's folder or an address. `.gz` and `.z` are unpacked.
    pub async fn read(given: &str) -> Result<Self> {
        if given.starts_with("s3://") {
            return Err(
                Error::input(format!("cannot read {given}: sandlot has no S3 client"))
                    .hint("copy it here with `aws s3 cp`, or give a presigned https:// address"),
            );
        }
        let file = if given.starts_with("http://") || given.starts_with("https://") {
            // The query of a presigned address is a secret.
            let name = given.split(['?', '#']).next().unwrap_or(given).to_owned();
            Self::of(name, http::download(given, SIZE_LIMIT).await?)
        } else {
            let path = files::path_of_uri(given)?;
            let first = path.join(names::episode_folder(1));
            if first.is_dir() {
                return Err(Error::input(format!("{given} holds a batch"))
                    .hint(format!("name one episode, such as {}", first.display())));
            }
            let path = if path.is_dir() {
                path.join(names::REPLAY)
            } else {
                path
            };
            let bytes = files::read(&path, SIZE_LIMIT)?;
            Self {
                name: path.display().to_string(),
                bytes,
                folder: provenance::folder_of(&path),
            }
        };
        match [".gz", ".z"]
            .iter()
            .any(|ending| file.name.to_lowercase().ends_with(ending))
        {
            true => Ok(Self {
                bytes: file.unpacked(SIZE_LIMIT)?,
                ..file
            }),
            false => Ok(file),
        }
    }

    /// Who played, by slot, if the record of its episode is at hand.
    pub fn labels(&self) -> Vec<String> {
        let record = self.folder.as_deref().and_then(provenance::find);
        record.map(|record| record.labels).unwrap_or_default()
    }

    fn unpacked(&self, limit: u64) -> Result<Vec<u8>> {
        files::decompressed(&self.bytes, limit).ok_or_else(|| {
            Error::input(format!("cannot unpack {}", self.name))
                .cause(format!(
                    "it is not gzip or zlib data, is cut short, or holds more than {}",
                    text::bytes(limit)
                ))
                .hint("copy it again")
        })
    }

    /// Reads it as the replay of one of `games`, or of a game on the SDK.
    pub fn as_ours(&self, games: Registry) -> Result<OwnReplay> {
        let unpacked = self
            .bytes
            .starts_with(b"\x1f\x8b")
            .then(|| self.unpacked(replay::SIZE_LIMIT))
            .transpose()?;
        let bytes = unpacked.as_ref().unwrap_or(&self.bytes);
        if bytes.len() as u64 > replay::SIZE_LIMIT {
            return Err(files::too_large(&self.name, replay::SIZE_LIMIT));
        }
        let foreign = || {
            Error::input(format!("{} is not the replay of a bundled game", self.name))
                .hint("for another game, give its manifest too: sandlot replay MANIFEST REPLAY")
        };
        let source = files::decode(&self.name, bytes).map_err(|_| foreign())?;
        if !source.contains("\"rules_version\"") {
            return Err(foreign());
        }
        let stored: Stored = json::parse(&self.name, &source)?;
        let game = match stored.steps.is_empty() {
            true => Some(games.find(&stored.game).ok_or_else(foreign)?),
            false => None,
        };
        let notes = self
            .folder
            .as_deref()
            .map(|folder| provenance::notes(folder, &stored));
        Ok(OwnReplay {
            name: self.name.clone(),
            game,
            stored,
            notes: notes.unwrap_or_default(),
        })
    }
}

impl OwnReplay {
    /// Fails if it was changed. A bundled game's is played again to tell.
    pub fn play_by_play(&self) -> Result<Vec<String>> {
        let lines = match self.game {
            Some(game) => game.rules.replay_text(&self.stored, &self.notes),
            None => self.stored.recording(&self.notes).map(Recording::in_words),
        };
        lines.map_err(|why| self.unsound(why))
    }

    /// Its decisions beside the equilibrium. It fails if it was changed, or its game is not solved.
    pub fn review(&self) -> Result<Review> {
        let unsolved = || {
            Error::input(format!(
                "sandlot has no exact solution of {}",
                self.stored.game
            ))
            .hint("`compare` measures a policy in any game")
        };
        let rules = self.game.ok_or_else(unsolved)?.rules;
        let review = rules
            .verify(&self.stored)
            .and_then(|()| rules.review(&self.stored));
        review
            .map_err(|why| self.unsound(why))?
            .ok_or_else(unsolved)
    }

    /// Who played, by slot: as its episode's record has it, or else as its config does.
    pub fn players(&self) -> Vec<String> {
        if !self.notes.labels.is_empty() {
            return self.notes.labels.clone();
        }
        let players: Vec<Player> = json::typed(&self.stored.config["players"]).unwrap_or_default();
        Player::names(&players)
    }

    /// Fails unless `rules` give its results from its decisions.
    pub fn verify_by(self, rules: &RulesProgram) -> Result<()> {
        let unsound = Error::input(format!("{} does not verify", self.name))
            .hint("use the rules that it was played by");
        rules.verify(self.stored).map_err(|why| unsound.cause(why))
    }

    /// One page that loads nothing. `labels`, if there are any, say who played in each slot.
    pub fn page(&self, labels: &[String]) -> Result<Page> {
        let mut notes = self.notes.clone();
        if !labels.is_empty() {
            notes.labels = labels.to_vec();
        }
        let title = self.stored.title.as_ref().unwrap_or(&self.stored.game);
        let from_its_steps = |recording| Page::replay::<Linked>(title, &json::compact(&recording));
        let page = match self.game {
            Some(game) => game.rules.replay_page(&self.stored, &notes),
            None => self.stored.recording(&notes).map(from_its_steps),
        };
        page.map_err(|why| self.unsound(why))
    }

    fn unsound(&self, why: String) -> Error {
        Error::input(format!("{} does not verify", self.name))
            .cause(why)
            .hint("use the file as its episode wrote it")
    }
}

/// Serves the manifest's viewer bundle with `replay`, if it declares one.
pub fn bundle(source: &Source, replay: &ReplayFile) -> Result<Option<Router>> {
    let Some(viewer) = &source.manifest.game.replay_viewer else {
        return Ok(None);
    };
    let folder = source
        .folder()
        .filter(|_| !viewer.bundle.starts_with("sha256:"));
    let root = folder.map(|folder| folder.join(&viewer.bundle));
    let root = root
        .filter(|root| root.join("index.html").is_file())
        .ok_or_else(|| {
            Error::input(format!(
                "the viewer bundle {} is not beside {}",
                viewer.bundle, source.given
            ))
            .hint("`sandlot build` the game's project, and give the manifest that it writes")
        })?;
    // Only what is listed is served, so no request can name a file outside the bundle.
    let listed: HashSet<PathBuf> = files::walk(&root)?.into_iter().collect();
    let asset = async move |Route(name): Route<PathBuf>| {
        let path = listed
            .get(&name)
            .map(|name| root.join(name))
            .ok_or(StatusCode::NOT_FOUND)?;
        let content = tokio::fs::read(path)
            .await
            .map_err(|_| StatusCode::NOT_FOUND)?;
        let headers = [
            (CONTENT_TYPE, media_type(&name)),
            (CONTENT_SECURITY_POLICY, BUNDLE_POLICY),
        ];
        Ok::<_, StatusCode>((headers, content))
    };
    let replay = (
        [(X_CONTENT_TYPE_OPTIONS, "nosniff")],
        Bytes::from(replay.bytes.clone()),
    );
    Ok(Some(
        Router::new()
            .route(BUNDLE_REPLAY_ROUTE, get(replay))
            .route("/{*name}", get(asset)),
    ))
}

/// The path of a bundle's page on a server at `origin`. Viewers look for the replay's address in
/// the query or in the fragment, so it stands in both.
pub fn bundle_page(origin: &str) -> String {
    let replay = format!("{origin}{BUNDLE_REPLAY_ROUTE}");
    let replay: String = url::form_urlencoded::byte_serialize(replay.as_bytes()).collect();
    format!("/index.html?replay={replay}#replay={replay}")
}

/// That of a bundle's file. Browsers insist on these, and guess the rest.
pub fn media_type(name: &Path) -> &'static str {
    match name.extension().and_then(|ending| ending.to_str()) {
        Some("html") => "text/html; charset=utf-8",
        Some("js" | "mjs") => "text/javascript",
        Some("css") => "text/css",
        Some("wasm") => "application/wasm",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    }
}
