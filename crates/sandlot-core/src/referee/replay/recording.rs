//! A replay after it has been played again: the steps that a viewer shows.

use std::collections::HashMap;

use sandlot_base::json;
use serde::{Deserialize, Serialize};

use super::StoredDecision;
use crate::referee::report::Fallback;
use crate::referee::{Player, Results};
use crate::{Game, Miss, Object, Slot};

/// The public state after a turn, and what that turn revealed.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Step<G: Game> {
    /// How many decisions have been played.
    pub decisions: usize,
    /// What a spectator saw.
    pub state: G::View,
    /// The same as an SVG image, if the game draws one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picture: Option<String>,
    /// What had become public since the previous step.
    pub events: Vec<G::Event>,
    /// The events in words.
    pub lines: Vec<String>,
    /// Since the previous step.
    pub fallbacks: Vec<Fell>,
    /// The decisions since then for which a language model was called. No replay holds them.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub consultations: Vec<Consultation>,
}

impl<G: Game> Step<G> {
    /// One step in place of this and the next.
    pub(super) fn followed_by(mut self, mut next: Self) -> Self {
        self.events.append(&mut next.events);
        self.lines.append(&mut next.lines);
        self.fallbacks.append(&mut next.fallbacks);
        Self {
            decisions: next.decisions,
            state: next.state,
            picture: next.picture,
            ..self
        }
    }
}

/// An ask that was missed.
#[derive(Serialize, Deserialize)]
pub struct Fell {
    /// Who missed it.
    pub slot: Slot,
    /// The name of the ask.
    pub ask: String,
    /// The kind of fault.
    pub reason: Miss,
    /// The fault in words, if the episode's record has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

/// A decision, with the calls to language models that were made for it.
#[derive(Serialize)]
pub struct Consultation {
    /// Who decided.
    pub slot: Slot,
    /// The name of the ask.
    pub ask: String,
    /// What was played.
    pub action: Option<Object>,
    /// In the order in which they ended.
    pub calls: Vec<ModelCall>,
}

/// A call to a language model, in words.
#[derive(Clone, Serialize)]
pub struct ModelCall {
    /// The model, the time, the tokens and the cost.
    pub facts: String,
    /// Each message's role and text.
    pub prompt: Vec<(String, String)>,
    /// What the model said, or why it said nothing.
    pub reply: String,
}

/// What the runner knows of an episode, and its replay does not hold.
#[derive(Clone, Default)]
pub struct Notes {
    /// Who played, by slot.
    pub labels: Vec<String>,
    /// As the referee reported them, in the order of play.
    pub fallbacks: Vec<Fallback>,
    /// By the slot and the id of the ask that they were made for.
    pub calls: HashMap<(Slot, u64), Vec<ModelCall>>,
}

impl Notes {
    /// Such as "heuristic (Home)". The config's names tell two copies of one player apart.
    pub(super) fn players(&self, players: &[Player]) -> Vec<Player> {
        let named = |(slot, Player { name }): (Slot, &Player)| match self.labels.get(slot) {
            Some(label) if label != name => Player {
                name: format!("{label} ({name})"),
            },
            _ => Player { name: name.clone() },
        };
        players.iter().enumerate().map(named).collect()
    }

    /// Gives each step the asks that were missed since the one before, and the calls that were made.
    pub(super) fn place_in_steps<G: Game>(
        &self,
        decisions: &[StoredDecision],
        steps: &mut [Step<G>],
    ) {
        let details: HashMap<_, _> = self
            .fallbacks
            .iter()
            .map(|one| ((one.slot, one.ask_id, one.reason.name()), &one.detail))
            .collect();
        let mut ask_ids = HashMap::new();
        let mut decisions = decisions.iter();
        let mut placed = 0;
        for step in steps {
            step.fallbacks.clear();
            for decision in decisions
                .by_ref()
                .take(step.decisions.saturating_sub(placed))
            {
                let slot = decision.slot;
                let ask_id = *ask_ids.entry(slot).and_modify(|id| *id += 1).or_insert(1);
                if let Some(calls) = self.calls.get(&(slot, ask_id)) {
                    step.consultations.push(Consultation {
                        slot,
                        ask: json::word(&decision.ask),
                        action: decision.action.clone(),
                        calls: calls.clone(),
                    });
                }
                step.fallbacks.extend(decision.fallback.map(|reason| {
                    Fell {
                        slot,
                        ask: json::word(&decision.ask),
                        reason,
                        detail: details
                            .get(&(slot, ask_id, reason.name()))
                            .copied()
                            .cloned(),
                    }
                }));
            }
            placed = step.decisions;
        }
    }
}

/// A replay that has been played again, as `/replay` sends it.
#[derive(Serialize)]
#[serde(bound = "", tag = "type", rename = "replay")]
pub struct Recording<G: Game> {
    /// The game's name.
    pub game: String,
    /// By slot.
    pub players: Vec<Player>,
    /// One for the start, and one for each turn that revealed something.
    pub steps: Vec<Step<G>>,
    /// What the decisions came to.
    pub results: Results<G>,
}

impl<G: Game> Recording<G> {
    /// The play-by-play, the score, and who sat in which slot.
    pub fn in_words(self) -> Vec<String> {
        let names = Player::names(&self.players);
        let mut lines = Vec::new();
        for step in self.steps {
            for fell in &step.fallbacks {
                lines.push(fell.in_words(&names[fell.slot]));
            }
            lines.extend(step.lines);
        }
        lines.push(String::new());
        let scoreboard = G::scoreboard(&self.results.outcome);
        lines.extend(scoreboard.lines().map(str::to_owned));
        lines.push(String::new());
        for (slot, name) in names.iter().enumerate() {
            lines.push(format!("slot {slot}: {name}"));
        }
        lines
    }
}

impl Fell {
    fn in_words(&self, player: &str) -> String {
        let (ask, reason) = (&self.ask, self.reason.name());
        match &self.detail {
            Some(detail) => format!("    [{player} fell back on {ask}: {reason}: {detail}]"),
            None => format!("    [{player} fell back on {ask}: {reason}]"),
        }
    }
}
