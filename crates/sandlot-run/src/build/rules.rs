//! Builds a game that is only rules: one image, and the manifest that the rules in it describe.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::json;
use sandlot_io::{files, random};
use sandlot_sdk::pages::Page;
use serde_json::json;

use super::compose::{Recipe, Service};
use super::images::Builder;
use super::sources::Sources;
use super::{Input, Progress, build_with, check_version, connect};
use crate::engine::{Engine, libraries};
use crate::registry::Installation;
use crate::rules::{self, Project, RulesSpec};

/// What the binary of a game in Rust is called in its image.
const COMPILED_PROGRAM: &str = "sandlot-game";
const VIEWER_BUNDLE: &str = "replay-viewer";

/// For an engine that cannot run what this machine compiles.
const RUST_DOCKERFILE: &str = "\
FROM rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --path /source/CRATE --root /built && mv /built/bin/* /sandlot-game
FROM debian:bookworm-slim
COPY --from=build /sandlot-game /usr/local/bin/
";

/// Builds the image and writes the manifest to `output`, an absolute path, with a viewer beside it.
pub async fn build_rules(
    project: &Project,
    (version, output): (&str, &Path),
    installation: &Installation,
    progress: Progress<'_>,
) -> Result<()> {
    check_version(version)?;
    let engine = connect().await?;
    let folder = files::absolute(&project.folder.join("."))?;
    let sources = Sources::of(&folder);
    let image = RulesImage {
        engine: &engine,
        installation,
        spec: &project.rules,
        folder: &folder,
        name: format!("sandlot-rules:{}", random::id()?),
        progress,
    };
    let built = image
        .write_manifest(project.owner.as_deref(), (version, output))
        .await;
    engine.untag(&image.name).await;
    engine.untag(&image.base_name()).await;
    built.and_then(|()| sources.note(&folder, output))
}

struct RulesImage<'a> {
    engine: &'a Engine,
    installation: &'a Installation,
    spec: &'a RulesSpec,
    folder: &'a Path,
    /// Until the rules in it have said what they are called.
    name: String,
    progress: Progress<'a>,
}

