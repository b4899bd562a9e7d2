//! sandlot's own image, made from the running binary: no registry, no compiler, no base image.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use bollard::query_parameters::ImportImageOptions;
use futures_util::TryStreamExt;
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::text::{hex, sha256_hex};
use sandlot_io::hashing::Hashing;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Engine, Image, failed, go_architecture};

/// The label that marks an image of sandlot itself.
pub const OWN_IMAGE_LABEL: &str = "sandlot.image";
/// The name that the release workflow gives the image.
const RELEASED_IMAGE: &str = concat!("sandlot:", env!("CARGO_PKG_VERSION"));
const PROGRAMS: &str = "usr/local/bin";
const CA_ROOTS: &str = "etc/ssl/certs/ca-certificates.crt";
const HOST_CA_ROOTS: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// Older C libraries load these to look a name up, so the loader does not list them.
const RESOLVERS: [&str; 3] = ["libnss_files.so.2", "libnss_dns.so.2", "libresolv.so.2"];

impl Engine {
    /// Whether the running binary is one that this engine's containers can run.
    pub fn can_run_this_binary(&self) -> bool {
        self.platform
            == format!(
                "{}/{}",
                std::env::consts::OS,
                go_architecture(std::env::consts::ARCH)
            )
    }

    /// The image of this version of sandlot: made from `binary` if the engine can run
    /// that, and otherwise the released one, which the user has loaded.
    pub async fn own_image(&self, binary: &Path) -> Result<Image> {
        if self.can_run_this_binary() {
            let labels = json!({OWN_IMAGE_LABEL: env!("CARGO_PKG_VERSION")});
            return self.image_of_binary(binary, "sandlot", labels).await;
        }
        let released = self.image(RELEASED_IMAGE).await?;
        released.filter(|image| image.is_ours).ok_or_else(|| {
            let architecture = self.platform.rsplit('/').next().unwrap_or_default();
            Error::machine(format!("this binary cannot run in a {} container", self.platform))
                .cause(format!("and the engine does not have the image {RELEASED_IMAGE}"))
                .hint(format!(
                    "`docker load -i sandlot-image-{architecture}.tar.gz`, from this version's release; \
                     or `docker build -t {RELEASED_IMAGE} .` in a checkout of sandlot"
                ))
        })
    }

    /// An image with `binary` on its PATH as `program`, which also names the image. The same files
    /// give the same id, so it is loaded once.
    pub(crate) async fn image_of_binary(
        &self,
        binary: &Path,
        program: &str,
        labels: Value,
    ) -> Result<Image> {
        let inside = format!("{PROGRAMS}/{program}");
        let sources = sources(binary, &inside).await?;
        // Most runs need only the hash, so the layer is not held in memory for that.
        let digest = hex(&layer(&sources, Hashing(io::sink(), Sha256::new()))?
            .1
            .finalize());
        let config = json!({
            "architecture": go_architecture(std::env::consts::ARCH),
            "os": "linux",
            "created": "2000-01-01T00:00:00Z",
            "config": {
                "Entrypoint": [format!("/{inside}")],
                "Env": ["PATH=/usr/local/bin", "LD_LIBRARY_PATH=/lib"],
                "Labels": labels,
            },
            "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{digest}")]},
            "history": [{"created": "2000-01-01T00:00:00Z", "created_by": "sandlot build"}],
        })
        .to_string();
        let name = format!("{program}:bin-{}", &sha256_hex(config.as_bytes())[..12]);
        if let Some(image) = self.image(&name).await? {
            return Ok(image);
        }
        let index = json!([{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]);
        let files = [
            ("layer.tar", layer(&sources, Vec::new())?),
            ("config.json", config.into()),
            ("manifest.json", index.to_string().into()),
        ];
        let files = files
            .iter()
            .map(|(name, bytes)| (Path::new(name), bytes.len() as u64, &bytes[..]));
        let archive = archive(files.collect(), Vec::new())?;
        let options = ImportImageOptions {
            quiet: true,
            ..Default::default()
        };
        let loading = self
            .api
            .import_image(options, bollard::body_full(archive.into()), None);
        loading
            .try_collect::<Vec<_>>()
            .await
            .map_err(failed("load sandlot's image"))?;
        self.image(&name)
            .await?
            .ok_or_else(|| Error::machine("the engine lost sandlot's image"))
    }
}

