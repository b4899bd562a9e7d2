//! Tunes a policy's parameters. Each step of the search, and the test at its end, is a comparison
//! of the policy with itself under two sets of values.

mod folder;
mod parameter;
mod tuning;

use std::sync::Arc;
use std::time::Instant;

use folder::{FORMAT, Folder, Step, Stored};
pub use parameter::Parameter;
use sandlot_base::error::{Error, Result};
use sandlot_base::{json, seed};
use sandlot_stats::Spsa;
pub use tuning::{Tuning, Values};

use super::compare::{ComparisonSpec, USUAL_ROUNDS};
use super::comparison::{Comparison, Finding};
use crate::batch::{Batch, RunInfo, SUMMARY_FILE, Stop};
use crate::episode::{Control, Event, Source};
use crate::plan::{Plan, Plans, Seed, Seeds, Variable};

/// The page that [`PlannedTuning::play`] writes.
pub const REPORT_FILE: &str = "report.html";
const MOST_PARAMETERS: usize = 64;

/// A tuning as it is asked for.
pub struct TuningSpec {
    /// The test at the end, with the policy as both A and B. Its variables go to both.
    pub test: ComparisonSpec,
    /// What is tuned.
    pub parameters: Vec<Parameter>,
    /// How many steps the search takes.
    pub steps: u64,
    /// How many pairs or blocks each plays.
    pub rounds_per_step: u64,
}

/// A tuning in which no mistake was found, and of which nothing has been played.
pub struct PlannedTuning {
    spec: TuningSpec,
    source: Arc<Source>,
    /// The episodes of one round, with the starting values.
    plans: Plans,
}

impl TuningSpec {
    /// Finds every mistake that can be found before a program is started.
    pub async fn plan(self, source: &Arc<Source>, control: &Control) -> Result<PlannedTuning> {
        self.check()?;
        let start = self.start();
        // As one comparison, so that the last seed of all is checked too.
        let whole = self.comparison([&start, &start], self.rounds())?;
        Ok(PlannedTuning {
            plans: whole.plan(source, control).await?.plans,
            source: source.clone(),
            spec: self,
        })
    }

    fn check(&self) -> Result<()> {
        if !(1..=MOST_PARAMETERS).contains(&self.parameters.len()) {
            return Err(Error::usage(format!(
                "tune takes 1 to {MOST_PARAMETERS} parameters"
            )));
        }
        let variables = &self.test.episode.variables;
        if let Some(one_sided) = variables.iter().find(|variable| variable.slot.is_some()) {
            return Err(
                Error::usage(format!("{} is given to one side only", one_sided.name))
                    .hint("both sides are the same policy here, so leave out the prefix"),
            );
        }
        let mut names = Vec::from_iter(variables.iter().map(|variable| &variable.name));
        for parameter in &self.parameters {
            parameter.check()?;
            if names.contains(&&parameter.name) {
                return Err(Error::usage(format!("{} is given twice", parameter.name))
                    .hint("name it in one --param, and give its first value with --start"));
            }
            names.push(&parameter.name);
        }
        Ok(())
    }

    fn test_rounds(&self) -> u64 {
        self.test.rounds.unwrap_or(USUAL_ROUNDS)
    }

    fn rounds(&self) -> u64 {
        self.steps * self.rounds_per_step + self.test_rounds()
    }

    fn start(&self) -> Vec<f64> {
        self.parameters.iter().map(Parameter::first_value).collect()
    }

    fn values_at(&self, point: &[f64]) -> Vec<f64> {
        let shares = self.parameters.iter().zip(point);
        shares
            .map(|(parameter, &share)| parameter.value_at(share))
            .collect()
    }

    fn named(&self, values: &[f64]) -> Values {
        let values = self.parameters.iter().zip(values);
        values
            .map(|(parameter, &value)| (parameter.name.clone(), parameter.json(value)))
            .collect()
    }

