//! Our side of `coworld`'s calls.

pub mod archive;
mod calls;
mod comparing;
mod downloads;
mod games;
mod push;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

pub use calls::Query;
pub use comparing::{NewComparison, Records};
pub use downloads::{ListedFile, Receipt};
pub use games::GameUpload;
pub use push::{Observer, Transfer};
use reqwest::{Method, RequestBuilder, Response};
use sandlot_base::error::{Error, Result, root_cause};
use sandlot_base::mask::Mask;
use sandlot_base::{json, text};
use sandlot_io::{files, http};
use sandlot_run::store::PolicyName;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::leagues::{Entry, NewSubmission, Record, Status, Submission};
use crate::uploads::wire;
pub use crate::uploads::wire::Version;
use crate::uploads::wire::{VersionQuery, Versions};

const TOKEN_VARIABLE: &str = "SANDLOT_TOKEN";
const LARGEST_ANSWER: u64 = 16 << 20;
/// The server reads a whole image through before it answers.
const LONGEST_SILENCE: Duration = Duration::from_secs(1800);

/// A user's connection to a hub.
pub struct Client {
    /// With no slash at the end.
    pub server: String,
    http: reqwest::Client,
    token: Option<String>,
    /// A server's words may quote what it was sent.
    mask: Mask,
}

/// The token is a secret too, so this holds for every call.
fn safe_address(address: &str) -> Result<Url> {
    let url = Url::parse(address)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or_else(|| {
        Error::usage(format!("`{address}` is not a server's address"))
            .hint("write it like https://hub.example.org")
    })?;
    if url.scheme() == "https" || http::is_loopback(&url) {
        return Ok(url);
    }
    Err(Error::input(format!(
        "refusing to send a token or a secret to {} over plain HTTP",
        &url[url::Position::BeforeHost..url::Position::AfterPort]
    ))
    .hint("use its https:// address, or reach it through a tunnel on loopback (ssh -L)"))
}

fn token_for(server: &str) -> Result<String> {
    #[derive(Default, Deserialize)]
    struct Credentials {
        #[serde(default)]
        tokens: HashMap<String, String>,
    }
    let variable = |name| {
        std::env::var(name)
            .ok()
            .filter(|value| !value.trim().is_empty())
    };
    let folder = variable("SOFTMAX_CONFIG_DIR").or_else(|| Some(variable("HOME")? + "/.softmax"));
    let file = PathBuf::from(folder.unwrap_or_default()).join("credentials.yaml");
    let mut token = variable(TOKEN_VARIABLE);
    if token.is_none() && file.exists() {
        // The parser's own message would quote the line, and so a token.
        let saved: Option<Credentials> = serde_saphyr::from_str(&files::read_text(&file)?)
            .map_err(|error| {
                let line = error
                    .location()
                    .map(|place| format!(":{}", place.line()))
                    .unwrap_or_default();
                Error::input(format!(
                    "{}{line}: this is not a credentials file",
                    file.display()
                ))
                .hint("it holds `tokens:`, and below that `SERVER: TOKEN`")
            })?;
        token = saved
            .unwrap_or_default()
            .tokens
            .into_iter()
            .find(|(known, _)| known.trim_end_matches('/') == server)
            .map(|(_, token)| token);
    }
    token.map(|token| token.trim().to_owned()).ok_or_else(|| {
        Error::input(format!("there is no token for {server}")).hint(format!(
            "its operator makes one with `sandlot admin token create NAME`; put it into {TOKEN_VARIABLE}, or under `tokens:` in {}",
            file.display()
        ))
    })
}

fn short_pause_asked_by(response: &Response) -> Option<Duration> {
    let seconds = response
        .headers()
        .get("retry-after")?
        .to_str()
        .ok()?
        .parse()
        .ok()?;
    (response.status() == 429 && seconds <= 10).then(|| Duration::from_secs(seconds))
}

impl Client {
    /// For the hub at this address, with the token that the user has for it.
    pub fn new(server: &str) -> Result<Self> {
        let client = Self::anonymous(server)?;
        let token = token_for(&client.server)?;
        Ok(Self {
            mask: Mask::default().and([&*token]),
            token: Some(token),
            ..client
        })
    }

