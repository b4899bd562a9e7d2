//! The runtimes that need no engine, and starting up.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::measure::{Bench, interleave, sandlot, verdict};

const NINE: &str = "run-episode bottom-of-the-ninth heuristic --variant default --seed 1";

/// Rolls out goofspiel at random, and prints decisions a second.
const GOOFSPIEL: &str = "
import pyspiel, random, time
game, decisions, began = pyspiel.load_game('goofspiel'), 0, time.perf_counter()
while time.perf_counter() - began < 1:
    state = game.new_initial_state()
    while not state.is_terminal():
        if state.is_chance_node():
            state.apply_action(random.choice(state.legal_actions()))
        else:
            state.apply_actions([random.choice(state.legal_actions(p)) for p in (0, 1)])
            decisions += 2
print(decisions / (time.perf_counter() - began))
";

fn ping_pong(rounds: u64, [ask, reply]: [usize; 2]) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut player = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let mut referee = listener.accept().unwrap().0;
    [&player, &referee]
        .iter()
        .for_each(|stream| stream.set_nodelay(true).unwrap());
    let mut buffer = vec![0; ask];
    let answering = std::thread::spawn(move || {
        while player.read_exact(&mut buffer).is_ok() {
            player.write_all(&buffer[..reply]).unwrap();
        }
    });
    let mut buffer = vec![0; ask];
    for _ in 0..rounds {
        referee.write_all(&buffer).unwrap();
        referee.read_exact(&mut buffer[..reply]).unwrap();
    }
    drop(referee);
    answering.join().unwrap();
}

pub fn process(bench: &Bench) {
    bench.sandlot(&format!("{NINE} --trace -o traced"));
    let trace = std::fs::read_to_string(bench.path("traced/trace_0.jsonl")).unwrap();
    let frames: Vec<serde_json::Value> = trace
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let sizes = ["to_player", "from_player"].map(|direction| {
        let sizes: Vec<_> = frames
            .iter()
            .filter(|entry| entry["direction"] == direction)
            .map(|entry| entry["frame"].to_string().len())
            .collect();
        sizes.iter().sum::<usize>() / sizes.len()
    });
    let line = format!("{NINE} -n 50 --jobs 1 --keep none --no-sharing");
    let summary = bench.summary(&line);
    let asks = (0..2)
        .filter_map(|slot| summary["latency"][slot]["replies"].as_u64())
        .sum();
    let [floor, ours] = interleave(
        5,
        [
            ("TCP ping-pong, as many rounds", &|| ping_pong(asks, sizes)),
            (
                "sandlot, 50 episodes one after another, their start included",
                &|| bench.sandlot(&line),
            ),
        ],
    );
    println!(
        "  asks a second: {:.0} against {:.0}, at {sizes:?} bytes",
        asks as f64 / ours,
        asks as f64 / floor
    );
    verdict("sandlot / ping-pong", floor / ours, 0.5..);
}

pub fn embedded(bench: &Bench) {
    const EPISODES: u32 = 100_000;
    const SAMPLE: u32 = 500;
    bench.sandlot(&format!("{NINE} --runtime embedded -n {SAMPLE} -o sample"));
    let decisions = |episode| {
        bench.json(&format!("sample/episode-{episode:04}/replay"))["decisions"]
            .as_array()
            .unwrap()
            .len() as f64
    };
    let decisions = (1..=SAMPLE).map(decisions).sum::<f64>() * f64::from(EPISODES / SAMPLE);
    let (line, rates) = (
        format!("{NINE} --runtime embedded -n {EPISODES} --keep none"),
        RefCell::new(Vec::<f64>::new()),
    );
    std::fs::write(bench.path("goofspiel.py"), GOOFSPIEL).unwrap();
    let on = |cores: &str| {
        drop(bench.run(
            "taskset",
            &format!("-c {cores} {} {line} -o {}", sandlot(), bench.new_folder()),
        ))
    };
    let [_, one, two] = interleave(
        3,
        [
            ("OpenSpiel", &|| {
                rates
                    .borrow_mut()
                    .push(bench.run("python3", "goofspiel.py").trim().parse().unwrap())
            }),
            ("sandlot, 100,000 episodes on one core", &|| on("0")),
            ("on two", &|| on("0,1")),
        ],
    );
    let mut rates = rates.into_inner();
    rates.sort_by(f64::total_cmp);
    println!(
        "  decisions a second: {:.0} against {:.0}",
        decisions / one,
        rates[1]
    );
    verdict("sandlot / OpenSpiel", decisions / one / rates[1], 100.0..);
    verdict("two cores / one", one / two, 1.8..);
}

pub fn help(bench: &Bench) {
    let [theirs, ours] = interleave(
        5,
        [
            ("coworld --help", &|| drop(bench.run("coworld", "--help"))),
            ("sandlot --help", &|| bench.sandlot("--help")),
        ],
    );
    verdict("coworld / sandlot", theirs / ours, 100.0..);
}

pub fn economy(bench: &Bench) {
    use sandlot_games::bot_arena::economy::{Economy, literal};
    let run = |advance: fn(&mut Economy)| {
        let mut economy = Economy::new(2);
        (0..1000).for_each(|_| advance(&mut economy));
        assert_eq!(economy.wealth(), 140909.00108923778);
    };
    let [slow, fast] = interleave(
        9,
        [
            ("1,000 ticks with the literal trader search", &|| {
                run(|economy| economy.advance_with(literal::best_deal))
            }),
            ("with the fast one", &|| run(Economy::advance)),
        ],
    );
    verdict("literal / fast", slow / fast, 5.0..);
    let line =
        "run-episode bot-arena heuristic --variant default -n 1000 --runtime embedded --keep none";
    interleave(
        1,
        [("1,000 runs of `heuristic`, the whole command", &|| {
            bench.sandlot(line)
        })],
    );
}
