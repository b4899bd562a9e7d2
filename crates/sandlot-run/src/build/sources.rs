//! Notes which files a build was made from, so that a later run can tell that it is out of date.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_io::{files, hashing};
use sandlot_manifest::{BUILT_FILE, TEMPLATE_FILE};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::batch::MARKER_FILE;

const NOTE_FILE: &str = "dist/sandlot_sources.json";
const FORMAT: u32 = 1;
/// What runs, tests and compilers write. No image is made of these.
const OUTPUT_FOLDERS: [&str; 10] = [
    "__pycache__",
    "certification",
    "coworld-results",
    "dist",
    "node_modules",
    "report",
    "results",
    "target",
    "tmp",
    "venv",
];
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
        let entries = WalkDir::new(project).sort_by_file_name().into_iter();
        let entries = entries.filter_entry(|entry| entry.depth() == 0 || may_be_source(entry));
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
            files: entries
                .flatten()
                .filter_map(digest)
                .take(MOST_FILES)
                .collect(),
        }
    }

    /// From the project's folder.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(Path::new)
    }

    /// Only a build in its usual place is ever found from its project.
    pub fn note(&self, project: &Path, output: &Path) -> Result<()> {
        if output != project.join(BUILT_FILE) {
            return Ok(());
        }
        files::write_atomic(&project.join(NOTE_FILE), json::pretty(self).as_bytes())
    }
}

fn may_be_source(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_output = entry.file_type().is_dir()
        && (OUTPUT_FOLDERS.contains(&&*name) || entry.path().join(MARKER_FILE).exists());
    !is_output && !name.starts_with('.') && !name.ends_with(".log")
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
    let mut files = sources
        .files
        .into_iter()
        .map(|(name, digest)| (project.join(name), digest));
    let changed = files.find(|(path, digest)| hashing::short_digest(path).as_ref() != Some(digest));
    changed.map(|(path, _)| path)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
