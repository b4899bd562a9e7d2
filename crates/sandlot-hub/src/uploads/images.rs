//! Uploaded images: from their first call to the engine.

use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::path::Path;

use bollard::query_parameters::ImportImageOptions;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_io::random;
use sandlot_run::engine::{Engine, failed};
use sandlot_run::store::Store;
use serde_json::json;
use tokio_util::io::ReaderStream;

use super::packing::Packing;
use super::recipe::Recipe;
use super::registry::Push;
use super::wire::{Id, Image, ImageUpload, NewImage, PushInfo};
use super::{Blobs, Uploads, tables, versions};
use crate::Feature;
use crate::accounts::User;
use crate::web::{Answer, Body, Json, Origin, Problem};

pub async fn begin(
    uploads: Feature<Uploads>,
    User(user): User,
    Origin(origin): Origin,
    Body(new): Body<NewImage>,
) -> Answer<Json<ImageUpload>> {
    if new.name.len() > 255 || new.client_hash.len() > 255 {
        return Err(Problem::invalid(
            "name and client_hash may hold 255 bytes each",
        ));
    }
    versions::tidy(&uploads, user.id, Vec::new()).await?;
    let hash = new.client_hash.clone();
    let known = uploads
        .hub
        .read(move |store| Ok(tables::image_with_hash(store, user.id, &hash)?))
        .await?;
    if let Some(image) = known {
        return Ok(Json(ImageUpload {
            image,
            pre_signed_info: None,
        }));
    }
    let (id, name) = (format!("img_{}", random::uuid()?), new.name.clone());
    let registry = origin.split_once("://").unwrap_or_default().1.to_owned();
    let info = PushInfo {
        authorization_token: uploads.pushes.issue(
            user.id,
            Push {
                id: id.clone(),
                image: new,
                manifest: None,
            },
        )?,
        image_uri: format!("{registry}/{id}:latest"),
        region: "local".to_owned(),
        repository: id.clone(),
        tag: "latest".to_owned(),
        endpoint_url: Some(origin),
        registry,
    };
    Ok(Json(ImageUpload {
        image: Image {
            id,
            name,
            version: 1,
            status: "pending".to_owned(),
        },
        pre_signed_info: Some(info),
    }))
}

pub async fn complete(
    uploads: Feature<Uploads>,
    User(user): User,
    Body(Id { id }): Body<Id>,
) -> Answer<Json<Image>> {
    let pushes = &uploads.pushes;
    if let Some((owner, push)) = pushes
        .find(user.id, |push| push.id == id)
        .and_then(|ticket| pushes.take(&ticket, None))
    {
        let Push {
            id,
            image,
            manifest,
        } = push;
        let manifest = manifest
            .ok_or_else(|| Problem::new(409, "no manifest was pushed; begin the upload again"))?;
        let (checker, label) = (uploads.clone(), id.clone());
        let check = move || {
            Recipe::check(&label, &manifest, |digest| {
                checker.blobs.path(owner, digest)
            })
            .map_err(Problem::invalid)
        };
        let (recipe, keeper) = (uploads.hub.compute(check).await?, uploads.clone());

        uploads
            .hub
            .write(move |store| {
                // Blobs are removed only within a change, so these will stay.
                if recipe
                    .layers
                    .iter()
                    .any(|layer| keeper.blobs.size(owner, layer).is_none())
                {
                    return Err(Problem::new(
                        409,
                        "a layer was removed meanwhile; upload the image again",
                    ));
                }
                Ok(tables::add_image(store, owner, &id, &image, &recipe)?)
            })
            .await?;
    }
    uploads
        .hub
        .read(move |store| find(store, user.id, &id))
        .await
        .map(Json)
}

pub fn find(store: &Store, owner: i64, id: &str) -> Answer<Image> {
    tables::image(store, owner, id)?.ok_or_else(|| Problem::unknown("image of yours"))
}

const TAG_PREFIX: &str = "sandlot-upload:";

