//! Images in the engine's store.

use std::sync::Arc;

use bollard::models::ImageInspect;
use bollard::query_parameters::{RemoveImageOptions, TagImageOptions};
use sandlot_base::error::{Error, Result};
use sandlot_base::mask::Mask;
use sandlot_base::{key_shapes, text};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Engine, failed, status_of};
use crate::runtime::Hold;

/// An image that the engine has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Image {
    /// What the user calls it.
    pub name: String,
    /// Containers are made from this, so a tag that moves mid-batch changes nothing.
    pub id: String,
    /// Such as `linux/amd64`. Empty if it is not on this machine.
    pub platform: String,
    /// Its own ENTRYPOINT and CMD.
    pub command: Vec<String>,
    /// Its own variables, as `NAME=VALUE`.
    pub env: Vec<String>,
    /// The folder that its programs start in.
    pub workdir: String,
    /// Its digests in the registries that it came from.
    pub digests: Vec<String>,
    /// It holds nothing but sandlot, which runs as any user.
    pub is_ours: bool,
    /// See [`Image::content_id`].
    #[serde(default)]
    pub content: Option<String>,
    /// Whether any name points to it.
    #[serde(skip)]
    pub is_tagged: bool,
    /// The engine keeps the image until this is dropped.
    #[serde(skip)]
    pub hold: Option<Arc<Hold>>,
}

impl Image {
    /// One that only a cluster has, so that all we know is its name.
    pub fn unseen(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            id: name.to_owned(),
            ..Self::default()
        }
    }

    /// Equal for two images with the same layers and the same settings for a run. The `id` is not:
    /// it also covers the time of the build, and on some engines the build's attestations.
    pub fn content_id(&self) -> &str {
        self.content.as_deref().unwrap_or(&self.id)
    }

    pub(crate) fn preload(&self) -> Option<&str> {
        self.env
            .iter()
            .find_map(|pair| pair.strip_prefix("LD_PRELOAD="))
    }
}

/// An image's name, taken apart.
pub struct Reference<'a> {
    /// With the registry, if it names one.
    pub repository: &'a str,
    /// What follows the `:`.
    pub tag: Option<&'a str>,
    /// What follows the `@`.
    pub digest: Option<&'a str>,
}

impl<'a> Reference<'a> {
    /// `None` if `name` cannot be an image's.
    pub fn parse(name: &'a str) -> Option<Self> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
        // The name goes into an API path and onto a command line.
        let plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(allowed)
            && name
                .split('/')
                .all(|part| !part.is_empty() && !part.starts_with('.'));
        let (rest, digest) = name
            .split_once('@')
            .map_or((name, None), |(rest, d)| (rest, Some(d)));
        let (repository, tag) = match rest.rsplit_once(':') {
            Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag)),
            _ => (rest, None),
        };
        plain.then_some(Self {
            repository,
            tag,
            digest,
        })
    }

    pub(crate) fn names_a_registry(&self) -> bool {
        let first = self.repository.split_once('/').map(|(first, _)| first);
        first.is_some_and(|first| first.contains(['.', ':']) || first == "localhost")
    }
}

impl Engine {
    /// `None` if the engine does not have it.
    pub async fn image(&self, name: &str) -> Result<Option<Image>> {
        if Reference::parse(name).is_none() {
            return Ok(None);
        }
        let found = match self.api.inspect_image(name).await {
            Ok(found) => found,
            Err(error) if matches!(status_of(&error), Some(400 | 404)) => return Ok(None),
            Err(error) => return Err(failed(format!("inspect the image {name}"))(error)),
        };
        let content = Some(content_id(&found));
        let config = found.config.unwrap_or_default();
        let (os, architecture) = (
            found.os.unwrap_or_default(),
            found.architecture.unwrap_or_default(),
        );
        Ok(Some(Image {
            name: name.to_owned(),
            id: found.id.unwrap_or_default(),
            platform: format!("{os}/{architecture}"),
            command: [config.entrypoint, config.cmd]
                .into_iter()
                .flatten()
                .flatten()
                .collect(),
            env: config.env.unwrap_or_default(),
            workdir: config.working_dir.unwrap_or_default(),
            digests: found.repo_digests.unwrap_or_default(),
            is_ours: config
                .labels
                .unwrap_or_default()
                .contains_key(super::OWN_IMAGE_LABEL)
                && config.user.unwrap_or_default().is_empty(),
            content,
            is_tagged: found.repo_tags.is_some_and(|tags| !tags.is_empty()),
            hold: None,
        }))
    }

