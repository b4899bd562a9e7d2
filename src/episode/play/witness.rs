//! Reads an episode's output as it comes: to pass it on, and to learn what the referee reports.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::episode::plan::Plan;
use crate::episode::{Control, Event, Speaker};
use crate::games::{Miss, Slot};
use crate::player::WARNING;
use crate::referee::report::Line;
use crate::runtime::LineReader;

pub struct Witness {
    pub control: Control,
    episode: u64,
    follow: bool,
    has_referee: bool,
    slots: Vec<Seen>,
}

#[derive(Default)]
struct Seen {
    joined: AtomicBool,
    timeouts: AtomicU64,
}

impl Witness {
    pub fn new(plan: &Plan, episode: u64, control: &Control) -> Arc<Self> {
        Arc::new(Self {
            control: control.clone(),
            episode,
            follow: plan.options.follow,
            has_referee: plan.source.manifest.speaks_ask_protocol(),
            slots: plan.seats.iter().map(|_| Seen::default()).collect(),
        })
    }

    pub fn reader(self: &Arc<Self>, speaker: Speaker) -> Option<LineReader> {
        let witness = self.clone();
        self.follow
            .then(|| Arc::new(move |line: &str| witness.pass_on(speaker, line)) as LineReader)
    }

    /// For a bundled policy, which plays on when a call fails, and would hide a wrong key by that.
    pub fn warning_reader(self: &Arc<Self>, slot: Slot) -> LineReader {
        let witness = self.clone();
        Arc::new(move |line| {
            witness.pass_on(Speaker::Player(slot), line);
            line.strip_prefix(WARNING)
                .inspect(|warning| witness.trouble(slot, &format!("slot {slot}: {warning}")));
        })
    }

    /// For the game's standard output.
    pub fn referee_reader(self: &Arc<Self>) -> Option<LineReader> {
        if !self.has_referee {
            return self.reader(Speaker::Game);
        }
        let witness = self.clone();
        Some(Arc::new(move |line| {
            witness.pass_on(Speaker::Game, line);
            if let Ok(line) = serde_json::from_str(line) {
                witness.note(line);
            }
        }))
    }

    fn pass_on(&self, speaker: Speaker, line: &str) {
        if self.follow {
            self.control.emit(Event::Output { episode: self.episode, speaker, line });
        }
    }

    fn note(&self, line: Line) -> Option<()> {
        match line {
            Line::Joined { slot } => self.slots.get(slot)?.joined.store(true, Relaxed),
            Line::Fallback(fallback) => {
                let is_timeout = fallback.reason == Miss::Timeout;
                self.slots.get(fallback.slot)?.timeouts.fetch_add(is_timeout.into(), Relaxed);
                self.control.emit(Event::Fallback { episode: self.episode, fallback: &fallback });
            }
        }
        Some(())
    }

    pub fn trouble(&self, slot: Slot, message: &str) {
        self.control.emit(Event::Trouble { episode: self.episode, slot, message });
    }

    pub fn has_joined(&self, slot: Slot) -> bool {
        self.slots[slot].joined.load(Relaxed)
    }

    pub fn timeouts(&self, slot: Slot) -> u64 {
        self.slots[slot].timeouts.load(Relaxed)
    }
}
