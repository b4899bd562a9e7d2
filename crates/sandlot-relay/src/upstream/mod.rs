//! The server that has the models, and the only place that holds its key.

mod failures;
mod outgoing;

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

pub(crate) use outgoing::Outgoing;
use reqwest::header::{HeaderMap, HeaderValue};
use sandlot_base::error::{Error, Result, root_cause};
use sandlot_base::mask::Mask;
use sandlot_io::http;
use serde_json::Value;
use url::Url;

use crate::{Api, Category, Price, Refusal, Route, Usd, translate};

const TIME_TO_CONNECT: Duration = Duration::from_secs(10);
const TIME_TO_ANSWER: Duration = Duration::from_secs(600);
const TIME_TO_LIST_PRICES: Duration = Duration::from_secs(3);
const REPLY_LIMIT: u64 = 16 << 20;
/// The version that takes a temperature, for callers that name none.
const ANTHROPIC_VERSION: &str = "2023-06-01";

/// An upstream's address, up to and with its version, such as `https://openrouter.ai/api/v1`.
#[derive(Clone, Debug)]
pub struct Address(Url);

impl FromStr for Address {
    type Err = &'static str;

    /// It may be written without its version, or with a route after that.
    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(word.trim()).ok();
        let url = url.filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = url.ok_or("write it like http://localhost:11434/v1")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("it may hold no login and no query; put a key into SANDLOT_LLM_KEY");
        }
        let path = url.path().trim_end_matches('/');
        let path = path
            .trim_end_matches("/chat/completions")
            .trim_end_matches("/messages");
        let is_a_version = |part: &str| matches!(part.as_bytes(), [b'v', b'0'..=b'9', ..]);
        let version = if path.split('/').any(is_a_version) {
            ""
        } else {
            "/v1"
        };
        url.set_path(&format!("{path}{version}"));
        url.set_fragment(None);
        Ok(Self(url))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

const ANTHROPIC: &str = "api.anthropic.com";
const OPENAI: &str = "api.openai.com";

impl Address {
    fn is_at(&self, host: &str) -> bool {
        self.0.host_str() == Some(host)
    }

    /// The format that it speaks, unless the user knows better.
    pub fn usual_api(&self) -> Api {
        if self.is_at(ANTHROPIC) {
            Api::Anthropic
        } else {
            Api::OpenAi
        }
    }

    /// The variable in which its provider's users keep their key. No other host is sent that.
    pub fn usual_key_variable(&self) -> Option<&'static str> {
        match self.0.host_str()? {
            ANTHROPIC => Some("ANTHROPIC_API_KEY"),
            OPENAI => Some("OPENAI_API_KEY"),
            "openrouter.ai" => Some("OPENROUTER_API_KEY"),
            _ => None,
        }
    }
}

/// A server with models.
pub struct Upstream {
    pub(crate) address: Address,
    pub(crate) api: Api,
    pub(crate) key: Option<String>,
    client: reqwest::Client,
    /// Providers quote a wrong key in their errors.
    mask: Mask,
}

/// What came back, which may have cost something even if it is an error.
pub(crate) struct Reply {
    pub body: Result<Value, Refusal>,
    pub tokens: Option<[u64; 2]>,
    /// By the upstream's own word.
    pub cost: Option<Usd>,
    /// The model was stopped by the cap on its tokens.
    pub is_cut_short: bool,
}

/// No reply came.
pub(crate) struct NoReply {
    pub refusal: Refusal,
    /// The upstream may have got the request, and so may bill it.
    pub was_sent: bool,
}

