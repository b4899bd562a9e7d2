//! Chance as a list of outcomes, from which a match draws and over which a solver sums.

use crate::Dice;

/// The [`Game::Roll`](crate::Game::Roll) of a game that has no chance to list.
#[derive(Clone, Copy, Debug)]
pub enum NoChance {}

/// What chance can do at one point in a game. Weights are whole numbers, so that a seed gives the
/// same draw on every machine.
#[derive(Clone, Debug)]
pub struct Odds<Roll> {
    weighted: Vec<(Roll, u32)>,
    total: usize,
}

impl<Roll> Default for Odds<Roll> {
    fn default() -> Self {
        Self {
            weighted: Vec::new(),
            total: 0,
        }
    }
}

impl<Roll: Copy> Odds<Roll> {
    /// Adds a roll whose probability is its share of all the weights, which may add up to 2^32 at
    /// most. The order of the rolls decides which one a seed draws.
    #[inline]
    pub fn add(&mut self, roll: Roll, weight: u32) {
        self.weighted.push((roll, weight));
        self.total += weight as usize;
    }

    /// Each roll that can happen, with its probability.
    pub fn probabilities(&self) -> impl Iterator<Item = (Roll, f64)> {
        self.weighted
            .iter()
            .filter(|&&(_, weight)| weight > 0)
            .map(|&(roll, weight)| (roll, f64::from(weight) / self.total as f64))
    }

    /// Draws one roll and empties the list. With nothing to draw, it leaves `dice` alone.
    #[inline]
    pub(crate) fn draw(&mut self, dice: &mut Dice) -> Option<Roll> {
        let mut drawn = None;
        if self.total > 0 {
            let mut left = dice.below(self.total);
            for &(roll, weight) in &self.weighted {
                if left < weight as usize {
                    drawn = Some(roll);
                    break;
                }
                left -= weight as usize;
            }
        }
        self.weighted.clear();
        self.total = 0;
        drawn
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loaded_die() -> Odds<char> {
        let mut odds = Odds::default();
        for (roll, weight) in [('a', 1), ('b', 0), ('c', 3)] {
            odds.add(roll, weight);
        }
        odds
    }

    #[test]
    fn weights_become_probabilities() {
        let listed: Vec<_> = loaded_die().probabilities().collect();
        assert_eq!(listed, [('a', 0.25), ('c', 0.75)]);
    }

    #[test]
    fn a_draw_takes_one_number_and_walks_the_rolls_in_order() {
        let (mut dice, mut same_dice) = (Dice::new(1), Dice::new(1));
        for _ in 0..100 {
            assert_eq!(Odds::<char>::default().draw(&mut dice), None);
            let expected = if same_dice.below(4) == 0 { 'a' } else { 'c' };
            assert_eq!(loaded_die().draw(&mut dice), Some(expected));
        }
    }
}
