//! `submit`.

use clap::Args;
use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_base::text::printable;
use sandlot_hub::client::Client;
use sandlot_hub::leagues::{Check, Status};
use sandlot_run::store::PolicyName;
use serde_json::json;

use super::flags::Browser;
use super::{Exit, terminal};

#[derive(Args)]
#[command(
    after_help = "Example:\n  sandlot submit mine --league spring --server https://hub.example.org --wait"
)]
pub struct Submit {
    /// A policy that you have uploaded there: NAME, or NAME:v3
    policy: String,
    /// The league's id
    #[arg(long, short, value_name = "ID")]
    league: String,
    /// The hub [default: SANDLOT_SERVER]. Your token comes from SANDLOT_TOKEN, or from coworld's credentials file
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Wait for its certification, and exit 1 if it is rejected
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    browser: Browser,
    /// Print the submission as JSON
    #[arg(long)]
    json: bool,
    // Taken for `coworld`'s sake. A user's newest version is their champion, and a hub has no preferences.
    #[arg(long, hide = true)]
    player: Option<String>,
    #[arg(long, hide = true, value_parser = ["always", "never", "lineage"])]
    auto_champion: Option<String>,
    #[arg(long, hide = true)]
    preference: Vec<String>,
}

impl Submit {
    pub async fn run(self) -> Result<Exit> {
        let client = Client::new(&super::hub::required_server(self.server.as_deref())?)?;
        let (version, submission) = client
            .submit(&PolicyName::parse(&self.policy)?, &self.league)
            .await?;
        let (label, page) = (
            version.label(),
            format!("{}/policies/versions/{}", client.server, version.id),
        );
        let (mut status, mut checks) = (submission.status, Vec::new());
        if self.wait {
            terminal::talk(&terminal::note(&format!(
                "waiting for the hub to certify {label}"
            )));
            let entry = client.verdict(&version, &self.league).await?;
            (status, checks) = (entry.status, entry.certification.unwrap_or_default());
        }
        if self.json {
            terminal::json(
                &json!({"id": submission.id, "policy": version, "league": self.league, "status": status, "page": page, "certification": checks}),
            );
        } else {
            let facts = [
                ("Policy", &label),
                ("League", &self.league),
                ("Submission", &submission.id),
                ("Status", &json::word(status)),
                ("Page", &page),
                (
                    "Leaderboard",
                    &format!("{}/leagues/{}", client.server, self.league),
                ),
            ];
            terminal::data(
                &facts
                    .map(|(name, value)| format!("{name}: {}\n", printable(value)))
                    .concat(),
            );
        }
        if status == Status::Rejected {
            return Err(Error::input(format!("{label} did not pass its certification"))
                .causes(Check::causes(&checks))
                .hint("`sandlot certify GAME --player IMAGE`, with the game on the leaderboard, does the same here, but a hub lets it write only to /tmp"));
        }
        terminal::talk(&terminal::note(&format!(
            "as its games end, `sandlot results {}` shows its rating",
            self.league
        )));
        self.browser.open(&page);
        Ok(Exit::Success)
    }
}
