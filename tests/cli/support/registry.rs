//! A registry on loopback. Like the public ones, it serves its images to anyone who gives no
//! login, and refuses a login that it does not know.

use std::collections::HashMap;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use sha2::{Digest, Sha256};

const MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";

pub struct Registry {
    /// Such as `127.0.0.1:40000`.
    pub host: String,
    /// That of its one image, which it serves under every name.
    pub digest: String,
    _runtime: tokio::runtime::Runtime,
}

fn digest_of(bytes: &[u8]) -> String {
    let hex: String = Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    format!("sha256:{hex}")
}

impl Registry {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let (layer, architecture) = (
            [0; 1024],
            super::docker::docker("version -f {{.Server.Arch}}"),
        );
        let config = json!({
            "architecture": architecture, "os": "linux", "config": {"Labels": {"host": host}},
            "rootfs": {"type": "layers", "diff_ids": [digest_of(&layer)]},
        });
        let config = config.to_string().into_bytes();
        let describe = |kind: &str, blob: &[u8]| {
            let kind = format!("application/vnd.docker.{kind}");
            json!({"mediaType": kind, "digest": digest_of(blob), "size": blob.len()})
        };
        let manifest = json!({
            "schemaVersion": 2, "mediaType": MANIFEST,
            "config": describe("container.image.v1+json", &config),
            "layers": [describe("image.rootfs.diff.tar", &layer)],
        });
        let manifest = manifest.to_string().into_bytes();
        let digest = digest_of(&manifest);
        let mut content: HashMap<_, _> = [&layer[..], &config, &manifest]
            .map(|blob| (digest_of(blob), blob.to_vec()))
            .into();
        content.insert("latest".to_owned(), manifest);
        let realm = format!(r#"Bearer realm="http://{host}/token",service="test""#);
        let answer = move |request: Request| std::future::ready(answer(&request, &realm, &content));
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self {
            host,
            digest,
            _runtime: runtime,
        }
    }
}

fn answer(request: &Request, realm: &str, content: &HashMap<String, Vec<u8>>) -> Response {
    let login = request.headers().get("authorization");
    let name = request.uri().path().rsplit('/').next().unwrap();
    if name == "token" && login.is_none() && request.method() == "GET" {
        return axum::Json(json!({"token": "anyone"})).into_response();
    } else if login.is_none_or(|login| login != "Bearer anyone") {
        return (StatusCode::UNAUTHORIZED, [("www-authenticate", realm)]).into_response();
    }
    let Some(bytes) = content.get(name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers = [
        ("content-type", MANIFEST.to_owned()),
        ("docker-content-digest", digest_of(bytes)),
    ];
    (headers, bytes.clone()).into_response()
}
