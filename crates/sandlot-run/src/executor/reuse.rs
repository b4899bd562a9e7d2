//! What an earlier episode left in a container can fail a sound program, so a failure in reused
//! containers counts only if fresh ones repeat it.

use std::path::Path;

use sandlot_base::error::Result;

use crate::episode::play::{Episode, Played, play};
use crate::episode::{Control, Party};
use crate::runtime::Lane;

pub(super) async fn play_and_confirm(
    episode: Episode<'_>,
    lane: &Lane,
    folder: &Path,
    control: &Control,
) -> Result<Played> {
    let played = play(episode, lane, folder, control).await?;
    if !played.seen.was_reusing {
        return Ok(played);
    }
    let first_failure = match played
        .record
        .as_ref()
        .and_then(|record| record.failure.as_ref())
    {
        Some(failure) if failure.party != Party::Host => failure.message.clone(),
        _ => {
            lane.note_reuse(false);
            return Ok(played);
        }
    };
    drop(played);

    lane.set_reuse(false);
    let mut played = play(episode, lane, folder, control).await?;
    let passed = played
        .record
        .as_mut()
        .filter(|record| record.failure.is_none());
    let goes_on_reusing = lane.note_reuse(passed.is_some());
    lane.set_reuse(goes_on_reusing);
    if let Some(record) = passed {
        record.failed_under_reuse = true;
        let consequence = if goes_on_reusing {
            "either that is chance, or it needs --no-reuse-containers"
        } else {
            "this job goes on as with --no-reuse-containers"
        };
        control.warn(format!(
            "episode {} failed in reused containers ({first_failure}) and passed in fresh ones; \
             {consequence}",
            episode.number
        ));
    }
    Ok(played)
}
