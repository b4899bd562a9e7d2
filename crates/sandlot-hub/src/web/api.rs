//! Routes, and their OpenAPI document, which follows from the handlers' own types.

use axum::Router;
use axum::extract::{Path, Query};
use axum::handler::Handler;
use axum::http::{HeaderMap, Method};
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter, get, on};
use sandlot_base::json::Object;
use sandlot_sdk::pages::Page;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::{Answer, Dialect, Json, guard};
use crate::Hub;

#[derive(Default)]
pub struct Api {
    router: Router<Hub>,
    paths: Object,
}

/// One route's entry in the document.
pub struct Operation(pub Value);

/// What an argument or a result of a handler adds to its route's description.
pub trait Described {
    fn describe(_: &mut Operation) {}
}

/// A handler whose arguments and result are all [`Described`].
pub trait Signature<Arguments> {
    fn describe(operation: &mut Operation);
}

macro_rules! signature {
    ($($argument:ident)*) => {
        impl<F, Done, Marker, $($argument: Described),*> Signature<(Marker, $($argument,)*)> for F
        where
            F: FnOnce($($argument),*) -> Done,
            Done: Future<Output: Described>,
        {
            fn describe(operation: &mut Operation) {
                $($argument::describe(operation);)*
                Done::Output::describe(operation);
            }
        }
    };
}

signature!(A);
signature!(A B);
signature!(A B C);
signature!(A B C D);
signature!(A B C D E);

impl Operation {
    pub fn schema<T: JsonSchema>() -> Value {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let mut schema = SchemaGenerator::new(settings).into_root_schema_for::<T>();
        schema.remove("$schema");
        schema.into()
    }

    pub fn answers(&mut self, media_type: &str, schema: Value) {
        self.0["responses"]["200"] =
            json!({"description": "Done", "content": {media_type: {"schema": schema}}});
    }

    pub fn takes(&mut self, place: &str, name: &str, required: bool, schema: &Value) {
        let parameter = json!({"in": place, "name": name, "required": required, "schema": schema});
        self.0["parameters"]
            .as_array_mut()
            .into_iter()
            .for_each(|list| list.push(parameter.clone()));
    }

    pub fn needs_a_token(&mut self) {
        self.0["security"] = json!([{"token": []}]);
    }
}

impl Api {
    pub fn with(self, routes: impl FnOnce(Self) -> Self) -> Self {
        routes(self)
    }

    pub fn get<H: Handler<T, Hub> + Signature<T>, T: 'static>(
        self,
        path: &str,
        summary: &str,
        handler: H,
    ) -> Self {
        self.on(Method::GET, path, summary, handler)
    }

    pub fn post<H: Handler<T, Hub> + Signature<T>, T: 'static>(
        self,
        path: &str,
        summary: &str,
        handler: H,
    ) -> Self {
        self.on(Method::POST, path, summary, handler)
    }

    pub fn on<H: Handler<T, Hub> + Signature<T>, T: 'static>(
        mut self,
        method: Method,
        path: &str,
        summary: &str,
        handler: H,
    ) -> Self {
        let refused = json!({"description": "Refused", "content": {"application/json": {"schema": Dialect::of(path).schema()}}});
        let responses =
            json!({"2XX": {"description": "Done"}, "4XX": refused, "503": refused, "507": refused});
        let mut operation =
            Operation(json!({"summary": summary, "parameters": [], "responses": responses}));
        for name in path
            .split('/')
            .filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'))
        {
            operation.takes("path", name, true, &json!({"type": "string"}));
        }
        <H as Signature<T>>::describe(&mut operation);
        self.paths.entry(path).or_insert(json!({}))[method.as_str().to_lowercase()] = operation.0;
        let filter = MethodFilter::try_from(method).unwrap_or(MethodFilter::GET);
        Self {
            router: self.router.route(path, on(filter, handler)),
            ..self
        }
    }

    /// For a route with a protocol of its own, which the document leaves out.
    pub fn undescribed(self, path: &str, route: MethodRouter<Hub>) -> Self {
        Self {
            router: self.router.route(path, route),
            ..self
        }
    }

    /// Serves the document of the routes so far.
    pub fn described_at(self, path: &str, title: &str) -> Self {
        let document = Json(json!({
            "openapi": "3.1.0",
            "info": {"title": title, "version": env!("CARGO_PKG_VERSION")},
            "paths": self.paths,
            "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        }));
        Self {
            router: self.router.route(path, get(document)),
            ..self
        }
    }

    pub fn finish(self, hub: &Hub) -> Router {
        let Self { router, .. } = self.described_at("/openapi.json", "sandlot hub");
        let router =
            router.fallback(async || super::Problem::unknown("route; /openapi.json lists them"));
        router
            .layer(from_fn_with_state(hub.clone(), guard::guard))
            .with_state(hub.clone())
    }
}

impl Described for Hub {}
impl Described for HeaderMap {}
impl Described for axum::http::Uri {}
impl Described for Response {}

impl<T: JsonSchema> Described for Path<T> {
    fn describe(operation: &mut Operation) {
        let whole = Operation::schema::<T>();
        let parts = whole["prefixItems"]
            .as_array()
            .cloned()
            .unwrap_or(vec![whole]);
        for (parameter, part) in operation.0["parameters"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .zip(parts)
        {
            parameter["schema"] = part;
        }
    }
}

impl<T: JsonSchema> Described for Query<T> {
    fn describe(operation: &mut Operation) {
        for (name, schema) in Operation::schema::<T>()["properties"]
            .as_object()
            .into_iter()
            .flatten()
        {
            operation.takes("query", name, false, schema);
        }
    }
}

impl<T: Described> Described for Answer<T> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

impl Described for Page {
    fn describe(operation: &mut Operation) {
        operation.answers("text/html", json!({}));
    }
}
