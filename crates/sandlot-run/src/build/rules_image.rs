//! The image of a game that is only rules.

use std::path::{Path, PathBuf};

use sandlot_base::error::{AtPath, Error, Result};
use serde_json::json;
use walkdir::DirEntry;

use super::Progress;
use super::images::Builder;
use super::python_context::{PythonContext, write_for_all};
use super::sources;
use crate::engine::{Engine, is_loader, libraries};
use crate::registry::Installation;
use crate::rules::{self, Project, RulesSpec};

/// What the binary of a game in Rust is called in its image.
const COMPILED_PROGRAM: &str = "sandlot-game";
/// The version that the adapter is tested with.
const OPEN_SPIEL: &str = "\nopen_spiel==2.0.2\n";

/// For an engine that cannot run what this machine compiles.
const RUST_DOCKERFILE: &str = "\
FROM rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --path /source/CRATE --root /built && mv /built/bin/* /sandlot-game
FROM debian:bookworm-slim
COPY --from=build /sandlot-game /usr/local/bin/
";

pub struct RulesImage<'a> {
    pub engine: &'a Engine,
    pub installation: &'a Installation,
    pub spec: &'a RulesSpec,
    pub folder: &'a Path,
    /// Until the rules in it have said what they are called.
    pub name: String,
    pub progress: Progress<'a>,
}

impl RulesImage<'_> {
    /// Gives the command that serves the game in the image.
    pub async fn build(&self) -> Result<Vec<String>> {
        (self.progress)(format!("building an image of {}", self.spec));
        if self.spec.is_compiled() {
            self.build_compiled().await?;
            return Ok(vec![COMPILED_PROGRAM.to_owned()]);
        }
        if self.has_dockerfile() {
            self.docker_build(&self.base_name(), self.folder, None)
                .await?;
        } else {
            self.build_python().await?;
        }
        self.add_sandlot().await?;
        Ok(vec![
            "sandlot".to_owned(),
            rules::VERB.to_owned(),
            self.spec.to_string(),
        ])
    }

    pub fn has_dockerfile(&self) -> bool {
        self.folder.join("Dockerfile").is_file()
    }

    pub fn base_name(&self) -> String {
        format!("{}-base", self.name)
    }

    fn needs_a_dockerfile(&self) -> Error {
        let hint = match self.spec.is_compiled() {
            true => format!("write one that puts the game on the PATH as {COMPILED_PROGRAM}"),
            false => "write one in whose WORKDIR that command runs".to_owned(),
        };
        Error::input(format!(
            "{} needs a Dockerfile in {}",
            self.spec,
            self.folder.display()
        ))
        .hint(hint)
    }

    async fn build_compiled(&self) -> Result<()> {
        let dockerfile = match (self.spec, self.engine.can_run_this_binary()) {
            _ if self.has_dockerfile() => None,
            (RulesSpec::Cargo(path), true) => {
                return self
                    .pack(&rules::build_crate(&self.folder.join(path)).await?)
                    .await;
            }
            (RulesSpec::Binary(file), true) => return self.pack(&self.folder.join(file)).await,
            (RulesSpec::Cargo(path), false) => {
                Some(RUST_DOCKERFILE.replace("CRATE", &path.to_string_lossy()))
            }
            _ => return Err(self.needs_a_dockerfile()),
        };
        self.docker_build(&self.name, self.folder, dockerfile).await
    }

    async fn build_python(&self) -> Result<()> {
        let mut context = PythonContext::new(self.folder)?;
        match self.spec {
            RulesSpec::Python(python) => {
                context.add_code(self.folder, &self.code(Path::new(&python.file))?)?;
            }
            RulesSpec::OpenSpiel(_) if context.requirements.contains("spiel") => {}
            RulesSpec::OpenSpiel(_) => context.requirements += OPEN_SPIEL,
            _ => return Err(self.needs_a_dockerfile()),
        }
        let dockerfile = context.dockerfile("/game")?;
        self.docker_build(&self.base_name(), context.path(), Some(dockerfile))
            .await
    }

    /// A project's code is all its `.py` files. Elsewhere it is those beside the game's `file`.
    fn code(&self, file: &Path) -> Result<Vec<PathBuf>> {
        let own_file = self.folder.join(file);
        if !own_file.is_file() || !file.is_relative() || file.iter().any(|part| part == "..") {
            return Err(Error::input(format!(
                "there is no file {} in {}",
                file.display(),
                self.folder.display()
            ))
            .hint("give its path from the project's folder, which --project names"));
        }
        let mut paths: Vec<_> = match Project::is_in(self.folder) {
            true => sources::walk(self.folder)
                .map(DirEntry::into_path)
                .collect(),
            false => {
                let beside =
                    std::fs::read_dir(own_file.with_file_name("")).at("list", self.folder)?;
                beside.flatten().map(|entry| entry.path()).collect()
            }
        };
        paths.push(own_file);
        Ok(paths)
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
        let context = tempfile::tempdir().at("write in", &std::env::temp_dir())?;
        let copies = match needed.iter().find(|(inside, _)| is_loader(inside)) {
            None => format!("COPY --from={own} /usr/local/bin/sandlot /usr/local/bin/\n"),
            Some((loader, _)) => {
                let script = "#!/bin/sh\nexec /opt/sandlot/loader --library-path /opt/sandlot /opt/sandlot/sandlot \"$@\"\n";
                write_for_all(&context.path().join("sandlot"), script.as_bytes())?;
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
        let binary = &self.installation.binary;
        Builder::build_folder(self.engine, binary, image, folder, dockerfile).await
    }
}
