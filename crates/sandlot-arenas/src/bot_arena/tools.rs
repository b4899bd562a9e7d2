//! The nine tools: one table, behind both `/mcp/tools/call` and standard MCP.

use std::time::Duration;

use axum::http::HeaderMap;
use sandlot_base::json::Object;
use sandlot_base::{json, text};
use sandlot_core::Slot;
use sandlot_games::bot_arena::economy::{SECTORS, planet_ids, sector_planets};
use sandlot_games::bot_arena::{
    ASSETS, PlanetState, Strategy, hub_of, misspelling_in_order, order_fields, planet_in,
    read_order,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arena::{Arena, Inner};
use super::runs::GameId;
use super::session::Session;
use sandlot_hub::web::{Answer, Body, Json, Problem};

#[derive(PartialEq)]
pub enum Takes {
    Nothing,
    APlanet,
    AnOrder,
}

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    takes: Takes,
    pub is_action: bool,
    run: fn(Call) -> Result<Value, String>,
}

struct Call<'a> {
    arena: &'a Arena,
    inner: &'a mut Inner,
    slot: Slot,
    arguments: &'a Object,
}

const fn reads(
    name: &'static str,
    takes: Takes,
    run: fn(Call) -> Result<Value, String>,
    description: &'static str,
) -> Tool {
    Tool {
        name,
        description,
        takes,
        is_action: false,
        run,
    }
}

const fn acts(
    name: &'static str,
    takes: Takes,
    run: fn(Call) -> Result<Value, String>,
    description: &'static str,
) -> Tool {
    Tool {
        is_action: true,
        ..reads(name, takes, run, description)
    }
}

pub static TOOLS: [Tool; 9] = [
    reads(
        "get_simulation_info",
        Takes::Nothing,
        simulation_info,
        "The tick, the run's status, and all planets and sectors.",
    ),
    reads(
        "get_planet_state",
        Takes::APlanet,
        |call| Ok(json::value(&call.planet()?)),
        "One planet in full: stock, prices, rates, wealth, health and strategy.",
    ),
    reads(
        "get_market_overview",
        Takes::Nothing,
        market_overview,
        "Prices, stock and health of every planet, by id.",
    ),
    reads(
        "get_stockout_estimate",
        Takes::APlanet,
        stockout_estimate,
        "For each asset, the ticks until a planet has used up its stock.",
    ),
    reads(
        "list_planets",
        Takes::Nothing,
        list_planets,
        "What every planet makes and needs, and who controls it.",
    ),
    reads(
        "get_strategy",
        Takes::APlanet,
        strategy,
        "A planet's strategy, or null if none was set.",
    ),
    acts(
        "claim_planet",
        Takes::APlanet,
        claim,
        "Take control of a planet, which set_strategy needs.",
    ),
    acts(
        "release_planet",
        Takes::APlanet,
        release,
        "Give a planet up; it goes back to dynamic prices and normal refining.",
    ),
    acts(
        "set_strategy",
        Takes::AnOrder,
        set_strategy,
        "Set a claimed planet's pricing and refining. Traders buy where it is cheap and sell where it is dear.",
    ),
];

impl Tool {
    pub fn input_schema(&self) -> Value {
        match self.takes {
            Takes::Nothing => json!({"type": "object", "properties": {}}),
            Takes::APlanet => {
                json!({"type": "object", "properties": {"planet_id": order_fields()["planet_id"]}, "required": ["planet_id"]})
            }
            Takes::AnOrder => {
                json!({"type": "object", "properties": order_fields(), "required": ["planet_id"]})
            }
        }
    }

    /// An `Err` is a result too: the one that says why not.
    pub fn call(&self, session: &Session, arguments: &Object) -> Result<Value, Value> {
        session.hear(Duration::ZERO);
        let (arena, slot) = (&*session.arena, session.slot);
        let inner = &mut *arena.lock();
        let allowed = if self.is_action {
            inner.may_act(slot)
        } else {
            Ok(())
        };
        let done = allowed.and_then(|()| {
            (self.run)(Call {
                arena,
                inner,
                slot,
                arguments,
            })
        });
        done.map_err(|error| {
            if self.is_action {
                json!({"success": false, "error": error})
            } else {
                json!({"error": error})
            }
        })
    }
}

pub fn find(name: &str) -> Result<&'static Tool, String> {
    let names = TOOLS.each_ref().map(|tool| tool.name);
    TOOLS.iter().find(|tool| tool.name == name).ok_or_else(|| {
        format!(
            "Unknown tool '{}'; {}",
            text::shorten(name, 64),
            text::choose_from(name, &names)
        )
    })
}

impl Call<'_> {
    fn planet(&self) -> Result<PlanetState, String> {
        Ok(self
            .inner
            .planet_state(self.slot, planet_in(self.arguments)?))
    }

    fn each<T: FromIterator<Item>, Item>(&self, show: impl Fn(PlanetState) -> Item) -> T {
        self.inner.planet_states(self.slot).map(show).collect()
    }

    fn tick(&self) -> u32 {
        self.inner.current_tick()
    }
}

fn sectors() -> Value {
    let sector = |index: usize| json!({"id": SECTORS[index].id, "hub_id": hub_of(index), "planet_ids": planet_ids()[sector_planets(index)]});
    (0..SECTORS.len()).map(sector).collect()
}

