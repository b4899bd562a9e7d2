//! Whatever weakens the verdict of a comparison, a tournament or a league. All three ask here.

use sandlot_base::text;
use sandlot_base::text::count;
use schemars::JsonSchema;
use serde::Serialize;

use super::behaviour::Behaviour;
use super::rounds::{Outcome, Variety, Voided};
use crate::batch::RunInfo;

/// The last sentence names this many, and the JSON has them all.
const MOST_IN_A_SENTENCE: usize = 6;

/// One thing that weakens a verdict.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(description = "")]
pub struct Caveat {
    /// What it is.
    #[schemars(description = "")]
    pub kind: CaveatKind,
    /// How much it weakens it.
    #[schemars(description = "")]
    pub weight: Weight,
    /// The player that it is about, if it is about one.
    pub player: Option<String>,
    /// A clause, with no capital and no full stop.
    pub message: String,
}

/// What can weaken a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "")]
#[expect(missing_docs, reason = "it would change the released schema")]
pub enum CaveatKind {
    NothingCounted,
    Void,
    Failures,
    HardlyPlayed,
    Fallbacks,
    OpponentsMissing,
    OneSample,
    IdenticalScores,
    UnpairedSeeds,
    StoppedEarly,
    Edited,
    Oversubscribed,
    FailedUnderReuse,
}

/// How much a caveat weakens a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "")]
pub enum Weight {
    /// It is worth knowing, and the verdict stands.
    Remark,
    /// The verdict is given, but nothing should be decided by it.
    Weakens,
    /// There is no verdict.
    Withholds,
}

/// All that caveats are drawn from.
pub struct Facts<'a> {
    /// "pair" or "block".
    pub unit: &'static str,
    /// The rounds that gave no sample.
    pub voided: &'a Voided,
    /// Each contestant's name, and how it played.
    pub players: Vec<(&'a str, &'a Behaviour)>,
    /// One for every two players that met.
    pub varieties: Vec<&'a Variety>,
    /// What went wrong that was no contestant's doing.
    pub incidents: Incidents,
    /// How the batch was run.
    pub run_info: &'a RunInfo,
}

/// Episodes that something befell which was no contestant's doing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Incidents {
    lacked_an_opponent: u64,
    failed_under_reuse: u64,
}

impl Incidents {
    /// Counts what went wrong in an episode.
    pub fn add(&mut self, outcome: &Outcome) {
        self.lacked_an_opponent += u64::from(outcome.lacked_an_opponent);
        self.failed_under_reuse += u64::from(outcome.failed_under_reuse);
    }
}

/// The gravest first.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Caveats(Vec<Caveat>);

impl Caveats {
    /// Finds every caveat.
    pub fn of(facts: &Facts) -> Self {
        let mut caveats = Self::default();
        caveats.add_rounds(facts);
        for &(name, behaviour) in &facts.players {
            caveats.add_player(name, behaviour, facts.players.len());
        }
        caveats.add_sampling(facts);
        caveats.add_conduct(facts);
        caveats
            .0
            .sort_by_key(|caveat| std::cmp::Reverse(caveat.weight));
        caveats
    }

    /// The gravest first.
    pub fn list(&self) -> &[Caveat] {
        &self.0
    }

    pub(crate) fn withhold_the_verdict(&self) -> bool {
        self.gravest() == Some(Weight::Withholds)
    }

    /// Whether anything may be decided by the verdict, as `--require` does.
    pub fn leave_it_sound(&self) -> bool {
        self.gravest() <= Some(Weight::Remark)
    }

    /// One sentence that holds a verdict and its caveats. `sound` is the verdict with its advice,
    /// and `tentative` says only how it looks. Neither has a full stop.
    pub fn sentence(&self, sound: &str, tentative: &str) -> String {
        let mut clauses: Vec<_> = self
            .0
            .iter()
            .take(MOST_IN_A_SENTENCE)
            .map(|it| it.message.clone())
            .collect();
        let more = self.0.len() - clauses.len();
        clauses.extend((more > 0).then(|| format!("the JSON has {}", count(more, "more caveat"))));
        let clauses = clauses.join("; ");
        match self.gravest() {
            None => format!("{sound}."),
            Some(Weight::Remark) => format!("{sound}; but {clauses}."),
            Some(Weight::Weakens) => format!("{tentative}, but do not rely on that: {clauses}."),
            Some(Weight::Withholds) => format!("There is no verdict: {clauses}."),
        }
    }

    fn gravest(&self) -> Option<Weight> {
        self.0.first().map(|caveat| caveat.weight)
    }

    fn add(&mut self, kind: CaveatKind, weight: Weight, message: String) {
        self.0.push(Caveat {
            kind,
            weight,
            player: None,
            message,
        });
    }

