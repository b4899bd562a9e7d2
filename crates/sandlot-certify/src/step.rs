//! The verdict of one step, and of all of them.

use std::fmt;
use std::path::{Path, PathBuf};

use sandlot_base::error::Error;
use sandlot_base::text;
use sandlot_manifest::{Problem, Problems};
use sandlot_run::episode::UncheckedManifest;
use serde::{Serialize, Serializer};

/// How a step came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It found nothing wrong.
    Pass,
    /// It found something that does not fail the certification.
    Warn,
    /// It found something that does.
    Fail,
    /// It did not run. That is never a pass.
    Skip,
}

impl Status {
    /// The name that it has in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Warn => "warn",
            Self::Fail => "fail",
            Self::Skip => "skip",
        }
    }
}

/// What one step found.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// The step's name.
    pub id: &'static str,
    /// How it came out.
    pub status: Status,
    /// Everything that there is to say, as one text.
    pub detail: String,
    /// For a failure, `coworld`'s name for it.
    pub reason: Option<String>,
    /// The outcome in one line.
    pub summary: String,
    /// What is wrong.
    pub findings: Vec<Finding>,
    /// The time until it was done, counted from when the episodes began.
    pub seconds: f64,
    /// It was skipped though it applies, so something is left unchecked.
    #[serde(skip)]
    pub is_unfinished: bool,
}

/// One thing that is wrong.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Finding {
    /// What it is, in one line.
    pub message: String,
    /// The file that it is in.
    pub file: Option<String>,
    /// The line in that file, from 1.
    pub line: Option<usize>,
    /// The JSON path in that file.
    pub path: Option<String>,
    /// What saves opening a log.
    pub evidence: Vec<Evidence>,
}

/// One line under a finding. In JSON it is a string.
#[derive(Clone, Debug)]
pub enum Evidence {
    /// It means the same on any machine.
    Text(String),
    /// The path of a log.
    Log(PathBuf),
    /// Where the episode's files are.
    Files(String),
    /// A command that plays the episode again.
    Repeat(String),
}

impl Evidence {
    /// Whether it points into the folders of the machine that certified.
    pub fn is_local(&self) -> bool {
        !matches!(self, Self::Text(_))
    }

    pub(crate) fn files(folder: &Path) -> Self {
        Self::Files(folder.display().to_string())
    }
}

impl From<String> for Evidence {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Log(path) => write!(f, "log: {}", path.display()),
            Self::Files(place) => write!(f, "files: {place}"),
            Self::Repeat(command) => write!(f, "repeat: {command}"),
        }
    }
}

impl Serialize for Evidence {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What all steps found: the JSON of `certify` and of `check`.
#[derive(Debug, Serialize)]
pub struct Verdict {
    /// No step failed.
    pub passed: bool,
    /// What was examined, as the user named it.
    pub manifest: String,
    /// In the order in which they are shown.
    pub steps: Vec<Step>,
    /// How long it all took.
    pub seconds: f64,
    /// The machine kept a step from running, so this says nothing about the game.
    pub host_fault: bool,
    /// Only some steps were asked for, so a pass certifies nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

pub const HOST_FAULT: &str = "platform_error";

impl Step {
    fn new(
        status: Status,
        summary: String,
        reason: Option<String>,
        findings: Vec<Finding>,
    ) -> Self {
        Self {
            id: "",
            status,
            detail: String::new(),
            reason,
            summary,
            findings,
            seconds: 0.0,
            is_unfinished: false,
        }
    }

    /// For a step that found nothing wrong.
    pub fn pass(summary: impl Into<String>) -> Self {
        Self::new(Status::Pass, summary.into(), None, Vec::new())
    }

    /// For a step that does not apply to this game, or on the runtime that the user chose.
    pub fn skip(why: impl Into<String>) -> Self {
        Self::new(Status::Skip, why.into(), None, Vec::new())
    }

    /// For a step that applies, and could not be run to its end. It fails under `--strict`.
    pub fn unfinished(why: impl Into<String>) -> Self {
        Self {
            is_unfinished: true,
            ..Self::skip(why)
        }
    }

