//! The HTTP client for servers that the user named, and the socket for serving.

use std::net::SocketAddr;
use std::time::Duration;

use sandlot_base::error::{Error, Result, root_cause};
use tokio::net::TcpListener;

use crate::files;

const DOWNLOAD_TIME: Duration = Duration::from_secs(60);

/// Call this before making any TLS client. Only the first call does anything.
pub fn choose_cryptography() {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds in seconds"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client for the server at `url`. Loopback never goes through a proxy.
pub fn client(url: &url::Url) -> reqwest::ClientBuilder {
    choose_cryptography();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("sandlot/", env!("CARGO_PKG_VERSION")))
        .tcp_nodelay(true);
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    builder
}

/// Whether `url` names this machine. No name is looked up, so only `localhost` counts as a name.
pub fn is_loopback(url: &url::Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

/// The body of `response`, or `None` once it passes `limit` bytes.
pub async fn body(mut response: reqwest::Response, limit: u64) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() as u64 > limit {
            return Ok(None);
        }
    }
    Ok(Some(body))
}

/// Gets at most `limit` bytes within a minute. An error shows the address without its query.
pub async fn download(address: &str, limit: u64) -> Result<Vec<u8>> {
    // A query may hold a signature.
    let shown = address.split('?').next().unwrap_or(address);
    let failed = |cause: String| {
        Error::input(format!("cannot download {shown}"))
            .cause(cause)
            .hint("check the address, or save the file and give its path")
    };
    let url = url::Url::parse(address).map_err(|error| failed(error.to_string()))?;
    let body = get(&url, limit)
        .await
        .map_err(|error| failed(root_cause(&error.without_url())))?;
    body.ok_or_else(|| files::too_large(shown, limit))
}

async fn get(url: &url::Url, limit: u64) -> reqwest::Result<Option<Vec<u8>>> {
    let client = client(url).timeout(DOWNLOAD_TIME).build()?;
    let response = client.get(url.clone()).send().await?;
    body(response.error_for_status()?, limit).await
}

/// A listener, and the address that it got.
pub async fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let cannot = |error| {
        Error::machine(format!("cannot listen on {address}"))
            .cause(error)
            .hint("give --listen another address; port 0 picks a free one")
    };
    let listener = TcpListener::bind(address).await.map_err(cannot)?;
    let bound = listener.local_addr().map_err(cannot)?;
    Ok((listener, bound))
}
