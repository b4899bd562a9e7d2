//! Calls that were made earlier, and which of them answers a new one.

mod file;
mod nearest;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

pub use file::{Recorder, parse_calls, read_calls};

use crate::call::tree;
use crate::{Call, Caller, question};

/// Where in a run a request is made.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub episode: u64,
    pub seed: Option<i128>,
    pub slot: Caller,
    pub occurrence: u64,
}

#[derive(Default)]
pub(crate) struct Recording {
    pub calls: Vec<Call>,
    /// By the key of the request.
    by_key: HashMap<String, Vec<Entry>>,
}

struct Entry {
    /// In `calls`.
    position: usize,
    /// The call was refused, and answered when it was sent again.
    is_mended: bool,
}

impl Place {
    /// How well a call fits here. A model answers one request differently each time, so an episode
    /// repeats only with its own answers.
    fn likeness(self, call: &Call) -> [bool; 3] {
        [
            call.seed == self.seed,
            call.slot == self.slot,
            call.episode == self.episode,
        ]
    }

    pub fn is_that_of(self, call: &Call) -> bool {
        self.likeness(call) == [true; 3]
    }
}

impl Recording {
    pub fn new(calls: Vec<Call>) -> Self {
        let mut answered = HashSet::new();
        let mut kept = Vec::new();
        for call in calls.into_iter().rev() {
            let key = question::key(call.route, tree(&call.request));
            let request = (key.clone(), call.episode, call.seed, call.slot);
            let is_mended = call.error.is_some() && answered.contains(&request);
            let is_kept = match &call.error {
                // Any other failure of the host's voided its episode.
                Some(error) => is_mended || call.is_late || !error.category.is_the_hosts(),
                None => call.reply.is_some(),
            };
            if call.error.is_none() {
                answered.insert(request);
            }
            if is_kept {
                kept.push((key, call, is_mended));
            }
        }
        let mut recording = Self::default();
        for (key, call, is_mended) in kept.into_iter().rev() {
            let position = recording.calls.len();
            recording.by_key.entry(key).or_default().push(Entry {
                position,
                is_mended,
            });
            recording.calls.push(call);
        }
        recording
    }

    /// The call that answers this request at this place.
    pub fn find(&self, key: &str, place: Place, is_a_cache: bool) -> Option<&Call> {
        let usable = self.by_key.get(key)?.iter().filter_map(|entry| {
            let call = &self.calls[entry.position];
            let is_usable = match call.error {
                None => true,
                // The caller must be refused again to come to the answer that followed.
                Some(_) if entry.is_mended => call.seed == place.seed && call.slot == place.slot,
                // The upstream may not refuse this time.
                Some(_) => !is_a_cache,
            };
            (is_usable && call.occurrence == place.occurrence).then_some(call)
        });
        // Of equals the last is taken, since that is the latest attempt.
        usable.max_by_key(|call| (place.likeness(call), Reverse(call.episode)))
    }

    /// The model that the user chose for every call, if there is one.
    pub fn only_model(&self) -> Option<&str> {
        let model = &self.calls.first()?.model;
        let is_the_same = |call: &Call| call.is_mapped && call.model == *model;
        self.calls.iter().all(is_the_same).then_some(model)
    }

    /// By episode, the seed that it was last played on.
    pub fn seeds(&self) -> BTreeMap<u64, i128> {
        let seeded = self
            .calls
            .iter()
            .filter_map(|call| Some((call.episode, call.seed?)));
        seeded.collect()
    }
}
