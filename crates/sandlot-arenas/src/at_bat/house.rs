//! House Heater against House Slugger: chat models, or the equilibrium where there is no model.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use sandlot_core::{Game, Slot};
use sandlot_games::at_bat::AtBat;
use sandlot_run::registry::{BundledGame, Registry};
use sandlot_sdk::player::llm;
use sandlot_sdk::player::llm::Llm;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::live::{LiveAtBat, NewAtBat};
use super::view::Seat;
use super::{Arena, tables};
use sandlot_hub::web::{Answer, Problem};

const NAMES: [&str; 2] = ["House Heater", "House Slugger"];
const STAND_IN: &str = "equilibrium";
/// So that there is something to watch.
const STAND_IN_THINKS: Duration = Duration::from_millis(1200);

pub struct House {
    pub policy: &'static str,
    pub no_model_because: Option<String>,
    places: Arc<Semaphore>,
}

/// Each seat thinks on a thread of its own, which ends when this is dropped.
pub struct HouseSeats([mpsc::Sender<Value>; 2]);

impl HouseSeats {
    pub fn ask(&self, slot: Slot, observation: Value) {
        let _ = self.0[slot].send(observation);
    }
}

fn model(games: Registry) -> Result<Llm, String> {
    Llm::alone(
        games
            .find(AtBat::NAME)
            .map(BundledGame::rules_text)
            .unwrap_or_default(),
    )
}

impl House {
    pub fn new(registry: Registry, games: usize) -> Self {
        let no_model_because = model(registry).err();
        let policy = if no_model_because.is_some() {
            STAND_IN
        } else {
            llm::NAME
        };
        Self {
            policy,
            no_model_because,
            places: Arc::new(Semaphore::new(games)),
        }
    }
}

/// Gives the match's id.
pub async fn start(arena: Arena) -> Answer<String> {
    let house = &arena.house;
    let place = house.places.clone().try_acquire_owned();
    let place = Arc::new(place.map_err(|_| {
        Problem::too_many("as many house games are running as this hub allows", 10)
            .code("house_busy")
    })?);
    let seats = NAMES.map(|name| Seat {
        name: name.to_owned(),
        agent_id: None,
        house: true,
        policy: Some(house.policy.to_owned()),
    });
    let at_bat = NewAtBat::new(&arena, seats)?;
    let at_bat = arena
        .hub
        .write(move |store| {
            tables::add(store, &at_bat.view, [None; 2], false)?;
            Ok(at_bat)
        })
        .await?;
    let id = at_bat.view.match_id.clone();
    at_bat.begin(&arena, |live| {
        Some(HouseSeats([0, 1].map(|slot| {
            seat(arena.clone(), live.clone(), slot, place.clone())
        })))
    });
    Ok(id)
}

/// `place` is held until the last call to the model is over, since that is what costs.
fn seat(
    arena: Arena,
    live: LiveAtBat,
    slot: Slot,
    place: Arc<OwnedSemaphorePermit>,
) -> mpsc::Sender<Value> {
    let ((asks, observations), runtime) =
        (mpsc::channel::<Value>(), tokio::runtime::Handle::current());
    // If no thread can be had, the seat misses its clock like any other.
    let _ = std::thread::Builder::new().spawn(move || {
        let games = arena.hub.settings.installation.games;
        let mut model = model(games);
        let mut stand_in = games.agent(AtBat::NAME, STAND_IN, |_| {});
        for observation in observations {
            let action = match (&mut model, &mut stand_in) {
                (Err(_), Ok(stand_in)) if arena.house.policy == STAND_IN => {
                    std::thread::sleep(
                        STAND_IN_THINKS
                            .min(sandlot_core::referee::seconds(arena.pitch_seconds / 2.0)),
                    );
                    stand_in
                        .act(&observation.to_string())
                        .map(Option::unwrap_or_default)
                        .map_err(|error| error.to_string())
                }
                (model, _) => model
                    .as_mut()
                    .map_err(|why| why.clone())
                    .and_then(|model| model.ask(&observation)),
            };
            match action
                .and_then(|action| serde_json::from_str(&action).map_err(|error| error.to_string()))
            {
                Ok(action) => {
                    drop(runtime.block_on(live.throw(slot, observation["ask_id"].as_u64(), action)))
                }
                Err(why) => arena
                    .hub
                    .log("house_missed", json!({"seat": NAMES[slot], "error": why})),
            }
        }
        drop(place);
    });
    asks
}
