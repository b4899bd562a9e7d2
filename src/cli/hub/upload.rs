//! `upload-coworld`.

use std::path::Path;
use std::time::Duration;

use clap::{ArgGroup, Args};
use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_hub::client::{Client, GameUpload, Query};
use sandlot_io::files;
use sandlot_manifest::{Manifest, Mode};
use sandlot_run::episode::UncheckedManifest;
use serde_json::{Value, json};

use super::games::{self, CERTIFICATION, GAME};
use super::{Common, showing};
use crate::cli::flags::{at_least_a_second, setting};
use crate::cli::upload_policy::with_a_transfer_bar;
use crate::cli::{Exit, terminal};

const MORE: &str = "\
It checks the manifest here, and the hub runs the certification. It exits 1 if that fails.

Examples:
  sandlot upload-coworld dist/coworld_manifest.json
  sandlot upload-coworld --from-coworld my-game --version 0.1.1 --image game=my-game:fixed";

#[derive(Args)]
#[command(after_help = MORE, group(ArgGroup::new("source").required(true).args(["manifest", "from_coworld"])))]
pub struct UploadCoworld {
    /// A built manifest, or its project's folder
    manifest: Option<String>,
    /// Start from a version of yours on the hub: a cow_ id, or a name
    #[arg(long, value_name = "ID")]
    from_coworld: Option<String>,
    /// The new version's number, in place of the manifest's
    #[arg(long)]
    version: Option<String>,
    /// A JSON merge patch for the manifest, or a file with one
    #[arg(long, value_name = "JSON")]
    patch: Option<String>,
    /// Replace an image; TARGET is game, ROLE.ID, ROLE[INDEX], or a ROLE that has only one
    #[arg(long, value_name = "TARGET=IMAGE", value_parser = setting)]
    image: Vec<(String, String)>,
    /// Who can see and play it [default: as the version before, else public]
    #[arg(long, value_parser = ["public", "private"])]
    visibility: Option<String>,
    /// Do not wait for the hub's certification
    #[arg(long, overrides_with = "wait_hosted_smoke")]
    no_wait_hosted_smoke: bool,
    /// How long to wait for it
    #[arg(long, value_name = "SECONDS", default_value = "1800", value_parser = at_least_a_second)]
    hosted_smoke_timeout_seconds: Duration,
    #[command(flatten)]
    common: Common,
    // Taken for `coworld`'s sake. On our hub the smoke episode is a part of the certification.
    #[arg(long, hide = true)]
    wait_hosted_smoke: bool,
    #[arg(long, hide = true, overrides_with = "no_wait_certification")]
    wait_certification: bool,
    #[arg(long, hide = true)]
    no_wait_certification: bool,
    #[arg(long, hide = true, default_value = "1800", value_parser = at_least_a_second)]
    certification_timeout_seconds: Duration,
    #[arg(long, hide = true)]
    timeout_seconds: Option<f64>,
}

impl UploadCoworld {
    pub async fn run(self) -> Result<Exit> {
        let client = self.common.server.client()?;
        let upload = self.prepare(&client).await?;
        let game =
            with_a_transfer_bar(async |observer| client.upload_game(upload, &observer).await)
                .await?;
        let id = showing::text(&game["id"]);
        let wait = match (self.no_wait_hosted_smoke, self.wait_certification) {
            (false, _) => Some(self.hosted_smoke_timeout_seconds),
            (true, true) => Some(self.certification_timeout_seconds),
            (true, false) => None,
        };
        if wait.is_some() {
            terminal::talk(&terminal::note(&format!(
                "waiting for the hub to certify {id}"
            )));
        }
        let status = games::status(&client, &id, wait).await?;
        let certification = &status["certification"];
        self.common.print(&status, || {
            if certification["certified"] == true {
                terminal::verbatim("Hosted smoke certification: passed\n");
            }
            showing::facts(
                &status,
                &[
                    ("Hosted smoke episodes", &["/hosted_smoke_episodes/0/id"]),
                    ("Upload complete", &["/coworld/name", "/coworld/version"]),
                ],
            );
            showing::facts(&status["coworld"], GAME);
            showing::facts(certification, CERTIFICATION);
        })?;
        if certification["certified"] == true {
            terminal::talk(&terminal::note(&format!(
                "the hub's operator can open a league for it: sandlot admin league create {id}"
            )));
        }
        Ok(match certification["failure"]["retryable"].as_bool() {
            None => Exit::Success,
            Some(true) => Exit::Machine,
            Some(false) if self.no_wait_hosted_smoke && self.wait_certification => Exit::INCOMPLETE,
            Some(false) => Exit::Failure,
        })
    }

