//! The way to a cluster through a proxy. The proxy here notes each request and refuses it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::support::*;

const PASSWORD: &str = "hunter2";
/// Nothing listens there.
const ON_LOOPBACK: &str = "https://127.0.0.1:1";

/// Runs `doctor` on this cluster, and gives what the proxy was asked. `PROXY` stands for its address.
fn doctor(mut cluster: Value, variables: &[(&str, &str)]) -> (Ran, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("me:{PASSWORD}@{}", listener.local_addr().unwrap());
    let (heard, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let _ = heard.send(
                lines
                    .take_while(|line| !line.is_empty())
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
            let _ = stream.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n");
        }
    });
    let mut sandbox = Sandbox::new().env("KUBECONFIG", "kubeconfig");
    let unset = ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"].map(|name| (name, ""));
    for (name, value) in unset.iter().chain(variables) {
        sandbox = sandbox.env(name, &value.replace("PROXY", &proxy));
    }
    cluster["insecure-skip-tls-verify"] = json!(true);
    let config = json!({
        "current-context": "c",
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": {"token": "t"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
    });
    sandbox.write("kubeconfig", config.to_string().replace("PROXY", &proxy));
    let ran = sandbox.run("doctor --kubernetes --json").exits(0);
    assert!(!ran.screen().contains(PASSWORD), "{}", ran.screen());
    (ran, requests.try_iter().next().unwrap_or_default())
}

#[test]
fn a_cluster_is_reached_through_the_proxy_with_its_login() {
    for proxy in ["http://PROXY", "PROXY"] {
        let (_, request) = doctor(
            json!({"server": "https://cluster.invalid:6443"}),
            &[("HTTPS_PROXY", proxy)],
        );
        assert!(
            request.starts_with("CONNECT cluster.invalid:6443 "),
            "{request}"
        );
        assert!(request.contains("Basic bWU6aHVudGVyMg=="), "{request}");
    }
}

#[test]
fn loopback_goes_through_a_proxy_only_if_the_kubeconfig_says_so() {
    let (ran, request) = doctor(
        json!({"server": ON_LOOPBACK}),
        &[("HTTPS_PROXY", "http://PROXY")],
    );
    ran.says("Connection refused");
    assert_eq!(request, "");
    let tunnelled = json!({"server": ON_LOOPBACK, "proxy-url": "http://PROXY"});
    assert!(
        doctor(tunnelled.clone(), &[])
            .1
            .starts_with("CONNECT 127.0.0.1:1 ")
    );
    assert_eq!(
        doctor(tunnelled, &[("NO_PROXY", "a.invalid, 127.0.0.0/8")]).1,
        ""
    );
}

#[test]
fn a_setting_that_cannot_be_used_is_named_without_its_password() {
    let cluster = || json!({"server": "https://cluster.invalid"});
    doctor(cluster(), &[("HTTPS_PROXY", "ftp://PROXY")])
        .0
        .says("ftp://***@127.0.0.1");
    doctor(cluster(), &[("HTTPS_PROXY", "http://a b PROXY")])
        .0
        .says("is not an address");
    doctor(
        cluster(),
        &[("HTTPS_PROXY", "http://PROXY"), ("NO_PROXY", "a,")],
    )
    .0
    .says("no empty entry");
}
