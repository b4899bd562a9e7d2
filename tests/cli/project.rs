//! What the README and the docs say of the project is so.

use std::path::Path;

use regex::Regex;
use rustix::process::Signal;

use crate::support::*;

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

fn files_below(folder: &str) -> Vec<String> {
    let files = Sandbox::new().files(&format!("{ROOT}/{folder}"));
    files
        .into_iter()
        .map(|file| format!("{folder}/{file}"))
        .collect()
}

#[test]
fn every_link_in_the_docs_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]*)#?([^)]*)\)").unwrap();
    for page in files_below("docs")
        .into_iter()
        .chain(["README.md".into()])
        .filter(|file| file.ends_with(".md"))
    {
        for link in link
            .captures_iter(&read(&page))
            .filter(|link| !link[2].starts_with(':'))
        {
            let target = match &link[1] {
                "" => Path::new(ROOT).join(&page),
                file => Path::new(ROOT).join(&page).with_file_name(file),
            };
            let is_the_heading = |line: &str| {
                let words = line.trim_start_matches(['#', ' ']).replace('`', "");
                line.starts_with('#') && words.to_lowercase().replace(' ', "-") == link[2]
            };
            let is_there = target.exists()
                && (link[2].is_empty() || read(&target).lines().any(is_the_heading));
            assert!(is_there, "{page}: {}", &link[0]);
        }
    }
}

/// `.ci/install` does what the commands with `cargo` do.
#[test]
#[ignore = "needs Docker, Python with websockets, and port 8080"]
fn the_readmes_commands_work_in_an_empty_folder() {
    let path = format!(
        "{}:{}",
        Path::new(SANDLOT).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let (sandbox, readme) = (Sandbox::with_engine().env("PATH", &path), read("README.md"));
    let blocks = readme
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let lines = blocks
        .flat_map(str::lines)
        .flat_map(|line| line.split("&&"))
        .map(|line| line.split('#').next().unwrap().trim());
    let lines: Vec<_> = lines
        .filter(|line| !line.is_empty() && !line.starts_with("cargo "))
        .collect();
    assert!(lines.len() > 8);
    let mut servers = Vec::new();
    for line in lines {
        let mut shell = sandbox.command("bash", "-c");
        shell.arg(format!("exec {}", line.trim_end_matches('&')));
        let mut started = sandbox.spawn(shell);
        if line.ends_with('&') || line.starts_with("sandlot play") {
            started.line_with("http://127.0.0.1:");
            servers.push(started);
        } else {
            started.finish().exits(0);
        }
    }
    servers.iter().for_each(|server| server.signal(Signal::INT));
}

#[test]
fn bash_completes_a_verb_and_its_flags() {
    let sandbox = Sandbox::new();
    sandbox.write("script", sandbox.run("completions bash").exits(0).stdout);
    let complete = |words: &str, last: &str| {
        let script = format!(
            "source ./script; COMP_WORDS=({words} {last}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _sandlot sandlot {last} x; echo ${{COMPREPLY[@]}}"
        );
        let mut bash = sandbox.command("bash", "-c");
        bash.arg(script);
        sandbox.spawn(bash).finish().stdout
    };
    assert_eq!(complete("sandlot", "tour"), "tournament\n");
    assert_eq!(complete("sandlot compare", "--spr"), "--sprt\n");
}
