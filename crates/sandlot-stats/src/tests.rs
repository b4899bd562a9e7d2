use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::*;

#[track_caller]
fn near(found: impl Into<Option<f64>>, expected: f64, tolerance: f64) {
    let found = found.into().unwrap();
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not {expected}"
    );
}

fn below(chance: &mut ChaCha8Rng, sides: usize) -> usize {
    chance.next_u32() as usize % sides
}

/// The counts, and the figures that it gives for them, are from fastchess's tests (MIT licence).
#[test]
fn known_counts_give_known_figures() {
    use Model::{Logistic, Normalized};
    for (counts, bounds, model, llr, [elo, error, normalized, los]) in [
        (
            [365, 16618, 36229, 16974, 390],
            [0.0, 2.0],
            Normalized,
            2.25,
            [1.00, 0.92, 1.96, 98.31],
        ),
        (
            [127, 4883, 10712, 5150, 104],
            [-1.75, 0.25],
            Normalized,
            3.01,
            [1.83, 1.70, 3.58, 98.26],
        ),
        (
            [223, 9863, 21279, 10037, 246],
            [0.5, 2.5],
            Logistic,
            -3.07,
            [0.92, 1.21, 1.79, 93.20],
        ),
        (
            [871, 26175, 55983, 26678, 821],
            [0.0, 2.0],
            Logistic,
            -4.98,
            [0.63, 0.75, 1.22, 95.06],
        ),
        (
            [34, 54, 63, 64, 75],
            [0.0, 5.0],
            Normalized,
            1.30,
            [55.58, 27.65, 57.94, 100.0],
        ),
        (
            [332, 433, 498, 333, 334],
            [0.0, 5.0],
            Normalized,
            -1.86,
            [-8.64, 10.33, -9.17, 5.05],
        ),
        (
            [7895, 8757, 5685, 568, 9999],
            [0.0, 5.0],
            Normalized,
            -58.13,
            [-21.04, 2.95, -19.01, 0.0],
        ),
        (
            [3, 0, 5, 0, 1],
            [0.0, 5.0],
            Normalized,
            -0.06,
            [-78.52, 162.75, -86.86, 14.44],
        ),
        (
            [3, 0, 6, 0, 1],
            [0.0, 5.0],
            Normalized,
            -0.06,
            [-70.44, 143.13, -81.89, 14.59],
        ),
    ] {
        let (counts, estimate) = (Pentanomial(counts), Pentanomial(counts).estimate());
        near(
            Sprt::new(model, bounds, 0.05, 0.05).unwrap().llr(&counts),
            llr,
            0.01,
        );
        near(estimate.elo, elo, 0.01);
        near(estimate.elo_error, error, 0.01);
        near(estimate.normalized_elo, normalized, 0.01);
        near(estimate.los.map(|los| los * 100.0), los, 0.01);
    }
    near(
        Sprt::new(Normalized, [0.0, 5.0], 0.05, 0.05)
            .unwrap()
            .llr(&Pentanomial([0, 0, 0, 0, 5550])),
        111.82,
        0.03,
    );
}

#[test]
fn degenerate_counts_give_no_false_precision() {
    assert!(Pentanomial::default().estimate().score.is_none());
    let [won, lost, level, wide] = [
        [0, 0, 0, 0, 20],
        [20, 0, 0, 0, 0],
        [0, 0, 9, 0, 0],
        [0, 0, 1, 0, 3],
    ]
    .map(|n| Pentanomial(n).estimate());
    near(won.elo_bound, 277.4, 0.05);
    near(lost.elo_bound, -277.4, 0.05);
    assert_eq!(
        (won.elo, won.los, won.sign_test_p),
        (None, None, Some(2f64.powi(-19)))
    );
    assert_eq!(
        (level.elo, level.elo_interval, level.sign_test_p),
        (Some(0.0), None, Some(1.0))
    );
    assert!(matches!(
        (wide.elo_interval, wide.elo_error),
        (Some([Some(_), None]), None)
    ));
}

#[test]
fn the_test_is_finite_for_any_counts_and_the_widest_bounds() {
    for (model, widest) in [(Model::Normalized, 200.0), (Model::Logistic, 2000.0)] {
        let test = Sprt::new(model, [-widest, widest], 0.05, 0.05).unwrap();
        for code in 0..3usize.pow(5) {
            let counts = Pentanomial(std::array::from_fn(|cell| {
                [0, 1, 100_000][code / 3usize.pow(cell as u32) % 3]
            }));
            assert!(test.llr(&counts).is_finite(), "{counts:?}");
        }
        assert!(Sprt::new(model, [0.0, widest + 1.0], 0.05, 0.05).is_err());
    }
}

#[test]
fn equal_policies_pass_the_sequential_test_as_often_as_alpha_says() {
    const RUNS: usize = 600;
    for alpha in [0.05, 0.2] {
        let (test, mut chance) = (
            Sprt::new(Model::Normalized, [0.0, 80.0], alpha, 0.05).unwrap(),
            ChaCha8Rng::seed_from_u64(1),
        );
        let mut run = || {
            let mut counts = Pentanomial::default();
            while test.verdict(test.llr(&counts)) == Verdict::Undecided {
                counts.0[(0..2)
                    .map(|_| [0, 0, 1, 2, 2][below(&mut chance, 5)])
                    .sum::<usize>()] += 1;
            }
            test.verdict(test.llr(&counts))
        };
        let false_positives = (0..RUNS).filter(|_| run() == Verdict::H1).count();
        near(
            false_positives as f64 / RUNS as f64,
            alpha,
            2.5 * (alpha * (1.0 - alpha) / RUNS as f64).sqrt(),
        );
    }
}

