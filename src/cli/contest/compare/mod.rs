//! `compare`.

mod on_a_hub;

use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use sandlot_base::error::Result;
use sandlot_io::files;
use sandlot_run::batch::Batch;
use sandlot_run::contest::compare::{ComparisonSpec, PlannedComparison, SprtSpec};
use sandlot_run::contest::comparison::{self, Comparison, Finding};
use sandlot_run::contest::reviews;
use sandlot_run::episode::Control;
use sandlot_run::plan::EpisodeSpec;

use super::losses::LOSS_PAGES;
use super::{BlockFlags, Contest, losses, page, words};
use crate::cli::flags::manifest_help;
use crate::cli::progress::Progress;
use crate::cli::{Exit, report, terminal};

pub const USUAL_ERROR_RATE: f64 = 0.05;
pub const MOST_PAIRS: u64 = 1 << 32;
const REPORT_FILE: &str = "report.html";
const TIME_BETWEEN_ESTIMATES: Duration = Duration::from_millis(200);

const MORE: &str = "\
It plays the variant `default`, in reused containers where it uses any. --env and --secret-env go
to A only; write B:KEY for B.

Examples:
  sandlot compare bottom-of-the-ninth py:new.py py:old.py
  sandlot compare bottom-of-the-ninth \"cmd:python3 new.py\" \"cmd:python3 old.py\"
  sandlot compare bottom-of-the-ninth bot:new bot:old --sprt 0,50 --require better
  sandlot compare bottom-of-the-ninth py:new.py py:old.py --estimate 0.5
  sandlot compare at-bat py:new.py py:old.py --metric violations --minimize

With --server, a hub plays versions that you have uploaded, against its leagues' entrants too:
  sandlot compare my-game policy:mine:v4 policy:mine:v3 --server URL --opponent bob/rival:v2";

#[derive(Args)]
#[command(after_help = MORE)]
pub struct Compare {
    #[arg(help = manifest_help())]
    manifest: String,
    /// The candidate: any PLAYER that run-episode takes
    a: String,
    /// The baseline
    b: String,
    /// How many pairs, or blocks, to play at most [default: 200; with --sprt, 5000]
    #[arg(long, visible_alias = "blocks", short = 'n', value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MOST_PAIRS))]
    pairs: Option<u64>,
    /// Stop as soon as the data choose between these two gaps: in normalized Elo, or for blocks and metrics in their margin
    #[arg(long, value_name = "ELO0,ELO1", allow_hyphen_values = true, value_parser = two_numbers)]
    sprt: Option<[f64; 2]>,
    /// Read --sprt as ordinary Elo
    #[arg(long, requires = "sprt")]
    logistic: bool,
    /// The chance that --sprt accepts a candidate whose gap is ELO0
    #[arg(long, default_value_t = USUAL_ERROR_RATE, requires = "sprt")]
    alpha: f64,
    /// The chance that it rejects one whose gap is ELO1
    #[arg(long, default_value_t = USUAL_ERROR_RATE, requires = "sprt")]
    beta: f64,
    /// Compare this number of the results, such as `scores` or `fallbacks.timeout`, and not the points
    #[arg(long, value_name = "FIELD", conflicts_with_all = ["rank", "logistic"])]
    metric: Option<String>,
    /// Less of the metric is better
    #[arg(long, requires = "metric")]
    minimize: bool,
    /// Play a short run, and say how many pairs and how long it takes to find a gap of so many points out of 100; for blocks and metrics, of this margin
    #[arg(long, value_name = "GAP", conflicts_with_all = ["sprt", "require", "resume"], value_parser = a_gap)]
    estimate: Option<f64>,
    /// Exit 1 unless this is found, with no caveat that weakens it
    #[arg(long, value_enum, value_name = "FINDING")]
    require: Option<Requirement>,
    #[command(flatten)]
    blocks: BlockFlags,
    #[command(flatten)]
    contest: Contest,
}

#[derive(Clone, Copy, ValueEnum)]
enum Requirement {
    /// A is shown to be better, or --sprt accepts H1 against a gap of 0 or more
    Better,
    /// A is not shown to be worse, and --sprt does not accept H0
    NotWorse,
}

