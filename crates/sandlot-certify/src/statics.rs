//! The checks that need only the manifest and the files beside it.
//!
//! All but the first read the raw document, so that they have their say about a broken one too.

use std::collections::HashSet;
use std::path::Path;

use sandlot_base::json::JsonPath;
use sandlot_base::{json, key_shapes};
use sandlot_io::files;
use sandlot_manifest as manifest;
use sandlot_manifest::{Manifest, Mode, Problems};
use sandlot_run::build;
use sandlot_run::build::{Input, VIEWER_HOOK};
use sandlot_run::episode::{Origin, UncheckedManifest};
use serde_json::Value;

use crate::step::{Finding, Step};

pub struct Statics<'a> {
    pub unchecked: &'a UncheckedManifest,
    pub document: Value,
}

/// Every static check, on a manifest or a template. Only what `coworld` would not load fails.
pub fn check(unchecked: &UncheckedManifest) -> Vec<Step> {
    let mut document: Value = match json::parse(&unchecked.name, &unchecked.text) {
        Ok(document) => document,
        Err(error) => return vec![Step::fail(INVALID, vec![error.into()]).named("matriculate")],
    };
    let game = document
        .get_mut("game")
        .and_then(Value::as_object_mut)
        .filter(|game| !game.contains_key("version"));
    let is_template = game
        .map(|game| game.insert("version".to_owned(), "0".into()))
        .is_some();
    let statics = Statics {
        unchecked,
        document,
    };
    let advice = |id, summary: &str, look: &dyn Fn(&mut Problems)| {
        Step::unless(statics.findings(look), INVALID, summary)
            .at_worst_a_warning()
            .named(id)
    };
    let mut steps = vec![
        statics.matriculate(|_| {}).0.named("matriculate"),
        advice("files", "the files that it names are there", &|problems| {
            statics.package_files(is_template, problems)
        }),
        advice("results-schema", "it is valid JSON Schema", &|problems| {
            drop(manifest::results_schema(&statics.document, problems))
        }),
        advice(
            "players-seated",
            "the fixture seats every bundled player",
            &|problems| statics.unseated_players(problems),
        ),
        advice(
            "supporting-roles",
            "the reporters are complete",
            &|problems| statics.reporters(problems),
        ),
        advice(
            "public-safe",
            "nothing in it looks like a key",
            &|problems| statics.keys(problems),
        ),
    ];
    let image = statics.document["game"]["runnable"]["image"].as_str();
    if let Origin::File(path) = &unchecked.origin
        && (is_template || image.is_some_and(build::is_placeholder))
    {
        steps.push(
            statics
                .buildable(path, is_template)
                .at_worst_a_warning()
                .named("build"),
        );
    }
    steps
}

pub const INVALID: &str = "manifest_invalid";