    fn add_rounds(
        &mut self,
        Facts {
            unit,
            voided,
            varieties,
            incidents,
            ..
        }: &Facts,
    ) {
        let counted: u64 = varieties.iter().map(|variety| variety.rounds).sum();
        let (void, played) = (voided.total(), voided.total() + counted);
        if played == 0 {
            self.add(
                CaveatKind::NothingCounted,
                Weight::Withholds,
                format!("no {unit} has counted"),
            );
        } else if void > 0 {
            // A policy may be what makes the game fail, and just where it would have lost.
            let weight = if void * 10 > played {
                Weight::Withholds
            } else {
                Weight::Weakens
            };
            let verb = if void == 1 { "is" } else { "are" };
            let message = format!(
                "{void} of {} {verb} void ({})",
                count(played, unit),
                voided.reasons()
            );
            self.add(CaveatKind::Void, weight, message);
        }
        if incidents.lacked_an_opponent > 0 {
            let episodes = count(incidents.lacked_an_opponent, "episode");
            let message = format!("an opponent failed or never connected in {episodes}");
            self.add(CaveatKind::OpponentsMissing, Weight::Weakens, message);
        }
    }

    fn add_player(&mut self, name: &str, behaviour: &Behaviour, players: usize) {
        let Behaviour {
            episodes,
            failures,
            hardly_played,
            fallbacks,
            ..
        } = *behaviour;
        let share = |some: u64| match some >= episodes {
            true => "every episode".to_owned(),
            false => format!("{some} of {}", count(episodes, "episode")),
        };
        // Among more players, one that is broken leaves the others to be compared.
        let at_worst = if players > 2 {
            Weight::Weakens
        } else {
            Weight::Withholds
        };
        let mut add = |kind, weight, what: String| {
            let message = format!("{} {what}", text::shorten(name, 60));
            self.0.push(Caveat {
                kind,
                weight,
                player: Some(name.to_owned()),
                message,
            });
        };
        if failures > 0 {
            let weight = if failures * 2 >= episodes {
                at_worst
            } else {
                Weight::Weakens
            };
            add(
                CaveatKind::Failures,
                weight,
                format!("failed in {}", share(failures)),
            );
        }
        if hardly_played > failures {
            let weight = match hardly_played {
                often if often * 2 >= episodes => at_worst,
                sometimes if sometimes * 10 > episodes || behaviour.absences > 0 => Weight::Weakens,
                _ => Weight::Remark,
            };
            let how = match () {
                () if behaviour.absences == hardly_played => "it never connected".to_owned(),
                () if fallbacks > 0 => count(fallbacks, "fallback"),
                () => "it sent nothing".to_owned(),
            };
            add(
                CaveatKind::HardlyPlayed,
                weight,
                format!("hardly played in {} ({how})", share(hardly_played)),
            );
        } else if fallbacks > 0 && behaviour.with_unweighed_fallbacks >= episodes {
            let what = format!(
                "fell back in every episode, {} in all",
                count(fallbacks, "time")
            );
            add(CaveatKind::Fallbacks, Weight::Weakens, what);
        } else if fallbacks > 0 && failures == 0 {
            add(
                CaveatKind::Fallbacks,
                Weight::Remark,
                format!("had {}", count(fallbacks, "fallback")),
            );
        }
    }

    fn add_sampling(
        &mut self,
        Facts {
            unit, varieties, ..
        }: &Facts,
    ) {
        let those =
            |is: fn(&Variety) -> bool| varieties.iter().filter(|variety| is(variety)).count();
        let (met, repeated) = (
            those(|variety| variety.rounds > 0),
            those(Variety::is_one_sample),
        );
        let rounds: u64 = varieties.iter().map(|variety| variety.rounds).sum();
        let unpaired: u64 = varieties.iter().map(|variety| variety.unpaired).sum();
        if repeated > 0 && repeated == met {
            let why = if unpaired == rounds {
                "the game takes no seed"
            } else {
                "the seed changed nothing"
            };
            let between = if met > 1 { " between two players" } else { "" };
            let message = format!(
                "{why}, and every {unit}{between} went the same way, so they are one sample"
            );
            return self.add(CaveatKind::OneSample, Weight::Withholds, message);
        } else if repeated > 0 {
            let message = format!(
                "in {repeated} of {} every {unit} went the same way, and is one sample",
                count(met, "pairing")
            );
            self.add(CaveatKind::OneSample, Weight::Weakens, message);
        } else if met > 0 && those(Variety::has_identical_scores) == met {
            let message =
                "every seed gave the same scores, so the game may ignore its seed".to_owned();
            self.add(CaveatKind::IdenticalScores, Weight::Remark, message);
        }
        if unpaired > 0 {
            let message = match unpaired == rounds {
                true => format!(
                    "the episodes of a {unit} shared no seed, so their luck does not cancel"
                ),
                false => format!(
                    "{} had the seed -1, which a game may take for \"any\"",
                    count(unpaired, unit)
                ),
            };
            self.add(CaveatKind::UnpairedSeeds, Weight::Weakens, message);
        }
    }

