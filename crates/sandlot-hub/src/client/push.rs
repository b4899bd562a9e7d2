//! `upload-policy --server`.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use flate2::Compression;
use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use reqwest::{Method, RequestBuilder, Response};
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::{json, text};
use sandlot_io::files;
use sandlot_io::hashing::Hashing;
use sandlot_run::engine::{Engine, Image, failed};
use sandlot_run::episode::upload;
use sandlot_run::episode::upload::{Subject, refuse_keys_in_the_clear};
use sandlot_run::plan::PlayerFile;
use sandlot_run::registry::Installation;
use sandlot_run::store::{Artifact, PolicyName, Secrets, Spec};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};
use tokio_util::io::ReaderStream;
use url::Url;

use super::archive::Archive;
use super::{Client, safe_address};
use crate::uploads::packing::Packing;
use crate::uploads::wire::*;
use crate::uploads::{Digest, wire};

const GZIPPED_LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";
const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// How an upload is getting on.
pub enum Transfer<'a> {
    /// A blob is about to be sent.
    Begun {
        /// The blob, in words.
        what: &'a str,
        /// In bytes.
        size: u64,
    },
    /// So many more bytes have gone out.
    Sent(u64),
    /// The server has it already.
    Skipped(&'a str),
}

/// Is told how an upload is getting on.
pub type Observer = Arc<dyn Fn(Transfer) + Send + Sync>;

pub(super) enum Source {
    Engine(Box<Engine>, Image),
    File(Archive),
}

/// A blob, ready to be sent.
struct Packed {
    file: File,
    digest: Digest,
    size: u64,
}

impl Client {
    /// `spec` makes the rest of the record, around its artifact.
    pub async fn upload(
        &mut self,
        installation: &Installation,
        subject: Subject,
        name: Option<String>,
        mut secrets: Secrets,
        spec: impl FnOnce(Artifact) -> Spec,
        observer: Observer,
    ) -> Result<Version> {
        self.mask = self.mask.and(secrets.values().map(String::as_str));
        name.as_deref().map(PolicyName::check).transpose()?;
        self.fetch::<Value>(self.request(Method::GET, wire::FLAGS))
            .await?;
        let (source, uploaded_as, run) = match subject {
            Subject::File(path) => {
                let name = name.or(path
                    .file_stem()
                    .map(|stem| files::safe_name(&stem.to_string_lossy())));
                let tags = spec(Artifact::File {
                    sha256: String::new(),
                    size_bytes: 0,
                })
                .tags;
                return self
                    .upload_file(PlayerFile::read(&path)?, name, tags, &observer)
                    .await;
            }
            Subject::Command { .. } => {
                return Err(Error::input("a hub runs no command from your machine")
                    .hint("build an image from it, and upload that"));
            }
            Subject::Image { name: word, run } if Path::new(&word).is_file() => {
                let archive =
                    Archive::open(&word, File::open(&word).at("read", Path::new(&word))?)?;
                (
                    Source::File(archive),
                    Path::new(&word)
                        .file_stem()
                        .unwrap_or_default()
                        .to_string_lossy()
                        .into_owned(),
                    run,
                )
            }
            Subject::Image { name: word, run } => {
                let (engine, image) =
                    upload::inspect(installation.games, &word, &run, &self.mask).await?;
                (
                    Source::Engine(Box::new(engine), image),
                    upload::short_name(&word),
                    run,
                )
            }
            Subject::Bundled { game, player } => {
                upload::check_bundled(installation.games, &game, &player)?;
                let engine = Engine::connect().await?;
                let image = engine.own_image(&installation.binary).await?;
                (
                    Source::Engine(Box::new(engine), image),
                    player.clone(),
                    vec!["sandlot".to_owned(), "player".to_owned(), player],
                )
            }
        };
        let spec = spec(Artifact::Image {
            uploaded_as: String::new(),
            image: String::new(),
            image_id: String::new(),
            run: run.clone(),
        });
        refuse_keys_in_the_clear(&spec, &self.mask)?;
        let container_image_id = self.upload_image(source, uploaded_as, &observer).await?;
        // The calls have one map for all variables.
        secrets = spec.env.into_iter().chain(secrets).collect();
        let policy_secret_env_id = match secrets.is_empty() {
            true => None,
            false => Some(
                self.post::<Id>(
                    wire::SECRETS,
                    &SecretEnv {
                        policy_secret_env: secrets,
                    },
                )
                .await?
                .id,
            ),
        };
        let (run, tags) = (Some(run).filter(|run| !run.is_empty()), Some(spec.tags));
        let new = ImageVersion {
            container_image_id,
            name,
            run,
            policy_secret_env_id,
            resources: spec.resources,
            startup: spec.startup,
            tags,
        };
        self.post(wire::IMAGE_VERSION, &new).await
    }

