//! On a hub, files that pass over HTTP: a game's secrets go out, and players' artifacts come in.
//! Each has an address that only its own program is told, and that ends with the episode.

use std::collections::HashMap;
use std::path::PathBuf;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{MethodRouter, get, put};
use bytes::Bytes;
use sandlot_base::error::Result;
use sandlot_core::Slot;
use sandlot_io::{files, http, random};
use tokio_util::task::AbortOnDropHandle;

use super::EpisodePrograms;
use crate::episode::names;
use crate::runtime::Trust;

const LARGEST_ARTIFACT: usize = 32 << 20;

pub struct Transfers {
    /// The host in all of these addresses.
    pub host: String,
    /// The game's variables, with an address in place of each `secret://`.
    pub game_variables: Vec<(String, String)>,
    pub artifact_addresses: HashMap<Slot, String>,
    _server: AbortOnDropHandle<()>,
}

impl EpisodePrograms<'_> {
    /// Serves them until the programs are stopped, if the episode has any.
    pub async fn serve_transfers(&mut self) -> Result<()> {
        let Some(hosting) = self.plan.hosting() else {
            return Ok(());
        };
        let mut secrets = self.launch.env.clone();
        secrets.retain(|(_, value)| value.starts_with("secret://"));
        let sends_an_artifact = |&slot: &Slot| {
            let launch = self.plan.seats[slot].launch();
            hosting.takes_artifacts && launch.is_some_and(|it| it.trust == Trust::Stranger)
        };
        let senders: Vec<_> = (0..self.players.len()).filter(sends_an_artifact).collect();
        if secrets.is_empty() && senders.is_empty() {
            return Ok(());
        }

        let network = self.places.networks.game;
        let (ip, host) = self.lane.way_to_us(&self.launch.program, network).await?;
        let (listener, address) = http::listen((ip, 0).into()).await?;
        let mut router = Router::new();
        let mut serve = |route: MethodRouter| -> Result<String> {
            let path = format!("/{}", random::token()?);
            router = std::mem::take(&mut router).route(&path, route);
            Ok(format!("http://{host}:{}{path}", address.port()))
        };
        for (_, value) in &mut secrets {
            // A secret is usually put after its game's first upload, so that must run without it.
            let secret = hosting.game_secrets.get(value).cloned();
            *value = serve(get(secret
                .map(Bytes::from_owner)
                .ok_or(StatusCode::NOT_FOUND)))?;
        }
        let mut artifact_addresses = HashMap::new();
        for slot in senders {
            let path = self.scratch.kept().join(names::player_artifact(slot));
            artifact_addresses.insert(slot, serve(receiver(path))?);
        }
        let server = tokio::spawn(async move { drop(axum::serve(listener, router).await) });
        self.transfers = Some(Transfers {
            host,
            game_variables: secrets,
            artifact_addresses,
            _server: AbortOnDropHandle::new(server),
        });
        Ok(())
    }
}

/// Writes a body to `path`. It reads one body at a time, so that a flood cannot fill our memory.
fn receiver(path: PathBuf) -> MethodRouter {
    let turn = std::sync::Arc::new(tokio::sync::Mutex::new(()));
    put(async move |body: axum::body::Body| {
        let _turn = turn.lock().await;
        let Ok(bytes) = axum::body::to_bytes(body, LARGEST_ARTIFACT).await else {
            return StatusCode::PAYLOAD_TOO_LARGE;
        };
        match files::write_atomic(&path, &bytes) {
            Ok(()) => StatusCode::OK,
            Err(_) => StatusCode::INSUFFICIENT_STORAGE,
        }
    })
}
