//! `certify`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_certify as certify;
use sandlot_certify::{REPORT_FILE, Settings, Status, Step, StepId, Verdict};
use sandlot_io::{files, random};
use sandlot_run::episode::UncheckedManifest;
use sandlot_run::plan::{EpisodeSpec, Options};

use super::flags::{EpisodeFlags, RuntimeFlag, at_least_a_second, manifest_help};
use super::progress::Progress;
use super::steps::{Fact, Formats};
use super::{Exit, relay, terminal};

/// The default budget, in waits of `--timeout-seconds`.
pub const WAITS_IN_A_BUDGET: u32 = 5;
/// The default of `--timeout-seconds`.
pub const USUAL_TIMEOUT: Duration = Duration::from_secs(60);

const MORE: &str = "\
The drills' players also work in run-episode and in fixtures: drill:absent, drill:silent,
drill:garbage, drill:illegal, drill:flood, drill:deaf, drill:drop and drill:late.

Examples:
  sandlot certify bottom-of-the-ninth --strict
  sandlot certify bottom-of-the-ninth --player \"cmd:python3 player.py\"
  sandlot certify dist/coworld_manifest.json --only drills
  sandlot certify dist/coworld_manifest.json --update-snapshots";

#[derive(Args)]
#[command(after_help = MORE)]
pub struct Certify {
    #[arg(help = manifest_help())]
    manifest: String,
    /// Certify this policy instead of the game; any PLAYER that run-episode takes
    #[arg(long, value_name = "PLAYER", conflicts_with_all = ["fixtures", "update_snapshots", "check_sources"])]
    player: Option<String>,
    /// Fail on warnings too, and on steps that could not be run to their end
    #[arg(long)]
    strict: bool,
    /// Fail if this step is skipped
    #[arg(long, value_name = "STEP", value_delimiter = ',', value_parser = step_parser())]
    require: Vec<StepId>,
    /// Run only this step, and what it needs
    #[arg(long, value_name = "STEP", value_delimiter = ',', value_parser = step_parser())]
    only: Vec<StepId>,
    /// The folder of snapshot fixtures [default: certification/<game> beside the manifest or above]
    #[arg(long, value_name = "DIR")]
    fixtures: Option<PathBuf>,
    /// Write what the game does now into the fixtures, or write a first one
    #[arg(long)]
    update_snapshots: bool,
    /// Ask GitHub whether each source_url exists
    #[arg(long)]
    check_sources: bool,
    /// Where episodes run
    #[arg(long, value_enum, default_value = "auto")]
    runtime: RuntimeFlag,
    /// The limit for each wait: a game's start, and a game
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = at_least_a_second)]
    timeout_seconds: Duration,
    /// The limit for all episodes together [default: 5 times --timeout-seconds]
    #[arg(long, value_name = "SECONDS", value_parser = at_least_a_second)]
    budget_seconds: Option<Duration>,
    /// How many episodes to play at once [default: more than a batch would, as most only wait]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Give every episode fresh containers, and not only the smoke episode
    #[arg(long, overrides_with = "reuse_containers")]
    no_reuse_containers: bool,
    #[arg(long, hide = true)]
    reuse_containers: bool,
    /// Where the report and the episodes' files go [default: tmp/coworld-cert-<random>]
    #[arg(long, short, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Do not open the report in a browser; it is opened only from a terminal
    #[arg(long, overrides_with = "open_report")]
    no_open_report: bool,
    #[arg(long, hide = true)]
    open_report: bool,
    /// The server that holds a manifest named by its cow_ id
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    #[command(flatten)]
    formats: Formats,
    #[command(flatten, next_help_heading = "With --player")]
    episode: EpisodeFlags,
}

fn step_parser() -> impl TypedValueParser<Value = StepId> {
    PossibleValuesParser::new(StepId::all().map(StepId::name))
        .try_map(|name| StepId::named(&name).ok_or("there is no such step"))
}

