//! What a contestant did besides scoring.

use sandlot_core::Slot;
use sandlot_relay::Usage;
use sandlot_stats::Latency;
use serde::Serialize;

use crate::batch::LatencyFigures;
use crate::episode::Record;

/// How reliably one contestant played.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Behaviour {
    /// The game's count and the player's own together.
    pub fallbacks: u64,
    /// Those of them that the player reports by itself.
    pub own_fallbacks: u64,
    /// If not, the game's count is unknown, and is taken as 0.
    pub fallbacks_reported: bool,
    /// Those of its fallbacks that were for a missed deadline.
    pub timeouts: u64,
    /// Episodes that failed through its fault.
    pub failures: u64,
    /// All that it sat in, the void ones too.
    pub episodes: u64,
    /// Those in which it never connected, or fell back on half of its asks; all, if it never spoke.
    pub hardly_played: u64,
    /// Those in which it never connected.
    #[serde(skip)]
    pub absences: u64,
    /// Those in which it sent nothing, which may be because it was not asked.
    #[serde(skip)]
    pub silences: u64,
    /// Those with fallbacks, in a game that does not say out of how many asks.
    #[serde(skip)]
    pub with_unweighed_fallbacks: u64,
    /// How long its replies took, once [`Self::finish`] has been called.
    pub latency: Option<LatencyFigures>,
    /// What that is worked out from.
    #[serde(skip)]
    pub histogram: Latency,
    /// Its calls to language models.
    #[serde(skip_serializing_if = "Usage::is_empty")]
    pub llm: Usage,
}

impl Behaviour {
    /// Of the contestant that held these slots in one episode.
    pub fn of(record: &Record, slots: impl Iterator<Item = Slot>) -> Self {
        let fallbacks_reported = record.fallbacks.is_some();
        let mut one = Self {
            episodes: 1,
            fallbacks_reported,
            ..Self::default()
        };
        for slot in slots {
            let counted = record
                .fallbacks
                .as_ref()
                .and_then(|all| all.get(slot).copied())
                .unwrap_or_default();
            let own = record.own_fallbacks.get(slot).copied().flatten();
            let own_fallbacks = own.map_or(0, |own| own.fallbacks);
            let fallbacks = counted.total().saturating_add(own_fallbacks);
            let latency = record.latency.get(slot);
            let unanswered = counted.timeout.saturating_add(counted.disconnected);
            let asks = latency.map(|latency| latency.replies().saturating_add(unanswered));
            let asks = asks.or(own.map(|own| own.asks));
            let mostly_fell_back =
                fallbacks > 0 && asks.is_some_and(|asks| fallbacks.saturating_mul(2) >= asks);
            // A slot is also kept from playing by a game that fails, and that is not its doing.
            let is_absent = record.counts() && record.absent.contains(&slot);
            let is_silent = record.counts() && record.silent.contains(&slot);

            one.fallbacks = one.fallbacks.saturating_add(fallbacks);
            one.own_fallbacks = one.own_fallbacks.saturating_add(own_fallbacks);
            one.timeouts = one.timeouts.saturating_add(counted.timeout);
            one.failures |= u64::from(
                record
                    .failure
                    .as_ref()
                    .is_some_and(|failure| failure.slot == Some(slot)),
            );
            one.absences |= u64::from(is_absent);
            one.hardly_played |=
                u64::from(is_absent || is_silent && fallbacks > 0 || mostly_fell_back);
            one.silences |= u64::from(is_silent);
            one.with_unweighed_fallbacks |= u64::from(fallbacks > 0 && asks.is_none());
            let calls = record.llm.as_ref().and_then(|usage| usage.slots.get(slot));
            calls.inspect(|calls| one.llm.add(calls));
            latency.inspect(|latency| one.histogram.merge(latency));
        }
        one
    }

    /// Adds more episodes of the same contestant.
    pub fn add(&mut self, other: &Self) {
        self.fallbacks = self.fallbacks.saturating_add(other.fallbacks);
        self.own_fallbacks = self.own_fallbacks.saturating_add(other.own_fallbacks);
        self.fallbacks_reported |= other.fallbacks_reported;
        self.timeouts = self.timeouts.saturating_add(other.timeouts);
        self.failures += other.failures;
        self.episodes += other.episodes;
        self.hardly_played += other.hardly_played;
        self.absences += other.absences;
        self.silences += other.silences;
        self.with_unweighed_fallbacks += other.with_unweighed_fallbacks;
        self.histogram.merge(&other.histogram);
        self.llm.add(&other.llm);
    }

    /// Works out the figures that follow from the sums.
    pub fn finish(&mut self) {
        if self.silences + self.absences >= self.episodes {
            self.hardly_played = self.episodes;
        }
        self.latency = LatencyFigures::of(&self.histogram);
    }
}
