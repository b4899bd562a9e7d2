//! `rules`: a game on the SDK plays thousands of random episodes, and none shows a fault.
//!
//! The game's own program does that before it serves, so it is the code in the image that is tried.

use std::time::Duration;

use sandlot_base::text;
use sandlot_core::fault::Fault;
use sandlot_core::laws::EPISODES;
use sandlot_run::episode::Failure;
use sandlot_run::episode::play::read_report;
use sandlot_run::plan::Runtime;
use sandlot_sdk::program::messages::REPORT_FILE;

use crate::Certifier;
use crate::purpose::Purpose;
use crate::step::{Evidence, Finding, Step};
use crate::trials::NotRun;

const FAULTY: &str = "rules_faulty";
/// The search is part of the game's start, and has to leave room in that for an endless loop.
const SHARE_OF_THE_START: u32 = 3;

impl Certifier<'_> {
    pub(super) async fn rules(&self) -> Result<Step, NotRun> {
        if !self.profile().is_on_the_sdk {
            return Ok(Step::skip("the game is not on the SDK"));
        }
        let mut spec = self.trials.spec(Purpose::Probes);
        let time = spec.options.timeout / SHARE_OF_THE_START;
        spec.options.examines_the_rules = Some(time);
        if spec.runtime == Some(Runtime::Embedded) {
            spec.runtime = Some(Runtime::Process);
        }
        let trial = self.trials.play(spec, &self.essentials).await?;
        let Some(report) = read_report(&trial.scratch.kept().join(REPORT_FILE)) else {
            let silent = || Finding::new(format!("the game wrote no {REPORT_FILE}"));
            let finding = self.trials.failure(&trial, "rules").unwrap_or_else(silent);
            return Ok(Step::fail(FAULTY, vec![finding]));
        };
        let Some(fault) = &report.fault else {
            let untried = Vec::from_iter(report.untried_secrets().map(Finding::new));
            let summary = summary(report.episodes, report.redraws, time);
            return Ok(Step::unless(untried, FAULTY, summary));
        };
        let mut finding = finding(fault, report.variant.as_deref());
        finding.evidence.push(Evidence::Log(
            self.trials.keep(&trial, "rules").join(REPORT_FILE),
        ));
        Ok(Step::fail(FAULTY, vec![finding]))
    }
}

fn summary(episodes: u64, redraws: u64, time: Duration) -> String {
    let mut summary = format!("no fault in {}", text::count(episodes, "random episode"));
    if episodes < EPISODES {
        summary += &format!(", which is all that fit into {}", text::duration(time));
    }
    match redraws {
        0 => summary + "; no draw of chance is named as secret",
        _ => format!(
            "{summary}; nobody could tell when a secret was drawn again ({})",
            text::count(redraws, "time")
        ),
    }
}

fn finding(fault: &Fault, variant: Option<&str>) -> Finding {
    let Failure {
        message,
        causes,
        log_tail,
        ..
    } = Failure::of_rules(fault);
    let variant = variant.filter(|&name| name != "default");
    let variant = variant.map(|name| format!("in the variant {name}"));
    let traceback = log_tail.into_iter().map(|line| format!("  | {line}"));
    Finding {
        evidence: variant
            .into_iter()
            .chain(causes)
            .chain(traceback)
            .map(Evidence::Text)
            .collect(),
        ..Finding::new(message)
    }
}
