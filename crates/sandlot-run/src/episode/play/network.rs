//! Which containers of an episode need a network.
//!
//! Joining a network is half of what starting a container costs. Our own policies mostly talk only
//! to our own referee, and then they get no network, and a link to its Unix socket instead.

use std::path::Path;

use crate::plan::{Launch, Plan, Seat};
use crate::runtime::Wiring;

pub const SOCKET_FILE: &str = "game.sock";

pub struct NetworkPlan {
    pub game: Wiring,
    pub players: Vec<Wiring>,
}

impl NetworkPlan {
    pub fn choose(plan: &Plan, game: &Launch, workspace: &Path) -> Self {
        let may_shorten = game.is_self_contained
            && plan.options.confinement.is_none()
            && !plan.options.as_on_a_host
            && plan
                .engine
                .as_ref()
                .is_some_and(|engine| engine.shares_sockets())
            && can_link_sockets(workspace);
        let needs_network = |seat: &Seat| {
            !may_shorten
                || seat.launch().is_some_and(|player| {
                    player.program.is_container() && !player.is_self_contained
                })
        };
        let lane = plan.shared_network();
        let players: Vec<_> = plan
            .seats
            .iter()
            .map(|seat| {
                if needs_network(seat) {
                    lane
                } else {
                    Wiring::None
                }
            })
            .collect();
        let game = if may_shorten && !players.contains(&Wiring::Lane) {
            Wiring::DefaultBridge
        } else {
            lane
        };
        Self { game, players }
    }

    pub fn has_socket(&self) -> bool {
        self.players.contains(&Wiring::None)
    }
}

/// Shared and foreign file systems often cannot.
#[cfg(target_os = "linux")]
fn can_link_sockets(folder: &Path) -> bool {
    use rustix::fs::{CWD, FileType, Mode, mknodat};
    let [first, second] = ["trial.sock", "trial.link"].map(|name| folder.join(name));
    let made = mknodat(CWD, &first, FileType::Socket, Mode::RUSR, 0).is_ok();
    let linked = made && std::fs::hard_link(&first, &second).is_ok();
    let _ = [first, second].map(std::fs::remove_file);
    linked
}

#[cfg(not(target_os = "linux"))]
fn can_link_sockets(_: &Path) -> bool {
    false
}
