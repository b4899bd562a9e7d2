//! sandlot beside its floors, interleaved in one run: `cargo bench --bench speed [-- NAME…]`.

mod engine;
mod measure;

use measure::{Bench, interleave, verdict};

type Benchmark = fn(&Bench);

const BENCHMARKS: &[(&str, Benchmark)] = &[("fresh", fresh_containers)];

fn main() {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let bench = Bench::new();
    for (name, run) in BENCHMARKS
        .iter()
        .filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|word| word == name))
    {
        println!("\n{name}");
        run(&bench);
    }
}

fn fresh_containers(bench: &Bench) {
    let bare = engine::Bare::new(&bench.image());
    let [floor, ours] = interleave(
        15,
        [
            ("bare engine: create, start and remove 3 containers", &|| bare.three_containers()),
            ("sandlot run-episode, the whole command", &|| {
                bench.sandlot("run-episode . heuristic --variant default")
            }),
        ],
    );
    verdict("sandlot / bare engine", ours / floor, ..=1.5);
}
