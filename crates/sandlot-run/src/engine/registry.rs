//! Images in registries.
//!
//! A registry refuses a stale login even for a public image. So each call is made with the user's
//! logins, which only the `docker` command knows, and then through the API with none.

use std::process::Stdio;

use bollard::query_parameters::CreateImageOptions;
use futures_util::TryStreamExt;
use sandlot_base::error::{Error, Result};

use super::{Engine, Image, Reference, explain, succeeds};

/// The `docker` command builds and pulls for the platform that this names.
pub const PLATFORM_VARIABLE: &str = "DOCKER_DEFAULT_PLATFORM";

impl Engine {
    /// Whether its registry has the image. Nothing is pulled.
    pub async fn is_in_registry(&self, name: &str) -> bool {
        let mut command = self.command_line();
        command
            .args(["manifest", "inspect", name])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Reference::parse(name).is_some_and(|name| name.names_a_registry())
            && (succeeds(&mut command).await.unwrap_or(false)
                || self.api.inspect_registry_image(name, None).await.is_ok())
    }

    /// Pulls an image, with the user's logins.
    pub async fn pull(&self, name: &str, platform: Option<&str>) -> Result<Image> {
        let failed = || {
            Error::input(format!(
                "the image {name} is not on this machine, and pulling it failed"
            ))
            .hint("check its name, and `docker login` if it is private")
        };
        let reference = Reference::parse(name).ok_or_else(failed)?;
        let platform = platform
            .map(str::to_owned)
            .or(std::env::var(PLATFORM_VARIABLE).ok());
        let platform = platform.filter(|platform| !platform.is_empty());
        let mut command = self.command_line();
        command.arg("pull").args(
            platform
                .iter()
                .map(|platform| format!("--platform={platform}")),
        );
        if !succeeds(command.arg(name)).await.unwrap_or(false) {
            let options = CreateImageOptions {
                from_image: Some(reference.repository.to_owned()),
                // With no tag, the API would pull every one.
                tag: Some(
                    reference
                        .digest
                        .or(reference.tag)
                        .unwrap_or("latest")
                        .to_owned(),
                ),
                platform: platform.unwrap_or_default(),
                ..Default::default()
            };
            let pulling = self.api.create_image(Some(options), None, None);
            let pulled = pulling.try_for_each(async |_progress| Ok(())).await;
            pulled
                .map_err(|error| failed().cause(format!("with no login: {}", explain(&error))))?;
        }
        self.image(name).await?.ok_or_else(failed)
    }
}
