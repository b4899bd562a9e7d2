//! `leagues`, `divisions`, `results`, `rounds`, `submissions`, `memberships` and `retire-membership`.

use clap::Args;
use sandlot_base::error::Result;
use sandlot_hub::client::{Client, Query};
use serde_json::{Value, json};

use super::showing::{self, Columns, text};
use super::{Common, Paging, policy_id};
use crate::cli::{Exit, terminal};

const VERSION: &[&str] = &["/policy_version/policy/name", "/policy_version/version"];
const LEAGUES: Columns = &[
    ("id", &["/id"]),
    ("name", &["/name"]),
    ("game", &["/game/name"]),
    ("version", &["/game/coworld_id"]),
    ("page", &["/participation_url"]),
];
const DIVISIONS: Columns = &[
    ("id", &["/id"]),
    ("name", &["/name"]),
    ("league", &["/league/id"]),
];
const STANDINGS: Columns = &[
    ("rank", &["/rank"]),
    ("policy", &["/player_name"]),
    ("rating", &["/score"]),
    ("without luck", &["/adjusted/rating"]),
    ("rounds", &["/rounds_played"]),
];
const ROUNDS: Columns = &[
    ("id", &["/id"]),
    ("league", &["/division/league/id"]),
    ("number", &["/round_number"]),
    ("status", &["/status"]),
    ("created", &["/created_at"]),
    ("error", &["/error"]),
];
const ROUND_RESULTS: Columns = &[
    ("rank", &["/rank"]),
    ("player", &["/player/name"]),
    ("policy", VERSION),
    ("share of the points", &["/score"]),
];
const ENTRANTS: Columns = &[
    ("id", &["/id"]),
    ("league", &["/league/id"]),
    ("player", &["/player/name"]),
    ("policy", VERSION),
    ("status", &["/status"]),
    ("champion", &["/is_champion"]),
    ("membership", &["/league_policy_membership_id"]),
    ("notes", &["/notes"]),
];
const MEMBERSHIPS: &str = "league-policy-memberships";

#[derive(Args)]
#[command(
    after_help = "It needs no token.\n\nExample:\n  sandlot leagues --server https://hub.example.org"
)]
pub struct Leagues {
    /// The one to show
    id: Option<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(after_help = "Each league has one.\n\nExample:\n  sandlot divisions --league spring")]
