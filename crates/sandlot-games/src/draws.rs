//! Chance in ten-thousandths, which is how the bundled games state their odds.

use sandlot_core::Dice;

/// The chance of something that always happens.
pub const CERTAIN: i32 = 10_000;

/// Draws from [`Dice`] in ten-thousandths.
pub trait Draws {
    /// A number from 0 to 9,999.
    fn draw(&mut self) -> i32;

    /// True with the given chance, in ten-thousandths.
    #[inline]
    fn happens(&mut self, chance: i32) -> bool {
        self.draw() < chance
    }
}

impl Draws for Dice {
    #[inline]
    fn draw(&mut self) -> i32 {
        self.below(CERTAIN as usize) as i32
    }
}
