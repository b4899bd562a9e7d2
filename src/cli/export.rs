//! `export`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use sandlot_base::error::Result;
use sandlot_base::text::{self, printable};
use sandlot_bundled::REGISTRY;
use sandlot_export::{Format, export};

use super::{Exit, terminal};

const EXAMPLES: &str = "\
Examples:
  sandlot export coworld-results -o decisions.jsonl
  sandlot export coworld-results --format parquet -o decisions.parquet";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Export {
    /// The output folder of run-episode, compare or tournament
    batch: PathBuf,
    /// How the decisions are written [default: parquet for a FILE that ends so, else jsonl]
    #[arg(long, value_enum)]
    format: Option<FormatFlag>,
    /// The file to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatFlag {
    /// coworld's trajectory format: a line for each decision, and one after each episode
    Jsonl,
    /// A row for each decision
    Parquet,
}

impl Export {
    pub fn run(self) -> Result<Exit> {
        let ends_so = self.output.extension().is_some_and(|it| it == "parquet");
        let format = match self.format {
            Some(FormatFlag::Parquet) => Format::Parquet,
            None if ends_so => Format::Parquet,
            Some(FormatFlag::Jsonl) | None => Format::Jsonl,
        };
        let exported = export(&self.batch, REGISTRY, format, &self.output)?;
        for (episodes, why) in [
            (exported.void, "with no result that counts"),
            (exported.not_kept, "whose files were not kept"),
        ] {
            if episodes > 0 {
                let episodes = text::count(episodes, "episode");
                terminal::talk(&terminal::warning(&format!("left out {episodes} {why}")));
            }
        }
        terminal::data(&format!(
            "Wrote {} of {} to {}\n",
            text::count(exported.decisions, "decision"),
            text::count(exported.episodes, "episode"),
            printable(&self.output.to_string_lossy())
        ));
        Ok(Exit::Success)
    }
}
