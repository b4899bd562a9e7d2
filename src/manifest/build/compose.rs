//! The part of a compose file that says how images are built. Reading it ourselves means that
//! no Compose plugin has to be installed.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use super::interpolate::{Variables, interpolate};
use crate::util::error::{Error, Result};
use crate::util::json::JsonPath;
use crate::util::{dotenv, text};

/// Marks a service whose image is just sandlot, so that it can be made from the running binary.
const FROM_BINARY_KEY: &str = "x-sandlot-from-binary";

/// Keys under `build` that become the `docker build` flag of the same meaning, once for each value.
const FLAGS: [(&str, &str); 9] = [
    ("target", "--target"),
    ("network", "--network"),
    ("shm_size", "--shm-size"),
    ("labels", "--label"),
    ("extra_hosts", "--add-host"),
    ("cache_from", "--cache-from"),
    ("cache_to", "--cache-to"),
    ("ssh", "--ssh"),
    ("tags", "--tag"),
];
const SWITCHES: [(&str, &str); 2] = [("no_cache", "--no-cache"), ("pull", "--pull")];
const OTHER_KEYS: [&str; 7] = [
    "context",
    "dockerfile",
    "dockerfile_inline",
    "args",
    "additional_contexts",
    "platforms",
    "secrets",
];

#[derive(Debug)]
pub struct Service {
    pub name: String,
    pub image: String,
    pub platform: Option<String>,
    pub from_binary: bool,
    pub build: Option<Recipe>,
}

#[derive(Debug, Default)]
pub struct Recipe {
    pub context: String,
    pub dockerfile: Option<String>,
    pub dockerfile_inline: Option<String>,
    pub additional_contexts: Vec<(String, String)>,
    pub flags: Vec<String>,
    /// Keys that have no effect here.
    pub ignored: Vec<String>,
}

impl Service {
    /// What a template writes for this service's image.
    pub fn placeholder(&self) -> String {
        format!("{{{{{}_IMAGE}}}}", self.name.to_uppercase().replace('-', "_"))
    }
}

/// Variables come from the environment, and then from a `.env` in `folder`.
pub fn read(name: &str, source: &str, folder: &Path) -> Result<Vec<Service>> {
    let dotenv = folder.join(".env");
    let defaults = if dotenv.is_file() { dotenv::read(&dotenv)? } else { Vec::new() };
    let defaults: HashMap<_, _> = defaults.into_iter().collect();
    parse(name, source, &|key| std::env::var(key).ok().or_else(|| defaults.get(key).cloned()))
}

pub fn parse(name: &str, source: &str, variables: Variables) -> Result<Vec<Service>> {
    let invalid =
        |why: String| Error::input(format!("{name} is not a usable compose file")).cause(why);
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
    let mut document: Value = serde_saphyr::from_str_with_options(source, options)
        .map_err(|error| invalid(error.to_string()).hint("correct the YAML there"))?;
    expand(&mut document, &JsonPath::default(), variables).map_err(invalid)?;
    let services = document["services"].as_object().filter(|services| !services.is_empty());
    let services = services.ok_or_else(|| invalid("it has no `services`".to_owned()))?;
    let read = |(name, fields): (&String, &Value)| {
        service(name, fields, &document, variables)
            .map_err(|why| invalid(format!("services.{name}{why}")))
    };
    services.iter().map(read).collect()
}

