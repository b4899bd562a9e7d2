//! A user's policy versions. Every call here sees only the caller's own.

use std::time::Duration;

use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Response};
use sandlot_base::error::Error;
use sandlot_base::mask::Mask;
use sandlot_base::{json, text};
use sandlot_io::{dotenv, files};
use sandlot_manifest::Startup;
use sandlot_run::episode::upload::refuse_keys_in_the_clear;
use sandlot_run::plan::PlayerFile;
use sandlot_run::store::{Artifact, LONGEST_SECRET, NewPolicy, PolicyName, Secrets, Spec, Store};
use serde_json::{Value, json};

use super::wire::*;
use super::{Digest, Uploads, images, tables};
use crate::accounts::User;
use crate::web::{Answer, Body, Json, Origin, Problem, Raw};
use crate::{Feature, Hub, leagues};

const MOST_VERSIONS: i64 = 1000;
const MOST_SECRETS: usize = 64;
/// For a version's command and tags together.
const LARGEST_SPEC: usize = 16 << 10;
/// After this, an image or a blob that no version has claimed is removed.
const UNCLAIMED_FOR: Duration = Duration::from_secs(24 * 3600);

pub async fn flags(_: User) -> Json<Value> {
    Json(json!({"flags": {"feed-v1": false}}))
}

pub async fn who_am_i(User(user): User) -> Json<Value> {
    Json(json!({"user_email": user.name, "is_operator": user.is_operator}))
}

pub async fn take_secrets(
    uploads: Feature<Uploads>,
    User(user): User,
    Body(given): Body<SecretEnv>,
) -> Answer<Json<Id>> {
    let secrets = given.policy_secret_env;
    // What stands in the place of a name may be the secret itself, so none is quoted.
    let is_sound = |(name, value): (&String, &String)| {
        dotenv::is_variable_name(name)
            && name.len() <= 255
            && value.len() <= LONGEST_SECRET
            && !value.contains('\0')
    };
    if secrets.len() > MOST_SECRETS || !secrets.iter().all(is_sound) {
        let longest = text::bytes(LONGEST_SECRET as u64);
        return Err(Problem::invalid(format!(
            "give up to {MOST_SECRETS} secrets, named with letters, digits and `_`, each of up to {longest} with no NUL"
        )));
    }
    Ok(Json(Id {
        id: uploads.secrets.issue(user.id, secrets)?,
    }))
}

pub async fn from_image(
    uploads: Feature<Uploads>,
    User(user): User,
    Body(new): Body<ImageVersion>,
) -> Answer<Json<Version>> {
    let run = new.run.unwrap_or_default();
    let is_sound = |startup: &Startup| {
        startup.port >= 1024
            && startup.path.starts_with('/')
            && (1..=1200).contains(&startup.timeout_seconds)
    };
    if run.iter().any(|word| word.contains('\0')) || !new.startup.iter().all(is_sound) {
        return Err(Problem::invalid(
            "run may hold no NUL; startup needs a port from 1024, a path from `/` and 1 to 1200 seconds",
        ));
    }
    if let Some(resources) = &new.resources {
        resources.limits("the policy").map_err(Problem::refused)?;
    }
    let secrets = match new.policy_secret_env_id {
        Some(id) => {
            uploads
                .secrets
                .take(&id, Some(user.id))
                .ok_or_else(|| Problem::unknown("set of secrets of yours; send them again"))?
                .1
        }
        None => Secrets::new(),
    };
    uploads
        .hub
        .write(move |store| {
            let image = images::find(store, user.id, &new.container_image_id)?;
            let name = new.name.unwrap_or_else(|| files::safe_name(&image.name));
            let artifact = Artifact::Image {
                uploaded_as: image.name,
                image: image.id.clone(),
                image_id: image.id,
                run,
            };
            add(
                store,
                user.id,
                name,
                Spec {
                    startup: new.startup,
                    resources: new.resources,
                    ..spec(artifact, new.tags)
                },
                secrets,
            )
        })
        .await
}

pub async fn begin_file(
    uploads: Feature<Uploads>,
    User(user): User,
    Origin(origin): Origin,
    Body(new): Body<FileVersion>,
) -> Answer<Json<FileUpload>> {
    let digest = file_digest(&new)?;
    let upload_url = address_for(&uploads, user.id, &origin, digest, new.size_bytes).await?;
    Ok(Json(FileUpload {
        upload_url,
        existing_policy_version: None,
    }))
}

/// Where `owner` is to send a file, unless the hub has it.
pub async fn address_for(
    uploads: &Feature<Uploads>,
    owner: i64,
    origin: &str,
    digest: Digest,
    size: u64,
) -> Answer<Option<String>> {
    tidy(uploads, owner, Vec::new()).await?;
    if uploads.blobs.size(owner, &digest).is_some() {
        return Ok(None);
    }
    // Only to refuse it now if there is no room.
    uploads.blobs.draft(owner, size)?;
    let ticket = uploads.files.issue(owner, (digest, size))?;
    Ok(Some(format!("{origin}/uploads/{ticket}")))
}

