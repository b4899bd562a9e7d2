//! The parts of a request that handlers ask for, each within its limits.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::BodyDataStream;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::StreamExt;
use sandlot_base::error::Error;
use sandlot_base::{json, text};
use sandlot_io::files;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{Answer, Described, Operation, Problem};
use crate::{Feature, Hub};

const JSON_LIMIT: u64 = 1 << 20;
/// A body may pause this long, and beyond that must keep up [`SLOWEST_BYTES_A_SECOND`].
pub const PATIENCE: Duration = Duration::from_secs(10);
const SLOWEST_BYTES_A_SECOND: u64 = 16 << 10;

impl<S: Send + Sync> FromRequestParts<Feature<S>> for Hub {
    type Rejection = Infallible;

    async fn from_request_parts(_: &mut Parts, feature: &Feature<S>) -> Result<Self, Infallible> {
        Ok(feature.hub.clone())
    }
}

impl<S: Send + Sync> FromRequestParts<Self> for Feature<S> {
    type Rejection = Infallible;

    async fn from_request_parts(_: &mut Parts, feature: &Self) -> Result<Self, Infallible> {
        Ok(feature.clone())
    }
}

/// What follows the scheme in the `Authorization` header.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers
        .get(AUTHORIZATION)?
        .to_str()
        .ok()?
        .trim()
        .split_once(' ')?;
    ["bearer", "basic"]
        .iter()
        .any(|known| scheme.eq_ignore_ascii_case(known))
        .then(|| token.trim())
}

/// Where this client reaches the hub, with no slash at the end.
pub struct Origin(pub String);

impl Described for Origin {}

impl<S: Send + Sync> FromRequestParts<Feature<S>> for Origin {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        Feature { hub, .. }: &Feature<S>,
    ) -> Answer<Self> {
        if let Some(url) = &hub.settings.public_url {
            return Ok(Self(url.origin().ascii_serialization()));
        }
        let host = parts
            .headers
            .get(HOST)
            .and_then(|host| Authority::try_from(host.as_bytes()).ok());
        host.map(|host| Self(format!("http://{host}")))
            .ok_or_else(|| Problem::new(400, "the Host header is missing or wrong"))
    }
}

/// A body as it arrives.
pub struct Raw {
    /// Its `Content-Length`.
    pub declared_size: Option<u64>,
    stream: BodyDataStream,
    received: u64,
    began: Instant,
}

impl Described for Raw {
    fn describe(operation: &mut Operation) {
        operation.0["requestBody"] = json!({"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}});
    }
}

impl<S: Sync> FromRequest<S> for Raw {
    type Rejection = Infallible;

    async fn from_request(request: Request, _: &S) -> Result<Self, Infallible> {
        let declared_size = request
            .headers()
            .get(CONTENT_LENGTH)
            .and_then(|size| size.to_str().ok()?.parse().ok());
        Ok(Self {
            declared_size,
            stream: request.into_body().into_data_stream(),
            received: 0,
            began: Instant::now(),
        })
    }
}

impl Raw {
    /// The next piece. It fails if the body is too slow, or passes `limit` bytes in all.
    pub async fn next(&mut self, limit: u64) -> Answer<Option<Bytes>> {
        let too_large = || {
            Problem::new(
                413,
                format!(
                    "the body is larger than the limit of {}",
                    text::bytes(limit)
                ),
            )
        };
        if self.declared_size.is_some_and(|size| size > limit) {
            return Err(too_large());
        }
        let earned = self.began + Duration::from_secs(self.received / SLOWEST_BYTES_A_SECOND);
        let piece = timeout_at(earned.min(Instant::now()) + PATIENCE, self.stream.next()).await;
        let piece = piece.map_err(|_| Problem::new(408, "the body comes too slowly"))?;
        let piece = piece
            .transpose()
            .map_err(|_| Problem::new(400, "the body is cut short"))?;
        self.received += piece.as_ref().map_or(0, Bytes::len) as u64;
        if self.received > limit {
            Err(too_large())
        } else {
            Ok(piece)
        }
    }

    /// All of a body that is no larger than a JSON body may be.
    pub async fn whole(mut self) -> Answer<Vec<u8>> {
        let mut bytes = Vec::new();
        while let Some(piece) = self.next(JSON_LIMIT).await? {
            bytes.extend(piece);
        }
        Ok(bytes)
    }
}

/// A JSON body. An empty one counts as `{}`.
pub struct Body<T>(pub T);

impl<T: JsonSchema> Described for Body<T> {
    fn describe(operation: &mut Operation) {
        operation.0["requestBody"] =
            json!({"content": {"application/json": {"schema": Operation::schema::<T>()}}});
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let Ok(raw) = Raw::from_request(request, state).await;
        let invalid = |error: Error| Problem::invalid(error.message);
        let source = files::decode("the body", &raw.whole().await?).map_err(invalid)?;
        let source = if source.trim().is_empty() {
            "{}"
        } else {
            &source
        };
        let mut value: Value = json::parse("the body", source).map_err(invalid)?;
        json::whole_floats_to_integers(&mut value);
        if !value.is_object() {
            return Err(Problem::invalid("the body must be a JSON object"));
        }
        json::typed(&value)
            .map(Self)
            .map_err(|why| Problem::invalid(text::shorten(&why, 300)))
    }
}

/// An answer in JSON, whose schema goes into the OpenAPI document.
pub struct Json<T>(pub T);

impl<T: JsonSchema> Described for Json<T> {
    fn describe(operation: &mut Operation) {
        operation.answers("application/json", Operation::schema::<T>());
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, "application/json")], json::compact(&self.0)).into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A body of `pieces` of `size` bytes, each after `pause` seconds.
    async fn arrival(pieces: usize, size: usize, pause: u64) -> Result<usize, String> {
        let pieces = futures_util::stream::iter(0..pieces).then(move |_| async move {
            tokio::time::sleep(Duration::from_secs(pause)).await;
            Ok::<_, Infallible>(vec![0; size])
        });
        let Ok(raw) =
            Raw::from_request(Request::new(axum::body::Body::from_stream(pieces)), &()).await;
        raw.whole()
            .await
            .map(|bytes| bytes.len())
            .map_err(|problem| problem.to_string())
    }

    #[tokio::test(start_paused = true)]
    async fn a_body_may_be_slow_but_not_drip_stall_or_overflow() {
        assert_eq!(arrival(64, 16 << 10, 1).await, Ok(1 << 20));
        assert!(arrival(64, 1, 1).await.unwrap_err().contains("too slowly"));
        assert!(
            arrival(2, 500_000, 11)
                .await
                .unwrap_err()
                .contains("too slowly")
        );
        assert!(
            arrival(1, (1 << 20) + 1, 0)
                .await
                .unwrap_err()
                .contains("1 MiB")
        );
    }
}
