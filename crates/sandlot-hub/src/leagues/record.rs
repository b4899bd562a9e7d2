//! How one version has fared. It is public once it is submitted, but for its secrets' names and its certification.

use axum::extract::{Path, Query};
use sandlot_certify::Step;
use sandlot_run::store::Store;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::episodes::{Episode, Named};
use super::tables;
use crate::Hub;
use crate::accounts::{Account, Caller};
use crate::web::{Answer, Json, Problem};

pub const EPISODES_A_PAGE: usize = 30;

/// How one version has fared.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Record {
    /// The version's id.
    #[schemars(description = "")]
    pub id: String,
    /// Its name on leaderboards.
    #[schemars(description = "")]
    pub label: String,
    /// Their names, for the owner only.
    pub secrets: Option<Vec<String>>,
    /// One for each league that it was submitted to.
    #[schemars(description = "")]
    pub entries: Vec<Entry>,
    /// The latest, or those before the episode `before`.
    pub episodes: Vec<Episode>,
}

/// How a version stands in one league.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Entry {
    /// The league's id.
    #[schemars(description = "")]
    pub league: String,
    /// Whether it is in play.
    #[schemars(description = "")]
    pub status: Status,
    /// For the owner only.
    pub certification: Option<Vec<Check>>,
    /// Those that it has played.
    #[schemars(description = "")]
    pub opponents: Vec<Opponent>,
}

/// Whether an entrant is in play.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "")]
#[expect(missing_docs, reason = "it would change the released schema")]
pub enum Status {
    /// It waits for its certification.
    Pending,
    Rejected,
    Active,
    Retired,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Opponent {
    #[serde(flatten)]
    pub entrant: Named,
    /// How many pairs gave this policy 0, ½, 1, 1½ and 2 points.
    pub pentanomial: [u64; 5],
}

/// One step of a certification, as the policy's owner may see it.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Check {
    /// The step's name.
    #[schemars(description = "")]
    pub id: String,
    /// How it came out.
    #[schemars(with = "String")]
    #[schemars(description = "")]
    pub status: sandlot_certify::Status,
    /// Its summary, and then its findings.
    #[schemars(description = "")]
    pub lines: Vec<String>,
}

impl Check {
    /// Without what points into the hub's own folders.
    pub fn of(step: &Step) -> Self {
        let mut lines = vec![step.summary.clone()];
        for finding in &step.findings {
            let mut public = finding.clone();
            public.evidence.retain(|evidence| !evidence.is_local());
            lines.extend(public.lines());
        }
        Self {
            id: step.id.to_owned(),
            status: step.status,
            lines,
        }
    }

    /// The lines of those that failed, each under its step's name.
    pub fn causes(checks: &[Self]) -> impl Iterator<Item = String> {
        let failed = checks
            .iter()
            .filter(|check| check.status == sandlot_certify::Status::Fail);
        failed.flat_map(|check| {
            check
                .lines
                .iter()
                .map(|line| format!("{}: {line}", check.id))
        })
    }

    /// For a certification that could not be begun.
    pub fn failed(why: String) -> Self {
        Self {
            id: "starts".to_owned(),
            status: sandlot_certify::Status::Fail,
            lines: vec![why],
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Paging {
    before: Option<i64>,
}

pub async fn json(
    hub: Hub,
    Caller(caller): Caller,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Record>> {
    hub.read(move |store| read(store, caller, id, paging.before.unwrap_or(i64::MAX)).map(Json))
        .await
}

fn read(store: &Store, caller: Option<Account>, id: String, before: i64) -> Answer<Record> {
    let own = caller
        .as_ref()
        .map(|caller| store.policy_of(caller.id, &id))
        .transpose()?
        .flatten();
    let label = tables::entrants::label_of_policy(store, &id)?;
    let label = label
        .or(own.as_ref().map(|policy| policy.label()))
        .ok_or_else(|| Problem::unknown("policy"))?;
    let entries = tables::entrants::entries_of_policy(store, &id, own.is_some())?;
    let entrants = tables::entrants::of_policy(store, &id)?;
    let episodes = tables::episodes::latest_of(store, &entrants, before, EPISODES_A_PAGE)?;
    Ok(Record {
        id,
        label,
        secrets: own.map(|policy| policy.secrets),
        entries,
        episodes,
    })
}
