//! What the policies that call a service share: one kept connection, a deadline, and a tally.

use std::time::{Duration, Instant};

use reqwest::header::{HeaderMap, HeaderValue};
use sandlot_base::error::root_cause;
use sandlot_base::mask::Mask;
use sandlot_base::text;
use sandlot_io::http;
use serde_json::Value;
use tokio::sync::oneshot;
use url::Url;

use super::Log;

const REPLY_LIMIT: u64 = 1 << 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// The runner shows a bundled player's lines that start like this.
pub const WARNING: &str = "warning: ";

/// The first of these variables that is not blank.
pub fn setting(names: &[&str]) -> Option<String> {
    names
        .iter()
        .filter_map(|name| std::env::var(name).ok())
        .map(|value| value.trim().to_owned())
        .find(|value| !value.is_empty())
}

/// The part of an ask's time that a call may take, leaving enough to answer in.
pub fn time_for(timeout_seconds: f64) -> Duration {
    sandlot_core::referee::seconds(timeout_seconds - (timeout_seconds * 0.2).min(0.5))
}

/// One address of a service.
pub struct Service {
    runtime: tokio::runtime::Handle,
    /// Dropping it ends the runtime's thread.
    _alive: oneshot::Sender<()>,
    client: reqwest::Client,
    url: Url,
    mask: Mask,
    /// Why calling again is of no use.
    refused: Option<String>,
    paused_until: Instant,
}

/// A call that gave no answer.
pub struct Failed {
    /// The reason, with no key in it.
    pub why: String,
    /// When another attempt could succeed.
    pub retry_after: Option<Duration>,
    /// All that the service said, if it found fault with the request itself.
    pub objection: Option<String>,
}

impl From<String> for Failed {
    fn from(why: String) -> Self {
        Self {
            why,
            retry_after: None,
            objection: None,
        }
    }
}