    async fn upload_file(
        &self,
        file: PlayerFile,
        name: Option<String>,
        tags: Tags,
        observer: &Observer,
    ) -> Result<Version> {
        let new = FileVersion {
            name,
            content_hash: file.sha256,
            size_bytes: file.bytes.len() as u64,
            tags: Some(tags),
        };
        let FileUpload { upload_url, .. } = self.post(wire::BEGIN_FILE, &new).await?;
        self.put_file(upload_url, &file.bytes, "the file", observer)
            .await?;
        self.post(wire::FILE_VERSION, &new).await
    }

    /// With no address, the server has it already.
    pub(super) async fn put_file(
        &self,
        address: Option<String>,
        bytes: &[u8],
        what: &str,
        observer: &Observer,
    ) -> Result<()> {
        let Some(address) = address else {
            observer(Transfer::Skipped(what));
            return Ok(());
        };
        let (request, packed) = (
            self.http.put(safe_address(&address)?),
            Packed::of(bytes).map_err(scratch_failed)?,
        );
        self.stream(request, packed, what, observer).await.map(drop)
    }

    /// Gives the server's id for it.
    pub(super) async fn upload_image(
        &self,
        source: Source,
        name: String,
        observer: &Observer,
    ) -> Result<String> {
        let client_hash = match &source {
            Source::Engine(_, image) => image.id.clone(),
            Source::File(archive) => format!("sha256:{}", text::sha256_hex(&archive.config)),
        };
        let ImageUpload {
            image,
            pre_signed_info,
        } = self
            .post(wire::BEGIN_IMAGE, &NewImage { name, client_hash })
            .await?;
        let Some(info) = pre_signed_info else {
            observer(Transfer::Skipped("the image"));
            return Ok(image.id);
        };
        let archive = match source {
            Source::Engine(engine, image) => export(&engine, &image).await?,
            Source::File(archive) => archive,
        };
        let registry = Registry::of(self, &info, observer)?;
        let mut layers = Vec::new();
        for (index, &place) in archive.layers.iter().enumerate() {
            let what = format!("layer {} of {}", index + 1, archive.layers.len());
            let packed =
                archive
                    .layer(place)
                    .and_then(Packed::gzipped)
                    .map_err(|error| match error.raw_os_error() {
                        Some(_) => scratch_failed(error),
                        None => Error::input(format!("{what} of the image is damaged"))
                            .cause(error)
                            .hint("build or save the image again"),
                    })?;
            layers.push(registry.push(packed, GZIPPED_LAYER, &what).await?);
        }
        let config = registry
            .push(
                Packed::of(&archive.config[..]).map_err(scratch_failed)?,
                CONFIG,
                "the config",
            )
            .await?;
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers});
        let request = registry.request(Method::PUT, &format!("manifests/{}", info.tag))?;
        self.send(
            request
                .header(CONTENT_TYPE, MANIFEST)
                .body(json::compact(&manifest)),
        )
        .await?;
        Ok(self
            .post::<wire::Image>(wire::COMPLETE_IMAGE, &Id { id: image.id })
            .await?
            .id)
    }

    async fn stream(
        &self,
        request: RequestBuilder,
        blob: Packed,
        what: &str,
        observer: &Observer,
    ) -> Result<Response> {
        observer(Transfer::Begun {
            what,
            size: blob.size,
        });
        let observer = observer.clone();
        let pieces = ReaderStream::with_capacity(tokio::fs::File::from_std(blob.file), 256 << 10);
        let body = reqwest::Body::wrap_stream(
            pieces.inspect_ok(move |piece| observer(Transfer::Sent(piece.len() as u64))),
        );
        self.send(
            request
                .header(CONTENT_TYPE, "application/octet-stream")
                .header(CONTENT_LENGTH, blob.size)
                .body(body),
        )
        .await
    }
}

