//! `check`.

use std::path::Path;
use std::time::Instant;

use clap::Args;
use sandlot_base::error::Result;
use sandlot_certify as certify;
use sandlot_certify::{Status, Step, Verdict};
use sandlot_manifest::{BUILT_FILE, TEMPLATE_FILE};
use sandlot_run::episode::UncheckedManifest;
use sandlot_run::rules::{PROJECT_FILE, Project};

use super::Exit;
use super::steps::Formats;

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot check coworld_manifest_template.json")]
pub struct Check {
    /// A manifest, a template, a project's folder, or rules such as py:nim.py
    #[arg(default_value = ".")]
    path: String,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    formats: Formats,
}

impl Check {
    pub async fn run(self) -> Result<Exit> {
        let (began, template) = (Instant::now(), Path::new(&self.path).join(TEMPLATE_FILE));
        let path = if template.is_file() {
            template.display().to_string()
        } else {
            self.path
        };
        let mut steps = steps(&path).await?;
        for step in &mut steps {
            if self.strict && step.status == Status::Warn {
                step.status = Status::Fail;
            }
            self.formats.show(step);
        }
        self.formats.conclude(
            &Verdict::new(&path, steps, began.elapsed().as_secs_f64()),
            ["Checked", "Check failed for"],
            &[],
        )
    }
}

/// A project that is only rules has no manifest until those are run, and a folder's code is not run
/// for a check. So its file is read, and its last build if there is one.
async fn steps(path: &str) -> Result<Vec<Step>> {
    let (mut steps, folder) = (Vec::new(), Path::new(path));
    if Project::is_in(folder) {
        let rules = Project::read(folder)?.rules;
        let summary = format!("{PROJECT_FILE} names the rules {rules}, which were not run");
        steps.push(Step::pass(summary).named("project"));
        if !folder.join(BUILT_FILE).exists() {
            return Ok(steps);
        }
    }
    let manifest = UncheckedManifest::find_for(&super::installation()?, None, path, None).await?;
    steps.extend(certify::check(&manifest));
    Ok(steps)
}
