//! `certify --player`: whether a policy is fit to play.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use sandlot_base::text;
use sandlot_core::referee::replay::Stored;
use sandlot_core::referee::report::Fallback;
use sandlot_core::{Miss, Slot};
use sandlot_run::episode::{Control, ErrorType, Event};
use sandlot_run::plan::{ACTION_TIMEOUT, EpisodeSpec, PlayerSpec, Seed};
use sandlot_stats::Latency;

use crate::purpose::Purpose;
use crate::step::{Finding, Step};
use crate::step_id::StepId;
use crate::trials::{NotRun, Trial, Trials};

const MOST_SLOTS: usize = 4;
const SEEDS: Seed = 2;
/// Enough to know, and a silent policy would take minutes to fall back through a whole game.
const MOST_FALLBACKS: usize = 3;
const NEAR_THE_DEADLINE: f64 = 0.8;

/// One episode with the policy in one slot.
struct PolicyEpisode {
    slot: Slot,
    fallbacks: Vec<Fallback>,
    /// `None` if it was stopped for its fallbacks.
    trial: Option<Trial>,
    /// What the policy was blamed for.
    failure: Option<(ErrorType, Finding)>,
}

/// `spec` with `player` in `slot`, and every variable given to it alone.
pub fn seated(
    spec: &EpisodeSpec,
    others: &[PlayerSpec],
    player: &PlayerSpec,
    slot: Slot,
) -> EpisodeSpec {
    let mut spec = spec.clone();
    spec.players = others.to_vec();
    spec.players[slot] = player.to_owned();
    spec.variables
        .iter_mut()
        .for_each(|variable| variable.slot = Some(slot));
    spec
}

/// The steps for a policy, up to the first that the others depend on and that fails.
/// `others` are the bundled players, by slot.
pub async fn examine(
    trials: &Trials<'_>,
    others: &[PlayerSpec],
    control: &Control,
) -> Result<Vec<(StepId, Step)>, NotRun> {
    let plan = trials.plan;
    let seeds: Vec<_> = plan.seeds.fixed().map_or(vec![None], |first| {
        (0..SEEDS).map(|k| first.checked_add(k)).collect()
    });
    let cases: Vec<_> = (0..others.len().min(MOST_SLOTS))
        .flat_map(|slot| seeds.iter().map(move |&seed| (slot, seed)))
        .collect();
    let episodes = join_all(
        cases
            .iter()
            .map(|&(slot, seed)| play_in_slot(trials, others, slot, seed, true, control)),
    )
    .await;
    let episodes = episodes.into_iter().collect::<Result<Vec<_>, _>>()?;
    let broken = episodes
        .iter()
        .filter_map(|episode| episode.trial.as_ref())
        .find(|trial| !trial.record.counts());
    if let Some(finding) = broken.and_then(|trial| trials.failure(trial, "game")) {
        let first = Step::fail(
            "game_failed",
            vec![finding.of("the episode failed, and not plainly through the policy")],
        );
        return Ok(vec![(StepId::Connects, first)]);
    }
    let connects = connects(trials, &episodes);
    if !connects.findings.is_empty() {
        return Ok(vec![(StepId::Connects, connects)]);
    }
    let bare = match plan.has_secrets() {
        true => without_secrets(&play_in_slot(trials, others, 0, seeds[0], false, control).await?),
        false => Step::pass("it was given none"),
    };
    Ok(vec![
        (StepId::Connects, connects),
        (StepId::AnswersLegally, answers_legally(trials, &episodes)),
        (StepId::ReplyTimes, reply_times(trials, &episodes)),
        (StepId::ExitsCleanly, exits_cleanly(&episodes)),
        (StepId::WithoutSecrets, bare),
    ])
}

