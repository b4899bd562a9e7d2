//! `play`.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use sandlot_base::error::{Error, Result};
use sandlot_core::referee::seconds;
use sandlot_io::{files, http, random};
use sandlot_run::batch::Batch;
use sandlot_run::episode::{Control, Event, Origin, Source};
use sandlot_run::plan::{EngineCache, EpisodeSpec, Occupant, Plan, PlayerSpec, Runtime};
use sandlot_run::rules;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};

use super::flags::{Browser, Setup, listen_address, manifest_help};
use super::progress::Progress;
use super::{Exit, run_episode, terminal};

const USUAL_PACE_SECONDS: f64 = 0.7;
const A_LONG_GAME: Duration = Duration::from_secs(24 * 3600);
const EXAMPLES: &str = "\
Examples:
  sandlot play bottom-of-the-ninth                                  you against heuristic
  sandlot play bottom-of-the-ninth \"cmd:python3 bot.py\" external    you against your policy
  sandlot play bottom-of-the-ninth heuristic random                 watch";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Play {
    #[arg(help = manifest_help())]
    manifest: String,
    /// As for run-episode; `external` is a person [default: for a bundled game, you and heuristic]
    #[arg(value_name = "PLAYER")]
    players: Vec<String>,
    /// Where the files go [default: tmp/coworld-play-<random>]
    #[arg(long, short, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// A bundled game's pause after each reveal [default: 0.7 from a terminal if no person plays]
    #[arg(long, value_name = "SECONDS")]
    pace: Option<f64>,
    /// Also serve the game here, such as on 0.0.0.0:8080 for a phone on your network
    #[arg(long, value_name = "ADDR", value_parser = listen_address)]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    browser: Browser,
    #[command(flatten)]
    setup: Setup,
    /// Print the summary as JSON, and the links to stderr
    #[arg(long)]
    json: bool,
}

impl Play {
    pub async fn run(self) -> Result<Exit> {
        let source = self.setup.open(&self.manifest).await?;
        let spec = self.spec(&source)?;
        let outer = match self.listen {
            Some(address) => Some(http::listen(address).await?),
            None => None,
        };
        let progress = Arc::new(Progress::default());
        let shown = progress.control()?;
        let plan = Plan::new(source, spec, &EngineCache::default(), &shown).await?;

        let (opened, mut opening) = tokio::sync::mpsc::unbounded_channel();
        let stop = shown.stop.clone();
        let observer = move |event: Event| match event {
            Event::GameOpen {
                address,
                join_queries,
            } => drop(opened.send((address, join_queries.to_vec()))),
            event => shown.emit(event),
        };
        let control = Control {
            stop,
            observer: Arc::new(observer),
        };
        let greet = async {
            let (game, join_queries) = opening.recv().await?;
            let host = outer
                .as_ref()
                .map_or(game.to_string(), |(_, address)| host_for_others(*address));
            progress.above_the_bar(|| self.show_links(&plan, &host, &join_queries));
            outer.map(|(listener, _)| tokio::spawn(forward(listener, game)))
        };
        let output = self.output_dir.clone().map_or_else(
            || random::id().map(|id| format!("tmp/coworld-play-{id}").into()),
            Ok,
        )?;
        let batch = Batch::single(files::absolute(&output)?);
        let mut played = std::pin::pin!(run_episode::play(
            &plan, &batch, &progress, &control, self.json
        ));
        tokio::select! {
            exit = &mut played => exit,
            _ = greet => played.await,
        }
    }

