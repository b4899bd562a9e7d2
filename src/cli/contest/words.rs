//! A comparison in words, for the terminal and for its report.

use std::time::Duration;

use sandlot_base::text;
use sandlot_base::text::{count, printable};
use sandlot_run::contest::comparison::{Comparison, Design, ENOUGH};
use sandlot_run::contest::{Behaviour, Figure, Forecast, MetricFigures, Side, Voided, amount};
use sandlot_stats::{Adjusted, Estimate, Verdict};

use super::compare::MOST_PAIRS;
use crate::cli::{relay, report, terminal};

fn elo(value: Option<f64>) -> String {
    value.map_or("unbounded".to_owned(), |value| {
        format!("{:+.0}", value + 0.0)
    })
}

pub fn live(comparison: &Comparison) -> String {
    let show = |value: Option<f64>| {
        if comparison.counts_points() {
            elo(value)
        } else {
            value.map(amount).unwrap_or_default()
        }
    };
    let [low, estimate, high] = comparison.standing();
    let name = if comparison.counts_points() {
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
    figures.extend(
        comparison
            .metric
            .as_ref()
            .map(|it| ("Metric", metric(it, comparison))),
    );
    figures.extend(
        comparison
            .adjusted
            .as_ref()
            .map(|it| ("Adjusted", adjusted(it, &rough))),
    );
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
    let of = match (&comparison.metric, comparison.design) {
        (Some(metric), _) => format!("in {}", metric.field),
        (None, Design::Rank) => "places".to_owned(),
        (None, _) => "in score".to_owned(),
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
    figures.extend(
        comparison
            .forecast
            .as_ref()
            .map(|it| ("Estimate", forecast(it, comparison))),
    );
    figures
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn adjusted(adjusted: &Adjusted, rough: &str) -> String {
    let mut words = format!("{} with the luck taken out", percent(adjusted.score));
    if let Some([low, high]) = adjusted.interval {
        words += &format!(" (95%: {} to {}{rough})", percent(low), percent(high));
    }
    let elo = elo(adjusted.elo);
    match adjusted.variance_ratio {
        _ if !adjusted.decides => format!("{words}; the verdict rests on the plain score"),
        Some(ratio) => format!("{words}; Elo {elo}; as sure as {ratio:.1} times the pairs"),
        None => format!("{words}; Elo {elo}; every pair came to the same"),
    }
}

/// A number with about four digits.
fn number(value: f64) -> String {
    amount(value).trim_start_matches('+').to_owned()
}

fn metric(metric: &MetricFigures, comparison: &Comparison) -> String {
    let [a, b] = [metric.a, metric.b].map(|mean| mean.map_or("n/a".to_owned(), number));
    let better = if metric.minimize { "less" } else { "more" };
    let whose = match metric.shared && comparison.design == Design::Pairs {
        true => "; it is one number for the episode, and counts for the side in slot 0",
        false => "",
    };
    format!("{}: A {a}, B {b}; {better} is better{whose}", metric.field)
}

fn forecast(forecast: &Forecast, comparison: &Comparison) -> String {
    let unit = comparison.unit();
    let Some((pairs, seconds)) = forecast.pairs.zip(forecast.seconds) else {
        return format!("n/a, as no two {unit}s came out differently");
    };
    if pairs > MOST_PAIRS {
        return format!("that gap takes more than the {MOST_PAIRS} {unit}s that a run can have");
    }
    let gap = match comparison.counts_points() {
        true => format!("A's score {}% from even", forecast.gap),
        false => format!("a margin of {}", forecast.gap),
    };
    let time = Duration::try_from_secs_f64(seconds.max(1.0).round());
    let time = time.map_or("ages".to_owned(), |it| {
        humantime::format_duration(it).to_string()
    });
    // The two largest units are enough for an estimate.
    let time: Vec<_> = time.split(' ').take(2).collect();
    let plain = forecast.plain_pairs;
    let plain = plain.map_or(String::new(), |it| {
        format!("; with --plain, {}", count(it, unit))
    });
    format!(
        "--{unit}s {pairs}, about {}, finds {gap} four times in five{plain}",
        time.join(" ")
    )
}

/// Half the width of its 95% interval, or the larger half.
fn error_of(figure: Figure) -> Option<f64> {
    let [low, high] = figure.interval?;
    Some((high - figure.mean).max(figure.mean - low))
}

fn share_with_error(figure: Figure) -> String {
    let error = error_of(figure).map(|error| format!(" ± {:.1}", (100.0 * error).max(0.1)));
    percent(figure.mean) + &error.unwrap_or_default()
}

/// The mean gets as many decimals as its error needs.
fn number_with_error(figure: Figure) -> String {
    let Some(error) = error_of(figure).map(number) else {
        return number(figure.mean);
    };
    let decimals = error.rsplit('.').next().map_or(2, str::len);
    format!("{:.decimals$} ± {error}", figure.mean)
}

/// A row for each side in each slot, under a header. A column with nothing in it is left out.
pub fn slots(comparison: &Comparison) -> Vec<Vec<String>> {
    let metric = comparison.metric.as_ref().map_or("", |it| &it.field);
    let header = [
        "side",
        "slot",
        "wins",
        "draws",
        "losses",
        "points",
        "adjusted",
        "mean score",
        metric,
        "margin",
    ];
    let mut rows = vec![header.map(str::to_owned)];
    for (name, side) in [("A", &comparison.a), ("B", &comparison.b)] {
        for (slot, own) in &side.slots {
            let margin = comparison.margin_by_slot.get(slot).filter(|_| name == "A");
            let margin = margin.and_then(|margin| {
                Some(Figure {
                    mean: margin.mean?,
                    interval: margin.interval,
                })
            });
            let points = own.points.filter(|_| comparison.counts_points());
            rows.push([
                name.to_owned(),
                slot.to_string(),
                own.wins.to_string(),
                own.draws.to_string(),
                own.losses.to_string(),
                points.map(share_with_error).unwrap_or_default(),
                own.adjusted.map(share_with_error).unwrap_or_default(),
                own.mean_score
                    .map_or("n/a".to_owned(), |score| format!("{score:.2}")),
                own.metric.map(number_with_error).unwrap_or_default(),
                margin.map(number_with_error).unwrap_or_default(),
            ]);
        }
    }
    if rows.len() == 1 {
        return vec![vec!["no episode counts".to_owned()]];
    }
    let is_used = |column: &usize| rows[1..].iter().any(|row| !row[*column].is_empty());
    let used: Vec<_> = (0..header.len()).filter(is_used).collect();
    let cells = |row: &[String; _]| used.iter().map(|&column| row[column].clone()).collect();
    rows.iter().map(cells).collect()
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
        slots(comparison),
    );
    let slots = terminal::table(&slots, &Vec::from_iter(1..slots[0].len()));
    let calls = relay::usage_table(&calls(comparison));
    format!(
        "{}\n\n{sides}\n{calls}{slots}\n{figures}\n{}\n",
        printable(&heading(comparison)),
        printable(&comparison.conclusion)
    )
}