fn sample(values: &[f64]) -> Sample {
    let mut sample = Sample::default();
    values.iter().for_each(|&value| sample.add(value));
    sample
}

#[test]
fn paired_differences_get_students_interval() {
    let found = sample(&[3.0, -1.0, 4.0, 1.0, -2.0, 5.0, 0.0, 2.0]).summary();
    for (found, expected) in [
        (found.t, 1.732),
        (found.p, 0.127),
        (found.interval.map(|ends| ends[0]), -0.548),
        (found.interval.map(|ends| ends[1]), 3.548),
    ] {
        near(found, expected, 0.001);
    }
    near(
        sample(&[-1.0, 1.0]).summary().interval.unwrap()[1],
        12.706,
        0.001,
    );
    near(
        sample(&[-1.0, 0.0, 1.0]).summary().interval.unwrap()[1] * 3f64.sqrt(),
        4.303,
        0.001,
    );
    let alike = sample(&[0.1; 5]).summary();
    assert_eq!(
        (alike.interval, alike.t, alike.p),
        (None, None, Some(0.0625))
    );
}

#[test]
fn blocks_are_not_judged_early_or_without_variance() {
    let test = Sprt::new(Model::Margin, [0.0, 1.0], 0.05, 0.05).unwrap();
    assert_eq!(
        [&[1.0, 3.0].repeat(14), &vec![2.0; 99]].map(|values| test.llr_of_blocks(&sample(values))),
        [0.0; 2]
    );
    near(
        test.llr_of_blocks(&sample(&[1.0, 3.0].repeat(15))),
        43.5,
        1e-9,
    );
}

#[test]
fn a_bootstrap_follows_the_skew() {
    let (values, mut chance) = (
        [vec![0.0; 38], vec![100.0; 2]].concat(),
        ChaCha8Rng::seed_from_u64(1),
    );
    assert_eq!(
        bootstrap(&values, |sides| below(&mut chance, sides)),
        [0.0, 12.5]
    );
}

#[test]
fn ratings_agree_with_elo_for_two_and_stay_finite_for_a_sweep() {
    let counts = Pentanomial([340, 540, 630, 640, 750]);
    let [(first, error), (second, _)] = ratings(2, &[([0, 1], counts.sample())])[..] else {
        panic!()
    };
    near(counts.estimate().elo, first - second, 0.1);
    near(counts.estimate().elo_error, 2.0 * error, 0.1);

    let (sweep, even) = (Pentanomial([0, 0, 0, 0, 50]), Pentanomial([0, 0, 50, 0, 0]));
    let [sweep, even] = [sweep, even].map(|counts| counts.sample());
    let rated = ratings(3, &[([0, 1], sweep), ([0, 2], sweep), ([1, 2], even)]);
    assert!(
        rated[0].0 > 500.0
            && rated
                .iter()
                .all(|(rating, error)| rating.is_finite() && *error > 1.0),
        "{rated:?}"
    );
    near(rated[1].0, rated[2].0, 1e-6);
}

#[test]
fn the_exact_test_counts_every_way_that_the_leads_could_have_fallen() {
    for (counts, p) in [
        ([2, 0, 1, 0, 0], 0.5),
        ([0, 0, 0, 0, 6], 2.0 / 64.0),
        ([0, 1, 9, 0, 4], 4.0 / 32.0),
        ([1, 0, 0, 1, 3], 12.0 / 32.0),
        ([0, 0, 5, 0, 0], 1.0),
        ([3, 1, 0, 1, 3], 1.0),
    ] {
        near(Pentanomial(counts).exact_p(), p, 1e-12);
    }
}

#[test]
fn the_adjustment_decides_only_where_it_has_helped() {
    let pairs = |count: usize, luck: fn(usize) -> Option<f64>| {
        let mut pairs = Pairs::default();
        (0..count).for_each(|index| pairs.add(index % 5, luck(index % 5)));
        pairs.adjusted()
    };
    let helpful = |cell| Some((cell as f64 - 2.0) / 5.0);
    let found = pairs(50, helpful).unwrap();
    near(found.variance_ratio, 25.0, 1e-9);
    near(found.score, 0.5, 1e-12);
    assert!(found.decides && !pairs(9, helpful).unwrap().decides);
    assert!(!pairs(50, |cell| Some(2.0 - cell as f64)).unwrap().decides);
    assert!(!pairs(50, |_| Some(0.0)).unwrap().decides);
    assert!(pairs(50, |_| None).is_none());
    let all_luck = pairs(50, |cell| Some(cell as f64 / 4.0 - 0.3)).unwrap();
    assert!(all_luck.interval.is_none() && all_luck.decides && all_luck.p < Some(1e-9));
    let level = pairs(50, |cell| Some(cell as f64 / 4.0 - 0.5 + 1e-16)).unwrap();
    assert_eq!((level.decides, level.p), (true, Some(1.0)));
}

#[test]
fn a_gap_of_half_a_deviation_takes_32_values_to_find() {
    let values = sample(&[-1.0, 0.0, 1.0]);
    assert_eq!(values.needed_to_find(0.5), Some(32));
    assert_eq!(sample(&[1.0, 1.0]).needed_to_find(0.5), None);
}
