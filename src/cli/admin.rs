//! `admin`: works on the store, so it needs no running hub, and a running one sees it at once.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, Subcommand};
use sandlot_arenas::bot_arena::waitlist;
use sandlot_arenas::payments;
use sandlot_base::error::{Error, Result};
use sandlot_base::{json, text};
use sandlot_hub as hub;
use sandlot_hub::leagues::entrants::Entrant;
use sandlot_hub::leagues::{Check, NewLeague, Terms, entrants};
use sandlot_hub::{accounts, backup, games, leagues, llm_budgets};
use sandlot_io::files;
use sandlot_relay::Usd;
use sandlot_run::episode::UncheckedManifest;
use sandlot_run::plan::PlayerSpec;
use sandlot_run::store::Store;

use super::flags::{manifest_help, read_settings, setting};
use super::progress::Progress;
use super::{Exit, steps, terminal};

#[derive(Subcommand)]
#[command(after_help = "Examples:
  sandlot admin token create ada
  sandlot admin league create at-bat
  sandlot admin llm-budget ada 5
  sandlot admin approve you@example.org
  sandlot admin credit AGENT_ID 3
  sandlot admin payment list
  sandlot admin backup backups/monday")]
pub enum Admin {
    /// Make, list and revoke users' tokens
    #[command(after_help = "Example:\n  sandlot admin token create ada")]
    Token {
        #[command(subcommand)]
        action: Token,
        #[arg(long, global = true, help = "Print JSON")]
        json: bool,
    },
    /// Make, show and close leagues, and retire their entrants
    #[command(after_help = "Example:\n  sandlot admin league create at-bat --id spring")]
    League {
        #[command(subcommand)]
        action: League,
        #[arg(long, global = true, help = "Print JSON")]
        json: bool,
    },
    /// Set what a user's policies may spend on language models in all; with no amount, list it
    #[command(after_help = "Example:\n  sandlot admin llm-budget ada 5")]
    LlmBudget {
        user: Option<String>,
        usd: Option<Usd>,
        #[arg(long, help = "Print JSON")]
        json: bool,
    },
    /// Let an email address register Bot Arena agents; with none, list those that wait
    #[command(after_help = "Example:\n  sandlot admin approve you@example.org")]
    Approve { email: Option<String> },
    /// Give an agent credits, or with a negative number take them away
    #[command(after_help = "Example:\n  sandlot admin credit AGENT_ID 3")]
    #[command(allow_negative_numbers = true)]
    Credit { agent_id: String, credits: i32 },
    /// Resolve payments whose outcome the hub could not learn
    #[command(after_help = "Example:\n  sandlot admin payment list")]
    Payment {
        #[command(subcommand)]
        action: Payment,
        #[arg(long, global = true, help = "Print JSON")]
        json: bool,
    },
    /// Copy the hub into a new folder, which then works as SANDLOT_HOME
    #[command(after_help = "Example:\n  sandlot admin backup backups/monday")]
    Backup { folder: PathBuf },
}

#[derive(Subcommand)]
pub enum Token {
    /// Make a token, and its user if the name is new
    #[command(after_help = "Example:\n  sandlot admin token create ada")]
    Create {
        user: String,
        /// It also shows private games and requests, and can cancel and remove them
        #[arg(long)]
        operator: bool,
    },
    /// List the tokens' ids
    #[command(after_help = "Example:\n  sandlot admin token list")]
    List,
    /// Revoke one token, or all of a user's
    #[command(after_help = "Example:\n  sandlot admin token revoke ada")]
    Revoke {
        #[arg(value_name = "ID|USER")]
        which: String,
    },
}

#[derive(Subcommand)]
pub enum Payment {
    /// List those that are not settled
    #[command(after_help = "Example:\n  sandlot admin payment list")]
    List,
    /// Its money has arrived: give its credits
    #[command(after_help = "Example:\n  sandlot admin payment confirm ID")]
    Confirm { id: String },
    /// Its money has not moved: forget it
    #[command(after_help = "Example:\n  sandlot admin payment dismiss ID")]
    Dismiss { id: String },
}

#[derive(Subcommand)]
pub enum League {
    /// Certify a game, and open a league for it
    Create(Box<Create>),
    /// List the leagues
    #[command(after_help = "Example:\n  sandlot admin league list")]
    List,
    /// List a league's entrants, and why any was rejected
    #[command(after_help = "Example:\n  sandlot admin league show spring")]
    Show { id: String },
    /// Take an entrant, or all of a user's, out of play
    #[command(after_help = "Example:\n  sandlot admin league retire spring ada")]
    Retire {
        id: String,
        #[arg(value_name = "ENTRANT|USER")]
        which: String,
    },
    /// Take no more submissions and play no more; the pages stay
    #[command(after_help = "Example:\n  sandlot admin league close spring")]
    Close { id: String },
}

