//! How long the referee has waited for each slot, so that the runner can explain a time-out.

use std::time::Duration;

use sandlot_core::Slot;
use sandlot_core::referee::report::Line;

const FIRST_REPORT: Duration = Duration::from_millis(250);

pub struct Waits {
    totals: Vec<Duration>,
    counted_up_to: Duration,
    pub next_report: Duration,
}

impl Waits {
    pub fn new(slots: usize) -> Self {
        let totals = vec![Duration::ZERO; slots];
        Self {
            totals,
            counted_up_to: Duration::ZERO,
            next_report: FIRST_REPORT,
        }
    }

    /// Counts the time since the last call against the slots that owe a reply. Reports come ever
    /// more seldom, so that a long episode's log stays short.
    pub fn count(&mut self, now: Duration, owes: impl Fn(Slot) -> bool) -> Option<Line> {
        let passed = now.saturating_sub(std::mem::replace(&mut self.counted_up_to, now));
        for (slot, total) in self.totals.iter_mut().enumerate() {
            *total += if owes(slot) { passed } else { Duration::ZERO };
        }
        if now < self.next_report {
            return None;
        }
        self.next_report = now + FIRST_REPORT.max(now / 16);
        let milliseconds: Vec<_> = self
            .totals
            .iter()
            .map(|total| total.as_millis() as u64)
            .collect();
        let is_worth_a_line = self.totals.iter().any(|&total| total >= FIRST_REPORT);
        is_worth_a_line.then_some(Line::Waited { milliseconds })
    }
}