/// Each file's place in the image, and here.
async fn sources(program: &Path, inside: &str) -> Result<Vec<(PathBuf, PathBuf)>> {
    let mut sources = vec![(PathBuf::from(inside), program.to_owned())];
    sources.extend(libraries(program).await?);
    let roots = HOST_CA_ROOTS
        .iter()
        .map(PathBuf::from)
        .find(|path| path.is_file());
    sources.push((
        CA_ROOTS.into(),
        roots.ok_or_else(|| {
            Error::machine("this machine has no CA roots to put into the image")
                .hint("install the ca-certificates package")
        })?,
    ));
    Ok(sources)
}

fn layer<W: Write>(sources: &[(PathBuf, PathBuf)], into: W) -> Result<W> {
    let files = sources.iter().map(|(inside, source)| {
        let file = File::open(source).at("read", source)?;
        Ok((&**inside, file.metadata().at("read", source)?.len(), file))
    });
    archive(files.collect::<Result<_>>()?, into)
}

/// Whether one of the [`libraries`] is the loader.
pub(crate) fn is_loader(library: &Path) -> bool {
    library
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-"))
}

/// The loader and libraries that `program` runs with: each one's place in the image, and here.
pub async fn libraries(program: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    // With this variable the loader lists them and exits; a static binary prints its version.
    let mut command = tokio::process::Command::new(program);
    command
        .arg("--version")
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .env_remove("LD_PRELOAD");
    let listing = command.output().await.at("run", program)?.stdout;
    let mut found = Vec::new();
    for line in String::from_utf8_lossy(&listing).lines() {
        let Some((entry, _address)) = line.trim().rsplit_once(" (") else {
            continue;
        };
        let (name, source) = entry.split_once(" => ").unwrap_or((entry, entry));
        let source = Path::new(source);
        if name == "libc.so.6" {
            let resolvers =
                RESOLVERS.map(|name| (Path::new("lib").join(name), source.with_file_name(name)));
            found.extend(resolvers.into_iter().filter(|(_, source)| source.is_file()));
        }
        if source.is_absolute() {
            let inside = name
                .strip_prefix('/')
                .map_or_else(|| Path::new("lib").join(name), PathBuf::from);
            found.push((inside, source.to_owned()));
        }
    }
    Ok(found)
}

/// A tar whose bytes depend on nothing but these files.
fn archive<W: Write>(mut files: Vec<(&Path, u64, impl Read)>, into: W) -> Result<W> {
    let pack = || -> io::Result<W> {
        let mut tar = tar::Builder::new(into);
        let mut add = |path: &Path, kind, size, content: &mut dyn Read| {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(kind);
            header.set_mode(0o755);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(0);
            header.set_size(size);
            tar.append_data(&mut header, path, content)
        };
        let folders = files.iter().flat_map(|(path, ..)| path.ancestors().skip(1));
        for folder in folders
            .filter(|folder| *folder != Path::new(""))
            .collect::<std::collections::BTreeSet<_>>()
        {
            add(folder, tar::EntryType::Directory, 0, &mut io::empty())?;
        }
        for (path, size, content) in &mut files {
            add(path, tar::EntryType::Regular, *size, content)?;
        }
        tar.into_inner()
    };
    pack().map_err(|error| Error::machine("cannot pack sandlot's image").cause(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_engine_that_cannot_run_this_binary_uses_the_released_image() {
        let info = json!({"OSType": "linux", "Architecture": "s390x"});
        let error = Engine::stand_in(info.clone(), &[])
            .await
            .own_image(Path::new("sandlot"))
            .await
            .unwrap_err();
        assert!(
            error
                .hint
                .unwrap()
                .starts_with("`docker load -i sandlot-image-s390x.tar.gz`")
        );

        let released = json!({"Id": "sha256:1", "Config": {"Labels": {OWN_IMAGE_LABEL: "source"}}});
        let path = format!("/images/{RELEASED_IMAGE}/json");
        let engine = Engine::stand_in(info, &[(&path, released)]).await;
        assert_eq!(
            engine.own_image(Path::new("sandlot")).await.unwrap().id,
            "sha256:1"
        );
    }
}
