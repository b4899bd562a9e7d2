//! What `MANIFEST` on the command line means.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandlot_base::error::{Error, Result};
use sandlot_base::json::JsonPath;
use sandlot_base::{json, text};
use sandlot_io::{files, http};
use sandlot_manifest::{BUILT_FILE, Manifest, Mode, TEMPLATE_FILE};
use serde_json::Value;

use crate::build;
use crate::plan::Runtime;
use crate::profile::GameProfile;
use crate::registry::{Installation, Registry};
use crate::rules::{self, Project, RulesProgram, RulesSpec};

/// A template has no version, and a manifest must.
const UNBUILT_VERSION: &str = r#""version": "0+unbuilt","#;

/// A game to play: its checked manifest, and where that came from.
pub struct Source {
    /// It has passed every static check.
    pub manifest: Manifest,
    /// What the game can do.
    pub profile: GameProfile,
    /// What runs the manifest's commands that are sandlot's own.
    pub installation: Installation,
    /// As the user wrote it.
    pub given: String,
    /// Where it was found.
    pub origin: Origin,
}

/// Where a manifest was found.
#[derive(Clone)]
pub enum Origin {
    /// It is compiled in.
    Bundled,
    /// In this file.
    File(PathBuf),
    /// At an address.
    Download,
    /// It was written from rules on this machine.
    Rules {
        /// Their program.
        program: Arc<RulesProgram>,
        /// The project's folder, if they were found through one.
        project: Option<PathBuf>,
    },
}

/// A manifest or a template that has been found, and not yet checked.
pub struct UncheckedManifest {
    /// The file as the user knows it.
    pub name: String,
    /// The manifest's text.
    pub text: String,
    /// As the user wrote it.
    pub given: String,
    /// Where it was found.
    pub origin: Origin,
    /// What the game will be run with.
    pub installation: Installation,
}

impl UncheckedManifest {
    /// `server` is for a manifest that is named by its id there.
    pub async fn find(
        installation: &Installation,
        given: &str,
        server: Option<&str>,
    ) -> Result<Self> {
        let found = |name: &str, text, origin| {
            Ok(Self {
                name: name.to_owned(),
                text,
                given: given.to_owned(),
                origin,
                installation: installation.clone(),
            })
        };
        if let Some(game) = installation.games.find(given) {
            return found(given, game.manifest_text(), Origin::Bundled);
        }
        if given.starts_with("http://") || given.starts_with("https://") {
            return found(given, download(given).await?, Origin::Download);
        }
        if RulesSpec::parse(given)?.is_some() {
            return Err(Error::input(format!(
                "{given} is only rules, and this needs a built game"
            ))
            .hint(format!(
                "`{}` writes a manifest",
                text::shell_line(["sandlot", "build", given])
            )));
        }
        let mut path = files::path_of_uri(given)?;
        let id = given.strip_prefix("/v2/coworlds/").unwrap_or(given);
        if !path.exists() && id.starts_with("cow_") && !id.contains(['/', '.']) {
            path = Path::new("coworld").join(id).join("coworld_manifest.json");
            if !path.exists() {
                let server = server.ok_or_else(|| {
                    Error::input(format!("{id} is a manifest on a server"))
                        .hint("name the server with --server")
                })?;
                let url = format!(
                    "{}/observatory/v2/coworlds/{id}",
                    server.trim_end_matches('/')
                );
                return found(&url, download(&url).await?, Origin::Download);
            }
        }
        let path = find_file(path, installation.games)?;
        found(
            &path.display().to_string(),
            files::read_text(&path)?,
            Origin::File(path),
        )
    }

    /// Starts a project's rules on this machine, and writes their manifest. `given` is its name.
    pub async fn of_rules(
        installation: &Installation,
        project: Project,
        given: &str,
    ) -> Result<Self> {
        let Project {
            folder,
            rules,
            owner,
        } = project;
        let program = RulesProgram::open(installation, rules, &folder).await?;
        let mut document =
            rules::manifest::template(&program.description, &program.command, owner.as_deref());
        document["game"]["version"] = program.version.clone().into();
        Ok(Self {
            name: format!("the manifest of {given}"),
            text: json::pretty(&document),
            given: given.to_owned(),
            origin: Origin::Rules {
                program: Arc::new(program),
                project: Some(folder).filter(|folder| folder != Path::new("")),
            },
            installation: installation.clone(),
        })
    }

