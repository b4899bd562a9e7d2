use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// A seeded stream of chance. The mapping from words to numbers is our own and in integers, so
/// that no upgrade of a dependency can change a replay.
#[derive(Clone, Debug)]
pub struct Dice(ChaCha8Rng);

impl Dice {
    /// The same seed always gives the same stream.
    pub fn new(seed: u64) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        Self(ChaCha8Rng::from_seed(key))
    }

    /// A number from 0 to `sides - 1`.
    #[inline]
    pub fn below(&mut self, sides: usize) -> usize {
        ((u64::from(self.0.next_u32()) * sides as u64) >> 32) as usize
    }

    /// One of the items, each as likely as the others, if there are any.
    #[inline]
    pub fn choose<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }

    /// The place of one of `weights`, each as likely as its share, if any is above 0.
    pub fn by_weight(&mut self, weights: &[f64]) -> Option<usize> {
        const SIDES: usize = 1 << 30;
        let total = weights.iter().sum::<f64>();
        let mut left = total * (self.below(SIDES) as f64 + 0.5) / SIDES as f64;
        weights.iter().position(|weight| {
            left -= weight;
            left < 0.0
        })
    }

    /// One of at least one option, each as likely as the others.
    #[inline]
    pub fn pick<T: Copy, const N: usize>(&mut self, options: [T; N]) -> T {
        const { assert!(N > 0, "there is nothing to pick from") };
        options[self.below(N)]
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_stream_is_pinned() {
        let mut dice = super::Dice::new(7);
        assert_eq!(
            [(); 6].map(|()| dice.below(10_000)),
            [1729, 7641, 9164, 4659, 4478, 56]
        );
    }
}
