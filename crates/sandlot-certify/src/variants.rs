//! `variants`: every config that the manifest offers starts.

use futures_util::future::join_all;
use sandlot_base::error::Kind;
use sandlot_base::text;
use sandlot_run::plan::Runtime;

use crate::Certifier;
use crate::purpose::Purpose;
use crate::step::{Finding, Step};
use crate::trials::NotRun;

impl Certifier<'_> {
    pub(super) async fn variants(&self) -> Result<Step, NotRun> {
        let variants = &self.trials.source().manifest.variants;
        let start = async |id: &String| {
            let mut spec = self.trials.spec(Purpose::Probes);
            spec.variant = Some(id.clone());
            let finding = match self.trials.play(spec, &self.extras).await {
                Err(NotRun::Error(error)) if error.kind != Kind::Machine => Some(error.into()),
                trial => self.trials.failure(&trial?, &format!("variants-{id}")),
            };
            Ok(finding.map(|finding: Finding| finding.of(format!("variant {id}"))))
        };
        let started = join_all(variants.iter().map(|variant| start(&variant.id))).await;
        let findings = started
            .into_iter()
            .filter_map(Result::transpose)
            .collect::<Result<_, NotRun>>()?;
        let did = if self.trials.plan.runtime == Runtime::Embedded {
            "played, with nothing to probe"
        } else {
            "started and probed"
        };
        Ok(Step::unless(
            findings,
            "variant_failed",
            format!(
                "{did}: {}",
                text::list(variants.iter().map(|variant| &variant.id))
            ),
        ))
    }
}
