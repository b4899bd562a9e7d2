//! Results as pieces of HTML, for a notebook to show among its other cells.

use std::collections::BTreeMap;
use std::path::Path;

use maud::{Markup, PreEscaped, html};
use sandlot_base::text::printable;
use sandlot_certify::{Finding, Verdict};
use sandlot_run::batch::{StoredBatch, Summary};
use sandlot_run::contest::comparison::Comparison;

use crate::cli::contest::{page, plots};
use crate::cli::report;

/// A notebook may be light or dark without saying which, so these colours suit both.
const STYLE: &str = "
.pass { color: #2a9d55; } .warn { color: #b97d00; } .fail { color: #e04848; } .skip { color: #888; }
.a { color: #3b82e0; } .b { color: #d9771c; }
h1 { font-size: 1.25rem; } h2 { font-size: 1rem; margin-top: 0.75rem; } svg { max-width: 32rem; }
table { margin: 0.5rem 0; table-layout: auto; } pre { white-space: pre-wrap; margin: 0; }";
/// With more slots than this, their plots would bury the table.
const MOST_PLOTS: usize = 8;

/// The rules are nested in one class, so that they leave the rest of the notebook alone.
fn piece(body: Markup) -> String {
    let style = format!(".sandlot-result {{ {} {STYLE} }}", page::STYLE);
    html! { div .sandlot-result { style { (PreEscaped(style)) } (body) } }.into_string()
}

pub fn comparison(comparison: &Comparison) -> String {
    piece(page::figures(comparison))
}

pub fn summary(summary: &Summary) -> String {
    piece(html! {
        p { strong { (report::batch_heading(summary)) } }
        (page::table(&report::slot_rows(summary)))
        @let calls = report::call_rows(summary);
        @if !calls.is_empty() { (page::table(&calls)) }
        @if summary.scored > 1 && summary.players.len() <= MOST_PLOTS {
            div .plots { @for (slot, scores) in scores_by_slot(summary).iter().enumerate() {
                div {
                    h2 { "Slot " (slot) ", " (summary.players[slot]) ": episodes by score" }
                    (plots::histogram(scores, "score"))
                }
            } }
        }
        @if let Some(first) = summary.failures.first() {
            p .fail { (summary.failed) " failed. The first is episode " (first.episode) ": " (first.failure.message) }
            pre { (first.failure.causes.iter().chain(&first.failure.log_tail).map(|line| printable(line) + "\n").collect::<String>()) }
        }
    })
}

/// For each slot, how many episodes had each score. A summary has only the means.
fn scores_by_slot(summary: &Summary) -> Vec<BTreeMap<u32, u64>> {
    let mut counts = vec![BTreeMap::new(); summary.players.len()];
    let batch = StoredBatch::open(Path::new(&summary.run_info.output));
    let records = batch.and_then(|batch| batch.records());
    for record in records.into_iter().flatten().flatten() {
        let scores = record.scores.iter().flatten().filter(|_| record.counts());
        for (counts, &score) in counts.iter_mut().zip(scores) {
            *counts.entry((score as f32).to_bits()).or_default() += 1;
        }
    }
    counts
}

pub fn certification(verdict: &Verdict) -> String {
    let mood = if verdict.passed { "pass" } else { "fail" };
    piece(html! {
        p class=(mood) { strong { (verdict.manifest) ": " (verdict.tally()) } }
        table { @for step in &verdict.steps { tr {
            td class=(step.status.name()) { (step.status.name()) }
            th { (step.id) }
            td {
                (printable(&step.summary))
                @for line in step.findings.iter().flat_map(Finding::lines) { pre { (printable(&line)) } }
            }
        } } }
    })
}
