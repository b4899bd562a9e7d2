//! The arrays of training, made from the frames of a live episode.

use std::sync::Arc;

use sandlot_base::json;
use sandlot_core::Slot;
use serde::Deserialize;

use crate::{Arrays, Encoding, Layout, Seen};

/// Follows one slot through one episode. It must be given every observation frame, in order.
pub trait Encoder: Send {
    /// Writes the arrays for a frame, which is JSON.
    fn observe(&mut self, frame: &str, arrays: Arrays) -> Result<(), String>;
    /// The answer to the latest frame, as JSON. `choices` must have passed [`Layout::check`].
    /// For choices that the mask forbids it is one that the referee refuses, so that the fallback
    /// is played, as in training.
    fn action(&self, choices: &[usize]) -> Result<String, String>;
}

pub(crate) struct EncoderOf<G: Encoding> {
    layout: Arc<Layout>,
    memory: G::Memory,
    latest: Option<(G::Ask, G::View)>,
}

#[derive(Deserialize)]
#[serde(bound = "")]
struct Frame<G: Encoding> {
    slot: Slot,
    ask: G::Ask,
    state: G::View,
    events: Vec<G::Event>,
}

impl<G: Encoding> EncoderOf<G> {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self {
            layout,
            memory: G::Memory::default(),
            latest: None,
        }
    }
}

impl<G: Encoding> Encoder for EncoderOf<G> {
    fn observe(&mut self, frame: &str, arrays: Arrays) -> Result<(), String> {
        let source = format!("the observation frame of {}", G::NAME);
        let frame: Frame<G> = json::parse(&source, frame).map_err(|error| error.to_string())?;
        if frame.slot >= *G::SLOTS.end() {
            return Err(format!("{} has no slot {}", G::NAME, frame.slot));
        }
        for event in &frame.events {
            G::remember(&mut self.memory, event);
        }
        let seen = Seen::<G> {
            slot: frame.slot,
            ask: Some(frame.ask),
            view: &frame.state,
            memory: &self.memory,
        };
        self.layout.fill(seen, arrays);
        self.latest = Some((frame.ask, frame.state));
        Ok(())
    }

    fn action(&self, choices: &[usize]) -> Result<String, String> {
        let (ask, view) = self.latest.as_ref().ok_or("no frame has been observed")?;
        Ok(match G::action(*ask, view, choices) {
            Some(action) => json::compact(&action),
            None => serde_json::json!({"forbidden_by_the_mask": choices}).to_string(),
        })
    }
}
