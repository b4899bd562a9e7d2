//! An engine's API on loopback, for testing against engines that this machine does not have.

use axum::Json;
use axum::http::{Method, StatusCode, Uri};
use serde_json::{Value, json};

use super::Engine;
use super::endpoint::candidates;

impl Engine {
    /// `info` is what it says of itself. Each of `answers` is the end of a path, and its body.
    pub async fn stand_in(info: Value, answers: &[(&str, Value)]) -> Self {
        let mut answers: Vec<_> = answers
            .iter()
            .map(|(path, body)| (path.to_string(), body.clone()))
            .collect();
        answers.push(("/info".to_owned(), info));
        let answer = move |method: Method, uri: Uri| {
            let found = answers.iter().find(|(path, _)| uri.path().ends_with(path));
            std::future::ready(match found {
                Some((_, body)) => (StatusCode::OK, Json(body.clone())),
                None => (
                    StatusCode::NOT_FOUND,
                    Json(json!({"message": format!("{method} {uri}")})),
                ),
            })
        };
        let (listener, address) = sandlot_io::http::listen(([127, 0, 0, 1], 0).into())
            .await
            .unwrap();
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        let host = |name: &str| (name == "DOCKER_HOST").then(|| format!("tcp://{address}"));
        Self::connect_to(candidates(&host).unwrap().remove(0))
            .await
            .unwrap()
    }
}
