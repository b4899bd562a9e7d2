//! Every released item of the `sandlot` library, used as another crate would use it.
//!
//! Most of these checks are made by the compiler: this file stops compiling if a path, a field,
//! a variant, a signature or a trait impl goes or changes.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::process::ExitCode;

use sandlot::{Dice, Error};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The traits that every released type has, most of them without saying so.
trait Ordinary: Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static {}

impl<T: Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static> Ordinary for T {}

/// Compiles only if the type is [`Ordinary`] and has these traits too.
macro_rules! implements {
    ($type:ty $(: $($traits:tt)*)?) => {{
        fn check<T: Ordinary $(+ $($traits)*)?>() {}
        check::<$type>();
    }};
}

/// Compiles only if the struct has these public fields. Unless the list ends in `..`, it must also
/// have no others, so that a user can write it as a literal.
macro_rules! has_fields {
    ($name:ident { $($field:ident: $type:ty,)* .. }) => {
        $(let _: fn($name) -> $type = |value| value.$field;)*
    };
    ($name:ident { $($field:ident: $type:ty),* $(,)? }) => {
        let _ = |$($field: $type),*| $name { $($field),* };
    };
}

/// Checks that an enum has exactly these variants, in this order, with these words in JSON.
macro_rules! has_variants {
    ($name:ident { $($variant:ident = $word:literal),* $(,)? }) => {
        implements!($name: Copy + Eq + Serialize + DeserializeOwned);
        for (position, variant) in [$($name::$variant),*].into_iter().enumerate() {
            let word = match variant {
                $($name::$variant => $word,)*
            };
            assert_eq!(variant as usize, position, "{variant:?}");
            assert_eq!(json!(variant), word);
            assert_eq!(read::<$name>(json!(word)), variant);
        }
    };
}

fn read<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

#[test]
fn the_root() {
    let _: fn() -> ExitCode = sandlot::main;
    implements!(Error: Display + std::error::Error);

    implements!(Dice);
    let new: fn(u64) -> Dice = Dice::new;
    let below: fn(&mut Dice, usize) -> usize = Dice::below;
    let mut dice = new(7);
    assert_eq!(below(&mut dice, 10_000), 1729);
    assert_eq!(dice.pick::<char, 4>(['a', 'b', 'c', 'd']), 'd');

    // An observation can hold the types of a game that is not ours.
    type Observation = sandlot::Observation<String, bool, u8>;
    implements!(Observation: DeserializeOwned);
    has_fields!(Observation {
        slot: usize,
        ask: String,
        state: bool,
        events: Vec<u8>,
        timeout_seconds: f64,
        ..
    });
    let seen: Observation = read(json!({
        "slot": 1, "ask": "move", "state": true, "events": [4], "timeout_seconds": 3, "policy_seed": 9,
    }));
    assert_eq!(
        (seen.slot, seen.events, seen.timeout_seconds),
        (1, vec![4], 3.0)
    );
}

#[test]
fn at_bat() {
    use sandlot::at_bat::{
        Action, Ask, Call, Choice, Count, Event, Observation, Pitch, Reveal, State, Swing, play,
    };

    let _ = |decide: &mut dyn FnMut(&Observation, &mut Dice) -> Action| -> Result<(), Error> {
        play(decide)
    };
    let _: fn(Observation) -> sandlot::Observation<Ask, State, Event> = |seen| seen;
    implements!(Observation: DeserializeOwned);

    has_variants!(Ask { Pitch = "pitch", Swing = "swing" });
    has_variants!(Pitch {
        Fastball = "fastball",
        Slider = "slider",
        Sinker = "sinker",
        Curveball = "curveball",
        Changeup = "changeup",
        Knuckleball = "knuckleball",
    });
    has_variants!(Swing { Take = "take", Contact = "contact", Power = "power" });
    has_variants!(Call {
        CalledStrike = "called_strike",
        SwingingStrike = "swinging_strike",
        Foul = "foul",
        Ball = "ball",
        Single = "single",
        Double = "double",
        HomeRun = "home_run",
        ClockStrike = "clock_strike",
        ClockBall = "clock_ball",
        Void = "void",
    });
    implements!(Pitch: JsonSchema);
    implements!(Swing: JsonSchema);
    implements!(Call: JsonSchema);
    assert_eq!(Pitch::ALL.map(|pitch| pitch as usize), [0, 1, 2, 3, 4, 5]);
    assert_eq!(
        Pitch::ALL.map(Pitch::is_hard),
        [true, true, true, false, false, false]
    );
    assert_eq!(Swing::ALL, [Swing::Take, Swing::Contact, Swing::Power]);

    implements!(Choice: Copy + Eq + Serialize);
    let _ = |choice: Choice| -> (Option<Pitch>, Option<Swing>) {
        match choice {
            Choice::Pitch(pitch) => (Some(pitch), None),
            Choice::Swing(swing) => (None, Some(swing)),
        }
    };
    implements!(Action: Eq + Serialize + From<Choice>);
    has_fields!(Action {
        choice: Choice,
        taunt: String
    });
    assert_eq!(
        json!(Action::from(Choice::Swing(Swing::Take))),
        json!({"choice": "take"})
    );

    implements!(Count: Copy + Default + Ord + Serialize + DeserializeOwned + JsonSchema);
    has_fields!(Count {
        pitches: u8,
        strikes: u8,
        balls: u8,
        bases: u8
    });
    implements!(Reveal: Eq + Serialize + DeserializeOwned + JsonSchema);
    has_fields!(Reveal {
        pitch_number: u8,
        pitch: Option<Pitch>,
        swing: Option<Swing>,
        pitcher_taunt: String,
        batter_taunt: String,
        outcome: Call,
        strikes: u8,
        balls: u8,
        bases: u8,
        ..
    });
    implements!(State: Default + Eq + Serialize + DeserializeOwned + JsonSchema);
    has_fields!(State { pitch_number: u8, count: Count, history: Vec<Reveal>, .. });
    implements!(Event: Eq + Serialize + DeserializeOwned);
    let _: fn(Reveal) -> Event = Event::Pitch;
}

