//! Keeping an image in the engine for as long as a run uses it.
//!
//! An engine deletes an image that loses its last name: any engine on `docker rmi`, and one with the
//! containerd store also when the name is built again. So a run gives the image a name of its own.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::container::ENGINE_PATIENCE;
use super::owner;
use crate::engine::{Engine, Image};

pub const REPOSITORY: &str = "sandlot-in-use";

static TAGS_MADE: AtomicU64 = AtomicU64::new(0);
static EXITING: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
static RELEASES: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// One name of ours for an image. It is removed when this is dropped.
#[derive(Debug)]
pub struct Hold {
    pub(crate) name: String,
    is_handed_over: Arc<AtomicBool>,
    _guard: DropGuard,
}

impl Hold {
    /// Another process will remove the name.
    pub(crate) fn hand_over(&self) {
        self.is_handed_over.store(true, Ordering::Relaxed);
    }
}

/// Holds `image` until the last copy of the result is dropped. A run can do without, so this never fails.
pub async fn hold(engine: &Engine, image: Image) -> Image {
    // An image with no name cannot lose one, and removing ours would delete it.
    if !image.is_tagged {
        return image;
    }
    let number = TAGS_MADE.fetch_add(1, Ordering::Relaxed);
    let name = format!("{REPOSITORY}:{}.{number}", *owner::THIS_RUN);
    let (engine, held, released) = (engine.clone(), image.clone(), EXITING.child_token());
    let is_handed_over = Arc::<AtomicBool>::default();
    let hold = Hold {
        name: name.clone(),
        is_handed_over: is_handed_over.clone(),
        _guard: released.clone().drop_guard(),
    };
    let (tagged, is_tagged) = tokio::sync::oneshot::channel();
    // One task makes the tag and removes it, so a caller that is cancelled leaves none behind.
    RELEASES.spawn(async move {
        let _ = tagged.send(engine.tag(&held, &name).await);
        released.cancelled().await;
        if !is_handed_over.load(Ordering::Relaxed) {
            engine.untag(&name).await;
        }
    });
    let _ = is_tagged.await;
    Image {
        hold: Some(Arc::new(hold)),
        ..image
    }
}

/// Call this before the process exits. What a killed run leaves, the next one sweeps away.
pub async fn release_images() {
    EXITING.cancel();
    RELEASES.close();
    let _ = tokio::time::timeout(ENGINE_PATIENCE, RELEASES.wait()).await;
}

/// The run that made a tag, if it is a hold.
pub fn holder(tag: &str) -> Option<&str> {
    // Podman puts a registry before every name.
    let tag = tag
        .rsplit('/')
        .next()?
        .strip_prefix(REPOSITORY)?
        .strip_prefix(':')?;
    Some(tag.rsplit_once('.')?.0)
}
