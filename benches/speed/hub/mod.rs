//! The hub under load. Its clients run on the same cores, in this process.

pub mod at_bat;
pub mod bot_arena;
pub mod leagues;
pub mod requests;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Instant;

use serde_json::Value;

use crate::measure::{Bench, memory_of, sandlot};

pub struct Hub {
    process: Child,
    pub url: String,
    pub http: reqwest::Client,
}

impl Hub {
    /// With no rate limit, since all of its clients have one address.
    pub fn start(bench: &Bench, home: &str, flags: &str) -> Self {
        let mut command = bench.command(
            sandlot(),
            &format!("serve --listen 0 --rate-limit 0 {flags}"),
        );
        let log = std::fs::File::create(bench.path("hub.log")).unwrap();
        let mut process = command
            .env("SANDLOT_HOME", bench.path(home))
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .unwrap();
        let line = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        #[allow(deprecated, reason = "the provider that the binary uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder()
            .no_proxy()
            .pool_idle_timeout(std::time::Duration::from_secs(5))
            .build()
            .unwrap();
        Self {
            process,
            url: line.replace("The hub is at ", ""),
            http,
        }
    }

    /// A POST if there is a body. Anything but success ends the benchmark.
    pub async fn call(&self, token: &str, path: &str, body: Option<Value>) -> Value {
        let url = format!("{}{path}", self.url);
        let request = body.map_or_else(
            || self.http.get(&url),
            |body| self.http.post(&url).json(&body),
        );
        let response = request.bearer_auth(token).send().await.unwrap();
        assert!(
            response.status().is_success(),
            "{path}: {}",
            response.text().await.unwrap()
        );
        response.json().await.unwrap_or_default()
    }

    /// In MiB.
    pub fn peak_memory(&self) -> f64 {
        memory_of(self.process.id()).unwrap()
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

/// Makes the user with this number in the store at `home`.
pub fn token(bench: &Bench, home: &str, number: usize) -> String {
    let mut command = bench.command(sandlot(), &format!("admin token create u{number}"));
    let made = command.env("SANDLOT_HOME", home).output().unwrap();
    String::from_utf8(made.stdout).unwrap().trim().to_owned()
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(work)
}

/// In milliseconds.
pub async fn timed<T>(work: impl Future<Output = T>) -> (T, f64) {
    let began = Instant::now();
    (work.await, began.elapsed().as_secs_f64() * 1e3)
}

pub fn quantile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).ceil() as usize]
}
