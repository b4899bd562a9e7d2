//! How `check` and `certify` show their steps and their verdict.

use std::path::PathBuf;

use clap::Args;
use sandlot_base::error::Result;
use sandlot_base::text::printable;
use sandlot_certify::{Finding, Status, Step, Verdict, report};
use sandlot_io::files;

use super::terminal::{DIM, GREEN, RED, YELLOW};
use super::{Exit, terminal};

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

    /// `words` are for a pass and for a failure; `more` goes into the JSON, and under the verdict.
    pub fn conclude(
        &self,
        verdict: &Verdict,
        words: [&str; 2],
        more: &[(&str, &str, String)],
    ) -> Result<Exit> {
        let (style, word) = if verdict.passed {
            (GREEN, words[0])
        } else {
            (RED, words[1])
        };
        self.say(&terminal::line(
            style,
            word,
            &format!("{}: {}", verdict.manifest, verdict.tally()),
        ));
        let mut document = sandlot_base::json::value(verdict);
        for (key, label, value) in more {
            self.say(&format!("{label}: {}\n", printable(value)));
            document[key] = value.as_str().into();
        }
        if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
            self.say(&report::annotations(verdict));
        }
        if self.json {
            terminal::json(&document);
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
