//! One service of a compose file.

use std::path::{Path, PathBuf};

use sandlot_base::text;
use serde_json::Value;

use super::interpolate::Variables;
use crate::engine::PLATFORM_VARIABLE;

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
const OTHER_KEYS: [&str; 9] = [
    "context",
    "dockerfile",
    "dockerfile_inline",
    "args",
    "additional_contexts",
    "platforms",
    "secrets",
    "no_cache",
    "pull",
];

/// One service of a compose file.
#[derive(Debug)]
pub struct Service {
    /// Its key in the file.
    pub name: String,
    /// The name that its image gets.
    pub image: String,
    /// The platform that it is to be built for.
    pub platform: Option<String>,
    /// Its image can be made from the `sandlot` binary, with no build.
    pub from_binary: bool,
    /// It has no `profiles`, or COMPOSE_PROFILES names one of them.
    pub is_enabled: bool,
    depends_on: Vec<String>,
    /// Where its paths start from.
    pub folder: PathBuf,
    /// `None` for an image that is only pulled.
    pub build: Option<Recipe>,
}

/// How a service's image is built.
#[derive(Debug, Default)]
pub struct Recipe {
    /// The build's context.
    pub context: String,
    /// The Dockerfile's path, if it is not the usual one.
    pub dockerfile: Option<String>,
    /// The Dockerfile's text, if the compose file holds it.
    pub dockerfile_inline: Option<String>,
    /// Further contexts, by name.
    pub additional_contexts: Vec<(String, String)>,
    /// With no value, docker takes it from the environment, which keeps it out of `ps`.
    pub args: Vec<(String, Option<String>)>,
    /// Its base images are to be pulled afresh.
    pub pull: bool,
    /// Further arguments of `docker build`.
    pub flags: Vec<String>,
    /// Keys that have no effect here.
    pub ignored: Vec<String>,
}

impl Service {
    /// One that no compose file has: `recipe` in `folder`, for the engine's own platform.
    pub fn of(image: &str, folder: &Path, recipe: Recipe) -> Self {
        Self {
            name: "game".to_owned(),
            image: image.to_owned(),
            platform: None,
            from_binary: false,
            is_enabled: true,
            depends_on: Vec::new(),
            folder: folder.to_owned(),
            build: Some(recipe),
        }
    }

    /// `None` for one that a profile turns off and that has no image for a template to name.
    pub(super) fn read(
        name: &str,
        fields: &Value,
        document: &Value,
        folder: &Path,
        variables: Variables,
    ) -> Result<Option<Self>, String> {
        let (profiles, chosen) = (words(&fields["profiles"]), variables("COMPOSE_PROFILES"));
        let is_chosen = |name: &str| name == "*" || profiles.iter().any(|profile| profile == name);
        let is_enabled = profiles.is_empty()
            || chosen
                .unwrap_or_default()
                .split(',')
                .map(str::trim)
                .any(is_chosen);
        if !is_enabled && fields["image"].is_null() {
            return Ok(None);
        } else if fields.get("extends").is_some() {
            return Err(
                ".extends: is not supported; share settings through a YAML anchor".to_owned(),
            );
        }
        let image = scalar(&fields["image"])
            .ok_or(": needs an `image`, the name that its image is to get")?;
        let build = match &fields["build"] {
            Value::Null => None,
            Value::String(context) => Some(Recipe {
                context: local_path(context, variables),
                ..Recipe::default()
            }),
            build @ Value::Object(_) => Some(Recipe::read(build, document, variables)?),
            _ => return Err(".build: must be a folder or a mapping".to_owned()),
        };
        let platforms = [
            scalar(&fields["platform"]),
            scalar(&fields["build"]["platforms"][0]),
            variables(PLATFORM_VARIABLE),
        ];
        Ok(Some(Self {
            name: name.to_owned(),
            image,
            platform: platforms
                .into_iter()
                .flatten()
                .find(|platform| !platform.is_empty()),
            from_binary: is_on(&fields[FROM_BINARY_KEY]),
            is_enabled,
            depends_on: entries(&fields["depends_on"])
                .into_iter()
                .map(|(name, _)| name)
                .collect(),
            folder: folder.to_owned(),
            build,
        }))
    }

    /// What a template writes for this service's image.
    pub fn placeholder(&self) -> String {
        format!(
            "{{{{{}_IMAGE}}}}",
            self.name.to_uppercase().replace('-', "_")
        )
    }

    /// The services whose images are among its contexts.
    pub(super) fn builds_on(&self) -> impl Iterator<Item = &str> {
        let contexts = self
            .build
            .iter()
            .flat_map(|recipe| &recipe.additional_contexts);
        contexts.filter_map(|(_, place)| place.strip_prefix("service:"))
    }