    /// For a step that found something. `reason` is `coworld`'s name for it.
    pub fn fail(reason: impl ToString, findings: Vec<Finding>) -> Self {
        Self::new(
            Status::Fail,
            text::count(findings.len(), "problem"),
            Some(reason.to_string()),
            findings,
        )
    }

    /// Fails if there are findings, and else passes.
    pub fn unless(findings: Vec<Finding>, reason: &str, summary: impl Into<String>) -> Self {
        if findings.is_empty() {
            Self::pass(summary)
        } else {
            Self::fail(reason, findings)
        }
    }

    /// For a step that `coworld` does not have, or does not fail on.
    pub fn at_worst_a_warning(self) -> Self {
        let is_softened = self.status == Status::Fail && self.reason.as_deref() != Some(HOST_FAULT);
        if is_softened {
            Self {
                status: Status::Warn,
                ..self
            }
        } else {
            self
        }
    }

    /// Gives the step its name, and works out its `detail`.
    pub fn named(mut self, id: &'static str) -> Self {
        let findings = self.findings.iter().flat_map(Finding::lines);
        self.detail = std::iter::once(self.summary.clone())
            .chain(findings)
            .collect::<Vec<_>>()
            .join("\n");
        Self { id, ..self }
    }
}

impl Finding {
    /// A finding with no place and no evidence.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            ..Self::default()
        }
    }

    /// Problems of a manifest, in the order of their lines.
    pub fn all_in(manifest: &UncheckedManifest, problems: Problems) -> Vec<Self> {
        let more = problems.total - problems.kept.len();
        let locate = |Problem { path, message }| Self {
            file: Some(manifest.name.clone()),
            line: Some(path.line_in(&manifest.text)),
            path: Some(path.to_string()),
            ..Self::new(message)
        };
        let mut findings: Vec<_> = problems.kept.into_iter().map(locate).collect();
        findings.sort_by_key(|finding| finding.line);
        findings.extend(
            (more > 0).then(|| Self::new(format!("and {}", text::count(more, "more problem")))),
        );
        findings
    }

    /// Puts `context` before the message.
    pub fn of(self, context: impl std::fmt::Display) -> Self {
        Self {
            message: format!("{context}: {}", self.message),
            ..self
        }
    }

    /// The message without the file.
    pub fn headline(&self) -> String {
        self.path.as_ref().map_or(self.message.clone(), |path| {
            format!("{path}: {}", self.message)
        })
    }

    /// Its place and its message, and then its evidence, indented.
    pub fn lines(&self) -> Vec<String> {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let place = self
            .file
            .as_ref()
            .map(|file| format!("{file}{line}: "))
            .unwrap_or_default();
        std::iter::once(place + &self.headline())
            .chain(self.evidence.iter().map(|line| format!("  {line}")))
            .collect()
    }
}

impl From<Error> for Finding {
    fn from(
        Error {
            message,
            causes,
            hint,
            ..
        }: Error,
    ) -> Self {
        Self {
            evidence: causes
                .into_iter()
                .chain(hint.map(|hint| format!("hint: {hint}")))
                .map(Evidence::Text)
                .collect(),
            ..Self::new(message)
        }
    }
}

impl Verdict {
    /// Sums `steps` up.
    pub fn new(manifest: &str, steps: Vec<Step>, seconds: f64) -> Self {
        let failed = || steps.iter().filter(|step| step.status == Status::Fail);
        let host_fault = failed().any(|step| step.reason.as_deref() == Some(HOST_FAULT));
        Self {
            passed: failed().next().is_none(),
            manifest: manifest.to_owned(),
            host_fault,
            partial: false,
            steps,
            seconds,
        }
    }

    pub(crate) fn is_certified(&self) -> bool {
        self.passed && !self.partial
    }

    /// Such as "14 passed, 2 skipped".
    pub fn tally(&self) -> String {
        let kinds = [
            (Status::Fail, "failed"),
            (Status::Warn, "warned"),
            (Status::Pass, "passed"),
            (Status::Skip, "skipped"),
        ];
        let counts = kinds.map(|(status, word)| {
            (
                self.steps
                    .iter()
                    .filter(|step| step.status == status)
                    .count(),
                word,
            )
        });
        text::list(
            counts
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, word)| format!("{count} {word}")),
        )
    }
}