#[test]
fn bot_arena() {
    use sandlot::bot_arena::{
        Action, Ask, Event, Goods, Kind, Location, Observation, Order, PlanetState, Pricing,
        Priority, Refining, Role, State, Strategy, play,
    };

    let _ = |decide: &mut dyn FnMut(&Observation, &mut Dice) -> Action| -> Result<(), Error> {
        play(decide)
    };
    let _: fn(Observation) -> sandlot::Observation<Ask, State, Event> = |seen| seen;
    implements!(Observation: DeserializeOwned);

    has_variants!(Ask { Govern = "govern" });
    has_variants!(Role { Hub = "hub", Planet = "planet" });
    has_variants!(Kind {
        Hub = "hub",
        Farm = "farm",
        Mine = "mine",
        Refinery = "refinery",
        Colony = "colony",
    });
    has_variants!(Pricing {
        Dynamic = "dynamic",
        Fixed = "fixed",
        Premium = "premium",
        Undercut = "undercut",
        Desperate = "desperate",
    });
    has_variants!(Priority {
        Off = "off",
        Conservative = "conservative",
        Normal = "normal",
        Aggressive = "aggressive",
    });
    assert_eq!(
        Pricing::ALL.map(|pricing| pricing as usize),
        [0, 1, 2, 3, 4]
    );
    assert_eq!(
        Priority::ALL.map(|priority| priority as usize),
        [0, 1, 2, 3]
    );
    assert_eq!(Pricing::default(), Pricing::Dynamic);
    assert_eq!(Priority::default(), Priority::Normal);

    implements!(Action: Default + Serialize);
    has_fields!(Action { strategies: Vec<Order> });
    implements!(Order: Default + Serialize);
    has_fields!(Order {
        planet_id: String,
        pricing_strategy: Option<Pricing>,
        target_prices: Option<BTreeMap<String, f64>>,
        refinery_priority: Option<Priority>,
        reasoning: Option<String>,
    });
    let action = Action {
        strategies: vec![Order::default()],
    };
    assert_eq!(json!(action), json!({"strategies": [{"planet_id": ""}]}));

    implements!(Goods: Copy + Default + PartialEq + Serialize + DeserializeOwned);
    has_fields!(Goods {
        food: f64,
        fuel_raw: f64,
        fuel_refined: f64
    });
    let goods = Goods {
        food: 1.0,
        fuel_raw: 2.0,
        fuel_refined: 3.0,
    };
    assert_eq!(Goods::from([1.0, 2.0, 3.0]), goods);
    assert_eq!(<[f64; 3]>::from(goods), [1.0, 2.0, 3.0]);

    implements!(Refining: Copy + Serialize + DeserializeOwned);
    has_fields!(Refining { fuel_raw: Option<f64>, fuel_refined: Option<f64> });
    implements!(Strategy: Default + Serialize + DeserializeOwned);
    has_fields!(Strategy {
        pricing_strategy: Pricing,
        target_prices: BTreeMap<String, f64>,
        refinery_priority: Priority,
        reasoning: String,
        set_at_tick: u32,
        ..
    });
    implements!(PlanetState: Serialize + DeserializeOwned);
    has_fields!(PlanetState {
        id: String,
        role: Role,
        tick: u32,
        stock: Goods,
        prices: Goods,
        production: Goods,
        consumption: Goods,
        wealth: f64,
        population: u32,
        productivity_per_capita: f64,
        health_multiplier: f64,
        stock_delta_ema: Goods,
        has_refinery: bool,
        refinery_capacity: f64,
        refinery_efficiency: f64,
        refining_rate: Refining,
        current_strategy: Option<Strategy>,
        claimed_by: Option<String>,
        inbound: Goods,
        alive: bool,
        ..
    });
    implements!(State: Default + Serialize + DeserializeOwned);
    has_fields!(State {
        tick: u32,
        total_ticks: u32,
        sector: Vec<String>,
        planets: BTreeMap<String, PlanetState>,
        warnings: Vec<String>,
        ..
    });
    implements!(Location: Serialize + DeserializeOwned);
    has_fields!(Location {
        id: String,
        sector: String,
        role: Role,
        kind: Kind,
        x: f64,
        y: f64,
        ..
    });

    implements!(Event: Serialize + DeserializeOwned);
    let _ = |planets: Vec<Location>| Event::Galaxy { planets };
    let _ = |planet_id: String, tick: u32| Event::Died { planet_id, tick };
    let _ = |tick: u32| Event::Tick { tick };
}

