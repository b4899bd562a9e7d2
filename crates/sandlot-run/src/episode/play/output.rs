//! Reads an episode's output as it comes: to pass it on, and to gather evidence from it.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sandlot_core::referee::report::Line;
use sandlot_core::{Miss, Slot};
use sandlot_sdk::player::{OwnFallbacks, WARNING};
use tokio::sync::Notify;

use crate::episode::blame::{Presence, SlotEvidence};
use crate::episode::{Control, Event, Speaker};
use crate::plan::{ACTION_TIMEOUT, Plan};
use crate::runtime::LineReader;

/// How systems and language runtimes word these two errors, in lower case.
const NO_ROOM: [&str; 4] = [
    "no space left on device",
    "enospc",
    "disk quota exceeded",
    "disk is full",
];
const NO_GAME: [&str; 8] = [
    "connection refused",
    "connectionrefused",
    "econnrefused",
    "connect call failed",
    "no route to host",
    "failure in name resolution",
    "name or service not known",
    "failed to lookup address",
];

pub struct OutputReader {
    pub control: Control,
    /// Is notified when there is something for [`OutputReader::take_sightings`].
    pub has_sightings: Notify,
    /// Is set whenever a player is seen to send its game anything.
    pub has_heard_a_player: AtomicBool,
    episode: u64,
    follow: bool,
    has_referee: bool,
    labels: Vec<String>,
    action_timeout: Duration,
    notes: Mutex<Notes>,
}

struct Notes {
    slots: Vec<SlotNotes>,
    sightings: Vec<(Slot, Presence)>,
    game_found_no_room: bool,
}

#[derive(Clone, Default)]
struct SlotNotes {
    presence: Option<Presence>,
    evidence: SlotEvidence,
    own_fallbacks: Option<OwnFallbacks>,
    accepts_sharing: bool,
}

impl OutputReader {
    pub fn new(plan: &Plan, episode: u64, control: &Control) -> Arc<Self> {
        let slots = vec![SlotNotes::default(); plan.seats.len()];
        let output_reader = Self {
            control: control.clone(),
            has_sightings: Notify::new(),
            has_heard_a_player: false.into(),
            episode,
            follow: plan.options.follow,
            has_referee: plan.source.profile.speaks_ask_protocol,
            labels: plan.labels(),
            action_timeout: plan.seconds(ACTION_TIMEOUT).unwrap_or_default(),
            notes: Mutex::new(Notes {
                slots,
                sightings: Vec::new(),
                game_found_no_room: false,
            }),
        };
        if plan.source.profile.reports_connections {
            (0..plan.seats.len())
                .for_each(|slot| output_reader.see(slot, Presence::NeverConnected));
        }
        Arc::new(output_reader)
    }

    /// `is_bundled` is for a policy of ours, which plays on when a call fails, and would hide a
    /// wrong key by that.
    pub fn player_reader(self: &Arc<Self>, slot: Slot, is_bundled: bool) -> LineReader {
        let output_reader = self.clone();
        Arc::new(move |line| {
            output_reader.pass_on(Speaker::Player(slot), line);
            if let Some(warning) = line.strip_prefix(WARNING).filter(|_| is_bundled) {
                output_reader.trouble(slot, &format!("slot {slot}: {warning}"));
            }
            let (lower_case, notes) = (
                line.to_ascii_lowercase(),
                &mut output_reader.notes().slots[slot],
            );
            notes.evidence.found_no_room |= mentions(&lower_case, &NO_ROOM);
            notes.evidence.found_no_game |= mentions(&lower_case, &NO_GAME);
            notes.own_fallbacks = OwnFallbacks::read(line).or(notes.own_fallbacks);
        })
    }

