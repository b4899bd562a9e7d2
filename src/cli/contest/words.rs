//! A comparison in words, for the terminal and for its report.

use sandlot_base::text;
use sandlot_base::text::{count, printable};
use sandlot_run::contest::comparison::{Comparison, Design, ENOUGH, Side};
use sandlot_run::contest::{Behaviour, Voided, amount};
use sandlot_stats::{Estimate, Verdict};

use crate::cli::{relay, report, terminal};

fn elo(value: Option<f64>) -> String {
    value.map_or("unbounded".to_owned(), |value| {
        format!("{:+.0}", value + 0.0)
    })
}

pub fn live(comparison: &Comparison) -> String {
    let show = |value: Option<f64>| {
        if comparison.design == Design::Pairs {
            elo(value)
        } else {
            value.map(amount).unwrap_or_default()
        }
    };
    let [low, estimate, high] = comparison.standing();
    let name = if comparison.design == Design::Pairs {
        "Elo"
    } else {
        "margin"
    };
    let estimate = estimate.and(low.or(high)).map(|_| {
        format!(
            ", {name} {} ({} to {})",
            show(estimate),
            show(low),
            show(high)
        )
    });
    let test = comparison.sprt.zip(comparison.llr).map(|(sprt, llr)| {
        format!(
            ", LLR {llr:.2} of {:.2}",
            sprt.bounds[usize::from(llr > 0.0)]
        )
    });
    estimate.into_iter().chain(test).collect()
}

pub fn heading(comparison: &Comparison) -> String {
    let Comparison {
        game,
        config,
        pairs,
        runtime,
        run_info,
        ..
    } = comparison;
    format!(
        "{game}, {config}: {} {}",
        count(*pairs, comparison.unit()),
        report::how_it_ran(*runtime, run_info)
    )
}

pub fn voided(voided: &Voided, unit: &str) -> Option<String> {
    (voided.total() > 0).then(|| format!("{} ({})", count(voided.total(), unit), voided.reasons()))
}

/// A count that the game does not report is not shown as 0.
pub fn fallbacks(behaviour: &Behaviour) -> String {
    match (behaviour.fallbacks_reported, behaviour.own_fallbacks) {
        (true, 0) => behaviour.fallbacks.to_string(),
        (true, own) => format!("{} ({own} its own)", behaviour.fallbacks),
        (false, 0) => "unknown".to_owned(),
        (false, own) => format!("{own} of its own"),
    }
}

/// Each figure with its name. One that is not defined says why.
pub fn figures(comparison: &Comparison) -> Vec<(&'static str, String)> {
    let Comparison {
        estimate, margin, ..
    } = comparison;
    let (unit, mut figures) = (comparison.unit(), Vec::new());
    let rough = if comparison.rough {
        format!("; rough, with under {ENOUGH} {unit}s")
    } else {
        String::new()
    };
    if comparison.is_one_sample() {
        let score = estimate.score.map(|score| {
            (
                "Score",
                format!("{:.1}%, in the one {unit} that there is", score * 100.0),
            )
        });
        let margin = margin
            .mean
            .map(|mean| ("Margin", format!("{}, per episode", amount(mean))));
        let voided = voided(&comparison.voided, unit).map(|voided| ("Void", voided));
        return [score, margin, voided].into_iter().flatten().collect();
    }
    let alike = |p: f64| {
        format!(
            "no interval, as every {unit} ended alike (sign test p {})",
            if p < 0.001 {
                "< 0.001".to_owned()
            } else {
                format!("= {p:.3}")
            }
        )
    };
    if let (Some(counts), Some(score)) = (comparison.pentanomial, estimate.score) {
        let Estimate {
            elo_interval,
            elo_bound,
            sign_test_p,
            los,
            normalized_elo,
            normalized_elo_error,
            ..
        } = *estimate;
        let figure = match (elo_interval, elo_bound) {
            (Some([low, high]), _) => {
                format!(
                    "{} (95%: {} to {}{rough})",
                    elo(estimate.elo),
                    elo(low),
                    elo(high)
                )
            }
            (_, Some(bound)) => format!(
                "n/a, as one side won everything; {} {} at 95%",
                if score > 0.5 { "at least" } else { "at most" },
                elo(Some(bound))
            ),
            _ => format!(
                "{}; {}",
                elo(estimate.elo),
                alike(sign_test_p.unwrap_or(1.0))
            ),
        };
        figures.push(("Elo", figure));
        figures.push((
            "Score",
            format!(
                "{:.1}%; pairs worth 0, ½, 1, 1½ and 2 points to A: {}",
                score * 100.0,
                text::list(counts.0)
            ),
        ));
        figures.push((
            "LOS",
            los.map_or(
                format!("n/a; {}", alike(sign_test_p.unwrap_or(1.0))),
                |los| {
                    format!(
                        "{:.1}% (the likelihood that A is the stronger{rough})",
                        los * 100.0
                    )
                },
            ),
        ));
        figures.extend(
            normalized_elo
                .zip(normalized_elo_error)
                .map(|(value, error)| ("nElo", format!("{value:+.1} ± {:.1}", error.max(0.1)))),
        );
    }
    let range = |[low, high]: [f64; 2]| format!("{} to {}", amount(low), amount(high));
    let of = if comparison.design == Design::Rank {
        "places"
    } else {
        "in score"
    };
    figures.push((
        "Margin",
        match (margin.mean, margin.interval) {
            (Some(mean), Some(interval)) => {
                format!(
                    "{} {of}, per episode (95%: {}{rough})",
                    amount(mean),
                    range(interval)
                )
            }
            (Some(mean), None) => {
                format!(
                    "{} {of}, per episode; {}",
                    amount(mean),
                    alike(margin.p.unwrap_or(1.0))
                )
            }
            (None, _) => format!("n/a, as no {unit} had scores"),
        },
    ));
    figures.extend(comparison.margin_bootstrap.as_ref().map(|found| {
        (
            "Bootstrap",
            format!("95%: {} (seed {})", range(found.interval), found.seed),
        )
    }));
    if let Some((sprt, llr)) = comparison.sprt.zip(comparison.llr) {
        let ([null, other], [low, high]) = (sprt.hypotheses, sprt.bounds);
        let verdict = match comparison.verdict {
            Some(Verdict::Undecided) | None => "undecided".to_owned(),
            Some(verdict) => {
                format!("{verdict:?} accepted. Figures taken at such a stop overstate that verdict")
            }
        };
        figures.push((
            "SPRT",
            format!(
                "{null} against {other}: LLR {llr:.2}, between {low:.2} and {high:.2}: {verdict}"
            ),
        ));
    }
    figures.extend(voided(&comparison.voided, unit).map(|voided| ("Void", voided)));
    figures
}