    /// As [`Self::find`], for playing on `runtime`, so `given` may also name rules. Processes need no
    /// image, so there a project's rules are run as they are, and its template stands in for a build
    /// that is missing or older than it.
    pub async fn find_for(
        installation: &Installation,
        runtime: Option<Runtime>,
        given: &str,
        server: Option<&str>,
    ) -> Result<Self> {
        let needs_no_image = matches!(runtime, Some(Runtime::Process | Runtime::Embedded));
        let is_bundled = installation.games.find(given).is_some();
        if let Some(rules) = RulesSpec::parse(given)? {
            return Self::of_rules(installation, Project::of(rules), given).await;
        } else if needs_no_image && !is_bundled && Project::is_in(Path::new(given)) {
            return Self::of_rules(installation, Project::read(Path::new(given))?, given).await;
        }
        let found = Self::find(installation, given, server).await;
        if runtime != Some(Runtime::Process) || is_bundled {
            return found;
        }
        let template = Path::new(given).join(TEMPLATE_FILE);
        let is_usable = found
            .as_ref()
            .is_ok_and(|found| found.origin.staleness().is_none());
        let mut unchecked = match !is_usable && template.is_file() {
            true => Self {
                given: given.to_owned(),
                ..Self::find(installation, &template.to_string_lossy(), None).await?
            },
            false => found?,
        };
        if serde_json::from_str(&unchecked.text).is_ok_and(|document| is_template(&document)) {
            // On the same line, so that a mistake is still reported with its line in the file.
            let game = JsonPath::of("game").offset_in(&unchecked.text);
            unchecked.text.insert_str(game + 1, UNBUILT_VERSION);
        }
        Ok(unchecked)
    }

    /// The document, unless it is a template.
    pub fn built(&self) -> Result<Value> {
        let document: Value = json::parse(&self.name, &self.text)?;
        match self.origin.folder().filter(|_| is_template(&document)) {
            Some(project) => Err(not_built(project)),
            None => Ok(document),
        }
    }
}

impl Origin {
    /// A remark, if this is a project's build and one of the project's files has changed since.
    pub fn staleness(&self) -> Option<String> {
        let Self::File(built) = self else { return None };
        let project = built
            .ancestors()
            .nth(2)
            .filter(|_| built.ends_with(BUILT_FILE))?;
        let changed = build::sources::first_changed(project)?;
        let changed = changed.display();
        Some(format!(
            "{changed} has changed since its build; `sandlot build` takes that in"
        ))
    }

    /// The program of rules that run on this machine.
    pub fn rules(&self) -> Option<&Arc<RulesProgram>> {
        match self {
            Self::Rules { program, .. } => Some(program),
            _ => None,
        }
    }

    /// Whether the game is a class of the program that called the runner.
    pub fn is_the_callers(&self) -> bool {
        self.rules()
            .is_some_and(|rules| matches!(rules.spec, RulesSpec::Caller(_)))
    }

    /// Whether the game needs no engine, and is played without one unless a player is an image.
    pub fn needs_no_engine(&self) -> bool {
        matches!(self, Self::Bundled | Self::Rules { .. })
    }

    /// The folder with the template, if this is a project's template or its build.
    pub fn project(&self) -> Option<&Path> {
        let Self::File(path) = self else { return None };
        let folder = path
            .ancestors()
            .nth(if path.ends_with(BUILT_FILE) { 2 } else { 1 })?;
        folder.join(TEMPLATE_FILE).is_file().then_some(folder)
    }

    /// The folder that the manifest's relative paths start from.
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::File(path) => path.parent(),
            Self::Rules { project, .. } => project.as_deref(),
            _ => None,
        }
    }
}

