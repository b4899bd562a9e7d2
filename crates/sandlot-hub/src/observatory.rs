//! What all of `coworld`'s routes have in common: their ids, their queries and their lists.

use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use sandlot_base::text;
use serde_json::{Value, json};

use crate::web::{Answer, Described, Json, Operation, Problem};

pub const REQUEST: &str = "xreq_";
pub const EPISODE: &str = "ereq_";
pub const ROUND: &str = "round_";
pub const MEMBERSHIP: &str = "lpm_";
pub const NEXT_CURSOR: &str = "x-next-cursor";

/// The whole path of one of its routes.
pub fn path(route: &str) -> String {
    format!("/observatory/v2/{route}")
}

/// The number in an id. For an id of another form it is 0, which no record has.
pub fn number_in(id: &str, prefix: &str) -> i64 {
    id.strip_prefix(prefix)
        .and_then(|number| number.parse().ok())
        .unwrap_or(0)
}

/// For something that needs a UUID and has only a name.
pub fn uuid_of(name: &str) -> String {
    let hex = text::sha256_hex(name.as_bytes());
    format!(
        "{}-{}-8{}-8{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[13..16],
        &hex[17..20],
        &hex[20..32]
    )
}

/// `coworld` prints text as Rich markup, and crashes on what looks like a closing tag.
pub fn without_markup(text: &str) -> String {
    text.replace("[/", "[ /")
}

/// A query, in which a key may come several times.
pub struct Params(Vec<(String, String)>);

impl Described for Params {}

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let query = parts.uri.query().unwrap_or_default();
        Ok(Self(
            url::form_urlencoded::parse(query.as_bytes())
                .into_owned()
                .collect(),
        ))
    }
}

impl Params {
    pub fn all(&self, name: &str) -> Vec<&str> {
        self.0
            .iter()
            .filter(|(key, _)| key == name)
            .map(|(_, value)| &**value)
            .collect()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.all(name).pop()
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.text(name)
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn parsed<T: FromStr>(&self, name: &str) -> Answer<Option<T>> {
        let wrong =
            |value| Problem::invalid(format!("{name} cannot be `{}`", text::shorten(value, 60)));
        self.text(name)
            .map(|value| value.parse().map_err(|_| wrong(value)))
            .transpose()
    }

    pub fn limit(&self, usual: i64, most: i64) -> Answer<i64> {
        match self.parsed("limit")?.unwrap_or(usual) {
            limit if (1..=most).contains(&limit) => Ok(limit),
            _ => Err(Problem::invalid(format!("limit must be from 1 to {most}"))),
        }
    }

    /// For a list that begins with the newest: what follows has a lower number than this.
    pub fn before(&self) -> Answer<i64> {
        Ok(self.parsed("cursor")?.unwrap_or(i64::MAX))
    }
}

/// A part of a list. As a response it is a bare array, with its cursor in a header.
pub struct Listing {
    pub entries: Vec<Value>,
    pub next_cursor: Option<String>,
}

impl Listing {
    /// `rows` has more than `limit` if the list goes on. Each comes with the cursor that follows it.
    pub fn of<Cursor: ToString>(
        rows: impl IntoIterator<Item = (Cursor, Value)>,
        limit: i64,
    ) -> Self {
        let mut rows = rows.into_iter();
        let (cursors, entries): (Vec<_>, Vec<_>) = rows.by_ref().take(limit as usize).unzip();
        Self {
            entries,
            next_cursor: rows.next().and(cursors.last()).map(ToString::to_string),
        }
    }

    /// The form that has its cursor in the body.
    pub fn into_page(self) -> Json<Value> {
        let mut page = json!({"entries": null, "next_cursor": self.next_cursor});
        // The macro would copy the entries.
        page["entries"] = self.entries.into();
        Json(page)
    }
}

impl Described for Listing {
    fn describe(operation: &mut Operation) {
        Json::<Vec<Value>>::describe(operation);
    }
}

impl IntoResponse for Listing {
    fn into_response(self) -> Response {
        (
            self.next_cursor.map(|cursor| [(NEXT_CURSOR, cursor)]),
            Json(self.entries),
        )
            .into_response()
    }
}
