//! A tournament's standings, for the terminal and as CSV.

use sandlot_base::text;
use sandlot_base::text::{count, printable};
use sandlot_run::contest::tournament::{Standing, Tournament};

use super::words;
use crate::cli::{relay, report, terminal};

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
fn shares(table: &Tournament, own: &Standing, show: fn(f64) -> String) -> Vec<String> {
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

pub fn screen(table: &Tournament) -> String {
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
        report::how_it_ran(table.runtime, &table.run_info)
    );
    let voided = words::voided(&table.voided, "pair")
        .map(|voided| format!("Void: {voided}\n"))
        .unwrap_or_default();
    let [standings, cross] = [standings, cross].map(|rows| terminal::table(&rows, &figures));
    let callers = table.standings.iter().map(|own| {
        (
            text::shorten(&own.player, 40).into_owned(),
            &own.behaviour.llm,
        )
    });
    let calls = relay::usage_table(&relay::usage_rows(
        callers,
        table.run_info.llm_total.as_ref(),
    ));
    format!(
        "{}\n\n{standings}\n{cross}\n{calls}{voided}Artifacts root: {}\n\n{}\n",
        printable(&heading),
        printable(&table.run_info.output),
        printable(&table.conclusion)
    )
}

pub fn csv(table: &Tournament) -> String {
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
