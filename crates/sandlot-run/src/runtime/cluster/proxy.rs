//! Reaching the API server through a proxy, where the client library differs from kubectl.

use hyper::Uri;
use kube::Config;
use kube::config::KubeconfigError;
use sandlot_base::error::{Error, root_cause};
use sandlot_io::http;

/// kubectl takes HTTPS_PROXY only for an HTTPS server that is not on loopback, and lets it leave
/// its scheme out. A kubeconfig's own `proxy-url` always counts.
pub fn follow_kubectl(config: &mut Config) {
    let named = ["HTTPS_PROXY", "https_proxy"].map(|name| std::env::var(name).unwrap_or_default());
    let is_named = |proxy: &&Uri| {
        named
            .iter()
            .any(|text| text.parse::<Uri>().is_ok_and(|uri| uri == **proxy))
    };
    let Some(proxy) = config.proxy_url.as_ref().filter(is_named) else {
        return;
    };
    let server = url::Url::parse(&config.cluster_url.to_string());
    if server.is_ok_and(|server| server.scheme() != "https" || http::is_loopback(&server)) {
        config.proxy_url = None;
    } else if proxy.scheme().is_none() {
        config.proxy_url = format!("http://{proxy}").parse().ok();
    }
}

/// The error to give, if it is the proxy's settings that could not be read.
pub fn mistake(error: &KubeconfigError) -> Option<Error> {
    let (message, hint) = match error {
        KubeconfigError::ParseProxyUrl(_) => (
            "HTTPS_PROXY, or the kubeconfig's `proxy-url`, is not an address",
            "write it like http://proxy.example:3128, and percent-encode any login in it",
        ),
        KubeconfigError::ParseNoProxy(_) => (
            "NO_PROXY cannot be read",
            "list hosts, addresses and CIDR ranges with commas between them, and no empty entry",
        ),
        _ => return None,
    };
    Some(Error::input(message).cause(root_cause(error)).hint(hint))
}
