//! The exact equilibrium, by backward induction over a matrix game at each count.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use super::rules::{call, scores};
use super::types::*;

const TINY: f64 = 1e-12;

/// How one count is played when neither side can be exploited.
pub struct Strategy {
    /// The batter's share of the point, from here on.
    pub value: f64,
    /// The chance of each of [`Pitch::ALL`].
    pub pitcher: Vec<f64>,
    /// The chance of each of [`Swing::ALL`].
    pub batter: Vec<f64>,
}

/// For every count at which a pitch can be thrown.
pub static EQUILIBRIUM: LazyLock<BTreeMap<Count, Strategy>> = LazyLock::new(|| {
    let mut solved = BTreeMap::new();
    for count in open_counts().into_iter().rev() {
        let value = |pitch, swing| value_in(&solved, count.after(call(Some(pitch), Some(swing))));
        let strategy =
            solve(&Pitch::ALL.map(|pitch| Swing::ALL.map(|swing| value(pitch, swing)).to_vec()));
        solved.insert(count, strategy);
    }
    solved
});

fn open_counts() -> BTreeSet<Count> {
    let (mut open, mut unvisited) = (BTreeSet::new(), vec![Count::default()]);
    while let Some(count) = unvisited.pop() {
        if count.ending().is_none() && open.insert(count) {
            let calls = Pitch::ALL
                .into_iter()
                .flat_map(|pitch| Swing::ALL.map(|swing| call(Some(pitch), Some(swing))));
            unvisited.extend(calls.map(|call| count.after(call)));
        }
    }
    open
}

/// The batter's share at any count, an ending included.
pub fn value(count: Count) -> f64 {
    value_in(&EQUILIBRIUM, count)
}

fn value_in(solved: &BTreeMap<Count, Strategy>, count: Count) -> f64 {
    match count.ending() {
        Some((_, winner)) => scores(winner)[BATTER],
        None => solved
            .get(&count)
            .map_or(f64::NAN, |strategy| strategy.value),
    }
}

/// A zero-sum game with payoffs from 0 to 1, which the rows' player keeps low.
fn solve(payoffs: &[Vec<f64>]) -> Strategy {
    let by_column: Vec<Vec<f64>> = (0..payoffs[0].len())
        .map(|column| payoffs.iter().map(|row| -row[column]).collect())
        .collect();
    let (rows, columns) = (undominated(payoffs), undominated(&by_column));
    // With payoffs above 0, the rows' chances over the value are the most weight that keeps every
    // column's payoff within 1. The columns' chances are that program's dual.
    let (width, mut basis) = (rows.len() + columns.len(), vec![None; columns.len()]);
    let constraint = |(index, column): (usize, &Vec<usize>)| {
        let slack = (0..columns.len()).map(|other| f64::from(u8::from(other == index)));
        rows.iter()
            .map(|row| payoffs[row[0]][column[0]] + 1.0)
            .chain(slack)
            .chain([1.0])
            .collect()
    };
    let mut table: Vec<Vec<f64>> = columns.iter().enumerate().map(constraint).collect();
    let mut costs: Vec<f64> = (0..=width)
        .map(|index| if index < rows.len() { -1.0 } else { 0.0 })
        .collect();
    while let Some(entering) = costs[..width].iter().position(|&cost| cost < -TINY) {
        let room = |line: &Vec<f64>| {
            if line[entering] > TINY {
                line[width] / line[entering]
            } else {
                f64::INFINITY
            }
        };
        let leaving = (0..table.len())
            .min_by(|&one, &other| room(&table[one]).total_cmp(&room(&table[other])))
            .unwrap_or(0);
        let pivot: Vec<f64> = table[leaving]
            .iter()
            .map(|cell| cell / table[leaving][entering])
            .collect();
        for line in table.iter_mut().chain([&mut costs]) {
            let factor = line[entering];
            line.iter_mut()
                .zip(&pivot)
                .for_each(|(cell, above)| *cell -= factor * above);
        }
        (table[leaving], basis[leaving]) = (pivot, Some(entering));
    }
    let spread = |size: usize, groups: &[Vec<usize>], weight: &dyn Fn(usize) -> f64| {
        let mut chances = vec![0.0; size];
        for (index, group) in groups.iter().enumerate() {
            group.iter().for_each(|&member| {
                chances[member] = weight(index).max(0.0) / costs[width] / group.len() as f64
            });
        }
        chances
    };
    let of_row = |row| {
        basis
            .iter()
            .position(|&basic| basic == Some(row))
            .map_or(0.0, |line| table[line][width])
    };
    Strategy {
        value: 1.0 / costs[width] - 1.0,
        pitcher: spread(payoffs.len(), &rows, &of_row),
        batter: spread(by_column.len(), &columns, &|column| {
            costs[rows.len() + column]
        }),
    }
}

/// The choices that no other is sometimes cheaper and never dearer than, with equal ones together.
fn undominated(costs: &[Vec<f64>]) -> Vec<Vec<usize>> {
    let is_as_good = |one: usize, other: usize| {
        costs[one]
            .iter()
            .zip(&costs[other])
            .all(|(own, theirs)| *own <= theirs + TINY)
    };
    let rivals = |choice| {
        (0..costs.len())
            .filter(|&other| is_as_good(other, choice))
            .collect::<Vec<_>>()
    };
    let groups = (0..costs.len()).map(|choice| (choice, rivals(choice)));
    groups
        .filter(|(choice, group)| {
            group[0] == *choice && group.iter().all(|&other| is_as_good(*choice, other))
        })
        .map(|(_, group)| group)
        .collect()
}
