//! The trait that a game's rules implement.

use std::fmt::Debug;
use std::ops::RangeInclusive;

use sandlot_base::{json, text};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Decision, Evaluator, Legal, Misspelling, NewPolicy, Object, Odds, Slot, fault};

/// A value that is sent to players or stored, and read back.
pub trait Data: Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<T: Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static> Data for T {}

/// The rules of a game. A value is the whole state of one play-through, secrets included.
///
/// A game moves in turns. A turn asks any number of slots at once, and their answers are kept
/// secret until all are in or overdue. Then [`Game::play`] gets them together. After a turn, chance
/// moves for as long as [`Game::odds`] lists anything. The game is over when chance has nothing to
/// decide and nobody is asked.
///
/// [`Match`](crate::Match) calls these methods in the right order.
pub trait Game: Clone + Send + 'static {
    /// The name in frames, in replays and on the command line.
    const NAME: &'static str;
    /// The name on pages.
    const TITLE: &'static str = Self::NAME;
    /// The rules in words, for people and for language models. The first paragraph describes the game.
    const RULES: &'static str = "";
    /// Words by which the game can be found.
    const TAGS: &'static [&'static str] = &[];
    /// Named configs: for each, its name and a JSON object with fields of [`Game::Settings`].
    const VARIANTS: &'static [(&'static str, &'static str)] = &[];
    /// A script that draws the game. Without it, pages show [`Game::picture`] and list the view.
    const SCENE: Option<Scene> = None;
    /// Raised whenever the same seed and decisions would play out differently.
    const RULES_VERSION: u32 = 1;
    /// How many slots it can have.
    const SLOTS: RangeInclusive<usize>;
    /// How long a slot has for an answer, unless the config says otherwise.
    const ACTION_TIMEOUT_SECONDS: f64 = 10.0;
    /// An episode with more decisions than this is taken to have no end, which is a fault.
    const MOST_MOVES: usize = 10_000;
    /// Whether a turn without events leaves a spectator's view as it was. Pages then skip that turn.
    const EVENTS_TELL_ALL: bool = false;
    /// Whether a replay also holds what spectators saw, so that it can be shown without the rules.
    const REPLAY_HAS_STEPS: bool = true;
    /// How many invalid answers to one ask make a miss. Until then the slot is asked again.
    const ATTEMPTS: u8 = 1;
    /// How many events and decisions to allocate for at the start. A game that a server holds by
    /// the thousand leaves this at zero.
    const EXPECTED_LENGTH: usize = 0;
    /// The game's own pure policies, by name. A game that lists no [`RANDOM`](crate::RANDOM) gets
    /// one that picks from [`Game::legal`].
    const POLICIES: &'static [(&'static str, NewPolicy<Self>)] = &[];

    /// The game's own config fields. [`NoSettings`](crate::NoSettings) for a game without any.
    type Settings: Data + JsonSchema;
    /// The kind of decision that a slot is asked for.
    type Ask: Data + Copy + PartialEq;
    /// A checked answer. [`Game::parse`] must accept its JSON, since that is what a replay stores.
    type Action: Clone + Debug + Serialize + Send + Sync + 'static;
    /// What a slot or a spectator may know.
    type View: Data;
    /// Something that has become public.
    type Event: Data;
    /// One thing that chance can do. [`NoChance`](crate::NoChance) for a game without chance.
    type Roll: Copy + Debug + Send + Sync + 'static;
    /// The game's own part of the results, with `scores` among it, as in [`Scores`](crate::Scores).
    type Outcome: Data + JsonSchema;

    /// The state before the first turn. `seed` is for chance with too many outcomes to list, such
    /// as a generated map. Other chance belongs in [`Game::odds`], where a solver can see it.
    fn new(
        settings: &Self::Settings,
        slots: usize,
        seed: u64,
        events: &mut Vec<Self::Event>,
    ) -> Self;

    /// What this turn asks of `slot`.
    fn ask(&self, slot: Slot) -> Option<Self::Ask>;

    /// What `slot` may know; for `None`, what a spectator may.
    fn view(&self, slot: Option<Slot>) -> Self::View;

    /// Lists all that `slot` may do, each a struct. The first is the fallback.
    ///
    /// A game whose actions are too many to list leaves this out, and has its own [`Game::legal`],
    /// [`Game::parse`] and [`Game::fallback`].
    fn actions(&self, _slot: Slot, _ask: Self::Ask, _actions: &mut Vec<Self::Action>) {}

    /// The choices that `slot` has. It is sent them, so they must not give a secret away.
    fn legal(&self, slot: Slot, ask: Self::Ask) -> Legal {
        Legal::Actions(objects(&listed(self, slot, ask)))
    }

    /// For an action that holds more than `legal` lists: its JSON Schema, in the flat shape that
    /// chat models take.
    fn action_schema(&self, _slot: Slot, _ask: Self::Ask) -> Option<Value> {
        None
    }

    /// Checks an answer, or says what is wrong with it in words for the policy's author.
    fn parse(&self, slot: Slot, ask: Self::Ask, action: &Object) -> Result<Self::Action, String> {
        let mut actions = listed(self, slot, ask);
        let position = Legal::find(&objects(&actions), action)?;
        Ok(actions.swap_remove(position))
    }

    /// A key that [`Game::parse`] passed over, and that looks like an optional one misspelt.
    fn misspelling(&self, slot: Slot, ask: Self::Ask, action: &Object) -> Option<Misspelling> {
        Misspelling::find(action, &self.legal(slot, ask).keys())
    }

    /// What is played for a slot that misses `ask`. With `None`, [`Game::play`] deals with the miss.
    fn fallback(&self, slot: Slot, ask: Self::Ask) -> Option<Self::Action> {
        listed(self, slot, ask).into_iter().next()
    }

    /// Plays a turn: one decision for each slot that was asked, in slot order.
    fn play(&mut self, turn: &[Decision<Self>], events: &mut Vec<Self::Event>);

    /// Lists what chance can do now. It lists nothing unless chance is next to move.
    fn odds(&self, _odds: &mut Odds<Self::Roll>) {}

    /// Applies one of the rolls that [`Game::odds`] listed.
    fn roll(&mut self, _roll: Self::Roll, _events: &mut Vec<Self::Event>) {}

    /// Whether `onlooker`, a slot or else a spectator, must not know in this state that chance gave
    /// `roll`. A certification draws such a roll again, and expects the onlooker to see no change.
    fn is_secret(&self, _roll: Self::Roll, _onlooker: Option<Slot>) -> bool {
        false
    }

    /// The game's value function, with which a comparison takes out the luck of [`Game::odds`].
    fn evaluator(_settings: &Self::Settings) -> Option<Box<dyn Evaluator<Self>>> {
        None
    }

    /// Whether [`Game::evaluator`] is ready within a few seconds, so that a page can wait for it.
    fn is_quick_to_evaluate(_settings: &Self::Settings) -> bool {
        true
    }

    /// For chance that [`Game::odds`] does not list: what it has added so far to the points that
    /// slot 0 can expect. Whatever the players do, this must be 0 on average.
    fn own_luck(&self) -> Option<f64> {
        None
    }

    /// An SVG image of what `slot` may know; for `None`, of what a spectator may.
    fn picture(&self, _slot: Option<Slot>) -> Option<String> {
        None
    }

    /// The result, if the game ends in this state.
    fn outcome(&self) -> Self::Outcome;

    /// An event as a line of play-by-play. With no indent it is a heading; with four spaces, a
    /// detail. An empty one is left out. `names` are the players' by slot, where they are known.
    ///
    /// An event that is a string is its own line, with a player's name in place of "slot 0".
    fn narrate(event: &Self::Event, names: &[String]) -> String {
        match json::value(event) {
            Value::String(line) => format!("  {}", with_names(&line, names)),
            other => format!("  {other}"),
        }
    }

    /// One step of a replay in words. A reader of text sees no scene, so a game should add how it
    /// stands `after` these events.
    fn retell(events: &[Self::Event], _after: &Self::View, names: &[String]) -> Vec<String> {
        play_by_play::<Self>(events, names)
    }

    /// The result as a few lines for a terminal.
    fn scoreboard(outcome: &Self::Outcome) -> String {
        let mut outcome = json::value(outcome);
        json::whole_floats_to_integers(&mut outcome);
        let scores = outcome["scores"].as_array().into_iter().flatten();
        format!("Scores: {}", text::list(scores))
    }
}

