//! One episode with a user's images, in the least time.
//!
//! Starting and stopping containers is most of that time. Under supervisors, the players' containers
//! can start beside the game's, and an exit shows before the engine has taken a container down.

use std::path::Path;

use sandlot_base::error::Result;

use super::Executor;
use crate::episode::play::{Episode, Played, play};
use crate::episode::{Control, ErrorType, Party, Phase, Record, Scratch};
use crate::plan::{Plan, Seat};
use crate::runtime::sweep::Leftovers;
use crate::runtime::{Hold, Lane, Program};

impl Executor {
    /// Whether it gains enough. Someone else's game takes seconds anyway, and our own policies have
    /// a quicker way already.
    pub fn can_hurry(plan: &Plan) -> bool {
        let mut players = plan.seats.iter().filter_map(Seat::launch);
        plan.engine
            .as_ref()
            .is_some_and(|it| it.can_run_this_binary())
            && plan.source.profile.has_our_referee()
            && players.any(|it| it.program.is_container() && !it.is_self_contained)
            && !plan.options.follow
    }

    /// Gets ready for one episode of `plan`. As for [`Self::reuse_containers`], `scratch` has to
    /// outlive the executor.
    pub async fn hurry(&mut self, plan: &Plan, scratch: &Scratch, control: &Control) {
        let lane = Lane::new(self.engine.clone(), None);
        let network = lane.open_network(plan.shared_network());
        let ((), supervisor) = tokio::join!(network, plan.supervisor(scratch, control));
        self.idle_lanes()
            .push(lane.supervised_by(supervisor.ok().flatten()));
        self.is_hurried = true;
    }

    /// In place of [`Self::close`], leaves the removing to another process. Says whether it could.
    pub async fn close_in_the_background(&self, plan: &Plan) -> bool {
        let Some(lane) = self.idle_lanes().pop() else {
            return false;
        };
        // The engine will not remove an image's last name while it has a container. So our names go
        // last, and the user can remove theirs at once.
        let holds = || {
            plan.launches().filter_map(|launch| match &launch.program {
                Program::Container { image, .. } => image.hold.as_deref(),
                Program::Host { .. } => None,
            })
        };
        let leftovers = Leftovers {
            tags: holds().map(|hold| hold.name.clone()).collect(),
            ..lane.leftovers().await
        };
        let started = leftovers.remove_in_the_background(&plan.source.installation.binary);
        match started {
            Ok(()) => holds().for_each(Hold::hand_over),
            Err(_) => self.idle_lanes().push(lane),
        }
        started.is_ok()
    }
}

/// The containers are new, so a failure in them counts, unless the supervisor may be its cause.
pub(super) async fn play_once(
    episode: Episode<'_>,
    lane: &Lane,
    folder: &Path,
    control: &Control,
) -> Result<Played> {
    let played = play(episode, lane, folder, control).await?;
    if !played.seen.was_reusing || !played.record.as_ref().is_some_and(could_not_start) {
        return Ok(played);
    }
    lane.set_reuse(false);
    play(episode, lane, folder, control).await
}

/// A program may insist on being its container's first process, and a folder may allow no programs.
fn could_not_start(record: &Record) -> bool {
    record.failure.as_ref().is_some_and(|failure| {
        let never_connected = failure
            .slot
            .is_some_and(|slot| record.absent.contains(&slot));
        failure.phase < Phase::Play
            || failure.party == Party::Player
                && failure.error_type == ErrorType::PlayerError
                && never_connected
    })
}
