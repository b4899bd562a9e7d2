//! The rule for playing an episode again.

use crate::episode::{ErrorType, Failure, Party};

/// When an episode is played again before its failure is reported. A failure of the game's or of a
/// player's never is, since that is a result.
#[derive(Clone, Copy, Debug)]
pub struct Retry {
    /// How often an episode is played at most.
    pub attempts: u32,
    /// Whether a failure that nobody can be blamed for counts like one of the host's.
    pub includes_unknown: bool,
}

impl Retry {
    /// For a caller that stores what has failed, and comes back to it by itself.
    pub const NEVER: Self = Self {
        attempts: 1,
        includes_unknown: false,
    };

    /// Whether an episode that has now been played `attempts` times gets another try.
    pub fn plays_again(self, failure: &Failure, attempts: u32) -> bool {
        let may_pass = match failure.party {
            Party::Host => true,
            // Another time-out would cost as long again, and settle nothing.
            Party::Unknown => {
                self.includes_unknown && failure.error_type != ErrorType::EpisodeTimeout
            }
            Party::Game | Party::Player => false,
        };
        may_pass && attempts < self.attempts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_no_fault_of_the_game_or_a_player_is_played_again() {
        use ErrorType::{EpisodeTimeout, PlatformError, PlayerError};
        for (party, error_type, includes_unknown, plays) in [
            (Party::Host, PlatformError, false, 3),
            (Party::Unknown, PlayerError, true, 3),
            (Party::Unknown, PlayerError, false, 1),
            (Party::Unknown, EpisodeTimeout, true, 1),
            (Party::Game, EpisodeTimeout, true, 1),
            (Party::Player, PlayerError, true, 1),
        ] {
            let retry = Retry {
                attempts: 3,
                includes_unknown,
            };
            let failure = Failure {
                party,
                ..Failure::of_game(error_type, "")
            };
            let last = (1..).find(|&attempts| !retry.plays_again(&failure, attempts));
            assert_eq!(last, Some(plays), "{party:?} {error_type}");
            assert!(!Retry::NEVER.plays_again(&failure, 1));
        }
    }
}
