//! Which seed each episode gets.

use sandlot_base::error::{Error, Result};
use sandlot_io::random;
use sandlot_manifest::Manifest;
use serde_json::{Number, Value};

use super::EpisodeSpec;
use super::config::Config;
use crate::episode::Control;

/// Wide enough for the seeds of games that use signed 64 bits, and of those that use unsigned.
pub type Seed = i128;

/// The largest whole number that every reader of JSON keeps exactly.
const LARGEST_DRAWN: Seed = (1 << 53) - 1;

/// Which seed each episode of a batch gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seeds {
    /// Episode k, from 0, gets this plus k.
    From(Seed),
    /// Each gets its own from the system, from `low` on and fewer than `span` above it.
    Drawn {
        /// The lowest that may be drawn.
        low: Seed,
        /// How many may be drawn.
        span: u64,
    },
    /// The game takes none.
    None,
}

/// A seed as JSON. One that passes 64 bits becomes a float, which planning refuses.
pub fn seed_value(seed: Seed) -> Value {
    Number::from_i128(seed).map_or_else(|| (seed as f64).into(), Value::Number)
}

impl Seeds {
    /// Picks the seeds, and takes a seed that will not be played out of the config.
    pub(super) fn choose(
        config: &mut Config,
        manifest: &Manifest,
        spec: &EpisodeSpec,
        control: &Control,
    ) -> Result<Self> {
        let given = read_seed(&config.value["seed"])?;
        let is_the_users =
            spec.seed.is_some() || spec.settings.iter().any(|(key, _)| key == "seed");
        // Manifests write -1 to have the game draw a seed, and then no two episodes could share one.
        let asks_for_any = given.is_some_and(|seed| seed < 0) && !is_the_users;
        let wants_a_draw = spec.draws_its_seed || asks_for_any || config.value["seed"].is_null();
        let takes_a_seed = given.is_some() || manifest.config_field("seed").is_some();
        if wants_a_draw
            && takes_a_seed
            && let Some((low, span)) = range_to_draw_from(config, manifest)
        {
            config
                .value
                .as_object_mut()
                .map(|fields| fields.shift_remove("seed"));
            if !spec.draws_its_seed {
                return Ok(Self::Drawn { low, span });
            }
            // A certification also plays the next seed.
            let drawn = Self::Drawn {
                low,
                span: span - 1,
            }
            .nth(0, &random::token()?);
            return Ok(Self::From(drawn.unwrap_or(low)));
        }
        if let Some(first) = given {
            check_last_seed(first, spec.seeds_needed, config, manifest)?;
            return Ok(Self::From(first));
        }
        if spec.seeds_needed > 1 {
            control.warn("this game takes no integer `seed`, so its episodes may all be the same");
        }
        Ok(Self::None)
    }

    /// A seed that is the same on every run.
    pub fn fixed(self) -> Option<Seed> {
        match self {
            Self::From(seed) => Some(seed),
            Self::Drawn { low, .. } => Some(low + 1),
            Self::None => None,
        }
    }

    /// `key` was drawn from the system for this batch, so a pair's two episodes agree on their
    /// seed, in whatever order and in whichever run they are played.
    pub fn nth(self, index: u64, key: &str) -> Option<Seed> {
        match self {
            Self::From(first) => Some(first + Seed::from(index)),
            Self::Drawn { low, span } => {
                let drawn = sandlot_base::seed::derived(&[key.as_bytes(), &index.to_le_bytes()]);
                Some(low + Seed::from(drawn % span))
            }
            Self::None => None,
        }
    }
}

/// The config's seed, if it is a whole number.
fn read_seed(seed: &Value) -> Result<Option<Seed>> {
    let Some(number) = seed.as_number() else {
        return Ok(None);
    };
    let is_whole = number.as_f64().is_some_and(|float| float.fract() == 0.0);
    match number.as_i128() {
        None if is_whole => Err(
            Error::input(format!("the seed {seed} cannot be kept exactly"))
                .hint("write it in plain digits, from -2^63 to 2^64 - 1"),
        ),
        seed => Ok(seed),
    }
}

fn check_seed(seed: Seed, config: &Config, manifest: &Manifest) -> Result<()> {
    let mut value = config.value.clone();
    value["seed"] = seed_value(seed);
    config.validate(manifest, &value)
}

fn check_last_seed(first: Seed, count: u64, config: &Config, manifest: &Manifest) -> Result<()> {
    let hint = "each episode adds one to the seed: start from a lower --seed";
    let last = first + Seed::from(count.saturating_sub(1));
    if last > u64::MAX.into() {
        return Err(Error::input("the last seed would pass 2^64 - 1").hint(hint));
    }
    check_seed(last, config, manifest).map_err(|error| error.hint(hint))
}

/// The lowest seed and the number of seeds, if the schema takes at least two that are not negative.
fn range_to_draw_from(config: &Config, manifest: &Manifest) -> Option<(Seed, u64)> {
    let bound = |name: &str| Some(manifest.config_field("seed")?[name].as_f64()? as Seed);
    let low = bound("minimum").or(bound("exclusiveMinimum").map(|below| below.saturating_add(1)));
    let high = bound("maximum").or(bound("exclusiveMaximum").map(|above| above.saturating_sub(1)));
    let low = low.unwrap_or(0).max(0);
    // A game that states no range may well keep its seed in 32 bits.
    let high = high.unwrap_or(i32::MAX.into()).min(LARGEST_DRAWN);
    let is_valid = |seed| check_seed(seed, config, manifest).is_ok();
    (low < high && [low, low + 1, high].into_iter().all(is_valid))
        .then(|| (low, (high - low + 1) as u64))
}