/// What plans call an uploaded image.
pub fn tag(id: &str) -> String {
    format!("{TAG_PREFIX}{id}")
}

/// The reverse of [`tag`].
pub fn id_in(tag: &str) -> Option<&str> {
    tag.strip_prefix(TAG_PREFIX)
}

/// The engine's id for an uploaded image, which is made from its blobs if the engine lacks it.
pub async fn load(
    engine: &Engine,
    store: &Store,
    blobs: &Blobs,
    owner: i64,
    id: &str,
) -> Result<String> {
    if let Some(image) = engine.image(&tag(id)).await? {
        return Ok(image.id);
    }
    let Recipe { config, layers } =
        tables::recipe(store, owner, id)?.ok_or_else(|| Error::input("the image was removed"))?;
    tables::set_loaded(store, id, true)?;
    let names: Vec<_> = (0..layers.len())
        .map(|index| format!("{index}.tar"))
        .collect();
    let index = json!([{"Config": "config.json", "RepoTags": [tag(id)], "Layers": names}]);
    let mut entries = Vec::new();
    for (name, text) in [
        ("config.json", config.to_string()),
        ("manifest.json", index.to_string()),
    ] {
        entries.push(entry(
            name,
            text.len() as u64,
            stream::iter([Ok(text.into())]).boxed(),
        ));
    }
    for (name, digest) in names.iter().zip(&layers) {
        let path = blobs.path(owner, digest);
        let source = path.clone();
        let opened = tokio::task::spawn_blocking(move || open_for_any_engine(&source)).await;
        let file = opened
            .map_err(io::Error::other)
            .flatten()
            .at("read", &path)?;
        let size = file.metadata().at("read", &path)?.len();
        let pieces = ReaderStream::with_capacity(tokio::fs::File::from_std(file), 256 << 10);
        entries.push(entry(name, size, pieces.boxed()));
    }
    let archive = stream::iter(entries)
        .flatten()
        .chain(stream::iter([Ok(vec![0; 1024].into())]));
    let options = ImportImageOptions {
        quiet: true,
        ..Default::default()
    };
    let loading = engine
        .api
        .import_image(options, bollard::body_try_stream(archive), None);
    loading
        .try_collect::<Vec<_>>()
        .await
        .map_err(failed("load the image"))?;
    Ok(engine
        .image(&tag(id))
        .await?
        .ok_or_else(|| Error::machine("the engine lost the image"))?
        .id)
}

/// Docker reads zstd only since version 23, so such a layer is unpacked into a file with no name.
fn open_for_any_engine(path: &Path) -> io::Result<File> {
    let mut layer = BufReader::new(File::open(path)?);
    if Packing::of(&mut layer)? != Packing::Zstd {
        return File::open(path);
    }
    let mut plain = tempfile::tempfile_in(path.with_file_name(""))?;
    io::copy(&mut Packing::Zstd.unpack(layer), &mut plain)?;
    plain.rewind().map(|()| plain)
}

/// One file of a tar.
fn entry(
    name: &str,
    size: u64,
    content: BoxStream<'static, io::Result<Bytes>>,
) -> BoxStream<'static, io::Result<Bytes>> {
    let mut header = tar::Header::new_gnu();
    let named = header.set_path(name);
    header.set_size(size);
    header.set_mode(0o644);
    header.set_cksum();
    let padding = vec![0; (size.next_multiple_of(512) - size) as usize];
    stream::iter([named.map(|()| Bytes::copy_from_slice(header.as_bytes()))])
        .chain(content)
        .chain(stream::iter([Ok(padding.into())]))
        .boxed()
}

/// Takes out of the engine the images that no job or entrant will play with soon.
pub async fn unload_idle(engine: &Engine, store: &Store) -> Result<()> {
    for id in tables::idle_images(store)? {
        engine.untag(&tag(&id)).await;
        tables::set_loaded(store, &id, false)?;
    }
    Ok(())
}
