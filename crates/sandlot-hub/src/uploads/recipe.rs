//! An uploaded image as the hub will make it again: its layers, and a config of the hub's own.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::PathBuf;

use sandlot_base::mask::Mask;
use sandlot_base::{json, key_shapes, text};
use sandlot_io::files;
use sandlot_io::hashing::Hashing;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::Digest;
use super::packing::Packing;

/// As many as an engine can stack.
const MOST_LAYERS: usize = 125;
const LARGEST_CONFIG: u64 = 1 << 20;
const LARGEST_UNPACKED: u64 = 16 << 30;

#[derive(Clone, Serialize, Deserialize)]
pub struct OciManifest {
    pub config: Descriptor,
    pub layers: Vec<Descriptor>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Descriptor {
    pub digest: Digest,
}

/// All of an uploader's config that is kept: no labels, volumes, health check or history.
#[derive(Serialize, Deserialize)]
struct Config {
    architecture: String,
    os: String,
    #[serde(default)]
    config: Command,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Command {
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
    env: Option<Vec<String>>,
    working_dir: Option<String>,
    user: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Recipe {
    pub config: Value,
    pub layers: Vec<Digest>,
}

impl OciManifest {
    pub fn check(&self, is_uploaded: impl Fn(&Digest) -> bool) -> Result<(), String> {
        if !(1..=MOST_LAYERS).contains(&self.layers.len()) {
            return Err(format!("an image has 1 to {MOST_LAYERS} layers"));
        }
        let missing = self
            .layers
            .iter()
            .chain([&self.config])
            .find(|blob| !is_uploaded(&blob.digest));
        missing.map_or(Ok(()), |blob| {
            Err(format!("you have not uploaded the blob {}", blob.digest))
        })
    }
}

impl Recipe {
    /// `id` makes the image unlike any other, so that removing it can never remove another.
    pub fn check(
        id: &str,
        manifest: &OciManifest,
        path: impl Fn(&Digest) -> PathBuf,
    ) -> Result<Self, String> {
        let source = files::read(&path(&manifest.config.digest), LARGEST_CONFIG);
        let source = source.map_err(|_| {
            format!(
                "the config is missing, or larger than {}",
                text::bytes(LARGEST_CONFIG)
            )
        })?;
        let config: Config = json::parse("the image's config", &String::from_utf8_lossy(&source))
            .map_err(|error| error.message)?;
        if config.os != "linux" {
            return Err("the image must be for Linux".to_owned());
        } else if let Some(kind) = config
            .config
            .env
            .iter()
            .flatten()
            .find_map(|pair| key_shapes::find_any(pair, &Mask::default()))
        {
            return Err(format!(
                "the image's environment holds {kind}; build it without, and pass that with --secret-env"
            ));
        }
        // An engine that has a layer of some id uses it and ignores the bytes that come with the id.
        // So the uploader's ids, which could name another user's layers, are never passed on.
        let (mut room, layers) = (
            LARGEST_UNPACKED,
            manifest.layers.iter().map(|layer| layer.digest.clone()),
        );
        let unpacked = |digest: Digest| {
            unpacked_digest(File::open(path(&digest)), &mut room)
                .map_err(|why| format!("the layer {digest}: {why}"))
        };
        let ids = layers
            .clone()
            .map(unpacked)
            .collect::<Result<Vec<_>, _>>()?;
        let mut config = json::value(&config);
        config["config"]["Labels"] = json!({"sandlot.upload": id});
        config["rootfs"] = json!({"type": "layers", "diff_ids": ids});
        Ok(Self {
            config,
            layers: layers.collect(),
        })
    }
}

/// Reads a layer through, as a tar that unpacks to less than `room` bytes, which it then takes.
fn unpacked_digest(layer: io::Result<impl Read>, room: &mut u64) -> Result<Digest, String> {
    let mut left = *room;
    let read = || {
        let mut layer = BufReader::new(layer?);
        let plain = Packing::of(&mut layer)?.unpack(layer);
        let mut plain = Hashing(plain.take(*room), Sha256::new());
        // Raw entries, since a long name would be read into memory.
        let listed = tar::Archive::new(&mut plain)
            .entries()?
            .raw(true)
            .try_for_each(|entry| entry.map(drop));
        let rest = listed.and_then(|()| io::copy(&mut plain, &mut io::sink()));
        left = plain.0.limit();
        rest.map(|_| Digest::of(plain.1))
    };
    match (read(), left) {
        (_, 0) => Err(format!(
            "with it the image unpacks to more than {}",
            text::bytes(LARGEST_UNPACKED)
        )),
        (Ok(digest), _) => {
            *room = left;
            Ok(digest)
        }
        (Err(_), _) => Err("it is not a tar, plain or packed with gzip or zstd".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layers_id_is_that_of_its_unpacked_bytes_within_the_room() {
        let (tar, mut room) = (vec![0; 10_240], 25_000);
        let mut digest = |layer: &[u8]| unpacked_digest(Ok(layer), &mut room);
        assert_eq!(digest(&tar).unwrap().hex(), text::sha256_hex(&tar));
        assert!(digest(&[7; 600]).unwrap_err().contains("not a tar"));
        assert_eq!(
            digest(&files::gzip(&tar)).unwrap().hex(),
            text::sha256_hex(&tar)
        );
        assert!(
            digest(&files::gzip(&tar))
                .unwrap_err()
                .contains("unpacks to more")
        );
    }
}