    /// A referee reports on its standard output.
    pub fn game_reader(self: &Arc<Self>, is_stdout: bool) -> LineReader {
        let output_reader = self.clone();
        Arc::new(move |line| {
            output_reader.pass_on(Speaker::Game, line);
            let is_from_a_referee = is_stdout && output_reader.has_referee;
            // A referee's reports quote what players sent, so they are not searched for errors.
            match is_from_a_referee
                .then(|| serde_json::from_str(line).ok())
                .flatten()
            {
                Some(report) => output_reader.note(report),
                None if mentions(&line.to_ascii_lowercase(), &NO_ROOM) => {
                    output_reader.notes().game_found_no_room = true;
                }
                None => {}
            }
        })
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pass_on(&self, speaker: Speaker, line: &str) {
        if self.follow {
            self.control.emit(Event::Output {
                episode: self.episode,
                speaker,
                line,
            });
        }
    }

    fn note(&self, line: Line) {
        match line {
            Line::Joined { slot, shares } => {
                if let Some(notes) = self.notes().slots.get_mut(slot) {
                    notes.accepts_sharing = shares;
                }
                self.see(slot, Presence::Connected);
            }
            Line::Asked { .. } => {}
            Line::Waited { milliseconds } => {
                for (notes, waited) in self.notes().slots.iter_mut().zip(milliseconds) {
                    notes.evidence.waited_for = Duration::from_millis(waited);
                }
            }
            // With no slot or episode in it, the warning is the same for a whole contest.
            Line::Warning { slot, message } => {
                self.labels
                    .get(slot)
                    .inspect(|label| self.control.warn(format!("{label}: {message}")));
            }
            // Stopping an episode disconnects its players, which is no fallback of theirs.
            Line::Fallback(_) if self.control.stop.is_cancelled() => {}
            Line::Fallback(fallback) => {
                match self.notes().slots.get_mut(fallback.slot) {
                    Some(notes) if fallback.reason == Miss::Timeout => {
                        *notes.evidence.timeouts.get_or_insert(0) += 1;
                    }
                    Some(_) => {}
                    None => return,
                }
                self.control.emit(Event::Fallback {
                    episode: self.episode,
                    fallback: &fallback,
                });
            }
        }
    }

    /// Notes how far a slot's player has got, if that is news.
    pub fn see(&self, slot: Slot, presence: Presence) {
        let mut notes = self.notes();
        let Some(known) = notes.slots.get_mut(slot).map(|notes| &mut notes.presence) else {
            return;
        };
        if *known < Some(presence) {
            *known = Some(presence);
            notes.sightings.push((slot, presence));
            self.has_sightings.notify_one();
        }
    }

    pub fn take_sightings(&self) -> Vec<(Slot, Presence)> {
        std::mem::take(&mut self.notes().sightings)
    }

    pub fn trouble(&self, slot: Slot, message: &str) {
        self.control.emit(Event::Trouble {
            episode: self.episode,
            slot,
            message,
        });
    }

    pub fn game_found_no_room(&self) -> bool {
        self.notes().game_found_no_room
    }

    pub fn evidence(&self, slot: Slot) -> SlotEvidence {
        let mut evidence = self.notes().slots[slot].evidence.clone();
        // Not every referee reports its waits, but each time-out took a whole deadline.
        let timeouts = evidence
            .timeouts
            .unwrap_or(0)
            .try_into()
            .unwrap_or(u32::MAX);
        evidence.waited_for = evidence
            .waited_for
            .max(self.action_timeout.saturating_mul(timeouts));
        evidence
    }

    /// By slot. It is empty if no player has reported any.
    pub fn own_fallbacks(&self) -> Vec<Option<OwnFallbacks>> {
        let by_slot: Vec<_> = self
            .notes()
            .slots
            .iter()
            .map(|it| it.own_fallbacks)
            .collect();
        if by_slot.iter().any(Option::is_some) {
            by_slot
        } else {
            Vec::new()
        }
    }

    pub fn all_accept_sharing(&self) -> bool {
        self.notes().slots.iter().all(|it| it.accepts_sharing)
    }
}

fn mentions(line: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| line.contains(phrase))
}
