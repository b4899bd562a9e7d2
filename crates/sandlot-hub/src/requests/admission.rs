//! What any request must pass: its game, its config, whom it may seat, and its owner's quota.

use sandlot_base::{json, text};
use sandlot_io::random;
use sandlot_manifest::Manifest;
use sandlot_run::plan::{EpisodeSpec, PlayerSpec};
use sandlot_run::profile;
use sandlot_run::store::{Artifact, Policy, PolicyName, Store};

use crate::accounts::{Account, Caller};
use crate::games::{self, Game, State};
use crate::jobs::{self, Kind, NewJob, Seat, Spec};
use crate::web::{Answer, Problem};
use crate::{Hub, leagues};

/// For one user.
const MOST_OPEN_JOBS: u64 = 200;
const MOST_SEATS: usize = 200_000;

/// A user who asks for episodes of one version of a game.
pub struct Admission<'a> {
    store: &'a Store,
    hub: &'a Hub,
    user: &'a Account,
    pub game: Game,
    pub manifest: Manifest,
    /// Those whom anyone may seat: the game's own players, and the entrants of its leagues.
    field: Vec<Seat>,
}

pub fn bad(message: impl Into<String>) -> Problem {
    Problem::new(400, message)
}

impl<'a> Admission<'a> {
    /// `game` is a version's id, or a name.
    pub fn to(store: &'a Store, hub: &'a Hub, user: &'a Account, game: &str) -> Answer<Self> {
        let game = Caller(Some(user.clone())).sees(games::tables::find(store, game)?)?;
        if game.state != State::Certified {
            let message = format!(
                "{}:{} is not certified; `status {}` says how it stands",
                game.name, game.version, game.id
            );
            return Err(Problem::new(409, message));
        }
        let manifest = game.checked()?;
        let mut field = leagues::field_of(store, &game.id)?;
        field.extend(
            manifest
                .players
                .iter()
                .map(|player| Seat::house(&player.id)),
        );
        let bundled = hub
            .settings
            .installation
            .games
            .find(&game.name)
            .filter(|_| game.origin == games::Origin::Bundled);
        field.extend(
            bundled
                .iter()
                .flat_map(|it| it.rules.pure_policies())
                .map(Seat::house),
        );
        Ok(Self {
            store,
            hub,
            user,
            game,
            manifest,
            field,
        })
    }

    /// `reference` is a version's UUID, `NAME[:vN]`, `USER/NAME[:vN]`, or one of the game's players.
    pub fn seat(&self, reference: &str) -> Answer<Seat> {
        if let Some(own) = self.own_version(reference)? {
            if matches!(own.spec.artifact, Artifact::File { .. }) != self.manifest.is_game_hosted()
            {
                let wanted = if self.manifest.is_game_hosted() {
                    "files"
                } else {
                    "images"
                };
                return Err(bad(format!(
                    "{} cannot play {}, whose players are {wanted}",
                    own.label(),
                    self.game.name
                )));
            }
            let label = format!("{}/{}", self.user.name, own.label());
            return Ok(Seat {
                label,
                policy: Some(own.id),
                owner: Some(self.user.id),
                entrant: None,
            });
        }
        // A version runs with its owner's secrets, so a rival's plays only where it was entered.
        let mut named: Vec<_> = self
            .field
            .iter()
            .filter(|seat| answers_to(seat, reference))
            .collect();
        named.sort_by_key(|seat| (seat.label == reference, seat.identity().version));
        let shown = text::shorten(reference, 80);
        let Some(&best) = named.last() else {
            let mut labels: Vec<_> = self.field.iter().map(|seat| &*seat.label).collect();
            labels.sort();
            labels.dedup();
            let others = text::shorten(&text::list(labels), 300).into_owned();
            return Err(bad(format!(
                "`{shown}` is no version of yours, and is not in play on this game; these are: {others}"
            )));
        };
        match named
            .iter()
            .find(|other| other.owner != best.owner)
            .filter(|_| best.label != reference)
        {
            Some(other) => Err(bad(format!(
                "`{shown}` could be {} or {}; name one of those",
                best.label, other.label
            ))),
            None => Ok(best.clone()),
        }
    }

