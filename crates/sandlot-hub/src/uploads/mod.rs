//! Uploads, by `coworld`'s calls.

mod blobs;
mod images;
pub(crate) mod packing;
mod pulling;
pub mod recipe;
mod registry;
pub mod tables;
mod tickets;
mod versions;
pub mod wire;

use axum::http::Method;
pub use blobs::{BLOBS, Blobs, Digest};
pub use images::{load, tag, unload_idle};
pub use pulling::{cluster_name, public_name};
use sandlot_base::error::Result;
use sandlot_run::store::Secrets;
use tickets::Tickets;
pub use versions::{address_for, tidy};

use crate::web::Api;
use crate::{Feature, Hub};

/// Nothing that is under way is acknowledged yet, so it lives in memory.
pub struct Uploads {
    pub blobs: Blobs,
    pushes: Tickets<registry::Push>,
    drafts: Tickets<blobs::Draft>,
    files: Tickets<(Digest, u64)>,
    secrets: Tickets<Secrets>,
}

pub fn open(hub: &Hub) -> Result<Feature<Uploads>> {
    let uploads = Uploads {
        blobs: Blobs::open(&hub.folder, hub.settings.quota)?,
        pushes: Tickets::default(),
        drafts: Tickets::default(),
        files: Tickets::default(),
        secrets: Tickets::default(),
    };
    Ok(Feature::new(hub, uploads))
}

pub fn routes() -> Api<Uploads> {
    Api::default()
        .get(wire::FLAGS, "Check a token", versions::flags)
        .post(
            wire::BEGIN_IMAGE,
            "Begin the upload of an image",
            images::begin,
        )
        .on(
            Method::HEAD,
            "/v2/{image}/blobs/{digest}",
            "OCI: whether you have uploaded a blob",
            registry::has_blob,
        )
        .post(
            "/v2/{image}/blobs/uploads/",
            "OCI: begin a blob",
            registry::begin_blob,
        )
        .on(
            Method::PATCH,
            "/v2/{image}/blobs/uploads/{ticket}",
            "OCI: add to a blob",
            registry::extend_blob,
        )
        .on(
            Method::PUT,
            "/v2/{image}/blobs/uploads/{ticket}",
            "OCI: end a blob",
            registry::end_blob,
        )
        .on(
            Method::PUT,
            "/v2/{image}/manifests/{tag}",
            "OCI: say which blobs make the image",
            registry::put_manifest,
        )
        .get("/v2/", "OCI: that this is a registry", pulling::hello)
        .get(
            "/v2/{image}/manifests/{tag}",
            "OCI: the manifest of a public game's image",
            pulling::manifest,
        )
        .get(
            "/v2/{image}/blobs/{digest}",
            "OCI: a blob of that image",
            pulling::blob,
        )
        .get(wire::IMAGES, "Your images, newest first", pulling::list)
        .get(
            &format!("{}/{{id}}", wire::IMAGES),
            "An image of yours",
            pulling::one,
        )
        .get(
            "/observatory/whoami",
            "Whose token this is",
            versions::who_am_i,
        )
        .post(
            wire::COMPLETE_IMAGE,
            "Check and store the image",
            images::complete,
        )
        .post(
            wire::SECRETS,
            "Hand over the secrets of the next version",
            versions::take_secrets,
        )
        .post(
            wire::IMAGE_VERSION,
            "Make a version from an image",
            versions::from_image,
        )
        .post(
            wire::BEGIN_FILE,
            "Begin the upload of a file",
            versions::begin_file,
        )
        .on(
            Method::PUT,
            "/uploads/{ticket}",
            "Send the file",
            versions::put_file,
        )
        .post(
            wire::FILE_VERSION,
            "Make a version from a file",
            versions::from_file,
        )
        .get(
            wire::VERSIONS,
            "Your versions, newest first",
            versions::list,
        )
        .on(
            Method::DELETE,
            "/api/policies/{id}",
            "Remove a version with its secrets, and free its room",
            versions::remove,
        )
}
