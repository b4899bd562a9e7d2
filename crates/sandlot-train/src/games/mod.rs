//! The encodings of the bundled games.

mod at_bat;
mod bot_arena;
mod ninth;

use sandlot_games::at_bat::AtBat;
use sandlot_games::bot_arena::BotArena;
use sandlot_games::ninth::BottomOfTheNinth;

use crate::{Of, Trainable};

static NINTH: Of<BottomOfTheNinth> = Of::new();
static AT_BAT: Of<AtBat> = Of::new();
static BOT_ARENA: Of<BotArena> = Of::new();

/// The bundled games.
pub static BUNDLED: [&dyn Trainable; 3] = [&NINTH, &AT_BAT, &BOT_ARENA];

/// The bundled game of this name.
pub fn bundled(name: &str) -> Result<&'static dyn Trainable, String> {
    let found = BUNDLED.iter().find(|game| game.name() == name);
    found.copied().ok_or_else(|| {
        let names = BUNDLED.map(|game| game.name());
        let choices = sandlot_base::text::choose_from(name, &names);
        format!("no bundled game is called `{name}`; {choices}")
    })
}

/// Writes the numbers of an observation one after another. Its length is known when it is compiled,
/// so that no write needs a check.
struct Writer<'a, const FEATURES: usize> {
    numbers: &'a mut [f32; FEATURES],
    written: usize,
}

impl<'a, const FEATURES: usize> Writer<'a, FEATURES> {
    /// `None` if `observation` has another length.
    #[inline(always)]
    fn new(observation: &'a mut [f32]) -> Option<Self> {
        let numbers: &mut [f32; FEATURES] = observation.try_into().ok()?;
        numbers.fill(0.0);
        Some(Self {
            numbers,
            written: 0,
        })
    }

    #[inline(always)]
    fn number(&mut self, number: f32) {
        self.numbers[self.written] = number;
        self.written += 1;
    }

    #[inline(always)]
    fn zeros(&mut self, count: usize) {
        self.written += count;
    }

    #[inline(always)]
    fn flag(&mut self, flag: bool) {
        self.number(f32::from(u8::from(flag)));
    }

    /// So many flags, of which the one numbered `set` is 1.
    #[inline(always)]
    fn one_of(&mut self, flags: usize, set: Option<usize>) {
        if let Some(set) = set.filter(|&set| set < flags) {
            self.numbers[self.written + set] = 1.0;
        }
        self.zeros(flags);
    }

    /// `part / whole`, cut off at -1 and 1.
    #[inline(always)]
    fn share(&mut self, part: impl Into<f32>, whole: impl Into<f32>) {
        self.number((part.into() / whole.into().max(1.0)).clamp(-1.0, 1.0));
    }

    /// A figure with no bound, as `x / (|x| + usual)`. The usual size gives one half.
    fn squashed(&mut self, figure: f64, usual: f64) {
        self.number((figure / (figure.abs() + usual)) as f32);
    }
}

/// Names such as `shift=pull`, for the flags of [`Writer::one_of`].
fn options<T: serde::Serialize>(name: &str, all: impl IntoIterator<Item = T>) -> Vec<String> {
    let named = |option| match sandlot_base::json::value(&option) {
        serde_json::Value::String(word) => format!("{name}={word}"),
        other => format!("{name}={other}"),
    };
    all.into_iter().map(named).collect()
}

fn names<const N: usize>(names: [&str; N]) -> Vec<String> {
    names.map(str::to_owned).into()
}
