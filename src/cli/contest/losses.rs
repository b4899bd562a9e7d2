//! How to look at each of A's worst losses.

use std::path::Path;

use sandlot_base::error::Result;
use sandlot_base::text;
use sandlot_bundled::REGISTRY;
use sandlot_run::contest::comparison::{Comparison, Loss};
use sandlot_run::episode::viewing::ReplayFile;
use sandlot_run::plan::Plans;

pub const LOSS_PAGES: [&str; 5] = [
    "loss-1.html",
    "loss-2.html",
    "loss-3.html",
    "loss-4.html",
    "loss-5.html",
];

pub struct View {
    /// A page in the output folder that shows the game. Only a bundled game has one.
    pub page: Option<&'static str>,
    /// It shows the episode, or plays it again if its files were not kept.
    pub command: String,
}

/// One for each loss. This writes the pages.
pub async fn views(comparison: &Comparison, plans: &Plans, manifest: &str) -> Result<Vec<View>> {
    let mut views = Vec::new();
    for (loss, name) in comparison.worst_losses.iter().zip(LOSS_PAGES) {
        let plan = plans.of_episode(loss.episode);
        let Some(folder) = &loss.folder else {
            views.push(View {
                page: None,
                command: plan.repeat_command(loss.seed),
            });
            continue;
        };
        let folder = Path::new(&comparison.run_info.output)
            .join(folder)
            .display()
            .to_string();
        let page = match plan.source.profile.has_our_referee() {
            true => page_of(&folder, loss, plan.labels()).await,
            false => None,
        };
        page.iter()
            .try_for_each(|page| comparison.run_info.write(name, page))?;
        // A replay of a game on the SDK is shown without its rules, which no command may be able to name.
        let manifest = Some(manifest).filter(|_| !plan.source.profile.is_on_the_sdk);
        let command = text::shell_line(
            ["sandlot", "replay"]
                .into_iter()
                .chain(manifest)
                .chain([&*folder]),
        );
        views.push(View {
            page: page.map(|_| name),
            command,
        });
    }
    Ok(views)
}

/// The command for the worst loss that was played to its end and kept.
pub fn worst_to_watch(comparison: &Comparison, views: &[View]) -> Option<String> {
    let mut losses = comparison.worst_losses.iter().zip(views);
    let (loss, view) = losses.find(|(loss, _)| loss.margin.is_some() && loss.folder.is_some())?;
    Some(format!(
        "A's worst, in slot {}: {}",
        loss.slot, view.command
    ))
}

/// `None` if there is no replay, as after a forfeit.
async fn page_of(folder: &str, loss: &Loss, mut names: Vec<String>) -> Option<String> {
    names[loss.slot].insert_str(0, "A: ");
    let replay = ReplayFile::read(folder).await.ok()?;
    Some(replay.as_ours(REGISTRY).ok()?.page(&names).ok()?.html)
}
