//! A comparison's HTML report.

use maud::{Markup, html};
use sandlot_run::contest::comparison::{Comparison, Finding};
use sandlot_run::contest::reviews::PlayerReview;
use sandlot_run::episode::names;
use sandlot_run::html::page as shell;

use super::losses::View;
use super::{differences, plots, words};

pub const STYLE: &str = "
h1 { font-size: 1.6rem; } h2 { margin: 2rem 0 0.5rem; font-size: 1.1rem; }
table { border-collapse: collapse; margin: 1rem 0; } .wide { overflow-x: auto; } .wide td { white-space: nowrap; }
td, th { padding: 0.3rem 1.2rem 0.3rem 0; border-bottom: 1px solid #8884; text-align: left; vertical-align: top; }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)); gap: 0 2rem; }
svg { width: 100%; font-size: 13px; fill: currentColor; } svg line { stroke: #8884; } svg .zero { stroke: #888; }
.differences { width: 100%; table-layout: fixed; overflow-wrap: anywhere; }
.a { color: light-dark(#1f66c9, #74b0ff); } .b { color: light-dark(#b85a00, #ffae5e); }
polyline { fill: none; stroke: currentColor; stroke-width: 2; } polygon { opacity: 0.2; }";

pub fn table(rows: &[Vec<String>]) -> Markup {
    html! { div .wide { table { @for (index, row) in rows.iter().enumerate() {
        tr { @for cell in row { @if index == 0 { th { (cell) } } @else { td { (cell) } } } }
    } } } }
}

/// The verdict, its figures and its plots.
pub fn figures(comparison: &Comparison) -> Markup {
    let Comparison {
        a, b, accumulated, ..
    } = comparison;
    let mood = match comparison.finding {
        _ if !comparison.caveats.leave_it_sound() => "warn",
        Finding::Better | Finding::NotWorse => "pass",
        Finding::Worse | Finding::NotBetter => "fail",
        Finding::Unclear => "warn",
    };
    let measure = match (comparison.deciding_adjusted(), comparison.counts_points()) {
        (Some(_), _) => "Elo without luck",
        (None, true) => "Elo",
        (None, false) => "margin",
    };
    let unit = &format!("{}s", comparison.unit());
    html! {
        h1 { span .a { "A: " (a.player) } " against " span .b { "B: " (b.player) } }
        p .skip { (words::heading(comparison)) }
        p class=(mood) { strong { (comparison.conclusion) } }
        table { @for (name, figure) in words::figures(comparison) { tr { th { (name) } td { (figure) } } } }
        div .plots {
            div { h2 { "A's " (measure) " and its 95% interval" } (plots::estimate(&accumulated.points, unit)) }
            div { h2 { "Margins, in " (unit) } (plots::histogram(&accumulated.margins, "A less B")) }
            div { h2 { "Replies within a time, in percent" } (plots::latency([&a.behaviour.histogram, &b.behaviour.histogram])) }
        }
        h2 { "By slot" }
        (table(&words::slots(comparison)))
        (table(&words::sides(comparison)))
        @let calls = words::calls(comparison);
        @if !calls.is_empty() { (table(&calls)) }
    }
}

/// `views` has one for each of the worst losses.
pub fn page(
    comparison: &Comparison,
    views: &[View],
    reviews: Option<&[PlayerReview; 2]>,
) -> String {
    let title = format!("{} against {}", comparison.a.player, comparison.b.player);
    let body = html! {
        (figures(comparison))
        @if let Some(reviews) = reviews { (differences::section(reviews, &comparison.run_info.output)) }
        h2 { "A's worst losses" }
        @if comparison.worst_losses.is_empty() { p { "It lost no episode." } } @else {
            div .wide { table {
                tr { th { "episode" } th { "seed" } th { "A's slot" } th { "margin" } th {} th { "from a terminal" } }
                @for (loss, view) in comparison.worst_losses.iter().zip(views) { tr {
                    td { (loss.episode) }
                    td { @if let Some(seed) = loss.seed { (seed) } }
                    td { (loss.slot) }
                    td { (loss.margin.map_or("forfeit".to_owned(), sandlot_run::contest::amount)) }
                    td { @match (view.page, &loss.folder) {
                        (Some(page), _) => a href={ "./" (page) } { "watch" },
                        (None, Some(folder)) => a href={ "./" (folder) "/" (names::player_log(loss.slot)) } { "A's log" },
                        (None, None) => "not kept",
                    } }
                    td { code { (view.command) } }
                } }
            } }
        }
    };
    shell(&title, STYLE, body)
}
