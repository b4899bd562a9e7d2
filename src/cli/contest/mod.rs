//! `compare`, `tournament`, `tune` and `exploit`.

pub mod compare;
mod differences;
pub mod exploit;
mod losses;
pub mod page;
pub mod plots;
mod standings;
pub mod tournament;
pub mod tune;
pub mod words;

use std::sync::Arc;

use clap::Args;
use sandlot_base::error::Result;
use sandlot_core::Slot;
use sandlot_run::batch::Batch;
use sandlot_run::contest::compare::ComparisonSpec;
use sandlot_run::episode::Source;
use sandlot_run::plan::EpisodeSpec;

use super::flags::{BatchFlags, Output, Setup};

#[derive(Args)]
struct Contest {
    /// The slots of one team, if the game has two; the rest are the other
    #[arg(long, value_name = "SLOTS", value_delimiter = ',')]
    team: Vec<Slot>,
    /// Judge by the results as they are, and do not take the luck out
    #[arg(long)]
    plain: bool,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    batch: BatchFlags,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
struct BlockFlags {
    /// For blocks: the player in the other slots [default: the fixture's]
    #[arg(long, value_name = "PLAYER", conflicts_with = "team")]
    opponent: Option<String>,
    /// For blocks: the slots in which A and B are tried [default: all]
    #[arg(
        long,
        value_name = "SLOTS",
        value_delimiter = ',',
        conflicts_with = "team"
    )]
    slots: Vec<Slot>,
    /// For blocks: compare ranks, and not scores
    #[arg(long, conflicts_with = "team")]
    rank: bool,
}

impl Contest {
    /// The spec plays the variant `default` unless another is named, or the game has none.
    async fn open(&self, manifest: &str, players: &[String]) -> Result<(Arc<Source>, EpisodeSpec)> {
        let source = self.setup.open(manifest).await?;
        let mut spec = self.setup.spec(&source, players)?;
        spec.variant = spec.variant.or(source.default_variant());
        spec.options.measures_luck = !self.plain;
        Ok((source, spec))
    }

    /// A comparison of the usual length.
    fn comparison(
        &self,
        [a, b]: [&str; 2],
        episode: EpisodeSpec,
        blocks: &BlockFlags,
    ) -> Result<ComparisonSpec> {
        Ok(ComparisonSpec {
            a: a.parse()?,
            b: b.parse()?,
            episode,
            rounds: None,
            sprt: None,
            team: self.team.clone(),
            opponent: blocks.opponent.as_deref().map(str::parse).transpose()?,
            slots: blocks.slots.clone(),
            by_rank: blocks.rank,
            minimize: false,
            gap_to_forecast: None,
        })
    }

    /// A contest reuses its containers, unless it is told not to.
    fn batch(&self, episodes: u64, source: &Source) -> Result<Batch> {
        self.batch.batch(episodes, &self.output, source, true)
    }
}