pub async fn put_file(
    uploads: Feature<Uploads>,
    Path(ticket): Path<String>,
    body: Raw,
) -> Answer<Response> {
    let (owner, (digest, size)) = uploads
        .files
        .take(&ticket, None)
        .ok_or_else(|| Problem::unknown("upload, or it was used or has expired"))?;
    if body.declared_size.unwrap_or(u64::MAX) != size {
        return Err(Problem::new(
            400,
            format!("Content-Length must be {size}, as announced"),
        ));
    }
    let mut draft = uploads.blobs.draft(owner, size)?;
    uploads.blobs.extend(&mut draft, body).await?;
    uploads
        .blobs
        .keep(draft, &digest)
        .await
        .map(IntoResponse::into_response)
}

pub async fn from_file(
    uploads: Feature<Uploads>,
    User(user): User,
    Body(new): Body<FileVersion>,
) -> Answer<Json<Version>> {
    let (digest, keeper) = (file_digest(&new)?, uploads.clone());
    uploads
        .hub
        .write(move |store| {
            if keeper.blobs.size(user.id, &digest) != Some(new.size_bytes) {
                return Err(Problem::unknown("file of yours; upload it first"));
            }
            let artifact = Artifact::File {
                sha256: digest.hex().to_owned(),
                size_bytes: new.size_bytes,
            };
            add(
                store,
                user.id,
                new.name.unwrap_or_else(|| "policy".to_owned()),
                spec(artifact, new.tags),
                Secrets::new(),
            )
        })
        .await
}

fn file_digest(file: &FileVersion) -> Answer<Digest> {
    match file.size_bytes > PlayerFile::SIZE_LIMIT {
        true => Err(Problem::new(
            413,
            format!("a file may hold {}", text::bytes(PlayerFile::SIZE_LIMIT)),
        )),
        false => Digest::parse(&file.content_hash),
    }
}

fn spec(artifact: Artifact, tags: Option<Tags>) -> Spec {
    Spec {
        artifact,
        tags: tags.unwrap_or_default(),
        env: Default::default(),
        resources: None,
        startup: None,
    }
}

fn add(
    store: &Store,
    owner: i64,
    name: String,
    spec: Spec,
    secrets: Secrets,
) -> Answer<Json<Version>> {
    let refused = |error: Error| {
        Problem::invalid(format!(
            "{error}; {}",
            error.hint.as_deref().unwrap_or_default()
        ))
    };
    PolicyName::check(&name).map_err(refused)?;
    if json::compact(&spec).len() > LARGEST_SPEC {
        return Err(Problem::invalid(format!(
            "run and tags may hold {} together",
            text::bytes(LARGEST_SPEC as u64)
        )));
    } else if tables::count_versions(store, owner)? >= MOST_VERSIONS {
        return Err(Problem::new(
            409,
            format!("you have {MOST_VERSIONS} versions; remove some with DELETE /api/policies/ID"),
        ));
    }
    refuse_keys_in_the_clear(&spec, &Mask::default()).map_err(refused)?;
    Ok(Json(
        store
            .add(
                owner,
                &NewPolicy {
                    id: NewPolicy::new_id()?,
                    name,
                    spec,
                    file: None,
                    secrets,
                },
            )?
            .into(),
    ))
}

pub async fn list(
    hub: Hub,
    User(user): User,
    Query(wanted): Query<VersionQuery>,
) -> Answer<Json<Versions>> {
    let all = hub
        .read(move |store| Ok(store.policies_of(user.id, wanted.name_exact.as_deref())?))
        .await?;
    let fitting = all.into_iter().rev().filter(|policy| {
        wanted
            .version
            .is_none_or(|version| version == policy.version)
    });
    Ok(Json(Versions {
        entries: fitting
            .take(wanted.limit.unwrap_or(u32::MAX) as usize)
            .map(Version::from)
            .collect(),
    }))
}

pub async fn remove(
    uploads: Feature<Uploads>,
    User(user): User,
    Path(id): Path<String>,
) -> Answer<Json<Version>> {
    let (policy, freed) = uploads
        .hub
        .write(move |store| {
            let policy = store
                .policy_of(user.id, &id)?
                .ok_or_else(|| Problem::unknown("policy of yours"))?;
            leagues::withdraw(store, &id)?;
            store.remove_version(&policy)?;
            let freed = match &policy.spec.artifact {
                Artifact::File { sha256, .. } => vec![Digest::parse(sha256)?],
                Artifact::Image { image_id, .. } => {
                    let layers =
                        tables::recipe(store, user.id, image_id)?.map(|recipe| recipe.layers);
                    tables::drop_image_if_unused(store, user.id, image_id)?;
                    layers.unwrap_or_default()
                }
                _ => Vec::new(),
            };
            Ok((policy, freed))
        })
        .await?;
    tidy(&uploads, user.id, freed)
        .await
        .map(|()| Json(policy.into()))
}

/// Gives back the room of what `owner` no longer needs. Blobs go only after the records that named them.
pub async fn tidy(uploads: &Feature<Uploads>, owner: i64, freed: Vec<Digest>) -> Answer<()> {
    uploads
        .hub
        .write(move |store| Ok(tables::drop_unclaimed_images(store, owner, UNCLAIMED_FOR)?))
        .await?;
    let keeper = uploads.clone();
    uploads
        .hub
        .write(move |store| {
            let needed = tables::blobs_in_use(store, owner)?;
            keeper.blobs.tidy(owner, &needed, &freed, UNCLAIMED_FOR);
            Ok(())
        })
        .await
}
