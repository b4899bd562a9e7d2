//! `drills`: the game ends by itself, whatever one player does.

use futures_util::future::join_all;
use sandlot_base::text;
use sandlot_core::referee::replay::Stored;
use sandlot_core::{Miss, Slot};
use sandlot_run::drill::Drill;
use sandlot_run::episode::{ErrorType, Failure, Phase, Presence};
use sandlot_run::plan::{PlayerSpec, Runtime};

use crate::Certifier;
use crate::purpose::Purpose;
use crate::short_deadlines::ShortDeadlines;
use crate::step::{Evidence, Finding, Step};
use crate::trials::{NotRun, Trial};

enum Outcome {
    Survived,
    /// It showed nothing about the game, for this reason.
    Unfinished(String),
    /// Two failures with the same `sameness` are shown as one.
    Failed {
        finding: Finding,
        sameness: String,
    },
}

fn in_words(drill: Drill) -> &'static str {
    match drill {
        Drill::Absent => "never connects",
        Drill::Silent => "stays silent",
        Drill::Garbage => "sends garbage",
        Drill::Illegal => "sends JSON of the wrong shape",
        Drill::Flood => "floods",
        Drill::Deaf => "never reads",
        Drill::Drop => "drops mid-game",
        Drill::Late => "replies late",
    }
}

impl Certifier<'_> {
    pub(super) async fn drills(&self) -> Result<Step, NotRun> {
        let (plan, manifest) = (self.trials.plan, &self.trials.source().manifest);
        if manifest.is_game_hosted() || plan.runtime == Runtime::Embedded {
            return Ok(Step::skip(
                "no player has a connection to misuse, as the game is game-hosted or embedded",
            ));
        }
        let last = plan.seats.len() - 1;
        let applies = |&drill: &Drill| drill != Drill::Late || self.profile().speaks_ask_protocol;
        let mut drills: Vec<_> = Drill::ALL
            .into_iter()
            .filter(applies)
            .map(|drill| (drill, last))
            .collect();
        // Slots often have different roles, and each role needs its own deadline.
        drills.extend((last > 0 && !self.profile().is_prompt).then_some((Drill::Silent, 0)));
        let outcomes = join_all(drills.iter().map(|&(drill, slot)| self.drill(drill, slot))).await;

        let (mut survived, mut unfinished, mut failed) =
            (Vec::new(), Folded::default(), Folded::default());
        for (&(drill, slot), outcome) in drills.iter().zip(outcomes) {
            let name = if slot == last {
                drill.name().to_owned()
            } else {
                format!("{} in slot {slot}", drill.name())
            };
            match outcome {
                Ok(Outcome::Survived) => survived.push(name),
                Ok(Outcome::Unfinished(why)) => unfinished.add(why, name, ()),
                Err(NotRun::CutOff) => {
                    unfinished.add("--budget-seconds ran out".to_owned(), name, ())
                }
                Ok(Outcome::Failed { finding, sameness }) => {
                    failed.add(
                        sameness,
                        format!("slot {slot} {}", in_words(drill)),
                        finding,
                    );
                }
                Err(error) => return Err(error),
            }
        }
        let survived = if survived.is_empty() {
            "none".to_owned()
        } else {
            text::list(survived)
        };
        let summary = format!("the game ended by itself after: {survived}");
        let findings = failed
            .0
            .into_iter()
            .map(|(_, cases, finding)| finding.of(format!("when {}", cases.join(", or "))));
        let unfinished = unfinished
            .0
            .into_iter()
            .map(|(why, names, ())| format!("{}: {why}", text::list(names)));
        let (findings, unfinished): (Vec<_>, Vec<_>) = (findings.collect(), unfinished.collect());
        Ok(match findings.is_empty() && !unfinished.is_empty() {
            true => Step::unfinished(format!("{}; {summary}", unfinished.join("; "))),
            false => Step::unless(findings, "drill_failed", summary),
        })
    }

    async fn drill(&self, drill: Drill, slot: Slot) -> Result<Outcome, NotRun> {
        let start_up = match self.profile().is_prompt {
            true => None,
            false => Some(self.smoke().await?.seen.start_up),
        };
        let short_deadlines = ShortDeadlines::for_drill(self.trials.plan, drill, start_up);
        let play = |settings| {
            let mut spec = self.trials.spec(Purpose::Drill);
            spec.players = self.trials.plan.players();
            spec.players[slot] = PlayerSpec::Drill(drill);
            spec.settings.extend(settings);
            self.trials.play(spec, &self.extras)
        };
        let mut trial = play(short_deadlines.settings).await?;
        if wrong_blame(&trial, slot).is_some() {
            // The shortened waits may have made a sound player late as well.
            trial = play(ShortDeadlines::least(self.trials.plan)).await?;
        }
        let last = self.trials.plan.seats.len() - 1;
        let name = format!(
            "drills-{}{}",
            drill.name(),
            if slot == last {
                String::new()
            } else {
                format!("-{slot}")
            }
        );

        let flaw = match (trial.record.failure.as_deref(), short_deadlines.lacks) {
            (Some(failure), _) if is_declared(failure) => wrong_blame(&trial, slot),
            (Some(failure), Some(field)) if failure.error_type == ErrorType::EpisodeTimeout => {
                self.trials.keep(&trial, &name);
                let limit = text::duration(self.trials.spec.options.timeout);
                return Ok(Outcome::Unfinished(format!(
                    "the game was still waiting after {limit}, and has no {field} to shorten (declare one, or raise --timeout-seconds)"
                )));
            }
            (Some(failure), _) => {
                let sameness = format!("{} {:?}", failure.message, failure.log_tail.last());
                let finding = self.trials.failure(&trial, &name).unwrap_or_default();
                return Ok(Outcome::Failed { finding, sameness });
            }
            (None, _)
                if drill != Drill::Absent
                    && trial.seen.presence[slot] < Some(Presence::Connected) =>
            {
                return Ok(Outcome::Unfinished(
                    "the game ended without letting that player in".to_owned(),
                ));
            }
            (None, _) => self.flaw_in_results(&trial, drill, slot).await,
        };
        let Some(message) = flaw else {
            return Ok(Outcome::Survived);
        };
        let evidence = vec![
            Evidence::files(&self.trials.keep(&trial, &name)),
            Evidence::Repeat(trial.repeat.clone()),
        ];
        Ok(Outcome::Failed {
            finding: Finding {
                evidence,
                ..Finding::new(&message)
            },
            sameness: message,
        })
    }

    async fn flaw_in_results(&self, trial: &Trial, drill: Drill, slot: Slot) -> Option<String> {
        // If the smoke episode had no scores either, `results-conform` has said so.
        let usually_has_scores = self
            .smoke()
            .await
            .is_ok_and(|smoke| smoke.record.scores.is_some());
        let in_scores = trial
            .flaw_in_scores(self.trials.plan.seats.len())
            .filter(|_| usually_has_scores);
        let ask_protocol = self.profile().speaks_ask_protocol;
        in_scores.or_else(|| {
            self.wrong_fallbacks(trial, drill, slot)
                .filter(|_| ask_protocol)
        })
    }

    /// How the episode departs from what the ask protocol promises for this drill.
    fn wrong_fallbacks(&self, trial: &Trial, drill: Drill, slot: Slot) -> Option<String> {
        let Some(fallbacks) = trial.record.fallbacks.as_ref().map(|by_slot| by_slot[slot]) else {
            return Some("results.fallbacks must count each slot's timeout, invalid_json, illegal_action and disconnected".to_owned());
        };
        let (expected, count) = match drill {
            Drill::Absent | Drill::Drop => (Miss::Disconnected, fallbacks.disconnected),
            Drill::Silent | Drill::Late => (Miss::Timeout, fallbacks.timeout),
            // A game may also hang up on these two.
            Drill::Deaf => (Miss::Timeout, fallbacks.timeout + fallbacks.disconnected),
            Drill::Flood => (Miss::IllegalAction, fallbacks.total()),
            Drill::Garbage => (Miss::InvalidJson, fallbacks.invalid_json),
            Drill::Illegal => (Miss::IllegalAction, fallbacks.illegal_action),
        };
        if drill == Drill::Late && fallbacks.illegal_action > 0 {
            return Some("the game took a late reply for the answer to the next ask".to_owned());
        } else if count == 0 && !was_asked_too_seldom(trial, drill, slot) {
            return Some(format!(
                "results.fallbacks[{slot}] counts no `{}`: {}",
                expected.name(),
                sandlot_base::json::compact(&fallbacks)
            ));
        }
        // Only of a bundled game do we know the fallback actions themselves.
        let rules = self.profile().bundled?.rules;
        let replay = serde_json::from_slice(&trial.replay()?).map_err(|error| error.to_string());
        replay
            .and_then(|replay| rules.verify(&replay))
            .err()
            .map(|why| format!("the replay does not follow the rules: {why}"))
    }
}