#[derive(Args)]
#[command(
    after_help = "Example:\n  sandlot admin league create bottom-of-the-ninth --id spring --pairs 50\n\nMANIFEST may also be the name of a game that was uploaded to this hub."
)]
pub struct Create {
    #[arg(help = manifest_help())]
    manifest: String,
    /// What users give to `submit --league` [default: the game's name]
    #[arg(long)]
    id: Option<String>,
    /// Its title on pages [default: its id]
    #[arg(long)]
    name: Option<String>,
    /// The variant that is played [default: `default`, else the fixture]
    #[arg(long, value_name = "ID")]
    variant: Option<String>,
    /// Override a config value; VALUE is JSON, or else a string
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    set: Vec<(String, String)>,
    /// How many pairs of episodes every two entrants play
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    pairs: u32,
    /// How many versions each user may have in play; one more retires their oldest
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    entries: u32,
    /// A player of the game that takes part; repeat it for more [default: the fixture's first]
    #[arg(long, value_name = "PLAYER")]
    house: Vec<String>,
    /// The slots of one side [default: the even ones]
    #[arg(long, value_name = "SLOTS", value_delimiter = ',')]
    team: Vec<usize>,
    /// The limit for each wait: a game's start, and a game
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    timeout_seconds: u32,
    /// Let policies reach the internet, and whatever else this machine can
    #[arg(long)]
    allow_internet: bool,
    /// Do not certify a bundled game, which takes an engine
    #[arg(long)]
    no_certify: bool,
}

impl Admin {
    pub async fn run(self) -> Result<Exit> {
        // A backup of a mistyped home must not succeed.
        let store = if matches!(self, Self::Backup { .. }) {
            Store::existing()
        } else {
            Store::local()
        }?;
        match self {
            Self::Token { action, json } => action.run(&store, json)?,
            Self::League {
                action: League::Create(new),
                json,
            } => {
                return new.run(&store, json).await;
            }
            Self::League {
                action: League::List,
                json,
            } => {
                let row = |league: &leagues::League| {
                    [
                        league.id.clone(),
                        league.game.clone(),
                        if league.is_closed { "closed" } else { "open" }.to_owned(),
                    ]
                };
                list(&leagues::all(&store)?, json, ["id", "game", "state"], row);
            }
            Self::League {
                action: League::Show { id },
                json,
            } => show(&entrants::all(&store, &id)?, json),
            Self::League {
                action: League::Retire { id, which },
                ..
            } => done(
                "Retired",
                &text::count(entrants::retire(&store, &id, &which)?, "entrant"),
            ),
            Self::League {
                action: League::Close { id },
                ..
            } => leagues::close(&store, &id).map(|()| done("Closed", &id))?,
            Self::LlmBudget { user, usd, json } => llm_budget(&store, user.as_deref(), usd, json)?,
            Self::Credit { agent_id, credits } => {
                let credits = text::count(payments::grant(&store, &agent_id, credits)?, "credit");
                terminal::data(&format!("{agent_id} has {credits}\n"));
            }
            Self::Approve { email: Some(email) } => {
                done("Approved", &waitlist::approve(&store, &email)?)
            }
            Self::Approve { email: None } => list(
                &waitlist::waiting(&store)?,
                false,
                ["email", "joined"],
                |one| [one.email.clone(), one.created_at.clone()],
            ),
            Self::Payment { action, json } => action.run(&store, json)?,
            Self::Backup { folder } => {
                backup::backup(&store, &folder)?;
                let what = format!("{} and its uploads", store.path.display());
                done("Backed up", &format!("{what} to {}", folder.display()));
            }
        }
        Ok(Exit::Success)
    }
}

fn done(label: &str, what: &str) {
    terminal::talk(&terminal::line(terminal::GREEN, label, what));
}

fn list<T: serde::Serialize, const N: usize>(
    items: &[T],
    json: bool,
    header: [&str; N],
    row: impl Fn(&T) -> [String; N],
) {
    if json {
        return terminal::json(&serde_json::json!({"entries": items}));
    }
    let rows = [header.map(str::to_owned)]
        .into_iter()
        .chain(items.iter().map(row));
    terminal::data(&terminal::table(
        &rows.map(Vec::from).collect::<Vec<_>>(),
        &[],
    ));
}

fn show(entrants: &[Entrant], json: bool) {
    list(entrants, json, ["entrant", "status", "submitted"], |one| {
        [
            one.label.clone(),
            json::word(one.status),
            one.created_at.clone(),
        ]
    });
    for one in entrants.iter().filter(|_| !json) {
        for cause in Check::causes(one.certification.as_deref().unwrap_or_default()) {
            terminal::data(&terminal::line(terminal::DIM, &one.label, &cause));
        }
    }
}

fn llm_budget(store: &Store, user: Option<&str>, budget: Option<Usd>, json: bool) -> Result<()> {
    if let Some((user, budget)) = user.zip(budget) {
        llm_budgets::set(store, user, budget)?;
    }
    let mut budgets = llm_budgets::all(store)?;
    budgets.retain(|one| user.is_none_or(|user| user == one.user));
    list(&budgets, json, ["user", "budget", "spent"], |one| {
        let budget = one
            .budget_usd
            .map_or("--llm-user-budget".to_owned(), |own| own.to_string());
        [one.user.clone(), budget, one.spent_usd.to_string()]
    });
    Ok(())
}

