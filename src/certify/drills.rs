//! `drills` and `variants`: the game outside its one well-behaved episode.

use futures_util::future::join_all;
use serde_json::Value;

use super::Certifier;
use super::step::{Finding, Step};
use super::trials::{NotRun, Trial};
use crate::catalog;
use crate::episode::plan::{ACTION_TIMEOUT, CONNECT_TIMEOUT, Purpose, Runtime};
use crate::episode::{ErrorType, Failure, Phase};
use crate::games::{Miss, Slot};
use crate::player::Drill;
use crate::util::error::Kind;
use crate::util::text;

/// Tried in turn when a game's schema refuses a shorter one.
const TIMEOUTS: [f64; 9] = [0.002, 0.02, 0.1, 0.25, 1.0, 2.0, 5.0, 10.0, 30.0];

enum Outcome {
    Survived,
    /// It outlasted the limit, and the game has no setting that would have hurried it.
    Unhurried(&'static str),
    Failed(Finding),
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
    pub(super) async fn variants(&self) -> Result<Step, NotRun> {
        let variants = &self.trials.source().manifest.variants;
        let start = async |id: &String| {
            let mut order = self.trials.order(Purpose::Probes);
            order.variant = Some(id.clone());
            let finding = match self.trials.play(order, &self.extras).await {
                Err(NotRun::Error(error)) if error.kind != Kind::Machine => Some(error.into()),
                trial => self.trials.failure(&trial?, &format!("variants-{id}")),
            };
            Ok(finding.map(|finding: Finding| finding.of(format!("variant {id}"))))
        };
        let started = join_all(variants.iter().map(|variant| start(&variant.id))).await;
        let findings =
            started.into_iter().filter_map(Result::transpose).collect::<Result<_, NotRun>>()?;
        let did = if self.trials.plan.runtime == Runtime::Embedded {
            "played, with nothing to probe"
        } else {
            "started and probed"
        };
        Ok(Step::unless(
            findings,
            "variant_failed",
            format!("{did}: {}", text::list(variants.iter().map(|variant| &variant.id))),
        ))
    }

    pub(super) async fn drills(&self) -> Result<Step, NotRun> {
        let (plan, manifest) = (self.trials.plan, &self.trials.source().manifest);
        if manifest.is_game_hosted() || plan.runtime == Runtime::Embedded {
            return Ok(Step::skip(
                "no player has a connection to misuse, as the game is game-hosted or embedded",
            ));
        }
        let drills: Vec<_> = Drill::ALL
            .into_iter()
            .filter(|&drill| drill != Drill::Late || manifest.speaks_ask_protocol())
            .collect();
        let slot = plan.seats.len() - 1;
        let (mut survived, mut skipped, mut findings) = (Vec::new(), Vec::new(), Vec::new());
        for (&drill, outcome) in
            drills.iter().zip(join_all(drills.iter().map(|&drill| self.drill(drill, slot))).await)
        {
            match outcome {
                Ok(Outcome::Survived) => survived.push(drill.name()),
                Ok(Outcome::Unhurried(field)) => skipped.push(format!(
                    "{} ran out of time, and the config has no {field} to shorten",
                    drill.name()
                )),
                Ok(Outcome::Failed(finding)) => {
                    findings.push(finding.of(format!("when slot {slot} {}", in_words(drill))))
                }
                Err(NotRun::CutOff) => {
                    skipped.push(format!("{} was cut off by --budget-seconds", drill.name()))
                }
                Err(error) => return Err(error),
            }
        }
        let summary = format!(
            "the game ended by itself after: {}",
            if survived.is_empty() { "none".to_owned() } else { text::list(survived) }
        );
        Ok(match findings.is_empty() && !skipped.is_empty() {
            true => Step::skip(format!("{}; {summary}", skipped.join("; "))),
            false => Step::unless(findings, "drill_failed", summary),
        })
    }

    async fn drill(&self, drill: Drill, slot: Slot) -> Result<Outcome, NotRun> {
        let manifest = &self.trials.source().manifest;
        let ask_protocol = manifest.speaks_ask_protocol();
        let mut order = self.trials.order(Purpose::Drill);
        order.players = self.trials.plan.labels();
        order.players[slot] = format!("drill:{}", drill.name());
        // No verdict rests on a reply being in time, so a busy machine cannot change one.
        let action_timeout = match drill {
            _ if !ask_protocol => 0.1,
            Drill::Silent | Drill::Deaf | Drill::Flood => 0.002,
            Drill::Late => 0.1,
            _ => 1.0,
        };
        order.settings.extend(self.shortened(ACTION_TIMEOUT, action_timeout));
        // Some games go back to waiting for connections when a player leaves.
        let connect_timeout = match drill {
            Drill::Absent if ask_protocol => 0.25,
            Drill::Absent => 2.0,
            _ => 10.0,
        };
        order.settings.extend(self.shortened(CONNECT_TIMEOUT, connect_timeout));
        let trial = self.trials.play(order, &self.extras).await?;
        let (name, field) = (
            format!("drills-{}", drill.name()),
            if drill == Drill::Absent { CONNECT_TIMEOUT } else { ACTION_TIMEOUT },
        );
        Ok(match trial.record.failure.as_deref() {
            Some(failure) if is_declared(failure) => Outcome::Survived,
            Some(failure)
                if failure.error_type == ErrorType::EpisodeTimeout
                    && manifest.config_field(field).is_none() =>
            {
                Outcome::Unhurried(field)
            }
            Some(_) => Outcome::Failed(self.trials.failure(&trial, &name).unwrap_or_default()),
            None => match self.wrong_fallbacks(&trial, drill, slot).filter(|_| ask_protocol) {
                Some(message) => {
                    let evidence = vec![
                        format!("files: {}", self.trials.keep(&trial, &name).display()),
                        format!("repeat: {}", trial.repeat),
                    ];
                    Outcome::Failed(Finding { evidence, ..Finding::new(message) })
                }
                None => Outcome::Survived,
            },
        })
    }

    /// The shortest value from `seconds` on that the game's schema takes for `field`.
    fn shortened(&self, field: &str, seconds: f64) -> Option<(String, Value)> {
        let (plan, manifest) = (self.trials.plan, &self.trials.source().manifest);
        let least =
            manifest.config_field(field)?["minimum"].as_f64().filter(|&least| least > seconds);
        let current = plan.config[field].as_f64().unwrap_or(f64::INFINITY);
        let candidates = least
            .into_iter()
            .chain(TIMEOUTS)
            .filter(|&candidate| (seconds..current).contains(&candidate));
        let mut values = candidates.map(|seconds| {
            if seconds.fract() == 0.0 { Value::from(seconds as u64) } else { seconds.into() }
        });
        let fits = |value: &Value| {
            let mut config = plan.config.clone();
            config[field] = value.clone();
            manifest.config_problems(&config, plan.seats.len() as u64).is_empty()
        };
        values.find(fits).map(|value| (field.to_owned(), value))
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
        } else if count == 0 {
            return Some(format!(
                "results.fallbacks[{slot}] counts no `{}`: {}",
                expected.name(),
                crate::util::json::compact(&fallbacks)
            ));
        }
        // Only of a bundled game do we know the fallback actions themselves.
        let rules = catalog::behind(&self.trials.source().manifest)?.rules;
        let replay = serde_json::from_slice(&trial.replay()?).map_err(|error| error.to_string());
        replay
            .and_then(|replay| rules.verify(&replay))
            .err()
            .map(|why| format!("the replay does not follow the rules: {why}"))
    }
}

/// Whether the game itself ended the episode, by writing `player_failure.json`.
fn is_declared(failure: &Failure) -> bool {
    failure.phase == Phase::Results
        && matches!(failure.error_type, ErrorType::PlayerError | ErrorType::EpisodeInconclusive)
}
