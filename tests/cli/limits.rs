//! Just past each limit of docs/reference/limits.md, with little memory. Time-outs are in `blame`, frames in
//! `server`, and the hub's rates in `hub`.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Map, Value, json};

use crate::containers::run_flags;
use crate::formats::with_the_sample_store;
use crate::hub::{VERSION, begin_push, column, digest, image, tar};
use crate::support::docker::SCRIPTED;
use crate::support::hub::text;
use crate::support::*;

const MIB: u64 = 1 << 20;

fn write_just_past(sandbox: &Sandbox, name: &str, limit: u64) {
    sandbox.write(name, "");
    let file = std::fs::File::options()
        .write(true)
        .open(sandbox.path(name))
        .unwrap();
    file.set_len(limit + 1).unwrap();
}

#[test]
fn a_file_that_is_too_large_is_refused() {
    for (name, limit, line, words) in [
        ("big.json", 8 * MIB, "check big.json", "8 MiB"),
        ("big.json", 8 * MIB, "run-episode /dev/zero", "8 MiB"),
        ("big.json", 8 * MIB, "run-episode at-bat big.json", "8 MiB"),
        (
            "big.env",
            8 * MIB,
            "run-episode at-bat --secret-env-file big.env",
            "8 MiB",
        ),
        (
            "big/a.json",
            8 * MIB,
            "certify at-bat --fixtures big --runtime embedded",
            "8 MiB",
        ),
        (
            "compose.yaml",
            8 * MIB,
            "build --template game.json --version 1",
            "8 MiB",
        ),
        ("big", 100 * MIB, "upload-policy --file big", "100 MiB"),
        ("big", 64 * MIB, "replay big --verify", "64 MiB"),
        ("big", 1024 * MIB, "replay game.json big", "1 GiB"),
    ] {
        let sandbox = Sandbox::with_game(&[]).capped();
        write_just_past(&sandbox, name, limit);
        sandbox
            .run(line)
            .exits(1)
            .says(&format!("larger than the limit of {words}"));
    }
}

