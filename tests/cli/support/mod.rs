//! A scratch folder to run sandlot in, and what came of it.

pub mod docker;
pub mod http;
pub mod hub;
pub mod pretend_cluster;
pub mod registry;
pub mod upstream;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

pub const SANDLOT: &str = env!("CARGO_BIN_EXE_sandlot");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn scripted() -> PathBuf {
    example("scripted")
}

/// Chromium, kept from noticing the networks that other tests make.
pub const BROWSER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/browser.py");

/// One of the root package's examples.
pub fn example(name: &str) -> PathBuf {
    let path = Path::new(SANDLOT).with_file_name("examples").join(name);
    assert!(
        path.exists(),
        "plain `cargo test` builds this, as does `cargo build --examples`"
    );
    path
}

/// A `cmd:` player that does these steps, quoted as one word.
pub fn player(steps: &str) -> String {
    format!("'cmd:./scripted player {steps}'")
}

/// Runs a file of `tests/python`, which holds what needs a browser or a Python peer.
pub fn pytest(file: &str) {
    let mut command = Command::new("python3");
    command
        .args(["-m", "pytest", "-q", "-p", "no:cacheprovider", file])
        .env("SANDLOT", SANDLOT);
    let output = command
        .current_dir(format!("{ROOT}/tests/python"))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
}

/// Fails rather than hangs. The limit says nothing about speed.
pub fn wait_until<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(
            began.elapsed() < Duration::from_secs(400),
            "gave up waiting for {what}"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A manifest for the scripted game, with `flaws` in every mode that it is started in.
pub fn manifest(program: &str, image: &str, flaws: &[&str]) -> Value {
    let doc = json!({"type": "text", "value": "d"});
    let run = [&[program, "game"], flaws].concat();
    json!({
        "tags": ["a", "b", "c"],
        "game": {
            "name": "hide-and-guess", "version": "1", "description": "d", "owner": "o",
            "runnable": {"type": "game", "image": image, "run": run},
            "config_schema": {"type": "object", "required": ["tokens"], "properties": {
                "tokens": {"type": "array", "items": {"type": "string"}, "minItems": 2, "maxItems": 2},
                "seed": {"type": "integer", "maximum": 1000},
                "flaws": {"type": "array"},
                "action_timeout_seconds": {"type": "number"},
                "player_connect_timeout_seconds": {"type": "number"}
            }},
            "results_schema": {"required": ["scores"], "properties": {"scores": {"type": "array"}}},
            "protocols": {"player": doc, "global": doc},
            "docs": {"readme": doc}
        },
        "player": [{
            "type": "player", "id": "bot", "name": "Bot", "description": "d",
            "image": image, "run": [program, "player", "play"]
        }],
        "variants": [{"id": "default", "name": "Default", "description": "d", "game_config": {}}],
        "certification": {"game_config": {"seed": 1}, "players": [{"player_id": "bot"}, {"player_id": "bot"}]}
    })
}

pub struct Sandbox {
    folder: tempfile::TempDir,
    env: Vec<(String, String)>,
    is_capped: bool,
}

impl Sandbox {
    /// With no engine in reach, and the scripted program as `./scripted`.
    pub fn new() -> Self {
        Self::with_engine().env("DOCKER_HOST", "unix:///no/engine.sock")
    }

    pub fn with_engine() -> Self {
        let sandbox = Self {
            folder: tempfile::tempdir().unwrap(),
            env: Vec::new(),
            is_capped: false,
        };
        std::os::unix::fs::symlink(scripted(), sandbox.path("scripted")).unwrap();
        sandbox
    }

    /// With `game.json`, the scripted game for `--runtime process`.
    pub fn with_game(flaws: &[&str]) -> Self {
        let sandbox = Self::new();
        sandbox.write(
            "game.json",
            format!("{:#}", manifest("./scripted", "none:1", flaws)),
        );
        sandbox
    }

    /// Gives the scripted game of `game.json` this many slots.
    pub fn set_slots(&self, slots: usize) {
        self.edit("game.json", |game| {
            let tokens = &mut game["game"]["config_schema"]["properties"]["tokens"];
            (tokens["minItems"], tokens["maxItems"]) = (json!(slots), json!(slots));
            game["certification"]["players"] = json!(vec![json!({"player_id": "bot"}); slots]);
        });
    }

    /// Makes the bundled player of `game.json` a file of three bytes.
    pub fn make_game_hosted(&self) {
        self.edit("game.json", |game| {
            game["game"]["player_runtime"] = json!("game-hosted");
            game["player"] = json!([{"type": "player", "id": "bot", "name": "B", "description": "d", "file": "bot.txt"}]);
        });
        self.write("bot.txt", "123");
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(self.read(name).trim_start_matches('\u{feff}')).unwrap()
    }

    pub fn lines(&self, name: &str) -> Vec<Value> {
        self.read(name)
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(&mut Value)) {
        let mut document = self.json(name);
        change(&mut document);
        self.write(name, format!("{document:#}"));
    }

    /// Every file below `folder`, relative to it and sorted.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let mut files = Vec::new();
        for entry in std::fs::read_dir(self.path(folder)).unwrap().flatten() {
            let name = entry.file_name().into_string().unwrap();
            if entry.file_type().unwrap().is_dir() {
                files.extend(
                    self.files(&format!("{folder}/{name}"))
                        .iter()
                        .map(|file| format!("{name}/{file}")),
                );
            } else {
                files.push(name);
            }
        }
        files.sort();
        files
    }

    /// `program` with `line` split as a shell would, in this folder.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, line: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(shlex::split(line).unwrap())
            .current_dir(self.path(""));
        command
            .env("SANDLOT_HOME", self.path("home"))
            .env("SANDLOT_BROWSER", "none")
            .env_remove("GITHUB_ACTIONS")
            .env_remove("SANDLOT_SERVER")
            .envs(self.env.clone());
        command
    }

    /// From now on sandlot gets 256 MiB of memory and 600 descriptors.
    pub fn capped(self) -> Self {
        Self {
            is_capped: true,
            ..self
        }
    }

    pub fn start(&self, line: &str) -> Started {
        let capped =
            format!(r#"-c 'ulimit -d 262144; ulimit -n 600; exec "$0" "$@"' {SANDLOT} {line}"#);
        self.spawn(if self.is_capped {
            self.command("sh", &capped)
        } else {
            self.command(SANDLOT, line)
        })
    }

    pub fn spawn(&self, mut command: Command) -> Started {
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (stdout, stderr) = (
            Tap::on(child.stdout.take().unwrap()),
            Tap::on(child.stderr.take().unwrap()),
        );
        Started {
            child,
            stdout,
            stderr,
            folder: self.path("").display().to_string(),
        }
    }

    pub fn run(&self, line: &str) -> Ran {
        self.start(line).finish()
    }
}

