//! How `check` and `certify` show their steps and their verdict.

use std::path::PathBuf;

use clap::Args;
use sandlot_base::error::Result;
use sandlot_base::text::printable;
use sandlot_certify::{Finding, Status, Step, Verdict, report};
use sandlot_io::files;

use super::terminal::{DIM, GREEN, RED, YELLOW};
use super::{Exit, terminal};

/// Something to say of a verdict: its key in the JSON, its label for people, and its value.
pub type Fact = (&'static str, &'static str, String);

#[derive(Args)]
pub struct Formats {
    /// Print the steps as JSON
    #[arg(long)]
    json: bool,
    /// Also write them to a JUnit XML file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Formats {
    /// The list is the data, unless JSON is.
    pub fn say(&self, text: &str) {
        if self.json {
            terminal::talk(text)
        } else {
            terminal::data(text)
        }
    }

    pub fn show(&self, step: &Step) {
        self.say(&in_words(step));
    }

    /// Prints the [`conclusion`], and writes the formats that were asked for.
    pub fn conclude(&self, verdict: &Verdict, words: [&str; 2], facts: &[Fact]) -> Result<Exit> {
        self.say(&conclusion(verdict, words, facts));
        if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
            self.say(&report::annotations(verdict));
        }
        if self.json {
            terminal::json(&document(verdict, facts));
        }
        if let Some(path) = &self.junit {
            files::create_dir(&files::absolute(path)?.with_file_name(""))?;
            files::write_atomic(path, report::junit(verdict).as_bytes())?;
        }
        Ok(match verdict {
            Verdict {
                host_fault: true, ..
            } => Exit::Machine,
            Verdict { passed: false, .. } => Exit::Failure,
            _ => Exit::Success,
        })
    }
}

/// The verdict, with the facts under it. `words` are for a pass and for a failure.
pub fn conclusion(verdict: &Verdict, words: [&str; 2], facts: &[Fact]) -> String {
    let (style, word) = if verdict.passed {
        (GREEN, words[0])
    } else {
        (RED, words[1])
    };
    let tally = format!("{}: {}", verdict.manifest, verdict.tally());
    let mut text = terminal::line(style, word, &tally);
    for (_, label, value) in facts {
        text += &format!("{label}: {}\n", printable(value));
    }
    text
}

/// What `--json` prints.
pub fn document(verdict: &Verdict, facts: &[Fact]) -> serde_json::Value {
    let mut document = sandlot_base::json::value(verdict);
    for (key, _, value) in facts {
        document[key] = value.as_str().into();
    }
    document
}

pub fn in_words(step: &Step) -> String {
    let style = [GREEN, YELLOW, RED, DIM][step.status as usize];
    let reason = step
        .reason
        .as_ref()
        .filter(|_| step.status == Status::Fail)
        .map(|reason| format!(" ({reason})"))
        .unwrap_or_default();
    let mut text = terminal::line(
        style,
        &format!("  [{}]", step.status.name()),
        &format!("{}: {}{reason}", step.id, step.summary),
    );
    // The bar keeps a line of a game's log from being read as a workflow command.
    text.extend(
        step.findings
            .iter()
            .flat_map(Finding::lines)
            .map(|line| terminal::line(DIM, "       │", &line)),
    );
    text
}
