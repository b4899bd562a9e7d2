//! The part of a compose file that says how images are built. Reading it ourselves means that
//! no Compose plugin has to be installed.

mod interpolate;
mod service;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

pub use interpolate::{Variables, interpolate};
use sandlot_base::error::{Error, Result};
use sandlot_base::json::JsonPath;
use sandlot_base::text;
use sandlot_io::dotenv;
use sandlot_io::dotenv::Dialect;
use serde_json::Value;
pub use service::{Recipe, Service};
use service::{local_path, words};

use super::Input;

/// In the order in which Compose looks for them.
const FILE_NAMES: [&str; 4] = [
    "compose.yaml",
    "compose.yml",
    "docker-compose.yml",
    "docker-compose.yaml",
];
const DEEPEST_INCLUDE: usize = 32;

/// The compose file of a project; if it has none, the one that it should have.
pub fn find_in(folder: &Path) -> PathBuf {
    let mut paths = FILE_NAMES.iter().map(|name| folder.join(name));
    paths
        .find(|path| path.exists())
        .unwrap_or_else(|| folder.join(FILE_NAMES[0]))
}

/// The services of a file and of those that it includes, each after the ones that it needs.
pub fn read(file: &Input) -> Result<Vec<Service>> {
    read_with(file, &|name| std::env::var(name).ok())
}

fn read_with(file: &Input, environment: Variables) -> Result<Vec<Service>> {
    let mut project = Project::default();
    project.add(file, &[], environment, 0)?;
    if project.services.is_empty() {
        return Err(invalid(&file.name, "it has no `services`"));
    }
    in_build_order(project.services).map_err(|why| invalid(&file.name, why))
}

fn invalid(name: &str, why: impl std::fmt::Display) -> Error {
    Error::input(format!("{name} is not a usable compose file")).cause(why)
}

#[derive(Default)]
struct Project {
    services: Vec<Service>,
    /// A file that is included twice counts once.
    included: HashSet<PathBuf>,
}

impl Project {
    /// Variables come from `outer`, and then from `env_files` or else a `.env` in the file's folder.
    fn add(
        &mut self,
        file: &Input,
        env_files: &[PathBuf],
        outer: Variables,
        depth: usize,
    ) -> Result<()> {
        let usual = Some(file.folder.join(".env")).filter(|path| path.is_file());
        let own = read_env_files(
            if env_files.is_empty() {
                usual.as_slice()
            } else {
                env_files
            },
            outer,
        )?;
        let variables = |name: &str| outer(name).or_else(|| own.get(name).cloned());
        let Contents { services, includes } = parse(file, &variables)?;
        for service in services {
            if self.services.iter().any(|other| other.name == service.name) {
                let why = format!("services.{}: another file defines it too", service.name);
                return Err(invalid(&file.name, why).hint("rename one of the two"));
            }
            self.services.push(service);
        }
        for Include {
            path,
            folder,
            env_files,
        } in includes
        {
            if depth == DEEPEST_INCLUDE {
                return Err(invalid(
                    &file.name,
                    format!("includes are nested more than {DEEPEST_INCLUDE} deep"),
                ));
            }
            let named_by = |error: Error| error.hint(format!("check `include` in {}", file.name));
            let included = Input::read(&path).map_err(named_by)?;
            if self.included.insert(path.canonicalize().unwrap_or(path)) {
                let folder = folder.unwrap_or(included.folder);
                self.add(
                    &Input { folder, ..included },
                    &env_files,
                    &variables,
                    depth + 1,
                )?;
            }
        }
        Ok(())
    }
}

/// A value may use the variables of `outer`, and those above it.
fn read_env_files(paths: &[PathBuf], outer: Variables) -> Result<HashMap<String, String>> {
    let mut known = HashMap::new();
    for path in paths {
        for (key, template) in dotenv::read_as(path, Dialect::Compose)? {
            let value = interpolate(&template, &|name| {
                outer(name).or_else(|| known.get(name).cloned())
            });
            let value = value.map_err(|why| {
                Error::input(format!("{}: the value of {key}: {why}", path.display()))
                    .hint("put it in single quotes to keep it as it is")
            })?;
            known.insert(key, value);
        }
    }
    Ok(known)
}

