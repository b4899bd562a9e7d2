//! A copy of a hub that may be running.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use sandlot_base::error::{AtPath, Error, Result};
use sandlot_io::files;
use sandlot_run::store::Store;

use crate::uploads::BLOBS;

/// Makes `target` a folder that works as `SANDLOT_HOME`. It is whole or absent.
pub fn backup(store: &Store, target: &Path) -> Result<()> {
    let target = files::absolute(target)?;
    if target.exists() && fs::read_dir(&target).map_or(true, |mut entries| entries.next().is_some())
    {
        return Err(
            Error::input(format!("{} is there already", target.display()))
                .hint("name a new folder for each backup"),
        );
    }
    let parent = target.parent().unwrap_or(&target);
    files::create_dir(parent)?;
    let mut builder = tempfile::Builder::new();
    let draft = builder
        .prefix(".backup-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)
        .at("write in", parent)?;
    let blobs = || {
        copy_missing(
            &super::folder_of(store).join(BLOBS),
            &draft.path().join("hub").join(BLOBS),
        )
    };
    // Before, for what is removed while the store is copied; after, for what is added.
    blobs()?;
    store.copy_to(draft.path())?;
    blobs()?;
    fs::rename(draft.path(), &target).at("write", &target)
}

fn copy_missing(from: &Path, to: &Path) -> Result<()> {
    if !from.exists() {
        return Ok(());
    }
    for name in files::walk(from)?
        .into_iter()
        .filter(|name| !to.join(name).exists())
    {
        let (blob, copy) = (from.join(&name), to.join(&name));
        files::create_dir(copy.parent().unwrap_or(to))?;
        // A blob never changes, so a link is as good as a copy.
        match fs::hard_link(&blob, &copy)
            .or_else(|_| fs::copy(&blob, &copy).and_then(|_| fs::File::open(&copy)?.sync_all()))
        {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            copied => copied.at("write", &copy)?,
        }
    }
    Ok(())
}