#[test]
fn bottom_of_the_ninth() {
    use sandlot::bottom_of_the_ninth::{
        Action, Approach, Ask, Call, Event, Half, Observation, PitchType, Play, Shift, State, play,
    };

    let _ = |decide: &mut dyn FnMut(&Observation, &mut Dice) -> Action| -> Result<(), Error> {
        play(decide)
    };
    let _: fn(Observation) -> sandlot::Observation<Ask, State, Event> = |seen| seen;
    implements!(Observation: DeserializeOwned);

    has_variants!(Ask {
        PaSetupFielding = "pa_setup_fielding",
        PaSetupBatting = "pa_setup_batting",
        Pitch = "pitch",
        Swing = "swing",
    });
    has_variants!(Shift { Standard = "standard", Pull = "pull", Spread = "spread" });
    has_variants!(Approach { Patient = "patient", Balanced = "balanced", Aggressive = "aggressive" });
    has_variants!(PitchType { Fastball = "fastball", Slider = "slider", Changeup = "changeup" });
    has_variants!(Half { Top = "top", Bottom = "bottom" });
    has_variants!(Call {
        Ball = "ball",
        CalledStrike = "called_strike",
        SwingingStrike = "swinging_strike",
        Foul = "foul",
        InPlay = "in_play",
    });
    has_variants!(Play {
        Strikeout = "strikeout",
        Walk = "walk",
        Groundout = "groundout",
        Flyout = "flyout",
        SacrificeFly = "sacrifice_fly",
        Single = "single",
        Double = "double",
        Triple = "triple",
        Homerun = "homerun",
    });
    assert_eq!([Half::Top, Half::Bottom].map(Half::batting), [1_usize, 0]);

    implements!(Action: Copy + Eq + Serialize);
    for action in [
        Action::PaSetupFielding { shift: Shift::Pull },
        Action::PaSetupBatting {
            approach: Approach::Patient,
            steal: true,
        },
        Action::Pitch {
            pitch_type: PitchType::Slider,
            zone: 5_u8,
        },
        Action::Swing { swing: true },
    ] {
        let expected = match action {
            Action::PaSetupFielding { shift } => json!({"shift": shift}),
            Action::PaSetupBatting { approach, steal } => {
                json!({"approach": approach, "steal": steal})
            }
            Action::Pitch { pitch_type, zone } => json!({"pitch_type": pitch_type, "zone": zone}),
            Action::Swing { swing } => json!({"swing": swing}),
        };
        assert_eq!(json!(action), expected);
    }

    implements!(State: Copy + Eq + Serialize + DeserializeOwned);
    has_fields!(State {
        inning: u8,
        innings: u8,
        half: Half,
        outs: u8,
        balls: u8,
        strikes: u8,
        pitches: u8,
        plate_appearances: u8,
        bases: [bool; 3],
        scores: [u16; 2],
        shift: Option<Shift>,
        approach: Option<Approach>,
        max_pa_per_half: u8,
        max_pitches_per_pa: u8,
        ..
    });

    implements!(Event: Copy + Eq + Serialize + DeserializeOwned);
    let _ = |inning: u8, half: Half| Event::HalfInning { inning, half };
    let _ = |shift: Shift, approach: Approach| Event::Setup { shift, approach };
    let _ = |safe: bool| Event::Steal { safe };
    let _ = |pitch_type: PitchType, zone: u8, swing: bool, call: Call| Event::Pitch {
        pitch_type,
        zone,
        swing,
        call,
    };
    let _ = |outcome: Play, runs: u16| Event::PaEnd { outcome, runs };
}
