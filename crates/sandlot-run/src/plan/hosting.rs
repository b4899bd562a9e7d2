//! What a hub changes in a plan, since it runs other people's programs.

use std::collections::BTreeMap;
use std::sync::Arc;

use sandlot_manifest::Limits;
use sandlot_relay::Budget;

use super::Launch;
use crate::runtime::cluster::PodHost;
use crate::runtime::{Program, Trust};

/// A longer secret is no key that a program would print whole, and would slow every log.
const LONGEST_MASKED: usize = 64 << 10;

/// The terms of an episode on a hub. They go with [`Options::confinement`](super::Options).
#[derive(Clone)]
pub struct Hosting {
    /// The game was uploaded, so it and its own players are a stranger's code too.
    pub is_a_strangers_game: bool,
    /// The secrets of such a game, by their `secret://` addresses.
    pub game_secrets: BTreeMap<String, Arc<[u8]>>,
    /// The most that a stranger's program gets, whatever it asks for.
    pub ceiling: Ceiling,
    /// A stranger's player is given an address to which it can send its artifact.
    pub takes_artifacts: bool,
    /// Pays for the calls to models of the game, and of each player that has no budget of its own.
    pub payer: Option<Arc<Budget>>,
    /// With it, [`Runtime::Kubernetes`](super::Runtime) gives each program a pod of its own.
    pub pods: Option<Arc<PodHost>>,
}

/// The operator's limits for one program.
#[derive(Clone, Copy, Debug)]
pub struct Ceiling {
    /// Of the processor.
    pub cores: f64,
    /// In bytes.
    pub memory: u64,
}

impl Ceiling {
    fn lower(self, asked: Limits) -> Limits {
        Limits {
            cores: asked.cores.min(self.cores),
            memory: asked.memory.min(self.memory),
            gpu: false,
            expected_cores: asked.expected_cores.min(self.cores),
            expected_memory: asked.expected_memory.min(self.memory),
        }
    }
}

impl Hosting {
    /// Takes from a program what a hub does not give it. `strangers_trust` is how far it is
    /// trusted if it comes with a stranger's game.
    pub(super) fn confine(&self, launch: &mut Launch, strangers_trust: Trust) {
        let is_in_a_pod = self.pods.is_some();
        if !self.is_a_strangers_game && !is_in_a_pod {
            return;
        }
        if self.is_a_strangers_game {
            launch.trust = strangers_trust;
            launch.is_bundled = false;
        }
        // It shares no folder with us through which it could be told to start.
        launch.waits_for_game = false;
        launch.extra_ports.clear();
        if is_in_a_pod {
            // A player is told the game's address, which a pod has only once it runs.
            launch.startup = None;
        }
        if let Program::Container { limits, .. } = &mut launch.program
            && matches!(launch.trust, Trust::Stranger | Trust::StrangersGame)
        {
            *limits = self.ceiling.lower(*limits);
        }
    }

    /// Those of the game's secrets that a log could quote.
    pub(super) fn secrets_to_mask(&self) -> impl Iterator<Item = &str> {
        let secrets = self.game_secrets.values();
        secrets
            .filter(|secret| secret.len() <= LONGEST_MASKED)
            .filter_map(|secret| Some(str::from_utf8(secret).ok()?.trim()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_gets_what_it_asks_for_up_to_the_ceiling() {
        let ceiling = Ceiling {
            cores: 2.0,
            memory: 100,
        };
        let asked = Limits {
            cores: 8.0,
            memory: 60,
            gpu: true,
            expected_cores: 0.5,
            expected_memory: 60,
        };
        assert_eq!(
            ceiling.lower(asked),
            Limits {
                cores: 2.0,
                gpu: false,
                ..asked
            }
        );
    }
}
