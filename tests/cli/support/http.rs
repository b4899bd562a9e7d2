//! A blocking HTTP client for servers on loopback.

use reqwest::header::HeaderMap;
use serde_json::Value;

pub struct Reply {
    pub status: u16,
    pub text: String,
    headers: HeaderMap,
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap_or_default()
    }
}

/// `None` if the server has gone.
pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: Vec<u8>) -> Option<Reply> {
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
    #[allow(deprecated, reason = "the provider that the binary uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // Reading the system's roots for each request would take longer than the request.
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap();
    let request = client.request(method.parse().unwrap(), url).body(body);
    let request = headers.iter().fold(request, |request, (name, value)| {
        request.header(*name, *value)
    });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        let response = request.send().await.ok()?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Some(Reply {
            status,
            headers,
            text: response.text().await.ok()?,
        })
    })
}

pub fn get(url: &str) -> Reply {
    send("GET", url, &[], Vec::new()).unwrap()
}