struct Registry<'a> {
    client: &'a Client,
    base: Url,
    authorization: String,
    observer: &'a Observer,
}

impl<'a> Registry<'a> {
    fn of(client: &'a Client, info: &PushInfo, observer: &'a Observer) -> Result<Self> {
        let is_plain = info
            .endpoint_url
            .as_ref()
            .is_some_and(|url| url.starts_with("http://"));
        let (host, prefix) = info
            .registry
            .split_at(info.registry.find('/').unwrap_or(info.registry.len()));
        let base = safe_address(&format!(
            "{}://{host}/v2{prefix}/{}/",
            if is_plain { "http" } else { "https" },
            info.repository
        ))?;
        Ok(Self {
            client,
            base,
            authorization: format!("Basic {}", info.authorization_token),
            observer,
        })
    }

    fn request(&self, method: Method, place: &str) -> Result<RequestBuilder> {
        let url = safe_address(self.base.join(place).as_ref().map_or(place, Url::as_str))?;
        Ok(self
            .client
            .http
            .request(method, url)
            .header(AUTHORIZATION, &self.authorization))
    }

    /// Gives the blob's descriptor.
    async fn push(&self, blob: Packed, media_type: &str, what: &str) -> Result<Value> {
        let (client, digest) = (self.client, blob.digest.to_string());
        let descriptor = json!({"mediaType": media_type, "digest": digest, "size": blob.size});
        if client
            .try_send(self.request(Method::HEAD, &format!("blobs/{digest}"))?)
            .await?
            .status()
            == 200
        {
            (self.observer)(Transfer::Skipped(what));
            return Ok(descriptor);
        }
        let next = |response: Response| {
            response
                .headers()
                .get(LOCATION)
                .and_then(|place| Some(place.to_str().ok()?.to_owned()))
        };
        // With its size, a hub can refuse a blob before it is sent. A refusal halfway would look like a lost connection.
        let begin = self
            .request(Method::POST, "blobs/uploads/")?
            .query(&[("size", blob.size)]);
        let first = next(client.send(begin).await?).unwrap_or_default();
        let second = next(
            client
                .stream(
                    self.request(Method::PATCH, &first)?,
                    blob,
                    what,
                    self.observer,
                )
                .await?,
        );
        client
            .send(
                self.request(Method::PUT, &second.unwrap_or(first))?
                    .query(&[("digest", digest)])
                    .header(CONTENT_LENGTH, 0),
            )
            .await?;
        Ok(descriptor)
    }
}

impl Packed {
    fn of(content: impl Read) -> io::Result<Self> {
        let (mut content, mut file) = (Hashing(content, Sha256::new()), tempfile::tempfile()?);
        let size = io::copy(
            &mut BufReader::with_capacity(256 << 10, &mut content),
            &mut file,
        )?;
        file.rewind().map(|()| Self {
            file,
            digest: Digest::of(content.1),
            size,
        })
    }

    /// The same layer always gives the same bytes, so a server that has it can say so.
    fn gzipped(layer: impl Read) -> io::Result<Self> {
        let mut layer = BufReader::with_capacity(256 << 10, layer);
        match Packing::of(&mut layer)? {
            Packing::Gzip => Self::of(layer),
            other => Self::of(flate2::read::GzEncoder::new(
                other.unpack(layer),
                Compression::fast(),
            )),
        }
    }
}

async fn export(engine: &Engine, image: &Image) -> Result<Archive> {
    let (mut file, mut pieces) = (
        tempfile::tempfile().map_err(scratch_failed)?,
        engine.api.export_image(&image.id),
    );
    while let Some(piece) = pieces.next().await {
        file.write_all(&piece.map_err(failed(format!("save {}", image.name)))?)
            .map_err(scratch_failed)?;
    }
    Archive::open(&format!("what the engine saved of {}", image.name), file)
}

fn scratch_failed(error: io::Error) -> Error {
    Error::io("write in", &std::env::temp_dir(), &error)
}
