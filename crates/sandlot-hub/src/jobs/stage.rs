//! What a task needs before it can be planned: the machine, the game and the players' images.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sandlot_base::error::{AtPath, Error, Kind as ErrorKind, Result};
use sandlot_base::{json, text};
use sandlot_io::files;
use sandlot_run::engine::Engine;
use sandlot_run::episode::{Origin, Scratch, Source, UncheckedManifest};
use sandlot_run::executor::{self, Executor, Retry};
use sandlot_run::plan::{
    EngineCache, Entrant, EpisodeSpec, Hosting, Plan, PlayerFile, PlayerSpec, Runtime,
};
use sandlot_run::runtime::cluster::PodHost;
use sandlot_run::runtime::sweep::{Whose, tidy};
use sandlot_run::store::Artifact;

use super::worker::{Setback, Worker};
use super::{Job, Kind, Seat};
use crate::games::{self, Game};
use crate::uploads::{self, Digest};

/// A stage holds on to every image that it has seen, so a busy hub makes it anew now and then.
const STAGE_LIFE: Duration = Duration::from_secs(60);

/// Half of what a stranger's game may have in its folder.
const MOST_BYTES_OF_PLAYERS: u64 = 256 << 20;

/// A game, read once for many episodes.
pub struct Stage {
    pub game: Game,
    pub manifest: UncheckedManifest,
    pub source: Arc<Source>,
    pub engine_cache: EngineCache,
    /// The ids of its uploaded images.
    images: Vec<String>,
    /// The size of its own players' largest file, if it is an upload.
    largest_file: u64,
    made: Instant,
    /// Holds its players' files.
    _folder: Scratch,
}

/// What is kept from one task to the next.
#[derive(Default)]
pub struct Stages {
    by_game: RefCell<HashMap<String, Rc<Stage>>>,
    /// A lane keeps its network, so episodes with a way out and those without have an executor each.
    executors: RefCell<HashMap<(bool, bool), Rc<Executor>>>,
    engine: RefCell<Option<Engine>>,
    pods: tokio::sync::OnceCell<Arc<PodHost>>,
    has_swept: Cell<bool>,
}

impl Stages {
    /// After a fault, so that nothing which failed is used again.
    pub async fn forget(&self) {
        self.by_game.take();
        let executors: Vec<_> = self.executors.borrow().values().cloned().collect();
        for executor in executors {
            executor.close().await;
        }
    }
}

