//! The game's chances, in ten-thousandths.

use super::types::{Approach, PitchType, Shift};

pub(crate) const STEAL: i32 = 7000;
/// Of an out on a ball in play.
pub const FLY: i32 = 5000;

pub(crate) const CENTER: u8 = 5;
pub(crate) const EDGES: [u8; 4] = [2, 4, 6, 8];
pub(crate) const CORNERS: [u8; 4] = [1, 3, 7, 9];

fn by_zone(zone: u8, [center, edge, corner]: [i32; 3]) -> i32 {
    match zone {
        CENTER => center,
        _ if zone.is_multiple_of(2) => edge,
        _ => corner,
    }
}

/// That a swing meets the ball.
pub fn contact(pitch_type: PitchType, zone: u8) -> i32 {
    by_zone(zone, [9000, 7800, 6500]) + [0, -800, -1200][pitch_type as usize]
}

/// That a pitch with no swing is a strike.
pub fn called_strike(pitch_type: PitchType, zone: u8, approach: Approach) -> i32 {
    by_zone(zone, [9000, 6500, 3500])
        + [0, -1600, -2400][pitch_type as usize]
        + [-600, 0, 700][approach as usize]
}

/// Given contact.
pub fn foul(approach: Approach) -> i32 {
    [5000, 4700, 4600][approach as usize]
}

/// Of a fair ball being worth 0 (an out) to 4 bases.
pub fn in_play(shift: Shift) -> [i32; 5] {
    match shift {
        Shift::Standard => [6200, 2200, 900, 200, 500],
        Shift::Pull => [6600, 1500, 900, 200, 800],
        Shift::Spread => [5500, 3500, 600, 200, 200],
    }
}
