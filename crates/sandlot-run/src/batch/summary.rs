//! A batch in figures: `summary.json`, and what `--json` prints.

use sandlot_core::referee::Fallbacks;
use sandlot_relay::UsageByCaller;
use sandlot_stats::Latency;
use serde::Serialize;
use serde_json::Value;

use super::{FORMAT, RunInfo};
use crate::episode::{Failure, Party, Record};
use crate::plan::{Plan, Runtime, Seed};

const FAILURES_LISTED: usize = 20;

/// The sums over a batch's episodes.
#[derive(Debug, Serialize)]
pub struct Summary {
    /// The version of this format.
    pub format: u32,
    /// The game's name.
    pub game: String,
    /// The game's version.
    pub version: String,
    /// Where the config came from, in words.
    pub config: String,
    /// The config, without tokens.
    pub game_config: Value,
    /// The seed of episode 1.
    pub first_seed: Option<Seed>,
    /// By slot, as the user named them.
    pub players: Vec<String>,
    /// Where they played.
    pub runtime: Runtime,
    /// How many episodes were asked for.
    pub planned: u64,
    /// How many ended with no failure.
    pub completed: u64,
    /// How many ended with one.
    pub failed: u64,
    /// Some planned episodes were not played.
    pub partial: bool,
    /// Episodes whose scores are in the means: all that have some, but for a game's or host's fault.
    pub scored: u64,
    /// By slot.
    pub wins: Vec<u64>,
    /// By slot.
    pub mean_scores: Vec<Option<f64>>,
    /// By slot.
    pub fallbacks: Vec<u64>,
    /// By slot.
    pub fallbacks_by_reason: Vec<Fallbacks>,
    /// If not, the zeros in the two fields above mean "unknown".
    pub fallbacks_reported: bool,
    /// The asks that each player says it gave up on by itself, which its game cannot know.
    pub own_fallbacks: Vec<u64>,
    /// By slot, if the referee measures it.
    pub latency: Vec<Option<LatencyFigures>>,
    /// The calls to language models in all episodes, if there were any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub llm: Option<UsageByCaller>,
    /// Whose fault the failures were.
    pub failures_by_party: FailuresByParty,
    /// Those that were a player's.
    pub failures_by_slot: Vec<u64>,
    /// The first few.
    pub failures: Vec<ListedFailure>,
    /// How the batch was run.
    #[serde(flatten)]
    pub run_info: RunInfo,
    #[serde(skip)]
    score_sums: Vec<f64>,
    #[serde(skip)]
    histograms: Vec<Latency>,
}

/// How long one player's replies took.
#[derive(Clone, Debug, Serialize)]
pub struct LatencyFigures {
    /// How many were timed.
    pub replies: u64,
    /// Half took this long or less.
    pub median_seconds: f64,
    /// 99% took this long or less.
    pub p99_seconds: f64,
    /// The slowest.
    pub max_seconds: f64,
}

#[derive(Debug, Default, Serialize)]
pub struct FailuresByParty {
    pub player: u64,
    pub game: u64,
    pub host: u64,
    /// It is left out while it is 0, for readers that compare the other three as a whole.
    #[serde(skip_serializing_if = "is_zero")]
    pub unknown: u64,
}

/// For `skip_serializing_if`.
pub fn is_zero(count: &u64) -> bool {
    *count == 0
}

#[derive(Debug, Serialize)]
pub struct ListedFailure {
    pub episode: u64,
    #[serde(flatten)]
    pub failure: Failure,
}

impl Summary {
    /// With no episode counted yet.
    pub fn new(plan: &Plan, planned: u64) -> Self {
        let (slots, game) = (plan.seats.len(), &plan.source.manifest.game);
        Self {
            format: FORMAT,
            game: game.name.clone(),
            version: game.version.clone(),
            config: plan.config_name.clone(),
            game_config: plan.config.clone(),
            first_seed: None,
            players: plan.labels(),
            runtime: plan.runtime,
            planned,
            completed: 0,
            failed: 0,
            partial: true,
            scored: 0,
            wins: vec![0; slots],
            mean_scores: Vec::new(),
            fallbacks: Vec::new(),
            fallbacks_by_reason: vec![Fallbacks::default(); slots],
            fallbacks_reported: false,
            own_fallbacks: vec![0; slots],
            latency: Vec::new(),
            llm: None,
            failures_by_party: FailuresByParty::default(),
            failures_by_slot: vec![0; slots],
            failures: Vec::new(),
            run_info: RunInfo::default(),
            score_sums: vec![0.0; slots],
            histograms: vec![Latency::default(); slots],
        }
    }

    /// Counts an episode.
    pub fn add(&mut self, record: &Record) {
        if record.episode == 1 {
            self.first_seed = record.seed;
        }
        match &record.failure {
            Some(failure) => self.add_failure(record.episode, failure),
            None => self.completed += 1,
        }
        if let Some(usage) = &record.llm {
            self.llm.get_or_insert_default().add(usage);
        }
        if !record.counts() {
            return;
        }
        if let Some(wins) = record.winner.and_then(|slot| self.wins.get_mut(slot)) {
            *wins += 1;
        }
        if let Some(scores) = &record.scores {
            self.scored += 1;
            self.score_sums
                .iter_mut()
                .zip(scores)
                .for_each(|(sum, score)| *sum += score);
        }
        for (sum, fallbacks) in self
            .fallbacks_by_reason
            .iter_mut()
            .zip(record.fallbacks.iter().flatten())
        {
            fallbacks
                .by_reason()
                .for_each(|(reason, count)| sum.add(reason, count));
        }
        self.fallbacks_reported |= record.fallbacks.is_some();
        for (sum, own) in self.own_fallbacks.iter_mut().zip(&record.own_fallbacks) {
            *sum = sum.saturating_add(own.map_or(0, |own| own.fallbacks));
        }
        self.histograms
            .iter_mut()
            .zip(&record.latency)
            .for_each(|(sum, latency)| sum.merge(latency));
    }

    fn add_failure(&mut self, episode: u64, failure: &Failure) {
        self.failed += 1;
        *match failure.party {
            Party::Player => &mut self.failures_by_party.player,
            Party::Game => &mut self.failures_by_party.game,
            Party::Host => &mut self.failures_by_party.host,
            Party::Unknown => &mut self.failures_by_party.unknown,
        } += 1;
        if let Some(count) = failure
            .slot
            .and_then(|slot| self.failures_by_slot.get_mut(slot))
        {
            *count += 1;
        }
        if self.failures.len() < FAILURES_LISTED {
            self.failures.push(ListedFailure {
                episode,
                failure: failure.clone(),
            });
        }
    }

    /// Works out the figures that follow from the sums.
    pub fn finish(&mut self) {
        self.partial = self.completed + self.failed < self.planned;
        let mean = |sum: &f64| Some(sum / self.scored as f64).filter(|mean| mean.is_finite());
        self.mean_scores = self.score_sums.iter().map(mean).collect();
        self.fallbacks = self
            .fallbacks_by_reason
            .iter()
            .map(Fallbacks::total)
            .collect();
        self.latency = self.histograms.iter().map(LatencyFigures::of).collect();
    }
}

impl LatencyFigures {
    /// `None` if no reply was timed.
    pub fn of(latency: &Latency) -> Option<Self> {
        Some(Self {
            replies: latency.replies(),
            median_seconds: latency.quantile(0.5)?.as_secs_f64(),
            p99_seconds: latency.quantile(0.99)?.as_secs_f64(),
            max_seconds: latency.slowest().as_secs_f64(),
        })
    }
}
