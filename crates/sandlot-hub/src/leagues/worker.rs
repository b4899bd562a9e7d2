//! Certifies what was submitted and plays the pairs that are due. All that is to be done stands in
//! the store, so after a kill it simply goes on.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use sandlot_base::error::{Error, Kind, Result};
use sandlot_certify as certify;
use sandlot_io::files;
use sandlot_run::engine::Engine;
use sandlot_run::episode::Control;
use sandlot_run::plan::{Entrant, EpisodeSpec, PlayerFile, PlayerSpec};
use sandlot_run::runtime::sweep::{Whose, tidy};
use sandlot_run::store::{Artifact, Store};
use serde_json::json;
use tokio::time::Instant;

use super::record::Check;
use super::tables::entrants::Enrolled;
use super::{League, find, tables};
use crate::llm_budgets::OpenBudgets;
use crate::uploads::{Blobs, Digest, Uploads};
use crate::web::Answer;
use crate::{Feature, Hub, uploads};

const IDLE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// An image that the engine cannot load looks like the engine's fault, however often it is tried.
const CERTIFICATION_ATTEMPTS: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Work {
    Certify(i64),
    Pair([i64; 2]),
}

pub struct Worker<'a> {
    pub hub: &'a Hub,
    blobs: &'a Blobs,
    pub store: Store,
    pub control: Control,
    pub folder: PathBuf,
    llm_budgets: OpenBudgets,
    /// What the host failed at: how often, and when to try it again. The rest goes on meanwhile.
    setbacks: HashMap<Work, (u32, Instant)>,
}

/// Runs until the hub stops, on a thread of its own, since episodes block on files.
pub fn work(uploads: &Feature<Uploads>) -> Result<()> {
    let hub = &uploads.hub;
    // A hub whose leagues have died must not look healthy.
    let _stops_the_hub = hub.stop.drop_guard_ref();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| Error::machine("cannot start").cause(error))?;
    let (store, folder) = (hub.connect()?, hub.folder.join("work"));
    runtime.block_on(
        Worker {
            hub,
            blobs: &uploads.blobs,
            store,
            folder,
            control: Control::quiet(&hub.stop),
            llm_budgets: OpenBudgets::default(),
            setbacks: HashMap::new(),
        }
        .run(),
    );
    runtime.shutdown_background();
    Ok(())
}

