//! Timing things side by side.

use std::cell::Cell;
use std::ops::RangeBounds;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::RecvTimeoutError::Timeout;
use std::sync::{LazyLock, Mutex, mpsc};
use std::time::{Duration, Instant};

use sandlot_run::runtime::measure::free_memory;
use serde_json::Value;

/// The binary that is measured: the one in `SANDLOT`, or else this checkout's.
pub fn sandlot() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        std::env::var("SANDLOT").unwrap_or(env!("CARGO_BIN_EXE_sandlot").to_owned())
    });
    &PATH
}

static MISSED_TARGETS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// A folder with Bottom of the Ninth built in it, and `even.json`, which seats `heuristic` twice.
pub struct Bench {
    folder: tempfile::TempDir,
    folders_made: Cell<u32>,
    watched: Cell<Watched>,
}

/// What has been seen of commands since the last report.
#[derive(Clone, Copy, Default)]
struct Watched {
    /// `None` if no game has counted them.
    fallbacks: Option<u64>,
    most_jobs: u64,
    /// In MiB, of the command's own process.
    own_memory: f64,
    /// In MiB, how far the machine's available memory fell.
    all_memory: f64,
}

impl Bench {
    pub fn new() -> Self {
        let bench = Self {
            folder: tempfile::tempdir().unwrap(),
            folders_made: Cell::new(0),
            watched: Cell::default(),
        };
        bench.sandlot("build bottom-of-the-ninth");
        let mut even = bench.json("dist/coworld_manifest.json");
        even["certification"]["players"][1]["player_id"] = "heuristic".into();
        bench.write("even.json", &even);
        bench
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&std::fs::read(self.path(name)).unwrap()).unwrap()
    }

    pub fn write(&self, name: &str, document: &Value) {
        std::fs::write(self.path(name), document.to_string()).unwrap();
    }

    pub fn new_folder(&self) -> String {
        format!(
            "out-{}",
            self.folders_made.replace(self.folders_made.get() + 1)
        )
    }

    pub fn command(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(shlex::split(line).unwrap())
            .current_dir(&self.folder)
            .env_remove("SANDLOT_SERVER")
            .env("XDG_CACHE_HOME", self.path("cache"));
        command
    }

    /// The standard output of a command that must succeed.
    pub fn run(&self, program: &str, line: &str) -> String {
        let output = self.command(program, line).output().unwrap();
        assert!(
            output.status.success(),
            "{program} {line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn sandlot(&self, line: &str) {
        self.run(sandlot(), line);
    }

    pub fn summary(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(
            sandlot(),
            &format!("{line} --json -o {}", self.new_folder()),
        ))
        .unwrap()
    }

    /// `coworld` defaults to a public server, and cannot use an output folder twice.
    pub fn aimed_at_loopback(&self, line: &str) -> String {
        let output = if line.starts_with("run-episode") {
            format!("-o {}", self.new_folder())
        } else {
            String::new()
        };
        format!("{line} --server http://127.0.0.1:1 {output}")
    }

    pub fn coworld(&self, line: &str) {
        self.run("coworld", &self.aimed_at_loopback(line));
    }

    /// In MiB, of the command's own process.
    pub fn peak_memory(&self, program: &str, line: &str) -> f64 {
        self.watch(program, line);
        self.watched.take().own_memory
    }

    /// Runs a command that must succeed, notes its memory, and gives its standard output.
    fn watch(&self, program: &str, line: &str) -> String {
        let available = || free_memory().unwrap_or(0) as f64 / f64::from(1 << 20);
        let (before, mut seen) = (available(), self.watched.get());
        let mut command = self.command(program, line);
        let child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (id, (running, has_ended)) = (child.id(), mpsc::channel::<()>());
        let sampler = std::thread::spawn(move || {
            while has_ended.recv_timeout(Duration::from_millis(10)) == Err(Timeout) {
                seen.own_memory = seen.own_memory.max(memory_of(id).unwrap_or(0.0));
                seen.all_memory = seen.all_memory.max(before - available());
            }
            seen
        });
        let output = child.wait_with_output().unwrap();
        drop(running);
        self.watched.set(sampler.join().unwrap());
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{program} {line}: {said}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// As [`Self::summary`], and the figures for [`Self::report`] are noted.
    pub fn watched_summary(&self, line: &str) -> Value {
        let printed = self.watch(
            sandlot(),
            &format!("{line} --json -o {}", self.new_folder()),
        );
        let summary: Value = serde_json::from_str(&printed).unwrap();
        let mut seen = self.watched.get();
        seen.most_jobs = seen.most_jobs.max(summary["jobs"].as_u64().unwrap_or(0));
        let of_slots = summary["fallbacks"].as_array().into_iter().flatten();
        let counts = of_slots.chain(["a", "b"].map(|side| &summary[side]["fallbacks"]));
        let counts = counts.filter(|_| summary["fallbacks_reported"] != false);
        for count in counts.filter_map(Value::as_u64) {
            *seen.fallbacks.get_or_insert(0) += count;
        }
        self.watched.set(seen);
        summary
    }

    pub fn watched_sandlot(&self, line: &str) {
        self.watched_summary(line);
    }

    pub fn report(&self) {
        let Watched {
            fallbacks,
            most_jobs,
            own_memory,
            all_memory,
        } = self.watched.take();
        let fallbacks = fallbacks.map_or("not counted".to_owned(), |count| count.to_string());
        println!(
            "  fallbacks: {fallbacks}; jobs: {most_jobs}; peak MiB: {own_memory:.0} in the runner, {all_memory:.0} on the machine"
        );
    }
}

/// A process's peak so far, in MiB.
pub fn memory_of(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(kib.trim_end_matches("kB").trim().parse::<f64>().ok()? / 1024.0)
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
    let is_met = target.contains(&ratio);
    let word = if is_met { "met" } else { "MISSED" };
    println!("  {ratio:9.2}    {name}; target {target:?}: {word}");
    if !is_met {
        MISSED_TARGETS.lock().unwrap().push(name.to_owned());
    }
}

/// The names that [`verdict`] has found wanting.
pub fn missed_targets() -> Vec<String> {
    MISSED_TARGETS.lock().unwrap().clone()
}
