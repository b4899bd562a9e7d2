//! Statements, with their rows read through serde.
//!
//! A row of one column is that value, and any other is an object by column name. A column whose
//! name ends in `_json` holds JSON and loses that ending; one that starts with `is_` is a flag.

use rusqlite::Params;
use rusqlite::types::ValueRef;
use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_base::json::Object;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Store;

impl Store {
    /// Gives the number of rows that were changed.
    pub fn run(&self, statement: &str, values: impl Params) -> Result<usize> {
        self.sql(
            self.database
                .prepare_cached(statement)
                .and_then(|mut ready| ready.execute(values)),
        )
    }

    /// Every row of a query.
    pub fn all<T: DeserializeOwned>(&self, query: &str, values: impl Params) -> Result<Vec<T>> {
        let damaged = |why| {
            Error::machine(format!("a record in {} is damaged", self.path.display())).cause(why)
        };
        self.rows(query, values, as_json)?
            .iter()
            .map(|row| json::typed(row).map_err(damaged))
            .collect()
    }

    /// The first row of a query.
    pub fn one<T: DeserializeOwned>(&self, query: &str, values: impl Params) -> Result<Option<T>> {
        Ok(self.all(query, values)?.into_iter().next())
    }

    /// For a query that always gives one number.
    pub fn number(&self, query: &str, values: impl Params) -> Result<i64> {
        Ok(self.one(query, values)?.unwrap_or_default())
    }

    /// The blob that a query of one column gives.
    pub fn bytes(&self, query: &str, values: impl Params) -> Result<Option<Vec<u8>>> {
        Ok(self.rows(query, values, |row| row.get(0))?.pop())
    }

    pub(super) fn rows<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.sql(
            self.database
                .prepare_cached(query)
                .and_then(|mut ready| ready.query_map(values, read)?.collect()),
        )
    }
}

fn as_json(row: &rusqlite::Row) -> rusqlite::Result<Value> {
    let mut fields = Object::new();
    for (index, name) in row.as_ref().column_names().enumerate() {
        let plain = name.strip_suffix("_json");
        let value = match row.get_ref(index)? {
            ValueRef::Text(text) if plain.is_some() => {
                serde_json::from_slice(text).unwrap_or_default()
            }
            ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
            ValueRef::Integer(number) if name.starts_with("is_") => (number != 0).into(),
            ValueRef::Integer(number) => number.into(),
            ValueRef::Real(number) => number.into(),
            ValueRef::Null | ValueRef::Blob(_) => Value::Null,
        };
        if row.as_ref().column_count() == 1 {
            return Ok(value);
        }
        fields.insert(plain.unwrap_or(name).to_owned(), value);
    }
    Ok(fields.into())
}