/// What one file says.
pub struct Contents {
    services: Vec<Service>,
    includes: Vec<Include>,
}

struct Include {
    path: PathBuf,
    /// Where its paths start from, if not beside it.
    folder: Option<PathBuf>,
    env_files: Vec<PathBuf>,
}

/// This reads no other file.
pub fn parse(file: &Input, variables: Variables) -> Result<Contents> {
    let invalid = |why: String| invalid(&file.name, why);
    let mut document = yaml::parse(&file.source)
        .map_err(|error| invalid(error.to_string()).hint("correct the YAML there"))?;
    expand(&mut document, &JsonPath::default(), variables).map_err(invalid)?;
    let mut services = Vec::new();
    for (name, fields) in document["services"].as_object().into_iter().flatten() {
        let service = Service::read(name, fields, &document, &file.folder, variables);
        services.extend(service.map_err(|why| invalid(format!("services.{name}{why}")))?);
    }
    let includes = match &document["include"] {
        Value::Null => &[][..],
        Value::Array(entries) => entries,
        _ => return Err(invalid("include: must be a list".to_owned())),
    };
    let includes = includes.iter().enumerate().map(|(index, entry)| {
        include(entry, &file.folder, variables)
            .map_err(|why| invalid(format!("include[{index}]: {why}")))
    });
    Ok(Contents {
        services,
        includes: includes.collect::<Result<_>>()?,
    })
}

fn include(entry: &Value, folder: &Path, variables: Variables) -> Result<Include, &'static str> {
    let paths = |value: &Value| -> Vec<_> {
        words(value)
            .iter()
            .map(|path| folder.join(local_path(path, variables)))
            .collect()
    };
    let named = entry.get("path").unwrap_or(entry);
    if words(named).iter().any(|path| service::is_remote(path)) {
        return Err("only files on this machine can be included");
    }
    let [path] = <[PathBuf; 1]>::try_from(paths(named)).map_err(
        |_| "needs one `path`; merge several into one file with `docker compose config`",
    )?;
    Ok(Include {
        path,
        folder: paths(&entry["project_directory"]).pop(),
        env_files: paths(&entry["env_file"]),
    })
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

fn in_build_order(mut waiting: Vec<Service>) -> Result<Vec<Service>, String> {
    let names: Vec<_> = waiting
        .iter()
        .map(|service| service.name.as_str())
        .collect();
    for service in &waiting {
        if let Some(unknown) = service.builds_on().find(|name| !names.contains(name)) {
            return Err(format!(
                "services.{}.build.additional_contexts: there is no service `{unknown}`; {}",
                service.name,
                text::choose_from(unknown, &names)
            ));
        }
    }
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let unbuilt: HashSet<_> = waiting.iter().map(|service| service.name.clone()).collect();
        let is_ready = |service: &mut Service| !service.needs().any(|name| unbuilt.contains(name));
        let before = ordered.len();
        ordered.extend(waiting.extract_if(.., is_ready));
        if ordered.len() == before {
            let names = text::list(waiting.iter().map(|service| &service.name));
            return Err(format!("these services wait for one another: {names}"));
        }
    }
    Ok(ordered)
}

/// Those that no profile turns off, those whose image `is_used`, and all that these need.
pub fn wanted(ordered: &[Service], is_used: impl Fn(&str) -> bool) -> Vec<&Service> {
    let (mut wanted, mut needed) = (Vec::new(), HashSet::new());
    for service in ordered.iter().rev() {
        if service.is_enabled || is_used(&service.image) || needed.contains(&*service.name) {
            needed.extend(service.needs());
            wanted.push(service);
        }
    }
    wanted.reverse();
    wanted
}
