//! Spall's simultaneous perturbation: one noisy comparison moves every parameter at once.

/// How far from the present point the first two probes are, and how far the first step goes.
const FIRST_REACH: f64 = 0.2;
const FIRST_STEP: f64 = 0.15;
/// Both shrink as these powers of the step's number, which are the ones that Spall recommends.
const REACH_DECAY: f64 = 0.101;
const STEP_DECAY: f64 = 0.602;
/// A freak result counts for no more than so many usual ones.
const LARGEST_LEAD: f64 = 2.0;

/// A search for the best point, with each coordinate from 0 to 1. Nothing in it depends on how many
/// steps are to come, so a search can be made longer.
#[derive(Clone, Debug)]
pub struct Spsa {
    /// The start, and the point after each step.
    path: Vec<Vec<f64>>,
    least_reach: Vec<f64>,
    squared_leads: f64,
}

impl Spsa {
    /// A probe differs from the present point by at least `least_reach` in each coordinate.
    pub fn new(start: Vec<f64>, least_reach: Vec<f64>) -> Self {
        Self {
            path: vec![start],
            least_reach,
            squared_leads: 0.0,
        }
    }

    /// The start, and the point after each step.
    pub fn path(&self) -> &[Vec<f64>] {
        &self.path
    }

    /// The two points to compare next. `signs` has a random 1 or -1 for each coordinate.
    pub fn probes(&self, signs: &[f64]) -> [Vec<f64>; 2] {
        let reach = self.shrunk(FIRST_REACH, REACH_DECAY);
        [1.0, -1.0].map(|side| {
            let reaches = self
                .least_reach
                .iter()
                .map(|least| side * reach.max(*least));
            self.moved(signs, reaches)
        })
    }

    /// Moves towards the better probe. `lead` is how far the first was ahead, in any unit: it is
    /// weighed against the leads so far, so that no game needs a step size of its own.
    pub fn step(&mut self, signs: &[f64], lead: f64) {
        self.squared_leads += lead * lead;
        let usual = (self.squared_leads / self.path.len() as f64).sqrt();
        let weight = match usual.is_normal() {
            true => (lead / usual).clamp(-LARGEST_LEAD, LARGEST_LEAD),
            false => 0.0,
        };
        let distance = weight * self.shrunk(FIRST_STEP, STEP_DECAY);
        self.path
            .push(self.moved(signs, std::iter::repeat(distance)));
    }

    /// The mean of the later half of the path, which has less noise than its last point.
    pub fn best(&self) -> Vec<f64> {
        let later = &self.path[self.path.len() / 2..];
        let mean = |index| later.iter().map(|point| point[index]).sum::<f64>() / later.len() as f64;
        (0..later[0].len()).map(mean).collect()
    }

    /// `libm` gives the same bits everywhere, so a search can be resumed on another machine.
    fn shrunk(&self, first: f64, decay: f64) -> f64 {
        first / libm::pow(self.path.len() as f64, decay)
    }

    fn moved(&self, signs: &[f64], distances: impl Iterator<Item = f64>) -> Vec<f64> {
        let present = &self.path[self.path.len() - 1];
        let moves = signs.iter().zip(distances);
        present
            .iter()
            .zip(moves)
            .map(|(from, (sign, distance))| (from + sign * distance).clamp(0.0, 1.0))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use rand_chacha::ChaCha8Rng;
    use rand_chacha::rand_core::*;

    use super::*;

    /// Each lead is the share of 16 games that the first probe won, less a half, times `unit`.
    fn search(seed: u64, optimum: [f64; 3], unit: f64) -> Vec<f64> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut chance = move || f64::from(random.next_u32()) / f64::from(u32::MAX);
        let loss = |point: Vec<f64>| -> f64 {
            let errors = point.iter().zip(optimum).map(|(value, best)| value - best);
            errors.map(|error| error * error).sum()
        };
        let mut search = Spsa::new(vec![0.5; 3], vec![0.0; 3]);
        for _ in 0..200 {
            let signs = [(); 3].map(|()| (chance() - 0.5).signum());
            let [first, second] = search.probes(&signs).map(loss);
            let wins = (0..16).filter(|_| chance() < 0.5 + second - first).count();
            search.step(&signs, (wins as f64 / 16.0 - 0.5) * unit);
        }
        search.best()
    }

    #[test]
    fn it_finds_an_optimum_through_noise_in_any_unit() {
        let optimum = [0.8, 0.15, 0.6];
        for seed in 0..50 {
            let best = search(seed, optimum, 1.0);
            for (found, wanted) in best.iter().zip(optimum) {
                assert!((found - wanted).abs() < 0.1, "seed {seed}: {best:?}");
            }
            assert_eq!(search(seed, optimum, 1024.0), best);
        }
    }

    #[test]
    fn it_stays_in_its_bounds_and_level_results_do_not_move_it() {
        let mut search = Spsa::new(vec![1.0, 0.5], vec![0.0, 0.5]);
        assert_eq!(search.probes(&[1.0, -1.0]), [[1.0, 0.0], [0.8, 1.0]]);
        for lead in [0.0, f64::MAX] {
            search.step(&[1.0, 1.0], lead);
            assert_eq!(search.best(), [1.0, 0.5]);
        }
    }
}