fn two_numbers(word: &str) -> Result<[f64; 2], &'static str> {
    let numbers = word
        .split_once(',')
        .and_then(|(low, high)| Some([low.trim().parse().ok()?, high.trim().parse().ok()?]));
    numbers.ok_or("give two numbers, such as 0,50")
}

fn a_gap(word: &str) -> Result<f64, &'static str> {
    let gap = word.trim().parse().ok();
    let gap = gap.filter(|gap: &f64| gap.is_normal() && *gap > 0.0);
    gap.ok_or("give a number above 0, such as 2")
}

/// Plays a comparison, and writes its report. Gives it with what a terminal shows of it.
pub async fn play(
    planned: &PlannedComparison,
    batch: &Batch,
    manifest: &str,
    control: &Control,
    on_progress: impl FnMut(&Comparison),
) -> Result<(Comparison, String)> {
    let reports = [&[REPORT_FILE][..], &LOSS_PAGES].concat();
    let comparison = planned.play(batch, &reports, control, on_progress).await?;
    let views = losses::views(&comparison, &planned.plans, manifest).await?;
    let plan = planned.plans.first();
    // A run that measures no luck has not solved the game.
    let game = plan
        .source
        .profile
        .bundled
        .filter(|_| plan.options.measures_luck);
    let reviews = game.and_then(|game| reviews::of_comparison(&comparison, game));
    let page = page::page(&comparison, &views, reviews.as_ref());
    comparison.run_info.write(REPORT_FILE, &page)?;
    let report = files::uri_of_path(&batch.output.join(REPORT_FILE));
    let watch = losses::worst_to_watch(&comparison, &views);
    let screen = words::screen(&comparison, watch, &report);
    Ok((comparison, screen))
}

impl Compare {
    pub async fn run(self) -> Result<Exit> {
        if let Some(server) = self.hub() {
            return self.run_on(&server).await;
        }
        let players = [self.a.clone(), self.b.clone()];
        let (source, episode) = self.contest.open(&self.manifest, &players).await?;
        let progress = Arc::new(Progress::default());
        let control = progress.control()?;
        let planned = self.spec(episode)?.plan(&source, &control).await?;
        let batch = self.contest.batch(planned.episodes(), &source)?;

        terminal::talk(&report::heading(planned.plans.first(), batch.episodes));
        progress.begin(batch.episodes, batch.output.clone());
        let mut last_shown = Instant::now();
        let show_estimate = |so_far: &Comparison| {
            if last_shown.elapsed() > TIME_BETWEEN_ESTIMATES {
                last_shown = Instant::now();
                progress.estimate(words::live(so_far));
            }
        };
        let played = play(&planned, &batch, &self.manifest, &control, show_estimate).await;
        progress.end();
        let (comparison, screen) = played?;
        if self.contest.output.json {
            terminal::json(&comparison);
        } else {
            terminal::data(&screen);
        }
        Ok(self.conclude(&comparison))
    }

    fn spec(&self, episode: EpisodeSpec) -> Result<ComparisonSpec> {
        let episode = EpisodeSpec {
            metric: self.metric.clone(),
            ..episode
        };
        Ok(ComparisonSpec {
            rounds: self.pairs,
            minimize: self.minimize,
            gap_to_forecast: self.estimate,
            sprt: self.sprt.map(|hypotheses| SprtSpec {
                hypotheses,
                is_logistic: self.logistic,
                alpha: self.alpha,
                beta: self.beta,
            }),
            ..self
                .contest
                .comparison([&self.a, &self.b], episode, &self.blocks)?
        })
    }

    fn conclude(&self, comparison: &Comparison) -> Exit {
        let is_met = match self.require {
            Some(Requirement::Better) => comparison.meets(comparison::Requirement::Better),
            Some(Requirement::NotWorse) => comparison.meets(comparison::Requirement::NotWorse),
            None => true,
        };
        if !is_met && comparison.finding == Finding::NotWorse && comparison.caveats.leave_it_sound()
        {
            terminal::talk(&terminal::note(
                "this --sprt can show only that A is not worse; for that, give --require not-worse",
            ));
        }
        let failed = !is_met || comparison.has_failures();
        report::close(&comparison.run_info, comparison.voided.host > 0, failed)
    }
}
