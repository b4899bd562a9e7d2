//! Gives each program that calls language models an address of its own.

use sandlot_base::error::Result;
use sandlot_relay::{Caller, Handler, Server, variables};

use super::EpisodePrograms;
use crate::plan::Seat;

/// How a program reaches the relay.
pub struct Endpoint {
    pub host: String,
    url: String,
}

impl EpisodePrograms<'_> {
    /// Serves the relay until the programs are stopped. A fault in it stops the episode.
    pub async fn serve_the_relay(&mut self, handler: Handler) -> Result<()> {
        let mut server = Server::new(handler, self.output_reader.control.stop.clone());
        let networks = &self.places.networks;
        let players = self.plan.seats.iter().map(Seat::launch).enumerate();
        let players = players
            .filter_map(|(slot, launch)| Some((Some(slot), launch?, networks.players[slot])));
        for (caller, launch, wiring) in players.chain([(None, self.launch, networks.game)]) {
            if launch.uses_the_relay {
                let (ip, host) = self.lane.way_to_us(&launch.program, wiring).await?;
                let url = server.admit(caller, ip, &host).await?;
                self.endpoints.insert(caller, Endpoint { host, url });
            }
        }
        self.relay_server = Some(server);
        Ok(())
    }

    /// They replace the program's own. There are none for a program that does not use the relay.
    pub(super) fn relay_variables(&self, caller: Caller) -> Vec<(String, String)> {
        let endpoint = self.endpoints.get(&caller);
        endpoint
            .map(|endpoint| variables::leading_to(&endpoint.url))
            .unwrap_or_default()
    }
}
