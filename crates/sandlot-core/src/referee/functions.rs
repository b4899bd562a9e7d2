//! Functions as players of an embedded game. They are given the frames that a socket would carry,
//! and their replies are read in the same way, so an episode has the same bytes either way.

use sandlot_stats::Latency;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::embedded::{NOW, Played, Seated};
use super::frames::{Answer, Frame, REPLY_LIMIT};
use super::report::{Fallback, Line};
use super::{Asked, Referee, Rulebook};
use crate::fault::{self, Fault};
use crate::{Game, Slot};

/// The functions in the slots of one episode.
pub trait Functions {
    /// The reply of the function in `slot` to a frame. With `None` it has failed, and from then on
    /// counts as disconnected.
    fn reply(&mut self, slot: Slot, frame: &str) -> Option<String>;
    /// Whether the function in `slot` reads more of a frame than the ask, the state and the seed.
    /// Parsing the rest would take a third of an episode's time.
    fn reads_whole_frames(&self, _slot: Slot) -> bool {
        true
    }
    /// Takes what the referee has to say of a function's answers.
    fn hear(&mut self, line: Line);
}

/// Asks whoever holds the functions to play one episode.
#[derive(Debug, Serialize, Deserialize)]
pub struct Call {
    /// The game's name.
    pub game: String,
    /// Its config.
    pub config: Value,
    /// By slot.
    pub players: Vec<Called>,
    /// The episode's seed.
    pub seed: u64,
    /// Whether the results file and the replay are wanted.
    pub with_files: bool,
    /// Whether its luck is wanted.
    pub with_luck: bool,
}

impl Call {
    /// Has the referee play it. It is refused if its config or its players are not the game's.
    pub fn play<G: Game>(
        &self,
        rules: &Rulebook<G>,
        functions: &mut dyn Functions,
    ) -> Result<Result<Played, Fault>, String> {
        let policies: Vec<_> = self.players.iter().map(Called::policy).collect();
        let seated = Seated::with_functions(rules.config(self.config.clone())?, &policies)?;
        let seated = seated.measuring_luck(self.with_luck);
        Ok(seated.play_with(self.seed, self.with_files, functions, &Default::default()))
    }
}

/// Who plays in one slot of a [`Call`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Called {
    /// The game's pure policy of this name.
    Policy(String),
    /// The caller's function of this name.
    Function(String),
}

impl Called {
    /// The name of a pure policy, or `None` for a function.
    pub fn policy(&self) -> Option<&str> {
        match self {
            Self::Policy(name) => Some(name),
            Self::Function(_) => None,
        }
    }
}

/// How the function in one slot did in one episode.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Conduct {
    /// How long its calls took.
    pub latency: Latency,
    /// The first ask that it missed.
    pub first_fallback: Option<Fallback>,
    /// The first doubt about an answer that was played.
    pub first_warning: Option<String>,
    /// Why it left the game, if it did.
    pub raised: Option<Exception>,
}

/// An exception in a function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exception {
    /// Its type and its message.
    pub summary: String,
    /// As the function's language prints it, and then the ask that was being answered.
    pub traceback: String,
}

#[derive(Serialize)]
#[serde(bound = "", tag = "type", rename = "observation")]
struct BriefFrame<G: Game> {
    ask: G::Ask,
    ask_id: u64,
    policy_seed: u64,
    state: G::View,
}

/// The frame for an ask, with as much in it as its function reads.
pub(super) fn frame<G: Game>(asked: Asked<G>, functions: &dyn Functions) -> String {
    if functions.reads_whole_frames(asked.slot) {
        return fault::compact("a view", &Frame::observation(asked, NOW));
    }
    fault::compact(
        "a view",
        &BriefFrame::<G> {
            ask: asked.ask,
            ask_id: asked.ask_id,
            policy_seed: asked.policy_seed,
            state: asked.state,
        },
    )
}

/// Puts a frame to a function, and tells the referee what came of it.
pub(super) fn consult<G: Game>(
    referee: &mut Referee<G>,
    functions: &mut dyn Functions,
    (slot, ask): (Slot, G::Ask),
    frame: &str,
) {
    let reply = functions.reply(slot, frame);
    // A server closes the socket on which a longer message comes.
    match reply.filter(|reply| reply.len() <= REPLY_LIMIT) {
        Some(reply) => {
            let answer = Answer::read(reply.as_bytes());
            if let Some(found) = answer.misspelling(referee.game(), slot, ask) {
                let message = found.to_string();
                functions.hear(Line::Warning { slot, message });
            }
            referee.handle_answer(NOW, slot, &answer);
        }
        None => referee.handle_disconnect(NOW, slot),
    }
    while let Some(missed) = referee.poll_fallback() {
        functions.hear(missed.into());
    }
}

/// For an episode of pure policies alone.
pub struct NoFunctions;

impl Functions for NoFunctions {
    fn reply(&mut self, _: Slot, _: &str) -> Option<String> {
        None
    }

    fn hear(&mut self, _: Line) {}
}
