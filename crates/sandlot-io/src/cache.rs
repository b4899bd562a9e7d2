//! Text that took long to work out, kept between runs. It can always be worked out again, so a cache
//! that cannot be read or written is no error.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use etcetera::base_strategy::{BaseStrategy, Xdg};
use sandlot_base::text;

use crate::files;

const MOST_ENTRIES: usize = 32;
const LARGEST_ENTRY: u64 = 64 << 20;
const ENDING: &str = "cache";

fn folder() -> Option<PathBuf> {
    match std::env::var_os("SANDLOT_HOME").filter(|home| !home.is_empty()) {
        Some(home) => Some(PathBuf::from(home).join("cache")),
        None => Some(Xdg::new().ok()?.cache_dir().join("sandlot")),
    }
}

fn path_of(name: &str) -> Option<PathBuf> {
    Some(folder()?.join(format!("{name}.{ENDING}")))
}

/// What was written under `name`, unless it has been changed since.
pub fn read(name: &str) -> Option<String> {
    let stored = String::from_utf8(files::read(&path_of(name)?, LARGEST_ENTRY).ok()?).ok()?;
    let (digest, content) = stored.split_once('\n')?;
    (digest == text::sha256_hex(content.as_bytes())).then(|| content.to_owned())
}

/// Keeps `content` under `name`, and drops the oldest entries if there are too many.
pub fn write(name: &str, content: &str) {
    let Some((folder, path)) = folder().zip(path_of(name)) else {
        return;
    };
    // This may also create SANDLOT_HOME, in which the store keeps its secrets.
    let _ = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder);
    let stored = format!("{}\n{content}", text::sha256_hex(content.as_bytes()));
    let _ = files::write_atomic(&path, stored.as_bytes());

    let listed = folder.read_dir().into_iter().flatten().flatten();
    let mut entries: Vec<_> = listed.map(|entry| entry.path()).collect();
    entries.retain(|path| path.extension().is_some_and(|it| it == ENDING));
    entries.sort_by_cached_key(|path| path.metadata().and_then(|it| it.modified()).ok());
    for path in entries.iter().rev().skip(MOST_ENTRIES) {
        let _ = std::fs::remove_file(path);
    }
}
