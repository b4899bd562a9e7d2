//! Ends a stranger's game that writes too much into the folder that it shares with us.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sandlot_base::mask::Mask;
use sandlot_base::text;

use super::{Log, Running};

const MOST_BYTES: u64 = 512 << 20;
/// What even an empty file or folder counts as, which bounds their number and so each look.
const LEAST_CHARGE: u64 = 64 << 10;
const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// Watches `folder` until `program` ends. If it ends the program, it says why in `log`.
pub fn limit_folder(program: &Running, folder: PathBuf, log: PathBuf) {
    let (ended, kill) = (program.ended(), program.stop.token().clone());
    let overflows = async move {
        while !holds_more_than(&folder, MOST_BYTES) {
            tokio::time::sleep(TIME_BETWEEN_LOOKS).await;
        }
    };
    tokio::spawn(async move {
        tokio::select! {
            _ = ended => return,
            () = overflows => {}
        }
        if let Ok(log) = Log::append_to(&log) {
            let limit = text::bytes(MOST_BYTES);
            let why = format!("\n[sandlot ended the game: its files passed {limit}]\n");
            log.writer(&Mask::default(), None).write(why.as_bytes());
        }
        kill.cancel();
    });
}

fn holds_more_than(folder: &Path, limit: u64) -> bool {
    let mut total = 0_u64;
    walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .any(|entry| {
            let size = entry.metadata().map_or(0, |file| file.len());
            total = total.saturating_add(size.max(LEAST_CHARGE));
            total > limit
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_files_and_many_small_ones_both_count() {
        let folder = tempfile::tempdir().unwrap();
        let is_over = || holds_more_than(folder.path(), 4 * LEAST_CHARGE);
        let write =
            |name: &str, size| std::fs::write(folder.path().join(name), vec![0; size]).unwrap();
        write("a", 4 * LEAST_CHARGE as usize);
        assert!(is_over());
        write("a", 0);
        assert!(!is_over());
        ["b", "c", "d"].into_iter().for_each(|name| write(name, 0));
        assert!(is_over());
    }
}
