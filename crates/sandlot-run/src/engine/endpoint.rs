//! Where the engine listens, found as the docker command line finds it.

use std::fmt;
use std::path::{Path, PathBuf};

use bollard::{API_DEFAULT_VERSION, Docker};
use sandlot_base::error::{Error, Result};
use sandlot_base::{json, text};
use sandlot_io::{files, http};
use serde_json::Value;

const REQUEST_SECONDS: u64 = 120;

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub host: String,
    found_by: String,
    /// The docker command line would not have looked here.
    pub guessed: bool,
}

/// The places to try, in order. A place that the user named is the only one.
pub fn candidates(variable: &dyn Fn(&str) -> Option<String>) -> Result<Vec<Endpoint>> {
    let variable = |name| variable(name).filter(|value| !value.is_empty());
    let named = |host, found_by: &str| Endpoint {
        host,
        found_by: found_by.to_owned(),
        guessed: false,
    };
    if let Some(host) = variable("DOCKER_HOST") {
        return Ok(vec![named(host, "DOCKER_HOST")]);
    }
    let home = PathBuf::from(variable("HOME").unwrap_or_default());
    let config = variable("DOCKER_CONFIG").map_or_else(|| home.join(".docker"), PathBuf::from);
    let context = variable("DOCKER_CONTEXT")
        .or_else(|| string_in(&config.join("config.json"), "/currentContext"))
        .filter(|name| !["", "default"].contains(&name.as_str()));
    if let Some(name) = context {
        let meta = config
            .join("contexts/meta")
            .join(text::sha256_hex(name.as_bytes()));
        let host =
            string_in(&meta.join("meta.json"), "/Endpoints/docker/Host").ok_or_else(|| {
                Error::machine(format!(
                    "the Docker context `{name}` is not in {}",
                    config.display()
                ))
                .hint("choose another with `docker context use`, or set DOCKER_HOST")
            })?;
        return Ok(vec![named(host, &format!("context {name}"))]);
    }
    let session = variable("XDG_RUNTIME_DIR").map(PathBuf::from);
    let others = [
        session.as_ref().map(|folder| folder.join("docker.sock")),
        Some(home.join(".docker/run/docker.sock")),
        Some(home.join(".orbstack/run/docker.sock")),
        Some(home.join(".colima/default/docker.sock")),
        session
            .as_ref()
            .map(|folder| folder.join("podman/podman.sock")),
    ];
    let others = others
        .into_iter()
        .flatten()
        .filter(|path| path.exists())
        .map(|path| Endpoint {
            guessed: true,
            ..named(format!("unix://{}", path.display()), "a usual place")
        });
    let default = named("unix:///var/run/docker.sock".to_owned(), "the default");
    Ok(std::iter::once(default).chain(others).collect())
}

fn string_in(file: &Path, pointer: &str) -> Option<String> {
    let document: Value = json::parse("", &files::read_text(file).ok()?).ok()?;
    document.pointer(pointer)?.as_str().map(str::to_owned)
}

impl Endpoint {
    pub fn client(&self) -> Result<Docker, String> {
        let wants_tls =
            std::env::var_os("DOCKER_TLS_VERIFY").is_some_and(|value| !value.is_empty());
        match self.host.split_once("://") {
            Some(("unix", _)) => {
                Docker::connect_with_unix(&self.host, REQUEST_SECONDS, API_DEFAULT_VERSION)
            }
            Some(("tcp" | "http", _)) if !wants_tls => {
                Docker::connect_with_http(&self.host, REQUEST_SECONDS, API_DEFAULT_VERSION)
            }
            _ => {
                return Err(
                    "sandlot reaches only unix:// sockets and tcp:// without TLS".to_owned(),
                );
            }
        }
        .map_err(|error| super::explain(&error))
    }

    pub fn is_on_this_machine(&self) -> bool {
        self.host.starts_with("unix://")
            || url::Url::parse(&self.host).is_ok_and(|url| http::is_loopback(&url))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} (from {})",
            text::without_logins(&self.host),
            self.found_by
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variable_beats_the_context_which_beats_the_default() {
        let home = tempfile::tempdir().unwrap();
        let meta = home
            .path()
            .join(".docker/contexts/meta")
            .join(text::sha256_hex(b"colima"));
        std::fs::create_dir_all(&meta).unwrap();
        std::fs::write(
            meta.join("meta.json"),
            r#"{"Endpoints":{"docker":{"Host":"unix:///c"}}}"#,
        )
        .unwrap();
        let first = |pairs: &[(&str, &str)]| {
            let variable = |name: &str| match name {
                "HOME" => Some(home.path().display().to_string()),
                _ => pairs
                    .iter()
                    .find(|(key, _)| *key == name)
                    .map(|(_, value)| value.to_string()),
            };
            candidates(&variable).map(|found| found[0].to_string())
        };
        assert_eq!(
            first(&[]).unwrap(),
            "unix:///var/run/docker.sock (from the default)"
        );
        std::fs::write(
            home.path().join(".docker/config.json"),
            r#"{"currentContext":"colima"}"#,
        )
        .unwrap();
        assert_eq!(first(&[]).unwrap(), "unix:///c (from context colima)");
        assert_eq!(
            first(&[("DOCKER_HOST", "unix:///h")]).unwrap(),
            "unix:///h (from DOCKER_HOST)"
        );
        assert!(
            first(&[("DOCKER_CONTEXT", "gone")])
                .unwrap_err()
                .message
                .contains("`gone`")
        );
    }

    #[test]
    fn only_sockets_and_loopback_are_this_machine() {
        let here = |host: &str| {
            Endpoint {
                host: host.into(),
                found_by: String::new(),
                guessed: false,
            }
            .is_on_this_machine()
        };
        assert!(here("unix:///x") && here("tcp://127.0.0.1:2375") && here("tcp://localhost:2375"));
        assert!(!here("tcp://docker:2375") && !here("ssh://me@build.example"));
    }
}
