//! The last sentence of a comparison.

use sandlot_base::text::count;

use super::comparison::{Comparison, Finding};

/// What to do, for someone who will read nothing else.
pub fn conclusion(comparison: &Comparison) -> String {
    let Comparison {
        pairs,
        estimate,
        sprt,
        ..
    } = comparison;
    let played = count(*pairs, comparison.unit());
    let evidence = evidence(comparison, "A", "A's");
    let is_plainly_behind =
        comparison.standing()[2].is_some_and(|high| high < 0.0) || estimate.score == Some(0.0);
    let is_level = match comparison.deciding_adjusted() {
        Some(adjusted) => adjusted.interval.is_none() && adjusted.p == Some(1.0),
        None => estimate.score == Some(0.5) && estimate.los.is_none() && *pairs > 1,
    };
    let noise = match comparison.deciding_adjusted() {
        Some(_) => "noise",
        None => "luck",
    };
    let not_luck = format!(", which {noise} does not explain");
    // What was found, what to do about it, and what may be added to the evidence.
    let (found, advice, gloss) = match (comparison.finding, sprt.map(|sprt| sprt.hypotheses)) {
        (Finding::Better, _) => ("better than B".to_owned(), ", so use A", not_luck),
        (Finding::Worse, _) => ("worse than B".to_owned(), ", so keep B", not_luck),
        (Finding::NotWorse, hypotheses) => {
            let allowed = hypotheses.map_or(0.0, |[null, _]| -null);
            (
                format!("not worse than B by {allowed}"),
                ", so it is safe to use",
                String::new(),
            )
        }
        (Finding::NotBetter, _) if is_plainly_behind => (
            "not better than B, and may be worse".to_owned(),
            ", so keep B",
            String::new(),
        ),
        (Finding::NotBetter, _) => (
            "not better than B by the gap that was tested".to_owned(),
            ", so keep B",
            String::new(),
        ),
        (Finding::Unclear, Some(_)) => {
            let open = format!("The test has not decided: {evidence}");
            return comparison.caveats.sentence(
                &format!("{open}; --resume with more --pairs goes on"),
                &open,
            );
        }
        (Finding::Unclear, None) if is_level => {
            let but_for_luck = comparison
                .deciding_adjusted()
                .map_or("", |_| ", but for luck");
            let level = format!(
                "Neither is better: A and B came out level in each of {played}{but_for_luck}"
            );
            return comparison.caveats.sentence(&level, &level);
        }
        (Finding::Unclear, None) => {
            let open = format!("Neither is clearly better: {evidence}, which {noise} can explain");
            let more = format!(
                "{open}; a new run with --pairs {} could detect a gap half as large",
                pairs * 4
            );
            return comparison.caveats.sentence(&more, &open);
        }
    };
    comparison.caveats.sentence(
        &format!("A is {found}{advice}: {evidence}{gloss}"),
        &format!("A seems {found} ({evidence})"),
    )
}

/// How the candidate fared, with the words for it as a subject and as an owner.
pub(super) fn evidence(comparison: &Comparison, who: &str, whose: &str) -> String {
    let played = count(comparison.pairs, comparison.unit());
    if let Some(adjusted) = comparison.deciding_adjusted() {
        let percent = adjusted.score * 100.0;
        return format!(
            "with the luck taken out, {who} took {percent:.1}% of the points over {played}"
        );
    }
    let metric = comparison.metric.as_ref();
    let of = metric.map_or(String::new(), |it| format!(" in {}", it.field));
    match comparison.estimate.score {
        Some(score) => format!(
            "{who} took {:.0}% of the points over {played}",
            score * 100.0
        ),
        None => format!(
            "{whose} margin{of} was {} over {played}",
            amount(comparison.margin.mean.unwrap_or(0.0))
        ),
    }
}

/// A signed number, with as many decimals as its size needs.
pub fn amount(value: f64) -> String {
    let decimals = if value == 0.0 {
        2
    } else {
        (1.0 - value.abs().log10().floor()).clamp(2.0, 8.0) as usize
    };
    format!("{value:+.decimals$}")
}