struct Tap(Arc<Mutex<Vec<u8>>>, Option<JoinHandle<()>>);

impl Tap {
    fn on(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let (filled, mut buffer) = (bytes.clone(), [0; 4096]);
        let reader = std::thread::spawn(move || {
            while let Ok(size @ 1..) = stream.read(&mut buffer) {
                filled.lock().unwrap().extend(&buffer[..size]);
            }
        });
        Self(bytes, Some(reader))
    }

    fn so_far(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().unwrap()).into_owned()
    }

    fn all(&mut self) -> String {
        self.1.take().unwrap().join().unwrap();
        self.so_far()
    }
}

pub struct Started {
    child: Child,
    stdout: Tap,
    stderr: Tap,
    folder: String,
}

impl Started {
    /// Waits for a whole line of stderr, or else stdout, that holds `text`.
    pub fn line_with(&mut self, text: &str) -> String {
        wait_until(text, || {
            let said = self.stderr.so_far() + &self.stdout.so_far();
            let line = said
                .split_inclusive('\n')
                .find(|line| line.contains(text) && line.ends_with('\n'));
            assert!(
                line.is_some() || self.child.try_wait().unwrap().is_none(),
                "it exited: {said}"
            );
            line.map(|line| line.trim().to_owned())
        })
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn finish(mut self) -> Ran {
        let code = wait_until("sandlot to exit", || self.child.try_wait().unwrap()).code();
        let folder = self.folder.trim_end_matches('/').to_owned();
        Ran {
            code,
            stdout: self.stdout.all(),
            stderr: self.stderr.all(),
            folder,
        }
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            self.signal(Signal::TERM);
            let _ = self.child.wait();
            // A server's log is often all that says why a test of its client failed.
            if std::thread::panicking() {
                eprintln!("{}{}", self.stderr.so_far(), self.stdout.so_far());
            }
        }
    }
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    folder: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text) || self.stdout.contains(text),
            "no `{text}` in:\n{}{}",
            self.stderr,
            self.stdout
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}{}", self.stderr, self.stdout))
    }

    /// The error type, the party and the slot of the first failure under `--json`.
    pub fn blame(&self) -> Value {
        let failure = &self.json()["failures"][0];
        json!([failure["error_type"], failure["party"], failure["slot"]])
    }

    /// What the user saw, less what varies from run to run.
    pub fn screen(&self) -> String {
        let screen = format!(
            "exit {}\n{}{}",
            self.code.unwrap(),
            self.stderr,
            self.stdout
        );
        let lines = screen
            .split_inclusive('\n')
            .filter(|line| !line.starts_with("progress:"));
        let screen: String = lines.collect();
        let times = regex::Regex::new(r"[0-9.]+ (µs|ms)\b|[0-9]+\.[0-9] s\b").unwrap();
        times
            .replace_all(&screen.replace(&self.folder, "[dir]"), "[time]")
            .into_owned()
    }
}

/// Whether the process whose id stands in `text` still runs.
pub fn is_alive(text: &str) -> bool {
    let pid = Pid::from_raw(text.trim().parse().unwrap()).unwrap();
    let is_zombie = std::fs::read_to_string(format!("/proc/{}/stat", text.trim()))
        .is_ok_and(|stat| stat.contains(") Z "));
    rustix::process::test_kill_process(pid).is_ok() && !is_zombie
}

/// Every bundled game, for what must hold of each.
pub fn games() -> Vec<String> {
    let folders = std::fs::read_dir(format!("{ROOT}/manifests"))
        .unwrap()
        .flatten();
    folders
        .map(|folder| folder.file_name().into_string().unwrap())
        .collect()
}
