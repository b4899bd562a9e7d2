//! What a review calls the game's roles, situations and choices.

use sandlot_base::text;
use sandlot_core::Label;

use super::model::KINDS;
use crate::ninth::{Half, State};

/// The role of the side at bat.
pub const BATTING: &str = "batting";
/// The role of the other side.
pub const FIELDING: &str = "fielding";

pub const SHIFTS: [Label; 3] = [
    Label::new("standard", "plays the standard shift"),
    Label::new("pull", "plays the pull shift"),
    Label::new("spread", "plays the spread shift"),
];
/// Each approach without a steal, and then each with one.
pub const SETUPS: [Label; 6] = [
    Label::new("patient", "is patient"),
    Label::new("balanced", "is balanced"),
    Label::new("aggressive", "is aggressive"),
    Label::new("patient steal", "steals and is patient"),
    Label::new("balanced steal", "steals and is balanced"),
    Label::new("aggressive steal", "steals and is aggressive"),
];
pub const PITCHES: [Label; KINDS] = [
    Label::new("fastball corner", "throws a fastball to a corner"),
    Label::new("fastball edge", "throws a fastball to an edge"),
    Label::new("fastball centre", "throws a fastball to the centre"),
    Label::new("slider corner", "throws a slider to a corner"),
    Label::new("slider edge", "throws a slider to an edge"),
    Label::new("slider centre", "throws a slider to the centre"),
    Label::new("changeup corner", "throws a changeup to a corner"),
    Label::new("changeup edge", "throws a changeup to an edge"),
    Label::new("changeup centre", "throws a changeup to the centre"),
];
pub const SWINGS: [Label; 2] = [Label::new("take", "takes"), Label::new("swing", "swings")];

pub fn count(balls: u8, strikes: u8) -> String {
    format!("a {balls}-{strikes} count")
}

pub fn setup(can_steal: bool) -> String {
    match can_steal {
        true => "a set-up with a steal on".to_owned(),
        false => "a set-up".to_owned(),
    }
}

/// Such as "top 3, 1 out, bases 1-3, away 2 home 0".
pub fn moment(state: &State) -> String {
    let half = match state.half {
        Half::Top => "top",
        Half::Bottom => "bottom",
    };
    let bases = state.bases.iter().zip(['1', '2', '3']);
    let bases: String = bases
        .map(|(&on, base)| if on { base } else { '-' })
        .collect();
    let ([home, away], outs) = (state.scores, text::count(state.outs, "out"));
    let inning = state.inning;
    format!("{half} {inning}, {outs}, bases {bases}, away {away} home {home}")
}