    /// Finds every mistake in the manifest before anything is sent.
    async fn prepare(&self, client: &Client) -> Result<GameUpload> {
        let (name, text, folder) = match (&self.manifest, &self.from_coworld) {
            (Some(given), _) => {
                let found =
                    UncheckedManifest::find(&crate::cli::installation()?, given, None).await?;
                found.built()?;
                if let Some(remark) = found.origin.staleness() {
                    terminal::talk(&terminal::warning(&remark));
                }
                let folder = found.origin.folder().ok_or_else(|| {
                    Error::input(format!("{given} is not a manifest on this machine"))
                        .hint("give the file that `sandlot build` writes")
                })?;
                (found.name, found.text, folder.to_owned())
            }
            (None, id) => {
                let id = id.as_deref().unwrap_or_default();
                let game = client.get(&["coworlds", id], &Query::default()).await?;
                (
                    format!("the manifest of {id}"),
                    json::pretty(&game["manifest"]),
                    Default::default(),
                )
            }
        };
        let mut manifest: Value = json::parse(&name, &text)?;
        Manifest::from_value(manifest.clone(), &name, &text, Mode::Strict)?;
        if let Some(patch) = &self.patch {
            let is_inline = patch.trim_start().starts_with('{');
            let source = if is_inline {
                patch.clone()
            } else {
                files::read_text(Path::new(patch))?
            };
            merge(
                &mut manifest,
                &json::parse(if is_inline { "--patch" } else { patch }, &source)?,
            );
        }
        if let Some(version) = &self.version {
            merge(&mut manifest, &json!({"game": {"version": version}}));
        }
        for (target, image) in &self.image {
            merge(runnable(&mut manifest, target)?, &json!({"image": image}));
        }
        Manifest::from_value(
            manifest.clone(),
            &format!("{name}, as changed"),
            &json::pretty(&manifest),
            Mode::Strict,
        )?;
        Ok(GameUpload {
            manifest,
            folder,
            visibility: self.visibility.clone(),
        })
    }
}

/// Applies a JSON merge patch (RFC 7396).
fn merge(document: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else {
        return document.clone_from(patch);
    };
    let mut fields = document
        .as_object_mut()
        .map(std::mem::take)
        .unwrap_or_default();
    for (key, change) in changes {
        match change {
            Value::Null => drop(fields.shift_remove(key)),
            change => merge(fields.entry(key).or_insert(Value::Null), change),
        }
    }
    *document = fields.into();
}

/// The part of a manifest that a target of `--image` names.
fn runnable<'a>(manifest: &'a mut Value, target: &str) -> Result<&'a mut Value> {
    let place = if target == "game" {
        Some("/game/runnable".to_owned())
    } else {
        let role = target.split(['.', '[']).next().unwrap_or_default();
        let all = manifest[role].as_array().map_or(&[][..], Vec::as_slice);
        let is_meant = |&index: &usize| {
            let id = showing::text(&all[index]["id"]);
            [format!("{role}.{id}"), format!("{role}[{index}]")].contains(&target.to_owned())
                || target == role && all.len() == 1
        };
        (0..all.len())
            .find(is_meant)
            .map(|index| format!("/{role}/{index}"))
    };
    place
        .and_then(|place| manifest.pointer_mut(&place))
        .ok_or_else(|| {
            Error::usage(format!("--image cannot tell which program `{target}` is"))
                .hint("write game, player.ID or player[0]")
        })
}
