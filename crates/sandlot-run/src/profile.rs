//! What a game can do. It is worked out once, when its manifest is read.

use sandlot_core::referee::report::ASK_PROTOCOL_VARIABLE;
use sandlot_manifest::{Manifest, Runnable};
use serde_json::Value;

use crate::registry::{BundledGame, Registry};
use crate::rules::manifest::SDK_VARIABLE;

/// What the runner may rely on in a game, beyond the contract that every game keeps.
#[derive(Clone, Copy, Default)]
pub struct GameProfile {
    /// Its rules, if they are compiled in. Then it can be embedded, and its replays can be
    /// verified and shown without starting it.
    pub bundled: Option<&'static BundledGame>,
    /// It is only rules, and its program is the SDK's.
    pub is_on_the_sdk: bool,
    /// It sends asks with deadlines, and counts its fallbacks.
    pub speaks_ask_protocol: bool,
    /// It reports each player that joins, so a slot that it has not reported is absent.
    pub reports_connections: bool,
    /// Its seed and its decisions are known to settle an episode, whatever the time is.
    pub is_reproducible: bool,
    /// It is known to start at once, and to have a deadline for every ask of every slot.
    pub is_prompt: bool,
}

impl GameProfile {
    /// The profile of the game that `manifest` describes.
    pub fn of(manifest: &Manifest, registry: Registry) -> Self {
        let runnable = &manifest.game.runnable;
        let bundled = match OwnCommand::of(runnable) {
            Some(OwnCommand::Game(name)) => registry.find(name),
            _ => None,
        };
        let is_on_the_sdk = is_on_the_sdk(&manifest.document);
        Self {
            bundled,
            speaks_ask_protocol: declares(&manifest.document, ASK_PROTOCOL_VARIABLE),
            is_on_the_sdk,
            reports_connections: bundled.is_some() || is_on_the_sdk,
            is_reproducible: bundled.is_some(),
            is_prompt: bundled.is_some(),
        }
    }

    /// Whether sandlot's own referee runs it.
    pub fn has_our_referee(self) -> bool {
        self.bundled.is_some() || self.is_on_the_sdk
    }
}

/// Whether the game of a manifest is only rules. The manifest need not have been checked.
pub fn is_on_the_sdk(document: &Value) -> bool {
    declares(document, SDK_VARIABLE)
}

fn declares(document: &Value, variable: &str) -> bool {
    document["game"]["runnable"]["env"][variable] == "1"
}

/// A manifest's command that starts sandlot itself. A manifest may have no field of ours, so its
/// `run` is the only way in which it can name a bundled game or policy. Nothing else reads `run`
/// for a meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OwnCommand<'a> {
    /// `sandlot game NAME`.
    Game(&'a str),
    /// `sandlot player NAME`.
    Player(&'a str),
}

/// Whether the first word of a command is our executable.
pub(crate) fn is_sandlot(program: &str) -> bool {
    program.rsplit('/').next() == Some("sandlot")
}

impl<'a> OwnCommand<'a> {
    pub fn of(runnable: &'a Runnable) -> Option<Self> {
        let [program, verb, name] = &runnable.run[..] else {
            return None;
        };
        if !is_sandlot(program) || name.starts_with('-') {
            return None;
        }
        match verb.as_str() {
            "game" => Some(Self::Game(name)),
            "player" => Some(Self::Player(name)),
            _ => None,
        }
    }

    /// The bundled policy that `runnable` starts, if it starts one.
    pub fn policy_of(runnable: &'a Runnable) -> Option<&'a str> {
        match Self::of(runnable)? {
            Self::Player(name) => Some(name),
            Self::Game(_) => None,
        }
    }

    /// The whole command, with `program` as the way to start sandlot.
    pub fn words(self, program: &str) -> Vec<String> {
        let (verb, name) = match self {
            Self::Game(name) => ("game", name),
            Self::Player(name) => ("player", name),
        };
        vec![program.to_owned(), verb.to_owned(), name.to_owned()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_exactly_our_own_commands_are_taken_for_ours() {
        let is_ours = |line: &str| {
            let run = line.split(' ').map(str::to_owned).collect();
            OwnCommand::of(&Runnable {
                run,
                ..Runnable::default()
            })
            .is_some()
        };
        assert!(is_ours("sandlot game at-bat") && is_ours("/bin/sandlot player random"));
        for line in [
            "sandlot game --help",
            "sandlot clean x",
            "my-sandlot game x",
            "sandlot game x y",
        ] {
            assert!(!is_ours(line), "{line}");
        }
    }
}