async fn play_in_slot(
    trials: &Trials<'_>,
    others: &[PlayerSpec],
    slot: Slot,
    seed: Option<Seed>,
    with_secrets: bool,
    control: &Control,
) -> Result<PolicyEpisode, NotRun> {
    let spec = seated(
        &trials.spec(Purpose::Play),
        others,
        &trials.plan.seats[0].player,
        slot,
    );
    let spec = EpisodeSpec {
        seed,
        withhold_secrets: !with_secrets,
        ..spec
    };
    let (seen, stop) = (Arc::new(Mutex::new(Vec::new())), control.stop.child_token());
    let (noted, stopper) = (seen.clone(), stop.clone());
    let observer = move |event: Event| {
        let Event::Fallback { fallback, .. } = event else {
            return;
        };
        let mut noted = noted.lock().unwrap_or_else(PoisonError::into_inner);
        if fallback.slot == slot && noted.len() < MOST_FALLBACKS {
            noted.push(fallback.clone());
            if noted
                .iter()
                .all(|fallback| fallback.reason == Miss::Timeout)
                && noted.len() == MOST_FALLBACKS
            {
                stopper.cancel();
            }
        }
    };
    let trial = match trials
        .play(
            spec,
            &Control {
                stop,
                observer: Arc::new(observer),
            },
        )
        .await
    {
        Err(NotRun::CutOff) if !control.stop.is_cancelled() => None,
        trial => Some(trial?),
    };
    let name = format!(
        "slot-{slot}-{}",
        if with_secrets {
            format!("seed-{}", seed.unwrap_or_default())
        } else {
            "without-secrets".to_owned()
        }
    );
    let blamed = trial.as_ref().and_then(|trial| {
        Some((
            trial,
            trial
                .record
                .failure
                .as_ref()
                .filter(|failure| failure.slot == Some(slot))?,
        ))
    });
    let failure = blamed
        .and_then(|(trial, failure)| Some((failure.error_type, trials.failure(trial, &name)?)));
    let fallbacks = std::mem::take(&mut *seen.lock().unwrap_or_else(PoisonError::into_inner));
    Ok(PolicyEpisode {
        slot,
        fallbacks,
        trial,
        failure,
    })
}

impl PolicyEpisode {
    /// The first fallback for one of these reasons; from the results, if the referee said nothing.
    fn fell_back(&self, reasons: &[Miss]) -> Option<Finding> {
        let told = self
            .fallbacks
            .iter()
            .find(|fallback| reasons.contains(&fallback.reason));
        let told = told.map(
            |Fallback {
                 ask,
                 ask_id,
                 reason,
                 detail,
                 ..
             }| { format!("`{ask}` (ask {ask_id}): {}: {detail}", reason.name()) },
        );
        let counted = || {
            let counts = self.trial.as_ref()?.record.fallbacks.as_ref()?[self.slot];
            let (reason, count) = counts
                .by_reason()
                .find(|(reason, count)| *count > 0 && reasons.contains(reason))?;
            Some(format!("{count} {}", reason.name()))
        };
        told.or_else(counted)
            .map(|message| Finding::new(message).of(format!("in slot {}", self.slot)))
    }

    fn latency(&self) -> Option<&Latency> {
        self.trial.as_ref()?.record.latency.get(self.slot)
    }
}

/// The first for each slot, since the seeds would only repeat it.
fn by_slot(
    episodes: &[PolicyEpisode],
    find: impl Fn(&PolicyEpisode) -> Option<Finding>,
) -> Vec<Finding> {
    episodes
        .chunk_by(|one, other| one.slot == other.slot)
        .filter_map(|same| same.iter().find_map(&find))
        .collect()
}

fn connects(trials: &Trials, episodes: &[PolicyEpisode]) -> Step {
    let is_absent = |episode: &&PolicyEpisode| {
        let is_gone = episode
            .fallbacks
            .first()
            .is_some_and(|first| first.reason == Miss::Disconnected && first.ask_id == 1);
        let never_ran = episode.failure.is_some()
            && episode
                .trial
                .as_ref()
                .is_some_and(|trial| trial.record.scores.is_none())
            && episode.fallbacks.is_empty();
        let never_came = episode
            .trial
            .as_ref()
            .is_some_and(|trial| trial.record.absent.contains(&episode.slot));
        is_gone || never_ran || never_came
    };
    let finding = episodes.iter().find(is_absent).map(|episode| match &episode.failure {
        Some((_, failure)) => failure.clone(),
        None => Finding::new("it was not there for its first ask; it must connect to COWORLD_PLAYER_WS_URL, and stay"),
    });
    let is_silent = |episode: &PolicyEpisode| {
        episode
            .trial
            .as_ref()
            .is_some_and(|trial| trial.record.silent.contains(&episode.slot))
    };
    let finding = finding.or(episodes
        .iter()
        .all(is_silent)
        .then(|| Finding::new("it connected, but sent no message in any episode")));
    let summary = format!(
        "{} played {} of {}",
        trials.plan.seats[0].label,
        text::count(episodes.len(), "episode"),
        trials.plan.config_name
    );
    Step::unless(finding.into_iter().collect(), "player_error", summary)
}

