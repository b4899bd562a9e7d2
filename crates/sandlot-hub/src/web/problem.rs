//! The one error of the hub's routes.

use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use sandlot_base::error::{Error, Kind};
use serde_json::{Value, json};

use crate::site;

/// What a handler gives.
pub type Answer<T> = Result<T, Problem>;

/// Each feature has the error body that its clients were written for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// `{"detail": …}`.
    Detail,
    /// `{"error": CODE, "message": …}`, and 400 for a bad body.
    Coded,
}

/// Why a request is refused.
#[derive(Clone, Debug)]
pub struct Problem(Box<Parts>);

#[derive(Clone, Debug)]
struct Parts {
    status: StatusCode,
    code: Option<&'static str>,
    message: String,
    /// Further fields of the body.
    more: Value,
    headers: HeaderMap,
    /// For the operator's log only.
    cause: Option<String>,
}

impl Problem {
    /// With an HTTP status, and a message for the client.
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        Self(Box::new(Parts {
            status,
            code: None,
            more: json!({}),
            message: message.into(),
            headers: HeaderMap::new(),
            cause: None,
        }))
    }

    /// The request's body is wrong.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(422, message)
    }

    /// A mistake of the client's that a library found, with its causes.
    pub(crate) fn refused(error: Error) -> Self {
        match error.kind {
            Kind::Machine => error.into(),
            _ => Self::new(400, error.to_string()),
        }
    }

    /// Also for what is someone else's, so that guessing tells nothing.
    pub fn unknown(what: &str) -> Self {
        Self::new(404, format!("there is no such {what}"))
    }

    /// The token is missing or wrong.
    pub fn unauthorized(message: &str) -> Self {
        Self::new(401, message).header(WWW_AUTHENTICATE, "Bearer")
    }

    /// The client should try again later.
    pub fn too_many(message: impl Into<String>, retry_after_seconds: u64) -> Self {
        Self::new(429, message).header(RETRY_AFTER, &retry_after_seconds.to_string())
    }

    /// Adds a header to the response.
    pub fn header(mut self, name: HeaderName, value: &str) -> Self {
        self.0
            .headers
            .extend(value.parse().ok().map(|value| (name, value)));
        self
    }

    /// Sets the `error` of routes whose errors have codes.
    pub fn code(mut self, code: &'static str) -> Self {
        self.0.code = Some(code);
        self
    }

    /// Adds the fields of the object `more` to the body.
    pub fn and(mut self, more: Value) -> Self {
        self.0.more = more;
        self
    }

    /// What the operator is told, and the client is not.
    pub fn cause(&self) -> Option<&str> {
        self.0.cause.as_deref()
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.cause().unwrap_or(&self.0.message))
    }
}

impl From<Error> for Problem {
    /// A client is told nothing of the hub's paths.
    fn from(error: Error) -> Self {
        let mut problem = match error.kind {
            _ if error.is_disk_full => Self::new(
                507,
                "the hub's disk is full, and nothing was stored; tell its operator",
            ),
            Kind::Machine => Self::new(503, "the hub cannot do that now; its log says why"),
            _ => Self::new(500, "the hub is set up wrongly; its log says how"),
        };
        problem.0.cause = Some(
            error
                .hint
                .iter()
                .fold(error.to_string(), |text, hint| format!("{text}; {hint}")),
        );
        problem
    }
}

impl IntoResponse for Problem {
    /// It gets its body from `Dialect::render`.
    fn into_response(self) -> Response {
        (self.0.status, self.0.headers.clone(), axum::Extension(self)).into_response()
    }
}

impl Dialect {
    pub fn of(path: &str, coded_prefixes: &[String]) -> Self {
        let is_coded = coded_prefixes.iter().any(|prefix| path.starts_with(prefix));
        if is_coded { Self::Coded } else { Self::Detail }
    }

    pub fn schema(self) -> Value {
        let fields: &[&str] = if self == Self::Coded {
            &["error", "message"]
        } else {
            &["detail"]
        };
        let properties: Value = fields
            .iter()
            .map(|&name| (name, json!({"type": "string"})))
            .collect();
        json!({"type": "object", "required": fields, "properties": properties})
    }

    /// Gives a problem its body, and makes one of the framework's own plain refusals.
    pub async fn render(self, response: Response, wants_a_page: bool) -> Response {
        let is_plain = |kind: &axum::http::HeaderValue| kind.as_bytes().starts_with(b"text/plain");
        if response.status().as_u16() < 400
            || !response.headers().get(CONTENT_TYPE).is_none_or(is_plain)
        {
            return response;
        }
        let (mut head, body) = response.into_parts();
        let said = axum::body::to_bytes(body, 4096).await.unwrap_or_default();
        let mut problem = head
            .extensions
            .get::<Problem>()
            .cloned()
            .unwrap_or_else(|| {
                let said = if said.is_empty() {
                    head.status.to_string()
                } else {
                    String::from_utf8_lossy(&said).into_owned()
                };
                Problem::new(head.status.as_u16(), said)
            })
            .0;
        head.headers.remove(CONTENT_LENGTH);
        if wants_a_page {
            return (head, site::error_page(&problem.message)).into_response();
        } else if self == Self::Detail {
            problem.more["detail"] = problem.message.into();
        } else {
            head.status = if head.status == 422 {
                StatusCode::BAD_REQUEST
            } else {
                head.status
            };
            let usual = head
                .status
                .canonical_reason()
                .unwrap_or_default()
                .to_lowercase()
                .replace(' ', "_");
            problem.more["error"] = problem.code.map_or(usual, str::to_owned).into();
            problem.more["message"] = problem.message.into();
        }
        (head, super::Json(problem.more)).into_response()
    }
}
