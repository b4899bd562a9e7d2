//! The containers that a pod needs to play any episode of a batch.

use std::collections::HashMap;

use sandlot_manifest::Limits;

use crate::engine::Image;
use crate::episode::play::{GAME_FOLDER, PLAYER_FOLDER, container_keys};
use crate::plan::Plan;
use crate::runtime::Program;

pub struct Role<'a> {
    pub container: String,
    pub key: String,
    pub label: &'a str,
    pub image: &'a Image,
    pub limits: Limits,
    pub folder: &'static str,
    /// How many of the plans it is in.
    pub plans: usize,
}

/// The game first. The batch and its workers each work this out, and come to the same.
pub fn of(plans: &[Plan]) -> Vec<Role<'_>> {
    let (mut roles, mut places) = (Vec::<Role>::new(), HashMap::new());
    for plan in plans {
        let seated = plan.seats.iter().filter(|seat| seat.launch().is_some());
        let labels = ["the game"]
            .into_iter()
            .chain(seated.map(|seat| &*seat.label));
        for ((launch, key), label) in plan.launches().zip(container_keys(plan)).zip(labels) {
            let Program::Container { image, limits, .. } = &launch.program else {
                continue;
            };
            let place = *places.entry(key.clone()).or_insert_with(|| {
                let (container, folder) = match roles.len() {
                    0 => ("game".to_owned(), GAME_FOLDER),
                    place => (format!("player-{place}"), PLAYER_FOLDER),
                };
                roles.push(Role {
                    container,
                    key,
                    label,
                    image,
                    limits: *limits,
                    folder,
                    plans: 0,
                });
                roles.len() - 1
            });
            roles[place].plans += 1;
        }
    }
    roles
}
