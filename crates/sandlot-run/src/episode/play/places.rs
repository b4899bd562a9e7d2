//! Each program's name and shared folder: new ones, or those of the container that it reuses.

use std::collections::HashMap;
use std::path::PathBuf;

use sandlot_base::error::Result;

use super::network::NetworkPlan;
use crate::episode::Scratch;
use crate::episode::files::create_shared;
use crate::plan::{Launch, Plan};
use crate::runtime::{Lane, Program, ReusableContainer, Wiring};

pub struct Place {
    pub name: String,
    pub folder: PathBuf,
    pub reusable: Option<ReusableContainer>,
}

pub struct Places {
    pub game: Place,
    /// `None` where no program is started.
    pub players: Vec<Option<Place>>,
    pub networks: NetworkPlan,
}

impl Places {
    pub fn choose(
        plan: &Plan,
        game: &Launch,
        id: &str,
        lane: &Lane,
        scratch: &Scratch,
    ) -> Result<Self> {
        let networks = NetworkPlan::choose(plan, game, &scratch.kept());
        let mut keys = keys(plan, &networks).into_iter();
        let mut place = |role: &str, name: String, launch: &Launch| -> Result<Place> {
            // A published port of the game's own would have to stay the same.
            let may_reuse = launch.program.is_container()
                && launch.extra_ports.is_empty()
                && !plan.options.as_on_a_host;
            let key = keys.next().filter(|_| may_reuse);
            let reusable = key
                .map(|key| lane.reusable(role, key))
                .transpose()?
                .flatten();
            let (name, folder) = reusable.as_ref().map_or_else(
                || (name.clone(), scratch.beside(&name)),
                |reusable| (reusable.name.clone(), reusable.folder.clone()),
            );
            create_shared(&folder).map(|()| Place {
                name,
                folder,
                reusable,
            })
        };
        let game = place("game", format!("sandlot-game-{id}"), game)?;
        let players = plan.seats.iter().enumerate().map(|(slot, seat)| {
            let name = format!("sandlot-player-{id}-{slot}");
            seat.launch()
                .map(|launch| place("player", name, launch))
                .transpose()
        });
        Ok(Self {
            game,
            players: players.collect::<Result<_>>()?,
            networks,
        })
    }

    pub fn reused(&self) -> impl Iterator<Item = &Place> {
        self.players
            .iter()
            .flatten()
            .chain([&self.game])
            .filter(|place| place.reusable.is_some())
    }

    /// Empties the folders that will be used again, and says whether that worked.
    pub fn clear(&self) -> bool {
        let remove = |entry: std::fs::DirEntry| {
            std::fs::remove_file(entry.path())
                .or_else(|_| std::fs::remove_dir_all(entry.path()))
                .is_ok()
        };
        self.reused().all(|place| {
            std::fs::read_dir(&place.folder).is_ok_and(|entries| entries.flatten().all(remove))
        })
    }
}

/// For each of the plan's launches, what names its container in a pod.
pub fn container_keys(plan: &Plan) -> Vec<String> {
    keys(
        plan,
        &NetworkPlan {
            game: Wiring::Lane,
            players: vec![Wiring::Lane; plan.seats.len()],
        },
    )
}

/// Two launches share a container only if they have the same key: all that it is made with, and
/// whose code it runs.
fn keys(plan: &Plan, networks: &NetworkPlan) -> Vec<String> {
    let game = (
        "game",
        if plan.is_used_from_here() {
            "loopback"
        } else {
            ""
        },
        networks.game,
    );
    let seats = plan
        .seats
        .iter()
        .zip(&networks.players)
        .filter(|(seat, _)| seat.launch().is_some());
    let roles = [game]
        .into_iter()
        .chain(seats.map(|(seat, &wiring)| ("player", &*seat.label, wiring)));
    let mut seen = HashMap::new();
    let key = |(role, launch): (_, &Launch)| {
        let Program::Container { image, run, limits } = &launch.program else {
            return String::new();
        };
        let port = launch.startup.as_ref().map(|startup| startup.port);
        let key = match role {
            ("player", _, Wiring::None)
                if plan.options.mixes_our_policies && launch.is_self_contained =>
            {
                format!("{:?}", (&image.id, limits))
            }
            _ => format!("{:?}", (role, &image.id, run, limits, &launch.env, port)),
        };
        let twins = seen
            .entry(key.clone())
            .and_modify(|twins| *twins += 1)
            .or_insert(0);
        format!("{key} {twins}")
    };
    roles.zip(plan.launches()).map(key).collect()
}
