//! `tournament`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_base::text::{count, printable};
use sandlot_io::files;
use sandlot_run::batch::Schedule;
use sandlot_run::contest::tournament::{MOST_PLAYERS, Standing};
use sandlot_run::contest::{lineup, tournament};
use sandlot_run::episode::Record;

use super::{Contest, words};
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
        if self.players.len() > MOST_PLAYERS {
            let message = format!(
                "a tournament takes at most {MOST_PLAYERS} players, and this one has {}",
                self.players.len()
            );
            return Err(Error::usage(message)
                .hint("play it in groups, and then the best of each; or run a league on a hub"));
        }
        let (source, mut spec) = self.contest.open(&self.manifest, self.players).await?;
        if let Some(secret) = spec
            .variables
            .iter()
            .find(|variable| variable.secret && variable.slot.is_none())
        {
            return Err(Error::usage(format!(
                "the secret {} would go to every player",
                secret.name
            ))
            .hint(format!("name its player, from 0: 0:{}", secret.name)));
        }
        let opponents = spec.bundled_players(&source.manifest)?;
        let team = lineup::team(opponents.len(), &self.contest.team)?.ok_or_else(|| {
            Error::input(format!(
                "a round robin needs two sides, and this config has {}",
                count(opponents.len(), "slot")
            ))
            .hint("name one side's slots with --team, or use `sandlot compare`")
        })?;
        let seatings = tournament::seatings(spec.players.len(), opponents.len(), &team);
        spec.seeds_needed = self.pairs * seatings.len() as u64 / 2;

        let progress = Arc::new(Progress::default());
        let control = progress.control()?;
        let plans = lineup::plans(&source, &spec, &opponents, &seatings, &control).await?;
        let batch =
            self.contest
                .batch
                .batch(2 * spec.seeds_needed, &self.contest.output, &source, true)?;
        let mut table = tournament::Tournament::new(
            plans.first(),
            lineup::labels(&plans, &seatings, spec.players.len()),
            seatings,
        );
        terminal::talk(&report::heading(plans.first(), batch.episodes));
        progress.begin(batch.episodes, batch.output.clone());
        let mut tally = |record: &Record| {
            table.add(record);
            ControlFlow::Continue(())
        };
        let conduct = batch
            .play(
                &Schedule {
                    plans: &plans,
                    episodes_per_seed: 2,
                    reports: &[CSV_FILE],
                },
                &control,
                &mut tally,
            )
            .await;
        progress.end();
        table.conduct = conduct?;
        table.finish();
        table.conduct.save(&table)?;
        table.conduct.write(CSV_FILE, &csv(&table))?;
        if self.contest.output.json {
            terminal::json(&table)
        } else {
            terminal::data(&screen(&table))
        }
        self.csv
            .map(|path| files::write_atomic(&path, csv(&table).as_bytes()))
            .transpose()?;
        let failed = table.voided.total() > 0
            || table
                .standings
                .iter()
                .any(|standing| standing.behaviour.failures > 0);
        Ok(report::close(&table.conduct, table.voided.host > 0, failed))
    }
}

const COUNTS: [&str; 5] = ["wins", "draws", "losses", "fallbacks", "failures"];

fn counts(
    Standing {
        wins,
        draws,
        losses,
        behaviour,
        ..
    }: &Standing,
) -> [String; 5] {
    [
        *wins,
        *draws,
        *losses,
        behaviour.fallbacks,
        behaviour.failures,
    ]
    .map(|count| count.to_string())
}

/// The same for people, who are told where the fallbacks are unknown.
fn counts_in_words(standing: &Standing) -> Vec<String> {
    let [wins, draws, losses, _, failures] = counts(standing);
    vec![
        wins,
        draws,
        losses,
        words::fallbacks(&standing.behaviour),
        failures,
    ]
}

/// Its share of the points against each player, in the order of the standings.
fn shares(table: &tournament::Tournament, own: &Standing, show: fn(f64) -> String) -> Vec<String> {
    table
        .standings
        .iter()
        .map(|other| {
            table.cross_table[own.index][other.index]
                .map(show)
                .unwrap_or_default()
        })
        .collect()
}