fn expand(value: &mut Value, path: &JsonPath, variables: Variables) -> Result<(), String> {
    match value {
        Value::String(text) => {
            *text = interpolate(text, variables).map_err(|why| format!("{path}: {why}"))?
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                expand(item, &path.join(index), variables)?;
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                expand(field, &path.join(&**key), variables)?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn service(
    name: &str,
    fields: &Value,
    document: &Value,
    variables: Variables,
) -> Result<Service, String> {
    if fields.get("extends").is_some() {
        return Err(".extends: is not supported; share settings through a YAML anchor".to_owned());
    }
    let image =
        scalar(&fields["image"]).ok_or(": needs an `image`, the name that its image is to get")?;
    let build = match &fields["build"] {
        Value::Null => None,
        Value::String(context) => Some(Recipe { context: context.clone(), ..Recipe::default() }),
        build @ Value::Object(_) => Some(recipe(build, document, variables)?),
        _ => return Err(".build: must be a folder or a mapping".to_owned()),
    };
    let platform = scalar(&fields["platform"]).or_else(|| scalar(&fields["build"]["platforms"][0]));
    let from_binary = is_on(&fields[FROM_BINARY_KEY]);
    Ok(Service { name: name.to_owned(), image, platform, from_binary, build })
}

fn recipe(build: &Value, document: &Value, variables: Variables) -> Result<Recipe, String> {
    let mut flags = Vec::new();
    for (key, flag) in FLAGS {
        let joint = if key == "extra_hosts" { ':' } else { '=' };
        flags.extend(entries(&build[key]).into_iter().map(|entry| match entry {
            (name, Some(value)) => format!("{flag}={name}{joint}{value}"),
            (value, None) => format!("{flag}={value}"),
        }));
    }
    flags.extend(
        SWITCHES.iter().filter(|(key, _)| is_on(&build[key])).map(|(_, flag)| flag.to_string()),
    );
    for (name, value) in entries(&build["args"]) {
        // With no value, docker takes it from the environment, which keeps it out of `ps`.
        let value =
            value.or_else(|| variables(&name).filter(|_| std::env::var_os(&name).is_none()));
        flags.push(format!(
            "--build-arg={name}{}",
            value.map(|v| format!("={v}")).unwrap_or_default()
        ));
    }
    for secret in build["secrets"].as_array().into_iter().flatten() {
        let name = scalar(secret).or_else(|| scalar(&secret["source"])).unwrap_or_default();
        let (id, declared) = (scalar(&secret["target"]), &document["secrets"][&name]);
        let file = scalar(&declared["file"]).map(|file| format!("src={file}"));
        let from =
            file.or_else(|| scalar(&declared["environment"]).map(|key| format!("env={key}")));
        let from =
            from.ok_or(format!(".build.secrets: `{name}` is not under the top-level `secrets`"))?;
        flags.push(format!("--secret=id={},{from}", id.unwrap_or(name)));
    }
    let known = || FLAGS.iter().chain(&SWITCHES).map(|(key, _)| *key).chain(OTHER_KEYS);
    let mut ignored = Vec::new();
    for key in build.as_object().into_iter().flat_map(|build| build.keys()) {
        match text::closest(key, known()) {
            Some(name) if name == key => {}
            Some(name) => return Err(format!(".build.{key}: unknown key; did you mean `{name}`?")),
            None => ignored.extend(Some(key.clone()).filter(|key| !key.starts_with("x-"))),
        }
    }
    let contexts = entries(&build["additional_contexts"]).into_iter();
    Ok(Recipe {
        context: scalar(&build["context"]).unwrap_or_else(|| ".".to_owned()),
        dockerfile: scalar(&build["dockerfile"]),
        dockerfile_inline: scalar(&build["dockerfile_inline"]),
        additional_contexts: contexts
            .map(|(name, place)| (name, place.unwrap_or_default()))
            .collect(),
        flags,
        ignored,
    })
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn is_on(value: &Value) -> bool {
    scalar(value).is_some_and(|value| value == "true")
}

/// A mapping, a list of `KEY=VALUE` or of bare words, or one word.
fn entries(value: &Value) -> Vec<(String, Option<String>)> {
    let split = |item: String| match item.split_once('=') {
        Some((key, value)) => (key.to_owned(), Some(value.to_owned())),
        None => (item, None),
    };
    match value {
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), scalar(value))).collect()
        }
        Value::Array(items) => items.iter().filter_map(scalar).map(split).collect(),
        single => scalar(single).filter(|word| !word.is_empty()).map(split).into_iter().collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anchors_merges_and_variables_are_resolved() {
        let source = "
x-contexts:
  game: &context ${GAME_CONTEXT:-.}
x-common: &common
  platform: linux/amd64
services:
  my-game:
    <<: *common
    image: game:${TAG}
    build:
      context: *context
      dockerfile: game/Dockerfile
      target: final
      network: host
      args: {LEVEL: 3, PYTHON: 3.10, MODE: no, TAG: }
      additional_contexts: [engine=..]
  base: {image: 'base:1'}
  short: {image: short, build: players/short}
";
        let services =
            parse("c", source, &|name| (name == "TAG").then(|| "dev".to_owned())).unwrap();
        assert_eq!(services[0].placeholder(), "{{MY_GAME_IMAGE}}");
        insta::assert_debug_snapshot!(services);
    }

    #[test]
    fn mistakes_are_named() {
        let cause = |source: &str| parse("c", source, &|_| None).unwrap_err().causes.remove(0);
        assert_eq!(
            cause("services: {a: {build: .}}"),
            "services.a: needs an `image`, the name that its image is to get"
        );
        assert!(
            cause("services: {a: {image: a, build: {dockerfle: x}}}").ends_with("`dockerfile`?")
        );
        assert!(cause("services:\n  a:\n    image: [").contains("line 3"));
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let mut source = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
        for level in 1..12 {
            source += &format!(
                "a{level}: &a{level} [{}]\n",
                text::list(vec![format!("*a{}", level - 1); 9])
            );
        }
        assert!(parse("c", &(source + "services: {a: {image: a}}"), &|_| None).is_err());
    }
}
