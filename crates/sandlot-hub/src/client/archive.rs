//! What `docker image save` writes, in Docker's layout or in OCI's.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use serde_json::Value;

const LARGEST_JSON: u64 = 4 << 20;
/// For links to links, and for indexes of indexes.
const MOST_HOPS: usize = 8;

/// Where something begins in the file, and its length.
type Place = (u64, u64);

/// An image in a tar file, as `docker save` writes it.
pub struct Archive {
    file: File,
    /// The image's config.
    pub config: Vec<u8>,
    /// Where its layers are in the file, the lowest first.
    pub layers: Vec<Place>,
}

enum Member {
    Bytes(u64, u64),
    Link(PathBuf),
}

struct Listing<'a>(&'a File, HashMap<PathBuf, Member>);

impl Archive {
    /// Finds the image in `file`. `name` is what messages call that.
    pub fn open(name: &str, file: File) -> Result<Self> {
        let (config, layers) = Listing::of(&file)
            .and_then(|listing| listing.image())
            .map_err(|why| {
                Error::input(format!("{name} is not an image archive"))
                    .cause(why)
                    .hint("make one with `docker image save -o FILE IMAGE`")
            })?;
        Ok(Self {
            file,
            config,
            layers,
        })
    }

    /// One at a time, since they share the file's position.
    pub fn layer(&self, place: Place) -> io::Result<impl Read> {
        section(&self.file, place)
    }
}

fn section(mut file: &File, (start, size): Place) -> io::Result<impl Read> {
    file.seek(SeekFrom::Start(start)).map(|_| file.take(size))
}

fn normal(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::Normal(name) => plain.push(name),
            Component::ParentDir => drop(plain.pop()),
            _ => {}
        }
        plain
    })
}

impl<'a> Listing<'a> {
    fn of(mut file: &'a File) -> io::Result<Self> {
        let (length, mut members) = (file.metadata()?.len(), HashMap::new());
        file.rewind()?;
        for entry in tar::Archive::new(file).entries_with_seek()? {
            let entry = entry?;
            let (path, start) = (normal(&entry.path()?), entry.raw_file_position());
            let member = match entry.link_name()? {
                Some(target) if entry.header().entry_type().is_symlink() => {
                    Member::Link(normal(&path.with_file_name(&*target)))
                }
                Some(target) => Member::Link(normal(&target)),
                None if start.saturating_add(entry.size()) > length => {
                    return Err(io::Error::other("it is cut short"));
                }
                None => Member::Bytes(start, entry.size()),
            };
            members.insert(path, member);
        }
        Ok(Self(file, members))
    }

    fn place(&self, name: &Value) -> io::Result<Place> {
        let name = name.as_str().unwrap_or_default();
        let mut path = &normal(Path::new(
            &name
                .strip_prefix("sha256:")
                .map_or(name.to_owned(), |hex| format!("blobs/sha256/{hex}")),
        ));
        for _ in 0..MOST_HOPS {
            match self.1.get(path) {
                Some(&Member::Bytes(start, size)) => return Ok((start, size)),
                Some(Member::Link(target)) => path = target,
                None => break,
            }
        }
        Err(io::Error::other(format!("it lacks `{name}`")))
    }

    fn bytes(&self, name: &Value) -> io::Result<Vec<u8>> {
        let (place, mut bytes) = (self.place(name)?, Vec::new());
        if place.1 > LARGEST_JSON {
            let limit = text::bytes(LARGEST_JSON);
            return Err(io::Error::other(format!(
                "{name} is larger than the limit of {limit}"
            )));
        }
        section(self.0, place)?
            .read_to_end(&mut bytes)
            .map(|_| bytes)
    }

    fn json(&self, name: &Value) -> io::Result<Value> {
        Ok(serde_json::from_slice(&self.bytes(name)?)?)
    }

    fn image(&self) -> io::Result<(Vec<u8>, Vec<Place>)> {
        let each = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let (config, layers) = match self.json(&"manifest.json".into()) {
            Ok(images) if images.get(1).is_some() => {
                return Err(io::Error::other("it holds several images"));
            }
            Ok(images) => (images[0]["Config"].clone(), each(&images[0]["Layers"])),
            Err(_) => {
                let mut node = self.json(&"index.json".into())?;
                for _ in 0..MOST_HOPS {
                    // An index also lists attestations, and platforms that were not saved.
                    let is_here = |child: &Value| {
                        child["platform"]["os"] != "unknown" && self.place(&child["digest"]).is_ok()
                    };
                    let Some(child) = each(&node["manifests"]).into_iter().find(is_here) else {
                        break;
                    };
                    node = self.json(&child["digest"])?;
                }
                (
                    node["config"]["digest"].clone(),
                    each(&node["layers"])
                        .iter()
                        .map(|layer| layer["digest"].clone())
                        .collect(),
                )
            }
        };
        Ok((
            self.bytes(&config)?,
            layers
                .iter()
                .map(|layer| self.place(layer))
                .collect::<io::Result<_>>()?,
        ))
    }
}
