//! Why an episode failed, and whose fault that is.

use sandlot_base::error::Error;
use sandlot_base::mask::Mask;
use sandlot_base::{json, text};
use sandlot_core::Slot;
use sandlot_core::fault::Fault;
use serde::{Deserialize, Serialize};

/// A traceback's last lines are kept in the record, and all of it in the log.
const TRACEBACK_LINES: usize = 40;
pub(super) const LONGEST_LINE: usize = 300;

/// As much of a traceback as a record holds.
pub(super) fn last_lines(traceback: &str) -> Vec<String> {
    let lines: Vec<_> = traceback.lines().collect();
    let last = lines[lines.len().saturating_sub(TRACEBACK_LINES)..].iter();
    last.map(|line| text::shorten(line, LONGEST_LINE).into_owned())
        .collect()
}

/// `coworld`'s names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorType {
    /// The game did not come up, or crashed.
    GameUnhealthy,
    /// It did not serve what every game must.
    GameContractViolation,
    /// The episode did not end in time.
    EpisodeTimeout,
    /// A player failed.
    PlayerError,
    /// The episode ended, and its result cannot be trusted.
    EpisodeInconclusive,
    /// The game wrote no results.
    ResultsMissing,
    /// They do not satisfy their schema.
    ResultsMalformed,
    /// The game wrote no replay.
    ReplayMissing,
    /// It cannot serve its replay.
    ReplayUnloadable,
    /// The host failed.
    PlatformError,
}

/// Whose fault a failure is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Party {
    /// One of the players'.
    Player,
    /// The game's.
    Game,
    /// The runner, the engine or the machine.
    Host,
    /// The evidence fits more than one of the others.
    Unknown,
}

impl Party {
    /// Whether playing the episode again could give it a result that counts.
    pub fn is_worth_another_try(self) -> bool {
        matches!(self, Self::Host | Self::Unknown)
    }
}

/// The parts of an episode, in their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    /// Folders and files are made.
    #[default]
    #[serde(rename = "set-up")]
    SetUp,
    /// Players that declare a `startup` get ready before the game starts.
    #[serde(rename = "player start-up")]
    PlayerStartUp,
    /// Until the game answers `/healthz`.
    #[serde(rename = "game start-up")]
    GameStartUp,
    /// The runner tries the game's pages and sockets.
    #[serde(rename = "probes")]
    Probes,
    /// Until the game is over.
    #[serde(rename = "play")]
    Play,
    /// Until the players have exited.
    #[serde(rename = "player exit")]
    PlayerExit,
    /// The results are read and checked.
    #[serde(rename = "results")]
    Results,
    /// The game serves its replay.
    #[serde(rename = "replay check")]
    ReplayCheck,
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&json::word(self))
    }
}

impl std::fmt::Display for ErrorType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&json::word(self))
    }
}

/// Why an episode failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    /// What happened.
    pub error_type: ErrorType,
    /// Whose fault it is.
    pub party: Party,
    /// The slot that it is about, if there is one.
    pub slot: Option<Slot>,
    /// The player in that slot, as the user named it.
    pub player: Option<String>,
    /// When it happened.
    pub phase: Phase,
    /// What happened, in one line.
    pub message: String,
    /// The evidence.
    pub causes: Vec<String>,
    /// What the user can do about it.
    pub hint: Option<String>,
    /// Relative to the episode's folder.
    pub log: Option<String>,
    /// The last lines of that log, which outlive it under `--keep none`.
    pub log_tail: Vec<String>,
    /// A command that plays this one episode again.
    pub repeat: String,
}

impl Failure {
    /// A failure that is the game's fault.
    pub fn of_game(error_type: ErrorType, message: impl Into<String>) -> Self {
        Self {
            error_type,
            party: Party::Game,
            slot: None,
            player: None,
            phase: Phase::default(),
            message: message.into(),
            causes: Vec::new(),
            hint: None,
            log: None,
            log_tail: Vec::new(),
            repeat: String::new(),
        }
    }

    /// A fault in the game's rules. Its traceback stands in place of a log's last lines.
    pub fn of_rules(fault: &Fault) -> Self {
        let message = text::one_line(&fault.headline(), LONGEST_LINE);
        let failure = Self::of_game(ErrorType::GameUnhealthy, message);
        Self {
            phase: Phase::Play,
            causes: fault.way_there(),
            log_tail: last_lines(&fault.traceback),
            ..failure
        }
    }

    pub(crate) fn of_player(error_type: ErrorType, slot: Slot, message: impl Into<String>) -> Self {
        Self {
            party: Party::Player,
            slot: Some(slot),
            ..Self::of_game(error_type, message)
        }
    }

    pub(crate) fn of_host(
        Error {
            message,
            causes,
            hint,
            ..
        }: Error,
    ) -> Self {
        Self {
            party: Party::Host,
            causes,
            hint,
            ..Self::of_game(ErrorType::PlatformError, message)
        }
    }

    /// Adds evidence.
    pub fn causes(mut self, causes: impl IntoIterator<Item = impl ToString>) -> Self {
        self.causes
            .extend(causes.into_iter().map(|cause| cause.to_string()));
        self
    }

    /// Sets the hint.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    /// Hides secrets in all of its texts.
    pub fn mask(&mut self, mask: &Mask) {
        let texts = [&mut self.message, &mut self.repeat].into_iter();
        let texts = texts
            .chain(&mut self.causes)
            .chain(&mut self.log_tail)
            .chain(&mut self.hint);
        texts.for_each(|text| *text = mask.text(text));
    }
}
