//! The supervisor with its own loader and libraries, so that it runs in any image.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bollard::query_parameters::DownloadFromContainerOptions;
use futures_util::TryStreamExt;
use sandlot_base::error::{AtPath, Error, Result};

use crate::engine;
use crate::engine::{Engine, Image, failed};
use crate::runtime::{Folder, container};

const LOADER: &str = "loader";

/// A folder with the supervisor, which every reused container mounts.
pub struct SupervisorFiles {
    /// That folder.
    pub folder: Folder,
    /// Holds these files and the reused containers' shared folders, and goes when they do.
    pub root: PathBuf,
}

impl SupervisorFiles {
    /// Where a container finds it.
    pub const INSIDE: &str = "/.sandlot";
    /// A pod is described before anyone knows whether its sandlot is static, so a static one
    /// stands in for its own loader, and skips the loader's arguments.
    pub const COMMAND: [&str; 5] = [
        "/.sandlot/loader",
        "--library-path",
        Self::INSIDE,
        "/.sandlot/sandlot",
        "supervise",
    ];

    /// This process's arguments, without those that were meant for a loader.
    pub fn arguments() -> impl Iterator<Item = OsString> {
        let is_the_loader = std::env::args_os()
            .next()
            .is_some_and(|name| name == Self::COMMAND[0]);
        std::env::args_os().skip(if is_the_loader { 3 } else { 0 })
    }

    /// Fills `root`, a private folder that the engine can mount. `None` if no sandlot for the
    /// engine's platform is at hand: not this binary, nor one in the released image, in `images`
    /// or in our built image.
    pub async fn pack(
        engine: &Engine,
        binary: &Path,
        images: &[&Image],
        root: &Path,
    ) -> Result<Option<Self>> {
        let folder = root.join("kit");
        fs::create_dir(&folder)
            .and_then(|()| executable(&folder))
            .at("create", &folder)?;
        if engine.can_run_this_binary() {
            Self::copy_binary(binary, &folder).await?;
        } else {
            let (released, built) = (
                engine.own_image(binary).await.ok(),
                engine.image("sandlot:latest").await?,
            );
            let mut candidates = released.iter().chain(images.iter().copied()).chain(&built);
            let Some(image) =
                candidates.find(|image| image.is_ours && image.platform == engine.platform)
            else {
                return Ok(None);
            };
            extract(engine, image, &folder).await?;
            stand_in_for_a_loader(&folder)?;
        }
        let folder = Folder {
            host: folder,
            inside: Self::INSIDE,
            read_only: true,
        };
        Ok(Some(Self {
            folder,
            root: root.to_owned(),
        }))
    }

    /// Copies the `sandlot` command into `folder`, with its loader and its libraries.
    pub async fn copy_binary(binary: &Path, folder: &Path) -> Result<()> {
        let libraries = engine::libraries(binary).await?;
        for (place, source) in libraries
            .into_iter()
            .chain([("sandlot".into(), binary.to_owned())])
        {
            let name = place.file_name().unwrap_or_default().to_string_lossy();
            let copy = folder.join(if engine::is_loader(&place) {
                LOADER
            } else {
                &name
            });
            fs::copy(&source, &copy)
                .and_then(|_| executable(&copy))
                .at("write in", folder)?;
        }
        stand_in_for_a_loader(folder)
    }
}

fn executable(path: &Path) -> std::io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

fn stand_in_for_a_loader(folder: &Path) -> Result<()> {
    match folder.join(LOADER) {
        loader if loader.exists() => Ok(()),
        loader => std::os::unix::fs::symlink("sandlot", loader).at("write in", folder),
    }
}

/// An image that was built from source holds a static binary.
async fn extract(engine: &Engine, image: &Image, folder: &Path) -> Result<()> {
    let id = container::create_idle(engine, image).await?;
    let options = DownloadFromContainerOptions {
        path: "/usr/local/bin/sandlot".to_owned(),
    };
    let pieces = engine
        .api
        .download_from_container(&id, Some(options))
        .try_collect::<Vec<_>>()
        .await;
    container::remove(engine, &id).await;
    let archive = pieces
        .map_err(failed(format!("read sandlot from {}", image.name)))?
        .concat();
    tar::Archive::new(&archive[..])
        .unpack(folder)
        .map_err(|error| Error::io("write in", folder, &error))
}
