//! Uploading a game with its images and files, and downloading one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use sandlot_base::error::{Error, Result};
use sandlot_base::{json, text};
use sandlot_io::files;
use sandlot_run::engine::Engine;
use sandlot_run::episode::upload::short_name;
use sandlot_run::plan::PlayerFile;
use sandlot_run::registry::OWN_IMAGE;
use serde_json::{Value, json};

use super::push::Source;
use super::{Client, Observer, Query};
use crate::games::{self, NewGame, VIEWER_PLACE, file_places, image_places, replace_at, text_at};
use crate::uploads::Digest;

/// A version of a game, as it is on this machine.
pub struct GameUpload {
    /// Its images and files may be on the hub already, under their ids and digests.
    pub manifest: Value,
    /// Where the manifest's relative paths start.
    pub folder: PathBuf,
    /// `public` or `private`, if not that of the version before.
    pub visibility: Option<String>,
}

impl Client {
    /// Sends what the hub lacks, and gives the new version.
    pub async fn upload_game(&self, game: GameUpload, observer: &Observer) -> Result<Value> {
        let GameUpload {
            mut manifest,
            folder,
            visibility,
        } = game;
        let mut ids = HashMap::<String, String>::new();
        for place in image_places(&manifest) {
            let name = text_at(&manifest, &place);
            if !ids.contains_key(&name) {
                ids.insert(name.clone(), self.image_id(&name, observer).await?);
            }
            replace_at(&mut manifest, &place, ids[&name].clone());
        }
        let player_files = file_places(&manifest)
            .into_iter()
            .map(|place| (place, games::BEGIN_PLAYER_FILE));
        let viewer = manifest
            .pointer(VIEWER_PLACE)
            .map(|_| (VIEWER_PLACE.to_owned(), games::BEGIN_VIEWER));
        for (place, route) in player_files.chain(viewer) {
            let name = text_at(&manifest, &place);
            if name.starts_with("sha256:") {
                continue;
            }
            let file = PlayerFile::read(&folder.join(&name))?;
            let begun: Value = self
                .post(
                    route,
                    &json!({"content_hash": file.sha256, "size_bytes": file.bytes.len()}),
                )
                .await?;
            let address = begun["upload_url"].as_str().map(str::to_owned);
            self.put_file(address, &file.bytes, &name, observer).await?;
            replace_at(&mut manifest, &place, format!("sha256:{}", file.sha256));
        }
        self.post(
            games::UPLOAD,
            &NewGame {
                manifest,
                visibility,
            },
        )
        .await
    }

    async fn image_id(&self, name: &str, observer: &Observer) -> Result<String> {
        let uuid = name.strip_prefix("img_").or(name.strip_prefix("img-"));
        if uuid.is_some_and(|uuid| uuid.len() == 36 && !uuid.contains([':', '/'])) {
            return Ok(name.to_owned());
        }
        let engine = Engine::connect().await?;
        let image = engine.image(name).await?.ok_or_else(|| {
            Error::input(format!("the image {name} is not on this machine")).hint(format!(
                "`sandlot build` the project, or `docker pull {name}`"
            ))
        })?;
        self.upload_image(
            Source::Engine(Box::new(engine), image),
            short_name(name),
            observer,
        )
        .await
    }

    /// Writes a public game's manifest and its players' files into `output/ID`. Gives the version,
    /// and the manifest's path. Call this with no token, so that its images can be pulled.
    pub async fn download_game(&self, id_or_name: &str, output: &Path) -> Result<(Value, PathBuf)> {
        let mut game = self
            .get(&["coworlds", id_or_name], &Query::default())
            .await?;
        let (id, mut manifest) = (text_at(&game, "/id"), game["manifest"].take());
        let mut images: Vec<_> = image_places(&manifest)
            .iter()
            .map(|place| text_at(&manifest, place))
            .collect();
        if images.iter().any(|image| image == OWN_IMAGE) {
            let name = text_at(&game, "/name");
            return Err(Error::input(format!("{name} comes with sandlot"))
                .hint(format!("play it by its name: sandlot run-episode {name}")));
        }
        let folder = output.join(files::safe_name(&id));
        files::create_dir(&folder)?;
        for place in file_places(&manifest) {
            let Ok(digest) = Digest::try_from(text_at(&manifest, &place)) else {
                continue;
            };
            let content = self
                .file(&["coworlds", &id, "player-files", digest.hex()])
                .await?;
            if text::sha256_hex(&content) != digest.hex() {
                return Err(
                    Error::machine(format!("the file {digest} came damaged")).hint("try again")
                );
            }
            let name = format!("player-files/{}", digest.hex());
            files::create_dir(&folder.join("player-files"))?;
            files::write_atomic(&folder.join(&name), &content)?;
            replace_at(&mut manifest, &place, name);
        }
        images.sort();
        images.dedup();
        // `coworld` takes a folder for a download only if it has this list.
        let images: Vec<_> = images
            .iter()
            .map(|name| json!({"public_image_uri": name, "local_image": name}))
            .collect();
        let list = json!({"coworld_id": id, "name": game["name"], "version": game["version"], "images": images});
        files::write_atomic(
            &folder.join("coworld_images.json"),
            json::pretty(&list).as_bytes(),
        )?;
        let path = folder.join("coworld_manifest.json");
        files::write_atomic(&path, json::pretty(&manifest).as_bytes())?;
        Ok((game, path))
    }
}