    /// The services to build before it.
    pub(super) fn needs(&self) -> impl Iterator<Item = &str> {
        self.builds_on()
            .chain(self.depends_on.iter().map(String::as_str))
    }
}

impl Recipe {
    fn read(build: &Value, document: &Value, variables: Variables) -> Result<Self, String> {
        let path = |path: String| local_path(&path, variables);
        let mut flags = Vec::new();
        for (key, flag) in FLAGS {
            flags.extend(
                entries(&build[key])
                    .into_iter()
                    .map(|entry| match (key, entry) {
                        ("extra_hosts", (host, Some(address))) => {
                            format!("{flag}={host}:{address}")
                        }
                        ("ssh", (id, Some(file))) => format!("{flag}={id}={}", path(file)),
                        (_, (name, Some(value))) => format!("{flag}={name}={value}"),
                        (_, (value, None)) => format!("{flag}={value}"),
                    }),
            );
        }
        flags.extend(is_on(&build["no_cache"]).then(|| "--no-cache".to_owned()));
        for secret in build["secrets"].as_array().into_iter().flatten() {
            let name = scalar(secret)
                .or_else(|| scalar(&secret["source"]))
                .unwrap_or_default();
            let (id, declared) = (scalar(&secret["target"]), &document["secrets"][&name]);
            let file = scalar(&declared["file"]).map(|file| format!("src={}", path(file)));
            let from =
                file.or_else(|| scalar(&declared["environment"]).map(|key| format!("env={key}")));
            let from = from.ok_or(format!(
                ".build.secrets: `{name}` is not under the top-level `secrets`"
            ))?;
            flags.push(format!("--secret=id={},{from}", id.unwrap_or(name)));
        }
        let mut ignored = Vec::new();
        for key in build.as_object().into_iter().flat_map(|build| build.keys()) {
            match text::closest(key, FLAGS.iter().map(|(key, _)| *key).chain(OTHER_KEYS)) {
                Some(name) if name == key => {}
                Some(name) => {
                    return Err(format!(".build.{key}: unknown key; did you mean `{name}`?"));
                }
                None => ignored.extend(Some(key.clone()).filter(|key| !key.starts_with("x-"))),
            }
        }
        let args = entries(&build["args"]).into_iter().map(|(name, value)| {
            let value =
                value.or_else(|| variables(&name).filter(|_| std::env::var_os(&name).is_none()));
            (name, value)
        });
        let contexts = entries(&build["additional_contexts"]).into_iter();
        Ok(Self {
            context: scalar(&build["context"]).map_or_else(|| ".".to_owned(), path),
            dockerfile: scalar(&build["dockerfile"]),
            dockerfile_inline: scalar(&build["dockerfile_inline"]),
            additional_contexts: contexts
                .map(|(name, place)| (name, path(place.unwrap_or_default())))
                .collect(),
            args: args.collect(),
            pull: is_on(&build["pull"]),
            flags,
            ignored,
        })
    }

    pub(crate) fn is_remote(&self) -> bool {
        is_remote(&self.context)
    }
}

pub(super) fn is_remote(place: &str) -> bool {
    place.contains("://")
        || ["git@", "github.com/"]
            .iter()
            .any(|start| place.starts_with(start))
}

/// `path`, with a leading `~` replaced by the home folder.
pub(super) fn local_path(path: &str, variables: Variables) -> String {
    let below_home = path
        .strip_prefix('~')
        .filter(|rest| rest.is_empty() || rest.starts_with('/'));
    below_home
        .and_then(|rest| Some(variables("HOME")? + rest))
        .unwrap_or_else(|| path.to_owned())
}

fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn is_on(value: &Value) -> bool {
    scalar(value).is_some_and(|word| ["true", "yes", "y", "on"].contains(&&*word.to_lowercase()))
}

/// A list of words, or one.
pub(super) fn words(value: &Value) -> Vec<String> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    items
        .iter()
        .filter_map(scalar)
        .filter(|word| !word.is_empty())
        .collect()
}

/// A mapping, a list of `KEY=VALUE` or of bare words, or one word.
fn entries(value: &Value) -> Vec<(String, Option<String>)> {
    let split = |item: String| match item.split_once('=') {
        Some((key, value)) => (key.to_owned(), Some(value.to_owned())),
        None => (item, None),
    };
    match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| (key.clone(), scalar(value)))
            .collect(),
        other => words(other).into_iter().map(split).collect(),
    }
}