pub struct Divisions {
    /// The one to show
    id: Option<String>,
    /// Only this league's
    #[arg(long, short, value_name = "ID")]
    league: Option<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot results spring")]
pub struct Results {
    /// Of a league, a division or a round
    id: String,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot rounds --league spring")]
pub struct Rounds {
    /// The one to show
    id: Option<String>,
    /// Only this league's
    #[arg(long, short, value_name = "ID")]
    league: Option<String>,
    /// Only this division's
    #[arg(long, short, value_name = "ID")]
    division: Option<String>,
    /// Only those with this status
    #[arg(long)]
    status: Option<String>,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    common: Common,
}

// Which entrants.
#[derive(Args)]
struct Filter {
    /// Only this league's
    #[arg(long, short, value_name = "ID")]
    league: Option<String>,
    /// Only NAME[:vN] of yours, or anyone's version by its UUID
    #[arg(long, short)]
    policy: Option<String>,
    /// Only those of the player with this id
    #[arg(long, value_name = "ID")]
    player: Option<String>,
    /// Only yours
    #[arg(long)]
    mine: bool,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot submissions --mine")]
pub struct Submissions {
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot memberships --league spring --champions-only")]
pub struct Memberships {
    #[command(flatten)]
    filter: Filter,
    /// Only this division's
    #[arg(long, short, value_name = "ID")]
    division: Option<String>,
    /// Only those in play
    #[arg(long)]
    active_only: bool,
    /// Only each player's newest version in play
    #[arg(long)]
    champions_only: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot retire-membership lpm_4 --reason 'it times out'")]
pub struct RetireMembership {
    /// Its id, from `sandlot memberships --mine`
    id: String,
    /// Everyone can read it
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    common: Common,
}

/// Shows the one with this id, or else lists all.
async fn one_or_all(
    common: &Common,
    route: &str,
    id: Option<&str>,
    query: Query,
    columns: Columns,
) -> Result<Exit> {
    let client = common.server.anonymous()?;
    match id {
        Some(id) => common.record(&client.get(&[route, id], &query).await?, columns),
        None => common.rows(&client.get(&[route], &query).await?, columns),
    }
}

async fn show_round(common: &Common, id: &str) -> Result<Exit> {
    let round = common
        .server
        .anonymous()?
        .get(&["rounds", id], &Query::default())
        .await?;
    common.print(&round, || {
        showing::facts(&round, ROUNDS);
        terminal::data("\n");
        showing::table(&round["results"], ROUND_RESULTS);
    })
}

impl Leagues {
    pub async fn run(self) -> Result<Exit> {
        one_or_all(
            &self.common,
            "leagues",
            self.id.as_deref(),
            Query::default(),
            LEAGUES,
        )
        .await
    }
}

impl Divisions {
    pub async fn run(self) -> Result<Exit> {
        let query = Query::default().with("league_id", self.league);
        one_or_all(
            &self.common,
            "divisions",
            self.id.as_deref(),
            query,
            DIVISIONS,
        )
        .await
    }
}

impl Results {
    pub async fn run(self) -> Result<Exit> {
        if self.id.starts_with("round_") {
            return show_round(&self.common, &self.id).await;
        }
        let (client, query, mut division) =
            (self.common.server.anonymous()?, Query::default(), self.id);
        if !division.starts_with("div_") {
            let ladder = client
                .get(&["leagues", &division, "division-ladder"], &query)
                .await?;
            // A script gets what `coworld` gives it, and a person the standings.
            if self.common.json {
                return self.common.rows(&ladder, DIVISIONS);
            }
            division = text(&ladder[0]["id"]);
        }
        let standings = client
            .get(&["divisions", &division, "leaderboard"], &query)
            .await?;
        let mut rows = standings.as_array().into_iter().flatten();
        if rows.all(|row| row["rounds_played"] == 0) {
            terminal::talk(&terminal::note(
                "no round has finished yet, so nobody has a rating",
            ));
        }
        self.common.rows(&standings, STANDINGS)
    }
}

impl Rounds {
    pub async fn run(self) -> Result<Exit> {
        if let Some(id) = &self.id {
            return show_round(&self.common, id).await;
        }
        let query = self
            .paging
            .query()
            .with("league_id", self.league)
            .with("division_id", self.division)
            .with("status", self.status);
        self.common.page(
            &self
                .common
                .server
                .anonymous()?
                .page(&["rounds"], &query)
                .await?,
            ROUNDS,
        )
    }
}

impl Filter {
    async fn query(&self, client: &Client) -> Result<Query> {
        let policy = policy_id(client, self.policy.as_ref()).await?;
        let query = self
            .paging
            .query()
            .with("league_id", &self.league)
            .with("player_id", &self.player);
        Ok(query
            .with("policy_version_id", policy)
            .with("mine", [self.mine]))
    }
}

impl Submissions {
    pub async fn run(self) -> Result<Exit> {
        let client = self.common.server.client()?;
        self.common.page(
            &client
                .page(&["league-submissions"], &self.filter.query(&client).await?)
                .await?,
            ENTRANTS,
        )
    }
}

impl Memberships {
    pub async fn run(self) -> Result<Exit> {
        let client = self.common.server.client()?;
        let query = self
            .filter
            .query(&client)
            .await?
            .with("division_id", self.division);
        let query = query
            .with("active_only", [self.active_only])
            .with("champions_only", [self.champions_only]);
        self.common
            .page(&client.page(&[MEMBERSHIPS], &query).await?, ENTRANTS)
    }
}

impl RetireMembership {
    pub async fn run(self) -> Result<Exit> {
        let body: Value = json!({"reason": self.reason});
        let retired = self
            .common
            .server
            .client()?
            .ask(&[MEMBERSHIPS, &self.id, "retire"], &body)
            .await?;
        self.common.record(&retired, ENTRANTS)
    }
}