    /// For what everyone may see.
    pub fn anonymous(server: &str) -> Result<Self> {
        let (url, server) = (
            safe_address(server)?,
            server.trim_end_matches('/').to_owned(),
        );
        // No connection is kept: a server would close it unnoticed while a layer is being packed.
        let builder = http::client(&url)
            .redirect(reqwest::redirect::Policy::none())
            .pool_max_idle_per_host(0);
        let http = builder
            .connect_timeout(Duration::from_secs(20))
            .read_timeout(LONGEST_SILENCE)
            .build();
        let http =
            http.map_err(|error| Error::machine("cannot set up HTTP").cause(root_cause(&error)))?;
        Ok(Self {
            server,
            http,
            token: None,
            mask: Mask::default(),
        })
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.server));
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }

    /// Sends it again, if it can be, when the server asks for a pause.
    async fn try_send(&self, mut request: RequestBuilder) -> Result<Response> {
        let mut pauses_left = 2;
        loop {
            // A request whose body is a stream has no copy, and so is sent only once.
            let copy = request.try_clone();
            let response = request.send().await.map_err(|error| {
                Error::machine(format!("cannot reach {}", self.server))
                    .cause(root_cause(&error.without_url()))
                    .hint("check --server, and try again; nothing is lost")
            })?;
            let (Some(copy), Some(pause), 1..) =
                (copy, short_pause_asked_by(&response), pauses_left)
            else {
                return Ok(response);
            };
            tokio::time::sleep(pause).await;
            pauses_left -= 1;
            request = copy;
        }
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = self.try_send(request).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = String::from_utf8_lossy(
            &http::body(response, LARGEST_ANSWER)
                .await
                .ok()
                .flatten()
                .unwrap_or_default(),
        )
        .into_owned();
        let detail = serde_json::from_str::<Value>(&body)
            .ok()
            .and_then(|body| Some(body["detail"].as_str()?.to_owned()));
        let error = if status.is_server_error() {
            Error::machine
        } else {
            Error::input
        };
        Err(error(format!("{} answered {status}", self.server))
            .cause(text::shorten(&self.mask.text(&detail.unwrap_or(body)), 500)))
    }

    async fn fetch<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.parse(self.send(request).await?).await
    }

    async fn parse<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let body = http::body(response, LARGEST_ANSWER)
            .await
            .ok()
            .flatten()
            .unwrap_or_default();
        json::parse(
            &format!("the answer of {}", self.server),
            &self.mask.text(&String::from_utf8_lossy(&body)),
        )
        .map_err(|error| error.hint("check that --server names a hub"))
    }

    async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.fetch(self.request(Method::POST, path).json(body))
            .await
    }

    /// The user's versions, newest first. With `policy`, only those that it names: at least one.
    pub async fn versions(
        &self,
        policy: Option<&PolicyName>,
        limit: Option<u32>,
    ) -> Result<Vec<Version>> {
        let name_exact = policy.map(|policy| policy.name.clone());
        let query = VersionQuery {
            name_exact,
            version: policy.and_then(|policy| policy.version),
            limit,
        };
        let found: Versions = self
            .fetch(
                self.request(Method::GET, wire::VERSIONS)
                    .query(&[("mine", true)])
                    .query(&query),
            )
            .await?;
        let Some(policy) = policy.filter(|_| found.entries.is_empty()) else {
            return Ok(found.entries);
        };
        let version = policy
            .version
            .map(|version| format!(":v{version}"))
            .unwrap_or_default();
        Err(Error::input(format!(
            "you have no policy {}{version} on {}",
            policy.name, self.server
        ))
        .hint("`sandlot upload-policy --server` puts one there"))
    }

    /// The version that `policy` names, or else the newest.
    pub async fn version(&self, policy: &PolicyName) -> Result<Version> {
        Ok(self.versions(Some(policy), Some(100)).await?.remove(0))
    }

    /// Removes a version, with its secrets.
    pub async fn remove(&self, version: &Version) -> Result<()> {
        let path = format!("/api/policies/{}", version.id);
        self.send(self.request(Method::DELETE, &path))
            .await
            .map(drop)
    }

    /// Enters a version in a league.
    pub async fn submit(&self, policy: &PolicyName, league: &str) -> Result<(Version, Submission)> {
        let version = self.version(policy).await?;
        let new = NewSubmission {
            league_id: league.to_owned(),
            policy_version_id: version.id.clone(),
        };
        Ok((version, self.post(wire::SUBMISSIONS, &new).await?))
    }

    /// Waits until the version's certification for this league is over.
    pub async fn verdict(&self, version: &Version, league: &str) -> Result<Entry> {
        loop {
            let record: Record = self
                .fetch(self.request(Method::GET, &format!("/api/policies/{}", version.id)))
                .await?;
            match record
                .entries
                .into_iter()
                .find(|entry| entry.league == league && entry.status != Status::Pending)
            {
                Some(entry) => return Ok(entry),
                None => tokio::time::sleep(Duration::from_millis(500)).await,
            }
        }
    }
}