    fn spec(&self, source: &Source) -> Result<EpisodeSpec> {
        let mut spec = self.setup.spec(source, &self.players)?;
        if self.setup.runtime.on_this_machine()? == Some(Runtime::Embedded) {
            return Err(Error::usage("the embedded runtime serves no pages")
                .hint("use `--runtime process`"));
        }
        // In this verb of `coworld`, a given secret wins over --use-llm.
        spec.variables.extend(self.setup.episode.variables()?);
        let is_a_request = spec.request.is_some();
        spec.variant = spec
            .variant
            .or(source.default_variant().filter(|_| !is_a_request));
        spec.options.is_for_people = true;
        let usual_policy = match (&source.origin, source.profile.bundled) {
            (Origin::Bundled, Some(game)) => Some(game.usual_policy),
            _ => rules::manifest::policies(&source.manifest).first().copied(),
        };
        if let Some(usual_policy) = usual_policy.filter(|_| !is_a_request) {
            let slots = spec.bundled_players(&source.manifest)?.len();
            if spec.players.is_empty() {
                spec.players = vec![PlayerSpec::named(usual_policy); slots];
                spec.players[0] = PlayerSpec::External;
            }
            // At the front, so that --set overrides it.
            spec.settings
                .insert(0, ("players".to_owned(), names(&spec.players, slots)));
        }
        let has_a_person = spec.players.contains(&PlayerSpec::External);
        if has_a_person {
            spec.options.timeout = self.setup.timeout_seconds.unwrap_or(A_LONG_GAME);
        }
        let is_watched = !has_a_person && std::io::stdout().is_terminal();
        spec.options.pace =
            seconds(
                self.pace
                    .unwrap_or(if is_watched { USUAL_PACE_SECONDS } else { 0.0 }),
            );
        Ok(spec)
    }

    fn show_links(&self, plan: &Plan, host: &str, join_queries: &[String]) {
        let is_ours = plan.source.profile.has_our_referee();
        let link = |page: &str| format!("http://{host}/client/{page}");
        let is_open = |slot: usize| matches!(plan.seats[slot].occupant, Occupant::External);
        let mut text = String::new();
        // In our games a second connection takes the slot over, so a program's slot gets no link.
        for (slot, query) in join_queries
            .iter()
            .enumerate()
            .filter(|&(slot, _)| is_open(slot) || !is_ours)
        {
            text += &format!("Player client {slot}: {}\n", link(query));
        }
        text += &format!("Global client: {}\n", link("global"));
        text.extend((!is_ours).then(|| format!("Admin client: {}\n", link("admin"))));
        if self.json {
            terminal::talk(&text)
        } else {
            terminal::data(&text)
        }
        let first = (0..join_queries.len()).find(|&slot| is_open(slot));
        self.browser
            .open(&link(first.map_or("global", |slot| &join_queries[slot])));
    }
}

/// A config's `players`, named after who plays. Those who would share a name get their slot too.
fn names(players: &[PlayerSpec], slots: usize) -> serde_json::Value {
    let names: Vec<_> = (0..slots)
        .filter_map(|slot| players.get(slot).or(players.first()))
        .map(name_of)
        .collect();
    let unique = |(slot, name): (usize, &String)| {
        let is_shared = names.iter().filter(|other| *other == name).count() > 1;
        json!({"name": if is_shared { format!("{name} {slot}") } else { name.clone() }})
    };
    names.iter().enumerate().map(unique).collect()
}

fn name_of(player: &PlayerSpec) -> String {
    match player {
        // A command may hold a secret, so only the file that it runs is shown.
        PlayerSpec::Command(command) => {
            let file = command
                .words()
                .iter()
                .take(2)
                .rfind(|word| Path::new(word).is_file());
            file.map_or("Policy", String::as_str).to_owned()
        }
        PlayerSpec::Python(python) => python.file.clone(),
        PlayerSpec::External => "Human".to_owned(),
        PlayerSpec::Stored(name) => name.clone(),
        other => other.to_string(),
    }
}

fn host_for_others(address: SocketAddr) -> String {
    match address.ip().is_unspecified() {
        true => {
            format!(
                "{}:{}",
                rustix::system::uname().nodename().to_string_lossy(),
                address.port()
            )
        }
        false => address.to_string(),
    }
}

async fn forward(listener: TcpListener, game: SocketAddr) {
    while let Ok((mut outer, _)) = listener.accept().await {
        tokio::spawn(async move {
            let mut inner = TcpStream::connect(game).await?;
            outer.set_nodelay(true).and(inner.set_nodelay(true))?;
            tokio::io::copy_bidirectional(&mut outer, &mut inner).await
        });
    }
}
