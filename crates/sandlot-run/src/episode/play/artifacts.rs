//! Notices the files that a game writes while it is still running.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use flate2::read::MultiGzDecoder;
use rustix::fs::{Mode, OFlags};
use sandlot_base::json;
use sandlot_core::referee::replay::SIZE_LIMIT;
use sandlot_io::files;
use serde::de::IgnoredAny;

use crate::episode::blame::Observation;
use crate::episode::names;

const LARGEST_UNPACKED: u64 = 256 << 20;

/// A file's size and the time of its last change, if it exists.
type Stamp = Option<(u64, SystemTime)>;

pub struct Outputs {
    folder: PathBuf,
    replay: Stamp,
    /// The replay as it now stands has been judged, for good.
    is_replay_settled: bool,
    results: Stamp,
    /// Writing the same results again changes nothing.
    whole_results: Option<String>,
    failure: Stamp,
}

impl Outputs {
    pub fn in_folder(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            replay: None,
            is_replay_settled: false,
            results: None,
            whole_results: None,
            failure: None,
        }
    }

    /// What has changed since the last look. `is_open` says whether the game still holds a file.
    pub fn look(&mut self, is_open: impl Fn(&Path) -> bool) -> Vec<Observation> {
        let (mut news, replay) = (Vec::new(), self.folder.join(names::REPLAY));
        if has_changed(&replay, &mut self.replay) {
            self.is_replay_settled = false;
            news.push(Observation::ReplayWritten { is_whole: false });
        } else if self.replay.and(self.results).is_some()
            && !self.is_replay_settled
            && !is_open(&replay)
        {
            self.is_replay_settled = true;
            news.extend(
                looks_whole(&replay).then_some(Observation::ReplayWritten { is_whole: true }),
            );
        }
        let results = self.folder.join(names::RESULTS);
        if has_changed(&results, &mut self.results) {
            let whole = read_if_json(&results);
            let are_whole = whole.is_some();
            if !are_whole || whole != self.whole_results {
                news.push(Observation::ResultsWritten { are_whole });
            }
            self.whole_results = whole;
        }
        if has_changed(&self.folder.join(names::PLAYER_FAILURE), &mut self.failure) {
            news.push(Observation::FailureDeclared);
        }
        news
    }
}

fn stamp(path: &Path) -> Stamp {
    // Opening anything but a plain file could block for ever.
    let file = path
        .symlink_metadata()
        .ok()
        .filter(std::fs::Metadata::is_file)?;
    Some((file.len(), file.modified().ok()?))
}

fn has_changed(path: &Path, last: &mut Stamp) -> bool {
    let now = stamp(path);
    std::mem::replace(last, now) != now && now.is_some()
}

/// The game still runs, and may have put a pipe or a link in the file's place since we looked.
fn read_plain_file(path: &Path) -> Option<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let (file, mut bytes) = (
        File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?),
        Vec::new(),
    );
    file.metadata()
        .ok()
        .filter(|it| it.is_file() && it.len() <= SIZE_LIMIT)?;
    file.take(SIZE_LIMIT).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn read_if_json(path: &Path) -> Option<String> {
    let text = files::decode(names::RESULTS, &read_plain_file(path)?).ok()?;
    serde_json::from_str::<IgnoredAny>(&json::replace_non_finite(&text, "0")).ok()?;
    Some(text.trim().to_owned())
}

/// A replay may be in any format, so this knows only those that show where they end.
fn looks_whole(path: &Path) -> bool {
    let Some(bytes) = read_plain_file(path) else {
        return true;
    };
    match (&bytes[..], str::from_utf8(&bytes)) {
        ([], _) => false,
        ([0x1f, 0x8b, ..], _) => {
            let mut unpacked = MultiGzDecoder::new(&bytes[..]).take(LARGEST_UNPACKED);
            std::io::copy(&mut unpacked, &mut std::io::sink()).is_ok()
        }
        ([b'{' | b'[', ..], Ok(text)) => {
            let text = json::replace_non_finite(text, "0");
            let mut values = serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>();
            !values
                .find_map(Result::err)
                .is_some_and(|error| error.is_eof())
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replay_that_stops_half_way_is_not_whole() {
        let (file, packed) = (
            tempfile::NamedTempFile::new().unwrap(),
            files::gzip(b"frames"),
        );
        let cases: [(&[u8], bool); 7] = [
            (b"", false),
            (b"{\"a\": [1,", false),
            (&packed[..packed.len() - 4], false),
            (b"{\"a\": NaN}\n{\"a\": 2}\n", true),
            (b"[move 1] north", true),
            (&packed, true),
            (b"\x00\x01", true),
        ];
        for (bytes, is_whole) in cases {
            std::fs::write(file.path(), bytes).unwrap();
            assert_eq!(looks_whole(file.path()), is_whole, "{bytes:?}");
        }
    }

    #[test]
    fn neither_a_pipe_nor_a_link_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let [plain, link, pipe] = ["plain", "link", "pipe"].map(|name| folder.path().join(name));
        std::fs::write(&plain, "{}").unwrap();
        std::os::unix::fs::symlink(&plain, &link).unwrap();
        assert!(
            std::process::Command::new("mkfifo")
                .arg(&pipe)
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(
            [plain, link, pipe].map(|path| read_plain_file(&path).is_some()),
            [true, false, false]
        );
    }
}
