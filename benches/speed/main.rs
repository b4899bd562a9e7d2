//! sandlot beside its peers and floors, interleaved in one run. Run it with `benches/run [NAME…]`.

mod before;
mod containers;
mod engine;
mod hub;
mod local;
mod measure;
mod others_games;
mod pods;
#[path = "../../tests/cli/support/pretend_cluster.rs"]
mod pretend_cluster;
mod relay;
mod sharing;

use std::process::ExitCode;

use measure::Bench;

type Benchmark = fn(&Bench);

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("batch", sharing::bundled),
    ("starter", sharing::starter),
    ("verdict", sharing::time_to_a_verdict),
    ("fresh", containers::fresh),
    ("paint", others_games::paint_arena),
    ("meadow", others_games::meadow),
    ("certify", containers::certify),
    ("process", local::process),
    ("embedded", local::embedded),
    ("help", local::help),
    ("memory", containers::memory),
    ("kubernetes", containers::kubernetes),
    ("pods", pods::run),
    ("hub", hub::leagues::run),
    ("request", hub::requests::beside_a_batch),
    ("watchers", hub::requests::watchers),
    ("at-bat", hub::at_bat::run),
    ("bot-arena", hub::bot_arena::run),
    ("economy", local::economy),
    ("relay", relay::run),
    ("before", before::run),
];

fn main() -> ExitCode {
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
    let missed = measure::missed_targets();
    if missed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("\nmissed: {}", missed.join("; "));
    ExitCode::FAILURE
}