    /// The direction of a step. It follows from the step's number, so a resumed search repeats it.
    fn signs(&self, step: u64) -> Vec<f64> {
        let sign =
            |index: u64| match seed::derived(&[&step.to_le_bytes(), &index.to_le_bytes()]) % 2 {
                0 => 1.0,
                _ => -1.0,
            };
        (0..self.parameters.len() as u64).map(sign).collect()
    }

    fn comparison(&self, sides: [&[f64]; 2], rounds: u64) -> Result<ComparisonSpec> {
        let mut spec = self.test.clone();
        let common = std::mem::take(&mut spec.episode.variables);
        for (side, values) in sides.into_iter().enumerate() {
            let variables = &mut spec.episode.variables;
            variables.extend(common.iter().map(|variable| variable.for_slot(Some(side))));
            for (Parameter { name, .. }, value) in self.parameters.iter().zip(values) {
                variables.push(Variable::parse(&format!("{side}:{name}={value}"), false)?);
            }
        }
        // Each step numbers its episodes from 1, and must not get the seeds of another.
        if let Some(llm) = &mut spec.episode.llm {
            llm.seeds = Arc::default();
        }
        spec.rounds = Some(rounds);
        Ok(spec)
    }
}

impl PlannedTuning {
    /// What every episode has in common.
    pub fn plan(&self) -> &Plan {
        self.plans.first()
    }

    /// How many episodes the search and the test play together.
    pub fn episodes(&self) -> u64 {
        self.spec.rounds() * self.plans.count() as u64
    }

    /// Searches and tests, and writes the summary and what `page` makes of it. `batch` says how
    /// each step is played, and where the whole goes. `on_step` sees the best values so far.
    pub async fn play(
        &self,
        batch: &Batch,
        control: &Control,
        mut on_step: impl FnMut(&Values),
        page: impl FnOnce(&Tuning) -> String,
    ) -> Result<Tuning> {
        let (spec, began) = (&self.spec, Instant::now());
        let new = Stored {
            format: FORMAT,
            parameters: spec.parameters.clone(),
            pairs_per_step: spec.rounds_per_step,
            steps: Vec::new(),
        };
        let mut folder = Folder::open(&batch.output, new, batch.resume, control)?;
        let mut search = Spsa::new(
            spec.parameters.iter().map(Parameter::first_share).collect(),
            spec.parameters.iter().map(Parameter::least_reach).collect(),
        );
        let finished = folder.stored.steps.len() as u64;
        if finished > spec.steps {
            return Err(Error::input(format!(
                "{} has {finished} steps already",
                batch.output.display()
            ))
            .hint("give at least so many --steps, or leave out --resume to replace it"));
        } else if finished > 0 {
            // The first step's batch refuses another game, config, seed or policy.
            self.play_step(1, &search, batch, control).await?;
            let rounds = finished * spec.rounds_per_step;
            control.emit(Event::Resumed(rounds * self.plans.count() as u64));
        }
        for (number, step) in (1..).zip(&folder.stored.steps) {
            search.step(&spec.signs(number), step.lead);
        }

        let mut run_info = RunInfo::default();
        for number in finished + 1..=spec.steps {
            let played = self.play_step(number, &search, batch, control).await?;
            run_info = played.run_info.clone();
            if run_info.stopped.is_some() {
                break;
            }
            let step = read_step(number, &played)?;
            folder.add(step)?;
            search.step(&spec.signs(number), step.lead);
            on_step(&spec.named(&spec.values_at(&search.best())));
        }

        let (start, best) = (spec.start(), spec.values_at(&search.best()));
        let mut test = None;
        if run_info.stopped.is_none() {
            let comparison = spec.comparison([&best, &start], spec.test_rounds())?;
            let name = folder::of_test(spec.steps);
            let played = self
                .compare(comparison, spec.steps, name, batch, control)
                .await?;
            run_info = played.run_info.clone();
            test = run_info.stopped.is_none().then_some(played);
        }
        let path = search.path()[1..].iter();
        let tuning = Tuning {
            format: FORMAT,
            game: self.source.manifest.game.name.clone(),
            player: self.plan().mask.text(&spec.test.a.to_string()),
            parameters: spec.parameters.clone(),
            start: spec.named(&start),
            best: spec.named(&best),
            path: path
                .map(|point| spec.named(&spec.values_at(point)))
                .collect(),
            failures: folder
                .stored
                .steps
                .iter()
                .fold(0, |sum, step| step.failures.saturating_add(sum)),
            finding: test.as_ref().map_or(Finding::Unclear, |test| test.finding),
            conclusion: tuning::conclusion(test.as_ref(), spec.parameters.len()),
            test,
            run_info: RunInfo {
                seconds: began.elapsed().as_secs_f64(),
                output: folder.top.root().display().to_string(),
                ..run_info
            },
        };
        folder.top.write(SUMMARY_FILE, &json::pretty(&tuning))?;
        folder.top.write(REPORT_FILE, &page(&tuning))?;
        Ok(tuning)
    }

