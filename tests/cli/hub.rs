//! The hub's accounts, uploads and limits. Leagues need an engine, and are in `tests/python`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::hub::{Hub, text};
use crate::support::*;

const BEGIN: &str = "/observatory/v2/container_images/upload";
pub const VERSION: &str = "/observatory/stats/policies/docker-img/complete";
const MINE: &str = "/observatory/stats/policy-versions";
const SECRET: &str = "hunter2-hunter2";

pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .fold("sha256:".to_owned(), |hex, byte| format!("{hex}{byte:02x}"))
}

pub fn tar(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, name, &content[..]).unwrap();
    }
    tar.into_inner().unwrap()
}

/// A saved image with a layer for each of `contents`.
pub fn image(contents: &[&str], is_oci: bool) -> Vec<u8> {
    let config = json!({"os": "linux", "architecture": "amd64", "config": {"Cmd": contents, "Labels": {"sandlot.image": "1"}},
                        "rootfs": {"diff_ids": ["sha256:someone-elses"]}});
    let layers = contents
        .iter()
        .map(|content| tar(&[("file".to_owned(), content.as_bytes().to_vec())]));
    let mut blobs: Vec<_> = [config.to_string().into_bytes()]
        .into_iter()
        .chain(layers)
        .collect();
    let name = |blob: &Vec<u8>| format!("blobs/{}", digest(blob).replace(':', "/"));
    let index = if is_oci {
        let described: Vec<_> = blobs
            .iter()
            .map(|blob| json!({"digest": digest(blob)}))
            .collect();
        blobs.push(
            json!({"config": described[0], "layers": described[1..]})
                .to_string()
                .into(),
        );
        (
            "index.json",
            json!({"manifests": [{"digest": digest(blobs.last().unwrap())}]}),
        )
    } else {
        (
            "manifest.json",
            json!([{"Config": name(&blobs[0]), "Layers": blobs[1..].iter().map(name).collect::<Vec<_>>()}]),
        )
    };
    let files = blobs.iter().map(|blob| (name(blob), blob.clone()));
    tar(&files
        .chain([(index.0.to_owned(), index.1.to_string().into())])
        .collect::<Vec<_>>())
}

/// The path and the token for pushing a new image.
pub fn begin_push(hub: &Hub, token: &str, hash: &str) -> (String, String) {
    let info = &hub
        .post(token, BEGIN, json!({"name": "bot", "client_hash": hash}))
        .is(200)["pre_signed_info"];
    (
        format!("/v2/{}", text(&info["repository"])),
        text(&info["authorization_token"]),
    )
}

