//! `snapshots` and `determinism`: the same inputs give the same episode.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use sandlot_base::error::Kind;
use sandlot_base::text;
use sandlot_relay::{Call, Relay};
use sandlot_run::plan::{LlmSpec, PlayerSpec, Runtime};

use crate::Certifier;
use crate::fixtures::FixtureFile;
use crate::purpose::Purpose;
use crate::recording::{Difference, Recording};
use crate::step::{Evidence, Finding, Step};
use crate::trials::{NotRun, Trial};

const MISMATCH: &str = "snapshot_mismatch";

enum Outcome {
    Same,
    Written,
    /// This runtime cannot play it.
    Unplayable(String),
    Wrong(Finding),
}

impl Certifier<'_> {
    pub(super) async fn snapshots(&self) -> Result<Step, NotRun> {
        let (fixtures, settings, plan) = (&self.fixtures, self.settings, self.trials.plan);
        if settings.spec.hosting.is_some() {
            return Ok(Step::skip("an upload has no fixtures"));
        }
        let mut first = None;
        match &fixtures.folder {
            None if settings.update_snapshots => {
                let why = "a bundled game's fixtures are compiled in; name the folder to write with --fixtures";
                return Ok(Step::fail(MISMATCH, vec![Finding::new(why)]));
            }
            Some(folder) if fixtures.is_empty() => {
                let none = format!(
                    "there are no fixtures in {}; --update-snapshots writes the first",
                    folder.display()
                );
                match (settings.update_snapshots, &settings.fixtures) {
                    (true, _) => {
                        first = Some(FixtureFile::first(
                            folder,
                            plan.labels(),
                            plan.seeds.fixed(),
                        ))
                    }
                    (false, Some(_)) => {
                        return Ok(Step::fail("snapshots_missing", vec![Finding::new(none)]));
                    }
                    (false, None) => return Ok(Step::skip(none)),
                }
            }
            _ => {}
        }
        let files: Vec<_> = fixtures.files.iter().chain(&first).collect();
        let mut findings: Vec<Finding> = fixtures
            .unreadable
            .iter()
            .cloned()
            .map(Finding::from)
            .collect();
        let (mut same, mut written, mut unplayable) = (0usize, Vec::new(), Vec::new());
        for (file, outcome) in files
            .iter()
            .zip(join_all(files.iter().map(|file| self.snapshot(file))).await)
        {
            match outcome? {
                Outcome::Same => same += 1,
                Outcome::Written => written.push(file.path.display()),
                Outcome::Unplayable(why) => unplayable.push((file.name(), why)),
                Outcome::Wrong(finding) => findings.push(Finding {
                    file: Some(file.path.display().to_string()),
                    ..finding
                }),
            }
        }
        let compared = files.len() - written.len();
        let matched = format!("{same} of {} matched", text::count(compared, "fixture"));
        let summary = match (compared, text::list(written)) {
            (_, written) if written.is_empty() => matched,
            (0, written) => format!("wrote {written}"),
            (_, written) => format!("{matched}; wrote {written}"),
        };
        Ok(match unplayable.first().filter(|_| findings.is_empty()) {
            Some((_, why)) => Step::skip(format!(
                "{summary}; not played: {} ({why})",
                text::list(unplayable.iter().map(|(name, _)| name))
            )),
            None => Step::unless(findings, MISMATCH, summary),
        })
    }

    async fn snapshot(&self, file: &FixtureFile) -> Result<Outcome, NotRun> {
        let (fixture, runtime) = (&file.fixture, self.trials.spec.runtime);
        let wrong = |message: &str| Ok(Outcome::Wrong(Finding::new(message)));
        let players = match PlayerSpec::parse_all(&fixture.players) {
            Ok(players) => players,
            Err(error) => return Ok(Outcome::Wrong(error.into())),
        };
        let runs_here = players
            .iter()
            .any(|player| matches!(player, PlayerSpec::Command(_) | PlayerSpec::Python(_)));
        if players
            .iter()
            .any(|player| matches!(player, PlayerSpec::External | PlayerSpec::Stored(_)))
        {
            return wrong("a fixture cannot seat `external` or an uploaded policy");
        } else if runs_here && runtime != Some(Runtime::Process) {
            return Ok(Outcome::Unplayable(
                "a fixture's `cmd:` or `py:` player runs only under --runtime process".to_owned(),
            ));
        }
        let mut spec = self.trials.spec(Purpose::Play);
        spec.players = players;
        (spec.variant, spec.seed) = (fixture.variant.clone(), fixture.seed);
        spec.settings = fixture.set.clone().into_iter().collect();
        let calls = &fixture.llm_calls;
        let recorder = self
            .settings
            .spec
            .llm
            .as_ref()
            .filter(|_| self.settings.update_snapshots);
        let recorder = recorder.map(|llm| llm.branch(calls.clone()));
        let replayer = || (!calls.is_empty()).then(|| LlmSpec::of(Relay::replaying(calls.clone())));
        spec.llm = recorder.clone().or_else(replayer);
        let differs = |trial: &Trial| {
            file.expected()
                .first_difference(&Recording::of(trial, &file.ignore).stored())
                .is_some()
        };
        let played = match self.trials.play(spec.clone(), &self.extras).await {
            // What an earlier episode left in a container must not be taken for a change in the game.
            Ok(trial) if trial.seen.was_reusing && differs(&trial) => {
                self.trials.play_afresh(spec, &self.extras).await
            }
            played => played,
        };
        let trial = match played {
            Err(NotRun::Error(error)) if error.kind != Kind::Machine => {
                let is_a_limit = runtime == Some(Runtime::Embedded)
                    && (!calls.is_empty()
                        || fixture.players.iter().any(|player| player.contains(':')));
                return Ok(if is_a_limit {
                    Outcome::Unplayable(error.to_string())
                } else {
                    Outcome::Wrong(error.into())
                });
            }
            trial => trial?,
        };
        let name = format!("snapshots-{}", file.name());
        if let Some(failure) = self.trials.failure(&trial, &name) {
            return Ok(Outcome::Wrong(failure));
        }
        let recorded = Recording::of(&trial, &file.ignore).stored();
        let difference = file.expected().first_difference(&recorded);
        let calls_now = recorder.map_or_else(|| calls.clone(), |llm| llm.relay.kept_calls());
        let has_changed = difference.is_some() || ids(&calls_now) != ids(calls);
        if has_changed && self.settings.update_snapshots && self.smoke_passed().await {
            return Ok(file
                .write(recorded, calls_now)
                .map_or_else(|error| Outcome::Wrong(error.into()), |()| Outcome::Written));
        }
        let Some(Difference {
            path,
            sides: [expected, got],
        }) = difference
        else {
            return Ok(Outcome::Same);
        };
        if fixture.results.is_null() {
            return wrong("it has no results yet; --update-snapshots writes them");
        }
        let evidence = vec![
            format!("expected: {expected}").into(),
            format!("got:      {got}").into(),
            Evidence::files(&self.trials.keep(&trial, &name)),
            Evidence::Repeat(trial.repeat.clone()),
            "hint: if that change is meant, run with --update-snapshots; if it varies by itself, add its path to \"ignore\"".to_owned().into(),
        ];
        let place = Finding {
            line: Some(path.line_in(&file.text)),
            path: Some(path.to_string()),
            evidence,
            ..Finding::new("this is the first difference")
        };
        Ok(Outcome::Wrong(place))
    }

    pub(super) async fn determinism(&self) -> Result<Step, NotRun> {
        let (inputs, fix) = match self.trials.plan.seeds.fixed() {
            Some(seed) => (format!("seed {seed}"), "take all chance from the seed"),
            None => (
                "the same config, which has no seed,".to_owned(),
                "declare an integer `seed` and take all chance from it",
            ),
        };
        let (first, second) = tokio::join!(self.smoke(), self.second_episode());
        let (first, second) = (first?, second?);
        if let Some(failure) = &second.record.failure {
            let finding = super::trials::explain(failure, &self.second_episode_folder());
            return Ok(Step::fail(
                failure.error_type,
                vec![finding.of("the same episode failed the second time")],
            ));
        }
        let ignore: Vec<_> = self
            .fixtures
            .files
            .iter()
            .flat_map(|file| file.ignore.clone())
            .collect();
        let difference =
            Recording::of(first, &ignore).first_difference(&Recording::of(second, &ignore));
        let finding = difference.map(
            |Difference {
                 path,
                 sides: [one, other],
             }| Finding {
                evidence: vec![
                format!("first:  {one}").into(),
                format!("second: {other}").into(),
                Evidence::Files(format!("{} and {}",
                    self.trials.output.display(),
                    self.second_episode_folder().display())),
                format!(
                    "hint: {fix}, in the players too; a fixture's \"ignore\" can list timestamps"
                ).into(),
            ],
                ..Finding::new(format!("two episodes on {inputs} differ at {path}"))
            },
        );
        Ok(Step::unless(
            finding.into_iter().collect(),
            "not_deterministic",
            format!("{inputs} gave the same results and replay twice"),
        ))
    }
}

fn ids(calls: &[Call]) -> BTreeSet<&str> {
    calls.iter().map(|call| &*call.id).collect()
}