impl Certify {
    pub async fn run(self) -> Result<Exit> {
        let unchecked = UncheckedManifest::find_for(
            &super::installation()?,
            self.runtime.chosen(),
            &self.manifest,
            super::hub::chosen_server(self.server.as_deref()).as_deref(),
        )
        .await?;
        let spec = self.episode.spec(&unchecked.built().unwrap_or_default())?;
        let timeout = self.timeout_seconds;
        let settings = Settings {
            player: self.player.as_deref().map(str::parse).transpose()?,
            spec: EpisodeSpec {
                runtime: self.runtime.on_this_machine()?,
                options: Options {
                    timeout,
                    ..Options::default()
                },
                ..spec
            },
            output: output_folder(self.output_dir.as_deref())?,
            fixtures: self.fixtures,
            update_snapshots: self.update_snapshots,
            check_sources: self.check_sources,
            strict: self.strict,
            required: [&self.require[..], &self.only].concat(),
            only: self.only,
            budget: self.budget_seconds.unwrap_or(timeout * WAITS_IN_A_BUDGET),
            reuse_containers: !self.no_reuse_containers,
            jobs: self.jobs.map(usize::from),
        };
        check(&settings)?;
        let progress = Arc::new(Progress::default());
        let control = progress.control()?;
        let names: Vec<_> = settings.steps().iter().map(|id| id.name()).collect();
        let limits = format!(
            "{}, with a budget of {}",
            unchecked.name,
            text::duration(settings.budget)
        );
        self.formats
            .say(&terminal::line(terminal::GREEN, "Certifying", &limits));
        unchecked
            .origin
            .staleness()
            .into_iter()
            .for_each(|remark| control.warn(remark));
        progress.begin_steps(settings.steps().len());
        let show = |step: &Step| {
            if !control.stop.is_cancelled() {
                let next = names.iter().skip_while(|&&id| id != step.id).nth(1);
                progress.step(next.copied().unwrap_or_default(), || {
                    self.formats.show(step)
                });
            }
        };
        let verdict = certify::certify(&unchecked, &settings, &control, &show).await;
        progress.end();
        if control.stop.is_cancelled() {
            return Ok(Exit::Interrupted);
        }
        let verdict = verdict?;
        if !self.no_open_report {
            terminal::open_in_browser(&report_in(&settings.output));
        }
        let usage = settings.spec.llm.map(|llm| llm.relay.usage());
        self.formats.say(&relay::total_table(usage.as_ref()));
        if settings.player.is_none() {
            self.formats.say(replay_liveness(
                &verdict,
                &unchecked.built().unwrap_or_default(),
            ));
        }
        let facts = facts(&verdict, &settings.output);
        self.formats.conclude(&verdict, words(&verdict), &facts)
    }
}

/// The folder that was given, or else a new one.
pub fn output_folder(given: Option<&Path>) -> Result<PathBuf> {
    match given {
        Some(folder) => files::absolute(folder),
        None => files::absolute(Path::new(&format!("tmp/coworld-cert-{}", random::id()?))),
    }
}

/// Refuses settings that contradict each other.
pub fn check(settings: &Settings) -> Result<()> {
    let spec = &settings.spec;
    let varies = spec.variant.is_some() || spec.seed.is_some() || !spec.settings.is_empty();
    let changes_players =
        !spec.run.is_empty() || !spec.variables.is_empty() || spec.gives_all_players_the_relay();
    if settings.player.is_none() && (varies || changes_players) {
        return Err(
            Error::usage("a game is certified as its manifest has it, with no secrets")
                .hint("those flags go with --player"),
        );
    }
    let steps = settings.steps();
    if let Some(step) = settings.required.iter().find(|step| !steps.contains(step)) {
        let names: Vec<_> = steps.iter().map(|id| id.name()).collect();
        return Err(
            Error::usage(format!("{step} is not among the steps that will run"))
                .hint(text::choose_from(step.name(), &names)),
        );
    }
    Ok(())
}

/// `coworld`'s line on how replays are shown, which release workflows look for.
fn replay_liveness(verdict: &Verdict, manifest: &serde_json::Value) -> &'static str {
    let has_a_bundle = manifest["game"]["replay_viewer"]["bundle"].is_string();
    if verdict.passed && has_a_bundle && !verdict.partial {
        "Replay liveness: skipped (static replay bundle declared; /client/replay and /replay not required)\n"
    } else {
        ""
    }
}

fn report_in(output: &Path) -> String {
    files::uri_of_path(&output.join(REPORT_FILE))
}

/// What failed first, if anything did, and where the files are.
pub fn facts(verdict: &Verdict, output: &Path) -> Vec<Fact> {
    let mut facts = Vec::new();
    if let Some(failed) = verdict.steps.iter().find(|it| it.status == Status::Fail) {
        let reason = failed.reason.clone().unwrap_or_default();
        facts.push(("failed_step", "Failed step", failed.id.to_owned()));
        facts.push(("failure_reason", "Failure reason", reason));
    }
    facts.push(("report", "Transcript report", report_in(output)));
    facts.push(("output", "Artifacts", output.display().to_string()));
    facts
}

/// The words for a pass and for a failure.
pub fn words(verdict: &Verdict) -> [&'static str; 2] {
    let passed = if verdict.partial {
        "The chosen steps passed for"
    } else {
        "Certified"
    };
    [passed, "Certification failed for"]
}
