//! Bradley-Terry ratings from a round robin of pairs.

use std::f64::consts::LN_10;

use crate::{Sample, Z};

const ELO: f64 = 400.0 / LN_10;
/// Each pairing starts with this much of a pair won by either side, so that a player who wins
/// everything has a finite rating, and no interval has no width.
const PRIOR: f64 = 0.25;

/// Each player's Elo above the mean, and half the width of its 95% interval.
///
/// `pairings` gives two players and the first one's score in each of their pairs. The interval is
/// the sandwich estimate over pairs, since two episodes on one seed are not independent.
pub fn ratings(players: usize, pairings: &[([usize; 2], Sample)]) -> Vec<(f64, f64)> {
    let mut strengths = vec![0.0; players];
    let (mut inverse, mut noise) = (Vec::new(), Vec::new());
    for _ in 0..200 {
        // Adding a constant pins the mean, which the results leave free.
        let mut information = vec![vec![1.0 / players as f64; players]; players];
        let mut surprise = vec![0.0; players];
        noise.clear();
        for &([one, other], scores) in pairings {
            let expected = 1.0 / (1.0 + f64::exp(strengths[other] - strengths[one]));
            let pairs = scores.count as f64;
            // With the luck taken out a mean can leave 0 to 1, and no rating would fit it.
            let excess =
                pairs * (scores.mean.clamp(0.0, 1.0) - expected) + PRIOR * (1.0 - 2.0 * expected);
            let weight = (pairs + 2.0 * PRIOR) * expected * (1.0 - expected);
            for (player, opponent, sign) in [(one, other, 1.0), (other, one, -1.0)] {
                surprise[player] += sign * excess;
                information[player][player] += weight;
                information[player][opponent] -= weight;
            }
            let of_the_prior = PRIOR * (expected.powi(2) + (1.0 - expected).powi(2));
            noise.push(scores.squares_around(expected) + of_the_prior);
        }
        inverse = invert(information);
        let steps: Vec<f64> = inverse
            .iter()
            .map(|row| row.iter().zip(&surprise).map(|(a, b)| a * b).sum())
            .collect();
        let longest = steps
            .iter()
            .fold(0.0, |longest: f64, step| longest.max(step.abs()));
        strengths
            .iter_mut()
            .zip(steps)
            .for_each(|(strength, step)| *strength += step / longest.max(1.0));
        if longest < 1e-10 {
            break;
        }
    }
    let error = |row: &Vec<f64>| {
        let parts = pairings
            .iter()
            .zip(&noise)
            .map(|(([one, other], _), noise)| noise * (row[*one] - row[*other]).powi(2));
        Z * ELO * parts.sum::<f64>().sqrt()
    };
    strengths
        .iter()
        .zip(&inverse)
        .map(|(strength, row)| (ELO * strength, error(row)))
        .collect()
}

/// Gauss-Jordan in place. The matrix is positive definite, so it needs no pivoting.
fn invert(mut matrix: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    for pivot in 0..matrix.len() {
        let scale = std::mem::replace(&mut matrix[pivot][pivot], 1.0);
        matrix[pivot].iter_mut().for_each(|cell| *cell /= scale);
        let pivot_row = matrix[pivot].clone();
        for (_, row) in matrix
            .iter_mut()
            .enumerate()
            .filter(|(index, _)| *index != pivot)
        {
            let factor = std::mem::take(&mut row[pivot]);
            row.iter_mut()
                .zip(&pivot_row)
                .for_each(|(cell, above)| *cell -= factor * above);
        }
    }
    matrix
}
