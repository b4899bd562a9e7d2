//! A running hub, and calls to it.

use serde_json::Value;

use super::http::{Reply, send};
use super::{Ran, SANDLOT, Sandbox, Started};

pub struct Hub {
    pub url: String,
    pub process: Started,
}

impl Sandbox {
    pub fn serve(&self, flags: &str) -> Hub {
        let mut process = self.start(&format!("serve --listen 0 {flags}"));
        Hub {
            url: process
                .line_with("The hub is at")
                .replace("The hub is at ", ""),
            process,
        }
    }

    pub fn token(&self, user: &str) -> String {
        self.run(&format!("admin token create {user} --json"))
            .exits(0)
            .json()["token"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// A verb of ours as the user with this token.
    pub fn run_against(&self, hub: &str, token: &str, line: &str) -> Ran {
        let mut command = self.command(SANDLOT, &format!("{line} --server {hub}"));
        command.env("SANDLOT_TOKEN", token);
        self.spawn(command).finish()
    }
}

impl Hub {
    /// `request` is a method and a path.
    pub fn raw(&self, token: &str, request: &str, body: impl Into<Vec<u8>>) -> Reply {
        let ((method, path), authorization) =
            (request.split_once(' ').unwrap(), format!("Bearer {token}"));
        let headers = [("authorization", &*authorization)];
        send(
            method,
            &format!("{}{path}", self.url),
            &headers[..usize::from(!token.is_empty())],
            body.into(),
        )
        .unwrap()
    }

    pub fn get(&self, token: &str, path: &str) -> Reply {
        self.raw(token, &format!("GET {path}"), "")
    }

    pub fn post(&self, token: &str, path: &str, body: Value) -> Reply {
        self.raw(token, &format!("POST {path}"), body.to_string())
    }
}

pub fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is no string"))
        .to_owned()
}
