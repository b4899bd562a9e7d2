//! Why a call got no answer, in the shape that each route's clients read.

use std::time::Duration;

use sandlot_base::json;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Response, Route};

/// The kinds of error, by the names of `coworld`'s sidecar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    /// The relay or the upstream finds fault with the request.
    InvalidRequest,
    /// The caller may not use this model.
    ModelDenied,
    /// The upstream lacks the model or the route.
    ModelUnavailable,
    /// A budget is used up.
    SpendLimit,
    /// The caller calls too often.
    RequestRateLimit,
    /// The upstream is called too often.
    ProviderRateLimit,
    /// The upstream has failed, or is overloaded.
    ProviderUnavailable,
    /// It refuses the key.
    ProviderAccess,
    /// The key has no credit.
    ProviderCredits,
    /// It put an error into a reply with the status 200.
    ProviderError,
    /// The connection to it failed.
    ProviderTransport,
    /// Its reply cannot be read.
    ProviderResponse,
    /// The relay itself cannot go on.
    PlatformError,
}

/// An error that a caller gets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    /// Its kind.
    pub category: Category,
    /// What is wrong, in words.
    pub message: String,
    /// The upstream's status, if the error is the upstream's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upstream_status: Option<u16>,
    /// When another attempt may pass.
    #[serde(skip)]
    pub retry_after: Option<Duration>,
}

impl Category {
    /// A client may turn its model off for good at a 401 or a 403, so only a lasting refusal is one.
    fn status(self) -> u16 {
        use Category::*;
        match self {
            InvalidRequest => 400,
            ModelDenied => 403,
            ModelUnavailable => 404,
            SpendLimit | RequestRateLimit | ProviderRateLimit => 429,
            PlatformError => 500,
            ProviderUnavailable | ProviderAccess | ProviderCredits | ProviderError
            | ProviderTransport | ProviderResponse => 503,
        }
    }

    fn is_retryable(self) -> bool {
        use Category::*;
        matches!(
            self,
            RequestRateLimit | ProviderRateLimit | ProviderUnavailable
        )
    }

    /// Whether the upstream or the relay is at fault, and not the caller.
    pub(crate) fn is_the_hosts(self) -> bool {
        self.status() >= 500 || self == Self::ProviderRateLimit
    }
}

impl Refusal {
    /// One of the relay's own.
    pub fn new(category: Category, message: impl Into<String>) -> Self {
        Self {
            category,
            message: message.into(),
            upstream_status: None,
            retry_after: None,
        }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(Category::InvalidRequest, message)
    }

    /// As the clients of `route` expect it.
    pub fn response(&self, route: Route, call_id: &str) -> Response {
        self.response_with_status(self.category.status(), route, call_id)
    }

    pub(crate) fn response_with_status(
        &self,
        status: u16,
        route: Route,
        call_id: &str,
    ) -> Response {
        let Self {
            category, message, ..
        } = self;
        let (kind, exception) = match status {
            403 => ("permission_error", "AccessDeniedException"),
            404 => ("not_found_error", "ResourceNotFoundException"),
            413 => ("request_too_large", "ValidationException"),
            429 => ("rate_limit_error", "ThrottlingException"),
            500 => ("api_error", "InternalServerException"),
            503 => ("api_error", "ServiceUnavailableException"),
            _ => ("invalid_request_error", "ValidationException"),
        };
        let mut body = match route {
            Route::Chat => json!({"error": {"type": kind, "code": category, "message": message}}),
            Route::Messages => {
                json!({"type": "error", "error": {"type": kind, "message": message}})
            }
            Route::SystemOne => json!({"error": {"message": message, "code": status}}),
            Route::Invoke | Route::Converse => json!({"message": message}),
        };
        let retryable = category.is_retryable();
        body["softmax_error"] =
            json!({"category": category, "retryable": retryable, "call_id": call_id});
        if let Some(status) = self.upstream_status {
            body["softmax_error"]["upstream_status"] = status.into();
        }
        let mut response = Response::new(status, body.to_string())
            .with_call_id(call_id)
            .with("x-softmax-llm-error-category", json::word(category))
            .with("x-softmax-llm-retryable", retryable)
            .with("x-should-retry", retryable);
        if matches!(route, Route::Invoke | Route::Converse) {
            response = response.with("x-amzn-errortype", exception);
        }
        if let Some(wait) = self.retry_after {
            response = response
                .with("retry-after", wait.as_millis().div_ceil(1000).max(1))
                .with("retry-after-ms", wait.as_micros().div_ceil(1000));
        }
        response
    }
}
