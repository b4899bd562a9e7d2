//! The game as two small graphs: the counts of a plate appearance, and the batters of a half-inning.
//! Every edge and every chance in them is found by playing the rules.

use std::collections::BTreeMap;

use sandlot_core::referee::Config;
use sandlot_core::{Bounded, Odds};
use serde::{Deserialize, Serialize};

use crate::ninth::rules::{Phase, Question, Setup, Thrown};
use crate::ninth::types::*;
use crate::ninth::{APPROACHES, BottomOfTheNinth, PITCH_TYPES, SHIFTS, odds};

/// The rules treat all corners alike, and all edges. So there are nine kinds of pitch.
pub const KINDS: usize = PITCH_TYPES.len() * SPOTS.len();
const SPOTS: [&[u8]; 3] = [&odds::CORNERS, &odds::EDGES, &[odds::CENTER]];
const CALLS: usize = Call::InPlay as usize + 1;
/// The ways in which a plate appearance ends. They follow its counts in [`CountNode::next`].
pub const WALK: usize = 0;
pub const STRIKEOUT: usize = 1;
pub const IN_PLAY: usize = 2;

/// A kind's type, and the zones that it stands for.
pub fn pitches_of(kind: usize) -> (PitchType, &'static [u8]) {
    (PITCH_TYPES[kind / SPOTS.len()], SPOTS[kind % SPOTS.len()])
}

pub fn kind_of(pitch_type: PitchType, zone: u8) -> usize {
    let spot = SPOTS.iter().position(|zones| zones.contains(&zone));
    pitch_type as usize * SPOTS.len() + spot.unwrap_or(0)
}

/// The settings, as a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Innings in a full game.
    pub innings: u8,
    /// Plate appearances in a half, at most.
    pub max_pa_per_half: u8,
    /// Pitches in a plate appearance, at most.
    pub max_pitches_per_pa: u8,
}

impl Limits {
    /// Those of a whole config, or why it is none of this game's.
    pub fn of_config(config: serde_json::Value) -> Result<Self, String> {
        Ok(Self::of(
            &Config::<BottomOfTheNinth>::read(config)?.settings,
        ))
    }

    /// Those of a config's settings.
    pub fn of(settings: &Settings) -> Self {
        Self {
            innings: settings.innings.0 as u8,
            max_pa_per_half: settings.max_pa_per_half.0 as u8,
            max_pitches_per_pa: settings.max_pitches_per_pa.0 as u8,
        }
    }

    /// Those of a state that a referee has sent. `None` if no config has them.
    pub(super) fn of_state(state: &State) -> Option<Self> {
        let limits = Self {
            innings: state.innings,
            max_pa_per_half: state.max_pa_per_half,
            max_pitches_per_pa: state.max_pitches_per_pa,
        };
        limits.are_valid().then_some(limits)
    }

    pub(super) fn are_valid(self) -> bool {
        sandlot_base::json::typed::<Settings>(&sandlot_base::json::value(&self)).is_ok()
    }

    /// The state before the first batter.
    pub fn first_state(self) -> State {
        let settings = Settings {
            innings: Bounded(self.innings.into()),
            max_pa_per_half: Bounded(self.max_pa_per_half.into()),
            max_pitches_per_pa: Bounded(self.max_pitches_per_pa.into()),
        };
        BottomOfTheNinth::start(&settings, &mut Vec::new()).state()
    }
}

/// A count at which a pitch is thrown.
pub struct CountNode {
    pub balls: u8,
    pub strikes: u8,
    key: usize,
    /// By call: the next count, or the number of counts plus the ending.
    pub next: [usize; CALLS],
}

/// Each place that can follow, with its chance. A place is the next batter, or at the end of the
/// half the number of batters plus the runs of the half.
pub type Chances = Vec<(usize, f64)>;

/// The start of a plate appearance, whatever the inning and the score.
pub struct Batter {
    /// The runs that the half has had. They follow from the batters, the outs and the runners.
    pub runs: u16,
    pub walk: usize,
    pub strikeout: usize,
    /// By shift.
    pub in_play: [Chances; 3],
    /// It is empty if nobody can steal. The plate appearance goes on, unless the half is over.
    pub steal: Chances,
}

