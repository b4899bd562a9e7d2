use proptest::prelude::*;
use sandlot_base::json;
use sandlot_base::testing::seeded;
use sandlot_core::Dice;
use serde_json::json;

use super::economy::{Controls, Economy, literal, planet_ids};
use super::*;

fn figures(economy: &Economy) -> (u64, usize, f64, f64) {
    let (alive, health) = economy.standing(0);
    (economy.flows.contracts, alive, health, economy.wealth())
}

fn after(ticks: u32, mut economy: Economy) -> Economy {
    (0..ticks).for_each(|_| economy.advance());
    economy
}

#[test]
fn left_alone_the_galaxy_gives_the_reference_values() {
    let mut economy = Economy::new(2);
    let mars = economy.planets[4].site;
    assert_eq!(
        (
            &*planet_ids()[4],
            mars.position[0],
            mars.population,
            economy.distance[0][4]
        ),
        ("sol-mars", 16.02630277038533, 895.0, 19)
    );
    for (tick, expected) in [
        (1, (0, 15, 1.0, 118712.29569781513)),
        (10, (41, 15, 1.0, 121959.94013886976)),
        (100, (634, 15, 0.8889118041877172, 114846.18380356916)),
        (1000, (6065, 8, 0.533324854810068, 140909.00108923778)),
    ] {
        economy = after(tick - economy.tick, economy);
        assert_eq!(figures(&economy), expected);
    }
}

#[test]
fn every_strategy_and_priority_gives_the_reference_values() {
    let mut economy = Economy::new(2);
    for (index, planet) in economy.planets.iter_mut().enumerate() {
        planet.controls = Controls {
            pricing: Pricing::ALL[index % 5],
            targets: [Some(4.0), None, None],
            priority: Priority::ALL[index / 3 % 4],
        };
    }
    assert_eq!(
        figures(&after(1000, economy)),
        (2885, 3, 0.17313531603792406, 88878.44467227359)
    );
}

fn govern(game: &mut BotArena, slot: Slot, action: Action) {
    game.play(
        &[Decision {
            slot,
            ask: Ask::Govern,
            action: Some(action),
            fallback: None,
            retries: 0,
        }],
        &mut Vec::new(),
    );
}

#[test]
fn the_governors_give_the_reference_values() {
    for (governor, expected) in [
        (
            governors::HEURISTIC,
            (5662, 12, 0.799483158512476, 164222.83645757724),
        ),
        (
            governors::TUNED,
            (5620, 13, 0.8666155598895988, 150452.46208370707),
        ),
    ] {
        let mut game = BotArena::found(&Settings::default(), 1, 2);
        while !game.is_over() {
            let action = governor.govern(&game.view(Some(0)));
            govern(&mut game, 0, action);
        }
        assert_eq!(figures(&game.economy), expected);
    }
}

/// Each asset, and then money, wherever it is, less what has flowed in.
fn conserved(economy: &Economy) -> [f64; 4] {
    let contracts = || economy.traders.iter().filter_map(|trader| trader.contract);
    let [food, raw, refined] = [0, 1, 2].map(|asset| {
        let cargo = contracts()
            .filter(|contract| contract.deal.asset == asset)
            .map(|contract| contract.deal.quantity);
        economy
            .planets
            .iter()
            .map(|planet| planet.stock[asset])
            .chain(cargo)
            .sum::<f64>()
            - economy.flows.goods[asset]
    });
    let carried = economy
        .traders
        .iter()
        .map(|trader| trader.cash)
        .chain(contracts().map(|contract| contract.escrow));
    [
        food,
        raw,
        refined,
        economy.wealth() + carried.sum::<f64>() - economy.flows.money,
    ]
}

