//! Who sits where in each episode of a round.

use std::sync::Arc;

use sandlot_base::error::{Error, Result};
use sandlot_core::Slot;

use crate::episode::{Control, Source};
use crate::plan::{EngineCache, EpisodeSpec, Plan, Plans, PlayerSpec, Runtime, Seating};

/// Up to this many seats in all, every seating is planned beforehand.
const MOST_SEATS_PLANNED: usize = 1024;

/// The two episodes of a pair, in which two contestants swap sides. `team` is one side's slots.
pub fn pair([one, other]: [usize; 2], slots: usize, team: &[Slot]) -> [Seating; 2] {
    let mut is_the_firsts = vec![false; slots];
    team.iter()
        .filter(|&&slot| slot < slots)
        .for_each(|&slot| is_the_firsts[slot] = true);
    let is_the_firsts = Arc::<[bool]>::from(is_the_firsts);
    [[one, other], [other, one]].map(|contestants| Seating::Sides {
        contestants,
        is_the_firsts: is_the_firsts.clone(),
    })
}

/// For each of `tried`, an episode with contestant 0 in that slot, and one with contestant 1.
pub fn block(slots: usize, tried: &[Slot]) -> Vec<Seating> {
    let alone = |&slot: &Slot| {
        [0, 1].map(|contestant| Seating::Alone {
            contestant,
            slot,
            slots,
        })
    };
    tried.iter().flat_map(alone).collect()
}

/// The slots of one side, if the game has two sides.
pub fn team(slots: usize, given: &[Slot]) -> Result<Option<Vec<Slot>>> {
    check_slots("--team", slots, given)?;
    match given.len() {
        0 => Ok((slots == 2).then(|| vec![0])),
        size if size == slots => Err(Error::input("--team lists every slot")
            .hint("list one side's; the rest are the other side")),
        _ => Ok(Some(given.to_vec())),
    }
}

pub(crate) fn check_slots(flag: &str, slots: usize, given: &[Slot]) -> Result<()> {
    match given
        .iter()
        .enumerate()
        .find(|&(index, slot)| *slot >= slots || given[..index].contains(slot))
    {
        Some((_, slot)) => Err(Error::input(format!("{flag} cannot have slot {slot}"))
            .hint(format!("name each slot once, from 0 to {}", slots - 1))),
        None => Ok(()),
    }
}

/// A plan for each seating, all on one runtime. In `spec`, the players are the contestants, and
/// a variable's slot is the contestant that it follows from slot to slot.
pub async fn plans(
    source: &Arc<Source>,
    spec: &EpisodeSpec,
    opponents: &[PlayerSpec],
    seatings: &[Seating],
    control: &Control,
) -> Result<Plans> {
    if let Some(variable) = spec.variables.iter().find(|variable| {
        variable
            .slot
            .is_some_and(|owner| owner >= spec.players.len())
    }) {
        return Err(Error::input(format!(
            "{} is for a player that is not in this contest",
            variable.name
        ))
        .hint("players count from 0"));
    }
    let slots = seatings.first().map_or(0, Seating::slots);
    // A cluster is sent every plan, and the embedded runtime has only games of a few slots.
    let needs_each = matches!(spec.runtime, Some(Runtime::Kubernetes | Runtime::Embedded));
    if needs_each || seatings.len() * slots <= MOST_SEATS_PLANNED {
        let seatings = seatings
            .iter()
            .map(|seating| seating.iter().collect())
            .collect::<Vec<_>>();
        return plan_each(source, spec, opponents, &seatings, control)
            .await
            .map(Plans::Each);
    }
    // Each contestant is planned once, in all the slots that it ever takes.
    let part = |contestant: usize| {
        let mut part = vec![None; slots];
        let taken = seatings
            .iter()
            .flat_map(|seating| seating.slots_of(contestant));
        taken.for_each(|slot| part[slot] = Some(contestant));
        part
    };
    let of_opponents = seatings[0].has_opponents().then(|| vec![None; slots]);
    let parts: Vec<_> = (0..spec.players.len())
        .map(part)
        .chain(of_opponents)
        .collect();
    let parts = plan_each(source, spec, opponents, &parts, control).await?;
    Ok(Plans::Mixed {
        parts,
        seatings: seatings.to_vec(),
    })
}

/// Each seating has, for each slot, the contestant in it or `None` for a fixed opponent.
async fn plan_each(
    source: &Arc<Source>,
    spec: &EpisodeSpec,
    opponents: &[PlayerSpec],
    seatings: &[Vec<Option<usize>>],
    control: &Control,
) -> Result<Vec<Plan>> {
    let (engine_cache, mut spec, mut plans) =
        (EngineCache::default(), spec.clone(), Vec::<Plan>::new());
    while let Some(seating) = seatings.get(plans.len()) {
        let player = |(slot, contestant): (Slot, &Option<usize>)| {
            contestant
                .map_or_else(|| &opponents[slot], |contestant| &spec.players[contestant])
                .clone()
        };
        let mut variables = Vec::new();
        for (slot, contestant) in seating
            .iter()
            .enumerate()
            .filter_map(|(slot, contestant)| Some((slot, (*contestant)?)))
        {
            let own = spec
                .variables
                .iter()
                .filter(|variable| variable.reaches(contestant));
            variables.extend(own.map(|variable| variable.for_slot(Some(slot))));
        }
        // The secrets of those who sit this one out must still be kept from the others.
        let absent = spec.variables.iter().filter(|variable| {
            variable
                .slot
                .is_some_and(|owner| !seating.contains(&Some(owner)))
        });
        let withheld = absent.filter(|variable| variable.secret).cloned().collect();
        let seated = EpisodeSpec {
            players: seating.iter().enumerate().map(player).collect(),
            variables,
            withheld,
            run_is_shared: true,
            ..spec.clone()
        };
        let plan = Plan::new(source.clone(), seated, &engine_cache, control).await?;
        // An upload while we plan must not change who plays.
        for (contestant, seat) in seating
            .iter()
            .zip(&plan.seats)
            .filter(|(_, seat)| matches!(seat.player, PlayerSpec::Stored(_)))
        {
            contestant.inspect(|&contestant| spec.players[contestant].clone_from(&seat.player));
        }
        if plans
            .first()
            .is_some_and(|first| first.runtime != plan.runtime)
        {
            spec.runtime = Some(Runtime::Docker);
            plans.clear();
        } else {
            plans.push(plan);
        }
    }
    Ok(plans)
}

/// What the plans call each contestant.
pub fn labels(plans: &Plans, seatings: &[Seating], contestants: usize) -> Vec<String> {
    let label = |contestant| {
        let mut seatings = seatings.iter().enumerate();
        let seat = seatings.find_map(|(index, seating)| {
            Some(plans.seat(index, seating.slots_of(contestant).next()?))
        });
        seat.map(|seat| seat.label.clone()).unwrap_or_default()
    };
    (0..contestants).map(label).collect()
}