fn listed<G: Game>(game: &G, slot: Slot, ask: G::Ask) -> Vec<G::Action> {
    let mut actions = Vec::new();
    game.actions(slot, ask, &mut actions);
    if actions.is_empty() {
        fault::raise(format!("slot {slot} is asked, and has no legal action"));
    }
    actions
}

fn objects(actions: &[impl Serialize]) -> Vec<Object> {
    let object = |action| match fault::value("an action", action) {
        Value::Object(fields) => fields,
        other => fault::raise(format!(
            "an action must be a JSON object, as a struct is, and not {}",
            json::brief(&other)
        )),
    };
    actions.iter().map(object).collect()
}

/// Puts each player's name where `line` has "slot N" or "Slot N".
fn with_names(line: &str, names: &[String]) -> String {
    let (lower_case, mut named, mut copied) = (line.to_ascii_lowercase(), String::new(), 0);
    for (start, word) in lower_case.match_indices("slot ") {
        let after = &line[start + word.len()..];
        let number = after.split(|c: char| !c.is_ascii_digit()).next();
        let number = number.unwrap_or_default();
        let is_a_word = !line[..start].ends_with(char::is_alphanumeric);
        let name = number.parse().ok().and_then(|slot: Slot| names.get(slot));
        if let Some(name) = name.filter(|_| is_a_word) {
            named += &line[copied..start];
            named += name;
            copied = start + word.len() + number.len();
        }
    }
    named + &line[copied..]
}

/// The lines of play-by-play for `events`.
pub fn play_by_play<G: Game>(events: &[G::Event], names: &[String]) -> Vec<String> {
    events
        .iter()
        .map(|event| G::narrate(event, names))
        .filter(|line| !line.is_empty())
        .collect()
}

/// How a game is drawn in a browser.
#[derive(Clone, Copy)]
pub struct Scene {
    /// Overrides parts of `pages/scene.js`.
    pub script: &'static str,
    /// CSS that is added to the page.
    pub style: &'static str,
    /// What the script needs of the rules, as its `facts`, so that it need not repeat them.
    pub facts: fn() -> Value,
}

#[cfg(test)]
mod tests {
    #[test]
    fn narration_names_only_the_slots_that_there_are() {
        let names = ["Slot 1".to_owned(), "Bo".to_owned()];
        assert_eq!(
            super::with_names("Slot 0 pays slot 1, not slot 10 or timeslot 1: é", &names),
            "Slot 1 pays Bo, not slot 10 or timeslot 1: é"
        );
    }
}