    async fn play_step(
        &self,
        number: u64,
        search: &Spsa,
        batch: &Batch,
        control: &Control,
    ) -> Result<Comparison> {
        let spec = &self.spec;
        let [a, b] = search
            .probes(&spec.signs(number))
            .map(|point| spec.values_at(&point));
        let comparison = spec.comparison([&a, &b], spec.rounds_per_step)?;
        let name = folder::of_step(number);
        let mut played = self
            .compare(comparison, number - 1, name, batch, control)
            .await?;
        if played.pairs == 0 && played.voided.host > 0 {
            played.run_info.stopped.get_or_insert(Stop::HostFailures);
        }
        Ok(played)
    }

    /// Plays into the subfolder `name`, on the seeds that follow those of `steps_before` steps.
    async fn compare(
        &self,
        mut comparison: ComparisonSpec,
        steps_before: u64,
        name: String,
        batch: &Batch,
        control: &Control,
    ) -> Result<Comparison> {
        if let Seeds::From(first) = self.plan().seeds {
            let used = steps_before * self.spec.rounds_per_step;
            comparison.episode.seed = Some(first + Seed::from(used));
        }
        let planned = comparison.plan(&self.source, control).await?;
        let batch = Batch {
            episodes: planned.episodes(),
            output: batch.output.join(&name),
            ..batch.clone()
        };
        planned
            .play(&batch, &[], &in_subfolder(control, name), |_| {})
            .await
    }
}

/// What the search learns from a step. One in which nothing worked ends it, as the rest would be alike.
fn read_step(number: u64, played: &Comparison) -> Result<Step> {
    let (a, b) = (&played.a.behaviour, &played.b.behaviour);
    let both_failed = a.failures.min(b.failures) > 0 && a.failures + b.failures >= a.episodes;
    if played.pairs == 0 || both_failed {
        return Err(
            Error::input(format!("step {number} had no sound {}", played.unit()))
                .cause(format!("its files are in {}", played.run_info.output))
                .hint("if the policy reads a parameter as a whole number, add --integer NAME"),
        );
    }
    let score = played
        .adjusted
        .as_ref()
        .filter(|it| it.variance_ratio.is_none_or(|ratio| ratio > 1.0));
    let score = score.map(|adjusted| adjusted.score);
    let lead = score.or(played.estimate.score).map(|score| score - 0.5);
    Ok(Step {
        lead: lead.or(played.margin.mean).unwrap_or(0.0),
        failures: played.voided.total() + a.failures + b.failures,
    })
}

/// Passes a batch's events on as those of the whole, whose folder is one level up.
fn in_subfolder(control: &Control, name: String) -> Control {
    let whole = control.clone();
    let observer = move |event: Event| match event {
        Event::Resumed(_) => {}
        Event::Finished(record) => {
            let mut record = record.clone();
            record.folder = record.folder.map(|folder| format!("{name}/{folder}"));
            whole.emit(Event::Finished(&record));
        }
        other => whole.emit(other),
    };
    Control {
        stop: control.stop.clone(),
        observer: Arc::new(observer),
    }
}
