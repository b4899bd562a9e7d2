//! What all of a run's episodes share: the upstream, the budget and the recording.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use sandlot_base::error::{Error, Result};
use sandlot_io::files;
use tokio::sync::OnceCell;

use crate::recording::{Recorder, Recording};
use crate::{Budget, Call, Fault, GivenPrice, Price, Upstream, Usage, Usd, lock, read_calls};

/// A relay as it is asked for. It needs an upstream, or a recording to replay.
#[derive(Default)]
pub struct Settings {
    /// Where calls go. With `replay`, it is called only if there is also `record`.
    pub upstream: Option<Upstream>,
    /// It answers every call, whatever model is asked for.
    pub model: Option<String>,
    /// For calls whose cost the upstream does not tell. A later one wins.
    pub prices: Vec<GivenPrice>,
    /// What may be spent, and how fast.
    pub limits: Limits,
    /// The file that calls are added to.
    pub record: Option<PathBuf>,
    /// The file that calls are answered from.
    pub replay: Option<PathBuf>,
}

/// What may be spent, and how fast. `None` is no limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// By the whole run. Reaching it voids the episode.
    pub run: Option<Usd>,
    /// By all callers of one episode. Their further calls are refused.
    pub episode: Option<Usd>,
    /// By one slot in one episode. Its further calls are refused.
    pub slot: Option<Usd>,
    /// Chat calls of one slot. It has four times as many for System One, and the game has as many
    /// as all slots.
    pub calls_per_minute: Option<u32>,
}

/// Carries the calls of one run.
pub struct Relay {
    pub(crate) run: Arc<Run>,
    pub(crate) recording: Recording,
    /// If not, a call that is not in the recording voids its episode.
    may_pay: bool,
    /// What it answers from is in the run's file already.
    replays_the_recorded_file: bool,
    model: Option<String>,
    /// Only a branch keeps its calls.
    kept: Option<Mutex<Vec<Call>>>,
}

/// What a relay shares with its branches.
pub(crate) struct Run {
    upstream: Option<Upstream>,
    pub limits: Limits,
    pub budget: Option<Arc<Budget>>,
    pub is_out_of_budget: AtomicBool,
    /// A call without a price has been made, and its reply did not tell its cost either.
    pub hides_its_costs: AtomicBool,
    pub usage: Mutex<Usage>,
    given_prices: Vec<GivenPrice>,
    listed_prices: OnceCell<HashMap<String, Price>>,
    recorder: Option<Recorder>,
}

impl Relay {
    /// Reads the recording, and opens the file for a new one. It makes no connection yet.
    pub fn open(settings: Settings) -> Result<Self> {
        let Settings {
            upstream,
            model,
            prices,
            limits,
            record,
            replay,
        } = settings;
        let upstream = upstream.filter(|_| replay.is_none() || record.is_some());
        let has_a_budget = limits.run.or(limits.episode).or(limits.slot).is_some();
        match &upstream {
            None if replay.is_none() => {
                return Err(Error::usage("the relay has nothing to answer from")
                    .hint("give --llm-upstream or --llm-replay"));
            }
            Some(upstream) if has_a_budget && prices.is_empty() && upstream.has_no_prices() => {
                return Err(Fault::no_price(upstream).error);
            }
            _ => {}
        }
        let (recorder, in_its_file) = record.as_deref().map(Recorder::open).transpose()?.unzip();
        let real_path =
            |path: &PathBuf| path.canonicalize().or_else(|_| files::absolute(path)).ok();
        let is_one_file = replay.as_ref().map(real_path) == record.as_ref().map(real_path);
        let calls = match &replay {
            Some(_) if is_one_file => in_its_file.unwrap_or_default(),
            Some(path) => read_calls(path)?,
            None => Vec::new(),
        };
        let may_pay = upstream.is_some();
        let run = Run {
            upstream,
            given_prices: prices,
            recorder,
            ..Run::within(limits)
        };
        Ok(Self {
            replays_the_recorded_file: is_one_file,
            ..Self::new(run.into(), calls, may_pay, model)
        })
    }

    /// One that answers from `calls` alone.
    pub fn replaying(calls: Vec<Call>) -> Self {
        Self::new(Run::within(Limits::default()).into(), calls, false, None)
    }

