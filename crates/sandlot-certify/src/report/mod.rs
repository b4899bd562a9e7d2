//! A verdict for other readers: a browser, a CI's test tab, and GitHub's annotations.

use maud::html;
use sandlot_base::text::printable;
use sandlot_run::html::page;

use crate::{Finding, Status, Step, Verdict};

/// A step's findings, with nothing in them that XML cannot carry.
fn findings_text(step: &Step) -> String {
    let lines = step.findings.iter().flat_map(Finding::lines);
    lines
        .map(|line| printable(&line).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}") + "\n")
        .collect()
}

/// One page that needs nothing else.
pub fn html(verdict: &Verdict) -> String {
    let (word, status) = match verdict.passed {
        true if verdict.is_certified() => ("Certified", "pass"),
        true => ("The chosen steps passed", "pass"),
        false => ("Not certified", "fail"),
    };
    let body = html! {
        h1 class=(status) { (word) }
        p { code { (verdict.manifest) } ": " (verdict.tally()) ", in " (format!("{:.1} s", verdict.seconds)) "." }
        @for step in &verdict.steps {
            section id=(step.id) {
                span class={ "status " (step.status.name()) } { (step.status.name()) }
                h2 { (step.id) }
                p { (printable(&step.summary)) @if let Some(reason) = &step.reason { " (" code { (reason) } ")" } }
                @if !step.findings.is_empty() { pre { (findings_text(step)) } }
            }
        }
    };
    page(
        &format!("{word}: {}", verdict.manifest),
        include_str!("report.css"),
        body,
    )
}

/// JUnit has no warnings, so a step that warns passes, with its findings as output.
pub fn junit(verdict: &Verdict) -> String {
    let count = |status| {
        verdict
            .steps
            .iter()
            .filter(|step| step.status == status)
            .count()
    };
    let (name, time) = (
        printable(&verdict.manifest),
        format!("{:.3}", verdict.seconds),
    );
    let suite = html! {
        testsuites tests=(verdict.steps.len()) failures=(count(Status::Fail)) time=(time) {
            testsuite name=(name) tests=(verdict.steps.len()) failures=(count(Status::Fail)) errors="0" skipped=(count(Status::Skip)) time=(time) {
                @for step in &verdict.steps {
                    testcase name=(step.id) classname=(name) time=(format!("{:.3}", step.seconds)) {
                        @let first = step.findings.first().map_or(step.summary.clone(), Finding::headline);
                        @match step.status {
                            Status::Fail => failure message=(printable(&first)) type=[step.reason.as_ref()] { (findings_text(step)) },
                            Status::Skip => skipped message=(printable(&first)) {},
                            Status::Pass | Status::Warn => system-out { (printable(&step.summary)) "\n" (findings_text(step)) },
                        }
                    }
                }
            }
        }
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n",
        suite.into_string()
    )
}

/// Workflow commands that put each finding on its line in a pull request.
pub fn annotations(verdict: &Verdict) -> String {
    let data = |text: &str| printable(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let annotate = |step: &Step, finding: &Finding| {
        let level = if step.status == Status::Fail {
            "error"
        } else {
            "warning"
        };
        let file = finding
            .file
            .as_ref()
            .map(|file| format!("file={},", property(file)))
            .unwrap_or_default();
        let line = finding
            .line
            .map(|line| format!("line={line},"))
            .unwrap_or_default();
        let lines: Vec<_> = std::iter::once(finding.headline())
            .chain(finding.evidence.iter().map(ToString::to_string))
            .map(|line| data(&line))
            .collect();
        format!(
            "::{level} {file}{line}title={}::{}\n",
            step.id,
            lines.join("%0A")
        )
    };
    verdict
        .steps
        .iter()
        .flat_map(|step| {
            step.findings
                .iter()
                .map(move |finding| annotate(step, finding))
        })
        .collect()
}
