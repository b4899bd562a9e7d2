//! Opening up what a container left in a shared folder under another user.
//!
//! Only the engine may change those files, and it has no chmod. But unpacking an archive sets a
//! folder's mode and replaces a file, so we download what is closed and upload it again, open.

use std::fs;
use std::io::{self, Seek, Write};
use std::path::Path;

use bollard::query_parameters::{DownloadFromContainerOptions, UploadToContainerOptions};
use futures_util::StreamExt;
use rustix::fs::{Access, access};

use super::Folder;
use crate::engine::Engine;

const SIZE_LIMIT: u64 = 1 << 30;
const DEEPEST: usize = 64;

/// If this fails, the files stay closed and the episode is judged without them.
pub async fn reclaim(engine: &Engine, container: &str, folder: &Folder) {
    if !folder.read_only && !is_open(&folder.host, 0) {
        let _ = reopen(engine, container, folder).await;
    }
}

/// Whether we can read and delete everything in a folder.
fn is_open(folder: &Path, depth: usize) -> bool {
    let entry_is_open = |entry: fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => is_open(&entry.path(), depth + 1),
        Ok(kind) if kind.is_file() => access(entry.path(), Access::READ_OK).is_ok(),
        _ => true,
    };
    depth < DEEPEST
        && access(folder, Access::WRITE_OK | Access::EXEC_OK).is_ok()
        && fs::read_dir(folder).is_ok_and(|entries| entries.flatten().all(entry_is_open))
}

async fn reopen(engine: &Engine, container: &str, folder: &Folder) -> io::Result<()> {
    let options = DownloadFromContainerOptions {
        path: format!("{}/.", folder.inside),
    };
    let mut download = engine.api.download_from_container(container, Some(options));
    let mut closed = tempfile::tempfile()?;
    while let Some(piece) = download.next().await {
        closed.write_all(&piece.map_err(io::Error::other)?)?;
        if closed.stream_position()? > SIZE_LIMIT {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
    }
    closed.rewind()?;
    let mut open = tar::Builder::new(tempfile::tempfile()?);
    for entry in tar::Archive::new(closed).entries()? {
        let entry = entry?;
        let (mut header, path) = (entry.header().clone(), entry.path()?.into_owned());
        if header.entry_type().is_dir() || header.entry_type().is_file() {
            header.set_mode(if header.entry_type().is_dir() {
                0o777
            } else {
                0o644
            });
            open.append_data(&mut header, path, entry)?;
        }
    }
    let mut open = open.into_inner()?;
    open.rewind()?;
    let pieces = tokio_util::io::ReaderStream::new(tokio::fs::File::from_std(open));
    let options = UploadToContainerOptions {
        path: folder.inside.to_owned(),
        ..Default::default()
    };
    let upload =
        engine
            .api
            .upload_to_container(container, Some(options), bollard::body_try_stream(pieces));
    upload.await.map_err(io::Error::other)
}