/// Each call that can come of a pitch, with its chance for each kind.
pub type CallChances = Vec<(Call, [f64; KINDS])>;

pub struct Model {
    pub limits: Limits,
    /// By approach: without a swing, and with one.
    pub calls: [[CallChances; 2]; 3],
    /// Each comes before those that it leads to.
    pub counts: Vec<CountNode>,
    /// Each comes before those that its plate appearance leads to.
    pub batters: Vec<Batter>,
    batter_keys: Vec<BatterKey>,
}

/// The plate appearances, the outs and the bases as one number, which sorts in that order.
type BatterKey = usize;

fn batter_key(state: &State) -> BatterKey {
    let bases = state
        .bases
        .iter()
        .fold(0, |bits, &on| 2 * bits + usize::from(on));
    usize::from(state.plate_appearances) << 16 | usize::from(state.outs) << 8 | bases
}

/// The same for the pitches, the balls and the strikes.
fn count_key(state: &State) -> usize {
    usize::from(state.pitches) << 16 | usize::from(state.balls) << 8 | usize::from(state.strikes)
}

/// A set-up for the positions in which it makes no difference.
const ANY_SETUP: Setup = Setup {
    shift: Shift::Standard,
    approach: Approach::Balanced,
};

impl Model {
    pub fn new(limits: Limits) -> Self {
        let first = limits.first_state();
        let batters = reachable(first, batter_key, |state| {
            let next = Successors::of(state).into_all();
            next.filter(|next| next.half == first.half).collect()
        });
        let batter_keys: Vec<_> = batters.iter().map(batter_key).collect();
        let batter = |state: &State| Successors::of(state).into_batter(state, &batter_keys);
        Self {
            limits,
            calls: APPROACHES.map(|it| [false, true].map(|swing| calls(first, it, swing))),
            counts: counts(first),
            batters: batters.iter().map(batter).collect(),
            batter_keys,
        }
    }

    /// The most runs that a half can have.
    pub fn most_runs(&self) -> usize {
        self.limits.max_pa_per_half.into()
    }

    pub fn batter_at(&self, state: &State) -> Option<usize> {
        self.batter_keys.binary_search(&batter_key(state)).ok()
    }

    pub fn count_at(&self, state: &State) -> Option<usize> {
        let found = self
            .counts
            .binary_search_by_key(&count_key(state), |node| node.key);
        found.ok()
    }
}

/// One state for each key that can be reached, in the order of the keys.
fn reachable<Key: Ord>(
    first: State,
    key: fn(&State) -> Key,
    next: impl Fn(&State) -> Vec<State>,
) -> Vec<State> {
    let (mut found, mut unvisited) = (BTreeMap::new(), vec![first]);
    while let Some(state) = unvisited.pop() {
        found.entry(key(&state)).or_insert_with(|| {
            unvisited.extend(next(&state));
            state
        });
    }
    found.into_values().collect()
}

/// One way in which chance can go on until somebody is asked.
struct Branch {
    state: State,
    events: Vec<Event>,
    chance: f64,
}

fn branches(game: &BottomOfTheNinth, events: &[Event], chance: f64) -> Vec<Branch> {
    let mut odds = Odds::default();
    game.list_odds(&mut odds);
    let mut found = Vec::new();
    for (roll, share) in odds.probabilities() {
        let (mut game, mut events) = (game.clone(), events.to_vec());
        game.apply_roll(roll, &mut events);
        found.extend(branches(&game, &events, chance * share));
    }
    if found.is_empty() {
        found.push(Branch {
            state: game.state(),
            events: events.to_vec(),
            chance,
        });
    }
    found
}

/// Each way in which a pitch can go, with its call.
fn after_a_pitch(
    state: State,
    approach: Approach,
    kind: usize,
    swing: bool,
) -> Vec<(Call, Branch)> {
    let (pitch_type, zones) = pitches_of(kind);
    let thrown = Thrown {
        setup: Setup {
            approach,
            ..ANY_SETUP
        },
        pitch_type,
        zone: zones[0],
    };
    let mut game = BottomOfTheNinth::at(state, Phase::Swing(thrown));
    game.apply(Action::Swing { swing }, &mut Vec::new());
    let with_its_call = |branch: Branch| match branch.events.first() {
        Some(&Event::Pitch { call, .. }) => Some((call, branch)),
        _ => None,
    };
    let branches = branches(&game, &[], 1.0).into_iter();
    branches.filter_map(with_its_call).collect()
}

