//! `source-resolves`: each `source_url` leads to a folder with a Dockerfile in or above it.

use std::time::Duration;

use futures_util::future::join_all;
use sandlot_base::error::root_cause;
use sandlot_base::text;
use sandlot_io::http;
use sandlot_manifest::Manifest;
use sandlot_run::build;
use serde_json::Value;

use crate::step::{Finding, Step};

const ONE_CALL: Duration = Duration::from_secs(30);

pub async fn source_resolves(manifest: &Manifest, may_ask_github: bool) -> Step {
    let pointers = build::runnables(&manifest.document);
    let urls = pointers
        .iter()
        .filter_map(|pointer| manifest.document.pointer(pointer)?["source_url"].as_str());
    let urls: std::collections::BTreeSet<_> = urls.collect();
    if urls.is_empty() {
        return Step::pass("no source_url is declared");
    } else if !may_ask_github {
        return Step::skip(format!(
            "--check-sources would ask GitHub about {}",
            text::count(urls.len(), "source_url")
        ));
    }
    let resolved = join_all(urls.iter().map(async |url| {
        resolve(url)
            .await
            .err()
            .map(|why| Finding::new(why).of(url))
    }))
    .await;
    Step::unless(
        resolved.into_iter().flatten().collect(),
        "step_failed",
        format!("{} resolved", text::count(urls.len(), "source_url")),
    )
}

async fn resolve(url: &str) -> Result<(), String> {
    let path = url
        .strip_prefix("https://github.com/")
        .unwrap_or_default()
        .trim_end_matches('/');
    let parts: Vec<_> = path.split('/').collect();
    let (owner, repository, revision, folders) = match parts[..] {
        [owner, repository] => (owner, repository, None, &[][..]),
        [
            owner,
            repository,
            "tree" | "blob",
            revision,
            ref folders @ ..,
        ] => (owner, repository, Some(revision), folders),
        _ => return Err("unsupported: it is not a GitHub repository, tree or blob".to_owned()),
    };
    let api =
        std::env::var("GITHUB_API_URL").unwrap_or_else(|_| "https://api.github.com".to_owned());
    for depth in (0..=folders.len()).rev() {
        let mut address =
            url::Url::parse(&api).map_err(|error| format!("GITHUB_API_URL: {error}"))?;
        let route = [
            "repos",
            owner,
            repository.trim_end_matches(".git"),
            "contents",
        ];
        if let Ok(mut path) = address.path_segments_mut() {
            path.pop_if_empty()
                .extend(route.iter().chain(&folders[..depth]));
        }
        address
            .query_pairs_mut()
            .extend_pairs(revision.map(|revision| ("ref", revision)));
        let listing = contents(address)
            .await
            .map_err(|why| format!("unresolved: {why}"))?;
        let mut names = listing
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|entry| entry["name"].as_str());
        if names.any(|name| name == "Dockerfile" || name.starts_with("Dockerfile.")) {
            return Ok(());
        }
    }
    Err("unresolved: there is no Dockerfile in it or above it".to_owned())
}

async fn contents(address: url::Url) -> Result<Value, String> {
    let call = async {
        let mut request = http::client(&address)
            .timeout(ONE_CALL)
            .build()?
            .get(address.clone());
        if let Some(token) = ["GITHUB_TOKEN", "GH_TOKEN"]
            .iter()
            .find_map(|name| std::env::var(name).ok().filter(|token| !token.is_empty()))
        {
            request = request.bearer_auth(token);
        }
        http::body(
            request.send().await?.error_for_status()?,
            sandlot_io::files::TEXT_LIMIT,
        )
        .await
    };
    let body = call
        .await
        .map_err(|error| root_cause(&error.without_url()))?;
    Ok(body
        .and_then(|body| serde_json::from_slice(&body).ok())
        .unwrap_or_default())
}
