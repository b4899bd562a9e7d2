//! YAML in which every scalar but null is the text that was typed: `0755`, `1.20` and `1e3` are
//! not numbers to a build argument or a tag.
//!
//! The parser gives a scalar's text only when it is asked for a string, and we cannot know where
//! to ask for one until we have seen the document. So it is read twice: first for its shape.

use std::collections::HashMap;
use std::fmt;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::NonFiniteFloatPolicy;

pub fn parse(source: &str) -> Result<Value, serde_saphyr::Error> {
    let options = || {
        serde_saphyr::options! {
            with_snippet: false,
            non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        }
    };
    let shape: Shape = serde_saphyr::from_str_with_options(source, options())?;
    serde_saphyr::with_deserializer_from_str_with_options(source, options(), |document| {
        AsTyped(&shape).deserialize(document)
    })
}

enum Shape {
    Null,
    Scalar,
    List(Vec<Shape>),
    Mapping(HashMap<String, Shape>),
}

impl Shape {
    fn item(&self, index: usize) -> &Self {
        match self {
            Self::List(items) => items.get(index).unwrap_or(&Self::Null),
            _ => &Self::Null,
        }
    }

    fn field(&self, key: &str) -> &Self {
        match self {
            Self::Mapping(fields) => fields.get(key).unwrap_or(&Self::Null),
            _ => &Self::Null,
        }
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(node: D) -> Result<Self, D::Error> {
        node.deserialize_any(AnyNode)
    }
}

struct AnyNode;

macro_rules! scalars {
    ($($method:ident: $kind:ty),*) => {
        $(fn $method<E>(self, _: $kind) -> Result<Shape, E> {
            Ok(Shape::Scalar)
        })*
    };
}

impl<'de> Visitor<'de> for AnyNode {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, a list or a mapping")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128);
    scalars!(visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Shape, E> {
        Ok(Shape::Null)
    }

    fn visit_none<E>(self) -> Result<Shape, E> {
        Ok(Shape::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, nodes: A) -> Result<Shape, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(nodes)).map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, nodes: A) -> Result<Shape, A::Error> {
        HashMap::deserialize(MapAccessDeserializer::new(nodes)).map(Shape::Mapping)
    }
}

/// Reads the node that has this shape.
struct AsTyped<'a>(&'a Shape);

impl<'de> DeserializeSeed<'de> for AsTyped<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, node: D) -> Result<Value, D::Error> {
        match self.0 {
            Shape::Null => IgnoredAny::deserialize(node).map(|_| Value::Null),
            Shape::List(_) => node.deserialize_seq(self),
            Shape::Mapping(_) => node.deserialize_map(self),
            Shape::Scalar => String::deserialize(node).map(Value::String),
        }
    }
}

impl<'de> Visitor<'de> for AsTyped<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or a mapping")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut nodes: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = nodes.next_element_seed(AsTyped(self.0.item(items.len())))? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut nodes: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = nodes.next_key::<String>()? {
            let field = nodes.next_value_seed(AsTyped(self.0.field(&key)))?;
            fields.insert(key, field);
        }
        Ok(fields.into())
    }
}
