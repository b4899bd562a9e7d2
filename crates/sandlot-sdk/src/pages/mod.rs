//! Browser pages. Each is one document that holds its own style and script, so the same page can
//! be served or saved, and its policy lets nothing else run or load.

use axum::http::header::{
    CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sandlot_base::json;
use sandlot_core::Game;
use sha2::{Digest, Sha256};

/// For pages that use the hub's JSON routes.
pub const CALL: &str = include_str!("call.js");
const LIVE: &str = include_str!("live.js");
const REPLAY: &str = include_str!("replay.js");

/// A whole HTML page, which can be an HTTP response.
#[derive(Clone)]
pub struct Page {
    /// The document.
    pub html: String,
    policy: String,
}

impl Page {
    /// Puts the theme around `body`. `header` stands beside the switch for light and dark.
    pub fn new(title: &str, header: Markup, style: &str, script: &str, body: Markup) -> Self {
        let style = [include_str!("theme.css"), style].concat();
        let script = ["\"use strict\";\n", include_str!("dom.js"), script].concat();
        let hash = |text: &str| STANDARD.encode(Sha256::digest(text));
        let policy = format!(
            "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; \
             connect-src 'self'; frame-src 'self'; img-src data:; base-uri 'none'; form-action 'self'",
            hash(&script),
            hash(&style)
        );
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(policy);
                title { (title) }
                link rel="icon" href="data:,";
                style { (PreEscaped(style)) }
                body {
                    header { (header) button #theme aria-label="Switch between light and dark" { "◐" } }
                    (body)
                    script { (PreEscaped(script)) }
                }
            }
        };
        Self {
            html: document.into_string(),
            policy,
        }
    }

    /// For a slot or a spectator, which the page tells from its address.
    pub fn live<G: Game>() -> Self {
        Self::of_game::<G>(LIVE, "")
    }

    /// `recording` is JSON with `players`, `steps` and `results`.
    pub fn replay<G: Game>(recording: &str) -> Self {
        Self::of_game::<G>(REPLAY, recording)
    }

    /// A game's scene in the shell. `feed` is the script that fills its world, from `data` if any.
    pub fn of_game<G: Game>(feed: &str, data: &str) -> Self {
        let own = G::SCENE.map(|scene| {
            format!(
                "if (!new URLSearchParams(location.search).has(\"plain\")) {{\nconst facts = {};\n{}}}\n",
                json::compact(&(scene.facts)()),
                scene.script
            )
        });
        let script = [
            include_str!("scene.js"),
            &own.unwrap_or_default(),
            include_str!("shell.js"),
            feed,
        ];
        let style = [
            include_str!("shell.css"),
            G::SCENE.map_or("", |scene| scene.style),
        ];
        let header = html! { h1 { (G::TITLE) } span #status hidden {} };
        let body = html! {
            (PreEscaped(include_str!("shell.html")))
            // In JSON a `<` stands only in strings, and without one nothing can end the element.
            script #data type="application/json" { (PreEscaped(data.replace('<', "\\u003c"))) }
        };
        Self::new(G::TITLE, header, &style.concat(), &script.concat(), body)
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let policy = self.policy + "; frame-ancestors 'self'";
        let headers = [
            (CONTENT_TYPE, "text/html; charset=utf-8"),
            (CONTENT_SECURITY_POLICY, &policy),
            // A player's address holds its token.
            (REFERRER_POLICY, "no-referrer"),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        (headers, self.html).into_response()
    }
}
