//! The verbs that talk to a hub, with `coworld`'s names and flags.

mod downloads;
mod episodes;
mod games;
mod leagues;
mod requests;
mod secrets;
mod showing;
mod upload;
mod watch;

use clap::{Args, Subcommand};
use sandlot_base::error::{Error, Result};
use sandlot_hub::client::{Client, Query};
use sandlot_run::store::PolicyName;
pub use showing::{episode_bar, text};

use super::Exit;

const SERVER_VARIABLE: &str = "SANDLOT_SERVER";

#[derive(Subcommand)]
#[command(defer = true)]
pub enum HubVerb {
    /// Ask a hub for episodes, watch them, and download their files
    #[command(subcommand)]
    XpRequest(requests::Request),
    /// List the episodes of a round or a policy on a hub, or show one
    Episodes(episodes::Episodes),
    /// Print an episode's results
    EpisodeResults(episodes::EpisodeResults),
    /// Show the numbers in an episode's results
    EpisodeStats(episodes::EpisodeStats),
    /// Print or download an episode's logs, and your policy's artifact
    EpisodeLogs(downloads::EpisodeLogs),
    /// List or download the replays of a round or a policy
    Replays(episodes::Replays),
    /// Watch an episode's replay on its hub
    ReplayOpen(episodes::ReplayOpen),
    /// List a hub's leagues, or show one
    Leagues(leagues::Leagues),
    /// List the leagues' divisions, or show one
    Divisions(leagues::Divisions),
    /// Show a league's or a division's standings, or a round's results
    Results(leagues::Results),
    /// List the leagues' rounds, or show one
    Rounds(leagues::Rounds),
    /// List what was submitted to leagues
    Submissions(leagues::Submissions),
    /// List the versions that leagues have admitted
    Memberships(leagues::Memberships),
    /// Take a version of yours out of a league
    RetireMembership(leagues::RetireMembership),
    /// Upload a version of a game to a hub, which certifies it
    UploadCoworld(upload::UploadCoworld),
    /// List a hub's games
    List(games::List),
    /// Show one version of a game
    Show(games::Show),
    /// Show how a version's certification stands
    Status(games::Status),
    /// Print the number for a game's next version
    NextVersion(games::NextVersion),
    /// Have a hub certify a version again
    RetryCertification(games::RetryCertification),
    /// Remove a version of your game from a hub
    RemoveCoworld(games::RemoveCoworld),
    /// Download a public game, to play it here
    Download(games::Download),
    /// List the images that you have uploaded, or show one
    Images(games::Images),
    /// Set, list and delete your game's secrets on a hub
    #[command(subcommand)]
    Secret(secrets::Secret),
}

impl HubVerb {
    pub async fn run(self) -> Result<Exit> {
        match self {
            Self::XpRequest(verb) => verb.run().await,
            Self::Episodes(verb) => verb.run().await,
            Self::EpisodeResults(verb) => verb.run().await,
            Self::EpisodeStats(verb) => verb.run().await,
            Self::EpisodeLogs(verb) => verb.run().await,
            Self::Replays(verb) => verb.run().await,
            Self::ReplayOpen(verb) => verb.run().await,
            Self::Leagues(verb) => verb.run().await,
            Self::Divisions(verb) => verb.run().await,
            Self::Results(verb) => verb.run().await,
            Self::Rounds(verb) => verb.run().await,
            Self::Submissions(verb) => verb.run().await,
            Self::Memberships(verb) => verb.run().await,
            Self::RetireMembership(verb) => verb.run().await,
            Self::UploadCoworld(verb) => verb.run().await,
            Self::List(verb) => verb.run().await,
            Self::Show(verb) => verb.run().await,
            Self::Status(verb) => verb.run().await,
            Self::NextVersion(verb) => verb.run().await,
            Self::RetryCertification(verb) => verb.run().await,
            Self::RemoveCoworld(verb) => verb.run().await,
            Self::Download(verb) => verb.run().await,
            Self::Images(verb) => verb.run().await,
            Self::Secret(verb) => verb.run().await,
        }
    }
}

/// The hub that a flag names, or else the environment.
pub fn chosen_server(flag: Option<&str>) -> Option<String> {
    let from_the_environment = || Some(std::env::var(SERVER_VARIABLE).ok()?.trim().to_owned());
    flag.map(str::to_owned)
        .or_else(|| from_the_environment().filter(|it| !it.is_empty()))
}

pub fn required_server(flag: Option<&str>) -> Result<String> {
    chosen_server(flag).ok_or_else(|| {
        Error::usage("no hub is named").hint(format!("give --server URL, or set {SERVER_VARIABLE}"))
    })
}

// Which hub.
#[derive(Args)]
struct Server {
    /// The hub [default: SANDLOT_SERVER]. Your token comes from SANDLOT_TOKEN, or from coworld's credentials file
    #[arg(long, value_name = "URL")]
    server: Option<String>,
}

impl Server {
    fn client(&self) -> Result<Client> {
        Client::new(&required_server(self.server.as_deref())?)
    }

    fn anonymous(&self) -> Result<Client> {
        Client::anonymous(&required_server(self.server.as_deref())?)
    }
}

// The same, and how its answer is shown.
#[derive(Args)]
struct Common {
    #[command(flatten)]
    server: Server,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

// Which part of a list.
#[derive(Args)]
struct Paging {
    /// The most rows to show
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Go on from the cursor that the part before gave
    #[arg(long)]
    cursor: Option<String>,
}

impl Paging {
    fn query(&self) -> Query {
        Query::default()
            .with("limit", self.limit)
            .with("cursor", &self.cursor)
    }
}

/// The id of the version that `--policy` names: one of the user's own, or anyone's by its UUID.
async fn policy_id(client: &Client, policy: Option<&String>) -> Result<Option<String>> {
    let is_a_uuid =
        |word: &str| word.len() == 36 && word.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
    Ok(match policy {
        Some(name) if !is_a_uuid(name) => Some(client.version(&PolicyName::parse(name)?).await?.id),
        id => id.cloned(),
    })
}