pub fn column(sandbox: &Sandbox, query: &str) -> Vec<String> {
    let store = rusqlite::Connection::open(sandbox.path("home/store.sqlite")).unwrap();
    store
        .prepare(query)
        .unwrap()
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

#[test]
#[ignore = "needs Docker, root, Chromium, and Python with coworld and schemathesis"]
fn leagues_work_with_real_clients() {
    pytest("test_hub.py");
}

#[test]
fn an_upload_skips_what_the_hub_has_and_its_secret_is_nowhere_to_be_read() {
    let sandbox = Sandbox::new().env("KEY", SECRET);
    let (hub, token) = (sandbox.serve(""), sandbox.token("ada"));
    sandbox.write("one.tar", image(&["base", "one"], false));
    sandbox.write("two.tar", image(&["base", "two"], true));
    let upload = |line: &str| {
        sandbox
            .run_against(
                &hub.url,
                &token,
                &format!("upload-policy {line} --name bot"),
            )
            .exits(0)
    };
    upload("one.tar --secret-env KEY").says("Upload complete: bot:v1");
    assert!(
        !upload("two.tar")
            .says("has layer 1 of 2 already")
            .stderr
            .contains("layer 2")
    );
    upload("one.tar").says("has the image already");
    assert_eq!(upload("--file one.tar --json").json()["version"], 4);
    sandbox
        .run_against(&hub.url, &token, "upload-policy cmd:sh")
        .exits(1)
        .says("runs no command");

    let listed = hub
        .get(&token, &format!("{MINE}?name_exact=bot&version=1"))
        .is(200);
    assert_eq!(listed["entries"][0]["secrets"], json!(["KEY"]));
    let recipe: Value =
        serde_json::from_str(&column(&sandbox, "SELECT recipe FROM images")[0]).unwrap();
    assert_eq!(
        recipe["config"]["rootfs"]["diff_ids"][0],
        digest(&tar(&[("file".to_owned(), b"base".to_vec())]))
    );
    assert_eq!(
        recipe["config"]["config"]["Labels"].get("sandlot.image"),
        None
    );
    assert!(!sandbox.run("policies list").exits(0).stdout.contains("bot"));
    sandbox
        .run("run-episode bottom-of-the-ninth policy:bot")
        .exits(1)
        .says("no policy `bot`");

    hub.process.signal(Signal::TERM);
    let log = hub.process.finish().exits(0).stderr;
    assert!(
        log.lines()
            .all(|line| serde_json::from_str::<Value>(line).unwrap()["event"].is_string())
    );
    let files = sandbox
        .files("home")
        .into_iter()
        .map(|name| std::fs::read(sandbox.path(&format!("home/{name}"))).unwrap());
    for content in files.chain([log.into_bytes()]) {
        assert!(
            [SECRET, &token]
                .iter()
                .all(|secret| !String::from_utf8_lossy(&content).contains(secret))
        );
    }
}

#[test]
fn a_saved_image_may_have_layers_packed_with_zstd() {
    let sandbox = Sandbox::new();
    let (hub, token) = (sandbox.serve(""), sandbox.token("ada"));
    let upload = |name: &str, layer: &[u8]| {
        let config = json!({"os": "linux", "architecture": "amd64", "config": {"Cmd": [name]}});
        let index = json!([{"Config": "config", "Layers": ["layer"]}]);
        let files = [
            ("config", config.to_string().into()),
            ("layer", layer.to_vec()),
            ("manifest.json", index.to_string().into()),
        ];
        sandbox.write(
            name,
            tar(&files.map(|(name, content)| (name.to_owned(), content))),
        );
        sandbox.run_against(&hub.url, &token, &format!("upload-policy {name}"))
    };
    let plain = tar(&[("file".to_owned(), b"content".to_vec())]);
    let packed =
        ruzstd::encoding::compress_to_vec(&plain[..], ruzstd::encoding::CompressionLevel::Fastest);
    upload("whole.tar", &packed).exits(0);
    assert!(column(&sandbox, "SELECT recipe FROM images")[0].contains(&digest(&plain)));
    upload("cut.tar", &packed[..20])
        .exits(1)
        .says("layer 1 of 1 of the image is damaged");
}

#[test]
fn knowing_anothers_ids_and_hashes_gives_nothing() {
    let sandbox = Sandbox::new();
    let (hub, ada, eve) = (
        sandbox.serve(""),
        sandbox.token("ada"),
        sandbox.token("eve"),
    );
    sandbox.write("bot.tar", image(&["private"], false));
    let upload = |token, what: &str| {
        sandbox
            .run_against(&hub.url, token, &format!("upload-policy {what} --json"))
            .exits(0)
            .json()
    };
    let policy = text(&upload(&ada, "bot.tar")["id"]);
    upload(&ada, "--file bot.tar");
    let secrets = hub
        .post(
            &ada,
            "/observatory/stats/policy-secret-envs",
            json!({"policy_secret_env": {"KEY": SECRET}}),
        )
        .is(200);
    let [id, hash, layer] = ["id", "client_hash", "recipe ->> '$.layers[0]'"]
        .map(|field| column(&sandbox, &format!("SELECT {field} FROM images")).remove(0));

    assert_eq!(hub.get(&eve, MINE).is(200)["entries"], json!([]));
    hub.get(&eve, &format!("/api/policies/{policy}")).is(404);
    hub.raw(&eve, &format!("DELETE /api/policies/{policy}"), "")
        .is(404);
    hub.post(&eve, VERSION, json!({"container_image_id": id}))
        .is(404);
    hub.post(&eve, &format!("{BEGIN}/complete"), json!({"id": id}))
        .is(404);
    let file = std::fs::read(sandbox.path("bot.tar")).unwrap();
    hub.post(
        &eve,
        "/observatory/stats/policies/files/complete",
        json!({"content_hash": digest(&file), "size_bytes": file.len()}),
    )
    .is(404);
    let (push, ticket) = begin_push(&hub, &eve, &hash);
    hub.raw(&ticket, &format!("HEAD {push}/blobs/{layer}"), "")
        .is(404);
    hub.raw(&ticket, &format!("HEAD /v2/{id}/blobs/{layer}"), "")
        .is(401);
    let stolen = json!({"config": {"digest": layer}, "layers": [{"digest": layer}]});
    hub.raw(
        &ticket,
        &format!("PUT {push}/manifests/latest"),
        stolen.to_string(),
    )
    .is(400);
    upload(&eve, "bot.tar");
    let own = column(&sandbox, "SELECT id FROM images ORDER BY rowid").remove(1);
    hub.post(
        &eve,
        VERSION,
        json!({"container_image_id": own, "policy_secret_env_id": secrets["id"]}),
    )
    .is(404);
    hub.post(
        &ada,
        VERSION,
        json!({"container_image_id": id, "policy_secret_env_id": secrets["id"]}),
    )
    .is(200);

    sandbox
        .run("admin token revoke eve")
        .exits(0)
        .says("1 token");
    hub.get(&eve, MINE).is(401);
    hub.get(&ada, MINE).is(200);
}

#[test]
fn blobs_are_checked_and_counted_and_an_upload_address_works_once() {
    let sandbox = Sandbox::new().capped();
    let (hub, token) = (sandbox.serve("--quota 1Mi"), sandbox.token("ada"));
    let (push, ticket) = begin_push(&hub, &token, "h");
    let address = || {
        hub.raw(&ticket, &format!("POST {push}/blobs/uploads/"), "")
            .header("location")
            .to_owned()
    };
    let first = address();
    let second = hub
        .raw(&ticket, &format!("PATCH {first}"), "abc")
        .header("location")
        .to_owned();
    hub.raw(&ticket, &format!("PATCH {first}"), "abc").is(404);
    hub.raw(
        &ticket,
        &format!("PUT {second}?digest={}", digest(b"abd")),
        "",
    )
    .is(400);
    hub.raw(
        &ticket,
        &format!("HEAD {push}/blobs/{}", digest(b"abd")),
        "",
    )
    .is(404);
    hub.raw(
        &ticket,
        &format!("PUT {}?digest=sha256:../../secret.key", address()),
        "",
    )
    .is(422);

    let upload = |name: &str| {
        sandbox.write(name, name.repeat(500_000));
        sandbox.run_against(
            &hub.url,
            &token,
            &format!("upload-policy --file {name} --json"),
        )
    };
    let id = text(&upload("a").exits(0).json()["id"]);
    upload("b").exits(1).says("quota of 1 MiB");
    hub.raw(&token, &format!("DELETE /api/policies/{id}"), "")
        .is(200);
    upload("b").exits(0);
}

#[test]
fn a_token_comes_from_coworlds_file_and_never_crosses_a_network_in_the_clear() {
    let sandbox = Sandbox::new()
        .env("SOFTMAX_CONFIG_DIR", "softmax")
        .env("SANDLOT_TOKEN", "");
    let (hub, token) = (sandbox.serve(""), sandbox.token("ada"));
    sandbox.write("bot", "x");
    let line = format!("upload-policy --file bot --server {}/", hub.url);
    sandbox.run(&line).exits(1).says("SANDLOT_TOKEN");
    sandbox.write("softmax/credentials.yaml", format!("tokens: [{token}\n"));
    assert!(
        !sandbox
            .run(&line)
            .exits(1)
            .says("credentials.yaml")
            .stderr
            .contains(&token)
    );
    sandbox.write(
        "softmax/credentials.yaml",
        format!(
            "\u{feff}player_sessions: {{}}\r\ntokens:\r\n  {}: {token} \r\n",
            hub.url
        ),
    );
    sandbox.run(&line).exits(0);
    sandbox
        .run(&format!("submit bot -l none --server {}", hub.url))
        .exits(1)
        .says("no such league");
    // This name can never be resolved, so nothing would leave even if the check were gone.
    sandbox
        .run("upload-policy --file bot --server http://hub.invalid")
        .exits(1)
        .says("plain HTTP");
}

#[test]
fn large_slow_and_many_requests_are_refused_while_others_are_served() {
    let sandbox = Sandbox::new().capped();
    let (hub, token) = (sandbox.serve("--rate-limit 2"), sandbox.token("ada"));
    let open = |head: String| {
        let mut stream = TcpStream::connect(hub.url.trim_start_matches("http://")).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(150)))
            .unwrap();
        stream.write_all(head.as_bytes()).map(|()| stream).unwrap()
    };
    let answer = |mut stream: TcpStream| {
        let mut said = String::new();
        stream.read_to_string(&mut said).map(|_| said).unwrap()
    };
    let post = |size: u64| {
        open(format!(
            "POST {BEGIN} HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {token}\r\nContent-Length: {size}\r\n\r\n"
        ))
    };
    let (stalled_body, stalled_heads) = (
        post(10),
        [0; 100].map(|_| open("GET / HTTP/1.1\r\nHo".to_owned())),
    );
    assert!(answer(post((1 << 20) + 1)).contains("limit of 1 MiB"));
    hub.raw(&token, &format!("POST {BEGIN}"), "[".repeat(100_000))
        .is(422);
    assert!(
        answer(open(
            "GET / HTTP/1.1\r\nHost: h\r\nOrigin: http://other\r\nConnection: close\r\n\r\n"
                .to_owned()
        ))
        .contains(" 403 ")
    );

    let refused = (0..1000)
        .map(|_| hub.get("", "/api/leagues"))
        .find(|reply| reply.status != 200)
        .unwrap();
    assert_eq!((refused.status, refused.header("retry-after")), (429, "1"));
    hub.get(&token, MINE).is(200);
    hub.get("", "/healthz").is(200);
    assert!(answer(stalled_body).contains(" 408 "));
    assert!(
        stalled_heads
            .map(answer)
            .iter()
            .all(|said| !said.contains(" 200 "))
    );
}