fn check_tick(before: &Economy, now: &Economy) {
    let contracts = || {
        now.traders
            .iter()
            .filter_map(|trader| Some((trader.free_at, trader.contract?.deal)))
    };
    for (index, (was, is)) in before.planets.iter().zip(&now.planets).enumerate() {
        for asset in 0..3 {
            let cargo: f64 = contracts()
                .filter(|(_, deal)| (deal.buyer, deal.asset) == (index, asset))
                .map(|(_, deal)| deal.quantity)
                .sum();
            assert!(
                (is.inbound[asset] - cargo).abs() < 1e-7
                    && is.stock[asset] >= 0.0
                    && is.price[asset] >= 0.01
            );
            assert!(is.price[asset].is_finite() && is.stock_delta_ema[asset].is_finite());
        }
        assert!(
            is.wealth >= 0.0
                && (0.0..=1.0).contains(&is.health)
                && was.health - is.health < 0.008 + 1e-12
        );
        assert!(was.is_alive() || (is.health, is.wealth, is.price) == (0.0, was.wealth, was.price));
    }
    let mut signed = contracts().filter(|(free_at, deal)| free_at - deal.ticks == now.tick);
    assert!(
        signed
            .all(|(_, deal)| now.planets[deal.seller].is_alive()
                && now.planets[deal.buyer].is_alive())
    );
    assert!(now.traders.iter().all(|trader| trader.cash >= 0.0));
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn whatever_governors_do_the_books_balance_and_the_fast_search_is_the_literal_one(seed: u64, chance: u64) {
        let (mut economy, mut dice) = (Economy::new(seed), Dice::new(chance));
        let at_the_start = conserved(&economy);
        for _ in 0..350 {
            let targets = [0; 3].map(|_| dice.pick([None, Some(0.01), Some(1.0), Some(4.0), Some(20.0), Some(1e9)]));
            economy.planets[dice.below(PLANETS)].controls = Controls { pricing: dice.pick(Pricing::ALL), targets, priority: dice.pick(Priority::ALL) };
            let before = economy.clone();
            economy.advance_with(literal::checked);
            check_tick(&before, &economy);
            prop_assert!(conserved(&economy).into_iter().zip(at_the_start).all(|(now, then)| (now - then).abs() < 1e-5));
        }
        prop_assert!(economy.planets.iter().any(|planet| !planet.is_alive()));
    }
}

#[test]
fn words_and_misspelled_assets_change_nothing_and_only_spectators_read_anothers_reasoning() {
    let mut game = BotArena::found(&Settings::default(), 2, 2);
    let action = json!({"strategies": [
        {"planet_id": "alpha-b", "pricing_strategy": "fixed", "target_prices": {"raw_fuel": 0}, "reasoning": "my plan"},
        {"planet_id": "sol-hub", "pricing_strategy": "premium"},
        {"planet_id": "alpha-c", "pricing_strategy": "fixed"},
    ]});
    let action = game.parse(1, Ask::Govern, action.as_object().unwrap());
    govern(&mut game, 1, action.unwrap());
    assert_eq!(figures(&game.economy), figures(&after(20, Economy::new(2))));
    insta::assert_snapshot!(game.view(Some(1)).warnings.join("\n"));
    assert_eq!(
        [Some(0), Some(1), None].map(|slot| json::compact(&game.view(slot)).contains("my plan")),
        [false, true, true]
    );
}

#[test]
fn an_order_holds_sixteen_prices_and_two_thousand_characters() {
    let order = |prices: usize| {
        let prices: serde_json::Map<_, _> =
            (0..prices).map(|n| (n.to_string(), 1.into())).collect();
        let order =
            json!({"planet_id": "sol-hub", "target_prices": prices, "reasoning": "é".repeat(2001)});
        BotArena::found(&Settings::default(), 1, 2).parse(
            0,
            Ask::Govern,
            json!({"strategies": [order]}).as_object().unwrap(),
        )
    };
    assert_eq!(
        order(16).unwrap().strategies[0].reasoning,
        Some("é".repeat(2000))
    );
    assert!(order(17).unwrap_err().contains("up to 16 assets"));
}
