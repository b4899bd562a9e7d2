//! sandlot beside its peers and floors, interleaved in one run. Run it with `benches/run [NAME…]`.

mod containers;
#[path = "../../crates/sandlot-games/src/bot_arena/economy/mod.rs"]
#[expect(
    dead_code,
    unused_imports,
    reason = "the library keeps it private, and only its two searches are timed"
)]
mod economy;
mod engine;
mod hub;
mod local;
mod measure;

use measure::Bench;

type Benchmark = fn(&Bench);

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("reuse", containers::reused),
    ("fresh", containers::fresh),
    ("paint", containers::paint_arena),
    ("certify", containers::certify),
    ("process", local::process),
    ("embedded", local::embedded),
    ("help", local::help),
    ("memory", containers::memory),
    ("kubernetes", containers::kubernetes),
    ("hub", hub::leagues::run),
    ("at-bat", hub::at_bat::run),
    ("bot-arena", hub::bot_arena::run),
    ("economy", local::economy),
];

fn main() {
    let chosen: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let bench = Bench::new();
    for (name, run) in BENCHMARKS
        .iter()
        .filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|word| word == name))
    {
        println!("\n{name}");
        run(&bench);
    }
}
