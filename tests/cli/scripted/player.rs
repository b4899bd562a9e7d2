//! A player that does its arguments, one after another.

use std::io::Write;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::web::{self, Message, Socket, next_text, tungstenite};
use crate::{chaos, hang, models, path_in, variable, write_private};

pub fn main(steps: &[String]) {
    let mut socket = None;
    for step in steps {
        let (step, value) = step.split_once('=').unwrap_or((step, ""));
        let number = value.parse().unwrap_or(usize::MAX);
        match step {
            "connect" => socket = Some(connect()),
            "play" => play(socket.get_or_insert_with(connect), number, first_legal),
            "play-last" => play(socket.get_or_insert_with(connect), number, |frame| {
                legal(frame, 2)
            }),
            "aim" => play(socket.get_or_insert_with(connect), number, aim),
            "consult" => play(socket.get_or_insert_with(connect), number, consult),
            "ponder" => play(socket.get_or_insert_with(connect), number, |frame| {
                std::thread::sleep(Duration::from_millis(500));
                first_legal(frame)
            }),
            "misspell" => play(socket.get_or_insert_with(connect), number, |frame| {
                first_legal(frame).replace(r#""steal":false"#, r#""stael":true,"note":1"#)
            }),
            "garbage" => play(socket.get_or_insert_with(connect), number, |_| {
                "?\x1b[2J".to_owned()
            }),
            "flood" => {
                let socket = socket.get_or_insert_with(connect);
                let _ = (0..number).try_for_each(|_| socket.send(Message::text("{}")).ok());
            }
            "listen" => while next_text(socket.get_or_insert_with(connect)).is_some() {},
            "sleep" => std::thread::sleep(Duration::from_secs_f64(value.parse().unwrap())),
            "hang" => hang(),
            "exit" => std::process::exit(number as i32),
            "say" => eprintln!("{value}"),
            "print" => print_in_two_writes(&variable(value)),
            "flood-log" => {
                (0..number).for_each(|_| std::io::stdout().write_all(&vec![b'x'; 1 << 20]).unwrap())
            }
            "eat-memory" => drop(std::hint::black_box(vec![1u8; number << 20])),
            "artifact" if variable("COWORLD_PLAYER_ARTIFACT_UPLOAD_URL").starts_with("http") => {
                web::call(
                    "PUT",
                    &variable("COWORLD_PLAYER_ARTIFACT_UPLOAD_URL"),
                    "zip",
                )
                .unwrap();
            }
            "artifact" => write_private(&path_in("COWORLD_PLAYER_ARTIFACT_UPLOAD_URL"), "zip"),
            "serve" => web::serve(&format!("0.0.0.0:{value}"), |request| request.reply(200)),
            "await-game" => {
                while !reaches(&game_address()) {
                    std::thread::sleep(Duration::from_millis(20));
                }
            }
            "reach" => println!("reaches {value}: {}", reaches(value)),
            "fork" => drop(
                std::process::Command::new("scripted")
                    .args(["player", "hang"])
                    .spawn()
                    .map(std::mem::forget),
            ),
            "threads" => {
                let start = || std::thread::Builder::new().spawn(|| hang()).ok();
                println!("{} started", std::iter::from_fn(start).take(number).count());
            }
            "report" => report(),
            "chaos" => chaos::play(),
            _ => panic!("unknown step {step}"),
        }
    }
}

fn game_address() -> String {
    url::Url::parse(&variable("COWORLD_PLAYER_WS_URL"))
        .unwrap()
        .authority()
        .to_owned()
}

fn reaches(address: &str) -> bool {
    let mut addresses = address.to_socket_addrs().into_iter().flatten();
    addresses.any(|address| TcpStream::connect_timeout(&address, Duration::from_secs(1)).is_ok())
}

fn connect() -> Socket {
    let stream = TcpStream::connect(game_address()).unwrap();
    stream.set_nodelay(true).unwrap();
    tungstenite::client(variable("COWORLD_PLAYER_WS_URL"), stream)
        .unwrap()
        .0
}

fn first_legal(frame: &Value) -> String {
    legal(frame, 0)
}

/// Hides the first number. It guesses that too in all five rounds if `AIM` is 7, and in one round
/// fewer for each unit that `AIM` is off.
fn aim(frame: &Value) -> String {
    let error = variable("AIM").parse::<u64>().unwrap().abs_diff(7);
    let misses = frame["ask"] == "guess" && frame["ask_id"].as_u64().unwrap() <= error;
    legal(frame, misses.into())
}

/// Plays what a model says, or else the first choice.
fn consult(frame: &Value) -> String {
    let prompt = json!({"ask": frame["ask"], "legal": frame["legal"], "events": frame["events"]});
    match models::ask(&prompt.to_string(), "") {
        Some(action) => format!(r#"{{"type": "action", "action": {action}}}"#),
        None => first_legal(frame),
    }
}

fn legal(frame: &Value, position: usize) -> String {
    let legal = frame["legal"].as_object().unwrap().iter();
    let action: Map<_, _> = legal
        .map(|(field, choices)| (field.clone(), choices[position].clone()))
        .collect();
    json!({"type": "action", "action": action}).to_string()
}

fn play(socket: &mut Socket, asks: usize, reply: fn(&Value) -> String) {
    for _ in 0..asks {
        let Some(frame) = next_text(socket) else {
            return;
        };
        let frame: Value = serde_json::from_str(&frame).unwrap();
        if frame["type"] == "observation" {
            let _ = socket.send(Message::text(reply(&frame)));
        }
    }
}

fn print_in_two_writes(text: &str) {
    let (start, end) = text.split_at(text.len() / 2);
    eprint!("<{start}");
    std::thread::sleep(Duration::from_millis(30));
    eprintln!("{end}>");
}

/// All that this player can learn about where it runs, as one line of JSON.
fn report() {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let field = |name| {
        status
            .lines()
            .find_map(|line| Some(line.strip_prefix(name)?.trim()))
    };
    let env: Map<_, _> = std::env::vars()
        .map(|(name, value)| (name, value.into()))
        .collect();
    let report = json!({
        "env": env,
        "capabilities": field("CapBnd:"),
        "no_new_privileges": field("NoNewPrivs:"),
        "network": std::fs::read_link("/proc/self/ns/net").ok(),
        "processes": std::fs::read_dir("/proc").map(|all| all.flatten().filter(|entry| entry.path().join("cmdline").exists() && !entry.path().is_symlink()).count()).ok(),
        "artifacts": std::fs::read_dir("/coworld-artifact").map(Iterator::count).ok(),
        "sees_workspace": std::path::Path::new("/coworld").exists(),
    });
    println!("{report}");
}