#[test]
fn a_small_file_that_unfolds_too_far_is_refused() {
    let sandbox = Sandbox::with_game(&[]).capped();
    sandbox.write("deep.json", "[".repeat(128) + &"]".repeat(128));
    sandbox
        .run("run-episode deep.json")
        .exits(1)
        .says("nested 127 deep at most");

    let doubling = (1..40).map(|n| format!("x-{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    for (compose, words) in [
        (format!("x: {}{}", "[".repeat(65), "]".repeat(65)), "depth"),
        (
            format!("x-0: &a0 word\n{}", doubling.collect::<String>()),
            "budget",
        ),
        (
            format!("x: {}{}", "${U:-".repeat(33), "}".repeat(33)),
            "nested more than 32 deep",
        ),
    ] {
        sandbox.write("compose.yaml", compose);
        sandbox
            .run("build --template game.json --version 1")
            .exits(1)
            .says("compose.yaml")
            .says(words);
    }

    let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::copy(&mut std::io::repeat(b' ').take(64 * MIB + 1), &mut bomb).unwrap();
    sandbox.write("replay", bomb.finish().unwrap());
    sandbox
        .run("replay replay --verify")
        .exits(1)
        .says("more than 64 MiB");

    sandbox.edit("game.json", |game| {
        game["game"]["config_schema"]["properties"]["tokens"]["minItems"] = 4097.into();
        game["game"]["config_schema"]["properties"]["tokens"]["maxItems"] = 4097.into();
    });
    sandbox
        .run("check game.json")
        .exits(1)
        .says("limit of 4096");
}

#[test]
fn a_value_that_is_too_large_is_refused() {
    let sandbox = Sandbox::new().capped().env("KEY", &"k".repeat(65_537));
    sandbox
        .run("upload-policy random --game at-bat --secret-env KEY")
        .exits(1)
        .says("limit of 64 KiB");
    sandbox
        .run("run-episode at-bat --set action_timeout_seconds=600.5")
        .exits(1)
        .says("maximum of 600");
    sandbox
        .run("run-episode bot-arena --set ticks=10001")
        .exits(1)
        .says("maximum of 10000");
    sandbox
        .run("run-episode at-bat --jobs 1025")
        .exits(2)
        .says("1..=1024");
}

#[test]
fn what_a_game_leaves_is_bounded() {
    let line = "run-episode game.json --runtime process -o out";
    Sandbox::with_game(&["huge-results"])
        .capped()
        .run(line)
        .exits(1)
        .says("limit of 64 MiB");
    let sandbox = Sandbox::with_game(&["many-files"]).capped();
    sandbox.run(line).exits(0);
    let kept = sandbox.files("out/logs").len();
    assert!((9_990..=10_004).contains(&kept), "{kept}");
}

#[test]
#[ignore = "needs Docker"]
fn a_player_cannot_start_too_many_processes() {
    let sandbox = Sandbox::with_contained_game(&[]);
    let line = format!(
        "run-episode game.json bot {SCRIPTED} {}",
        run_flags("threads=1025 play")
    );
    for containers in ["reuse-containers", "no-reuse-containers"] {
        sandbox
            .run(&format!("{line} --{containers} -o {containers}"))
            .exits(0);
        let log = sandbox.read(&format!("{containers}/logs/policy_agent_1.log"));
        // The player itself and the supervisor's threads count too.
        let started: u32 = log.strip_suffix(" started\n").unwrap().parse().unwrap();
        assert!((1010..1024).contains(&started), "{started}");
    }
}

#[test]
fn the_hub_bounds_heads_and_connections() {
    let sandbox = Sandbox::new().capped();
    let hub = sandbox.serve("");
    let connect = || TcpStream::connect(hub.url.trim_start_matches("http://")).unwrap();
    let status = |mut stream: TcpStream| {
        let mut line = [0; 12];
        stream
            .read_exact(&mut line)
            .map(|()| String::from_utf8_lossy(&line[9..]).into_owned())
            .unwrap()
    };
    let mut stream = connect();
    stream
        .write_all(&[&b"GET / HTTP/1.1\r\nX: "[..], &[b'x'; 65_537]].concat()[..65_537])
        .unwrap();
    assert_eq!(status(stream), "431");
    // Half of its descriptors.
    let _open: Vec<_> = (0..300).map(|_| connect()).collect();
    assert_eq!(status(connect()), "503");
}

#[test]
fn the_hub_bounds_each_part_of_an_upload() {
    let sandbox = Sandbox::new().capped();
    let (hub, token) = (sandbox.serve(""), sandbox.token("ada"));
    let upload = |archive: Vec<u8>| {
        sandbox.write("bot.tar", archive);
        sandbox
            .run_against(&hub.url, &token, "upload-policy bot.tar")
            .exits(1)
    };
    upload(image(&["layer"; 126], false)).says("1 to 125 layers");
    let with_config = |size: u64| {
        let index = json!([{"Config": "config", "Layers": ["layer"]}]).to_string();
        let config = json!({"os": "linux", "architecture": "amd64"})
            .to_string()
            .into_bytes();
        let padded = config
            .into_iter()
            .chain(std::iter::repeat(b' '))
            .take(size as usize + 1);
        tar(&[
            ("config".into(), padded.collect()),
            ("layer".into(), tar(&[])),
            ("manifest.json".into(), index.into()),
        ])
    };
    upload(with_config(MIB)).says("larger than 1 MiB");
    upload(with_config(4 * MIB)).says("limit of 4 MiB");

    let (push, ticket) = begin_push(&hub, &token, "h");
    let address = hub
        .raw(&ticket, &format!("POST {push}/blobs/uploads/"), "")
        .header("location")
        .to_owned();
    let mut stream = TcpStream::connect(hub.url.trim_start_matches("http://")).unwrap();
    let (size, mut said) = (2048 * MIB + 1, String::new());
    write!(stream, "PATCH {address} HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {ticket}\r\nContent-Length: {size}\r\n\r\n").unwrap();
    stream.read_to_string(&mut said).unwrap();
    assert!(said.contains(" 413 ") && said.contains("2 GiB"), "{said}");

    let file = json!({"content_hash": digest(b""), "size_bytes": 100 * MIB + 1});
    hub.post(&token, "/observatory/stats/policies/files/upload", file)
        .is(413);
    let secrets = |secrets: Map<String, Value>| {
        hub.post(
            &token,
            "/observatory/stats/policy-secret-envs",
            json!({"policy_secret_env": secrets}),
        )
    };
    secrets((0..64).map(|n| (format!("K{n}"), "v".into())).collect()).is(200);
    secrets((0..65).map(|n| (format!("K{n}"), "v".into())).collect()).is(422);
    secrets(Map::from_iter([("K".into(), "v".repeat(65_537).into())])).is(422);
    sandbox.write("bot", "x");
    let tagged = format!("upload-policy --file bot --tag a={}", "t".repeat(16 << 10));
    sandbox
        .run_against(&hub.url, &token, &tagged)
        .exits(1)
        .says("16 KiB");
}

#[test]
fn the_hub_bounds_what_one_user_may_have() {
    let sandbox = with_the_sample_store().capped();
    let (hub, token) = (sandbox.serve(""), sandbox.token("busy"));
    sandbox.write("bot.tar", image(&["layer"], false));
    let run = |line: &str| sandbox.run_against(&hub.url, &token, line);
    for version in 1..=6 {
        run("upload-policy bot.tar --name bot").exits(0);
        let submitted = run("submit bot --league sample");
        drop(if version <= 5 {
            submitted.exits(0)
        } else {
            submitted.exits(1).says("5 versions of yours")
        });
    }
    let image_id = column(&sandbox, "SELECT id FROM images ORDER BY rowid DESC").remove(0);
    let another = || hub.post(&token, VERSION, json!({"container_image_id": image_id}));
    (7..=1000).for_each(|_| drop(another().is(200)));
    assert!(another().is(409).to_string().contains("1000 versions"));

    let register = |length| {
        hub.post(
            "",
            "/api/atbat/register",
            json!({"name": "n".repeat(length)}),
        )
    };
    text(&register(64).is(200)["player_token"]);
    assert!(register(65).text.contains("1 to 64 characters"));
}

#[test]
#[ignore = "needs a minute"]
fn the_hub_bounds_live_at_bats() {
    let sandbox = Sandbox::new().capped();
    let hub = sandbox.serve("--rate-limit 0 --pitch-seconds 600");
    text(
        &hub.post("", "/api/atbat/register", json!({"name": "first"}))
            .is(200)["player_token"],
    );
    // More than one address may sign up, so they are copies of the first.
    let tokens: Vec<_> = (0..=20_000).map(|agent| format!("atbat_{agent}")).collect();
    let mut store = rusqlite::Connection::open(sandbox.path("home/store.sqlite")).unwrap();
    let change = store.transaction().unwrap();
    for token in &tokens {
        let copy = "INSERT INTO accounts (kind, uuid, name) SELECT kind, ?1, ?1 FROM accounts WHERE id = 1";
        change.execute(copy, [token]).unwrap();
        let issue = "INSERT INTO tokens (id, account, sha256) VALUES (?1, last_insert_rowid(), ?1)";
        change
            .execute(
                issue,
                [digest(token.as_bytes()).trim_start_matches("sha256:")],
            )
            .unwrap();
    }
    change.commit().unwrap();

    let join = |token: &str| hub.raw(token, "POST /api/atbat/queue", "");
    tokens[..20_000]
        .iter()
        .for_each(|token| drop(join(token).is(200)));
    assert!(
        join(&tokens[20_000])
            .is(429)
            .to_string()
            .contains("the arena is full")
    );
    assert_eq!(join(&tokens[0]).is(200)["status"], "matched");
}