    fn own_version(&self, reference: &str) -> Answer<Option<Policy>> {
        if let Some(policy) = self.store.policy_of(self.user.id, reference)? {
            return Ok(Some(policy));
        }
        let own = reference.strip_prefix(&format!("{}/", self.user.name));
        // The game's own player keeps its bare name, and the user's policy of that name needs more.
        let is_the_games = self
            .field
            .iter()
            .any(|seat| seat.policy.is_none() && seat.label == reference);
        let Some(wanted) = PolicyName::parse(own.unwrap_or(reference))
            .ok()
            .filter(|_| !is_the_games)
        else {
            return Ok(None);
        };
        let mut versions = self
            .store
            .policies_of(self.user.id, Some(&wanted.name))?
            .into_iter();
        Ok(versions.rfind(|policy| {
            wanted
                .version
                .is_none_or(|version| version == policy.version)
        }))
    }

    /// Checks that the game takes this config with so many slots, and adds the hub's terms.
    pub fn complete(&self, mut spec: Spec, slots: usize) -> Answer<Spec> {
        if json::compact(&spec.settings).contains("secret://") {
            return Err(bad("a config's override cannot be a secret://"));
        }
        let most = self.hub.settings.terms.most_slots;
        if slots > most {
            return Err(bad(format!(
                "this hub plays episodes of up to {most} slots"
            )));
        }
        let says_its_slots = spec
            .settings
            .iter()
            .any(|(key, _)| ["players", "slots"].contains(&&**key));
        if profile::is_on_the_sdk(&self.manifest.document) && !says_its_slots {
            spec.settings.push(("slots".to_owned(), slots.into()));
        }
        let episode = EpisodeSpec {
            players: vec![PlayerSpec::External; slots],
            ..spec.confined()
        };
        let has = episode
            .bundled_players(&self.manifest)
            .map_err(Problem::refused)?
            .len();
        if has != slots {
            return Err(bad(format!(
                "this config has {}, and {slots} were filled",
                text::count(has, "slot")
            )));
        }
        // An entrant that has a way out in its league needs one here too.
        let mut leagues = leagues::all(self.store)?
            .into_iter()
            .filter(|it| it.game_id == self.game.id && !it.is_closed);
        let terms = &self.hub.settings.terms;
        Ok(Spec {
            seed_key: random::token()?,
            timeout_seconds: terms.timeout_seconds,
            allows_internet: terms.allows_internet
                || leagues.any(|league| league.terms.allows_internet),
            ..spec
        })
    }

    /// Queues `count` episodes, which take `lineups` in turn. Call this within a change.
    pub fn queue(&self, job: NewJob, lineups: &[Vec<Seat>], count: usize) -> Answer<i64> {
        let most = self.hub.settings.terms.most_queued;
        if count > most as usize
            || count.saturating_mul(lineups.first().map_or(0, Vec::len)) > MOST_SEATS
        {
            return Err(bad(format!(
                "one request may have {most} episodes, with {MOST_SEATS} seats in all; ask for fewer"
            )));
        }
        let load = jobs::tables::load_of(self.store, self.user.id)?;
        if load.jobs >= MOST_OPEN_JOBS || load.episodes + count as u64 > most.into() {
            let (jobs, episodes) = (load.jobs, load.episodes);
            let message = format!(
                "you have {episodes} episodes waiting in {jobs} requests, and may have {most} in {MOST_OPEN_JOBS}; \
                wait, or cancel some"
            );
            return Err(Problem::too_many(message, 30));
        }
        let job = NewJob {
            owner: Some(self.user.id),
            is_private: job.is_private || !self.game.is_public,
            ..job
        };
        let id = jobs::queue(self.store, &job, lineups.iter().cycle().take(count))?;
        // An override is stored deeper than it came, and JSON is read only to a certain depth.
        jobs::tables::find(self.store, id)
            .map_err(|_| bad("a config's override is nested too deeply"))?;
        Ok(id)
    }

    pub fn request(&self, spec: Spec) -> NewJob<'_> {
        NewJob {
            spec,
            ..NewJob::of(Kind::Request, &self.game.id)
        }
    }
}

fn answers_to(seat: &Seat, reference: &str) -> bool {
    let it = seat.identity();
    let (name, user) = (&it.policy_name, &it.player_name);
    [
        &seat.label,
        &it.policy_version_id,
        name,
        &format!("{name}:v{}", it.version),
        &format!("{user}/{name}"),
    ]
    .iter()
    .any(|form| *form == reference)
}
