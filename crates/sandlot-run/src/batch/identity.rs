//! What a batch is a batch of: everything that can change an outcome, so that `--resume` adds only
//! episodes of the same experiment.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sandlot_base::text;
use sandlot_io::hashing;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Schedule;
use super::sources::Sources;
use crate::episode::Origin;
use crate::plan::{Host, Launch, Occupant, Plan, Plans};
use crate::runtime::Program;

/// With more seats than this in all, the seatings are stored as a hash.
const MOST_SEATS_LISTED: usize = 1024;
/// A larger file is known by its size and its time, since hashing it would hold up every start.
const LARGEST_HASHED: u64 = 256 << 20;
/// They differ from shell to shell, and scripts mention them without playing any differently.
const AMBIENT_VARIABLES: [&str; 10] = [
    "_", "HOME", "LANG", "OLDPWD", "PATH", "PWD", "SHLVL", "TERM", "TMPDIR", "USER",
];
const SEATING: &str = "seating";
const IMAGES: &str = "players' content";

/// For each thing that the programs consist of, its name in words and a mark of its content.
type Marks = BTreeMap<String, String>;

/// As `batch.json` holds it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Identity {
    #[serde(rename = "identity")]
    schedule: Value,
    /// The first release did not record these.
    #[serde(default)]
    contents: Option<Marks>,
    /// What bears only on failures and on speed.
    #[serde(default)]
    circumstances: BTreeMap<String, String>,
    /// Those of the files that changed while episodes were played.
    #[serde(default)]
    pub edits: Edits,
    /// For each of the contents that is a file, its path and whether it is code.
    #[serde(skip)]
    files: BTreeMap<String, (PathBuf, bool)>,
}

/// Names of files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Edits {
    pub code: BTreeSet<String>,
    /// A program may have written these itself.
    pub data: BTreeSet<String>,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.code.is_empty() && self.data.is_empty()
    }
}

#[derive(Default)]
pub struct Changes {
    /// Data that changed while the earlier run went on.
    pub edited_data: BTreeSet<String>,
    /// These make it another experiment.
    pub barring: Vec<String>,
    pub worth_a_warning: Vec<String>,
}

impl Identity {
    /// `salt` keeps the marks of secrets from being alike in different batches.
    pub fn of(schedule: &Schedule, output: &Path, salt: &str) -> Self {
        let first = schedule.plans.first();
        let manifest = match (&first.source.origin, first.source.profile.bundled) {
            // Its manifest changes with each release, and a batch may be resumed by a later one.
            (Origin::Bundled, Some(game)) => {
                format!("{}, rules {}", game.name, game.rules.version())
            }
            _ => text::sha256_hex(first.source.manifest.document.to_string().as_bytes()),
        };
        let mut played = json!({
            "manifest": manifest,
            "config": first.config,
            SEATING: seating(schedule.plans),
            IMAGES: image_ids(schedule.plans),
        });
        if let Some(field) = first.metric() {
            played["metric"] = field.into();
        }
        let circumstances = [
            ("--runtime", first.runtime.to_string()),
            (
                "--timeout-seconds",
                first.options.timeout.as_secs_f64().to_string(),
            ),
            (
                "--player-exit-timeout-seconds",
                first.options.player_exit_timeout.as_secs_f64().to_string(),
            ),
        ];
        let mut contents = Contents {
            output,
            salt,
            marks: BTreeMap::new(),
            files: BTreeMap::new(),
        };
        contents.add_all(schedule);
        Self {
            schedule: played,
            contents: Some(contents.marks),
            circumstances: circumstances
                .map(|(flag, value)| (flag.to_owned(), value))
                .into(),
            edits: Edits::default(),
            files: contents.files,
        }
    }

    /// Who played an episode, by slot. It is empty for a batch whose seatings are stored as a hash.
    pub fn players(&self, episode: u64) -> Vec<String> {
        let seatings = self.schedule[SEATING].as_array();
        let seatings = seatings.filter(|seatings| !seatings.is_empty());
        let seating = seatings.map(|all| &all[Plans::turn(episode, all.len())]);
        let players = seating.and_then(|seating| sandlot_base::json::typed(seating).ok());
        players.unwrap_or_default()
    }

