//! `replay`.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use clap::Args;
use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_base::text::printable;
use sandlot_bundled::REGISTRY;
use sandlot_io::{files, http};
use sandlot_run::episode::viewing::{OwnReplay, ReplayFile};
use sandlot_run::episode::{Control, Event, Party, Source, play, viewing};
use sandlot_run::plan::{EngineCache, EpisodeSpec, Extent, Options, Plan};
use sandlot_run::rules::RulesProgram;

use super::flags::{Browser, RuntimeFlag, at_least_a_second};
use super::{Exit, signals, terminal};

const EXAMPLES: &str = "\
Examples:
  sandlot replay coworld-results/replay
  sandlot replay coworld-results/replay --html game.html
  sandlot replay dist/coworld_manifest.json replay.gz";

#[derive(Args)]
#[command(after_help = EXAMPLES, allow_missing_positional = true)]
pub struct Replay {
    /// The game's manifest; a replay of a bundled game or of rules needs none
    manifest: Option<String>,
    /// A file, an episode's folder or a URL; .gz and .z are unpacked
    replay: String,
    /// Write the viewer and the replay into one file to share
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print the play-by-play
    #[arg(long)]
    text: bool,
    /// Play it again, and fail if it was altered or cut short
    #[arg(long)]
    verify: bool,
    /// Where a game in replay mode runs
    #[arg(long, value_enum, default_value = "auto")]
    runtime: RuntimeFlag,
    /// How long such a game gets to start
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = at_least_a_second)]
    timeout_seconds: Duration,
    #[command(flatten)]
    browser: Browser,
    /// The server that holds a manifest named by its cow_ id
    #[arg(long, value_name = "URL")]
    server: Option<String>,
}

impl Replay {
    pub async fn run(self) -> Result<Exit> {
        let source = match &self.manifest {
            Some(manifest) => Some(
                Source::open(
                    &super::installation()?,
                    self.runtime.chosen(),
                    manifest,
                    super::hub::chosen_server(self.server.as_deref()).as_deref(),
                )
                .await?,
            ),
            None => None,
        };
        let file = ReplayFile::read(&self.replay).await?;
        let is_offline = self.html.is_some() || self.text || self.verify;
        let source = match source {
            Some(source) if !source.profile.has_our_referee() && is_offline => {
                return Err(Error::usage(format!(
                    "--html, --text and --verify need the rules of {}, which is not bundled",
                    source.manifest.game.name
                ))
                .hint("leave them out to watch it in the game's own viewer"));
            }
            Some(source) if !is_offline && self.wants_its_own_viewer(&source) => {
                return self.in_its_own_viewer(source, file).await;
            }
            source => source,
        };
        let own = file.as_ours(REGISTRY)?;
        let game = source.as_ref().map(|source| match source.profile.bundled {
            Some(game) => game.name,
            None => &source.manifest.game.name,
        });
        if let Some(game) = game.filter(|&game| game != own.stored.game) {
            return Err(Error::input(format!(
                "{} is a replay of {}, not of {game}",
                file.name, own.stored.game
            ))
            .hint("leave the manifest out"));
        } else if is_offline {
            self.export(&file, &own)?;
            let rules = source.as_ref().and_then(|source| source.origin.rules());
            return self.verify(&file, own, rules.map(|rules| &**rules));
        }
        let router = Router::new().route("/client/replay", get(own.page(&[])?));
        self.serve(&file, router, |_| "/client/replay".to_owned())
            .await
    }

    fn wants_its_own_viewer(&self, source: &Source) -> bool {
        !source.profile.has_our_referee()
            || source.manifest.game.replay_viewer.is_some()
            || self.runtime.chosen().is_some()
    }

    fn export(&self, file: &ReplayFile, own: &OwnReplay) -> Result<()> {
        let lines = own.play_by_play()?;
        if self.text {
            let lines = lines.iter().map(|line| format!("{}\n", printable(line)));
            terminal::data(&lines.collect::<String>());
        }
        if let Some(path) = &self.html {
            if path.canonicalize().is_ok_and(|path| {
                Path::new(&file.name)
                    .canonicalize()
                    .is_ok_and(|replay| replay == path)
            }) {
                return Err(
                    Error::usage("--html would overwrite the replay").hint("name another file")
                );
            }
            files::write_atomic(path, own.page(&[])?.html.as_bytes())?;
            terminal::talk(&terminal::line(
                terminal::GREEN,
                "Wrote",
                &path.display().to_string(),
            ));
        }
        Ok(())
    }

