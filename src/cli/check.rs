//! `check`.

use std::path::Path;
use std::time::Instant;

use clap::Args;
use sandlot_base::error::Result;
use sandlot_certify as certify;
use sandlot_certify::{Status, Verdict};
use sandlot_manifest::TEMPLATE_FILE;
use sandlot_run::episode::UncheckedManifest;
use sandlot_run::plan::Runtime;
use sandlot_run::rules::Project;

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
        let installation = super::installation()?;
        // A game that is only rules has no manifest until they are run.
        let runtime = Project::is_in(Path::new(&path)).then_some(Runtime::Process);
        let manifest = UncheckedManifest::find_for(&installation, runtime, &path, None).await?;
        let mut steps = certify::check(&manifest);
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
