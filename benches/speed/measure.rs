//! Timing things side by side.

use std::ops::RangeBounds;
use std::process::Command;
use std::time::Instant;

pub const SANDLOT: &str = env!("CARGO_BIN_EXE_sandlot");

/// A folder with Bottom of the Ninth built in it.
pub struct Bench(pub tempfile::TempDir);

impl Bench {
    pub fn new() -> Self {
        let bench = Self(tempfile::tempdir().unwrap());
        bench.sandlot("build bottom-of-the-ninth");
        bench
    }

    /// The standard output of a command that must succeed.
    pub fn run(&self, program: &str, line: &str) -> String {
        let output = Command::new(program)
            .args(shlex::split(line).unwrap())
            .current_dir(&self.0)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{program} {line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn sandlot(&self, line: &str) {
        self.run(SANDLOT, line);
    }

    pub fn image(&self) -> String {
        let manifest = std::fs::read(self.0.path().join("dist/coworld_manifest.json")).unwrap();
        let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap();
        manifest["game"]["runnable"]["image"].as_str().unwrap().to_owned()
    }
}

/// The median seconds of each. They take turns, since the engine's speed drifts within minutes.
pub fn interleave<const N: usize>(rounds: usize, contenders: [(&str, &dyn Fn()); N]) -> [f64; N] {
    let mut times = contenders.map(|(name, _)| (name, Vec::new()));
    for _ in 0..rounds {
        for ((_, work), (_, times)) in contenders.iter().zip(&mut times) {
            let began = Instant::now();
            work();
            times.push(began.elapsed().as_secs_f64());
        }
    }
    times.map(|(name, mut times)| {
        times.sort_by(f64::total_cmp);
        println!(
            "  {:9.4} s  ({:.4} to {:.4})  {name}",
            times[rounds / 2],
            times[0],
            times[rounds - 1]
        );
        times[rounds / 2]
    })
}

pub fn verdict(name: &str, ratio: f64, target: impl RangeBounds<f64> + std::fmt::Debug) {
    let met = if target.contains(&ratio) { "met" } else { "MISSED" };
    println!("  {ratio:9.2}    {name}; target {target:?}: {met}");
}