    /// By now a bundled game's replay has been played again, and any other's digest checked.
    fn verify(
        &self,
        file: &ReplayFile,
        own: OwnReplay,
        rules: Option<&RulesProgram>,
    ) -> Result<Exit> {
        if !self.verify {
            return Ok(Exit::Success);
        }
        let decisions = text::count(own.stored.decisions.len(), "decision");
        match rules {
            Some(rules) => own.verify_by(rules)?,
            None if own.game.is_some() => {}
            None => {
                return Err(Error::usage(format!("--verify needs the rules of {}", own.stored.game))
                    .cause(format!("{} is unchanged since it was written, and was not played again", file.name))
                    .hint("give the rules first, as py:FILE, or as a project's folder with --runtime process"));
            }
        }
        let said = format!("{}: its {decisions} give its results", file.name);
        terminal::talk(&terminal::line(terminal::GREEN, "Verified", &said));
        Ok(Exit::Success)
    }

    async fn in_its_own_viewer(self, source: Source, file: ReplayFile) -> Result<Exit> {
        // Another game's viewer shows only the names in its own replay.
        for (slot, label) in file.labels().iter().enumerate() {
            terminal::talk(&terminal::line(
                terminal::DIM,
                &format!("slot {slot}:"),
                label,
            ));
        }
        if let Some(router) = viewing::bundle(&source, &file)? {
            return self.serve(&file, router, viewing::bundle_page).await;
        }
        let options = Options {
            timeout: self.timeout_seconds,
            extent: Extent::ReplayOnly,
            ..Options::default()
        };
        let spec = EpisodeSpec {
            runtime: self.runtime.on_this_machine()?,
            variant: source.default_variant(),
            options,
            ..EpisodeSpec::default()
        };
        let name = file.name.clone();
        let observer = move |event: Event| match event {
            Event::GameOpen { address, .. } => {
                self.show_link(&name, &format!("http://{address}/client/replay"))
            }
            Event::Note(note) | Event::Warning(note) => terminal::talk(&terminal::note(note)),
            _ => {}
        };
        let control = Control {
            stop: signals::stop_token()?,
            observer: Arc::new(observer),
        };
        let plan = Plan::new(Arc::new(source), spec, &EngineCache::default(), &control).await?;
        // An engine in a virtual machine can mount the user's project, and often nothing else.
        match play::show_replay(
            &plan,
            &file.bytes,
            &files::absolute(Path::new("."))?,
            &control,
        )
        .await?
        {
            None => Ok(Exit::Success),
            Some(failure) => {
                let error = if failure.party == Party::Host {
                    Error::machine
                } else {
                    Error::input
                };
                Err(
                    error(format!("{}: {}", failure.error_type, failure.message))
                        .causes(failure.causes)
                        .causes(failure.log_tail),
                )
            }
        }
    }

    /// `page` gives the link's path from its origin.
    async fn serve(
        &self,
        file: &ReplayFile,
        router: Router,
        page: impl Fn(&str) -> String,
    ) -> Result<Exit> {
        let (stop, (listener, address)) = (
            signals::stop_token()?,
            http::listen((Ipv4Addr::LOCALHOST, 0).into()).await?,
        );
        let origin = format!("http://{address}");
        self.show_link(&file.name, &format!("{origin}{}", page(&origin)));
        stop.run_until_cancelled(axum::serve(listener, router).into_future())
            .await;
        Ok(Exit::Success)
    }

    fn show_link(&self, file: &str, link: &str) {
        terminal::data(&format!(
            "Replay file: {}\nReplay client: {link}\n",
            printable(file)
        ));
        terminal::talk(&terminal::note("Ctrl-C stops the viewer"));
        self.browser.open(link);
    }
}
