//! `list`, `show`, `status`, `next-version`, `retry-certification`, `remove-coworld`, `download` and `images`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use sandlot_base::error::{Error, Result};
use sandlot_base::text::{duration, printable};
use sandlot_hub::client::{Client, Query};
use sandlot_hub::games::next_version;
use serde_json::{Value, json};

use super::showing::{self, Columns, text};
use super::{Common, Paging, Server};
use crate::cli::flags::at_least_a_second;
use crate::cli::{Exit, terminal};

const ROUTE: &str = "coworlds";
const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(500);
const GAMES: Columns = &[
    ("id", &["/id"]),
    ("name", &["/name"]),
    ("version", &["/version"]),
    ("visibility", &["/visibility"]),
    ("canonical", &["/canonical"]),
];
/// Release workflows look for these lines.
pub const GAME: Columns = &[
    ("Coworld", &["/id"]),
    ("Name", &["/name", "/version"]),
    ("Manifest hash", &["/manifest_hash"]),
    ("Visibility", &["/visibility"]),
    ("Canonical", &["/canonical"]),
    ("Page", &["/documentation_url"]),
];
pub const CERTIFICATION: Columns = &[
    ("Hosted certification", &["/state"]),
    ("Failed step", &["/failed_step"]),
    ("Reason", &["/failure/detail"]),
    ("Fix", &["/failure/remediation"]),
];

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot list --server https://hub.example.org")]
pub struct List {
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot show my-game")]
pub struct Show {
    /// Its cow_ id, or its game's name
    id: String,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot status my-game --wait-hosted-smoke")]
pub struct Status {
    /// Its cow_ id, or its game's name
    id: String,
    /// Wait until it is certified, or has failed
    #[arg(long, overrides_with = "no_wait_hosted_smoke")]
    wait_hosted_smoke: bool,
    #[arg(long, hide = true)]
    no_wait_hosted_smoke: bool,
    /// How long to wait
    #[arg(long, value_name = "SECONDS", default_value = "1800", value_parser = at_least_a_second)]
    hosted_smoke_timeout_seconds: Duration,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot next-version my-game")]
pub struct NextVersion {
    /// The game's
    name: String,
    #[command(flatten)]
    server: Server,
}

#[derive(Args)]
#[command(
    after_help = "Only a failed certification is run again.\n\nExample:\n  sandlot retry-certification cow_ID"
)]
pub struct RetryCertification {
    /// Its cow_ id
    id: String,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(
    after_help = "Its images no longer count toward your quota.\n\nExample:\n  sandlot remove-coworld cow_ID"
)]
pub struct RemoveCoworld {
    /// Its cow_ id
    id: String,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(
    after_help = "Its images are pulled when it is first played.\n\nExample:\n  sandlot download my-game"
)]
pub struct Download {
    /// A cow_ id, or a game's name
    id: String,
    /// It gets a folder that is named by the id
    #[arg(long, short, value_name = "DIR", default_value = "coworld")]
    output_dir: PathBuf,
    // It always downloads afresh.
    #[arg(long, hide = true)]
    refresh: bool,
    #[command(flatten)]
    server: Server,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot images")]
pub struct Images {
    /// The one to show
    id: Option<String>,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    common: Common,
}

/// A version, its smoke episodes and its certification. With `wait`, once that has ended.
pub async fn status(client: &Client, id: &str, wait: Option<Duration>) -> Result<Value> {
    let get = async |route: &[&str]| client.get(route, &Query::default()).await;
    let mut certification = get(&[ROUTE, id, "certification"]).await?;
    let id = &text(&certification["coworld_id"]);
    if let Some(limit) = wait {
        let ended = async {
            while ["queued", "certifying"].contains(&&*text(&certification["state"])) {
                tokio::time::sleep(TIME_BETWEEN_LOOKS).await;
                certification = client
                    .patiently(async || get(&[ROUTE, id, "certification"]).await)
                    .await?;
            }
            Ok::<_, Error>(())
        };
        tokio::time::timeout(limit, ended).await.map_err(|_| {
            Error::machine(format!(
                "the hub has not certified {id} after {}",
                duration(limit)
            ))
            .hint(format!(
                "it goes on; `sandlot status {id}` says how it stands"
            ))
        })??;
    }
    let episodes = get(&[ROUTE, id, "episode-requests"]).await?["entries"].take();
    Ok(
        json!({"coworld": get(&[ROUTE, id]).await?, "hosted_smoke_episodes": episodes, "certification": certification}),
    )
}

impl List {
    pub async fn run(self) -> Result<Exit> {
        self.common.page(
            &self
                .common
                .server
                .client()?
                .page(&[ROUTE, "summaries"], &self.paging.query())
                .await?,
            GAMES,
        )
    }
}

impl Show {
    pub async fn run(self) -> Result<Exit> {
        self.common.record(
            &self
                .common
                .server
                .client()?
                .get(&[ROUTE, &self.id], &Query::default())
                .await?,
            GAME,
        )
    }
}

impl Status {
    pub async fn run(self) -> Result<Exit> {
        let wait = self
            .wait_hosted_smoke
            .then_some(self.hosted_smoke_timeout_seconds);
        let status = status(&self.common.server.client()?, &self.id, wait).await?;
        self.common.print(&status, || {
            showing::facts(&status["coworld"], GAME);
            showing::facts(
                &status,
                &[("Hosted smoke episodes", &["/hosted_smoke_episodes/0/id"])],
            );
            showing::facts(&status["certification"], CERTIFICATION);
        })?;
        Ok(
            if wait.is_some() && status["certification"]["certified"] != true {
                Exit::Failure
            } else {
                Exit::Success
            },
        )
    }
}

impl NextVersion {
    pub async fn run(self) -> Result<Exit> {
        let (key, mut versions) = (|name: &str| name.replace('-', "_"), Vec::new());
        let gather = async |page: Value| {
            let games = page["entries"].as_array().into_iter().flatten();
            versions.extend(
                games
                    .filter(|game| key(&text(&game["name"])) == key(&self.name))
                    .map(|game| text(&game["version"])),
            );
            Ok(())
        };
        self.server
            .client()?
            .each_page(&[ROUTE, "summaries"], &Query::default(), gather)
            .await?;
        let next = next_version(&versions).ok_or_else(|| {
            Error::input(format!(
                "the hub has no game {} that you may see",
                self.name
            ))
            .hint("a first version is usually 0.1.0")
        })?;
        terminal::data(&format!("{next}\n"));
        Ok(Exit::Success)
    }
}

impl RetryCertification {
    pub async fn run(self) -> Result<Exit> {
        let route = [ROUTE, &self.id, "certification", "retry"];
        self.common.record(
            &self.common.server.client()?.ask(&route, &json!({})).await?,
            CERTIFICATION,
        )
    }
}

impl RemoveCoworld {
    pub async fn run(self) -> Result<Exit> {
        let removed = self
            .common
            .server
            .client()?
            .delete(&[ROUTE, &self.id])
            .await?;
        self.common
            .record(&removed, &[("Removed", &["/name", "/version"])])
    }
}

impl Download {
    pub async fn run(self) -> Result<Exit> {
        let (game, manifest) = self
            .server
            .anonymous()?
            .download_game(&self.id, &self.output_dir)
            .await?;
        showing::facts(
            &game,
            &[
                ("Downloaded Coworld", &["/name", "/version"]),
                ("Coworld", &["/id"]),
            ],
        );
        let manifest = manifest.to_string_lossy();
        let play = sandlot_base::text::shell_line(["sandlot", "run-episode", &manifest]);
        terminal::verbatim(&format!(
            "Manifest: {}\nTo play it: {}\n",
            printable(&manifest),
            printable(&play)
        ));
        Ok(Exit::Success)
    }
}

impl Images {
    pub async fn run(self) -> Result<Exit> {
        let columns: Columns = &[
            ("id", &["/id"]),
            ("name", &["/name"]),
            ("to pull it", &["/public_image_uri"]),
        ];
        let (client, route) = (self.common.server.client()?, "container_images");
        match &self.id {
            Some(id) => self
                .common
                .record(&client.get(&[route, id], &Query::default()).await?, columns),
            None => self
                .common
                .page(&client.page(&[route], &self.paging.query()).await?, columns),
        }
    }
}
