//! Uploaded bytes, in a folder for each user and named by their digest. Nothing is shared between
//! users, so knowing a digest gives nothing.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use sandlot_base::error::{AtPath, Result};
use sandlot_base::text;
use sandlot_io::files;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use tempfile::TempPath;
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use crate::web::{Answer, Problem, Raw};
use crate::{blocking, lock};

pub const BLOBS: &str = "blobs";
const LARGEST_BLOB: u64 = 2 << 30;
/// What even the smallest blob counts as, which bounds the number of files.
const LEAST_CHARGE: u64 = 256 << 10;

/// 64 hex digits, and so safe as a file's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest(String);

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let hex = text.strip_prefix("sha256:").unwrap_or(&text);
        let is_sound = hex.len() == 64
            && hex
                .bytes()
                .all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        is_sound
            .then(|| Self(hex.to_owned()))
            .ok_or("a digest is `sha256:` and 64 lower-case hex digits")
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl std::fmt::Display for Digest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

impl Digest {
    pub fn parse(text: &str) -> Answer<Self> {
        text.to_owned().try_into().map_err(Problem::invalid)
    }

    pub fn of(hasher: Sha256) -> Self {
        Self(text::hex(&hasher.finalize()))
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(text::sha256_hex(bytes))
    }

    pub fn hex(&self) -> &str {
        &self.0
    }
}

pub struct Blobs {
    root: PathBuf,
    drafts: PathBuf,
    quota: u64,
    /// By owner, the room that drafts have been promised.
    promised: Arc<Mutex<HashMap<i64, u64>>>,
}

/// A blob that is still arriving. Dropping it frees its room.
pub struct Draft {
    owner: i64,
    pub size: u64,
    hasher: Sha256,
    file: TempPath,
    promise: Promise,
}

struct Promise(Arc<Mutex<HashMap<i64, u64>>>, i64, u64);

impl Drop for Promise {
    fn drop(&mut self) {
        lock(&self.0)
            .entry(self.1)
            .and_modify(|promised| *promised -= self.2);
    }
}

impl Blobs {
    pub fn open(folder: &Path, quota: u64) -> Result<Self> {
        let (root, drafts) = (folder.join(BLOBS), folder.join("drafts"));
        let _ = fs::remove_dir_all(&drafts);
        files::create_dir(&root).and(files::create_dir(&drafts))?;
        Ok(Self {
            root,
            drafts,
            quota,
            promised: Arc::default(),
        })
    }

    pub fn path(&self, owner: i64, digest: &Digest) -> PathBuf {
        self.root.join(owner.to_string()).join(&digest.0)
    }

    pub fn size(&self, owner: i64, digest: &Digest) -> Option<u64> {
        self.path(owner, digest)
            .metadata()
            .ok()
            .map(|file| file.len())
    }

    /// A blob as a response, read as it is sent.
    pub async fn send(&self, owner: i64, digest: &Digest) -> Answer<Response> {
        let path = self.path(owner, digest);
        let file = tokio::fs::File::open(&path).await.at("read", &path)?;
        let size = file.metadata().await.at("read", &path)?.len();
        let headers = [
            (CONTENT_TYPE, "application/octet-stream".to_owned()),
            (CONTENT_LENGTH, size.to_string()),
        ];
        Ok((
            headers,
            Body::from_stream(ReaderStream::with_capacity(file, 256 << 10)),
        )
            .into_response())
    }

    fn of(&self, owner: i64) -> impl Iterator<Item = (PathBuf, fs::Metadata)> {
        let entries = fs::read_dir(self.root.join(owner.to_string()))
            .into_iter()
            .flatten()
            .flatten();
        entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
    }

    pub fn draft(&self, owner: i64, size: u64) -> Answer<Draft> {
        if size > LARGEST_BLOB {
            return Err(Problem::new(
                413,
                format!("a blob may hold {}", text::bytes(LARGEST_BLOB)),
            ));
        }
        let file = tempfile::NamedTempFile::new_in(&self.drafts)
            .at("write in", &self.drafts)?
            .into_temp_path();
        let mut draft = Draft {
            owner,
            size: 0,
            hasher: Sha256::new(),
            file,
            promise: Promise(self.promised.clone(), owner, 0),
        };
        self.promise(&mut draft, size).map(|()| draft)
    }

    /// Makes sure that the quota has room for `more` bytes of `draft`.
    fn promise(&self, draft: &mut Draft, more: u64) -> Answer<()> {
        let charge = (draft.size + more)
            .max(LEAST_CHARGE)
            .saturating_sub(draft.promise.2);
        if charge == 0 {
            return Ok(());
        }
        let mut promised = lock(&self.promised);
        let promised = promised.entry(draft.owner).or_default();
        let used = self
            .of(draft.owner)
            .map(|(_, file)| file.len().max(LEAST_CHARGE))
            .sum::<u64>()
            + *promised;
        if used + charge > self.quota {
            let [quota, used] = [self.quota, used].map(text::bytes);
            let fix =
                "remove old versions with DELETE /api/policies/ID, or ask the operator for more";
            return Err(Problem::new(
                413,
                format!("this would pass your quota of {quota}, of which {used} is in use; {fix}"),
            ));
        }
        (*promised, draft.promise.2) = (*promised + charge, draft.promise.2 + charge);
        Ok(())
    }

    pub async fn extend(&self, draft: &mut Draft, mut body: Raw) -> Answer<()> {
        let (limit, path) = (LARGEST_BLOB - draft.size, draft.file.to_path_buf());
        let declared = body.declared_size.filter(|&size| size <= limit);
        self.promise(draft, declared.unwrap_or(0))?;
        let mut file = tokio::fs::OpenOptions::new()
            .append(true)
            .open(&path)
            .await
            .at("write", &path)?;
        while let Some(piece) = body.next(limit).await? {
            self.promise(draft, piece.len() as u64)?;
            draft.size += piece.len() as u64;
            draft.hasher.update(&piece);
            file.write_all(&piece).await.at("write", &path)?;
        }
        Ok(file.flush().await.at("write", &path)?)
    }

    /// The blob is on disk, whole, when this returns.
    pub async fn keep(&self, draft: Draft, expected: &Digest) -> Answer<()> {
        let found = Digest::of(draft.hasher.clone());
        if found != *expected {
            return Err(Problem::new(
                400,
                format!("the bytes have the digest {found}, not {expected}; upload them again"),
            ));
        }
        let path = self.path(draft.owner, expected);
        blocking(move || {
            let Draft {
                file,
                promise: _promise,
                ..
            } = draft;
            let keep = || {
                fs::File::open(&file)?.sync_all()?;
                fs::create_dir_all(path.with_file_name(""))?;
                file.persist(&path)?;
                path.ancestors()
                    .skip(1)
                    .take(2)
                    .try_for_each(|folder| fs::File::open(folder)?.sync_all())
            };
            Ok(keep().at("write", &path)?)
        })
        .await
    }

    /// Removes what `owner` no longer needs: the `freed` at once, and others once no upload can be using them.
    pub fn tidy(
        &self,
        owner: i64,
        needed: &HashSet<Digest>,
        freed: &[Digest],
        unclaimed_for: Duration,
    ) {
        for (path, file) in self.of(owner) {
            let digest = Digest(
                path.file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned(),
            );
            let is_old = file
                .modified()
                .ok()
                .and_then(|at| at.elapsed().ok())
                .is_some_and(|age| age > unclaimed_for);
            if !needed.contains(&digest) && (is_old || freed.contains(&digest)) {
                let _ = fs::remove_file(path);
            }
        }
    }
}