    /// `ended` is when the earlier run last wrote anything.
    pub fn changes_since(&self, earlier: &Self, ended: SystemTime) -> Changes {
        let mut changes = Changes {
            edited_data: earlier.edits.data.clone(),
            ..Changes::default()
        };
        changes.barring.extend(
            earlier
                .edits
                .code
                .iter()
                .map(|name| format!("{name} changed while it ran")),
        );
        for (key, now) in self.schedule.as_object().into_iter().flatten() {
            let was = &earlier.schedule[key];
            let is_the_same = match (&**key, was) {
                (SEATING, Value::Array(plans)) if now.is_string() => {
                    let seats = plans
                        .iter()
                        .flat_map(|plan| plan.as_array().into_iter().flatten());
                    hash_of(seats.filter_map(Value::as_str)) == *now
                }
                (IMAGES, _) if earlier.contents.is_some() => true,
                _ => was == now,
            };
            changes
                .barring
                .extend((!is_the_same).then(|| format!("its {key} was {was}, not {now}")));
        }
        for (flag, now) in &self.circumstances {
            let was = earlier.circumstances.get(flag).filter(|&was| was != now);
            changes.worth_a_warning.extend(was.map(|was| {
                format!("the earlier episodes had {flag} {was}, and the rest get {now}")
            }));
        }
        match (&earlier.contents, &self.contents) {
            _ if !changes.barring.is_empty() => {}
            (Some(was), Some(now)) => self.compare_contents(was, now, ended, &mut changes),
            _ if self.files.is_empty() => {}
            _ => changes.worth_a_warning.push(
                "an older sandlot began this batch, so nothing shows that its programs' files are unchanged".to_owned(),
            ),
        }
        changes
    }

    fn compare_contents(&self, was: &Marks, now: &Marks, ended: SystemTime, changes: &mut Changes) {
        for name in was.keys().chain(now.keys()).collect::<BTreeSet<_>>() {
            let data = self.files.get(name).filter(|(_, is_code)| !is_code);
            // Unlike the time of its last write, this one also moves when a file is renamed into place.
            let changed = data.and_then(|(path, _)| path.metadata().ok());
            let changed = changed.and_then(|file| {
                Some(Duration::new(
                    file.ctime().try_into().ok()?,
                    file.ctime_nsec().try_into().ok()?,
                ))
            });
            let changed_in_the_run = changed.is_some_and(|at| SystemTime::UNIX_EPOCH + at < ended);
            match (was.get(name), now.get(name)) {
                (was, now) if was == now => {}
                (Some(_), _) if changed_in_the_run => {
                    changes.edited_data.insert(name.clone());
                }
                // Data that the first episodes did without is most likely a program's own output.
                (None, _) if changed_in_the_run => {}
                (None, _) if data.is_some() => {
                    changes.worth_a_warning.push(format!("{name} is new"))
                }
                (None, _) => changes.barring.push(format!("{name} is new")),
                (_, None) => changes.barring.push(format!("{name} is gone")),
                _ => changes.barring.push(format!("{name} has changed")),
            }
        }
    }

    /// The files that have changed since this was made, and those that did in earlier runs.
    pub fn edits_so_far(&self) -> Edits {
        let mut edits = self.edits.clone();
        for (name, (path, is_code)) in &self.files {
            if mark_of_file(path).as_ref()
                != self.contents.as_ref().and_then(|marks| marks.get(name))
            {
                if *is_code {
                    &mut edits.code
                } else {
                    &mut edits.data
                }
                .insert(name.clone());
            }
        }
        edits
    }
}

struct Contents<'a> {
    output: &'a Path,
    salt: &'a str,
    marks: Marks,
    files: BTreeMap<String, (PathBuf, bool)>,
}

