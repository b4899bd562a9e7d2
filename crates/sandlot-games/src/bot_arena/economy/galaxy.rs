//! Making a galaxy from a seed, which is the only place where chance comes in.

use std::ops::Range;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{BASE, Economy, Planet, Trader};

/// How many planets a galaxy has.
pub const PLANETS: usize = 64;

pub struct Sector {
    pub id: &'static str,
    first: usize,
    planets: usize,
    traders: usize,
    centre: [f64; 2],
    /// What it can make of each asset, for each unit that it needs.
    supply: [f64; 3],
}

const FARMING: [f64; 3] = [1.35, 1.15, 0.85];
const MINING: [f64; 3] = [1.05, 1.45, 1.15];

/// The sectors, with Sol first.
pub const SECTORS: [Sector; 7] = [
    Sector {
        id: "sol",
        first: 0,
        planets: 15,
        traders: 12,
        centre: [0.0, 0.0],
        supply: [1.1, 1.3, 0.9],
    },
    Sector {
        id: "alpha",
        first: 15,
        planets: 9,
        traders: 7,
        centre: [36.0, 0.0],
        supply: FARMING,
    },
    outer("sirius", 24, [18.0, 31.5], MINING),
    outer("trappist1", 32, [-18.0, 31.5], FARMING),
    outer("kepler442", 40, [-36.0, 0.0], MINING),
    outer("61cygni", 48, [-18.0, -31.5], FARMING),
    outer("epsilonindi", 56, [18.0, -31.5], MINING),
];

const fn outer(id: &'static str, first: usize, centre: [f64; 2], supply: [f64; 3]) -> Sector {
    Sector {
        id,
        first,
        planets: 8,
        traders: 6,
        centre,
        supply,
    }
}

const SOL: &str = "hub venus mercury jupiter mars titan luna uranus ceres neptune pluto europa saturn triton eris";
const ELSEWHERE: &str = "hub b c d e f g h i";

/// What a planet lives on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The centre of its sector.
    Hub,
    /// It grows food.
    Farm,
    /// It mines raw fuel.
    Mine,
    /// It refines raw fuel.
    Refinery,
    /// It only consumes.
    Colony,
}

/// By a planet's place in its sector.
const KINDS: [Kind; 15] = {
    use Kind::*;
    [
        Hub, Farm, Mine, Refinery, Colony, Colony, Farm, Colony, Mine, Colony, Colony, Farm,
        Refinery, Colony, Colony,
    ]
};

/// What never changes about a planet.
#[derive(Clone, Copy)]
pub struct Site {
    /// Its place in [`SECTORS`].
    pub sector: usize,
    /// What it does.
    pub kind: Kind,
    /// Where it lies.
    pub position: [f64; 2],
    /// How many live there.
    pub population: f64,
    /// What each of them earns.
    pub productivity: f64,
    /// By asset, for each tick.
    pub production: [f64; 3],
    /// By asset, for each tick.
    pub consumption: [f64; 3],
    /// Raw fuel a tick.
    pub refinery: f64,
    /// Its consumption, and its refinery's.
    pub need: [f64; 3],
    /// The stock at which prices are at their base.
    pub target: [f64; 3],
    /// By asset, the most that it can store.
    pub cap: [f64; 3],
}

/// The numbers of a sector's planets. The first is its hub.
pub fn sector_planets(sector: usize) -> Range<usize> {
    SECTORS[sector].first..SECTORS[sector].first + SECTORS[sector].planets
}

/// They are the same in every galaxy.
pub fn planet_ids() -> &'static [String] {
    static IDS: LazyLock<Vec<String>> = LazyLock::new(|| {
        let of = |sector: &'static Sector| {
            let names = if sector.first == 0 { SOL } else { ELSEWHERE }
                .split(' ')
                .take(sector.planets);
            names.map(|name| format!("{}-{name}", sector.id))
        };
        SECTORS.iter().flat_map(of).collect()
    });
    &IDS
}

struct SplitMix64(u64);

impl SplitMix64 {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        low + (high - low) * (((mixed ^ (mixed >> 31)) >> 11) as f64 / (1u64 << 53) as f64)
    }
}