impl Worker<'_> {
    async fn run(mut self) {
        // The engine, once there has been something to do, until what that left is cleared away.
        let mut engine = None;
        while !self.hub.stop.is_cancelled() {
            let due = self.due().unwrap_or_default();
            if due.is_empty() {
                if let Some(engine) = engine.take() {
                    let _ = uploads::unload_idle(&engine, &self.store).await;
                }
                self.hub
                    .stop
                    .run_until_cancelled(tokio::time::sleep(IDLE))
                    .await;
                continue;
            }
            match self.prepare(engine.take()).await {
                Ok(ready) => {
                    let done = join_all(due.iter().map(|&work| self.perform(&ready, work))).await;
                    due.into_iter()
                        .zip(done)
                        .for_each(|(work, done)| self.note(work, done));
                    engine = Some(ready);
                }
                Err(error) => {
                    self.hub.log(
                        "leagues_waiting",
                        json!({"error": error.to_string(), "hint": error.hint}),
                    );
                    self.hub
                        .stop
                        .run_until_cancelled(tokio::time::sleep(LONGEST_PAUSE / 6))
                        .await;
                }
            }
        }
        tidy(engine.as_ref(), Whose::ThisRun).await;
    }

    async fn prepare(&self, known: Option<Engine>) -> Result<Engine> {
        let engine = Engine::connect().await?;
        engine.require_local()?;
        if known.is_none() {
            tidy(Some(&engine), Whose::DeadRuns).await;
            let _ = std::fs::remove_dir_all(&self.folder);
        }
        files::create_dir(&self.folder).map(|()| engine)
    }

    /// One certification, alone since it measures reply times; or else the least played pairings.
    fn due(&self) -> Result<Vec<Work>> {
        let is_ready = |work: &Work| {
            self.setbacks
                .get(work)
                .is_none_or(|&(_, again)| again <= Instant::now())
        };
        let pending = tables::entrants::pending(&self.store)?;
        if let Some(work) = pending.into_iter().map(Work::Certify).find(is_ready) {
            return Ok(vec![work]);
        }
        let jobs = self.hub.settings.jobs;
        let pairings = tables::pairings::due(&self.store, jobs + self.setbacks.len())?;
        Ok(pairings
            .into_iter()
            .map(Work::Pair)
            .filter(is_ready)
            .take(jobs)
            .collect())
    }

    async fn perform(&self, engine: &Engine, work: Work) -> Answer<()> {
        let done = match work {
            Work::Certify(entrant) => self.certify(engine, entrant).await,
            Work::Pair(entrants) => self.play_pair(engine, entrants).await,
        };
        // Work that failed, or that the hub's end cut off, may have cost something too.
        self.llm_budgets.save(&self.store)?;
        done
    }

    fn note(&mut self, work: Work, done: Answer<()>) {
        let failures = self
            .setbacks
            .remove(&work)
            .map_or(0, |(failures, _)| failures);
        if let Err(problem) = done {
            let pause = Duration::from_secs(2 << failures.min(8)).min(LONGEST_PAUSE);
            self.hub.log(
                "host_fault",
                json!({"error": problem.to_string(), "again_in_seconds": pause.as_secs()}),
            );
            self.setbacks
                .insert(work, (failures + 1, Instant::now() + pause));
        }
    }

    pub fn enrolled(&self, id: i64) -> Answer<(Enrolled, League)> {
        let enrolled = tables::entrants::find(&self.store, id)?
            .ok_or_else(|| Error::machine("an entrant is missing"))?;
        let league = find(&self.store, &enrolled.league)?;
        Ok((enrolled, league))
    }

    /// The `PLAYER` that names it, and what stands behind that unless it is the house's.
    pub async fn player(
        &self,
        engine: &Engine,
        enrolled: &Enrolled,
        league: &League,
    ) -> Result<(PlayerSpec, Option<Entrant>)> {
        let Some((owner, id)) = enrolled.owner.zip(enrolled.policy.as_ref()) else {
            return Ok((enrolled.label.parse()?, None));
        };
        let policy = self
            .store
            .policy_of(owner, id)?
            .ok_or_else(|| Error::input("the policy was removed"))?;
        // A lost key is the operator's trouble, and no reason to reject a policy.
        let secrets = self.store.secrets(&policy).map_err(|error| Error {
            kind: Kind::Machine,
            ..error
        })?;
        let (mut spec, mut file, blobs) = (policy.spec, Vec::new(), self.blobs);
        match &mut spec.artifact {
            Artifact::Image { image_id, .. } => {
                *image_id = uploads::load(engine, &self.store, blobs, owner, image_id).await?
            }
            Artifact::File { sha256, .. } => {
                let digest = Digest::try_from(sha256.clone()).map_err(Error::input)?;
                file = files::read(&blobs.path(owner, &digest), PlayerFile::SIZE_LIMIT)?;
            }
            Artifact::Command { .. } | Artifact::Bundled { .. } => {
                return Err(Error::input("a hub runs only images and files"));
            }
        }
        spec.startup.iter_mut().for_each(|startup| {
            startup.timeout_seconds = startup
                .timeout_seconds
                .min(league.terms.timeout_seconds.into())
        });
        Ok((
            PlayerSpec::Stored(enrolled.label.clone()),
            Some(Entrant {
                label: enrolled.label.clone(),
                spec,
                secrets,
                file: file.into(),
                llm_budget: Some(self.llm_budgets.of(&self.store, self.hub, owner)?),
            }),
        ))
    }

    async fn certify(&self, engine: &Engine, id: i64) -> Answer<()> {
        let (enrolled, league) = self.enrolled(id)?;
        let output = self.folder.join("certification");
        let examine = async {
            let (player, entrant) = self.player(engine, &enrolled, &league).await?;
            let spec = EpisodeSpec {
                entrants: Some(Arc::from_iter(entrant)),
                draws_its_seed: true,
                llm: self.hub.settings.llm.clone(),
                ..league.terms.confined()
            };
            let settings = league
                .terms
                .certification(spec, Some(player), output.clone());
            certify::certify(
                &league.manifest(&self.store, &self.hub.settings.installation)?,
                &settings,
                &self.control,
                &|_| {},
            )
            .await
        };
        let examined = examine.await;
        let _ = std::fs::remove_dir_all(output);
        let attempts = self
            .setbacks
            .get(&Work::Certify(id))
            .map_or(1, |(failures, _)| failures + 1);
        let (passed, report): (_, Vec<Check>) = match examined {
            _ if self.hub.stop.is_cancelled() => return Ok(()),
            Ok(verdict) if !verdict.host_fault => (verdict.passed, verdict.steps.iter().map(Check::of).collect()),
            Ok(_) | Err(Error { kind: Kind::Machine, .. }) if attempts < CERTIFICATION_ATTEMPTS => {
                return Err(examined.err().unwrap_or_else(|| Error::machine("the host failed during a certification")).into());
            }
            Err(error) if error.kind != Kind::Machine => (false, vec![Check::failed(error.to_string())]),
            _ => (false, vec![Check::failed("the hub could not run it, which may be the hub's fault; ask its operator, and submit it again".to_owned())]),
        };
        self.hub
            .write(move |store| Ok(tables::entrants::settle(store, id, &report, passed)?))
            .await?;
        self.hub.log(
            "certified",
            json!({"league": league.id, "policy": enrolled.label, "passed": passed}),
        );
        Ok(())
    }
}
