//! `sandlot game` over real sockets. The rules of the protocol are tested on a pretend clock.

use std::net::TcpStream;

use serde_json::{Value, json};
use tungstenite::{self, HandshakeError, Message, WebSocket};

use crate::support::*;

type Socket = WebSocket<TcpStream>;

struct Server {
    sandbox: Sandbox,
    game: Started,
    address: String,
}

impl Server {
    fn start(mut config: Value) -> Self {
        let sandbox = Sandbox::new();
        config["tokens"] = json!(["token-zero", "token-one"]);
        config["players"] = json!([{"name": "a"}, {"name": "b"}]);
        config["innings"] = json!(2);
        sandbox.write("config.json", config.to_string());
        let mut command = sandbox.command(SANDLOT, "game bottom-of-the-ninth");
        for (variable, file) in [
            ("CONFIG", "config.json"),
            ("RESULTS", "results.json"),
            ("SAVE_REPLAY", "replay"),
        ] {
            command.env(
                format!("COGAME_{variable}_URI"),
                format!("file://{}", sandbox.path(file).display()),
            );
        }
        command.env("COGAME_PORT", "0");
        let mut game = sandbox.spawn(command);
        let address = game.line_with("listening on").replace("listening on ", "");
        Self {
            sandbox,
            game,
            address,
        }
    }

    fn open(&self, path: &str) -> Result<Socket, u16> {
        match tungstenite::client(
            format!("ws://{}/{path}", self.address),
            TcpStream::connect(&self.address).unwrap(),
        ) {
            Ok((socket, _)) => Ok(socket),
            Err(HandshakeError::Failure(tungstenite::Error::Http(reply))) => {
                Err(reply.status().as_u16())
            }
            Err(error) => panic!("{error}"),
        }
    }

    fn seat(&self, slot: usize) -> Socket {
        self.open(&format!(
            "player?slot={slot}&token={}",
            ["token-zero", "token-one"][slot]
        ))
        .unwrap()
    }

    fn results(self) -> Value {
        drop(self.open("global"));
        self.game.finish().exits(0);
        self.sandbox.json("results.json")
    }
}

fn frame(socket: &mut Socket) -> Value {
    serde_json::from_slice(&socket.read().unwrap().into_data()).unwrap()
}

fn until_closed(socket: &mut Socket) -> (Vec<Value>, u16) {
    let mut frames = Vec::new();
    loop {
        match socket.read().unwrap() {
            Message::Close(close) => return (frames, close.unwrap().code.into()),
            message => frames.push(serde_json::from_slice(&message.into_data()).unwrap()),
        }
    }
}

#[test]
fn a_wrong_slot_or_token_is_refused_before_the_upgrade() {
    let server = Server::start(json!({}));
    for query in [
        "slot=0&token=token-one",
        "slot=2&token=token-one",
        "slot=-1&token=x",
        "slot=0",
        "slot=0&token=%ff",
        "",
    ] {
        assert_eq!(
            server.open(&format!("player?{query}")).err(),
            Some(403),
            "{query}"
        );
    }
}

#[test]
fn a_newer_socket_takes_over_and_a_binary_reply_counts() {
    let server = Server::start(json!({"action_timeout_seconds": 600}));
    let (mut old, mut away) = (server.seat(0), server.seat(1));
    let asked = frame(&mut old);
    let mut new = server.seat(0);
    assert_eq!(
        (frame(&mut new)["ask_id"].clone(), until_closed(&mut old).1),
        (asked["ask_id"].clone(), 1000)
    );
    drop(old);
    new.send(Message::binary(
        r#"{"type":"action","action":{"shift":"pull"}}"#,
    ))
    .unwrap();
    assert_eq!(frame(&mut away)["state"]["shift"], "pull");
}

#[test]
fn a_spectator_past_the_limit_is_refused() {
    let server = Server::start(json!({}));
    let _stands: Vec<_> = (0..256).map(|_| server.open("global").unwrap()).collect();
    assert_eq!(server.open("global").err(), Some(503));
}

#[test]
fn a_frame_past_the_limit_loses_the_slot() {
    let server = Server::start(json!({"action_timeout_seconds": 600}));
    let (mut home, mut away) = (server.seat(0), server.seat(1));
    frame(&mut home);
    let padded = |size: usize| {
        Message::text(
            format!(
                "{:size$}",
                r#"{"type":"action","action":{"shift":"pull"}}"#,
                size = size.min(60_000)
            ) + &" ".repeat(size - 60_000),
        )
    };
    home.send(padded(65_536)).unwrap();
    assert_eq!(frame(&mut away)["state"]["shift"], "pull");
    away.send(padded(65_537)).unwrap();
    assert_eq!(until_closed(&mut away).1, 1009);
    drop(home);
    assert_ne!(server.results()["fallbacks"][1]["disconnected"], 0);
}

#[test]
fn neither_a_flood_nor_a_socket_that_is_never_read_stalls_the_game() {
    let server = Server::start(json!({"action_timeout_seconds": 0.01}));
    let (mut flooder, _deaf) = (server.seat(0), server.seat(1));
    let flood = std::thread::spawn(move || {
        (0..2_000_000).try_for_each(|_| flooder.send(Message::text("[]")).ok())
    });
    assert_ne!(server.results()["fallbacks"][1]["timeout"], 0);
    flood.join().unwrap();
}

#[test]
fn spectators_and_slots_get_the_results_but_never_the_seed() {
    let server = Server::start(json!({"seed": 987654321, "action_timeout_seconds": 0.001}));
    let mut spectator = server.open("global").unwrap();
    assert_eq!(frame(&mut spectator)["players"][1]["name"], "b");
    spectator.send(Message::Ping("ping".into())).unwrap();
    assert_eq!(spectator.read().unwrap(), Message::Pong("ping".into()));
    let mut home = server.seat(0);
    drop(server.seat(1));
    for (frames, code) in [until_closed(&mut home), until_closed(&mut spectator)] {
        let last = frames.last().unwrap();
        assert_eq!(
            (code, &last["type"], last["results"]["scores"].is_array()),
            (1000, &json!("final"), true)
        );
        assert!(
            !["987654321", "token-"]
                .iter()
                .any(|secret| json!(frames).to_string().contains(secret))
        );
    }
    server.game.finish().exits(0);
    assert_eq!(server.sandbox.json("replay")["config"]["seed"], 987654321);
}

#[test]
fn a_held_slot_outlasts_its_socket_until_it_misses_a_deadline() {
    let server = Server::start(json!({"action_timeout_seconds": 600}));
    let (mut home, _away) = (
        server
            .open("player?slot=0&token=token-zero&hold=1")
            .unwrap(),
        server.seat(1),
    );
    frame(&mut home);
    home.close(None).unwrap();
    while home.read().is_ok() {}
    assert_eq!(frame(&mut server.seat(0))["ask_id"], 1);

    let server = Server::start(json!({"action_timeout_seconds": 0.2}));
    let mut home = server
        .open("player?slot=0&token=token-zero&hold=1")
        .unwrap();
    home.close(None).unwrap();
    while home.read().is_ok() {}
    drop(server.seat(1));
    let fallbacks = &server.results()["fallbacks"][0];
    assert!(
        fallbacks["timeout"] == 1 && fallbacks["disconnected"] != 0,
        "{fallbacks}"
    );
}