impl Upstream {
    /// It makes no connection yet.
    pub fn new(address: Address, api: Api, key: Option<String>) -> Result<Self> {
        let mut headers = HeaderMap::new();
        if let Some(key) = &key {
            let (name, value) = match api {
                Api::OpenAi => ("authorization", format!("Bearer {key}")),
                Api::Anthropic => ("x-api-key", key.clone()),
            };
            let mut value = HeaderValue::from_str(&value).map_err(|_| {
                Error::input("the upstream's key holds a character that no key has")
                    .hint("copy it again")
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        // A redirect would carry the key elsewhere.
        let client = http::client(&address.0)
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(TIME_TO_CONNECT)
            .timeout(TIME_TO_ANSWER)
            .build()
            .map_err(|error| Error::machine("cannot set up the relay").cause(root_cause(&error)))?;
        Ok(Self {
            address,
            api,
            mask: Mask::default().and(key.as_deref()),
            key,
            client,
        })
    }

    /// Whether it is known beforehand that it tells no prices.
    pub(crate) fn has_no_prices(&self) -> bool {
        self.address.is_at(ANTHROPIC) || self.address.is_at(OPENAI)
    }

    /// By model. It is empty unless the upstream lists them as OpenRouter does.
    pub(crate) async fn listed_prices(&self) -> HashMap<String, Price> {
        let list = async {
            let request = self.client.get(format!("{}/models", self.address));
            let response = request.timeout(TIME_TO_LIST_PRICES).send().await.ok()?;
            serde_json::from_slice::<Value>(&http::body(response, REPLY_LIMIT).await.ok()??).ok()
        };
        let list = list.await.unwrap_or_default();
        let priced = |model: &Value| {
            let dollars = |name: &str| model["pricing"][name].as_str()?.parse().ok();
            let price = Price::per_token(dollars("prompt")?, dollars("completion")?)?;
            Some((model["id"].as_str()?.to_owned(), price))
        };
        list["data"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(priced)
            .collect()
    }

    pub(crate) async fn send(
        &self,
        outgoing: Outgoing,
        headers: &[(String, String)],
    ) -> Result<Reply, NoReply> {
        let path = match (outgoing.route, self.api) {
            (Route::SystemOne, _) => "systemone",
            (_, Api::OpenAi) => "chat/completions",
            (_, Api::Anthropic) => "messages",
        };
        let mut request = self
            .client
            .post(format!("{}/{path}", self.address))
            .header("content-type", "application/json")
            .body(outgoing.body);
        if self.api == Api::Anthropic {
            if headers.iter().all(|(name, _)| name != "anthropic-version") {
                request = request.header("anthropic-version", ANTHROPIC_VERSION);
            }
            for (name, value) in headers {
                request = request.header(name, value);
            }
        }
        let exchange = async {
            let response = request.send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok((status, headers, http::body(response, REPLY_LIMIT).await?))
        };
        let (status, headers, bytes) = exchange.await.map_err(|error: reqwest::Error| NoReply {
            was_sent: !error.is_connect(),
            refusal: Refusal::new(
                Category::ProviderTransport,
                root_cause(&error.without_url()),
            ),
        })?;
        let text = self
            .mask
            .text(&String::from_utf8_lossy(&bytes.unwrap_or_default()));
        let body: Value = serde_json::from_str(&text).unwrap_or_default();
        Ok(Reply {
            tokens: translate::tokens(&body),
            cost: body["usage"]["cost"]
                .as_f64()
                .and_then(|cost| cost.try_into().ok()),
            is_cut_short: body["choices"][0]["finish_reason"] == "length"
                || body["stop_reason"] == "max_tokens",
            body: match failures::find(status, &headers, &body, &text) {
                Some(refusal) => Err(refusal),
                None => Ok(body),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_taken_as_its_server_documents_it() {
        for (given, base) in [
            ("http://localhost:11434", "http://localhost:11434/v1"),
            (" http://localhost:8080/v1/ ", "http://localhost:8080/v1"),
            ("https://a.example/api", "https://a.example/api/v1"),
            (
                "https://a.example/v1beta/openai/",
                "https://a.example/v1beta/openai",
            ),
            (
                "https://a.example/v1/chat/completions",
                "https://a.example/v1",
            ),
        ] {
            assert_eq!(given.parse::<Address>().unwrap().to_string(), base);
        }
        for wrong in [
            "localhost:11434",
            "ftp://a.example",
            "https://me:key@a.example",
            "https://a.example?key=k",
        ] {
            assert!(wrong.parse::<Address>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_providers_key_goes_to_no_other_host() {
        let variable = |url: &str| url.parse::<Address>().unwrap().usual_key_variable();
        assert_eq!(
            variable("https://openrouter.ai/api"),
            Some("OPENROUTER_API_KEY")
        );
        assert_eq!(variable("https://openrouter.ai.example/api"), None);
    }
}
