//! The supervisor with its own loader and libraries, so that it runs in any image.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bollard::query_parameters::DownloadFromContainerOptions;
use futures_util::TryStreamExt;

use crate::engine::{self, Engine, Image, failed};
use crate::runtime::{Folder, container};
use crate::util::error::{AtPath, Error, Result};

const INSIDE: &str = "/.sandlot";

pub struct Kit {
    pub folder: Folder,
    /// Up to and including `supervise`.
    pub command: Vec<String>,
    /// Holds the kit and the reused containers' shared folders, and goes when they do.
    pub root: PathBuf,
}

impl Kit {
    /// Fills `root`, a private folder that the engine can mount. `None` if no sandlot for the
    /// engine's platform is at hand: neither this binary, nor one in `images` or in our built image.
    pub async fn pack(engine: &Engine, images: &[&Image], root: &Path) -> Result<Option<Self>> {
        let folder = root.join("kit");
        let executable = |path: &Path| fs::set_permissions(path, Permissions::from_mode(0o755));
        fs::create_dir(&folder).and_then(|()| executable(&folder)).at("create", &folder)?;
        let mut command = vec![format!("{INSIDE}/sandlot"), "supervise".to_owned()];
        if engine.can_run_this_binary() {
            let program = std::env::current_exe().at("find", Path::new("sandlot"))?;
            for (place, source) in
                engine::libraries(&program).await?.into_iter().chain([("sandlot".into(), program)])
            {
                let name = place.file_name().unwrap_or_default().to_string_lossy();
                fs::copy(&source, folder.join(&*name))
                    .and_then(|_| executable(&folder.join(&*name)))
                    .at("write in", &folder)?;
                if name.starts_with("ld-") {
                    command.splice(
                        ..0,
                        [
                            format!("{INSIDE}/{name}"),
                            "--library-path".to_owned(),
                            INSIDE.to_owned(),
                        ],
                    );
                }
            }
        } else {
            let built = engine.image("sandlot:latest").await?;
            let mut candidates = images.iter().copied().chain(&built);
            let Some(image) =
                candidates.find(|image| image.is_ours && image.platform == engine.platform)
            else {
                return Ok(None);
            };
            extract(engine, image, &folder).await?;
        }
        Ok(Some(Self {
            folder: Folder { host: folder, inside: INSIDE, read_only: true },
            command,
            root: root.to_owned(),
        }))
    }
}

/// An image that was built from source holds a static binary.
async fn extract(engine: &Engine, image: &Image, folder: &Path) -> Result<()> {
    let id = container::create_idle(engine, image).await?;
    let options = DownloadFromContainerOptions { path: "/usr/local/bin/sandlot".to_owned() };
    let pieces =
        engine.api.download_from_container(&id, Some(options)).try_collect::<Vec<_>>().await;
    container::remove(engine, &id).await;
    let archive = pieces.map_err(failed(format!("read sandlot from {}", image.name)))?.concat();
    tar::Archive::new(&archive[..])
        .unpack(folder)
        .map_err(|error| Error::io("write in", folder, &error))
}
