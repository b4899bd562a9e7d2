//! Each program's name and shared folder: new ones, or those of the container that it reuses.

use std::path::PathBuf;

use super::wires::Wires;
use crate::episode::Scratch;
use crate::episode::files::create_shared;
use crate::episode::plan::{Launch, Plan, Purpose};
use crate::runtime::{Berth, Lane, Program, Wiring};
use crate::util::error::Result;

pub struct Place {
    pub name: String,
    pub folder: PathBuf,
    pub berth: Option<Berth>,
}

pub struct Places {
    pub game: Place,
    /// `None` where no program is started.
    pub players: Vec<Option<Place>>,
    pub wires: Wires,
}

impl Places {
    pub fn choose(
        plan: &Plan,
        game: &Launch,
        id: &str,
        lane: &Lane,
        scratch: &Scratch,
    ) -> Result<Self> {
        let wires = Wires::choose(plan, game, &scratch.kept());
        let mut keys = Vec::new();
        let mut place = |role: &str,
                         name: String,
                         label: &str,
                         launch: &Launch,
                         wiring: Wiring|
         -> Result<Place> {
            // A published port of the game's own would have to stay the same, and a smoke episode
            // has to start as it would on a host.
            let berth = match &launch.program {
                Program::Container { image, run, limits }
                    if launch.extra_ports.is_empty() && plan.options.purpose != Purpose::Smoke =>
                {
                    lane.berth(role, || {
                        let (env, port) =
                            (&launch.env, launch.startup.as_ref().map(|startup| startup.port));
                        let key = format!(
                            "{:?}",
                            (role, label, &image.id, run, limits, env, port, wiring)
                        );
                        keys.push(key.clone());
                        format!("{key} {}", keys.iter().filter(|earlier| **earlier == key).count())
                    })?
                }
                _ => None,
            };
            let (name, folder) = berth.as_ref().map_or_else(
                || (name.clone(), scratch.beside(&name)),
                |berth| (berth.name.clone(), berth.folder.clone()),
            );
            create_shared(&folder).map(|()| Place { name, folder, berth })
        };
        let reached_from = if plan.is_used_from_here() { "loopback" } else { "" };
        let game = place("game", format!("sandlot-game-{id}"), reached_from, game, wires.game)?;
        let players = plan.seats.iter().enumerate().map(|(slot, seat)| {
            seat.launch()
                .map(|launch| {
                    place(
                        "player",
                        format!("sandlot-player-{id}-{slot}"),
                        &seat.label,
                        launch,
                        wires.players[slot],
                    )
                })
                .transpose()
        });
        Ok(Self { game, players: players.collect::<Result<_>>()?, wires })
    }

    /// Empties the folders that will be used again, and says whether that worked.
    pub fn clear(&self) -> bool {
        let mut reused =
            self.players.iter().flatten().chain([&self.game]).filter(|place| place.berth.is_some());
        let remove = |entry: std::fs::DirEntry| {
            std::fs::remove_file(entry.path())
                .or_else(|_| std::fs::remove_dir_all(entry.path()))
                .is_ok()
        };
        reused.all(|place| {
            std::fs::read_dir(&place.folder).is_ok_and(|entries| entries.flatten().all(remove))
        })
    }
}
