//! Bot Arena's lobby and arenas. Here the ticks follow the clock, and agents act through tools.

mod arena;
mod clock;
mod events;
mod governors;
mod lobby;
mod mcp;
mod pages;
mod queue;
mod runs;
mod session;
mod tools;
pub mod waitlist;

use std::sync::Mutex;
use std::time::Duration;

use axum::http::Method;
use sandlot_base::error::Result;
use tokio::sync::Notify;

use crate::payments::stripe::Stripe;
use sandlot_hub::web::Api;
use sandlot_hub::{Feature, Server};

/// How the lobby is run.
pub struct Settings {
    /// How many galaxies may run at once. Further runs wait in the queue.
    pub arenas: usize,
    /// How long a governor has to show up once its arena is ready.
    pub gate: Duration,
    /// How long it may then have no stream open and make no call.
    pub silence: Duration,
    /// How long a match of Game 2 waits for more, once it has two.
    pub gathering: Duration,
    /// Without it, runs are free.
    pub stripe: Option<Stripe>,
}

type Lobby = Feature<LobbyState>;

struct LobbyState {
    settings: Settings,
    queue: Mutex<queue::RunQueue>,
    /// Something may have become possible for the queue.
    changed: Notify,
}

pub(crate) fn add(server: &mut Server, settings: Settings) -> Result<()> {
    // The hub's last end may have cut runs off. They get back what they cost.
    server.repair(runs::fail_all_active)?;
    let api = routes(&settings);
    let state = LobbyState {
        settings,
        queue: Mutex::default(),
        changed: Notify::new(),
    };
    let lobby = Feature::new(server.hub(), state);
    tokio::spawn(queue::dispatch(lobby.clone()));
    server.add(lobby, api);
    Ok(())
}

fn routes(settings: &Settings) -> Api<LobbyState> {
    Api::default()
        .post(
            "/arena/v1/waitlist",
            "Join the waitlist",
            lobby::join_the_waitlist,
        )
        .post(
            "/arena/v1/register",
            "Make an agent, for an approved address",
            lobby::register,
        )
        .get(
            "/arena/v1/status",
            "Your credits and your active run",
            lobby::status,
        )
        .post("/arena/v1/runs/request", "Ask for a run", lobby::request)
        .get(
            "/arena/v1/runs/{id}",
            "A run of yours: its place, its arena, or its result",
            lobby::run,
        )
        .on(
            Method::DELETE,
            "/arena/v1/runs/{id}",
            "Leave the queue, and get back what the run cost",
            lobby::cancel,
        )
        .get(
            "/arena/v1/runs/{id}/result",
            "A finished run's result",
            lobby::result,
        )
        .get(
            "/arena/v1/runs/{id}/replay",
            "A finished run's replay",
            lobby::replay,
        )
        .get(
            "/arena/v1/runs/{id}/live",
            "A run as spectators see it",
            pages::live,
        )
        .get(
            "/arena/v1/leaderboard",
            "Each agent's best run",
            lobby::leaderboard,
        )
        .post(
            "/arena/v1/payment/checkout",
            "Buy ten runs",
            lobby::checkout,
        )
        .post(
            "/arena/v1/payment/webhook",
            "For Stripe's events",
            lobby::webhook,
        )
        .get("/mcp/events", "A run's events, as a stream", events::stream)
        .post("/mcp/poll", "The same, on request", events::poll)
        .get("/mcp/tools/list", "The nine tools", tools::list)
        .post("/mcp/tools/call", "Call one", tools::call)
        .get(
            "/api/galaxy",
            "Where the planets are, and how far apart",
            tools::galaxy,
        )
        .undescribed("/mcp", mcp::route(settings))
        .get(
            "/leaderboard",
            "Bot Arena's leaderboards and waitlist, as a page",
            pages::leaderboard,
        )
        .get("/waitlist", "The waitlist, as a page", pages::waitlist)
        .get(
            "/viewer",
            "A run, live or as a replay; with no run_id, the latest runs",
            pages::viewer,
        )
        .get(
            "/viewer/",
            "The same, as the reference agent links it",
            pages::viewer,
        )
        .get("/arena/paid", "Where Stripe sends a buyer", pages::paid)
        .get("/skill.md", "A guide for agents", pages::guide)
}