    fn add_conduct(
        &mut self,
        Facts {
            run_info,
            players,
            incidents,
            ..
        }: &Facts,
    ) {
        if run_info.stopped.is_some() {
            self.add(
                CaveatKind::StoppedEarly,
                Weight::Weakens,
                "the run was stopped early".to_owned(),
            );
        }
        for (files, weight) in [
            (&run_info.edited.code, Weight::Withholds),
            (&run_info.edited.data, Weight::Weakens),
        ] {
            files.first().inspect(|name| {
                self.add(
                    CaveatKind::Edited,
                    weight,
                    format!("{name} changed during the run"),
                )
            });
        }
        if run_info.oversubscribed && players.iter().any(|(_, behaviour)| behaviour.timeouts > 0) {
            let message = "asks timed out while --jobs oversubscribed the machine".to_owned();
            self.add(CaveatKind::Oversubscribed, Weight::Weakens, message);
        }
        if incidents.failed_under_reuse > 0 {
            let episodes = count(incidents.failed_under_reuse, "episode");
            let message = format!(
                "{episodes} failed in reused containers or beside other episodes, and counted from a second attempt"
            );
            self.add(CaveatKind::FailedUnderReuse, Weight::Weakens, message);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::rounds::Fingerprints;
    use super::CaveatKind::*;
    use super::Weight::*;
    use super::*;
    use crate::batch::Stop;

    /// A comparison of 20 pairs, which a row changes.
    #[derive(Default)]
    struct Case {
        voided: Voided,
        b: Behaviour,
        run_info: RunInfo,
        has_no_seed: bool,
        has_equal_scores: bool,
        has_equal_replays: bool,
    }

    fn caveats(change: fn(&mut Case)) -> Caveats {
        let a = Behaviour {
            episodes: 40,
            ..Behaviour::default()
        };
        let (mut case, mut variety) = (
            Case {
                b: a.clone(),
                ..Case::default()
            },
            Variety::default(),
        );
        change(&mut case);
        for round in 0..20 {
            let [score, replay] = [case.has_equal_scores, case.has_equal_replays]
                .map(|equal| if equal { 0 } else { round });
            let fingerprints = Fingerprints::of(&[score.into()], Some(&replay.to_string()));
            variety.add(
                (!case.has_no_seed).then_some(round.into()),
                [fingerprints; 2].into_iter(),
            );
        }
        Caveats::of(&Facts {
            unit: "pair",
            voided: &case.voided,
            players: vec![("A", &a), ("B", &case.b)],
            varieties: vec![&variety],
            incidents: Incidents::default(),
            run_info: &case.run_info,
        })
    }

    #[test]
    #[rustfmt::skip]
    fn each_fact_has_its_weight() {
        type Row = (fn(&mut Case), &'static [(CaveatKind, Weight)]);
        let rows: [Row; 18] = [
            (|_| {}, &[]),
            (|it| it.voided.host = 2, &[(Void, Weakens)]),
            (|it| it.voided.unknown = 3, &[(Void, Withholds)]),
            (|it| it.b.failures = 1, &[(Failures, Weakens)]),
            (|it| it.b.failures = 20, &[(Failures, Withholds)]),
            (|it| it.b.fallbacks = 3, &[(Fallbacks, Remark)]),
            (|it| (it.b.fallbacks, it.b.with_unweighed_fallbacks) = (40, 40), &[(Fallbacks, Weakens)]),
            (|it| it.b.hardly_played = 4, &[(HardlyPlayed, Remark)]),
            (|it| it.b.hardly_played = 5, &[(HardlyPlayed, Weakens)]),
            (|it| it.b.hardly_played = 20, &[(HardlyPlayed, Withholds)]),
            (|it| it.has_no_seed = true, &[(UnpairedSeeds, Weakens)]),
            (|it| it.has_equal_scores = true, &[(IdenticalScores, Remark)]),
            (|it| (it.has_equal_scores, it.has_no_seed) = (true, true), &[(OneSample, Withholds)]),
            (|it| (it.has_equal_scores, it.has_equal_replays) = (true, true), &[(OneSample, Withholds)]),
            (|it| it.run_info.stopped = Some(Stop::Interrupted), &[(StoppedEarly, Weakens)]),
            (|it| it.run_info.edited.code = ["a.py".into()].into(), &[(Edited, Withholds)]),
            (|it| it.run_info.edited.data = ["a.json".into()].into(), &[(Edited, Weakens)]),
            (|it| (it.run_info.oversubscribed, it.b.timeouts, it.b.fallbacks) = (true, 1, 1), &[(Oversubscribed, Weakens), (Fallbacks, Remark)]),
        ];
        for (row, (change, expected)) in rows.into_iter().enumerate() {
            let found: Vec<_> = caveats(change).list().iter().map(|it| (it.kind, it.weight)).collect();
            assert_eq!(found, expected, "row {row}");
        }
    }

    #[test]
    fn only_a_sound_verdict_keeps_its_advice() {
        let sentence = |change| caveats(change).sentence("Use A", "A looks better");
        assert_eq!(sentence(|_| {}), "Use A.");
        assert_eq!(
            sentence(|it| it.b.fallbacks = 1),
            "Use A; but B had 1 fallback."
        );
        assert_eq!(
            sentence(|it| it.b.failures = 1),
            "A looks better, but do not rely on that: B failed in 1 of 40 episodes."
        );
        assert_eq!(
            sentence(|it| it.voided.game = 60),
            "There is no verdict: 60 of 80 pairs are void (60 as the game failed)."
        );
    }
}