#[test]
fn an_operator_sees_and_retires_entrants_and_cannot_back_up_nothing() {
    Sandbox::new()
        .run("admin backup copy")
        .exits(1)
        .says("there is no store");
    let sandbox = crate::formats::with_the_sample_store();
    sandbox.token("ada");
    let report = json!([{"id": "plays", "status": "fail", "lines": ["KeyError"]}]);
    for (label, status, report) in [
        ("ada/a:v1", "rejected", report),
        ("ada/a:v2", "pending", json!([])),
    ] {
        column(&sandbox, &format!(
            "INSERT INTO entrants (league, owner, label, status, report)
             SELECT 'sample', id, '{label}', '{status}', '{report}' FROM accounts WHERE name = 'ada' RETURNING label"
        ));
    }
    sandbox
        .run("admin league show sample")
        .exits(0)
        .says("ada/a:v1 plays: KeyError");
    sandbox
        .run("admin league show none")
        .exits(1)
        .says("there is no league none");
    sandbox
        .run("admin league retire sample ada")
        .exits(0)
        .says("1 entrant");
    sandbox
        .run("admin league retire sample random")
        .exits(0)
        .says("1 entrant");
    sandbox
        .run("admin league retire sample ada")
        .exits(1)
        .says("nothing of `ada`");
    let shown = sandbox.run("admin league show sample --json").json();
    let statuses = shown["entries"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| &entry["status"]);
    assert_eq!(
        statuses.collect::<Vec<_>>(),
        ["active", "retired", "rejected", "retired"]
    );
}