    /// The commands that made each of an image's layers.
    async fn history(&self, image: &Image) -> Result<Vec<String>> {
        match self.api.image_history(&image.id).await {
            Ok(layers) => Ok(layers.into_iter().map(|layer| layer.created_by).collect()),
            // The containerd image store answers so for an image that records no history.
            Err(bollard::errors::Error::JsonDataError { contents, .. })
                if contents.trim() == "null" =>
            {
                Ok(Vec::new())
            }
            Err(why) => Err(failed(format!("read the history of {}", image.name))(why)),
        }
    }

    /// Where in its environment or its history an image holds something that looks like a key.
    pub async fn keys_in(&self, image: &Image, known: &Mask) -> Result<Vec<String>> {
        let history = self.history(image).await?;
        let places = [("environment", &image.env), ("history", &history)].into_iter();
        let mut found: Vec<_> = places
            .flat_map(|(place, lines)| {
                lines.iter().filter_map(move |line| {
                    Some(format!(
                        "its {place} holds {}",
                        key_shapes::find_any(line, known)?
                    ))
                })
            })
            .collect();
        found.dedup();
        Ok(found)
    }

    /// Removes a name. The image goes too if that was its last, and no container uses it.
    pub async fn untag(&self, name: &str) {
        let _ = self
            .api
            .remove_image(name, None::<RemoveImageOptions>, None)
            .await;
    }

    /// Gives an image a further name.
    pub async fn tag(&self, image: &Image, name: &str) -> Result<Image> {
        let reference = Reference::parse(name)
            .ok_or_else(|| Error::input(format!("`{name}` cannot be an image's name")))?;
        let options = TagImageOptions {
            repo: Some(reference.repository.to_owned()),
            tag: Some(reference.tag.unwrap_or("latest").to_owned()),
        };
        self.api
            .tag_image(&image.id, Some(options))
            .await
            .map_err(failed(format!("tag {name}")))?;
        Ok(Image {
            name: name.to_owned(),
            ..image.clone()
        })
    }
}

/// Engines differ in whether they leave an empty setting out, so the two are hashed alike.
fn content_id(image: &ImageInspect) -> String {
    let config = image.config.clone().unwrap_or_default();
    let mut volumes = config.volumes.unwrap_or_default();
    volumes.sort();
    let content = json!([
        image.os,
        image.architecture,
        image
            .root_fs
            .as_ref()
            .and_then(|files| files.layers.clone())
            .unwrap_or_default(),
        config.entrypoint.unwrap_or_default(),
        config.cmd.unwrap_or_default(),
        config.env.unwrap_or_default(),
        config.working_dir.unwrap_or_default(),
        config.user.unwrap_or_default(),
        volumes,
    ]);
    format!(
        "sha256:{}",
        text::sha256_hex(content.to_string().as_bytes())
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_content_id_covers_only_what_can_change_a_run() {
        let id_with = |pointer: &str, value: serde_json::Value| {
            let mut image = json!({
                "Id": "sha256:1", "Created": "2026-01-01T00:00:00Z", "Os": "linux", "Architecture": "amd64",
                "RootFS": {"Type": "layers", "Layers": ["sha256:a"]},
                "Config": {"Cmd": ["play"], "Entrypoint": null, "Env": [], "User": "", "WorkingDir": "", "Labels": {}},
            });
            *image.pointer_mut(pointer).unwrap() = value;
            content_id(&serde_json::from_value(image).unwrap())
        };
        let first = id_with("/Id", json!("sha256:2"));
        assert_eq!(first, id_with("/Created", json!("2026-02-02T00:00:00Z")));
        assert_eq!(first, id_with("/Config/Labels", json!({"revision": "2"})));
        assert_eq!(first, id_with("/Config/User", json!(null)));
        for (pointer, value) in [
            ("/RootFS/Layers", json!(["sha256:b"])),
            ("/Architecture", json!("arm64")),
            ("/Config/Cmd", json!(["lose"])),
            ("/Config/Entrypoint", json!(["sh"])),
            ("/Config/Env", json!(["LEVEL=2"])),
            ("/Config/User", json!("nobody")),
            ("/Config/WorkingDir", json!("/app")),
        ] {
            assert_ne!(first, id_with(pointer, value), "{pointer}");
        }
    }

    #[test]
    fn names_come_apart() {
        let parts = |name| {
            Reference::parse(name).map(|r| (r.repository, r.tag, r.digest, r.names_a_registry()))
        };
        assert_eq!(
            parts("team/bot:dev"),
            Some(("team/bot", Some("dev"), None, false))
        );
        assert_eq!(
            parts("host:5000/bot"),
            Some(("host:5000/bot", None, None, true))
        );
        assert_eq!(
            parts("a.io/b:1@sha256:ff"),
            Some(("a.io/b", Some("1"), Some("sha256:ff"), true))
        );
        for odd in [
            "",
            "--help",
            "a/../../containers/x",
            "a?b",
            "a b",
            "{{GAME_IMAGE}}",
        ] {
            assert_eq!(parts(odd), None, "{odd}");
        }
    }
}
