//! Calls of `coworld`'s routes whose answers are only shown, and so stay JSON.

use std::time::{Duration, Instant};

use reqwest::{Method, RequestBuilder};
use sandlot_base::error::{Error, Kind, Result, root_cause};
use sandlot_core::referee::replay::SIZE_LIMIT;
use sandlot_io::{files, http};
use sandlot_run::plan::PlayerFile;
use serde_json::{Value, json};

use super::Client;
use crate::observatory::{NEXT_CURSOR, path};

/// A hub that is being started again is waited for this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// The keys and values of a query. A key may come several times.
#[derive(Clone, Default)]
pub struct Query(Vec<(&'static str, String)>);

impl Query {
    /// Adds the key once for each value, and so not at all for `None`.
    pub fn with(
        mut self,
        key: &'static str,
        values: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        self.0
            .extend(values.into_iter().map(|value| (key, value.to_string())));
        self
    }
}

impl Client {
    /// `route` has the parts of a path below `/observatory/v2`. Any text stays one part.
    pub(super) fn at(&self, method: Method, route: &[&str]) -> RequestBuilder {
        let escaped =
            |part: &&str| url::form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>();
        self.request(
            method,
            &path(&Vec::from_iter(route.iter().map(escaped)).join("/")),
        )
    }

    /// Reads a route below `/observatory/v2`.
    pub async fn get(&self, route: &[&str], query: &Query) -> Result<Value> {
        self.fetch(self.at(Method::GET, route).query(&query.0))
            .await
    }

    /// Reads a part of a list, as `entries` and `next_cursor`, whichever form the route gives it in.
    pub async fn page(&self, route: &[&str], query: &Query) -> Result<Value> {
        let response = self
            .send(self.at(Method::GET, route).query(&query.0))
            .await?;
        let cursor = response
            .headers()
            .get(NEXT_CURSOR)
            .and_then(|it| Some(it.to_str().ok()?.to_owned()));
        Ok(match self.parse(response).await? {
            Value::Array(entries) => json!({"entries": entries, "next_cursor": cursor}),
            page => page,
        })
    }

    /// Reads a list to its end, and hands each part to `take`.
    pub async fn each_page(
        &self,
        route: &[&str],
        query: &Query,
        mut take: impl AsyncFnMut(Value) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = None;
        loop {
            let page = self
                .page(route, &query.clone().with("cursor", cursor))
                .await?;
            cursor = page["next_cursor"].as_str().map(str::to_owned);
            take(page).await?;
            if cursor.is_none() {
                return Ok(());
            }
        }
    }

    /// Posts to such a route.
    pub async fn ask(&self, route: &[&str], body: &Value) -> Result<Value> {
        self.fetch(self.at(Method::POST, route).json(body)).await
    }

    /// Puts bytes there.
    pub async fn put(&self, route: &[&str], body: Vec<u8>) -> Result<Value> {
        self.fetch(self.at(Method::PUT, route).body(body)).await
    }

    /// Deletes what is there.
    pub async fn delete(&self, route: &[&str]) -> Result<Value> {
        self.fetch(self.at(Method::DELETE, route)).await
    }

    /// Reads a file there, exactly as it is.
    pub async fn file(&self, route: &[&str]) -> Result<Vec<u8>> {
        self.bytes(self.at(Method::GET, route)).await
    }

    pub(super) async fn bytes(&self, request: RequestBuilder) -> Result<Vec<u8>> {
        let limit = SIZE_LIMIT.max(PlayerFile::SIZE_LIMIT);
        let body = http::body(self.send(request).await?, limit).await;
        let cut_short = |error: reqwest::Error| {
            Error::machine("a download was cut short").cause(root_cause(&error.without_url()))
        };
        body.map_err(cut_short)?
            .ok_or_else(|| files::too_large("the download", limit))
    }

    /// For a call in a long wait: it is made again while the hub is away.
    pub async fn patiently<T>(&self, call: impl AsyncFn() -> Result<T>) -> Result<T> {
        let began = Instant::now();
        loop {
            match call().await {
                Err(error) if error.kind == Kind::Machine && began.elapsed() < PATIENCE => {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
                done => return done,
            }
        }
    }
}