fn simulation_info(call: Call) -> Result<Value, String> {
    let planets: Vec<_> = call.each(|planet| json!({"id": planet.id, "role": planet.role}));
    Ok(
        json!({"tick": call.tick(), "sim_id": call.arena.id, "status": call.inner.status(call.slot), "num_planets": planets.len(), "planets": planets, "sectors": sectors()}),
    )
}

/// The assets that have a rate.
fn rates(goods: impl Into<[f64; 3]>) -> impl Iterator<Item = (&'static str, f64)> {
    ASSETS
        .into_iter()
        .zip(goods.into())
        .filter(|&(_, rate)| rate != 0.0)
}

fn market_overview(call: Call) -> Result<Value, String> {
    let planets: Value = call.each(|PlanetState { id, prices, stock, role, health_multiplier, consumption, .. }| {
        (id, json!({"prices": prices, "stock": stock, "role": role, "health_multiplier": health_multiplier, "consumption": rates(consumption).collect::<Value>()}))
    });
    Ok(json!({"tick": call.tick(), "planets": planets}))
}

fn stockout_estimate(call: Call) -> Result<Value, String> {
    let planet = call.planet()?;
    let [stock, used] = [planet.stock, planet.consumption].map(<[f64; 3]>::from);
    let estimate = |asset: usize| {
        let left = if used[asset] > 0.0 {
            json!(stock[asset] / used[asset])
        } else {
            json!("infinite")
        };
        (
            ASSETS[asset],
            json!({"stock": stock[asset], "consumption_per_tick": used[asset], "ticks_remaining": left}),
        )
    };
    Ok(
        json!({"planet_id": planet.id, "tick": planet.tick, "estimates": (0..3).map(estimate).collect::<Value>()}),
    )
}

fn list_planets(call: Call) -> Result<Value, String> {
    let planets: Vec<_> = call.each(|planet| {
        let [produces, consumes] = [planet.production, planet.consumption].map(|goods| rates(goods).map(|(asset, _)| asset).collect::<Value>());
        let Strategy { pricing_strategy, refinery_priority, reasoning, .. } = planet.current_strategy.unwrap_or_default();
        json!({
            "id": planet.id, "role": planet.role, "produces": produces, "consumes": consumes, "has_refinery": planet.has_refinery,
            "controlled_by": planet.claimed_by, "strategy": pricing_strategy, "refinery_priority": refinery_priority, "reasoning": reasoning,
        })
    });
    Ok(json!({"tick": call.tick(), "planets": planets}))
}

fn strategy(call: Call) -> Result<Value, String> {
    call.planet().map(|planet| json!({"planet_id": planet.id, "claimed_by": planet.claimed_by, "strategy": planet.current_strategy}))
}

fn claim(call: Call) -> Result<Value, String> {
    let was_held = call.inner.claim(call.slot, planet_in(call.arguments)?)?;
    let planet = call.planet()?;
    let mut claimed =
        json!({"success": true, "planet_id": planet.id, "claimed_by": planet.claimed_by});
    if was_held {
        claimed["message"] = "Already claimed by you".into();
    }
    Ok(claimed)
}

fn release(call: Call) -> Result<Value, String> {
    let planet = planet_in(call.arguments)?;
    call.inner.release(call.slot, planet)?;
    Ok(json!({"success": true, "planet_id": planet_ids()[planet], "claimed_by": null}))
}

fn set_strategy(call: Call) -> Result<Value, String> {
    let order = read_order(call.arguments)?;
    let (strategy, mut warnings) = call.inner.set_strategy(call.slot, &order)?;
    warnings.extend(misspelling_in_order(call.arguments).map(|found| found.to_string()));
    Ok(
        json!({"success": true, "planet_id": order.planet_id, "strategy": strategy, "warnings": warnings}),
    )
}

pub async fn list(_: Session) -> Json<Value> {
    let tools = TOOLS.iter().map(|tool| json!({"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema()}));
    Json(json!({"tools": tools.collect::<Value>()}))
}

#[derive(Deserialize, JsonSchema)]
pub struct Wanted {
    tool: String,
    args: Option<Object>,
}

/// A failure inside a tool is status 200, since agents end on any other.
pub async fn call(
    session: Session,
    headers: HeaderMap,
    Body(wanted): Body<Wanted>,
) -> Answer<Json<Value>> {
    if session.arena.terms.game == GameId::Two {
        let given = headers.get("x-connection-id").ok_or_else(|| {
            Problem::new(
                400,
                "Multi-session tool routing requires X-Connection-Id header",
            )
        })?;
        if session.arena.lock().governors[session.slot]
            .connection_id
            .as_ref()
            .is_none_or(|current| current != given)
        {
            return Err(Problem::new(
                409,
                "X-Connection-Id is stale; use the one from your latest connection_ready event",
            ));
        }
    }
    session.hear(Duration::ZERO);
    let tool = find(&wanted.tool).map_err(|error| json!({"error": error}));
    let (Ok(result) | Err(result)) =
        tool.and_then(|tool| tool.call(&session, &wanted.args.unwrap_or_default()));
    Ok(Json(json!({"result": result})))
}

pub async fn galaxy(session: Session) -> Json<Value> {
    let inner = session.arena.lock();
    let game = inner.game();
    let travel_ticks: Vec<&[u8]> = game.economy.distance.iter().map(|from| &from[..]).collect();
    Json(json!({"sectors": sectors(), "planets": game.locations(), "travel_ticks": travel_ticks}))
}
