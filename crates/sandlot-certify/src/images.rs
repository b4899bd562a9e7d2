//! `images-reachable`, and the images' part of `public-safe`.

use std::sync::Arc;

use sandlot_base::error::{Kind, Result};
use sandlot_base::text;
use sandlot_run::build;
use sandlot_run::engine::Image;
use sandlot_run::episode::{Control, Source};
use sandlot_run::plan::EngineCache;

use crate::step::{Finding, Step};

/// The step, and the manifest's images that are on this machine afterwards.
pub async fn reachable(
    source: &Source,
    engine_cache: &EngineCache,
    control: &Control,
) -> Result<(Step, Vec<Arc<Image>>)> {
    let (engine, document) = (engine_cache.engine().await?, &source.manifest.document);
    let (mut seen, mut images, mut findings) = (Vec::new(), Vec::new(), Vec::new());
    for pointer in build::runnables(document) {
        let name = document
            .pointer(&pointer)
            .and_then(|runnable| runnable["image"].as_str());
        let Some(name) = name.filter(|name| !seen.contains(name)) else {
            continue;
        };
        seen.push(name);
        // An image that is never started here need only exist somewhere.
        let is_started = ["/game/runnable", "/player/", "/commissioner/"]
            .iter()
            .any(|section| pointer.starts_with(section));
        let found = match is_started {
            true => engine_cache.image(name, source, control).await,
            false => engine.image(name).await.map(|image| image.map(Arc::new)),
        };
        match found {
            Ok(Some(image)) => images.push(image),
            Ok(None) if !is_started && engine.is_in_registry(name).await => {}
            Ok(None) => findings.push(Finding::new(format!(
                "the image {name} ({}) is not on this machine; `sandlot build` the project, or `docker pull {name}`",
                pointer[1..].replace('/', ".")
            ))),
            Err(error) if error.kind == Kind::Machine => return Err(error),
            Err(error) => findings.push(error.into()),
        }
    }
    Ok((
        Step::unless(
            findings,
            "image_unreachable",
            format!("{} found", text::count(seen.len(), "image")),
        ),
        images,
    ))
}
