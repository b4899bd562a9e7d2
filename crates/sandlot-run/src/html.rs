//! The shell of a report: one file that needs nothing else, and can run nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};

/// A whole page that loads nothing else.
pub fn page(title: &str, style: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            title { (title) }
            style { (PreEscaped(include_str!("report.css"))) (PreEscaped(style)) }
            (body)
            footer { "sandlot " (env!("CARGO_PKG_VERSION")) }
        }
    };
    page.into_string()
}