    /// One for a single episode, which has this one's upstream and budget. It answers from `calls`
    /// first, and keeps the episode's calls for [`Relay::kept_calls`].
    pub fn branch(&self, calls: Vec<Call>) -> Self {
        let calls = [self.recording.calls.clone(), calls].concat();
        Self {
            kept: Some(Mutex::default()),
            ..Self::new(self.run.clone(), calls, self.may_pay, self.model.clone())
        }
    }

    fn new(run: Arc<Run>, calls: Vec<Call>, may_pay: bool, model: Option<String>) -> Self {
        let recording = Recording::new(calls);
        // The model is part of each request, so a replay needs the one that was recorded.
        let recorded_model = recording
            .only_model()
            .filter(|_| !may_pay)
            .map(str::to_owned);
        Self {
            run,
            recording,
            may_pay,
            replays_the_recorded_file: false,
            model: model.or(recorded_model),
            kept: None,
        }
    }

    /// The calls of a branch's latest episode, each as it was first made.
    pub fn kept_calls(&self) -> Vec<Call> {
        self.kept
            .as_ref()
            .map(|kept| lock(kept).clone())
            .unwrap_or_default()
    }

    /// The model that answers every call, unless a slot has its own.
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    /// The upstream's key, so that it can be kept from programs and masked.
    pub fn key(&self) -> Option<&str> {
        self.run.upstream.as_ref()?.key.as_deref()
    }

    /// By episode, the seeds that the recording was made on.
    pub fn recorded_seeds(&self) -> BTreeMap<u64, i128> {
        self.recording.seeds()
    }

    /// All calls so far, those of void episodes too.
    pub fn usage(&self) -> Usage {
        *lock(&self.run.usage)
    }

    /// Whether an episode was voided for the run's budget, so that no further one should start.
    pub fn is_out_of_budget(&self) -> bool {
        self.run.is_out_of_budget.load(Relaxed)
    }

    /// `None` if only the recording may answer.
    pub(crate) fn upstream(&self) -> Option<&Upstream> {
        self.run.upstream.as_ref().filter(|_| self.may_pay)
    }

    /// The upstream's list is fetched only for a budget, since replies tell what was paid.
    pub(crate) async fn price(
        &self,
        upstream: &Upstream,
        model: &str,
        is_for_a_budget: bool,
    ) -> Option<Price> {
        if is_for_a_budget && !upstream.has_no_prices() {
            let listed = self
                .run
                .listed_prices
                .get_or_init(|| upstream.listed_prices());
            if let Some(&price) = listed.await.get(model) {
                return Some(price);
            }
        }
        let given = |name: Option<&str>| {
            self.run
                .given_prices
                .iter()
                .rfind(|it| it.model.as_deref() == name)
        };
        given(Some(model)).or(given(None)).map(|given| given.price)
    }

    /// Whether any model has a price that is known before a call.
    pub(crate) fn has_prices(&self) -> bool {
        let has_listed_prices = self
            .run
            .listed_prices
            .get()
            .is_some_and(|listed| !listed.is_empty());
        has_listed_prices || !self.run.given_prices.is_empty()
    }

    pub(crate) fn begin_episode(&self) {
        self.kept.iter().for_each(|kept| lock(kept).clear());
    }

    /// `is_recorded_here` is for a call that the recording has for this very episode and slot.
    pub(crate) fn record(&self, call: &Call, is_recorded_here: bool) -> Result<()> {
        if let Some(kept) = &self.kept {
            lock(kept).push(call.clone());
        }
        match &self.run.recorder {
            Some(recorder) if !(is_recorded_here && self.replays_the_recorded_file) => {
                recorder.add(call).map(drop)
            }
            _ => Ok(()),
        }
    }
}

impl Run {
    fn within(limits: Limits) -> Self {
        Self {
            upstream: None,
            limits,
            budget: limits.run.map(|cap| Budget::strict(cap, Usd::ZERO)),
            is_out_of_budget: false.into(),
            hides_its_costs: false.into(),
            usage: Mutex::default(),
            given_prices: Vec::new(),
            listed_prices: OnceCell::new(),
            recorder: None,
        }
    }
}
