//! Bot Arena: governors keep a galaxy's planets alive by the prices that they offer its traders.

pub mod economy;
pub mod governors;
mod holdings;
mod orders;
mod state;
#[cfg(test)]
mod tests;
mod types;

use std::ops::RangeInclusive;

pub use economy::ASSETS;
use economy::{BASE, PLANETS, SECTORS};
pub use holdings::{Holdings, hub_of};
pub use orders::{misspelling_in_order, planet_in, read_order};
use sandlot_base::json::Object;
use sandlot_core::{
    Decision, Game, Legal, Misspelling, NewPolicy, NoChance, RANDOM, Scene, Slot, play_by_play,
};
use serde_json::{Value, json};
pub use state::BotArena;
pub use types::*;

const TICKS_BETWEEN_STANDINGS: u32 = 100;

/// The schemas of `set_strategy`'s arguments.
pub fn order_fields() -> Value {
    let prices: Value = ASSETS
        .into_iter()
        .map(|asset| (asset, json!({"type": "number"})))
        .collect();
    json!({
        "planet_id": {"type": "string", "description": "Such as sol-mars"},
        "pricing_strategy": {"type": "string", "enum": Pricing::ALL},
        "target_prices": {"type": "object", "description": "By asset; needed for `fixed`", "properties": prices},
        "refinery_priority": {"type": "string", "enum": Priority::ALL},
        "reasoning": {"type": "string", "description": "Shown to spectators"},
    })
}

impl Game for BotArena {
    const NAME: &'static str = "bot-arena";
    const TITLE: &'static str = "Bot Arena";
    const SCENE: Option<Scene> = Some(Scene {
        script: include_str!("scene.js"),
        style: include_str!("scene.css"),
        facts: || json!({"assets": ASSETS, "base": BASE, "pricings": Pricing::ALL, "priorities": Priority::ALL}),
    });
    const RULES_VERSION: u32 = 1;
    const SLOTS: RangeInclusive<usize> = 1..=SECTORS.len();
    const ACTION_TIMEOUT_SECONDS: f64 = 20.0;
    const MOST_MOVES: usize = usize::MAX;
    const EVENTS_TELL_ALL: bool = true;
    const REPLAY_HAS_STEPS: bool = false;
    const POLICIES: &'static [(&'static str, NewPolicy<Self>)] = &[
        ("heuristic", |_, _| Box::new(governors::HEURISTIC)),
        ("tuned", |_, _| Box::new(governors::TUNED)),
        (RANDOM, |_, dice| Box::new(governors::Random(dice))),
    ];

    type Settings = Settings;
    type Ask = Ask;
    type Action = Action;
    type View = State;
    type Event = Event;
    type Roll = NoChance;
    type Outcome = Outcome;

    fn new(settings: &Settings, slots: usize, seed: u64, events: &mut Vec<Event>) -> Self {
        let game = Self::found(settings, slots, seed);
        events.push(Event::Galaxy {
            planets: game.locations(),
        });
        game
    }

    fn ask(&self, _: Slot) -> Option<Ask> {
        (!self.is_over()).then_some(Ask::Govern)
    }

    fn view(&self, slot: Option<Slot>) -> State {
        self.view_under(&self.holdings, slot)
    }

    fn legal(&self, _: Slot, _: Ask) -> Legal {
        Legal::default()
    }

    fn action_schema(&self, _: Slot, _: Ask) -> Option<Value> {
        let closed = |properties: Value| {
            let required: Vec<_> = properties
                .as_object()
                .into_iter()
                .flat_map(Object::keys)
                .collect();
            json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false})
        };
        let mut fields = order_fields();
        fields["target_prices"] = closed(fields["target_prices"]["properties"].take());
        Some(closed(
            json!({"strategies": {"type": "array", "items": closed(fields)}}),
        ))
    }

    fn parse(&self, _: Slot, _: Ask, action: &Object) -> Result<Action, String> {
        let orders = match action.get("strategies") {
            None if action.is_empty() => return Ok(Action::default()),
            Some(Value::Array(orders)) if orders.len() <= PLANETS => orders,
            _ => {
                return Err(format!(
                    "strategies must be a list of up to {PLANETS} objects, each with a planet_id"
                ));
            }
        };
        let read = |(index, order): (usize, &Value)| {
            order
                .as_object()
                .ok_or("it must be an object".to_owned())
                .and_then(read_order)
                .map_err(|why| format!("strategies[{index}]: {why}"))
        };
        Ok(Action {
            strategies: orders
                .iter()
                .enumerate()
                .map(read)
                .collect::<Result<_, _>>()?,
        })
    }

    fn misspelling(&self, _: Slot, _: Ask, action: &Object) -> Option<Misspelling> {
        let orders = action.get("strategies")?.as_array()?;
        orders
            .iter()
            .filter_map(Value::as_object)
            .find_map(misspelling_in_order)
    }

    fn fallback(&self, _: Slot, _: Ask) -> Option<Action> {
        Some(Action::default())
    }

    fn play(&mut self, turn: &[Decision<Self>], events: &mut Vec<Event>) {
        for decision in turn {
            let orders = decision
                .action
                .as_ref()
                .map(|action| &action.strategies[..]);
            self.obey(decision.slot, orders.unwrap_or_default());
        }
        self.advance_to_the_next_ask(events);
    }

    fn outcome(&self) -> Outcome {
        self.standings()
    }

    fn narrate(event: &Event, _: &[String]) -> String {
        match event {
            Event::Galaxy { planets } => {
                format!("A galaxy of {} planets opens for trade.", planets.len())
            }
            Event::Died { planet_id, tick } => format!("  Tick {tick}: {planet_id} dies."),
            Event::Tick { .. } => String::new(),
        }
    }

    fn retell(events: &[Event], after: &State, names: &[String]) -> Vec<String> {
        let mut lines = play_by_play::<Self>(events, names);
        // A death is worth a look at the standings, and so is a long quiet time.
        let is_due = !lines.is_empty()
            || after.tick.is_multiple_of(TICKS_BETWEEN_STANDINGS)
            || after.tick == after.total_ticks;
        let standings = after
            .map
            .iter()
            .filter(|_| is_due)
            .flat_map(|map| &map.standings);
        lines.extend(
            standings.zip(names).map(|(own, name)| {
                format!("    Tick {}: {name} has {}.", after.tick, in_words(own))
            }),
        );
        lines
    }

    fn scoreboard(outcome: &Outcome) -> String {
        let line = |(slot, own): (Slot, &Standing)| {
            format!("{} (slot {slot}): {}\n", own.hub_id, in_words(own))
        };
        format!(
            "{}Galaxy wealth: {:.0}",
            outcome
                .sectors
                .iter()
                .enumerate()
                .map(line)
                .collect::<String>(),
            outcome.galaxy_wealth
        )
    }
}

fn in_words(
    Standing {
        planets_alive,
        planets_total,
        health,
        ..
    }: &Standing,
) -> String {
    format!("{planets_alive} of {planets_total} planets alive, health {health:.3}")
}
