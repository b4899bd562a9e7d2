//! The five routes of the OCI distribution protocol that a push takes.

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, LOCATION, RANGE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use sandlot_base::json;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Uploads;
use super::blobs::{Digest, Draft};
use super::recipe::OciManifest;
use super::wire::NewImage;
use crate::Feature;
use crate::web::{Answer, Described, Operation, Problem, Raw, bearer};

/// An image on its way.
#[derive(Clone)]
pub struct Push {
    pub id: String,
    pub image: NewImage,
    pub manifest: Option<OciManifest>,
}

/// Whoever holds the ticket of the push that the path names.
pub struct Pusher {
    owner: i64,
    image: String,
    ticket: String,
}

impl Described for Pusher {
    fn describe(operation: &mut Operation) {
        operation.needs_a_token();
    }
}

impl FromRequestParts<Feature<Uploads>> for Pusher {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, uploads: &Feature<Uploads>) -> Answer<Self> {
        let (image, ticket) = (
            parts.uri.path().split('/').nth(2).unwrap_or_default(),
            bearer(&parts.headers).unwrap_or_default(),
        );
        let owner = uploads
            .pushes
            .with(ticket, |owner, push| (push.id == image).then_some(owner))
            .flatten();
        let owner = owner.ok_or_else(|| {
            Problem::unauthorized("this upload is unknown, over or expired; begin it again")
        })?;
        uploads.hub.guard.vouch_for(ticket);
        Ok(Self {
            owner,
            image: image.to_owned(),
            ticket: ticket.to_owned(),
        })
    }
}

impl Pusher {
    /// Each address works once, and the answer names the next.
    fn next_address(&self, uploads: &Feature<Uploads>, draft: Draft) -> Answer<Response> {
        let range = format!("0-{}", draft.size.saturating_sub(1));
        let location = format!(
            "/v2/{}/blobs/uploads/{}",
            self.image,
            uploads.drafts.issue(self.owner, draft)?
        );
        Ok((StatusCode::ACCEPTED, [(LOCATION, location), (RANGE, range)]).into_response())
    }

    async fn receive(&self, uploads: &Feature<Uploads>, ticket: &str, body: Raw) -> Answer<Draft> {
        let (_, mut draft) = uploads
            .drafts
            .take(ticket, Some(self.owner))
            .ok_or_else(|| Problem::unknown("upload, or it was used or has expired"))?;
        uploads.blobs.extend(&mut draft, body).await.map(|()| draft)
    }
}

pub async fn has_blob(
    uploads: Feature<Uploads>,
    pusher: Pusher,
    Path((_, digest)): Path<(String, String)>,
) -> Answer<Response> {
    let size = uploads
        .blobs
        .size(pusher.owner, &Digest::parse(&digest)?)
        .ok_or_else(|| Problem::unknown("blob"))?;
    Ok([(CONTENT_LENGTH, size)].into_response())
}

#[derive(Deserialize, JsonSchema)]
pub struct Announced {
    /// Not part of OCI. With it, a blob that has no room is refused before it is sent.
    size: Option<u64>,
}

pub async fn begin_blob(
    uploads: Feature<Uploads>,
    pusher: Pusher,
    Query(announced): Query<Announced>,
) -> Answer<Response> {
    pusher.next_address(
        &uploads,
        uploads
            .blobs
            .draft(pusher.owner, announced.size.unwrap_or(0))?,
    )
}

pub async fn extend_blob(
    uploads: Feature<Uploads>,
    pusher: Pusher,
    Path((_, ticket)): Path<(String, String)>,
    body: Raw,
) -> Answer<Response> {
    pusher.next_address(&uploads, pusher.receive(&uploads, &ticket, body).await?)
}

#[derive(Deserialize, JsonSchema)]
pub struct Expected {
    digest: String,
}

pub async fn end_blob(
    uploads: Feature<Uploads>,
    pusher: Pusher,
    Path((_, ticket)): Path<(String, String)>,
    Query(expected): Query<Expected>,
    body: Raw,
) -> Answer<Response> {
    let digest = Digest::parse(&expected.digest)?;
    uploads
        .blobs
        .keep(pusher.receive(&uploads, &ticket, body).await?, &digest)
        .await?;
    Ok((
        StatusCode::CREATED,
        [(LOCATION, format!("/v2/{}/blobs/{digest}", pusher.image))],
    )
        .into_response())
}

/// The tag is ignored.
pub async fn put_manifest(
    uploads: Feature<Uploads>,
    pusher: Pusher,
    body: Raw,
) -> Answer<Response> {
    let source = String::from_utf8_lossy(&body.whole().await?).into_owned();
    let manifest: OciManifest =
        json::parse("the manifest", &source).map_err(|error| Problem::new(400, error.message))?;
    manifest
        .check(|digest| uploads.blobs.size(pusher.owner, digest).is_some())
        .map_err(|why| Problem::new(400, why))?;
    uploads
        .pushes
        .with(&pusher.ticket, |_, push| push.manifest = Some(manifest));
    Ok(StatusCode::CREATED.into_response())
}
