//! `rules`: the program of a game whose rules are not in Rust. It referees them as a child process.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use sandlot_base::error::Error;
use sandlot_run::rules::RulesSpec;
use sandlot_sdk::program::{self, Task};

#[derive(Args)]
pub struct Rules {
    rules: String,
    #[arg(long, default_value = "python3")]
    python: String,
    #[arg(long, default_value = ".")]
    folder: PathBuf,
    #[arg(long)]
    describe: bool,
    #[arg(long, conflicts_with = "describe")]
    worker: bool,
}

impl Rules {
    pub fn run(self) -> ExitCode {
        let task = match (self.describe, self.worker) {
            (true, _) => Task::Describe,
            (_, true) => Task::Work,
            _ => Task::Serve,
        };
        let open = RulesSpec::parse(&self.rules).and_then(|spec| {
            let spec =
                spec.ok_or_else(|| Error::usage(format!("{} names no rules", self.rules)))?;
            spec.open(self.python, self.folder)
        });
        program::main_of_linked(open, task)
    }
}
