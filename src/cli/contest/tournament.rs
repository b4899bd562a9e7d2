//! `tournament`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use sandlot_base::error::Result;
use sandlot_io::files;
use sandlot_run::contest::round_robin::TournamentSpec;

use super::{Contest, standings};
use crate::cli::flags::manifest_help;
use crate::cli::progress::Progress;
use crate::cli::{Exit, report, terminal};

const CSV_FILE: &str = "standings.csv";

const MORE: &str = "\
It plays the variant `default`, in reused containers where it uses any. A secret must name its
player by number, from 0: --secret-env 2:API_KEY.

Example:
  sandlot tournament bottom-of-the-ninth heuristic random policy:mine --pairs 200";

#[derive(Args)]
#[command(after_help = MORE)]
pub struct Tournament {
    #[arg(help = manifest_help())]
    manifest: String,
    /// From 2 to 64, in any form that run-episode takes
    #[arg(value_name = "PLAYER", num_args = 2.., required = true)]
    players: Vec<String>,
    /// How many pairs every two players play
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..=1 << 28))]
    pairs: u64,
    /// Write the standings here too, and not only to standings.csv in the output folder
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    contest: Contest,
}

impl Tournament {
    pub async fn run(self) -> Result<Exit> {
        let (source, episode) = self.contest.open(&self.manifest, &self.players).await?;
        let spec = TournamentSpec {
            episode,
            pairs: self.pairs,
            team: self.contest.team.clone(),
        };
        let progress = Arc::new(Progress::default());
        let control = progress.control()?;
        let planned = spec.plan(&source, &control).await?;
        let batch = self.contest.batch(planned.episodes(), &source)?;

        terminal::talk(&report::heading(planned.plans.first(), batch.episodes));
        progress.begin(batch.episodes, batch.output.clone());
        let tournament = planned.play(&batch, &[CSV_FILE], &control).await;
        progress.end();
        let tournament = tournament?;

        let csv = standings::csv(&tournament);
        tournament.run_info.write(CSV_FILE, &csv)?;
        if self.contest.output.json {
            terminal::json(&tournament);
        } else {
            terminal::data(&standings::screen(&tournament));
        }
        if let Some(path) = &self.csv {
            files::write_atomic(path, csv.as_bytes())?;
        }
        let host_failed = tournament.voided.host > 0;
        Ok(report::close(
            &tournament.run_info,
            host_failed,
            tournament.has_failures(),
        ))
    }
}
