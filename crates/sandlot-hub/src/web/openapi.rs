//! A route's entry in the OpenAPI document, which follows from its handler's own types.

use axum::extract::{Path, Query};
use axum::http::HeaderMap;
use axum::response::Response;
use sandlot_sdk::pages::Page;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::Answer;
use crate::{Feature, Hub};

/// One route's entry in the document.
pub struct Operation(pub Value);

/// What an argument or a result of a handler adds to its route's description.
pub trait Described {
    /// Adds it. Most types have nothing to add.
    fn describe(_: &mut Operation) {}
}

/// A handler whose arguments and result are all [`Described`].
pub trait Signature<Arguments> {
    /// Adds what each of those adds.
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
    /// The schema of `T`, with no references in it.
    pub fn schema<T: JsonSchema>() -> Value {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let mut schema = SchemaGenerator::new(settings).into_root_schema_for::<T>();
        schema.remove("$schema");
        schema.into()
    }

    /// Says what the route answers with when it succeeds.
    pub fn answers(&mut self, media_type: &str, schema: Value) {
        self.0["responses"]["200"] =
            json!({"description": "Done", "content": {media_type: {"schema": schema}}});
    }

    /// Adds a parameter. `place` is `path` or `query`.
    pub fn takes(&mut self, place: &str, name: &str, required: bool, schema: &Value) {
        let parameter = json!({"in": place, "name": name, "required": required, "schema": schema});
        self.0["parameters"]
            .as_array_mut()
            .into_iter()
            .for_each(|list| list.push(parameter.clone()));
    }

    /// Says that the route needs a bearer token.
    pub fn needs_a_token(&mut self) {
        self.0["security"] = json!([{"token": []}]);
    }
}

impl<State> Described for Feature<State> {}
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