#[test]
fn a_kill_loses_no_acknowledged_upload_and_a_backup_is_a_whole_hub() {
    let sandbox = Sandbox::new().env("KEY", SECRET);
    let (token, mut acknowledged) = (sandbox.token("ada"), Vec::new());
    for round in 0..5 {
        let hub = sandbox.serve("");
        let upload = |number: u64| {
            sandbox.write(
                "bot.tar",
                image(&["base", &format!("{round} {number}")], false),
            );
            let ran = sandbox.run_against(
                &hub.url,
                &token,
                "upload-policy bot.tar --secret-env KEY --json",
            );
            (ran.code == Some(0)).then(|| ran.json()["id"].clone())
        };
        acknowledged.push(upload(0).unwrap());
        std::thread::scope(|scope| {
            let uploads = scope.spawn(|| (1..).map_while(upload).collect::<Vec<_>>());
            std::thread::sleep(Duration::from_millis(37 * round));
            hub.process.signal(Signal::KILL);
            acknowledged.extend(uploads.join().unwrap());
        });
    }
    let running = sandbox.serve("");
    sandbox.run("serve --listen 0").exits(1).says("another hub");
    sandbox.run("admin backup copy").exits(0);
    sandbox
        .run("admin backup copy")
        .exits(1)
        .says("is there already");
    drop(running);
    std::fs::remove_dir_all(sandbox.path("home"))
        .and_then(|()| std::fs::rename(sandbox.path("copy"), sandbox.path("home")))
        .unwrap();

    let hub = sandbox.serve("");
    let entries = hub.get(&token, MINE).is(200)["entries"]
        .as_array()
        .unwrap()
        .clone();
    assert!(acknowledged.iter().all(|id| {
        entries
            .iter()
            .any(|entry| entry["id"] == *id && entry["secrets"] == json!(["KEY"]))
    }));
    for layer in column(
        &sandbox,
        "SELECT value FROM images, json_each(recipe, '$.layers')",
    ) {
        assert_eq!(
            digest(
                &std::fs::read(sandbox.path(&format!("home/hub/blobs/1/{}", &layer[7..]))).unwrap()
            ),
            layer
        );
    }
    sandbox
        .run_against(&hub.url, &token, "upload-policy bot.tar --secret-env KEY")
        .exits(0);
}