/// The chance of a call does not depend on the count, so the first pitch shows it.
fn calls(first: State, approach: Approach, swing: bool) -> CallChances {
    let mut calls = BTreeMap::new();
    for kind in 0..KINDS {
        for (call, branch) in after_a_pitch(first, approach, kind, swing) {
            let (_, chances) = calls.entry(call as usize).or_insert((call, [0.0; KINDS]));
            chances[kind] += branch.chance;
        }
    }
    calls.into_values().collect()
}

fn counts(first: State) -> Vec<CountNode> {
    let pitched = |state: &State| {
        let of = |swing| after_a_pitch(*state, ANY_SETUP.approach, 0, swing);
        of(false).into_iter().chain(of(true))
    };
    let ending = |branch: &Branch| {
        branch.events.iter().find_map(|event| match event {
            Event::PaEnd { outcome, .. } => Some(match outcome {
                Play::Walk => WALK,
                Play::Strikeout => STRIKEOUT,
                _ => IN_PLAY,
            }),
            _ => None,
        })
    };
    let states = reachable(first, count_key, |state| {
        let going_on = pitched(state).filter(|(_, branch)| ending(branch).is_none());
        going_on.map(|(_, branch)| branch.state).collect()
    });
    let node = |state: &State| {
        let mut next = [0; CALLS];
        for (call, branch) in pitched(state) {
            next[call as usize] = match ending(&branch) {
                Some(ending) => states.len() + ending,
                None => states.partition_point(|it| count_key(it) < count_key(&branch.state)),
            };
        }
        CountNode {
            balls: state.balls,
            strikes: state.strikes,
            key: count_key(state),
            next,
        }
    };
    states.iter().map(node).collect()
}

/// What can follow a batter in the top of the first inning. Every other half goes the same way.
/// A walk-off ends the last one early, which cannot change who wins.
struct Successors {
    walk: State,
    strikeout: State,
    in_play: [Vec<Branch>; 3],
    steal: Vec<Branch>,
}

impl Successors {
    fn of(state: &State) -> Self {
        let ended_by = |play| {
            let mut game = BottomOfTheNinth::at(*state, Phase::Pitch(ANY_SETUP));
            game.end_plate_appearance(play, &mut Vec::new());
            game.state()
        };
        let in_play = |shift| {
            let game = BottomOfTheNinth::at(*state, Phase::Chance(Question::Bases(shift)));
            branches(&game, &[], 1.0)
        };
        let mut stealing = BottomOfTheNinth::at(*state, Phase::Batting(ANY_SETUP.shift));
        let action = Action::PaSetupBatting {
            approach: ANY_SETUP.approach,
            steal: true,
        };
        stealing.apply(action, &mut Vec::new());
        Self {
            walk: ended_by(Play::Walk),
            strikeout: ended_by(Play::Strikeout),
            in_play: SHIFTS.map(in_play),
            steal: match stealing.phase() {
                Phase::Chance(_) => branches(&stealing, &[], 1.0),
                _ => Vec::new(),
            },
        }
    }

    fn into_all(self) -> impl Iterator<Item = State> {
        let branches = self.in_play.into_iter().flatten().chain(self.steal);
        let states = branches.map(|branch| branch.state);
        states.chain([self.walk, self.strikeout])
    }

    fn into_batter(self, state: &State, keys: &[BatterKey]) -> Batter {
        let runs = |of: &State| of.scores[state.half.batting()];
        let place = |next: &State| match next.half == state.half {
            true => keys.partition_point(|key| *key < batter_key(next)),
            false => keys.len() + usize::from(runs(next)),
        };
        let chances = |branches: Vec<Branch>| {
            Vec::from_iter(branches.iter().map(|it| (place(&it.state), it.chance)))
        };
        Batter {
            runs: runs(state),
            walk: place(&self.walk),
            strikeout: place(&self.strikeout),
            in_play: self.in_play.map(chances),
            steal: chances(self.steal),
        }
    }
}
