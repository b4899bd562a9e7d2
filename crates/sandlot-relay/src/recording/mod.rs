//! Calls that were made earlier, and which of them answers a new one.

mod file;
mod nearest;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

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
    /// The positions in `calls`, by the key of the request.
    by_key: HashMap<String, Vec<usize>>,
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
    pub fn new(mut calls: Vec<Call>) -> Self {
        // A failure of the host's was either mended by another attempt, or voided its episode.
        calls.retain(|call| match &call.error {
            Some(error) => call.is_late || !error.category.is_the_hosts(),
            None => call.reply.is_some(),
        });
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for (position, call) in calls.iter().enumerate() {
            let key = question::key(call.route, tree(&call.request));
            by_key.entry(key).or_default().push(position);
        }
        Self { calls, by_key }
    }

    /// A cache takes only answers, since a refusal may not come again.
    pub fn find(&self, key: &str, place: Place, is_a_cache: bool) -> Option<&Call> {
        let same_request = self
            .by_key
            .get(key)?
            .iter()
            .map(|&position| &self.calls[position]);
        // Of equals the last is taken, since that is the latest attempt.
        same_request
            .filter(|call| call.occurrence == place.occurrence)
            .filter(|call| !is_a_cache || call.error.is_none())
            .max_by_key(|call| (place.likeness(call), Reverse(call.episode)))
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
