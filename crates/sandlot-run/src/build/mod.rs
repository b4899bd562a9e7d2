//! `build`: from a template and a compose file to images and a manifest that names them for good.

pub mod compose;
mod dockerfile;
mod images;
mod package;
mod policy_image;
mod python_context;
mod rules;
mod rules_image;
mod source_urls;
pub(crate) mod sources;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use compose::Service;
pub use package::VIEWER_HOOK;
pub use policy_image::build_policy;
pub use rules::build_rules;
use sandlot_base::error::{Error, Result};
use sandlot_base::json::JsonPath;
use sandlot_base::{json, text};
use sandlot_io::files;
use sandlot_manifest::{Manifest, Mode, Problems, ROLES};
use serde_json::Value;

use crate::engine::Engine;

/// Takes a line that says what is being done.
pub type Progress<'a> = &'a dyn Fn(String);

/// A file of a project, which for a bundled game is compiled in.
pub struct Input {
    /// What messages call it.
    pub name: String,
    /// Its text.
    pub source: String,
    /// Where its relative paths start.
    pub folder: PathBuf,
}

impl Input {
    /// Reads a project's file.
    pub fn read(path: &Path) -> Result<Self> {
        let source = files::read_text(path)?;
        let folder = files::absolute(path)?.with_file_name("");
        Ok(Self {
            name: path.display().to_string(),
            source,
            folder,
        })
    }
}

/// Builds the images and writes the manifest to `output`, an absolute path. `binary` is the
/// `sandlot` command, of which a bundled game's image is made.
pub async fn build(
    template: &Input,
    compose: &Input,
    version: &str,
    output: &Path,
    binary: &Path,
    progress: Progress<'_>,
) -> Result<()> {
    let sources = sources::Sources::of(&template.folder);
    build_with(template, compose, None, (version, output), binary, progress).await?;
    sources.note(&template.folder, output)
}

/// With `viewer`, that page is the viewer bundle, and the project needs no script to build one.
async fn build_with(
    template: &Input,
    compose: &Input,
    viewer: Option<&str>,
    (version, output): (&str, &Path),
    binary: &Path,
    progress: Progress<'_>,
) -> Result<()> {
    let services = compose::read(compose)?;
    let manifest = hydrate(template, &services, version)?;
    manifest.results_schema()?;
    let output_folder = output.with_file_name("");
    let package = package::Package::plan(&manifest, &template.folder, &output_folder, viewer)?;
    if manifest.document.get("tags").is_none() {
        progress("the template has no `tags`; `certify` asks for three".to_owned());
    }

    let engine = connect().await?;
    progress(format!("engine: {}", engine.address()));
    let image_at = |pointer: &String| manifest.document.pointer(pointer)?["image"].as_str();
    let used: Vec<_> = runnables(&manifest.document)
        .iter()
        .filter_map(image_at)
        .collect();
    let wanted = compose::wanted(&services, |image| used.contains(&image));
    for Service { name, .. } in &services {
        if !wanted.iter().any(|service| service.name == *name) {
            progress(format!(
                "leaving out {name}: COMPOSE_PROFILES names none of its profiles"
            ));
        }
    }
    let builder = images::Builder {
        engine: &engine,
        binary,
        services: &wanted,
        progress,
        is_quiet: false,
    };
    builder.build_all().await?;

    let mut document = manifest.document.clone();
    let mut pinned = HashMap::new();
    for pointer in runnables(&document) {
        let Some(runnable) = document.pointer_mut(&pointer) else {
            continue;
        };
        if let Some(Value::String(image)) = runnable.get_mut("image") {
            if !pinned.contains_key(image) {
                pinned.insert(image.clone(), builder.pin(image).await?);
            }
            *image = pinned[image].clone();
        }
        if let Some(Value::String(url)) = runnable.get_mut("source_url") {
            *url = source_urls::pin(url, &compose.folder).unwrap_or_else(|| url.clone());
        }
    }
    if let Some(Value::Object(viewer)) = document.pointer_mut("/game/replay_viewer") {
        viewer.retain(|key, value| key != "replay_compression" || value != "identity");
    }
    package.write().await?;
    files::write_atomic(output, json::pretty(&document).as_bytes())
}

async fn connect() -> Result<Engine> {
    let engine = Engine::connect().await;
    engine.map_err(|error| error.hint("start Docker, or set DOCKER_HOST to its socket"))
}

fn check_version(version: &str) -> Result<()> {
    if sandlot_manifest::is_version(version) {
        return Ok(());
    }
    Err(
        Error::input(format!("--version {version} is not a PEP 440 version"))
            .hint("write it like 1.2.0, 1.2.0rc1 or 1.2.0+build5"),
    )
}

/// JSON pointers to everything in a manifest that may have an `image`.
pub fn runnables(manifest: &Value) -> Vec<String> {
    let mut pointers = vec!["/game/runnable".to_owned()];
    for role in ROLES {
        let count = manifest[role].as_array().map_or(0, Vec::len);
        pointers.extend((0..count).map(|index| format!("/{role}/{index}")));
    }
    let environments = manifest["game"]["task_environments"]
        .as_object()
        .into_iter()
        .flatten();
    pointers.extend(environments.map(|(name, _)| format!("/game/task_environments/{name}")));
    pointers
}

/// Whether a template's `image` stands for one that a build will make.
pub fn is_placeholder(image: &str) -> bool {
    image.contains("{{")
}

/// The template with its version and its services' images filled in, checked strictly.
fn hydrate(template: &Input, services: &[Service], version: &str) -> Result<Manifest> {
    check_version(version)?;
    let mut document: Value = json::parse(&template.name, &template.source)?;
    let mut problems = Problems::default();
    let game = document.get_mut("game").and_then(Value::as_object_mut);
    if game
        .and_then(|game| game.insert("version".to_owned(), version.into()))
        .is_some()
    {
        problems.add(
            JsonPath::of("game").join("version"),
            "must be left out: --version gives it",
        );
    }
    fill_placeholders(&mut document, services, &mut problems);
    let manifest = Manifest::examine(document, Mode::Strict, &mut problems);
    problems.into_result(&template.name, &template.source, "template")?;
    manifest.ok_or_else(|| Error::input(format!("{} is not a valid template", template.name)))
}

fn fill_placeholders(document: &mut Value, services: &[Service], problems: &mut Problems) {
    let placeholders: Vec<String> = services.iter().map(Service::placeholder).collect();
    for pointer in runnables(document)
        .into_iter()
        .map(|runnable| runnable + "/image")
    {
        let path = JsonPath::default().follow(&pointer, document);
        let Some(Value::String(image)) = document.pointer_mut(&pointer) else {
            continue;
        };
        match placeholders
            .iter()
            .position(|placeholder| placeholder == image)
        {
            Some(service) => image.clone_from(&services[service].image),
            None if is_placeholder(image) => {
                let known: Vec<_> = placeholders.iter().map(String::as_str).collect();
                problems.add(
                    path,
                    format!(
                        "no compose service gives {image}; {}",
                        text::choose_from(image, &known)
                    ),
                );
            }
            None => {}
        }
    }
}

/// Reports each placeholder of a template that the compose file does not define.
pub fn check_placeholders(
    template: &Value,
    compose: &Input,
    problems: &mut Problems,
) -> Result<()> {
    let services = compose::read(compose)?;
    fill_placeholders(&mut template.clone(), &services, problems);
    Ok(())
}
