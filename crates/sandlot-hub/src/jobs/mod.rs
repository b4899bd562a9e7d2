//! Jobs: a request, a league's round and a certification are each a list of episodes in the store,
//! and one executor plays them all. After a kill it simply goes on with what is not done.

mod certifying;
pub(crate) mod episodes;
mod expiry;
pub(crate) mod files;
mod playing;
mod stage;
pub(crate) mod tables;
mod turns;
mod worker;

use std::time::Duration;

use sandlot_run::plan::{Ceiling, Confinement, EpisodeSpec, Options, Seed};
use sandlot_run::runtime::cluster::PodSettings;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub(crate) use tables::queue;
pub(crate) use worker::work;

use crate::access::{Audience, Guarded};
use crate::observatory::{self, uuid_of};

/// What the operator has decided for all jobs.
#[derive(Clone)]
pub struct Terms {
    /// The limit for each wait in a request, and in an uploaded game's certification.
    pub timeout_seconds: u32,
    /// Whether their programs have a way out of their network.
    pub allows_internet: bool,
    /// The most that a stranger's program gets.
    pub ceiling: Ceiling,
    /// The most slots in a request, and in any episode of an uploaded game.
    pub most_slots: usize,
    /// How many episodes one user may have waiting.
    pub most_queued: u32,
    /// How long the files of a request or a certification are kept.
    pub keeps_files_for: Duration,
    /// The same for a league's round, if not for good.
    pub keeps_league_files_for: Option<Duration>,
    /// With it, episodes are played on a cluster.
    pub cluster: Option<PodSettings>,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            timeout_seconds: 600,
            allows_internet: false,
            ceiling: Ceiling {
                cores: 2.0,
                memory: 4 << 30,
            },
            most_slots: 64,
            most_queued: 20_000,
            keeps_files_for: Duration::from_secs(30 * 24 * 3600),
            keeps_league_files_for: None,
            cluster: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Request,
    /// A pair for each of a league's pairings that is due.
    Round,
    /// Its one episode is the smoke episode.
    GameCertification,
    /// Its one episode stands for all that the certification plays, and has no files.
    EntrantCertification,
}

/// How far a job or an episode is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It has not begun.
    Pending,
    /// It has begun.
    Running,
    /// An episode had no failure. A job had at least one such episode.
    Completed,
    /// It ended otherwise.
    Failed,
    /// It was stopped before it, or all of it, had begun.
    Cancelled,
}

impl Status {
    /// Whether it will change no more.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}

#[derive(Clone, Deserialize)]
pub(crate) struct Job {
    pub id: i64,
    pub kind: Kind,
    /// The version's id.
    pub game: String,
    pub game_name: String,
    pub game_version: String,
    pub owner: Option<i64>,
    pub requester: Option<String>,
    pub league: Option<String>,
    /// A round's own. For an entrant's certification, the entrant.
    pub number: Option<i64>,
    pub is_private: bool,
    pub pending: u64,
    pub running: u64,
    pub completed: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub status: Status,
    /// Why the hub last gave up on one of its episodes.
    pub error: Option<String>,
    pub created_at: String,
    pub started_at: Option<String>,
    pub completed_at: Option<String>,
    pub spec: Spec,
}

/// What all episodes of a job have in common.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Spec {
    pub title: Option<String>,
    pub description: Option<String>,
    pub notes: Option<String>,
    pub variant: Option<String>,
    pub settings: Vec<(String, Value)>,
    /// The first, in place of the config's.
    pub seed: Option<Seed>,
    /// So many episodes in a row share a seed.
    pub episodes_per_seed: u64,
    /// Drawn seeds follow from it, so no route may show it.
    pub seed_key: String,
    pub timeout_seconds: u32,
    pub allows_internet: bool,
    /// The field of the results that each record comes with.
    pub metric: Option<String>,
    /// Each episode keeps the record that a comparison needs.
    pub keeps_records: bool,
}

pub(crate) struct NewJob<'a> {
    pub kind: Kind,
    pub game: &'a str,
    pub owner: Option<i64>,
    pub league: Option<&'a str>,
    pub number: Option<i64>,
    pub is_private: bool,
    pub idempotency_key: Option<&'a str>,
    pub spec: Spec,
}

/// Who plays in a slot.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seat {
    /// Such as `ada/mine:v3`, or the name of one of the game's own players.
    pub label: String,
    /// These two are `None` for one of the game's own.
    pub policy: Option<String>,
    pub owner: Option<i64>,
    /// Only in a round.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entrant: Option<i64>,
}

/// A seat's names, as `coworld` wants them. The game's own players get ids too.
#[derive(Serialize)]
pub(crate) struct Identity {
    pub policy_version_id: String,
    pub policy_id: String,
    pub policy_name: String,
    pub version: u32,
    pub player_id: String,
    pub player_name: String,
}

impl<'a> NewJob<'a> {
    pub fn of(kind: Kind, game: &'a str) -> Self {
        let spec = Spec::default();
        Self {
            kind,
            game,
            owner: None,
            league: None,
            number: None,
            is_private: false,
            idempotency_key: None,
            spec,
        }
    }
}

impl Kind {
    pub fn audience(self, owner: Option<i64>, is_private: bool) -> Audience {
        match self {
            Self::Round => Audience::Everyone,
            _ if is_private => Audience::OwnerAndOperator(owner),
            _ => Audience::Users,
        }
    }
}

impl Guarded for Job {
    const NOUN: &str = "request";

    fn audience(&self) -> Audience {
        self.kind.audience(self.owner, self.is_private)
    }
}

impl Job {
    pub fn public_id(&self) -> String {
        let prefix = if self.kind == Kind::Round {
            observatory::ROUND
        } else {
            observatory::REQUEST
        };
        format!("{prefix}{}", self.id)
    }

    pub fn episodes(&self) -> u64 {
        self.pending + self.running + self.completed + self.failed + self.cancelled
    }
}

impl Spec {
    /// An episode of it with no players yet, held to the limits for strangers' code.
    pub fn confined(&self) -> EpisodeSpec {
        EpisodeSpec {
            variant: self.variant.clone(),
            settings: self.settings.clone(),
            seed: self.seed,
            seeds_needed: 1,
            metric: self.metric.clone(),
            options: Options {
                timeout: Duration::from_secs(self.timeout_seconds.into()),
                confinement: Some(Confinement {
                    allows_internet: self.allows_internet,
                }),
                ..Options::default()
            },
            ..EpisodeSpec::default()
        }
    }
}

impl Seat {
    pub fn house(name: &str) -> Self {
        Self {
            label: name.to_owned(),
            policy: None,
            owner: None,
            entrant: None,
        }
    }

    pub fn identity(&self) -> Identity {
        let label = observatory::without_markup(&self.label);
        let parts = || {
            let (user, rest) = label.split_once('/')?;
            let (name, version) = rest.rsplit_once(":v")?;
            Some((self.policy.clone()?, user, name, version.parse().ok()?))
        };
        match parts() {
            Some((id, user, name, version)) => Identity {
                policy_version_id: id,
                policy_id: uuid_of(&format!("{user}/{name}")),
                policy_name: name.to_owned(),
                version,
                player_id: format!("ply_{user}"),
                player_name: user.to_owned(),
            },
            // No user's name has a colon or a space.
            None => Identity {
                policy_version_id: uuid_of(&format!("house:{label}:v1")),
                policy_id: uuid_of(&format!("house:{label}")),
                version: 1,
                player_id: format!("ply_house:{label}"),
                player_name: format!("{label} (house)"),
                policy_name: label,
            },
        }
    }
}
