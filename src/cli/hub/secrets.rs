//! `secret`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use sandlot_base::error::Result;
use sandlot_hub::client::Query;
use sandlot_io::files;

use super::Common;
use super::showing::Columns;
use crate::cli::Exit;

const LARGEST_SECRET: u64 = 1 << 20;
const SECRETS: Columns = &[
    ("secret", &["/secret_name"]),
    ("game", &["/coworld_name"]),
    ("bytes", &["/size_bytes"]),
    ("updated", &["/updated_at"]),
];
const MORE: &str = "\
A game's variable with the value secret://coworld/GAME/NAME gets an address to fetch it from.

Example:
  sandlot secret put my-game api-key key.txt";

#[derive(Subcommand)]
#[command(after_help = MORE)]
pub enum Secret {
    /// Set a secret to a file's bytes
    #[command(after_help = "Example:\n  sandlot secret put my-game api-key key.txt")]
    Put(Put),
    /// List a game's secrets, without their values
    #[command(after_help = "Example:\n  sandlot secret list my-game")]
    List(OfAGame),
    /// Delete a secret
    #[command(after_help = "Example:\n  sandlot secret delete my-game api-key")]
    Delete(Named),
}

#[derive(Args)]
pub struct OfAGame {
    /// Its name, or the cow_ id of any version
    game: String,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Named {
    #[command(flatten)]
    of: OfAGame,
    /// The secret's
    name: String,
}

#[derive(Args)]
pub struct Put {
    #[command(flatten)]
    secret: Named,
    /// It holds the value
    file: PathBuf,
}

impl Secret {
    pub async fn run(self) -> Result<Exit> {
        match self {
            Self::List(OfAGame { game, common }) => common.rows(
                &common
                    .server
                    .client()?
                    .get(&["coworlds", "secrets", &game], &Query::default())
                    .await?,
                SECRETS,
            ),
            Self::Put(Put {
                secret: Named { of, name },
                file,
            }) => {
                let (client, value) = (
                    of.common.server.client()?,
                    files::read(&file, LARGEST_SECRET)?,
                );
                let secret = client
                    .put(&["coworlds", "secrets", &of.game, &name], value)
                    .await?;
                of.common.record(
                    &secret,
                    &[
                        ("Uploaded secret", &["/secret_name"]),
                        ("Bytes", &["/size_bytes"]),
                    ],
                )
            }
            Self::Delete(Named { of, name }) => {
                let secret = of
                    .common
                    .server
                    .client()?
                    .delete(&["coworlds", "secrets", &of.game, &name])
                    .await?;
                of.common
                    .record(&secret, &[("Deleted secret", &["/secret_name"])])
            }
        }
    }
}