impl RulesImage<'_> {
    async fn write_manifest(&self, owner: Option<&str>, target: (&str, &Path)) -> Result<()> {
        let command = self.build().await?;
        let mut describing = self.engine.command_line();
        describing.args([
            "run",
            "--rm",
            "--network=none",
            "--entrypoint",
            &command[0],
            &self.name,
        ]);
        describing.args(&command[1..]);
        let description = rules::describe(describing, self.spec, self.installation.games).await;
        let description = description.map_err(|error| {
            let hint = "this was in the image, which has the project's .py files and requirements.txt; \
                        for anything else, give the project a Dockerfile";
            match (&error.hint, self.folder.join("Dockerfile").exists()) {
                (None, false) if !self.spec.is_compiled() => error.hint(hint),
                _ => error,
            }
        })?;
        let name = format!("{}:latest", description.about.name);
        let image = self.engine.image(&self.name).await?;
        let image = image.ok_or_else(|| Error::machine("the engine lost the game's image"))?;
        self.engine.tag(&image, &name).await?;

        let mut template = rules::manifest::template(&description, &command, owner);
        template["game"]["replay_viewer"] = json!({"bundle": VIEWER_BUNDLE});
        let input = |content| Input {
            name: format!("the manifest of {}", self.spec),
            source: json::pretty(&content),
            folder: self.folder.to_owned(),
        };
        let (template, compose) = (
            input(template),
            input(json!({"services": {"game": {"image": name}}})),
        );
        let viewer = Page::viewer(&description.about.title);
        let binary = &self.installation.binary;
        build_with(
            &template,
            &compose,
            Some(&viewer),
            target,
            binary,
            self.progress,
        )
        .await
    }

    /// Gives the command that serves the game in the image.
    async fn build(&self) -> Result<Vec<String>> {
        let has_dockerfile = self.folder.join("Dockerfile").is_file();
        let is_packed = !has_dockerfile && self.engine.can_run_this_binary();
        (self.progress)(format!("building an image of {}", self.spec));
        match self.spec {
            RulesSpec::Cargo(path) if is_packed => {
                self.pack(&rules::build_crate(&self.folder.join(path)).await?)
                    .await?
            }
            RulesSpec::Binary(file) if is_packed => self.pack(&self.folder.join(file)).await?,
            _ => {
                let dockerfile = if has_dockerfile {
                    None
                } else {
                    Some(self.usual_dockerfile()?)
                };
                if self.spec.is_compiled() {
                    self.docker_build(&self.name, self.folder, dockerfile)
                        .await?;
                } else {
                    self.docker_build(&self.base_name(), self.folder, dockerfile)
                        .await?;
                    self.add_sandlot().await?;
                }
            }
        }
        Ok(match self.spec.is_compiled() {
            true => vec![COMPILED_PROGRAM.to_owned()],
            false => vec![
                "sandlot".to_owned(),
                rules::VERB.to_owned(),
                self.spec.to_string(),
            ],
        })
    }

    fn base_name(&self) -> String {
        format!("{}-base", self.name)
    }

    /// Only code is copied, since a project's other files may hold secrets.
    fn usual_dockerfile(&self) -> Result<String> {
        let mut lines = vec![
            "FROM python:3.12-slim".to_owned(),
            "WORKDIR /game".to_owned(),
        ];
        if self.folder.join("requirements.txt").is_file() {
            lines.push("COPY requirements.txt ./".to_owned());
            lines.push("RUN pip install --no-cache-dir --requirement requirements.txt".to_owned());
        }
        match self.spec {
            RulesSpec::Python(python) => {
                let file = Path::new(&python.file);
                let is_inside =
                    file.is_relative() && !file.components().any(|it| it.as_os_str() == "..");
                if !is_inside || !self.folder.join(file).is_file() {
                    return Err(Error::input(format!(
                        "there is no file {} in {}",
                        python.file,
                        self.folder.display()
                    ))
                    .hint("give its path from the project's folder, which --project names"));
                }
                let folder = Path::new(".").join(file).with_file_name("");
                lines.push(format!("COPY {}", json!([folder.join("*.py"), folder])));
            }
            RulesSpec::OpenSpiel(_) => {
                lines.push("RUN pip install --no-cache-dir open_spiel".to_owned())
            }
            RulesSpec::Cargo(path) => {
                return Ok(RUST_DOCKERFILE.replace("CRATE", &path.to_string_lossy()));
            }
            other => {
                return Err(Error::input(format!("{other} needs a Dockerfile in {}", self.folder.display())).hint(
                    format!("write one in which that command runs; a game in Rust goes on the PATH as {COMPILED_PROGRAM}"),
                ));
            }
        }
        Ok(lines.join("\n") + "\n")
    }

    async fn pack(&self, binary: &Path) -> Result<()> {
        let image = self
            .engine
            .image_of_binary(binary, COMPILED_PROGRAM, json!({}))
            .await?;
        self.engine.tag(&image, &self.name).await?;
        self.engine.untag(&image.name).await;
        Ok(())
    }

    /// sandlot brings its own loader and libraries, so that it runs on any base.
    async fn add_sandlot(&self) -> Result<()> {
        let binary = &self.installation.binary;
        let own = self.engine.own_image(binary).await?.name;
        let needed = match self.engine.can_run_this_binary() {
            true => libraries(binary).await?,
            false => Vec::new(),
        };
        let is_the_loader = |path: &&Path| {
            path.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-"))
        };
        let context = tempfile::tempdir().at("write in", &std::env::temp_dir())?;
        let copies = match needed
            .iter()
            .map(|(inside, _)| inside.as_path())
            .find(is_the_loader)
        {
            None => format!("COPY --from={own} /usr/local/bin/sandlot /usr/local/bin/\n"),
            Some(loader) => {
                let script = "#!/bin/sh\nexec /opt/sandlot/loader --library-path /opt/sandlot /opt/sandlot/sandlot \"$@\"\n";
                let path = context.path().join("sandlot");
                std::fs::write(&path, script)
                    .and_then(|()| std::fs::set_permissions(&path, Permissions::from_mode(0o755)))
                    .at("write", &path)?;
                format!(
                    "COPY --from={own} /lib /usr/local/bin/sandlot /opt/sandlot/\n\
                     COPY --from={own} /{} /opt/sandlot/loader\n\
                     COPY sandlot /usr/local/bin/\n",
                    loader.display()
                )
            }
        };
        let dockerfile = format!("FROM {}\n{copies}", self.base_name());
        self.docker_build(&self.name, context.path(), Some(dockerfile))
            .await
    }

    async fn docker_build(
        &self,
        image: &str,
        folder: &Path,
        dockerfile: Option<String>,
    ) -> Result<()> {
        let recipe = Recipe {
            context: ".".to_owned(),
            dockerfile_inline: dockerfile,
            ..Recipe::default()
        };
        let service = Service::of(image, folder, recipe);
        let builder = Builder {
            engine: self.engine,
            binary: &self.installation.binary,
            services: &[&service],
            progress: &|_| {},
        };
        builder.build_all().await
    }
}
