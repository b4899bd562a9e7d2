//! The routes of a feature, and of the whole hub, with their OpenAPI documents.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::handler::Handler;
use axum::http::Method;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodFilter, MethodRouter, get, on};
use sandlot_base::json::{self, Object};
use serde_json::{Value, json};

use super::openapi::{Operation, Signature};
use super::{Dialect, Problem, guard};
use crate::{Feature, Hub};

/// The routes of the feature whose state is `State`.
pub struct Api<State> {
    router: Router<Feature<State>>,
    /// The `paths` of an OpenAPI document.
    paths: Object,
    coded_prefixes: Vec<String>,
}

impl<State: Send + Sync + 'static> Default for Api<State> {
    fn default() -> Self {
        Self {
            router: Router::new(),
            paths: Object::new(),
            coded_prefixes: Vec::new(),
        }
    }
}

impl<State: Send + Sync + 'static> Api<State> {
    /// From here on, errors under `prefix` are `{"error": CODE, "message": …}`, where others are
    /// `{"detail": …}`.
    pub fn with_error_codes_under(mut self, prefix: &str) -> Self {
        self.coded_prefixes.push(prefix.to_owned());
        self
    }

    /// Adds a `GET` route.
    pub fn get<H, T: 'static>(self, path: &str, summary: &str, handler: H) -> Self
    where
        H: Handler<T, Feature<State>> + Signature<T>,
    {
        self.on(Method::GET, path, summary, handler)
    }

    /// Adds a `POST` route.
    pub fn post<H, T: 'static>(self, path: &str, summary: &str, handler: H) -> Self
    where
        H: Handler<T, Feature<State>> + Signature<T>,
    {
        self.on(Method::POST, path, summary, handler)
    }

    /// Adds a route, and describes it by the types of its handler.
    pub fn on<H, T: 'static>(
        mut self,
        method: Method,
        path: &str,
        summary: &str,
        handler: H,
    ) -> Self
    where
        H: Handler<T, Feature<State>> + Signature<T>,
    {
        let mut operation = self.bare_operation(path, summary);
        <H as Signature<T>>::describe(&mut operation);
        let methods = self.paths.entry(path).or_insert(json!({}));
        methods[method.as_str().to_lowercase()] = operation.0;
        let filter = MethodFilter::try_from(method).unwrap_or(MethodFilter::GET);
        self.undescribed(path, on(filter, handler))
    }

    /// What is known of a route before its handler is looked at.
    fn bare_operation(&self, path: &str, summary: &str) -> Operation {
        let schema = Dialect::of(path, &self.coded_prefixes).schema();
        let refused = json!({
            "description": "Refused",
            "content": {"application/json": {"schema": schema}},
        });
        let mut operation = Operation(json!({
            "summary": summary,
            "parameters": [],
            "responses": {
                "2XX": {"description": "Done"},
                "4XX": refused,
                "503": refused,
                "507": refused,
            },
        }));
        for part in path.split('/') {
            if let Some(name) = part
                .strip_prefix('{')
                .and_then(|part| part.strip_suffix('}'))
            {
                operation.takes("path", name, true, &json!({"type": "string"}));
            }
        }
        operation
    }

    /// For a route with a protocol of its own, which the document leaves out.
    pub fn undescribed(mut self, path: &str, route: MethodRouter<Feature<State>>) -> Self {
        self.router = self.router.route(path, route);
        self
    }

    /// Serves a document of this feature's routes so far.
    pub fn described_at(self, path: &str, title: &str) -> Self {
        let document = document(title, self.paths.clone());
        self.undescribed(path, document)
    }
}

/// The routes of all features.
#[derive(Default)]
pub(crate) struct Routes {
    router: Router,
    paths: Object,
    coded_prefixes: Vec<String>,
}

impl Routes {
    pub fn add<State: Send + Sync + 'static>(&mut self, feature: Feature<State>, api: Api<State>) {
        self.router = std::mem::take(&mut self.router).merge(api.router.with_state(feature));
        self.coded_prefixes.extend(api.coded_prefixes);
        // Two features may each have a method on one path.
        for (path, methods) in api.paths {
            let known = self.paths.entry(path).or_insert(json!({}));
            if let (Value::Object(known), Value::Object(methods)) = (known, methods) {
                known.extend(methods);
            }
        }
    }

    pub fn finish(self, hub: &Hub) -> Router {
        let guard_state = (hub.clone(), Arc::from(self.coded_prefixes));
        self.router
            .route("/openapi.json", document("sandlot hub", self.paths))
            .fallback(async || Problem::unknown("route; /openapi.json lists them"))
            .layer(from_fn_with_state(guard_state, guard::guard))
    }
}

/// The route of a document. It keeps the text, which is many times smaller than the parsed form.
fn document<S: Clone + Send + Sync + 'static>(title: &str, paths: Object) -> MethodRouter<S> {
    let mut document = json!({
        "openapi": "3.1.0",
        "info": {"title": title, "version": env!("CARGO_PKG_VERSION")},
        "paths": null,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    });
    // The macro would copy the paths.
    document["paths"] = paths.into();
    let text = Bytes::from(json::compact(&document));
    get(([(CONTENT_TYPE, "application/json")], text))
}
