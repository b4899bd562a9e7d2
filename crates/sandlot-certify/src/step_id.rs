//! The steps of a certification, with how each bears on the verdict and on the others.

use std::fmt;

/// One step of a certification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepId {
    /// The manifest is valid, with every config in it.
    Matriculate,
    /// Each `source_url` exists.
    SourceResolves,
    /// Each image is on this machine, or can be pulled.
    ImagesReachable,
    /// `coworld` has this step, but what it stands for is checked by [`Self::Matriculate`].
    FixtureConforms,
    /// The certification fixture plays to its end.
    SmokeEpisode,
    /// Its results satisfy their schema.
    ResultsConform,
    /// It leaves a replay.
    ReplayPresent,
    /// That replay can be shown.
    ReplayLoadable,
    /// Every bundled player played in it.
    PlayersRun,
    /// The commissioners answer, and the reporters are complete.
    SupportingRoles,
    /// Each snapshot fixture comes out as it was recorded.
    Snapshots,
    /// The same seed gives the same episode.
    Determinism,
    /// Every variant starts.
    Variants,
    /// The game ends by itself, whatever one player does.
    Drills,
    /// A secret answer changes nothing that anyone else is sent.
    HiddenInformation,
    /// No key and no token gets out.
    PublicSafe,
    /// Random episodes of a game on the SDK show no fault in its rules.
    Rules,
    /// The policy gets into the game.
    Connects,
    /// None of its answers is refused.
    AnswersLegally,
    /// It answers well within the deadline.
    ReplyTimes,
    /// It exits 0 after the game.
    ExitsCleanly,
    /// It still plays when its secrets are withheld.
    WithoutSecrets,
}

use StepId::*;

impl StepId {
    /// The steps for a game, in the order in which they are shown: `coworld`'s ten, and then ours.
    pub const FOR_A_GAME: [Self; 17] = [
        Matriculate,
        SourceResolves,
        ImagesReachable,
        FixtureConforms,
        SmokeEpisode,
        ResultsConform,
        ReplayPresent,
        ReplayLoadable,
        PlayersRun,
        SupportingRoles,
        Snapshots,
        Determinism,
        Variants,
        Drills,
        HiddenInformation,
        PublicSafe,
        Rules,
    ];

    /// The steps for a policy, in the order in which they are shown.
    pub const FOR_A_PLAYER: [Self; 5] = [
        Connects,
        AnswersLegally,
        ReplyTimes,
        ExitsCleanly,
        WithoutSecrets,
    ];

    /// Every step.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::FOR_A_GAME.into_iter().chain(Self::FOR_A_PLAYER)
    }

    /// The step that has this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|step| step.name() == name)
    }

    /// Its name in reports and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Matriculate => "matriculate",
            SourceResolves => "source-resolves",
            ImagesReachable => "images-reachable",
            FixtureConforms => "fixture-conforms",
            SmokeEpisode => "smoke-episode",
            ResultsConform => "results-conform",
            ReplayPresent => "replay-present",
            ReplayLoadable => "replay-loadable",
            PlayersRun => "players-run",
            SupportingRoles => "supporting-roles",
            Snapshots => "snapshots",
            Determinism => "determinism",
            Variants => "variants",
            Drills => "drills",
            HiddenInformation => "hidden-information",
            PublicSafe => "public-safe",
            Rules => "rules",
            Connects => "connects",
            AnswersLegally => "answers-legally",
            ReplyTimes => "reply-times",
            ExitsCleanly => "exits-cleanly",
            WithoutSecrets => "without-secrets",
        }
    }

    /// Whether its failure fails the certification. What `coworld` certifies must not fail on a
    /// step of ours, unless the user asks for that, by `--strict` or by having snapshot fixtures.
    pub(crate) fn can_fail(self, is_strict: bool) -> bool {
        match self {
            SourceResolves => false,
            Determinism | Variants | Drills | HiddenInformation | PublicSafe => is_strict,
            _ => true,
        }
    }

    /// The steps that have to run for this one to mean anything.
    pub(crate) fn needs(self) -> &'static [Self] {
        match self {
            Matriculate | Connects => &[],
            SourceResolves | ImagesReachable | FixtureConforms => &[Matriculate],
            SmokeEpisode | SupportingRoles | Rules => &[Matriculate, ImagesReachable],
            ResultsConform => &[Matriculate, ImagesReachable, SmokeEpisode],
            ReplayLoadable => &[
                Matriculate,
                ImagesReachable,
                SmokeEpisode,
                ResultsConform,
                ReplayPresent,
            ],
            ReplayPresent | PlayersRun | Snapshots | Determinism | Variants | Drills
            | HiddenInformation | PublicSafe => {
                &[Matriculate, ImagesReachable, SmokeEpisode, ResultsConform]
            }
            AnswersLegally | ReplyTimes | ExitsCleanly | WithoutSecrets => &[Connects],
        }
    }
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_needs_only_steps_that_are_shown_before_it() {
        for steps in [&StepId::FOR_A_GAME[..], &StepId::FOR_A_PLAYER] {
            for (index, step) in steps.iter().enumerate() {
                let earlier = &steps[..index];
                assert!(
                    step.needs().iter().all(|needed| earlier.contains(needed)),
                    "{step}"
                );
                assert_eq!(StepId::named(step.name()), Some(*step));
            }
        }
    }
}
