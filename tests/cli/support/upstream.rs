//! The scripted server with a model, for a relay to call.

use serde_json::Value;

use super::{Sandbox, Started};

pub const KEY: &str = "the-upstreams-own-key";

pub struct Upstream {
    /// `--llm-upstream` with its address.
    pub flag: String,
    _process: Started,
}

impl Upstream {
    pub fn of(mut process: Started) -> Self {
        Self {
            flag: format!("--llm-upstream {}", process.line_with("http://")),
            _process: process,
        }
    }
}

impl Sandbox {
    /// From now on sandlot has the upstream's key.
    pub fn with_the_key(self) -> Self {
        self.write("upstream.jsonl", "");
        self.env("UPSTREAM_KEY", KEY).env("SANDLOT_LLM_KEY", KEY)
    }

    pub fn with_an_upstream(self) -> (Self, Upstream) {
        let sandbox = self.with_the_key();
        let process = sandbox.spawn(sandbox.command(sandbox.path("scripted"), "upstream"));
        (sandbox, Upstream::of(process))
    }

    /// The requests that the upstream has answered.
    pub fn paid_calls(&self) -> Vec<Value> {
        self.lines("upstream.jsonl")
    }

    #[track_caller]
    pub fn assert_the_key_is_not_in(&self, folder: &str) {
        for name in self.files(folder) {
            let bytes = std::fs::read(self.path(&format!("{folder}/{name}"))).unwrap();
            assert!(!String::from_utf8_lossy(&bytes).contains(KEY), "{name}");
        }
    }
}
