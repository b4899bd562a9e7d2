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
use sandlot_core::referee::replay::{Recording, Step};
use sandlot_core::review::{Review, Reviewed, SlotReview};
use sandlot_core::{Game, Scene};
use serde::Serialize;
use sha2::{Digest, Sha256};

/// For pages that use the hub's JSON routes.
pub const CALL: &str = include_str!("call.js");
const LIVE: &str = include_str!("live.js");
const REPLAY: &str = include_str!("replay.js");
const EMBEDDED_REPLAY: &str =
    "const load = (show) => show(JSON.parse(byId(\"data\").textContent));\n";
const FETCHED_REPLAY: &str = include_str!("fetch.js");
const OWN_HOST: &str = "connect-src 'self'";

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
             {OWN_HOST}; frame-src 'self'; img-src data:; base-uri 'none'; form-action 'self'",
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
    pub fn live<G: Game>(title: &str) -> Self {
        Self::in_the_shell(title, G::SCENE, LIVE, "")
    }

    /// `recording` is JSON with `players`, `steps` and `results`.
    pub fn replay<G: Game>(title: &str, recording: &str) -> Self {
        Self::in_the_shell(
            title,
            G::SCENE,
            &[EMBEDDED_REPLAY, REPLAY].concat(),
            recording,
        )
    }

    /// The same with a graph of the chance of winning, and what each decision cost.
    pub fn reviewed_replay<G: Game>(recording: &Recording<G>, review: &Review) -> Self {
        #[derive(Serialize)]
        #[serde(bound = "")]
        struct Data<'a, G: Game> {
            #[serde(flatten)]
            recording: &'a Recording<G>,
            slots: &'a [SlotReview],
            /// By step.
            chances: Vec<f32>,
            mistakes: Vec<&'a Reviewed>,
        }
        let chance = |step: &Step<G>| Some(*review.chances.get(step.decisions)? as f32);
        let data = Data {
            recording,
            slots: &review.slots,
            chances: recording.steps.iter().filter_map(chance).collect(),
            mistakes: review.decisions.iter().filter(|it| it.cost > 0.0).collect(),
        };
        let script = [EMBEDDED_REPLAY, REPLAY, include_str!("review.js")].concat();
        Self::of_game::<G>(&script, &json::compact(&data))
    }

    /// A viewer bundle's `index.html`, for replays that hold their steps.
    pub fn viewer(title: &str) -> String {
        let script = [FETCHED_REPLAY, REPLAY].concat();
        // A host may keep its replays at another address than its viewers.
        Self::in_the_shell(title, None, &script, "").html.replacen(
            OWN_HOST,
            "connect-src * blob: data:",
            1,
        )
    }

    /// A game's scene in the shell. `feed` is the script that fills its world, from `data` if any.
    pub fn of_game<G: Game>(feed: &str, data: &str) -> Self {
        Self::in_the_shell(G::TITLE, G::SCENE, feed, data)
    }

    fn in_the_shell(title: &str, scene: Option<Scene>, feed: &str, data: &str) -> Self {
        let own = scene.map(|scene| {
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
            scene.map_or("", |scene| scene.style),
        ];
        let header = html! { h1 { (title) } span #status hidden {} };
        let body = html! {
            (PreEscaped(include_str!("shell.html")))
            // In JSON a `<` stands only in strings, and without one nothing can end the element.
            script #data type="application/json" { (PreEscaped(data.replace('<', "\\u003c"))) }
        };
        Self::new(title, header, &style.concat(), &script.concat(), body)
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
