//! The referee behind the container contract.

mod room;
mod routes;
mod shared;
mod sockets;
mod trace;
mod waits;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use room::Room;
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::json;
use sandlot_core::Game;
use sandlot_core::fault::{self, Fault, Trail};
use sandlot_core::laws::Report;
use sandlot_core::referee::replay::{self, Notes};
use sandlot_core::referee::report::{
    ASKS_VARIABLE, DIAGNOSTICS_FILE, LUCK_VARIABLE, PACE_VARIABLE, SOCKET_VARIABLE, TRACE_VARIABLE,
};
use sandlot_core::referee::shared::{SharedReferee, TOKEN_VARIABLE};
use sandlot_core::referee::{Config, Referee, Rulebook, seconds};
use sandlot_io::{files, random};
use shared::SharedRoom;
use tokio::net::{TcpListener, UnixListener};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::pages::Page;
use crate::program::messages::{self, ReportFile};

/// `coworld` looks at `/global` while the players start, and fails a game that has left by then.
const WAIT_FOR_A_VIEWER: Duration = Duration::from_secs(3);

/// A short queue makes a flooding slot wait its turn behind the others.
const QUEUED_INPUTS: usize = 8;

/// Takes one line for the game's log.
pub type Log = fn(&str);

/// How a server that did not fail came to its end.
pub enum Ending {
    /// Its episode is over.
    Finished,
    /// A signal stopped it.
    Interrupted,
}

/// Serves what the contract's variables ask for: one episode, or a replay until it is stopped.
/// For our own runner, it also serves many episodes at once.
pub async fn serve<G: Game>(rules: Rulebook<G>, trail: Arc<Trail<G>>, log: Log) -> Result<Ending> {
    // As a container's first process we get no signal that we do not listen for.
    let listen = |kind| {
        signal(kind).map_err(|error| Error::machine("cannot listen for signals").cause(error))
    };
    let mut terminate = listen(SignalKind::terminate())?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    let serve = async {
        match (
            path_from("COGAME_LOAD_REPLAY_URI")?,
            variable(TOKEN_VARIABLE),
        ) {
            (Some(replay), _) => serve_replay(&rules, &replay, log).await,
            (None, Some(token)) => serve_many(&rules, &trail, token, log).await,
            (None, None) => serve_episode(&rules, trail, log).await,
        }
    };
    tokio::select! {
        served = serve => served.map(|()| Ending::Finished),
        _ = terminate.recv() => Ok(Ending::Interrupted),
        _ = interrupt.recv() => Ok(Ending::Interrupted),
    }
}

/// Leaves a file beside the results.
pub(crate) fn write_report(name: &str, report: Report) -> Result<()> {
    let path = required_path("COGAME_RESULTS_URI")?.with_file_name(name);
    let format = messages::FORMAT;
    files::write_atomic(
        &path,
        json::pretty(&ReportFile { format, report }).as_bytes(),
    )
}

/// Tells the runner of a fault, and gives the error for the game's log.
pub(crate) fn report_fault(fault: Fault) -> Error {
    let error = Error::input(fault.headline())
        .causes(fault.way_there())
        .causes(fault.traceback.lines());
    match write_report(messages::FAULT_FILE, fault.into()) {
        Ok(()) => error,
        Err(unwritten) => error.cause(unwritten),
    }
}

async fn serve_episode<G: Game>(rules: &Rulebook<G>, trail: Arc<Trail<G>>, log: Log) -> Result<()> {
    let config = read_config(rules, &required_path("COGAME_CONFIG_URI")?)?;
    let results_path = required_path("COGAME_RESULTS_URI")?;
    let replay_path = path_from("COGAME_SAVE_REPLAY_URI")?;
    let folder = replay_path
        .as_ref()
        .unwrap_or(&results_path)
        .with_file_name("");
    let seed = config.seed.map_or_else(random::seed, |seed| Ok(seed.0))?;
    let tracing = variable(TRACE_VARIABLE).is_some_and(|value| value == "1");
    let trace = tracing
        .then(|| trace::Trace::create(&folder, config.slots()))
        .transpose()?;

    let start = || Referee::on_trail(&config, seed, Some(trail.clone()));
    let referee = trail.guard(start).map_err(report_fault)?;
    let (inputs, inbox) = mpsc::channel(QUEUED_INPUTS);
    let page = Page::live::<G>(&rules.about.title);
    listen(routes::episode(config.tokens.clone(), page, inputs), log).await?;
    let pace = variable(PACE_VARIABLE)
        .and_then(|pace| pace.parse().ok())
        .map(seconds);
    let mut room = Room::new(
        config,
        (referee, trail),
        inbox,
        trace,
        pace.unwrap_or_default(),
        log,
    );
    room.reports_asks = variable(ASKS_VARIABLE).is_some();
    room.luck_of = luck_of();
    let finished = room.play().await.map_err(report_fault)?;

    files::write_atomic(
        &folder.join(DIAGNOSTICS_FILE),
        finished.diagnostics.as_bytes(),
    )?;
    if let Some(path) = replay_path {
        files::write_atomic(&path, finished.replay.as_bytes())?;
    }
    // Last, because some runners take this file to mean that everything is there.
    files::write_atomic(&results_path, finished.results.as_bytes())?;
    room.leave(WAIT_FOR_A_VIEWER).await;
    Ok(())
}

