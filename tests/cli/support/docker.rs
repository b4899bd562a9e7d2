//! Images for the tests, made with no registry.

use std::process::Command;
use std::sync::OnceLock;

use super::{Sandbox, manifest, scripted};

pub const SCRIPTED: &str = "sandlot-test-scripted:1";

pub fn docker(line: &str) -> String {
    let output = Command::new("docker")
        .args(shlex::split(line).unwrap())
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "docker {line}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// An image with the scripted program at `/bin/scripted`, and no command.
pub fn scripted_image() -> &'static str {
    static MADE: OnceLock<()> = OnceLock::new();
    MADE.get_or_init(|| {
        let root = tempfile::tempdir().unwrap();
        let script = r#"set -e; mkdir bin; cp "$0" bin; chmod 755 .
            cp -L --parents $(ldd "$0" | grep -o '/[^ ]*') .
            tar -c . | docker import -c 'ENV PATH=/bin' - "$1""#;
        let mut command = Command::new("sh");
        assert!(
            command
                .args(["-c", script])
                .arg(scripted())
                .arg(SCRIPTED)
                .current_dir(&root)
                .output()
                .unwrap()
                .status
                .success()
        );
    });
    SCRIPTED
}

impl Sandbox {
    /// With an engine, and `game.json`, the scripted game in its image.
    pub fn with_contained_game(flaws: &[&str]) -> Self {
        let sandbox = Self::with_engine();
        sandbox.write(
            "game.json",
            format!("{:#}", manifest("scripted", scripted_image(), flaws)),
        );
        sandbox
    }

    /// Builds `name` from the scripted image and these further lines.
    pub fn derive_image(&self, name: &str, lines: &str) {
        self.write(
            "image/Dockerfile",
            format!("FROM {}\n{lines}\n", scripted_image()),
        );
        docker(&format!(
            "build -q -t {name} {}",
            self.path("image").display()
        ));
    }
}

/// The names of the containers, or networks, that the run with this process id has.
pub fn owned_by(pid: u32, kind: &str) -> Vec<String> {
    let list = if kind == "network" {
        "network ls --format '{{.Name}} {{.Labels}}'"
    } else {
        "ps -a --format '{{.Names}} {{.Labels}}'"
    };
    let listed = docker(&format!("{list} --filter label=sandlot.run"));
    let own = listed
        .lines()
        .filter(|line| line.contains(&format!("-{pid}-")));
    own.map(|line| line.split(' ').next().unwrap().to_owned())
        .collect()
}
