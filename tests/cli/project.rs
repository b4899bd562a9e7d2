//! What the README and the docs say of the project is so.

use std::path::Path;

use regex::Regex;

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
        .chain(["README.md", "CHANGELOG.md"].map(String::from))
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
            // `.ci/site` checks the headings of the pages that it generates.
            let is_generated = || read(&target).contains("<!-- every ");
            let is_there = target.exists()
                && (link[2].is_empty()
                    || is_generated()
                    || read(&target).lines().any(is_the_heading));
            assert!(is_there, "{page}: {}", &link[0]);
        }
    }
}

#[test]
fn the_contents_list_every_page() {
    let contents = read("docs/SUMMARY.md");
    for page in files_below("docs") {
        let link = format!("]({})", page.trim_start_matches("docs/"));
        let is_a_page = page.ends_with(".md") && page != "docs/SUMMARY.md";
        assert!(!is_a_page || contents.contains(&link), "{page}");
    }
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
