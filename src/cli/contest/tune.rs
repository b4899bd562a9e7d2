//! `tune`.

use std::path::Path;
use std::sync::Arc;

use clap::{Args, value_parser};
use maud::html;
use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_io::files;
use sandlot_run::contest::tune::{Parameter, REPORT_FILE, Tuning, TuningSpec, Values};
use sandlot_run::html::page as shell;

use super::{BlockFlags, Contest, page, plots, words};
use crate::cli::flags::manifest_help;
use crate::cli::progress::Progress;
use crate::cli::{Exit, relay, report, terminal};

const MORE: &str = "\
Each step compares the policy with itself under two sets of values, as A and B, and moves towards the \
better. At the end the tuned values play the starting ones on fresh seeds. --env and --secret-env go \
to both sides.

Examples:
  sandlot tune bottom-of-the-ninth py:player.py --param SWING=0..1
  sandlot tune py:game.py py:bot.py --param DEPTH=1..8 --integer DEPTH --start DEPTH=2";

#[derive(Args)]
#[command(after_help = MORE)]
pub struct Tune {
    #[arg(help = manifest_help())]
    manifest: String,
    /// The policy: any PLAYER that run-episode takes
    player: String,
    /// A number that the policy reads from its environment, and its bounds; repeat it for each
    #[arg(long, required = true, value_name = "NAME=LOW..HIGH", value_parser = parameter)]
    param: Vec<Parameter>,
    /// A parameter's value today, which the result must beat [default: the middle of its bounds]
    #[arg(long, value_name = "NAME=VALUE", value_parser = start)]
    start: Vec<(String, f64)>,
    /// A parameter that takes whole numbers only
    #[arg(long, value_name = "NAME")]
    integer: Vec<String>,
    /// How many steps the search takes
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = value_parser!(u64).range(1..=9999))]
    steps: u64,
    /// How many pairs, or blocks, each step plays
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u64).range(1..=1 << 20))]
    pairs: u64,
    /// How many the test at the end plays [default: 200]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=1 << 32))]
    test_pairs: Option<u64>,
    #[command(flatten)]
    blocks: BlockFlags,
    #[command(flatten)]
    contest: Contest,
}

fn parameter(word: &str) -> Result<Parameter, &'static str> {
    let read = || {
        let (name, bounds) = word.split_once('=')?;
        let (low, high) = bounds.split_once("..")?;
        Some(Parameter {
            name: name.trim().to_owned(),
            low: low.trim().parse().ok()?,
            high: high.trim().parse().ok()?,
            start: None,
            integer: false,
        })
    };
    read().ok_or("write it like SWING=0..1")
}

fn start(word: &str) -> Result<(String, f64), &'static str> {
    let read =
        |(name, value): (&str, &str)| Some((name.trim().to_owned(), value.trim().parse().ok()?));
    word.split_once('=')
        .and_then(read)
        .ok_or("write it like SWING=0.4")
}

impl Tune {
    pub async fn run(self) -> Result<Exit> {
        let parameters = self.parameters()?;
        let players = std::slice::from_ref(&self.player);
        let (source, episode) = self.contest.open(&self.manifest, players).await?;
        let mut test = self.contest.comparison(
            [&self.player; 2].map(String::as_str),
            episode,
            &self.blocks,
        )?;
        test.rounds = self.test_pairs;
        let spec = TuningSpec {
            test,
            parameters,
            steps: self.steps,
            rounds_per_step: self.pairs,
        };
        let progress = Arc::new(Progress::default());
        let control = progress.control()?;
        let planned = spec.plan(&source, &control).await?;
        let batch = self.contest.batch(planned.episodes(), &source)?;

        terminal::talk(&report::heading(planned.plan(), batch.episodes));
        progress.begin(batch.episodes, batch.output.clone());
        let show = |best: &Values| {
            let values = best.iter().map(|(name, value)| format!("{name}={value}"));
            progress.estimate(format!(", {}", text::shorten(&text::list(values), 48)));
        };
        let played = planned.play(&batch, &control, show, report_page).await;
        progress.end();
        let tuning = played?;
        if self.contest.output.json {
            terminal::json(&tuning);
        } else {
            terminal::data(&screen(&tuning));
        }
        let test = tuning.test.as_ref();
        let host_failed = test.is_some_and(|test| test.voided.host > 0);
        let failed = tuning.failures > 0 || test.is_some_and(|test| test.has_failures());
        Ok(report::close(&tuning.run_info, host_failed, failed))
    }

    fn parameters(&self) -> Result<Vec<Parameter>> {
        let mut parameters = self.param.clone();
        let index_of = |name: &String| {
            let found = self
                .param
                .iter()
                .position(|parameter| parameter.name == *name);
            found.ok_or_else(|| {
                Error::usage(format!("there is no parameter `{name}`"))
                    .hint(format!("add --param {name}=LOW..HIGH"))
            })
        };
        for (name, value) in &self.start {
            parameters[index_of(name)?].start = Some(*value);
        }
        for name in &self.integer {
            parameters[index_of(name)?].integer = true;
        }
        Ok(parameters)
    }
}

fn heading(tuning: &Tuning) -> String {
    let steps = text::count(tuning.path.len() as u64, "step");
    let failures = (tuning.failures > 0)
        .then(|| format!(", with {}", text::count(tuning.failures, "failure")));
    format!(
        "{} in {}: {steps}{}",
        tuning.player,
        tuning.game,
        failures.unwrap_or_default()
    )
}

fn rows(tuning: &Tuning) -> Vec<Vec<String>> {
    let row = |Parameter {
                   name, low, high, ..
               }: &Parameter| {
        let [start, best] = [&tuning.start, &tuning.best].map(|values| values[name].to_string());
        vec![name.clone(), format!("{low}..{high}"), start, best]
    };
    let header = ["parameter", "bounds", "start", "tuned"]
        .map(str::to_owned)
        .to_vec();
    [header]
        .into_iter()
        .chain(tuning.parameters.iter().map(row))
        .collect()
}

fn screen(tuning: &Tuning) -> String {
    let report = files::uri_of_path(&Path::new(&tuning.run_info.output).join(REPORT_FILE));
    let test = tuning.test.iter().flat_map(|test| {
        let sides = (
            "Test",
            "the tuned values as A, and the starting ones as B".to_owned(),
        );
        [sides].into_iter().chain(words::figures(test))
    });
    format!(
        "{}\n\n{}\n{}{}\n{}\n",
        text::printable(&heading(tuning)),
        terminal::table(&rows(tuning), &[2, 3]),
        relay::total_table(tuning.run_info.llm_total.as_ref()),
        words::lines(test.chain([("Report", report)])),
        text::printable(&tuning.conclusion)
    )
}

fn report_page(tuning: &Tuning) -> String {
    let plot = |Parameter {
                    name, low, high, ..
                }: &Parameter| {
        let points = [&tuning.start].into_iter().chain(&tuning.path);
        let values: Vec<_> = points.filter_map(|values| values[name].as_f64()).collect();
        html! { div { h2 { (name) } (plots::search(&values, [*low, *high])) } }
    };
    let body = html! {
        h1 { (heading(tuning)) }
        p { strong { (tuning.conclusion) } }
        (page::table(&rows(tuning)))
        div .plots { @for parameter in &tuning.parameters { (plot(parameter)) } }
        @if let Some(test) = &tuning.test {
            p .skip { "The test has the tuned values as A, and the starting ones as B." }
            (page::figures(test))
        }
    };
    shell(&format!("Tuning {}", tuning.player), page::STYLE, body)
}
