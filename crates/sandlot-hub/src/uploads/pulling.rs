//! The read routes of the OCI distribution protocol. Anyone may pull an image of a public game.
//! Any other has a key in its name, which only the hub's own cluster is told.

use std::fs::File;
use std::io::BufReader;

use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use sandlot_base::error::{AtPath, Result};
use serde_json::{Value, json};

use super::packing::Packing;
use super::tables::{self, StoredImage};
use super::{Blobs, Digest, Uploads, images};
use crate::access::{Audience, Guarded};
use crate::accounts::{Caller, User};
use crate::links::Link;
use crate::observatory::{Listing, Params};
use crate::web::{Answer, Json, Origin, Problem};
use crate::{Feature, Hub};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

impl Guarded for StoredImage {
    const NOUN: &str = "image";

    fn audience(&self) -> Audience {
        Audience::Owner(Some(self.owner))
    }
}

impl StoredImage {
    /// It is made from the recipe, so a cluster runs just what an engine would.
    fn manifest(&self, blobs: &Blobs) -> Result<String> {
        let layer = |digest: &Digest| {
            let path = blobs.path(self.owner, digest);
            let packing = File::open(&path).and_then(|file| Packing::of(&mut BufReader::new(file)));
            let ending = match packing.at("read", &path)? {
                Packing::Plain => "",
                Packing::Gzip => "+gzip",
                Packing::Zstd => "+zstd",
            };
            let media_type = format!("application/vnd.oci.image.layer.v1.tar{ending}");
            Ok(
                json!({"mediaType": media_type, "digest": digest, "size": blobs.size(self.owner, digest)}),
            )
        };
        let layers: Result<Vec<_>> = self.recipe.layers.iter().map(layer).collect();
        let config = self.recipe.config.to_string();
        let config = json!({
            "mediaType": "application/vnd.oci.image.config.v1+json",
            "digest": Digest::of_bytes(config.as_bytes()),
            "size": config.len(),
        });
        Ok(
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers?})
                .to_string(),
        )
    }

    fn for_coworld(&self, blobs: &Blobs, origin: &str) -> Result<Value> {
        let uri = self
            .is_public
            .then(|| public_name(self, blobs, origin))
            .transpose()?;
        Ok(
            json!({"id": self.id, "name": self.name, "version": 1, "status": "ready", "public_image_uri": uri}),
        )
    }
}

fn host_of(origin: &str) -> &str {
    origin.split_once("://").map_or(origin, |(_, host)| host)
}

/// What `docker pull` takes for an image of a public game.
pub fn public_name(image: &StoredImage, blobs: &Blobs, origin: &str) -> Result<String> {
    let digest = Digest::of_bytes(image.manifest(blobs)?.as_bytes());
    Ok(format!("{}/{}@{digest}", host_of(origin), image.id))
}

/// What a cluster pulls for the image that a plan calls `name`, if that is an uploaded one.
pub fn cluster_name(hub: &Hub, name: &str) -> Option<String> {
    let (id, origin) = (
        images::id_in(name)?,
        hub.settings
            .public_url
            .as_ref()?
            .origin()
            .ascii_serialization(),
    );
    Some(format!(
        "{}/{id}.{}:latest",
        host_of(&origin),
        hub.links.key(Link::Image(id))
    ))
}

async fn pullable(hub: &Hub, repository: &str) -> Answer<StoredImage> {
    let (id, key) = repository
        .split_once('.')
        .map_or((repository, None), |(id, key)| (id, Some(key)));
    let (has_a_key, id) = (hub.links.opens(Link::Image(id), key), id.to_owned());
    let found = hub
        .read(move |store| Ok(tables::stored_image(store, &id)?))
        .await?;
    found
        .filter(|image| image.is_public || has_a_key)
        .ok_or_else(|| Problem::unknown("image"))
}

pub async fn hello(_: Hub) -> Json<Value> {
    Json(json!({}))
}

/// An image has one manifest, whatever tag is asked for.
pub async fn manifest(
    uploads: Feature<Uploads>,
    Path((repository, _)): Path<(String, String)>,
) -> Answer<Response> {
    let manifest = pullable(&uploads.hub, &repository)
        .await?
        .manifest(&uploads.blobs)?;
    let digest = Digest::of_bytes(manifest.as_bytes()).to_string();
    Ok((
        [
            ("content-type", MANIFEST),
            ("docker-content-digest", &digest),
        ],
        manifest,
    )
        .into_response())
}

pub async fn blob(
    uploads: Feature<Uploads>,
    Path((repository, digest)): Path<(String, String)>,
) -> Answer<Response> {
    let (image, digest) = (
        pullable(&uploads.hub, &repository).await?,
        Digest::parse(&digest)?,
    );
    let config = image.recipe.config.to_string();
    if digest == Digest::of_bytes(config.as_bytes()) {
        Ok(config.into_bytes().into_response())
    } else if image.recipe.layers.contains(&digest) {
        uploads.blobs.send(image.owner, &digest).await
    } else {
        Err(Problem::unknown("blob"))
    }
}

pub async fn list(
    uploads: Feature<Uploads>,
    User(user): User,
    Origin(origin): Origin,
    params: Params,
) -> Answer<Listing> {
    let (hub, limit) = (uploads.hub.clone(), params.limit(200, 500)?);
    hub.read(move |store| {
        let mut rows = Vec::new();
        for image in tables::images_of(store, user.id, params.before()?, limit + 1)? {
            rows.push((image.row, image.for_coworld(&uploads.blobs, &origin)?));
        }
        Ok(Listing::of(rows, limit))
    })
    .await
}

pub async fn one(
    uploads: Feature<Uploads>,
    user: User,
    Origin(origin): Origin,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    let found = uploads
        .hub
        .read(move |store| Ok(tables::stored_image(store, &id)?))
        .await?;
    Ok(Json(
        Caller::from(user)
            .sees(found)?
            .for_coworld(&uploads.blobs, &origin)?,
    ))
}
