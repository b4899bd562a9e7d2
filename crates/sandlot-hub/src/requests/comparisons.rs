//! The hub's half of `compare`: it plays the lineups that it is given, and hands out the records.
//! The command works out the figures, and cancels the rest once a sequential test has decided.

use std::collections::HashMap;

use axum::extract::Path;
use sandlot_run::plan::{Runtime, Seed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::admission::{Admission, bad};
use super::{detail, find};
use crate::Hub;
use crate::accounts::User;
use crate::jobs::{self, NewJob, Seat, Spec};
use crate::observatory::{Params, REQUEST};
use crate::web::{Answer, Body, Json, Origin};

pub const PATH: &str = "/api/comparisons";
const RECORDS_AT_ONCE: i64 = 200;

const LONGEST_METRIC: usize = 200;

/// Rounds of episodes, each round on one seed.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewComparison {
    /// A version's id, or a name.
    pub game: String,
    /// For lists and pages.
    pub title: Option<String>,
    /// With none, the certification fixture.
    pub variant: Option<String>,
    /// Keys of the config, each with the value that replaces its own.
    #[schemars(with = "Vec<Vec<Value>>")]
    pub settings: Vec<(String, Value)>,
    /// The first round's. Each later one adds 1.
    pub seed: Option<Seed>,
    /// A field of the results, which each record then has as its `metric`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = LONGEST_METRIC))]
    pub metric: Option<String>,
    /// For each episode of a round, a `policy_ref` for each slot.
    pub lineups: Vec<Vec<String>>,
    /// How often all of those are played.
    pub rounds: usize,
}

pub async fn create(
    hub: Hub,
    user: User,
    Origin(origin): Origin,
    Body(new): Body<NewComparison>,
) -> Answer<Json<Value>> {
    let (writer, account) = (hub.clone(), user.0.clone());
    let slots = new.lineups.first().map_or(0, Vec::len);
    if slots == 0 || new.rounds == 0 || new.lineups.iter().any(|lineup| lineup.len() != slots) {
        return Err(bad("give at least one round, and lineups of one length"));
    }
    if new
        .metric
        .as_ref()
        .is_some_and(|it| it.len() > LONGEST_METRIC)
    {
        return Err(bad(format!("a metric has {LONGEST_METRIC} bytes at most")));
    }
    let queue = hub.write(move |store| {
        let admission = Admission::to(store, &writer, &account, &new.game)?;
        let spec = Spec {
            title: new
                .title
                .map(|title| sandlot_base::text::one_line(&title, 300)),
            variant: new.variant,
            settings: new.settings,
            seed: new.seed,
            metric: new.metric,
            episodes_per_seed: new.lineups.len() as u64,
            keeps_records: true,
            ..Spec::default()
        };
        let job = NewJob {
            is_private: true,
            ..admission.request(admission.complete(spec, slots)?)
        };
        let mut seats = HashMap::<&str, Seat>::new();
        for reference in new.lineups.iter().flatten() {
            if !seats.contains_key(&**reference) {
                seats.insert(reference, admission.seat(reference)?);
            }
        }
        let lineup =
            |references: &Vec<String>| references.iter().map(|it| seats[&**it].clone()).collect();
        let lineups: Vec<_> = new.lineups.iter().map(lineup).collect();
        admission.queue(job, &lineups, new.rounds.saturating_mul(lineups.len()))
    });
    let id = queue.await?;
    hub.new_work.notify_one();
    detail(&hub, origin, user.into(), format!("{REQUEST}{id}")).await
}

/// It gives them up to the first episode that has none.
pub async fn records(
    hub: Hub,
    user: User,
    params: Params,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    let runtime = if hub.settings.terms.cluster.is_some() {
        Runtime::Kubernetes
    } else {
        Runtime::Docker
    };
    let jobs = hub.settings.jobs;
    hub.read(move |store| {
        let job = find(store, &user.into(), &id)?;
        let rows = jobs::episodes::records(store, job.id, params.parsed("cursor")?.unwrap_or(0), RECORDS_AT_ONCE)?;
        let is_at_the_end = rows.first().is_none_or(|next| next.status.has_ended() && next.record.is_none());
        let records: Vec<_> = rows.into_iter().map_while(|row| row.record).collect();
        Ok(Json(json!({"records": records, "is_at_the_end": is_at_the_end, "runtime": runtime, "jobs": jobs})))
    })
    .await
}
