//! Notes which files a build was made from, so that a later run can tell that it is out of date.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_io::{files, hashing};
use sandlot_manifest::{BUILT_FILE, TEMPLATE_FILE};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::batch::{MARKER_FILE, modified};

const NOTE_FILE: &str = "dist/sandlot_sources.json";
const FORMAT: u32 = 1;
/// What runs and compilers write at the top of a project. No image is made of these.
const OUTPUT_FOLDERS: [&str; 7] = [
    "certification",
    "coworld-results",
    "dist",
    "report",
    "results",
    "target",
    "tmp",
];
/// Files that change a build just by being there.
const BUILD_FILES: [&str; 2] = ["Dockerfile", "requirements.txt"];
/// These keep the check quick in a project with weights or data in it.
const MOST_FILES: usize = 5000;
const LARGEST_FILE: u64 = 4 << 20;

/// The digest of each source file, by its path in the project.
#[derive(Serialize, Deserialize)]
pub struct Sources {
    format: u32,
    files: BTreeMap<String, String>,
}

impl Sources {
    /// Call this before the build, so that an edit during it counts as a change.
    pub fn of(project: &Path) -> Self {
        let digest = |entry: DirEntry| {
            entry
                .metadata()
                .ok()
                .filter(|it| it.is_file() && it.len() <= LARGEST_FILE)?;
            let name = entry.path().strip_prefix(project).ok()?.to_str()?;
            Some((name.to_owned(), hashing::short_digest(entry.path())?))
        };
        Self {
            format: FORMAT,
            files: walk(project).filter_map(digest).take(MOST_FILES).collect(),
        }
    }

    /// Only a build in its usual place is ever found from its project.
    pub fn note(&self, project: &Path, output: &Path) -> Result<()> {
        if output != project.join(BUILT_FILE) {
            return Ok(());
        }
        files::write_atomic(&project.join(NOTE_FILE), json::pretty(self).as_bytes())
    }
}

/// All in a project that its author may have written.
pub fn walk(project: &Path) -> impl Iterator<Item = DirEntry> {
    let entries = WalkDir::new(project).sort_by_file_name().into_iter();
    entries
        .filter_entry(|entry| entry.depth() == 0 || may_be_source(entry))
        .flatten()
}

fn may_be_source(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    if name.starts_with('.') || !entry.file_type().is_dir() {
        return !name.starts_with('.') && !name.ends_with(".log");
    }
    let has = |file: &str| entry.path().join(file).exists();
    let is_output = entry.depth() == 1 && OUTPUT_FOLDERS.contains(&&*name) && !has("__init__.py");
    // These mark a batch, a virtual environment, and a cache such as cargo's.
    let is_marked = [MARKER_FILE, "pyvenv.cfg", "CACHEDIR.TAG"]
        .into_iter()
        .any(has);
    !is_output && !is_marked && name != "__pycache__" && name != "node_modules"
}

/// A file that is not as it was when `project` was built. Of another tool's build, only the template
/// is known to be a source.
pub fn first_changed(project: &Path) -> Option<PathBuf> {
    let built_at = modified(&project.join(BUILT_FILE))?;
    let note = project.join(NOTE_FILE);
    let is_of_this_build = modified(&note).is_some_and(|noted_at| noted_at >= built_at);
    let text = files::read_text(&note).ok().filter(|_| is_of_this_build);
    let sources = text.and_then(|text| serde_json::from_str::<Sources>(&text).ok());
    let Some(sources) = sources.filter(|sources| sources.format == FORMAT) else {
        let template = project.join(TEMPLATE_FILE);
        return (modified(&template)? > built_at).then_some(template);
    };
    let is_new = |name: &&str| !sources.files.contains_key(*name) && project.join(name).is_file();
    if let Some(added) = BUILD_FILES.into_iter().find(is_new) {
        return Some(project.join(added));
    }
    let mut files = sources
        .files
        .into_iter()
        .map(|(name, digest)| (project.join(name), digest));
    let changed = files.find(|(path, digest)| hashing::short_digest(path).as_ref() != Some(digest));
    changed.map(|(path, _)| path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_a_source_is_found_and_one_to_an_output_is_not() {
        let project = tempfile::tempdir().unwrap();
        let (project, mut version) = (project.path(), 0);
        let mut write = |name: &str| {
            version += 1;
            files::create_dir(&project.join(name).with_file_name("")).unwrap();
            std::fs::write(project.join(name), version.to_string()).unwrap();
        };
        let outputs = [
            "env/pyvenv.cfg",
            "env/a.py",
            "out/batch.json",
            "results/a",
            ".env",
        ];
        let sources = ["game.py", "lib/results/a.py", "report/__init__.py"];
        outputs.into_iter().chain(sources).for_each(&mut write);
        for source in sources.into_iter().chain(["requirements.txt"]) {
            write(BUILT_FILE);
            Sources::of(project)
                .note(project, &project.join(BUILT_FILE))
                .unwrap();
            outputs.into_iter().for_each(&mut write);
            assert_eq!(first_changed(project), None);
            write(source);
            assert_eq!(first_changed(project), Some(project.join(source)));
        }
    }
}