impl Statics<'_> {
    pub fn findings(&self, look: impl FnOnce(&mut Problems)) -> Vec<Finding> {
        let mut problems = Problems::default();
        look(&mut problems);
        Finding::all_in(self.unchecked, problems)
    }

    /// The strict reading, with whatever else `also` finds.
    pub fn matriculate(&self, also: impl FnOnce(&mut Problems)) -> (Step, Option<Manifest>) {
        let mut manifest = None;
        let findings = self.findings(|problems| {
            manifest = Manifest::examine(self.document.clone(), Mode::Strict, problems);
            if self.document.is_object() && self.document["tags"].is_null() {
                problems.add(
                    JsonPath::of("tags"),
                    "is required for certifying; give three or more",
                );
            }
            also(problems);
        });
        let manifest = manifest.filter(|_| findings.is_empty());
        (
            Step::unless(findings, INVALID, "the manifest is valid"),
            manifest,
        )
    }

    fn items(&self, section: &'static str) -> impl Iterator<Item = (JsonPath, &Value)> {
        let items = self.document[section]
            .as_array()
            .into_iter()
            .flatten()
            .enumerate();
        items.map(move |(index, item)| (JsonPath::of(section).join(index), item))
    }

    /// The viewer bundle, the wasm reporters and the player files.
    pub fn package_files(&self, is_template: bool, problems: &mut Problems) {
        let folder = self.unchecked.origin.folder();
        let local = |name: &Value| {
            name.as_str()
                .filter(|name| !name.starts_with("sha256:"))
                .map(str::to_owned)
        };
        let mut require = |path: JsonPath, name: &str, fix: &str| match folder
            .map(|folder| folder.join(name))
        {
            Some(file) if file.exists() => {}
            Some(file) => problems.add(path, format!("{} does not exist; {fix}", file.display())),
            None => problems.add(
                path,
                "names a file, so the manifest must be given as a file too",
            ),
        };
        let (at_bundle, bundle) = (
            JsonPath::of("game").join("replay_viewer").join("bundle"),
            local(&self.document["game"]["replay_viewer"]["bundle"]),
        );
        match &bundle {
            Some(_) if is_template => require(
                at_bundle.clone(),
                VIEWER_HOOK,
                "`build` runs it to make the bundle",
            ),
            Some(bundle) => require(
                at_bundle.clone(),
                &format!("{bundle}/index.html"),
                "`sandlot build` makes it",
            ),
            None => {}
        }
        for (section, key) in [("reporter", "wasm"), ("player", "file")] {
            for (path, item) in self.items(section) {
                local(&item[key]).inspect(|name| {
                    require(
                        path.join(key),
                        name,
                        "the path starts from the manifest's folder",
                    )
                });
            }
        }
        let built = folder
            .zip(bundle)
            .map(|(folder, bundle)| folder.join(bundle))
            .filter(|bundle| !is_template && bundle.is_dir());
        if let Some(Err(error)) = built.map(|bundle| files::walk(&bundle)) {
            problems.add(at_bundle, format!("{error}; a bundle cannot hold links"));
        }
    }

    pub fn unseated_players(&self, problems: &mut Problems) {
        let seats = self.document["certification"]["players"]
            .as_array()
            .into_iter()
            .flatten();
        let seated: HashSet<_> = seats
            .filter_map(|seat| seat["player_id"].as_str())
            .collect();
        for (path, player) in self.items("player") {
            if let Some(id) = player["id"].as_str().filter(|id| !seated.contains(id)) {
                problems.add(
                    path,
                    format!("`{id}` never plays; give it a slot in certification.players"),
                );
            }
        }
    }

    pub fn reporters(&self, problems: &mut Problems) {
        for (path, reporter) in self.items("reporter") {
            let Some(wasm) = reporter["wasm"].as_str() else {
                continue;
            };
            let folder = self
                .unchecked
                .origin
                .folder()
                .and_then(|folder| Path::new(".").join(folder).canonicalize().ok());
            let file = folder
                .as_ref()
                .and_then(|folder| folder.join(wasm).canonicalize().ok());
            let is_unfit = |(file, folder): (std::path::PathBuf, _)| {
                !file.starts_with(folder)
                    || !file
                        .metadata()
                        .is_ok_and(|file| file.is_file() && file.len() > 0)
            };
            if file.zip(folder).is_some_and(is_unfit) {
                problems.add(
                    path.join("wasm"),
                    "must be a file in the manifest's folder, and not empty",
                );
            }
            let (path, attributes) = (path.join("attributes"), &reporter["attributes"]);
            let outputs = attributes["outputs"]
                .as_array()
                .map_or(&[][..], Vec::as_slice);
            if outputs.is_empty() {
                problems.add(path.join("outputs"), "must list at least one output");
            }
            let own = ["purpose", "world"].map(|key| (path.join(key), &attributes[key]));
            let of_outputs = outputs.iter().enumerate().flat_map(|(index, output)| {
                ["name", "type", "description"]
                    .map(|key| (path.join("outputs").join(index).join(key), &output[key]))
            });
            for (path, value) in own.into_iter().chain(of_outputs) {
                if value.as_str().is_none_or(|text| text.trim().is_empty()) {
                    problems.add(path, "must be a text that is not blank");
                }
            }
        }
    }

    pub fn keys(&self, problems: &mut Problems) {
        fn search(value: &Value, name: &str, path: &JsonPath, problems: &mut Problems) {
            match value {
                Value::String(text) => {
                    if let Some(kind) = key_shapes::find(&format!("{name}={text}")) {
                        let fix = "a manifest is public, so remove it and revoke it";
                        problems.add(path.clone(), format!("holds {kind}; {fix}"));
                    }
                }
                Value::Array(items) => items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| search(item, "", &path.join(index), problems)),
                Value::Object(fields) => fields
                    .iter()
                    .for_each(|(key, field)| search(field, key, &path.join(&**key), problems)),
                _ => {}
            }
        }
        search(&self.document, "", &JsonPath::default(), problems);
    }

    /// The rules that only `build` has.
    fn buildable(&self, template: &Path, is_template: bool) -> Step {
        let mut unreadable = None;
        let mut findings = self.findings(|problems| {
            if !is_template {
                problems.add(
                    JsonPath::of("game").join("version"),
                    "must be left out of a template: --version gives it",
                );
            }
            let compose = Input::read(&build::compose::find_in(&template.with_file_name("")));
            unreadable = compose
                .and_then(|compose| build::check_placeholders(&self.document, &compose, problems))
                .err();
        });
        findings.extend(unreadable.map(Finding::from));
        Step::unless(
            findings,
            INVALID,
            "the compose file gives every placeholder an image",
        )
    }
}
