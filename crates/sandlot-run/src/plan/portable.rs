//! Plans as they travel to a pod: with each secret swapped for its number, and each file sent once.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use sandlot_base::error::{Error, Result};
use sandlot_base::mask::Mask;
use sandlot_manifest::{Manifest, Mode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    EpisodeSpec, Host, Launch, Occupant, Options, Plan, PlayerFile, PlayerSpec, Runtime, Seat,
    Seeds,
};
use crate::drill::Drill;
use crate::episode::{Origin, Source};
use crate::profile::GameProfile;
use crate::registry::Installation;

/// The plans of one batch, in a form that can be sent to a pod.
#[derive(Serialize, Deserialize)]
pub struct Portable {
    manifest: Value,
    config: Value,
    options: Options,
    game: Sealed,
    metric: Option<String>,
    seatings: Vec<Vec<PortableSeat>>,
    /// In base64, by their hashes.
    files: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct PortableSeat {
    label: String,
    own_policy: Option<String>,
    seated: Seated,
}

#[derive(Serialize, Deserialize)]
enum Seated {
    Launched(Box<Sealed>),
    Drill(Drill),
    File(String),
}

/// A launch with its secrets blanked.
#[derive(Serialize, Deserialize)]
struct Sealed {
    launch: Launch,
    /// For each of its variables, the number of the secret that is its value.
    secrets: Vec<Option<usize>>,
}

impl Portable {
    /// Also gives the secrets, which travel apart. The plans are those of one batch.
    pub fn pack(plans: &[Plan]) -> Result<(Self, Vec<String>)> {
        let variables = plans.iter().flat_map(|plan| &plan.spec.variables);
        let mut secrets: Vec<_> = variables
            .filter(|v| v.secret)
            .map(|v| v.value.clone())
            .collect();
        secrets.sort();
        secrets.dedup();
        let mut files = BTreeMap::new();
        let mut seat = |seat: &Seat| {
            let seated = match &seat.occupant {
                Occupant::Launched(launch) => {
                    Seated::Launched(Sealed::new(launch, &secrets).into())
                }
                Occupant::Drill(drill) => Seated::Drill(*drill),
                Occupant::File(PlayerFile { bytes, sha256 }) => {
                    files
                        .entry(sha256.clone())
                        .or_insert_with(|| BASE64_STANDARD.encode(bytes));
                    Seated::File(sha256.clone())
                }
                Occupant::External | Occupant::Embedded => return Err(stays_here(&seat.label)),
            };
            Ok(PortableSeat {
                label: seat.label.clone(),
                own_policy: seat.own_policy.clone(),
                seated,
            })
        };
        let seatings = plans
            .iter()
            .map(|plan| plan.seats.iter().map(&mut seat).collect());
        let (seatings, first) = (seatings.collect::<Result<_>>()?, &plans[0]);
        let Host::Launched(game) = &first.game else {
            return Err(stays_here("the game"));
        };
        let portable = Self {
            manifest: first.source.manifest.document.clone(),
            config: first.config.clone(),
            options: first.options,
            metric: first.spec.metric.clone(),
            game: Sealed::new(game, &secrets),
            seatings,
            files,
        };
        Ok((portable, secrets))
    }

    /// The plans again, with the secrets that travelled apart.
    pub fn unpack(self, installation: &Installation, secrets: &[String]) -> Result<Vec<Plan>> {
        let damaged = || Error::machine("the batch came to this pod with a part missing");
        let manifest = Manifest::from_value(self.manifest, "the manifest", "", Mode::Tolerant)?;
        let mut files = BTreeMap::new();
        for (sha256, text) in self.files {
            let bytes = BASE64_STANDARD.decode(text).map_err(|_| damaged())?.into();
            files.insert(sha256.clone(), PlayerFile { bytes, sha256 });
        }
        let common = Plan {
            results_schema: Arc::new(manifest.results_schema()?),
            source: Arc::new(Source {
                profile: GameProfile::of(&manifest, installation.games),
                manifest,
                installation: installation.clone(),
                given: String::new(),
                origin: Origin::Download,
            }),
            runtime: Runtime::Kubernetes,
            engine: None,
            game: Host::Launched(self.game.open(secrets).ok_or_else(damaged)?),
            seats: Vec::new(),
            config: self.config,
            config_name: String::new(),
            seeds: Seeds::None,
            options: self.options,
            mask: Mask::default().and(secrets.iter().map(String::as_str)),
            far_relay: None,
            spec: EpisodeSpec {
                metric: self.metric,
                ..EpisodeSpec::default()
            },
        };
        let seat = |seat: PortableSeat| {
            let occupant = match seat.seated {
                Seated::Launched(sealed) => Occupant::Launched(sealed.open(secrets)?),
                Seated::Drill(drill) => Occupant::Drill(drill),
                Seated::File(sha256) => Occupant::File(files.get(&sha256)?.clone()),
            };
            Some(Seat {
                player: PlayerSpec::named(&seat.label),
                label: seat.label,
                own_policy: seat.own_policy,
                occupant,
            })
        };
        let plan = |seating: Vec<_>| {
            let seats = seating.into_iter().map(seat).collect::<Option<_>>()?;
            Some(Plan {
                seats,
                ..common.clone()
            })
        };
        self.seatings
            .into_iter()
            .map(plan)
            .collect::<Option<_>>()
            .ok_or_else(damaged)
    }
}

pub(super) fn stays_here(label: &str) -> Error {
    Error::input(format!(
        "`{label}` plays from this machine, which a pod cannot reach"
    ))
    .hint("put the policy into an image, or use `--runtime docker`")
}

impl Sealed {
    fn new(launch: &Launch, known: &[String]) -> Self {
        let mut launch = launch.clone();
        let blank = |(_, value): &mut (String, String)| {
            known
                .iter()
                .position(|secret| secret == value)
                .inspect(|_| value.clear())
        };
        Self {
            secrets: launch.env.iter_mut().map(blank).collect(),
            launch,
        }
    }

    fn open(mut self, known: &[String]) -> Option<Launch> {
        for ((_, value), secret) in self.launch.env.iter_mut().zip(self.secrets) {
            if let Some(number) = secret {
                value.clone_from(known.get(number)?);
            }
        }
        Some(self.launch)
    }
}