impl Worker<'_> {
    pub fn stage(&self, id: &str) -> Result<Rc<Stage>, Setback> {
        let mut stages = self.stages.by_game.borrow_mut();
        stages.retain(|_, stage| stage.made.elapsed() < STAGE_LIFE);
        let game = games::tables::find(&self.store, id)?.ok_or(Setback::Unwanted)?;
        if let Some(stage) = stages.get(id) {
            return Ok(stage.clone());
        }
        let stage = Rc::new(self.read_game(game)?);
        stages.insert(id.to_owned(), stage.clone());
        Ok(stage)
    }

    fn read_game(&self, game: Game) -> Result<Stage> {
        files::create_dir(&self.folder)?;
        let (folder, mut images) = (Scratch::create(&self.folder)?, Vec::new());
        let mut file_sizes = HashMap::new();
        let installation = self.hub.settings.installation.clone();
        let (text, origin) = match game.origin {
            games::Origin::Bundled => (
                installation.games.require(&game.name)?.manifest_text(),
                Origin::Bundled,
            ),
            games::Origin::Operator => (
                game.manifest.clone(),
                game.path.clone().map_or(Origin::Download, Origin::File),
            ),
            games::Origin::Upload => {
                let mut document = game.document();
                for place in games::image_places(&document) {
                    let id = games::text_at(&document, &place);
                    games::replace_at(&mut document, &place, uploads::tag(&id));
                    images.push(id);
                }
                for place in games::file_places(&document) {
                    let digest = Digest::try_from(games::text_at(&document, &place))
                        .map_err(Error::input)?;
                    let blob = self.blobs.path(game.owner.unwrap_or_default(), &digest);
                    if !file_sizes.contains_key(&digest) {
                        let size =
                            std::fs::copy(&blob, folder.beside(digest.hex())).at("copy", &blob)?;
                        file_sizes.insert(digest.clone(), size);
                    }
                    games::replace_at(&mut document, &place, digest.hex().to_owned());
                }
                (
                    json::pretty(&document),
                    Origin::File(folder.beside("coworld_manifest.json")),
                )
            }
        };
        images.dedup();
        let (name, given) = (game.name.clone(), game.name.clone());
        let manifest = UncheckedManifest {
            name,
            given,
            text,
            origin,
            installation,
        };
        Ok(Stage {
            source: Arc::new(Source::read(&manifest)?),
            engine_cache: EngineCache::default(),
            largest_file: file_sizes.into_values().max().unwrap_or(0),
            made: Instant::now(),
            _folder: folder,
            game,
            manifest,
            images,
        })
    }

    /// Adds to `spec` all that it takes to play these seats in containers.
    pub async fn in_containers(
        &self,
        spec: EpisodeSpec,
        job: &Job,
        stage: &Stage,
        seats: &[Seat],
    ) -> Result<EpisodeSpec, Setback> {
        let missing = |error: Error| {
            Setback::Machine(format!(
                "{error}; {}",
                error.hint.as_deref().unwrap_or_default()
            ))
        };
        let pods = self.pod_host().await.map_err(missing)?;
        let engine = match pods {
            Some(_) => None,
            None => Some(self.engine(stage).await.map_err(missing)?),
        };
        let (game, mut game_secrets) = (&stage.game, Default::default());
        if let Some(owner) = game.owner {
            for image in &stage.images {
                self.image(engine, owner, image).await?;
            }
            let secrets = self
                .store
                .game_secrets(&game.name)
                .map_err(the_operators)?
                .into_iter();
            game_secrets = secrets
                .map(|(name, value)| {
                    (
                        format!("secret://coworld/{}/{name}", game.name),
                        value.into(),
                    )
                })
                .collect();
        }
        // Whoever asks for episodes pays for their calls to models, or anyone could spend a rival's budget.
        let requester = job.owner.filter(|_| job.kind == Kind::Request);
        let budget_of = |owner| self.llm_budgets.of(&self.store, self.hub, owner);
        let mut entrants = Vec::<Entrant>::new();
        for seat in seats {
            if let Some((owner, id)) = seat.owner.zip(seat.policy.as_ref())
                && entrants.iter().all(|it| it.label != seat.label)
            {
                let entrant = self
                    .entrant(engine, owner, id, spec.options.timeout)
                    .await?;
                let llm_budget = Some(budget_of(requester.unwrap_or(owner))?);
                entrants.push(Entrant {
                    label: seat.label.clone(),
                    llm_budget,
                    ..entrant
                });
            }
        }
        if job.kind == Kind::Request || game.owner.is_some() {
            stage.check_size(
                job.kind,
                seats,
                &entrants,
                self.hub.settings.terms.most_slots,
            )?;
        }
        Ok(EpisodeSpec {
            runtime: Some(if pods.is_some() {
                Runtime::Kubernetes
            } else {
                Runtime::Docker
            }),
            entrants: Some(entrants.into()),
            llm: self.hub.settings.llm.clone(),
            hosting: Some(Hosting {
                is_a_strangers_game: game.owner.is_some(),
                game_secrets,
                ceiling: self.hub.settings.terms.ceiling,
                takes_artifacts: job.kind == Kind::Request,
                payer: requester.or(game.owner).map(budget_of).transpose()?,
                pods,
            }),
            ..spec
        })
    }

    async fn engine<'a>(&self, stage: &'a Stage) -> Result<&'a Engine> {
        let engine = stage.engine_cache.engine().await?;
        engine.require_local()?;
        self.stages.engine.replace(Some(engine.clone()));
        if !self.stages.has_swept.replace(true) {
            tidy(Some(engine), Whose::DeadRuns).await;
        }
        Ok(engine)
    }

    async fn pod_host(&self) -> Result<Option<Arc<PodHost>>> {
        let Some(settings) = &self.hub.settings.terms.cluster else {
            return Ok(None);
        };
        let connect = || {
            let hub = self.hub.clone();
            let pull_name = Box::new(move |name: &str| uploads::cluster_name(&hub, name));
            PodHost::connect(
                settings.clone(),
                self.hub.links.hub_id(),
                pull_name,
                self.hub.stop.clone(),
            )
        };
        self.stages
            .pods
            .get_or_try_init(connect)
            .await
            .cloned()
            .map(Some)
    }

    /// What a plan calls an uploaded image. An engine is given it first, and a cluster pulls it.
    async fn image(&self, engine: Option<&Engine>, owner: i64, id: &str) -> Result<String> {
        if let Some(engine) = engine {
            uploads::load(engine, &self.store, self.blobs, owner, id).await?;
        }
        Ok(uploads::tag(id))
    }

    async fn entrant(
        &self,
        engine: Option<&Engine>,
        owner: i64,
        id: &str,
        timeout: Duration,
    ) -> Result<Entrant> {
        let policy = self
            .store
            .policy_of(owner, id)?
            .ok_or_else(|| Error::input("a policy was removed"))?;
        let secrets = self.store.secrets(&policy).map_err(the_operators)?;
        let (label, mut spec, mut file) = (policy.label(), policy.spec, Vec::new());
        match &mut spec.artifact {
            Artifact::Image { image_id, .. } => {
                *image_id = self.image(engine, owner, image_id).await?
            }
            Artifact::File { sha256, .. } => {
                let digest = Digest::try_from(sha256.clone()).map_err(Error::input)?;
                file = files::read(&self.blobs.path(owner, &digest), PlayerFile::SIZE_LIMIT)?;
            }
            Artifact::Command { .. } | Artifact::Bundled { .. } => {
                return Err(Error::input("a hub runs only images and files"));
            }
        }
        if engine.is_some() {
            // On one machine, what a policy took would be missing for its rival.
            spec.resources = None;
        }
        if let Some(startup) = &mut spec.startup {
            startup.timeout_seconds = startup.timeout_seconds.min(timeout.as_secs());
        }
        Ok(Entrant {
            label,
            spec,
            secrets,
            file: file.into(),
            llm_budget: None,
        })
    }

    pub async fn executor(&self, plan: &Plan) -> Result<Rc<Executor>> {
        let is_open = plan
            .options
            .confinement
            .is_some_and(|it| it.allows_internet);
        let key = (plan.runtime == Runtime::Embedded, is_open);
        // An episode that the host fails waits in the store, and so is played again later.
        let settings = executor::Settings::local(self.hub.settings.jobs, Retry::NEVER);
        let new = Executor::open(std::slice::from_ref(plan), settings).await?;
        Ok(self
            .stages
            .executors
            .borrow_mut()
            .entry(key)
            .or_insert(Rc::new(new))
            .clone())
    }

    /// Call this while no task is under way.
    pub async fn clear_away(&self) {
        self.stages.forget().await;
        self.stages.executors.take();
        if let Some(engine) = self.stages.engine.take() {
            tidy(Some(&engine), Whose::ThisRun).await;
            let _ = uploads::unload_idle(&engine, &self.store).await;
        }
    }
}