/// A row for each side in each slot, under a header.
pub fn slots(comparison: &Comparison) -> Vec<Vec<String>> {
    let mut rows = vec![
        ["side", "slot", "wins", "draws", "losses", "mean score"]
            .map(str::to_owned)
            .to_vec(),
    ];
    for (name, side) in [("A", &comparison.a), ("B", &comparison.b)] {
        rows.extend(side.slots.iter().map(|(slot, own)| {
            let score = own
                .mean_score
                .map_or("n/a".to_owned(), |score| format!("{score:.2}"));
            vec![
                name.to_owned(),
                slot.to_string(),
                own.wins.to_string(),
                own.draws.to_string(),
                own.losses.to_string(),
                score,
            ]
        }));
    }
    rows
}

pub fn sides(comparison: &Comparison) -> Vec<Vec<String>> {
    let row = |(
        name,
        Side {
            player, behaviour, ..
        },
    ): (&str, &Side)| {
        let counts = [fallbacks(behaviour), behaviour.failures.to_string()];
        [
            &[name.to_owned(), text::shorten(player, 48).into_owned()],
            &counts[..],
            &[report::latency(behaviour.latency.as_ref())],
        ]
        .concat()
    };
    let header = [
        "side",
        "player",
        "fallbacks",
        "failures",
        "reply median / p99 / max",
    ]
    .map(str::to_owned)
    .to_vec();
    vec![header, row(("A", &comparison.a)), row(("B", &comparison.b))]
}

pub fn calls(comparison: &Comparison) -> Vec<Vec<String>> {
    let sides = [("A", &comparison.a), ("B", &comparison.b)];
    let sides = sides.map(|(name, side)| (name.to_owned(), &side.behaviour.llm));
    relay::usage_rows(sides.into_iter(), comparison.run_info.llm_total.as_ref())
}

/// A line for each figure, after its name.
pub fn lines(figures: impl Iterator<Item = (&'static str, String)>) -> String {
    figures
        .map(|(name, figure)| terminal::line(terminal::DIM, &format!("{name:<9}"), &figure))
        .collect()
}

pub fn screen(comparison: &Comparison, watch: Option<String>, report: &str) -> String {
    let watch = watch.map(|command| ("Loss", command));
    let figures = figures(comparison)
        .into_iter()
        .chain(watch)
        .chain([("Report", report.to_owned())]);
    let figures = lines(figures);
    let (sides, slots) = (
        terminal::table(&sides(comparison), &[2, 3]),
        terminal::table(&slots(comparison), &[1, 2, 3, 4, 5]),
    );
    let calls = relay::usage_table(&calls(comparison));
    format!(
        "{}\n\n{sides}\n{calls}{slots}\n{figures}\n{}\n",
        printable(&heading(comparison)),
        printable(&comparison.conclusion)
    )
}
