//! Builds a game that is only rules: one image, and the manifest that the rules in it describe.

use std::path::Path;

use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_io::{files, random};
use sandlot_sdk::pages::Page;
use serde_json::json;

use super::rules_image::RulesImage;
use super::sources::Sources;
use super::{Input, Progress, build_with, check_version, connect};
use crate::registry::Installation;
use crate::rules::{self, Project};

const VIEWER_BUNDLE: &str = "replay-viewer";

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
            match (&error.hint, self.has_dockerfile()) {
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
}