impl Stage {
    /// Each slot takes a container, or a copy of its file in memory and on disk.
    fn check_size(
        &self,
        kind: Kind,
        seats: &[Seat],
        entrants: &[Entrant],
        most_slots: usize,
    ) -> Result<()> {
        let manifest = &self.source.manifest;
        let slots = match kind {
            Kind::Request | Kind::Round => seats.len() as u64,
            // A certification starts every variant.
            Kind::GameCertification | Kind::EntrantCertification => {
                let variants = manifest
                    .variants
                    .iter()
                    .map(|it| manifest.slots(&it.game_config, false));
                let fixture = manifest.slots(&manifest.fixture.game_config, true);
                variants
                    .chain([fixture])
                    .flatten()
                    .fold(manifest.slot_bounds().0, u64::max)
            }
        };
        if slots > most_slots as u64 {
            return Err(Error::input(format!(
                "this hub plays episodes of up to {most_slots} slots, and this has {slots}"
            )));
        }
        let size_of = |seat: &Seat| {
            Some(
                entrants
                    .iter()
                    .find(|it| it.label == seat.label)?
                    .file
                    .len() as u64,
            )
        };
        let uploaded: Vec<_> = seats.iter().filter_map(size_of).collect();
        let of_the_game = slots.saturating_sub(uploaded.len() as u64) * self.largest_file;
        if uploaded.iter().sum::<u64>() + of_the_game > MOST_BYTES_OF_PLAYERS {
            let most = text::bytes(MOST_BYTES_OF_PLAYERS);
            return Err(Error::input(format!(
                "the files of an episode's players may hold {most} together"
            )));
        }
        Ok(())
    }

    pub fn player(&self, seat: &Seat) -> Result<PlayerSpec> {
        match seat.policy {
            Some(_) => Ok(PlayerSpec::Stored(seat.label.clone())),
            // A manifest's player keeps its name, even one such as `cmd:x`.
            None if self.source.manifest.player(&seat.label).is_some() => {
                Ok(PlayerSpec::named(&seat.label))
            }
            // This is a bundled policy, or an image that the operator has named for a league.
            None => seat.label.parse(),
        }
    }
}

/// A lost key is the operator's trouble, and no reason to reject a policy or a game.
fn the_operators(error: Error) -> Error {
    Error {
        kind: ErrorKind::Machine,
        ..error
    }
}