impl Service {
    /// `base` may have a path of its own, so `route` is appended. `key` is in some of the headers.
    pub fn new(
        base: &str,
        route: &str,
        headers: &[(&'static str, String)],
        key: &str,
    ) -> Result<Self, String> {
        let url = Url::parse(&format!("{}/{route}", base.trim_end_matches('/')))
            .ok()
            .filter(|url| url.scheme().starts_with("http"));
        let url = url.ok_or("its base address must start with http:// or https://")?;
        let mut defaults = HeaderMap::new();
        for (name, value) in headers {
            let mut value = HeaderValue::from_str(value)
                .map_err(|_| "its key holds a character that no key has")?;
            value.set_sensitive(true);
            defaults.insert(*name, value);
        }
        // A redirect would carry the key elsewhere.
        let client = http::client(&url)
            .default_headers(defaults)
            .redirect(reqwest::redirect::Policy::none())
            .build();
        let client = client.map_err(|error| root_cause(&error))?;
        // On a thread of its own, so that it notices when the server closes an idle connection.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| error.to_string())?;
        let (handle, (_alive, dropped)) = (runtime.handle().clone(), oneshot::channel());
        std::thread::Builder::new()
            .spawn(move || runtime.block_on(dropped))
            .map_err(|error| error.to_string())?;
        Ok(Self {
            runtime: handle,
            _alive,
            client,
            url,
            mask: Mask::default().and([key]),
            refused: None,
            paused_until: Instant::now(),
        })
    }

    /// One round trip, which ends within `limit`.
    pub fn post(&mut self, body: &Value, limit: Duration) -> Result<Value, Failed> {
        if let Some(why) = &self.refused {
            return Err(why.clone().into());
        } else if let Some(pause) = self.paused_until.checked_duration_since(Instant::now()) {
            let why = "the service has asked for a pause".to_owned();
            return Err(Failed {
                retry_after: Some(pause),
                ..why.into()
            });
        }
        let request = self.client.post(self.url.clone()).json(body);
        let call = async move {
            let response = request.send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let bytes = http::body(response, REPLY_LIMIT).await?;
            // Another task of this thread puts the connection back into the pool. If the next
            // call came before that, it would open a second connection.
            tokio::task::yield_now().await;
            reqwest::Result::Ok((status, headers, bytes))
        };
        let task = self
            .runtime
            .spawn(async move { tokio::time::timeout(limit, call).await });
        let ended = self
            .runtime
            .block_on(task)
            .map_err(|error| error.to_string())?;
        let (status, headers, bytes) = match ended {
            Ok(Ok(reply)) => reply,
            Ok(Err(error)) => {
                let why = format!(
                    "{} cannot be reached: {}",
                    self.url.host_str().unwrap_or_default(),
                    root_cause(&error.without_url())
                );
                return Err(Failed {
                    retry_after: Some(Duration::ZERO),
                    ..why.into()
                });
            }
            Err(_) => return Err(format!("no answer came within {}", text::duration(limit)).into()),
        };
        let bytes = bytes.ok_or(format!(
            "the answer is larger than {}",
            text::bytes(REPLY_LIMIT)
        ))?;
        match serde_json::from_slice::<Value>(&bytes) {
            // Some services put an error into a 200.
            Ok(reply) if status == 200 && reply["error"].is_null() => Ok(reply),
            Err(_) if status == 200 => Err("the answer is not JSON".to_owned().into()),
            _ => Err(self.refusal(status, &headers, &bytes)),
        }
    }

    fn refusal(&mut self, status: u16, headers: &HeaderMap, body: &[u8]) -> Failed {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let said = self.mask.text(&String::from_utf8_lossy(body));
        let id = ["x-typesafe-request-id", "request-id", "x-request-id"]
            .into_iter()
            .find_map(header);
        let id = id.map(|id| format!(" (request {id})")).unwrap_or_default();
        let why = format!("status {status}{id}: {}", text::shorten(said.trim(), 200));
        if matches!(status, 401..=403) || said.contains("insufficient_quota") {
            self.refused = Some(why.clone());
            return why.into();
        }
        let seconds = |name, unit: f64| {
            header(name)?
                .trim()
                .parse()
                .ok()
                .map(|count: f64| sandlot_core::referee::seconds(count * unit))
        };
        let asked = seconds("retry-after-ms", 1e-3).or_else(|| seconds("retry-after", 1.0));
        let pause = asked
            .unwrap_or(Duration::from_millis(if status == 429 { 500 } else { 0 }))
            .min(LONGEST_PAUSE);
        self.paused_until = Instant::now() + pause;
        let may_pass = header("x-should-retry")
            .map_or(matches!(status, 408 | 409 | 429 | 500..), |told| {
                told == "true"
            });
        let objection = matches!(status, 400 | 422).then_some(said);
        Failed {
            why,
            retry_after: may_pass.then_some(pause),
            objection,
        }
    }
}

/// How often a policy played a default of its own, which its game cannot know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct OwnFallbacks {
    /// The asks on which it played its own fallback.
    pub fallbacks: u64,
    /// All the asks that it had.
    pub asks: u64,
}

impl OwnFallbacks {
    /// Reads a line such as "llm fell back on 3 of 40 asks", which any player may write.
    pub fn read(line: &str) -> Option<Self> {
        let (_, counts) = line.rsplit_once(" fell back on ")?;
        let (fallbacks, asks) = counts
            .strip_suffix('s')
            .unwrap_or(counts)
            .strip_suffix(" ask")?
            .split_once(" of ")?;
        let [fallbacks, asks] = [fallbacks, asks].map(|count| count.replace(',', "").parse().ok());
        Some(Self {
            fallbacks: fallbacks?,
            asks: asks?,
        })
        .filter(|own| own.fallbacks <= own.asks)
    }
}

/// Says once why a policy fell back, and at the end how often.
pub struct Tally {
    name: &'static str,
    /// Such as "plays the heuristic".
    instead: &'static str,
    log: Log,
    asks: u64,
    fallbacks: u64,
}

impl Tally {
    /// For the policy `name`. `instead` says what it does when a call fails.
    pub fn new(name: &'static str, instead: &'static str, log: Log) -> Self {
        Self {
            name,
            instead,
            log,
            asks: 0,
            fallbacks: 0,
        }
    }

    /// Logs a warning, which the runner passes on.
    pub fn warn(&self, what: &str) {
        (self.log)(&format!("{WARNING}{} {what}", self.name));
    }

    /// A reason that is `expected` is logged, and not raised as a warning.
    pub fn count<T>(&mut self, answer: Result<T, String>, expected: bool) -> Option<T> {
        self.asks += 1;
        let first = |why: &String| {
            self.fallbacks += 1;
            if self.fallbacks == 1 {
                let level = if expected { "" } else { WARNING };
                (self.log)(&format!(
                    "{level}{} {}: {}",
                    self.name,
                    self.instead,
                    text::printable(why)
                ));
            }
        };
        answer.inspect_err(first).ok()
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        (self.log)(&format!(
            "{} fell back on {} of {}",
            self.name,
            self.fallbacks,
            text::count(self.asks, "ask")
        ));
    }
}