impl Source {
    /// Reads a manifest for running it.
    pub async fn open(
        installation: &Installation,
        runtime: Option<Runtime>,
        given: &str,
        server: Option<&str>,
    ) -> Result<Self> {
        Self::read(&UncheckedManifest::find_for(installation, runtime, given, server).await?)
    }

    /// Checks a manifest for running it.
    pub fn read(unchecked: &UncheckedManifest) -> Result<Self> {
        let manifest = Manifest::from_value(
            unchecked.built()?,
            &unchecked.name,
            &unchecked.text,
            Mode::Tolerant,
        )?;
        Ok(Self::of(manifest, unchecked))
    }

    /// For a `manifest` that the caller has made from `found` with checks of its own.
    pub fn of(manifest: Manifest, found: &UncheckedManifest) -> Self {
        Self {
            profile: GameProfile::of(&manifest, found.installation.games),
            manifest,
            installation: found.installation.clone(),
            given: found.given.clone(),
            origin: found.origin.clone(),
        }
    }

    /// The folder that the manifest's relative paths start from.
    pub fn folder(&self) -> Option<&Path> {
        self.origin.folder()
    }

    /// The variant that stands in for the fixture where a whole game is wanted.
    pub fn default_variant(&self) -> Option<String> {
        self.manifest
            .variants
            .iter()
            .map(|variant| variant.id.clone())
            .find(|id| id == "default")
    }

    /// Where episodes' files go when the user does not say.
    pub fn default_output(&self) -> PathBuf {
        self.folder()
            .map_or_else(|| "coworld-results".into(), |folder| folder.join("results"))
    }
}

fn is_template(document: &Value) -> bool {
    let image = document["game"]["runnable"]["image"].as_str();
    image.is_some_and(build::is_placeholder) && document["game"]["version"].is_null()
}

fn find_file(path: PathBuf, games: Registry) -> Result<PathBuf> {
    if path.is_dir() {
        let built = [BUILT_FILE, "coworld_manifest.json"].map(|name| path.join(name));
        return built
            .into_iter()
            .find(|file| file.is_file())
            .ok_or_else(|| match is_a_project(&path) {
                true => not_built(&path),
                false => Error::input(format!("the folder {} holds no manifest", path.display()))
                    .hint(format!(
                        "give a manifest file, or a project that has {BUILT_FILE}"
                    )),
            });
    }
    if path.is_file() && path.extension().is_some_and(|ending| ending == "py") {
        let path = path.display();
        return Err(Error::input(format!("{path} is not a manifest"))
            .hint(format!("for the game that it defines, write py:{path}")));
    }
    if path.try_exists().unwrap_or(true) {
        return Ok(path);
    }
    if let Some(project) = path
        .ancestors()
        .nth(2)
        .filter(|project| is_a_project(project))
    {
        return Err(not_built(project).cause(format!("{} does not exist", path.display())));
    }
    let games = text::choose_from(&path.to_string_lossy(), &games.names());
    Err(Error::input(format!(
        "there is no file or bundled game called {}",
        path.display()
    ))
    .hint(format!("check the path; for a bundled game, {games}")))
}

fn is_a_project(folder: &Path) -> bool {
    folder.join(TEMPLATE_FILE).exists() || Project::is_in(folder)
}

fn not_built(project: &Path) -> Error {
    let project = if project == Path::new("") {
        ".".into()
    } else {
        project.to_string_lossy()
    };
    let command = text::shell_line([
        "sandlot",
        "build",
        "--project",
        &project,
        "--version",
        "0.1.0",
    ]);
    Error::input(format!("the project in {project} has to be built first")).hint(format!(
        "run `{command}`, and give the manifest that it writes; `--runtime process` needs no build"
    ))
}

async fn download(url: &str) -> Result<String> {
    let text = files::decode(url, &http::download(url, files::TEXT_LIMIT).await?)?;
    let document: Value = json::parse(url, &text)?;
    Ok(if document["manifest"].is_object() {
        json::pretty(&document["manifest"])
    } else {
        text
    })
}
