//! `compare`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use sandlot_base::error::{Error, Result};
use sandlot_core::Slot;
use sandlot_io::files;
use sandlot_run::batch::Schedule;
use sandlot_run::contest::comparison::{Comparison, Design, Finding};
use sandlot_run::contest::lineup;
use sandlot_run::episode::Record;
use sandlot_stats::{Model, Sprt};

use super::losses::LOSS_PAGES;
use super::{Contest, losses, page, words};
use crate::cli::flags::manifest_help;
use crate::cli::progress::Progress;
use crate::cli::{Exit, report, terminal};

const REPORT_FILE: &str = "report.html";
const USUAL_PAIRS: u64 = 200;
const USUAL_SPRT_BUDGET: u64 = 5000;

const MORE: &str = "\
It plays the variant `default`, in reused containers where it uses any. --env and --secret-env go
to A only; write B:KEY for B.

Examples:
  sandlot compare bottom-of-the-ninth \"cmd:python3 new.py\" \"cmd:python3 old.py\"
  sandlot compare bottom-of-the-ninth bot:new bot:old --sprt 0,50 --require better";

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
    #[arg(long, visible_alias = "blocks", short = 'n', value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1 << 32))]
    pairs: Option<u64>,
    /// Stop as soon as the data choose between these two gaps: in normalized Elo, or for blocks in their margin
    #[arg(long, value_name = "ELO0,ELO1", allow_hyphen_values = true, value_parser = two_numbers)]
    sprt: Option<[f64; 2]>,
    /// Read --sprt as ordinary Elo
    #[arg(long, requires = "sprt")]
    logistic: bool,
    /// The chance that --sprt accepts a candidate whose gap is ELO0
    #[arg(long, default_value_t = 0.05, requires = "sprt")]
    alpha: f64,
    /// The chance that it rejects one whose gap is ELO1
    #[arg(long, default_value_t = 0.05, requires = "sprt")]
    beta: f64,
    /// Exit 1 unless this is found, with no caveat that weakens it
    #[arg(long, value_enum, value_name = "FINDING")]
    require: Option<Requirement>,
    /// For blocks: the player in the other slots [default: the fixture's]
    #[arg(long, value_name = "PLAYER", conflicts_with = "team")]
    opponent: Option<String>,
    /// For blocks: the slots in which A and B are tried [default: all]
    #[arg(
        long,
        value_name = "SLOTS",
        value_delimiter = ',',
        conflicts_with = "team"
    )]
    slots: Vec<Slot>,
    /// For blocks: compare ranks, and not scores
    #[arg(long, conflicts_with = "team")]
    rank: bool,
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

impl Compare {
    pub async fn run(self) -> Result<Exit> {
        let (source, mut spec) = self
            .contest
            .open(&self.manifest, vec![self.a, self.b])
            .await?;
        spec.variables
            .iter_mut()
            .for_each(|variable| variable.slot = variable.slot.or(Some(0)));
        let rounds = self.pairs.unwrap_or(if self.sprt.is_some() {
            USUAL_SPRT_BUDGET
        } else {
            USUAL_PAIRS
        });
        spec.seeds_needed = rounds;
        let mut opponents = spec.bundled_players(&source.manifest)?;
        if let Some(opponent) = &self.opponent {
            opponents.fill(opponent.parse()?);
        }
        let (slots, wants_blocks) = (
            opponents.len(),
            self.opponent.is_some() || self.rank || !self.slots.is_empty(),
        );
        lineup::check_slots("--slots", slots, &self.slots)?;
        let (design, model, seatings) =
            match lineup::team(slots, &self.contest.team)?.filter(|_| !wants_blocks) {
                Some(team) => (
                    Design::Pairs,
                    if self.logistic {
                        Model::Logistic
                    } else {
                        Model::Normalized
                    },
                    lineup::pair([0, 1], slots, &team).into(),
                ),
                None => {
                    let tried = if self.slots.is_empty() {
                        (0..slots).collect()
                    } else {
                        self.slots
                    };
                    (
                        if self.rank {
                            Design::Rank
                        } else {
                            Design::Score
                        },
                        Model::Margin,
                        lineup::block(slots, &tried),
                    )
                }
            };
        let sprt = self
            .sprt
            .map(|bounds| Sprt::new(model, bounds, self.alpha, self.beta))
            .transpose();
        let sprt = sprt.map_err(|why| {
            Error::usage("--sprt cannot be run like this")
                .cause(why)
                .hint("--sprt 0,50 is a usual start")
        })?;

        let progress = Arc::new(Progress::default());
        let control = progress.control()?;
        let plans = lineup::plans(&source, &spec, &opponents, &seatings, &control).await?;
        let batch = self.contest.batch.batch(
            rounds * plans.count() as u64,
            &self.contest.output,
            &source,
            true,
        )?;
        let reports = &[&[REPORT_FILE][..], &LOSS_PAGES].concat();
        let schedule = Schedule {
            plans: &plans,
            episodes_per_seed: plans.count() as u64,
            reports,
        };
        let mut comparison = Comparison::new(
            plans.first(),
            &lineup::labels(&plans, &seatings, 2),
            design,
            seatings,
            rounds,
            sprt,
        );
        terminal::talk(&report::heading(plans.first(), batch.episodes));
        progress.begin(batch.episodes, batch.output.clone());
        let mut shown = Instant::now();
        let mut tally = |record: &Record| {
            let flow = comparison.add(record);
            if shown.elapsed() > Duration::from_millis(200) {
                shown = Instant::now();
                progress.estimate(words::live(&comparison));
            }
            flow
        };
        let conduct = batch.play(&schedule, &control, &mut tally).await;
        progress.end();
        comparison.conduct = conduct?;
        comparison.finish();
        comparison.conclusion = words::conclusion(&comparison);
        comparison.conduct.save(&comparison)?;
        let views = losses::views(&comparison, &schedule, &self.manifest).await?;
        comparison
            .conduct
            .write(REPORT_FILE, &page::page(&comparison, &views))?;

        if self.contest.output.json {
            terminal::json(&comparison);
        } else {
            let mut losses = comparison.worst_losses.iter().zip(&views);
            let watch = losses.find(|(loss, _)| loss.margin.is_some() && loss.folder.is_some());
            let watch = watch
                .map(|(loss, view)| format!("A's worst, in slot {}: {}", loss.slot, view.command));
            terminal::data(&words::screen(
                &comparison,
                watch,
                &files::uri_of_path(&batch.output.join(REPORT_FILE)),
            ));
        }
        let is_unmet = match self.require {
            Some(_) if !comparison.caveats.leave_it_sound() => true,
            Some(Requirement::Better) => comparison.finding != Finding::Better,
            Some(Requirement::NotWorse) => {
                matches!(comparison.finding, Finding::Worse | Finding::NotBetter)
            }
            None => false,
        };
        if is_unmet
            && comparison.finding == Finding::NotWorse
            && comparison.caveats.leave_it_sound()
        {
            terminal::talk(&terminal::note(
                "this --sprt can show only that A is not worse; for that, give --require not-worse",
            ));
        }
        let Comparison {
            a,
            b,
            voided,
            conduct,
            ..
        } = &comparison;
        let failed = is_unmet || voided.total() + a.behaviour.failures + b.behaviour.failures > 0;
        Ok(report::close(conduct, voided.host > 0, failed))
    }
}
