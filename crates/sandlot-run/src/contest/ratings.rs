//! A field's ratings, as the pairs ended and with their luck taken out. Tournaments and leagues both
//! rate here.

use std::cmp::Ordering;

use sandlot_stats::{Pairs, Sample};
use schemars::JsonSchema;
use serde::Serialize;

/// Elo above the field's mean, and its 95% interval.
pub type Rating = (f64, [f64; 2]);

/// A player's figures with the luck taken out.
#[derive(Clone, Copy, Serialize, JsonSchema)]
pub struct AdjustedRating {
    /// Elo above the field's mean.
    pub rating: f64,
    /// At 95%.
    pub rating_interval: [f64; 2],
    /// Its share of the points.
    pub score: f64,
    /// Whether the ranks follow it. They do unless it is noisier than the plain rating.
    pub decides: bool,
}

/// One player of a field.
pub struct Rated {
    /// How many of its pairs count. With none, it has no figures.
    pub pairs: u64,
    /// Its share of the points.
    pub score: Option<f64>,
    /// From the pairs as they ended.
    pub plain: Option<Rating>,
    /// It is there if any pair of the field came with its luck.
    pub adjusted: Option<AdjustedRating>,
}

/// `pairings` gives two players and the first one's pairs.
pub fn rate(players: usize, pairings: &[([usize; 2], Pairs)]) -> Vec<Rated> {
    let has_luck = pairings.iter().any(|(_, pairs)| pairs.has_luck);
    let plain = fit(players, pairings, |pairs| pairs.counts.sample());
    let adjusted = has_luck.then(|| fit(players, pairings, |pairs| pairs.adjusted));
    let noise = |scores: fn(&Pairs) -> Sample| -> f64 {
        let samples = pairings.iter().map(|(_, pairs)| scores(pairs));
        samples.map(|it| it.squares_around(it.mean)).sum()
    };
    // The margin is for rounding, where there was no luck to take out.
    let decides = noise(|it| it.adjusted) <= noise(|it| it.counts.sample()) + 1e-6;
    let rated = |(player, plain): (usize, Option<Fit>)| {
        let adjusted = adjusted.as_ref().and_then(|all| all[player]);
        Rated {
            pairs: plain.map_or(0, |fit| fit.pairs),
            score: plain.map(|fit| fit.score),
            plain: plain.map(|fit| fit.rating),
            adjusted: adjusted.map(|fit| AdjustedRating {
                rating: fit.rating.0,
                rating_interval: fit.rating.1,
                score: fit.score,
                decides,
            }),
        }
    };
    plain.into_iter().enumerate().map(rated).collect()
}

/// The rating by which a player is ranked.
pub fn deciding(plain: Option<Rating>, adjusted: Option<AdjustedRating>) -> Option<Rating> {
    let adjusted = adjusted.filter(|it| it.decides);
    adjusted.map(|it| (it.rating, it.rating_interval)).or(plain)
}

/// The order of the standings, in which those with no rating come last.
pub fn best_first(one: Option<Rating>, other: Option<Rating>) -> Ordering {
    let elo = |rating: Option<Rating>| rating.map_or(f64::MIN, |(elo, _)| elo);
    elo(other).total_cmp(&elo(one))
}

#[derive(Clone, Copy)]
struct Fit {
    pairs: u64,
    score: f64,
    rating: Rating,
}

fn fit(
    players: usize,
    pairings: &[([usize; 2], Pairs)],
    scores: fn(&Pairs) -> Sample,
) -> Vec<Option<Fit>> {
    let samples = Vec::from_iter(pairings.iter().map(|(both, pairs)| (*both, scores(pairs))));
    let mut totals = vec![(0, 0.0); players];
    for &([one, other], sample) in &samples {
        for (player, share) in [(one, sample.mean), (other, 1.0 - sample.mean)] {
            totals[player].0 += sample.count;
            totals[player].1 += share * sample.count as f64;
        }
    }
    let fit = |((elo, error), (pairs, points)): ((f64, f64), (u64, f64))| {
        (pairs > 0).then(|| Fit {
            pairs,
            score: (points / pairs as f64).clamp(0.0, 1.0),
            rating: (elo, [elo - error, elo + error]),
        })
    };
    let ratings = sandlot_stats::ratings(players, &samples);
    ratings.into_iter().zip(totals).map(fit).collect()
}
