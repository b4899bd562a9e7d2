//! Finding and talking to the container engine.

mod containers;
mod endpoint;
mod features;
mod images;
mod own_image;
mod registry;
#[cfg(test)]
mod stand_in;

use std::path::Path;
use std::time::Duration;

use bollard::Docker;
use endpoint::Endpoint;
use features::Features;
pub use images::{Image, Reference};
pub(crate) use own_image::is_loader;
pub use own_image::{OWN_IMAGE_LABEL, libraries};
pub use registry::PLATFORM_VARIABLE;
use sandlot_base::error::{Error, Result, root_cause};
use tokio::process::Command;

const FIRST_ANSWER: Duration = Duration::from_secs(10);

/// A container engine that has answered.
#[derive(Clone)]
pub struct Engine {
    /// The client of its API.
    pub api: Docker,
    endpoint: Endpoint,
    name: String,
    /// Its version.
    pub version: String,
    /// Such as `linux/amd64`.
    pub platform: String,
    /// How many it has.
    pub cores: usize,
    /// In bytes.
    pub memory: u64,
    /// What it can and cannot do.
    pub features: Features,
}

impl Engine {
    /// Finds the engine as the `docker` command would, and asks what it is.
    pub async fn connect() -> Result<Self> {
        let mut tried = Vec::new();
        for endpoint in endpoint::candidates(&|name| std::env::var(name).ok())? {
            match Self::connect_to(endpoint.clone()).await {
                Ok(engine) => return Ok(engine),
                Err(why) => tried.push(format!("{endpoint}: {why}")),
            }
        }
        Err(Error::machine("no container engine answers").causes(tried).hint(
            "start Docker, or set DOCKER_HOST to its socket; `--runtime process` needs no engine",
        ))
    }

    async fn connect_to(endpoint: Endpoint) -> Result<Self, String> {
        let api = endpoint.client()?;
        let info = tokio::time::timeout(FIRST_ANSWER, api.info())
            .await
            .map_err(|_| format!("no answer within {} s", FIRST_ANSWER.as_secs()))?
            .map_err(|error| explain(&error))?;
        let architecture = go_architecture(info.architecture.as_deref().unwrap_or_default());
        Ok(Self {
            api,
            endpoint,
            features: Features::of(&info),
            platform: format!(
                "{}/{architecture}",
                info.os_type.as_deref().unwrap_or("linux")
            ),
            name: info.name.unwrap_or_default(),
            version: info.server_version.unwrap_or_default(),
            cores: info.ncpu.unwrap_or(1).max(1) as usize,
            memory: info.mem_total.unwrap_or(0).max(0) as u64,
        })
    }

    /// Where the engine listens, and how it was found.
    pub fn address(&self) -> String {
        self.endpoint.to_string()
    }

    /// Whether the engine's host is ours, and not a virtual machine or the host around us.
    pub fn is_this_host(&self) -> bool {
        rustix::system::uname().nodename().to_string_lossy() == self.name
    }

    /// Whether a container can be our user on our kernel, so that it can use our Unix sockets.
    pub fn shares_sockets(&self) -> bool {
        let Features {
            uses_runc,
            remaps_users,
            has_selinux,
            ..
        } = self.features;
        let is_plain = uses_runc && !remaps_users && !has_selinux;
        cfg!(target_os = "linux") && is_plain && self.is_this_host()
    }

    /// Episodes need the engine to see our files, and us to see its ports.
    pub fn require_local(&self) -> Result<()> {
        let in_a_container = ["/.dockerenv", "/run/.containerenv"]
            .iter()
            .any(|f| Path::new(f).exists());
        let why = match self.endpoint.is_on_this_machine() {
            false => "it runs on another machine",
            true if in_a_container && !self.is_this_host() => {
                "sandlot runs in a container beside it"
            }
            true => return Ok(()),
        };
        Err(Error::machine(format!(
            "the engine at {} cannot run episodes",
            self.endpoint
        ))
        .cause(format!(
            "{why}, so its folders and its loopback are not ours"
        ))
        .hint(ELSEWHERE_HINT))
    }

    /// The `docker` command, aimed at this engine. It alone knows `.dockerignore`, BuildKit and
    /// the user's registry logins.
    pub fn command_line(&self) -> Command {
        let podman = which::which("docker").is_err() && which::which("podman").is_ok();
        let mut command = Command::new(if podman { "podman" } else { "docker" });
        if self.endpoint.guessed {
            command.env("DOCKER_HOST", &self.endpoint.host);
        }
        // Its output is progress, and our standard output is for data.
        command
            .stdin(std::process::Stdio::null())
            .stdout(std::io::stderr())
            .kill_on_drop(true);
        command
    }
}

pub(crate) const ELSEWHERE_HINT: &str = "run sandlot on the engine's machine (from a container: with \
    `--network host`, and the output folder mounted at its host path), or use `--runtime process`";

/// Runs a command from [`Engine::command_line`], and says whether it succeeded.
pub async fn succeeds(command: &mut Command) -> Result<bool> {
    let status = command.status().await.map_err(|error| {
        Error::machine("cannot run the `docker` command")
            .cause(error)
            .hint("install the Docker client, and put it on the PATH")
    })?;
    Ok(status.success())
}

/// The engine's own words, without the client library's wrapping.
pub fn explain(error: &bollard::errors::Error) -> String {
    match error {
        bollard::errors::Error::DockerResponseServerError { message, .. } => message.clone(),
        bollard::errors::Error::DockerStreamError { error } => error.clone(),
        bollard::errors::Error::SocketNotFoundError(_) => "no such socket".to_owned(),
        _ => root_cause(error),
    }
}

pub(crate) fn status_of(error: &bollard::errors::Error) -> Option<u16> {
    match error {
        bollard::errors::Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

/// Makes an engine's refusal into the machine's fault.
pub fn failed(what: impl std::fmt::Display) -> impl FnOnce(bollard::errors::Error) -> Error {
    move |error| {
        Error::machine(format!("the engine could not {what}"))
            .cause(explain(&error))
            .hint("`sandlot doctor` checks the engine")
    }
}

fn go_architecture(name: &str) -> &str {
    match name {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}
