//! Compares a playout with a second one: the same again, or with a secret draw changed.

use sandlot_base::{json, text};
use serde_json::Value;

use super::Chance;
use super::moves::{Move, Moves};
use super::playout::{Depth, Moment, Playout, Stage};
use crate::{Dice, Game, Slot, fault};

/// How many draws of one episode are changed, each in a playout of its own.
const REDRAWS: usize = 3;
/// How many characters are quoted before the first that differs.
const SHARED_SHOWN: usize = 20;

/// One onlooker, and a world that differs only in what it must not know.
struct Redraw {
    /// Its place among the onlookers.
    onlooker: usize,
    /// The draw that is changed, and perhaps a second that is given the first one's value.
    changed: Vec<usize>,
    values: Vec<Value>,
}

impl<G: Game> Stage<'_, G> {
    /// Raises a fault unless the same seed and script show everyone the same again.
    pub fn check_repetition<C: Chance<G>>(&self, seed: u64, script: &[Move], first: &Playout<C>) {
        let second = self.play_exactly::<C>(seed, &[], script);
        let mut differences = first
            .moments
            .iter()
            .zip(&second.moments)
            .flat_map(|(one, other)| {
                let sights = self.onlookers().zip(one.sights.iter().zip(&other.sights));
                sights.filter_map(|(onlooker, (one, other))| {
                    Some(format!("{}'s {}", who(onlooker), difference(one, other)?))
                })
            });
        let outcomes = [&first.outcome, &second.outcome].map(json::value);
        let in_the_outcome = || {
            Some(format!(
                "the outcome's {}",
                difference(&outcomes[0], &outcomes[1])?
            ))
        };
        if let Some(found) = differences.next().or_else(in_the_outcome) {
            fault::raise(format!(
                "chance comes from elsewhere than the seed, or state outlives its episode: with the same seed and moves, {found}"
            ));
        }
    }

    /// Raises a fault if an onlooker can tell a secret draw from another. Gives how many it compared.
    pub fn check_secrets<C: Chance<G>>(
        &self,
        seed: u64,
        script: &[Move],
        first: &Playout<C>,
    ) -> usize {
        let mut secrets = Vec::new();
        for moment in &first.moments {
            for (onlooker, draws) in moment.secrets.iter().enumerate() {
                secrets.extend(draws.iter().map(|&draw| (onlooker, draw, moment)));
            }
        }
        let (mut dice, mut compared) = (Dice::new(seed), 0);
        for _ in 0..REDRAWS {
            let Some(&(onlooker, draw, moment)) = dice.choose(&secrets) else {
                break;
            };
            let hidden = &moment.secrets[onlooker];
            if let Some(redraw) = redraw(&first.episode, onlooker, draw, hidden, &mut dice) {
                compared += usize::from(self.compare(seed, script, first, &redraw));
            }
        }
        compared
    }

    fn play_exactly<C: Chance<G>>(
        &self,
        seed: u64,
        forced: &[Value],
        script: &[Move],
    ) -> Playout<C> {
        self.play(
            (seed, forced),
            Moves::Exact(script),
            Depth::Thorough,
            &mut Vec::new(),
        )
    }

    /// Says whether the two worlds could be compared at all.
    fn compare<C: Chance<G>>(
        &self,
        seed: u64,
        script: &[Move],
        first: &Playout<C>,
        redraw: &Redraw,
    ) -> bool {
        let (draw, onlooker) = (redraw.changed[0], redraw.onlooker);
        let name = &first.episode.draws()[draw].name;
        let (old, new) = (&first.episode.draws()[draw].value, &redraw.values[draw]);
        let second = fault::catch(|| self.play_exactly::<C>(seed, &redraw.values, script));
        let second = second.unwrap_or_else(|mut broken| {
            broken.summary += &format!(" (with `{name}` drawn as {new} in place of {old})");
            fault::raise(broken)
        });
        let mut was_compared = false;
        for (one, other) in first.moments.iter().zip(&second.moments) {
            if !redraw.holds_at(one, other, &second.episode) {
                break;
            }
            was_compared |= draw < one.draws;
            if let Some(found) = difference(&one.sights[onlooker], &other.sights[onlooker]) {
                // It is no leak if the process that played this differs on the unchanged episode too.
                drop(second);
                self.check_repetition(seed, script, first);
                let who = who(self.onlookers().nth(onlooker).flatten());
                // This leaves on the trail just the moves that led there.
                self.play_exactly::<C>(seed, &[], &script[..one.moves]);
                fault::raise(format!(
                    "a secret leaks: {who} must not know `{name}`, but with {old} and with {new} its {found}"
                ));
            } else if one.asked != other.asked {
                break;
            }
        }
        was_compared
    }
}

impl Redraw {
    /// Whether the two worlds still differ only in the changed draws, and those are still secret.
    fn holds_at<G: Game>(&self, one: &Moment, other: &Moment, second: &impl Chance<G>) -> bool {
        let is_secret = |draw: &usize| {
            *draw >= one.draws
                || [one, other]
                    .iter()
                    .all(|it| it.secrets[self.onlooker].contains(draw))
        };
        let mut drawn = second.draws()[..other.draws].iter().zip(&self.values);
        one.draws == other.draws
            && drawn.all(|(draw, wanted)| draw.value == *wanted)
            && self.changed.iter().all(is_secret)
    }
}

/// Gives `draw` another value. If a later secret draw has that one, as cards from one deck may, the
/// two are swapped.
fn redraw<G: Game>(
    episode: &impl Chance<G>,
    onlooker: usize,
    draw: usize,
    hidden: &[usize],
    dice: &mut Dice,
) -> Option<Redraw> {
    let draws = episode.draws();
    let mut values: Vec<_> = draws.iter().map(|draw| draw.value.clone()).collect();
    let others: Vec<_> = draws[draw]
        .options
        .iter()
        .filter(|it| **it != values[draw])
        .collect();
    let new = *dice.choose(&others)?;
    let old = std::mem::replace(&mut values[draw], new.clone());
    let holds_it = |&&other: &&usize| {
        other > draw && values[other] == *new && !draws[other].options.contains(&old)
    };
    let mut changed = vec![draw];
    if let Some(&other) = hidden.iter().find(holds_it) {
        values[other] = old;
        changed.push(other);
    }
    Some(Redraw {
        onlooker,
        changed,
        values,
    })
}

fn who(onlooker: Option<Slot>) -> String {
    onlooker.map_or("a spectator".to_owned(), |slot| format!("slot {slot}"))
}

/// The first place at which two values differ, and what each has there.
fn difference(one: &Value, other: &Value) -> Option<String> {
    let path = json::first_difference(one, other)?;
    let [one, other] = [one, other].map(|value| {
        path.find_in(value)
            .map_or("missing".to_owned(), Value::to_string)
    });
    // Two pictures may be the same for a long way.
    let shared = one
        .chars()
        .zip(other.chars())
        .take_while(|(a, b)| a == b)
        .count();
    let skipped = shared.saturating_sub(SHARED_SHOWN);
    let [one, other] = [one, other].map(|side| {
        let rest: String = side.chars().skip(skipped).collect();
        format!(
            "{}{}",
            if skipped > 0 { "…" } else { "" },
            text::shorten(&rest, 60)
        )
    });
    Some(format!("{path} differs: {one} and {other}"))
}
