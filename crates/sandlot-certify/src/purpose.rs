//! What each of a certification's episodes is for, as options of the runner.

use sandlot_run::plan::{EpisodeSpec, Extent};

#[derive(Clone, Copy)]
pub enum Purpose {
    /// An ordinary episode.
    Play,
    /// The one episode that `coworld` plays.
    Smoke,
    /// The same again, with a spectator who stays.
    Watched,
    /// To see that the game starts and answers.
    Probes,
    /// To see that it refuses wrong tokens.
    Tokens,
    /// A player misbehaves, and only the game is judged.
    Drill,
}

impl Purpose {
    pub fn applied_to(self, spec: &EpisodeSpec) -> EpisodeSpec {
        let mut spec = spec.clone();
        let options = &mut spec.options;
        // A container for each policy in each lane would take longer than all the episodes.
        options.mixes_our_policies = true;
        match self {
            Self::Play => {}
            Self::Smoke => {
                options.as_on_a_host = true;
                options.requires_probes = true;
            }
            Self::Watched => options.records_spectator_feed = true,
            Self::Probes => {
                options.extent = Extent::ProbesOnly;
                options.requires_probes = true;
            }
            Self::Tokens => {
                options.extent = Extent::ProbesOnly;
                options.tries_wrong_tokens = true;
            }
            Self::Drill => options.judges_players = false,
        }
        spec
    }
}