/// Whether the episode was over before the drill could miss an ask. Only our own replays tell.
fn was_asked_too_seldom(trial: &Trial, drill: Drill, slot: Slot) -> bool {
    let replay = trial
        .replay()
        .and_then(|bytes| serde_json::from_slice::<Stored>(&bytes).ok());
    let asks = replay.map(|replay| replay.decisions.iter().filter(|it| it.slot == slot).count());
    // This drill answers its first ask.
    asks.is_some_and(|asks| asks <= usize::from(drill == Drill::Drop))
}

/// Whether the game itself ended the episode, by writing `player_failure.json`.
fn is_declared(failure: &Failure) -> bool {
    failure.phase == Phase::Results
        && matches!(
            failure.error_type,
            ErrorType::PlayerError | ErrorType::EpisodeInconclusive
        )
}

/// A game may give up on an episode, but must not put that down to a sound player.
fn wrong_blame(trial: &Trial, bad_slot: Slot) -> Option<String> {
    let declared = trial
        .record
        .failure
        .as_deref()
        .filter(|failure| is_declared(failure))?;
    let blamed = declared.slot.filter(|&slot| slot != bad_slot)?;
    Some(format!(
        "player_failure.json blames slot {blamed}, which did nothing wrong"
    ))
}

/// Cases that share a key, in the order in which the keys first came, each with its first value.
struct Folded<T>(Vec<(String, Vec<String>, T)>);

impl<T> Default for Folded<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Folded<T> {
    fn add(&mut self, key: String, case: String, value: T) {
        match self.0.iter_mut().find(|(known, ..)| *known == key) {
            Some((_, cases, _)) => cases.push(case),
            None => self.0.push((key, vec![case], value)),
        }
    }
}