fn answers_legally(trials: &Trials, episodes: &[PolicyEpisode]) -> Step {
    if !trials.source().profile.speaks_ask_protocol {
        return Step::skip("only a game on the ask protocol says what was legal");
    }
    let findings = by_slot(episodes, |episode| {
        episode.fell_back(&[Miss::InvalidJson, Miss::IllegalAction, Miss::Disconnected])
    });
    let (mut asked, mut answered) = (BTreeSet::new(), BTreeSet::new());
    for episode in episodes {
        let replay = episode
            .trial
            .as_ref()
            .and_then(|trial| serde_json::from_slice::<Stored>(&trial.replay()?).ok());
        for decision in replay.into_iter().flat_map(|replay| replay.decisions) {
            let ask = decision.ask.as_str().unwrap_or_default().to_owned();
            answered.extend(
                (decision.slot == episode.slot && decision.fallback.is_none()).then(|| ask.clone()),
            );
            asked.insert(ask);
        }
    }
    let unanswered: Vec<_> = asked.difference(&answered).collect();
    match () {
        () if !findings.is_empty() => Step::fail("illegal_answers", findings),
        () if episodes.iter().all(|episode| episode.trial.is_none()) => {
            Step::skip("it was stopped for its timeouts")
        }
        () if !unanswered.is_empty() => {
            Step::skip(format!("it gave no answer to: {}", text::list(unanswered)))
        }
        () if asked.is_empty() => Step::pass("no answer was refused"),
        () => Step::pass(format!(
            "it answered every kind of ask: {}",
            text::list(answered)
        )),
    }
}

fn reply_times(trials: &Trials, episodes: &[PolicyEpisode]) -> Step {
    let late = by_slot(episodes, |episode| episode.fell_back(&[Miss::Timeout]));
    if !late.is_empty() {
        return Step::fail("deadline_missed", late);
    }
    let mut all = Latency::default();
    episodes
        .iter()
        .filter_map(PolicyEpisode::latency)
        .for_each(|latency| all.merge(latency));
    let (Some(deadline), Some(p99)) = (trials.plan.seconds(ACTION_TIMEOUT), all.quantile(0.99))
    else {
        return Step::skip("only a bundled referee reports reply times");
    };
    let share = all.slowest().as_secs_f64() / deadline.max(Duration::from_nanos(1)).as_secs_f64();
    let [slowest, deadline, p99] = [all.slowest(), deadline, p99].map(text::duration);
    let summary = format!(
        "the slowest of {} replies took {slowest}, {:.0}% of the {deadline} allowed; 99% took {p99} or less",
        all.replies(),
        share * 100.0
    );
    match share < NEAR_THE_DEADLINE {
        true => Step::pass(summary),
        false => Step::fail(
            "near_the_deadline",
            vec![Finding::new(format!(
                "{summary}. On a busier machine it would miss"
            ))],
        )
        .at_worst_a_warning(),
    }
}

fn exits_cleanly(episodes: &[PolicyEpisode]) -> Step {
    match episodes.iter().find_map(|episode| episode.failure.clone()) {
        Some((error_type, finding)) => Step::fail(error_type, vec![finding]),
        None if episodes.iter().all(|episode| episode.trial.is_none()) => {
            Step::skip("it was stopped for its timeouts")
        }
        None => Step::pass("it exited 0 after every episode"),
    }
}

fn without_secrets(episode: &PolicyEpisode) -> Step {
    let finding = episode
        .failure
        .clone()
        .map(|(_, finding)| finding)
        .or_else(|| episode.fell_back(&Miss::ALL));
    let finding = finding.map(|finding| finding.of("with its secrets withheld"));
    Step::unless(
        finding.into_iter().collect(),
        "needs_its_secrets",
        "it plays a legal game with none of its secrets",
    )
    .at_worst_a_warning()
}
