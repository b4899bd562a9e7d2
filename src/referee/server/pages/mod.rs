//! The browser pages under `/client`, compiled in.

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::routing::{MethodRouter, get};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
                      connect-src 'self'; img-src data:; base-uri 'none'";

/// The one page, which reads its role from its address, under each of `names`.
pub fn router(names: &[&str]) -> Router {
    let assets = Router::new()
        .route("/client/client.js", asset("text/javascript", include_str!("client.js")))
        .route("/client/client.css", asset("text/css", include_str!("client.css")));
    names.iter().fold(assets, |router, name| {
        router.route(&format!("/client/{name}"), asset("text/html", include_str!("client.html")))
    })
}

fn asset(media_type: &str, body: &'static str) -> MethodRouter {
    let headers = [
        (CONTENT_TYPE, format!("{media_type}; charset=utf-8")),
        (CONTENT_SECURITY_POLICY, POLICY.to_owned()),
        // A player's address holds its token.
        (REFERRER_POLICY, "no-referrer".to_owned()),
    ];
    get((headers, body))
}