/// A site that makes nothing yet, and its weight among the makers of its kind.
fn settle(random: &mut SplitMix64, sector: usize, kind: Kind) -> (Site, f64) {
    let ([near, far], [few, many]) = match kind {
        Kind::Hub => ([0.0, 0.0], [2000.0, 3000.0]),
        Kind::Colony => ([8.0, 28.0], [400.0, 1200.0]),
        _ => ([2.0, 7.0], [600.0, 1200.0]),
    };
    let [dx, dy, radius, population, productivity, weight] = [
        (-1.0, 1.0),
        (-1.0, 1.0),
        (near, far),
        (few, many),
        (0.009, 0.015),
        (0.75, 1.25),
    ]
    .map(|(low, high)| random.between(low, high));
    let (population, length, [x, y]) = (
        population.trunc(),
        (dx * dx + dy * dy).sqrt().max(1e-9),
        SECTORS[sector].centre,
    );
    let (position, consumption) = (
        [x + dx / length * radius, y + dy / length * radius],
        [population * 0.001, 0.0, population * 0.0004],
    );
    let none = [0.0; 3];
    (
        Site {
            sector,
            kind,
            position,
            population,
            productivity,
            consumption,
            production: none,
            refinery: 0.0,
            need: none,
            target: none,
            cap: none,
        },
        weight,
    )
}

fn sites(random: &mut SplitMix64, sector: usize) -> Vec<Site> {
    let settled: Vec<_> = KINDS[..SECTORS[sector].planets]
        .iter()
        .map(|&kind| settle(random, sector, kind))
        .collect();
    let makes = |kind| match kind {
        Kind::Farm => Some(0),
        Kind::Mine => Some(1),
        Kind::Hub | Kind::Refinery => Some(2),
        Kind::Colony => None,
    };
    let equip = |&(site, weight): &(Site, f64)| {
        let mut out = [0.0; 3];
        if let Some(asset) = makes(site.kind) {
            let demand = settled.iter().fold(0.0, |sum, (site, _)| {
                sum + site.consumption[if asset == 0 { 0 } else { 2 }]
            });
            let weights = settled
                .iter()
                .filter(|(site, _)| makes(site.kind) == Some(asset))
                .fold(0.0, |sum, (_, weight)| sum + weight);
            out[asset] = SECTORS[sector].supply[asset] * demand * weight / weights;
        }
        let need = [site.consumption[0], out[2], site.consumption[2]];
        let target = [0, 1, 2].map(|asset| 60.0 * need[asset].max(out[asset]));
        Site {
            production: [out[0], out[1], 0.0],
            refinery: out[2],
            need,
            target,
            cap: target.map(|target| 3.0 * target),
            ..site
        }
    };
    settled.iter().map(equip).collect()
}

impl Economy {
    /// The galaxy that `seed` gives, before its first tick.
    pub fn new(seed: u64) -> Self {
        let mut random = SplitMix64(seed);
        let sites: Vec<Site> = (0..SECTORS.len())
            .flat_map(|sector| sites(&mut random, sector))
            .collect();
        let distance = |from: usize, to: usize| {
            let [ex, ey] = [0, 1].map(|axis| sites[from].position[axis] - sites[to].position[axis]);
            if from == to {
                0
            } else {
                1 + (ex * ex + ey * ey).sqrt() as u8
            }
        };
        let planet = |&site: &Site| Planet {
            site,
            controls: Default::default(),
            stock: site.target,
            price: BASE,
            inbound: [0.0; 3],
            stock_delta_ema: [0.0; 3],
            wealth: 150.0 * site.population * site.productivity,
            health: 1.0,
            refined: [0.0; 2],
        };
        let fleet = |home| {
            sector_planets(home)
                .take(SECTORS[home].traders)
                .map(move |at| Trader {
                    home,
                    at,
                    cash: 1000.0,
                    free_at: 0,
                    contract: None,
                })
        };
        Self {
            tick: 0,
            planets: sites.iter().map(planet).collect(),
            traders: (0..SECTORS.len()).flat_map(fleet).collect(),
            distance: (0..PLANETS)
                .map(|from| std::array::from_fn(|to| distance(from, to)))
                .collect(),
            flows: Default::default(),
        }
    }
}
