//! A tournament's standings, for the terminal and as CSV.

use sandlot_base::text;
use sandlot_base::text::{count, printable};
use sandlot_run::contest::ratings::Rating;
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

fn rating_in_words(rating: Option<Rating>) -> [String; 2] {
    match rating {
        Some((elo, [low, high])) => [format!("{elo:+.0}"), format!("{low:+.0} to {high:+.0}")],
        None => ["n/a", "no pair counted"].map(str::to_owned),
    }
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
    let is_adjusted = table.adjusted_cross_table.is_some();
    let columns: &[_] = match is_adjusted {
        true => &[
            "rank",
            "player",
            "adjusted Elo",
            "95% interval",
            "plain Elo",
            "95% interval",
        ],
        false => &["rank", "player", "Elo", "95% interval"],
    };
    let mut standings = vec![header(columns, COUNTS.map(str::to_owned).to_vec())];
    let mut cross = vec![header(
        &[
            "rank",
            if is_adjusted {
                "plain points against"
            } else {
                "points against"
            },
        ],
        table
            .standings
            .iter()
            .map(|other| other.rank.to_string())
            .collect(),
    )];
    for own in &table.standings {
        let (rank, player) = (own.rank.to_string(), text::shorten(&own.player, 40));
        let adjusted = own.adjusted.map(|it| (it.rating, it.rating_interval));
        let adjusted = is_adjusted.then(|| rating_in_words(adjusted));
        let plain = rating_in_words(own.rating.zip(own.rating_interval));
        let ratings = adjusted.into_iter().flatten().chain(plain);
        standings.push(header(
            &[&rank, &player],
            ratings.chain(counts_in_words(own)).collect(),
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
    // These come last, so that the other columns stay where they are in every game.
    let adjusted_columns: &[_] = match table.adjusted_cross_table {
        Some(_) => &[
            "adjusted_rating",
            "adjusted_rating_low",
            "adjusted_rating_high",
        ],
        None => &[],
    };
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
        .chain(adjusted_columns.iter().map(|&name| name.to_owned()))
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
        let cells = |rating: Option<Rating>| {
            let numbers = rating.map(|(elo, [low, high])| [elo, low, high]);
            numbers.map_or(Default::default(), |all| all.map(|it| format!("{it:.1}")))
        };
        let ratings = cells(own.rating.zip(own.rating_interval));
        let adjusted = cells(own.adjusted.map(|it| (it.rating, it.rating_interval)));
        [
            &[own.rank.to_string(), quoted(&own.player)][..],
            &ratings,
            &counts(own),
            &shares(table, own, |share| format!("{share:.4}")),
            &Vec::from_iter(has_caveats.then(|| caveats(own))),
            &adjusted[..adjusted_columns.len()],
        ]
        .concat()
    };
    std::iter::once(header)
        .chain(table.standings.iter().map(row))
        .map(|cells: Vec<String>| cells.join(",") + "\r\n")
        .collect()
}
