//! The part of a comparison's report that says where A and B play differently.

use maud::{Markup, html};
use sandlot_base::text;
use sandlot_core::review::Situation;
use sandlot_run::contest::reviews::PlayerReview;

use crate::cli::review::{VISIBLE, finding, mix, place, points};

const SITUATIONS_SHOWN: usize = 8;

/// The situations that both have met, the widest gap first.
fn widest_gaps([a, b]: &[PlayerReview; 2]) -> Vec<[&Situation; 2]> {
    let mut both = Vec::new();
    for own in &a.situations {
        let is_the_same = |it: &&Situation| (it.role, &it.situation) == (own.role, &own.situation);
        both.extend(b.situations.iter().find(is_the_same).map(|it| [own, it]));
    }
    let gap = |[a, b]: &[&Situation; 2]| (a.weight() - b.weight()).abs();
    both.retain(|pair| gap(pair) >= VISIBLE);
    both.sort_by(|one, other| gap(other).total_cmp(&gap(one)));
    both.truncate(SITUATIONS_SHOWN);
    both
}

/// The equilibrium's mix depends on the states that a side met, and more of them are more typical.
fn most_seen([a, b]: [&Situation; 2]) -> &Situation {
    if a.seen >= b.seen { a } else { b }
}

pub fn section(reviews: &[PlayerReview; 2], output: &str) -> Markup {
    let ([a, b], gaps) = (reviews, widest_gaps(reviews));
    html! {
        h2 { "Where A and B differ" }
        p {
            "Against the equilibrium, A's decisions lose " (points(a.lost)) " points a game, and B's "
            (points(b.lost)) ". That is from the first " (text::count(a.episodes, "episode")) "; "
            code { (text::shell_line(["sandlot", "review", output])) } " reads them all."
        }
        @if gaps.is_empty() { p { "No situation sets them apart." } } @else {
            table .differences {
                tr { th { "situation" } th .a { "A" } th .b { "B" } }
                @for pair in gaps { tr {
                    td { (place(pair[0])) br; small .skip { "equilibrium: " (mix(most_seen(pair).equilibrium.shares())) } }
                    @for side in pair { td { (finding(side)) br; small .skip { (mix(side.mix.shares())) } } }
                } }
            }
        }
    }
}