fn screen(table: &tournament::Tournament) -> String {
    let header = |first: &[&str], rest: Vec<String>| {
        first
            .iter()
            .map(|name| name.to_string())
            .chain(rest)
            .collect::<Vec<_>>()
    };
    let mut standings = vec![header(
        &["rank", "player", "Elo", "95% interval"],
        COUNTS.map(str::to_owned).to_vec(),
    )];
    let mut cross = vec![header(
        &["rank", "points against"],
        table
            .standings
            .iter()
            .map(|other| other.rank.to_string())
            .collect(),
    )];
    for own in &table.standings {
        let (rank, player) = (own.rank.to_string(), text::shorten(&own.player, 40));
        let rating = own
            .rating
            .map_or("n/a".to_owned(), |rating| format!("{rating:+.0}"));
        let interval = own
            .rating_interval
            .map_or("no pair counted".to_owned(), |[low, high]| {
                format!("{low:+.0} to {high:+.0}")
            });
        standings.push(header(
            &[&rank, &player, &rating, &interval],
            counts_in_words(own),
        ));
        cross.push(header(
            &[&rank, &player],
            shares(table, own, |share| format!("{:.0}%", share * 100.0)),
        ));
    }
    let figures: Vec<_> = (0..70).filter(|&column| column != 1).collect();
    let heading = format!(
        "{}, {}: {} {}",
        table.game,
        table.config,
        count(table.pairs, "pair"),
        report::conduct(table.runtime, &table.conduct)
    );
    let voided = words::voided(&table.voided, "pair")
        .map(|voided| format!("Void: {voided}\n"))
        .unwrap_or_default();
    let [standings, cross] = [standings, cross].map(|rows| terminal::table(&rows, &figures));
    format!(
        "{}\n\n{standings}\n{cross}\n{voided}Artifacts root: {}\n\n{}\n",
        printable(&heading),
        printable(&table.conduct.output),
        printable(&table.conclusion)
    )
}

fn csv(table: &tournament::Tournament) -> String {
    // A spreadsheet would run a name that starts like a formula.
    let quoted = |name: &str| {
        format!(
            "\"{}{}\"",
            if name.trim_start().starts_with(['=', '+', '-', '@']) {
                "'"
            } else {
                ""
            },
            printable(name).replace('"', "\"\"")
        )
    };
    let has_caveats = !table.caveats.list().is_empty();
    let against = table
        .standings
        .iter()
        .map(|other| quoted(&format!("against {}", other.player)));
    let header = ["rank", "player", "rating", "rating_low", "rating_high"]
        .into_iter()
        .chain(COUNTS)
        .map(str::to_owned)
        .chain(against)
        .chain(has_caveats.then(|| "caveats".to_owned()))
        .collect();
    let caveats = |own: &Standing| {
        let caveats = table.caveats.list().iter();
        let its = caveats.filter(|caveat| {
            caveat
                .player
                .as_ref()
                .is_none_or(|name| *name == own.player)
        });
        quoted(
            &its.map(|caveat| &*caveat.message)
                .collect::<Vec<_>>()
                .join("; "),
        )
    };
    let row = |own: &Standing| {
        let ratings = [
            own.rating,
            own.rating_interval.map(|ends| ends[0]),
            own.rating_interval.map(|ends| ends[1]),
        ];
        let ratings = ratings.map(|rating| {
            rating
                .map(|rating| format!("{rating:.1}"))
                .unwrap_or_default()
        });
        [
            &[own.rank.to_string(), quoted(&own.player)][..],
            &ratings,
            &counts(own),
            &shares(table, own, |share| format!("{share:.4}")),
            &Vec::from_iter(has_caveats.then(|| caveats(own))),
        ]
        .concat()
    };
    std::iter::once(header)
        .chain(table.standings.iter().map(row))
        .map(|cells: Vec<String>| cells.join(",") + "\r\n")
        .collect()
}