impl Contents<'_> {
    fn add_all(&mut self, schedule: &Schedule) {
        self.marks.insert(
            "the number of episodes on each seed".to_owned(),
            schedule.episodes_per_seed.to_string(),
        );
        if let Host::Launched(game) = &schedule.plans.first().game {
            self.add_program("the game", game);
        }
        if let Some(relay) = schedule.plans.first().relay() {
            let model = relay.model().unwrap_or_default().to_owned();
            self.marks
                .insert("the relay, or its --llm-model".to_owned(), model);
        }
        let mut seen = BTreeSet::new();
        for (index, plan) in schedule.plans.samples().iter().enumerate() {
            for seat in &plan.seats {
                match &seat.occupant {
                    Occupant::Launched(launch)
                        if seen.insert((&seat.label, launch.program.command())) =>
                    {
                        self.add_program(&seat.label, launch);
                    }
                    Occupant::File(file) => {
                        self.marks.insert(
                            format!("the player file {}", seat.label),
                            file.sha256.clone(),
                        );
                    }
                    _ => {}
                }
            }
            self.add_variables(index, plan);
        }
    }

    fn add_program(&mut self, whose: &str, launch: &Launch) {
        match &launch.program {
            // Our own programs follow from the version of the rules, in every release.
            Program::Container { image, .. } if image.is_ours => {}
            Program::Host { .. } if launch.is_our_binary => {}
            Program::Container { image, run, limits } => {
                self.marks.insert(
                    format!("the image {} of {whose}", image.name),
                    image.content_id().to_owned(),
                );
                self.extend(format!("the command of {whose}"), &format!("{run:?}"));
                self.extend(
                    format!("the resources of {whose}"),
                    &format!("{} {}", limits.cores, limits.memory),
                );
            }
            Program::Host {
                command,
                folder,
                inherited,
            } => {
                let folder = folder
                    .as_deref()
                    .unwrap_or(Path::new("."))
                    .canonicalize()
                    .unwrap_or_default();
                let Sources { files, names } = Sources::of(command, &folder, self.output);
                for (path, is_code) in files {
                    let name = format!(
                        "the file {} of {whose}",
                        path.strip_prefix(&folder).unwrap_or(&path).display()
                    );
                    self.marks
                        .extend(mark_of_file(&path).map(|mark| (name.clone(), mark)));
                    self.files.insert(name, (path, is_code));
                }
                for (name, value) in inherited
                    .iter()
                    .filter_map(|(name, value)| name.to_str().zip(value.to_str()))
                {
                    if names.contains(name) && !AMBIENT_VARIABLES.contains(&name) {
                        self.extend(format!("the variable {name} that {whose} inherits"), value);
                    }
                }
            }
        }
    }

    fn add_variables(&mut self, index: usize, plan: &Plan) {
        for variable in plan.variables() {
            let (kind, slot) = (
                if variable.secret {
                    "secret"
                } else {
                    "variable"
                },
                variable.slot,
            );
            self.extend(
                format!("the {kind} {}", variable.name),
                &format!("{index} {slot:?} {}", variable.value),
            );
        }
    }

    /// Folds `value` into a mark. It may be a secret, so the mark is too short to confirm a guess.
    fn extend(&mut self, name: String, value: &str) {
        let mark = self.marks.entry(name).or_default();
        let folded =
            sandlot_base::seed::derived(&[self.salt.as_bytes(), mark.as_bytes(), value.as_bytes()]);
        *mark = format!("{:04x}", folded as u16);
    }
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn mark_of_file(path: &Path) -> Option<String> {
    match path.metadata().ok()?.len() {
        size @ LARGEST_HASHED.. => Some(format!(
            "{size} bytes, {:?}",
            modified(path)?
                .duration_since(SystemTime::UNIX_EPOCH)
                .ok()?
        )),
        _ => hashing::short_digest(path),
    }
}

fn seating(plans: &Plans) -> Value {
    let slots = plans.first().seats.len();
    let labels = |index| (0..slots).map(move |slot| &*plans.seat(index, slot).label);
    match plans.count() > 1 && plans.count() * slots > MOST_SEATS_LISTED {
        true => hash_of((0..plans.count()).flat_map(labels)),
        false => (0..plans.count())
            .map(|index| labels(index).collect::<Value>())
            .collect(),
    }
}

fn hash_of<'a>(labels: impl Iterator<Item = &'a str>) -> Value {
    let hash = labels.fold(Sha256::new(), |hash, label| {
        hash.chain_update(label).chain_update("\n")
    });
    text::hex(&hash.finalize()).into()
}

/// How the first release told one player from another, which is all that its batches can be checked by.
fn image_ids(plans: &Plans) -> String {
    let content = |occupant: &Occupant| match occupant {
        Occupant::Launched(Launch {
            program: Program::Container { image, run, .. },
            ..
        }) if !image.is_ours => {
            json!([image.id, run])
        }
        Occupant::File(file) => json!(file.sha256),
        _ => Value::Null,
    };
    // This is the hash of one JSON array, which is too large to build for a block of many slots.
    let slots = plans.first().seats.len();
    let seats =
        (0..plans.count()).flat_map(|index| (0..slots).map(move |slot| plans.seat(index, slot)));
    let mut hash = Sha256::new_with_prefix("[");
    for (place, seat) in seats.enumerate() {
        hash.update(if place == 0 { "" } else { "," });
        hash.update(content(&seat.occupant).to_string());
    }
    text::hex(&hash.chain_update("]").finalize())
}