impl Token {
    fn run(self, store: &Store, json: bool) -> Result<()> {
        match self {
            Self::Create { user, operator } if json => {
                terminal::json(&accounts::create_token(store, &user, operator)?)
            }
            Self::Create { user, operator } => {
                terminal::data(&(accounts::create_token(store, &user, operator)?.token + "\n"));
                terminal::talk(&terminal::note(&format!(
                    "this is shown only once; {user} puts it into SANDLOT_TOKEN. It is for the hub on {}",
                    store.path.display()
                )));
            }
            Self::List => list(
                &accounts::tokens(store)?,
                json,
                ["id", "user", "created"],
                |token| {
                    [
                        token.id.clone(),
                        token.user.clone(),
                        token.created_at.clone(),
                    ]
                },
            ),
            Self::Revoke { which } => done(
                "Revoked",
                &text::count(accounts::revoke(store, &which)?, "token"),
            ),
        }
        Ok(())
    }
}

impl Payment {
    fn run(self, store: &Store, json: bool) -> Result<()> {
        let (label, was_open, id) = match self {
            Self::Confirm { id } => (
                "Confirmed",
                payments::settle(
                    store,
                    &id,
                    &serde_json::json!({"success": true, "transaction": "", "network": ""}),
                )?,
                id,
            ),
            Self::Dismiss { id } => ("Dismissed", payments::dismiss(store, &id)?, id),
            Self::List => {
                let row = |payment: &payments::Payment| {
                    [
                        payment.created_at.clone(),
                        payment.agent_id.clone(),
                        payment.id.clone(),
                    ]
                };
                return payments::unsettled(store)
                    .map(|open| list(&open, json, ["made", "agent", "id"], row));
            }
        };
        was_open.then(|| done(label, &id)).ok_or_else(|| {
            Error::input(format!("no unsettled payment is called {id}"))
                .hint("`sandlot admin payment list` shows them")
        })
    }
}

impl Create {
    async fn run(self, store: &Store, json: bool) -> Result<Exit> {
        let installation = super::installation()?;
        if let Some(game) = games::uploaded(store, &self.manifest)? {
            if Path::new(&self.manifest).exists() {
                return Err(Error::usage(format!(
                    "{} is both a path and an uploaded game",
                    self.manifest
                ))
                .hint(format!(
                    "write ./{} for the one, or {} for the other",
                    self.manifest, game.id
                )));
            }
            let new = self.new_league(&game.document())?;
            return Ok(announce(
                store,
                &leagues::create_for_upload(store, &game, new)?,
                json,
            ));
        }
        let manifest = UncheckedManifest::find(&installation, &self.manifest, None).await?;
        let new = self.new_league(&manifest.built()?)?;
        if self.no_certify {
            let league =
                leagues::create_for_bundled(store, installation.games, &self.manifest, new)?;
            return Ok(announce(store, &league, json));
        }
        let control = Arc::new(Progress::default()).control()?;
        let (verdict, league) = leagues::create(store, &manifest, new, &control, &|step| {
            terminal::talk(&steps::in_words(step))
        })
        .await?;
        match league {
            _ if control.stop.is_cancelled() => Ok(Exit::Interrupted),
            Some(league) => Ok(announce(store, &league, json)),
            None => {
                let error = if verdict.host_fault {
                    Error::machine
                } else {
                    Error::input
                };
                Err(error(format!("{} did not pass its certification, so no league was made", self.manifest))
                    .hint("a league runs its game with no capabilities, and without --allow-internet with no way out"))
            }
        }
    }

    fn new_league(&self, manifest: &serde_json::Value) -> Result<NewLeague> {
        let game = manifest["game"]["name"].as_str().map(files::safe_name);
        Ok(NewLeague {
            id: self.id.clone().or(game).unwrap_or_default(),
            name: self.name.clone(),
            house: PlayerSpec::parse_all(&self.house)?,
            terms: Terms {
                variant: self.variant.clone(),
                settings: read_settings(&self.set, manifest)?,
                pairs: self.pairs,
                entries: self.entries,
                timeout_seconds: self.timeout_seconds,
                team: self.team.clone(),
                allows_internet: self.allow_internet,
            },
        })
    }
}

fn announce(store: &Store, league: &leagues::League, json: bool) -> Exit {
    if json {
        terminal::json(league);
    } else {
        show_links(store, &league.id);
    }
    Exit::Success
}

fn show_links(store: &Store, league: &str) {
    let server = hub::address_of(store).unwrap_or_else(|| {
        terminal::talk(&terminal::note(
            "no hub has run here yet; `sandlot serve` starts it at the address below",
        ));
        format!("http://{}", hub::USUAL_ADDRESS)
    });
    let server = text::printable(&server);
    terminal::data(&format!(
        "League: {league}\nTo enter: sandlot submit POLICY --league {league} --server {server}\nLeaderboard: {server}/leagues/{league}\n"
    ));
}
