//! A game and a player that misbehave on request, so that tests can keep the runner real.

mod chaos;
mod door;
mod ending;
mod game;
mod models;
mod player;
mod servers;
mod sharer;
mod web;

#[derive(Clone)]
struct Flaws(Vec<String>);

impl Flaws {
    fn has(&self, flaw: &str) -> bool {
        self.0.iter().any(|given| given == flaw)
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first() {
        Some((role, flaws)) if role == "game" => game::main(flaws),
        Some((role, steps)) if role == "player" => player::main(steps),
        Some((role, [habit])) if role == "sharer" => sharer::main(habit),
        Some((role, [reply])) if role == "commissioner" => servers::commissioner(reply.clone()),
        Some((role, [])) if role == "upstream" => models::upstream(),
        _ => panic!(
            "usage: scripted game [FLAW…] | scripted player [STEP…] | scripted sharer HABIT | scripted commissioner REPLY | scripted upstream"
        ),
    }
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

fn path_in(name: &str) -> std::path::PathBuf {
    url::Url::parse(&variable(name))
        .unwrap()
        .to_file_path()
        .unwrap()
}

fn hang() -> ! {
    std::thread::sleep(std::time::Duration::from_secs(600));
    std::process::exit(0)
}

/// Leaves a file and a folder that only this process's user can open.
fn write_private(path: &std::path::Path, content: &str) {
    use std::os::unix::fs::PermissionsExt;
    let folder = path.with_file_name("private");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("note"), "mine").unwrap();
    std::fs::write(path, content).unwrap();
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o600)).unwrap();
    std::fs::set_permissions(folder, PermissionsExt::from_mode(0o700)).unwrap();
}