async fn serve_many<G: Game>(
    rules: &Rulebook<G>,
    trail: &Trail<G>,
    runners_token: String,
    log: Log,
) -> Result<()> {
    let config = read_config(rules, &required_path("COGAME_CONFIG_URI")?)?;
    let (inputs, inbox) = mpsc::channel(QUEUED_INPUTS);
    let tokens = config.tokens.iter().cloned().chain([runners_token]);
    listen(routes::shared(tokens.collect(), inputs), log).await?;
    let (slots, wait) = (config.slots(), config.player_connect_timeout_seconds);
    let referee = SharedReferee::new(rules, config, luck_of());
    let played = SharedRoom::new(referee, slots, seconds(wait)).play(inbox, trail);
    played.await.map_err(|fault| Error::input(fault.headline()))
}

fn luck_of() -> Option<Vec<Option<String>>> {
    serde_json::from_str(&variable(LUCK_VARIABLE)?).ok()
}

async fn serve_replay<G: Game>(rules: &Rulebook<G>, path: &Path, log: Log) -> Result<()> {
    let name = path.display().to_string();
    let source = files::decode(&name, &files::read(path, replay::SIZE_LIMIT)?)?;
    let stored: replay::Stored = json::parse(&name, &source)?;
    let recording = fault::catch(|| replay::simulate_with(rules, &stored, &Notes::default()))
        .unwrap_or_else(|broken| Err(broken.summary))
        .map_err(|why| Error::input(format!("{name} cannot be replayed")).cause(why))?;
    let recording = json::compact(&recording);
    let page = Page::replay::<G>(&rules.about.title, &recording);
    listen(routes::replay(recording, page), log).await?;
    std::future::pending().await
}

async fn listen(router: Router, log: Log) -> Result<()> {
    let host = variable("COGAME_HOST").unwrap_or_else(|| "127.0.0.1".to_owned());
    let port = variable("COGAME_PORT").unwrap_or_else(|| "8080".to_owned());
    let port: u16 = port.parse().map_err(|_| {
        Error::input(format!("COGAME_PORT is `{port}`")).hint("set it to a number up to 65535")
    })?;
    if let Some(path) = variable(SOCKET_VARIABLE) {
        let listener = UnixListener::bind(&path).at("listen on", Path::new(&path))?;
        tokio::spawn(axum::serve(listener, router.clone()).into_future());
    }
    let cannot = |error| Error::machine(format!("cannot listen on {host}:{port}")).cause(error);
    let listener = TcpListener::bind((&*host, port)).await.map_err(cannot)?;
    log(&format!(
        "listening on {}",
        listener.local_addr().map_err(cannot)?
    ));
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(())
}

fn read_config<G: Game>(rules: &Rulebook<G>, path: &Path) -> Result<Config<G>> {
    let name = path.display().to_string();
    rules
        .config(json::parse(&name, &files::read_text(path)?)?)
        .and_then(|config| config.check_tokens().map(|()| config))
        .map_err(|why| {
            Error::input(format!("{name} is not a config of {}", rules.about.name))
                .cause(why)
                .hint("the manifest's game.config_schema lists the fields and their ranges")
        })
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn path_from(name: &str) -> Result<Option<PathBuf>> {
    variable(name)
        .map(|uri| files::path_of_uri(&uri))
        .transpose()
}

fn required_path(name: &str) -> Result<PathBuf> {
    path_from(name)?.ok_or_else(|| {
        Error::input(format!("{name} is not set"))
            .hint("a runner starts a game; to play an episode, use `sandlot run-episode`")
    })
}
