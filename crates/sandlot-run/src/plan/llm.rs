//! Which programs get the relay, and what they must then do without.

use std::collections::BTreeMap;
use std::sync::Arc;

use sandlot_base::error::{Error, Result};
use sandlot_core::Slot;
use sandlot_relay::{Call, Relay, SlotTerms, variables};
use sandlot_sdk::player::llm;

use super::choice::Choice;
use super::{EpisodeSpec, Launch, Plan, PlayerSpec, Seed, Seeds};
use crate::episode::Source;
use crate::profile::OwnCommand;
use crate::runtime::Program;

/// The relay of a run, and how its episodes use it.
#[derive(Clone)]
pub struct LlmSpec {
    /// All episodes of the run share it.
    pub relay: Arc<Relay>,
    /// Every player gets it, and not only those that ask.
    pub is_for_all_players: bool,
    /// By episode, what is played in place of a seed that would be drawn.
    pub seeds: Arc<BTreeMap<u64, Seed>>,
    /// The flags that set it up again, for the command that repeats an episode.
    pub flags: Vec<(&'static str, String)>,
}

impl LlmSpec {
    /// For the game and the players that ask, on the seeds of its recording.
    pub fn of(relay: Relay) -> Self {
        Self {
            seeds: relay.recorded_seeds().into(),
            relay: relay.into(),
            is_for_all_players: false,
            flags: Vec::new(),
        }
    }

    /// The same for one episode, on a [branch](Relay::branch) that answers from `calls` first.
    pub fn branch(&self, calls: Vec<Call>) -> Self {
        Self {
            relay: self.relay.branch(calls).into(),
            ..self.clone()
        }
    }
}

impl EpisodeSpec {
    /// Whether there is a relay, and every player gets it without asking.
    pub fn gives_all_players_the_relay(&self) -> bool {
        self.llm.as_ref().is_some_and(|llm| llm.is_for_all_players)
    }

    /// The model that the user chose for this slot alone.
    fn own_model(&self, slot: Slot) -> Option<&str> {
        let mut chosen = self.variables.iter().filter(|it| it.is_a_slots_model());
        Some(&chosen.rfind(|it| it.reaches(slot))?.value)
    }
}

/// The name of the bundled policy that `choice` starts, if that policy calls a model.
pub fn bundled_caller(source: &Source, choice: &Choice) -> Option<String> {
    let name = match choice {
        Choice::Own(name) => name,
        Choice::Declared(runnable) => OwnCommand::policy_of(runnable)?,
        _ => return None,
    };
    let is_a_callout = source
        .profile
        .bundled
        .is_some_and(|game| game.callout(name).is_some());
    (is_a_callout || name == llm::NAME).then(|| name.to_owned())
}

/// Sets the game up for the relay, if there is one. A bundled referee calls no model.
pub fn prepare_game(source: &Source, spec: &EpisodeSpec, game: &mut Launch) {
    if let Some(llm) = &spec.llm {
        game.uses_the_relay = source.profile.bundled.is_none();
        prepare(&llm.relay, game);
    }
}

/// The same for a player. `bundled` is from [`bundled_caller`].
pub fn prepare_player(
    spec: &EpisodeSpec,
    slot: Slot,
    bundled: Option<&str>,
    player: &mut Launch,
) -> Result<()> {
    let Some(llm) = &spec.llm else {
        return Ok(());
    };
    // On a hub the operator would pay for a game's own players, who mostly play well without.
    let asks_by_nature =
        bundled.is_some_and(|name| name == llm::NAME || spec.options.confinement.is_none());
    player.uses_the_relay = llm.is_for_all_players
        || asks_by_nature
        || spec.own_model(slot).is_some()
        || variables::asks_for_the_relay(&player.env);
    prepare(&llm.relay, player);
    let names_a_model = |(name, _): &(String, String)| {
        [variables::MODEL, llm::MODEL_VARIABLE, llm::ROUTE_VARIABLE].contains(&&**name)
    };
    if bundled == Some(llm::NAME) && !player.env.iter().any(names_a_model) {
        return Err(
            Error::usage(format!("`llm` in slot {slot} has no model to ask for"))
                .hint("name one with --llm-model"),
        );
    }
    Ok(())
}

fn prepare(relay: &Relay, launch: &mut Launch) {
    let is_removed = |name: &str| launch.uses_the_relay && variables::REMOVED.contains(&name);
    let holds_the_key = |value: &str| {
        relay
            .key()
            .is_some_and(|key| value == key || key.len() >= 8 && value.contains(key))
    };
    if let Program::Host { inherited, .. } = &mut launch.program {
        let kept = inherited.iter().filter(|(name, value)| {
            !is_removed(&name.to_string_lossy()) && !holds_the_key(&value.to_string_lossy())
        });
        *inherited = kept.cloned().collect();
    }
    launch.env.retain(|(name, _)| !is_removed(name));
    let has_a_model = launch.env.iter().any(|(name, _)| name == variables::MODEL);
    if let Some(model) = relay
        .model()
        .filter(|_| launch.uses_the_relay && !has_a_model)
    {
        launch
            .env
            .push((variables::MODEL.to_owned(), model.to_owned()));
    }
    launch.is_self_contained &= !launch.uses_the_relay;
}

impl Plan {
    /// The run's relay, if it has one on this machine.
    pub fn relay(&self) -> Option<&Arc<Relay>> {
        self.spec.llm.as_ref().map(|llm| &llm.relay)
    }

    /// Whether any of its programs may call a model through the relay.
    pub(crate) fn uses_the_relay(&self) -> bool {
        self.launches().any(|launch| launch.uses_the_relay)
    }

    /// By slot, how the relay treats its calls.
    pub(crate) fn slot_terms(&self) -> Vec<SlotTerms> {
        let entrants = self.spec.entrants.as_deref().unwrap_or_default();
        let terms = |slot: Slot| {
            let entrant = entrants
                .iter()
                .find(|it| self.seats[slot].player == PlayerSpec::Stored(it.label.clone()));
            SlotTerms {
                model: self.spec.own_model(slot).map(str::to_owned),
                owners_budget: entrant.and_then(|entrant| entrant.llm_budget.clone()),
            }
        };
        (0..self.seats.len()).map(terms).collect()
    }

    /// The seed that a recording has for an episode whose own would be drawn.
    pub(crate) fn recorded_seed(&self, episode: u64) -> Option<Seed> {
        let Seeds::Drawn { low, span } = self.seeds else {
            return None;
        };
        let seed = *self.spec.llm.as_ref()?.seeds.get(&episode)?;
        (low..low + Seed::from(span))
            .contains(&seed)
            .then_some(seed)
    }
}
