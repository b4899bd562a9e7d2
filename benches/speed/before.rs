//! This binary beside an earlier one, on the work of the other benchmarks.

use crate::measure::{Bench, interleave, sandlot, verdict};

const NINE: &str = "run-episode bottom-of-the-ninth heuristic --variant default --seed 1";

/// The earlier binary is the one in `SANDLOT_BEFORE`. Nothing may take a tenth longer than with it.
pub fn run(bench: &Bench) {
    let Ok(before) = std::env::var("SANDLOT_BEFORE") else {
        return println!("  left out, since SANDLOT_BEFORE names no earlier binary");
    };
    let embedded = "--runtime embedded --keep none --jobs 1";
    let economy = "run-episode bot-arena heuristic --variant default --seed 1";
    for (name, rounds, line) in [
        ("help", 101, "--help".to_owned()),
        ("embedded", 7, format!("{NINE} {embedded} -n 20000")),
        ("economy", 5, format!("{economy} {embedded} -n 50")),
        ("process", 7, format!("{NINE} -n 20 --jobs 1 --keep none")),
        ("fresh", 9, format!("{NINE} --runtime docker")),
        (
            "reuse",
            5,
            format!("{NINE} --runtime docker --reuse-containers -n 150"),
        ),
        (
            "certify",
            5,
            "certify bottom-of-the-ninth --runtime docker".to_owned(),
        ),
    ] {
        // Each binary has an image of its own, which the first run loads.
        let run = |binary: &str| drop(bench.run(binary, &line));
        run(&before);
        run(sandlot());
        let [then, now] = interleave(
            rounds,
            [("before", &|| run(&before)), ("now", &|| run(sandlot()))],
        );
        verdict(&format!("{name}, now / before"), now / then, ..=1.1);
    }
}
