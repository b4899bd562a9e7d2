//! Snapshot fixtures: what to play, and what must come of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::json;
use sandlot_base::json::Object;
use sandlot_io::files;
use sandlot_relay::Call;
use sandlot_run::episode::{Origin, Source};
use sandlot_run::plan::Seed;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::recording::{Pattern, Recording};

const FORMAT: u32 = 1;
/// Only a fixture that needs this is given it, so that earlier releases can read the others.
const FORMAT_WITH_CALLS: u32 = 2;
const FOLDER: &str = "certification";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Snapshot {
    #[serde(deserialize_with = "json::whole")]
    format: u32,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
    /// `None` is the manifest's certification config.
    pub variant: Option<String>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub set: Object,
    #[serde(deserialize_with = "json::whole")]
    pub seed: Option<Seed>,
    pub players: Vec<String>,
    ignore: Vec<String>,
    /// Each secret ask, and the ask whose answer reveals it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secret_asks: BTreeMap<String, String>,
    pub results: Value,
    pub replay: Value,
    /// The episode's calls to language models, which are answered from here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub llm_calls: Vec<Call>,
}

pub struct FixtureFile {
    pub path: PathBuf,
    pub text: String,
    pub fixture: Snapshot,
    pub ignore: Vec<Pattern>,
}

pub struct Snapshots {
    /// Where they are, or would be. `None` for those that are compiled in.
    pub folder: Option<PathBuf>,
    pub files: Vec<FixtureFile>,
    pub unreadable: Vec<Error>,
}

impl Snapshots {
    /// From `named`, else from `certification/<game>` beside the manifest or above it.
    pub fn find(source: &Source, named: Option<&Path>) -> Self {
        let game = files::safe_name(&source.manifest.game.name);
        let folder = match (named, &source.origin) {
            (Some(named), _) => Some(named.join(&game))
                .filter(|inner| inner.is_dir())
                .unwrap_or(named.to_owned()),
            (None, Origin::Bundled) => {
                let folder = format!("{FOLDER}/{game}");
                let read = |&(name, text): &(&str, &str)| {
                    FixtureFile::parse(Path::new(&folder).join(name), text.to_owned())
                };
                let compiled_in = source
                    .profile
                    .bundled
                    .map_or(&[][..], |game| game.snapshots);
                return Self::gather(None, compiled_in.iter().map(read));
            }
            (None, origin) => search(
                origin.folder().unwrap_or(Path::new("")),
                &Path::new(FOLDER).join(game),
            ),
        };
        let entries = std::fs::read_dir(&folder).into_iter().flatten().flatten();
        let is_fixture = |name: &str| files::is_json(name) && !name.starts_with('.');
        let mut paths: Vec<_> = entries
            .filter(|entry| is_fixture(&entry.file_name().to_string_lossy()))
            .map(|entry| entry.path())
            .collect();
        paths.sort();
        Self::gather(
            Some(folder),
            paths.into_iter().map(|path| {
                files::read_text(&path).and_then(|text| FixtureFile::parse(path, text))
            }),
        )
    }

    fn gather(folder: Option<PathBuf>, read: impl Iterator<Item = Result<FixtureFile>>) -> Self {
        let mut fixtures = Self {
            folder,
            files: Vec::new(),
            unreadable: Vec::new(),
        };
        for file in read {
            match file {
                Ok(file) => fixtures.files.push(file),
                Err(error) => fixtures.unreadable.push(error),
            }
        }
        fixtures
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.unreadable.is_empty()
    }
}

/// The nearest `relative` from `start` upwards, or else the place for a new one: in the project,
/// and not in its `dist`, which is rebuilt.
fn search(start: &Path, relative: &Path) -> PathBuf {
    let start = Path::new(".")
        .join(start)
        .canonicalize()
        .unwrap_or_default();
    let found = start
        .ancestors()
        .map(|folder| folder.join(relative))
        .find(|folder| folder.is_dir());
    let project = start
        .parent()
        .filter(|_| start.ends_with("dist"))
        .unwrap_or(&start);
    let folder = found.unwrap_or_else(|| project.join(relative));
    let here = std::env::current_dir()
        .and_then(|here| here.canonicalize())
        .unwrap_or_default();
    folder
        .strip_prefix(here)
        .map_or(folder.clone(), Path::to_owned)
}

impl FixtureFile {
    fn parse(path: PathBuf, text: String) -> Result<Self> {
        let name = path.display().to_string();
        let fixture: Snapshot = json::parse(&name, &text)?;
        if fixture.format > FORMAT_WITH_CALLS {
            return Err(
                Error::input(format!("{name} has format {}", fixture.format))
                    .hint("a newer sandlot wrote it; upgrade this one"),
            );
        }
        let pattern = |text: &String| {
            Pattern::parse(text).ok_or_else(|| {
                Error::input(format!("{name}: `{text}` is not a path to ignore"))
                    .hint("write it like results.elapsed or replay.frames[*].time")
            })
        };
        let ignore = fixture.ignore.iter().map(pattern).collect::<Result<_>>()?;
        Ok(Self {
            path,
            text,
            fixture,
            ignore,
        })
    }

    /// A fixture for a game that has none: the manifest's own.
    pub fn first(folder: &Path, players: Vec<String>, seed: Option<Seed>) -> Self {
        let description = "The manifest's certification config and players.".to_owned();
        let fixture = Snapshot {
            description,
            players,
            seed,
            ..Snapshot::default()
        };
        Self {
            path: folder.join("certification.json"),
            text: String::new(),
            fixture,
            ignore: Vec::new(),
        }
    }

    pub fn name(&self) -> String {
        self.path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    pub fn expected(&self) -> Recording {
        Recording::new(
            self.fixture.replay.clone(),
            self.fixture.results.clone(),
            &self.ignore,
        )
    }

    pub fn write(&self, Recording(mut recorded): Recording, llm_calls: Vec<Call>) -> Result<()> {
        let (results, replay) = (recorded["results"].take(), recorded["replay"].take());
        let fixture = Snapshot {
            format: if llm_calls.is_empty() {
                FORMAT
            } else {
                FORMAT_WITH_CALLS
            },
            results,
            replay,
            llm_calls,
            ..self.fixture.clone()
        };
        let text = json::readable(&json::value(&fixture));
        if text.len() as u64 > files::TEXT_LIMIT {
            return Err(
                files::too_large(&self.path.display().to_string(), files::TEXT_LIMIT)
                    .hint("shorten its episode with \"set\""),
            );
        }
        let folder = self.path.with_file_name("");
        std::fs::create_dir_all(&folder).at("create the folder", &folder)?;
        files::write_atomic(&self.path, text.as_bytes())
    }
}
