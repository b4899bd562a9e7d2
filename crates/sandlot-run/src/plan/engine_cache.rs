//! The engine and its images, asked for once however many plans need them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_io::files;
use serde::Deserialize;
use tokio::sync::{Mutex, OnceCell};

use crate::engine::{Engine, Image, PLATFORM_VARIABLE, Reference};
use crate::episode::{Control, Source};
use crate::registry::OWN_IMAGE;
use crate::runtime::cluster::OWN_NAME;
use crate::runtime::hold;

/// Remembers the engine and its images, for plans that are made together.
#[derive(Default)]
pub struct EngineCache {
    engine: OnceCell<Result<Engine>>,
    images: Mutex<HashMap<String, Arc<Image>>>,
}

/// `coworld_images.json`, which `coworld download` leaves beside a manifest.
#[derive(Deserialize)]
struct PublicImages {
    images: Vec<PublicImage>,
}

#[derive(Deserialize)]
struct PublicImage {
    local_image: String,
    public_image_uri: String,
}

impl EngineCache {
    /// Connects on the first call.
    pub async fn engine(&self) -> Result<&Engine> {
        self.engine
            .get_or_init(Engine::connect)
            .await
            .as_ref()
            .map_err(Clone::clone)
    }

    /// An image that a cluster will pull, with what this machine happens to know of it.
    pub async fn cluster_image(&self, name: &str) -> Result<Option<Arc<Image>>> {
        let image = match self.engine().await {
            _ if name == OWN_IMAGE => Some(Image {
                is_ours: true,
                ..Image::unseen(OWN_NAME)
            }),
            Ok(engine) => engine.image(name).await?,
            Err(_) => None,
        };
        Ok(image
            .or_else(|| Reference::parse(name).map(|_| Image::unseen(name)))
            .map(Arc::new))
    }

    /// The image, pulled first if its name or the manifest's folder says from where.
    pub async fn image(
        &self,
        name: &str,
        source: &Source,
        control: &Control,
    ) -> Result<Option<Arc<Image>>> {
        let (engine, mut known) = (self.engine().await?, self.images.lock().await);
        if let Some(image) = known.get(name) {
            return Ok(Some(image.clone()));
        }
        let found = if name == OWN_IMAGE {
            Some(engine.own_image(&source.installation.binary).await?)
        } else {
            engine.image(name).await?
        };
        let image = match found {
            Some(image) => image,
            None => {
                let Some(remote) = remote_name(name, source.folder())? else {
                    return Ok(None);
                };
                control.note(format!("pulling {remote}"));
                let pulled = engine.pull(&remote, None).await?;
                if remote == name {
                    pulled
                } else {
                    engine.tag(&pulled, name).await?
                }
            }
        };
        if image.platform != engine.platform {
            let native = &engine.platform;
            let advice = match std::env::var(PLATFORM_VARIABLE) {
                Ok(chosen) if chosen.starts_with(&image.platform) => {
                    format!("unset {PLATFORM_VARIABLE}, and build or pull it again")
                }
                _ => format!("build it with `--platform {native}`"),
            };
            control.warn(format!(
                "the image {name} is for {} and the engine is {native}, so it will be emulated or fail to start, \
                 and its timings will mislead; {advice}",
                image.platform,
            ));
        }
        if let Some(warning) = engine
            .features
            .missing_limits()
            .filter(|_| known.is_empty())
        {
            control.warn(warning);
        }
        // The name of our own image follows from its content, so no build moves it.
        let image = if name == OWN_IMAGE {
            image
        } else {
            hold(engine, image).await
        };
        Ok(Some(
            known
                .entry(name.to_owned())
                .or_insert(Arc::new(image))
                .clone(),
        ))
    }
}

fn remote_name(name: &str, folder: Option<&Path>) -> Result<Option<String>> {
    if let Some(path) = folder
        .map(|folder| folder.join("coworld_images.json"))
        .filter(|path| path.is_file())
    {
        let listed: PublicImages =
            json::parse(&path.display().to_string(), &files::read_text(&path)?)?;
        if let Some(image) = listed
            .images
            .into_iter()
            .find(|image| image.local_image == name)
        {
            return Ok(Some(image.public_image_uri));
        }
    }
    Ok(Reference::parse(name)
        .filter(Reference::names_a_registry)
        .map(|_| name.to_owned()))
}
